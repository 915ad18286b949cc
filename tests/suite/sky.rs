//! `examples/sky`. The GDScript side lies in `tests/sky`.

use anyhow::Result;
use deltaplan_testkit::godot;

use crate::harness::run_example_cases;

fn run_cases(files: &[&str], language: &str) -> Result<()> {
    let options = [&*format!("language={language}"), &format!("godot={}", godot()?.display())];
    run_example_cases("sky", files, &options)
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
