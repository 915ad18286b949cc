//! What the players see when the lane or a direct path dies without a word, and when it comes back.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::Result;
use deltaplan_testkit::Rule;

use super::pair::{Geography, Pair};
use super::samples::Samples;
use crate::bench::measure::{Scene, begin_table, verdict};

const CUT: Duration = Duration::from_secs(3);
/// Before a cut, and after the path is back.
const REST: Duration = Duration::from_secs(1);
const TARGET_MS: f64 = 500.0;
/// Places in [`Pair::machines`].
const RELAY: usize = 0;
const HOST: usize = 1;
const GUEST: usize = 2;

struct Outage {
    samples: Samples,
    /// From the end of the cut until the path is in use again.
    comeback: Duration,
}

pub fn run(scene: &Scene, cuts: usize) -> Result<()> {
    let lane = Pair::start(scene, Geography::in_line(Duration::from_millis(120), 0.0), "lane", true)?;
    let direct = Pair::start(scene, Geography::neighbours(), "direct", true)?;
    let repeat = |mut pair: Pair, other| (0..cuts).map(|_| cut(&mut pair, other)).collect::<Result<Vec<_>>>();
    let (lane, direct) = thread::scope(|scope| {
        let lane = scope.spawn(|| repeat(lane, RELAY));
        let direct = repeat(direct, HOST);
        (lane.join().expect("no cut panics"), direct)
    });
    let results = [
        ("The lane, 60 ms from the relay", "lane", lane?),
        ("A direct path, 100 ms from the relay", "direct", direct?),
    ];

    println!(
        "\nA guest's UDP is cut for {CUT:?}. The longest times in ms, until a second after it is in use again\n"
    );
    begin_table(
        "What dies | Gap between 10 Hz poses | Between 60 Hz updates | A reliable call | Until it is back",
    );
    for (what, way, outages) in &results {
        for Outage { samples, comeback } in outages {
            let [pose, update, call] =
                ["pose_gap", "update_gap", "reliable"].map(|kind| samples.of(way, kind).max());
            println!("| {what} | {pose:.0} | {update:.0} | {call:.0} | {} |", comeback.as_millis());
        }
    }
    println!();
    for (what, way, outages) in &results {
        let worst = |kind| outages.iter().map(|it| it.samples.of(way, kind).max()).fold(f64::NAN, f64::max);
        let (pose, update, faults) = (worst("pose_gap"), worst("update_gap"), worst("faults"));
        let result =
            format!("{pose:.0} ms for poses and {update:.0} ms for updates, {faults} reliable faults");
        let is_met = pose <= TARGET_MS && update <= TARGET_MS && faults == 0.0;
        verdict(what, &result, &format!("{TARGET_MS} ms, and none"), is_met);
    }
    Ok(())
}

/// Cuts the UDP between the guest and the `other` machine.
fn cut(pair: &mut Pair, other: usize) -> Result<Outage> {
    pair.begin()?;
    sleep(REST);
    let lose = |from: usize, to: usize| {
        Rule::lose(
            &pair.machines[to].0,
            &format!("meta l4proto udp ip saddr {}", pair.machines[from].1.address),
        )
    };
    let rules = [lose(GUEST, other)?, lose(other, GUEST)?];
    sleep(CUT);
    rules.into_iter().try_for_each(Rule::remove)?;
    let mended = Instant::now();
    pair.settle()?;
    let comeback = mended.elapsed();
    sleep(REST);
    pair.end()?;
    Ok(Outage { samples: pair.samples()?, comeback })
}
