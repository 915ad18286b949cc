//! Keeping the zone when its host goes: finding the new one, becoming it, and meeting a rival.

use std::net::IpAddr;

use deltaplan_protocol::Msg;
use deltaplan_protocol::v1::{HostRank, HostRole, Probe, Seat};
use rand::RngExt;
use url::Url;

use super::recovery::{ATTEMPT_TIMEOUT_S, Outage, Recovery};
use super::session::Stage;
use super::{Client, Command};
use crate::Time;
use crate::address::{Address, url_of};
use crate::relay::StoredZone;
use crate::standing::{copy_of, host_named_in, host_probe, localize};
use crate::zone::{Loss, Search, ZoneChange};

/// A pilot who would give up in this many seconds takes over instead, if nobody stands against it.
const LAST_RESORT_S: f64 = 1.0;

impl Client {
    /// A probe's answer from the machine at `sender`. A refused connection is the default `Probe`.
    pub fn handle_answer(&mut self, now: Time, url: &Url, answer: Probe, sender: IpAddr) {
        let Some(zone) = &mut self.zone else { return };
        let Some(snapshot) = &zone.recovery.snapshot else { return };
        let answer = if snapshot.zone_key == answer.zone_key { answer } else { Probe::default() };
        let host = host_named_in(&answer, sender);
        let names_our_relay =
            host.is_some() && snapshot.host_id == zone.view.my_id && Some(copy_of(&answer)) == snapshot.rank;
        if let Some(search) = zone.recovery.search_mut() {
            if search.handle_answer(now, url, answer, sender) {
                // Our own relay has several addresses, and we know that we host by only one of them.
                let own = self.own_server.filter(|_| names_our_relay);
                self.dial_host(now, own.map_or_else(|| url.clone(), url_of));
            }
            self.tend_recovery(now);
        } else if names_our_relay {
            zone.recovery.rivals.acquit(url);
        } else if let Some(host) = host.filter(|_| zone.view.is_hosting) {
            zone.recovery.rivals.add_referral(now, host);
            if answer.role() == HostRole::Hosting {
                self.commands.push_back(Command::Rival { probe: answer, from: sender });
            }
        }
        self.review_isolation(now);
    }

    /// Another pilot's game has probed this game's relay.
    pub fn handle_visit(&mut self, now: Time, probe: &Probe, sender: IpAddr) {
        let Some(recovery) = self.zone.as_mut().map(|zone| &mut zone.recovery) else { return };
        if let Some(search) = recovery.search_mut() {
            search.handle_visit(now, probe, sender);
            self.tend_recovery(now);
        } else if let Some(rival) = host_named_in(probe, sender).filter(|_| probe.role() == HostRole::Hosting)
        {
            recovery.rivals.add_referral(now, rival);
        }
    }

    /// A pilot who is away from our copy of the zone may be in another.
    pub(super) fn watch_rivals(&mut self, now: Time) {
        let Some(zone) = &mut self.zone else { return };
        let recovery = &mut zone.recovery;
        if zone.view.is_hosting {
            let seats = recovery.snapshot.iter().flat_map(|snapshot| &snapshot.seats);
            let seats: Vec<_> =
                seats.filter_map(|seat| Some((recovery.standby_url(seat)?, seat.away))).collect();
            recovery.rivals.handle_roster(now, &seats);
        } else {
            recovery.rivals = Default::default();
        }
    }

    pub(super) fn review_isolation(&mut self, now: Time) {
        let Some(zone) = self.zone.as_mut().filter(|zone| !zone.view.is_reconnecting) else { return };
        let view = &mut zone.view;
        let is_isolated = view.is_hosting
            && view.members.iter().all(|member| member.away || member.peer.id == view.my_id)
            && (view.members.len() > 1 || zone.recovery.rivals.misses_anyone());
        if std::mem::replace(&mut view.is_isolated, is_isolated) != is_isolated {
            self.report_zone(now, ZoneChange::Isolation);
        }
    }

    /// What this game says in a probe, and answers to one.
    fn standing(&self) -> Option<Probe> {
        let zone = self.zone.as_ref()?;
        let snapshot = zone.recovery.snapshot.as_ref().filter(|snapshot| snapshot.migrates)?;
        let (_, server) = zone.recovery.server.as_ref()?;
        let (role, host_address) = match (zone.view.is_reconnecting, zone.view.is_hosting) {
            (true, _) => (HostRole::Seeking, String::new()),
            (false, false) => (HostRole::Following, server.to_string()),
            (false, true) => {
                let (rank, seats) = (snapshot.rank.unwrap_or_default(), &snapshot.seats);
                let pilots = seats.iter().filter(|seat| !seat.away).count();
                return Some(host_probe(&snapshot.zone_key, rank, pilots, seats.len(), server.port()));
            }
        };
        let my_seat = snapshot.seats.iter().find(|seat| id_of(seat) == zone.view.my_id);
        let candidate = my_seat.filter(|_| self.own_server.is_some() && self.zone_settings.host_migration);
        Some(Probe {
            zone_key: snapshot.zone_key.clone(),
            role: role.into(),
            rank: snapshot.rank,
            host_address,
            join_order: candidate.and_then(|seat| seat.peer.as_ref()).map_or(0, |peer| peer.join_order),
            claim: None,
        })
    }

    pub(super) fn publish_standing(&mut self) {
        // A relay that hosts the zone speaks for itself.
        let standing = self.standing().filter(|standing| standing.role() != HostRole::Hosting);
        self.commands.extend(standing.filter(|_| self.own_server.is_some()).map(Command::Standing));
    }

    /// `None` if the zone can only come back at the same address.
    pub(super) fn begin_search(&self, now: Time, loss: Loss) -> Option<Search> {
        let (me, zone) = (self.standing()?, self.zone.as_ref()?);
        let recovery = &zone.recovery;
        let guests = recovery.other_seats(&zone.view.my_id);
        let guests: Vec<_> =
            guests.filter_map(|seat| Some((recovery.standby_url(seat)?, seat.away))).collect();
        let (old_host, _) =
            recovery.server.clone().filter(|_| self.own_server.is_some() || !guests.is_empty())?;
        let mut search =
            Search::new(now, old_host, loss, self.server_clock.least_round_trip_s, me.join_order);
        guests.into_iter().for_each(|(url, is_away)| search.add_guest(now, url, is_away));
        recovery.rivals.urls().for_each(|url| search.add_contact(now, url));
        Some(search)
    }

    /// Sends the probes that are due, or takes over.
    pub(super) fn tend_probes(&mut self, now: Time) {
        let is_dialing = self.connection().is_some();
        let (me, Some(zone)) = (self.standing(), &mut self.zone) else { return };
        let urls: Vec<Url> = match (&mut zone.recovery.outage, &me) {
            (Some(Outage { search: Some(search), gives_up_at, .. }), Some(me)) if !is_dialing => {
                if search.poll_takeover(now, me, *gives_up_at - LAST_RESORT_S) {
                    return self.take_over(now, me.join_order);
                }
                std::iter::from_fn(|| search.poll_probe(now)).collect()
            }
            (Some(_), _) => return,
            (None, _) => std::iter::from_fn(|| zone.recovery.rivals.poll_probe(now)).collect(),
        };
        if let Some(me) = me {
            let probe = |url| Command::Probe { url, text: Msg::Probe(me.clone()).into() };
            self.commands.extend(urls.into_iter().map(probe));
        }
        self.review_isolation(now);
    }

    fn take_over(&mut self, now: Time, join_order: u32) {
        let (Some(zone), Some(own_server)) = (&mut self.zone, self.own_server) else { return };
        let recovery = &zone.recovery;
        let search = recovery.outage.as_ref().and_then(|outage| outage.search.as_ref());
        let (Some(search), Some(mut snapshot)) = (search, recovery.snapshot.clone()) else { return };
        for seat in &mut snapshot.seats {
            // An absence that began under the old host goes on, and a new one began with the loss.
            let offset = self.server_clock.offset.filter(|_| seat.away && seat.expires_at != 0.0);
            seat.expires_at = offset.map_or(search.began() + seat.grace_s, |offset| seat.expires_at - offset);
            let url = recovery.standby_url(seat).filter(|_| id_of(seat) != snapshot.host_id);
            let order = seat.peer.as_ref().map_or(0, |peer| peer.join_order);
            // The lost are marked at once, so that the lead doesn't wait for them.
            seat.away = id_of(seat) != zone.view.my_id
                && (id_of(seat) == snapshot.host_id
                    || url.as_ref().map_or(seat.away, |url| !search.is_seeking(now, url, order)));
            let address =
                recovery.server.as_ref().and_then(|(_, old)| localize(&seat.standby_address, old.ip()));
            seat.standby_address = address.map(|address| address.to_string()).unwrap_or_default();
        }
        let epoch = snapshot.rank.unwrap_or_default().epoch.saturating_add(1);
        snapshot.rank = Some(HostRank { epoch, join_order, tiebreak: self.rng.random() });
        snapshot.host_id.clone_from(&zone.view.my_id);
        let stored = StoredZone {
            snapshot,
            parameters: (&*zone.view.parameters).into(),
            clock_origin: now - self.zone_clock.time(now),
            queue: zone.queue.ids().to_vec(),
        };
        if let Some(predecessor) = search.lost_host().cloned() {
            zone.recovery.rivals.add_predecessor(now, predecessor);
        }
        self.commands.push_back(Command::TakeOver(Box::new(stored)));
        self.dial_host(now, url_of(own_server));
    }

    fn dial_host(&mut self, now: Time, url: Url) {
        let Some(session) =
            self.session.as_mut().filter(|session| matches!(session.stage, Stage::Waiting(_)))
        else {
            return;
        };
        session.address = Address::WebSocket(url);
        if let Some(search) = self.zone.as_mut().and_then(|zone| zone.recovery.search_mut()) {
            search.restart_patience();
        }
        self.dial(now, ATTEMPT_TIMEOUT_S);
    }
}

impl Recovery {
    /// Where a pilot other than the host could host, as it is reached from here.
    fn standby_url(&self, seat: &Seat) -> Option<Url> {
        let (_, server) = self.server.as_ref()?;
        localize(&seat.standby_address, server.ip()).map(url_of)
    }

    /// The seats of the other pilots, without the one whose game runs the server.
    fn other_seats<'a>(&'a self, my_id: &'a str) -> impl Iterator<Item = &'a Seat> {
        self.snapshot.iter().flat_map(move |snapshot| {
            snapshot.seats.iter().filter(move |seat| id_of(seat) != my_id && id_of(seat) != snapshot.host_id)
        })
    }

    fn search_mut(&mut self) -> Option<&mut Search> {
        self.outage.as_mut()?.search.as_mut()
    }
}

fn id_of(seat: &Seat) -> &str {
    seat.peer.as_ref().map_or("", |peer| &peer.id)
}
