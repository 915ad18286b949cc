//! Workers as an operator and a game meet them.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deltaplan_matches::value::{Shape, Value as Tree};
use deltaplan_protocol::matches::Phase;
use deltaplan_protocol::value::Kind as ValueKind;
use deltaplan_testkit::{Project, isolated, scratch, stdout_of};
use serde_json::{Value, json};

use super::Scene;
use super::site::{Site, TICKET_KEY, WORKER_SECRET, launch_worker};
use super::storage::{Kind, Storage};
use super::table::{Table, finish, play, play_for, play_on};
use crate::harness::{Stage, TIMEOUT, program, within};

pub fn rules_that_hang_or_crash(Scene { site, tables, may_abort, .. }: &mut Scene) -> Result<()> {
    tables.push(Table::gather(site, "1", ["cid", "dee"])?);
    for (command, last_words) in [("hang", "have not returned for 3s"), ("die", "dying")] {
        play_on(tables)?;
        // Spare workers stand in for systemd, which would start each dead one again.
        for _ in 0..2 {
            site.start_worker(&[])?;
            site.wait_for_worker()?;
        }
        let (began, epoch) = (Instant::now(), tables[0].shown().status.epoch);
        let own_epoch = tables[1].shown().status.epoch;
        ensure!(tables[1].command(command));
        if command == "hang" {
            play(tables, "the neighbour", |it| it[0].is_running() && it[0].shown().status.epoch > epoch)?;
            within(5, began, "moving a hung worker's match")?;
        }
        // The game doesn't send the fatal command again by itself, so the match goes on until the player does.
        play(tables, "the next worker", |it| it[1].is_running() && it[1].shown().status.epoch > own_epoch)?;
        ensure!(tables[1].command(command));
        play(tables, "the abort", |tables| tables[1].is_done())?;
        assert_eq!(tables[1].shown().phase, Phase::Aborted);
        let deadline = Instant::now() + TIMEOUT;
        while site.workers.len() > 1 {
            ensure!(Instant::now() < deadline, "two workers should have ended");
            site.workers.retain_mut(|worker| !worker.lines().iter().any(|line| line.contains(last_words)));
            play_for(tables, Duration::from_millis(50))?;
        }
        tables[1].play_again();
    }
    play_on(tables).and_then(|()| finish(tables))?;
    *may_abort = true;
    assert_eq!(
        ["aborted", "ranked"].map(|kind| site.metric(&format!("results_total{{kind=\"{kind}\"}}")).ok()),
        [Some(2.0); 2]
    );
    Ok(())
}

pub fn slow_rules(Scene { site, tables, .. }: &mut Scene) -> Result<()> {
    play_on(tables)?;
    site.start_worker(&[]).and(site.wait_for_worker())?;
    ensure!(tables[0].command("slow_down"));
    // A checkpoint comes every 150 ticks, so the next worker has over 3 s of ticks to play again.
    play(tables, "the moment", |tables| tables[0].shown().tick > 150 && tables[0].shown().tick % 150 > 125)?;
    let (epoch, tick) = (tables[0].shown().status.epoch, tables[0].shown().tick);
    site.kill_worker(0)?;
    play(tables, "the next epoch", |it| it[0].is_running() && it[0].shown().status.epoch > epoch)?;
    ensure!(tables[0].shown().status.epoch == epoch + 1 && tables[0].shown().tick >= tick);
    Ok(())
}

pub fn nested_options(Scene { site, tables, .. }: &mut Scene) -> Result<()> {
    let any = Shape::Dictionary(ValueKind::Nil, ValueKind::Nil);
    let nest = |key, _| Tree::container(any, vec![key, Tree::Int(1)]);
    tables[0].options = (0..31).fold(Tree::dictionary([("a", Tree::Int(1))]), nest);
    play_on(tables)?;
    site.end_server("KILL").and(site.start_server())?;
    play_on(tables).and_then(|()| finish(tables))?;
    let options = site.json("/v1/results")?["results"][0]["options"].to_string();
    ensure!((100..1000).contains(&options.len()), "{options}");
    Ok(())
}

pub fn an_upgrade(Scene { site, tables, .. }: &mut Scene) -> Result<()> {
    play_on(tables)?;
    site.start_worker(&["version=2", "--worker-capacity", "3"])?;
    site.workers[0].signal("TERM")?;
    site.workers[0].wait_for("draining", TIMEOUT)?;
    tables.push(Table::gather(site, "2", ["ann", "bob"])?);
    play_on(tables)?;
    assert_eq!([site.metric("workers{state=\"draining\"}")?, site.metric("worker_capacity")?], [1.0, 3.0]);
    finish(&mut tables[..1])?;
    assert_eq!(tables[0].shown().status.epoch, 1);
    site.workers.remove(0).finish(TIMEOUT).map(drop)
}

#[test]
fn a_game_opens_a_match_shows_tickets_and_hears_of_the_database() -> Result<()> {
    isolated(|| {
        let (stage, mut storage) = (Stage::new()?, Storage::new(Kind::Sqlite)?);
        let mut site = Site::with_workers(&stage, 8080, storage.location(), 1)?;
        stage.run_cases("workers", &[&format!("address={}", site.address), &format!("key={TICKET_KEY}")])?;
        let mut game = stage
            .role("worker.play_through_an_outage")
            .args([format!("address={}", site.address)])
            .start()?;
        game.wait_for("running", TIMEOUT)?;
        storage.stop()?;
        game.wait_for("storage is down", TIMEOUT)?;
        storage.start()?;
        game.finish(TIMEOUT)?;
        assert_eq!(site.metric("refused_commands_total{reason=\"NO_MONEY\"}")?, 1.0);
        site.kill_worker(0).and(site.end_server("TERM"))
    })
}

#[test]
fn a_replay_is_kept_for_the_stated_time_and_its_result_for_ever() -> Result<()> {
    isolated(|| {
        let (stage, storage) = (Stage::new()?, Storage::new(Kind::Sqlite)?);
        let mut site = Site::new(&stage, 8080, storage.location())?;
        site.flags = vec!["--keep-journals=1s", "--season", "spring"];
        site.start_server().and(site.start_worker(&[]))?;
        let tables = &mut [Table::gather(&site, "1", ["ann", "bob"])?];
        play_on(tables)?;
        let route = format!("/v1/matches/{}", hex::encode(&tables[0].shown().status.match_id));
        assert_eq!([site.get(&route)?.0, site.get(&format!("{route}/replay"))?.0], [404; 2]);
        finish(tables)?;
        play(tables, "the purge", |_| {
            site.get(&format!("{route}/replay")).is_ok_and(|(status, _)| status == 410)
        })?;
        let board = |query| {
            site.json(&format!("/v1/leaderboard?rules=vault&version=1&{query}"))
                .map(|mut it| it["standings"].take())
        };
        assert_eq!(
            (&site.json(&route)?["season"], &board("team_size=2")?[0]["player_id"]),
            (&json!("spring"), &json!("ann"))
        );
        for query in ["team_size=3", "team_size=2&season=1", "team_size=2&mode=duel"] {
            assert_eq!(board(query)?, json!([]));
        }
        Ok(())
    })
}

#[test]
fn a_worker_says_what_is_wrong_with_its_settings() -> Result<()> {
    isolated(|| {
        let (stage, folder) = (Stage::new()?, scratch()?);
        let site = Site::with_workers(&stage, 8080, folder.path().join("db").display().to_string(), 0)?;
        let start = |secret: &str, arguments: &[&str]| {
            launch_worker(&stage).env("DELTAPLAN_WORKER_SECRET", secret).args(arguments).start()
        };
        for (secret, arguments, cause) in [
            ("", &["--match-worker=localhost"][..], "it needs the server's secret"),
            ("short", &["--match-worker=localhost"], "DELTAPLAN_WORKER_SECRET must hold one line of 16"),
            (WORKER_SECRET, &["--match-worker"], "--match-worker: the address is empty"),
            (
                WORKER_SECRET,
                &["--match-worker=localhost", "--worker-capacity=0"],
                "--worker-capacity must be",
            ),
        ] {
            let mut worker = start(secret, arguments)?;
            worker.wait_for(cause, TIMEOUT)?;
            assert_eq!(worker.wait(TIMEOUT)?.code(), Some(2));
        }
        let launch = launch_worker(&stage).env("DELTAPLAN_WORKER_SECRET", WORKER_SECRET);
        launch.engine_args(["--match-worker=localhost"]).start()?.wait_for("worker: connected", TIMEOUT)?;
        start(TICKET_KEY, &["--match-worker", &site.address])?
            .wait_for("401 Unauthorized: wrong-secret", TIMEOUT)?;
        // As PowerShell writes a file.
        let (file, text) = (folder.path().join("secret"), format!("\u{feff}{WORKER_SECRET}\r\n"));
        std::fs::write(&file, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)))?;
        let arguments =
            ["--match-worker=ws://localhost:8080/", "--worker-secret-file", file.to_str().unwrap()];
        start(TICKET_KEY, &arguments)?.wait_for("worker: connected", TIMEOUT).map(drop)
    })
}

#[test]
fn the_load_test_plays_matches() -> Result<()> {
    isolated(|| {
        let (stage, folder) = (Stage::new()?, scratch()?);
        let site = Site::with_workers(&stage, 8080, folder.path().join("db").display().to_string(), 1)?;
        let loadtest = |arguments: &str| {
            let mut command = Command::new(program("deltaplan-loadtest"));
            stdout_of(
                command
                    .args([&site.address, "--zones=2", "--pilots=2", "--duration=2", "--json"])
                    .args(arguments.split(' ')),
            )
        };
        let report: Value = serde_json::from_str(&loadtest(
            r#"--match vault --options {"purse":6} --command buy --args [2]"#,
        )?)?;
        assert_eq!([&report["accepted"], &report["saved"], &report["lost"]], [6, 6, 0]);
        assert_eq!(
            report["rejected"]["NO_MONEY"],
            site.metric("refused_commands_total{reason=\"NO_MONEY\"}")?
        );
        ensure!(report["save_p99_ms"].as_f64() > Some(0.0) && site.metric("tick_lag_seconds_count")? > 0.0);
        let report: Value = serde_json::from_str(&loadtest("--match vault --command end --duration 5")?)?;
        ensure!(report["results"].as_u64() > Some(2), "{report}");
        let refusal = loadtest("--match chess").expect_err("no worker plays chess").to_string();
        ensure!(
            refusal.contains(r#"NO_WORKER: no worker takes version "1" of the rules "chess""#),
            "{refusal}"
        );
        Ok(())
    })
}

/// The steps of docs/workers.md.
#[test]
fn the_example_plays_a_ranked_match() -> Result<()> {
    isolated(|| {
        let (stage, folder) = (Stage::from(Project::copy_of("examples/tictactoe")?), scratch()?);
        let mut site = Site::with_workers(&stage, 8080, folder.path().join("db").display().to_string(), 0)?;
        let launch = stage.project().launch("the worker").env("DELTAPLAN_WORKER_SECRET", WORKER_SECRET);
        let mut worker = launch.args(["--match-worker=localhost"]).start()?;
        site.wait_for_worker()?;
        stage.project().write("player.gd", include_str!("../../godot/support/ranked_player.gd"))?;
        let start = |name, code| {
            stage
                .project()
                .launch(name)
                .engine_args(["--script", "res://player.gd"])
                .args([name, code])
                .start()
        };
        let mut ann = start("ann", "")?;
        let code = ann.wait_for("code:", TIMEOUT)?;
        let bob = start("bob", &code)?;
        ann.cue("ticket", &site.ticket(&["--player", "ann", "--zone", &code])?)
            .and(bob.cue("ticket", &format!(" {}\n", site.ticket(&["--player", "bob", "--zone", &code])?)))?;
        let notice = ann.wait_for("notice:", TIMEOUT)?;
        [ann, bob].iter_mut().try_for_each(|game| game.finish(TIMEOUT).map(drop))?;
        let (result, board) =
            (site.json("/v1/results")?, site.json("/v1/leaderboard?rules=tictactoe&version=1&team_size=2")?);
        ensure!(notice.contains(result["results"][0]["match_id"].as_str().unwrap_or("no id")), "{notice}");
        assert_eq!([0, 1].map(|row| &board["standings"][row]["wins"]), [1, 0]);
        worker.signal("TERM").and(worker.finish(TIMEOUT)).map(drop)
    })
}
