//! What all end-to-end runs have in common.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

/// Of each player's link, each way.
pub const DELAY: Duration = Duration::from_millis(75);
pub const JITTER: Duration = Duration::from_millis(50);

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
