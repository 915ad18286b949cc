//! Being connected: dialing, the handshake, pings, and trying again.

use std::net::SocketAddr;

use deltaplan_protocol::v1::{Hello, Ping, Welcome};
use deltaplan_protocol::{Frame, Msg, NAME_MAX_LEN, Text, close, cut};

use super::{Client, Command, Ending, Event, LinkId, ServerClock};
use crate::address::{Address, AddressError};
use crate::zone::{Loss, ZoneChange};
use crate::{OVERSLEPT_S, Time, earliest};

/// Silence that ends a connection.
const SILENCE_S: f64 = 6.0;
/// The same while the seat is kept, where a needless reconnect costs little and a late one much.
const KEPT_SEAT_SILENCE_S: f64 = 4.0;
/// Silence after which the server is asked for a sign of life, and asked again.
const NUDGE_AFTER_S: f64 = 2.0;
/// The bounds of every time in [`Settings`].
const SETTING_RANGE_S: (f64, f64) = (0.01, 86_400.0);
const MAX_RETRIES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Seconds between pings. Default 2. A zone's clock asks more often.
    pub ping_interval_s: f64,
    /// The wait before each further attempt. Default 1, 2 and 4 seconds.
    pub reconnect_delays_s: Vec<f64>,
    /// Seconds for one attempt, from the name lookup to `welcome`. Default 15.
    pub connect_timeout_s: f64,
    /// Seconds after which a first connection starts no further attempt. Default 30.
    pub first_connect_budget_s: f64,
    /// The weight of a new round trip in the smoothed one, from 0 to 1. Default 0.3.
    pub smoothing: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ping_interval_s: 2.0,
            reconnect_delays_s: vec![1.0, 2.0, 4.0],
            connect_timeout_s: 15.0,
            first_connect_budget_s: 30.0,
            smoothing: 0.3,
        }
    }
}

/// What `hello` says.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub name: String,
    pub game_version: String,
}

impl Identity {
    pub fn new(typed_name: &str, game_version: &str) -> Self {
        Self { name: cut(typed_name.trim(), NAME_MAX_LEN).to_owned(), game_version: game_version.to_owned() }
    }
}

pub(super) struct Session {
    /// Where the current or the next attempt goes.
    pub address: Address,
    /// The address that the game gave.
    pub first_address: Address,
    pub identity: Identity,
    /// When the first connection was asked for. `None` once there has been one.
    first_asked_at: Option<Time>,
    /// Failed attempts since the last `welcome`.
    pub attempt: u32,
    pub stage: Stage,
}

pub(super) enum Stage {
    /// Without a time, the search for a host decides when to dial.
    Waiting(Option<Time>),
    Linked(Connection),
}

pub(super) struct Connection {
    link: LinkId,
    /// The server's end. `None` before the link is open, and on a plug-in transport.
    pub peer: Option<SocketAddr>,
    /// `None` until the server has said it.
    pub welcome: Option<Welcome>,
    is_open: bool,
    welcome_deadline: Time,
    heard_at: Time,
    nudged_at: Time,
    pinged_at: Time,
}

impl Client {
    /// Any number is taken: one that makes no sense reads as the nearest that does.
    pub fn configure(&mut self, settings: &Settings) {
        let seconds = |value: f64| value.max(SETTING_RANGE_S.0).min(SETTING_RANGE_S.1);
        let delays = settings.reconnect_delays_s.iter().take(MAX_RETRIES);
        self.settings = Settings {
            ping_interval_s: seconds(settings.ping_interval_s),
            reconnect_delays_s: delays.map(|delay| seconds(*delay)).collect(),
            connect_timeout_s: seconds(settings.connect_timeout_s),
            first_connect_budget_s: seconds(settings.first_connect_budget_s),
            smoothing: if settings.smoothing.is_nan() { 1.0 } else { settings.smoothing.clamp(0.0, 1.0) },
        };
    }

    /// Starts a connection. The client must be idle.
    pub fn connect(&mut self, now: Time, address: Result<Address, AddressError>, identity: Identity) {
        assert!(self.session.is_none(), "connect was called without disconnect");
        match address {
            Ok(address) => {
                let (stage, first_address) = (Stage::Waiting(None), address.clone());
                self.session = Some(Session {
                    address,
                    first_address,
                    identity,
                    first_asked_at: Some(now),
                    attempt: 0,
                    stage,
                });
                self.dial(now, self.settings.connect_timeout_s);
            }
            Err(error) => self.fail(now, error.code(), error.to_string()),
        }
    }

    /// Ends the session and forgets every unread event. `Zone(Left)` and `Disconnected` replace them.
    pub fn disconnect(&mut self, now: Time) {
        self.inbox.clear();
        self.end_session(now, None);
    }

    /// The link on which a plug-in transport is wanted. Its owner drives the client, timeouts included.
    pub fn plug_in_link(&self) -> Option<LinkId> {
        self.current_link().filter(|_| self.uses_plug_in())
    }

    pub fn uses_plug_in(&self) -> bool {
        self.session.as_ref().is_some_and(|session| matches!(session.address, Address::PlugIn(_)))
    }

    pub fn is_idle(&self) -> bool {
        self.session.is_none()
    }

    /// `peer` is the server's end of a WebSocket.
    pub fn handle_open(&mut self, now: Time, link: LinkId, peer: Option<SocketAddr>) {
        if !self.handle_alive(now, link) {
            return;
        }
        let resume = self.resume_claim();
        let Some(Session { identity, stage: Stage::Linked(connection), .. }) = &mut self.session else {
            return;
        };
        (connection.peer, connection.is_open) = (peer, true);
        let Identity { name, game_version } = identity.clone();
        self.say(now, Msg::Hello(Hello { game_version, name, keepalive: peer.is_some(), resume }));
        self.emit(now, Event::Greeting);
    }

    /// Something has arrived on a link. Returns whether that is the current one.
    pub fn handle_alive(&mut self, now: Time, link: LinkId) -> bool {
        let connection = self.connection_mut().filter(|connection| connection.link == link);
        connection.map(|connection| connection.heard_at = now).is_some()
    }

    /// The link or the attempt is over, whoever ended it.
    pub fn handle_closed(&mut self, now: Time, link: LinkId, ending: Ending) {
        if self.current_link() == Some(link) {
            self.release_simulated(now, f64::INFINITY);
        }
        if self.current_link() == Some(link) {
            let loss = match ending.close_code {
                Some(close::GOING_AWAY) => Loss::Stopped,
                Some(_) => Loss::Unclear,
                None => Loss::Broken,
            };
            self.lose_link(now, loss, &ending.cause);
        }
        self.links.remove(link);
    }

    pub(super) fn receive(&mut self, now: Time, frame: Frame, text: Text) {
        let Some(connection) = self.connection() else { return };
        let is_online = connection.welcome.is_some();
        if frame.kind == "pilotState" {
            self.observe_state(now, &frame, text.size());
            self.emit_message(now, frame, text);
        } else {
            self.receive_control(now, frame, text, is_online);
        }
        if self.inbox.overflowed() && !self.is_idle() {
            self.fail(now, "CONNECT_FAILED", "the game has left too many messages unread".to_owned());
        }
    }

    fn receive_control(&mut self, now: Time, frame: Frame, text: Text, is_online: bool) {
        let msg = frame.msg();
        let mut refusal = None;
        match &msg {
            Some(Msg::Welcome(welcome)) if !is_online => self.go_online(now, welcome.clone()),
            Some(Msg::Pong(pong)) => {
                if self.request.handle_pong(pong) {
                    return;
                }
                let is_ours = self.server_clock.handle_pong(now, pong, self.settings.smoothing);
                if is_ours && self.request.has_lost_marker(pong) {
                    self.repeat_wish(now);
                }
                if let ServerClock { round_trip_s: Some(round_trip_s), offset, .. } = self.server_clock {
                    self.emit(now, Event::Timing { round_trip_s, server_offset_s: offset });
                }
            }
            Some(Msg::Error(error)) => {
                let name = frame.body.get("code").and_then(|code| code.as_str());
                let known =
                    name.filter(|name| self.contract.enum_named("ErrorCode").number_of(name).is_some());
                let code = known.unwrap_or("UNSPECIFIED").trim_start_matches("ERROR_CODE_").to_owned();
                self.emit(now, Event::Refused { code: code.clone(), text: error.text.clone() });
                refusal = Some((code, error.text.clone()));
            }
            _ => {}
        }
        let (sender, parameters) = (frame.from_id.clone(), frame.body.get("zone").cloned());
        if self.contract.variant(&frame.kind).is_some_and(|(variant, _)| !variant.internal) {
            self.emit_message(now, frame, text);
        }
        match (refusal, msg) {
            (Some((code, text)), _) if !is_online => self.end_session(now, Some((&code, &text))),
            (Some((code, text)), _) => self.handle_refusal(now, &code, &text),
            (None, Some(Msg::Welcome(welcome))) if !is_online => self.ask_for_zone(now, welcome.resumed),
            (None, Some(msg)) if is_online => self.handle_zone_message(now, msg, &sender, parameters),
            _ => {}
        }
    }

    fn go_online(&mut self, now: Time, welcome: Welcome) {
        let Some(Session { first_asked_at, attempt, stage: Stage::Linked(connection), .. }) =
            &mut self.session
        else {
            return;
        };
        let (link, reconnect) = (connection.link, first_asked_at.take().is_none());
        let Welcome { your_id: id, server_version, .. } = welcome.clone();
        (connection.welcome, *attempt) = (Some(welcome), 0);
        self.server_clock = ServerClock::default();
        self.emit(now, Event::Connected { link, reconnect, id, server_version });
        self.ping(now);
    }

    fn ping(&mut self, now: Time) {
        if let Some(connection) = self.connection_mut() {
            connection.pinged_at = now;
            self.server_clock.handle_ping(now);
            self.say(now, Msg::Ping(Ping { client_time: (now * 1e6).round() / 1e6 }));
        }
    }

    pub(super) fn dial(&mut self, now: Time, timeout_s: f64) {
        let Some(session) = &mut self.session else { return };
        let link = self.links.open();
        session.stage = Stage::Linked(Connection {
            link,
            peer: None,
            welcome: None,
            is_open: false,
            welcome_deadline: now + timeout_s,
            heard_at: now,
            nudged_at: now,
            pinged_at: now,
        });
        if let Address::WebSocket(url) = &session.address {
            self.commands.push_back(Command::Dial { link, url: url.clone() });
        }
        if session.attempt > 0 {
            self.emit(now, Event::Dialing);
        }
    }

    pub(super) fn session_deadline(&self) -> Option<Time> {
        match &self.session.as_ref()?.stage {
            Stage::Waiting(until) => *until,
            Stage::Linked(connection) if connection.welcome.is_none() => Some(connection.welcome_deadline),
            Stage::Linked(connection) => earliest([
                Some(self.ping_due(connection)),
                self.silence_due(connection),
                connection.nudge_due(),
            ]),
        }
    }

    pub(super) fn tend_session(&mut self, now: Time) {
        let Some(deadline) = self.session_deadline().filter(|deadline| *deadline <= now) else { return };
        // A server on this machine has slept as long as we have, so its silence means nothing.
        let is_local = |connection: &&mut Connection| connection.peer.is_some_and(|it| it.ip().is_loopback());
        if let Some(connection) = self.connection_mut().filter(is_local)
            && now - deadline > OVERSLEPT_S
        {
            connection.heard_at = now;
        }
        let Some(connection) = self.connection() else {
            return self.dial(now, self.recovery_timeout_s().unwrap_or(self.settings.connect_timeout_s));
        };
        let link = connection.link;
        if connection.welcome.is_none() {
            self.lose_link(now, Loss::Unclear, "the server did not answer in time");
        } else if self.silence_due(connection).is_some_and(|due| due <= now) {
            self.lose_link(now, Loss::Unclear, "the server has gone silent");
        } else if self.links.has_overflowed(link) {
            self.lose_link(now, Loss::Unclear, "the server reads too slowly");
        } else if self.ping_due(connection) <= now {
            self.ping(now);
        } else if let Some(connection) = self.connection_mut() {
            connection.nudged_at = now;
            self.links.ping(link);
        }
    }

    fn ping_due(&self, connection: &Connection) -> Time {
        connection.pinged_at
            + self.settings.ping_interval_s.min(self.clock_ping_interval_s(connection.pinged_at))
    }

    fn silence_due(&self, connection: &Connection) -> Option<Time> {
        let limit = if self.has_kept_seat() { KEPT_SEAT_SILENCE_S } else { SILENCE_S };
        connection.peer.map(|_| connection.heard_at + limit)
    }

    fn lose_link(&mut self, now: Time, loss: Loss, cause: &str) {
        let was_online = self.online_link().is_some();
        let recovery_wait = self.interrupt_zone(now, loss, cause);
        self.hang_up(now);
        let Some(session) = &mut self.session else { return };
        let delay = self.settings.reconnect_delays_s.get(session.attempt as usize);
        let budget_end =
            session.first_asked_at.map_or(f64::INFINITY, |at| at + self.settings.first_connect_budget_s);
        let retry_at = delay.map(|delay| now + delay).filter(|at| *at <= budget_end);
        let Some(until) = recovery_wait.or(retry_at.map(Some)) else {
            let place = match &session.address {
                // What reads as its port may be the start of a password with a slash in it.
                Address::WebSocket(url) if url.as_str().contains('@') => "the address, which has an @ in it",
                Address::WebSocket(url) => url.authority(),
                Address::PlugIn(scheme) => scheme,
            };
            let text = format!("no connection to {place}: {cause}");
            return self.fail(now, "CONNECT_FAILED", text);
        };
        session.stage = Stage::Waiting(until);
        session.attempt += 1;
        let attempt = session.attempt;
        if was_online {
            self.emit(now, Event::Disconnected { will_reconnect: true });
            self.report_zone(now, ZoneChange::Connection);
        }
        self.emit(now, Event::Reconnecting { attempt });
    }

    fn hang_up(&mut self, now: Time) {
        self.simulator.forget_incoming();
        self.release_simulated(now, f64::INFINITY);
        if let Some(link) = self.current_link() {
            self.links.close(link, close::NORMAL);
        }
        if let Some(session) = &mut self.session {
            session.stage = Stage::Waiting(None);
        }
    }

    pub(super) fn fail(&mut self, now: Time, code: &'static str, text: String) {
        self.emit(now, Event::Failed { code, text: text.clone() });
        self.end_session(now, Some((code, &text)));
    }

    fn end_session(&mut self, now: Time, failure: Option<(&str, &str)>) {
        self.give_up_seat(now, failure);
        self.hang_up(now);
        self.session = None;
        self.stand_down();
        self.emit(now, Event::Disconnected { will_reconnect: false });
    }

    pub(super) fn connection(&self) -> Option<&Connection> {
        match &self.session.as_ref()?.stage {
            Stage::Linked(connection) => Some(connection),
            Stage::Waiting(_) => None,
        }
    }

    fn connection_mut(&mut self) -> Option<&mut Connection> {
        match &mut self.session.as_mut()?.stage {
            Stage::Linked(connection) => Some(connection),
            Stage::Waiting(_) => None,
        }
    }

    pub(super) fn current_link(&self) -> Option<LinkId> {
        self.connection().map(|connection| connection.link)
    }

    pub(super) fn has_said_hello(&self) -> bool {
        self.connection().is_some_and(|connection| connection.is_open)
    }

    pub(super) fn online_link(&self) -> Option<LinkId> {
        self.connection().filter(|connection| connection.welcome.is_some()).map(|connection| connection.link)
    }
}

impl Connection {
    fn nudge_due(&self) -> Option<Time> {
        self.peer.map(|_| self.heard_at.max(self.nudged_at) + NUDGE_AFTER_S)
    }
}
