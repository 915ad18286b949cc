//! Keeping the seat when the link breaks.

use std::net::SocketAddr;

use deltaplan_protocol::v1::{KeepSeat, Resume, Seat, ZoneSnapshot};
use deltaplan_protocol::{MAX_MEMBERS, Msg};
use rand::rngs::StdRng;
use url::Url;

use super::session::Stage;
use super::{Client, Command};
use crate::address::{Address, url_of};
use crate::standing::{MAX_GRACE_S, secret, token_hash};
use crate::zone::{Loss, Member, Rivals, Search, ZoneChange};
use crate::{EMBEDDED_SERVER, OVERSLEPT_S, Time, earliest};

/// The waits before each attempt to resume. The last one repeats.
const RETRY_DELAYS_S: [f64; 4] = [0.0, 0.25, 0.5, 1.0];
/// Seconds for one such attempt. TCP backs off, so a fresh attempt notices a mended link sooner.
pub(super) const ATTEMPT_TIMEOUT_S: f64 = 3.0;
/// A short grace period must still leave time for a takeover.
const MIN_OUTAGE_S: f64 = 5.0;

/// One zone's means of outliving a connection.
pub(super) struct Recovery {
    /// The same on every server, so that the seat is found in whichever copy of the zone wins.
    token: String,
    /// The newest snapshot. `None` while the server keeps no seat for us.
    pub snapshot: Option<ZoneSnapshot>,
    /// The server that we are or last were in the zone with. `None` on a plug-in transport.
    pub server: Option<(Url, SocketAddr)>,
    /// `keepSeat` waits for the standby relay's port.
    owes_keep_seat: bool,
    pub outage: Option<Outage>,
    /// Probed while hosting.
    pub rivals: Rivals,
}

pub(super) struct Outage {
    pub gives_up_at: Time,
    cause: String,
    /// `None` if the zone can only come back at the same address.
    pub search: Option<Search>,
}

impl Recovery {
    pub fn new(rng: &mut StdRng) -> Self {
        Self {
            token: secret(rng),
            snapshot: None,
            server: None,
            owes_keep_seat: false,
            outage: None,
            rivals: Rivals::default(),
        }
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
            self.stands_by = true;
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

    pub(super) fn grace_s(&self) -> f64 {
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
        self.review_isolation(now);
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

    fn patience_s(&self) -> f64 {
        self.grace_s().max(self.settings.reconnect_delays_s.iter().sum()).max(MIN_OUTAGE_S)
    }

    fn begin_outage(&mut self, now: Time, loss: Loss) {
        let patience_s = self.patience_s();
        let search = self.begin_search(now, loss);
        let Some(recovery) = self.zone.as_mut().map(|zone| &mut zone.recovery) else { return };
        let Some(snapshot) = &recovery.snapshot else { return };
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
        let patience_s = self.patience_s();
        let mut outage = self.zone.as_mut().and_then(|zone| zone.recovery.outage.as_mut());
        // A laptop that slept through its time to try gets that time when it wakes.
        if let Some(outage) = outage.as_mut().filter(|outage| now - outage.gives_up_at > OVERSLEPT_S) {
            outage.gives_up_at = now + patience_s;
        }
        if let Some(outage) = outage.filter(|outage| outage.gives_up_at <= now) {
            let text = format!("the zone could not be reached again: {}", outage.cause);
            self.fail(now, "CONNECT_FAILED", text);
        } else if self.recovery_deadline().is_some() {
            self.tend_probes(now);
        }
    }

    /// The zone has been left.
    pub(super) fn stop_recovering(&mut self, now: Time) {
        if let Some(stage @ Stage::Waiting(None)) = self.session.as_mut().map(|session| &mut session.stage) {
            *stage = Stage::Waiting(Some(now));
        }
        let own_address = self.own_server.map(|own| Address::WebSocket(url_of(own)));
        match self.session.as_mut().filter(|session| Some(&session.address) == own_address.as_ref()) {
            // The game asked for this relay, and may open its next zone there.
            Some(_) if !self.stands_by => return,
            // Our link ends with the relay, and is tried again where the game wanted it.
            Some(session) => session.address = session.first_address.clone(),
            None => {}
        }
        self.stand_down();
    }

    pub(super) fn stand_down(&mut self) {
        (self.own_server, self.stands_by) = (None, false);
        self.commands.retain(|command| *command != Command::StandBy);
        self.commands.push_back(Command::StandDown);
    }
}
