//! `examples/gems`. The GDScript side lies in `tests/gems`.

use anyhow::Result;

use crate::harness::run_example_cases;

#[test]
fn the_rules_of_building_and_of_coop() -> Result<()> {
    run_example_cases("gems", &["building", "coop"], &[])
}

#[test]
fn the_rules_of_last_survivor() -> Result<()> {
    run_example_cases("gems", &["survivor"], &[])
}

#[test]
fn the_screens_by_mouse_and_keyboard() -> Result<()> {
    run_example_cases("gems", &["screens"], &[])
}
