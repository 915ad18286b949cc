//! A relay's connections: their timers, their rate limits, and what waits to be written to them.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;

use deltaplan_protocol::{Class, Text};

use super::limits::{Limit, Limits};
use super::origin::{ConnId, Origin};
use super::report::Stats;
use crate::backlog::Backlog;
use crate::bucket::Bucket;
use crate::link::Transmit;
use crate::time::{Time, earliest};

/// Silence that ends a connection whose seat is kept. It is short because little is lost, and
/// because others must hear "away" before their 5 s without states would drop the wing.
pub(super) const KEPT_SEAT_SILENCE_S: f64 = 4.0;
/// Silence that ends the connection of a client that answers from its own thread.
const KEEPALIVE_SILENCE_S: f64 = 7.0;
/// Silence that ends an old client's connection. It answers only between frames.
const PATIENT_SILENCE_S: f64 = 120.0;
/// Well below the 60 s after which proxies close an idle connection.
const MAX_PING_INTERVAL_S: f64 = 15.0;

/// How soon a peer is expected to show signs of life.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Responsiveness {
    BeforeHello,
    BetweenFrames,
    Keepalive,
    KeptSeat,
}

/// Why a connection's time has run out.
pub(super) enum Timeout {
    Hello,
    Silence,
}

struct Connection {
    origin: Origin,
    responsiveness: Responsiveness,
    opened_at: Time,
    heard_at: Time,
    pinged_at: Time,
    wants_ping: bool,
    /// The close code, once the relay is done with the peer.
    closing: Option<u16>,
    outbox: Backlog<Text>,
    is_ready: bool,
    messages: Bucket,
    bytes: Bucket,
}

impl Connection {
    /// The deadlines for `hello`, for any sign of life, and for our next ping.
    fn deadlines(&self, limits: &Limits) -> [Option<Time>; 3] {
        if self.origin == Origin::PlugIn || self.closing.is_some() {
            return [None; 3];
        }
        let silence_s = match self.responsiveness {
            Responsiveness::KeptSeat => KEPT_SEAT_SILENCE_S,
            Responsiveness::Keepalive => KEEPALIVE_SILENCE_S,
            Responsiveness::BeforeHello | Responsiveness::BetweenFrames => PATIENT_SILENCE_S,
        };
        [
            (self.responsiveness == Responsiveness::BeforeHello)
                .then_some(self.opened_at + limits.hello_timeout_s),
            Some(self.heard_at + silence_s),
            Some(self.heard_at.max(self.pinged_at) + MAX_PING_INTERVAL_S.min(silence_s / 2.0)),
        ]
    }

    fn mark_ready(&mut self, id: ConnId, ready: &mut VecDeque<ConnId>) {
        if !std::mem::replace(&mut self.is_ready, true) {
            ready.push_back(id);
        }
    }
}

#[derive(Default)]
pub(super) struct Connections {
    by_id: BTreeMap<ConnId, Connection>,
    last_id: ConnId,
    /// Connections with something new for their driver, each at most once.
    ready: VecDeque<ConnId>,
    overflowed: Vec<ConnId>,
    stats: Stats,
}

impl Connections {
    pub fn open(&mut self, now: Time, origin: Origin) -> ConnId {
        self.last_id += 1;
        let connection = Connection {
            origin,
            responsiveness: Responsiveness::BeforeHello,
            opened_at: now,
            heard_at: now,
            pinged_at: now,
            wants_ping: false,
            closing: None,
            outbox: Backlog::default(),
            is_ready: false,
            messages: Bucket::default(),
            bytes: Bucket::default(),
        };
        self.by_id.insert(self.last_id, connection);
        self.last_id
    }

    /// What waits still goes out. Returns false if the connection was closing already.
    pub fn close(&mut self, id: ConnId, code: u16) -> bool {
        let Some(connection) = self.by_id.get_mut(&id).filter(|it| it.closing.is_none()) else {
            return false;
        };
        connection.closing = Some(code);
        connection.mark_ready(id, &mut self.ready);
        true
    }

    pub fn remove(&mut self, id: ConnId) {
        self.by_id.remove(&id);
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn ids(&self) -> Vec<ConnId> {
        self.by_id.keys().copied().collect()
    }

    pub fn ip(&self, id: ConnId) -> Option<IpAddr> {
        self.by_id.get(&id)?.origin.ip()
    }

    pub fn is_closing(&self, id: ConnId) -> bool {
        self.by_id.get(&id).is_none_or(|connection| connection.closing.is_some())
    }

    /// Whether the peer is surely still there. Some are allowed a far longer silence than this.
    pub fn is_lively(&self, now: Time, id: ConnId) -> bool {
        self.by_id.get(&id).is_some_and(|connection| now - connection.heard_at < KEPT_SEAT_SILENCE_S)
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub fn count_refusal(&mut self, reason: &'static str) {
        *self.stats.refusals.entry(reason).or_default() += 1;
    }

    pub fn set_responsiveness(&mut self, id: ConnId, responsiveness: Responsiveness) {
        self.by_id.entry(id).and_modify(|connection| connection.responsiveness = responsiveness);
    }

    /// Counts a frame from an open connection against the rate limits, and returns where it came from.
    pub fn handle_frame(
        &mut self,
        now: Time,
        limits: &Limits,
        id: ConnId,
        size: usize,
    ) -> Result<Origin, Limit> {
        let connection = self.by_id.get_mut(&id).expect("the connection is open");
        self.stats.frames_in += 1;
        self.stats.bytes_in += size as u64;
        connection.heard_at = now;
        if connection.messages.spend(now, limits.messages_per_s, 1.0) > limits.messages_per_s * limits.burst_s
        {
            return Err(Limit::MessageRate);
        }
        if connection.bytes.spend(now, limits.bytes_per_s, size as f64) > limits.bytes_per_s * limits.burst_s
        {
            return Err(Limit::ByteRate);
        }
        Ok(connection.origin)
    }

    /// The games on this machine have slept as long as the relay has.
    pub fn forgive_local_silence(&mut self, now: Time) {
        let is_local =
            |connection: &&mut Connection| connection.origin.ip().is_some_and(|ip| ip.is_loopback());
        self.by_id.values_mut().filter(is_local).for_each(|connection| connection.heard_at = now);
    }

    /// Pings the connection if that is due, unless its time has run out.
    pub fn handle_timeout(&mut self, now: Time, limits: &Limits, id: ConnId) -> Option<Timeout> {
        let connection = self.by_id.get_mut(&id)?;
        match connection.deadlines(limits).map(|deadline| deadline.is_some_and(|deadline| deadline <= now)) {
            [true, ..] => return Some(Timeout::Hello),
            [_, true, _] => return Some(Timeout::Silence),
            [.., true] => {
                (connection.pinged_at, connection.wants_ping) = (now, true);
                connection.mark_ready(id, &mut self.ready);
            }
            _ => {}
        }
        None
    }

    pub fn deadline_of(&self, limits: &Limits, id: ConnId) -> Option<Time> {
        earliest(self.by_id.get(&id)?.deadlines(limits))
    }

    pub fn next_deadline(&self, limits: &Limits) -> Option<Time> {
        earliest(self.by_id.values().flat_map(|connection| connection.deadlines(limits)))
    }

    pub fn send(&mut self, now: Time, id: ConnId, text: Text, class: Class) {
        let Some(connection) = self.by_id.get_mut(&id).filter(|it| it.closing.is_none()) else { return };
        let size = text.size();
        connection.outbox.push(now, text, class, size);
        self.stats.dropped_states += connection.outbox.take_dropped_states();
        if connection.outbox.overflowed() {
            self.overflowed.push(id);
        }
        connection.mark_ready(id, &mut self.ready);
    }

    /// A reader that has fallen too far behind, and has now lost all that waited for it.
    pub fn poll_overflowed(&mut self) -> Option<ConnId> {
        let id = self.overflowed.pop()?;
        self.by_id.entry(id).and_modify(|connection| connection.outbox.clear());
        Some(id)
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn poll_ready(&mut self) -> Option<ConnId> {
        let id = self.ready.pop_front()?;
        self.by_id.entry(id).and_modify(|connection| connection.is_ready = false);
        Some(id)
    }

    pub fn poll_transmit(&mut self, now: Time, id: ConnId) -> Option<Transmit> {
        let connection = self.by_id.get_mut(&id)?;
        if std::mem::take(&mut connection.wants_ping) {
            return Some(Transmit::Ping);
        }
        match connection.outbox.pop() {
            Some(entry) => Some(Transmit::Text(self.stats.count_out(now, entry))),
            None => connection.closing.map(Transmit::Close),
        }
    }

    pub fn poll_texts(&mut self, now: Time, id: ConnId, budget: usize, mut take: impl FnMut(Text)) -> bool {
        let Some(connection) = self.by_id.get_mut(&id) else { return false };
        let mut taken = 0;
        while taken < budget
            && let Some(entry) = connection.outbox.pop()
        {
            taken += entry.item.size();
            take(self.stats.count_out(now, entry));
        }
        connection.wants_ping || connection.closing.is_some() || !connection.outbox.is_empty()
    }
}
