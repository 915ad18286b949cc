//! UDP paths. A path is only a faster way for what the WebSocket could carry, so losing one loses nothing reliable.

mod backoff;
mod driver;
mod pieces;
mod read;
mod sent;

use std::collections::VecDeque;

use deltaplan_protocol::paths::{Delivery, Packet, Piece};
use prost::Message;

use crate::time::{Time, earliest};
pub use backoff::Backoff;
pub use driver::{MAX_PACKET_BYTES, NAMED_HOST, PathCommand, PathEvent, PathId, Remote};
pub(crate) use pieces::{Assembly, cut};
pub use pieces::{BATCH_BYTES, LossyFrames, MAX_FRAME_BYTES, PIECE_BYTES};
use read::Read;
pub(crate) use sent::Outcome;
use sent::Sent;

/// A path that hasn't worked by then is given up. Gathering and ICE take up to 9 s of it.
const OPEN_TIMEOUT_S: f64 = 15.0;
/// So is one that has been down for this long. A new one may find a new address or a new hole in a router.
const DOWN_TIMEOUT_S: f64 = 5.0;
/// Probes are this far apart while a path is down.
const PROBE_INTERVAL_S: f64 = 0.1;
/// An idle path is probed this often, which keeps routers open and the round trip known.
const KEEPALIVE_S: f64 = 2.0;
/// On a lossy path a probe follows the last piece this soon, so that two lost packets don't look like a dead path. A
/// match's input, which leaves at least ten times a second, needs none.
const FOLLOW_UP_S: f64 = 0.12;
/// Loss above this share, for this long, is taken for congestion. A path has no congestion control, so it rests
/// while the WebSocket carries its traffic.
const OVERLOAD: (f64, f64) = (0.2, 2.0);
/// The first rest, and the longest. Each is twice as long as the last.
const REST_S: (f64, f64) = (10.0, 160.0);
/// The pieces that may wait for the driver. Further ones are lost.
const MAX_QUEUED_PIECES: usize = 1024;
/// A piece's key and length.
const PIECE_OVERHEAD_BYTES: usize = 3;

/// What a packet counts against a rate. It includes the usual headers, so that tiny packets are bounded too.
pub fn packet_weight(packet: &[u8]) -> f64 {
    packet.len() as f64 + 65.0
}

/// What is known of a way between two ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub round_trip_s: f64,
    /// The share of recent packets that were lost, as the mean of both directions.
    pub loss: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Opening { until: Time },
    Down { since: Time },
    Up,
}

/// One end of a path: it numbers and acknowledges packets, and knows whether they arrive.
pub struct Path {
    state: State,
    read: Read,
    sent: Sent,
    queue: VecDeque<Piece>,
    lossy_frames: u64,
    probe_at: Time,
    overloaded_since: Option<Time>,
    rests_until: Time,
    next_rest_s: f64,
    other_end_rests: bool,
}

impl Path {
    pub fn new(now: Time) -> Self {
        Self {
            state: State::Opening { until: now + OPEN_TIMEOUT_S },
            read: Read::default(),
            sent: Sent::default(),
            queue: VecDeque::new(),
            lossy_frames: 0,
            probe_at: f64::INFINITY,
            overloaded_since: None,
            rests_until: f64::NEG_INFINITY,
            next_rest_s: REST_S.0,
            other_end_rests: false,
        }
    }

    /// The driver can carry packets now. The path is up once one of them has been acknowledged.
    pub fn handle_opened(&mut self, now: Time) {
        if let State::Opening { .. } = self.state {
            (self.state, self.probe_at) = (State::Down { since: now }, now);
        }
    }

    /// Whether packets arrive, and the path doesn't rest.
    pub fn is_usable(&self, now: Time) -> bool {
        self.state == State::Up && !self.is_resting(now)
    }

    /// Whether the path should be closed.
    pub fn is_dead(&self, now: Time) -> bool {
        self.dies_at().is_some_and(|at| at <= now)
    }

    /// `None` until a packet has been acknowledged.
    pub fn figures(&self) -> Option<Figures> {
        let loss = (self.sent.loss() + self.read.loss()) / 2.0;
        self.sent.round_trip_s().map(|round_trip_s| Figures { round_trip_s, loss })
    }

    /// How much longer than of late a round trip takes, which is the time that packets wait in queues.
    pub fn queueing_s(&self) -> f64 {
        self.sent.queueing_s()
    }

    /// Takes the path out of use for a while, because its link carries too little.
    pub fn rest(&mut self, now: Time) {
        if now >= self.rests_until {
            let is_relapse = now < self.rests_until + REST_S.1;
            let rest_s = if is_relapse { self.next_rest_s } else { REST_S.0 };
            self.next_rest_s = (2.0 * rest_s).min(REST_S.1);
            self.rest_until(now, now + rest_s);
        }
    }

    /// The same for a cause whose end shows without trying the path.
    pub fn rest_until(&mut self, now: Time, until: Time) {
        if now >= self.rests_until {
            self.probe_at = now;
        }
        self.rests_until = self.rests_until.max(until);
    }

    /// Sends a frame of up to [`MAX_FRAME_BYTES`] once. `after` is as in [`Piece`].
    pub fn send_lossy(&mut self, frame: &[u8], after: u64) {
        self.lossy_frames += 1;
        let (delivery, number) = (Delivery::LOSSY, self.lossy_frames);
        cut(delivery, number, frame).for_each(|piece| self.push(Piece { after, ..piece }));
    }

    /// Gives the pieces of a packet that is new. One that `accepts` turns down counts as lost.
    pub fn handle_packet(
        &mut self,
        now: Time,
        bytes: &[u8],
        accepts: impl FnOnce(&[Piece]) -> bool,
    ) -> Vec<Piece> {
        let packet = Some(bytes).filter(|bytes| bytes.len() <= MAX_PACKET_BYTES);
        let Some(packet) = packet.and_then(|bytes| Packet::decode(bytes).ok()) else {
            return Vec::new();
        };
        if self.sent.handle_acknowledgement(now, &packet) && self.state != State::Up {
            (self.state, self.probe_at) = (State::Up, now + KEEPALIVE_S);
        }
        self.review_loss(now);
        if accepts(&packet.pieces) && self.read.handle_packet(now, &packet) {
            self.other_end_rests = packet.is_resting;
            packet.pieces
        } else {
            Vec::new()
        }
    }

    /// Notices that packets no longer arrive. Call it before [`is_usable`](Self::is_usable) at a deadline.
    pub fn handle_timeout(&mut self, now: Time) {
        if self.state == State::Up && self.sent.overdue_at().is_some_and(|at| at <= now) {
            (self.state, self.probe_at) = (State::Down { since: now }, now);
            self.sent.excuse_unacknowledged();
        }
    }

    pub fn poll_packet(&mut self, now: Time) -> Option<Vec<u8>> {
        if self.packet_due_at().is_none_or(|at| at > now) {
            return None;
        }
        let mut packet = self.read.acknowledge(now);
        packet.number = self.sent.next_number();
        packet.is_probe = self.probe_at <= now;
        packet.is_resting = now < self.rests_until;
        let mut room = MAX_PACKET_BYTES - packet.encoded_len();
        while let Some(size) = self.queue.front().map(|piece| piece.encoded_len() + PIECE_OVERHEAD_BYTES)
            && size <= room
        {
            room -= size;
            packet.pieces.extend(self.queue.pop_front());
        }
        self.sent.handle_sent(now, &packet, self.state == State::Up);
        match self.state {
            State::Up if !packet.pieces.is_empty() && self.is_lossy() => self.probe_at = now + FOLLOW_UP_S,
            State::Up if !packet.pieces.is_empty() || packet.is_probe => self.probe_at = now + KEEPALIVE_S,
            _ if packet.is_probe && self.is_resting(now) => self.probe_at = now + KEEPALIVE_S / 2.0,
            _ if packet.is_probe => self.probe_at = now + PROBE_INTERVAL_S,
            _ => {}
        }
        Some(packet.encode_to_vec())
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let overdue_at = self.sent.overdue_at().filter(|_| self.state == State::Up);
        earliest([self.packet_due_at(), overdue_at, self.dies_at()])
    }

    pub(crate) fn push(&mut self, piece: Piece) {
        if self.queue.len() < MAX_QUEUED_PIECES {
            self.queue.push_back(piece);
        }
    }

    /// What has become of an ordered piece.
    pub(crate) fn poll_outcome(&mut self) -> Option<Outcome> {
        self.sent.poll_outcome()
    }

    /// Whether one of the last few hundred packets was lost.
    pub(crate) fn is_lossy(&self) -> bool {
        self.sent.loss() > 0.001
    }

    /// How long after a packet its acknowledgement can be expected.
    pub(crate) fn patience_s(&self) -> f64 {
        self.sent.patience_s()
    }

    pub(crate) fn packet_due_at(&self) -> Option<Time> {
        if let State::Opening { .. } = self.state {
            return None;
        }
        earliest([(!self.queue.is_empty()).then_some(f64::MIN), self.read.due_at(), Some(self.probe_at)])
    }

    fn is_resting(&self, now: Time) -> bool {
        now < self.rests_until || self.other_end_rests
    }

    fn dies_at(&self) -> Option<Time> {
        match self.state {
            State::Opening { until } => Some(until),
            State::Down { since } => Some(since + DOWN_TIMEOUT_S),
            State::Up => None,
        }
    }

    fn review_loss(&mut self, now: Time) {
        if self.sent.loss() <= OVERLOAD.0 {
            self.overloaded_since = None;
        } else if now - *self.overloaded_since.get_or_insert(now) > OVERLOAD.1 {
            self.rest(now);
            // A resting path sends too little to correct the figure.
            self.sent.set_loss(OVERLOAD.0 / 2.0);
        }
    }
}
