//! Keeping the zone when its host goes: finding the new one, becoming it, and meeting a rival.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use deltaplan_protocol::Msg;
use deltaplan_protocol::v1::{HostRank, HostRole, Probe, Seat};
use rand::RngExt;
use url::Url;

use super::recovery::{ATTEMPT_TIMEOUT_S, MIN_OUTAGE_S, Outage, Recovery};
use super::session::Stage;
use super::{Client, Command};
use crate::Time;
use crate::address::{Address, url_of};
use crate::relay::StoredZone;
use crate::standing::localize;
use crate::zone::{Loss, Search};

impl Client {
    /// A probe's answer from the machine at `sender`. A refused connection is the default `Probe`.
    pub fn handle_answer(&mut self, now: Time, url: &Url, answer: Probe, sender: IpAddr) {
        let Some(zone) = &mut self.zone else { return };
        let is_ours = zone.recovery.snapshot.as_ref().is_some_and(|ours| ours.zone_key == answer.zone_key);
        let answer = if is_ours { answer } else { Probe::default() };
        if let Some(search) = zone.recovery.search_mut() {
            if search.handle_answer(now, url, answer, sender) {
                self.dial_host(now, url.clone());
            }
            self.tend_recovery(now);
        } else if zone.view.is_hosting {
            zone.recovery.rivals.add_referral(now, &answer, sender);
            if answer.role() == HostRole::Hosting {
                self.commands.push_back(Command::Rival { probe: answer, from: sender });
            }
        }
    }

    /// Another pilot's game has probed this game's relay.
    pub fn handle_visit(&mut self, now: Time, probe: &Probe, sender: IpAddr) {
        let Some(recovery) = self.zone.as_mut().map(|zone| &mut zone.recovery) else { return };
        if let Some(search) = recovery.search_mut() {
            search.handle_visit(now, probe, sender);
            self.tend_recovery(now);
        } else if probe.role() == HostRole::Hosting {
            // If our relay yields to this one, the search that follows must know where it is.
            recovery.rivals.add_referral(now, probe, sender);
        }
    }

    /// A pilot who is away from our copy of the zone may be in another.
    pub(super) fn watch_rivals(&mut self, now: Time) {
        let Some(zone) = &mut self.zone else { return };
        let recovery = &mut zone.recovery;
        recovery.predecessor.take_if(|(_, until)| *until <= now);
        let seats = recovery.snapshot.iter().flat_map(|snapshot| &snapshot.seats);
        let away = seats.filter(|seat| seat.away).filter_map(|seat| recovery.standby_url(seat));
        let suspects = away.chain(recovery.predecessor.iter().map(|(url, _)| url.clone()));
        let suspects: Vec<Url> = suspects.filter(|_| zone.view.is_hosting).collect();
        recovery.rivals.retain(|url| suspects.contains(url));
        suspects.into_iter().for_each(|url| recovery.rivals.add(now, url));
    }

    /// What this game says in a probe, and answers to one.
    fn standing(&self) -> Option<Probe> {
        let zone = self.zone.as_ref()?;
        let snapshot = zone.recovery.snapshot.as_ref().filter(|snapshot| snapshot.migrates)?;
        let (_, server) = zone.recovery.server.as_ref()?;
        let (role, host) = match (zone.view.is_reconnecting, zone.view.is_hosting) {
            (true, _) => (HostRole::Seeking, None),
            (false, true) => {
                (HostRole::Hosting, Some(SocketAddr::from((Ipv4Addr::LOCALHOST, server.port()))))
            }
            (false, false) => (HostRole::Following, Some(*server)),
        };
        let my_seat = snapshot.seats.iter().find(|seat| id_of(seat) == zone.view.my_id);
        let candidate = my_seat.filter(|_| self.own_server.is_some() && self.zone_settings.host_migration);
        Some(Probe {
            zone_key: snapshot.zone_key.clone(),
            role: role.into(),
            rank: snapshot.rank,
            host_address: host.map(|host| host.to_string()).unwrap_or_default(),
            join_order: candidate.and_then(|seat| seat.peer.as_ref()).map_or(0, |peer| peer.join_order),
        })
    }

    pub(super) fn publish_standing(&mut self) {
        // A relay that hosts the zone speaks for itself.
        let standing = self.standing().filter(|standing| standing.role() != HostRole::Hosting);
        self.commands.extend(standing.filter(|_| self.own_server.is_some()).map(Command::Standing));
    }

    /// `None` if the zone can only come back at the same address.
    pub(super) fn begin_search(&mut self, now: Time, loss: Loss) -> Option<Search> {
        let zone = self.zone.as_mut()?;
        let recovery = &mut zone.recovery;
        let candidates: Vec<Url> =
            recovery.other_seats(&zone.view.my_id).filter_map(|seat| recovery.standby_url(seat)).collect();
        let can_move =
            recovery.snapshot.as_ref()?.migrates && (self.own_server.is_some() || !candidates.is_empty());
        let (old_host, _) = recovery.server.clone().filter(|_| can_move)?;
        let mut search = Search::new(now, old_host, loss, self.server_clock.least_round_trip_s);
        let rivals = std::mem::take(&mut recovery.rivals);
        candidates.into_iter().chain(rivals.into_urls()).for_each(|url| search.contacts.add(now, url));
        Some(search)
    }

    /// Sends the probes that are due, or takes over.
    pub(super) fn tend_probes(&mut self, now: Time) {
        let predecessor = self.zone.as_ref().and_then(|zone| zone.recovery.predecessor.as_ref());
        if predecessor.is_some_and(|(_, until)| *until <= now) {
            self.watch_rivals(now);
        }
        let is_dialing = self.connection().is_some();
        let (Some(me), Some(zone)) = (self.standing(), &mut self.zone) else { return };
        let contacts = match &mut zone.recovery.outage {
            Some(Outage { search: Some(search), .. }) if !is_dialing => {
                if search.poll_takeover(now, &me) {
                    return self.take_over(now, me.join_order);
                }
                &mut search.contacts
            }
            Some(_) => return,
            None => &mut zone.recovery.rivals,
        };
        while let Some(url) = contacts.poll_probe(now) {
            self.commands.push_back(Command::Probe { url, text: Msg::Probe(me.clone()).into() });
        }
    }

    fn take_over(&mut self, now: Time, join_order: u32) {
        let watched_until = now + self.grace_s().max(MIN_OUTAGE_S);
        let (Some(zone), Some(own_server)) = (&mut self.zone, self.own_server) else { return };
        let recovery = &zone.recovery;
        let search = recovery.outage.as_ref().and_then(|outage| outage.search.as_ref());
        let (Some(search), Some(mut snapshot)) = (search, recovery.snapshot.clone()) else { return };
        for seat in &mut snapshot.seats {
            let url = recovery.standby_url(seat).filter(|_| id_of(seat) != snapshot.host_id);
            // The lost are marked at once, so that the lead doesn't wait for them.
            seat.away = id_of(seat) != zone.view.my_id
                && (id_of(seat) == snapshot.host_id
                    || url.as_ref().map_or(seat.away, |url| !search.is_seeking(now, url)));
            let address =
                recovery.server.as_ref().and_then(|(_, old)| localize(&seat.standby_address, old.ip()));
            seat.standby_address = address.map(|address| address.to_string()).unwrap_or_default();
        }
        let epoch = snapshot.rank.unwrap_or_default().epoch.saturating_add(1);
        snapshot.rank = Some(HostRank { epoch, join_order, tiebreak: self.rng.random() });
        snapshot.host_id.clone_from(&zone.view.my_id);
        let stored = StoredZone {
            snapshot,
            parameters: (*zone.view.parameters).clone(),
            clock_origin: 0.0,
            queue: zone.queue.ids().to_vec(),
        };
        zone.recovery.predecessor = Some((search.old_host().clone(), watched_until));
        let clock_offset = self.zone_clock.time(now) - now;
        self.commands.push_back(Command::TakeOver { zone: Box::new(stored), clock_offset });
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
