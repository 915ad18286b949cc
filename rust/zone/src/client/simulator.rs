//! A bad connection on purpose, for trying a game on one.

use std::collections::VecDeque;

use deltaplan_link::path::PathId;
use deltaplan_link::{Time, earliest};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Messages held each way. Past this the oldest are let through early.
const MAX_HELD: usize = 8192;
/// A reordered packet is this late, which lets the packets of the next frame pass it.
const REORDER_S: f64 = 0.025;

/// What the simulator adds to the real link. The default adds nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LinkQuality {
    /// Added to the round trip, half each way.
    pub latency_s: f64,
    /// Each message is up to this much earlier or later, each way. Messages keep their order.
    pub jitter_s: f64,
    /// The share of pilot states that is lost each way, from 0 to 1.
    pub state_loss: f64,
    /// The time between the starts of two stalls, or 0 for none.
    pub stall_every_s: f64,
    /// How long nothing gets through.
    pub stall_s: f64,
    /// The share of UDP packets that is lost each way, whatever they hold.
    pub packet_loss: f64,
    /// The share of them that is passed by later ones.
    pub packet_reorder: f64,
}

impl LinkQuality {
    pub const PRESETS: [(&str, Self); 4] = [
        ("off", Self::new(0.0, 0.0, 0.0, 0.0, 0.0)),
        ("wifi", Self::new(0.02, 0.008, 0.0, 20.0, 0.2).with_packets(0.005, 0.0)),
        ("mobile", Self::new(0.15, 0.05, 0.02, 30.0, 0.8).with_packets(0.01, 0.005)),
        ("awful", Self::new(0.4, 0.12, 0.2, 15.0, 2.0).with_packets(0.05, 0.02)),
    ];

    const fn new(latency_s: f64, jitter_s: f64, state_loss: f64, stall_every_s: f64, stall_s: f64) -> Self {
        Self {
            latency_s,
            jitter_s,
            state_loss,
            stall_every_s,
            stall_s,
            packet_loss: 0.0,
            packet_reorder: 0.0,
        }
    }

    const fn with_packets(self, packet_loss: f64, packet_reorder: f64) -> Self {
        Self { packet_loss, packet_reorder, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Incoming,
    Outgoing,
}

/// Delays, stalls and loses messages, which keep their order.
pub(super) struct Simulator<T> {
    quality: LinkQuality,
    since: Time,
    rng: StdRng,
    incoming: VecDeque<(Time, T)>,
    outgoing: VecDeque<(Time, T)>,
    lost: u64,
}

impl<T> Simulator<T> {
    pub fn new(seed: [u8; 32]) -> Self {
        Self {
            quality: LinkQuality::default(),
            since: 0.0,
            rng: StdRng::from_seed(seed),
            incoming: VecDeque::new(),
            outgoing: VecDeque::new(),
            lost: 0,
        }
    }

    pub fn set_quality(&mut self, now: Time, quality: LinkQuality) {
        self.quality = quality;
        self.since = now;
    }

    /// Loses or holds the message. Returns one that is to be delivered at once, which is normally the same.
    pub fn handle_message(
        &mut self,
        now: Time,
        direction: Direction,
        is_lossy: bool,
        message: T,
    ) -> Option<T> {
        let LinkQuality { latency_s, jitter_s, state_loss, stall_every_s, stall_s, .. } = self.quality;
        let held = if direction == Direction::Incoming { &mut self.incoming } else { &mut self.outgoing };
        if state_loss > 0.0 && is_lossy && self.rng.random::<f64>() < state_loss {
            self.lost += 1;
            return None;
        }
        if held.is_empty() && latency_s + jitter_s + stall_s == 0.0 {
            return Some(message);
        }
        let mut due = now + (latency_s / 2.0 + jitter_s * self.rng.random_range(-1.0..=1.0)).max(0.0);
        if stall_every_s > 0.0 {
            // Each period ends with its stall.
            let left = stall_every_s - (due - self.since) % stall_every_s;
            due += if left < stall_s { left } else { 0.0 };
        }
        held.push_back((due, message));
        let is_full = held.len() > MAX_HELD;
        held.pop_front_if(|_| is_full).map(|(_, message)| message)
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest([&self.incoming, &self.outgoing].map(|held| held.front().map(|(due, _)| *due)))
    }

    /// A held message that is due by `until`.
    pub fn poll(&mut self, until: Time) -> Option<(Direction, T)> {
        let is_due = |(due, _): &mut (Time, T)| *due <= until;
        let outgoing = self.outgoing.pop_front_if(is_due).map(|(_, message)| (Direction::Outgoing, message));
        outgoing
            .or_else(|| self.incoming.pop_front_if(is_due).map(|(_, message)| (Direction::Incoming, message)))
    }

    pub fn forget_incoming(&mut self) {
        self.incoming.clear();
    }

    pub fn clear(&mut self) {
        (self.incoming, self.outgoing) = Default::default();
    }

    pub fn lost(&self) -> u64 {
        self.lost
    }
}

/// Loses and reorders the packets of all UDP paths.
pub(super) struct PacketSimulator {
    quality: LinkQuality,
    rng: StdRng,
    late: VecDeque<(Time, Direction, PathId, Vec<u8>)>,
}

impl PacketSimulator {
    pub fn new(seed: [u8; 32]) -> Self {
        Self { quality: LinkQuality::default(), rng: StdRng::from_seed(seed), late: VecDeque::new() }
    }

    pub fn set_quality(&mut self, quality: LinkQuality) {
        self.quality = quality;
    }

    /// Returns the packet unless it is lost or held.
    pub fn pass(
        &mut self,
        now: Time,
        direction: Direction,
        path: PathId,
        packet: Vec<u8>,
    ) -> Option<Vec<u8>> {
        let mut happens = |share: f64| share > 0.0 && self.rng.random::<f64>() < share;
        if happens(self.quality.packet_loss) {
            None
        } else if happens(self.quality.packet_reorder) && self.late.len() < MAX_HELD {
            self.late.push_back((now + REORDER_S, direction, path, packet));
            None
        } else {
            Some(packet)
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.late.front().map(|(due, ..)| *due)
    }

    pub fn poll(&mut self, now: Time) -> Option<(Direction, PathId, Vec<u8>)> {
        self.late
            .pop_front_if(|(due, ..)| *due <= now)
            .map(|(_, direction, path, packet)| (direction, path, packet))
    }
}
