//! Time as the `rtc` crates want it.

use std::time::{Duration, Instant};

use deltaplan_link::time::Time;

/// Maps the caller's time onto `Instant`s. The real clock is read once, for a base, so the caller's may be virtual.
pub struct Clock {
    base: Instant,
    origin: Option<Time>,
    now: Time,
}

impl Clock {
    pub fn new() -> Self {
        Self { base: Instant::now(), origin: None, now: 0.0 }
    }

    pub fn set(&mut self, now: Time) {
        self.origin.get_or_insert(now);
        self.now = now;
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn instant(&self) -> Instant {
        self.base + Duration::try_from_secs_f64(self.now - self.origin.unwrap_or(0.0)).unwrap_or_default()
    }

    /// A time at which `instant` has surely come, however the conversions round.
    pub fn time_of(&self, instant: Instant) -> Time {
        self.origin.unwrap_or(0.0) + instant.saturating_duration_since(self.base).as_secs_f64() + 1e-5
    }
}
