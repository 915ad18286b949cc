//! `cargo xtask build`

use anyhow::Result;
use deltaplan_testkit::web::Threads;
use deltaplan_testkit::{self as testkit, addon};

use crate::package::platform::Toolchain;
use crate::tools::cmd;

/// Cargo picks features per selection of packages, so lint and test share one selection and compile
/// each dependency once. It leaves out xtask, whose executable is running.
pub const EVERYTHING: [&str; 3] = ["--workspace", "--exclude", "xtask"];

#[derive(clap::Args)]
pub struct Options {
    /// Optimise, as for shipping
    #[arg(long)]
    release: bool,
    /// Build the two libraries for web exports, which are always optimised, and not this machine's
    #[arg(long)]
    web: bool,
    #[command(flatten)]
    toolchain: Toolchain,
}

pub fn run(options: &Options) -> Result<()> {
    if options.web { for_web(&options.toolchain, &Threads::BOTH) } else { library(options.release) }
}

/// Builds these kinds of library for a browser, and puts them in the addon.
pub fn for_web(toolchain: &Toolchain, kinds: &[Threads]) -> Result<()> {
    toolchain.build_for_web(kinds, &addon::source().join("bin"))
}

/// Builds the extension alone and puts it in the addon.
pub fn library(release: bool) -> Result<()> {
    testkit::run(cmd!("cargo build --package deltaplan-godot").args(release.then_some("--release")))?;
    install(if release { "release" } else { "debug" })
}

/// Builds every program and test, and puts the extension in the addon.
pub fn everything() -> Result<()> {
    testkit::run(&mut cmd!("cargo build {EVERYTHING...} --lib --bins --tests"))?;
    install("debug")
}

fn install(profile: &str) -> Result<()> {
    let built = testkit::target_dir().join(profile).join(addon::library_name());
    let installed = addon::install_library(&built, &addon::source())?;
    println!("Built {}", installed.strip_prefix(testkit::root())?.display());
    Ok(())
}
