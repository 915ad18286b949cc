//! The connections for all but the dispatcher's jobs. They open when they are first needed.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::connection::{Connection, FIRST_TIMEOUT, FULL_TIMEOUT};
use super::error::{Error, Kind, Result};
use super::location::Location;
use super::statement::{Access, Rows, Statement};

const CONNECTIONS: usize = 4;
/// How long a query waits for one of them.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Pool {
    location: Location,
    idle: Mutex<Vec<Connection>>,
    room: Semaphore,
}

impl Pool {
    pub fn new(location: Location) -> Self {
        Self { location, idle: Mutex::default(), room: Semaphore::new(CONNECTIONS) }
    }

    pub async fn read(&self, statement: Statement) -> Result<Rows> {
        self.run(Access::Read, statement).await
    }

    pub async fn run(&self, access: Access, statement: Statement) -> Result<Rows> {
        Ok(self.run_all(access, vec![statement]).await?.remove(0))
    }

    /// They are one transaction, which may be run twice.
    pub async fn run_all(&self, access: Access, statements: Vec<Statement>) -> Result<Vec<Rows>> {
        let permit = timeout(QUEUE_TIMEOUT, self.room.acquire()).await;
        let _permit = permit.map_err(|_| Error::new(Kind::Away, "all connections for reading are busy"))?;
        let run_on = async |mut connection: Connection, limit| {
            let rows = connection.run(access, statements.clone(), limit).await?;
            self.idle().push(connection);
            Result::Ok(rows)
        };
        let used = self.idle().pop();
        if let Some(connection) = used {
            match run_on(connection, FIRST_TIMEOUT).await {
                // The link may have died while it was idle, and then the others have too.
                Err(error) if error.culprit().is_none() => self.idle().clear(),
                answer => return answer,
            }
        }
        run_on(Connection::open(&self.location).await?, FULL_TIMEOUT).await
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
