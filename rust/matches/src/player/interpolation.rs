//! The match's clock as it reaches a game, and how far behind it the game draws so that a later view is always there.

use deltaplan_link::Time;

use crate::authority::clock::MatchClock;
use crate::authority::view_sender::VIEW_INTERVAL_S;
use crate::rules::Info;
use crate::worst_case::WorstCase;

/// Views that don't follow the ticks come at uneven times, and need at least this much more.
const UNEVEN_MARGIN_S: f64 = 0.05;
/// A view that is later than this is an outage, and says nothing of the link.
const MAX_LATENESS_S: f64 = 0.3;
/// A game that hasn't drawn for this long is taken to show the newest view.
const MAX_SAMPLE_AGE_S: f64 = 0.25;

#[derive(Default)]
pub(crate) struct Interpolation {
    clock: MatchClock,
    /// The newest match time that has come in this frame. Older ones have waited for the frame, and would mislead.
    arrived_s: Option<f64>,
    lateness: WorstCase,
    delay_s: f64,
    /// When the game last asked what to draw, and the match time that it got.
    sampled: Option<(Time, f64)>,
}

impl Interpolation {
    pub fn is_running(&self) -> bool {
        self.clock.is_running()
    }

    pub fn stop_at(&mut self, seconds: f64) {
        self.clock.stop_at(seconds);
        (self.arrived_s, self.sampled) = (None, None);
    }

    /// The authority has said that it is at this match time.
    pub fn handle_time(&mut self, now: Time, seconds: f64) {
        if self.is_running() {
            self.arrived_s = Some(seconds);
        } else {
            self.clock.handle_sample(now, seconds);
        }
    }

    /// Call it in every frame, after the packets.
    pub fn update(&mut self, now: Time, info: Option<&Info>) {
        if let Some(seconds) = self.arrived_s.take() {
            self.clock.handle_sample(now, seconds);
            self.lateness.add(now, (self.clock.read(now) - seconds).clamp(0.0, MAX_LATENESS_S));
        }
        let lateness_s = self.lateness.at(now).unwrap_or(0.0);
        self.delay_s = match info.and_then(Info::view_interval_s) {
            Some(interval_s) => interval_s + lateness_s,
            None => VIEW_INTERVAL_S + lateness_s.max(UNEVEN_MARGIN_S),
        };
    }

    pub fn match_time(&mut self, now: Time) -> f64 {
        self.clock.read(now)
    }

    pub fn sample_time(&mut self, now: Time, delay_s: Option<f64>) -> f64 {
        let seconds = self.clock.read(now) - delay_s.unwrap_or(self.delay_s);
        self.sampled.insert((now, seconds)).1
    }

    /// The match time on the screen, if the game draws between views.
    pub fn seen_s(&self, now: Time) -> Option<f64> {
        self.sampled.filter(|(at, _)| now < at + MAX_SAMPLE_AGE_S).map(|(_, seconds)| seconds)
    }
}
