//! A match among games in hidden tabs and on locked phones.

use std::collections::BTreeMap;

use deltaplan_matches::value::Value;
use deltaplan_protocol::matches::Phase;
use rand::RngExt;

use super::table::Table;
use crate::hiding::{Hiding, WAYS};
use crate::machine::Uplink;

const PATIENT: [(&str, i64); 1] = [("away_timeout_s", 600)];

impl Table {
    fn slow_down(&mut self) {
        self.net.machines.iter_mut().for_each(|it| it.uplink = Uplink { round_trip_s: 0.04, jitter_s: 0.01 });
    }

    fn hide(&mut self, game: usize, way: Hiding, seconds: f64) {
        self.net.hide(game, way);
        self.run(seconds);
    }

    fn show(&mut self, game: usize, seconds: f64) {
        self.net.show(game);
        self.run(seconds);
    }

    /// All play the same match, in which exactly these tags were accepted.
    #[track_caller]
    fn assert_tags(&self, tags: &[i64]) {
        for (game, gamer) in &self.gamers {
            assert!(self.net.machines[*game].signals(&["missed"]).is_empty(), "{}", self.story());
            let mut shown = gamer.list("tags");
            shown.sort_unstable();
            let is_sound = gamer.results.is_empty() && gamer.undone.is_empty() && gamer.others.is_empty();
            assert!(
                is_sound && gamer.shown.phase == Phase::Running && shown == tags,
                "{shown:?}\n{}",
                self.story()
            );
        }
    }
}

#[test]
fn a_match_goes_on_at_once_without_its_hidden_leader_who_returns_as_a_player() {
    for (seed, way) in (0..).zip(WAYS) {
        let (mut table, [ann, bob, carl]) = Table::playing(seed, true, &PATIENT);
        table.slow_down();
        table.save(ann, "tag", &[1]);
        table.send(ann, "tag", &[2]);
        table.net.hide(ann, way);
        let id = table.send(carl, "tag", &[3]);
        assert!(table.run_until(|table| table.gamers[&carl].saved.contains(&id)) < 1.5, "{}", table.story());
        table.run(300.0);
        table.show(ann, 5.0);
        table.assert_tags(&[1, 2, 3]);
        assert_eq!((table.leader(), table.gamer(ann).shown.status.slot), (bob, Some(0)));
        assert_eq!(table.gamer(ann).presences(), "0 away, 0 back, ");
        table.save(ann, "tag", &[4]);
    }
}

#[test]
fn a_hidden_backup_is_replaced_at_once() {
    for has_relay in [true, false] {
        let (mut table, [ann, bob, carl]) = Table::playing(1, has_relay, &[]);
        table.net.hide(bob, Hiding::Frozen);
        let id = table.send(carl, "tag", &[1]);
        assert!(table.run_until(|table| table.gamers[&carl].saved.contains(&id)) < 1.0, "{}", table.story());
        table.run(30.0);
        table.show(bob, 5.0);
        table.assert_tags(&[1]);
        assert!(table.gamer(ann).phases.is_empty());
    }
}

#[test]
fn a_match_goes_on_without_a_hidden_host() {
    let (mut table, [ann, bob, carl]) = Table::playing(2, false, &[]);
    table.slow_down();
    table.send(ann, "tag", &[1]);
    table.net.hide(ann, Hiding::Tab);
    table.save(carl, "tag", &[2]);
    table.show(ann, 3.0);
    table.assert_tags(&[1, 2]);
    assert_eq!(table.leader(), bob);
}

#[test]
fn no_lobby_waits_for_a_hidden_pilot() {
    let (mut table, [ann, bob, carl]) = Table::gather(3, true, &[]);
    table.open(ann);
    table.run(1.0);
    table.hide(ann, Hiding::Tab, 0.0);
    [bob, carl].into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
    assert!(table.run_until(|table| table.gamers[&carl].shown.phase == Phase::Running) < 1.0);
    table.show(ann, 2.0);
    assert!(table.are_all(Phase::Running) && table.gamer(ann).shown.status.slot.is_none());
}

#[test]
fn a_lobby_outlives_the_trip_to_the_chat_in_which_a_friend_joins() {
    for (way, hidden_s) in WAYS.into_iter().flat_map(|way| [(way, 5.0), (way, 300.0)]) {
        let (mut table, [ann]) = Table::gather(4, true, &[("min_players", 2)]);
        table.open(ann);
        table.gamer(ann).matches.set_ready(true);
        table.run(1.0);
        let options = table.gamer(ann).shown.status.options.clone();
        table.hide(ann, way, 20.0);
        let bob = table.join();
        table.gamer(bob).matches.set_ready(true);
        table.run(hidden_s);
        table.show(ann, 4.0);
        table.assert_tags(&[]);
        assert_eq!(table.gamer(bob).shown.status.options, options);
    }
}

#[test]
fn a_lone_match_outlives_it_too_whether_or_not_anyone_comes() {
    for (way, has_friend) in WAYS.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let (mut table, [ann]) = Table::playing(5, true, &[("min_players", 1)]);
        table.command(ann, "tag", &[1]);
        table.hide(ann, way, 20.0);
        has_friend.then(|| table.join());
        table.run(280.0);
        table.show(ann, 5.0);
        table.assert_tags(&[1]);
        assert_eq!(table.command(ann, "tag", &[2]).reason, "");
    }
}

#[test]
fn two_players_hide_and_return_in_either_order() {
    for seed in 0..32 {
        let (mut table, mut games @ [ann, bob]) = Table::playing(seed, true, &[]);
        let way = WAYS[seed as usize % 4];
        table.slow_down();
        table.save(bob, "tag", &[1]);
        // This one is somewhere on its way.
        table.send(bob, "tag", &[2]);
        table.run((seed % 5) as f64 * 0.04);
        games.rotate_left(seed as usize / 4 % 2);
        table.hide(games[0], way, 2.0);
        table.command(games[1], "tag", &[3]);
        table.hide(games[1], way, if seed < 16 { 5.0 } else { 300.0 });
        games.rotate_left(seed as usize / 8 % 2);
        table.show(games[0], 3.0);
        assert_eq!(table.gamers[&games[0]].shown.phase, Phase::Running, "seed {seed}\n{}", table.story());
        table.send(games[0], "tag", &[4]);
        table.run(20.0);
        table.show(games[1], 5.0);
        table.assert_tags(&[1, 2, 3, 4]);
        table.save(ann, "tag", &[5]);
    }
}

#[test]
fn a_result_does_not_wait_for_a_hidden_player_who_hears_it_even_after_the_winner_has_gone() {
    for (way, leaves) in WAYS.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let (mut table, [ann, bob]) = Table::playing(6, true, &[]);
        table.slow_down();
        table.hide(ann, way, 30.0);
        table.send(bob, "end", &[]);
        assert!(table.run_until(|table| table.gamers[&bob].shown.phase == Phase::Finished) < 1.0);
        if leaves {
            table.net.with(bob, |client, now| client.leave_zone(now));
        } else {
            table.net.hide(bob, way);
        }
        table.run(200.0);
        table.show(ann, 5.0);
        assert!(table.gamers[&ann].results == table.gamers[&bob].results, "{way:?}\n{}", table.story());
        assert_eq!(table.gamer(ann).outcomes(), ["finished"]);
    }
}

#[test]
fn a_player_who_is_hidden_for_too_long_times_out_and_is_back_if_the_rules_play_on() {
    let (mut table, [ann, _]) = Table::playing(7, true, &[]);
    table.hide(ann, Hiding::Silent, 300.0);
    table.show(ann, 5.0);
    table.save(ann, "tag", &[1]);
    assert_eq!(table.gamer(ann).presences(), "0 away, 0 timed_out, 0 back, ");
}

#[test]
fn those_who_return_with_an_outdated_copy_wait_for_what_was_saved_meanwhile() {
    for way in WAYS {
        let (mut table, [ann, bob, carl, dora]) = Table::playing(8, true, &PATIENT);
        table.slow_down();
        table.hide(dora, way, 1.0);
        table.hide(ann, way, 1.0);
        table.save(carl, "tag", &[1]);
        table.hide(carl, way, 0.0);
        table.hide(bob, way, 300.0);
        table.show(ann, 0.0);
        table.show(dora, 20.0);
        assert_eq!(table.gamer(dora).shown.phase, Phase::Recovering);
        table.show(carl, 5.0);
        table.show(bob, 5.0);
        table.assert_tags(&[1]);
    }
}

#[test]
fn a_newcomer_who_leads_is_offered_no_outdated_copy() {
    let (mut table, [ann, bob, carl]) = Table::playing(10, true, &PATIENT);
    table.slow_down();
    table.hide(ann, Hiding::Reset, 1.0);
    table.save(carl, "tag", &[1]);
    table.hide(carl, Hiding::Tab, 0.0);
    table.hide(bob, Hiding::Tab, 1.0);
    let dora = table.join();
    table.run(1.0);
    table.show(ann, 20.0);
    assert!(table.net.machines[dora].view.is_leader() && table.gamers[&ann].shown.phase == Phase::Recovering);
    table.show(carl, 5.0);
    table.show(bob, 5.0);
    table.assert_tags(&[1]);
}

#[test]
fn a_match_on_a_worker_counts_a_hidden_player_as_away() {
    for way in WAYS {
        let (mut table, games @ [ann, bob]) = Table::with_workers(9, 1, &PATIENT);
        table.with(ann, |it, now| it.open_on_worker(now, "bank", &Value::dictionary([]), false)).unwrap();
        games.iter().for_each(|game| table.gamer(*game).matches.set_ready(true));
        table.run_until(|table| table.are_all(Phase::Running));
        table.hide(ann, way, 0.5);
        assert_eq!(table.gamer(bob).presences(), "0 away, ");
        table.save(bob, "tag", &[1]);
        table.hide(bob, way, 300.0);
        table.show(ann, 3.0);
        table.save(ann, "tag", &[2]);
        table.show(bob, 3.0);
        table.assert_tags(&[1, 2]);
        assert_eq!(table.gamer(ann).presences(), "0 away, 1 away, 0 back, 1 back, ");
    }
}

/// On a relay, no series of hides and returns loses a command, repeats one, or ends the match.
#[test]
fn random_histories_of_hiding() {
    crate::for_seeds(crate::history_count(60), |seed| {
        let (mut table, all) = Table::playing::<4>(seed, true, &PATIENT);
        let games = &all[..2 + seed as usize % 3];
        for game in &all[games.len()..] {
            table.net.with(*game, |client, now| client.leave_zone(now));
            table.gamers.remove(game);
        }
        table.slow_down();
        let (mut tags, start) = (BTreeMap::new(), table.net.now);
        for _ in 0..24 {
            let game = games[table.net.rng.random_range(0..games.len())];
            if table.net.machines[game].is_blocked {
                table.net.show(game);
            } else {
                let way = WAYS[table.net.rng.random_range(0..WAYS.len())];
                table.net.hide(game, way);
            }
            let are_all_hidden = games.iter().all(|game| table.net.machines[*game].is_blocked);
            if are_all_hidden && table.net.now < start + 150.0 {
                table.run(150.0);
            }
            for _ in 0..[1, 2, 5, 40][table.net.rng.random_range(0..4)] {
                let (game, tag) = (games[table.net.rng.random_range(0..games.len())], tags.len() as i64);
                // Commands pile up while all who hold the saved records are hidden.
                let sent = tags.values().filter(|(sender, _)| *sender == game).count();
                if !table.net.machines[game].is_blocked && sent < table.gamers[&game].answers.len() + 64 {
                    tags.insert(tag, (game, table.send(game, "tag", &[tag])));
                }
                table.run(0.06);
            }
        }
        games.iter().for_each(|game| table.net.show(*game));
        table.run(20.0);
        let unsaved =
            Vec::from_iter(tags.iter().filter(|(_, (game, id))| !table.gamers[game].saved.contains(id)).map(
                |(tag, (game, id))| (tag, game, table.gamers[game].answers.get(id).map(|it| it.text.clone())),
            ));
        assert!(unsaved.is_empty(), "seed {seed}: {unsaved:?}\n{}", table.story());
        table.assert_tags(&Vec::from_iter(tags.into_keys()));
    });
}
