//! A bad connection on purpose, for trying a game on one.

use std::collections::VecDeque;

use deltaplan_protocol::{Frame, Text};
use rand::RngExt;
use rand::rngs::StdRng;

use super::Client;
use crate::backlog::Class;
use crate::{Time, earliest};

/// Messages held each way. Past this the oldest are let through early.
const MAX_HELD: usize = 8192;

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
}

impl LinkQuality {
    pub const PRESETS: [(&str, Self); 4] = [
        ("off", Self::new(0.0, 0.0, 0.0, 0.0, 0.0)),
        ("wifi", Self::new(0.02, 0.008, 0.0, 20.0, 0.2)),
        ("mobile", Self::new(0.15, 0.05, 0.02, 30.0, 0.8)),
        ("awful", Self::new(0.4, 0.12, 0.2, 15.0, 2.0)),
    ];

    const fn new(latency_s: f64, jitter_s: f64, state_loss: f64, stall_every_s: f64, stall_s: f64) -> Self {
        Self { latency_s, jitter_s, state_loss, stall_every_s, stall_s }
    }
}

pub(super) enum Parcel {
    /// With the text that it was read from.
    Incoming(Frame, Text),
    Outgoing(Text, Class),
}

#[derive(Default)]
pub(super) struct Simulator {
    quality: LinkQuality,
    since: Time,
    incoming: VecDeque<(Time, Parcel)>,
    outgoing: VecDeque<(Time, Parcel)>,
}

impl Simulator {
    pub fn loses(&self, parcel: &Parcel, rng: &mut StdRng) -> bool {
        let is_state = || match parcel {
            Parcel::Incoming(frame, _) => frame.kind == "pilotState",
            Parcel::Outgoing(_, class) => matches!(class, Class::State { .. }),
        };
        self.quality.state_loss > 0.0 && is_state() && rng.random::<f64>() < self.quality.state_loss
    }

    /// Returns a parcel that is to be delivered at once.
    pub fn delay(&mut self, now: Time, parcel: Parcel, rng: &mut StdRng) -> Option<Parcel> {
        let LinkQuality { latency_s, jitter_s, stall_every_s, stall_s, .. } = self.quality;
        let held =
            if matches!(parcel, Parcel::Incoming(..)) { &mut self.incoming } else { &mut self.outgoing };
        if held.is_empty() && latency_s + jitter_s + stall_s == 0.0 {
            return Some(parcel);
        }
        let mut due = now + (latency_s / 2.0 + jitter_s * rng.random_range(-1.0..=1.0)).max(0.0);
        if stall_every_s > 0.0 {
            // Each period ends with its stall.
            let left = stall_every_s - (due - self.since) % stall_every_s;
            due += if left < stall_s { left } else { 0.0 };
        }
        held.push_back((due, parcel));
        let is_full = held.len() > MAX_HELD;
        held.pop_front_if(|_| is_full).map(|(_, parcel)| parcel)
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest([&self.incoming, &self.outgoing].map(|held| held.front().map(|(due, _)| *due)))
    }

    pub fn poll(&mut self, now: Time) -> Option<Parcel> {
        let is_due = |(due, _): &mut (Time, Parcel)| *due <= now;
        let parcel = self.outgoing.pop_front_if(is_due).or_else(|| self.incoming.pop_front_if(is_due));
        parcel.map(|(_, parcel)| parcel)
    }

    pub fn forget_incoming(&mut self) {
        self.incoming.clear();
    }
}

impl Client {
    /// The numbers must be finite and not negative.
    pub fn simulate_link(&mut self, now: Time, quality: LinkQuality) {
        (self.simulator.quality, self.simulator.since) = (quality, now);
    }
}
