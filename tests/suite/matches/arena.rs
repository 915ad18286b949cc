//! Arena among separate Godot processes, which play it through its own keys on a long and lossy link.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use deltaplan_testkit::lossy_lan::{Conditions, LossyLan};
use deltaplan_testkit::{Host, Process, Project, isolated, scratch};

use crate::harness::{TIMEOUT, program};

const PLAYERS: usize = 3;
const FIGHT: Duration = Duration::from_secs(4);
const SECRET: (&str, &str) = ("DELTAPLAN_WORKER_SECRET", "the secret of the workers");

/// `authority` is `leader` or `worker`.
fn play_through_a_kill(authority: &str) -> Result<()> {
    let (project, folder) = (Project::example_with_tests("arena")?, scratch()?);
    let lan = LossyLan::new(0, Conditions { loss: 0.02, ..Conditions::clean(Duration::from_millis(60)) })?;
    let (site, jack) = lan.add_host()?;
    let mut serve = site.command(program("deltaplan-server"));
    serve.envs([SECRET]).arg("--addr=0.0.0.0:8080").arg("--state-file").arg(folder.path().join("state.json"));
    let mut server = Process::serve(serve)?;
    let start = |host: &Host, arguments: &[&str]| {
        let launch = project.launch(arguments[0]).on(host).engine_args(["res://tests/player.tscn"]);
        launch.env(SECRET.0, SECRET.1).args(arguments).start()
    };
    let mut start_worker = || {
        let worker = start(&site, &["--match-worker=127.0.0.1:8080"])?;
        server.wait_for("worker takes matches", TIMEOUT).map(|_| worker)
    };
    let worker = (authority == "worker").then(&mut start_worker).transpose()?;

    let (mut games, mut zone) = (Vec::new(), authority.to_owned());
    for index in 0..PLAYERS {
        let mut game = start(&lan.add_host()?.0, &[&jack.address, &zone, &PLAYERS.to_string()])?;
        zone = if index == 0 { game.wait_for("code:", TIMEOUT)? } else { zone };
        games.push(game);
    }
    games.iter_mut().try_for_each(|game| game.wait_for("playing in epoch 1:", TIMEOUT).map(drop))?;
    let _spare = worker.is_some().then(start_worker).transpose()?;
    sleep(FIGHT);
    worker.unwrap_or_else(|| games.remove(0)).kill()?;
    games.iter_mut().try_for_each(|game| game.wait_for("playing in epoch 2:", TIMEOUT).map(drop))?;
    sleep(FIGHT);
    games[0].order("end")?;
    for game in &mut games {
        assert_ne!(game.wait_for("hits:", TIMEOUT)?, "[]");
        let check = game.wait_for("replayed:", TIMEOUT)?;
        let words: Vec<_> = check.split(' ').collect();
        assert!(words[0].len() == 16 && words[0] == words[1], "{check}");
        game.check_log()?;
    }
    Ok(())
}

#[test]
fn the_fight_goes_on_without_its_leader_and_replays_exactly() -> Result<()> {
    isolated(|| play_through_a_kill("leader"))
}

#[test]
fn the_fight_goes_on_without_its_worker_and_replays_exactly() -> Result<()> {
    isolated(|| play_through_a_kill("worker"))
}
