//! `cargo xtask bench`: ours and each baseline side by side in one run, on release builds.

mod chart;
mod client;
mod relay;
mod servers;
mod soak;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use deltaplan_testkit as testkit;

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: all but the soak]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// A game's main thread, beside a GDScript client and Godot's JSON (5 minutes)
    Client,
    /// The relay's CPU, delay, capacity and idle cost, beside Node's `ws` and the floor (5 minutes)
    Relay,
    /// Loss and memory over a long flight (11 minutes)
    Soak,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks read CPU time from Linux's /proc");
    println!("{}", hardware()?);
    let parts = if options.parts.is_empty() { &[Part::Client, Part::Relay][..] } else { &options.parts };
    parts.iter().try_for_each(|part| match part {
        Part::Client => client::run(),
        Part::Relay => relay::run(),
        Part::Soak => soak::run(),
    })
}

fn hardware() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let cores = std::thread::available_parallelism()?;
    Ok(format!("{cores} cores of {}, Linux {}", model.map_or("a CPU", |(_, model)| model), kernel.trim()))
}

/// Where benchmarks keep their tools and pictures.
fn folder() -> Result<PathBuf> {
    let folder = testkit::target_dir().join("bench");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// The CPU time that a process's living threads have used, in seconds.
fn cpu_seconds(process: u32) -> Result<f64> {
    thread_seconds(process, "")
}

/// The same for the threads whose names begin with `prefix`.
fn thread_seconds(process: u32, prefix: &str) -> Result<f64> {
    let mut nanoseconds = 0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let thread = thread?.path();
        let read = |file| fs::read_to_string(thread.join(file));
        if read("comm")?.starts_with(prefix) {
            nanoseconds += read("schedstat")?.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
    }
    Ok(nanoseconds as f64 / 1e9)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints a result beside its target. A miss is a result too, so it doesn't fail the run.
fn verdict(what: &str, result: &str, target: &str, is_met: bool) {
    println!("{what}: {result} (target: {target}) {}", if is_met { "met" } else { "MISSED" });
}
