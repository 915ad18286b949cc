//! Holds the product to `tests/api`, the record of what users may rely on.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{root, skip, stdout_of};

use crate::harness::{PATIENCE, Stage, program};

const HOW_TO_RECORD: &str = "record it with `RECORD_API=1 cargo xtask test public_api`";
const CONTRACT: &str = "tests/api/contract.binpb";

#[test]
fn the_nodes_keep_their_members() -> Result<()> {
    let stage = Stage::new()?;
    let launch = stage.project().launch("the list").engine_args(["--script", "res://list_api.gd"]);
    let log = launch.start()?.finish(PATIENCE)?;
    matches_record("tests/api/nodes.txt", log.iter().filter_map(|line| line.strip_prefix("api: ")))
}

#[test]
fn the_programs_keep_their_flags() -> Result<()> {
    let mut flags = Vec::new();
    for name in ["deltaplan-server", "deltaplan-server ticket", "deltaplan-loadtest"] {
        let words: Vec<_> = name.split(' ').collect();
        let help = stdout_of(Command::new(program(words[0])).args(&words[1..]).arg("--help"))?;
        for line in help.lines().map(str::trim).filter(|line| line.starts_with('-')) {
            flags.push(format!("{name} {}", line.split("  ").next().unwrap_or(line)));
        }
    }
    matches_record("tests/api/flags.txt", flags.iter().map(String::as_str))
}

#[test]
fn the_contract_only_grows() -> Result<()> {
    let buf = |args: &[&str]| stdout_of(Command::new("buf").args(args).current_dir(root()));
    if buf(&["--version"]).is_err() {
        return skip("buf is not installed (`npm install --global @bufbuild/buf`)");
    }
    buf(&["breaking", "proto", "--against", CONTRACT]).context("this would break released games")?;
    if is_recording() {
        buf(&["build", "proto", "--exclude-source-info", "--output", CONTRACT])?;
    }
    // Read backwards, whatever the record lacks looks deleted.
    buf(&["breaking", CONTRACT, "--against", "proto"])
        .with_context(|| format!("the contract has grown: {HOW_TO_RECORD}"))?;
    Ok(())
}

/// Recording only adds. A line leaves the record by hand, where a review sees it.
fn matches_record<'a>(file: &str, present: impl Iterator<Item = &'a str>) -> Result<()> {
    let record = fs::read_to_string(root().join(file))?;
    let (recorded, present): (BTreeSet<_>, BTreeSet<_>) = (record.lines().collect(), present.collect());
    let lines = |set: &BTreeSet<&str>| set.iter().map(|line| format!("{line}\n")).collect::<String>();
    let (lost, new) = (lines(&(&recorded - &present)), lines(&(&present - &recorded)));
    ensure!(lost.is_empty(), "{file} promises what is gone or has changed:\n{lost}");
    if is_recording() {
        fs::write(root().join(file), lines(&present))?;
    } else {
        ensure!(new.is_empty(), "if this is meant to be public, {HOW_TO_RECORD}:\n{new}");
    }
    Ok(())
}

fn is_recording() -> bool {
    std::env::var_os("RECORD_API").is_some()
}
