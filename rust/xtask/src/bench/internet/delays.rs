//! How smooth and how quick play is, beside ENet in the same two processes.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use super::pair::{Geography, Pair};
use super::samples::Samples;
use crate::bench::measure::{Scene, begin_table, verdict};

const STALL_MS: f64 = 100.0;
const DIRECT_MARGIN_MS: f64 = 5.0;
const DELAYS: [(&str, &str); 3] =
    [("update", "An update's age"), ("echo", "An unreliable echo"), ("reliable", "A reliable call")];
/// Each with the most that it may be of ENet's.
const TAILS: [(&str, &str, f64); 3] = [
    ("update_gap", "gap between updates", 1.1),
    ("echo", "unreliable echo", 1.1),
    ("reliable", "reliable call", 1.0),
];

#[derive(Clone, Copy, derive_more::Display)]
#[display("{round_trip_ms} ms, {percent}%")]
pub struct Lossy {
    pub round_trip_ms: u64,
    /// The loss on each leg.
    pub percent: u32,
}

/// A tail needs minutes of samples, and the games mostly sleep, so all links play at the same time.
pub fn on_lossy_links(scene: &Scene, links: &[Lossy], length: Duration) -> Result<()> {
    const WAYS: &str = "enet,lane,websocket";
    let geographies = links.iter().map(|link| {
        Geography::in_line(Duration::from_millis(link.round_trip_ms), f64::from(link.percent) / 100.0)
    });
    let pairs = geographies.map(|geography| Pair::start(scene, geography, WAYS, false));
    let results = play(pairs.collect::<Result<_>>()?, length)?;

    println!(
        "\n{length:?} through the relay, and ENet over the same two legs. Figures are typical and p99, in ms\n"
    );
    print_table("Round trip, loss on each leg", WAYS, links.iter().map(Lossy::to_string).zip(&results));
    for (link, samples) in links.iter().zip(&results) {
        for (kind, what, target) in TAILS {
            let [ours, enet] = ["lane", "enet"].map(|way| samples.of(way, kind));
            let (ratio, error) = (ours.p99() / enet.p99(), ours.error_of_ratio(&enet));
            let result = format!(
                "{:.0} ms against {:.0} ms for ENet, {ratio:.2}× ± {error:.2}",
                ours.p99(),
                enet.p99()
            );
            verdict(&format!("{link}: the p99 {what}"), &result, &format!("{target}×"), ratio <= target);
        }
    }
    Ok(())
}

pub fn on_a_direct_path(scene: &Scene, length: Duration) -> Result<()> {
    const WAYS: &str = "enet,direct,lane,websocket";
    let samples = play(vec![Pair::start(scene, Geography::neighbours(), WAYS, false)?], length)?.remove(0);
    println!("\n{length:?} between two players who are 10 ms apart, with the relay 100 ms from each\n");
    print_table("Round trips", WAYS, [("10 and 100 ms".to_owned(), &samples)]);
    for (kind, what) in DELAYS {
        // A delay is nearly a whole number of frames, so only its mean shows a difference of less than one.
        let [ours, enet] = ["direct", "enet"].map(|way| samples.of(way, kind).mean());
        let result = format!("{ours:.1} ms on average against {enet:.1} ms for ENet");
        verdict(what, &result, &format!("within {DIRECT_MARGIN_MS} ms"), ours <= enet + DIRECT_MARGIN_MS);
    }
    Ok(())
}

fn play(mut pairs: Vec<Pair>, length: Duration) -> Result<Vec<Samples>> {
    pairs.iter_mut().try_for_each(Pair::begin)?;
    sleep(length);
    pairs.iter_mut().try_for_each(Pair::end)?;
    pairs.iter_mut().map(Pair::samples).collect()
}

fn print_table<'a>(heading: &str, ways: &str, rows: impl IntoIterator<Item = (String, &'a Samples)>) {
    begin_table(&format!(
        "{heading} | Way | A frame | Gap between updates | Their age | Echo | Reliable call | Gaps over {STALL_MS} ms \
         | Echoes | Reliable faults | On its path"
    ));
    for (name, samples) in rows {
        for way in ways.split(',') {
            let of = |kind| samples.of(way, kind);
            let times = ["frame_gap", "update_gap", "update", "echo", "reliable"].map(of);
            let times = times.map(|it| format!("{:.0}, {:.0}", it.typical(), it.p99())).join(" | ");
            println!(
                "| {name} | {way} | {times} | {} | {} | {} | {:.0}% |",
                of("update_gap").values().filter(|gap| *gap > STALL_MS).count(),
                of("echo").values().count(),
                of("faults").values().sum::<f64>(),
                of("on_path").mean() * 100.0,
            );
        }
    }
    println!();
}
