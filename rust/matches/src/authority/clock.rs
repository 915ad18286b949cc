//! The two clocks of a match: the authority's, which runs the ticks, and a player's estimate of it.

use deltaplan_link::Time;

/// An authority that falls further behind skips the excess, which delays the match for everyone.
const MAX_BACKLOG_S: f64 = 1.0;
/// One frame runs the ticks of at most this time.
const MAX_FRAME_S: f64 = 0.25;
/// An estimate that is further off jumps.
const MAX_ERROR_S: f64 = 0.5;
/// The share of its error by which each sample moves the estimate.
const GAIN: f64 = 0.1;

#[derive(Default)]
pub(crate) struct Pace {
    /// When the last tick was due. `None` while the match stands still.
    last_tick_at: Option<Time>,
}

impl Pace {
    pub fn stop(&mut self) {
        self.last_tick_at = None;
    }

    /// The time is slightly late, so that rounding never makes the tick seem not yet due.
    pub fn next_tick_at(&self, tick_rate: u32) -> Option<Time> {
        self.last_tick_at.map(|last| last + 1.0 / f64::from(tick_rate) + 1e-6)
    }

    /// How long after the last tick that time is, or 0 while the match stands still.
    pub fn since_tick_s(&self, now: Time) -> f64 {
        self.last_tick_at.map_or(0.0, |last| (now - last).min(MAX_BACKLOG_S))
    }

    pub fn ticks_due(&mut self, now: Time, tick_rate: u32) -> u32 {
        let rate = f64::from(tick_rate);
        let last = self.last_tick_at.unwrap_or(now).max(now - MAX_BACKLOG_S - 1.0 / rate);
        let due = ((now - last) * rate).floor().min((MAX_FRAME_S * rate).ceil());
        self.last_tick_at = Some(last + due / rate);
        due as u32
    }
}

#[derive(Default)]
pub(crate) struct MatchClock {
    /// Match time less local time. `None` while the match stands still.
    offset_s: Option<f64>,
    shown_s: f64,
}

impl MatchClock {
    pub fn stop_at(&mut self, seconds: f64) {
        *self = Self { offset_s: None, shown_s: seconds };
    }

    pub fn is_running(&self) -> bool {
        self.offset_s.is_some()
    }

    pub fn handle_sample(&mut self, now: Time, seconds: f64) {
        match self.offset_s.map(|offset| (offset, seconds - now - offset)) {
            Some((offset, error)) if error.abs() < MAX_ERROR_S => self.offset_s = Some(offset + GAIN * error),
            _ => *self = Self { offset_s: Some(seconds - now), shown_s: seconds },
        }
    }

    /// The estimate goes backwards only when it jumps.
    pub fn read(&mut self, now: Time) -> f64 {
        self.shown_s = self.offset_s.map_or(self.shown_s, |offset| self.shown_s.max(now + offset));
        self.shown_s
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_is_made_up_within_five_frames_and_for_one_second_at_most() {
        for (stall_s, made_up) in [(0.5, 15), (20.0, 31)] {
            let mut pace = Pace::default();
            pace.ticks_due(0.0, 30);
            let frames: Vec<_> = (0..6).map(|_| pace.ticks_due(stall_s + 1e-6, 30)).collect();
            assert!(frames[0] == 8 && frames[4] == 0, "{frames:?}");
            assert!((made_up - 1..=made_up).contains(&frames.iter().sum::<u32>()), "{frames:?}");
        }
    }

    #[test]
    fn the_estimate_is_smooth_under_jitter() {
        let (mut clock, mut last) = (MatchClock::default(), 0.0);
        for step in 0..200 {
            let sent = f64::from(step) * 0.1;
            let now = 500.0 + sent + 0.04 * f64::from(step * 7 % 3);
            clock.handle_sample(now, sent);
            let shown = clock.read(now);
            assert!(shown >= last && (shown - (now - 500.04)).abs() < 0.05, "{shown} at {now}");
            last = shown;
        }
    }
}
