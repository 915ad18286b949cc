//! How much a link carries, judged by the time that marks take to cross it.
//!
//! Marks that arrive later and later stand in a growing queue. The link is busy all that time, so the bytes that
//! arrive show its capacity. The rate is then cut below that, so that the queue drains, and grows until the
//! queue comes back. Only the trip one way is used, so a jam in the other direction changes nothing.

use crate::time::{RecentLeast, Time};

/// Bytes a second that always go out. One pilot's binary states take less than half of it.
pub(super) const MIN_RATE: f64 = 1000.0;
/// A mark is late if it took this much longer than the quickest of late.
const LATE_S: f64 = 0.08;
/// The time that a frame of this size takes on the link doesn't count as late.
const LARGE_BYTES: usize = 2000;
/// A queue is believed after this many late marks in a row, over this long. Those that follow a stall or a lost
/// packet arrive all at once.
const PROOF: (u32, f64) = (3, 0.3);
/// A queue that has stayed level for this long no longer counts.
const LEVEL_S: f64 = 1.5;
/// The share of the capacity that is used after a cut. A longer queue gets the deeper cut.
const CUT: (f64, f64) = (0.5, 0.85);
/// How much the rate's growth in a second speeds up with each second since a cut, and its limit.
const GROWTH: (f64, f64) = (0.05, 1.0);
/// That growth is for this rate. A lower one grows by a larger share, so that links which share a host's uplink
/// come to equal rates.
const USUAL_RATE: f64 = 16_000.0;
/// The rate grows only up to this many times what is sent, since nothing is known of the link beyond that.
const HEADROOM: f64 = 3.0;
/// The limit is lifted once it has been far above what is sent for this long.
const FORGET_S: f64 = 20.0;

/// A mark that has been confirmed.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub sent_at: Time,
    /// On the reader's clock.
    pub arrived_at: f64,
    /// All bytes written before the mark.
    pub bytes: u64,
    /// Those of the last frame among them.
    pub frame_bytes: usize,
}

/// Late marks in a row, from the one that waited least.
struct LateRun {
    first: Arrival,
    queued_s: f64,
    marks: u32,
}

struct Limit {
    rate: f64,
    cut_at: Time,
    /// When more than half of the rate was last used.
    needed_at: Time,
}

#[derive(Default)]
pub(super) struct Bandwidth {
    /// Of trips one way, each of which includes the offset between the two clocks.
    trip: RecentLeast,
    last: Option<Arrival>,
    late_run: Option<LateRun>,
    /// Since when late marks have waited about this long.
    level: Option<(Time, f64)>,
    limit: Option<Limit>,
}

impl Bandwidth {
    /// In bytes a second. `None` while the link carries all that it is given.
    pub fn rate(&self) -> Option<f64> {
        self.limit.as_ref().map(|limit| limit.rate)
    }

    pub fn handle_arrival(&mut self, now: Time, arrival: Arrival) {
        let trip = arrival.arrived_at - arrival.sent_at;
        let queued_s = trip - self.trip.add(now, trip);
        let last = self.last.replace(arrival);
        // A fragment alone can take that long to cross a thin link, and then the rate would never grow again.
        let own_s = self
            .rate()
            .filter(|_| arrival.frame_bytes >= LARGE_BYTES)
            .map_or(0.0, |rate| arrival.frame_bytes as f64 / rate);
        if queued_s - own_s > LATE_S {
            self.review_level(now, queued_s);
            return self.handle_late(now, arrival, queued_s);
        }
        (self.late_run, self.level) = (None, None);
        if let Some(last) = last {
            self.grow(now, arrival.sent_at - last.sent_at, (arrival.bytes - last.bytes) as f64);
        }
    }

    /// A queue that doesn't grow is somebody else's, and sending less wouldn't shorten it.
    fn handle_late(&mut self, now: Time, arrival: Arrival, queued_s: f64) {
        let run = self.late_run.take().filter(|run| run.queued_s <= queued_s);
        let mut run = run.unwrap_or(LateRun { first: arrival, queued_s, marks: 0 });
        run.marks += 1;
        let span_s = arrival.arrived_at - run.first.arrived_at;
        if run.marks < PROOF.0 || span_s < PROOF.1 || queued_s < run.queued_s + LATE_S {
            self.late_run = Some(run);
            return;
        }
        let capacity = (arrival.bytes - run.first.bytes) as f64 / span_s;
        let rate = (capacity * (1.0 - queued_s).clamp(CUT.0, CUT.1)).max(MIN_RATE);
        let rate = self.rate().map_or(rate, |old| old.min(rate));
        self.limit = Some(Limit { rate, cut_at: now, needed_at: now });
    }

    /// A delay that stays level at the lowest rate is the route's own, and must not keep the rate from growing.
    fn review_level(&mut self, now: Time, queued_s: f64) {
        let level =
            self.level.filter(|(_, level_s)| (queued_s - level_s).abs() < LATE_S).unwrap_or((now, queued_s));
        self.level = Some(level).filter(|_| self.rate() == Some(MIN_RATE));
        if self.level.take_if(|(since, _)| now - *since > LEVEL_S).is_some() {
            self.trip = RecentLeast::default();
        }
    }

    /// `bytes` were sent in `span_s`, and arrived in time.
    fn grow(&mut self, now: Time, span_s: f64, bytes: f64) {
        let Some(limit) = &mut self.limit else { return };
        let allowed = limit.rate * span_s;
        if bytes * HEADROOM > allowed {
            let per_second = (GROWTH.0 * (now - limit.cut_at)).min(GROWTH.1);
            limit.rate += (limit.rate * USUAL_RATE).sqrt() * per_second * span_s.min(1.0);
        }
        if bytes * 2.0 > allowed {
            limit.needed_at = now;
        }
        self.limit.take_if(|limit| now - limit.needed_at > FORGET_S);
    }
}
