//! Random histories of joins, leaves, drops, kills, partitions, freezes, firewalls and restarts,
//! with events and properties all the while, and how each must end. Two in three use UDP, which loses, reorders and is
//! cut, and half of those direct paths. In some, leaders also kick and lock, and
//! games replay the secrets that they have been shown.

use std::collections::{BTreeMap, BTreeSet};

use deltaplan_link::roster::ZoneView;
use deltaplan_relay::Stored;
use deltaplan_rpc::RELIABLE;
use deltaplan_zone::LobbySettings;
use deltaplan_zone::client::{Request, ZoneRequest};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::chatter::Chatter;
use crate::lobby::kick;
use crate::machine::{Firewall, UdpLink};
use crate::multiplayer::engine::Engines;
use crate::net::Net;
use crate::party::{for_zone, number};
use crate::{assert_overall, for_seeds, history_count};

const HISTORIES: u64 = 1000;
const PLUG_IN_HISTORIES: u64 = 200;
const MULTIPLAYER_HISTORIES: u64 = 100;
const PLAYED_HISTORIES: u64 = 300;
const MODERATED_HISTORIES: u64 = 500;
const ACTIONS: usize = 10;
/// From the last partition's end until everyone must be together again.
const SETTLE_S: f64 = 5.0;
/// The extra time when the only host can't be reached: a guest who gets no answer at all waits this long.
const UNANSWERED_S: f64 = 10.0;
/// The extra time on a plug-in transport, whose attempts to connect end only by themselves.
const PLUG_IN_S: f64 = 15.0;
/// The extra time for a kicked host to learn of it, and for its guests to go on at another.
const REFUSED_S: f64 = 10.0;

/// That of the games which play through Godot's multiplayer.
const PLAY_TIMEOUT_S: f64 = 10.0;

struct History {
    net: Net,
    seed: u64,
    /// Every game is on the plug-in transport, and about half of them dial by it.
    has_plug_in: bool,
    /// Games begin and stop playing through Godot's multiplayer, so the zone waits for a silent leader.
    has_players: bool,
    /// The standalone relay, in the histories that have one.
    relay: Option<usize>,
    /// What a killed relay has left on its disk.
    disk: Option<Stored>,
    code: String,
    /// The games that want to be in the zone.
    games: Vec<usize>,
    /// The game whose firewall lets no connection in.
    walled: Option<usize>,
    last_clocks: BTreeMap<usize, f64>,
    chatter: Chatter,
    udp_rng: StdRng,
    /// Only in the histories whose games use Godot's multiplayer.
    engines: Option<Engines>,
    /// Only in the histories whose leaders kick and lock.
    moderation: Option<Moderation>,
    log: Vec<String>,
}

#[derive(Default)]
struct Moderation {
    /// The game that led when all were last together, for as long as it believes that it leads.
    leader: Option<usize>,
    /// Each kick that its leader has seen take effect: that leader, and the kicked game.
    kicks: Vec<(usize, usize)>,
    /// The leader whose lock has taken effect.
    locker: Option<usize>,
    replayed: usize,
    is_stranded: bool,
}

impl History {
    fn new(seed: u64, has_plug_in: bool) -> Self {
        let mut net = Net::new(seed);
        (net.use_udp, net.direct_paths) = (!seed.is_multiple_of(3), seed % 3 == 2);
        let relay = (!has_plug_in && seed.is_multiple_of(4)).then(|| net.add_relay());
        let games: Vec<_> = (0..4).map(|_| add_game(&mut net, has_plug_in)).collect();
        net.create_with(games[0], relay, json!({"seed": seed}));
        games[1..].iter().for_each(|game| net.join_with(*game, games[0], relay.unwrap_or(games[0])));
        net.run(1.0);
        if seed % 2 == 1 {
            net.machines.iter_mut().for_each(|machine| machine.firewall = Firewall::Silent);
        }
        let code = net.machines[games[0]].view.code.clone();
        Self {
            net,
            seed,
            has_plug_in,
            has_players: false,
            relay,
            disk: None,
            code,
            games,
            walled: None,
            last_clocks: BTreeMap::new(),
            chatter: Chatter::new(seed),
            udp_rng: StdRng::seed_from_u64(!seed),
            engines: None,
            moderation: None,
            log: Vec::new(),
        }
    }

    fn act(&mut self) {
        let index = self.net.rng.random_range(0..self.games.len());
        let game = self.games[index];
        // Half of the time it hits where it hurts most.
        let host = self.hosts().into_iter().find(|host| self.games.contains(host));
        let game = host.filter(|_| self.net.rng.random()).unwrap_or(game);
        let is_frozen = self.net.machines[game].is_frozen;
        let action = match (self.net.rng.random_range(0..12), self.relay) {
            (0 | 1, _) => self.join(),
            (2, _) if self.can_spare(game) && !is_frozen => {
                self.net.with(game, |client, now| client.disconnect(now));
                self.games.retain(|other| *other != game);
                format!("{game} leaves")
            }
            (3, _) if self.can_spare(game) => {
                self.net.kill(game);
                self.games.retain(|other| *other != game);
                format!("{game} is killed")
            }
            (4, _) => {
                self.net.machines[game].side = 10 + game as u8;
                format!("{game} drops out")
            }
            (5, _) => {
                let sides: Vec<u8> =
                    self.net.machines.iter().map(|_| self.net.rng.random_range(0..2)).collect();
                self.net.machines.iter_mut().zip(&sides).for_each(|(machine, side)| machine.side = *side);
                format!("partition {sides:?}")
            }
            (6, Some(relay)) => self.restart(relay),
            (7, _) => {
                let (machine, sleeps) = (&mut self.net.machines[game], self.net.rng.random());
                (machine.is_frozen, machine.side) =
                    (true, if sleeps { 10 + game as u8 } else { machine.side });
                format!("{game} {}", if sleeps { "sleeps" } else { "freezes" })
            }
            (8, _) => {
                self.net.machines[game].firewall = Firewall::Rejecting;
                format!("{game}'s firewall rejects everything")
            }
            // This one outlasts the history. With two, there might be nobody whom everyone can reach.
            (9, _) if self.walled.is_none() && self.can_spare(game) && !self.hosts().contains(&game) => {
                (self.walled, self.net.machines[game].firewall) = (Some(game), Firewall::Closed);
                format!("{game}'s firewall lets nobody in")
            }
            _ => self.heal(),
        };
        self.log.push(format!("{:.2}: {action}", self.net.now));
    }

    /// UDP fails apart from TCP, and nothing heals it before the end.
    fn disturb_udp(&mut self) {
        if self.net.use_udp {
            let (machine, rng) = (self.udp_rng.random_range(0..self.net.machines.len()), &mut self.udp_rng);
            let [loss, reorder] = [0; 2].map(|_| [0.0, 0.02, 0.1, 0.3][rng.random_range(0..4)]);
            let (is_cut, has_symmetric_nat) = (rng.random_bool(0.2), rng.random_bool(0.2));
            let udp = UdpLink { loss, reorder, is_cut, has_symmetric_nat, detour_s: 0.0 };
            self.net.machines[machine].udp = udp;
            self.log.push(format!("{:.2}: {machine} has {udp:?}", self.net.now));
        }
    }

    /// Most games play at any moment.
    fn change_players(&mut self) {
        for game in self.games.clone() {
            if self.has_players && !self.net.machines[game].is_frozen && self.net.rng.random() {
                let timeout_s = self.net.rng.random_bool(0.7).then_some(PLAY_TIMEOUT_S);
                self.net.set_play(game, timeout_s);
                self.log.push(format!("{:.2}: {game} plays with {timeout_s:?}", self.net.now));
            }
        }
    }

    /// The rightful leader kicks or locks, or some game replays what it has overheard.
    fn moderate(&mut self) {
        let Some(Moderation { leader, .. }) = self.moderation else { return };
        let leader = leader.filter(|game| {
            !self.net.machines[*game].is_frozen && !self.net.machines[*game].view.is_reconnecting
        });
        let target = self.games[self.net.rng.random_range(0..self.games.len())];
        let id = self.net.machines[target].view.my_id.clone();
        let name = format!("Pilot {target}");
        let has_seat = |net: &Net, leader: usize| {
            net.machines[leader].view.member(&id).is_some_and(|it| it.peer.name == name)
        };
        let action = match (self.net.rng.random_range(0..8), leader) {
            (0..3, Some(leader))
                if leader != target
                    && self.can_spare(target)
                    && has_seat(&self.net, leader)
                    && self.reaches_server(leader) =>
            {
                self.net.ask(leader, kick(&id)).unwrap();
                self.net.run(0.3);
                // The way back to the leader may still be stalled from an earlier outage.
                let deadline = self.net.now + 8.0;
                while has_seat(&self.net, leader) && self.net.now < deadline {
                    self.net.run(0.1);
                }
                self.expect(!has_seat(&self.net, leader), "a kick had no effect");
                self.games.retain(|other| *other != target);
                self.moderation.iter_mut().for_each(|it| it.kicks.push((leader, target)));
                format!("{leader} kicks {target}")
            }
            (3, Some(leader)) if self.reaches_server(leader) => {
                self.net.ask(leader, Request::SetForZone(LobbySettings::lock(true))).unwrap();
                self.net.run(0.3);
                self.moderation.iter_mut().for_each(|it| _ = it.locker.get_or_insert(leader));
                format!("{leader} locks")
            }
            _ => {
                let intruder = self.net.rng.random_range(0..self.net.machines.len());
                let outcome = self.net.replay_secrets(intruder);
                self.expect(
                    outcome.is_ok(),
                    &format!("{intruder} got a seat with another's secret: {outcome:?}"),
                );
                self.moderation.iter_mut().for_each(|it| it.replayed += outcome.clone().unwrap_or(0));
                format!("{intruder} replays secrets")
            }
        };
        self.log.push(format!("{:.2}: {action}", self.net.now));
    }

    /// Whether what the game sends now takes effect at once. It finds out by setting a property of the zone.
    fn reaches_server(&mut self, leader: usize) -> bool {
        let version = |net: &Net, hosts: &[usize]| {
            let relays = hosts.iter().filter_map(|host| net.machines[*host].relay.as_ref());
            let tables = relays.flat_map(|(relay, _)| relay.stored().zones).flat_map(|zone| zone.tables);
            tables
                .flat_map(|table| table.entries)
                .filter(|entry| entry.key == "reached")
                .map(|entry| entry.value)
                .collect::<Vec<_>>()
        };
        let mark = number(self.net.rng.random());
        let is_sent = self.net.ask(leader, for_zone("reached", mark.clone())).is_ok();
        self.net.run(0.02);
        is_sent && version(&self.net, &self.hosts()).contains(&mark)
    }

    fn review_leader(&mut self) {
        let views = Vec::from_iter(self.games.iter().map(|game| &self.net.machines[*game].view));
        let is_together = |view: &&ZoneView| {
            !view.is_reconnecting && view.members == views[0].members && view.leader_id == views[0].leader_id
        };
        let are_all_together = views.iter().all(is_together) && self.hosts().len() == 1;
        let Some(Moderation { leader, .. }) = &mut self.moderation else { return };
        let leads = |game: &usize| self.games.contains(game) && self.net.machines[*game].view.is_leader();
        *leader =
            leader.filter(leads).or(self.games.iter().copied().find(leads).filter(|_| are_all_together));
    }

    /// A kick or a lock may be lost only with every game that knew of it, so it is checked while its leader is there.
    fn check_the_moderation(&mut self) {
        let Some(Moderation { kicks, locker, .. }) = &self.moderation else { return };
        let is_inside = |game: &usize| self.net.machines[*game].view.is_inside();
        for (leader, kicked) in kicks.iter().filter(|(leader, _)| is_inside(leader)) {
            self.expect(!is_inside(kicked), &format!("{kicked} is back after {leader}'s kick"));
        }
        let is_locked = |game: usize| self.net.machines[game].table("").settings().is_locked;
        self.expect(locker.filter(is_inside).is_none_or(is_locked), "the lock is lost");
        // A kicked game that never heard of it keeps its guests from those who know, until it goes.
        let uninformed = Vec::from_iter(kicks.iter().map(|it| it.1).filter(is_inside));
        for &game in &uninformed {
            self.net.with(game, |client, now| client.disconnect(now));
        }
        self.wait(if uninformed.is_empty() { 0.0 } else { REFUSED_S + PLUG_IN_S });
        self.leave_stranded_copy();
        let Some(Moderation { locker, .. }) = &self.moderation else { return };
        let is_locked = locker.is_some();
        // Whoever has no seat in the copy that stays is shut out by its lock.
        let is_shut_out =
            |game: &usize| self.net.machines[*game].signals(&["zone_error"]) == ["zone_error(ZONE_LOCKED)"];
        self.games.retain(|game| !is_locked || !is_shut_out(game));
    }

    /// After a kick or a lock, a copy doesn't believe a host who joined elsewhere, and so may stay apart.
    fn leave_stranded_copy(&mut self) {
        let (hosts, machines) = (self.hosts(), &self.net.machines);
        let is_stranded = |host: &&usize| {
            let zone = &machines[**host].relay.as_ref().unwrap().0.stored().zones[0].snapshot;
            let has_seat = |game: &usize| {
                zone.seats.iter().any(|seat| seat.peer.as_ref().unwrap().name == format!("Pilot {game}"))
            };
            !zone.addon_moderation.is_empty() && hosts.iter().any(|other| *other >= 4 && !has_seat(other))
        };
        let Some(&host) = hosts.iter().filter(|_| hosts.len() > 1).find(is_stranded) else { return };
        let is_there = |game: &mut usize| machines[*game].view.members == machines[host].view.members;
        for game in Vec::from_iter(self.games.extract_if(.., is_there)) {
            self.net.with(game, |client, now| client.disconnect(now));
        }
        self.moderation.iter_mut().for_each(|it| it.is_stranded = true);
        self.wait(REFUSED_S + PLUG_IN_S);
    }

    /// A zone needs one game that was in it from the start, and that the others can reach: two groups of
    /// strangers have no other way to meet.
    fn can_spare(&self, game: usize) -> bool {
        let founders = self.games.iter().filter(|other| **other != game && **other < 4);
        let founders = founders.filter(|other| self.walled != Some(**other));
        self.games.len() > 2 && founders.count() > 0
    }

    fn join(&mut self) -> String {
        let hosts = self.hosts();
        let Some(&host) = hosts.get(self.net.rng.random_range(0..hosts.len().max(1))) else {
            return "nobody can join".to_owned();
        };
        let game = add_game(&mut self.net, self.has_plug_in);
        self.net.machines[game].side = self.net.machines[host].side;
        self.net.connect(game, self.net.address_of(host), Some(ZoneRequest::Join(self.code.clone())));
        // Until its seat is kept, a newcomer is an ordinary client that may fail to get in.
        self.wait(if self.has_plug_in { 0.4 } else { 0.1 });
        if self.net.machines[game].view.is_inside() && !self.net.machines[game].view.is_reconnecting {
            self.games.push(game);
        } else {
            self.net.kill(game);
        }
        format!("{game} joins at {host}")
    }

    fn restart(&mut self, relay: usize) -> String {
        match self.disk.take() {
            Some(stored) => {
                self.net.start_relay(relay);
                self.net.with_relay(relay, |relay, now| relay.restore(now, stored).unwrap());
                "the relay starts".to_owned()
            }
            None => {
                self.disk = self.net.with_relay(relay, |relay, _| relay.stored());
                self.net.kill(relay);
                "the relay is killed".to_owned()
            }
        }
    }

    fn heal(&mut self) -> String {
        for (index, machine) in self.net.machines.iter_mut().enumerate() {
            (machine.side, machine.is_frozen) = (0, false);
            if machine.firewall == Firewall::Rejecting {
                machine.firewall = if self.walled == Some(index) { Firewall::Closed } else { Firewall::Off };
            }
        }
        "all links work".to_owned()
    }

    fn hosts(&self) -> Vec<usize> {
        let hosts_it = |index: &usize| {
            self.net.machines[*index].relay.as_ref().is_some_and(|(relay, _)| relay.totals().zones > 0)
        };
        (0..self.net.machines.len()).filter(hosts_it).collect()
    }

    fn wait(&mut self, seconds: f64) {
        let steps = (seconds / 0.1).ceil();
        for _ in 0..steps as usize {
            self.chatter.act(&mut self.net, &self.games);
            self.run_engines(true);
            self.net.run(seconds / steps);
            if self.moderation.is_some() {
                self.review_leader();
            }
            for game in self.games.iter().filter(|game| self.net.machines[**game].view.has_clock) {
                let clock = self.net.zone_time(*game);
                let last = self.last_clocks.insert(*game, clock);
                self.expect(last.is_none_or(|last| last < clock), "a clock ran backwards");
            }
        }
    }

    fn run_engines(&mut self, are_talking: bool) {
        let Some(engines) = &mut self.engines else { return };
        let outcome = self.games.iter().try_for_each(|game| {
            let choice = if are_talking { self.net.rng.random_range(0..400) } else { u32::MAX };
            engines.frame(&mut self.net, *game, |engine, peer| match choice {
                0 => engine.call_all(peer, RELIABLE, 30_000),
                1..50 => engine.call_all(peer, RELIABLE, 0),
                50..65 => engine.call_all(peer, 0, 0),
                65..80 => engine.synchronize(peer, 0..choice - 64, 100),
                _ => {}
            })
        });
        self.expect(outcome.is_ok(), &outcome.err().unwrap_or_default());
    }

    fn check_the_engines(&mut self) {
        for _ in 0..self.engines.as_ref().map_or(0, |_| 60) {
            self.run_engines(false);
            self.net.run(0.05);
        }
        let outcome = self.engines.as_ref().map_or(Ok(()), |engines| engines.check(&self.games));
        self.expect(outcome.is_ok(), &outcome.err().unwrap_or_default());
    }

    fn check_the_end(&self) {
        let hosts = self.hosts();
        self.expect(hosts.len() == 1, &format!("the hosts are {hosts:?}"));
        let zone = &self.net.machines[hosts[0]].relay.as_ref().unwrap().0.zones()[0];
        let names: BTreeSet<&str> = zone.members.iter().map(|member| member.peer.name.as_str()).collect();
        let ids: BTreeSet<&str> = zone.members.iter().map(|member| member.peer.id.as_str()).collect();
        self.expect(names.len() == zone.members.len() && ids.len() == names.len(), "a seat is doubled");

        let seats: Vec<_> = zone.members.iter().map(|member| (&member.peer, member.away)).collect();
        let views: Vec<_> = self.games.iter().map(|game| &self.net.machines[*game].view).collect();
        for (game, view) in self.games.iter().zip(&views) {
            self.expect(
                view.code == self.code && !view.is_reconnecting,
                &format!("{game} is not in the zone"),
            );
            let roster: Vec<_> = view.members.iter().map(|member| (&member.peer, member.away)).collect();
            self.expect(roster == seats, &format!("{game} has the roster {roster:?}, not {seats:?}"));
            self.expect(view.leader_id == zone.leader_id, &format!("{game} has another leader"));
            self.expect(view.queue == views[0].queue, &format!("{game} has another queue"));
            self.expect(view.is_hosting == (*game == hosts[0]), &format!("{game} is wrong about hosting"));
            let lead = self.net.zone_time(*game) - self.net.zone_time(self.games[0]);
            self.expect(view.has_clock && lead.abs() < 0.05, &format!("{game}'s clock is off by {lead} s"));
        }
        self.expect(views.iter().filter(|view| view.is_leader()).count() == 1, "there isn't one leader");
    }

    fn expect(&self, holds: bool, fault: &str) {
        let traces = || {
            self.net
                .machines
                .iter()
                .enumerate()
                .map(|(index, machine)| format!("{index}: {:.2?}", machine.trace))
        };
        let story = || self.log.iter().cloned().chain(traces()).collect::<Vec<_>>().join("\n");
        assert!(holds, "history {} at {:.2}: {fault}\n{}", self.seed, self.net.now, story());
    }
}

fn add_game(net: &mut Net, has_plug_in: bool) -> usize {
    let game = net.add_game();
    net.machines[game].overheard = Some(Default::default());
    if has_plug_in {
        net.machines[game].prefers_plug_in = net.rng.random();
        net.give_steam_address(game);
    }
    game
}

#[test]
fn every_history_settles_to_one_host_one_leader_and_one_seat_each() {
    play_histories(HISTORIES, false, |_| {});
}

#[test]
fn every_history_with_a_plug_in_transport_settles_too() {
    play_histories(PLUG_IN_HISTORIES, true, |_| {});
}

#[test]
fn in_every_history_godots_peers_see_no_silent_gap_and_end_up_connected() {
    play_histories(MULTIPLAYER_HISTORIES, false, |history| {
        let settings = deltaplan_rpc::Settings { connect_timeout_s: Some(30.0), ..Default::default() };
        history.engines = Some(Engines(Default::default(), settings))
    });
}

#[test]
fn every_history_in_which_leaders_are_waited_for_settles_too() {
    play_histories(PLAYED_HISTORIES, false, |history| history.has_players = true);
    play_histories(PLAYED_HISTORIES / 3, false, |history| {
        (history.has_players, history.engines) = (true, Some(Engines::default()));
    });
    play_histories(PLAYED_HISTORIES / 3, false, |history| {
        (history.has_players, history.moderation) = (true, Some(Moderation::default()));
    });
}

#[test]
fn in_every_history_kicks_and_locks_hold_and_old_secrets_get_no_seat() {
    for (count, has_plug_in) in [(MODERATED_HISTORIES, false), (MODERATED_HISTORIES / 5, true)] {
        let all =
            play_histories(count, has_plug_in, |history| history.moderation = Some(Moderation::default()));
        let sum = |of: fn(&Moderation) -> usize| all.iter().map(of).sum::<usize>();
        let (kicks, locks, replayed) =
            (sum(|it| it.kicks.len()), sum(|it| it.locker.iter().len()), sum(|it| it.replayed));
        println!("{kicks} kicks, {locks} locks and {replayed} replayed secrets in {} histories", all.len());
        assert_overall(
            kicks > all.len() / 2 && locks > all.len() / 4 && replayed > all.len(),
            "the histories are too tame",
        );
        let stranded = sum(|it| it.is_stranded.into());
        println!("{stranded} left a copy that stayed apart");
        assert_overall(stranded <= all.len() / 50, "too many copies stay apart");
    }
}

fn play_histories(count: u64, has_plug_in: bool, prepare: fn(&mut History)) -> Vec<Moderation> {
    let count = history_count(count);
    let moves = for_seeds(count, |seed| {
        let mut history = History::new(seed, has_plug_in);
        prepare(&mut history);
        for _ in 0..ACTIONS {
            history.change_players();
            history.disturb_udp();
            history.act();
            // Some fall into the middle of a takeover, and some come after a timeout.
            let longest = [0.1, 1.0, 9.0, 18.0][history.net.rng.random_range(0..4)];
            let pause = history.net.rng.random_range(0.0..longest);
            history.wait(pause);
            history.moderate();
        }
        if let (Some(relay), true) = (history.relay, history.disk.is_some()) {
            history.restart(relay);
        }
        history.heal();
        history.wait(SETTLE_S);
        history.wait(if history.has_players { PLAY_TIMEOUT_S } else { 0.0 });
        let is_host_walled = history.walled.is_some_and(|walled| history.hosts() == [walled]);
        history.wait(if is_host_walled { UNANSWERED_S } else { 0.0 });
        history.wait(if has_plug_in { PLUG_IN_S } else { 0.0 });
        history.wait(if history.moderation.is_some() { REFUSED_S } else { 0.0 });
        history.check_the_moderation();
        history.check_the_end();
        history.check_the_engines();
        history.net.run(1.0);
        let tally = history.chatter.check(&history.net, &history.games);
        history.expect(tally.is_ok(), tally.as_ref().err().map_or("", String::as_str));
        let moves = history.net.machines.iter().map(|machine| machine.signals(&["host("]).len()).max();
        ((moves.unwrap_or(0), tally.unwrap_or_default()), history.moderation)
    });
    let (moves, moderation): (Vec<_>, Vec<_>) = moves.into_iter().unzip();
    let (owed, excused) =
        moves.iter().fold((0, 0), |sum, (_, tally)| (sum.0 + tally.owed, sum.1 + tally.excused));
    println!("{owed} events were owed to a pilot, and {excused} of them ended with a lost seat");
    assert_overall(owed > 100 * moves.len() && excused < owed / 50, "too few events were checked");
    let moved = |times: usize| moves.iter().filter(|(moves, _)| *moves >= times).count();
    println!("of {count} zones, {} moved to another host, and {} more than once", moved(1), moved(2));
    assert_overall(moved(1) > moves.len() / 3 && moved(2) > moves.len() / 20, "the histories are too tame");
    moderation.into_iter().flatten().collect()
}
