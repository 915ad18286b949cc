//! `cargo xtask bench matches`: what a match costs its leader and the guest who keeps its journal.

use std::time::{Duration, Instant};

use anyhow::Result;
use deltaplan_testkit::{Game, Network, Project};

use super::measure::{PATIENCE, figures, verdict};
use crate::slow_link;

const ROUND_TRIP: Duration = Duration::from_millis(50);
const TICK_S: f64 = 1.0 / 30.0;
/// The state's size and the match's seconds.
const MATCHES: [(u32, u64); 3] = [(1, 30), (10, 30), (1, 300)];

pub fn run() -> Result<()> {
    crate::build::library(true)?;
    let project = Project::copy_of("tests/bench/godot")?;
    MATCHES.into_iter().try_for_each(|(size, seconds)| play(&project, size, seconds))
}

fn play(project: &Project, size: u32, seconds: u64) -> Result<()> {
    let network = Network::new()?;
    let [(leader_host, leader_cable), (guest_host, cable)] = network.lan()?;
    leader_cable.send_single_packets(&leader_host)?;
    let _proxy = slow_link::start(&guest_host, ROUND_TRIP / 2, Duration::ZERO)?;
    let start = |host, arguments: &[&str]| {
        let launch = project.launch(arguments[0]).on(host).engine_args(["res://matches.tscn"]);
        launch.args(arguments).args([seconds.to_string()]).start()
    };
    let mut leader = start(&leader_host, &["leader", &size.to_string()])?;
    let code = leader.wait_for("zone:", PATIENCE)?;
    let mut guest = start(&guest_host, &["guest", &code, &leader_cable.address])?;
    guest.wait_for("measuring", PATIENCE + Duration::from_secs(seconds))?;
    let (began, bytes_before) = (Instant::now(), cable.bytes_delivered()?);
    guest.wait_for("done", PATIENCE)?;
    let down = (cable.bytes_delivered()? - bytes_before) as f64 / began.elapsed().as_secs_f64() / 1000.0;
    let memory_mb = |game: &Game| game.anonymous_kib().map(|kib| kib as f64 * 1024.0 / 1e6);
    let memory = [memory_mb(&leader)?, memory_mb(&guest)?];
    let [guest_us, guest_script_us, guest_worst_us, answer_s, longest_s] = figures(&mut guest)?;
    let [leader_us, leader_script_us, leader_worst_us, state_bytes, replay_bytes] = figures(&mut leader)?;

    println!("\nA state of {:.0} KB with 40 moving things, for {seconds} s\n", state_bytes / 1000.0);
    for (who, ours, script, worst) in [
        ("leader", leader_us, leader_script_us, leader_worst_us),
        ("guest", guest_us, guest_script_us, guest_worst_us),
    ] {
        let result = format!(
            "{ours:.0} µs against {script:.0} µs in GDScript, {:.2}×; the worst frame {worst:.0} µs",
            ours / script
        );
        verdict(&format!("All of the {who}'s frames, for each view"), &result, "0.25×", ours <= script / 4.0);
    }
    let limit_s = ROUND_TRIP.as_secs_f64() + TICK_S;
    let result =
        format!("{:.0} ms at the median and {:.0} ms at most", answer_s * 1000.0, longest_s * 1000.0);
    verdict(
        &format!("An answer at a round trip of {ROUND_TRIP:?}"),
        &result,
        &format!("{:.0} ms", limit_s * 1000.0),
        longest_s <= limit_s,
    );
    verdict("Down, with every header", &format!("{down:.1} KB/s"), "10 KB/s", down <= 10.0);
    println!(
        "Memory of the whole game: {:.1} MB for the leader and {:.1} MB for the guest",
        memory[0], memory[1]
    );
    println!("The replay: {:.0} KB", replay_bytes / 1000.0);
    Ok(())
}
