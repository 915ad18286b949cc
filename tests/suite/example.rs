//! `examples/minimal` with the README's snippet from it, and the other small examples with their pages.

use std::fs::read_to_string;
use std::process::Command;

use anyhow::{Context, Result};
use deltaplan_testkit::{Process, Project, isolated, root};

use crate::harness::{TIMEOUT, program};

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

/// The example with the scripts that the tutorial prints, which must be the example's own.
fn tutorials_project(page: &str, example: &str, files: &[&'static str]) -> Result<Project> {
    let (tutorial, project) = (read_to_string(root().join(page))?, Project::copy_of(example)?);
    for file in files {
        let script = script_in(&tutorial, file)?;
        assert_eq!(script, read_to_string(project.path().join(file))?, "{file}");
        project.write(file, script)?;
    }
    Ok(project)
}

/// With no address the host's game is the server, and the guest finds it on the LAN.
fn play_the_tutorial(address: &str) -> Result<()> {
    let project = tutorials_project("docs/tutorial.md", "examples/minimal", &["main.gd", "chat.gd"])?;
    let play = |role| project.launch(role).engine_args(["res://autoplay.tscn"]).args([role, address]).start();
    let mut host = play("host")?;
    host.wait_for("created zone", TIMEOUT)?;
    let mut guest = play("guest")?;
    guest.wait_for("saw Ann move", TIMEOUT)?;
    host.wait_for("saw Bob move", TIMEOUT)?;
    guest.finish(TIMEOUT).and(host.finish(TIMEOUT)).map(drop)
}

#[test]
fn the_tutorial_plays_on_a_lan() -> Result<()> {
    isolated(|| play_the_tutorial(""))
}

#[test]
fn the_tutorial_plays_in_a_relays_public_zone() -> Result<()> {
    isolated(|| {
        let _server = Process::serve(Command::new(program("deltaplan-server")))?;
        play_the_tutorial("127.0.0.1")
    })
}

#[test]
fn the_match_tutorial_plays_in_a_zone_and_on_one_screen() -> Result<()> {
    isolated(|| {
        let files = &["rules.gd", "test_rules.gd", "board.gd", "more_rules.gd"];
        let project = tutorials_project("docs/match-tutorial.md", "examples/tictactoe", files)?;
        let play =
            |scene, arguments: &[&str]| project.launch(scene).engine_args([scene]).args(arguments).start();
        let mut test = play("res://test_rules.tscn", &[])?;
        test.wait_for("the rules are sound", TIMEOUT)?;
        let mut offline = play("res://autoplay.tscn", &["offline"])?;
        let mut host = play("res://autoplay.tscn", &["host"])?;
        let mut guest = play("res://autoplay.tscn", &["guest", &host.wait_for("code:", TIMEOUT)?])?;
        for game in ["game 0:", "game 1:"] {
            let end = host.wait_for(game, TIMEOUT)?;
            assert!(end.contains("st wins") && end == guest.wait_for(game, TIMEOUT)?, "{end}");
            assert!(offline.wait_for(game, TIMEOUT)?.starts_with("Player "));
        }
        let mut computer = play("res://autoplay.tscn", &["computer"])?;
        let end = computer.wait_for("game 0:", TIMEOUT)?;
        let first = computer.wait_for("first:", TIMEOUT)?;
        assert!(!end.starts_with(&first), "{first} has begun after {end}");
        [test, offline, host, guest, computer].iter_mut().try_for_each(|game| game.finish(TIMEOUT).map(drop))
    })
}

#[test]
fn the_transports_example_goes_on_without_its_host() -> Result<()> {
    isolated(|| {
        let project = Project::copy_of("examples/transport")?;
        let page = read_to_string(root().join("docs/transports.md"))?;
        assert!(
            page.contains(&read_to_string(project.path().join("transport.gd"))?),
            "the page has another script"
        );
        let play = |invitation: &str| {
            project.launch("transport").engine_args(["res://autoplay.tscn"]).args([invitation]).start()
        };
        let mut host = play("")?;
        let invitation = host.wait_for("invitation:", TIMEOUT)?;
        let mut heir = play(&invitation)?;
        heir.wait_for("This game is a guest. Pilots: 2", TIMEOUT)?;
        let mut guest = play(&invitation)?;
        guest.wait_for("This game is a guest. Pilots: 3", TIMEOUT)?;
        host.check_log().and(host.kill())?;
        let mut newcomer = play(&heir.wait_for("invitation:", TIMEOUT)?)?;
        newcomer.wait_for("This game is a guest. Pilots: 3", TIMEOUT)?;
        [heir, guest, newcomer].iter_mut().try_for_each(|game| game.check_log().and(game.kill()))
    })
}

#[test]
fn the_rpc_example_keeps_its_players_and_their_coins_without_its_host() -> Result<()> {
    isolated(|| {
        let project = Project::copy_of("examples/rpc")?;
        let (page, script) = (root().join("docs/multiplayer.md"), project.path().join("main.gd"));
        let (page, script) = (read_to_string(page)?, read_to_string(script)?);
        let added: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("+\t")).collect();
        assert!(added.len() == 2 && added.iter().all(|line| script.contains(line)), "{added:?}");

        let play =
            |code: &str| project.launch("rpc").engine_args(["res://autoplay.tscn"]).args([code]).start();
        let mut host = play("")?;
        let code = host.wait_for("code:", TIMEOUT)?[..4].to_owned();
        let mut heir = play(&code)?;
        heir.wait_for("2 of 2 have a coin", TIMEOUT)?;
        let mut guest = play(&code)?;
        guest.wait_for("3 of 3 have a coin", TIMEOUT)?;
        host.check_log().and(host.kill())?;
        guest.wait_for("2 of 2 have a coin", TIMEOUT)?;
        let mut newcomer = play(&code)?;
        newcomer.wait_for("3 of 3 have a coin", TIMEOUT)?;
        [heir, guest, newcomer].iter_mut().try_for_each(|game| game.check_log().and(game.kill()))
    })
}

#[test]
fn the_page_on_action_games_flies_a_ship() -> Result<()> {
    isolated(|| {
        let (page, project) =
            (read_to_string(root().join("docs/action.md"))?, Project::copy_of("examples/tictactoe")?);
        for file in ["rules.gd", "ships.gd"] {
            project.write(file, script_in(&page, file)?)?;
        }
        project.write("fly.gd", include_str!("fly.gd"))?;
        project.import()?;
        project
            .launch("the ships")
            .engine_args(["--script", "res://fly.gd"])
            .start()?
            .finish(TIMEOUT)
            .map(drop)
    })
}

/// The code that follows the file's name on a page.
fn script_in<'a>(page: &'a str, file: &'static str) -> Result<&'a str> {
    let (_, rest) = page.split_once(&format!("`{file}`:\n\n```gdscript\n")).context(file)?;
    Ok(rest.split_once("```").context("the script never ends")?.0)
}
