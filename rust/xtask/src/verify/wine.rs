//! The Windows build under Wine, on a machine of a test network.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail};
use deltaplan_testkit::{Network, run, stdout_of, target_dir};

use super::install;
use crate::package::dist;
use crate::package::platform::{MINGW, Platform, Toolchain};
use crate::tools::tool;

const TESTED: [&str; 4] = ["--package", "deltaplan-transport", "--package", "deltaplan-server"];

pub fn check(toolchain: &Toolchain) -> Result<()> {
    if let Some(need) = toolchain.lacks(Platform::Windows) {
        bail!("cannot build for Windows: it needs {need}");
    }
    let version = stdout_of(tool("wine").arg("--version")).context("this check needs Wine")?;
    let folder = target_dir().join("package/wine");
    fs::create_dir_all(&folder)?;
    let mut shim = tool(MINGW);
    shim.args(["-shared", "rust/xtask/src/verify/bcryptprimitives.c", "-ladvapi32", "-o"]);
    run(shim.arg(folder.join("bcryptprimitives.dll")))?;

    let network = Network::new()?;
    let [(host, _)] = network.lan()?;
    let variables = [
        ("WINEPREFIX", folder.join("prefix").into_os_string()),
        ("WINEPATH", folder.into_os_string()),
        ("WINEDEBUG", "-all".into()),
        // Tells `testkit::isolated` that the tests are on such a machine already. They take turns on it.
        ("DELTAPLAN_TEST_ISOLATED", "1".into()),
        ("RUST_TEST_THREADS", "1".into()),
    ];
    let mut tests = toolchain.cargo_for_windows("test")?;
    tests.args(TESTED).args(["--tests", "--no-fail-fast"]).envs(variables.clone());
    run(tests.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", command_line(&host.command("wine"))))?;

    let mut server = host.command("wine");
    server.arg(dist().join("deltaplan-server.exe")).envs(variables);
    install::serves(&host, server)?;
    println!("The Windows build works under {}", version.trim());
    Ok(())
}

fn command_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
