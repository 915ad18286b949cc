//! Keeping the seat when the link breaks, and the zone when its host goes: finding the new host,
//! becoming it, and meeting a rival.

mod copy;
mod outage;
mod own_relay;
mod rivals;
mod search;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::roster::ZoneView;
use deltaplan_link::{Time, earliest};
use deltaplan_protocol::v1::{
    AddonChannel, AddonPlay, AddonReach, AddonTable, HostRole, KeepSeat, Probe, Resume, ZoneSnapshot,
};
use deltaplan_protocol::{Message, Text};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tracing::debug;

use crate::address::{Address, PlugInAddress};
use crate::client::event::Command;
use crate::link::{Loss, Retry, Server, ServerTime};
use crate::play::{STALL_S, granted_timeout};
use crate::probe::{host_named_in, own_socket};
use crate::reach::{Reachability, is_public};
use crate::seat_token::{Credentials, MAX_GRACE_S, SavedSecret, SavedSeed, SeatSecret, grace_s, secret};
use crate::settings::ZoneSettings;
use crate::stored::StoredZone;
use copy::ZoneCopy;
use outage::{ATTEMPT_TIMEOUT_S, Outage};
use own_relay::OwnRelay;
use rivals::Rivals;
use search::Search;

/// A short grace period must still leave time for a takeover.
const MIN_OUTAGE_S: f64 = 5.0;
/// If no game can take over, the wait ends this many seconds after the last of the game's usual retries.
const LAST_ATTEMPT_S: f64 = 0.25;
/// Probes that wait for the owner of the plug-in transports, one for each address.
const MAX_PLUG_IN_PROBES: usize = 96;
/// This many seconds before giving up, a pilot takes over instead, unless a host or a better candidate has answered.
const LAST_RESORT_S: f64 = 1.0;

#[derive(Debug, PartialEq)]
pub(crate) enum Output {
    /// Send this to the server.
    KeepSeat(KeepSeat),
    /// And this.
    Play(AddonPlay),
    /// And this.
    Reach(AddonReach),
    /// The zone's host is at `address`.
    Dial { address: Address, timeout_s: f64 },
    /// The relay that the session dials is about to stop, so it should dial where the game wanted.
    RestoreAddress,
    /// Whether this game, as the host, still looks for a pilot or a host that it has lost.
    MissesAnyone(bool),
    /// The zone is lost, for this reason.
    GaveUp(String),
}

/// What recovery needs to know about the rest of the client at this moment.
pub(crate) struct Situation<'a> {
    pub view: &'a ZoneView,
    pub zone_time: f64,
    pub server_time: ServerTime,
    /// When the server was last heard on the current link.
    pub heard_at: Time,
    /// An attempt to connect is under way, or has succeeded.
    pub is_dialing: bool,
    pub failed_attempts: u32,
    /// For how many seconds the game's own settings would keep retrying.
    pub usual_retries_s: f64,
    /// Gives the properties of the zone and its pilots.
    pub tables: &'a dyn Fn() -> Vec<AddonTable>,
}

pub(crate) struct Recovery {
    settings: ZoneSettings,
    is_hidden: bool,
    rng: StdRng,
    own_relay: OwnRelay,
    /// `None` outside a zone.
    seat: Option<Seat>,
    /// The seed of the seat that the game had before a restart. It is kept from when the server returns that seat
    /// until the zone is entered.
    recalled_seed: Option<String>,
    probes: VecDeque<Command>,
    plug_in_probes: VecDeque<(PlugInAddress, Text)>,
    outputs: VecDeque<Output>,
}

/// Our place in one zone, through any number of links and hosts.
struct Seat {
    /// Its key is the same on every server, so that the seat is found in whichever copy of the zone wins.
    secret: SeatSecret,
    my_id: String,
    /// `Seeking` from the loss of a link until the next one is in the zone.
    role: HostRole,
    /// The newest snapshot. `None` while the server keeps no seat for us.
    snapshot: Option<ZoneSnapshot>,
    /// The server that we are or last were in the zone with.
    server: Option<Server>,
    /// `keepSeat` has to wait for the port of the relay that stands by.
    owes_keep_seat: bool,
    /// Some server has been told that this game plays, so each new link must be told whether it still does.
    has_played: bool,
    /// The same for a public address.
    has_offered: bool,
    /// `None` while connected, and also if the seat can't be resumed, so that the game's usual retries apply.
    outage: Option<Outage>,
    /// The machines that we probe while we host, because they may have another copy of the zone.
    rivals: Rivals,
}

impl Recovery {
    pub fn new(seed: [u8; 32]) -> Self {
        Self {
            settings: ZoneSettings::default(),
            is_hidden: false,
            rng: StdRng::from_seed(seed),
            own_relay: OwnRelay::default(),
            seat: None,
            recalled_seed: None,
            probes: VecDeque::new(),
            plug_in_probes: VecDeque::new(),
            outputs: VecDeque::new(),
        }
    }

    pub fn configure(&mut self, settings: &ZoneSettings) {
        let asked = settings.resume_grace_s;
        let resume_grace_s = if asked > 0.0 { asked.min(MAX_GRACE_S) } else { 0.0 };
        let play_timeout_s = settings.play_timeout_s.and_then(granted_timeout);
        let has_play_changed = play_timeout_s != self.settings.play_timeout_s;
        self.settings = ZoneSettings { resume_grace_s, play_timeout_s, ..settings.clone() };
        if has_play_changed {
            self.report_play();
        }
    }

    pub fn set_hidden(&mut self, is_hidden: bool) {
        self.is_hidden = is_hidden;
    }

    /// The credentials with which `hello` resumes our seat. `peer` is the socket address that `address` resolved to.
    pub fn resume(&self, address: &Address, peer: Option<SocketAddr>) -> Option<Resume> {
        let seat = self.seat.as_ref()?;
        let (snapshot, Credentials { token, proof }) =
            (seat.snapshot.as_ref()?, seat.secret.credentials(address, peer));
        Some(Resume {
            zone_key: snapshot.zone_key.clone(),
            token,
            proof,
            moderation: snapshot.addon_moderation.clone(),
            is_hidden: self.is_hidden,
        })
    }

    /// The secret with which a restarted game could get the seat back.
    pub fn seed(&self) -> Option<SavedSeed> {
        let seat = self.seat.as_ref().filter(|_| self.settings.resume_grace_s > 0.0)?;
        Some(seat.secret.saved(&seat.server.as_ref()?.address))
    }

    /// Gives the host's last events directly to its relay, which may stop before it reads them from the connection.
    pub fn hand_over(&mut self, stream_secret: String, message: AddonChannel) {
        self.own_relay.tell(Command::LastMessage { stream_secret, message: Box::new(message) });
    }

    pub fn is_own_server(&self, peer: Option<SocketAddr>) -> bool {
        peer.is_some() && peer == self.own_relay.address()
    }

    /// The server has given a restarted game the seat that `saved` is for.
    pub fn handle_reseated(&mut self, saved: Option<SavedSecret>) {
        if let Some(SavedSecret::Seed(saved)) = saved {
            self.recalled_seed = Some(saved.seed);
        }
    }

    /// The current link has entered the zone of `view`.
    pub fn handle_seated(&mut self, view: &ZoneView, server: Option<Server>, resumed: bool) {
        let is_reachable =
            |server: &Server| server.peer.is_some() || self.settings.transport_address.is_some();
        let could_host = self.settings.host_migration
            && server.as_ref().is_some_and(|it| it.is_embedded && is_reachable(it));
        self.plug_in_probes.clear();
        let recalled = self.recalled_seed.take();
        let seat =
            self.seat.get_or_insert_with(|| Seat::new(recalled.unwrap_or_else(|| secret(&mut self.rng))));
        seat.role = if view.is_hosting { HostRole::Hosting } else { HostRole::Following };
        seat.my_id = view.my_id.clone();
        seat.server = server;
        seat.outage = None;
        if !resumed && could_host && self.own_relay.address().is_none() {
            seat.owes_keep_seat = true;
            self.own_relay.stand_by();
        } else if !resumed && (could_host || self.settings.resume_grace_s > 0.0) {
            self.keep_seat();
        } else if resumed {
            self.report_reach();
        }
        self.report_play();
    }

    pub fn handle_own_server(&mut self, address: Option<SocketAddr>) {
        self.own_relay.handle_started(address);
        if self.seat.as_ref().is_some_and(|seat| seat.owes_keep_seat) {
            self.keep_seat();
        }
    }

    pub fn reachability(&self) -> &Reachability {
        self.own_relay.reachability()
    }

    pub fn handle_reachability(&mut self, reachability: Reachability) {
        let addresses = |it: &Reachability| (it.public_address, it.lan_address);
        let has_moved = addresses(&reachability) != addresses(self.reachability());
        self.own_relay.set_reachability(reachability);
        if has_moved {
            self.report_reach();
            self.prove_public_address();
        }
    }

    pub fn handle_snapshot(&mut self, now: Time, snapshot: ZoneSnapshot) {
        let Some(seat) = &mut self.seat else { return };
        let last_moderation = |snapshot: &ZoneSnapshot| snapshot.addon_moderation.last().cloned();
        let is_moderated =
            seat.snapshot.as_ref().is_some_and(|old| last_moderation(old) != last_moderation(&snapshot));
        seat.snapshot = Some(snapshot);
        self.own_relay.set_places(seat.copy().map(ZoneCopy::own_places).unwrap_or_default());
        // After a kick or a lock, a machine whose pilot has no seat is no longer believed.
        if is_moderated {
            seat.rivals = Rivals::default();
        }
        if seat.role == HostRole::Hosting {
            // A pilot who is away from our copy of the zone may be in another.
            let standbys = seat.copy().map(ZoneCopy::standbys).unwrap_or_default();
            seat.rivals.handle_roster(now, &standbys);
        } else {
            seat.rivals = Rivals::default();
        }
        self.update_probe_answer();
        self.report_missing();
        self.prove_public_address();
    }

    /// The link or an attempt has failed. Returns when to dial again.
    pub fn handle_link_lost(&mut self, now: Time, situation: &Situation, loss: Loss, cause: &str) -> Retry {
        let role = self.seat.as_mut().map(|seat| std::mem::replace(&mut seat.role, HostRole::Seeking));
        if role == Some(HostRole::Hosting) && loss == Loss::Stopped {
            self.stand_down();
        }
        if role.is_some_and(|role| role != HostRole::Seeking) {
            self.begin_outage(now, situation, loss);
            self.update_probe_answer();
        }
        self.outage_mut().map_or(Retry::Usual, |it| it.handle_failure(now, cause, situation.failed_attempts))
    }

    /// The zone has been left, while the session was connected to `address` or trying to be.
    pub fn handle_zone_end(&mut self, address: Option<&Address>) {
        self.seat = None;
        self.recalled_seed = None;
        self.plug_in_probes.clear();
        let own_address = self.own_relay.address().map(Address::from);
        if address.is_some() && address == own_address.as_ref() {
            // A relay that the game asked for stays, because the game may open its next zone there.
            if !self.own_relay.is_standby() {
                return self.own_relay.tell(Command::SetProbeAnswer(Probe::default()));
            }
            self.outputs.push_back(Output::RestoreAddress);
        }
        self.stand_down();
    }

    pub fn stand_down(&mut self) {
        self.own_relay.stand_down();
    }

    /// The machine at `address`, whose IP address is `sender`, has answered a probe.
    pub fn handle_answer(
        &mut self,
        now: Time,
        situation: &Situation,
        address: &Address,
        answer: Probe,
        sender: Option<IpAddr>,
    ) {
        let Some(seat) = &mut self.seat else { return };
        let Some(copy) = seat.copy() else { return };
        let mut answer = copy.trusted_part_of(answer, sender);
        // A host names the port that it listens on, which needn't be the one that its router has opened.
        if let Some(probed) = far_socket(address).filter(|_| answer.role() == HostRole::Hosting) {
            answer.host_address = own_socket(probed.port());
        }
        let hosts = host_named_in(&answer, sender, &copy.schemes());
        let has_host = matches!(answer.role(), HostRole::Hosting | HostRole::Following);
        let names_own_relay = has_host && copy.is_own_copy_in(&answer);
        if let Some(outage) = &mut seat.outage
            && outage.search.as_ref().is_some_and(|search| search.suggests_host(&answer, sender))
        {
            outage.renew_timeout(now);
        }
        if let Some(search) = seat.search_mut() {
            if search.handle_answer(now, address, answer, sender) && !situation.is_dialing {
                // Our own relay has several addresses. We dial the one that `is_own_server` knows.
                let own = self.own_relay.address().filter(|_| names_own_relay);
                self.dial_host(own.map_or_else(|| address.clone(), Address::from));
            } else {
                self.handle_timeout(now, situation);
            }
        } else if names_own_relay {
            seat.rivals.rule_out(address);
        } else if seat.role == HostRole::Hosting && seat.rivals.addresses().any(|it| it == *address) {
            hosts.into_iter().for_each(|host| seat.rivals.add_referral(now, host));
            if answer.role() == HostRole::Hosting {
                self.own_relay.tell(Command::Rival { probe: answer, from: sender });
            }
        }
        self.report_missing();
    }

    /// The game at `sender` has probed this game's relay, and has proved its key there.
    pub fn handle_visit(&mut self, now: Time, situation: &Situation, probe: &Probe, sender: Option<IpAddr>) {
        let trusts = |seat: &&mut Seat| seat.copy().is_some_and(|copy| copy.trusts_visitor(probe));
        let Some(seat) = self.seat.as_mut().filter(trusts) else { return };
        let Some(probe) = &seat.copy().map(|copy| copy.trusted_part_of(probe.clone(), sender)) else {
            return;
        };
        if let Some(search) = seat.search_mut() {
            search.handle_visit(now, probe, sender);
            self.handle_timeout(now, situation);
        } else if probe.role() == HostRole::Hosting {
            let rival = host_named_in(probe, sender, &seat.copy().map(ZoneCopy::schemes).unwrap_or_default());
            rival.into_iter().for_each(|address| seat.rivals.add_referral(now, address));
        }
    }

    pub fn handle_timeout(&mut self, now: Time, situation: &Situation) {
        if let Some(outage) = self.outage_mut() {
            if let Some(text) = outage.poll_failure(now) {
                self.outputs.push_back(Output::GaveUp(text));
            } else if !situation.is_dialing {
                self.continue_search(now, situation);
            }
        } else if let Some(seat) = self.seat.as_mut().filter(|seat| seat.next_rival_probe().is_some()) {
            let addresses = std::iter::from_fn(|| seat.rivals.poll_probe(now)).collect();
            self.send_probes(addresses);
            self.report_missing();
        }
    }

    pub fn next_deadline(&self, is_dialing: bool) -> Option<Time> {
        let seat = self.seat.as_ref()?;
        let Some(outage) = &seat.outage else {
            return seat.next_rival_probe();
        };
        let search = outage.search.as_ref().filter(|_| !is_dialing);
        earliest([Some(outage.gives_up_at()), search.and_then(Search::next_deadline)])
    }

    pub fn poll_plug_in_probe(&mut self) -> Option<(PlugInAddress, Text)> {
        self.plug_in_probes.pop_front()
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.own_relay.poll_command().or_else(|| self.probes.pop_front())
    }

    pub fn has_commands(&self) -> bool {
        self.own_relay.has_commands() || !self.probes.is_empty()
    }

    fn keep_seat(&mut self) {
        let Some(seat) = self.seat.as_mut().filter(|seat| seat.role != HostRole::Seeking) else { return };
        let Some(server) = &seat.server else { return };
        seat.owes_keep_seat = false;
        let transport_address =
            self.settings.transport_address.as_ref().filter(|_| self.own_relay.address().is_some());
        self.outputs.push_back(Output::KeepSeat(KeepSeat {
            token_sha256: seat.secret.token_sha256(&server.address),
            public_key: seat.secret.public_key(),
            grace_s: self.settings.resume_grace_s,
            standby_port: self.own_relay.address().map_or(0, |address| address.port().into()),
            transport_address: transport_address.map(|it| it.text.clone()).unwrap_or_default(),
        }));
        self.report_reach();
    }

    /// Only a server in a game has a use for the address, and is told.
    fn report_reach(&mut self) {
        let is_told = |seat: &&mut Seat| {
            seat.role != HostRole::Seeking
                && !seat.owes_keep_seat
                && seat.server.as_ref().is_some_and(|server| server.is_embedded)
        };
        let Some(seat) = self.seat.as_mut().filter(is_told) else { return };
        let Reachability { public_address, lan_address, .. } = *self.own_relay.reachability();
        seat.has_offered |= public_address.is_some();
        self.outputs.extend(seat.has_offered.then(|| {
            Output::Reach(AddonReach {
                public_address: public_address.map(|it| it.to_string()).unwrap_or_default(),
                lan_ip: lan_address.map(|it| it.ip().to_string()).unwrap_or_default(),
            })
        }));
    }

    fn prove_public_address(&mut self) {
        let copy = self.seat.as_ref().filter(|seat| seat.role == HostRole::Following).and_then(Seat::copy);
        let host = copy.zip(self.reachability().public_address).and_then(|(it, own)| it.place_to_prove(own));
        self.send_probes(host.map(Address::from).into_iter().collect());
    }

    fn report_play(&mut self) {
        let Some(seat) = self.seat.as_mut().filter(|seat| seat.role != HostRole::Seeking) else { return };
        seat.has_played |= self.settings.play_timeout_s.is_some();
        let timeout_s = self.settings.play_timeout_s.unwrap_or(0.0);
        self.outputs.extend(seat.has_played.then_some(Output::Play(AddonPlay { timeout_s })));
    }

    /// Until when a zone whose leader plays must wait for a server that has only fallen silent.
    fn held_until(&self, now: Time, situation: &Situation, loss: Loss) -> Option<Time> {
        let is_silent = loss == Loss::Unclear || (loss == Loss::Broken && now - situation.heard_at > STALL_S);
        let timeout_s = self.seat.as_ref()?.copy()?.leader_timeout_s().filter(|_| is_silent)?;
        Some(situation.heard_at + timeout_s)
    }

    fn begin_outage(&mut self, now: Time, situation: &Situation, loss: Loss) {
        let held_until = self.held_until(now, situation, loss);
        let mut search = self.new_search(now, situation, loss);
        search.iter_mut().for_each(|search| search.wait_for_host(situation.heard_at, held_until));
        let could_host = self.own_probe().is_some_and(|me| me.join_order > 0);
        let has_successor = search.as_ref().is_some_and(|search| could_host || search.expects_guests());
        let Some(Seat { snapshot: Some(snapshot), server: Some(server), outage, .. }) = &mut self.seat else {
            return;
        };
        let redials = loss != Loss::Stopped || snapshot.survives_restart;
        if search.is_none() && !redials && !server.is_embedded {
            return;
        }
        // On a socket, a seat is waited for in any case. A plug-in transport has waited already when it closes.
        let is_host_gone = server.is_embedded && (loss == Loss::Stopped || server.address.is_plug_in());
        let held_s = held_until.map_or(0.0, |until| (until - now).max(0.0));
        let least_s = situation.usual_retries_s.max(held_s + MIN_OUTAGE_S);
        let longest_s = grace_s(self.settings.resume_grace_s, self.is_hidden).max(least_s);
        let timeout_s = if is_host_gone && !has_successor { least_s + LAST_ATTEMPT_S } else { longest_s };
        debug!(?loss, can_move = search.is_some(), timeout_s, "waiting for the zone");
        *outage = Some(Outage::new(now, search, redials, timeout_s, longest_s));
    }

    /// `None` if the zone can only come back at the same address.
    fn new_search(&self, now: Time, situation: &Situation, loss: Loss) -> Option<Search> {
        let (me, seat) = (self.own_probe()?, self.seat.as_ref()?);
        let copy = seat.copy().filter(|copy| copy.can_be_searched())?;
        let guests = copy.other_guests();
        if guests.is_empty() && self.own_relay.address().is_none() {
            return None;
        }
        let round_trip_s = situation.server_time.least_round_trip_s;
        let old_host = copy.server.address.clone();
        let mut search = Search::new(now, old_host, copy.schemes(), loss, round_trip_s, me.join_order);
        search.has_hidden_guests = copy.has_hidden_guests();
        guests.into_iter().for_each(|(addresses, is_away)| search.add_machine(now, addresses, !is_away));
        seat.rivals.addresses().for_each(|address| search.add_machine(now, vec![address], false));
        Some(search)
    }

    /// Takes over, or else sends the probes that are due.
    fn continue_search(&mut self, now: Time, situation: &Situation) {
        let (Some(me), Some(outage)) = (self.own_probe(), self.outage_mut()) else { return };
        let (latest, Some(search)) = (outage.gives_up_at() - LAST_RESORT_S, &mut outage.search) else {
            return;
        };
        if search.poll_takeover(now, &me, latest) {
            self.take_over(now, situation);
        } else {
            let addresses = std::iter::from_fn(|| search.poll_probe(now)).collect();
            self.send_probes(addresses);
        }
    }

    fn take_over(&mut self, now: Time, situation: &Situation) {
        let (Some(seat), Some(own_address)) = (&mut self.seat, self.own_relay.address()) else { return };
        let (Some(copy), Some(search)) =
            (seat.copy(), seat.outage.as_ref().and_then(|it| it.search.as_ref()))
        else {
            return;
        };
        let stored = StoredZone {
            snapshot: copy.taken_over(now, search, situation.server_time.offset, self.rng.random()),
            parameters: (&*situation.view.parameters).into(),
            clock_origin: now - situation.zone_time,
            queue: situation.view.queue.clone(),
            tables: (situation.tables)(),
            players: Default::default(),
        };
        if let Some(predecessor) = search.lost_host().cloned() {
            seat.rivals.add_predecessor(now, predecessor);
        }
        self.own_relay.tell(Command::TakeOver(Box::new(stored)));
        self.dial_host(own_address.into());
    }

    fn dial_host(&mut self, address: Address) {
        if let Some(search) = self.seat.as_mut().and_then(Seat::search_mut) {
            search.restart_timeout();
        }
        self.outputs.push_back(Output::Dial { address, timeout_s: ATTEMPT_TIMEOUT_S });
    }

    /// What this game says in a probe, and answers to one.
    fn own_probe(&self) -> Option<Probe> {
        let seat = self.seat.as_ref()?;
        seat.copy()?.probe(seat.role, self.settings.host_migration && self.own_relay.address().is_some())
    }

    fn send_probes(&mut self, addresses: Vec<Address>) {
        let (Some(me), Some(seat)) = (self.own_probe(), &self.seat) else { return };
        for address in addresses {
            let peer = seat.server.as_ref().filter(|server| server.address == address).and_then(|it| it.peer);
            let Credentials { token, proof } = seat.secret.credentials(&address, peer);
            let mut probe = Probe { token, proof, ..me.clone() };
            if let Some(own) = far_socket(&address).and(self.own_relay.reachability().public_address)
                && me.role() == HostRole::Hosting
            {
                probe.host_address = own_socket(own.port());
            }
            let text = Message::Probe(probe).into();
            match address {
                Address::WebSocket(url) => self.probes.push_back(Command::Probe { url, text }),
                Address::PlugIn(address) if Some(&address) == self.settings.transport_address.as_ref() => {}
                Address::PlugIn(address) => {
                    self.plug_in_probes.retain(|(waiting, _)| *waiting != address);
                    self.plug_in_probes.truncate(MAX_PLUG_IN_PROBES - 1);
                    self.plug_in_probes.push_back((address, text));
                }
            }
        }
    }

    /// A relay that hosts the zone answers probes by itself. Any other must be told what to say.
    fn update_probe_answer(&mut self) {
        if let Some(answer) = self.own_probe().filter(|answer| answer.role() != HostRole::Hosting) {
            self.own_relay.tell(Command::SetProbeAnswer(answer));
        }
    }

    fn report_missing(&mut self) {
        let misses_anyone = self.seat.as_ref().is_some_and(|seat| seat.rivals.misses_anyone());
        self.outputs.push_back(Output::MissesAnyone(misses_anyone));
    }

    fn outage_mut(&mut self) -> Option<&mut Outage> {
        self.seat.as_mut()?.outage.as_mut()
    }
}

/// An address on the internet of IPv4, which is where routers translate ports.
fn far_socket(address: &Address) -> Option<SocketAddr> {
    address.socket().filter(|socket| socket.is_ipv4() && is_public(socket.ip()))
}

impl Seat {
    fn new(seed: String) -> Self {
        Self {
            secret: SeatSecret::new(seed),
            my_id: String::new(),
            role: HostRole::Following,
            snapshot: None,
            server: None,
            owes_keep_seat: false,
            has_played: false,
            has_offered: false,
            outage: None,
            rivals: Rivals::default(),
        }
    }

    fn copy(&self) -> Option<ZoneCopy<'_>> {
        Some(ZoneCopy {
            snapshot: self.snapshot.as_ref()?,
            server: self.server.as_ref()?,
            my_id: &self.my_id,
        })
    }

    fn next_rival_probe(&self) -> Option<Time> {
        self.rivals.next_deadline().filter(|_| self.role == HostRole::Hosting)
    }

    fn search_mut(&mut self) -> Option<&mut Search> {
        self.outage.as_mut()?.search.as_mut()
    }
}
