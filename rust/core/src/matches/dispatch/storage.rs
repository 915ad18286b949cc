//! The jobs that wait for the database. All that gather during one transaction share the next.
//!
//! A match has one write and one claim here at a time, and no request adds a job while the database is down.

use std::collections::VecDeque;
use std::sync::Arc;

use super::job::Job;
use crate::time::Time;

/// The database counts as down while a job has waited this long.
const PATIENCE_S: f64 = 2.0;
const TOUCH_INTERVAL_S: f64 = 5.0;
/// After an outage, other servers get this long to show that their matches aren't lost.
const SWEEP_DELAY_S: f64 = 30.0;
const MAX_BATCH_JOBS: usize = 256;

/// The zone that a job is for, and who gets a verdict once it is done.
#[derive(Clone)]
pub(super) struct Asker {
    pub code: String,
    pub id: String,
    pub nonce: u32,
}

pub(super) struct Queued {
    pub job: Arc<Job>,
    pub since: Time,
    pub asker: Option<Asker>,
}

pub(super) struct Storage {
    jobs: VecDeque<Queued>,
    /// How many of the first the database is working on.
    under_way: usize,
    is_down: bool,
    up_since: Time,
    next_touch_at: Time,
}

impl Storage {
    pub fn new(now: Time) -> Self {
        Self { jobs: VecDeque::new(), under_way: 0, is_down: false, up_since: now, next_touch_at: now }
    }

    pub fn is_down(&self) -> bool {
        self.is_down
    }

    /// For how long the database has been working.
    pub fn uptime_s(&self, now: Time) -> f64 {
        if self.is_down { 0.0 } else { now - self.up_since }
    }

    pub fn lag_s(&self, now: Time) -> f64 {
        self.jobs.front().map_or(0.0, |oldest| now - oldest.since)
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn push(&mut self, now: Time, job: Job, asker: Option<Asker>) {
        self.jobs.push_back(Queued { job: Arc::new(job), since: now, asker });
    }

    /// Returns whether the database has gone down or come back.
    pub fn review(&mut self, now: Time) -> bool {
        let is_down = self.lag_s(now) >= PATIENCE_S;
        let has_changed = std::mem::replace(&mut self.is_down, is_down) != is_down;
        self.up_since = if has_changed { now } else { self.up_since };
        if now >= self.next_touch_at && !is_down {
            self.next_touch_at = now + TOUCH_INTERVAL_S;
            self.push(now, Job::Touch { sweeps: self.uptime_s(now) >= SWEEP_DELAY_S }, None);
        }
        has_changed
    }

    pub fn poll_batch(&mut self) -> Option<Vec<Arc<Job>>> {
        (self.under_way == 0 && !self.jobs.is_empty()).then(|| {
            self.under_way = self.jobs.len().min(MAX_BATCH_JOBS);
            self.jobs.range(..self.under_way).map(|queued| queued.job.clone()).collect()
        })
    }

    pub fn finish_batch(&mut self) -> Vec<Queued> {
        self.jobs.drain(..std::mem::take(&mut self.under_way)).collect()
    }
}
