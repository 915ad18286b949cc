//! The database of matches, on a thread of its own so that the relay never waits for it.

mod backfill;
mod connection;
pub mod directory;
mod error;
mod jobs;
mod journals;
mod location;
mod names;
pub mod placings;
mod plan;
mod pool;
mod postgres;
mod purge;
pub mod ratings;
mod reservations;
pub mod results;
pub mod sanctions;
mod schema;
mod sqlite;
pub mod standings;
mod statement;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::{Arc, Mutex, PoisonError, mpsc as blocking};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow};
use deltaplan_dispatch::{Job, Outcome};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::{info, warn};

pub use error::Result;
pub use location::Location;
pub use pool::Pool;

use error::{Error, Kind, Repeats};
use jobs::Planner;
use writer::Writer;

const PURGE_INTERVAL: Duration = Duration::from_secs(60);

pub struct Settings {
    pub location: Location,
    pub season: String,
    pub keeps_journals: Duration,
}

pub struct Database {
    /// It holds one batch at most, because the dispatcher waits for each one's outcomes.
    batches: mpsc::UnboundedSender<Vec<Arc<Job>>>,
    pool: Arc<Pool>,
    failed_reads: Mutex<Repeats>,
    runtime: Handle,
}

impl Database {
    /// A database that is only away or full doesn't keep the server from starting. `deliver` gets each batch's outcomes.
    pub fn open(settings: Settings, deliver: impl Fn(Vec<Outcome>) + Send + 'static) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let Settings { location, season, keeps_journals } = settings;
        let ((batches, mut queue), (started, start)) = (mpsc::unbounded_channel(), blocking::channel());
        let pool = Arc::new(Pool::new(location.clone()));
        let handle = runtime.handle().clone();
        let database = Self { batches, pool: pool.clone(), failed_reads: Mutex::default(), runtime: handle };
        let id = i64::from_le_bytes(
            *deltaplan_transport::random_seed().first_chunk().expect("a seed has 32 bytes"),
        );
        let work = async move || {
            let mut writer = Writer::new(location.clone(), Planner { id, season: season.clone() });
            if let Some(cause) = writer.connect().await.err().filter(|cause| !cause.is_transient()) {
                return drop(started.send(Err(anyhow!("cannot use the database {location}: {cause}"))));
            }
            info!(database = location.to_string(), season, "matches run on workers");
            _ = started.send(Ok(()));
            tokio::spawn(keep_purging(pool, keeps_journals));
            while let Some(batch) = queue.recv().await {
                deliver(writer.commit(unix_ms, &batch).await);
            }
        };
        std::thread::Builder::new()
            .name("deltaplan-db".to_owned())
            .spawn(move || runtime.block_on(work()))?;
        start.recv().context("the database's thread has ended")?.map(|()| database)
    }

    pub fn submit(&self, batch: Vec<Arc<Job>>) {
        _ = self.batches.send(batch);
    }

    /// Runs a query on the database's thread, and logs its failure.
    pub async fn read<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        query: impl FnOnce(Arc<Pool>) -> F,
    ) -> Result<T> {
        self.run(query).await.inspect_err(|error| {
            if self.failed_reads.lock().unwrap_or_else(PoisonError::into_inner).should_log(error) {
                warn!(cause = error.to_string(), "a read of the database has failed");
            }
        })
    }

    /// The same with no log, for what is repeated whether or not the database is down.
    pub async fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        query: impl FnOnce(Arc<Pool>) -> F,
    ) -> Result<T> {
        let task = self.runtime.spawn(query(self.pool.clone()));
        task.await.unwrap_or_else(|panic| Err(Error::new(Kind::Refused, panic)))
    }

    /// The same for a thread that may wait.
    pub fn wait_for<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        query: impl FnOnce(Arc<Pool>) -> F,
    ) -> Result<T> {
        self.runtime.block_on(self.run(query))
    }
}

async fn keep_purging(pool: Arc<Pool>, kept: Duration) {
    loop {
        sleep(kept.min(PURGE_INTERVAL)).await;
        let kept_ms = kept.as_millis().try_into().unwrap_or(i64::MAX);
        if let Err(cause) = purge::purge(&pool, unix_ms(), kept_ms).await {
            warn!(cause = cause.to_string(), "old journals could not be deleted");
        }
    }
}

pub fn unix_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}
