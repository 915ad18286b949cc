//! The server: zones, their pilots, and the messages between them.

mod claim;
mod connection;
mod hosting;
mod limits;
mod parameters;
mod report;
mod requests;
mod seats;
mod zone;

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;

use deltaplan_protocol::v1::{self, ErrorCode, Probe};
use deltaplan_protocol::{MAX_READ_BYTES, Msg, Text, close};
use rand::SeedableRng;
use rand::rngs::StdRng;

pub use connection::{ConnId, Origin};
pub use hosting::{Stored, StoredZone};
pub use limits::{FAILED_JOINS_PERIOD_S, Limit, Limits, Ticket};
pub use parameters::Parameters;
pub use report::{DELAY_BOUNDS_S, MemberInfo, RelayEvent, SeatChange, Stats, Totals, ZoneInfo};

use crate::backlog::Class;
use crate::{OVERSLEPT_S, Time, Transmit, earliest};
use connection::{Connections, KEPT_SEAT_SILENCE_S};
use limits::Gate;
use zone::{Code, Zone};

/// Timers are checked for all connections at once, and no more often than this.
const SWEEP_INTERVAL_S: f64 = 0.1;

#[derive(Clone, Debug, Default)]
pub struct RelayConfig {
    /// What `welcome` reports.
    pub server_version: String,
    /// The only game version that is let in. Empty lets in any.
    pub game_version: String,
    pub limits: Limits,
    /// Whether a pilot may take a zone over when this relay is lost.
    pub migrates: bool,
    /// Whether the owner saves [`Relay::stored`], so that pilots should wait out a restart.
    pub survives_restart: bool,
}

/// The server's state machine.
///
/// For each socket, call [`admit`](Self::admit), then [`handle_connect`](Self::handle_connect) once
/// it is a WebSocket, `handle_*` for what arrives, and last [`handle_disconnect`](Self::handle_disconnect)
/// and [`release`](Self::release). After any input, drain [`poll_event`](Self::poll_event) and
/// [`poll_ready`](Self::poll_ready), and look at [`next_deadline`](Self::next_deadline) again. Call
/// [`poll_transmit`](Self::poll_transmit) only while a socket takes more: what stays here can be pruned.
pub struct Relay {
    config: RelayConfig,
    port: u16,
    /// Unix time when `now` is 0. Pongs count from it, so that they never step with the wall clock.
    unix_origin: f64,
    rng: StdRng,
    gate: Gate,
    connections: Connections,
    zones: BTreeMap<Code, Zone>,
    next_id: u32,
    draining: bool,
    stopped: bool,
    /// Only a takeover may open a zone here.
    standby: bool,
    /// The answer to probes about a zone that is hosted elsewhere.
    standing: Option<Probe>,
    next_sweep: Option<Time>,
    events: VecDeque<RelayEvent>,
    stats: Stats,
}

impl Relay {
    /// `port` is where the relay listens, and `unix_origin` the Unix time at which `now` is 0.
    pub fn new(config: RelayConfig, port: u16, unix_origin: f64, seed: [u8; 32]) -> Self {
        Self {
            config,
            port,
            unix_origin,
            rng: StdRng::from_seed(seed),
            gate: Gate::default(),
            connections: Connections::default(),
            zones: BTreeMap::new(),
            next_id: 1,
            draining: false,
            stopped: false,
            standby: false,
            standing: None,
            next_sweep: None,
            events: VecDeque::new(),
            stats: Stats::default(),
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

    pub fn release(&mut self, ticket: Ticket) {
        self.gate.release(ticket);
    }

    /// Records that a socket went past a limit, and returns the refusal's text.
    pub fn refuse_socket(&mut self, limit: Limit, ip: Option<IpAddr>) -> String {
        let text = self.config.limits.explain(limit);
        self.record_refusal(limit.name(), text.clone(), ip);
        text
    }

    pub fn handle_connect(&mut self, now: Time, origin: Origin) -> ConnId {
        let id = self.connections.open(now, origin);
        self.watch(id);
        // Pilots redial at once, and a welcome without their seat would end their flight.
        if self.stopped {
            self.close(now, id, close::GOING_AWAY);
        }
        id
    }

    pub fn handle_text(&mut self, now: Time, id: ConnId, text: &str) {
        if text.len() > MAX_READ_BYTES {
            self.handle_oversized(now, id);
        } else if self.charge(now, id, text.len()) {
            self.dispatch(now, id, text);
        }
        self.settle(now);
    }

    pub fn handle_binary(&mut self, now: Time, id: ConnId, size: usize) {
        if self.charge(now, id, size) {
            self.refuse(now, id, Refusal::bad_message("binary frames are not part of the protocol"));
        }
        self.settle(now);
    }

    /// A WebSocket ping or pong arrived.
    pub fn handle_alive(&mut self, now: Time, id: ConnId) {
        self.charge(now, id, 0);
        self.settle(now);
    }

    /// The peer began a message over [`MAX_READ_BYTES`].
    pub fn handle_oversized(&mut self, now: Time, id: ConnId) {
        let text = format!("a message may take at most {MAX_READ_BYTES} bytes");
        self.expel(now, id, close::TOO_BIG, "message-too-large", text);
        self.settle(now);
    }

    /// The connection is gone, whoever ended it.
    pub fn handle_disconnect(&mut self, now: Time, id: ConnId) {
        self.close(now, id, close::NORMAL);
        self.connections.remove(id);
        self.settle(now);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.notice_sleep(now);
        let is_due = |deadline: Option<Time>| deadline.is_some_and(|deadline| deadline <= now);
        if !is_due(self.next_sweep) {
            return;
        }
        let ids: Vec<ConnId> = self.connections.iter().map(|(id, _)| id).collect();
        for id in ids {
            let connection = &mut self.connections[id];
            if is_due(connection.hello_deadline(&self.config.limits)) {
                self.exceed(now, id, Limit::HelloTimeout);
            } else if is_due(connection.silence_deadline()) {
                self.close(now, id, close::POLICY);
            } else if is_due(connection.ping_deadline()) {
                (connection.pinged_at, connection.wants_ping) = (now, true);
                self.connections.mark_ready(id);
            }
        }
        self.expire_seats(now);
        self.settle(now);

        let seats = self.zones.values().flat_map(|zone| &zone.seats).map(|seat| seat.deadline());
        let connections = self.connections.iter().map(|(id, _)| self.deadline_of(id));
        self.next_sweep = earliest(seats.chain(connections)).map(|next| next.max(now + SWEEP_INTERVAL_S));
    }

    /// Opens no more zones. Those that are open go on.
    pub fn drain(&mut self) {
        self.draining = true;
    }

    pub fn is_draining(&self) -> bool {
        self.draining
    }

    /// Closes every zone and connection. Take [`stored`](Self::stored) first if it is wanted.
    pub fn stop(&mut self, now: Time) {
        (self.draining, self.stopped) = (true, true);
        self.dismiss_hosts(now);
        while let Some(code) = self.zones.keys().next().copied() {
            self.abandon_zone(now, code, close::GOING_AWAY);
        }
        let ids: Vec<ConnId> = self.connections.iter().map(|(id, _)| id).collect();
        for id in ids {
            self.close(now, id, close::GOING_AWAY);
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.next_sweep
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

    /// After the last message of a closing connection, this gives [`Transmit::Close`] each time.
    pub fn poll_transmit(&mut self, now: Time, id: ConnId) -> Option<Transmit> {
        let connection = self.connections.get_mut(id)?;
        if std::mem::take(&mut connection.wants_ping) {
            return Some(Transmit::Ping);
        }
        match connection.outbox.pop() {
            Some(entry) => Some(Transmit::Text(self.stats.count_out(now, entry))),
            None => connection.closing.map(Transmit::Close),
        }
    }

    /// Gives `take` the waiting messages, until they pass `budget` bytes. Returns whether
    /// [`poll_transmit`](Self::poll_transmit) has more.
    pub fn poll_texts(&mut self, now: Time, id: ConnId, budget: usize, mut take: impl FnMut(Text)) -> bool {
        let Some(connection) = self.connections.get_mut(id) else { return false };
        let mut taken = 0;
        while taken < budget
            && let Some(entry) = connection.outbox.pop()
        {
            taken += entry.item.size();
            take(self.stats.count_out(now, entry));
        }
        connection.wants_ping || connection.closing.is_some() || !connection.outbox.is_empty()
    }

    /// Whether the relay is done with a connection. Its driver should wait only briefly for the
    /// peer to read the rest.
    pub fn is_closing(&self, id: ConnId) -> bool {
        self.connections.get(id).is_none_or(|connection| connection.closing.is_some())
    }

    /// Counts a message, and returns whether to act on it.
    fn charge(&mut self, now: Time, id: ConnId, size: usize) -> bool {
        if self.is_closing(id) {
            return false;
        }
        self.notice_sleep(now);
        self.stats.frames_in += 1;
        self.stats.bytes_in += size as u64;
        let connection = &mut self.connections[id];
        connection.heard_at = now;
        let verdict = connection.charge(now, &self.config.limits, size);
        verdict.map_err(|limit| self.exceed(now, id, limit)).is_ok()
    }

    /// After a sleep, a message may come before the timer does.
    fn notice_sleep(&mut self, now: Time) {
        let Some(late_s) = self.next_sweep.map(|due| now - due).filter(|late_s| *late_s > OVERSLEPT_S) else {
            return;
        };
        self.next_sweep = Some(now);
        self.connections.forgive_local_silence(now);
        if late_s > KEPT_SEAT_SILENCE_S {
            self.zones.values_mut().for_each(|zone| zone.claim.handle_sleep());
        }
    }

    fn deadline_of(&self, id: ConnId) -> Option<Time> {
        let connection = &self.connections[id];
        let hello = connection.hello_deadline(&self.config.limits);
        earliest([hello, connection.silence_deadline(), connection.ping_deadline()])
    }

    /// Call when a connection's deadline may have come closer. Traffic only moves it away.
    fn watch(&mut self, id: ConnId) {
        self.next_sweep = earliest([self.next_sweep, self.deadline_of(id)]);
    }

    /// Ends each input. Giving up a reader sends `peerLeft`, which may overflow the next one.
    fn settle(&mut self, now: Time) {
        while let Some(id) = self.connections.overflowed.pop() {
            if let Some(connection) = self.connections.get_mut(id) {
                connection.outbox.clear();
            }
            self.expel(now, id, close::POLICY, "slow-reader", "the peer reads too slowly".to_owned());
        }
        self.stats.dropped_states = self.connections.dropped_states;
    }

    fn send(&mut self, now: Time, id: ConnId, msg: Msg) {
        let class = Class::of_msg(&msg);
        self.connections.send(now, id, Text::from(msg), class);
    }

    fn refuse(&mut self, now: Time, id: ConnId, refusal: Refusal) {
        let Refusal { code, reason, text } = refusal;
        self.record_refusal(reason, text.clone(), self.connections[id].origin.ip());
        self.send(now, id, Msg::Error(v1::Error { code: code.into(), text }));
    }

    fn exceed(&mut self, now: Time, id: ConnId, limit: Limit) {
        self.refuse(now, id, Refusal::limit(&self.config.limits, limit));
        self.close(now, id, close::POLICY);
    }

    fn expel(&mut self, now: Time, id: ConnId, code: u16, reason: &'static str, text: String) {
        if !self.is_closing(id) {
            self.record_refusal(reason, text, self.connections[id].origin.ip());
            self.close(now, id, code);
        }
    }

    fn close(&mut self, now: Time, id: ConnId, code: u16) {
        if !self.is_closing(id) {
            self.connections[id].closing = Some(code);
            self.connections.mark_ready(id);
            self.lose_pilot(now, id);
        }
    }
}

/// An `error` message that leaves the connection open.
struct Refusal {
    code: ErrorCode,
    reason: &'static str,
    text: String,
}

impl Refusal {
    fn new(code: ErrorCode, text: impl ToString) -> Self {
        let reason = match code {
            ErrorCode::ZoneNotFound => "zone-not-found",
            ErrorCode::VersionMismatch => "version-mismatch",
            ErrorCode::ZoneFull => "zone-full",
            ErrorCode::ServerDraining => "draining",
            _ => "bad-message",
        };
        Self { code, reason, text: text.to_string() }
    }

    fn bad_message(text: impl ToString) -> Self {
        Self::new(ErrorCode::BadMessage, text)
    }

    fn limit(limits: &Limits, limit: Limit) -> Self {
        Self { code: ErrorCode::LimitReached, reason: limit.name(), text: limits.explain(limit) }
    }
}
