//! Real Godot, child processes and network namespaces, for `cargo xtask` and the tests.
//!
//! Everything here cleans up when dropped: processes are killed, and scratch folders and
//! namespaces vanish.

pub mod addon;
mod engine;
mod game;
mod log;
mod network;
mod process;
mod project;
#[cfg(target_os = "linux")]
pub mod slow_link;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

pub use engine::godot;
pub use game::{Game, Launch};
pub use network::{Cable, Host, Network, Switch, isolated, namespaces_available};
pub use process::{Process, run, stdout_of};
pub use project::{Project, copy_tree};

/// The checkout's top folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate lies in rust/testkit")
}

/// Cargo's output folder.
pub fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A temporary folder on the build's file system, so that libraries can be linked into it.
pub fn scratch() -> Result<TempDir> {
    let parent = target_dir().join("tmp");
    std::fs::create_dir_all(&parent)?;
    tempfile::Builder::new()
        .prefix("scratch-")
        .tempdir_in(&parent)
        .with_context(|| format!("cannot make a folder in {}", parent.display()))
}

/// Says why a check can't run on this machine. In CI nothing may be skipped, so there it fails.
pub fn skip(reason: &str) -> Result<()> {
    if std::env::var("CI").is_ok_and(|value| value == "true") {
        bail!("cannot skip in CI: {reason}");
    }
    // Not eprintln!, which the test runner hides when a test passes.
    writeln!(std::io::stderr(), "skipped {}: {reason}", std::thread::current().name().unwrap_or("a check"))?;
    Ok(())
}
