//! Keeping the seat when the link breaks, and the zone when its host goes.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use deltaplan_protocol::v1::{HostRank, HostRole, KeepSeat, Probe, Resume, Seat, ZoneSnapshot};
use deltaplan_protocol::{MAX_MEMBERS, Msg};
use rand::RngExt;
use rand::rngs::StdRng;
use url::Url;

use super::session::Stage;
use super::{Client, Command};
use crate::address::{Address, url_of};
use crate::relay::StoredZone;
use crate::standing::{MAX_GRACE_S, localize, secret, token_hash};
use crate::zone::{Contacts, Loss, Member, Search, ZoneChange};
use crate::{EMBEDDED_SERVER, Time, earliest};

/// The waits before each attempt to resume. The last one repeats.
const RETRY_DELAYS_S: [f64; 4] = [0.0, 0.25, 0.5, 1.0];
/// Seconds for one such attempt. TCP backs off, so a fresh attempt notices a mended link sooner.
const ATTEMPT_TIMEOUT_S: f64 = 3.0;
/// A short grace period must still leave time for a takeover.
const MIN_OUTAGE_S: f64 = 5.0;

/// One zone's means of outliving a connection.
pub(super) struct Recovery {
    /// The same on every server, so that the seat is found in whichever copy of the zone wins.
    token: String,
    /// The newest snapshot. `None` while the server keeps no seat for us.
    snapshot: Option<ZoneSnapshot>,
    /// The server that we are or last were in the zone with. `None` on a plug-in transport.
    server: Option<(Url, SocketAddr)>,
    /// `keepSeat` waits for the standby relay's port.
    owes_keep_seat: bool,
    outage: Option<Outage>,
    /// While hosting: the machines on which another copy of the zone might be.
    rivals: Contacts,
    /// The server that we took over from, and until when it is watched.
    predecessor: Option<(Url, Time)>,
}

struct Outage {
    gives_up_at: Time,
    cause: String,
    /// `None` if the zone can only come back at the same address.
    search: Option<Search>,
}

impl Recovery {
    pub fn new(rng: &mut StdRng) -> Self {
        Self {
            token: secret(rng),
            snapshot: None,
            server: None,
            owes_keep_seat: false,
            outage: None,
            rivals: Contacts::default(),
            predecessor: None,
        }
    }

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

impl Client {
    /// This game's relay listens at `address`, or with `None` could not be started.
    pub fn handle_own_server(&mut self, now: Time, address: Option<SocketAddr>) {
        self.own_server = address.filter(|_| !self.commands.contains(&Command::StandDown));
        if self.zone.as_ref().is_some_and(|zone| zone.recovery.owes_keep_seat) {
            self.keep_seat(now);
        }
    }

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

    pub(super) fn has_kept_seat(&self) -> bool {
        self.zone.as_ref().is_some_and(|zone| zone.recovery.snapshot.is_some())
    }

    pub(super) fn resume_claim(&self) -> Option<Resume> {
        let Recovery { token, snapshot, .. } = &self.zone.as_ref()?.recovery;
        Some(Resume { zone_key: snapshot.as_ref()?.zone_key.clone(), token: token.clone() })
    }

    /// The current link has entered the zone.
    pub(super) fn take_seat(&mut self, now: Time, resumed: bool) {
        let Some(connection) = self.connection() else { return };
        let is_embedded = connection.welcome.as_ref().is_some_and(|hi| hi.server_version == EMBEDDED_SERVER);
        let server = match self.session.as_ref().map(|session| &session.address) {
            Some(Address::WebSocket(url)) => connection.peer.map(|peer| (url.clone(), peer)),
            _ => None,
        };
        let may_host = self.zone_settings.host_migration && is_embedded && server.is_some();
        let Some(zone) = &mut self.zone else { return };
        zone.view.is_hosting = server.as_ref().is_some_and(|(_, peer)| Some(*peer) == self.own_server);
        (zone.recovery.server, zone.recovery.outage) = (server, None);
        if resumed {
            return;
        }
        if may_host && self.own_server.is_none() {
            zone.recovery.owes_keep_seat = true;
            self.commands.push_back(Command::StandBy);
        } else if may_host || self.zone_settings.resume_grace_s > 0.0 {
            self.keep_seat(now);
        }
    }

    fn keep_seat(&mut self, now: Time) {
        let Some(zone) = self.zone.as_mut().filter(|zone| !zone.view.is_reconnecting) else { return };
        zone.recovery.owes_keep_seat = false;
        let keep = KeepSeat {
            token_sha256: token_hash(&zone.recovery.token),
            grace_s: self.grace_s(),
            standby_port: self.own_server.map_or(0, |address| address.port().into()),
        };
        self.say(now, Msg::KeepSeat(keep));
    }

    fn grace_s(&self) -> f64 {
        let asked = self.zone_settings.resume_grace_s;
        if asked > 0.0 { asked.min(MAX_GRACE_S) } else { 0.0 }
    }

    pub(super) fn handle_snapshot(&mut self, now: Time, mut snapshot: ZoneSnapshot) {
        let Some(zone) = &mut self.zone else { return };
        snapshot.seats.truncate(MAX_MEMBERS);
        let member = |seat: &Seat| Some(Member { peer: seat.peer.clone()?, away: seat.away });
        let members = snapshot.seats.iter().filter_map(member).collect();
        let (leader_id, host_id, rank) =
            (snapshot.leader_id.clone(), snapshot.host_id.clone(), snapshot.rank);
        let has_moved = zone.recovery.snapshot.replace(snapshot).is_some_and(|old| old.rank != rank);
        self.watch_rivals(now);
        self.publish_standing();
        self.update_roster(now, members);
        self.update_leader(now, &leader_id);
        if has_moved {
            self.report_zone(now, ZoneChange::Host(host_id));
        }
    }

    /// A pilot who is away from our copy of the zone may be in another.
    fn watch_rivals(&mut self, now: Time) {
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

    fn publish_standing(&mut self) {
        // A relay that hosts the zone speaks for itself.
        let standing = self.standing().filter(|standing| standing.role() != HostRole::Hosting);
        self.commands.extend(standing.filter(|_| self.own_server.is_some()).map(Command::Standing));
    }

    /// The link or an attempt has failed. If the zone is worth more than the usual retries, this
    /// gives the wait before the next attempt, for [`Stage::Waiting`].
    pub(super) fn interrupt_zone(&mut self, now: Time, loss: Loss, cause: &str) -> Option<Option<Time>> {
        let zone = self.zone.as_mut()?;
        if !std::mem::replace(&mut zone.view.is_reconnecting, true) {
            if std::mem::take(&mut zone.view.is_hosting) && loss == Loss::Stopped {
                self.stand_down();
            }
            self.begin_outage(now, loss);
            self.publish_standing();
        }
        let outage = self.zone.as_mut()?.recovery.outage.as_mut()?;
        outage.cause = cause.to_owned();
        let attempt = self.session.as_ref()?.attempt as usize;
        Some(outage.search.is_none().then(|| now + RETRY_DELAYS_S[attempt.min(RETRY_DELAYS_S.len() - 1)]))
    }

    fn begin_outage(&mut self, now: Time, loss: Loss) {
        let patience_s = self.grace_s().max(self.settings.reconnect_delays_s.iter().sum()).max(MIN_OUTAGE_S);
        let Some(zone) = &mut self.zone else { return };
        let recovery = &mut zone.recovery;
        let Some(snapshot) = &recovery.snapshot else { return };
        let candidates: Vec<Url> =
            recovery.other_seats(&zone.view.my_id).filter_map(|seat| recovery.standby_url(seat)).collect();
        let can_move = snapshot.migrates && (self.own_server.is_some() || !candidates.is_empty());
        let search = recovery.server.as_ref().filter(|_| can_move).map(|(url, _)| {
            let round_trip_s = self.server_clock.least_round_trip_s;
            let mut search = Search::new(now, url.clone(), loss, round_trip_s);
            let rivals = std::mem::take(&mut recovery.rivals);
            candidates.into_iter().chain(rivals.into_urls()).for_each(|url| search.contacts.add(now, url));
            search
        });
        let is_hopeless = search.is_none() && loss == Loss::Stopped && !snapshot.survives_restart;
        let outage = Outage { gives_up_at: now + patience_s, cause: String::new(), search };
        recovery.outage = (!is_hopeless).then_some(outage);
    }

    pub(super) fn recovery_timeout_s(&self) -> Option<f64> {
        let is_resuming = self.zone.as_ref()?.recovery.outage.is_some();
        (is_resuming && !self.uses_plug_in()).then_some(ATTEMPT_TIMEOUT_S)
    }

    pub(super) fn recovery_deadline(&self) -> Option<Time> {
        let zone = self.zone.as_ref()?;
        let Some(outage) = &zone.recovery.outage else {
            return zone.recovery.rivals.next_deadline().filter(|_| zone.view.is_hosting);
        };
        let search = outage.search.as_ref().filter(|_| self.connection().is_none());
        earliest([Some(outage.gives_up_at), search.and_then(Search::next_deadline)])
    }

    pub(super) fn tend_recovery(&mut self, now: Time) {
        if self.recovery_deadline().is_none() {
            return;
        }
        let (standing, is_dialing) = (self.standing(), self.connection().is_some());
        let Some(recovery) = self.zone.as_mut().map(|zone| &mut zone.recovery) else { return };
        if let Some(outage) = recovery.outage.as_ref().filter(|outage| outage.gives_up_at <= now) {
            let text = format!("the zone could not be reached again: {}", outage.cause);
            return self.fail(now, "CONNECT_FAILED", text);
        }
        if recovery.predecessor.as_ref().is_some_and(|(_, until)| *until <= now) {
            self.watch_rivals(now);
        }
        let (Some(me), Some(zone)) = (standing, &mut self.zone) else { return };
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

    /// The zone has been left.
    pub(super) fn stop_recovering(&mut self, now: Time) {
        if let Some(stage @ Stage::Waiting(None)) = self.session.as_mut().map(|session| &mut session.stage) {
            *stage = Stage::Waiting(Some(now));
        }
        if self.connection().and_then(|connection| connection.peer) != self.own_server {
            self.stand_down();
        }
    }

    pub(super) fn stand_down(&mut self) {
        self.own_server = None;
        self.commands.retain(|command| *command != Command::StandBy);
        self.commands.push_back(Command::StandDown);
    }
}

fn id_of(seat: &Seat) -> &str {
    seat.peer.as_ref().map_or("", |peer| &peer.id)
}
