//! What `/metrics` says about matches.

use std::collections::BTreeSet;
use std::sync::Mutex;

use deltaplan_dispatch::{Event, LOSS_CAUSES, Totals};
use prometheus::core::Collector;
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry, Result, TextEncoder,
};

const WORK_BOUNDS_S: &[f64] =
    &[0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.015, 0.02, 0.033, 0.05, 0.1, 0.25, 1.0];
const WAIT_BOUNDS_S: &[f64] = &[0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 5.0, 15.0, 60.0];
const QUEUE_BOUNDS_S: &[f64] = &[0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 300.0, 600.0];
/// Rules choose their own reasons. Any past this many are counted as `other`.
const MAX_REASONS: usize = 64;

pub struct Metrics {
    registry: Registry,
    tick: Histogram,
    tick_lag: Histogram,
    checkpoint: Histogram,
    save: Histogram,
    recovery: Histogram,
    result_delay: Histogram,
    queue_wait: Histogram,
    no_shows: IntCounter,
    refused_commands: IntCounterVec,
    reasons: Mutex<BTreeSet<String>>,
    results: IntCounterVec,
    lost_workers: IntCounterVec,
    stale_writes: IntCounter,
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: Result<C>) -> Result<C> {
    collector.and_then(|collector| registry.register(Box::new(collector.clone())).map(|()| collector))
}

fn new_registry() -> Result<Registry> {
    Registry::new_custom(Some("deltaplan".to_owned()), None)
}

/// The dispatcher keeps these numbers, so the gauges are made for each request.
fn gauges(totals: Totals) -> Result<Registry> {
    let Totals { workers, draining_workers, lobbies, running, waiting, .. } = totals;
    let registry = new_registry()?;
    let by_state = |name, help, counts: &[(&str, usize)]| {
        let gauges = add(&registry, GaugeVec::new(Opts::new(name, help), &["state"]))?;
        counts.iter().for_each(|(state, count)| gauges.with_label_values(&[state]).set(*count as f64));
        Result::Ok(())
    };
    let matches = [("lobby", lobbies), ("running", running), ("waiting", waiting)];
    by_state("matches", "Lobbies and matches that have not ended.", &matches)?;
    let workers = [("active", workers - draining_workers), ("draining", draining_workers)];
    by_state("workers", "Connected workers.", &workers)?;
    let gauge = |name, help| add(&registry, Gauge::new(name, help));
    gauge("worker_capacity", "The matches that the active workers take in all.")?.set(totals.capacity as f64);
    let help = "The longest that a match has been waiting for a worker or for its result to be saved.";
    gauge("match_wait_seconds", help)?.set(totals.longest_wait_s);
    let help = "The age of the oldest write that is not committed.";
    gauge("database_lag_seconds", help)?.set(totals.storage_lag_s);
    let help = "Jobs that the database has refused, and that are tried again.";
    gauge("set_aside_jobs", help)?.set(totals.set_aside as f64);
    for (name, help, value) in [
        (
            "overloaded_workers",
            "Workers that take less than their capacity.",
            totals.overloaded_workers as f64,
        ),
        ("queued_players", "Players who wait for a match.", totals.queued as f64),
        (
            "longest_queue_wait_seconds",
            "The longest that one of them has been waiting.",
            totals.longest_search_s,
        ),
        (
            "match_idle_seconds",
            "The longest that the state of a running match has stayed the same.",
            totals.longest_idle_s,
        ),
        (
            "match_memory_bytes",
            "The states and journals of all matches on workers.",
            totals.memory_bytes as f64,
        ),
        ("largest_match_memory_bytes", "The same for the largest match.", totals.most_memory_bytes as f64),
    ] {
        gauge(name, help)?.set(value);
    }
    Ok(registry)
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = new_registry()?;
        let histogram = |name, help, bounds: &[f64]| {
            add(&registry, Histogram::with_opts(HistogramOpts::new(name, help).buckets(bounds.to_vec())))
        };
        let work = |name, help| histogram(name, help, WORK_BOUNDS_S);
        let wait = |name, help| histogram(name, help, WAIT_BOUNDS_S);
        // A series that starts at 0 lets an alert see the first count as an increase.
        let counters = |name, help, label, values: &[&str]| {
            let counters = add(&registry, IntCounterVec::new(Opts::new(name, help), &[label]))?;
            values.iter().for_each(|value| _ = counters.with_label_values(&[value]));
            Result::Ok(counters)
        };
        Ok(Self {
            tick: work("tick_seconds", "A worker's time for one tick, with its commands and views.")?,
            tick_lag: work("tick_lag_seconds", "Time from when a tick was due until it was done.")?,
            checkpoint: work("checkpoint_seconds", "A worker's time for a turn that takes a checkpoint.")?,
            save: wait("save_seconds", "Time from a journal's new records to their commit.")?,
            recovery: wait("recovery_seconds", "Time from giving a worker up until a match has its next.")?,
            result_delay: wait(
                "result_delay_seconds",
                "Time from a match's end to the commit of its result.",
            )?,
            queue_wait: histogram(
                "queue_wait_seconds",
                "Time from a search's start to its match.",
                QUEUE_BOUNDS_S,
            )?,
            no_shows: add(
                &registry,
                IntCounter::new("no_shows_total", "Players who did not come to their match."),
            )?,
            refused_commands: counters(
                "refused_commands_total",
                "Commands that were rejected.",
                "reason",
                &["SCRIPT_ERROR", "other"],
            )?,
            reasons: Mutex::default(),
            results: counters(
                "results_total",
                "Results that were written.",
                "kind",
                &["ranked", "unranked", "abandoned", "aborted"],
            )?,
            lost_workers: counters(
                "lost_workers_total",
                "Workers that were lost with matches.",
                "cause",
                &LOSS_CAUSES,
            )?,
            stale_writes: add(
                &registry,
                IntCounter::new("stale_writes_total", "Writes under a lease that had ended."),
            )?,
            registry,
        })
    }

    pub fn count(&self, event: &Event) {
        match event {
            Event::Turn(turn) => {
                // A turn runs a quarter of a second's ticks at most.
                for _ in 0..turn.ticks.min(64) {
                    self.tick.observe(turn.seconds / f64::from(turn.ticks));
                    self.tick_lag.observe(turn.lag_s);
                }
                turn.has_checkpoint.then(|| self.checkpoint.observe(turn.seconds));
                turn.refusals.iter().for_each(|reason| self.count_refusal(reason));
            }
            Event::Saved { seconds } => self.save.observe(*seconds),
            Event::Recovered { seconds } => self.recovery.observe(*seconds),
            Event::Ended { outcome, is_ranked, seconds, .. } => {
                let kind = match &**outcome {
                    _ if *is_ranked => "ranked",
                    kind @ ("abandoned" | "aborted") => kind,
                    _ => "unranked",
                };
                self.results.with_label_values(&[kind]).inc();
                self.result_delay.observe(*seconds);
            }
            Event::WorkerLost { cause, matches: 1.., .. } => {
                self.lost_workers.with_label_values(&[cause]).inc()
            }
            Event::StaleWrite => self.stale_writes.inc(),
            Event::Matched { seconds } => self.queue_wait.observe(*seconds),
            Event::NoShow { players } => self.no_shows.inc_by(*players as u64),
            _ => {}
        }
    }

    pub fn render(&self, totals: Totals) -> String {
        let mut families = gauges(totals).expect("their names are valid").gather();
        families.extend(self.registry.gather());
        families.sort_by(|a, b| a.name().cmp(b.name()));
        TextEncoder::new().encode_to_string(&families).expect("every family has a name and a metric")
    }

    fn count_refusal(&self, reason: &str) {
        let mut reasons = self.reasons.lock().expect("nothing here panics");
        let has_label =
            reasons.contains(reason) || (reasons.len() < MAX_REASONS && reasons.insert(reason.to_owned()));
        self.refused_commands.with_label_values(&[if has_label { reason } else { "other" }]).inc();
    }
}
