//! `cargo xtask bench workers`: how many matches one worker holds, and how soon each database saves a command.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use deltaplan_testkit::postgres::Postgres;
use deltaplan_testkit::{self as testkit, Game, Host, Process, Project, scratch};
use serde_json::Value;
use tempfile::TempDir;

use super::measure::{TIMEOUT, begin_table, cpu_seconds, median, megabytes, verdict};
use super::servers;
use crate::site::{MatchServer, fetch};
use crate::tools::cmd;

const COUNTS: [u32; 9] = [4, 12, 16, 20, 24, 28, 32, 40, 48];
const PLAYERS: u32 = 4;
const TICK_RATE: f64 = 30.0;
const SECONDS: u64 = 20;
/// The first views are whole, and aren't measured.
const WARM_UP: Duration = Duration::from_secs(2);
const COOP: &str = "gems_coop";
const SURVIVOR: &str = "gems_survivor";

/// Totals so far.
struct Reading {
    metrics: String,
    worker_s: f64,
    server_s: f64,
    rules_s: f64,
}

struct Step {
    count: u32,
    is_held: bool,
    /// A match's share of the core for its rules alone.
    rules_load: f64,
    layer_share: f64,
    save_p99_ms: f64,
    memory_mb: f64,
}

pub fn run() -> Result<()> {
    super::measure::build_library()?;
    servers::build()?;
    // Children inherit it, so all but the worker share the second core.
    let cores = format!("0-{}", std::thread::available_parallelism()?.get() - 1);
    pin(std::process::id(), "1")?;
    let project = Project::example_with_tests("gems")?;
    for database in ["SQLite", "PostgreSQL"] {
        println!(
            "\n{database}, on a disk whose fsync takes {:.1} ms. Gems for {PLAYERS} players, in a wave of round 15\n",
            fsync_ms()?
        );
        begin_table(
            "Matches | Rules, ms a tick | Ticks done in 20 ms | In 33 ms | Worker's core | Layer's share | Server's core | Saved, p50 | p99 | Worker's memory | Down to a player",
        );
        step(&project, SURVIVOR, database == "PostgreSQL", COUNTS[0])?;
        let mut steps: Vec<Step> = Vec::new();
        for count in COUNTS {
            steps.push(step(&project, COOP, database == "PostgreSQL", count)?);
            if steps.pop_if(|step| !step.is_held).is_some() {
                break;
            }
        }
        let (first, last) = steps.first().zip(steps.last()).context("the worker holds no step")?;
        let each_mb = (last.memory_mb - first.memory_mb) / f64::from(last.count - first.count);
        println!(
            "\nIt holds {} co-op matches, where the rules alone would fill the core at {:.0}. Each takes {each_mb:.2} MB",
            last.count,
            1.0 / last.rules_load
        );
        let Step { save_p99_ms, layer_share, .. } = *last;
        verdict("From accepted to saved, p99", &format!("{save_p99_ms:.1} ms"), "50 ms", save_p99_ms < 50.0);
        let share = format!("{:.0}%", layer_share * 100.0);
        verdict("The layer's share of the worker's time", &share, "25%", layer_share <= 0.25);
        let seconds = recovery_s(&project, database == "PostgreSQL", last.count)?;
        verdict("Moving them all after kill -9", &format!("{seconds:.1} s"), "5 s", seconds < 5.0);
    }
    pin(std::process::id(), &cores)
}

/// A server, a worker on the first core, and players who have begun.
struct Rig {
    load: Process,
    worker: Game,
    server: MatchServer,
    _postgres: Option<Postgres>,
    host: Host,
    _folder: TempDir,
}

impl Rig {
    fn start(project: &Project, rules: &str, on_postgres: bool, count: u32) -> Result<Self> {
        let (host, folder) = (Host::alone()?, scratch()?);
        let postgres = on_postgres.then(|| Postgres::create(Some(&host), folder.path())).transpose()?;
        let mut server = servers::start_for_matches(&host, folder.path(), on_postgres.then(Postgres::url))?;
        let worker = start_worker(project, &host, &mut server)?;
        let size = format!("--pilots={PLAYERS} --zones={count} --duration={}", SECONDS + 3);
        let mut load =
            servers::start_players(&host, &format!("--match={rules} --command=say --args=[0] {size}"))?;
        load.wait_for("Playing", TIMEOUT)?;
        std::thread::sleep(WARM_UP);
        Ok(Self { load, worker, server, _postgres: postgres, host, _folder: folder })
    }

    fn read(&mut self, number: u32) -> Result<Reading> {
        self.worker.cue(&number.to_string(), "")?;
        let rules_s = self.worker.wait_for("in the rules:", TIMEOUT)?.parse()?;
        let (worker_s, server_s) = (cpu_seconds(self.worker.id())?, cpu_seconds(self.server.process.id())?);
        let metrics = fetch(&self.host, "127.0.0.1:8080", "/metrics")?;
        Ok(Reading { metrics, worker_s, server_s, rules_s })
    }

    fn finish(mut self) -> Result<Value> {
        let report = servers::report_of(&mut self.load)?;
        self.worker.check_log().map(|()| report)
    }
}

fn start_worker(project: &Project, host: &Host, server: &mut MatchServer) -> Result<Game> {
    let launch = project.launch("the worker").on(host).engine_args(["res://tests/worker.tscn"]);
    let worker = server.start_worker(launch.args(["--worker-capacity=100"]))?;
    pin(worker.id(), "0").map(|()| worker)
}

/// The seconds until the last player has their match again, when a single spare worker must take them all.
fn recovery_s(project: &Project, on_postgres: bool, count: u32) -> Result<f64> {
    let mut rig = Rig::start(project, COOP, on_postgres, count)?;
    let spare = start_worker(project, &rig.host, &mut rig.server)?;
    std::mem::replace(&mut rig.worker, spare).kill()?;
    Ok(rig.finish()?["longest_recovery_ms"].as_f64().context("the report lacks it")? / 1000.0)
}

fn step(project: &Project, rules: &str, on_postgres: bool, count: u32) -> Result<Step> {
    let mut rig = Rig::start(project, rules, on_postgres, count)?;
    let before = rig.read(0)?;
    std::thread::sleep(Duration::from_secs(SECONDS));
    let after = rig.read(1)?;
    let memory_mb = megabytes(rig.worker.anonymous_kib()?);
    let report = rig.finish()?;

    let metric = |series: &str| {
        let value = |reading: &Reading| {
            let mut lines = reading.metrics.lines();
            let value = lines.find_map(|line| line.strip_prefix(series)?.trim().parse::<f64>().ok());
            value.with_context(|| format!("no {series}"))
        };
        anyhow::Ok(value(&after)? - value(&before)?)
    };
    let ticks = metric("deltaplan_tick_lag_seconds_count")?;
    let share_within = |bound| {
        metric(&format!("deltaplan_tick_lag_seconds_bucket{{le=\"{bound}\"}}"))
            .map(|count| 100.0 * count / ticks)
    };
    let (in_20, in_33) = (share_within("0.02")?, share_within("0.033")?);
    let (worker_s, rules_s) = (after.worker_s - before.worker_s, after.rules_s - before.rules_s);
    let [save_p50_ms, save_p99_ms] =
        ["save_p50_ms", "save_p99_ms"].map(|key| report[key].as_f64().unwrap_or(f64::NAN));
    let [worker_core, server_core] =
        [worker_s, after.server_s - before.server_s].map(|seconds| 100.0 * seconds / SECONDS as f64);
    let layer_share = 1.0 - rules_s / worker_s;
    let bytes_out = metric("deltaplan_bytes_total{direction=\"out\"}")?;
    let down_kb = bytes_out / f64::from(count * PLAYERS) / SECONDS as f64 / 1000.0;
    println!(
        "| {count} × {rules} | {:.2} | {in_20:.1}% | {in_33:.1}% | {worker_core:.0}% | {:.0}% | {server_core:.0}% | {save_p50_ms:.1} ms | {save_p99_ms:.1} ms | {memory_mb:.1} MB | {down_kb:.1} KB/s |",
        1000.0 * rules_s / ticks,
        100.0 * layer_share
    );
    let is_held = in_20 >= 95.0 && in_33 >= 99.0 && report["lost"] == 0;
    Ok(Step { count, is_held, rules_load: TICK_RATE * rules_s / ticks, layer_share, save_p99_ms, memory_mb })
}

fn pin(process: u32, cores: &str) -> Result<()> {
    testkit::stdout_of(cmd!("taskset --all-tasks --cpu-list --pid {cores}").arg(process.to_string()))
        .map(drop)
}

/// The least that any database could take for a commit.
fn fsync_ms() -> Result<f64> {
    let folder = scratch()?;
    let mut file = File::create(folder.path().join("probe"))?;
    let time = |_| {
        let start = Instant::now();
        file.write_all(&[1; 4096])?;
        file.sync_data().map(|()| start.elapsed().as_secs_f64() * 1000.0)
    };
    Ok(median((0..100).map(time).collect::<Result<Vec<_>, _>>()?))
}
