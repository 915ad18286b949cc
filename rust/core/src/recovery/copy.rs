//! The copy of a zone that a pilot is in or was last in, as its snapshot describes it.

use deltaplan_protocol::v1::{HostRank, HostRole, Probe, Seat, ZoneSnapshot};
use url::Url;

use super::search::Search;
use crate::address::url_of;
use crate::link::Server;
use crate::probe::{copy_of, host_probe, localize};
use crate::time::Time;

#[derive(Clone, Copy)]
pub(super) struct ZoneCopy<'a> {
    pub snapshot: &'a ZoneSnapshot,
    pub server: &'a Server,
    pub my_id: &'a str,
}

impl ZoneCopy<'_> {
    /// What a game in this `role` says in a probe, and answers to one. `None` if the zone can't move.
    pub fn probe(self, role: HostRole, may_take_over: bool) -> Option<Probe> {
        let ZoneSnapshot { zone_key, seats, rank, .. } = self.snapshot;
        if !self.snapshot.migrates {
            return None;
        }
        if role == HostRole::Hosting {
            let pilots = seats.iter().filter(|seat| !seat.away).count();
            return Some(host_probe(
                zone_key,
                rank.unwrap_or_default(),
                pilots,
                seats.len(),
                self.server.peer.port(),
            ));
        }
        let candidate = seats.iter().find(|seat| may_take_over && id_of(seat) == self.my_id);
        Some(Probe {
            zone_key: zone_key.clone(),
            role: role.into(),
            rank: *rank,
            host_address: if role == HostRole::Following {
                self.server.peer.to_string()
            } else {
                String::new()
            },
            join_order: candidate.map_or(0, join_order_of),
            claim: None,
        })
    }

    /// Whether the copy that a probe's sender hosts or follows is the one on this game's relay.
    pub fn is_own_copy_in(self, probe: &Probe) -> bool {
        self.snapshot.host_id == self.my_id && Some(copy_of(probe)) == self.snapshot.rank
    }

    /// Where each pilot could host, and whether they are away.
    pub fn standbys(self) -> Vec<(Url, bool)> {
        self.standbys_of(|_| true)
    }

    /// The same without us and the host.
    pub fn other_guests(self) -> Vec<(Url, bool)> {
        self.standbys_of(|id| id != self.my_id && id != self.snapshot.host_id)
    }

    /// The snapshot from which this game's relay goes on with the zone. Each seat's `expires_at` is moved
    /// to our clock, which is `server_offset` behind the old host's.
    pub fn taken_over(
        self,
        now: Time,
        search: &Search,
        server_offset: Option<f64>,
        tiebreak: u32,
    ) -> ZoneSnapshot {
        let mut snapshot = self.snapshot.clone();
        for seat in &mut snapshot.seats {
            // A pilot who was away already keeps their expiry. For the others, the grace period starts when
            // the host was lost.
            let offset = server_offset.filter(|_| seat.away && seat.expires_at != 0.0);
            seat.expires_at = offset.map_or(search.began() + seat.grace_s, |offset| seat.expires_at - offset);
            // Pilots who don't answer are marked away at once, so that the lead doesn't wait for them.
            let address = localize(&seat.standby_address, self.server.peer.ip());
            let is_missing = |address| !search.is_seeking(now, &url_of(address), join_order_of(seat));
            seat.away = id_of(seat) != self.my_id
                && (id_of(seat) == self.snapshot.host_id || address.map_or(seat.away, is_missing));
            seat.standby_address = address.map(|address| address.to_string()).unwrap_or_default();
        }
        let epoch = snapshot.rank.unwrap_or_default().epoch.saturating_add(1);
        let join_order =
            snapshot.seats.iter().find(|seat| id_of(seat) == self.my_id).map_or(0, join_order_of);
        ZoneSnapshot {
            rank: Some(HostRank { epoch, join_order, tiebreak }),
            host_id: self.my_id.to_owned(),
            ..snapshot
        }
    }

    fn standbys_of(self, is_wanted: impl Fn(&str) -> bool) -> Vec<(Url, bool)> {
        let standby =
            |seat: &Seat| Some((url_of(localize(&seat.standby_address, self.server.peer.ip())?), seat.away));
        self.snapshot.seats.iter().filter(|seat| is_wanted(id_of(seat))).filter_map(standby).collect()
    }
}

fn id_of(seat: &Seat) -> &str {
    seat.peer.as_ref().map_or("", |peer| &peer.id)
}

fn join_order_of(seat: &Seat) -> u32 {
    seat.peer.as_ref().map_or(0, |peer| peer.join_order)
}
