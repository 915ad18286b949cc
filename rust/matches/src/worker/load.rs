//! Decides how many matches a worker takes while those that it has are too much for it.

use deltaplan_link::Time;

const PERIOD_S: f64 = 2.0;
/// One slow period may be a hiccup of the machine's.
const PERIODS_IN_ROW: u32 = 2;
/// Past this share of its time in turns a worker is overloaded, and below the second it takes more again.
const MAX_BUSY: f64 = 0.85;
const CALM_BUSY: f64 = 0.7;
/// It is also overloaded if half of its turns with a tick end this late, as when another process has its core.
const LATE_S: f64 = 0.1;

#[derive(Default)]
pub(super) struct Load {
    since: Option<Time>,
    busy_s: f64,
    ticking_turns: u32,
    late_turns: u32,
    overloaded_periods: u32,
    limit: Option<u32>,
}

impl Load {
    /// `None` unless it is below the worker's capacity.
    pub fn limit(&self) -> Option<u32> {
        self.limit
    }

    /// `lag_s` is `None` for a turn with no tick.
    pub fn add_turn(&mut self, seconds: f64, lag_s: Option<f64>) {
        self.busy_s += seconds;
        self.ticking_turns += u32::from(lag_s.is_some());
        self.late_turns += u32::from(lag_s > Some(LATE_S));
    }

    /// `count_matches` gives the lobbies and matches that haven't ended.
    pub fn review(&mut self, now: Time, capacity: u32, count_matches: impl FnOnce() -> usize) {
        let period_s = now - *self.since.get_or_insert(now);
        if period_s < PERIOD_S {
            return;
        }
        let (busy, is_late) = (self.busy_s / period_s, 2 * self.late_turns > self.ticking_turns);
        let overloaded_periods = if busy > MAX_BUSY || is_late { self.overloaded_periods + 1 } else { 0 };
        let limit = match self.limit {
            _ if overloaded_periods >= PERIODS_IN_ROW => Some((count_matches() as u32 * 9 / 10).max(1)),
            Some(limit) if overloaded_periods == 0 && busy < CALM_BUSY => Some(limit + limit / 8 + 1),
            limit => limit,
        };
        let limit = limit.filter(|limit| *limit < capacity);
        *self = Self { since: Some(now), overloaded_periods, limit, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each period has the share of the time that went into turns, and their lag. Gives the limit after each.
    fn limits(periods: &[(f64, f64)]) -> Vec<Option<u32>> {
        let mut load = Load::default();
        load.review(0.0, 24, || 20);
        let limit_after = |((busy, lag_s), number): (&(f64, f64), u32)| {
            load.add_turn(busy * PERIOD_S, Some(*lag_s));
            load.review(f64::from(number) * PERIOD_S, 24, || 20);
            load.limit()
        };
        periods.iter().zip(1..).map(limit_after).collect()
    }

    #[test]
    fn a_lasting_overload_lowers_the_limit_and_calm_raises_it_again() {
        let (full, warm, calm) = ((0.95, 0.0), (0.8, 0.0), (0.3, 0.0));
        assert_eq!(limits(&[full, calm, full, calm]), [None; 4]);
        assert_eq!(limits(&[full, full, warm, calm, calm]), [None, Some(18), Some(18), Some(21), None]);
    }

    #[test]
    fn late_ticks_count_although_the_turns_are_short() {
        assert_eq!(limits(&[(0.2, 0.3); 2]), [None, Some(18)]);
    }
}
