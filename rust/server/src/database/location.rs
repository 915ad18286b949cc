//! Where the database is, and all that differs between its two kinds.

use std::fmt;
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::MigrateError;
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Executor};

use super::schema;

const READERS: u32 = 4;
const READER_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Location {
    options: AnyConnectOptions,
    /// `None` for PostgreSQL.
    file: Option<PathBuf>,
}

impl Location {
    /// The error never repeats the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        match text.split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, _)) if ["postgres", "postgresql"].contains(&&*scheme) => {
                let options = text.parse::<AnyConnectOptions>().context("the URL is malformed")?;
                Ok(Self { options: options.disable_statement_logging(), file: None })
            }
            Some((scheme, path)) if scheme == "sqlite" => Self::of_file(Path::new(path)),
            None if !text.contains("password=") => {
                Self::of_file(Path::new(text.trim_start_matches("sqlite:")))
            }
            _ => bail!("it must be an SQLite file's path, or a URL that begins with postgres://"),
        }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let file = std::path::absolute(path)?;
        let url = format!("sqlite:{}", percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
        Ok(Self { options: url.parse::<AnyConnectOptions>()?.disable_statement_logging(), file: Some(file) })
    }

    /// Opens the connection that writes, and brings the tables up to date.
    pub async fn connect(&self) -> Result<AnyConnection> {
        if let Some(file) = self.file.as_ref().filter(|file| !file.exists()) {
            // Journals hold what is hidden from the players. SQLite gives its other files this one's permissions.
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.create(true).append(true).open(file).map_err(|error| anyhow!("{error}"))?;
        }
        let mut connection = self.options.connect().await?;
        connection.execute(self.session_settings()).await?;
        match schema::migrator().run(&mut connection).await {
            Ok(()) => Ok(connection),
            Err(MigrateError::VersionMissing(format)) => {
                bail!("it has format {format}, which needs a newer server")
            }
            Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => Err(error.into()),
            Err(error) => Err(error.into()),
        }
    }

    /// Connections for everything else. They open when they are first needed.
    pub fn readers(&self) -> AnyPool {
        let settings = self.session_settings();
        let pool = AnyPoolOptions::new().max_connections(READERS).acquire_timeout(READER_PATIENCE);
        pool.after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(settings).await.map(drop) })
        })
        .connect_lazy_with(self.options.clone())
    }

    /// Whether waiting may mend it: the database is away, starting, busy or full. A wrong password is not such a fault.
    pub fn may_pass(&self, error: &anyhow::Error) -> bool {
        match error.downcast_ref() {
            Some(sqlx::Error::Database(error)) => error.code().is_some_and(|code| match self.file {
                // The primary result codes BUSY, IOERR and FULL.
                Some(_) => code.parse().is_ok_and(|code: u32| [5, 10, 13].contains(&(code & 0xff))),
                // The classes of SQLSTATE for connections, resources and an operator's intervention.
                None => ["08", "53", "57"].iter().any(|class| code.starts_with(class)),
            }),
            Some(sqlx::Error::Io(_)) => true,
            _ => error.is::<tokio::time::error::Elapsed>(),
        }
    }

    fn session_settings(&self) -> &'static str {
        match self.file {
            Some(_) => "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
            // A server that freezes in a transaction must not keep the others' results waiting.
            None => "SET idle_in_transaction_session_timeout = '3s'; SET client_min_messages = warning",
        }
    }
}

/// It shows no user and no password.
impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.file {
            Some(file) => write!(out, "{}", file.display()),
            None => write!(
                out,
                "PostgreSQL at {}",
                self.options.database_url.host_str().unwrap_or("a local socket")
            ),
        }
    }
}
