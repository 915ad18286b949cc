//! `cargo xtask bench`: ours and each baseline side by side in one run, on release builds.

mod arena;
mod browser;
mod capacity;
mod chart;
mod client;
mod database;
mod events;
mod handover;
mod internet;
mod links;
mod matches;
mod measure;
mod queue;
mod recovery;
mod relay;
mod rpc;
mod servers;
mod soak;
mod streams;
mod sweep;
mod turns;
mod worker_rig;
mod workers;

use std::fs;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::package::platform::Toolchain;

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: all but the soak]
    parts: Vec<Part>,
    /// To try a benchmark out: build nothing, and use the debug builds of the last `cargo xtask test`
    #[arg(long)]
    debug: bool,
    #[command(flatten)]
    internet: internet::Options,
    #[command(flatten)]
    toolchain: Toolchain,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// A game's main thread, beside a GDScript client and Godot's JSON (8 minutes)
    Client,
    /// Events in a full zone, and a game's main thread beside Godot's own RPC (6 minutes)
    Events,
    /// Godot's own RPC over a zone, beside WebSocketMultiplayerPeer (5 minutes)
    Rpc,
    /// A change of peer 1 with 20,000 nodes, beside one with 2,000 (1 minute)
    Handover,
    /// What one stream carries beside ENet, and how soon a large match starts (2 minutes)
    Streams,
    /// What a match costs in time, bytes and memory, beside comparing views in GDScript (8 minutes)
    Matches,
    /// Arena for eight on a long and lossy link: its delays, corrections, hits, traffic and frames (4 minutes)
    Arena,
    /// How long a recovery and opening a replay take after a long match, beside a usual one (9 minutes)
    Recovery,
    /// How many matches a worker holds beside its rules alone, and how soon each database saves (7 minutes)
    Workers,
    /// A thousand turn-based matches on one worker (2 minutes)
    Turns,
    /// How soon 100 matches are saved by a PostgreSQL that is 30 ms away (2 minutes)
    Database,
    /// A thousand players who search at once, a ladder of a million, and how well ratings find skill (3 minutes)
    Queue,
    /// The UDP lane and direct paths on long and lossy links, beside ENet and the WebSocket (8 minutes)
    Internet,
    /// A web export's main thread, and its gaps on lossy links, beside a GDScript client in Chromium (12 minutes)
    Browser,
    /// Bytes and the age of states on thin and long links: with the lane, without it, and in JSON (12 minutes)
    Links,
    /// The relay's CPU, delay and idle cost, beside Node's `ws` and the floor (7 minutes)
    Relay,
    /// How many zones one core carries, on the WebSocket and on UDP, beside the same two (9 minutes)
    Capacity,
    /// Loss and memory over a long flight (11 minutes)
    Soak,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks read CPU time from Linux's /proc");
    println!("{}", hardware()?);
    if options.debug {
        measure::use_debug_builds();
    }
    let is_usual = |part: &&Part| !matches!(part, Part::Soak);
    let usual: Vec<Part> = Part::value_variants().iter().filter(is_usual).copied().collect();
    let parts = if options.parts.is_empty() { &usual } else { &options.parts };
    parts.iter().try_for_each(|part| match part {
        Part::Client => client::run(),
        Part::Events => events::run(),
        Part::Rpc => rpc::run(),
        Part::Handover => handover::run(),
        Part::Streams => streams::run(),
        Part::Matches => matches::run(),
        Part::Arena => arena::run(options.internet.seconds),
        Part::Recovery => recovery::run(),
        Part::Workers => workers::run(),
        Part::Turns => turns::run(),
        Part::Database => database::run(),
        Part::Queue => queue::run(),
        Part::Internet => internet::run(&options.internet),
        Part::Browser => browser::run(&options.toolchain, options.internet.seconds),
        Part::Links => links::run(),
        Part::Relay => relay::run(),
        Part::Capacity => capacity::run(),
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
