//! Random histories of commands and faults, and how each must end.

use std::collections::{BTreeMap, BTreeSet};

use deltaplan_core::matches::value::Value;
use deltaplan_core::matches::{Matches, Report, replay_of, verify_replay};
use deltaplan_protocol::matches::Phase;
use rand::RngExt;

use super::backend::Backend;
use super::bank::{int, ints};
use super::table::{Gamer, Table};
use crate::for_seeds;
use crate::machine::Uplink;

const HISTORIES: u64 = 1000;
const WORKER_HISTORIES: u64 = 200;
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
    /// Two games have hosted the zone at once, each with a guest. What the one that yielded had saved is discarded.
    was_split: bool,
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
        Self { table, seed, tags: BTreeMap::new(), dead: Vec::new(), was_split: false, log: Vec::new() }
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
            let hosts =
                self.table.net.machines.iter().filter(|it| it.view.is_hosting && !it.view.is_isolated);
            self.was_split |= self.seed % 2 == 1 && hosts.filter(|it| !it.is_frozen).count() > 1;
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
            // A host that is about to yield would tell the restarted game that there is no such zone.
            if self.table.net.machines.iter().filter(|it| it.view.is_hosting).count() > 1 {
                self.wait(4.0);
            }
            self.table.restart(game, token);
        }
        self.wait(SETTLE_S);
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

    /// Gives the final epoch, the number of accepted tags, and whether a split has discarded any.
    fn finish(&mut self) -> (u32, usize, bool) {
        self.table.run(4.0);
        self.expect(self.table.are_all(Phase::Running), "the match doesn't run");
        let (ender, leader) = (self.any_game(), self.table.leader());
        self.table.send(ender, "end", &[]);
        if self.table.backend.is_some() {
            self.table.run(f64::from(self.seed as u32 % 12) / 30.0);
            self.strike_backend();
        }
        self.table.run(3.0);
        self.expect(self.table.are_all(Phase::Finished), "the match hasn't finished");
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
        let applied: BTreeSet<_> = first.list("tags").into_iter().collect();
        self.expect(applied.len() == first.list("tags").len(), "a command was applied twice");
        self.expect(
            int(&replayed.state, "purse") % 9 == 1 && int(&replayed.state, "purse") > 0,
            "a purchase was partial",
        );
        let mut has_discarded = false;
        for (id, tag) in &self.tags {
            let living = self.table.gamers.values().find_map(|gamer| gamer.answers.get(id));
            let was_saved = self.dead.iter().any(|gamer| gamer.saved.contains(id));
            let is_owed = living.map(|answer| answer.reason.is_empty()).or(was_saved.then_some(true));
            let is_discarded = self.was_split && is_owed == Some(true) && !applied.contains(tag);
            has_discarded |= is_discarded;
            self.expect(
                is_discarded || is_owed.is_none_or(|is_owed| is_owed == applied.contains(tag)),
                &format!("tag {tag} has {living:?}"),
            );
        }
        for gamer in self.table.gamers.values() {
            let accepted = gamer.answers.values().filter(|answer| answer.reason.is_empty()).count();
            self.expect(accepted == gamer.saved.len() + gamer.undone.len(), "a command was never saved");
        }
        (first.shown.status.epoch, applied.len(), has_discarded)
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

/// A longer hunt: HISTORIES=100000 cargo xtask test every_match
fn count(usual: u64) -> u64 {
    std::env::var("HISTORIES").map_or(usual, |count| count.parse().expect("HISTORIES is a number"))
}

#[test]
fn every_match_on_a_worker_ends_so_too_and_the_database_agrees() {
    let ends = for_seeds(count(WORKER_HISTORIES), |seed| {
        let (mut table, _) = Table::with_workers::<3>(seed, 2, &[("tick_rate", 10)]);
        table.start_on_worker(true);
        let mut history = History::new(seed, table);
        history.strike(false);
        (0..FAULTS).for_each(|_| history.strike_backend());
        history.finish()
    });
    let moved = ends.iter().filter(|(epoch, tags, _)| *epoch > 3 && *tags > 100).count();
    assert!(moved > ends.len() / 2, "the histories are too tame");
}

#[test]
fn every_match_ends_with_equal_views_each_command_applied_once_and_one_result() {
    let count = count(HISTORIES);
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
        ends.iter().map(|(_, tags, _)| tags).sum::<usize>(),
    );
    println!("{moved} of {count} matches had more than two authorities, and {tags} commands were checked");
    let splits = ends.iter().filter(|(.., has_discarded)| *has_discarded).count();
    println!("in {splits} a split zone discarded a copy with saved commands");
    assert!(splits <= ends.len() / 100, "splits cost too many commands");
    assert!(moved > ends.len() / 3 && tags > 100 * ends.len(), "the histories are too tame");
}
