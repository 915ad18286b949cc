//! The one monotonic clock that every state machine in the process runs on.
//!
//! It counts the time that a laptop sleeps, which the standard library's doesn't on Linux and macOS.
//! So a game wakes with the right zone time, and knows that its connections are long dead.

use std::sync::OnceLock;
use std::time::SystemTime;

use boot_time::Instant;
use deltaplan_link::Time;

/// A moment, and what the clock read then.
static ANCHOR: OnceLock<(Instant, Time)> = OnceLock::new();

/// Makes the clock read `now`, to agree with an engine's. Only a call before any reading counts.
pub fn start_at(now: Time) {
    ANCHOR.get_or_init(|| (Instant::now(), now));
}

pub fn now() -> Time {
    let (instant, reading) = ANCHOR.get_or_init(|| (Instant::now(), 0.0));
    reading + instant.elapsed().as_secs_f64()
}

/// The Unix time at which this clock read 0.
pub fn unix_origin() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() - now()
}

/// Sleeps until `deadline`, or for ever without one.
#[cfg(feature = "native")]
pub async fn sleep_until(deadline: Option<Time>) {
    match deadline
        .and_then(|deadline| std::time::Duration::try_from_secs_f64((deadline - now()).max(0.0)).ok())
    {
        Some(wait) => tokio::time::sleep(wait).await,
        None => std::future::pending().await,
    }
}
