//! Matches on workers: leases, the database's outages, tickets, and what a leader can no longer do.

use deltaplan_dispatch::{Event, Job};
use deltaplan_link::Refusal;
use deltaplan_matches::value::{Shape, Value};
use deltaplan_matches::{Playback, Reason, Report, replay_of, verify_replay};
use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{self, Packet, Phase, Status, request};
use deltaplan_protocol::value::Kind;
use deltaplan_zone::client::Request;
use prost::Message;
use serde_json::json;

use super::bank::{bank, bank_without, int};
use super::table::Table;

impl Table {
    fn ask_for_worker(&mut self, leader: usize, needs_ticket: bool) {
        let options = Value::dictionary([("mode", Value::text("duel"))]);
        self.with(leader, |it, now| it.open_on_worker(now, "bank", &options, needs_ticket)).unwrap();
    }

    pub fn show_ticket(&mut self, game: usize, id: &str, player: &str) {
        let ticket = format!("{id} {player} {}", self.net.machines[game].view.code);
        self.with(game, |it, now| it.set_ticket(now, &ticket)).unwrap();
    }

    /// The next refusal that this game hears of.
    pub fn refusal(&mut self, game: usize) -> Refusal {
        self.run_until(|table| !table.gamers[&game].others.is_empty());
        let Report::Fault(refusal) = self.gamer(game).others.remove(0) else { panic!("it is no refusal") };
        refusal
    }

    /// Starts a match for everyone.
    pub fn start_on_worker(&mut self, needs_ticket: bool) {
        let (games, leader) = (Vec::from_iter(self.gamers.keys().copied()), self.leader());
        self.ask_for_worker(leader, needs_ticket);
        for game in games {
            needs_ticket.then(|| {
                self.show_ticket(game, &format!("{game}@{}", self.net.now), &format!("player{game}"))
            });
            self.gamer(game).matches.set_ready(true);
        }
        self.run_until(|table| table.are_all(Phase::Running));
        self.run(1.0);
        self.gamers.values_mut().for_each(|gamer| gamer.phases.clear());
    }

    fn end_by(&mut self, game: usize) {
        self.send(game, "end", &[]);
        self.run_until(|table| table.are_all(Phase::Finished));
    }

    pub fn stored_reasons(&self) -> Vec<String> {
        let results = &self.backend.as_ref().unwrap().database.results;
        results
            .iter()
            .map(|it| {
                format!("{} {} {}", it.result["outcome"], it.result["reason"], it.unranked_reason)
                    .replace('"', "")
            })
            .collect()
    }

    fn is_drained(&self) -> bool {
        let now = self.net.machines[self.relay.unwrap()].local(self.net.now);
        self.backend.as_ref().unwrap().processes[0].worker.is_drained(now)
    }

    pub fn restart_server(&mut self) {
        let (relay, stored) = (self.relay.unwrap(), self.net.stored(self.relay.unwrap()));
        self.restart_relay(relay, stored);
    }
}

fn playing<const COUNT: usize>(workers: usize, needs_ticket: bool) -> (Table, [usize; COUNT]) {
    let (mut table, games) = Table::with_workers(1, workers, &[]);
    table.start_on_worker(needs_ticket);
    (table, games)
}

#[test]
fn a_ticketed_match_is_ranked_and_no_player_hears_anothers_secret_before_the_end() {
    let (mut table, [ann, bob]) = playing(1, true);
    table.save(ann, "buy", &[30]);
    assert!(table.gamers[&bob].shown.location.is_on_worker);
    let secret = Value::Int(table.gamers[&bob].list("secrets")[0]).to_bytes();
    let has_heard = |table: &Table, game| {
        table.gamers[&game].heard.iter().any(|(_, part)| part.windows(secret.len()).any(|it| it == secret))
    };
    assert!(has_heard(&table, bob) && !has_heard(&table, ann));
    table.end_by(bob);

    let (fetched, backend) = (table.replay(ann), table.backend.as_ref().unwrap());
    assert_eq!(fetched, replay_of(&backend.database.matches.values().next().unwrap().journal));
    let replayed = verify_replay(table.gamers[&ann].matches.library(), &fetched).unwrap();
    let record = json!(backend.database.results);
    assert_eq!(
        (&record[0]["is_ranked"], &record[0]["mode"], &record[0]["team_size"]),
        (&json!(true), &json!("duel"), &json!(2))
    );
    assert_eq!((&record[0]["result"]["hash"], &record[1]), (&json!(replayed.hash), &json!(null)));
    let winner = json!({"player_id": format!("player{bob}"), "name": format!("Pilot {bob}"), "presence": "present", "place": 1, "score": 0.0, "rating": null, "rating_change": null});
    assert_eq!(record[0]["players"][1], winner);
}

#[test]
fn opening_says_why_there_is_no_worker() {
    let (mut plain, [leader]) = Table::gather(1, true, &[]);
    let refusal = plain
        .with(leader, |it, now| it.open_on_worker(now, "bank", &Value::dictionary([]), false))
        .unwrap_err();
    assert_eq!(
        (refusal.code, &*refusal.text),
        (Reason::NO_WORKER, "the zone's server has no workers, or is deltaplan-server 0.2.0 or older")
    );

    let (mut table, [leader]) = Table::with_workers(1, 0, &[]);
    let expect = |table: &mut Table, text: &str| {
        table.run(0.5);
        table.ask_for_worker(leader, false);
        assert_eq!(table.refusal(leader), Refusal::new(Reason::NO_WORKER, text));
    };
    expect(&mut table, "no worker is connected to the server");
    table.backend.as_mut().unwrap().add_worker(&mut table.net, &bank(&[("version", 2)], 100), 4);
    expect(&mut table, r#"no worker takes version "1" of the rules "bank", only ["2"]"#);
    table.backend.as_mut().unwrap().add_worker(&mut table.net, &table.book, 1);
    let neighbour = table.open_other_zone();
    table.ask_for_worker(neighbour, false);
    expect(&mut table, r#"every worker for the rules "bank" is full: try again later"#);
    // A lobby may be replaced on a worker that it fills.
    table.ask_for_worker(neighbour, true);
    table.run_until(|table| table.gamers[&neighbour].shown.status.needs_ticket);
}

#[test]
fn a_worker_that_dies_or_freezes_loses_its_match_within_five_seconds_and_changes_nothing_later() {
    for is_killed in [true, false] {
        let (mut table, [ann, bob]) = playing(1, false);
        table.save(ann, "tag", &[1]);
        table.run(3.0);
        let (backend, tick) = (table.backend.as_mut().unwrap(), table.gamers[&ann].shown.tick);
        backend.add_worker(&mut table.net, &table.book, 4);
        if is_killed {
            backend.kill_worker(&table.net, 0)
        } else {
            backend.processes[0].is_frozen = true
        }
        let under_way = table.send(bob, "tag", &[2]);
        let took_s = table.run_until(|table| {
            table.gamers.values().all(|it| it.phases == [Phase::Recovering, Phase::Running])
        });
        assert!(took_s < if is_killed { 0.5 } else { 3.0 }, "{took_s}");
        assert!(table.gamers[&ann].shown.tick >= tick && table.gamers[&ann].shown.status.epoch == 2);
        table.backend().processes[0].is_frozen = false;
        table.run_until(|table| table.gamers[&bob].saved.contains(&under_way));
        table.end_by(ann);
        assert_eq!(
            (table.gamers[&bob].list("tags"), table.stored_reasons()),
            (vec![1, 2], vec!["finished  no_tickets".to_owned()])
        );
        assert_eq!(table.gamers[&bob].presences(), "");
    }
}

#[test]
fn a_match_that_kills_two_workers_is_aborted_and_its_neighbour_goes_on() {
    let (mut table, [killer]) = playing(1, false);
    let neighbour = table.open_other_zone();
    table.ask_for_worker(neighbour, false);
    table.gamer(neighbour).matches.set_ready(true);
    table.run_until(|table| table.are_all(Phase::Running));
    table.backend().respawns_with = Some(table.book.clone());
    table.save(killer, "tag", &[7]);
    // The game doesn't send it again by itself.
    assert_eq!(table.command(killer, "crash", &[]).reason, Reason::AUTHORITY_LOST);
    table.run(5.0);
    assert_eq!(table.command(killer, "crash", &[]).reason, Reason::NO_ANSWER);
    table.save(neighbour, "end", &[]);
    table.run(10.0);
    assert_eq!(table.stored_reasons(), ["aborted RULES_CRASHED aborted", "finished  no_tickets"]);
    assert_eq!(
        (table.gamers[&killer].outcomes(), table.gamers[&killer].shown.phase),
        (vec!["aborted"], Phase::Aborted)
    );
    assert_eq!(table.backend().events.iter().filter(|it| matches!(it, Event::WorkerLost { .. })).count(), 2);
    let journals =
        Vec::from_iter(table.backend().database.matches.values().map(|row| replay_of(&row.journal)));
    let library = table.gamers[&killer].matches.library();
    let tags = |file: &Vec<u8>| verify_replay(library, file).unwrap().state.get("tags").cloned().unwrap();
    // No checkpoint follows the command in the journal of the match that the server has ended.
    assert!(Vec::from_iter(journals.iter().map(tags)).contains(&Value::array([Value::Int(7)])));
}

#[test]
fn while_the_database_is_down_play_goes_on_and_nothing_is_saved_or_announced_however_long_it_lasts() {
    let (mut table, [ann, bob]) = playing(1, false);
    table.backend().is_database_down = true;
    assert_eq!(table.command(ann, "tag", &[1]).reason, "");
    assert!(table.run_until(|table| table.gamers.values().all(|it| it.shown.location.is_storage_down)) < 2.5);
    assert_eq!(table.command(bob, "end", &[]).reason, "");
    table.run(150.0);
    table.restart_server();
    table.run(150.0);
    assert!(
        table.are_all(Phase::Recovering)
            && table.gamers.values().all(|it| it.saved.is_empty() && it.results.is_empty())
    );
    table.show_ticket(ann, "1", "ann");
    assert_eq!(table.refusal(ann).code, Reason::STORAGE_DOWN);
    table.backend().is_database_down = false;
    table.run_until(|table| {
        table.are_all(Phase::Finished) && table.gamers.values().all(|it| !it.shown.location.is_storage_down)
    });
    assert_eq!((table.stored_reasons().len(), table.gamers[&bob].saved.len()), (1, 1));
}

#[test]
fn with_no_worker_the_server_alone_ends_the_match_and_tells_a_result_that_was_saved() {
    for is_finished in [false, true] {
        let (mut table, [ann, bob]) = playing(1, false);
        if is_finished {
            table.send(ann, "end", &[]);
            table.run_until(|table| !table.backend.as_ref().unwrap().dispatcher.is_all_saved());
        }
        table.backend.as_mut().unwrap().kill_worker(&table.net, 0);
        let took_s = table.run_until(|table| table.gamers.values().all(|it| !it.results.is_empty()));
        assert!(if is_finished { 5.0..7.5 } else { 120.0..122.5 }.contains(&took_s), "{took_s}");
        table.backend.as_mut().unwrap().add_worker(&mut table.net, &table.book, 4);
        table.run(10.0);
        assert_eq!(
            table.stored_reasons(),
            [if is_finished { "finished  no_tickets" } else { "aborted NO_WORKER aborted" }]
        );
        assert!(
            table.gamers[&ann].results == table.gamers[&bob].results && table.gamers[&bob].results.len() == 1
        );
        assert_eq!(table.gamers[&bob].shown.status.slot, Some(1));
    }
}

#[test]
fn the_leader_can_neither_abort_nor_kick_and_its_loss_is_only_an_absence() {
    let (mut table, [ann, bob]) = playing(1, true);
    let spectator = table.join();
    table.run(2.0);
    table.with(ann, |it, now| it.abort(now)).unwrap();
    assert_eq!(table.refusal(ann).code, Reason::MATCH_RUNNING);
    for game in [bob, spectator] {
        let id = table.net.machines[game].view.my_id.clone();
        table
            .net
            .with(ann, |client, now| client.request(now, Request::Kick { id, reason: String::new() }))
            .unwrap();
    }
    table.run(1.0);
    assert_eq!(table.net.machines[ann].signals(&["refused"]), ["refused(MATCH_RUNNING)"]);
    assert!(table.net.machines[bob].view.is_inside() && !table.net.machines[spectator].view.is_inside());

    table.kill(ann);
    table.save(bob, "tag", &[1]);
    table.run(100.0);
    assert_eq!(
        (table.gamers[&bob].presences(), &table.gamers[&bob].phases[..]),
        ("0 away, 0 timed_out, ", &[][..])
    );
    table.save(bob, "end", &[]);
    assert_eq!(table.stored_reasons(), ["finished  "]);
}

#[test]
fn playback_shows_the_views_that_a_player_had_between_checkpoints_too() {
    let (mut table, [ann, bob]) = playing(1, false);
    let mut seen = Vec::new();
    for number in 0..12 {
        table.save(bob, "lend", &[40 + number]);
        table.run(1.7);
        seen.push(table.gamers[&ann].shown.clone());
    }
    table.end_by(bob);
    let file = table.replay(ann);
    let mut playback = Playback::open(table.gamers[&ann].matches.library(), &file).unwrap();
    for shown in seen.iter().chain(seen.iter().rev()) {
        playback.seek((shown.time_s * f64::from(playback.info().tick_rate)).round() as u64);
        assert_eq!(playback.view(0).as_ref(), Some(&shown.view), "at {} s", shown.time_s);
    }
}

#[test]
fn whoever_quits_a_ranked_match_comes_last_unless_the_rules_excuse_them() {
    for (leaves, excused, place) in [(true, 1, 2), (false, 1, 2), (false, 0, 1)] {
        let (mut table, [ann, bob]) = playing(1, true);
        if leaves {
            table.net.with(ann, |client, now| client.disconnect(now));
        }
        table.kill(ann);
        table.run(100.0);
        // The rules give both the first place.
        table.save(bob, "excuse", &[excused]);
        assert_eq!(table.stored_reasons(), ["finished  "]);
        let record = &table.backend().database.results[0];
        let placings = record.players.iter().map(|it| (it.presence, it.place));
        let presence = if leaves { "left" } else { "timed_out" };
        assert_eq!(Vec::from_iter(placings), [(presence, Some(place)), ("present", Some(1))]);
    }
}

#[test]
fn kills_from_outside_in_the_middle_of_ticks_abort_no_match() {
    let (mut table, [ann]) = playing(1, false);
    table.backend().respawns_with = Some(table.book.clone());
    for kill in 0..24 {
        table.backend().kills_next_turn = true;
        table.run(if kill % 8 == 7 { 301.0 } else { 2.0 });
    }
    table.save(ann, "end", &[]);
    assert_eq!(table.backend().events.iter().filter(|it| matches!(it, Event::Blamed { .. })).count(), 24);
    assert_eq!(table.stored_reasons(), ["finished  no_tickets"]);
}

#[test]
fn a_player_who_had_yet_to_hear_the_end_hears_it_when_the_next_lobby_opens() {
    let (mut table, [ann, bob]) = playing(1, false);
    // Its large view is still on its way when the match ends.
    table.send(bob, "pad", &[20_000]);
    table.command(ann, "end", &[]);
    table.run_until(|table| table.gamers[&ann].shown.phase == Phase::Finished);
    table.ask_for_worker(ann, false);
    table.run(3.0);
    assert_eq!(table.gamer(bob).phases, [Phase::Finished, Phase::Lobby]);
    assert_eq!(table.gamers[&bob].results, table.gamers[&ann].results);
}

#[test]
fn a_ticket_is_used_once_and_a_player_holds_one_slot_also_across_a_restart() {
    let (mut table, [ann, bob, eve]) = Table::with_workers(1, 1, &[("ready_timeout_s", 5)]);
    table.show_ticket(ann, "1", "ann");
    table.show_ticket(bob, "2", "bob");
    table.ask_for_worker(ann, true);
    table.run(1.0);
    table.restart_server();
    for (id, player, reason) in [("1", "eve", Reason::TICKET_REUSED), ("3", "ann", Reason::TICKET_IN_USE)] {
        table.show_ticket(eve, id, player);
        assert_eq!(table.refusal(eve).code, reason);
    }
    table.with(eve, |it, now| it.set_ticket(now, "4 eve 0000")).unwrap();
    assert_eq!(table.refusal(eve).code, Reason::TICKET_FOREIGN);
    table.show_ticket(bob, "5", "eve");
    assert_eq!(table.refusal(bob).code, Reason::TICKET_IN_USE);
    [ann, bob, eve].into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    table.run_until(|table| table.are_all(Phase::Running));
    assert_eq!([ann, bob, eve].map(|game| table.gamers[&game].shown.status.slot), [Some(0), Some(1), None]);

    // A game that has lost its seat's token and its key gets the slot back with a new ticket.
    table.kill(bob);
    table.restart(bob, None);
    table.run_until(|table| table.gamers[&bob].shown.phase == Phase::Running);
    assert_eq!(table.gamers[&bob].shown.status.slot, None);
    table.show_ticket(bob, "6", "bob");
    table.run_until(|table| table.gamers[&bob].shown.status.slot == Some(1));
    table.end_by(bob);
    assert_eq!(table.stored_reasons(), ["finished  "]);
}

#[test]
fn a_zone_goes_from_a_worker_to_its_leader_and_back() {
    let (mut table, [ann, bob]) = playing(1, false);
    table.end_by(ann);
    table.open(ann);
    table.run_until(|table| table.are_all(Phase::Lobby) && !table.gamers[&bob].shown.location.is_on_worker);
    [ann, bob].into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    table.run_until(|table| table.are_all(Phase::Running));
    table.save(bob, "tag", &[1]);
    table.restart_server();
    table.run(10.0);
    table.end_by(bob);
    table.ask_for_worker(ann, false);
    table.run_until(|table| table.are_all(Phase::Lobby));
    table.with(ann, |it, now| it.abort(now)).unwrap();
    table.run_until(|table| table.are_all(Phase::Aborted));
    table.start_on_worker(false);
    table.end_by(bob);
    assert_eq!(
        (table.gamers[&bob].outcomes(), table.gamers[&bob].shown.status.number),
        (vec!["finished", "finished", "aborted", "finished"], 4)
    );
    assert_eq!((table.stored_reasons().len(), table.backend().database.matches.len()), (2, 2));
}

#[test]
fn a_draining_worker_finishes_its_match_and_hands_its_lobby_on() {
    let (mut table, [ann]) = playing(1, false);
    let neighbour = table.open_other_zone();
    table.ask_for_worker(neighbour, false);
    table.run(1.0);
    table.backend.as_mut().unwrap().add_worker(&mut table.net, &table.book, 4);
    table.backend().processes[0].worker.drain();
    table.run(30.0);
    assert_eq!(
        ([ann, neighbour].map(|game| table.gamers[&game].shown.status.epoch), table.is_drained()),
        ([1, 2], false)
    );
    table.save(ann, "end", &[]);
    assert!((4.5..5.5).contains(&table.run_until(Table::is_drained)));

    table.run(1800.0);
    assert_eq!(table.gamers[&neighbour].results[0].get("reason"), Some(&Value::text(Reason::LOBBY_EXPIRED)));
}

#[test]
fn a_draining_worker_waits_for_a_server_that_restarts_and_takes_its_match_back() {
    let (mut table, [ann]) = playing(1, false);
    table.backend().processes[0].worker.drain();
    table.restart_server();
    table.run_until(|table| {
        assert!(!table.is_drained());
        table.gamers[&ann].shown.status.epoch > 1
    });
    table.save(ann, "end", &[]);
    assert!(table.run_until(Table::is_drained) < 6.0);
}

#[test]
fn after_a_restart_any_worker_goes_on_at_the_tick_that_the_players_saw() {
    let (mut table, [ann]) = playing(1, false);
    table.run(3.0);
    let tick = table.gamers[&ann].shown.tick;
    table.backend.as_mut().unwrap().add_worker(&mut table.net, &table.book, 9);
    table.restart_server();
    table.run_until(|table| table.gamers[&ann].shown.status.epoch > 1);
    assert!(
        table.gamers[&ann].shown.tick >= tick
            && table.gamers[&ann].phases == [Phase::Recovering, Phase::Running]
    );
}

#[test]
fn a_match_that_has_lost_its_worker_takes_a_lobbys_place() {
    let (mut table, [ann]) = Table::with_workers(1, 0, &[]);
    for _ in 0..2 {
        table.backend.as_mut().unwrap().add_worker(&mut table.net, &table.book, 1);
    }
    table.run(0.1);
    table.start_on_worker(false);
    let idler = table.open_other_zone();
    table.ask_for_worker(idler, false);
    table.run(1.0);
    let backend = table.backend.as_mut().unwrap();
    backend.kill_worker(&table.net, 0);
    table.save(ann, "end", &[]);
    assert_eq!((table.gamers[&ann].shown.status.epoch, table.stored_reasons().len()), (2, 1));
    // A match that has ended takes no room.
    table.run_until(|table| table.gamers[&idler].shown.status.epoch == 2);
}

#[test]
fn a_kick_that_was_refused_is_forgotten_and_works_after_the_match() {
    let (mut table, [ann, bob]) = playing(1, false);
    let kick = Request::Kick { id: table.net.machines[bob].view.my_id.clone(), reason: String::new() };
    table.net.with(ann, |client, now| client.request(now, kick.clone())).unwrap();
    table.run(1.0);
    table.end_by(ann);
    table.restart_server();
    table.run(5.0);
    assert!(table.net.machines[bob].view.is_inside());
    table.net.with(ann, |client, now| client.request(now, kick)).unwrap();
    table.run_until(|table| !table.net.machines[bob].view.is_inside());
}

#[test]
fn a_flood_of_requests_is_cut_short_and_a_guest_opens_nothing() {
    let (mut table, [ann, eve]) = playing(1, false);
    table.end_by(ann);
    for nonce in 1..=1000 {
        table.speak(
            eve,
            "server",
            nonce,
            Body::Request(matches::Request { body: Some(request::Body::Dismissal(true)) }),
        );
    }
    table.run(1.0);
    let code = |event: &Event| if let Event::Refused { code, .. } = event { Some(*code) } else { None };
    let mut codes: Vec<_> = table.backend().events.iter().filter_map(code).collect();
    assert!(codes.len() < 40);
    codes.dedup();
    assert_eq!(codes, [Refusal::NOT_LEADER, Refusal::TOO_FAST]);
    assert!(table.gamers[&ann].shown.location.is_on_worker);
}

#[test]
fn a_leader_cannot_pose_as_the_worker() {
    let (mut table, [ann, bob]) = playing(1, false);
    let nonce = Packet::decode(&table.gamers[&bob].sent.last().unwrap()[..]).unwrap().nonce;
    let status = Status { phase: Phase::Aborted.into(), ..(*table.gamers[&bob].shown.status).clone() };
    for body in
        [Body::WorkerStatus(Default::default()), Body::Beacon(Default::default()), Body::Status(status)]
    {
        table.speak(ann, "", nonce, body);
    }
    table.run(2.0);
    assert!(table.gamers[&bob].phases.is_empty() && table.gamers[&bob].shown.location.is_on_worker);
}

#[test]
fn a_match_whose_zone_has_gone_ends_abandoned() {
    for is_server_lost in [false, true] {
        let (mut table, games) = playing::<2>(1, false);
        games.into_iter().for_each(|game| drop(table.kill(game)));
        if is_server_lost {
            table.restart_relay(table.relay.unwrap(), Default::default());
            table.backend().database.matches.values_mut().for_each(|row| row.is_lost = true);
        }
        table.run(100.0);
        assert_eq!(table.stored_reasons(), ["abandoned  aborted"]);
        let totals = table.backend().dispatcher.totals(0.0);
        assert_eq!((totals.running, totals.waiting), (0, 0));
    }
}

#[test]
fn a_server_that_has_lost_a_match_to_another_saves_nothing_and_takes_it_back_only_when_that_is_lost() {
    let (mut table, [ann]) = playing(1, false);
    table
        .backend()
        .database
        .matches
        .values_mut()
        .for_each(|row| (row.server, row.epoch) = (99, row.epoch + 1));
    let id = table.send(ann, "end", &[]);
    table.run(150.0);
    assert!(
        table.are_all(Phase::Recovering)
            && table.gamers[&ann].saved.is_empty()
            && table.stored_reasons().is_empty()
    );
    assert!(table.backend().events.iter().any(|event| matches!(event, Event::StaleWrite)));
    table.backend().database.matches.values_mut().for_each(|row| row.is_lost = true);
    table.run_until(|table| table.gamers[&ann].saved.contains(&id));
    assert_eq!(table.stored_reasons(), ["finished  no_tickets"]);
}

#[test]
fn a_kick_waits_for_a_restarted_servers_slow_database_to_say_who_plays() {
    let (mut table, [ann, bob]) = playing(1, false);
    let spectator = table.join();
    table.run(1.0);
    table.backend().is_database_down = true;
    table.restart_server();
    table.run(3.0);
    for game in [bob, spectator] {
        let id = table.net.machines[game].view.my_id.clone();
        table.net.ask(ann, Request::Kick { id, reason: String::new() }).unwrap();
    }
    table.run(3.0);
    assert_eq!(table.net.machines[ann].ids().len(), 3);
    table.backend().is_database_down = false;
    table.run(3.0);
    assert_eq!(table.net.machines[ann].signals(&["refused", "peer_left"]).len(), 2);
    assert_eq!([bob, spectator].map(|game| table.net.machines[game].view.is_inside()), [true, false]);
}

#[test]
fn a_result_that_the_database_refuses_holds_up_no_other_and_is_saved_once_it_is_taken() {
    let (mut table, [ann, _]) = playing(1, false);
    table.backend().database.refuses =
        Some(|job| matches!(job, Job::Write { result: Some(record), .. } if record.players.len() == 2));
    table.send(ann, "end", &[]);
    let neighbour = table.open_other_zone();
    table.ask_for_worker(neighbour, false);
    table.gamer(neighbour).matches.set_ready(true);
    table.run_until(|table| table.gamers[&neighbour].shown.status.phase() == Phase::Running);
    table.save(neighbour, "end", &[]);
    table.run(200.0);
    assert_eq!(table.stored_reasons(), ["finished  no_tickets"]);
    assert_eq!(
        [ann, neighbour].map(|game| table.gamers[&game].shown.location.is_storage_down),
        [true, false]
    );

    // With its players gone, the match gives its worker's room back and keeps its result.
    for game in Vec::from_iter(table.gamers.keys().copied()) {
        table.net.with(game, |client, now| client.disconnect(now));
    }
    table.run(5.0);
    let totals = table.backend().dispatcher.totals(0.0);
    assert_eq!((totals.running, totals.set_aside), (0, 1));
    table.backend().database.refuses = None;
    table.run(3.0);
    assert_eq!(table.stored_reasons(), ["finished  no_tickets"; 2]);
    assert_eq!(table.backend().dispatcher.totals(0.0).set_aside, 0);
}

#[test]
fn one_address_gets_a_quarter_of_the_workers_room() {
    let (mut table, [ann]) = Table::with_workers(1, 2, &[]);
    let leaders = [(); 3].map(|()| {
        let game = table.net.add_game();
        table.net.machines[game].public_ip = Some([203, 0, 113, 1].into());
        table.net.create_with(game, table.relay, json!({}));
        table.seat(game);
        table.run(0.5);
        table.ask_for_worker(game, false);
        table.run(0.5);
        game
    });
    let text = "max-worker-share: the server allows 2 lobbies and matches from one address";
    assert_eq!(table.refusal(leaders[2]), Refusal::new(Reason::NO_WORKER, text));
    for game in [ann, leaders[0]] {
        table.ask_for_worker(game, true);
        table.run_until(|table| table.gamers[&game].shown.status.needs_ticket);
    }

    // A lobby stays in its opener's share when its zone passes to another address.
    table.net.machines[leaders[1]].public_ip = Some([203, 0, 113, 2].into());
    table.net.set_cut(leaders[1], true);
    table.run(6.0);
    table.net.set_cut(leaders[1], false);
    table.run_until(|table| !table.net.machines[leaders[1]].view.is_reconnecting);
    table.ask_for_worker(leaders[2], false);
    table.run(0.5);
    assert_eq!(table.refusal(leaders[2]), Refusal::new(Reason::NO_WORKER, text));
}

#[test]
fn options_with_dictionaries_as_keys_cost_a_result_no_more_than_their_size() {
    let (mut table, [ann]) = Table::with_workers(1, 1, &[]);
    let nest = |key, _| Value::container(Shape::Dictionary(Kind::Nil, Kind::Nil), vec![key, Value::Int(1)]);
    let options = (0..30).fold(Value::dictionary([("a", Value::Int(1))]), nest);
    table.with(ann, |it, now| it.open_on_worker(now, "bank", &options, false)).unwrap();
    table.gamer(ann).matches.set_ready(true);
    table.run_until(|table| table.are_all(Phase::Running));
    table.end_by(ann);
    let stored = table.backend().database.results[0].options.to_string();
    assert!(stored.len() < 300 && stored.contains(r#"[[{\"a\":1},1]]"#), "{stored}");
}

#[test]
fn rules_with_no_tick_get_a_third_of_the_turns_and_their_commands_and_timers_come_at_the_same_ticks() {
    let [(ticking_turns, ticking), (idle_turns, idle)] = ["", "_tick"].map(|lacking| {
        let (mut table, [ann, _]) = Table::with_rules(1, bank_without(lacking, Vec::new(), 100, 0), 1);
        table.start_on_worker(false);
        let turns = |table: &mut Table| std::mem::take(&mut table.backend().turns);
        turns(&mut table);
        table.run(10.0);
        let quiet_turns = turns(&mut table).len();
        let lend = |count: i64| {
            table.run(0.01 * count as f64);
            let (sent_at, tick) = (table.net.now, table.command(ann, "lend", &[count]).tick);
            table.run_until(|table| int(&table.gamers[&ann].shown.view, "purse") == 100 + 5 * count);
            let turns = turns(&mut table);
            assert!(turns.contains(&(tick + count as u64)), "{count} ticks after {tick} is not in {turns:?}");
            tick as f64 - sent_at * 30.0
        };
        (quiet_turns, Vec::from_iter((1..20).map(lend)))
    });
    assert!(ticking_turns >= 300 && idle_turns <= 110, "{idle_turns} turns against {ticking_turns}");
    // A command's tick is a fixed time after it was sent, to within a frame and a tick.
    let spread = |offsets: &[f64]| {
        offsets.iter().flat_map(|one| offsets.iter().map(move |other| one - other)).fold(0.0, f64::max)
    };
    assert!(spread(&idle) < 1.6 && spread(&ticking) < 1.6, "{idle:?} against {ticking:?}");
}
