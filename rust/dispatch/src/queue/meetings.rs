//! Keeps two accounts from feeding each other wins: each pair meets in only so many rated matches an hour.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use deltaplan_link::Time;

const PERIOD_S: f64 = 3600.0;
/// Past this many, the oldest meeting is forgotten early.
const MAX_MEETINGS: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Meetings {
    hasher: RandomState,
    /// By the hash of a pair.
    counts: HashMap<u64, u32>,
    by_age: VecDeque<(Time, u64)>,
}

impl Meetings {
    pub fn count(&self, one: &str, other: &str) -> u32 {
        self.counts.get(&self.pair(one, other)).copied().unwrap_or(0)
    }

    pub fn add(&mut self, now: Time, one: &str, other: &str) {
        let pair = self.pair(one, other);
        *self.counts.entry(pair).or_default() += 1;
        self.by_age.push_back((now, pair));
    }

    pub fn forget_old(&mut self, now: Time) {
        loop {
            let is_full = self.by_age.len() > MAX_MEETINGS;
            let Some((_, pair)) = self.by_age.pop_front_if(|(at, _)| is_full || *at + PERIOD_S <= now) else {
                return;
            };
            if self.counts.get_mut(&pair).is_some_and(|count| std::mem::replace(count, *count - 1) == 1) {
                self.counts.remove(&pair);
            }
        }
    }

    fn pair(&self, one: &str, other: &str) -> u64 {
        self.hasher.hash_one((one.min(other), one.max(other)))
    }
}
