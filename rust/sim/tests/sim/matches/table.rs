//! Games with a match layer on the simulated network, frame by frame.

use std::collections::{BTreeMap, BTreeSet};

use deltaplan_link::streams::Input;
use deltaplan_matches::value::Value;
use deltaplan_matches::{Matches, Report, Rulebook, Shown};
use deltaplan_protocol::Contract;
use deltaplan_protocol::matches::{Answer, Phase};
use deltaplan_relay::Stored;
use deltaplan_zone::client::{Client, SavedSecret, ZoneRequest};
use rand::RngExt;
use serde_json::json;

use super::backend::Backend;
use super::bank::{bank, ints, list};
use crate::net::Net;

pub const FRAME_S: f64 = 1.0 / 30.0;

/// One run of a game, and all that its match layer has told it.
pub struct Gamer {
    pub matches: Matches,
    pub shown: Shown,
    pub phases: Vec<Phase>,
    pub answers: BTreeMap<u64, Answer>,
    pub saved: BTreeSet<u64>,
    /// Each with its reason.
    pub undone: BTreeMap<u64, String>,
    pub results: Vec<Value>,
    /// Notices, replays and faults.
    pub others: Vec<Report>,
    /// Every part that has reached it, with its sender.
    pub heard: Vec<(String, Vec<u8>)>,
    /// Every part that it has sent.
    pub sent: Vec<Vec<u8>>,
}

impl Gamer {
    fn read(&mut self) {
        while let Some(report) = self.matches.poll_report() {
            match report {
                Report::Changed(shown) => {
                    self.phases.extend(Some(shown.phase).filter(|phase| *phase != self.shown.phase));
                    self.shown = shown;
                }
                Report::Answered(answer) => {
                    assert!(self.answers.insert(answer.id, answer).is_none(), "answered twice")
                }
                Report::Saved(id) => assert!(self.answers[&id].reason.is_empty() && self.saved.insert(id)),
                Report::Undone(answer) => {
                    assert!(
                        !self.saved.contains(&answer.id)
                            && self.undone.insert(answer.id, answer.reason).is_none()
                    )
                }
                Report::Finished(result) => self.results.push(result),
                other => self.others.push(other),
            }
        }
    }

    pub fn list(&self, key: &str) -> Vec<i64> {
        list(&self.shown.view, key)
    }

    pub fn presences(&self) -> &str {
        self.shown.view.get("presences").and_then(Value::as_text).unwrap()
    }

    pub fn outcomes(&self) -> Vec<&str> {
        self.results.iter().map(|result| result.get("outcome").and_then(Value::as_text).unwrap()).collect()
    }
}

pub struct Table {
    pub net: Net,
    pub book: Rulebook,
    /// The standalone relay, if there is one.
    pub relay: Option<usize>,
    pub backend: Option<Backend>,
    /// By machine.
    pub gamers: BTreeMap<usize, Gamer>,
    pub frame_s: f64,
    code: String,
}

impl Table {
    /// Games in one zone, with no match yet.
    pub fn gather<const COUNT: usize>(
        seed: u64,
        has_relay: bool,
        info: &[(&str, i64)],
    ) -> (Self, [usize; COUNT]) {
        Self::gather_on(Net::new(seed), has_relay, bank(info, 100))
    }

    /// The same on a relay with this many workers.
    pub fn with_workers<const COUNT: usize>(
        seed: u64,
        workers: usize,
        info: &[(&str, i64)],
    ) -> (Self, [usize; COUNT]) {
        Self::on_relay(Net::new(seed), bank(info, 100), true, workers)
    }

    /// Games with these rules and a UDP lane, on a relay that may have workers.
    pub fn with_rules<const COUNT: usize>(
        seed: u64,
        book: Rulebook,
        workers: usize,
    ) -> (Self, [usize; COUNT]) {
        let mut net = Net::new(seed);
        net.use_udp = true;
        Self::on_relay(net, book, workers > 0, workers)
    }

    fn on_relay<const COUNT: usize>(
        mut net: Net,
        book: Rulebook,
        has_workers: bool,
        workers: usize,
    ) -> (Self, [usize; COUNT]) {
        net.has_workers = has_workers;
        let (mut table, games) = Self::gather_on(net, true, book);
        (0..workers).for_each(|_| table.backend.as_mut().unwrap().add_worker(&mut table.net, &table.book, 4));
        table.frame();
        (table, games)
    }

    fn gather_on<const COUNT: usize>(
        mut net: Net,
        has_relay: bool,
        book: Rulebook,
    ) -> (Self, [usize; COUNT]) {
        let relay = has_relay.then(|| net.add_relay());
        let games = net.party(relay, json!({}));
        let code = net.machines[games[0]].view.code.clone();
        let backend = relay.filter(|_| net.has_workers).map(|relay| Backend::new(&mut net, relay));
        let mut table = Self { net, book, relay, backend, gamers: BTreeMap::new(), frame_s: FRAME_S, code };
        games.into_iter().for_each(|game| table.seat(game));
        table.frame();
        (table, games)
    }

    /// The same in a running match, whose journal a second game holds.
    pub fn playing<const COUNT: usize>(
        seed: u64,
        has_relay: bool,
        info: &[(&str, i64)],
    ) -> (Self, [usize; COUNT]) {
        let (mut table, games) = Self::gather(seed, has_relay, info);
        table.open(games[0]);
        games.iter().for_each(|game| table.gamer(*game).matches.set_ready(true));
        table.run_until(|table| table.are_all(Phase::Running));
        table.run(1.0);
        table.gamers.values_mut().for_each(|gamer| gamer.phases.clear());
        (table, games)
    }

    /// Gives the machine's game a new match layer.
    pub fn seat(&mut self, game: usize) {
        let mut matches = Matches::new(self.net.rng.random());
        matches.add_rules(self.book.clone()).unwrap();
        let machine = &mut self.net.machines[game];
        machine.match_inputs = Some(vec![Input::Zone(Box::new(machine.view.clone()))]);
        let gamer = Gamer {
            matches,
            shown: Shown::default(),
            phases: Vec::new(),
            answers: BTreeMap::new(),
            saved: BTreeSet::new(),
            undone: BTreeMap::new(),
            results: Vec::new(),
            others: Vec::new(),
            heard: Vec::new(),
            sent: Vec::new(),
        };
        self.gamers.insert(game, gamer);
    }

    pub fn gamer(&mut self, game: usize) -> &mut Gamer {
        self.gamers.get_mut(&game).expect("the game runs")
    }

    pub fn with<T>(&mut self, game: usize, action: impl FnOnce(&mut Matches, f64) -> T) -> T {
        let now = self.net.machines[game].local(self.net.now);
        action(&mut self.gamer(game).matches, now)
    }

    pub fn open(&mut self, leader: usize) {
        self.open_at(leader, false);
    }

    pub fn open_at(&mut self, leader: usize, is_on_worker: bool) {
        let options = Value::dictionary([("map", Value::Int(7))]);
        self.with(leader, |matches, now| match is_on_worker {
            true => matches.open_on_worker(now, "bank", &options, false),
            false => matches.open(now, "bank", &options),
        })
        .unwrap();
    }

    /// Gives the command's id.
    pub fn send(&mut self, game: usize, name: &str, numbers: &[i64]) -> u64 {
        self.with(game, |matches, now| matches.command(now, name, &ints(numbers.to_vec()), None)).unwrap()
    }

    pub fn answer(&mut self, game: usize, id: u64) -> Answer {
        self.run_until(|table| table.gamers[&game].answers.contains_key(&id));
        self.gamers[&game].answers[&id].clone()
    }

    pub fn command(&mut self, game: usize, name: &str, numbers: &[i64]) -> Answer {
        let id = self.send(game, name, numbers);
        self.answer(game, id)
    }

    pub fn save(&mut self, game: usize, name: &str, numbers: &[i64]) {
        let id = self.send(game, name, numbers);
        self.run_until(|table| table.gamers[&game].saved.contains(&id));
    }

    /// Gives the token that the game has left on its disk, and what the game knew.
    pub fn kill(&mut self, game: usize) -> (Option<SavedSecret>, Gamer) {
        let token = self.net.with(game, |client, _| client.seat_seed().map(SavedSecret::Seed));
        self.net.kill(game);
        (token, self.gamers.remove(&game).unwrap())
    }

    /// Starts the game again, and has it join.
    pub fn restart(&mut self, game: usize, token: Option<SavedSecret>) {
        let hosts = |game: &&usize| self.net.machines[**game].view.is_hosting;
        let server = self.relay.or_else(|| self.gamers.keys().find(hosts).copied()).expect("somebody hosts");
        self.net.machines[game].client =
            Some(Client::new(Contract::built_in().clone(), self.net.rng.random()));
        self.seat(game);
        self.net
            .with(game, |client, now| client.enter_zone(now, ZoneRequest::Join(self.code.clone()), token));
        self.net.connect(game, self.net.address_of(server), None);
    }

    pub fn join(&mut self) -> usize {
        let game = self.net.add_game();
        self.restart(game, None);
        game
    }

    /// A new game, alone in a new zone.
    pub fn open_other_zone(&mut self) -> usize {
        let game = self.net.create(self.relay, json!({}));
        self.seat(game);
        self.frame();
        game
    }

    pub fn backend(&mut self) -> &mut Backend {
        self.backend.as_mut().expect("the relay has workers")
    }

    pub fn restart_relay(&mut self, relay: usize, stored: Stored) {
        self.net.machines[relay].match_news.clear();
        self.net.restart_relay(relay, stored);
        self.backend.iter_mut().for_each(|backend| backend.restart(&mut self.net));
    }

    pub fn replay(&mut self, game: usize) -> Vec<u8> {
        self.with(game, |it, now| it.replay(now)).unwrap().unwrap_or_else(|| {
            self.run_until(|table| matches!(table.gamers[&game].others.last(), Some(Report::Replay(_))));
            let Some(Report::Replay(file)) = self.gamer(game).others.pop() else { unreachable!() };
            file.unwrap_or_else(|refusal| panic!("{refusal:?}\n{}", self.story()))
        })
    }

    pub fn leader(&self) -> usize {
        *self.gamers.keys().find(|game| self.net.machines[**game].view.is_leader()).expect("somebody leads")
    }

    pub fn are_all(&self, phase: Phase) -> bool {
        self.gamers.values().all(|gamer| gamer.shown.phase == phase)
    }

    pub fn run(&mut self, seconds: f64) {
        (0..(seconds / self.frame_s).ceil() as usize).for_each(|_| self.frame());
    }

    /// Returns how long it took.
    #[track_caller]
    pub fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> f64 {
        let start = self.net.now;
        while !is_done(self) {
            assert!(self.net.now < start + 200.0, "nothing came of waiting:\n{}", self.story());
            self.frame();
        }
        self.net.now - start
    }

    pub fn story(&self) -> String {
        let line = |(game, gamer): (&usize, &Gamer)| {
            let (Shown { status, revision, .. }, trace) = (&gamer.shown, &self.net.machines[*game].trace);
            let (phases, outcomes) = (&gamer.phases, gamer.outcomes());
            format!(
                "{game}: slot {:?}, epoch {}, revision {revision}, {phases:?} {outcomes:?} {:?}\n  {trace:.2?}\n",
                status.slot, status.epoch, gamer.others
            )
        };
        self.gamers.iter().map(line).collect()
    }

    /// Sends at once what a call has left for the end of the frame.
    pub fn flush(&mut self, game: usize) {
        let matches = &mut self.gamers.get_mut(&game).unwrap().matches;
        self.net.with(game, |client, now| matches.flush(now, client.streams()));
    }

    pub fn frame(&mut self) {
        self.net.run(self.frame_s);
        self.backend.iter_mut().for_each(|backend| backend.frame(&mut self.net));
        for (&game, gamer) in &mut self.gamers {
            let machine = &mut self.net.machines[game];
            if machine.is_frozen || machine.is_blocked {
                continue;
            }
            machine.read_events(self.net.now);
            machine.events.clear();
            let now = machine.local(self.net.now);
            for input in machine.match_inputs.replace(Vec::new()).unwrap() {
                if let Input::Message { from, data, .. } = &input {
                    gamer.heard.push((from.to_wire().to_owned(), data.clone()));
                }
                gamer.matches.handle_input(now, input);
            }
            gamer.matches.update(now);
            gamer.sent.extend(gamer.matches.unsent().map(|(_, packet)| packet.clone()));
            if gamer.matches.needs_flush() {
                self.net.with(game, |client, _| gamer.matches.flush(now, client.streams()));
            }
            gamer.read();
        }
    }
}
