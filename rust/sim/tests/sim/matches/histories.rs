//! Random histories of commands and faults, and how each must end.

use std::collections::{BTreeMap, BTreeSet};

use deltaplan_matches::value::Value;
use deltaplan_matches::{Matches, Report, replay_of, verify_replay};
use deltaplan_protocol::matches::Phase;
use rand::RngExt;

use super::backend::Backend;
use super::bank::{int, ints};
use super::table::{Gamer, Table};
use crate::machine::Uplink;
use crate::{assert_overall, for_seeds, history_count};

const HISTORIES: u64 = 1000;
const WORKER_HISTORIES: u64 = 200;
const SPLIT_HISTORIES: u64 = 250;
const FAULTS: usize = 5;
/// From a fault's end until a second game holds the journal again.
const SETTLE_S: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Cut,
    Sleep,
    Freeze,
    Block,
    Restart,
    Kill,
    RelayRestart,
}

struct History {
    table: Table,
    seed: u64,
    /// The tag of each command, by its id.
    tags: BTreeMap<u64, i64>,
    /// Games that have been killed.
    dead: Vec<Gamer>,
    /// Every replay that a game has been given.
    replays: Vec<Vec<u8>>,
    log: Vec<String>,
}

impl History {
    fn new(seed: u64, mut table: Table) -> Self {
        let round_trip_s = [0.002, 0.025, 0.075, 0.15][table.net.rng.random_range(0..4)];
        table
            .net
            .machines
            .iter_mut()
            .for_each(|it| it.uplink = Uplink { round_trip_s, jitter_s: round_trip_s / 5.0 });
        Self { table, seed, tags: BTreeMap::new(), dead: Vec::new(), replays: Vec::new(), log: Vec::new() }
    }

    /// Everyone who can sends commands meanwhile.
    fn wait(&mut self, seconds: f64) {
        for _ in 0..(seconds / 0.1).ceil() as usize {
            let game = self.any_game();
            let (machine, tag) = (&self.table.net.machines[game], self.tags.len() as i64);
            if !machine.is_frozen && !machine.is_blocked {
                let (name, number) = match self.table.net.rng.random_range(0..16) {
                    0 => ("buy", 9),
                    1 => ("claim", tag % 9),
                    2..8 => ("tag", tag),
                    _ => ("", 0),
                };
                let send = |it: &mut Matches, now| it.command(now, name, &ints([number]), None).ok();
                let id = (!name.is_empty()).then(|| self.table.with(game, send)).flatten();
                self.tags.extend(id.filter(|_| name == "tag").map(|id| (id, tag)));
            }
            self.table.run(0.1);
        }
    }

    fn any_game(&mut self) -> usize {
        let index = self.table.net.rng.random_range(0..self.table.gamers.len());
        *self.table.gamers.keys().nth(index).unwrap()
    }

    /// With `is_double`, a second game loses its link at about the same time.
    fn strike(&mut self, is_double: bool) {
        use Fault::*;
        // Half of the time it hits where it hurts most.
        let game = if self.table.net.rng.random() { self.table.leader() } else { self.any_game() };
        let (other, rng) = (self.any_game(), &mut self.table.net.rng);
        let longest = [1.0, 9.0, 35.0][rng.random_range(0..3)];
        let (seconds, delay) = (rng.random_range(0.1..longest), rng.random_range(0.0..1.0));
        let fault = match [Cut, Sleep, Freeze, Block, Restart, Kill, RelayRestart][rng.random_range(0..7)] {
            Kill if self.table.gamers.len() <= 2 => Cut,
            RelayRestart if self.table.relay.is_none() => Restart,
            fault => fault,
        };
        self.log.push(format!(
            "{:.2}: {fault:?} of {game} for {seconds:.2}, {is_double} {other}",
            self.table.net.now
        ));
        let (net, mut token) = (&mut self.table.net, None);
        match fault {
            Cut => net.set_cut(game, true),
            Sleep => net.put_to_sleep(game, true),
            Freeze => net.machines[game].is_frozen = true,
            Block => net.machines[game].is_blocked = true,
            Restart | Kill => {
                let (saved_token, gamer) = self.table.kill(game);
                token = saved_token;
                self.dead.push(gamer);
            }
            RelayRestart => {
                let relay = self.table.relay.unwrap();
                let stored = net.stored(relay);
                self.table.restart_relay(relay, stored);
            }
        }
        self.wait(seconds * delay * delay);
        self.table.net.set_cut(other, is_double || (other == game && matches!(fault, Cut | Sleep)));
        self.wait(seconds * (1.0 - delay * delay));
        self.table
            .net
            .machines
            .iter_mut()
            .for_each(|it| (it.side, it.is_frozen, it.is_blocked) = (0, false, false));
        if fault == Restart {
            self.wait(4.0);
            // A host that is about to yield would tell the restarted game that there is no such zone. After a second
            // fault, the takeover may also be still under way.
            let hosts =
                self.table.gamers.keys().filter(|game| self.table.net.machines[**game].view.is_hosting);
            if hosts.count() != 1 && self.table.relay.is_none() {
                self.wait(4.0);
            }
            self.table.restart(game, token);
        }
        self.wait(SETTLE_S);
    }

    /// Parts the machines at random, again and again, and at last joins them. Games may try to end the match meanwhile.
    fn split(&mut self, tries_to_end: bool) {
        for _ in 0..self.table.net.rng.random_range(1..=3) {
            let net = &mut self.table.net;
            let count = [1, 2, 2, 3][net.rng.random_range(0..4)];
            net.machines.iter_mut().for_each(|it| it.side = net.rng.random_range(0..count));
            let longest = [2.0, 12.0, 24.0][net.rng.random_range(0..3)];
            let (seconds, share) = (net.rng.random_range(0.1..longest), net.rng.random_range(0.0..1.0));
            let sides = Vec::from_iter(net.machines.iter().map(|it| it.side));
            self.log.push(format!("{:.2}: the sides {sides:?} for {seconds:.2}", net.now));
            self.wait(seconds * share);
            for game in Vec::from_iter(self.table.gamers.keys().copied().filter(|_| tries_to_end)) {
                match self.table.net.rng.random_range(0..4) {
                    0 => _ = self.table.with(game, |it, now| it.command(now, "end", &ints([]), None)),
                    1 => _ = self.table.with(game, Matches::abort),
                    _ => {}
                }
            }
            self.wait(seconds * (1.0 - share));
            for game in Vec::from_iter(self.table.gamers.keys().copied()) {
                self.replays.extend(self.table.with(game, Matches::replay).ok().flatten());
            }
        }
        self.table.net.machines.iter_mut().for_each(|it| it.side = 0);
        self.wait(2.0 * SETTLE_S);
    }

    /// Up to three faults behind the relay, which overlap. They are over when it returns.
    fn strike_backend(&mut self) {
        for _ in 0..self.table.net.rng.random_range(1..=3) {
            let Table { net, backend: Some(backend), book, relay: Some(relay), .. } = &mut self.table else {
                return;
            };
            let (kind, index, relay) = (net.rng.random_range(0..4), net.rng.random_range(0..2), *relay);
            let seconds = [0.0, 0.1, 1.0, 6.0][net.rng.random_range(0..4)];
            self.log.push(format!("{:.2}: fault {kind} behind the relay, of worker {index}", net.now));
            match kind {
                0 => {
                    backend.kill_worker(net, index);
                    backend.add_worker(net, book, 4);
                }
                1 => backend.processes[index].is_frozen = true,
                2 => (backend.is_database_down, backend.commits_unheard) = (true, net.rng.random()),
                _ => {
                    let stored = net.stored(relay);
                    self.table.restart_relay(relay, stored);
                }
            }
            self.wait(seconds);
        }
        self.table.backend().is_database_down = false;
        self.table.backend().processes.iter_mut().for_each(|process| process.is_frozen = false);
        self.wait(SETTLE_S);
    }

    fn finish(&mut self) -> (u32, usize) {
        self.table.run(4.0);
        self.expect(self.table.are_all(Phase::Running), "the match doesn't run");
        let ender = self.any_game();
        let id = self.table.send(ender, "end", &[]);
        self.log.push(format!("{:.2}: {ender} ends the match with {id}", self.table.net.now));
        if self.table.backend.is_some() {
            self.table.run(f64::from(self.seed as u32 % 12) / 30.0);
            self.strike_backend();
        }
        self.table.run(3.0);
        self.expect(self.table.are_all(Phase::Finished), "the match hasn't finished");
        for gamer in self.table.gamers.values() {
            let accepted = gamer.answers.values().filter(|answer| answer.reason.is_empty()).count();
            self.expect(accepted == gamer.saved.len() + gamer.undone.len(), "a command was never saved");
            // A match that has ended may find no worker that could answer.
            let mut reasons =
                gamer.answers.values().map(|answer| &answer.reason).chain(gamer.undone.values());
            self.expect(
                self.table.backend.is_some() || reasons.all(|reason| reason != "NO_ANSWER"),
                "a command's fate is unknown",
            );
        }
        self.check()
    }

    /// Gives the final epoch, and the number of accepted tags.
    fn check(&mut self) -> (u32, usize) {
        let leader = self.table.leader();
        for report in self
            .table
            .gamers
            .values_mut()
            .flat_map(|gamer| gamer.others.extract_if(.., |it| matches!(it, Report::Replay(_))))
        {
            let Report::Replay(fetched) = report else { continue };
            self.replays.extend(fetched);
        }
        let replay = self.table.replay(leader);
        if let Some(Backend { database, .. }) = &self.table.backend {
            let stored = Vec::from_iter(database.matches.values().map(|row| replay_of(&row.journal)));
            self.expect(database.results.len() == 1 && stored == [replay.clone()], "the database differs");
        }
        let first = &self.table.gamers[&leader];
        let replayed = verify_replay(first.matches.library(), &replay).unwrap();
        let public = |view: &Value| {
            view.entries()
                .filter(|(key, _)| key.as_text() != Some("secrets"))
                .map(|(_, it)| it.hash())
                .collect::<Vec<_>>()
        };
        let slots: BTreeSet<_> = self.table.gamers.values().filter_map(|it| it.shown.status.slot).collect();
        self.expect(slots.len() == self.table.gamers.len(), "a slot is lost or doubled");
        for gamer in self.table.gamers.values() {
            self.expect(public(&gamer.shown.view) == public(&replayed.state), "a view differs");
            self.expect(gamer.results == [replayed.result.clone()], "there isn't one result");
            self.expect(!gamer.others.iter().any(|it| matches!(it, Report::Fault(_))), "there was a fault");
        }
        self.expect(self.replays.iter().all(|early| *early == replay), "a copy has given a replay");
        let applied: BTreeSet<_> = first.list("tags").into_iter().collect();
        self.expect(applied.len() == first.list("tags").len(), "a command was applied twice");
        self.expect(
            int(&replayed.state, "purse") % 9 == 1 && int(&replayed.state, "purse") > 0,
            "a purchase was partial",
        );
        for (id, tag) in &self.tags {
            let last_reason = |gamer: &Gamer| {
                gamer.undone.get(id).or(gamer.answers.get(id).map(|answer| &answer.reason)).cloned()
            };
            let living = self.table.gamers.values().find_map(last_reason);
            let was_saved = self.dead.iter().any(|gamer| gamer.saved.contains(id));
            let is_known = |reason: &&String| *reason != "NO_ANSWER";
            let is_owed =
                living.as_ref().filter(is_known).map(String::is_empty).or(was_saved.then_some(true));
            self.expect(
                is_owed.is_none_or(|is_owed| is_owed == applied.contains(tag)),
                &format!("tag {tag} has {living:?}"),
            );
        }
        (first.shown.status.epoch, applied.len())
    }

    fn expect(&self, holds: bool, fault: &str) {
        assert!(
            holds,
            "history {} at {:.2}: {fault}\n{}\n{}",
            self.seed,
            self.table.net.now,
            self.log.join("\n"),
            self.table.story()
        );
    }
}

#[test]
fn every_match_on_a_worker_ends_so_too_and_the_database_agrees() {
    let ends = for_seeds(history_count(WORKER_HISTORIES), |seed| {
        let (mut table, _) = Table::with_workers::<3>(seed, 2, &[("tick_rate", 10)]);
        table.start_on_worker(true);
        let mut history = History::new(seed, table);
        history.strike(false);
        (0..FAULTS).for_each(|_| history.strike_backend());
        history.finish()
    });
    let moved = ends.iter().filter(|(epoch, tags)| *epoch > 3 && *tags > 100).count();
    assert_overall(moved > ends.len() / 2, "the histories are too tame");
}

#[test]
fn every_match_ends_with_equal_views_each_command_applied_once_and_one_result() {
    let count = history_count(HISTORIES);
    let ends = for_seeds(count, |seed| {
        let (table, _) = Table::playing::<4>(seed, seed.is_multiple_of(3), &[("tick_rate", 10)]);
        let mut history = History::new(seed, table);
        history.wait(1.0);
        for _ in 0..FAULTS {
            let is_double = seed % 2 == 1 && history.table.net.rng.random();
            history.strike(is_double);
        }
        history.finish()
    });
    let (moved, tags) = (
        ends.iter().filter(|(epoch, ..)| *epoch > 2).count(),
        ends.iter().map(|(_, tags)| tags).sum::<usize>(),
    );
    println!("{moved} of {count} matches had more than two authorities, and {tags} commands were checked");
    assert_overall(moved > ends.len() / 3 && tags > 100 * ends.len(), "the histories are too tame");
}

#[test]
fn every_match_in_a_network_that_splits_ends_so_too() {
    let ends = for_seeds(history_count(SPLIT_HISTORIES), |seed| {
        let info = [("tick_rate", 10)];
        let table = match seed % 5 {
            0 => Table::playing::<2>(seed, false, &info).0,
            1 => Table::playing::<3>(seed, false, &info).0,
            2 => Table::playing::<4>(seed, false, &info).0,
            3 => Table::playing::<5>(seed, false, &info).0,
            _ => Table::playing::<6>(seed, false, &info).0,
        };
        let mut history = History::new(seed, table);
        history.wait(1.0);
        (0..3).for_each(|round| history.split(round == 2 && seed % 2 == 0));
        history.table.run(4.0);
        let has_ended = history.table.gamers.values().any(|gamer| !gamer.results.is_empty());
        let lacks_journal = |result: &Value| result.get("hash") == Some(&Value::text(""));
        if history.table.gamers.values().flat_map(|gamer| &gamer.results).any(lacks_journal) {
            // A quorum that had no copy of the journal has aborted the match.
            history.table.run(10.0);
            history.expect(history.table.are_all(Phase::Aborted), "the match goes on after its abort");
            let is_alone = |gamer: &Gamer| gamer.results.len() == 1 && lacks_journal(&gamer.results[0]);
            history.expect(history.table.gamers.values().all(is_alone), "there is another result");
            return ((0, 0), true);
        }
        (if has_ended { history.check() } else { history.finish() }, has_ended)
    });
    let (moved, ended) = (ends.iter().filter(|it| it.0.0 > 1).count(), ends.iter().filter(|it| it.1).count());
    println!("{moved} of {} matches moved, and {ended} were ended while the network was split", ends.len());
    assert_overall(moved > ends.len() / 4 && ended > ends.len() / 4, "the histories are too tame");
}
