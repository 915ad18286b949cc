//! A relay's record of each connection, and the messages that wait for it.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, Ipv4Addr};

use deltaplan_protocol::Text;

use super::zone::Code;
use super::{Limit, Limits};
use crate::Time;
use crate::backlog::{Backlog, Class};
use crate::bucket::Bucket;

/// Silence that ends a connection whose seat is kept. It is short because little is lost, and
/// because others must hear "away" before their 5 s without states would drop the wing.
pub(super) const KEPT_SEAT_SILENCE_S: f64 = 4.0;
/// Silence that ends the connection of a client that answers from its own thread.
const KEEPALIVE_SILENCE_S: f64 = 7.0;
/// Silence that ends an old client's connection. It answers only between frames.
const PATIENT_SILENCE_S: f64 = 120.0;
/// Well below the 60 s after which proxies close an idle connection.
const MAX_PING_INTERVAL_S: f64 = 15.0;
/// Each join is told to a whole zone, so one connection gets this many a second, after a first burst.
pub(super) const JOINS_PER_S: f64 = 5.0;
const JOIN_BURST: f64 = 200.0;

/// Rises from 1 with each connection.
pub type ConnId = u64;

/// How a peer is connected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    WebSocket(IpAddr),
    /// A WebSocket from a loopback address that a browser may have opened for any site.
    WebPage(IpAddr),
    /// A game's own transport. It is polled between frames, so its silence means nothing.
    PlugIn,
}

impl Origin {
    pub fn ip(self) -> Option<IpAddr> {
        match self {
            Self::WebSocket(ip) | Self::WebPage(ip) => Some(ip),
            Self::PlugIn => None,
        }
    }

    /// The address that the limits see. All web pages share one that isn't loopback.
    pub(super) fn counted_as(self) -> Option<IpAddr> {
        if matches!(self, Self::WebPage(_)) { Some(Ipv4Addr::UNSPECIFIED.into()) } else { self.ip() }
    }
}

/// What `hello` established.
pub(super) struct Pilot {
    pub id: String,
    pub name: String,
    pub game_version: String,
    pub keepalive: bool,
}

pub(super) struct Connection {
    pub origin: Origin,
    pub pilot: Option<Pilot>,
    pub zone: Option<Code>,
    pub keeps_seat: bool,
    pub opened_at: Time,
    pub heard_at: Time,
    pub pinged_at: Time,
    pub wants_ping: bool,
    /// The close code, once the relay is done with the peer.
    pub closing: Option<u16>,
    pub outbox: Backlog<Text>,
    is_ready: bool,
    messages: Bucket,
    bytes: Bucket,
    joins: Bucket,
}

impl Connection {
    /// Counts one incoming message against the rate limits.
    pub fn charge(&mut self, now: Time, limits: &Limits, size: usize) -> Result<(), Limit> {
        if self.messages.spend(now, limits.messages_per_s, 1.0) > limits.messages_per_s * limits.burst_s {
            return Err(Limit::MessageRate);
        }
        if self.bytes.spend(now, limits.bytes_per_s, size as f64) > limits.bytes_per_s * limits.burst_s {
            return Err(Limit::ByteRate);
        }
        Ok(())
    }

    /// Counts a join, unless there have been too many.
    pub fn charge_join(&mut self, now: Time) -> bool {
        let is_allowed = self.joins.spent(now, JOINS_PER_S) + 1.0 <= JOIN_BURST;
        self.joins.spend(now, JOINS_PER_S, f64::from(u8::from(is_allowed)));
        is_allowed
    }

    /// Whether the peer is surely still there. Some are allowed a far longer silence than this.
    pub fn is_lively(&self, now: Time) -> bool {
        now - self.heard_at < KEPT_SEAT_SILENCE_S
    }

    fn is_timed(&self) -> bool {
        self.origin != Origin::PlugIn && self.closing.is_none()
    }

    fn silence_limit(&self) -> f64 {
        match &self.pilot {
            Some(_) if self.keeps_seat => KEPT_SEAT_SILENCE_S,
            Some(pilot) if pilot.keepalive => KEEPALIVE_SILENCE_S,
            _ => PATIENT_SILENCE_S,
        }
    }

    pub fn hello_deadline(&self, limits: &Limits) -> Option<Time> {
        (self.is_timed() && self.pilot.is_none()).then_some(self.opened_at + limits.hello_timeout_s)
    }

    pub fn silence_deadline(&self) -> Option<Time> {
        self.is_timed().then(|| self.heard_at + self.silence_limit())
    }

    pub fn ping_deadline(&self) -> Option<Time> {
        let interval = MAX_PING_INTERVAL_S.min(self.silence_limit() / 2.0);
        self.is_timed().then(|| self.heard_at.max(self.pinged_at) + interval)
    }
}

#[derive(Default)]
pub(super) struct Connections {
    by_id: BTreeMap<ConnId, Connection>,
    last_id: ConnId,
    /// Connections with something new for their driver, each at most once.
    ready: VecDeque<ConnId>,
    /// Readers to give up, once the message at hand has reached everyone else.
    pub overflowed: Vec<ConnId>,
    pub dropped_states: u64,
}

impl Connections {
    pub fn open(&mut self, now: Time, origin: Origin) -> ConnId {
        self.last_id += 1;
        let connection = Connection {
            origin,
            pilot: None,
            zone: None,
            keeps_seat: false,
            opened_at: now,
            heard_at: now,
            pinged_at: now,
            wants_ping: false,
            closing: None,
            outbox: Backlog::default(),
            is_ready: false,
            messages: Bucket::default(),
            bytes: Bucket::default(),
            joins: Bucket::default(),
        };
        self.by_id.insert(self.last_id, connection);
        self.last_id
    }

    pub fn remove(&mut self, id: ConnId) {
        self.by_id.remove(&id);
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (ConnId, &Connection)> {
        self.by_id.iter().map(|(id, connection)| (*id, connection))
    }

    pub fn get(&self, id: ConnId) -> Option<&Connection> {
        self.by_id.get(&id)
    }

    pub fn get_mut(&mut self, id: ConnId) -> Option<&mut Connection> {
        self.by_id.get_mut(&id)
    }

    /// The games on this machine have slept as long as the relay has.
    pub fn forgive_local_silence(&mut self, now: Time) {
        let is_local =
            |connection: &&mut Connection| connection.origin.ip().is_some_and(|ip| ip.is_loopback());
        self.by_id.values_mut().filter(is_local).for_each(|connection| connection.heard_at = now);
    }

    pub fn send(&mut self, now: Time, id: ConnId, text: Text, class: Class) {
        let Some(connection) = self.by_id.get_mut(&id).filter(|connection| connection.closing.is_none())
        else {
            return;
        };
        let size = text.size();
        connection.outbox.push(now, text, class, size);
        self.dropped_states += connection.outbox.take_dropped_states();
        if connection.outbox.overflowed() {
            self.overflowed.push(id);
        }
        if !std::mem::replace(&mut connection.is_ready, true) {
            self.ready.push_back(id);
        }
    }

    pub fn mark_ready(&mut self, id: ConnId) {
        if !std::mem::replace(&mut self[id].is_ready, true) {
            self.ready.push_back(id);
        }
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn poll_ready(&mut self) -> Option<ConnId> {
        let id = self.ready.pop_front()?;
        if let Some(connection) = self.by_id.get_mut(&id) {
            connection.is_ready = false;
        }
        Some(id)
    }
}

impl std::ops::Index<ConnId> for Connections {
    type Output = Connection;

    fn index(&self, id: ConnId) -> &Connection {
        self.get(id).expect("the connection was looked up on the way in")
    }
}

impl std::ops::IndexMut<ConnId> for Connections {
    fn index_mut(&mut self, id: ConnId) -> &mut Connection {
        self.get_mut(id).expect("the connection was looked up on the way in")
    }
}
