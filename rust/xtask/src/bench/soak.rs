//! `cargo xtask bench soak`

use anyhow::Result;

use super::measure::verdict;
use super::servers::{self, Kind, Load, Server};

const USUAL: Load = Load { pilots: 10, encoding: "binary", ..Load::full_zones(3, 600) };
const TENFOLD: Load = Load { zones: 30, seconds: 60, ..USUAL };

pub fn run() -> Result<()> {
    servers::build()?;
    println!("\nFlying 3 zones of 10 pilots at 10 Hz for 10 minutes, then 30 zones for one\n");
    let usual = Server::start(Kind::Ours)?.measure(USUAL)?;
    let (delivered, lost) = (usual.report.delivered, usual.report.lost);
    verdict("Frames", &format!("{delivered} delivered, {lost} lost"), "nothing lost", lost == 0);
    let (early, late) = (usual.memory_mb[usual.memory_mb.len() / 10], usual.peak_mb());
    let memory = format!("{early:.2} MB after a minute, {late:.2} MB at most");
    verdict("Memory", &memory, "flat, within 5%", late <= early * 1.05);

    let tenfold = Server::start(Kind::Ours)?.measure(TENFOLD)?;
    let lost = tenfold.report.lost;
    verdict("Frames at ten times the traffic", &format!("{lost} lost"), "nothing lost", lost == 0);
    for (what, before, after, unit) in [
        ("CPU", usual.cpu_share * 100.0, tenfold.cpu_share * 100.0, "% of a core"),
        ("Memory", usual.peak_mb(), tenfold.peak_mb(), " MB"),
    ] {
        let growth = format!("{before:.1} to {after:.1}{unit}, {:.1}×", after / before);
        verdict(&format!("{what} at ten times the traffic"), &growth, "at most 10×", after <= before * 10.0);
    }
    Ok(())
}
