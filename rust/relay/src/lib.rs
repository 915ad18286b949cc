//! The server: zones, their pilots, and the messages between them. [`Relay`] routes between the gate
//! that counts sockets, the connections, the lobby that answers messages, and the zones.

mod access;
mod admission;
mod allowance;
mod arrival;
mod channel;
mod claim;
mod connection;
mod connections;
mod departure;
mod directory;
mod forwarding;
mod gate;
mod last_state;
mod limits;
mod listing;
mod lobby;
mod login;
mod mail_budget;
mod moderation;
mod origin;
mod output;
mod paths;
mod players;
mod protection;
mod refusal;
mod report;
mod request;
mod schedule;
mod seat;
mod seats;
mod silent_pilots;
mod snapshots;
mod standby;
mod visibility;
mod zone;
mod zones;

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::outbox::Outbox;
use deltaplan_link::path::{PathCommand, PathEvent, PathId};
use deltaplan_link::streams::StreamId;
use deltaplan_link::time::{OVERSLEPT_S, Time, earliest};
use deltaplan_link::{Recipient, Transmit};
use deltaplan_protocol::json::{self, Reading};
use deltaplan_protocol::v1::{AddonCall, AddonChannel, AddonKick, AddonTurn, Probe};
use deltaplan_protocol::{
    Contract, Encoding, Envelope, Frame, FrameRef, MAX_READ_BYTES, Message, binary, close,
};
use tracing::trace;

use connection::KEPT_SEAT_SILENCE_S;
use connections::{Connections, Timeout};
pub use deltaplan_zone::stored::{Stored, StoredZone};
use departure::Departure;
use directory::Waiting;
pub use directory::{Finding, Question};
use gate::Gate;
pub use gate::Ticket;
pub use limits::{Limit, Limits, RelayConfig};
pub use listing::ListedZone;
use lobby::Lobby;
pub use origin::{ConnId, Origin};
use output::Output;
use refusal::Refusal;
pub use report::{
    DELAY_BOUNDS_S, MemberInfo, PilotLink, RECONNECT_OUTCOMES, RelayEvent, SeatChange, Stats, Totals,
    ZoneInfo,
};
pub use request::LoginReader;
use request::Request;
pub use standby::IsNeighbour;
use zone::{Host, HostedZone};
use zones::Zones;
pub use zones::code_range;

/// Timers are checked for all connections at once, and no more often than this.
const SWEEP_INTERVAL_S: f64 = 0.1;
/// The least that a frame counts which only numbers others, or which the lane has brought already.
const SKIPPED_FRAME_BYTES: usize = 64;

/// The server's state machine.
///
/// For each socket, call [`admit`](Self::admit), then [`handle_connect`](Self::handle_connect) once
/// it is a WebSocket, `handle_*` for what arrives, and last [`handle_disconnect`](Self::handle_disconnect)
/// and [`release`](Self::release). After any input, drain [`poll_event`](Self::poll_event) and
/// [`poll_ready`](Self::poll_ready), and look at [`next_deadline`](Self::next_deadline) again. Call
/// [`poll_transmit`](Self::poll_transmit) only while a socket takes more: what stays here can be pruned.
pub struct Relay {
    config: RelayConfig,
    gate: Gate,
    connections: Connections,
    lobby: Lobby,
    zones: Zones,
    waiting: Waiting,
    read_login: Option<LoginReader>,
    /// How this relay is reached, besides the addresses of its sockets.
    own_places: Vec<String>,
    is_stopped: bool,
    has_failed: bool,
    next_sweep: Option<Time>,
    events: VecDeque<RelayEvent>,
}

impl Relay {
    /// `port` is where the relay listens, and `unix_origin` the Unix time at which `now` is 0. Pongs count
    /// from that, so that they never step with the wall clock.
    pub fn new(config: RelayConfig, port: u16, unix_origin: f64, seed: [u8; 32]) -> Self {
        let RelayConfig { migrates, survives_restart, has_workers, is_shared, .. } = config;
        let host =
            Host { port, unix_origin, migrates, survives_restart, has_workers, is_shared, ..Host::default() };
        Self {
            config,
            gate: Gate::default(),
            connections: Connections::default(),
            lobby: Lobby::default(),
            zones: Zones::new(host, seed),
            waiting: Waiting::default(),
            read_login: None,
            own_places: Vec::new(),
            is_stopped: false,
            has_failed: false,
            next_sweep: None,
            events: VecDeque::new(),
        }
    }

    pub fn config(&self) -> &RelayConfig {
        &self.config
    }

    /// Pins the game version for later `hello`s. Empty lets in any.
    pub fn set_game_version(&mut self, version: String) {
        self.config.game_version = version;
    }

    /// Counts a new socket. `ip` is `None` while a proxy hides it. The error is the refusal's text.
    pub fn admit(&mut self, ip: Option<IpAddr>) -> Result<Ticket, String> {
        self.gate.admit(&self.config.limits, ip).map_err(|limit| self.refuse_socket(limit, ip))
    }

    /// Counts a socket against its address, once its request has shown who is behind it.
    pub fn admit_request(&mut self, ticket: &mut Ticket, origin: Origin) -> Result<(), String> {
        self.gate
            .assign(&self.config.limits, ticket, origin.counted_as())
            .map_err(|limit| self.refuse_socket(limit, origin.ip()))
    }

    /// Counts a pilot's request for a WebSocket against how often its address may connect.
    pub fn admit_upgrade(&mut self, now: Time, origin: Origin) -> Result<(), String> {
        self.gate
            .count_connect(now, &self.config.limits, origin.counted_as())
            .map_err(|limit| self.refuse_socket(limit, origin.ip()))
    }

    pub fn release(&mut self, ticket: Ticket) {
        self.gate.release(ticket);
    }

    /// Records that a socket went past a limit, and returns the refusal's text.
    pub fn refuse_socket(&mut self, limit: Limit, ip: Option<IpAddr>) -> String {
        let text = self.config.limits.explain(limit);
        self.record_refusal(limit.name(), text.clone(), ip);
        text
    }

    /// Counts and reports a refusal. A driver calls it for those that the relay never sees.
    pub fn record_refusal(&mut self, reason: &'static str, text: String, address: Option<IpAddr>) {
        trace!(reason, text, "refusing");
        self.connections.count_refusal(reason);
        self.events.push_back(RelayEvent::Refused { reason, text, address });
    }

    pub fn handle_connect(&mut self, now: Time, origin: Origin) -> ConnId {
        let id = self.connections.open(now, origin);
        self.wake_at(self.connections.deadline_of(&self.config.limits, id));
        // Pilots redial at once, and a welcome without their seat would end their flight.
        if self.is_stopped {
            self.close(now, id, close::GOING_AWAY);
        }
        id
    }

    /// Names our end of a connection's socket, which a proof of a seat must have been made for.
    pub fn set_local_address(&mut self, id: ConnId, address: SocketAddr) {
        self.connections.set_local_address(id, address);
    }

    /// Names the other addresses that such a proof may be made for: this game's own on a plug-in transport,
    /// its router's, and the one that its last host saw.
    pub fn set_own_places(&mut self, places: Vec<String>) {
        self.own_places = places;
    }

    /// Names where other machines may reach this relay, for its zones' invitations. The first six are used.
    pub fn set_own_addresses(&mut self, now: Time, addresses: Vec<SocketAddr>) {
        self.zones.set_addresses(addresses);
        self.route(now);
    }

    /// Without this, only private addresses count as this machine's networks, whose pilots know each other's address.
    pub fn set_neighbours(&mut self, is_neighbour: IsNeighbour) {
        self.zones.set_neighbours(is_neighbour);
    }

    pub fn handle_frame(&mut self, now: Time, id: ConnId, frame: FrameRef) {
        if frame.size() > MAX_READ_BYTES {
            return self.handle_oversized(now, id);
        }
        if self.connections.handle_socket_frame(id, frame) {
            self.read_frame(now, id, frame);
            self.read_lane(now, id);
        } else {
            self.count_input(now, id, 0, frame.size().max(SKIPPED_FRAME_BYTES));
            self.route(now);
        }
    }

    /// A WebSocket ping or pong arrived.
    pub fn handle_alive(&mut self, now: Time, id: ConnId) {
        self.count_input(now, id, 1, 0);
        self.route(now);
    }

    /// The peer began a message over [`MAX_READ_BYTES`].
    pub fn handle_oversized(&mut self, now: Time, id: ConnId) {
        let text = format!("a message may take at most {MAX_READ_BYTES} bytes");
        self.expel(now, id, close::TOO_BIG, "message-too-large", text);
        self.route(now);
    }

    /// The peer has sent a close frame with this code. [`handle_disconnect`](Self::handle_disconnect) must follow.
    pub fn handle_close(&mut self, now: Time, id: ConnId, code: u16) {
        let departure = if code == close::SILENT { self.silence_of(id) } else { Departure::Closed };
        self.end(now, id, close::NORMAL, departure);
        self.route(now);
    }

    /// The connection is gone, whoever ended it.
    pub fn handle_disconnect(&mut self, now: Time, id: ConnId) {
        let has_stalled = self.connections.has_stalled(now, id);
        self.end(now, id, close::NORMAL, if has_stalled { self.silence_of(id) } else { Departure::Broken });
        self.route(now);
        self.connections.remove(id);
    }

    /// Yields the zone if the game at `from` hosts a copy with a better claim.
    pub fn handle_rival(&mut self, now: Time, rival: &Probe, from: Option<IpAddr>) {
        self.zones.handle_rival(now, rival, from, |id| self.connections.is_lively(now, id));
        self.route(now);
    }

    /// Takes the last events of this game's own pilot, whose connection may not be read before the relay stops.
    pub fn handle_last_message(&mut self, now: Time, stream_secret: &str, message: AddonChannel) {
        self.zones.handle_last_message(stream_secret, message);
        self.route(now);
    }

    /// Sends a message of any size in one of the server's own streams. A pilot who is away doesn't get it.
    pub fn send(&mut self, now: Time, code: &str, stream: StreamId, to: &Recipient, data: Vec<u8>) {
        self.zones.change_open(code, |zone| zone.send(stream, to, data));
        self.route(now);
    }

    /// Sends bytes at once or not at all. On a slow link the next ones supersede them.
    pub fn send_datagram(&mut self, now: Time, code: &str, stream: StreamId, to_id: &str, data: Vec<u8>) {
        self.zones.change_open(code, |zone| zone.send_datagram(stream, to_id, data));
        self.route(now);
    }

    /// These pilots play a worker's match, so the leader can't kick them. They replace any earlier ones.
    /// In a restored zone, kicks wait for the first call.
    pub fn protect(&mut self, now: Time, code: &str, ids: Vec<String>) {
        self.zones.change_open(code, |zone| zone.protect(ids));
        self.route(now);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.notice_sleep(now);
        self.connections.release_writes(now);
        if self.next_sweep.is_none_or(|deadline| now < deadline) {
            return;
        }
        for id in self.connections.ids() {
            match self.connections.handle_timeout(now, &self.config.limits, id) {
                Some(Timeout::Hello) => self.exceed(now, id, Limit::HelloTimeout),
                Some(Timeout::Silence) => self.end(now, id, close::POLICY, self.silence_of(id)),
                None => {}
            }
            self.route(now);
        }
        self.zones.handle_timeout(now);
        for (id, join) in self.lobby.take_held_joins() {
            self.route(now);
            self.act_on(now, id, reading_of(join), false);
        }
        self.route(now);
        let (seats, retry) =
            (self.zones.iter().map(HostedZone::next_deadline), self.lobby.holds_joins().then_some(now));
        let next = earliest(seats.chain([retry, self.connections.next_deadline(&self.config.limits)]));
        self.next_sweep = next.map(|next| next.max(now + SWEEP_INTERVAL_S));
    }

    /// Opens no more zones. Those that are open go on.
    pub fn drain(&mut self) {
        self.lobby.drain();
    }

    pub fn is_draining(&self) -> bool {
        self.lobby.is_draining()
    }

    /// Closes every zone and connection. Take [`stored`](Self::stored) first if it is wanted.
    pub fn stop(&mut self, now: Time) {
        self.is_stopped = true;
        self.lobby.drain();
        self.zones.close_all();
        self.route(now);
        self.connections.ids().into_iter().for_each(|id| self.close(now, id, close::GOING_AWAY));
    }

    /// Call it after a panic, which may have left any part half changed. The zones are dropped unread, and every
    /// connection is closed, so that the pilots go on at another host or after a restart.
    pub fn fail(&mut self, now: Time, cause: &str) {
        self.is_stopped = true;
        self.has_failed = true;
        self.next_sweep = None;
        self.lobby = Lobby::default();
        self.connections.close_all_unsent(now, close::INTERNAL_ERROR);
        self.events
            .extend(self.zones.forget_all().map(|code| RelayEvent::ZoneClosed { code: code.to_string() }));
        self.events.push_back(RelayEvent::Failed { cause: cause.to_owned() });
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Makes this a relay that lets nobody in until it has taken a zone over.
    pub fn stand_by(&mut self) {
        self.lobby.stand_by();
    }

    /// Sets the answer to probes about a zone that this relay doesn't host.
    pub fn set_probe_answer(&mut self, now: Time, answer: Probe) {
        self.zones.set_probe_answer(answer);
        self.route(now);
    }

    /// Takes over a zone whose host is lost. Its `clock_origin` and each seat's `expires_at` are on the
    /// clock of `now`.
    pub fn take_over(&mut self, now: Time, zone: StoredZone) {
        if !self.is_stopped && self.zones.take_over(now, zone) {
            self.lobby.dismiss_unseated(&self.zones);
        }
        self.route(now);
    }

    /// Reopens stored zones, all or none. The error says what is wrong with them.
    pub fn restore(&mut self, now: Time, stored: Stored) -> Result<(), String> {
        self.zones.restore(now, stored).map(|()| self.route(now))
    }

    /// The zones in which a seat is kept. Others would have nobody to come back.
    pub fn stored(&self) -> Stored {
        self.stored_page(None, usize::MAX)
    }

    /// The first `count` of them that come after `last`, for an owner that must not hold the relay for long.
    pub fn stored_page(&self, last: Option<&StoredZone>, count: usize) -> Stored {
        self.zones.stored_page(last, count)
    }

    pub fn stats(&self) -> &Stats {
        self.connections.stats()
    }

    pub fn totals(&self) -> Totals {
        let outboxes = || self.connections.outboxes();
        let pilots = self.zones.iter().map(|zone| zone.seats().len()).sum();
        Totals {
            connections: outboxes().len(),
            binary_connections: outboxes().filter(|outbox| outbox.encoding() == Encoding::Binary).count(),
            thin_connections: outboxes().filter(|outbox| outbox.is_limited()).count(),
            zones: self.zones.iter().len(),
            pilots,
        }
    }

    /// The open zones, by code.
    pub fn zones(&self) -> Vec<ZoneInfo> {
        self.zones.iter().map(HostedZone::info).collect()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest([self.next_sweep, self.connections.next_write_at()])
    }

    pub fn poll_event(&mut self) -> Option<RelayEvent> {
        self.events.pop_front()
    }

    /// A connection that has something new to transmit, or that is now closing.
    pub fn poll_ready(&mut self) -> Option<ConnId> {
        self.connections.poll_ready()
    }

    /// Whether [`poll_ready`](Self::poll_ready) would give a connection.
    pub fn has_ready(&self) -> bool {
        self.connections.has_ready()
    }

    /// After the last message of a closing connection, this gives [`Transmit::Close`] each time. When it gives
    /// nothing, [`next_deadline`](Self::next_deadline) may have come closer.
    pub fn poll_transmit(&mut self, now: Time, id: ConnId) -> Option<Transmit> {
        self.connections.poll_transmit(now, id)
    }

    /// Gives `take` the frames that may go now, until they pass `budget` bytes. Returns whether to go on with
    /// [`poll_transmit`](Self::poll_transmit).
    pub fn poll_frames(&mut self, now: Time, id: ConnId, budget: usize, take: impl FnMut(Frame)) -> bool {
        self.connections.poll_frames(now, id, budget, take)
    }

    /// Whether the relay is done with a connection. Its driver should wait only briefly for the
    /// peer to read the rest.
    pub fn is_closing(&self, id: ConnId) -> bool {
        self.connections.is_closing(id)
    }

    /// Call it until it gives nothing, after any input. That may make a connection ready, and bring
    /// [`next_deadline`](Self::next_deadline) closer.
    pub fn poll_path(&mut self, now: Time) -> Option<PathCommand> {
        self.connections.poll_path(now)
    }

    /// Whether [`poll_path`](Self::poll_path) may give something.
    pub fn has_path_commands(&self) -> bool {
        self.connections.has_path_commands()
    }

    pub fn handle_path(&mut self, now: Time, path: PathId, event: PathEvent) {
        if let Some(id) = self.connections.handle_path(now, &self.config.limits, path, event) {
            self.read_lane(now, id);
        }
        self.route(now);
    }

    /// Whether a WebSocket from this address is open, which proves that the address wants to hear from this server.
    pub fn has_connection_from(&self, ip: IpAddr) -> bool {
        self.connections.has_address(ip)
    }

    /// Names the TURN server for direct paths that open from now on.
    pub fn set_turn(&mut self, turn: Option<AddonTurn>) {
        self.config.turn = turn;
    }

    /// The link of each connected pilot in a zone.
    pub fn links(&self) -> Vec<PilotLink> {
        let seats = self.zones.iter().flat_map(|zone| zone.seats().iter());
        let describe = |id, pilot_id| {
            let link = self.connections.describe(id, pilot_id)?;
            Some(PilotLink { link, direct_paths: self.lobby.direct_paths(id) })
        };
        seats.filter_map(|seat| describe(seat.connection()?, &seat.peer.id)).collect()
    }

    fn read_lane(&mut self, now: Time, id: ConnId) {
        while let Some(frame) = self.connections.poll_frame(id) {
            self.read_frame(now, id, frame.as_ref());
        }
    }

    fn read_frame(&mut self, now: Time, id: ConnId, frame: FrameRef) {
        if self.count_input(now, id, 1, frame.size()).is_some()
            && let Some(whole) = self.read(now, id, frame, true)
        {
            self.read(now, id, whole.as_ref(), false);
        }
        self.route(now);
    }

    /// Acts on a frame's messages. Returns the frame that a fragment completes.
    fn read(&mut self, now: Time, id: ConnId, frame: FrameRef, may_be_fragment: bool) -> Option<Frame> {
        let contract = Contract::built_in();
        let (request_id, mut decoded) = match frame {
            FrameRef::Text(text) => return self.act_on(now, id, json::read(contract, text), may_be_fragment),
            FrameRef::Binary(bytes) if self.connections.outbox(id)?.encoding() == Encoding::Binary => {
                binary::read(contract, bytes)
            }
            FrameRef::Binary(_) => {
                self.refuse(now, id, 0, Refusal::bad_message("a binary frame needs the feature \"binary\""));
                return None;
            }
        };
        let reading = |envelope| Reading { request_id, envelope, canonical_state: None };
        if decoded.len() <= 1 {
            return self.act_on(now, id, reading(decoded.pop().transpose()), may_be_fragment);
        }
        self.count_input(now, id, decoded.len() - 1, 0)?;
        decoded.into_iter().for_each(|state| _ = self.act_on(now, id, reading(state.map(Some)), false));
        None
    }

    /// Receipts and fragments belong to the connection, and all else to the lobby.
    fn act_on(&mut self, now: Time, id: ConnId, reading: Reading, may_be_fragment: bool) -> Option<Frame> {
        let message =
            reading.envelope.as_ref().ok().and_then(Option::as_ref).map(|it: &Envelope| &it.message);
        let uses_receipts = || self.connections.outbox(id).is_some_and(Outbox::uses_receipts);
        match message {
            Some(Message::AddonReceipt(receipt)) if uses_receipts() => {
                self.connections.change(now, id, |outbox| outbox.handle_receipt(now, receipt));
            }
            Some(Message::AddonFragment(fragment)) if may_be_fragment && uses_receipts() => {
                match self.connections.handle_fragment(id, fragment) {
                    Ok(whole) => return whole,
                    Err(error) => self.refuse(now, id, 0, Refusal::bad_message(error)),
                }
            }
            Some(_) if self.waiting.has(id) => {
                if !reading.envelope.ok().flatten().is_some_and(|envelope| self.waiting.push(id, envelope)) {
                    self.close(now, id, close::TRY_LATER);
                }
            }
            _ => _ = self.pass_to_lobby(now, id, reading, None),
        }
        None
    }

    fn pass_to_lobby(
        &mut self,
        now: Time,
        id: ConnId,
        reading: Reading,
        finding: Option<Finding>,
    ) -> Option<()> {
        let Self { config, zones, connections, own_places, .. } = self;
        let request = Request {
            now,
            id,
            origin: connections.origin(id)?,
            local_address: connections.local_address(id),
            own_places,
            config,
            zones,
            connections,
            is_lively: &|id| connections.is_lively(now, id),
            pace: &|| connections.pace(now, &config.limits, id),
            read_login: self.read_login.as_ref(),
            finding,
        };
        self.lobby.handle_message(request, reading);
        Some(())
    }

    /// Ends each input. The lobby's outputs come first, because `welcome` and `zoneCreated` must precede
    /// `zoneJoined`. A slow reader is given up last, when the message at hand has reached everyone else.
    fn route(&mut self, now: Time) {
        loop {
            if let Some(output) = self.lobby.poll_output().or_else(|| self.zones.poll_output()) {
                self.carry_out(now, output);
            } else if let Some(id) = self.connections.poll_overflowed() {
                self.expel(now, id, close::POLICY, "slow-reader", "the peer reads too slowly".to_owned());
            } else {
                return;
            }
        }
    }

    fn carry_out(&mut self, now: Time, output: Output) {
        match output {
            Output::Send { to, mut payload } => self.connections.send_to_all(now, &to, &mut payload),
            Output::Agree(id, features) => self.connections.agree(id, features),
            Output::OpenLane(id, offer) => self.connections.open_lane(now, id, *offer),
            Output::Refuse { id, request_id, refusal } => self.refuse(now, id, request_id, refusal),
            Output::Close(id, code) => self.close(now, id, code),
            Output::SetResponsiveness(id, responsiveness) => {
                self.connections.set_responsiveness(id, responsiveness);
                self.wake_at(self.connections.deadline_of(&self.config.limits, id));
            }
            Output::WakeAt(deadline) => self.wake_at(Some(deadline)),
            Output::Event(event) => self.events.push_back(event),
            Output::Ask(connection, question, asker) => {
                self.waiting.begin(connection, *asker);
                self.events.push_back(RelayEvent::Question { connection, question });
            }
            Output::Reconnect(outcome) => self.connections.count_reconnect(outcome),
            Output::Seat { code, peer, change, connection } => {
                let address = connection.and_then(|id| self.connections.ip(id));
                self.events.push_back(RelayEvent::Seat { code, peer, change, address });
            }
        }
    }

    /// `None` if the input is not to be acted on.
    fn count_input(&mut self, now: Time, id: ConnId, messages: usize, size: usize) -> Option<()> {
        if self.is_closing(id) {
            return None;
        }
        self.notice_sleep(now);
        let counted = self.connections.count_input(now, &self.config.limits, id, messages, size);
        counted.map_err(|limit| self.exceed(now, id, limit)).ok()
    }

    /// After a sleep, a message may come before the timer does.
    fn notice_sleep(&mut self, now: Time) {
        let Some(late_s) = self.next_sweep.map(|due| now - due).filter(|late_s| *late_s > OVERSLEPT_S) else {
            return;
        };
        self.next_sweep = Some(now);
        self.connections.forgive_local_silence(now);
        if late_s > KEPT_SEAT_SILENCE_S {
            self.zones.handle_sleep();
        }
    }

    /// Call it when a deadline may have come closer. Traffic only moves deadlines away.
    fn wake_at(&mut self, deadline: Option<Time>) {
        self.next_sweep = earliest([self.next_sweep, deadline]);
    }

    fn refuse(&mut self, now: Time, id: ConnId, request_id: u32, refusal: Refusal) {
        self.record_refusal(refusal.reason, refusal.text.clone(), self.connections.ip(id));
        self.carry_out(now, Output::send([id], refusal.into_envelope(request_id)));
    }

    fn exceed(&mut self, now: Time, id: ConnId, limit: Limit) {
        self.refuse(now, id, 0, Refusal::limit(&self.config.limits, limit));
        self.close(now, id, close::POLICY);
    }

    fn expel(&mut self, now: Time, id: ConnId, code: u16, reason: &'static str, text: String) {
        if !self.is_closing(id) {
            self.record_refusal(reason, text, self.connections.ip(id));
            self.close(now, id, code);
        }
    }

    fn close(&mut self, now: Time, id: ConnId, code: u16) {
        self.end(now, id, code, Departure::Broken);
    }

    fn silence_of(&self, id: ConnId) -> Departure {
        self.connections.heard_at(id).map_or(Departure::Broken, Departure::Silent)
    }

    fn end(&mut self, now: Time, id: ConnId, code: u16, departure: Departure) {
        if self.connections.close(now, id, code) {
            self.lobby.handle_disconnect(id);
            self.waiting.take(id);
            self.zones.handle_disconnect(now, id, departure, self.config.limits.connections_per_address);
        }
    }
}

/// What the owner of a relay with workers calls.
impl Relay {
    /// Without this the relay takes no logins and no calls.
    pub fn set_login_reader(&mut self, read_login: LoginReader) {
        self.read_login = Some(read_login);
    }

    /// Answers a `RelayEvent::Call`.
    pub fn reply(&mut self, now: Time, id: ConnId, data: Vec<u8>) {
        self.carry_out(now, Output::send([id], Message::AddonCall(AddonCall { data })));
        self.route(now);
    }

    /// Sends a caller on to another of the servers behind this address.
    pub fn redirect(&mut self, now: Time, id: ConnId, server: &str) {
        Output::redirect(id, server, "").into_iter().for_each(|output| self.carry_out(now, output));
        self.route(now);
    }

    /// Opens a zone from [`StoredZone::reserved`], and returns its code. `None` if every code is in use.
    pub fn open_reserved(&mut self, now: Time, mut zone: StoredZone) -> Option<String> {
        let code = self.zones.free_code(true).filter(|_| !self.is_draining())?.to_string();
        zone.snapshot.code.clone_from(&code);
        self.restore(now, Stored { next_id: 0, zones: vec![zone] }).ok().map(|()| code)
    }

    /// Ends a seat whatever the zone's leader wants. Its pilot gets `KICKED` with this reason.
    pub fn expel_pilot(&mut self, now: Time, code: &str, id: String, reason: String) {
        self.zones.change_open(code, |zone| zone.kick(&AddonKick { id, reason }, Vec::new()));
        self.route(now);
    }
}

/// What the owner of a shared relay calls.
impl Relay {
    /// Answers a `RelayEvent::Question`.
    pub fn handle_finding(&mut self, now: Time, id: ConnId, finding: Finding) {
        let mut messages = self.waiting.take(id).into_iter().map(reading_of);
        if let Some(asker) = messages.next() {
            self.pass_to_lobby(now, id, asker, Some(finding));
            self.route(now);
        }
        for later in messages {
            if !self.is_closing(id) {
                self.act_on(now, id, later, false);
                self.route(now);
            }
        }
    }

    pub fn codes(&self) -> Vec<u32> {
        self.zones.codes()
    }

    /// Closes this relay's copy of a zone that another has taken over. Its pilots dial again.
    pub fn give_up(&mut self, now: Time, code: u32) {
        self.zones.close(code, close::TRY_LATER);
        self.route(now);
    }

    /// What the other relays are to show of this one's zones.
    pub fn public_zones(&self) -> Vec<ListedZone> {
        listing::choose(self.zones.iter())
    }

    pub fn set_zones_elsewhere(&mut self, zones: Vec<ListedZone>) {
        self.lobby.zones_elsewhere = zones;
    }
}

fn reading_of(envelope: Envelope) -> Reading<'static> {
    Reading { request_id: envelope.request_id, envelope: Ok(Some(envelope)), canonical_state: None }
}
