//! `cargo xtask e2e`: three pilots and four bots fly the example game through each kind of server.

mod figures;
mod pilot;
mod scenario;

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{self as testkit, Project};

use crate::build;
use scenario::{DELAY, JITTER, Server};

const NEEDS: &str = "the end-to-end run needs Linux user namespaces, iproute2 and nftables";

#[derive(clap::Args)]
pub struct Options {
    /// How long to fly. Without it the run ends once every step has been flown, in about 2 minutes
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    minutes: u32,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(can_run(), NEEDS);
    build::everything()?;
    fly(Duration::from_mins(options.minutes.into()))
}

/// The shortest run, for `cargo xtask test`, which has built everything.
pub fn short_run() -> Result<()> {
    if can_run() { fly(Duration::ZERO) } else { testkit::skip(NEEDS) }
}

fn can_run() -> bool {
    testkit::Host::alone().and_then(|host| host.shell("nft list tables")).is_ok()
}

fn fly(length: Duration) -> Result<()> {
    let project = Project::copy_of("examples/sky")?;
    testkit::copy_tree(&testkit::root().join("tests/sky"), &project.path().join("tests"), &[])?;
    project.import()?;
    let records = testkit::target_dir().join(format!("e2e/{}-minutes", length.as_secs() / 60));
    fs::create_dir_all(&records)?;
    println!("Flying with {DELAY:?} ± {JITTER:?} each way; the records go to {}", records.display());

    let outcomes = thread::scope(|scope| {
        let (project, records) = (&project, &records);
        [Server::Embedded, Server::Standalone]
            .map(|server| scope.spawn(move || fly_through(server, project, records, length)))
            .map(|run| run.join().expect("a run panicked"))
    });
    let failures: Vec<_> =
        outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}

fn fly_through(server: Server, project: &Project, records: &Path, length: Duration) -> Result<()> {
    scenario::play(server, project, records, length)
        .and_then(|run| figures::judge(server, &run))
        .with_context(|| format!("through the {server} server"))
}
