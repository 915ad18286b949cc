//! Earlier releases, built from the history.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use deltaplan_testkit::{addon, root, run, scratch, stdout_of, target_dir};

use crate::tools::{cargo, tool};

/// The oldest first.
pub fn recorded() -> Result<Vec<String>> {
    let recorded = fs::read_to_string(root().join("tests/api/releases.txt"))?;
    Ok(recorded.split_whitespace().map(str::to_owned).collect())
}

pub fn commit_of(release: &str) -> Result<String> {
    let name = format!("{release}^{{commit}}");
    let commit = stdout_of(tool("git").args(["rev-parse", "--verify", "--quiet", "--end-of-options", &name]));
    let unknown = || format!("git has no commit {release:?}; a shallow clone needs `git fetch --unshallow`");
    Ok(commit.ok().with_context(unknown)?.trim().to_owned())
}

/// The files of `commit`, with its library in its addon and its server at the top. They are kept for the next run.
pub fn built(commit: &str, is_optimised: bool) -> Result<PathBuf> {
    let (folder, profile) = (target_dir().join("compat"), if is_optimised { "release" } else { "debug" });
    let (checkout, output, server) = (
        folder.join(format!("{commit}-{profile}")),
        folder.join("build"),
        format!("deltaplan-server{EXE_SUFFIX}"),
    );
    if checkout.join(&server).exists() {
        return Ok(checkout);
    }
    let scratch = scratch()?;
    let archive = scratch.path().join("release.tar");
    fs::create_dir_all(&checkout)?;
    run(tool("git").args(["archive", commit, "--output"]).arg(&archive))?;
    // With the commit's own dates, cargo would take another release's build for a fresh one.
    run(tool("tar")
        .args(["--extract", "--touch", "--file"])
        .arg(&archive)
        .arg("--directory")
        .arg(&checkout))?;
    let mut build = cargo();
    build
        .current_dir(&checkout)
        .args(["build", "--locked", "--target-dir"])
        .arg(&output)
        .args(is_optimised.then_some("--release"));
    run(build.args(["--package", "deltaplan-godot", "--package", "deltaplan-server"]))?;
    addon::install_library(&output.join(profile).join(addon::library_name()), &addon::source_in(&checkout))?;
    fs::copy(output.join(profile).join(&server), checkout.join(&server))?;
    Ok(checkout)
}
