//! Being connected: dialing, the handshake, pings, and trying again. It knows no zones.

mod connection;
mod lane_dialer;
mod links;
mod path_watch;
mod redirect;
mod replacement;
mod server_clock;
mod settings;
mod target;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use deltaplan_link::lane::Lane;
use deltaplan_link::outbox::Outbox;
use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_link::time::{Time, earliest, rounded};
use deltaplan_protocol::v1::{self, AddonRedirect, AddonSignal, Hello, JoinZone, Ping, Resume};
use deltaplan_protocol::{
    Class, Contract, Decoded, Encoded, Encoding, Envelope, Feature, Features, FrameRef, Message, close,
    decode_each,
};
use tracing::debug;

use crate::address::{Address, AddressError};
use crate::client::event::{Command, Event, Stats};
use crate::client::simulator::{Direction, LinkQuality, Simulator};
use crate::link::{Ending, Failure, LinkId, Loss, Retry, Server, ServerTime, Welcome};
use connection::{Connection, Needs, Timeout};
use lane_dialer::LaneDialer;
pub use lane_dialer::lane_addresses;
use links::Links;
use path_watch::{PathWatch, Step, Watched};
use replacement::Replacement;
use server_clock::ServerClock;
pub use settings::{Identity, Settings};
use target::Target;

const CONNECT_FAILED: &str = "CONNECT_FAILED";

#[derive(Debug, PartialEq)]
pub(crate) enum Output {
    Event(Event),
    /// A message of about `size` bytes has come.
    Received {
        envelope: Box<Envelope>,
        size: usize,
    },
    /// The server has let us in.
    Welcomed(Welcome),
    /// The server has refused a message that we sent after its `welcome`.
    Refused {
        request_id: u32,
        failure: Failure,
    },
    /// The link or the attempt has failed. Answer with [`Session::retry`].
    Lost {
        loss: Loss,
        cause: String,
    },
    /// The game has been told that its connection is broken and will be tried again.
    Interrupted,
    /// The session can't go on. Send any last messages, and answer with [`Session::close`].
    Failed(Failure),
}

/// A message on its way between the session and its link.
enum InTransit {
    /// With its size.
    Incoming(Box<Envelope>, usize),
    Outgoing(Encoded, Class),
}

pub(crate) struct Session {
    contract: Arc<Contract>,
    settings: Settings,
    needs: Needs,
    /// `None` while idle.
    target: Option<Target>,
    /// `None` between attempts.
    connection: Option<Connection>,
    links: Links,
    path: PathWatch,
    replacement: Replacement,
    server_clock: ServerClock,
    lane: LaneDialer,
    simulator: Simulator<InTransit>,
    outputs: VecDeque<Output>,
    commands: VecDeque<Command>,
}

impl Session {
    pub fn new(contract: Arc<Contract>, seed: [u8; 32]) -> Self {
        Self {
            contract,
            settings: Settings::default(),
            needs: Needs::default(),
            target: None,
            connection: None,
            links: Links::default(),
            path: PathWatch::default(),
            replacement: Replacement::default(),
            server_clock: ServerClock::default(),
            lane: LaneDialer::default(),
            simulator: Simulator::new(seed),
            outputs: VecDeque::new(),
            commands: VecDeque::new(),
        }
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.settings = settings.clamped();
    }

    pub fn simulate_link(&mut self, now: Time, quality: LinkQuality) {
        self.simulator.set_quality(now, quality);
    }

    /// Pings more often from now on, for an exact server time.
    pub fn start_clock_sync(&mut self, now: Time) {
        self.needs.clock_sync_since = Some(now);
    }

    /// A lost connection can be resumed from now on, so a silent one is given up sooner.
    pub fn expect_resume(&mut self) {
        self.needs.is_resumable = true;
    }

    /// Undoes `start_clock_sync` and `expect_resume`, and makes the next attempt an ordinary one.
    pub fn return_to_usual(&mut self, now: Time) {
        self.needs = Needs::default();
        self.stop_watching(now);
        if let Some(target) = self.target.as_mut().filter(|_| self.connection.is_none()) {
            target.return_to_usual(now);
        }
    }

    pub fn connect(&mut self, now: Time, address: Result<Address, AddressError>, identity: Identity) {
        assert!(self.target.is_none(), "connect was called without disconnect");
        match address {
            Ok(address) => {
                self.target = Some(Target::new(now, address, identity));
                self.dial(now, "the game has asked");
            }
            Err(error) => self.report_failure(error.code(), error.to_string()),
        }
    }

    /// Is no longer idle, and dials nothing until [`dial_found`](Self::dial_found).
    pub fn await_address(&mut self, now: Time, likeliest: Address, identity: Identity) {
        assert!(self.target.is_none(), "connect was called without disconnect");
        self.target = Some(Target::new(now, likeliest, identity));
    }

    pub fn dial_found(&mut self, now: Time, address: Address) {
        self.target = self.target.take().map(|target| Target::new(now, address, target.identity));
        self.dial(now, "the invitation's zone is there");
    }

    /// Dials another server, unless an attempt is under way. Later attempts go there too.
    pub fn dial_elsewhere(&mut self, now: Time, address: Address, timeout_s: f64) {
        if let Some(target) = self.target.as_mut().filter(|_| self.connection.is_none()) {
            target.redirect(address, timeout_s);
            self.stop_watching(now);
            self.dial(now, "the zone's host is there");
        }
    }

    /// Dials the same address again, for another of the servers behind it.
    pub fn follow(&mut self, now: Time, redirect: &AddonRedirect) {
        let was_online = self.is_online();
        self.hang_up(now, close::NORMAL);
        self.stop_watching(now);
        let Some(target) = &mut self.target else { return };
        debug!(reason = "another server behind the address has the zone", "dialing again");
        match target.redirects.follow(now, redirect, was_online) {
            Some(at) => target.plan_attempt(at),
            None => {
                let text = format!(
                    "no connection to {}: its servers can't reach their database or each other",
                    target.place()
                );
                self.fail(text);
            }
        }
    }

    /// Later attempts go to the address that the game gave.
    pub fn restore_address(&mut self) {
        if let Some(target) = &mut self.target {
            target.restore_address();
        }
    }

    /// Ends the link that was [lost](Output::Lost), and plans the next attempt or fails.
    pub fn retry(&mut self, now: Time, retry: Retry, cause: &str) {
        let was_online = self.is_online();
        let silent_since = self.connection.as_ref().and_then(|it| it.silent_since(now, self.needs));
        // A server that keeps our seat must not take any connection that we give up for a crash.
        let will_return = silent_since.is_some() || self.needs.is_resumable;
        self.hang_up(now, if will_return { close::SILENT } else { close::NORMAL });
        let Some(target) = &mut self.target else { return };
        let was_online = target.redirects.finish().is_some() || was_online;
        if let Some(since) = silent_since {
            target.handle_stall(since);
        } else if !was_online && retry == Retry::Usual && target.prolong_attempt(now, &self.settings) {
            return;
        }
        if !target.plan_retry(now, retry, &self.settings) {
            let text = format!("no connection to {}: {cause}", target.place());
            return self.fail(text);
        }
        if was_online {
            self.outputs
                .extend([Output::Event(Event::Disconnected { will_reconnect: true }), Output::Interrupted]);
        }
        self.outputs.push_back(Output::Event(Event::Reconnecting { attempt: target.failed_attempts() }));
    }

    /// Gives up for this reason, whatever else was about to be reported.
    pub fn fail(&mut self, text: String) {
        self.outputs.clear();
        self.report_failure(CONNECT_FAILED, text);
    }

    /// Becomes idle. What has been sent still goes out.
    pub fn close(&mut self, now: Time) {
        self.hang_up(now, close::NORMAL);
        self.stop_watching(now);
        self.target = None;
        self.emit(Event::Disconnected { will_reconnect: false });
    }

    /// Whether the game may send on the link that it believes to be online.
    pub fn accepts_messages_on(&self, link: LinkId) -> bool {
        self.is_online() && self.link() == Some(link) && !self.has_overflowed()
    }

    /// Sends a message of the addon's own. Nothing may go out ahead of `hello`, so until then it is dropped.
    pub fn send(&mut self, now: Time, envelope: &Envelope) {
        if self.connection.as_ref().is_some_and(Connection::is_open) {
            self.send_encoded(now, self.encoding().encode_own(envelope), envelope.class());
        }
    }

    pub fn send_encoded(&mut self, now: Time, message: Encoded, class: Class) {
        self.transfer(now, InTransit::Outgoing(message, class));
    }

    /// What the current link's messages are to be encoded in.
    pub fn encoding(&self) -> Encoding {
        self.outbox().map(Outbox::encoding).unwrap_or_default()
    }

    pub fn handle_open(
        &mut self,
        now: Time,
        link: LinkId,
        peer: Option<SocketAddr>,
        has_binary: bool,
        resume: Option<Resume>,
    ) {
        if self.replacement.is_greeting_on(link) {
            self.adopt(now, link);
        }
        let connection = self.connection.as_mut().filter(|connection| connection.link == link);
        let (Some(connection), Some(target)) = (connection, &self.target) else { return };
        connection.handle_alive(now);
        let offered = Features::ALL.keep_if(Feature::Binary, has_binary && !self.settings.prefer_json);
        let is_socket = !target.address().is_plug_in();
        let offered = offered.keep_if(Feature::Paths, is_socket).keep_if(Feature::Redirects, is_socket);
        connection.handle_open(is_socket, peer, offered);
        let (Identity { name, game_version }, is_unnoticed) =
            (target.identity.clone(), target.redirects.is_unnoticed());
        let addon_features = offered.names();
        let hello = Hello { game_version, name, keepalive: is_socket, resume, addon_features };
        self.send(now, &Message::Hello(hello).into());
        self.outputs.extend((!is_unnoticed).then_some(Output::Event(Event::Greeting)));
    }

    /// Returns whether `link` is the current one.
    pub fn handle_alive(&mut self, now: Time, link: LinkId) -> bool {
        let connection = self.connection.as_mut().filter(|connection| connection.link == link);
        let Some(connection) = connection else { return false };
        connection.handle_alive(now);
        self.path.handle_alive();
        true
    }

    /// Takes a frame of the WebSocket. Follow it with [`read_lane`](Self::read_lane).
    pub fn handle_frame(&mut self, now: Time, link: LinkId, frame: FrameRef, decoded: Decoded) {
        if self.links.handle_socket_frame(link, frame) {
            self.read(now, link, decoded, frame.size());
        }
    }

    fn read(&mut self, now: Time, link: LinkId, decoded: Decoded, size: usize) {
        if !self.handle_alive(now, link) {
            return;
        }
        let (decoded, frame_size) = self.links.handle_frame(now, link, &self.contract, decoded, size);
        for message in decoded {
            match message {
                Ok(envelope) => {
                    let size = match &envelope.message {
                        Message::PilotState(state) => state.weight(),
                        _ => frame_size,
                    };
                    self.transfer(now, InTransit::Incoming(Box::new(envelope), size));
                }
                Err(error) if self.connection.as_mut().is_some_and(Connection::handle_unreadable) => {
                    self.emit(Event::Unreadable(error.to_string()));
                }
                Err(_) => {}
            }
        }
    }

    pub fn handle_closed(&mut self, now: Time, link: LinkId, ending: Ending) {
        if self.link() == Some(link) {
            let loss = match ending.close_code {
                Some(close::GOING_AWAY) => Loss::Stopped,
                Some(_) => Loss::Unclear,
                None if ending.is_local => Loss::Unclear,
                None => Loss::Broken,
            };
            match self.watched() {
                _ if loss != Loss::Unclear => self.stop_watching(now),
                Some(watched) => self.path.handle_loss(now, watched),
                None => {}
            }
            self.report_loss(loss, ending.cause);
        } else if self.replacement.is_dialing(link) {
            self.replacement.call_off(now, &mut self.links);
        }
        self.links.remove(now, link);
    }

    /// Delivers one message that the simulator holds for a moment up to `until`. Returns whether there was one.
    pub fn release_delayed(&mut self, now: Time, until: Time) -> bool {
        self.simulator.poll(until).map(|(_, message)| self.deliver(now, message)).is_some()
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.links.handle_timeout(now);
        self.watch_path(now);
        let Some(connection) = &mut self.connection else {
            if self.next_attempt_at().is_some_and(|at| at <= now) {
                self.dial(now, "a retry is due");
            }
            return;
        };
        let link = connection.link;
        let cause = match connection.poll_timeout(now, self.needs, self.settings.ping_interval_s) {
            None => return,
            Some(Timeout::Welcome) => "the server did not answer in time",
            Some(Timeout::Silence) => "the server has gone silent",
            Some(_) if self.has_overflowed() => "the server reads too slowly",
            Some(Timeout::Ping) => return self.ping(now),
            Some(Timeout::Keepalive) => return self.links.change(now, link, Outbox::ping),
        };
        self.report_loss(Loss::Unclear, cause.to_owned());
    }

    /// The word that a game hides takes the WebSocket, and so arrives even if the page then freezes. The word that it is
    /// back must not take a link that has timed out meanwhile, or the others would see the pilot return twice.
    pub fn handle_visibility(&mut self, now: Time, is_hidden: bool) {
        match self.link() {
            Some(link) if is_hidden => self.links.rest_lane(now, link),
            Some(_) => self.handle_timeout(now),
            None => {}
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let timers = self
            .connection
            .as_ref()
            .and_then(|it| it.next_deadline(self.needs, self.settings.ping_interval_s));
        earliest([
            self.simulator.next_deadline(),
            self.links.next_deadline(),
            timers,
            self.next_attempt_at(),
            self.path.next_deadline(self.watched()),
            self.replacement.next_deadline(),
            self.lane_deadline(),
        ])
    }

    /// The bytes a second that the link to the server carries, if that is known to be little.
    pub fn thin_rate(&self) -> Option<f64> {
        self.outbox()?.thin_rate()
    }

    /// Whether that link is too thin for what this game sends.
    pub fn is_saturated(&self, now: Time) -> bool {
        self.outbox().is_some_and(|outbox| outbox.is_saturated(now))
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    pub fn links(&self) -> &Links {
        &self.links
    }

    pub fn links_mut(&mut self) -> &mut Links {
        &mut self.links
    }

    /// `None` while idle.
    pub fn address(&self) -> Option<&Address> {
        self.target.as_ref().map(Target::address)
    }

    pub fn pilot_name(&self) -> Option<&str> {
        self.target.as_ref().map(|target| target.identity.name.as_str())
    }

    /// The link of the current connection or attempt.
    pub fn link(&self) -> Option<LinkId> {
        self.connection.as_ref().map(|connection| connection.link)
    }

    /// When the current link last showed that it works. `None` between attempts.
    pub fn heard_at(&self) -> Option<Time> {
        self.connection.as_ref().map(Connection::heard_at)
    }

    /// The server's end of an open WebSocket.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.connection.as_ref()?.peer()
    }

    /// `None` between attempts.
    pub fn server(&self) -> Option<Server> {
        let (address, connection) = (self.address()?.clone(), self.connection.as_ref()?);
        Some(Server { address, peer: connection.peer(), is_embedded: connection.is_to_embedded_server() })
    }

    pub fn server_time(&self) -> ServerTime {
        self.server_clock.estimate()
    }

    pub fn failed_attempts(&self) -> u32 {
        self.target.as_ref().map_or(0, Target::failed_attempts)
    }

    /// The sum of the game's delays between attempts.
    pub fn usual_retries_s(&self) -> f64 {
        self.settings.reconnect_delays_s.iter().sum()
    }

    /// The figures of other parts are left at their defaults.
    pub fn stats(&self) -> Stats {
        let mut traffic = self.links.traffic();
        traffic.dropped_states += self.simulator.lost();
        let ServerTime { round_trip_s, jitter_s, .. } = self.server_time();
        let encoding = self.is_online().then(|| self.encoding());
        let lane = self.link().and_then(|link| self.links.lane(link)?.figures());
        let (is_udp, loss) = (lane.is_some(), lane.unwrap_or_default().loss);
        Stats { round_trip_s, jitter_s, encoding, is_udp, loss, traffic, ..Stats::default() }
    }

    fn outbox(&self) -> Option<&Outbox> {
        self.links.outbox(self.link()?)
    }

    fn has_overflowed(&self) -> bool {
        self.outbox().is_some_and(Outbox::overflowed)
    }

    pub fn is_online(&self) -> bool {
        self.connection.as_ref().is_some_and(Connection::is_online)
    }

    fn next_attempt_at(&self) -> Option<Time> {
        self.target.as_ref()?.next_attempt_at()
    }

    fn dial(&mut self, now: Time, reason: &str) {
        let Some(target) = &mut self.target else { return };
        debug!(server = target.place(), reason, "dialing");
        let link = self.links.open();
        self.connection = Some(Connection::new(now, link, target.begin_attempt(&self.settings)));
        self.commands.extend(target.url().map(|url| Command::Dial { link, url }));
        if target.failed_attempts() > 0 {
            self.emit(Event::Dialing);
        }
    }

    fn hang_up(&mut self, now: Time, code: u16) {
        self.simulator.forget_incoming();
        while self.release_delayed(now, f64::INFINITY) {}
        let Some(Connection { link, .. }) = self.connection.take() else { return };
        self.lane = LaneDialer::default();
        self.links.close_lane(now, link);
        if self.replacement.is_greeting_on(link) {
            self.replacement.end(now, &mut self.links);
        }
        if !self.replacement.holds(link) {
            self.links.change(now, link, |outbox| outbox.close(code));
        }
    }

    pub fn ping(&mut self, now: Time) {
        if let Some(connection) = &mut self.connection {
            connection.handle_ping_sent(now);
        }
        self.server_clock.handle_ping(now);
        // Our own pings supersede each other. One that a script sends is never dropped.
        let ping = Message::Ping(Ping { client_time: rounded(now, 1e6) });
        self.send_encoded(now, self.encoding().encode_own(&ping.into()), Class::latest("ping"));
    }

    /// Takes a message through the link simulator, which is normally off.
    fn transfer(&mut self, now: Time, message: InTransit) {
        let (direction, is_lossy) = match &message {
            InTransit::Incoming(envelope, _) => (Direction::Incoming, envelope.class().is_lossy()),
            InTransit::Outgoing(_, class) => (Direction::Outgoing, class.is_lossy()),
        };
        if let Some(message) = self.simulator.handle_message(now, direction, is_lossy, message) {
            self.deliver(now, message);
        }
    }

    fn deliver(&mut self, now: Time, message: InTransit) {
        match (self.link(), message) {
            (Some(_), InTransit::Incoming(envelope, size)) => self.receive(now, envelope, size),
            (Some(link), InTransit::Outgoing(message, class)) => {
                self.links.change(now, link, |outbox| outbox.push(now, message, class))
            }
            (None, _) => {}
        }
    }

    /// Queues three things in order: the session's own events for the message, the message itself, and the
    /// output that other parts act on.
    fn receive(&mut self, now: Time, envelope: Box<Envelope>, size: usize) {
        let consequence = match &envelope.message {
            // Another server may have the address by now, and the zone another host. The usual retries find out.
            Message::Welcome(welcome)
                if !welcome.resumed
                    && self.link().is_some_and(|link| self.replacement.is_greeting_on(link)) =>
            {
                self.path.reset();
                return self.report_loss(Loss::Unclear, "the server no longer has the seat".to_owned());
            }
            Message::Welcome(welcome) if !self.is_online() => self.go_online(now, welcome),
            Message::AddonSignal(signal) if signal.peer_id.is_empty() => {
                return self.handle_lane_answer(signal);
            }
            Message::Pong(pong) => {
                self.path.handle_pong(pong.client_time);
                if !self.path.is_stalled() {
                    self.replacement.call_off(now, &mut self.links);
                }
                self.server_clock.handle_pong(now, pong, self.settings.smoothing);
                if let ServerTime { round_trip_s: Some(round_trip_s), offset, .. } = self.server_time() {
                    self.emit(Event::Timing { round_trip_s, server_offset_s: offset });
                }
                None
            }
            Message::Error(error) => {
                let name = envelope.error_name(&self.contract);
                let (code, text) = (name.trim_start_matches("ERROR_CODE_").to_owned(), error.text.clone());
                debug!(code, reason = text, "refused by the server");
                self.emit(Event::Refused { code: code.clone(), text: text.clone() });
                let (request_id, failure) = (envelope.request_id, Failure { code, text });
                Some(if self.is_online() {
                    Output::Refused { request_id, failure }
                } else {
                    Output::Failed(failure)
                })
            }
            _ => None,
        };
        self.outputs.push_back(Output::Received { envelope, size });
        self.outputs.extend(consequence);
    }

    fn go_online(&mut self, now: Time, welcome: &v1::Welcome) -> Option<Output> {
        let (target, connection) = (self.target.as_mut()?, self.connection.as_mut()?);
        let v1::Welcome { your_id: id, server_version, resumed, addon_features, .. } = welcome.clone();
        let (link, reconnect, moved) = (connection.link, target.handle_welcome(), target.redirects.finish());
        let features = connection.handle_welcome(&server_version, Features::shared_with(&addon_features));
        debug!(id, server_version, "connected");
        let udp = welcome.addon_udp.as_ref().filter(|_| features.has(Feature::Paths));
        self.lane = LaneDialer::new(udp, target.address(), connection.peer());
        self.links.change(now, link, |outbox| outbox.agree(features));
        self.server_clock = ServerClock::default();
        self.path.reset();
        self.replacement.end(now, &mut self.links);
        let encoding = self.encoding();
        self.emit(match moved {
            Some(_) => Event::Moved { link, encoding, id: id.clone() },
            None => Event::Connected { link, encoding, reconnect, id: id.clone(), server_version },
        });
        if let Some(code) = moved.filter(|code| !code.is_empty()) {
            self.send(now, &Message::JoinZone(JoinZone { code, addon_entry: None }).into());
        }
        self.ping(now);
        Some(Output::Welcomed(Welcome { my_id: id, resumed, features, server: self.server() }))
    }

    fn report_loss(&mut self, loss: Loss, cause: String) {
        if let Some(target) = &self.target {
            debug!(server = target.place(), reason = target.shown_cause(&cause), "the link has failed");
        }
        self.outputs.push_back(Output::Lost { loss, cause });
    }

    pub fn report_failure(&mut self, code: &'static str, text: String) {
        // The rest of the text is the last link's cause, which is in the trail already.
        debug!(code, reason = text.split(": ").next(), "giving up");
        self.emit(Event::Failed { code, text: text.clone() });
        self.outputs.push_back(Output::Failed(Failure { code: code.to_owned(), text }));
    }

    fn emit(&mut self, event: Event) {
        self.outputs.push_back(Output::Event(event));
    }
}

/// The UDP lane.
impl Session {
    /// There will be traffic that is worth a lane.
    pub fn want_lane(&mut self) {
        if self.encoding() == Encoding::Binary && self.outbox().is_some_and(Outbox::uses_receipts) {
            self.lane.start();
        }
    }

    /// Where the server answers on UDP.
    pub fn udp_servers(&self) -> &[SocketAddr] {
        self.lane.servers()
    }

    pub fn agrees_to_direct_paths(&self) -> bool {
        self.settings.direct_paths && self.settings.use_udp
    }

    /// Follow it with [`read_lane`](Self::read_lane).
    pub fn handle_path(&mut self, now: Time, path: PathId, event: PathEvent) {
        match event {
            _ if self.lane_path() != Some(path) => {}
            PathEvent::Described(description) => {
                let (attempt, description) = (self.lane.attempt(), Some(description));
                let offer = AddonSignal { attempt, description, ..AddonSignal::default() };
                self.send(now, &Message::AddonSignal(offer).into());
            }
            event => self.links.handle_path(now, path, event),
        }
    }

    /// Reads one frame that has come by the lane. Returns whether there was one.
    pub fn read_lane(&mut self, now: Time) -> bool {
        let Some(link) = self.link() else { return false };
        let Some(frame) = self.links.poll_lane_frame(link) else { return false };
        self.read(now, link, decode_each(&self.contract, FrameRef::Binary(&frame)), frame.len());
        true
    }

    /// Makes the packets that are due, and opens or closes the lane's path.
    pub fn flush_lane(&mut self, now: Time) {
        let Some(link) = self.link() else { return };
        if !self.settings.use_udp && self.lane_path().is_some() {
            self.links.close_lane(now, link);
        }
        self.links.flush_lane(now, link);
        if self.lane_path().is_none() && self.lane.handle_no_path(now) {
            debug!("the UDP lane has failed");
        }
        if self.lane_deadline().is_some_and(|at| at <= now) {
            self.lane.handle_dialed(now);
            self.links.open_lane(now, link, Remote::Server(self.lane.servers().to_vec()));
        }
    }

    fn handle_lane_answer(&mut self, signal: &AddonSignal) {
        if let Some((path, answer)) = self.lane_path().zip(signal.description.clone())
            && signal.attempt == self.lane.attempt()
        {
            self.links.push_path_command(PathCommand::Answer { path, answer });
        }
    }

    fn lane_path(&self) -> Option<PathId> {
        self.links.lane(self.link()?).and_then(Lane::path_id)
    }

    fn lane_deadline(&self) -> Option<Time> {
        self.lane.next_deadline().filter(|_| self.settings.use_udp)
    }
}

/// Resuming as soon as an outage has ended.
impl Session {
    /// With a timeout, the path to the server is checked during a silence of up to that many seconds.
    pub fn watch_path_for(&mut self, now: Time, timeout_s: Option<f64>) {
        self.path.configure(timeout_s);
        if timeout_s.is_none() {
            self.stop_watching(now);
        }
    }

    pub fn handle_check_passed(&mut self, now: Time, number: u64) {
        if self.path.handle_check_passed(now, number)
            && let Some(url) = self.target.as_ref().and_then(Target::url)
            && let Some(link) = self.replacement.begin(now, &mut self.links)
        {
            debug!(reason = "the path works again", "dialing beside the stalled connection");
            self.commands.push_back(Command::Dial { link, url });
        }
    }

    /// A link has opened. If it is a replacement, the connection that it replaces is reported as [lost](Output::Lost).
    pub fn make_way_for(&mut self, now: Time, link: LinkId) {
        if !self.replacement.is_dialing(link) {
            return;
        }
        let stalled = self.link().filter(|_| self.is_online());
        if stalled.is_none() && self.connection.as_ref().is_some_and(Connection::is_open) {
            // An ordinary attempt has been quicker, and its `hello` is out.
            return self.replacement.call_off(now, &mut self.links);
        }
        self.replacement.handle_open(link, stalled);
        match stalled {
            Some(_) => self.report_loss(Loss::Unclear, "an outage has stalled the connection".to_owned()),
            None => self.hang_up(now, close::NORMAL),
        }
    }

    /// Makes a replacement the current connection.
    fn adopt(&mut self, now: Time, link: LinkId) {
        match &mut self.target {
            Some(target) if self.connection.is_none() => {
                target.begin_attempt(&self.settings);
                self.connection = Some(Connection::new(now, link, replacement::TIMEOUT_S));
                self.emit(Event::Dialing);
            }
            _ => {
                self.replacement.end(now, &mut self.links);
                self.links.change(now, link, |outbox| outbox.close(close::NORMAL));
            }
        }
    }

    /// Loopback has no outages.
    fn watched(&self) -> Option<Watched> {
        let connection = self.connection.as_ref().filter(|it| it.is_online() && self.needs.is_resumable)?;
        let peer = connection.peer().filter(|peer| !peer.ip().to_canonical().is_loopback())?;
        let round_trip_s = self.server_time().least_round_trip_s;
        Some(Watched { peer, heard_at: connection.heard_at(), round_trip_s })
    }

    fn watch_path(&mut self, now: Time) {
        if self.replacement.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.replacement.call_off(now, &mut self.links);
        }
        match self.path.poll(now, self.watched()) {
            Some(Step::Ping) => self.ping(now),
            Some(Step::Check { number, address }) => {
                self.commands.push_back(Command::CheckPath { number, address })
            }
            None => {}
        }
    }

    fn stop_watching(&mut self, now: Time) {
        self.path.reset();
        self.replacement.call_off(now, &mut self.links);
    }
}
