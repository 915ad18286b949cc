//! `cargo xtask bench capacity`: rising load, until each server falls behind.

use std::collections::BTreeMap;

use anyhow::Result;

use super::chart::{self, Curve};
use super::measure::{begin_table, folder, verdict};
use super::servers::{self, Kind, Load, Measurement, Server};
use super::sweep::{Limit, Step, find_limit};

const FIRST_ZONES: u32 = 18;
const SECONDS: u32 = 5;
/// A server with a longer p99 delay has fallen behind.
const BEHIND_MS: f64 = 50.0;

struct Sweep {
    curve: Curve,
    limit: Limit<Measurement>,
}

pub fn run() -> Result<()> {
    servers::build()?;
    println!("Node {}", servers::install_node_relay()?);
    let json = Load::full_zones(0, SECONDS);
    let binary = Load { encoding: "binary", ..json };

    print_heading("16 pilots");
    let sweeps = [
        sweep("deltaplan-server, binary", Kind::Ours, binary)?,
        sweep("Node ws", Kind::Node, json)?,
        sweep("deltaplan-server, UDP", Kind::Ours, Load { path: "udp", ..binary })?,
        sweep("deltaplan-server, JSON", Kind::Ours, json)?,
        sweep("floor", Kind::Floor, json)?,
    ];
    print_limits(&sweeps);
    judge(&sweeps[0], &sweeps[1], 7.0);
    judge(&sweeps[2], &sweeps[1], 5.0);
    let picture = folder()?.join("relay-delay.svg");
    chart::delay_against_load(&picture, &sweeps.map(|sweep| sweep.curve), BEHIND_MS)?;
    println!("The chart is {}", picture.display());

    print_heading("16 pilots and 20 bots");
    let sweeps = [
        sweep("deltaplan-server, binary", Kind::Ours, Load { bots: 20, ..binary })?,
        sweep("Node ws", Kind::Node, Load { bots: 20, ..json })?,
    ];
    print_limits(&sweeps);
    judge(&sweeps[0], &sweeps[1], 7.0);
    Ok(())
}

fn print_heading(zone: &str) {
    println!("\nRising load, in zones of {zone}\n");
    begin_table(
        "Server | Zones | Delay p99 | Lost | CPU | Per delivery | Memory | Generator's CPU | Its lag p99",
    );
}

fn sweep(name: &'static str, kind: Kind, load: Load) -> Result<Sweep> {
    let (server, mut points) = (Server::warm(kind)?, BTreeMap::new());
    let limit = find_limit(FIRST_ZONES, |zones| {
        let one = server.measure(Load { zones, ..load })?;
        print_row(name, zones, &one);
        points.insert(zones, one.report.delay_p99_ms);
        Ok(one)
    })?;
    let points = points.into_iter().map(|(zones, delay_ms)| (zones.into(), delay_ms)).collect();
    Ok(Sweep { curve: Curve { name, points }, limit })
}

impl Step for Measurement {
    fn is_held(&self) -> bool {
        self.report.lost == 0 && self.report.fallen_back == 0 && self.report.delay_p99_ms <= BEHIND_MS
    }

    fn share(&self) -> f64 {
        self.cpu_share
    }
}

fn print_row(name: &str, zones: u32, one: &Measurement) {
    println!(
        "| {name} | {zones} | {:.1} ms | {} | {:.0}% | {:.1} µs | {:.0} MB | {:.0}% | {:.1} ms |",
        one.report.delay_p99_ms,
        one.report.lost,
        one.cpu_share * 100.0,
        one.us_per_frame(),
        one.peak_mb(),
        one.generator_share * 100.0,
        one.report.send_lag_p99_ms,
    );
}

/// A limit is the server's own only if the generator had more of its core left.
fn print_limits(sweeps: &[Sweep]) {
    println!();
    for Sweep { curve, limit: Limit { failed: (zones, one), .. } } in sweeps {
        let (server, generator) = (one.cpu_share * 100.0, one.generator_share * 100.0);
        let result = format!(
            "at {zones} zones, with {server:.0}% of its core against the generator's {generator:.0}%"
        );
        verdict(
            &format!("{} gives out", curve.name),
            &result,
            "before the generator",
            one.has_given_out() && server > generator,
        );
    }
}

fn judge(ours: &Sweep, node: &Sweep, target: f64) {
    let (zones, theirs) = (ours.limit.held.0, node.limit.held.0);
    let ratio = f64::from(zones) / f64::from(theirs);
    verdict(
        &format!("{}: zones on one core, with nothing lost and p99 under {BEHIND_MS} ms", ours.curve.name),
        &format!("{zones} against Node's {theirs}, {ratio:.1}×"),
        &format!("{target}×"),
        ratio >= target,
    );
}
