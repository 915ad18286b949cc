//! `cargo xtask bench relay`

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use super::chart::{self, Curve};
use super::measure::{folder, median, verdict};
use super::servers::{self, Kind, Load, Measurement, Server};

/// Each round measures every server in turn, so that a drifting machine treats them alike. On a
/// shared machine one round can cost twice the next, hence so many.
const ROUNDS: usize = 21;
const SWEEP_ZONES: [u32; 12] = [1, 6, 12, 20, 30, 40, 50, 75, 100, 150, 200, 250];
const CAPACITY_ZONES: u32 = 50;
/// A server with a longer p99 delay has fallen behind.
const BEHIND_MS: f64 = 50.0;
const IDLE_S: u32 = 10;

fn full_zones(zones: u32, seconds: u32) -> Load {
    Load { zones, pilots: 16, rate: 10, seconds, own_field: false }
}

pub fn run() -> Result<()> {
    servers::build()?;
    println!("Node {}", servers::install_node_relay()?);
    cost()?;
    capacity()?;
    idle()
}

/// A server that has flown a little, which lets Node compile its hot code.
fn warm(kind: Kind) -> Result<Server> {
    let server = Server::start(kind)?;
    server.measure(full_zones(6, 3))?;
    Ok(server)
}

fn cost() -> Result<()> {
    println!("\nSix full zones, the median of {ROUNDS} rounds\n");
    let servers = [warm(Kind::Ours)?, warm(Kind::Node)?, warm(Kind::Floor)?];
    let mut rounds: [Vec<Measurement>; 3] = Default::default();
    let mut with_own_field = Vec::new();
    for _ in 0..ROUNDS {
        with_own_field.push(servers[0].measure(Load { own_field: true, ..full_zones(6, 3) })?);
        for (server, results) in servers.iter().zip(&mut rounds) {
            results.push(server.measure(full_zones(6, 3))?);
        }
    }
    let of_each =
        |figure: fn(&Measurement) -> f64| rounds.each_ref().map(|all| median(all.iter().map(figure)));
    let cpu = of_each(Measurement::us_per_frame);
    let (p50, p99) = (of_each(|one| one.report.delay_p50_ms), of_each(|one| one.report.delay_p99_ms));
    println!("| Server | CPU per frame | Delay p50 | Delay p99 | Lost |\n|---|---|---|---|---|");
    for (index, kind) in Kind::ALL.iter().enumerate() {
        let lost: u64 = rounds[index].iter().map(|one| one.report.lost).sum();
        println!(
            "| {} | {:.2} µs | {:.2} ms | {:.2} ms | {lost} |",
            kind.name(),
            cpu[index],
            p50[index],
            p99[index]
        );
    }
    println!();
    let [ours, node, floor] = &rounds;
    compare("CPU per frame against Node", ours, node, Measurement::us_per_frame, 0.7);
    compare("CPU per frame against the floor", ours, floor, Measurement::us_per_frame, 1.25);
    compare(
        "The same with a field of the game's own",
        &with_own_field,
        floor,
        Measurement::us_per_frame,
        1.25,
    );
    compare("p99 delay against Node", ours, node, |one| one.report.delay_p99_ms, 1.0);
    Ok(())
}

/// Judges by the median of the rounds' own ratios, and shows how far they scatter.
fn compare(
    what: &str,
    ours: &[Measurement],
    theirs: &[Measurement],
    figure: fn(&Measurement) -> f64,
    target: f64,
) {
    let mut ratios: Vec<f64> =
        ours.iter().zip(theirs).map(|(ours, theirs)| figure(ours) / figure(theirs)).collect();
    ratios.sort_by(f64::total_cmp);
    let [low, ratio, high] = [1, 2, 3].map(|quarter| ratios[(ratios.len() - 1) * quarter / 4]);
    let result = format!("{ratio:.2}×, half of the rounds from {low:.2}× to {high:.2}×");
    verdict(what, &result, &format!("at most {target}×"), ratio <= target);
}

fn capacity() -> Result<()> {
    println!("\nRising load, until each server falls behind\n");
    println!(
        "| Server | Zones | Delay p99 | Lost | CPU | Per frame | Memory | Generator's CPU | Its lag p99 |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let (mut curves, mut ours) = (Vec::new(), None);
    for kind in Kind::ALL {
        let server = warm(kind)?;
        let mut curve = Curve { name: kind.name(), points: Vec::new() };
        for zones in SWEEP_ZONES {
            let one = server.measure(full_zones(zones, if zones == CAPACITY_ZONES { 15 } else { 5 }))?;
            let (p99, lost) = (one.report.delay_p99_ms, one.report.lost);
            println!(
                "| {} | {zones} | {p99:.1} ms | {lost} | {:.0}% | {:.1} µs | {:.0} MB | {:.0}% | {:.1} ms |",
                kind.name(),
                one.cpu_share * 100.0,
                one.us_per_frame(),
                one.peak_mb(),
                one.generator_share * 100.0,
                one.report.send_lag_p99_ms,
            );
            curve.points.push((zones.into(), p99));
            if (kind, zones) == (Kind::Ours, CAPACITY_ZONES) {
                ours = Some((p99, lost, one.peak_mb()));
            }
            if lost > 0 || p99 > BEHIND_MS {
                break;
            }
        }
        curves.push(curve);
    }
    let picture = folder()?.join("relay-delay.svg");
    chart::delay_against_load(&picture, &curves, BEHIND_MS)?;
    println!("\nThe chart is {}", picture.display());
    let result = ours.map(|(p99, lost, memory)| format!("{lost} lost, p99 {p99:.1} ms, {memory:.0} MB"));
    verdict(
        "50 full zones on one core",
        result.as_deref().unwrap_or("fell behind sooner"),
        "nothing lost, under 50 ms, under 50 MB",
        ours.is_some_and(|(p99, lost, memory)| lost == 0 && p99 < BEHIND_MS && memory < 50.0),
    );
    Ok(())
}

fn idle() -> Result<()> {
    let server = Server::start(Kind::Ours)?;
    sleep(Duration::from_secs(1));
    let before = server.cpu_s()?;
    sleep(Duration::from_secs(IDLE_S.into()));
    let used_us = (server.cpu_s()? - before) * 1e6;
    verdict("An empty server", &format!("{used_us:.0} µs of CPU in {IDLE_S} s"), "none", used_us == 0.0);

    // Long enough to take in a round of the server's pings.
    let silent = server.measure(Load { rate: 0, ..full_zones(1, 2 * IDLE_S) })?;
    let percent = silent.cpu_share * 100.0;
    verdict("16 silent pilots", &format!("{percent:.3}% of a core"), "under 0.5%", percent < 0.5);

    let crowd = server.measure(Load { rate: 0, ..full_zones(125, 2) })?;
    let each_kb = (crowd.peak_mb() - silent.peak_mb()) * 1000.0 / f64::from(124 * 16);
    verdict("An idle connection", &format!("{each_kb:.1} KB"), "at most 32 KB", each_kb <= 32.0);
    Ok(())
}
