//! `cargo xtask bench database`: how soon a command is saved when PostgreSQL is far from the server.

use std::time::Duration;

use anyhow::{Context, Result};
use deltaplan_testkit::lossy_lan::{Conditions, LossyLan};
use deltaplan_testkit::postgres::Postgres;
use deltaplan_testkit::{Project, scratch};

use super::measure::{begin_table, build_library, verdict};
use super::servers;

const ROUND_TRIP: Duration = Duration::from_millis(30);
const COUNTS: [u32; 3] = [10, 50, 100];
const SECONDS: u64 = 30;
const WORKER: &str = "extends Node\nfunc _ready():\n\tNetMatch.add_rules(preload(\"res://tally.gd\"))\n";

pub fn run() -> Result<()> {
    build_library()?;
    servers::build()?;
    let project = Project::copy_of("tests/godot")?;
    project.write("tally.gd", include_str!("tally.gd"))?;
    project.write("worker.gd", WORKER)?;
    project.import()?;
    println!("\nPostgreSQL at a round trip of {ROUND_TRIP:?}. Four players each send a command a second\n");
    begin_table(
        "Matches | Saved commands | Lost | Saved, p50 | p99 | Times that the database counted as down",
    );
    let steps = COUNTS.into_iter().map(|count| step(&project, count)).collect::<Result<Vec<_>>>()?;
    let (p99_ms, is_held) = *steps.last().context("there is no step")?;
    verdict("From accepted to saved, p99", &format!("{p99_ms:.0} ms"), "200 ms", is_held && p99_ms < 200.0);
    Ok(())
}

/// Gives the p99, and whether all was saved with no outage.
fn step(project: &Project, count: u32) -> Result<(f64, bool)> {
    let (lan, folder) = (LossyLan::new(0, Conditions::clean(ROUND_TRIP))?, scratch()?);
    let [(host, _), (far, jack)] = lan.add_hosts()?;
    let _postgres = Postgres::create(Some(&far), folder.path())?;
    let url = Postgres::url().replace("127.0.0.1", &jack.address);
    let mut server = servers::start_for_matches(&host, folder.path(), Some(url))?;
    let launch = project.launch("the worker").on(&host).engine_args(["res://worker.tscn"]);
    let mut worker = server.start_worker(launch.args(["--worker-capacity=100"]))?;
    let load = format!("--match=tally --pilots=4 --command=add --zones={count} --duration={SECONDS}");
    let report = servers::report_of(&mut servers::start_players(&host, &load)?)?;
    worker.check_log()?;
    let outages = server.process.lines().iter().filter(|line| line.contains("the database is down")).count();
    let [p50_ms, p99_ms] = ["save_p50_ms", "save_p99_ms"].map(|key| report[key].as_f64().unwrap_or(f64::NAN));
    println!(
        "| {count} | {} | {} | {p50_ms:.0} ms | {p99_ms:.0} ms | {outages} |",
        report["saved"], report["lost"]
    );
    Ok((p99_ms, report["lost"] == 0 && outages == 0))
}
