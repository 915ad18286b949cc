//! The case files that need only one Godot process.

use std::process::Command;

use anyhow::Result;
use deltaplan_testkit::{isolated, run};

use crate::harness::Stage;

macro_rules! case_files {
    ($($file:ident),* $(,)?) => {$(
        #[test]
        fn $file() -> Result<()> {
            isolated(|| Stage::new()?.run_cases(stringify!($file), &[]))
        }
    )*};
}

case_files!(
    addresses,
    bad_input,
    client,
    client_retries,
    closing_peers,
    dictionaries,
    encodings,
    entering,
    following,
    freeing,
    freeing_in_handlers,
    game_contract,
    hand_sent,
    handover,
    inspector,
    lan_discovery,
    launch_queue,
    link,
    local_server,
    matches,
    names,
    offline_matches,
    old_peers,
    pilots,
    reading,
    replays,
    resume,
    rules,
    slow_reader,
    transports,
    zone,
    zone_clock,
    zone_errors,
);

/// With the option `server=HOST:PORT`, this file runs against any server instead of a `LocalServer`.
#[test]
fn any_server() -> Result<()> {
    isolated(|| Stage::new()?.run_cases("any_server", &[]))
}

#[test]
fn value_costs() -> Result<()> {
    // An isolated test is a process of its own, and its game inherits the cap.
    isolated(|| {
        let pid = std::process::id().to_string();
        run(Command::new("prlimit").args(["--as=4000000000", "--core=0", "--pid", &pid]))?;
        Stage::new()?.run_cases("value_costs", &[])
    })
}
