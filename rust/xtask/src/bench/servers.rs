//! The relays under test, each on one core, and the load that another core puts on them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use deltaplan_testkit::{self as testkit, Host, Process, root};
use serde::Deserialize;
use serde_json::Value;

use super::measure::{TIMEOUT, cpu_seconds, folder, is_debug, megabytes};
use crate::site::MatchServer;
use crate::tools::cmd;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Kind {
    Ours,
    Node,
    Floor,
}

#[derive(Clone, Copy)]
pub struct Load {
    pub zones: u32,
    pub pilots: u32,
    pub bots: u32,
    pub encoding: &'static str,
    pub rate: u32,
    pub seconds: u32,
    /// Each state has a field of the game's own.
    pub own_field: bool,
    pub path: &'static str,
}

impl Load {
    /// In JSON, which every baseline speaks.
    pub const fn full_zones(zones: u32, seconds: u32) -> Self {
        Self {
            zones,
            pilots: 16,
            bots: 0,
            encoding: "json",
            rate: 10,
            seconds,
            own_field: false,
            path: "websocket",
        }
    }
}

/// What `deltaplan-loadtest` reports.
#[derive(Deserialize)]
pub struct Report {
    pub delivered: u64,
    pub lost: u64,
    pub fallen_back: u64,
    pub delay_p50_ms: f64,
    pub delay_p99_ms: f64,
    pub send_lag_p99_ms: f64,
}

pub struct Measurement {
    pub report: Report,
    pub cpu_s: f64,
    /// The shares of a core that the server and the load test took.
    pub cpu_share: f64,
    pub generator_share: f64,
    /// The server's resident memory in MB, sampled evenly through the flight.
    pub memory_mb: Vec<f64>,
}

impl Measurement {
    pub fn us_per_frame(&self) -> f64 {
        self.cpu_s * 1e6 / self.report.delivered as f64
    }

    pub fn peak_mb(&self) -> f64 {
        self.memory_mb.iter().copied().fold(0.0, f64::max)
    }
}

/// Builds our server, the load test and the floor.
pub fn build() -> Result<()> {
    if is_debug() {
        return Ok(());
    }
    testkit::run(&mut cmd!("cargo build --release --package deltaplan-server --bins --examples"))
}

/// Installs the Node relay outside the checkout, and returns Node's version.
pub fn install_node_relay() -> Result<String> {
    let copy = folder()?.join("node-relay");
    testkit::copy_tree(&root().join("tests/bench/node-relay"), &copy, &[])?;
    testkit::run(&mut cmd!("npm install --silent --prefix {copy}"))?;
    Ok(testkit::stdout_of(&mut cmd!("node --version"))?.trim().to_owned())
}

pub struct Server {
    process: Process,
    address: String,
}

impl Server {
    pub fn start(kind: Kind) -> Result<Self> {
        let mut command = cmd!("taskset --cpu-list 0");
        match kind {
            Kind::Ours => command.arg(built("deltaplan-server")).args(["--addr", "127.0.0.1:0"]),
            Kind::Node => command.arg("node").arg(folder()?.join("node-relay/relay.mjs")),
            Kind::Floor => command.arg(built("examples/floor")),
        };
        let (process, address) = Process::spawn_until("the relay", command, " addr=")?;
        Ok(Self { process, address })
    }

    /// A server that has flown a little, which lets Node compile its hot code.
    pub fn warm(kind: Kind) -> Result<Self> {
        let server = Self::start(kind)?;
        server.measure(Load::full_zones(6, 3))?;
        Ok(server)
    }

    pub fn cpu_s(&self) -> Result<f64> {
        cpu_seconds(self.process.id())
    }

    /// Counts from when every pilot is in a zone until the last state is due.
    pub fn measure(&self, load: Load) -> Result<Measurement> {
        let Load { zones, pilots, bots, encoding, rate, seconds, own_field, path } = load;
        let args = format!(
            "--zones {zones} --pilots {pilots} --bots {bots} --encoding {encoding} --rate {rate} \
             --duration {seconds} --path {path} --warm-up --json"
        );
        let mut command = cmd!("taskset --cpu-list 1");
        command.arg(built("deltaplan-loadtest")).arg(&self.address).args(args.split(' '));
        command.args(own_field.then_some("--own-field"));
        let (mut generator, _) = Process::spawn_until("the load test", command, "Flying")?;
        let (start, flight) = (Instant::now(), Duration::from_secs(seconds.into()));
        let (server_before, generator_before) = (self.cpu_s()?, cpu_seconds(generator.id())?);
        let mut memory_mb = Vec::new();
        while let Some(left) = flight.checked_sub(start.elapsed()) {
            memory_mb.push(megabytes(self.process.resident_kib()?));
            std::thread::sleep(left.min(SAMPLE_INTERVAL));
        }
        let cpu_s = self.cpu_s()? - server_before;
        let generator_s = cpu_seconds(generator.id())? - generator_before;
        let elapsed_s = start.elapsed().as_secs_f64();
        generator.wait(TIMEOUT)?;
        let report = serde_json::from_str(generator.lines().last().context("no report")?)?;
        let [cpu_share, generator_share] = [cpu_s, generator_s].map(|seconds| seconds / elapsed_s);
        Ok(Measurement { report, cpu_s, cpu_share, generator_share, memory_mb })
    }
}

/// Starts our server for matches on the loopback of `host`. It uses SQLite unless `database` is a URL.
pub fn start_for_matches(host: &Host, folder: &Path, database: Option<String>) -> Result<MatchServer> {
    let mut command = host.command(built("deltaplan-server"));
    command
        .args(["--addr=127.0.0.1:8080", "--allow-guests"])
        .args(database.map(|url| format!("--database={url}")));
    MatchServer::start(command, folder)
}

/// Starts players against that server. Each sends a command a second, unless `arguments` give a rate.
pub fn start_players(host: &Host, arguments: &str) -> Result<Process> {
    let mut command = host.command(built("deltaplan-loadtest"));
    command.args(["127.0.0.1", "--rate=1", "--json"]).args(arguments.split(' '));
    Process::spawn("the load test", command)
}

pub fn report_of(players: &mut Process) -> Result<Value> {
    Ok(format!("{{{}", players.wait_for("{", 2 * TIMEOUT)?).parse()?)
}

pub fn built(name: &str) -> PathBuf {
    testkit::target_dir().join(if is_debug() { "debug" } else { "release" }).join(name)
}
