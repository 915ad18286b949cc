//! What every benchmark needs to take its figures and to print them.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use deltaplan_testkit::{self as testkit, Game, Host, Project};

pub const TIMEOUT: Duration = Duration::from_secs(120);

static IS_DEBUG: AtomicBool = AtomicBool::new(false);

/// For the rest of the run, nothing is built and the debug builds are measured.
pub fn use_debug_builds() {
    IS_DEBUG.store(true, Ordering::Relaxed);
}

pub fn is_debug() -> bool {
    IS_DEBUG.load(Ordering::Relaxed)
}

pub fn build_library() -> Result<()> {
    if is_debug() { Ok(()) } else { crate::build::library(true) }
}

/// One scene of `tests/bench/godot`, on a release build of the addon.
pub struct Scene {
    project: Project,
    path: String,
    /// A machine with only loopback.
    host: Host,
}

impl Scene {
    pub fn build(name: &str) -> Result<Self> {
        build_library()?;
        let project = Project::copy_of("tests/bench/godot")?;
        Ok(Self { project, path: format!("res://{name}.tscn"), host: Host::alone()? })
    }

    pub fn launch(&self, arguments: &[&str]) -> testkit::Launch<'_> {
        self.project.launch(arguments[0]).on(&self.host).engine_args([&self.path]).args(arguments)
    }

    pub fn start(&self, arguments: &[&str]) -> Result<Game> {
        self.launch(arguments).start()
    }

    pub fn measure<const COUNT: usize>(&self, arguments: &[&str]) -> Result<[f64; COUNT]> {
        figures(&mut self.start(arguments)?)
    }
}

/// Where benchmarks keep their tools and pictures.
pub fn folder() -> Result<PathBuf> {
    let folder = testkit::target_dir().join("bench");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// The CPU time that a process's living threads have used, in seconds.
pub fn cpu_seconds(process: u32) -> Result<f64> {
    thread_seconds(process, "")
}

/// The same for the threads whose names begin with `prefix`.
pub fn thread_seconds(process: u32, prefix: &str) -> Result<f64> {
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

/// The numbers that a script of `tests/bench/godot` prints before it quits.
pub fn figures<const COUNT: usize>(game: &mut Game) -> Result<[f64; COUNT]> {
    let line = game.wait_for("figures:", TIMEOUT)?;
    game.finish(TIMEOUT)?;
    parse_figures(&line)
}

pub fn parse_figures<const COUNT: usize>(line: &str) -> Result<[f64; COUNT]> {
    let figures = line.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    figures.try_into().ok().with_context(|| format!("{COUNT} figures were expected, not {line:?}"))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Takes each of two measurements in turn, so that a drifting machine treats them alike. Gives the two medians of
/// every figure.
pub fn medians_in_turn<T: Copy, const COUNT: usize>(
    rounds: usize,
    [ours, theirs]: [T; 2],
    measure: impl Fn(T) -> Result<[f64; COUNT]>,
) -> Result<[[f64; 2]; COUNT]> {
    let rounds = (0..rounds).map(|_| Ok([measure(ours)?, measure(theirs)?])).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| [0, 1].map(|way| median(rounds.iter().map(|round| round[way][index])))))
}

pub fn megabytes(kib: u64) -> f64 {
    kib as f64 * 1024.0 / 1e6
}

/// Prints a result beside its target. A miss is a result too, so it doesn't fail the run.
pub fn verdict(what: &str, result: &str, target: &str, is_met: bool) {
    println!("{what}: {result} (target: {target}) {}", if is_met { "met" } else { "MISSED" });
}

/// A verdict on a figure that should be at most `target` times the baseline's.
pub fn compare(what: &str, [ours, theirs]: [f64; 2], unit: &str, baseline: &str, target: f64) {
    let result = format!("{ours:.2} {unit} against {theirs:.2} {unit} for {baseline}, {:.2}×", ours / theirs);
    verdict(what, &result, &format!("{target}×"), ours <= target * theirs);
}

/// Prints the head of a Markdown table, whose columns are separated by ` | `.
pub fn begin_table(columns: &str) {
    println!("| {columns} |\n|{}", "---|".repeat(columns.split(" | ").count()));
}
