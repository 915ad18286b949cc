//! What the lane adds to entering a zone, and to the relay's work.

use std::time::Duration;

use anyhow::{Result, ensure};
use deltaplan_testkit::Process;
use deltaplan_testkit::lossy_lan::{Conditions, LossyLan};
use serde::Deserialize;

use crate::bench::measure::{Scene, TIMEOUT, begin_table, compare, median, medians_in_turn, verdict};
use crate::bench::servers::{Kind, Load, Server, built};

const ROUND_TRIP: Duration = Duration::from_millis(60);
/// The game's frames and the delay line's timers scatter by this much.
const RESOLUTION_MS: f64 = 1.0;
/// One zone shows what the relay can't share among many.
const ZONES: [u32; 2] = [1, 6];

/// In milliseconds from `join`.
#[derive(Deserialize)]
struct Times {
    lane: Vec<f64>,
    websocket: Vec<f64>,
    open: Vec<f64>,
}

pub fn entry(scene: &Scene, rounds: usize) -> Result<()> {
    let [(site, jack), (machine, _)] = LossyLan::new(0, Conditions::clean(ROUND_TRIP))?.add_hosts()?;
    let _relay = Process::serve(site.command(built("deltaplan-server")))?;
    let mut game = scene.launch(&["enter", &jack.address, &rounds.to_string()]).on(&machine).start()?;
    let times: Times = serde_json::from_str(&game.wait_for("times:", TIMEOUT)?)?;
    game.check_log()?;
    let [lane, websocket, open] = [times.lane, times.websocket, times.open].map(median);
    println!("\nJoining a zone at a round trip of {ROUND_TRIP:?}, the median of {rounds} rounds\n");
    let result =
        format!("{lane:.1} ms against {websocket:.1} ms without the lane, which is open after {open:.0} ms");
    let target = format!("no longer, to {RESOLUTION_MS} ms");
    verdict("Until the zone is entered", &result, &target, lane <= websocket + RESOLUTION_MS);
    Ok(())
}

pub fn relay_cpu(rounds: usize) -> Result<()> {
    let server = Server::start(Kind::Ours)?;
    let mut costs = Vec::new();
    println!("\nFull zones, the median of {rounds} rounds\n");
    begin_table("Zones | Path | The relay's CPU | Per delivery | Delay p99 | Lost");
    for zones in ZONES {
        let fly = |path| {
            let one = server.measure(Load { encoding: "binary", path, ..Load::full_zones(zones, 2) })?;
            ensure!(one.report.fallen_back == 0, "{} pilots have left the lane", one.report.fallen_back);
            Ok([one.cpu_share * 100.0, one.us_per_frame(), one.report.delay_p99_ms, one.report.lost as f64])
        };
        let figures = medians_in_turn(rounds, ["udp", "websocket"], fly)?;
        for (index, path) in ["lane", "WebSocket"].into_iter().enumerate() {
            let [percent, each_us, delay_ms, lost] = figures.map(|both| both[index]);
            println!("| {zones} | {path} | {percent:.2}% | {each_us:.2} µs | {delay_ms:.1} ms | {lost} |");
        }
        costs.push((zones, figures[1]));
    }
    println!();
    for (zones, both) in costs {
        compare(&format!("CPU per delivery, with {} pilots", 16 * zones), both, "µs", "the WebSocket", 1.5);
    }
    Ok(())
}
