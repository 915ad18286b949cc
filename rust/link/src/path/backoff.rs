//! When to try again for a path that has failed.

use crate::time::Time;

/// The first pause, and the longest. Each is twice as long as the last.
const PAUSE_S: (f64, f64) = (1.0, 60.0);
/// A path that has lasted this long did work, so the pauses begin anew.
const PROVEN_S: f64 = 30.0;

/// The default allows an attempt at once.
#[derive(Default)]
pub struct Backoff {
    attempted_at: Time,
    failed_at: Option<Time>,
    pause_s: f64,
}

impl Backoff {
    pub fn next_at(&self) -> Time {
        self.failed_at.map_or(f64::MIN, |at| at + self.pause_s)
    }

    pub fn handle_attempt(&mut self, now: Time) {
        self.attempted_at = now;
    }

    pub fn handle_failure(&mut self, now: Time) {
        let pause_s = if now - self.attempted_at > PROVEN_S { 0.0 } else { 2.0 * self.pause_s };
        (self.failed_at, self.pause_s) = (Some(now), pause_s.clamp(PAUSE_S.0, PAUSE_S.1));
    }
}
