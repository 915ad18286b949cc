//! The database of matches, on a thread of its own so that the relay never waits for it.

mod jobs;
mod location;
pub mod results;
mod schema;
#[cfg(test)]
mod tests;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, mpsc as blocking};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use deltaplan_core::matches::dispatch::{Job, Outcome};
use futures_util::FutureExt;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

pub use location::Location;

use jobs::Writer;

/// For a connection, a transaction or a query. After that the connection may be dead, and is dropped.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);

pub struct Settings {
    pub location: Location,
    pub season: String,
    pub keeps_journals: Duration,
}

pub struct Database {
    /// It holds one batch at most, because the dispatcher waits for each one's outcomes.
    batches: mpsc::UnboundedSender<Vec<Arc<Job>>>,
    readers: AnyPool,
    runtime: Handle,
}

impl Database {
    /// A database that is only away or full doesn't keep the server from starting. `deliver` gets each batch's outcomes.
    pub fn open(settings: Settings, deliver: impl Fn(Vec<Outcome>) + Send + 'static) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let Settings { location, season, keeps_journals } = settings;
        let ((batches, queue), (started, start)) = (mpsc::unbounded_channel(), blocking::channel());
        let readers = runtime.block_on(async { location.readers() });
        let database = Self { batches, readers: readers.clone(), runtime: runtime.handle().clone() };
        let id = i64::from_le_bytes(
            *deltaplan_transport::random_seed().first_chunk().expect("a seed has 32 bytes"),
        );
        let work = async move || {
            let connection = match connect(&location).await {
                Err(cause) if !location.may_pass(&cause) => {
                    return drop(started.send(Err(anyhow!("cannot use the database {location}: {cause}"))));
                }
                connection => connection.ok(),
            };
            info!(database = location.to_string(), season, "matches run on workers");
            _ = started.send(Ok(()));
            tokio::spawn(purge(readers, keeps_journals));
            write(&location, &Writer { id, season }, connection, queue, deliver).await;
        };
        std::thread::Builder::new()
            .name("deltaplan-db".to_owned())
            .spawn(move || runtime.block_on(work()))?;
        start.recv().context("the database's thread has ended")?.map(|()| database)
    }

    pub fn submit(&self, batch: Vec<Arc<Job>>) {
        _ = self.batches.send(batch);
    }

    /// Runs a query on the database's thread.
    pub fn read<
        T: Send + 'static,
        F: Future<Output = sqlx::Result<T>> + Send,
        Q: FnOnce(PoolConnection<Any>) -> F + Send + 'static,
    >(
        &self,
        query: Q,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F, Q> {
        let readers = self.readers.clone();
        let task = self
            .runtime
            .spawn(async move { timeout(PATIENCE, async { query(readers.acquire().await?).await }).await });
        async { Ok(task.await???) }
    }
}

async fn connect(location: &Location) -> Result<AnyConnection> {
    timeout(PATIENCE, location.connect()).await?
}

/// Does each batch, however many attempts that takes.
async fn write(
    location: &Location,
    writer: &Writer,
    mut connection: Option<AnyConnection>,
    mut queue: mpsc::UnboundedReceiver<Vec<Arc<Job>>>,
    deliver: impl Fn(Vec<Outcome>),
) {
    let mut last_refusal = String::new();
    while let Some(batch) = queue.recv().await {
        let mut outcomes = Vec::new();
        if batch.len() > 1 {
            outcomes = commit(location, writer, &mut connection, &batch).await.unwrap_or_default();
        }
        // If the batch was refused, each job gets a transaction of its own, so that only the faulty one fails.
        for job in batch[outcomes.len()..].chunks(1) {
            match commit(location, writer, &mut connection, job).await {
                Ok(outcome) => outcomes.extend(outcome),
                Err(cause) => {
                    if std::mem::replace(&mut last_refusal, cause) != last_refusal {
                        error!(
                            cause = last_refusal,
                            "the database refuses a job: the others go on without it"
                        );
                    }
                    outcomes.push(Outcome::Failed);
                }
            }
        }
        deliver(outcomes);
    }
}

/// Waits out any fault of the database as a whole. The error is the cause with which it refuses these jobs.
async fn commit(
    location: &Location,
    writer: &Writer,
    connection: &mut Option<AnyConnection>,
    jobs: &[Arc<Job>],
) -> Result<Vec<Outcome>, String> {
    let mut attempt = async || {
        let mut open = if let Some(open) = connection.take() { open } else { connect(location).await? };
        let commit = AssertUnwindSafe(writer.commit(&mut open, unix_ms(), jobs)).catch_unwind();
        let outcome = match timeout(PATIENCE, commit).await? {
            Ok(Ok(outcomes)) => Ok(outcomes),
            Ok(Err(error)) if location.is_refusal(&error) => Err(error.to_string()),
            Ok(Err(error)) => return Err(error.into()),
            Err(_) => Err("the job has caused a panic".to_owned()),
        };
        *connection = Some(open);
        anyhow::Ok(outcome)
    };
    let mut last_cause = String::new();
    loop {
        match attempt().await.map_err(|cause| cause.to_string()) {
            Ok(outcome) => return outcome,
            Err(cause) if cause != last_cause => {
                error!(cause, "the database takes no writes");
                last_cause = cause;
            }
            Err(_) => {}
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn purge(readers: AnyPool, kept: Duration) {
    loop {
        sleep(kept.min(PURGE_INTERVAL)).await;
        let kept_ms = kept.as_millis().try_into().unwrap_or(i64::MAX);
        let purged = async { results::purge(&mut *readers.acquire().await?, unix_ms(), kept_ms).await };
        if let Err(cause) = purged.await {
            warn!(cause = cause.to_string(), "old journals could not be deleted");
        }
    }
}

fn unix_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}
