//! `cargo xtask verify`: the checks of a release that take too long for every test run.

mod compat;
mod export;
mod install;
mod sandbox;
mod web;
mod wine;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::package::platform::Toolchain;
use crate::package::{dist, zip_name};

#[derive(clap::Args)]
pub struct Options {
    /// Run only these [default: all]
    checks: Vec<Check>,
    /// For `compat`: the released commits, with commas between them [default: those in tests/api/releases.txt]
    #[arg(long, value_name = "COMMIT", value_delimiter = ',', alias = "release")]
    releases: Vec<String>,
    /// For `web` and `wine`: a Windows Godot with a console, in which to run the packed DLL, alone and beside Linux games
    #[arg(long, value_name = "EXE", env = deltaplan_testkit::wine::GODOT_VARIABLE)]
    windows_godot: Option<PathBuf>,
    #[command(flatten)]
    toolchain: Toolchain,
    /// For `web`: run only the tests whose names hold one of these
    #[arg(last = true, value_name = "WORD")]
    words: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Check {
    /// Build each released commit, and run it against this checkout as host, guest and relay
    Compat,
    /// Export a game from the zip in dist/, and play two copies of it
    Export,
    /// Install the server from the last commit with `cargo install --git`, and run it and the one in dist/
    Server,
    /// Run the static server in dist/ as its unit and its Docker image do, on PostgreSQL and on SQLite
    Sandbox,
    /// Play web exports in Chromium beside desktop games, on the libraries of the zip in dist/ or else on new ones
    Web,
    /// Run the socket tests, the server's tests, and the server and the DLL in dist/ under Wine
    Wine,
}

pub fn run(options: &Options) -> Result<()> {
    let zip = dist().join(zip_name());
    let checks = if options.checks.is_empty() { Check::value_variants() } else { &options.checks };
    let needs_dist = checks.iter().any(|check| ![Check::Compat, Check::Sandbox, Check::Web].contains(check));
    ensure!(!needs_dist || zip.exists(), "{} is missing: run `cargo xtask package`", zip.display());
    for check in checks {
        match check {
            Check::Compat => compat::check(&options.releases)?,
            Check::Export => export::check(&zip)?,
            Check::Server => install::check()?,
            Check::Sandbox => sandbox::check(&dist().join("deltaplan-server"))?,
            Check::Web => {
                web::check(&options.toolchain, &zip, options.windows_godot.as_deref(), &options.words)?
            }
            Check::Wine => wine::check(&options.toolchain, &zip, options.windows_godot.as_deref())?,
        }
    }
    Ok(())
}
