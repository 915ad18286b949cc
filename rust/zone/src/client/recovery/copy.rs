//! The copy of a zone that a pilot is in or was last in, as its snapshot describes it.

use std::net::{IpAddr, SocketAddr};

use deltaplan_link::Time;
use deltaplan_protocol::v1::{
    AddonModerationAction, HostClaim, HostRank, HostRole, Probe, Seat, ZoneSnapshot,
};

use super::search::Search;
use crate::access::is_restricted;
use crate::address::{Address, PlugInAddress};
use crate::link::Server;
use crate::play::granted_timeout;
use crate::probe::{host_named_in, host_probe, host_socket, localize, routes};
use crate::reach::is_public;
use crate::seat_token::{grace_s, place_of};

#[derive(Clone, Copy)]
pub(super) struct ZoneCopy<'a> {
    pub snapshot: &'a ZoneSnapshot,
    pub server: &'a Server,
    pub my_id: &'a str,
}

impl<'a> ZoneCopy<'a> {
    /// What a game in this `role` says in a probe, and answers to one. `None` if the zone can't move.
    pub fn probe(self, role: HostRole, may_take_over: bool) -> Option<Probe> {
        let ZoneSnapshot { zone_key, seats, rank, .. } = self.snapshot;
        if !self.snapshot.migrates {
            return None;
        }
        let host_transport_address = match (self.seat(&self.snapshot.host_id), &self.server.address) {
            (Some(host), _) if !host.transport_address.is_empty() => &host.transport_address,
            (_, Address::PlugIn(dialed)) => &dialed.text,
            _ => "",
        };
        if role == HostRole::Hosting {
            let claim = HostClaim {
                pilots: seats.iter().filter(|seat| !seat.away).count() as u32,
                moderation: self.snapshot.addon_moderation.clone(),
                absent_leaders: self.snapshot.addon_absent_leaders.clone(),
            };
            let place = (self.server.peer?.port(), host_transport_address);
            return Some(host_probe(zone_key, rank.unwrap_or_default(), claim, place));
        }
        let candidate = self.seat(self.my_id).filter(|_| may_take_over);
        let mut probe = Probe {
            zone_key: zone_key.clone(),
            role: role.into(),
            rank: *rank,
            join_order: candidate.map_or(0, join_order_of),
            is_bridge: candidate
                .is_some_and(|me| !me.standby_address.is_empty() && !me.transport_address.is_empty()),
            is_public: candidate.is_some_and(|me| !me.public_address.is_empty()),
            ..Probe::default()
        };
        if role == HostRole::Following {
            probe.host_address = self.server.peer.map(|peer| peer.to_string()).unwrap_or_default();
            probe.host_transport_address = host_transport_address.to_owned();
        }
        Some(probe)
    }

    /// The seconds of silence that the zone must bear, if its leader plays.
    pub fn leader_timeout_s(self) -> Option<f64> {
        granted_timeout(self.seat(&self.snapshot.leader_id)?.play_timeout_s)
    }

    /// Whether there are games to probe. On a plug-in transport that needs a pilot who has given an address.
    pub fn can_be_searched(self) -> bool {
        self.server.peer.is_some()
            || self.snapshot.seats.iter().any(|seat| !seat.transport_address.is_empty())
    }

    /// The schemes of the plug-in transports that this game has come by, or has said that it is reached by.
    pub fn schemes(self) -> Vec<String> {
        let own = self.seat(self.my_id).and_then(|me| PlugInAddress::parse(&me.transport_address).ok());
        let dialed = if let Address::PlugIn(address) = &self.server.address { Some(address) } else { None };
        own.iter().chain(dialed).map(|address| address.scheme.clone()).collect()
    }

    /// Whether the copy that a probe's sender hosts or follows is the one on this game's relay.
    pub fn is_own_copy_in(self, probe: &Probe) -> bool {
        self.snapshot.host_id == self.my_id && probe.rank == self.snapshot.rank
    }

    /// Whether to act on a probe whose key is proved. A sender with no seat here may have joined another copy. Such a
    /// sender is trusted only in a zone that anyone may enter.
    pub fn trusts_visitor(self, visit: &Probe) -> bool {
        let is_known = |key: &String| self.snapshot.seats.iter().any(|seat| seat.public_key == *key);
        self.is_open_to_all() || visit.proof.as_ref().is_some_and(|proof| is_known(&proof.public_key))
    }

    /// A probe from `sender`, without what must not be acted on. A pilot who hasn't heard of a kick or a lock may
    /// follow someone whom it shuts out. So unless the zone is open to all, a follower is believed only about the zone's
    /// own machines.
    pub fn trusted_part_of(self, answer: Probe, sender: Option<IpAddr>) -> Probe {
        if answer.zone_key != self.snapshot.zone_key {
            Probe::default()
        } else if answer.role() != HostRole::Following {
            answer
        } else if self.is_open_to_all() {
            self.without_third_party(answer, sender)
        } else {
            let hosts = host_named_in(&answer, sender, &self.schemes());
            let keeps =
                |is_plug_in| hosts.iter().any(|host| host.is_plug_in() == is_plug_in && self.is_known(host));
            let kept = |text, is_plug_in| if keeps(is_plug_in) { text } else { String::new() };
            Probe {
                host_address: kept(answer.host_address, false),
                host_transport_address: kept(answer.host_transport_address, true),
                ..answer
            }
        }
    }

    /// A guest may name the zone's own machines, and on a LAN any of that LAN's. Only our host may name another.
    fn without_third_party(self, answer: Probe, sender: Option<IpAddr>) -> Probe {
        let is_our_host =
            sender.is_some_and(|ip| ip.is_loopback() || Some(ip) == self.server.peer.map(|peer| peer.ip()));
        let may_name = |host: SocketAddr| {
            is_our_host
                || self.is_known(&host.into())
                || sender == Some(host.ip())
                || !(is_public(host.ip()) || sender.is_some_and(is_public))
        };
        if host_socket(&answer, sender).is_none_or(may_name) {
            return answer;
        }
        // A guest from afar knows our own host by another address than we do.
        let ours = self.server.peer.filter(|_| answer.rank == self.snapshot.rank);
        Probe { host_address: ours.map(|peer| peer.to_string()).unwrap_or_default(), ..answer }
    }

    fn is_known(self, host: &Address) -> bool {
        let is_public_address =
            |seat: &Seat| public_address_of(seat).is_some_and(|it| host.socket() == Some(it));
        *host == self.server.address
            || self.standbys().iter().any(|it| it.0 == *host)
            || self.snapshot.seats.iter().any(is_public_address)
    }

    /// Where to probe the host so that it sees us at our `public` address, if it doesn't believe that yet and our
    /// connection takes another way.
    pub fn place_to_prove(self, public: SocketAddr) -> Option<SocketAddr> {
        let is_unproved = public_address_of(self.seat(self.my_id)?) != Some(public);
        let host = public_address_of(self.seat(&self.snapshot.host_id)?)?;
        (is_unproved && self.server.peer != Some(host) && self.snapshot.host_id != self.my_id).then_some(host)
    }

    /// Whether a connected guest could host whose address we aren't given. Such a guest may still probe us.
    pub fn has_hidden_guests(self) -> bool {
        let is_hidden = |seat: &Seat| seat.standby_port != 0 && seat.standby_address.is_empty();
        self.snapshot
            .seats
            .iter()
            .any(|seat| !seat.away && is_hidden(seat) && self.routes_to(seat).is_empty())
    }

    /// The addresses at which the other pilots will look for this game. Loopback names another machine to each.
    pub fn own_places(self) -> Vec<String> {
        let Some(me) = self.seat(self.my_id) else { return Vec::new() };
        let socket = self.socket_of(me).filter(|socket| !socket.ip().is_loopback());
        let transport_address = Some(me.transport_address.clone()).filter(|text| !text.is_empty());
        socket.map(place_of).into_iter().chain(transport_address).collect()
    }

    /// Each address at which a pilot could host, and whether that pilot is away.
    pub fn standbys(self) -> Vec<(Address, bool)> {
        let standbys = |seat: &Seat| self.routes_to(seat).into_iter().zip(std::iter::repeat(seat.away));
        self.snapshot.seats.iter().flat_map(standbys).collect()
    }

    /// For each guest but us who could host: their addresses, and whether they are away.
    pub fn other_guests(self) -> Vec<(Vec<Address>, bool)> {
        let is_other = |seat: &&Seat| ![self.my_id, &self.snapshot.host_id].contains(&id_of(seat));
        let guests =
            self.snapshot.seats.iter().filter(is_other).map(|seat| (self.routes_to(seat), seat.away));
        guests.filter(|(addresses, _)| !addresses.is_empty()).collect()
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
            // The last host may have been shown the token, and may be kicked here.
            seat.token_sha256.clear();
            // A pilot who was away already keeps their expiry. For the others, the grace period starts when
            // the host was lost.
            let offset = server_offset.filter(|_| seat.away);
            let expires_at = search.began + grace_s(seat.grace_s, seat.is_hidden);
            seat.expires_at = offset.map_or(expires_at, |offset| seat.expires_at - offset);
            // Pilots who don't answer are marked away at once, so that the lead doesn't wait for them.
            let addresses = self.routes_to(seat);
            let is_missing = if addresses.is_empty() {
                seat.away
            } else {
                !search.is_seeking(now, &addresses, join_order_of(seat))
            };
            seat.away = id_of(seat) != self.my_id && (id_of(seat) == self.snapshot.host_id || is_missing);
            seat.standby_address =
                self.socket_of(seat).map(|address| address.to_string()).unwrap_or_default();
        }
        self.expect_a_player(&mut snapshot.seats);
        // A kicked host has made the secret that ended the earlier invitations. Without one, the new relay makes its own.
        let last_action = snapshot.addon_moderation.last().map(|record| record.action());
        if self.seat(&snapshot.host_id).is_none() && last_action == Some(AddonModerationAction::Kick) {
            snapshot.addon_access.iter_mut().filter(|it| is_restricted(it)).for_each(|it| it.secret.clear());
        }
        snapshot.addon_lead_held_until = self.lead_held_until(search, server_offset);
        let epoch = snapshot.rank.unwrap_or_default().epoch.saturating_add(1);
        let join_order = self.seat(self.my_id).map_or(0, join_order_of);
        ZoneSnapshot {
            rank: Some(HostRank { epoch, join_order, tiebreak }),
            host_id: self.my_id.to_owned(),
            ..snapshot
        }
    }

    /// If no guest who plays has answered, the new host waits for them a moment. Otherwise the lead would go to a game
    /// in its menu, and stay there.
    fn expect_a_player(self, seats: &mut [Seat]) {
        let plays = |seat: &Seat| seat.play_timeout_s > 0.0 && id_of(seat) != self.snapshot.host_id;
        if !seats.iter().any(|seat| plays(seat) && !seat.away) {
            let players = seats.iter_mut().zip(&self.snapshot.seats).filter(|(seat, _)| plays(seat));
            players.for_each(|(seat, before)| seat.away = before.away);
        }
    }

    /// Until when, on our clock, a leader who plays and hasn't answered keeps the lead. The lost host has had its time.
    fn lead_held_until(self, search: &Search, server_offset: Option<f64>) -> Option<Time> {
        let ZoneSnapshot { leader_id, host_id, addon_lead_held_until, .. } = self.snapshot;
        let leader = self.seat(leader_id).filter(|_| leader_id != host_id)?;
        if leader.away || leader.is_hidden {
            Some((*addon_lead_held_until)? - server_offset?)
        } else {
            Some(search.heard_at + self.leader_timeout_s()?)
        }
    }

    /// Whether a code is enough to enter, and there has been no kick or lock.
    fn is_open_to_all(self) -> bool {
        self.snapshot.addon_moderation.is_empty()
            && !self.snapshot.addon_access.as_ref().is_some_and(is_restricted)
    }

    fn seat(self, id: &str) -> Option<&'a Seat> {
        self.snapshot.seats.iter().find(|seat| id_of(seat) == id)
    }

    fn socket_of(self, seat: &Seat) -> Option<SocketAddr> {
        localize(&seat.standby_address, self.server.peer.map(|peer| peer.ip()))
    }

    fn routes_to(self, seat: &Seat) -> Vec<Address> {
        routes(self.socket_of(seat), &seat.transport_address, &self.schemes())
    }
}

fn id_of(seat: &Seat) -> &str {
    seat.peer.as_ref().map_or("", |peer| &peer.id)
}

fn public_address_of(seat: &Seat) -> Option<SocketAddr> {
    seat.public_address.parse().ok()
}

fn join_order_of(seat: &Seat) -> u32 {
    seat.peer.as_ref().map_or(0, |peer| peer.join_order)
}
