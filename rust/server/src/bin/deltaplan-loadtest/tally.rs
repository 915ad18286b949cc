//! What all pilots have sent and heard, and the report made from it.

use std::fmt;

use deltaplan_protocol::Class;
use hdrhistogram::Histogram;
use serde::Serialize;

/// States that leave this late suggest that the load test, not the server, is at its limit.
const LATE_MS: f64 = 20.0;

pub struct Tally {
    /// How many pilots should get each state.
    receivers: u64,
    /// Its totals are counted as they happen. [`report`](Self::report) fills in the rest.
    pub counts: Report,
    delays_us: Histogram<u64>,
    send_lags_us: Histogram<u64>,
}

#[derive(Clone, Default, Serialize)]
pub struct Report {
    /// What the server agreed to.
    pub encoding: &'static str,
    pub sent: u64,
    /// States that were due, but whose connection was gone or blocked.
    unsent: u64,
    /// Each state counts once for each receiver, here and in `lost`.
    pub delivered: u64,
    pub lost: u64,
    /// Those of the lost that the server says it has thinned out.
    pub thinned: u64,
    /// Of all frames that the pilots read.
    pub bytes_received: u64,
    pub disconnected: usize,
    /// Pilots who began on the UDP lane, and were on the WebSocket when their last state was due.
    pub fallen_back: usize,
    first_failure: Option<String>,
    delay_p50_ms: f64,
    delay_p99_ms: f64,
    delay_max_ms: f64,
    send_lag_p99_ms: f64,
}

impl Tally {
    pub fn new(receivers: u64) -> Self {
        let histogram = || Histogram::new_with_max(3_600_000_000, 3).expect("the bounds are valid");
        Self { receivers, counts: Report::default(), delays_us: histogram(), send_lags_us: histogram() }
    }

    pub fn count_sent(&mut self, class: Class) {
        self.counts.sent += u64::from(matches!(class, Class::State { .. }));
    }

    pub fn count_send_lag(&mut self, lag_s: f64) {
        self.send_lags_us.saturating_record((lag_s * 1e6) as u64);
    }

    pub fn count_delivered(&mut self, delay_s: f64) {
        self.counts.delivered += 1;
        self.delays_us.saturating_record((delay_s * 1e6) as u64);
    }

    pub fn forget_delays(&mut self) {
        self.delays_us.reset();
        self.send_lags_us.reset();
    }

    pub fn count_disconnect(&mut self, cause: String) {
        self.counts.disconnected += 1;
        self.counts.first_failure.get_or_insert(cause);
    }

    pub fn is_complete(&self, planned: u64) -> bool {
        self.counts.sent == planned && self.counts.delivered >= planned * self.receivers
    }

    pub fn report(&self, planned: u64) -> Report {
        let milliseconds =
            |histogram: &Histogram<u64>, quantile| histogram.value_at_quantile(quantile) as f64 / 1e3;
        Report {
            unsent: planned - self.counts.sent,
            lost: (planned * self.receivers).saturating_sub(self.counts.delivered),
            delay_p50_ms: milliseconds(&self.delays_us, 0.5),
            delay_p99_ms: milliseconds(&self.delays_us, 0.99),
            delay_max_ms: milliseconds(&self.delays_us, 1.0),
            send_lag_p99_ms: milliseconds(&self.send_lags_us, 0.99),
            ..self.counts.clone()
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { sent, unsent, delivered, lost, thinned, disconnected, send_lag_p99_ms: lag, .. } = self;
        let Self { delay_p50_ms: p50, delay_p99_ms: p99, delay_max_ms: max, .. } = self;
        writeln!(out, "sent       {sent}\ndelivered  {delivered}\nlost       {lost}")?;
        let each = self.bytes_received as f64 / (*delivered).max(1) as f64;
        writeln!(out, "encoding   {}, {each:.0} bytes a state", self.encoding)?;
        writeln!(out, "delay      p50 {p50:.2} ms, p99 {p99:.2} ms, max {max:.2} ms")?;
        if *thinned > 0 {
            writeln!(
                out,
                "The server thinned out {thinned} states: its link or this machine's is too thin."
            )?;
        }
        if self.fallen_back > 0 {
            writeln!(out, "{} pilots fell back from UDP to the WebSocket.", self.fallen_back)?;
        }
        if let Some(cause) = &self.first_failure {
            writeln!(
                out,
                "{disconnected} connections ended, with {unsent} states unsent. The first: {cause}"
            )?;
        }
        if *lag > LATE_MS {
            writeln!(out, "States left up to {lag:.0} ms late (p99): this machine may be the limit.")?;
        }
        Ok(())
    }
}
