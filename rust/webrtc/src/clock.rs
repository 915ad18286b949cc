//! Time as the `rtc` crates want it, and every path's next deadline.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use deltaplan_link::path::PathId;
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

/// At most one deadline for each path, in order.
#[derive(Default)]
pub struct Deadlines(BTreeSet<(Deadline, PathId)>);

impl Deadlines {
    pub fn replace(&mut self, path: PathId, old: Option<Time>, new: Option<Time>) {
        if old == new {
            return;
        }
        if let Some(old) = old {
            self.0.remove(&(Deadline(old), path));
        }
        self.0.extend(new.map(|new| (Deadline(new), path)));
    }

    pub fn first(&self) -> Option<Time> {
        self.0.first().map(|(deadline, _)| deadline.0)
    }

    pub fn due(&self, now: Time) -> Vec<PathId> {
        self.0.iter().take_while(|(deadline, _)| deadline.0 <= now).map(|(_, path)| *path).collect()
    }
}

#[derive(PartialEq)]
struct Deadline(Time);

impl Eq for Deadline {}

impl Ord for Deadline {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Deadline {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
