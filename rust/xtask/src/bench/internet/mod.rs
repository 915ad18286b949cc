//! `cargo xtask bench internet`: the UDP lane and direct paths, beside ENet and our WebSocket.

mod cost;
mod delays;
mod outage;
mod pair;
mod samples;

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

pub use delays::Lossy;
pub use samples::Samples;

use super::measure::Scene;
use super::servers;

#[derive(clap::Args)]
#[group(id = "internet")]
pub struct Options {
    /// Of `internet`, measure only these
    #[arg(long, value_delimiter = ',')]
    rows: Vec<Row>,
    /// How long `internet` and `browser` play on lossy links. Their other rows and `arena` shrink in proportion
    #[arg(long, default_value_t = USUAL_SECONDS, value_parser = clap::value_parser!(u32).range(1..))]
    pub seconds: u32,
}

pub const USUAL_SECONDS: u32 = 240;
pub const LOSSY_LINKS: [Lossy; 4] = [
    Lossy { round_trip_ms: 60, percent: 2 },
    Lossy { round_trip_ms: 60, percent: 5 },
    Lossy { round_trip_ms: 120, percent: 2 },
    Lossy { round_trip_ms: 120, percent: 5 },
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    /// A round trip of 60 ms, with 2% loss on each of two legs
    #[value(name = "60-2")]
    Near2,
    #[value(name = "60-5")]
    Near5,
    #[value(name = "120-2")]
    Far2,
    #[value(name = "120-5")]
    Far5,
    /// Two players who are near each other and far from the relay
    Direct,
    /// The longest gap when the lane or a direct path dies
    Outage,
    /// The time to enter a zone
    Entry,
    /// The relay's CPU for full zones
    Cpu,
}

pub fn run(options: &Options) -> Result<()> {
    servers::build()?;
    let scene = Scene::build("internet")?;
    let is_wanted = |row| options.rows.is_empty() || options.rows.contains(&row);
    let length = Duration::from_secs(options.seconds.into());
    let rounds = |usual: u32| (usual * options.seconds).div_ceil(USUAL_SECONDS) as usize;

    let lossy = [Row::Near2, Row::Near5, Row::Far2, Row::Far5].into_iter().zip(LOSSY_LINKS);
    let lossy = Vec::from_iter(lossy.filter(|(row, _)| is_wanted(*row)).map(|(_, link)| link));
    if !lossy.is_empty() {
        delays::on_lossy_links(&scene, &lossy, length)?;
    }
    if is_wanted(Row::Direct) {
        delays::on_a_direct_path(&scene, length / 8)?;
    }
    if is_wanted(Row::Outage) {
        outage::run(&scene, rounds(3))?;
    }
    if is_wanted(Row::Entry) {
        cost::entry(&scene, rounds(15))?;
    }
    if is_wanted(Row::Cpu) {
        cost::relay_cpu(rounds(9))?;
    }
    Ok(())
}
