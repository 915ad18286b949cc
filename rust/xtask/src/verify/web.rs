//! Web exports in Chromium, beside desktop games. The scenarios are in `tests/web`.

use std::path::Path;

use anyhow::{Result, ensure};
use deltaplan_testkit::web::{self, Threads};
use deltaplan_testkit::{addon, browser, godot, namespaces_available, run, scratch, wine};

use super::wine::make_prefix;
use crate::build::{self, EVERYTHING};
use crate::package::archive::unzip;
use crate::package::platform::Toolchain;
use crate::tools::{cmd, tool};

/// Each test has a browser or two. One of them mostly sleeps through its five minutes.
const TEST_THREADS: &str = "3";

/// It tries the libraries of `zip`, and builds them if there is no such file.
pub fn check(
    toolchain: &Toolchain,
    zip: &Path,
    windows_godot: Option<&Path>,
    words: &[String],
) -> Result<()> {
    ensure!(namespaces_available(), "this check needs Linux with user namespaces");
    ensure!(browser::is_installed(), "cannot run the web exports: {}", browser::MISSING);
    ensure!(tool("nginx").arg("-v").output().is_ok(), "this check needs nginx on PATH");
    let mut tests = cmd!("cargo test {EVERYTHING...} --test web -- {words...}");
    tests.env("GODOT", godot()?);
    tests.env("RUST_TEST_THREADS", std::env::var_os("RUST_TEST_THREADS").unwrap_or(TEST_THREADS.into()));

    let unpacked = scratch()?;
    let packed = unpacked.path().join(addon::FOLDER);
    if zip.exists() {
        println!("Trying the libraries of {}", zip.display());
        unzip(zip, unpacked.path())?;
        tests.env("DELTAPLAN_WEB_LIBRARIES", packed.join("bin"));
        tests.env(addon::LIBRARY_VARIABLE, addon::library_in(&packed));
    } else {
        build::for_web(toolchain, &Threads::BOTH)?;
    }
    if let Some(windows_godot) = windows_godot {
        let library = packed.join(wine::LIBRARY);
        ensure!(
            library.exists(),
            "--windows-godot needs the DLL of {}: run `cargo xtask package`",
            zip.display()
        );
        tests
            .env(wine::GODOT_VARIABLE, std::path::absolute(windows_godot)?)
            .env(wine::LIBRARY_VARIABLE, library);
        tests.envs(make_prefix()?);
    }
    // A template may take an hour to build, and a test would keep that quiet.
    for threads in Threads::BOTH {
        web::template(threads)?;
    }
    build::everything()?;
    run(&mut tests)?;
    println!("The web exports work in Chromium");
    Ok(())
}
