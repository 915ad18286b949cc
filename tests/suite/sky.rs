//! `examples/sky`. The GDScript side lies in `tests/sky`.

use std::time::Duration;

use anyhow::Result;
use deltaplan_testkit::{Project, copy_tree, godot, isolated, root};

const PATIENCE: Duration = Duration::from_secs(600);

/// Runs each case file inside a copy of the game, which has only loopback.
fn run_cases(files: &[&str], language: &str) -> Result<()> {
    isolated(|| {
        let project = Project::copy_of("examples/sky")?;
        let unneeded = ["project.godot", ".godot", "addons", "cases", "roles"];
        copy_tree(&root().join("tests/godot"), project.path(), &unneeded)?;
        copy_tree(&root().join("tests/sky"), &project.path().join("tests"), &[])?;
        project.import()?;
        for file in files {
            let launch = project.launch(file).engine_args(["res://runner.tscn"]);
            let engine = format!("godot={}", godot()?.display());
            let options = [format!("tests/{file}.gd"), format!("language={language}"), engine];
            launch.args(options).start()?.finish(PATIENCE)?;
        }
        Ok(())
    })
}

#[test]
fn the_air_the_wing_and_the_tow_on_a_virtual_clock() -> Result<()> {
    run_cases(&["flight", "tow"], "en")
}

#[test]
fn the_network_screen_by_keyboard_in_english() -> Result<()> {
    run_cases(&["translation", "network_screen"], "en")
}

#[test]
fn the_flight_screens_by_keyboard_in_russian() -> Result<()> {
    run_cases(&["flight_screen", "instruments"], "ru")
}

#[test]
fn the_race_is_judged_without_a_network_and_flown_by_keyboard() -> Result<()> {
    run_cases(&["race_rules", "race_screen"], "en")
}

#[test]
fn a_race_has_one_result_though_two_hosts_are_killed() -> Result<()> {
    run_cases(&["takeover"], "en")
}
