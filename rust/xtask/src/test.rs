//! `cargo xtask test`

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use deltaplan_testkit as testkit;
use serde_json::Value;

use crate::package::platform::Toolchain;
use crate::tools::cargo;
use crate::{build, e2e, lint};

/// Most tests in real Godot wait on clocks, not on the processor, so more run at once than there are cores.
const TEST_THREADS: &str = "8";

/// The tests of the suite that need neither a namespace nor an editor, as its arguments.
pub const PORTABLE: [&str; 2] = ["cases::", "multiplayer::parity"];
/// The part of the suite that `--quick` runs: the case files, and a test of several processes for each layer.
const QUICK: &str = "cases:: public_api:: quitting::while_online recovery::the_zone_outlives_a_killed_host \
    parity::calls_reach operations::a_game_opens \
    --skip ::embedded_json --skip ::embedded_plug_in --skip ::standalone_";
/// What `--quick` leaves out of the other test programs, because it takes most of their time.
const SLOW: &str =
    "thin_links:: fairness:: smoothness:: matches::long:: outlasts_the_seats a_changed_journal postgres::";
/// Fewer random histories of each kind, and fewer cases of each property.
const FEW_SEEDS: [(&str, &str); 2] = [("HISTORIES", "4"), ("PROPTEST_CASES", "32")];

#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests whose names hold one of these words, and no lints
    filters: Vec<String>,
    /// Run only the cases in Godot that need no namespaces, one at a time. They use this machine's own network: they
    /// bind fixed ports, and broadcast
    #[arg(long, conflicts_with = "filters")]
    portable: bool,
    /// Run a sample of every layer's tests in under 3 minutes, and no lints
    #[arg(long, conflicts_with_all = ["filters", "portable"])]
    quick: bool,
    #[command(flatten)]
    toolchain: Toolchain,
}

pub fn run(options: &Options) -> Result<()> {
    // Tests run in namespaces with no way out, so Godot must be fetched before them.
    let godot = testkit::godot()?;
    let threads = std::env::var_os("RUST_TEST_THREADS").unwrap_or(TEST_THREADS.into());
    let tests = |packages: &[&str]| {
        let mut tests = cargo();
        tests.args(["test", "--no-fail-fast"]).args(packages);
        tests.env("GODOT", godot).env("RUST_TEST_THREADS", &threads);
        tests
    };
    if options.filters.is_empty() && !options.portable && !options.quick {
        lint::run()?;
        check_web(&options.toolchain)?;
    } else {
        build::everything()?;
    }
    if options.portable {
        let mut suite = tests(&build::EVERYTHING);
        suite.args(["--test", "suite", "--", "--test-threads=1"]).args(PORTABLE);
        return testkit::run(suite.env("DELTAPLAN_TEST_ISOLATED", "1"));
    } else if options.quick {
        return run_quick(tests(&build::EVERYTHING));
    }
    for packages in [&build::EVERYTHING[..], &["--package", "xtask"]] {
        testkit::run(tests(packages).arg("--").args(&options.filters))?;
    }
    if options.filters.is_empty() || options.filters.iter().any(|word| word == "e2e") {
        e2e::short_run()?;
    }
    Ok(())
}

/// `cargo xtask verify web` runs that code.
fn check_web(toolchain: &Toolchain) -> Result<()> {
    println!("Checking that the library compiles for the web");
    match toolchain.web().lacks_source() {
        Some(need) => testkit::skip(&format!("compiling for the web needs {need}")),
        None => toolchain.web().check(),
    }
}

/// Cargo gives every test program the same arguments, so this has `cargo_test` list them and runs each itself.
fn run_quick(mut cargo_test: Command) -> Result<()> {
    let messages = testkit::stdout_of(cargo_test.args(["--no-run", "--message-format=json"]))?;
    let artifacts = messages.lines().map(str::parse).collect::<Result<Vec<Value>, _>>()?;
    for artifact in artifacts.iter().filter(|it| it["profile"]["test"] == true) {
        let path = |key: &str| artifact[key].as_str().map(Path::new).context("cargo has left out a path");
        let mut program = Command::new(path("executable")?);
        program.current_dir(path("manifest_path")?.with_file_name("")).arg("--quiet").envs(FEW_SEEDS);
        program.envs(cargo_test.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if artifact["target"]["name"] == "suite" {
            program.args(QUICK.split(' '));
        } else {
            program.args(SLOW.split(' ').map(|name| format!("--skip={name}")));
        }
        testkit::run(&mut program)?;
    }
    Ok(())
}
