//! The checkout's folders, and scratch ones.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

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
    fs::create_dir_all(&parent)?;
    tempfile::Builder::new()
        .prefix("scratch-")
        .tempdir_in(&parent)
        .with_context(|| format!("cannot make a folder in {}", parent.display()))
}

/// Copies a folder, leaving out its top-level entries named in `except`.
pub fn copy_tree(from: &Path, to: &Path, except: &[&str]) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        if except.iter().any(|name| entry.file_name() == *name) {
            continue;
        }
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_tree(&entry.path(), &copy, &[])?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
