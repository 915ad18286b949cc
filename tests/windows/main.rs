//! Windows games and Linux games in one zone. `cargo xtask verify wine --windows-godot EXE` runs these, one at a time.

#![allow(dead_code, reason = "the suite uses the rest of its modules")]

#[path = "../suite/harness.rs"]
mod harness;
mod internet;
#[path = "../suite/matches/player.rs"]
mod match_player;
#[path = "../suite/paths/player.rs"]
mod path_player;
#[path = "../suite/multiplayer/player.rs"]
mod peer;
#[path = "../suite/pilot.rs"]
mod pilot;
#[path = "../suite/role.rs"]
mod role;

use anyhow::Result;
use deltaplan_testkit::wine::{self, Wine};
use deltaplan_testkit::{Launch, Project, copy_tree, isolated, root, scratch};
use serde_json::json;

use System::{Linux, Windows};
use harness::{Stage, TIMEOUT};
use pilot::{Pilot, together};

const HERE: &str = "address=127.0.0.1";

#[derive(Clone, Copy)]
enum System {
    Linux,
    Windows,
}

struct Machine {
    stage: Stage,
    wine: Wine,
}

impl Machine {
    fn role(&self, system: System, role: &str, options: &[&str]) -> Launch<'_> {
        self.stage.role(role).under(matches!(system, Windows).then_some(&self.wine)).args(options)
    }
}

/// The scenario is given the systems of the host, of its successor and of a third game.
fn both_ways(scenario: fn(&Machine, [System; 3]) -> Result<()>) -> Result<()> {
    isolated(|| {
        let machine = Machine { stage: Stage::new()?, wine: Wine::start()? };
        machine.wine.install(machine.stage.project().path())?;
        [[Linux, Windows, Linux], [Windows, Linux, Windows]]
            .into_iter()
            .try_for_each(|it| scenario(&machine, it))
    })
}

#[test]
fn states_events_and_properties_outlast_a_killed_host() -> Result<()> {
    both_ways(|machine, systems| {
        let mut host = Pilot::launch(machine.role(systems[0], "pilot.play", &["name=Host"]))?;
        let code = format!("code={}", host.code);
        let join = |system| Pilot::launch(machine.role(system, "pilot.play", &["name=Guest", &code, HERE]));
        let (mut heir, mut guest) = (join(systems[1])?, join(systems[2])?);
        let [_, before, _] = together([&mut host, &mut heir, &mut guest])?;
        heir.order("forget").and(heir.order("talk")).and(guest.order("talk"))?;
        host.kill()?;
        heir.wait_until("the takeover", |view| view.is_hosting)?;
        let [after, _] = together([&mut heir, &mut guest])?;
        after.continues(&before)?;

        heir.order("hush").and(guest.order("hush"))?;
        let said = [(guest.id.clone(), guest.view()?.said), (heir.id.clone(), heir.view()?.said)];
        for (pilot, (id, said)) in [&mut heir, &mut guest].into_iter().zip(said) {
            let has_all = |it: &pilot::Heard| (it.count, it.property) == (said, said);
            pilot.wait_until("every event", |view| view.heard.get(&id).is_some_and(has_all))?;
        }
        guest.quit().and(heir.quit())
    })
}

#[test]
fn rpcs_and_spawned_nodes_outlast_a_killed_host() -> Result<()> {
    both_ways(|machine, systems| {
        let start = |system, options: &[&str]| {
            let launch = machine.role(system, "peer.play", &["peer=zone", "spawners=ours"]).args(options);
            let mut player = peer::Player::launch(launch)?;
            player.wait_until("a connection", |view| view.id != 0).map(|_| player)
        };
        let mut host = start(systems[0], &[])?;
        let options = [&*format!("code={}", host.code), HERE];
        let (mut heir, mut guest) = (start(systems[1], &options)?, start(systems[2], &options)?);
        peer::together(&mut [&mut host, &mut heir, &mut guest])?;
        let former = heir.id;
        heir.order(json!(["say", "reliable", guest.id, "привет"]))?;
        let before = guest.wait_for(&format!("reliable({former}, привет)"))?;
        host.kill()?;
        guest.wait_for(&format!("server_changed({former}, false)"))?;
        peer::together(&mut [&mut heir, &mut guest])?;
        assert_eq!(guest.view()?.avatars[&1].instance, before.avatars[&former].instance);
        guest.order(json!(["say", "unreliable", 1, "hi"]))?;
        heir.wait_for(&format!("unreliable({}, hi)", guest.id))?;
        peer::quit_all([heir, guest])
    })
}

#[test]
fn a_match_goes_on_from_one_system_to_the_other_and_has_one_hash_on_both() -> Result<()> {
    both_ways(|machine, systems| {
        let start = |system, options: &[&str]| {
            match_player::Player::launch(machine.role(system, "player.play", options))
        };
        let host = start(systems[0], &["name=Host", "address="])?;
        let options = ["name=Guest", &format!("code={}", host.code), HERE];
        let mut players = [host, start(systems[1], &options)?, start(systems[2], &options)?];
        players[0].order(json!(["open"]))?;
        for player in &mut players {
            player.wait_until("the lobby", |it| it.phase == "lobby" && it.players == 3)?;
        }
        players.iter_mut().try_for_each(|player| player.order(json!(["ready"])))?;
        for player in &mut players {
            player.wait_until("the start", |it| it.phase == "running")?;
            player.send("buy", "buy", "7")?;
            assert_eq!(player.outcome("buy")?, "saved");
        }
        // A host who quits gives up its slot, and so passes the turn on.
        let [host, mut heir, mut guest] = players;
        host.quit()?;
        heir.wait_until("the next epoch", |it| {
            it.epoch == 2 && it.presences.iter().any(|it| it == "0 left")
        })?;
        heir.send("end", "end", "")?;
        let end = guest.wait_until("the result", |it| !it.results.is_empty())?;
        assert_eq!((end.purse, &end.results[0]["outcome"]), (79, &json!("finished")));

        let folder = scratch()?;
        let file = folder.path().join("match.replay");
        let file_on = |system| match system {
            Linux => file.display().to_string(),
            Windows => wine::path(&file),
        };
        guest.order(json!(["store", file_on(systems[2])])).and(guest.quit()).and(heir.quit())?;
        for system in [Linux, Windows] {
            let mut checker =
                machine.role(system, "player.check", &[&format!("file={}", file_on(system))]).start()?;
            assert_eq!(json!(checker.wait_for("hash:", TIMEOUT)?), end.results[0]["hash"]);
            checker.finish(TIMEOUT)?;
        }
        Ok(())
    })
}

/// Its rules do far more with floats than the test's own, and the replay was written on Linux.
#[test]
fn the_stored_replay_of_gems_has_the_same_hashes_on_windows() -> Result<()> {
    isolated(|| {
        let (project, wine) = (Project::copy_of("examples/gems")?, Wine::start()?);
        copy_tree(&root().join("tests/gems"), &project.path().join("tests"), &[])?;
        project.write("check.gd", include_str!("check_gems.gd"))?;
        project.import().and(wine.install(project.path()))?;
        let hashes = [None, Some(&wine)].map(|wine| {
            let mut game = project
                .launch("the check")
                .under(wine)
                .engine_args(["--script", "res://check.gd"])
                .start()?;
            let hash = game.wait_for("hash:", 5 * TIMEOUT)?;
            game.finish(TIMEOUT).map(|_| hash)
        });
        let [linux, windows] = hashes;
        assert_eq!((linux?, 16), windows.map(|hash| (hash.clone(), hash.len()))?);
        Ok(())
    })
}
