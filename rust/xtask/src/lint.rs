//! `cargo xtask lint`

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use deltaplan_testkit::web::Threads;
use deltaplan_testkit::{self as testkit, Project, addon, root};

use crate::package::web;
use crate::tools::{cargo, tool};
use crate::{build, oldest_engine};

const TYPE_CHECK_TIMEOUT: Duration = Duration::from_secs(120);

/// Godot spares addons its warnings unless told: by `exclude_addons` up to 4.5, by `directory_rules` since.
const STRICT_SETTINGS: &str = r#"[debug]
gdscript/warnings/untyped_declaration=2
gdscript/warnings/exclude_addons=false
gdscript/warnings/directory_rules={}
"#;

pub fn run() -> Result<()> {
    println!("Checking formats and lints");
    testkit::run(cargo().args(["fmt", "--all", "--check"]))?;
    let mut scripts = scripts_in(&addon::source())?;
    for folder in ["examples", "tests", "rust"] {
        scripts.extend(scripts_in(&root().join(folder))?);
    }
    oldest_engine::check(&scripts)?;
    let gdtoolkit = "pip install gdtoolkit";
    optional("gdformat", gdtoolkit, &["--check"], &scripts)?;
    optional("gdlint", gdtoolkit, &[], &scripts)?;
    optional("buf", "npm install --global @bufbuild/buf", &["lint", "proto"], &[])?;
    testkit::run(cargo().args([
        "clippy",
        "--workspace",
        "--all-targets",
        "--test",
        "compat",
        "--test",
        "web",
        "--test",
        "windows",
        "--",
        "--deny",
        "warnings",
    ]))?;
    testkit::run(cargo().args(["check", "--package", "deltaplan-godot", "--no-default-features"]))?;
    testkit::run(cargo().arg("clippy").args(web::selection(Threads::On)).args(["--", "--deny", "warnings"]))?;

    build::everything()?;
    for example in fs::read_dir(root().join("examples"))? {
        let example = example?.path();
        if example.join("project.godot").exists() {
            type_check(&example)?;
        }
    }
    Ok(())
}

/// Runs a linter that doesn't come with Rust.
fn optional(linter: &str, install: &str, args: &[&str], files: &[PathBuf]) -> Result<()> {
    if tool(linter).arg("--version").output().is_err() {
        return testkit::skip(&format!("{linter} is not installed (`{install}`)"));
    }
    testkit::run(tool(linter).args(args).args(files))
}

/// Has Godot compile an example and the addon in it, with every untyped declaration an error.
fn type_check(example: &Path) -> Result<()> {
    println!("Checking the types of {} and the addon", example.strip_prefix(root())?.display());
    let project = Project::copy_of(example)?;
    project.import()?;
    let mut scripts = scripts_in(project.path())?;
    scripts.extend(scripts_in(&project.path().join(addon::FOLDER))?);
    project.write("override.cfg", STRICT_SETTINGS)?;
    project.write("compile_scripts.gd", include_str!("compile_scripts.gd"))?;
    let launch = project.launch("the type check").engine_args(["--script", "res://compile_scripts.gd"]);
    launch.args(scripts).start()?.finish(TYPE_CHECK_TIMEOUT).map(drop)
}

/// The GDScript files under `folder`, without the addon's copies.
fn scripts_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut scripts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("addons") && !path.ends_with(".godot") {
            scripts.extend(scripts_in(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "gd") {
            scripts.push(path);
        }
    }
    Ok(scripts)
}
