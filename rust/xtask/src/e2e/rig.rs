//! What all end-to-end runs have in common.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use deltaplan_testkit::Host;
use deltaplan_testkit::lossy_lan::{Conditions, Jack, LossyLan};

/// Between any two machines, each way.
pub const DELAY: Duration = Duration::from_millis(75);
pub const JITTER: Duration = Duration::from_millis(50);

pub fn slow_hosts<const N: usize>() -> Result<[(Host, Arc<Jack>); N]> {
    LossyLan::new(0, Conditions { round_trip: 2 * DELAY, jitter: JITTER, loss: 0.0 })?.add_hosts()
}

/// Plays two runs at once, and reports every failure.
pub fn side_by_side<T: Send>(runs: [T; 2], play: impl Fn(T) -> Result<()> + Sync) -> Result<()> {
    let outcomes = thread::scope(|scope| {
        runs.map(|run| scope.spawn(|| play(run))).map(|run| run.join().expect("a run panicked"))
    });
    let failures: Vec<_> =
        outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}
