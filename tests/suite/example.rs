//! `examples/minimal`, and the README's snippet from it.

use std::fs::read_to_string;

use anyhow::{Context, Result};
use deltaplan_testkit::{Project, isolated, root};

use crate::harness::PATIENCE;

#[test]
fn two_games_create_discover_join_and_see_each_other_move() -> Result<()> {
    isolated(|| {
        let project = Project::copy_of("examples/minimal")?;
        let play = |role| project.launch(role).engine_args(["res://autoplay.tscn"]).args([role]).start();
        let mut host = play("host")?;
        host.wait_for("created zone", PATIENCE)?;
        let mut guest = play("guest")?;
        guest.wait_for("saw Ann fly", PATIENCE)?;
        host.wait_for("saw Bob fly", PATIENCE)?;
        guest.finish(PATIENCE)?;
        host.finish(PATIENCE).map(drop)
    })
}

#[test]
fn the_readmes_first_snippet_comes_from_the_example() -> Result<()> {
    let readme = read_to_string(root().join("README.md"))?;
    let example = read_to_string(root().join("examples/minimal/main.gd"))?;
    let (_, rest) = readme.split_once("```gdscript").context("the README has no GDScript")?;
    let (snippet, _) = rest.split_once("```").context("the snippet never ends")?;
    for line in snippet.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        assert!(example.contains(line), "the example has no line {line:?}");
    }
    Ok(())
}
