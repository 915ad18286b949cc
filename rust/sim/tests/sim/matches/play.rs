//! A match with no faults: the lobby, commands, views and the end.

use deltaplan_matches::value::{Value, decode};
use deltaplan_matches::{Matches, Report};
use deltaplan_protocol::matches::Phase;

use super::bank::{bank, int, ints, list};
use super::table::{FRAME_S, Table};
use crate::machine::Uplink;

#[test]
fn a_zone_plays_one_match_after_another() {
    for has_relay in [false, true] {
        let (mut table, games @ [leader, _, last]) = Table::gather(1, has_relay, &[]);
        for round in 1..=3 {
            table.open(leader);
            table.run_until(|table| table.are_all(Phase::Lobby));
            assert_eq!(int(&decode(&table.gamer(last).shown.status.options).unwrap(), "map"), 7);
            for game in games {
                table.run(1.0);
                assert!(table.are_all(Phase::Lobby), "it began before all were ready");
                table.gamer(game).matches.set_ready(true);
            }
            assert!(table.run_until(|table| table.are_all(Phase::Running)) < 0.5);
            assert_eq!(
                table.with(leader, |it, now| it.open(now, "bank", &ints([]))).unwrap_err().code,
                "MATCH_RUNNING"
            );
            assert_eq!(table.command(last, "end", &[]).reason, "");
            assert!(table.run_until(|table| table.are_all(Phase::Finished)) < 0.5);
            for (slot, gamer) in (0..).zip(table.gamers.values()) {
                assert_eq!((gamer.shown.status.slot, gamer.results.len()), (Some(slot), round));
                assert_eq!(gamer.results, table.gamers[&leader].results);
                assert_eq!(list(&gamer.results[round - 1], "places"), [2, 2, 1]);
            }
        }
        let round = [Phase::Lobby, Phase::Loading, Phase::Running, Phase::Finished];
        assert_eq!(table.gamer(last).phases, round.repeat(3));
    }
}

#[test]
fn of_two_commands_for_one_cell_or_purse_one_wins_and_the_other_costs_nothing() {
    let (mut table, [_, one, other]) = Table::playing(1, true, &[]);
    for (name, number, reason) in [("claim", 4, "TAKEN"), ("buy", 70, "NO_MONEY")] {
        let sent = [one, other].map(|game| (game, table.send(game, name, &[number])));
        let mut reasons = sent.map(|(game, id)| table.answer(game, id).reason);
        reasons.sort();
        assert_eq!(reasons, ["", reason]);
    }
    let crash = table.command(one, "crash", &[]);
    assert!(
        crash.reason == "SCRIPT_ERROR"
            && crash.text.contains("\"crash\"")
            && crash.text.contains("bank.gd:7")
    );
    table.run(0.3);
    assert!(
        table.gamers.values().all(|gamer| (int(&gamer.shown.view, "purse"), gamer.shown.revision) == (30, 2))
    );
}

#[test]
fn commands_that_come_too_fast_are_refused_at_once_and_never_answered_late() {
    let (mut table, [_, game]) = Table::playing(1, true, &[]);
    let mut codes = Vec::new();
    for number in 0..900 {
        let sent = table.with(game, |matches, now| matches.command(now, "tag", &ints([number]), None));
        codes.extend(sent.err().map(|refusal| refusal.code));
        table.run(1.0 / 30.0);
    }
    assert!(codes.len() > 50 && codes.iter().all(|code| *code == "TOO_FAST"), "{codes:?}");
    table.run(0.5);
    assert_eq!(table.gamer(game).shown.revision, 900 - codes.len() as u64);
    // A game that awaits each answer is never refused, although its budget is used up.
    (0..200).for_each(|number| assert_eq!(table.command(game, "tag", &[number]).reason, ""));
}

#[test]
fn the_layer_rejects_what_the_rules_must_not_see() {
    let (mut table, [_, game]) = Table::playing(1, false, &[]);
    for (name, arguments, revision, reason) in [
        ("tag", ints([1]), Some(0), ""),
        ("tag", ints([2]), Some(0), "STALE_REVISION"),
        ("tag", Value::array([Value::Float(3.7)]), None, "BAD_ARGUMENTS"),
        ("tag", ints([]), None, "BAD_ARGUMENTS"),
        ("tag", ints([0, 4]), None, "BAD_ARGUMENTS"),
        ("repay", ints([5]), None, "UNKNOWN_COMMAND"),
    ] {
        let id = table.with(game, |it, now| it.command(now, name, &arguments, revision)).unwrap();
        assert_eq!(table.answer(game, id).reason, reason);
    }
    assert_eq!(table.gamer(game).list("tags"), [1]);
}

#[test]
fn an_answer_takes_the_round_trip_and_comes_after_its_view() {
    let (mut table, [_, game]) = Table::playing(1, false, &[]);
    table.net.machines[game].uplink = Uplink { round_trip_s: 0.15, jitter_s: 0.0 };
    for tag in 0..20 {
        let id = table.send(game, "tag", &[tag]);
        // Each of the two games looks once in a frame, and the first frame sends it.
        assert!(
            table.run_until(|table| table.gamers[&game].answers.contains_key(&id)) <= 0.15 + 3.0 * FRAME_S
        );
        assert_eq!(table.gamer(game).list("tags").last(), Some(&tag));
    }
}

#[test]
fn a_burst_of_commands_is_paced_and_keeps_its_order() {
    let (mut table, [_, _, game]) = Table::playing(1, true, &[]);
    let mut count = 0;
    table.net.machines[game].up.bytes = 0;
    for _ in 0..300 {
        while table.with(game, |it, now| it.command(now, "tag", &ints([count]), None)).is_ok() {
            count += 1;
        }
        table.run(0.2);
    }
    let rate = table.net.machines[game].up.bytes / 60;
    table.run(5.0);
    assert_eq!(table.gamer(game).list("tags"), (0..count).collect::<Vec<_>>());
    assert!(count > 1300 && rate <= 5000, "{count} commands in a minute, and {rate} bytes a second");
}

#[test]
fn timers_run_at_their_tick_and_notices_reach_their_slots() {
    let (mut table, [first, second, third]) = Table::playing(1, false, &[]);
    let lent_at = table.command(second, "lend", &[60]).tick;
    table.command(second, "cheer", &[2]);
    table.run_until(|table| int(&table.gamers[&first].shown.view, "purse") == 105);
    assert!((60..=64).contains(&(table.gamer(first).shown.tick - lent_at)));
    assert_eq!(
        table.gamer(third).others,
        [Report::Notified { name: "cheer".to_owned(), data: Value::Int(1) }]
    );
    assert!(table.gamers[&first].others.is_empty() && table.gamers[&second].others.is_empty());
}

#[test]
fn a_slow_reader_gets_fewer_views_and_holds_up_nobody() {
    let (mut table, [leader, _, quick, slow]) = Table::playing(1, true, &[]);
    table.net.with(slow, |client, _| client.configure(&deltaplan_zone::client::Settings::default()));
    table.run(1.0);
    assert!(table.net.with(slow, |client, now| client.stats(now)).is_udp);
    table.net.machines[slow].down.kbit = Some(64.0);
    table.gamers.values_mut().for_each(|gamer| gamer.heard.clear());
    for _ in 0..300 {
        table.send(leader, "pad", &[200]);
        table.run(0.1);
    }
    let views = |game| table.gamers[game].heard.iter().filter(|(_, part)| part.len() > 1000).count();
    let (quick_count, slow_count) = (views(&quick), views(&slow));
    assert!(quick_count >= 295 && slow_count < quick_count / 2, "{quick_count} and {slow_count}");
    let lag = table.gamers[&quick].shown.tick - table.gamers[&slow].shown.tick;
    assert!(lag < 6 * 30 && table.gamers[&quick].phases.is_empty(), "{lag} ticks behind");
    table.net.machines[slow].down.kbit = None;
    table.run(7.0);
    assert_eq!(table.gamers[&quick].shown.tick, table.gamers[&slow].shown.tick);
}

#[test]
fn a_view_that_changes_too_much_stays_within_50_kb_a_second() {
    let (mut table, [leader, _, game]) = Table::playing(1, true, &[]);
    table.net.machines[game].down.bytes = 0;
    for _ in 0..600 {
        table.send(leader, "pad", &[2000]);
        table.run(0.1);
    }
    let rate = table.net.machines[game].down.bytes / 60;
    assert!((30_000..=50 * 1024).contains(&rate), "{rate} bytes a second");
    table.run(3.0);
    assert_eq!(table.gamers[&game].list("padding"), table.gamers[&leader].list("padding"));
}

#[test]
fn sixteen_players_get_a_state_of_340_kb_as_fast_as_their_server_allows() {
    for (workers, has_relay, limit_s) in [(0, false, 1.0), (0, true, 8.0), (1, true, 1.5)] {
        let (mut table, games): (_, [usize; 16]) =
            if workers > 0 { Table::with_workers(1, 0, &[]) } else { Table::gather(1, has_relay, &[]) };
        table.book = super::bank::padded_bank(&[], 100, 34_000);
        (0..workers).for_each(|_| table.backend.as_mut().unwrap().add_worker(&mut table.net, &table.book, 4));
        games.iter().for_each(|game| table.seat(*game));
        table.run(1.0);
        let start = table.net.now;
        table
            .with(games[0], |matches, now| match workers {
                0 => matches.open(now, "bank", &Value::dictionary([])),
                _ => matches.open_on_worker(now, "bank", &Value::dictionary([]), false),
            })
            .unwrap();
        games.iter().for_each(|game| table.gamer(*game).matches.set_ready(true));
        table.run_until(|table| table.are_all(Phase::Running));
        assert!(table.net.now - start < limit_s, "{workers} {has_relay}: {}", table.net.now - start);
        assert!(table.gamers.values().all(|gamer| gamer.list("padding").len() == 34_000));
    }
}

#[test]
fn a_latecomer_watches_and_sees_no_secret() {
    let (mut table, [first, second]) = Table::playing(1, true, &[]);
    table.command(first, "claim", &[3]);
    let late = table.join();
    table.run_until(|table| table.are_all(Phase::Running));
    let gamer = table.gamer(late);
    assert_eq!((gamer.shown.status.slot, gamer.list("cells")[3], gamer.list("secrets")), (None, 0, vec![]));
    assert_eq!(
        table.with(late, |it, now| it.command(now, "end", &ints([]), None)).unwrap_err().code,
        "NOT_A_PLAYER"
    );
    table.command(second, "end", &[]);
    table.run_until(|table| table.gamers[&late].outcomes() == ["finished"]);
}

#[test]
fn nobody_blocks_a_lobby_or_the_loading_for_ever() {
    let (mut table, [leader, loader, idler]) =
        Table::gather(1, false, &[("ready_timeout_s", 10), ("loading_timeout_s", 5), ("min_players", 2)]);
    table.gamer(loader).matches.configure(false, true, 0);
    table.open(leader);
    [leader, loader].into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    assert!((10.0..10.5).contains(&table.run_until(|table| table.are_all(Phase::Loading))));
    assert!((4.9..5.5).contains(&table.run_until(|table| table.are_all(Phase::Running))));
    assert_eq!(table.gamer(idler).shown.status.slot, None);
}

#[test]
fn a_lobby_tells_everyone_its_countdown_and_waits_for_no_watcher() {
    let (mut table, [leader, watcher]) =
        Table::gather(1, false, &[("ready_timeout_s", 60), ("min_players", 1)]);
    let left = |table: &mut Table, game| table.with(game, |it, now| it.lobby_time_left(now)).map(f64::round);
    table.open(leader);
    table.run(2.0);
    assert_eq!(left(&mut table, watcher), None);
    table.gamer(leader).matches.set_ready(true);
    table.run(10.0);
    let latecomer = table.join();
    table.run(5.0);
    let seen = [leader, watcher, latecomer].map(|game| left(&mut table, game).unwrap());
    assert!(
        seen.iter().all(|seconds| (43.0..=46.0).contains(seconds) && (seconds - seen[0]).abs() <= 1.0),
        "{seen:?}"
    );
    table.gamer(leader).matches.set_ready(false);
    table.gamer(watcher).matches.set_ready(true);
    table.gamer(watcher).matches.set_watching(true);
    table.gamer(watcher).matches.set_ready(false);
    table.run(1.0);
    assert_eq!((left(&mut table, watcher), table.gamer(leader).shown.status.players.len()), (None, 2));

    [leader, latecomer].into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    assert!(table.run_until(|table| table.are_all(Phase::Running)) < 2.0);
    assert_eq!((left(&mut table, leader), table.gamer(watcher).shown.status.slot), (None, None));
}

#[test]
fn the_loading_waits_for_a_game_that_asks_for_it() {
    let (mut table, games @ [leader, loader]) = Table::gather(1, false, &[]);
    table.gamer(loader).matches.configure(false, true, 0);
    table.open(leader);
    games.into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    table.run(8.0);
    assert!(table.are_all(Phase::Loading) && table.gamer(loader).list("cells").len() == 9);
    table.gamer(loader).matches.finish_loading();
    assert!(table.run_until(|table| table.are_all(Phase::Running)) < 0.5);
    assert!(table.gamer(loader).shown.tick < 15);
}

#[test]
fn no_tick_runs_before_every_player_has_the_first_view() {
    let (mut table, games @ [leader, _, slow]) = Table::gather(1, true, &[]);
    table.open(leader);
    table.run(1.0);
    games.into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    table.net.machines[slow].down.stall(table.net.now + 2.0);
    table.run(1.9);
    assert_eq!([leader, slow].map(|game| table.gamers[&game].shown.phase), [Phase::Loading, Phase::Lobby]);
    assert!(table.run_until(|table| table.are_all(Phase::Running)) < 1.0);
}

#[test]
fn rules_of_another_version_are_refused_by_name() {
    let (mut table, games @ [leader, _, odd]) = Table::gather(1, false, &[]);
    table.gamer(odd).matches.add_rules(bank(&[("version", 2)], 100)).unwrap();
    table.open(leader);
    games.into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    table.run(2.0);
    assert_eq!(
        (table.gamer(leader).shown.phase, table.gamer(leader).shown.status.players.len()),
        (Phase::Running, 2)
    );
    let [Report::Fault(fault)] = &table.gamers[&odd].others[..] else { panic!("{}", table.story()) };
    assert_eq!(
        fault.text,
        r#"the match needs version "1" of the rules "bank", and this game has version "2""#
    );
    assert_eq!((fault.code, table.gamers[&odd].shown.phase), ("RULES_MISMATCH", Phase::Unspecified));
}

#[test]
fn the_leader_alone_aborts_and_the_time_limit_ends_any_match() {
    let (mut table, games @ [leader, guest]) = Table::playing(1, false, &[("time_limit_s", 20)]);
    assert_eq!(table.with(guest, Matches::abort).unwrap_err().code, "NOT_LEADER");
    table.with(leader, Matches::abort).unwrap();
    table.run_until(|table| table.are_all(Phase::Aborted));
    table.open(leader);
    games.into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    assert!((20.0..21.0).contains(&table.run_until(|table| table.are_all(Phase::Finished))));
    assert_eq!(table.gamer(guest).outcomes(), ["aborted", "time_limit"]);
}

#[test]
fn a_zone_without_a_match_carries_nothing_for_the_layer() {
    let (mut table, [leader, ..]) = Table::gather::<3>(1, false, &[]);
    table.run(5.0);
    table.kill(leader);
    table.run(10.0);
    assert!(table.gamers.values().all(|gamer| gamer.sent.is_empty() && gamer.matches.is_at_rest()));
}
