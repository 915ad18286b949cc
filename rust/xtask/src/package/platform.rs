//! How each platform's library and server are built.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use deltaplan_testkit::web::Threads;
use deltaplan_testkit::{is_installed, run, stdout_of, target_dir};

use super::inspect::{self, OLDEST_GLIBC};
use super::web;
use crate::tools::{cmd, tool};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const LINUX: &str = "x86_64-unknown-linux-gnu";
pub const WINDOWS: &str = "x86_64-pc-windows-gnu";
pub const MACOS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-apple-darwin"];
pub const MINGW: &str = "x86_64-w64-mingw32-gcc";

const PROFILE: &str = "dist";
const LIBRARY: [&str; 2] = ["--package", "deltaplan-godot"];
const SERVER: [&str; 2] = ["--package", "deltaplan-server"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, derive_more::Display)]
pub enum Platform {
    Linux,
    Windows,
    #[display("macOS")]
    Macos,
    #[display("the web")]
    Web,
}

impl Platform {
    /// Where its libraries lie in the addon's `bin/`.
    pub fn libraries(self) -> Vec<&'static str> {
        match self {
            Self::Linux => vec!["linux-x86_64/libdeltaplan_net.so"],
            Self::Windows => vec!["windows-x86_64/deltaplan_net.dll"],
            Self::Macos => vec!["macos/libdeltaplan_net.framework"],
            Self::Web => Threads::BOTH.map(Threads::library).into(),
        }
    }
}

#[derive(clap::Args)]
pub struct Toolchain {
    /// Where rustup can't add the Windows target or rust-src: compile the standard library for Windows and the
    /// web from this copy of rust-src's `library` folder
    #[arg(long, value_name = "DIR", env = "DELTAPLAN_STD_SOURCE")]
    std_source: Option<PathBuf>,
}

impl Toolchain {
    /// What this machine lacks to build for `platform`.
    pub fn lacks(&self, platform: Platform) -> Option<String> {
        let program = |name, advice: &str| (!is_installed(name)).then(|| advice.to_owned());
        match platform {
            Platform::Linux if (OS, ARCH) != ("linux", "x86_64") => Some("an x86-64 Linux machine".into()),
            Platform::Linux => program("cargo-zigbuild", "`pip install cargo-zigbuild ziglang`"),
            Platform::Windows => program(MINGW, "MinGW-w64 (Debian: gcc-mingw-w64-x86-64-win32)")
                .or_else(|| lacks_target(WINDOWS).filter(|_| self.std_source.is_none())),
            Platform::Macos if OS != "macos" => {
                Some("a Mac; --merge takes a zip that was built on one".into())
            }
            Platform::Macos => MACOS.into_iter().find_map(lacks_target),
            Platform::Web => self.web().lacks(),
        }
    }

    /// Builds and inspects the platform's libraries, puts them in `bin`, and returns its server if it has one.
    pub fn build(&self, platform: Platform, bin: &Path) -> Result<Option<PathBuf>> {
        let library = bin.join(platform.libraries()[0]);
        fs::create_dir_all(library.parent().unwrap_or(bin))?;
        match platform {
            Platform::Linux => linux(&library).map(Some),
            Platform::Windows => self.windows(&library).map(Some),
            Platform::Macos => macos(&library).map(|()| None),
            Platform::Web => self.build_for_web(&Threads::BOTH, bin).map(|()| None),
        }
    }

    pub fn web(&self) -> web::Compiler<'_> {
        web::Compiler { std_source: self.std_source.as_deref() }
    }

    /// Builds these kinds of library into `bin`.
    pub fn build_for_web(&self, kinds: &[Threads], bin: &Path) -> Result<()> {
        if let Some(need) = self.lacks(Platform::Web) {
            bail!("cannot build for the web: it needs {need}");
        }
        for &threads in kinds {
            let size = self.web().build(threads, bin)?;
            println!("Built bin/{}, {:.2} MB with gzip", threads.library(), size as f64 / 1e6);
        }
        Ok(())
    }

    /// `cargo SUBCOMMAND` for Windows.
    pub fn cargo_for_windows(&self, subcommand: &str) -> Result<Command> {
        let mut command = cargo_in("windows-x86_64", subcommand, WINDOWS);
        if let Some(source) = &self.std_source {
            command.arg("-Zbuild-std=std,panic_unwind").env("RUSTC_BOOTSTRAP", "1");
            command.env("__CARGO_TESTS_ONLY_SRC_ROOT", std::path::absolute(source)?);
        }
        Ok(command)
    }

    /// The folder that stands in for `target/` in Windows builds.
    pub fn windows_target_dir(&self) -> PathBuf {
        target_dir().join("package/windows-x86_64").join(WINDOWS)
    }

    fn windows(&self, library: &Path) -> Result<PathBuf> {
        run(self.cargo_for_windows("build")?.args(["--profile", PROFILE]).args(LIBRARY).args(SERVER))?;
        let built = output("windows-x86_64", WINDOWS);
        fs::copy(built.join("deltaplan_net.dll"), library)?;
        let server = built.join("deltaplan-server.exe");
        inspect::windows_library(library)?;
        inspect::windows_program(&server)?;
        Ok(server)
    }
}

fn linux(library: &Path) -> Result<PathBuf> {
    let [major, minor] = OLDEST_GLIBC;
    let target = format!("{LINUX}.{major}.{minor}");
    run(cargo_in("linux-x86_64", "zigbuild", &target).args(["--profile", PROFILE]).args(LIBRARY))?;
    fs::copy(output("linux-x86_64", LINUX).join("libdeltaplan_net.so"), library)?;
    inspect::linux_library(library)?;

    let mut build = cargo_in("linux-static", "build", LINUX);
    run(build.args(["--profile", PROFILE]).args(SERVER).env("RUSTFLAGS", "-Ctarget-feature=+crt-static"))?;
    let server = output("linux-static", LINUX).join("deltaplan-server");
    inspect::static_program(&server)?;
    Ok(server)
}

fn macos(framework: &Path) -> Result<()> {
    let mut lipo = tool("lipo");
    for target in MACOS {
        run(cargo_in("macos", "build", target).args(["--profile", PROFILE]).args(LIBRARY))?;
        lipo.arg(output("macos", target).join("libdeltaplan_net.dylib"));
    }
    fs::create_dir_all(framework.join("Resources"))?;
    let plist = include_str!("Info.plist").replace("$VERSION", VERSION);
    fs::write(framework.join("Resources/Info.plist"), plist)?;
    run(lipo.args(["-create", "-output"]).arg(framework.join("libdeltaplan_net")))
}

/// Each kind of build has a folder of its own, because their flags would make cargo rebuild a shared one.
fn cargo_in(folder: &str, subcommand: &str, target: &str) -> Command {
    let output = target_dir().join("package").join(folder);
    cmd!("cargo {subcommand} --locked --target {target} --target-dir {output}")
}

fn output(folder: &str, target: &str) -> PathBuf {
    target_dir().join("package").join(folder).join(target).join(PROFILE)
}

fn lacks_target(target: &str) -> Option<String> {
    let folder = stdout_of(&mut cmd!("rustc --print target-libdir --target {target}"));
    let has_target = folder.is_ok_and(|folder| Path::new(folder.trim()).exists());
    (!has_target).then(|| format!("`rustup target add {target}`"))
}
