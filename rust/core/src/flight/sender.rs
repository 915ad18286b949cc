//! The states that this game sends: its pilot's, and as leader its bots'.

use std::collections::BTreeMap;
use std::sync::Arc;

use deltaplan_protocol::{Contract, Encoded, Encoding, Envelope, Extra, Floats, PilotState};

use crate::bucket::Bucket;
use crate::time::{Time, rounded};

pub const SEND_INTERVAL_S: f64 = 0.1;
/// Every tenth state is full. The half step keeps a late tick from making it the eleventh.
const FULL_INTERVAL_S: f64 = 0.95;
/// States that repeat a new phase or new extras, after the first.
const REPEATS: u32 = 3;
/// A state older than this means that the game is blocked. It is sent with the current time, so that
/// receivers keep showing the pilot. They extrapolate through a shorter hitch, after which a game may well
/// catch up.
const STALE_S: f64 = 1.0;
/// With the burst, this stays under 2 KB/s. States that don't fit wait, which lowers the rate.
const BYTES_PER_S: f64 = 1950.0;
const BURST_BYTES: f64 = 450.0;

/// One pilot's or bot's states.
#[derive(Default)]
pub(super) struct Stream {
    /// The newest state in full, and when the game gave it.
    state: Option<(PilotState, Time)>,
    sent_at: Option<Time>,
    extra: Extra,
    /// `None` makes the next state a full one.
    next_full: Option<Time>,
    phase_repeats: u32,
    extra_repeats: u32,
    bytes: Bucket,
}

impl Stream {
    pub fn set(&mut self, now: Time, state: PilotState) -> &PilotState {
        let old = self.state.as_ref().map(|(old, _)| old);
        if old.is_none_or(|old| old.phase != state.phase) {
            (self.next_full, self.phase_repeats) = (None, REPEATS + 1);
        } else if old.is_some_and(|old| {
            (&old.name, &old.wing, &old.colors) != (&state.name, &state.wing, &state.colors)
        }) {
            self.next_full = None;
        }
        &self.state.insert((state, now)).0
    }

    pub fn set_extra(&mut self, extra: Extra) {
        // Receivers forget a key only on a full state, and old ones read controlMode only there.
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

    /// The newest pose and its time, as they are sent.
    pub fn pose(&self, now: Time, zone_time: impl Fn(Time) -> f64) -> Option<PilotState> {
        let (newest, _) = self.state.as_ref()?;
        Some(PilotState {
            t: rounded(zone_time(self.moment(now)?).max(0.0), 1000.0),
            pos: round(&newest.pos, 100.0),
            rot: round(&newest.rot, 1000.0),
            vel: round(&newest.vel, 100.0),
            ..PilotState::default()
        })
    }

    /// The moment that the newest state is said to show.
    fn moment(&self, now: Time) -> Option<Time> {
        self.state.as_ref().map(|(_, set_at)| if now - set_at > STALE_S { now } else { *set_at })
    }

    fn poll(
        &mut self,
        now: Time,
        encode: impl Fn(&Envelope) -> Option<Encoded>,
        zone_time: impl Fn(Time) -> f64,
    ) -> Option<(Envelope, Encoded)> {
        let ((newest, _), at) = (self.state.as_ref()?, self.moment(now)?);
        if self.sent_at.is_some_and(|sent| at <= sent) {
            return None;
        }
        let (is_full, is_bot) = (self.next_full.is_none_or(|next| next <= now), newest.is_bot);
        let PilotState { t, pos, rot, vel, .. } = self.pose(now, zone_time)?;
        let envelope = Envelope::from(PilotState {
            pilot_id: newest.pilot_id.clone(),
            is_bot,
            t,
            pos,
            rot,
            vel,
            phase: if is_full || self.phase_repeats > 0 { newest.phase } else { 0 },
            extra: if is_full || self.extra_repeats > 0 { self.extra.clone() } else { Extra::new() },
            ..if is_full { newest.clone() } else { PilotState::default() }
        });
        let encoded = encode(&envelope)?;
        if !is_bot && !self.spend(now, encoded.size() as f64) {
            return None;
        }
        self.sent_at = Some(at);
        self.next_full = if is_full { Some(now + FULL_INTERVAL_S) } else { self.next_full };
        self.phase_repeats = self.phase_repeats.saturating_sub(1);
        self.extra_repeats = self.extra_repeats.saturating_sub(1);
        Some((envelope, encoded))
    }

    /// Takes `size` bytes from the budget, if it has them.
    fn spend(&mut self, now: Time, size: f64) -> bool {
        let spent = self.bytes.spent(now, BYTES_PER_S);
        let fits = spent == 0.0 || spent + size <= BURST_BYTES;
        self.bytes.spend(now, BYTES_PER_S, if fits { size } else { 0.0 });
        fits
    }
}

fn round<const N: usize>(floats: &Option<Floats<N>>, steps_per_unit: f64) -> Option<Floats<N>> {
    floats.as_ref().map(|floats| floats.values.map(|value| rounded(value, steps_per_unit)).into())
}

/// All streams tick together, so that their states share one write, and one frame if it is binary.
pub(super) struct Sender {
    contract: Arc<Contract>,
    local: Stream,
    bots: BTreeMap<String, Stream>,
    next_tick: Time,
}

impl Sender {
    pub fn new(contract: Arc<Contract>) -> Self {
        Self { contract, local: Stream::default(), bots: BTreeMap::new(), next_tick: 0.0 }
    }

    pub fn local(&mut self) -> &mut Stream {
        &mut self.local
    }

    pub fn bot(&mut self, id: &str) -> Option<&mut Stream> {
        self.bots.get_mut(id)
    }

    pub fn set_bot(&mut self, now: Time, id: &str, state: PilotState) -> &PilotState {
        let state = PilotState { pilot_id: id.to_owned(), is_bot: true, ..state };
        self.bots.entry(id.to_owned()).or_default().set(now, state)
    }

    pub fn remove_bot(&mut self, id: &str) {
        self.bots.remove(id);
    }

    pub fn clear_bots(&mut self) {
        self.bots.clear();
    }

    pub fn next_deadline(&self) -> Option<Time> {
        (self.local.state.is_some() || !self.bots.is_empty()).then_some(self.next_tick)
    }

    /// Makes every next state a full one, for a pilot who has just begun to listen.
    pub fn send_in_full(&mut self) {
        for stream in self.bots.values_mut().chain([&mut self.local]) {
            stream.next_full = None;
        }
    }

    /// Call it at the deadline.
    pub fn tick(
        &mut self,
        now: Time,
        encoding: Encoding,
        zone_time: impl Fn(Time) -> f64,
    ) -> Vec<(Envelope, Encoded)> {
        // Timers fire late. Counting from the planned tick keeps the rate at 10 Hz.
        let is_on_time = now - self.next_tick < SEND_INTERVAL_S / 2.0;
        self.next_tick = SEND_INTERVAL_S + if is_on_time { self.next_tick } else { now };
        let streams = [&mut self.local].into_iter().chain(self.bots.values_mut());
        let encode = |envelope: &Envelope| encoding.encode(&self.contract, envelope).ok();
        streams.filter_map(|stream| stream.poll(now, encode, &zone_time)).collect()
    }
}
