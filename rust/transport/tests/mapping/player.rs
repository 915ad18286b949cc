//! A game that only listens and keeps its port mapped. It is this test program again, on a machine of the test internet.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{Host, Process, scratch};
use deltaplan_transport::config::MappingConfig;
use deltaplan_transport::mapping::Mapper;
use deltaplan_transport::server::listen;
use deltaplan_transport::threads;
use deltaplan_zone::reach::Reachability;
use tempfile::TempDir;

pub const PORT: u16 = 8080;
pub const TIMEOUT: Duration = Duration::from_secs(60);
const LEASE_S: u32 = 15;
/// The file in which the player finds its next order.
const ORDERS: &str = "MAPPING_ORDERS";
const RENEWAL: &str = "MAPPING_RENEWAL_S";

pub fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < TIMEOUT, "{what} never came");
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}

/// Runs the test, unless this process is a player that the test has started.
pub fn or_player(test: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(orders) = std::env::var_os(ORDERS).map(PathBuf::from) else { return test() };
    let _listener = listen(None, PORT)?;
    let renewal_s = std::env::var(RENEWAL)?.parse()?;
    let config = MappingConfig { lease_s: LEASE_S, renewal_s, ..MappingConfig::new(None, PORT) };
    let report = |it: Reachability| {
        let address = it.public_address.map(|address| address.to_string()).unwrap_or_default();
        println!("\nverdict {}|{address}|{}", it.verdict.code(), it.text);
    };
    let mut mapper = Some(Mapper::start(config.clone(), report)?);
    loop {
        std::thread::sleep(Duration::from_millis(20));
        let Ok(order) = fs::read_to_string(&orders) else { continue };
        fs::remove_file(&orders)?;
        drop(mapper.take());
        ensure!(order == "restart" || threads::wind_down(TIMEOUT), "the mapper's thread goes on");
        println!("\ndone");
        mapper = (order == "restart").then(|| Mapper::start(config.clone(), report)).transpose()?;
    }
}

pub struct Said {
    address: String,
    pub text: String,
}

impl Said {
    pub fn address(&self) -> Result<SocketAddr> {
        self.address.parse().context("the verdict has no address")
    }
}

/// Dropping it is a crash.
pub struct Player {
    process: Process,
    folder: TempDir,
}

impl Player {
    pub fn start(host: &Host) -> Result<Self> {
        Self::start_with(host, 1.0)
    }

    pub fn start_with(host: &Host, renewal_s: f64) -> Result<Self> {
        let (folder, thread) = (scratch()?, std::thread::current());
        let mut command = host.command(std::env::current_exe()?);
        command.args([thread.name().context("a test's thread has its name")?, "--exact", "--nocapture"]);
        command.env(ORDERS, folder.path().join("order")).env(RENEWAL, renewal_s.to_string());
        Ok(Self { process: Process::spawn("the player", command)?, folder })
    }

    /// Waits for the next verdict with this code.
    pub fn expect(&mut self, code: &str) -> Result<Said> {
        let rest = self.process.wait_for(&format!("verdict {code}|"), TIMEOUT)?;
        let (address, text) = rest.split_once('|').context("a verdict has three parts")?;
        Ok(Said { address: address.to_owned(), text: text.to_owned() })
    }

    pub fn verdicts(&mut self) -> Vec<String> {
        let lines = self.process.lines_after("verdict ");
        lines.iter().filter_map(|line| line.split('|').next()).map(str::to_owned).collect()
    }

    /// After `stop`, the mapper's thread has ended. After `restart`, a new mapper has replaced it at once.
    pub fn order(&mut self, order: &str) -> Result<()> {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, order)?;
        fs::rename(draft, self.folder.path().join("order"))?;
        self.process.wait_for("done", TIMEOUT).map(drop)
    }
}
