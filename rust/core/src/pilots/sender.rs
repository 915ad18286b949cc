//! The states that this game sends: its pilot's, and as leader its bots'.

use std::collections::BTreeMap;

use deltaplan_protocol::{Contract, Frame, Object, Text};

use super::packet::{Looks, Pose, rounded};
use crate::Time;
use crate::bucket::Bucket;

pub const SEND_INTERVAL_S: f64 = 0.1;
/// Every tenth packet is full. The half step keeps a late tick from making it the eleventh.
const FULL_INTERVAL_S: f64 = 0.95;
/// Packets that repeat a new phase or new extras, after the first.
const REPEATS: u32 = 3;
/// A state this old comes from a blocked game. It is sent as current, so that the wing stays.
/// Receivers extrapolate through a shorter hitch, after which a game may well catch up.
const STALE_S: f64 = 1.0;
/// With the burst, this stays under 2 KB/s. Packets that don't fit wait, which lowers the rate.
const BYTES_PER_S: f64 = 1950.0;
const BURST_BYTES: f64 = 450.0;

/// What a game says about a pilot or a bot each frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnState {
    pub pose: Pose,
    /// A `PilotPhase`.
    pub phase: i32,
    pub looks: Looks,
}

/// One pilot's or bot's packets.
#[derive(Default)]
pub(crate) struct Stream {
    /// The newest state, and when the game gave it.
    state: Option<(OwnState, Time)>,
    sent_at: Option<Time>,
    pub extra: Object,
    next_full: Option<Time>,
    phase_repeats: u32,
    extra_repeats: u32,
    bytes: Bucket,
}

impl Stream {
    pub fn set(&mut self, now: Time, state: OwnState) {
        let old = self.state.as_ref().map(|(old, _)| old);
        if old.is_none_or(|old| old.phase != state.phase) {
            (self.next_full, self.phase_repeats) = (None, REPEATS + 1);
        } else if old.is_some_and(|old| old.looks != state.looks) {
            self.next_full = None;
        }
        self.state = Some((state, now));
    }

    pub fn set_extra(&mut self, extra: Object) {
        // Receivers forget a key only on a full packet, and old ones read controlMode only there.
        if self.extra.keys().any(|key| !extra.contains_key(key))
            || self.extra.get("controlMode") != extra.get("controlMode")
        {
            self.next_full = None;
        }
        if self.extra != extra {
            (self.extra, self.extra_repeats) = (extra, REPEATS + 1);
        }
    }

    pub fn clear(&mut self) {
        self.state = None;
    }

    /// `zone_time` gives the zone time of a local moment.
    fn poll(
        &mut self,
        now: Time,
        bot_id: Option<&str>,
        contract: &Contract,
        zone_time: impl Fn(Time) -> f64,
    ) -> Option<(Frame, Text)> {
        let (state, set_at) = self.state.as_ref()?;
        let at = if now - set_at > STALE_S { now } else { *set_at };
        if self.sent_at.is_some_and(|sent| at <= sent) {
            return None;
        }
        let is_full = self.next_full.is_none_or(|next| next <= now);
        let mut body = if is_full || self.extra_repeats > 0 { self.extra.clone() } else { Object::new() };
        body.insert("t".to_owned(), rounded(zone_time(at).max(0.0), 1000.0));
        state.pose.write(&mut body);
        if let Some(id) = bot_id {
            body.extend([("pilotId".to_owned(), id.into()), ("isBot".to_owned(), true.into())]);
        }
        if is_full || self.phase_repeats > 0 {
            body.insert("phase".to_owned(), state.phase.into());
        }
        if is_full {
            let Looks { name, wing, colors } = state.looks.clone();
            body.extend([("name".to_owned(), name.into()), ("wing".to_owned(), wing.into())]);
            body.extend(colors.map(|colors| ("colors".to_owned(), colors.into())));
        }
        let frame = contract.frame("pilotState", body).ok()?;
        let text = frame.encode().ok()?;
        if bot_id.is_none() && !self.afford(now, text.size() as f64) {
            return None;
        }
        self.sent_at = Some(at);
        self.next_full = if is_full { Some(now + FULL_INTERVAL_S) } else { self.next_full };
        self.phase_repeats = self.phase_repeats.saturating_sub(1);
        self.extra_repeats = self.extra_repeats.saturating_sub(1);
        Some((frame, text))
    }

    fn afford(&mut self, now: Time, size: f64) -> bool {
        let spent = self.bytes.spent(now, BYTES_PER_S);
        let fits = spent == 0.0 || spent + size <= BURST_BYTES;
        self.bytes.spend(now, BYTES_PER_S, if fits { size } else { 0.0 });
        fits
    }
}

/// All streams tick together, so that their packets share one write.
#[derive(Default)]
pub(crate) struct Sender {
    pub local: Stream,
    pub bots: BTreeMap<String, Stream>,
    next_tick: Time,
}

impl Sender {
    pub fn next_deadline(&self) -> Option<Time> {
        (self.local.state.is_some() || !self.bots.is_empty()).then_some(self.next_tick)
    }

    /// Somebody new is listening.
    pub fn send_in_full(&mut self) {
        for stream in self.bots.values_mut().chain([&mut self.local]) {
            stream.next_full = None;
        }
    }

    pub fn poll_frames(
        &mut self,
        now: Time,
        contract: &Contract,
        zone_time: impl Fn(Time) -> f64,
    ) -> Vec<(Frame, Text)> {
        if self.next_deadline().is_none_or(|tick| now < tick) {
            return Vec::new();
        }
        // Timers fire late. Counting from the planned tick keeps the rate at 10 Hz.
        let is_on_time = now - self.next_tick < SEND_INTERVAL_S / 2.0;
        self.next_tick = SEND_INTERVAL_S + if is_on_time { self.next_tick } else { now };
        let bots = self.bots.iter_mut().map(|(id, stream)| (Some(id.as_str()), stream));
        let streams = [(None, &mut self.local)].into_iter().chain(bots);
        streams.filter_map(|(id, stream)| stream.poll(now, id, contract, &zone_time)).collect()
    }
}
