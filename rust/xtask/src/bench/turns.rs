//! `cargo xtask bench turns`: a thousand turn-based matches on one worker, beside a hundred.

use anyhow::Result;
use deltaplan_testkit::Project;

use super::measure::{begin_table, verdict};
use super::sweep::Step;
use super::worker_rig::{Rig, with_one_core};

const COUNTS: [u32; 2] = [100, 1000];
const SCENE: &str = "[gd_scene format=3]\n[ext_resource type=\"Script\" path=\"res://turns_worker.gd\" id=\"1\"]\n\
                     [node name=\"Worker\" type=\"Node\"]\nscript = ExtResource(\"1\")\n";

pub fn run() -> Result<()> {
    with_one_core(|| {
        let project = Project::copy_of("tests/godot")?;
        project.write("cards.gd", include_str!("cards.gd"))?;
        project.write("turns_worker.gd", include_str!("turns_worker.gd"))?;
        project.write("tests/worker.tscn", SCENE)?;
        project.import()?;
        println!("\nA card game for two with hidden hands and no `_tick`, at a move every 5 s\n");
        begin_table(
            "Matches | Done in 20 ms | In 33 ms | Worker's core | In the rules | Server's core | Generator's | Answer, p99 | Saved moves | Lost | Worker's memory",
        );
        let (mut costs, mut is_held) = (Vec::new(), false);
        for count in COUNTS {
            let players = format!("--match=cards --command=play --pilots=2 --rate=0.1 --zones={count}");
            // The server's core has no room for 2,000 players too.
            let it = Rig::start(&project, false, &players, "0,1")?.measure()?;
            let [in_20, in_33] = it.on_time.map(|share| share * 100.0);
            let [worker, rules, server, generator] =
                [it.worker_share, it.rules_share, it.server_share, it.generator_share]
                    .map(|share| share * 100.0);
            let (answer_ms, saved, lost) =
                (it.milliseconds("answer_p99_ms"), &it.report["saved"], &it.report["lost"]);
            println!(
                "| {count} | {in_20:.1}% | {in_33:.1}% | {worker:.0}% | {rules:.0}% | {server:.0}% | {generator:.0}% | {answer_ms:.0} ms | {saved} | {lost} | {:.0} MB |",
                it.memory_mb
            );
            costs.push(worker);
            is_held = it.is_held();
        }
        println!();
        let result =
            format!("{:.0}% of the core, {:.1}× what {} take", costs[1], costs[1] / costs[0], COUNTS[0]);
        verdict(&format!("{} matches", COUNTS[1]), &result, "held", is_held);
        Ok(())
    })
}
