//! Where the database is, and all that differs between its two kinds.

use std::fmt;
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::MigrateError;
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Executor};

use super::schema;

const PARAMETERS: [&str; 12] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
];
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
            Some((scheme, rest)) if ["postgres", "postgresql"].contains(&&*scheme) => Self::of_server(rest),
            Some((scheme, path)) if scheme == "sqlite" => Self::of_file(Path::new(path)),
            None if let Some(path) = text.strip_prefix("sqlite:") => Self::of_file(Path::new(path)),
            // A mistyped URL must not become a file's name.
            None if !["@", "=", "postgres:", "postgresql:"].iter().any(|sign| text.contains(sign)) => {
                Self::of_file(Path::new(text))
            }
            _ => bail!(
                "it must be a URL that begins with postgres://, or a file's path, after sqlite: if it holds @ or ="
            ),
        }
    }

    /// `rest` follows the URL's scheme.
    fn of_server(rest: &str) -> Result<Self> {
        // As in `psql`, the user and the password end at an @ before the first slash, whatever else they hold.
        let end = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@').unwrap_or(0);
        // An @ in a password that is a parameter would make the rest of it the host, which errors name.
        let end = rest[..end]
            .find("?password=")
            .or(rest[..end].find("&password="))
            .map_or(end, |at| rest[..at].rfind('@').unwrap_or(0));
        let credentials = rest[..end].replace('?', "%3F").replace('#', "%23");
        let url = format!("postgres://{credentials}{}", &rest[end..]);
        let mut options = url.parse::<AnyConnectOptions>().context("the URL is malformed")?;
        let url = &mut options.database_url;
        // The driver would log any other parameter with its value. Even its name may be the rest of a password.
        let (known, unknown): (Vec<_>, Vec<_>) =
            url.query_pairs().into_owned().partition(|(name, _)| PARAMETERS.contains(&&**name));
        // Otherwise a part of the password would pass for the host or the database, which errors name.
        let unknown_texts = unknown.iter().flat_map(|(name, value)| [name.as_str(), value]);
        ensure!(
            !unknown_texts.chain([url.path()]).chain(url.fragment()).any(|text| text.contains('@')),
            "the URL has an @ after a slash: write a slash in the password as %2F, and an @ in a name as %40"
        );
        let is_sensitive =
            url.query().is_some_and(|query| query.contains('@') || query.contains("password="));
        for (name, _) in &unknown {
            tracing::warn!(
                name = if is_sensitive { "not shown" } else { name },
                "--database: a parameter is ignored"
            );
        }
        url.query_pairs_mut().clear().extend_pairs(known);
        Ok(Self { options: options.disable_statement_logging(), file: None })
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
        if self.file.is_none() {
            // A name that it can't hold would make it refuse that match's result for ever.
            let encoding: String =
                sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection).await?;
            ensure!(
                encoding == "UTF8",
                "its encoding is {encoding}: make one with `createdb --encoding=UTF8 --template=template0`"
            );
        }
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
            // BUSY, IOERR and FULL. Connections, resources and an operator's intervention.
            Some(sqlx::Error::Database(error)) => self.has_code(&**error, &[5, 10, 13], &["08", "53", "57"]),
            Some(sqlx::Error::Io(_)) => true,
            _ => error.is::<tokio::time::error::Elapsed>(),
        }
    }

    /// Whether an error belongs to the job that has met it, while the database would take others.
    pub fn is_refusal(&self, error: &sqlx::Error) -> bool {
        match error {
            sqlx::Error::Database(error) => !self.has_code(
                &**error,
                // BUSY, LOCKED, NOMEM, READONLY, IOERR, FULL and CANTOPEN.
                &[5, 6, 7, 8, 10, 13, 14],
                // Connections, a read-only or idle transaction, conflicts, resources, locks, the operator, the system.
                &["08", "25", "40", "53", "55", "57", "58"],
            ),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_) | sqlx::Error::RowNotFound => true,
            _ => false,
        }
    }

    /// `sqlite` lists primary result codes, and `postgres` classes of SQLSTATE.
    fn has_code(&self, error: &dyn sqlx::error::DatabaseError, sqlite: &[u32], postgres: &[&str]) -> bool {
        error.code().is_some_and(|code| match self.file {
            Some(_) => code.parse().is_ok_and(|code: u32| sqlite.contains(&(code & 0xff))),
            None => postgres.iter().any(|class| code.starts_with(class)),
        })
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
