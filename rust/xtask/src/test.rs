//! `cargo xtask test`

use anyhow::Result;
use deltaplan_testkit as testkit;

use crate::tools::cargo;
use crate::{build, e2e, lint};

/// Most tests in real Godot wait on clocks, not on the processor, so more run at once than there are cores.
const TEST_THREADS: &str = "8";

/// The tests of the suite that need neither a namespace nor an editor, as its arguments.
pub const PORTABLE: [&str; 4] =
    ["cases::", "channel::embedded_", "channel::standalone_", "multiplayer::parity"];

#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests whose names hold one of these words, and no lints
    filters: Vec<String>,
    /// Run only the cases in Godot that need no namespaces, one at a time. They use this machine's own network: they
    /// bind fixed ports, and broadcast
    #[arg(long, conflicts_with = "filters")]
    portable: bool,
}

pub fn run(options: &Options) -> Result<()> {
    // Tests run in namespaces with no way out, so Godot must be fetched before them.
    let godot = testkit::godot()?;
    if options.portable {
        build::everything()?;
        let mut tests = cargo();
        tests.arg("test").args(build::EVERYTHING).args(["--test", "suite", "--", "--test-threads", "1"]);
        return testkit::run(tests.args(PORTABLE).env("GODOT", godot).env("DELTAPLAN_TEST_ISOLATED", "1"));
    } else if options.filters.is_empty() {
        lint::run()?;
    } else {
        build::everything()?;
    }

    let mut tests = cargo();
    tests.arg("test").args(build::EVERYTHING).args(["--no-fail-fast", "--"]).args(&options.filters);
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        tests.env("RUST_TEST_THREADS", TEST_THREADS);
    }
    testkit::run(tests.env("GODOT", godot))?;
    testkit::run(
        cargo().args(["test", "--package", "xtask", "--"]).args(&options.filters).env("GODOT", godot),
    )?;
    if options.filters.is_empty() || options.filters.iter().any(|word| word == "e2e") {
        e2e::short_run()?;
    }
    Ok(())
}
