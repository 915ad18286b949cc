//! How the libraries for a browser are built.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use deltaplan_testkit::web::{EMSCRIPTEN_ADVICE, Threads, emscripten_path};
use deltaplan_testkit::{run, stdout_of, target_dir};

use super::inspect;
use crate::tools::cmd;

pub const TARGET: &str = "wasm32-unknown-emscripten";
const PROFILE: &str = "web";
/// Two Rust extensions in one game collide unless their symbols are hidden. The template has the C library.
const FLAGS: &str = "-Clink-arg=-sSIDE_MODULE=2 -Zdefault-visibility=hidden -Zlink-native-libraries=no";

/// Cargo's arguments that select the library.
pub fn selection(threads: Threads) -> [&'static str; 5] {
    let features = match threads {
        Threads::Off => "web-nothreads,matches,rpc",
        Threads::On => "web,matches,rpc",
    };
    ["--package", "deltaplan-godot", "--no-default-features", "--features", features]
}

/// The standard library that rustup has for the target unwinds and has no threads, so it is compiled too.
pub struct Compiler<'a> {
    /// rust-src's `library` folder, if rustup doesn't have it.
    pub std_source: Option<&'a Path>,
}

impl Compiler<'_> {
    /// What this machine lacks to build.
    pub fn lacks(&self) -> Option<String> {
        let needs = [emscripten_path().is_none().then(|| EMSCRIPTEN_ADVICE.to_owned()), self.lacks_source()];
        needs.into_iter().flatten().reduce(|first, second| format!("{first}; and {second}"))
    }

    /// What it lacks to [check](Self::check), which needs no emscripten.
    pub fn lacks_source(&self) -> Option<String> {
        let has_std = |folder: &Path| folder.join("std/Cargo.toml").is_file();
        if let Some(folder) = self.std_source {
            let need =
                format!("rust-src's `library` folder as --std-source, which {} is not", folder.display());
            return (!has_std(folder)).then_some(need);
        }
        let sysroot = stdout_of(&mut cmd!("rustc --print sysroot")).unwrap_or_default();
        (!has_std(&Path::new(sysroot.trim()).join("lib/rustlib/src/rust/library")))
            .then(|| "`rustup component add rust-src`, or --std-source".to_owned())
    }

    /// Builds and inspects a library, puts it in `bin`, and returns its size after compression.
    pub fn build(&self, threads: Threads, bin: &Path) -> Result<usize> {
        run(self.cargo("build", threads)?.env("PATH", emscripten_path().context(EMSCRIPTEN_ADVICE)?))?;
        let built = folder(threads).join(TARGET).join(PROFILE).join("deltaplan_net.wasm");
        let size = inspect::web_library(&built, threads)?;
        let library = bin.join(threads.library());
        fs::create_dir_all(library.with_file_name(""))?;
        fs::copy(built, library)?;
        Ok(size)
    }

    /// The two libraries differ only in gdext, so one of them will do.
    pub fn check(&self) -> Result<()> {
        run(&mut self.cargo("check", Threads::Off)?)
    }

    fn cargo(&self, subcommand: &str, threads: Threads) -> Result<Command> {
        let output = folder(threads);
        let mut cargo =
            cmd!("cargo {subcommand} --locked --target {TARGET} --target-dir {output} --profile {PROFILE}");
        cargo.arg("-Zbuild-std=std,panic_abort").args(selection(threads)).env("RUSTC_BOOTSTRAP", "1");
        match threads {
            Threads::Off => cargo.env("RUSTFLAGS", FLAGS),
            Threads::On => {
                cargo.env("RUSTFLAGS", format!("{FLAGS} -Clink-arg=-pthread -Ctarget-feature=+atomics"))
            }
        };
        if let Some(source) = self.std_source {
            cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", std::path::absolute(source)?);
        }
        Ok(cargo)
    }
}

/// Their flags would make cargo rebuild a shared folder.
fn folder(threads: Threads) -> PathBuf {
    target_dir().join("web/library").join(if threads == Threads::On { "threads" } else { "nothreads" })
}
