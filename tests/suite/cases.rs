//! The case files that need only one Godot process. `build.rs` finds them.

use std::process::Command;

use anyhow::Result;
use deltaplan_testkit::{isolated, run};

use crate::harness::{CASE_FILE_TIMEOUT, Stage, run_cases_on_standalone};

fn run_cases(file: &str, options: &[&str]) -> Result<()> {
    isolated(|| Stage::new()?.run_cases(file, options))
}

macro_rules! case_file {
    ($file:ident, $options:expr) => {
        #[test]
        fn $file() -> Result<()> {
            run_cases(stringify!($file), &$options)
        }
    };
}

/// For a file that extends `channel_case.gd`.
macro_rules! on_each_transport {
    ($file:ident, $options:expr) => {
        mod $file {
            on_each_transport!($file, $options, embedded_binary, run_cases, "transport=binary");
            on_each_transport!($file, $options, embedded_json, run_cases, "transport=json");
            on_each_transport!($file, $options, embedded_plug_in, run_cases, "transport=plug-in");
            on_each_transport!(
                $file,
                $options,
                standalone_binary,
                run_cases_on_standalone,
                "transport=binary"
            );
            on_each_transport!($file, $options, standalone_json, run_cases_on_standalone, "transport=json");
            on_each_transport!(
                $file,
                $options,
                standalone_plug_in,
                run_cases_on_standalone,
                "transport=plug-in"
            );
        }
    };
    ($file:ident, $options:expr, $test:ident, $run:ident, $transport:literal) => {
        #[test]
        fn $test() -> anyhow::Result<()> {
            super::$run(stringify!($file), &[&[$transport][..], &$options].concat())
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/cases.rs"));

#[test]
fn engine_check() -> Result<()> {
    isolated(|| {
        let stage = Stage::new()?;
        let source = include_str!("../../rust/godot/src/multiplayer/scripts/engine_check.gd");
        stage.project().write("engine_check.txt", source)?;
        stage.run_cases("engine_check", &[])
    })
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

#[test]
fn changing_values_in_an_engine_with_another_layout() -> Result<()> {
    isolated(|| {
        let stage = Stage::new()?;
        let launch = stage.project().launch("the cases").env("DELTAPLAN_READ_THROUGH_API", "1");
        launch.args(["cases/changing_values.gd"]).start()?.finish(CASE_FILE_TIMEOUT).map(drop)
    })
}
