//! `cargo xtask bench workers`: how many matches one worker holds, and how soon each database saves a command.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use deltaplan_testkit::{Project, scratch};

use super::measure::{begin_table, median, verdict};
use super::sweep::{Limit, Step, find_limit, judge};
use super::worker_rig::{Rig, Stretch, with_one_core};

const PLAYERS: u32 = 4;
const TICK_RATE: f64 = 30.0;
const FIRST_COUNT: u32 = 42;
const LIGHT_COUNT: u32 = 4;
const COOP: &str = "gems_coop";
const SURVIVOR: &str = "gems_survivor";

pub fn run() -> Result<()> {
    with_one_core(|| {
        let project = Project::example_with_tests("gems")?;
        let (count, full) = sweep(&project)?;
        check_saving(&project, false, count, &full)?;
        print_heading("PostgreSQL")?;
        let full = judge(|| step(&project, true, COOP, count))?;
        check_saving(&project, true, count, &full)
    })
}

/// Gives the most matches that the worker holds.
fn sweep(project: &Project) -> Result<(u32, Stretch)> {
    print_heading("SQLite")?;
    step(project, false, SURVIVOR, LIGHT_COUNT)?;
    let light = step(project, false, COOP, LIGHT_COUNT)?;
    let Limit { held: (count, full), failed: (too_many, failed) } =
        find_limit(FIRST_COUNT, |count| step(project, false, COOP, count))?;

    let each_mb = (full.memory_mb - light.memory_mb) / f64::from(count - LIGHT_COUNT);
    println!("\nEach match takes {each_mb:.2} MB");
    // A player who can't keep up gets fewer views, which would spare the worker.
    let served =
        failed.bytes_out_per_s / f64::from(too_many) / (light.bytes_out_per_s / f64::from(LIGHT_COUNT));
    let result = format!(
        "at {too_many} matches, with {:.0}% of its core, while players get {:.0}% of their usual bytes",
        failed.worker_share * 100.0,
        served * 100.0
    );
    verdict("The worker gives out", &result, "most of each", failed.has_given_out() && served >= 0.9);
    let alone = full.ticks_per_s / TICK_RATE / full.rules_share;
    let ratio = f64::from(count) / alone;
    verdict(
        "Co-op matches",
        &format!("{count} against {alone:.0} for the rules alone, {ratio:.2}×"),
        "0.6×",
        ratio >= 0.6,
    );
    let share = full.layer_share();
    verdict("The layer's share of the worker's time", &format!("{:.0}%", share * 100.0), "30%", share <= 0.3);
    Ok((count, full))
}

fn check_saving(project: &Project, on_postgres: bool, count: u32, full: &Stretch) -> Result<()> {
    let save_ms = full.milliseconds("save_p99_ms");
    verdict("From accepted to saved, p99", &format!("{save_ms:.1} ms"), "50 ms", save_ms < 50.0);
    let seconds = start(project, on_postgres, COOP, count)?.kill_worker()?;
    verdict("Moving them all after kill -9", &format!("{seconds:.1} s"), "5 s", seconds < 5.0);
    Ok(())
}

fn start<'a>(project: &'a Project, on_postgres: bool, rules: &str, count: u32) -> Result<Rig<'a>> {
    let size = format!("--pilots={PLAYERS} --zones={count}");
    let players = format!("--match={rules} --rules-version=midgame --command=say --args=[0] {size}");
    Rig::start(project, on_postgres, &players, "1")
}

fn step(project: &Project, on_postgres: bool, rules: &str, count: u32) -> Result<Stretch> {
    let stretch = start(project, on_postgres, rules, count)?.measure()?;
    print_row(rules, count, &stretch);
    Ok(stretch)
}

fn print_heading(database: &str) -> Result<()> {
    let fsync_ms = fsync_ms()?;
    println!(
        "\n{database}, on a disk whose fsync takes {fsync_ms:.1} ms. Gems for {PLAYERS} players, in a wave of round 15\n"
    );
    begin_table(
        "Matches | Rules, ms a tick | Ticks done in 20 ms | In 33 ms | Worker's core | Layer's share | Server's core | Generator's | Saved, p50 | p99 | Worker's memory | Down to a player",
    );
    Ok(())
}

fn print_row(rules: &str, count: u32, it: &Stretch) {
    let [in_20, in_33] = it.on_time.map(|share| share * 100.0);
    let [worker, layer, server, generator] =
        [it.worker_share, it.layer_share(), it.server_share, it.generator_share].map(|share| share * 100.0);
    let [p50, p99] = ["save_p50_ms", "save_p99_ms"].map(|key| it.milliseconds(key));
    println!(
        "| {count} × {rules} | {:.2} | {in_20:.1}% | {in_33:.1}% | {worker:.0}% | {layer:.0}% | {server:.0}% | {generator:.0}% | {p50:.1} ms | {p99:.1} ms | {:.1} MB | {:.1} KB/s |",
        1000.0 * it.rules_share / it.ticks_per_s,
        it.memory_mb,
        it.bytes_out_per_s / f64::from(count * PLAYERS) / 1000.0,
    );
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
