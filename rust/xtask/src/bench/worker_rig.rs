//! A worker on one core, and on the other its server, a database and players.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use deltaplan_testkit::postgres::Postgres;
use deltaplan_testkit::{self as testkit, Game, Host, Process, Project, scratch};
use serde_json::Value;
use tempfile::TempDir;

use super::measure::{TIMEOUT, build_library, cpu_seconds, megabytes};
use super::servers;
use super::sweep::Step;
use crate::site::{MatchServer, fetch};
use crate::tools::cmd;

const MEASURED: Duration = Duration::from_secs(15);
/// The first views are whole, and aren't measured.
const WARM_UP: Duration = Duration::from_secs(2);

/// The project's `tests/worker.tscn` must answer each cue with the seconds that its rules have taken.
pub struct Rig<'a> {
    project: &'a Project,
    load: Process,
    worker: Game,
    server: MatchServer,
    _postgres: Option<Postgres>,
    host: Host,
    _folder: TempDir,
}

/// What a stretch of play has cost. Shares are of one core.
pub struct Stretch {
    pub worker_share: f64,
    pub rules_share: f64,
    pub server_share: f64,
    pub generator_share: f64,
    pub ticks_per_s: f64,
    /// The shares of ticks that were done within 20 ms and 33 ms of being due.
    pub on_time: [f64; 2],
    pub bytes_out_per_s: f64,
    pub memory_mb: f64,
    /// That of `deltaplan-loadtest`.
    pub report: Value,
}

impl Step for Stretch {
    fn is_held(&self) -> bool {
        self.on_time[0] >= 0.95
            && self.on_time[1] >= 0.99
            && self.report["lost"] == 0
            && self.report["recoveries"] == 0
    }

    fn share(&self) -> f64 {
        self.worker_share
    }
}

impl Stretch {
    pub fn layer_share(&self) -> f64 {
        1.0 - self.rules_share / self.worker_share
    }

    pub fn milliseconds(&self, key: &str) -> f64 {
        self.report[key].as_f64().unwrap_or(f64::NAN)
    }
}

/// Builds what a rig needs, and runs `bench` on the second core, which its child processes inherit.
pub fn with_one_core(bench: impl FnOnce() -> Result<()>) -> Result<()> {
    build_library()?;
    servers::build()?;
    let cores = format!("0-{}", std::thread::available_parallelism()?.get() - 1);
    pin(std::process::id(), "1")?;
    bench()?;
    pin(std::process::id(), &cores)
}

impl<'a> Rig<'a> {
    /// `players` are flags of the load test, which runs on `cores`.
    pub fn start(project: &'a Project, on_postgres: bool, players: &str, cores: &str) -> Result<Self> {
        let (host, folder) = (Host::alone()?, scratch()?);
        let postgres = on_postgres.then(|| Postgres::create(Some(&host), folder.path())).transpose()?;
        let mut server = servers::start_for_matches(&host, folder.path(), on_postgres.then(Postgres::url))?;
        let worker = start_worker(project, &host, &mut server)?;
        let seconds = (WARM_UP + MEASURED).as_secs() + 1;
        let mut load = servers::start_players(&host, &format!("{players} --duration={seconds}"))?;
        pin(load.id(), cores)?;
        load.wait_for("Playing", TIMEOUT)?;
        std::thread::sleep(WARM_UP);
        Ok(Self { project, load, worker, server, _postgres: postgres, host, _folder: folder })
    }

    pub fn measure(mut self) -> Result<Stretch> {
        let (start, before) = (Instant::now(), self.totals(0)?);
        std::thread::sleep(MEASURED);
        let (seconds, after) = (start.elapsed().as_secs_f64(), self.totals(1)?);
        let [
            worker_share,
            rules_share,
            server_share,
            generator_share,
            ticks_per_s,
            in_20,
            in_33,
            bytes_out_per_s,
        ] = std::array::from_fn(|index| (after[index] - before[index]) / seconds);
        let (on_time, memory_mb) =
            ([in_20, in_33].map(|it| it / ticks_per_s), megabytes(self.worker.anonymous_kib()?));
        let report = self.finish()?;
        Ok(Stretch {
            worker_share,
            rules_share,
            server_share,
            generator_share,
            ticks_per_s,
            on_time,
            bytes_out_per_s,
            memory_mb,
            report,
        })
    }

    /// The seconds until the last player has their match again, when a single spare worker must take them all.
    pub fn kill_worker(mut self) -> Result<f64> {
        let spare = start_worker(self.project, &self.host, &mut self.server)?;
        std::mem::replace(&mut self.worker, spare).kill()?;
        Ok(self.finish()?["longest_recovery_ms"].as_f64().context("the report lacks it")? / 1000.0)
    }

    fn totals(&mut self, cue: u32) -> Result<[f64; 8]> {
        self.worker.cue(&cue.to_string(), "")?;
        let rules_s = self.worker.wait_for("in the rules:", TIMEOUT)?.parse()?;
        let [worker_s, server_s, generator_s] =
            [self.worker.id(), self.server.process.id(), self.load.id()].map(cpu_seconds);
        let metrics = fetch(&self.host, "127.0.0.1:8080", "/metrics")?;
        let metric = |series: &str| {
            let value =
                metrics.lines().find_map(|line| line.strip_prefix(series)?.trim().parse::<f64>().ok());
            value.with_context(|| format!("no {series}"))
        };
        Ok([
            worker_s?,
            rules_s,
            server_s?,
            generator_s?,
            metric("deltaplan_tick_lag_seconds_count")?,
            metric("deltaplan_tick_lag_seconds_bucket{le=\"0.02\"}")?,
            metric("deltaplan_tick_lag_seconds_bucket{le=\"0.033\"}")?,
            metric("deltaplan_bytes_total{direction=\"out\"}")?,
        ])
    }

    fn finish(mut self) -> Result<Value> {
        let report = servers::report_of(&mut self.load)?;
        self.worker.check_log().map(|()| report)
    }
}

fn start_worker(project: &Project, host: &Host, server: &mut MatchServer) -> Result<Game> {
    let launch = project.launch("the worker").on(host).engine_args(["res://tests/worker.tscn"]);
    let worker = server.start_worker(launch.args(["--worker-capacity=1000"]))?;
    pin(worker.id(), "0").map(|()| worker)
}

fn pin(process: u32, cores: &str) -> Result<()> {
    testkit::stdout_of(cmd!("taskset --all-tasks --cpu-list --pid {cores}").arg(process.to_string()))
        .map(drop)
}
