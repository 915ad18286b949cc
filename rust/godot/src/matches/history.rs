//! The last views, between which a game interpolates.

use std::collections::VecDeque;

use godot::prelude::*;

/// A view goes once the next one is this old, or when there are too many.
const KEPT_S: f64 = 1.0;
const MAX_VIEWS: usize = 128;

/// Each view with its match time, the oldest first.
#[derive(Default)]
pub struct History(VecDeque<(f64, VarDictionary)>);

impl History {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Records that the newest view was still current at that time, so that the next movement starts from there.
    pub fn hold_until(&mut self, time_s: f64) {
        if let Some((_, view)) = self.0.back().filter(|(last_s, _)| *last_s < time_s) {
            self.add(time_s, view.clone());
        }
    }

    /// A new authority may be a little behind the last one. Any later views of the last one are then dropped.
    pub fn add(&mut self, time_s: f64, view: VarDictionary) {
        while self.0.pop_back_if(|(other_s, _)| *other_s >= time_s).is_some() {}
        self.0.push_back((time_s, view));
        while self.0.len() > MAX_VIEWS || self.0.get(1).is_some_and(|(next_s, _)| *next_s < time_s - KEPT_S) {
            self.0.pop_front();
        }
    }

    /// The views on either side of that time. Past either end both are the same, but the last two go on for `ahead_s`
    /// with a weight over 1, so that one lost view stops nothing.
    pub fn sample(&self, time_s: f64, ahead_s: f64) -> VarDictionary {
        let time_s = self.0.back().map_or(time_s, |(last_s, _)| time_s.min(last_s + ahead_s));
        let next = self.0.partition_point(|(other_s, _)| *other_s <= time_s);
        let next = if ahead_s > 0.0 { next.min(self.0.len().saturating_sub(1)) } else { next };
        let view = |index: usize| self.0.get(index).or(self.0.back()).cloned().unwrap_or_default();
        let ((from_s, from), (to_s, to)) = (view(next.saturating_sub(1)), view(next));
        let weight = if to_s > from_s { (time_s - from_s) / (to_s - from_s) } else { 1.0 };
        vdict! { "from" => &from, "to" => &to, "weight" => weight }
    }
}
