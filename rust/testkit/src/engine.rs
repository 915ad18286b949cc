//! Finds Godot, or unpacks one from Debian.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};

use crate::apt::{self, Apt, GODOT_SUITE};
use crate::{run, stdout_of, target_dir};

const OLDEST: (u32, u32) = (4, 4);
const PACKAGES: [&str; 5] = ["godot", "godot-template-release", "libgl1", "libglx-mesa0", "libgl1-mesa-dri"];
const ADVICE: &str = "Godot 4.4 or newer is needed: install it from https://godotengine.org/download, \
    then put it on PATH as `godot` or set GODOT to its executable";

/// The Godot to run: `$GODOT`, else one on PATH, else on Debian one unpacked under `target/godot`.
pub fn godot() -> Result<&'static Path> {
    static FOUND: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    FOUND
        .get_or_init(|| find().map_err(|error| format!("{error:#}")))
        .as_deref()
        .map_err(|error| anyhow!("{error}"))
}

fn find() -> Result<PathBuf> {
    if let Some(chosen) = std::env::var_os("GODOT").filter(|value| !value.is_empty()) {
        return usable(chosen.into()).context("GODOT is set, but not to a usable Godot");
    }
    if let Some(installed) = ["godot", "godot4"].into_iter().find_map(|name| usable(name.into()).ok()) {
        return Ok(installed);
    }
    ensure!(apt::is_debian(), ADVICE);
    unpacked(&target_dir().join("godot")).context(ADVICE)
}

/// Such as `4.6.3.stable.official.7d41c59c4`.
pub(crate) fn version_of(godot: &Path) -> Result<String> {
    let output = stdout_of(Command::new(godot).args(["--headless", "--version"]))?;
    Ok(output.lines().last().unwrap_or_default().to_owned())
}

fn usable(godot: PathBuf) -> Result<PathBuf> {
    let version = version_of(&godot)?;
    let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
    let found: (u32, u32) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    ensure!(found >= OLDEST, "{} is version {version}. {ADVICE}", godot.display());
    Ok(godot)
}

fn unpacked(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    // Several test processes may get here at once.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;

    let wrapper = folder.join("godot");
    if usable(wrapper.clone()).is_err() {
        eprintln!("No Godot found: unpacking Debian's into {} (600 MB)", folder.display());
        let downloads = tempfile::tempdir_in(folder)?;
        for archive in Apt::update(downloads.path(), "deb", &[GODOT_SUITE])?.download(&PACKAGES)? {
            run(Command::new("dpkg-deb").arg("-x").arg(archive).arg(folder.join("root")))?;
        }
        write_wrapper(&wrapper)?;
    }
    usable(wrapper)
}

/// The unpacked Godot needs a newer C library than the system's, so it starts through its own loader.
fn write_wrapper(wrapper: &Path) -> Result<()> {
    let arch = std::env::consts::ARCH;
    let loader = if arch == "aarch64" { "ld-linux-aarch64.so.1" } else { "ld-linux-x86-64.so.2" };
    let script = format!(
        "#!/bin/sh\n\
         root=$(dirname \"$0\")/root\n\
         lib=$root/usr/lib/{arch}-linux-gnu\n\
         exec \"$lib/{loader}\" --library-path \"$lib:$lib/pulseaudio\" \"$root/usr/bin/godot\" \"$@\"\n"
    );
    fs::write(wrapper, script)?;
    run(Command::new("chmod").arg("+x").arg(wrapper))
}
