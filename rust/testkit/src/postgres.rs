//! A PostgreSQL of a test's own, which it may crash and fill.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::{Host, Process, command_on, is_installed, stdout_of};

pub const MISSING: &str = "PostgreSQL is not installed (Debian's package `postgresql`)";
/// It must never show in a log.
pub const PASSWORD: &str = "a-password-of-the-database";
const TIMEOUT: Duration = Duration::from_secs(60);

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
        let mut postgres = Self { host: host.cloned(), data: folder.join("postgres"), process: None };
        let password = folder.join("password");
        fs::write(&password, PASSWORD)?;
        let mut initdb = postgres.command("initdb")?;
        initdb.args(["--username=deltaplan", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]);
        stdout_of(initdb.args(["--no-sync", "--pwfile"]).arg(password).arg(&postgres.data))?;
        postgres.append("postgresql.conf", "listen_addresses = '*'\nunix_socket_directories = ''")?;
        postgres.append("pg_hba.conf", "host all all samenet scram-sha-256")?;
        postgres.start().map(|()| postgres)
    }

    /// Adds lines to `postgresql.conf`, and restarts.
    pub fn configure(&mut self, lines: &str) -> Result<()> {
        self.append("postgresql.conf", lines)?;
        self.crash().and_then(|()| self.start())
    }

    /// Replaces `pg_hba.conf` for the next start.
    pub fn admit(&self, lines: &str) -> Result<()> {
        Ok(fs::write(self.data.join("pg_hba.conf"), lines)?)
    }

    /// One of PostgreSQL's clients, such as `psql`.
    pub fn client(program: &str) -> Result<Command> {
        Ok(Command::new(programs().context(MISSING)?.join(program)))
    }

    /// Gives the rows as plain text.
    pub fn execute(sql: &str) -> Result<String> {
        let mut psql = Self::client("psql")?;
        stdout_of(psql.args(["-XAtq", "--set=ON_ERROR_STOP=1", "--command", sql, &Self::url()]))
    }

    pub fn start(&mut self) -> Result<()> {
        let mut command = self.command("postgres")?;
        command.arg("-D").arg(&self.data).args(["-c", "dynamic_shared_memory_type=sysv"]);
        let process = self.process.insert(Process::spawn("PostgreSQL", command)?);
        process.wait_for("ready to accept connections", TIMEOUT).map(drop)
    }

    /// Ends all its processes with no checkpoint, so the next start has to recover.
    pub fn crash(&mut self) -> Result<()> {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        process.signal("QUIT").and(process.wait(TIMEOUT).map(drop))
    }

    /// Each of its processes works in its folder.
    pub fn process_ids(&self) -> Result<Vec<u32>> {
        let (data, entries) = (self.data.canonicalize()?, fs::read_dir("/proc")?.flatten());
        let own = entries.filter(|entry| entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd == data));
        Ok(own.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
    }

    fn append(&self, file: &str, lines: &str) -> Result<()> {
        Ok(writeln!(File::options().append(true).open(self.data.join(file))?, "{lines}")?)
    }

    fn command(&self, program: &str) -> Result<Command> {
        Ok(unprivileged(self.host.as_ref(), &programs().context(MISSING)?.join(program)))
    }
}

/// A PgBouncer in front of a [`Postgres`]. It has the default settings wherever it can.
pub struct Pooler {
    _process: Process,
}

impl Pooler {
    pub const MISSING: &str = "PgBouncer is not installed (Debian's package `pgbouncer`)";

    pub fn is_installed() -> bool {
        is_installed("pgbouncer")
    }

    pub fn url() -> String {
        Postgres::url().replace("127.0.0.1", "127.0.0.1:6432")
    }

    pub fn start(folder: &Path, mode: &str) -> Result<Self> {
        let (users, settings) = (folder.join("users.txt"), folder.join("pgbouncer.ini"));
        fs::write(&users, format!("\"deltaplan\" \"{PASSWORD}\"\n"))?;
        let own = format!("listen_addr = 127.0.0.1\nunix_socket_dir =\nauth_file = {}", users.display());
        let database = "[databases]\npostgres = host=127.0.0.1";
        fs::write(&settings, format!("{database}\n[pgbouncer]\n{own}\npool_mode = {mode}\n"))?;
        let mut command = unprivileged(None, Path::new("pgbouncer"));
        command.arg(settings);
        Process::spawn_until("PgBouncer", command, "process up").map(|(_process, _)| Self { _process })
    }
}

/// Both refuse to run as root, which a test is in its namespace. The shared memory ends with the process.
fn unprivileged(host: Option<&Host>, program: &Path) -> Command {
    let mut command = command_on(host, "unshare");
    command.args(["--map-user=1000", "--map-group=1000", "--ipc"]).arg(program).env("LC_ALL", "C");
    command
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
    let has_all = |folder: &PathBuf| ["initdb", "psql"].iter().all(|program| folder.join(program).exists());
    std::env::split_paths(&path).chain(versions).find(has_all)
}
