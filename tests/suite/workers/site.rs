//! One `deltaplan-server` and its workers, which are real Godot processes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{Game, Launch, Process, postgres, scratch, stdout_of};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Stage, TIMEOUT, program};

pub const WORKER_SECRET: &str = "the secret of the workers";
pub const ADMIN_SECRET: &str = "the secret of the opérator";
pub const TICKET_KEY: &str = "the key with which the backend signs";

pub struct Site<'a> {
    stage: &'a Stage,
    pub address: String,
    database: String,
    /// For the server's next start.
    pub flags: Vec<&'static str>,
    /// It then has an admin secret, which each request shows.
    pub has_operator: bool,
    pub server: Option<Process>,
    pub workers: Vec<Game>,
    folder: TempDir,
}

impl<'a> Site<'a> {
    /// Nothing runs yet.
    pub fn new(stage: &'a Stage, port: u16, database: String) -> Result<Self> {
        let (address, flags, server, workers) = (format!("127.0.0.1:{port}"), Vec::new(), None, Vec::new());
        Ok(Self { stage, address, database, flags, has_operator: false, server, workers, folder: scratch()? })
    }

    pub fn with_workers(stage: &'a Stage, port: u16, database: String, count: usize) -> Result<Self> {
        let mut site = Self::new(stage, port, database)?;
        site.start_server()?;
        (0..count).try_for_each(|_| site.start_worker(&[]))?;
        (0..count).try_for_each(|_| site.wait_for_worker())?;
        Ok(site)
    }

    pub fn state_file(&self) -> PathBuf {
        self.folder.path().join("state.json")
    }

    pub fn start_server(&mut self) -> Result<()> {
        // A value that costs more than its size ends the server, and not the machine.
        let mut command = Command::new("prlimit");
        command.args(["--as=2000000000", "--core=0"]).arg(program("deltaplan-server"));
        command
            .args(["--log-level=debug", "--addr", &self.address, "--database", &self.database])
            .args(&self.flags);
        command.arg("--state-file").arg(self.state_file());
        command.envs([("DELTAPLAN_WORKER_SECRET", WORKER_SECRET), ("DELTAPLAN_TICKET_KEY", TICKET_KEY)]);
        command.envs(self.has_operator.then_some(("DELTAPLAN_ADMIN_SECRET", ADMIN_SECRET)));
        self.server = Some(Process::serve(command)?);
        Ok(())
    }

    /// It doesn't wait for the worker to connect.
    pub fn start_worker(&mut self, arguments: &[&str]) -> Result<()> {
        let launch =
            launch_worker(self.stage).args([format!("--match-worker={}", self.address)]).args(arguments);
        self.workers.push(launch.env("DELTAPLAN_WORKER_SECRET", WORKER_SECRET).start()?);
        Ok(())
    }

    /// Until the server has logged another worker's offer.
    pub fn wait_for_worker(&mut self) -> Result<()> {
        self.server.as_mut().context("no server runs")?.wait_for("worker takes matches", TIMEOUT).map(drop)
    }

    /// Ends it with this signal.
    pub fn end_server(&mut self, signal: &str) -> Result<()> {
        let mut server = self.server.take().context("no server runs")?;
        server.signal(signal)?;
        server.wait(TIMEOUT)?;
        check_discretion(&mut server)
    }

    pub fn kill_worker(&mut self, index: usize) -> Result<()> {
        let mut worker = self.workers.remove(index);
        worker.kill()?;
        worker.check_log().and(check_discretion(&mut worker))
    }

    /// With no `--zone` among the arguments, it is a ticket to log in with.
    pub fn ticket(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(program("deltaplan-server"));
        command.arg("ticket").args(arguments).env("DELTAPLAN_TICKET_KEY", TICKET_KEY);
        Ok(stdout_of(&mut command)?.trim().to_owned())
    }

    pub fn get(&self, path: &str) -> Result<(u16, Vec<u8>)> {
        self.request("GET", path, if self.has_operator { ADMIN_SECRET } else { WORKER_SECRET })
    }

    pub fn request(&self, method: &str, path: &str, secret: &str) -> Result<(u16, Vec<u8>)> {
        let (mut socket, mut response) = (TcpStream::connect(&self.address)?, Vec::new());
        socket.write_all(
            format!("{method} {path} HTTP/1.1\r\nAuthorization: Bearer {secret}\r\n\r\n").as_bytes(),
        )?;
        socket.read_to_end(&mut response)?;
        let start = response.windows(4).position(|it| it == b"\r\n\r\n").context("it is no response")?;
        Ok((str::from_utf8(&response[9..12])?.parse()?, response.split_off(start + 4)))
    }

    pub fn json(&self, path: &str) -> Result<Value> {
        let (status, body) = self.get(path)?;
        ensure!(status == 200, "{path}: {status} {}", String::from_utf8_lossy(&body));
        Ok(serde_json::from_slice(&body)?)
    }

    /// The series is given with its labels, and without `deltaplan_`.
    pub fn metric(&self, series: &str) -> Result<f64> {
        let page = String::from_utf8(self.get("/metrics")?.1)?;
        let value = page.lines().find_map(|line| line.strip_prefix(&format!("deltaplan_{series} ")));
        Ok(value.with_context(|| format!("no {series} in {page}"))?.parse()?)
    }

    /// The ends of all logs, for a failure.
    pub fn logs(&mut self) -> String {
        let processes = self.server.iter_mut().chain(self.workers.iter_mut().map(|worker| &mut **worker));
        processes.map(|process| format!("{}\n", process.failure("has logged"))).collect()
    }
}

pub fn launch_worker(stage: &Stage) -> Launch<'_> {
    stage.project().launch("a worker").engine_args(["res://worker.tscn"])
}

/// A JWT begins in one of the last two ways.
pub fn has_secret(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    [WORKER_SECRET, ADMIN_SECRET, TICKET_KEY, postgres::PASSWORD, "eyJ0eXAi", "eyJhbGci"]
        .iter()
        .any(|secret| text.contains(secret))
}

fn check_discretion(process: &mut Process) -> Result<()> {
    let log = process.lines().join("\n");
    ensure!(
        !has_secret(log.as_bytes()) && !log.contains("panicked"),
        process.failure("has logged a secret or a panic")
    );
    Ok(())
}
