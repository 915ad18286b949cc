//! `cargo xtask bench matches`: what a match costs its leader and the guest who keeps its journal.

use std::time::{Duration, Instant};

use anyhow::Result;
use deltaplan_testkit::lossy_lan::{Conditions, LossyLan};

use super::measure::{Scene, TIMEOUT, compare, figures, megabytes, verdict};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const TICK_S: f64 = 1.0 / 30.0;
const SHORT_S: u64 = 35;

pub fn run() -> Result<()> {
    let scene = Scene::build("matches")?;
    ["1", "10"].into_iter().try_for_each(|size| back_to_back(&scene, size))?;
    let ([small, script], [large, _]) = (play(&scene, "1", SHORT_S)?, play(&scene, "10", SHORT_S)?);
    println!();
    compare(
        "The leader's frame with a view of 34 KB",
        [small, script],
        "µs",
        "comparing it in GDScript",
        0.35,
    );
    compare("The same at ten times the state", [large, small], "µs", "34 KB", 2.0);
    play(&scene, "1", 10 * SHORT_S).map(drop)
}

fn back_to_back(scene: &Scene, size: &str) -> Result<()> {
    let [patching, showing, script, bytes] = scene.measure(&["back_to_back", size])?;
    println!("\nViews of {:.0} KB with 40 moving things, back to back\n", bytes / 1000.0);
    compare("Making a patch, and applying it", [patching, script], "µs", "GDScript", 0.25);
    compare("Showing the view", [showing, script], "µs", "GDScript", 0.25);
    Ok(())
}

/// Gives the microseconds of the leader's frame with a view, and of its comparison in GDScript.
fn play(scene: &Scene, size: &str, seconds: u64) -> Result<[f64; 2]> {
    let [(leader_host, leader_jack), (guest_host, jack)] =
        LossyLan::new(0, Conditions::clean(ROUND_TRIP))?.add_hosts()?;
    let mut leader = scene.launch(&["leader", size, &seconds.to_string()]).on(&leader_host).start()?;
    let code = leader.wait_for("zone:", TIMEOUT)?;
    let arguments = ["guest", &code, &leader_jack.address, &seconds.to_string()];
    let mut guest = scene.launch(&arguments).on(&guest_host).start()?;
    guest.wait_for("measuring", TIMEOUT + Duration::from_secs(seconds))?;
    let mut kb_per_s_until = |line| {
        let (began, before) = (Instant::now(), jack.bytes_delivered());
        guest.wait_for(line, TIMEOUT)?;
        anyhow::Ok((jack.bytes_delivered() - before) as f64 / began.elapsed().as_secs_f64() / 1000.0)
    };
    let down = [kb_per_s_until("commanding")?, kb_per_s_until("done")?];
    let memory = [leader.anonymous_kib()?, guest.anonymous_kib()?].map(megabytes);
    let [guest_frames @ .., median_s, longest_s, round_trip_s] = figures::<7>(&mut guest)?;
    let [leader_frames @ .., replay_bytes] = figures::<5>(&mut leader)?;

    println!(
        "\nA match of {seconds} s with {size}× that state, at 60 fps and a round trip of {ROUND_TRIP:?}\n"
    );
    for (who, [with_view, script, without, worst], memory) in
        [("leader", leader_frames, memory[0]), ("guest", guest_frames, memory[1])]
    {
        let ratio = format!(
            "{with_view:.0} µs with a view against {script:.0} µs in GDScript, {:.2}×",
            with_view / script
        );
        println!(
            "The {who}'s frame: {ratio}; {without:.0} µs without; {worst:.0} µs at worst. The game has {memory:.1} MB"
        );
    }
    let [median, longest, limit] = [median_s, longest_s, round_trip_s + TICK_S].map(|it| it * 1000.0);
    let result = format!("{median:.1} ms at the median and {longest:.1} ms at most");
    verdict("An answer", &result, &format!("{limit:.1} ms"), longest <= limit);
    let result = format!("{:.1} KB/s, and {:.1} KB/s while sending commands", down[0], down[1]);
    verdict("Down, with every header", &result, "10 KB/s for the views", down[0] <= 10.0);
    println!("The replay: {:.0} KB", replay_bytes / 1000.0);
    Ok([leader_frames[0], leader_frames[1]])
}
