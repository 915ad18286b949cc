//! `cargo xtask bench client`: what the addon costs a game's main thread. Where a frame's cost is mostly the engine's
//! own, a row's bound only guards against a loss.

use std::time::Instant;

use anyhow::Result;

use super::measure::{Scene, TIMEOUT, compare, figures, median, thread_seconds, verdict};

/// Each round measures both clients in turn, so that a drifting machine treats them alike.
const ROUNDS: usize = 3;
const STALL_S: &str = "45";
const FRAMES_PER_S: f64 = 60.0;

pub fn run() -> Result<()> {
    let bench = Scene::build("main")?;
    let mut crowd = bench.start(&["crowd", "usual"])?;
    let code = crowd.wait_for("zone:", TIMEOUT)?;
    full_zone(&bench, &code)?;
    calls(&bench, &code)?;
    messages(&bench, &code, "usual", "")?;
    messages(&bench, &code, "zone", ", under a NetZone")?;
    crowd.kill()?;

    let mut crowd = bench.start(&["crowd", "own_field"])?;
    messages(&bench, &crowd.wait_for("zone:", TIMEOUT)?, "own_field", ", with a field of the game's own")?;
    crowd.kill()?;
    idle(&bench)
}

fn full_zone(bench: &Scene, code: &str) -> Result<()> {
    println!("\nThe main thread with 15 pilots and 20 bots, the median of {ROUNDS} rounds\n");
    let (mut rounds, mut moves): (Vec<[[f64; 4]; 2]>, _) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        let stall_s = if round == ROUNDS { STALL_S } else { "0" };
        let view = |client| bench.measure(&["view", client, code, stall_s]);
        moves.extend(bench.measure::<1>(&["move_only"])?);
        rounds.push([view("addon")?, view("script")?]);
    }
    let [ours, theirs] = [0, 1].map(|client| median(rounds.iter().map(|round| round[client][0])));
    compare("A frame with 35 followed nodes", [ours, median(moves)], "µs", "only setting 35 transforms", 3.0);
    let result = format!("{ours:.0} µs against {theirs:.0} µs, {:.1}× less", theirs / ours);
    verdict("The same against the GDScript client", &result, "4× less", theirs / ours >= 4.0);

    let [[_, first, second, _], [.., worst]] = rounds[ROUNDS - 1];
    let result =
        format!("{first:.0} µs against {worst:.0} µs, {:.2}×; the next {second:.0} µs", first / worst);
    let target = "0.25×, and the next back to normal";
    let is_met = first <= worst / 4.0 && second <= 3.0 * ours;
    verdict(&format!("The frame after {STALL_S} s"), &result, target, is_met);
    Ok(())
}

/// What a game that places its wings itself, and flies bots, calls in every frame.
fn calls(bench: &Scene, code: &str) -> Result<()> {
    let rounds = (0..ROUNDS).map(|_| Ok((bench.measure(&["reads", code])?, bench.measure(&["bots"])?)));
    let (reads, bots): (Vec<[f64; 3]>, Vec<[f64; 2]>) = rounds.collect::<Result<_>>()?;
    let [getters, sample, script] = [0, 1, 2].map(|index| median(reads.iter().map(|round| round[index])));
    compare("Pose, velocity and phase of one pilot", [getters, script], "µs", "GDScript", 0.5);
    println!("The same from sample: {sample:.2} µs, {:.2}×", sample / script);
    let both = [0, 1].map(|index| median(bots.iter().map(|round| round[index])));
    compare("Setting one bot's state", both, "µs", "GDScript", 1.5);
    Ok(())
}

/// `case` is an argument of the script, and `label` describes it.
fn messages(bench: &Scene, code: &str, case: &str, label: &str) -> Result<()> {
    let [signal, parse, send, send_vectors, stringify] = bench.measure(&["messages", code, case])?;
    for (what, ours, baseline, bare, target) in [
        ("One state through the signal", signal, "JSON.parse_string", parse, 1.5),
        ("One send", send, "JSON.stringify", stringify, 1.0),
        ("One send of Vector3 and Quaternion", send_vectors, "JSON.stringify", stringify, 1.0),
    ] {
        compare(&format!("{what}{label}"), [ours, bare], "µs", baseline, target);
    }
    Ok(())
}

/// The addon's share of a core: its own threads, and all nodes' processing on the main thread.
fn idle(bench: &Scene) -> Result<()> {
    for (mode, what) in [("offline", "Nodes offline"), ("hosting", "Hosting 16 silent pilots")] {
        let mut game = bench.start(&["idle", mode])?;
        let _guests = match mode {
            "hosting" => Some(bench.start(&["silent_guests", &game.wait_for("zone:", TIMEOUT)?])?),
            _ => None,
        };
        game.wait_for("measuring", TIMEOUT)?;
        let (began, before) = (Instant::now(), thread_seconds(game.id(), "deltaplan")?);
        game.wait_for("measured", TIMEOUT)?;
        let threads =
            (thread_seconds(game.id(), "deltaplan")? - before) / began.elapsed().as_secs_f64() * 100.0;
        let [frame_us] = figures(&mut game)?;
        let main = frame_us * FRAMES_PER_S / 1e4;
        let result =
            format!("{:.2}% of a core: {threads:.2}% in threads, {main:.2}% in frames", threads + main);
        verdict(what, &result, "1%", threads + main < 1.0);
    }
    Ok(())
}
