//! A worker: it runs the matches that a server leases to it, one turn at a time.

mod leased;
mod load;
mod opening;
mod running;

use std::collections::{BTreeMap, VecDeque};

use deltaplan_link::{Deadlines, Time};
use deltaplan_protocol::matches::order::Body;
use deltaplan_protocol::matches::{Offer, Order, Turn, WorkerReport};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::packet::VERSION;
use crate::rules::{Library, Seed};
use leased::Leased;
use load::Load;

pub const MAX_CAPACITY: u32 = 1000;
const REPORT_INTERVAL_S: f64 = 0.2;
/// A draining worker keeps a match for this long after its end, for its players to hear it and fetch the replay.
const LINGER_S: f64 = 5.0;
/// A draining worker waits this long for matches that it lost with its link, since no other may have their rules.
const RETURN_TIMEOUT_S: f64 = 120.0;

/// Its driver gives it each [`Order`], asks for the [`next_turn`](Self::next_turn), sends what
/// [`poll_report`](Self::poll_report) gives, and only then calls [`run_turn`](Self::run_turn). So the server always
/// knows whose rules are running.
pub struct Worker {
    library: Library,
    offer: Offer,
    is_offer_known: bool,
    matches: BTreeMap<i64, Leased>,
    /// When each match is due for a turn.
    schedule: Deadlines<i64>,
    /// The journal for the next lease.
    journal: Vec<u8>,
    /// When the matches in the offer's `last_ticks` were lost.
    lost_at: Time,
    turns: Vec<Turn>,
    load: Load,
    /// The match that the last report named as running, and when that report was sent.
    reported: (i64, Time),
    faults: VecDeque<String>,
    rng: StdRng,
}

impl Worker {
    pub fn new(capacity: u32, seed: [u8; 32]) -> Self {
        Self {
            library: Library::default(),
            offer: Offer { version: VERSION, capacity, ..Offer::default() },
            is_offer_known: false,
            matches: BTreeMap::new(),
            schedule: Deadlines::default(),
            journal: Vec::new(),
            lost_at: 0.0,
            turns: Vec::new(),
            load: Load::default(),
            reported: (0, f64::NEG_INFINITY),
            faults: VecDeque::new(),
            rng: StdRng::from_seed(seed),
        }
    }

    pub fn set_library(&mut self, library: Library) {
        self.offer.rules = library.versions();
        self.offer.modes = library.modes();
        self.is_offer_known = false;
        self.library = library;
    }

    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    pub fn drain(&mut self) {
        self.offer.is_draining = true;
        self.is_offer_known = false;
    }

    /// Whether the worker is draining and has nothing left to do.
    pub fn is_drained(&self, now: Time) -> bool {
        let is_over = |leased: &Leased| leased.ended_at().is_some_and(|at| now >= at + LINGER_S);
        let awaits_leases = !self.offer.last_ticks.is_empty() && now < self.lost_at + RETURN_TIMEOUT_S;
        self.offer.is_draining && !awaits_leases && self.matches.values().all(is_over)
    }

    /// Every lease ends with the link.
    pub fn handle_disconnect(&mut self, now: Time) {
        if !self.matches.is_empty() {
            let running =
                self.matches.iter().filter_map(|(key, leased)| Some((*key, leased.running_tick()?)));
            self.offer.last_ticks = running.collect();
            self.lost_at = now;
        }
        (self.matches, self.schedule, self.journal, self.turns, self.is_offer_known) = Default::default();
    }

    /// Queues the order. Rules run only in [`run_turn`](Self::run_turn).
    pub fn handle_order(&mut self, now: Time, Order { key, body }: Order) {
        let was_due_at = self.due_at(key);
        match body {
            Some(Body::Journal(piece)) => self.journal.extend(piece),
            Some(Body::Lease(lease)) => {
                self.offer.last_ticks.remove(&key);
                let (journal, seed) = (std::mem::take(&mut self.journal), Seed(self.rng.random()));
                self.matches.insert(key, Leased::new(now, lease, journal, seed));
            }
            Some(Body::Revocation(_)) => _ = self.matches.remove(&key),
            Some(order) => _ = self.matches.get_mut(&key).map(|leased| leased.push(now, order)),
            None => {}
        }
        self.schedule.replace(key, was_due_at, self.due_at(key));
    }

    /// The match that has waited longest, if any is due.
    pub fn next_turn(&self, now: Time) -> Option<i64> {
        self.schedule.due(now).next()
    }

    pub fn next_deadline(&self) -> Time {
        let report_at = self.reported.1 + REPORT_INTERVAL_S;
        self.schedule.first().map_or(report_at, |due_at| due_at.min(report_at))
    }

    pub fn poll_report(&mut self, now: Time, next_turn: Option<i64>) -> Option<WorkerReport> {
        let (running, (known, reported_at)) = (next_turn.unwrap_or(0), self.reported);
        let has_news = running != known || !self.turns.is_empty() || !self.is_offer_known;
        (has_news || now >= reported_at + REPORT_INTERVAL_S).then(|| {
            let offer = (!std::mem::replace(&mut self.is_offer_known, true)).then(|| self.offer.clone());
            self.reported = (running, now);
            let step = self.matches.get(&running).map_or(0, Leased::next_step);
            let count_matches = || self.matches.values().filter(|leased| leased.ended_at().is_none()).count();
            self.load.review(now, self.offer.capacity, count_matches);
            WorkerReport {
                offer,
                running,
                step,
                turns: std::mem::take(&mut self.turns),
                limit: self.load.limit(),
            }
        })
    }

    /// It takes a clock, because it reports how long the turn took.
    pub fn run_turn(&mut self, key: i64, clock: impl Fn() -> Time) {
        let Some(leased) = self.matches.get_mut(&key) else { return };
        let was_due_at = leased.due_at;
        match leased.run(&self.library, clock, &mut self.faults) {
            Ok(turn) => {
                self.load.add_turn(turn.seconds, (turn.ticks > 0).then_some(turn.lag_s));
                self.turns.push(Turn { key, ..turn });
            }
            Err(failure) => {
                self.faults.push_back(format!("a match can't go on: {failure}"));
                self.turns.push(Turn { key, epoch: leased.epoch, failure, ..Turn::default() });
                self.matches.remove(&key);
            }
        }
        self.schedule.replace(key, Some(was_due_at), self.due_at(key));
    }

    /// The next error message for the author of the rules.
    pub fn poll_fault(&mut self) -> Option<String> {
        self.faults.pop_front()
    }

    fn due_at(&self, key: i64) -> Option<Time> {
        self.matches.get(&key).map(|leased| leased.due_at)
    }
}
