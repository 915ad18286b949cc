//! A PostgreSQL of a test's own, which it may crash and fill.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::{Host, Process, stdout_of};

pub const MISSING: &str = "PostgreSQL is not installed (Debian's package `postgresql`)";
/// It must never show in a log.
pub const PASSWORD: &str = "a-password-of-the-database";
const PATIENCE: Duration = Duration::from_secs(60);

/// It listens on the usual port, so it must run on a test host or inside [`isolated`](crate::isolated).
pub struct Postgres {
    host: Option<Host>,
    data: PathBuf,
    process: Option<Process>,
}

impl Postgres {
    pub fn is_installed() -> bool {
        programs().is_some()
    }

    pub fn url() -> String {
        format!("postgres://deltaplan:{PASSWORD}@127.0.0.1/postgres")
    }

    /// Makes a cluster in `folder`, with the default settings, and starts it.
    pub fn create(host: Option<&Host>, folder: &Path) -> Result<Self> {
        let (mut postgres, password) = (
            Self { host: host.cloned(), data: folder.join("postgres"), process: None },
            folder.join("password"),
        );
        fs::write(&password, PASSWORD)?;
        let mut initdb = postgres.command("initdb")?;
        initdb.args([
            "--no-sync",
            "--username=deltaplan",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
        ]);
        stdout_of(initdb.arg("--pwfile").arg(password).arg(&postgres.data))?;
        postgres.start().map(|()| postgres)
    }

    pub fn start(&mut self) -> Result<()> {
        let mut command = self.command("postgres")?;
        command.arg("-D").arg(&self.data).args([
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-c",
            "dynamic_shared_memory_type=sysv",
        ]);
        self.process
            .insert(Process::spawn("PostgreSQL", command)?)
            .wait_for("ready to accept connections", PATIENCE)
            .map(drop)
    }

    /// Ends all its processes with no checkpoint, so the next start has to recover.
    pub fn crash(&mut self) -> Result<()> {
        self.process
            .take()
            .map_or(Ok(()), |mut process| process.signal("QUIT").and(process.wait(PATIENCE).map(drop)))
    }

    /// PostgreSQL refuses to run as root, which a test is in its namespace. The shared memory ends with the process.
    fn command(&self, program: &str) -> Result<Command> {
        let mut command =
            self.host.as_ref().map_or_else(|| Command::new("unshare"), |host| host.command("unshare"));
        command
            .args(["--map-user=1000", "--map-group=1000", "--ipc"])
            .arg(programs().context(MISSING)?.join(program));
        command.env("LC_ALL", "C");
        Ok(command)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.crash();
    }
}

/// Debian keeps them off PATH, in a folder for each version.
fn programs() -> Option<PathBuf> {
    let versions =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|it| it.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).chain(versions).find(|folder| folder.join("initdb").exists())
}
