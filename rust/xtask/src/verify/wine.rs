//! The Windows build under Wine, on a machine of a test network.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use deltaplan_testkit::{Host, Network, addon, godot, run, scratch, skip, stdout_of, target_dir, wine};

use super::install;
use crate::package::archive::unzip;
use crate::package::dist;
use crate::package::platform::{MINGW, Platform, Toolchain};
use crate::tools::{cargo, cmd, tool};
use crate::{build, test};

/// Both runs select all three, so that they share their dependencies' builds.
const TESTED: [&str; 6] =
    ["--package", "deltaplan-transport", "--package", "deltaplan-server", "--package", "deltaplan-tests"];
/// The test programs of the first two. The suite is the third's.
const RUST_TESTS: [&str; 6] =
    ["--lib", "--bins", "--test=server", "--test=sockets", "--test=saved_seats", "--test=dialing"];

struct Machine<'a> {
    toolchain: &'a Toolchain,
    host: Host,
    variables: [(&'static str, OsString); 3],
}

pub fn check(toolchain: &Toolchain, zip: &Path, windows_godot: Option<&Path>) -> Result<()> {
    if let Some(need) = toolchain.lacks(Platform::Windows) {
        bail!("cannot build for Windows: it needs {need}");
    }
    let version = stdout_of(tool("wine").arg("--version")).context("this check needs Wine")?;
    let [(host, _)] = Network::new()?.lan()?;
    let [prefix, debug] = make_prefix()?;
    let variables = [prefix, debug, ("RUST_TEST_THREADS", "1".into())];
    let machine = Machine { toolchain, host, variables };
    run(machine.windows_tests()?.args(RUST_TESTS))?;
    let mut server = machine.host.command("wine");
    server.arg(dist().join("deltaplan-server.exe")).envs(machine.variables.clone());
    install::serves(&machine.host, server)?;
    match windows_godot {
        Some(godot) => machine.play(&std::path::absolute(godot)?, zip)?,
        None => skip("the DLL needs a Windows Godot to run in: give --windows-godot")?,
    }
    println!("The Windows build works under {}", version.trim());
    Ok(())
}

/// Returns the variables that have Wine use it.
pub fn make_prefix() -> Result<[(&'static str, OsString); 2]> {
    let prefix = target_dir().join("package/wine/prefix");
    // Godot looks for what an extension imports in the system's folder, and not on the PATH.
    let folder = prefix.join("drive_c/windows/system32");
    fs::create_dir_all(&folder)?;
    let mut shim = cmd!("{MINGW} -shared rust/xtask/src/verify/bcryptprimitives.c -ladvapi32 -o");
    run(shim.arg(folder.join("bcryptprimitives.dll")))?;
    Ok([("WINEPREFIX", prefix.into_os_string()), ("WINEDEBUG", "-all".into())])
}

impl Machine<'_> {
    fn windows_tests(&self) -> Result<Command> {
        let mut tests = self.toolchain.cargo_for_windows("test")?;
        tests.args(TESTED).arg("--no-fail-fast").envs(self.variables.clone());
        // It tells `testkit::isolated` that the tests are on a machine of their own already. They take turns on it.
        tests.env("DELTAPLAN_TEST_ISOLATED", "1");
        let runner = deltaplan_testkit::command_line(&self.host.command("wine"));
        tests.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", runner);
        Ok(tests)
    }

    /// Wine's server owns every socket, and may keep the port of a killed process until it ends itself.
    fn let_wine_end(&self) -> Result<()> {
        run(tool("wineserver").arg("--wait").envs(self.variables.clone()))
    }

    /// The packed DLL in the portable cases, as a Windows machine would run them, and then beside Linux games.
    fn play(&self, windows_godot: &Path, zip: &Path) -> Result<()> {
        self.let_wine_end()?;
        let unpacked = scratch()?;
        unzip(zip, unpacked.path())?;
        let packed = unpacked.path().join(addon::FOLDER);
        let library = packed.join(wine::LIBRARY);
        let mut cases = self.windows_tests()?;
        cases.args(["--test", "suite", "--"]).args(test::PORTABLE);
        // The suite finds the Windows server there. Cargo itself goes by its flag.
        cases.env("CARGO_TARGET_DIR", self.toolchain.windows_target_dir());
        // A game would start Wine's desktop, which then holds the game's output open for as long as a server runs.
        cases.env("WINEDLLOVERRIDES", "explorer.exe=d");
        run(cases.env("GODOT", windows_godot).env(addon::LIBRARY_VARIABLE, &library))?;

        // The next tests start Wine's server in networks of their own.
        self.let_wine_end()?;
        build::everything()?;
        let mut mixed = cargo();
        mixed.arg("test").args(build::EVERYTHING).args(["--test", "windows"]).envs(self.variables.clone());
        mixed.env(wine::GODOT_VARIABLE, windows_godot).env(wine::LIBRARY_VARIABLE, library);
        run(mixed.env("GODOT", godot()?).env(addon::LIBRARY_VARIABLE, addon::library_in(&packed)))
    }
}
