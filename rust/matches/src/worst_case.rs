//! Follows a delay that varies, by the value that nearly all of its recent samples stay under.

use std::collections::VecDeque;

use deltaplan_link::{Slew, Time};

const SAMPLES: usize = 60;
/// One sample in this many may lie above the estimate, so that a single hiccup doesn't raise it.
const OUTLIER_RATIO: usize = 20;
/// Until there are this many samples the estimate jumps, and afterwards if it is this far off.
const FIRST_SAMPLES: usize = 4;
const MAX_ERROR_S: f64 = 0.25;
/// A clock that follows the estimate runs faster or slower by this share at most.
const SLEW: f64 = 0.05;

#[derive(Default)]
pub(crate) struct WorstCase {
    samples: VecDeque<f64>,
    estimate: Option<Slew>,
}

impl WorstCase {
    /// `None` before the first sample.
    pub fn at(&self, now: Time) -> Option<f64> {
        self.estimate.map(|estimate| estimate.at(now))
    }

    pub fn add(&mut self, now: Time, seconds: f64) {
        self.samples.push_back(seconds);
        self.samples.drain(..self.samples.len().saturating_sub(SAMPLES));
        let mut sorted = Vec::from_iter(self.samples.iter().copied());
        sorted.sort_by(|one, other| other.total_cmp(one));
        let target = sorted[sorted.len() / OUTLIER_RATIO];
        match &mut self.estimate {
            Some(it) if sorted.len() > FIRST_SAMPLES && (it.at(now) - target).abs() < MAX_ERROR_S => {
                it.steer(now, target, SLEW)
            }
            _ => self.estimate = Some(Slew::resting_at(target)),
        }
    }
}
