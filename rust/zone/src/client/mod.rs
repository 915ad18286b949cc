//! One game's side. [`Client`] routes between its parts, none of which knows another.

mod channel;
mod direct;
mod event;
mod finder;
mod inbox;
mod membership;
mod notice;
pub mod poses;
mod recovery;
mod session;
mod simulator;

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use deltaplan_link::lane::Lane;
use deltaplan_link::path::{PathCommand, PathEvent, PathId};
use deltaplan_link::roster::ZoneChange;
use deltaplan_link::streams::{Input, Sender, StreamId};
use deltaplan_link::{Refusal, Time, Transmit, earliest};
use deltaplan_protocol::rates::ConnectionRates;
use deltaplan_protocol::v1::{AddonCall, AddonListZones, Probe};
use deltaplan_protocol::{
    Contract, Decoded, Encoded, Envelope, Feature, FrameRef, Message, Object, PilotState, Pose, Text,
    decode_each,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::address::{Address, AddressError, PlugInAddress};
pub use crate::link::{Ending, LinkId};
use crate::link::{Failure, Loss};
use crate::login::Login;
use crate::reach::Reachability;
use crate::seat_token::secret;
pub use crate::seat_token::{SavedSecret, SavedSeed};
pub use crate::settings::{LaunchPoint, ZoneSettings};
use channel::Channel;
pub use channel::Request;
use direct::Direct;
pub use event::{Command, Event, PATH_CHECK_TIMEOUT_S, PilotPath, Stats, Way};
use finder::Finder;
use inbox::Inbox;
use membership::Membership;
pub use membership::{MAX_QUEUE_LEN, ZoneRequest};
pub use notice::{Notice, Owner, TableUpdate};
use poses::{ExtraChange, Flight, FlightSettings, PilotEvent, Tracks};
use recovery::{Recovery, Situation};
use session::Session;
pub use session::{Identity, Settings, lane_addresses};
pub use simulator::LinkQuality;
use simulator::{Direction, PacketSimulator};

const INTERNAL_ERROR: &str = "INTERNAL_ERROR";
/// Packets are dropped while this many wait for the driver.
const MAX_PATH_COMMANDS: usize = 4096;

/// The client's state machine.
///
/// After any input, call [`flush_paths`](Self::flush_paths), drain [`poll_command`](Self::poll_command), [`poll_path`](Self::poll_path) and [`poll_ready`](Self::poll_ready),
/// and look at [`next_deadline`](Self::next_deadline) again. For each link call
/// [`handle_open`](Self::handle_open), `handle_*` for what arrives, and last
/// [`handle_closed`](Self::handle_closed). The game calls [`poll_event`](Self::poll_event) when it
/// has time; nothing else waits for it.
pub struct Client {
    contract: Arc<Contract>,
    session: Session,
    finder: Finder,
    zone: Membership,
    recovery: Recovery,
    flight: Flight,
    channel: Channel,
    direct: Direct,
    inbox: Inbox,
    packets: PacketSimulator,
    path_commands: VecDeque<PathCommand>,
    /// Those of the last server that has let us in.
    rates: ConnectionRates,
    login: Option<Login>,
    /// That of the current link's server, if it takes logins.
    login_challenge: Option<Vec<u8>>,
    /// They take effect in the next timeout.
    has_new_settings: bool,
    rng: StdRng,
}

/// What the game calls.
impl Client {
    pub fn new(contract: Arc<Contract>, seed: [u8; 32]) -> Self {
        let mut rng = StdRng::from_seed(seed);
        let mut simulators = StdRng::from_seed(seed.map(|byte| !byte));
        Self {
            session: Session::new(contract.clone(), rng.random()),
            finder: Finder::default(),
            zone: Membership::default(),
            recovery: Recovery::new(rng.random()),
            flight: Flight::default(),
            channel: Channel::default(),
            inbox: Inbox::default(),
            rates: ConnectionRates::default(),
            login: None,
            login_challenge: None,
            direct: Direct::new(contract.clone(), simulators.random()),
            packets: PacketSimulator::new(simulators.random()),
            path_commands: VecDeque::new(),
            has_new_settings: false,
            rng,
            contract,
        }
    }

    /// Any number is taken: one that makes no sense reads as the nearest that does.
    pub fn configure(&mut self, settings: &Settings) {
        self.session.configure(settings);
        self.has_new_settings = true;
    }

    pub fn configure_zone(&mut self, now: Time, settings: ZoneSettings) {
        self.session.watch_path_for(now, settings.play_timeout_s);
        self.recovery.configure(&settings);
        self.zone.configure(now, &settings);
        self.route(now);
    }

    /// The numbers must be finite.
    pub fn configure_flight(&mut self, settings: &FlightSettings) {
        self.flight.configure(settings);
    }

    /// The numbers must be finite and not negative.
    pub fn simulate_link(&mut self, now: Time, quality: LinkQuality) {
        self.session.simulate_link(now, quality);
        self.direct.simulate_link(now, quality);
        self.packets.set_quality(quality);
    }

    /// Says that the game's main thread has stopped, as in a browser's hidden tab, or that it runs again. Transmit what
    /// this causes at once, because the whole page may freeze next.
    pub fn set_hidden(&mut self, now: Time, is_hidden: bool) {
        self.recovery.set_hidden(is_hidden);
        self.session.handle_visibility(now, is_hidden);
        self.route(now);
        self.send_channel_messages(now);
        self.zone.set_hidden(is_hidden);
        self.route(now);
    }

    /// Starts a connection. The client must be idle. If it has been given an invitation with several addresses, `address`
    /// is the first of them, and it dials whichever has the zone.
    pub fn connect(&mut self, now: Time, address: Result<Address, AddressError>, identity: Identity) {
        match (address, self.zone.wanted_invitation()) {
            (Ok(first), Some((it, has_seat))) if self.finder.begin(now, it, has_seat, self.rng.random()) => {
                self.session.await_address(now, first, identity)
            }
            (address, _) => self.session.connect(now, address, identity),
        }
        self.route(now);
    }

    /// Ends the session and forgets every unread event. `Zone(Left)` and `Disconnected` replace them.
    pub fn disconnect(&mut self, now: Time) {
        self.inbox.clear();
        self.end_session(now, None);
    }

    pub fn is_idle(&self) -> bool {
        self.session.address().is_none()
    }

    /// Sends a message of the game's, which the caller has encoded for `link`. Returns false if that is no longer
    /// the current link.
    pub fn send(&mut self, now: Time, link: LinkId, envelope: &Envelope, encoded: Encoded) -> bool {
        let is_open = self.session.accepts_messages_on(link);
        if is_open {
            if let Message::LeaveZone(_) = envelope.message {
                self.flush_channel(now);
            }
            match self.completed(now, envelope) {
                Some((envelope, encoded)) => self.send_encoded(now, &envelope, encoded),
                None => self.send_encoded(now, envelope, encoded),
            }
        }
        is_open
    }

    /// Asks for a zone once the client is online. A game that is in another zone leaves it, and gets no
    /// `Left`. `saved` holds the [`seat_seed`](Self::seat_seed) from before a restart.
    pub fn enter_zone(&mut self, now: Time, request: ZoneRequest, saved: Option<SavedSecret>) {
        self.leave_zone(now);
        self.inbox.forget_zone_changes();
        let stream_secret = secret(&mut self.rng);
        self.channel = Channel::new(stream_secret.clone());
        self.zone.ask(request, stream_secret, saved);
        self.route(now);
    }

    /// Also calls off a request. The connection stays, and `Left` replaces every unread zone change.
    pub fn leave_zone(&mut self, now: Time) {
        self.flush_channel(now);
        self.inbox.forget_zone_changes();
        self.zone.leave(None);
        self.route(now);
    }

    pub fn reachability(&self) -> &Reachability {
        self.recovery.reachability()
    }

    /// The secret that proves this game's seat, if that is kept.
    pub fn seat_seed(&self) -> Option<SavedSeed> {
        self.recovery.seed()
    }

    /// Sends an event, sets a property or kicks a pilot. Returns the changed table, because no event reports it.
    pub fn request(&mut self, now: Time, request: Request) -> Result<Option<TableUpdate>, Refusal> {
        let outcome = self.channel.request(now, self.zone.view(), request);
        self.route_notices();
        outcome
    }

    /// Where the layers above the zone send their messages and datagrams.
    pub fn streams(&mut self) -> &mut Sender {
        self.channel.sender()
    }

    /// Whether the zone's server carries events and properties.
    pub fn has_channel(&self) -> bool {
        self.channel.is_supported()
    }

    /// Asks the server that the client is online with for its public zones. `Event::ZoneList` follows.
    pub fn list_zones(&mut self, now: Time) -> Result<(), Refusal> {
        let ask = || self.session.send(now, &Message::AddonListZones(AddonListZones {}).into());
        self.zone.features().has(Feature::Channel).then(ask).ok_or_else(Refusal::unsupported)
    }

    /// Each connection to that login's server shows it from now on, and so does the current one.
    pub fn set_login(&mut self, now: Time, login: Login) {
        self.login = Some(login);
        self.log_in(now);
    }

    /// Whether the client is online with a server that has no queue and no ladders.
    pub fn lacks_calls(&self) -> bool {
        self.session.is_online() && self.login_challenge.is_none()
    }

    /// Asks the server about those, if the client is online. `Event::Reply` follows.
    pub fn call(&mut self, now: Time, data: Vec<u8>) {
        if self.session.is_online() {
            self.session.send(now, &Message::AddonCall(AddonCall { data }).into());
        }
    }

    /// Seconds since the zone opened. It means nothing unless the zone's view says `has_clock`.
    pub fn zone_time(&self, now: Time) -> f64 {
        self.zone.time(now)
    }

    /// Replaces the queue, for a leader whose game keeps its own. Returns whether this is the leader.
    pub fn set_queue(&mut self, now: Time, ids: &[String]) -> bool {
        let is_leader = self.zone.change(|zone| zone.set_queue(now, ids)) == Some(true);
        self.route(now);
        is_leader
    }

    /// The state is sent under the name that `hello` gave. `None` stops sending.
    pub fn set_local_state(&mut self, now: Time, state: Option<PilotState>) {
        self.flight.set_local_state(now, state, self.session.pilot_name());
    }

    /// The short cut for a state of this pilot, or of a bot, whose `details` are those of the last. It sends nothing
    /// and moves no deadline. Returns false if they differ, and the state must be set in full.
    pub fn set_pose(
        &mut self,
        now: Time,
        bot_id: Option<&str>,
        details: &Arc<PilotState>,
        pose: Pose,
    ) -> bool {
        self.flight.set_pose(now, self.zone.time(now), (bot_id, self.session.pilot_name()), details, pose)
    }

    /// The keys of this pilot's extras that have had to wait for the budget since the last call.
    pub fn take_waiting_keys(&mut self) -> Vec<String> {
        self.flight.take_waiting_keys()
    }

    /// Fields of the game's own, checked against the contract. They outlast the zone.
    pub fn set_local_extra(&mut self, extra: Object) {
        self.flight.set_local_extra(extra);
    }

    /// `Ok(false)` means that this game doesn't lead. The error says why the bot can't exist.
    pub fn set_bot_state(&mut self, now: Time, id: &str, state: PilotState) -> Result<bool, String> {
        let Some(state) = self.flight.set_bot_state(now, self.zone.time(now), self.zone.view(), id, state)?
        else {
            return Ok(false);
        };
        // The queue can't wait until the state is sent, or it could put a pilot ahead of a running bot.
        self.zone.change(|zone| zone.observe(now, id, state));
        self.route(now);
        Ok(true)
    }

    /// Returns whether this game flies that bot.
    pub fn set_bot_extra(&mut self, id: &str, extra: Object) -> bool {
        self.flight.set_bot_extra(id, extra)
    }

    /// Removes a bot for everyone, if this game leads.
    pub fn remove_bot(&mut self, now: Time, id: &str) {
        if self.flight.remove_bot(self.zone.view(), id) {
            self.zone.change(|zone| zone.forget_bot(id));
            self.zone.change(|zone| zone.send_state_soon(now));
        }
    }

    /// The game is paused, so its bots don't time out for lack of states until now.
    pub fn keep_own_bots(&mut self, now: Time) {
        self.flight.keep_own_bots(self.zone.time(now));
    }

    /// Sample them at [`zone_time`](Self::zone_time).
    pub fn tracks(&self) -> &Tracks {
        self.flight.tracks()
    }

    /// Gives nothing while the game has zone changes to read, so a pilot never appears before joining.
    pub fn poll_pilot_events(&mut self, now: Time) -> Option<Vec<PilotEvent>> {
        if self.inbox.has_zone_changes() {
            return None;
        }
        let time = self.zone.time(now);
        // A leader's next `zoneState` tells the others.
        for id in self.flight.remove_silent(time, self.zone.current().map(|zone| now - zone.heard_at())) {
            self.zone.change(|zone| zone.forget_bot(&id));
        }
        Some(self.flight.poll_events(time))
    }

    pub fn poll_extra_changes(&mut self) -> Vec<ExtraChange> {
        self.flight.poll_extra_changes()
    }

    /// Whether the game reads `Event::Message`. If not, [`catch_up`](Self::catch_up) drops the states of its zone.
    pub fn set_has_listener(&mut self, has_listener: bool) {
        self.inbox.set_has_listener(has_listener);
    }

    /// Drops what a game that was blocked no longer needs, and counts what is left to read.
    pub fn catch_up(&mut self, now: Time) -> usize {
        self.inbox.catch_up(now);
        self.inbox.len()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.inbox.pop()
    }

    /// The inputs of one stream that are next in line, ahead of [`poll_event`](Self::poll_event).
    pub fn take_stream(&mut self, stream: StreamId) -> Vec<Input> {
        self.inbox.take_stream(stream)
    }

    pub fn stats(&self, now: Time) -> Stats {
        let mut stats = self.session.stats();
        let direct = self.direct.totals();
        stats.traffic.bytes_in += direct.bytes_in;
        stats.traffic.bytes_out += direct.bytes_out;
        stats.traffic.dropped_states += self.inbox.dropped_states() + direct.dropped_states;
        Stats {
            direct_paths: self.direct.paths_in_use(),
            clock_error_s: self.zone.current().map_or(0.0, |zone| zone.clock().error(now)),
            interpolation_delay_s: self.tracks().delay(self.zone.time(now)),
            backlog: self.inbox.len(),
            ..stats
        }
    }

    /// The way to each other pilot. While there are calls, the server is asked for the figures that only it has.
    pub fn pilot_paths(&mut self, now: Time) -> Vec<PilotPath> {
        let view = self.zone.view();
        let others = view.members.iter().filter(|member| member.peer.id != view.my_id);
        others.map(|member| self.direct.describe(now, &member.peer.id)).collect()
    }
}

/// What the driver calls.
impl Client {
    /// `peer` is the server's end of a WebSocket, if that is known. `has_binary` says whether the link can carry binary frames.
    pub fn handle_open(&mut self, now: Time, link: LinkId, peer: Option<SocketAddr>, has_binary: bool) {
        self.session.make_way_for(now, link);
        self.route(now);
        let resume = self.session.address().and_then(|address| self.recovery.resume(address, peer));
        self.session.handle_open(now, link, peer, has_binary, resume);
        self.route(now);
    }

    /// Something has arrived on a link. Returns whether that is the current one.
    pub fn handle_alive(&mut self, now: Time, link: LinkId) -> bool {
        self.session.handle_alive(now, link)
    }

    /// Stands in for [`Transmit::Ping`], which a browser can't send.
    pub fn ping(&mut self, now: Time) {
        self.session.ping(now);
    }

    /// The secret that [`enter_zone`](Self::enter_zone) was given belongs to another game that runs.
    pub fn forget_saved_seat(&mut self) {
        self.zone.forget_saved_seat();
    }

    pub fn handle_frame(&mut self, now: Time, link: LinkId, frame: FrameRef) {
        self.handle_decoded(now, link, frame, decode_each(&self.contract, frame));
    }

    /// The same for a frame that the driver has decoded, which needs no lock on the client.
    pub fn handle_decoded(&mut self, now: Time, link: LinkId, frame: FrameRef, decoded: Decoded) {
        self.session.handle_frame(now, link, frame, decoded);
        self.route(now);
    }

    /// Replaces a client that has panicked. The new one is idle, and has the events that tell the game so.
    pub fn after_panic(&self, now: Time, seed: [u8; 32], cause: &str) -> Self {
        let mut client = Self::new(self.contract.clone(), seed);
        client.session.links_mut().continue_from(self.session.links());
        client.flight.configure(self.flight.settings());
        let (code, text) = (INTERNAL_ERROR.to_owned(), format!("the addon has failed: {cause}"));
        client.inbox.push_event(now, Event::Failed { code: INTERNAL_ERROR, text: text.clone() });
        client.inbox.push_event(now, Event::Zone(ZoneChange::Failed { code, text }, Box::default()));
        client.end_session(now, None);
        client
    }

    /// The link or the attempt is over, whoever ended it.
    pub fn handle_closed(&mut self, now: Time, link: LinkId, ending: Ending) {
        while self.session.link() == Some(link) && self.session.release_delayed(now, f64::INFINITY) {
            self.route(now);
        }
        self.session.handle_closed(now, link, ending);
        self.route(now);
    }

    /// The connection of a [`Command::CheckPath`] has opened.
    pub fn handle_check_passed(&mut self, now: Time, number: u64) {
        self.session.handle_check_passed(now, number);
    }

    /// This game's relay listens at `address`, or with `None` could not be started.
    pub fn handle_own_server(&mut self, now: Time, address: Option<SocketAddr>) {
        self.recovery.handle_own_server(address);
        self.route(now);
    }

    /// Whether the internet reaches this game's relay has changed, or where.
    pub fn handle_reachability(&mut self, now: Time, reachability: Reachability) {
        self.recovery.handle_reachability(reachability);
        self.route(now);
    }

    /// A probe's answer from the machine at `sender`, which a plug-in transport doesn't know. A refused
    /// connection is the default `Probe`.
    pub fn handle_answer(&mut self, now: Time, address: &Address, answer: Probe, sender: Option<IpAddr>) {
        self.finder.handle_answer(now, address, &answer);
        self.recover(now, |recovery, situation| {
            recovery.handle_answer(now, situation, address, answer, sender)
        });
        self.route(now);
    }

    /// Another pilot's game has probed this game's relay.
    pub fn handle_visit(&mut self, now: Time, probe: &Probe, sender: Option<IpAddr>) {
        self.recover(now, |recovery, situation| recovery.handle_visit(now, situation, probe, sender));
        self.route(now);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while self.session.release_delayed(now, now) {
            self.route(now);
        }
        while let Some((direction, path, packet)) = self.packets.poll(now) {
            match direction {
                Direction::Incoming => self.route_path(now, path, PathEvent::Packet(packet)),
                Direction::Outgoing => self.path_commands.push_back(PathCommand::Send { path, packet }),
            }
        }
        if std::mem::take(&mut self.has_new_settings) {
            self.review_direct_paths(now);
        }
        self.direct.handle_timeout(now);
        self.session.handle_timeout(now);
        self.finder.handle_timeout(now);
        self.route(now);

        self.recover(now, |recovery, situation| recovery.handle_timeout(now, situation));
        self.route(now);

        if self.zone.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.prune_bots(now, None);
            self.zone.change(|zone| zone.send_state(now, self.session.server_time(), self.flight.own_bots()));
            self.route(now);
        }

        let states = self.flight.poll_states(now, self.zone.open_to_states_at(), |at| self.zone.time(at));
        for envelope in states.into_iter().map(Envelope::from) {
            if let Ok(encoded) = self.session.encoding().encode(&self.contract, &envelope) {
                self.send_encoded(now, &envelope, encoded);
            }
        }
        self.send_channel_messages(now);
        self.route(now);
        self.flush_paths(now);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest([
            (self.has_new_settings && !self.is_idle()).then_some(f64::MIN),
            self.direct.next_deadline(),
            self.packets.next_deadline(),
            self.session.next_deadline(),
            self.recovery.next_deadline(self.session.link().is_some()),
            self.finder.next_deadline(),
            self.zone.next_deadline(),
            self.flight.next_deadline(self.zone.open_to_states_at()),
            self.channel.next_deadline(self.zone.view()),
        ])
    }

    /// Recovery's commands come first, because a relay must have taken a zone over before it is dialed.
    pub fn poll_command(&mut self) -> Option<Command> {
        self.recovery
            .poll_command()
            .or_else(|| self.session.poll_command())
            .or_else(|| self.finder.poll_command())
    }

    pub fn has_commands(&self) -> bool {
        self.recovery.has_commands() || self.session.has_commands() || self.finder.has_commands()
    }

    /// A link that has something new to transmit, or that is now closing.
    pub fn poll_ready(&mut self) -> Option<LinkId> {
        self.session.links_mut().poll_ready()
    }

    /// After the last message of a closing link, this gives [`Transmit::Close`] each time. When it gives
    /// nothing, [`next_deadline`](Self::next_deadline) may have come closer.
    pub fn poll_transmit(&mut self, now: Time, link: LinkId) -> Option<Transmit> {
        self.session.links_mut().poll_transmit(now, link)
    }

    /// Makes the packets that are due, and returns whether there is anything for [`poll_path`](Self::poll_path). Call it
    /// after any input and before [`poll_ready`](Self::poll_ready), so that all which one input has caused shares its packets.
    pub fn flush_paths(&mut self, now: Time) -> bool {
        self.session.flush_lane(now);
        if self.session.is_saturated(now) {
            self.direct.handle_thin_link(now);
            self.route(now);
        }
        self.direct.flush(now);
        while let Some(command) = self.session.links_mut().poll_path().or_else(|| self.direct.poll_path()) {
            self.path_commands.extend(match command {
                PathCommand::Send { path, packet } => {
                    let packet = self.packets.pass(now, Direction::Outgoing, path, packet);
                    packet
                        .filter(|_| self.path_commands.len() < MAX_PATH_COMMANDS)
                        .map(|packet| PathCommand::Send { path, packet })
                }
                other => Some(other),
            });
        }
        !self.path_commands.is_empty()
    }

    pub fn poll_path(&mut self) -> Option<PathCommand> {
        self.path_commands.pop_front()
    }

    pub fn handle_path(&mut self, now: Time, path: PathId, event: PathEvent) {
        let event = match event {
            PathEvent::Packet(packet) => {
                self.packets.pass(now, Direction::Incoming, path, packet).map(PathEvent::Packet)
            }
            other => Some(other),
        };
        event.into_iter().for_each(|event| self.route_path(now, path, event));
    }

    /// Whether a link has yet to be reported as closed.
    pub fn has_link(&self, link: LinkId) -> bool {
        self.session.links().outbox(link).is_some()
    }

    /// Whether the client is done with a link.
    pub fn is_closing(&self, link: LinkId) -> bool {
        self.session.links().outbox(link).is_none_or(|outbox| outbox.is_closing())
    }

    pub fn uses_plug_in(&self) -> bool {
        self.session.address().is_some_and(Address::is_plug_in)
    }

    /// The link on which a plug-in transport is wanted, and where it leads. Its owner drives the client,
    /// timeouts included.
    pub fn plug_in_link(&self) -> Option<(LinkId, &PlugInAddress)> {
        let Address::PlugIn(address) = self.session.address()? else { return None };
        Some((self.session.link()?, address))
    }

    /// A probe to send over a plug-in transport, on a connection of its own. Its answer goes to
    /// [`handle_answer`](Self::handle_answer), and a failure goes nowhere.
    pub fn poll_plug_in_probe(&mut self) -> Option<(PlugInAddress, Text)> {
        self.recovery.poll_plug_in_probe().or_else(|| self.finder.poll_plug_in_probe())
    }
}

/// The routes between the parts.
impl Client {
    /// Passes on every output. The session's go last, so that one message is fully handled before the next
    /// begins.
    fn route(&mut self, now: Time) {
        loop {
            if let Some(output) = self.zone.poll_output() {
                self.route_zone(now, output);
            } else if let Some(output) = self.recovery.poll_output() {
                self.route_recovery(now, output);
            } else if let Some(output) = self.finder.poll_output() {
                match output {
                    finder::Output::Found(address) => self.session.dial_found(now, address),
                    finder::Output::Failed { code, text } => self.session.report_failure(code, text),
                }
            } else if self.inbox.take_has_dropped_changes() {
                self.zone.change(|zone| zone.report(ZoneChange::State));
            } else if let Some(output) = self.session.poll_output() {
                self.route_session(now, output);
            } else if let Some(output) = self.direct.poll_output() {
                self.route_direct(now, output);
            } else if let Some((from_id, copy)) = self.direct.poll_event(|from_id, copy| {
                let is_full =
                    StreamId::new(copy.stream_id).is_some_and(|id| self.inbox.full_streams() & id.bit() != 0);
                self.channel.position(from_id, copy).filter(|_| !is_full)
            }) {
                self.channel.handle_copy(self.zone.view(), from_id, copy);
                self.route_notices();
            } else if !self.session.read_lane(now) {
                return;
            }
        }
    }

    fn route_path(&mut self, now: Time, path: PathId, event: PathEvent) {
        match Lane::connection_of(path) {
            0 => self.direct.handle_path(now, path, event),
            _ => self.session.handle_path(now, path, event),
        }
        self.route(now);
    }

    fn route_direct(&mut self, now: Time, output: direct::Output) {
        match output {
            direct::Output::Send(message) => self.session.send(now, &(*message).into()),
            direct::Output::Received(envelope, size) => match &envelope.message {
                Message::AddonDatagram(it) if !self.allows_direct_paths(it.stream_id) => {}
                _ => self.receive(now, envelope, size),
            },
        }
    }

    fn allows_direct_paths(&self, stream_id: u32) -> bool {
        StreamId::new(stream_id).is_some_and(|id| self.channel.direct_key(id).is_some())
    }

    fn review_direct_paths(&mut self, now: Time) {
        let view = self.zone.view();
        if view.is_inside() && !view.is_reconnecting && self.zone.features().has(Feature::Paths) {
            let (stun, is_enabled) = (self.session.udp_servers(), self.session.agrees_to_direct_paths());
            self.direct.set_zone(now, direct::Situation { view, stun, rates: self.rates, is_enabled });
        } else {
            self.direct.reset();
        }
    }

    fn route_session(&mut self, now: Time, output: session::Output) {
        use session::Output::*;
        match output {
            Event(event) => self.inbox.push_event(now, event),
            Received { envelope, size } => match &envelope.message {
                Message::PilotState(state)
                    if self.direct.has_newer_state(now, &envelope.from_id, state.t) => {}
                _ => self.receive(now, envelope, size),
            },
            Welcomed(welcome) => self.zone.handle_welcome(welcome),
            Refused { request_id, failure } => self.zone.handle_refusal(request_id, failure),
            Lost { loss, cause } => {
                // A plug-in transport ends a connection in the same way whichever end has failed.
                let is_by_server = loss == Loss::Stopped || (loss == Loss::Broken && !self.uses_plug_in());
                self.zone.handle_link_lost(now, is_by_server);
                self.channel.forget_link();
                self.direct.reset();
                let retry =
                    self.recover(now, |it, situation| it.handle_link_lost(now, situation, loss, &cause));
                self.session.retry(now, retry, &cause);
            }
            Interrupted => _ = self.zone.change(|zone| zone.report(ZoneChange::Connection)),
            Failed(failure) => self.end_session(now, Some(failure)),
        }
    }

    fn route_zone(&mut self, now: Time, output: membership::Output) {
        use membership::Output::*;
        match output {
            Send(envelope) => self.session.send(now, &envelope),
            Changed(change, view) => {
                self.flight.handle_change(self.zone.time(now), &change);
                self.channel.handle_change(&view, &change);
                self.route_notices();
                if change != ZoneChange::State {
                    self.review_direct_paths(now);
                }
                self.inbox.push_event(now, Event::Zone(change, view));
            }
            Reseated(id, saved) => {
                self.recovery.handle_reseated(saved);
                self.inbox.push_event(now, Event::Reseated(id));
            }
            Seated { resumed } => {
                let is_embedded = self.session.server().is_some_and(|server| server.is_embedded);
                let rates = self.zone.features().has(Feature::Streams).then_some(self.rates);
                self.channel.handle_seated(resumed, is_embedded, rates);
                self.session.start_clock_sync(now);
                self.flight.handle_seated(self.zone.time(now));
                self.recovery.handle_seated(self.zone.view(), self.session.server(), resumed);
            }
            Snapshot(snapshot) => {
                self.session.expect_resume();
                self.channel.handle_orphans(&snapshot.addon_orphans);
                self.recovery.handle_snapshot(now, *snapshot);
            }
            ClockJumped(seconds) => self.flight.handle_clock_jump(seconds),
            LeaderReported { bots, clock } => self.prune_bots(now, bots.as_deref().map(|bots| (bots, clock))),
            Ended => {
                self.flight.handle_zone_end();
                self.channel = Channel::default();
                self.direct.reset();
                self.recovery.handle_zone_end(self.session.address());
                self.session.return_to_usual(now);
            }
        }
    }

    fn route_recovery(&mut self, now: Time, output: recovery::Output) {
        use recovery::Output::*;
        match output {
            KeepSeat(keep) => self.session.send(now, &Message::KeepSeat(keep).into()),
            Play(play) => self.session.send(now, &Message::AddonPlay(play).into()),
            Reach(reach) => self.session.send(now, &Message::AddonReach(reach).into()),
            Dial { address, timeout_s } => self.session.dial_elsewhere(now, address, timeout_s),
            RestoreAddress => self.session.restore_address(),
            MissesAnyone(misses_anyone) => _ = self.zone.change(|zone| zone.review_isolation(misses_anyone)),
            GaveUp(text) => self.session.fail(text),
        }
    }

    fn route_notices(&mut self) {
        while let Some(notice) = self.channel.poll_notice() {
            self.inbox.push_notice(notice);
            if self.inbox.take_has_dropped_tables() {
                self.channel.repeat_tables();
            }
        }
    }

    fn receive(&mut self, now: Time, envelope: Box<Envelope>, size: usize) {
        if let Message::PilotState(state) = &envelope.message {
            if self.zone.handle_pilot_state(now, &envelope) {
                self.flight.handle_state(self.zone.time(now), self.zone.view(), &envelope.from_id, state);
                // A full `route` would read later messages before this one is in the inbox.
                while let Some(output) = self.zone.poll_output() {
                    self.route_zone(now, output);
                }
            }
            self.inbox.push_message(now, envelope, size, self.zone.view().is_inside());
        } else if let Message::AddonChannel(message) = envelope.message {
            self.channel.handle_message(now, self.zone.view(), message, self.session.thin_rate());
            self.route_notices();
            self.send_channel_messages(now);
        } else if let Message::AddonDatagram(datagram) = envelope.message {
            self.inbox.push_datagram(now, &envelope.from_id, datagram);
        } else if let Message::AddonSignal(signal) = envelope.message {
            self.direct.handle_signal(now, signal);
        } else if let Message::AddonLinks(links) = envelope.message {
            self.direct.handle_links(now, links);
        } else if let Message::AddonZoneList(list) = envelope.message {
            self.inbox.push_event(now, Event::ZoneList(list.zones));
        } else if let Message::AddonCall(reply) = envelope.message {
            // A game that hasn't asked would only pile them up.
            if !self.zone.view().is_inside() {
                self.inbox.push_event(now, Event::Reply(reply.data));
            }
        } else if let Message::AddonRedirect(redirect) = &envelope.message {
            if !self.zone.view().is_inside() || self.zone.view().is_reconnecting {
                self.zone.handle_link_lost(now, false);
                self.channel.forget_link();
                self.session.follow(now, redirect);
            }
        } else if !self.zone.handle_marker(&envelope.message) {
            if let Message::Welcome(welcome) = &envelope.message {
                self.rates = welcome.into();
                let takes_logins = welcome.addon_features.iter().any(|name| name == Feature::Players.name());
                self.login_challenge = takes_logins.then(|| welcome.addon_challenge.clone());
                self.log_in(now);
            }
            let is_own_server = self.recovery.is_own_server(self.session.peer());
            if matches!(envelope.message, Message::ZoneJoined(_)) && !is_own_server {
                self.session.want_lane();
            }
            self.zone.handle_message(now, &envelope, self.session.server_time(), is_own_server);
            if matches!(envelope.message, Message::ZoneJoined(_)) && !self.zone.view().is_inside() {
                self.channel.forget_link();
            }
            if self.contract.is_public(envelope.message.kind()) {
                self.inbox.push_message(now, envelope, size, false);
            }
        }
        if let Some(cause) = self.inbox.overflow() {
            self.session.fail(cause.to_owned());
        }
    }

    fn log_in(&mut self, now: Time) {
        let message = || {
            let address = self.session.address().filter(|_| self.session.is_online())?;
            self.login.as_ref()?.message(address, self.login_challenge.as_ref()?)
        };
        if let Some(login) = message() {
            self.session.send(now, &Message::AddonLogin(login).into());
        }
    }

    fn send_encoded(&mut self, now: Time, envelope: &Envelope, encoded: Encoded) {
        if let Message::PilotState(_) = envelope.message {
            self.direct.send_state(now, envelope);
            self.route(now);
        }
        self.session.send_encoded(now, encoded, envelope.class());
        self.zone.handle_sent(now, &envelope.message);
        self.route(now);
    }

    /// Fills in the pose or the clock that a hand-sent state omits. Returns `None` if there is nothing to add.
    fn completed(&mut self, now: Time, envelope: &Envelope) -> Option<(Envelope, Encoded)> {
        let message = match &envelope.message {
            _ if !self.zone.view().is_inside() => return None,
            Message::PilotState(it) => {
                Message::PilotState(self.flight.complete(now, it, |at| self.zone.time(at))?)
            }
            Message::ZoneState(it) if self.zone.view().is_leader() => Message::ZoneState(
                self.zone.change(|zone| zone.complete(now, self.session.server_time(), it))?,
            ),
            _ => return None,
        };
        let envelope = Envelope { message, ..envelope.clone() };
        let encoded = self.session.encoding().encode(&self.contract, &envelope).ok()?;
        Some((envelope, encoded))
    }

    fn send_channel_messages(&mut self, now: Time) {
        for mut message in self.channel.poll_messages(now, self.zone.view(), self.inbox.full_streams()) {
            if self.direct.divert(now, &mut message, |id| self.channel.direct_key(id)) {
                self.session.send(now, &message.into());
            }
        }
    }

    /// Sends all that the game has handed over, ahead of a `leaveZone`.
    fn flush_channel(&mut self, now: Time) {
        self.channel.sender().prepare_to_leave();
        if let Some((stream_secret, message)) =
            self.zone.view().is_hosting.then(|| self.channel.last_message(self.zone.view())).flatten()
        {
            self.recovery.hand_over(stream_secret, message);
        }
        for message in self.channel.flush(self.zone.view()) {
            self.session.send(now, &message.into());
        }
    }

    fn recover<T>(&mut self, now: Time, action: impl FnOnce(&mut Recovery, &Situation) -> T) -> T {
        let Self { session, zone, channel, recovery, .. } = self;
        let situation = Situation {
            view: zone.view(),
            zone_time: zone.current().map_or(0.0, |zone| zone.best_time(now)),
            server_time: session.server_time(),
            heard_at: session.heard_at().unwrap_or(now),
            is_dialing: session.link().is_some(),
            failed_attempts: session.failed_attempts(),
            usual_retries_s: session.usual_retries_s(),
            tables: &|| channel.tables(zone.view()),
        };
        action(recovery, &situation)
    }

    fn prune_bots(&mut self, now: Time, listed: Option<(&[String], f64)>) {
        for id in self.flight.prune_bots(self.zone.time(now), self.zone.view(), listed) {
            self.zone.change(|zone| zone.forget_bot(&id));
        }
    }

    fn end_session(&mut self, now: Time, failure: Option<Failure>) {
        self.finder = Finder::default();
        // The server must get the last events and `leaveZone` before the link closes.
        self.flush_channel(now);
        self.zone.leave(failure);
        self.zone.handle_link_lost(now, false);
        self.route(now);
        self.recovery.stand_down();
        self.session.close(now);
        self.route(now);
    }
}
