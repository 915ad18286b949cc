//! The time that every state machine is given.

/// Seconds on a monotonic clock with any origin.
pub type Time = f64;

/// A timer that fires this much too late shows that the process wasn't running: it slept, or was frozen.
pub const OVERSLEPT_S: f64 = 1.0;

/// A zone clock past this (three years) is nonsense, and would leave no precision for milliseconds.
pub const MAX_ZONE_TIME_S: f64 = 1e8;

/// A quickest trip is remembered for one to two of these periods, since routes change and clocks drift.
const MEMORY_S: f64 = 10.0;

/// The earliest of some optional deadlines.
pub fn earliest(deadlines: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    deadlines.into_iter().flatten().reduce(f64::min)
}

/// Rounds a number for the wire, where each digit costs a byte.
pub fn rounded(value: f64, steps_per_unit: f64) -> f64 {
    (value * steps_per_unit).round() / steps_per_unit
}

/// The least of recent values.
#[derive(Default)]
pub(crate) struct RecentLeast {
    /// When the current period began, and the least value in it.
    current: Option<(Time, f64)>,
    previous: Option<f64>,
}

impl RecentLeast {
    pub fn get(&self) -> Option<f64> {
        self.current.map(|(_, least)| self.previous.map_or(least, |previous| previous.min(least)))
    }

    /// Returns the least, this value included.
    pub fn add(&mut self, now: Time, value: f64) -> f64 {
        if let Some((_, least)) = self.current.take_if(|(since, _)| now - *since > MEMORY_S) {
            self.previous = Some(least);
        }
        let (_, least) = self.current.get_or_insert((now, value));
        *least = least.min(value);
        self.get().unwrap_or(value)
    }
}
