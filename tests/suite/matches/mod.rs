//! One long match among separate Godot processes, on links with delay, jitter and 5% loss.

mod arena;
mod cheat;
mod player;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use deltaplan_matches::value::{Value, diff};
use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{Fetch, View};
use deltaplan_protocol::value::Kind;
use deltaplan_testkit::lossy_lan::{Conditions, Jack, LossyLan};
use deltaplan_testkit::{Host, Process, isolated, scratch};
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Stage, TIMEOUT, program};
use cheat::{Cheat, NONCE};
use player::{Player, Report};

const ROUND_TRIPS_MS: [u64; 3] = [50, 150, 300];
/// The cheat has the slot after theirs.
const PLAYERS: usize = 5;

struct Table<'a> {
    stage: &'a Stage,
    /// By slot, as the players are.
    machines: Vec<(Host, Arc<Jack>, TempDir)>,
    players: Vec<Player>,
    /// The slots whose games run.
    living: Vec<usize>,
    /// The standalone server, and its machine.
    server: Option<(Process, Host, Arc<Jack>)>,
    code: String,
    /// Those that must be in the state, each once.
    tags: Vec<String>,
}

impl<'a> Table<'a> {
    fn gather(stage: &'a Stage, lan: &LossyLan, is_standalone: bool) -> Result<Self> {
        let start_server = || {
            let (host, jack) = lan.add_host()?;
            let mut command = host.command(program("deltaplan-server"));
            command.args(["--addr", "0.0.0.0:8080"]);
            anyhow::Ok((Process::serve(command)?, host, jack))
        };
        let server = is_standalone.then(start_server).transpose()?;
        let (machines, players, living, code, tags) = Default::default();
        let mut table = Self { stage, machines, players, living, server, code, tags };
        for slot in 0..PLAYERS {
            let (host, jack) = lan.add_host()?;
            table.machines.push((host, jack, scratch()?));
            let player = table.start(slot, 0)?;
            table.players.push(player);
            table.living.push(slot);
        }
        Ok(table)
    }

    /// Without a standalone server, the game in the slot `host` has the zone.
    fn address(&self, host: usize) -> &str {
        &self.server.as_ref().map_or(&self.machines[host].1, |(.., jack)| jack).address
    }

    fn start(&mut self, slot: usize, host: usize) -> Result<Player> {
        let (machine, _, home) = &self.machines[slot];
        let address = if self.server.is_none() && slot == host { "" } else { self.address(host) };
        let launch = self.stage.role("player.play").on(machine).env("XDG_DATA_HOME", home.path());
        let launch = launch.args([format!("name=Player {slot}"), format!("address={address}")]);
        let player = Player::launch(launch.args((slot != host).then(|| format!("code={}", self.code))))?;
        self.code.clone_from(&player.code);
        Ok(player)
    }

    /// The player stays in the list, so that the slots keep their indices.
    fn kill(&mut self, slot: usize) -> Result<()> {
        let game = &mut self.players[slot].game;
        game.check_log()?;
        game.kill()
    }

    fn all(&mut self, what: &str, holds: impl Fn(&Report) -> bool) -> Result<Vec<Report>> {
        self.living.iter().map(|slot| self.players[*slot].wait_until(what, &holds)).collect()
    }

    fn leader(&mut self) -> Result<usize> {
        let reports = self.all("the match", |it| it.phase == "running")?;
        Ok(reports.iter().find(|it| it.is_leader).context("nobody leads")?.slot as usize)
    }

    fn tag(&mut self, slot: usize) -> Result<String> {
        let tag = format!("tag {} of {}", self.tags.len(), self.living.len());
        self.players[slot].send(&tag, "tag", &format!("{tag:?}"))?;
        self.tags.push(tag.clone());
        Ok(tag)
    }

    fn save(&mut self, slot: usize) -> Result<()> {
        let tag = self.tag(slot)?;
        assert_eq!(self.players[slot].outcome(&tag)?, "saved");
        Ok(())
    }

    fn begin(&mut self) -> Result<Cheat> {
        self.players[0].order(json!(["open"]))?;
        let mut cheat = Cheat::join(self.address(0), &self.code)?;
        self.all("the whole lobby", |it| it.players == PLAYERS + 1)?;
        self.players.iter_mut().try_for_each(|player| player.order(json!(["ready"])))?;
        cheat.wait_for_the_start()?;
        self.all("the start", |it| it.phase == "running")?;
        Ok(cheat)
    }

    fn two_commands_for_one_thing_have_one_winner(&mut self) -> Result<()> {
        for (command, argument, reason) in [("claim", "Vector2i(1, 1)", "TAKEN"), ("buy", "70", "NO_MONEY")] {
            self.players[3..].iter_mut().try_for_each(|player| player.send(command, command, argument))?;
            let mut outcomes = [self.players[3].outcome(command)?, self.players[4].outcome(command)?];
            outcomes.sort();
            assert_eq!(outcomes, [reason, "saved"]);
        }
        self.all("one purchase", |it| it.purse == 30 && it.cells.len() == 1).map(drop)
    }

    fn a_cheat_gains_nothing(&mut self, mut cheat: Cheat) -> Result<()> {
        let cell = |x: i32| Value::Numbers(Kind::Vector2i, [x.to_le_bytes(), [0; 4]].concat().into());
        let view = Value::dictionary([("purse", Value::Int(9999))]);
        for (id, nonce) in
            (1..=PLAYERS).flat_map(|id| cheat.nonces.iter().map(move |nonce| (id.to_string(), *nonce)))
        {
            let patch = diff(&Value::Nil, &view);
            cheat.say(
                &id,
                nonce,
                Body::View(View {
                    tick: 1,
                    revision: 1,
                    patch,
                    hash: view.hash(),
                    number: u64::MAX,
                    ..View::default()
                }),
            )?;
            if nonce != NONCE {
                cheat.say(&id, nonce, cheat.command(9, "claim", vec![cell(5)]))?;
            }
        }
        (1..=2).try_for_each(|id| {
            cheat.say(&id.to_string(), NONCE, Body::Fetch(Fetch { offset: 0, digest: Some(0), until: None }))
        })?;
        let purchase = cheat.command(1, "buy", vec![Value::Int(10)]);
        let first = cheat.ask(purchase.clone())?;
        assert_eq!((&*first.reason, &cheat.ask(purchase)?), ("", &first));
        for (id, (name, arguments, reason)) in (2..).zip([
            ("claim", vec![Value::Int(0), cell(6)], "BAD_ARGUMENTS"),
            ("set", vec![Value::text("state"), view.clone()], "UNKNOWN_COMMAND"),
            ("end", vec![], "NOT_YOUR_TURN"),
            ("claim", vec![cell(7)], ""),
        ]) {
            assert_eq!(cheat.ask(cheat.command(id, name, arguments))?.reason, reason);
        }
        let heard = String::from_utf8_lossy(&cheat.heard).into_owned();
        assert!(heard.contains("secret-"), "its own secret is in what it has heard");
        for report in self.all("the cheat's one cell", |it| it.cells.last() == Some(&(PLAYERS as i64)))? {
            assert!(
                report.purse == 20 && report.cells.len() == 2 && !heard.contains(&report.secrets[0]),
                "{report:?}"
            );
        }
        cheat.leave();
        Ok(())
    }

    fn the_leader_is_killed(&mut self) -> Result<()> {
        let leader = self.leader()?;
        let epoch = self.players[leader].view()?.epoch;
        self.save(leader)?;
        let under_way = self.tag(4)?;
        self.kill(leader)?;
        self.living.retain(|slot| *slot != leader);
        // A successor who gets the lead and everyone's reports in one frame has nothing to wait for.
        let has_waited = |it: &Report| it.is_leader || it.phases.contains(&"recovering".to_owned());
        self.all("the next epoch", |it| it.epoch > epoch && has_waited(it))?;
        match &*self.players[4].outcome(&under_way)? {
            "saved" => {}
            // It had no answer when the leader died, so it might have been the cause.
            "AUTHORITY_LOST" => _ = self.tags.pop(),
            other => panic!("the command under way has ended with {other}"),
        }
        self.save(4)
    }

    fn a_player_returns(&mut self, restarts: bool) -> Result<()> {
        let leader = self.leader()?;
        // A lost probe can make one pilot the host and leave the lead with another.
        let reports = self.all("the match", |it| it.phase == "running")?;
        let host = reports.iter().find(|it| it.is_hosting).map_or(leader, |it| it.slot as usize);
        let mut guests = self.living.iter().filter(|slot| ![leader, host].contains(slot));
        let slot = *if restarts { guests.next_back() } else { guests.next() }.context("too few")?;
        let (before, away) = (self.players[slot].view()?, format!("{slot} away"));
        if restarts {
            self.kill(slot)?;
            self.players[leader].wait_until(&away, |it| it.presences.contains(&away))?;
            self.players[slot] = self.start(slot, host)?;
        } else {
            // The simulation covers an outage of 30 s. This one ends once the rules have heard of it.
            let absences = |it: &Report| it.presences.iter().filter(|entry| **entry == away).count();
            let earlier = absences(&self.players[leader].view()?);
            self.machines[slot].1.set_cut(true);
            self.tag(slot)?;
            self.players[leader].wait_until(&away, |it| absences(it) > earlier)?;
            self.machines[slot].1.set_cut(false);
        }
        let back = format!("{slot} back");
        let after = self.players[slot]
            .wait_until(&back, |it| it.phase == "running" && it.presences.contains(&back))?;
        assert_eq!((after.slot, after.secrets, after.players), (before.slot, before.secrets, PLAYERS + 1));
        self.save(slot)
    }

    /// The turn is the first slot's, until the rules hear that its player isn't coming back.
    fn finish(mut self) -> Result<()> {
        let (first, last) = (self.living[0], self.living[2]);
        let is_passed =
            |it: &Report| (0..first).all(|slot| it.presences.contains(&format!("{slot} timed_out")));
        self.players[first].wait_until("the turn", is_passed)?;
        self.players[first].send("end", "end", "")?;
        let reports = self.all("the result", |it| it.phase == "finished")?;
        for report in &reports {
            ensure!(
                report.tags == self.tags && report.purse == 20 && report.results == reports[0].results[..1],
                "{reports:#?}"
            );
        }
        let file = self.machines[last].2.path().join("match.replay");
        self.players[last].order(json!(["store", file]))?;
        self.players[last].view()?;
        let mut checker =
            self.stage.role("player.check").args([format!("file={}", file.display())]).start()?;
        assert_eq!(checker.wait_for("hash:", TIMEOUT)?, reports[0].results[0]["hash"]);
        checker.finish(TIMEOUT)?;
        let living = self.players.into_iter().enumerate().filter(|(slot, _)| self.living.contains(slot));
        living.map(|(_, player)| player).try_for_each(Player::quit)
    }
}

fn play(stage: &Stage, round_trip_ms: u64, is_standalone: bool) -> Result<()> {
    let round_trip = Duration::from_millis(round_trip_ms);
    let lan = LossyLan::new(
        (round_trip_ms / 10) as u8,
        Conditions { round_trip, jitter: round_trip / 5, loss: 0.05 },
    )?;
    lan.add_this_process()?;
    let mut table = Table::gather(stage, &lan, is_standalone)?;
    let cheat = table.begin()?;
    table.two_commands_for_one_thing_have_one_winner()?;
    table.a_cheat_gains_nothing(cheat)?;
    table.the_leader_is_killed()?;
    table.the_leader_is_killed()?;
    table.a_player_returns(true)?;
    table.a_player_returns(false)?;
    table.finish()
}

/// The three matches mostly wait, so they run side by side.
fn play_all(is_standalone: bool) -> Result<()> {
    isolated(|| {
        let stage = &Stage::new()?;
        thread::scope(|scope| {
            let matches = ROUND_TRIPS_MS
                .map(|ms| scope.spawn(move || play(stage, ms, is_standalone).context(format!("at {ms} ms"))));
            matches.into_iter().try_for_each(|thread| thread.join().expect("a check has failed"))
        })
    })
}

#[test]
fn a_match_survives_on_the_embedded_server() -> Result<()> {
    play_all(false)
}

#[test]
fn a_match_survives_on_a_standalone_server() -> Result<()> {
    play_all(true)
}
