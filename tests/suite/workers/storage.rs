//! A database of either kind on a small disk of its own, which a test can stop and fill.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use deltaplan_testkit::postgres::Postgres;
use deltaplan_testkit::{run, scratch};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;
use tokio::runtime::Runtime;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sqlite,
    Postgres,
}

pub struct Storage {
    postgres: Option<Postgres>,
    /// SQLite has no process to stop, so another program holds its lock.
    lock: Option<(AnyConnection, Runtime)>,
    disk: TempDir,
}

impl Storage {
    pub fn new(kind: Kind) -> Result<Self> {
        let disk = scratch()?;
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=96m", "tmpfs"]).arg(disk.path()))?;
        let postgres = (kind == Kind::Postgres).then(|| Postgres::create(None, disk.path())).transpose()?;
        Ok(Self { postgres, lock: None, disk })
    }

    /// For `--database`.
    pub fn location(&self) -> String {
        self.postgres
            .as_ref()
            .map_or_else(|| format!("sqlite://{}", self.file().display()), |_| Postgres::url())
    }

    pub fn file(&self) -> PathBuf {
        self.disk.path().join("matches.sqlite")
    }

    /// The connection lasts for as long as what it gives.
    pub fn execute(&self, sql: String) -> Result<(AnyConnection, Runtime)> {
        sqlx::any::install_default_drivers();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut connection = runtime.block_on(AnyConnection::connect(&self.location()))?;
        runtime.block_on(connection.execute(AssertSqlSafe(sql)))?;
        Ok((connection, runtime))
    }

    pub fn stop(&mut self) -> Result<()> {
        if let Some(postgres) = &mut self.postgres {
            return postgres.crash();
        }
        self.lock = Some(self.execute("BEGIN IMMEDIATE".to_owned())?);
        Ok(())
    }

    pub fn start(&mut self) -> Result<()> {
        self.lock = None;
        self.postgres.as_mut().map_or(Ok(()), Postgres::start)
    }

    /// A database may free some room of its own, so call it again and again.
    pub fn fill(&self) -> Result<()> {
        let mut ballast = File::options().create(true).append(true).open(self.disk.path().join("ballast"))?;
        while ballast.write_all(&[1; 64 * 1024]).is_ok() {}
        Ok(())
    }

    pub fn make_room(&self) -> Result<()> {
        Ok(fs::remove_file(self.disk.path().join("ballast"))?)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.postgres = None;
        _ = run(Command::new("umount").arg("--lazy").arg(self.disk.path()));
    }
}
