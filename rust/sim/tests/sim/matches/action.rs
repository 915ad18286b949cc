//! Input, prediction and rewinding, on long and lossy links.

use deltaplan_link::streams::multicast;
use deltaplan_matches::packet::{Body, packet};
use deltaplan_matches::value::Value;
use deltaplan_matches::{STREAM, verify_replay};
use deltaplan_protocol::matches::{Input, Packet, Phase, View};
use prost::Message;
use rand::RngExt;

use super::runners::{REWIND_TICKS, floats, input, runners};
use super::table::Table;
use crate::machine::Uplink;

const FRAME_S: f64 = 1.0 / 60.0;

impl Table {
    /// Three games that are `round_trip_s` from their relay, in a running match on the first or on a worker.
    fn running(seed: u64, is_on_worker: bool, round_trip_s: f64) -> (Self, [usize; 3]) {
        let (mut table, games) = Self::with_rules(seed, runners(&[]), if is_on_worker { 2 } else { 0 });
        table.frame_s = FRAME_S;
        for game in games {
            table.net.machines[game].uplink = Uplink { round_trip_s, jitter_s: 0.002 };
            table.gamer(game).matches.set_ready(true);
        }
        table.open_at(games[0], is_on_worker);
        table.run_until(|table| table.are_all(Phase::Running));
        table.run(10.0);
        (table, games)
    }

    /// Sets the input, lets a frame pass, and gives the place that the game then draws.
    fn play(&mut self, game: usize, input: &Value) -> f64 {
        self.frame();
        self.with(game, |matches, now| matches.set_input(now, input)).unwrap();
        self.flush(game);
        let slot = self.gamers[&game].shown.status.slot.unwrap() as usize;
        floats(&self.with(game, |matches, now| matches.predict(now)), "places")[slot]
    }

    fn hold(&mut self, game: usize, input: &Value, frames: usize) -> Vec<f64> {
        (0..frames).map(|_| self.play(game, input)).collect()
    }

    fn place(&self, viewer: usize, slot: usize) -> f64 {
        floats(&self.gamers[&viewer].shown.view, "places")[slot]
    }
}

fn steps(places: &[f64]) -> impl Iterator<Item = f64> {
    places.windows(2).map(|pair| pair[1] - pair[0])
}

#[test]
fn a_key_shows_in_its_own_frame_and_the_authority_comes_to_the_same_place() {
    for is_on_worker in [false, true] {
        let (mut table, games) = Table::running(1, is_on_worker, 0.1);
        for (slot, game) in games.into_iter().enumerate() {
            for frames in [1, 2, 7, 30] {
                let start = table.play(game, &input(0.0, false, 0));
                let mut places = table.hold(game, &input(1.0, false, 0), frames);
                assert!(places[0] > start + 0.1, "{start} {places:?}");
                places.extend(table.hold(game, &input(0.0, false, 0), 45));
                assert!(steps(&places).all(|step| (0.0..0.6).contains(&step)), "{places:?}");
                assert_eq!(places.last(), Some(&table.place(games[0], slot)));
                assert!((places[places.len() - 1] - start - frames as f64 / 2.0).abs() <= 1.5);
            }
        }
    }
}

#[test]
fn input_flows_at_any_frame_rate_also_for_a_guest_who_becomes_the_authority() {
    for (fps, seed) in
        [10.0, 29.0, 30.0, 31.0, 60.0, 144.0].into_iter().flat_map(|fps| (0..4).map(move |seed| (fps, seed)))
    {
        let (mut table, [leader, heir, game]) = Table::running(seed, false, 0.01);
        table.frame_s = 1.0 / fps;
        for players in [&[leader, heir, game][..], &[heir, game]] {
            for player in players {
                let start = table.hold(*player, &input(0.0, false, 0), 3 * fps as usize).pop().unwrap();
                table.hold(*player, &input(1.0, false, 0), fps as usize);
                let end = table.hold(*player, &input(0.0, false, 0), fps as usize).pop().unwrap();
                assert!(
                    (end - start - 30.0).abs() <= 3.0,
                    "{start} to {end} at {fps} fps, with the seed {seed}"
                );
            }
            players.contains(&leader).then(|| table.kill(leader));
            table.run(1.0);
        }
    }
}

#[test]
fn no_press_is_lost_while_a_tenth_of_the_packets_are() {
    for (seed, is_on_worker) in [(1, false), (2, true)] {
        let (mut table, [_, _, game]) = Table::running(seed, is_on_worker, 0.1);
        table.net.machines[game].udp.loss = 0.1;
        table.net.machines[game].udp.reorder = 0.02;
        for press in 0..100 {
            let jumps = table.gamers[&game].list("jumps")[2];
            table.with(game, |matches, now| matches.set_input(now, &input(0.0, true, press))).unwrap();
            for frame in 0..table.net.rng.random_range(40..50) {
                table.play(game, &input(0.0, false, frame));
            }
            assert!(table.gamers[&game].list("jumps")[2] > jumps, "the press {press}");
        }
        // A press lasts a tick longer if its release is late.
        assert!(table.gamers[&game].list("jumps")[2] < 110);
    }
}

#[test]
fn a_lost_packet_seldom_causes_a_correction() {
    let (mut table, [_, _, game]) = Table::running(3, true, 0.12);
    table.net.machines[game].udp.loss = 0.02;
    let (mut corrected, mut aims) = (0, 0..);
    for turn in 0..300 {
        let speed = [1.0, 0.0, -1.0, 0.0][turn % 4];
        let frames = table.net.rng.random_range(25..35);
        let places: Vec<_> =
            (&mut aims).take(frames).map(|aim| table.play(game, &input(speed, false, aim))).collect();
        corrected += usize::from(steps(&places[10..]).any(|step| (step - speed / 2.0).abs() > 0.06));
    }
    assert!(corrected <= 3, "{corrected} of 300 turns were corrected");
}

#[test]
fn an_input_in_every_frame_never_queues() {
    let (mut table, [leader, _, game]) = Table::running(4, false, 0.06);
    for frame in 0..1200 {
        (0..5).for_each(|aim| _ = table.with(game, |it, now| it.set_input(now, &input(0.0, false, -aim))));
        table.play(game, &input(0.0, false, frame));
    }
    table.play(game, &input(1.0, false, 0));
    assert!(table.run_until(|table| table.place(leader, 2) > 0.0) < 0.2);
}

#[test]
fn a_push_fades_in_and_a_long_one_is_a_jump() {
    let (mut table, [leader, _, game]) = Table::running(5, false, 0.06);
    table.hold(game, &input(1.0, false, 0), 10);
    for (push, is_smooth) in [(8, true), (100, false)] {
        let mut places = table.hold(game, &input(0.0, false, 0), 40).split_off(39);
        table.send(leader, "push", &[2, push]);
        places.extend(table.hold(game, &input(0.0, false, 0), 60));
        assert_eq!(places[60] - places[0], push as f64);
        assert_eq!(
            steps(&places).all(|step| (0.0..push as f64 / 3.0).contains(&step)),
            is_smooth,
            "{places:?}"
        );
    }
}

#[test]
fn a_command_shows_at_once_and_once_and_is_taken_back_if_it_is_rejected() {
    let (mut table, [_, _, game]) = Table::running(6, false, 0.1);
    table.net.machines[game].udp.loss = 0.1;
    let predicted =
        |table: &mut Table| super::bank::list(&table.with(game, |it, now| it.predict(now)), "jumps")[2];
    for count in 1..=40 {
        table.send(game, "leap", &[1]);
        for _ in 0..7 {
            assert_eq!(predicted(&mut table), count);
            table.frame();
        }
    }
    let id = table.send(game, "leap", &[500]);
    assert_eq!(predicted(&mut table), 540);
    assert_eq!(table.answer(game, id).reason, "TOO_FAR");
    assert_eq!(predicted(&mut table), 40);
}

#[test]
fn rules_see_the_moment_that_was_on_the_screen_but_none_before_their_bound() {
    for is_on_worker in [false, true] {
        let (mut table, [_, _, game]) = Table::running(7, is_on_worker, 0.06);
        for delay_s in [None, Some(0.1), None, Some(0.9)] {
            table.hold(game, &input(0.0, false, 0), 31);
            let shown = 30.0 * table.with(game, |matches, now| matches.sample_time(now, delay_s));
            table.with(game, |matches, now| matches.set_input(now, &input(0.0, true, 0))).unwrap();
            let jumps = table.gamers[&game].list("jumps");
            table.play(game, &input(0.0, false, 0));
            table.run_until(|table| table.gamers[&game].list("jumps") != jumps);
            let (seen, tick) =
                (floats(&table.gamers[&game].shown.view, "seen")[2], table.gamers[&game].shown.tick);
            let expected = shown.max(tick as f64 - 1.0 - REWIND_TICKS);
            assert!((seen - expected).abs() < 0.1, "{seen} for {shown} in the tick {tick}");
        }
    }
}

#[test]
fn the_delay_of_a_sample_follows_the_rate_of_views_and_the_link() {
    let delay_s = |view_rate, jitter_s| {
        let (mut table, [leader, game]) = Table::with_rules(8, runners(&[("view_rate", view_rate)]), 0);
        table.frame_s = FRAME_S;
        table.net.machines[game].uplink = Uplink { round_trip_s: 0.2, jitter_s };
        table.open(leader);
        [leader, game].into_iter().for_each(|game| table.gamer(game).matches.set_ready(true));
        table.run(20.0);
        let views = table.count_views(game, 3.0);
        assert!(
            views <= 3 * view_rate as usize + 1 && (jitter_s > 0.0 || views + 1 >= 3 * view_rate as usize)
        );
        table.with(game, |matches, now| matches.match_time(now) - matches.sample_time(now, None))
    };
    let [quick, slow, jittery] = [delay_s(30, 0.0), delay_s(10, 0.0), delay_s(30, 0.06)];
    assert!((0.033..0.05).contains(&quick) && (0.099..0.12).contains(&slow), "{quick} {slow}");
    assert!(jittery > quick + 0.02, "{jittery}");
}

impl Table {
    fn count_views(&mut self, game: usize, seconds: f64) -> usize {
        let has_new_view = |_: &usize| {
            let tick = self.gamers[&game].shown.tick;
            self.frame();
            self.gamers[&game].shown.tick != tick
        };
        (0..(seconds / FRAME_S).round() as usize).filter(has_new_view).count()
    }
}

#[test]
fn a_player_whose_link_is_cut_lets_go_and_takes_hold_again() {
    let (mut table, [leader, _, game]) = Table::running(9, false, 0.06);
    table.hold(game, &input(1.0, false, 0), 30);
    table.net.machines[game].is_frozen = true;
    table.run(1.3);
    let place = table.place(leader, 2);
    table.run(1.0);
    assert_eq!(table.place(leader, 2), place);
    table.net.machines[game].is_frozen = false;
    assert!(table.run_until(|table| table.place(leader, 2) > place) < 1.0);
}

#[test]
fn forged_and_hurried_input_moves_nobody_else_and_nobody_faster() {
    let (mut table, [leader, _, cheat]) = Table::running(10, false, 0.02);
    let nonce = Packet::decode(&table.gamers[&cheat].sent.last().unwrap()[..]).unwrap().nonce;
    let float = |number: f64| Value::Float(number).to_bytes();
    let change = |key: u8, value: Vec<u8>| [vec![key], value].concat();
    let first_tick = table.gamers[&leader].shown.tick;
    for round in 0..300 {
        let tick = first_tick + 1000 * (round + 1);
        let forgeries = [
            change(0, float(f64::NAN)),
            change(0, Value::text("fast").to_bytes()),
            change(3, Value::Int(i64::MIN).to_bytes()),
            vec![0xff; 40],
            // The slot 1, and then ten changes in ten ticks.
            [change(4, float(1.0)), change(64, float(1.0)).repeat(10)].concat(),
        ];
        for (changes, tick) in forgeries.into_iter().zip((tick..).step_by(20)) {
            let data =
                packet(nonce, Body::Input(Input { tick, view: u64::MAX, span: 10, changes })).encode_to_vec();
            table.net.with(cheat, |client, _| {
                client.streams().send_datagram(STREAM, 0, multicast::to_all(["1"], data))
            });
        }
        table.frame();
    }
    let (places, ticks) =
        (floats(&table.gamers[&leader].shown.view, "places"), table.gamers[&leader].shown.tick - first_tick);
    assert!(
        places[..2] == [0.0; 2] && places[2] > 0.0 && places[2] <= ticks as f64,
        "{places:?} in {ticks} ticks"
    );
}

#[test]
fn a_leader_cannot_make_a_guest_predict_without_end() {
    let (mut table, [leader, _, game]) = Table::running(13, false, 0.02);
    let view = table.gamers[&game].shown.view.clone();
    for (tick, number) in [(4_000_000_000, 1 << 40), (0, 1 << 41), (u64::MAX, 1 << 42)] {
        let nonce = Packet::decode(&table.gamers[&game].sent.last().unwrap()[..]).unwrap().nonce;
        let forged = View { tick, number, patch: view.to_bytes(), hash: view.hash(), ..View::default() };
        table.speak(leader, "3", nonce, Body::View(forged));
        table.hold(game, &input(1.0, false, 0), 10);
    }
    table.run(5.0);
    assert!(table.are_all(Phase::Running) && table.gamers[&game].shown.tick < 1000);
}

#[test]
fn play_goes_on_within_two_seconds_of_a_kill_and_the_replay_is_exact_and_small() {
    for (seed, is_on_worker) in [(11, false), (12, true)] {
        let (mut table, [leader, backup, game]) = Table::running(seed, is_on_worker, 0.06);
        table.net.machines[game].udp.loss = 0.02;
        let fight = |table: &mut Table, frames| {
            (0..frames).for_each(|frame| {
                _ = table.play(game, &input(f64::from(frame / 20 % 2), frame % 50 == 0, frame.into()))
            })
        };
        fight(&mut table, 1000);
        if is_on_worker {
            let Table { backend: Some(backend), net, .. } = &mut table else { unreachable!() };
            let busy = backend
                .processes
                .iter()
                .position(|it| it.worker.next_deadline() < net.machines[0].local(net.now) + 0.04);
            backend.kill_worker(net, busy.unwrap());
        } else {
            table.kill(leader);
        }
        table.with(backup, |matches, now| matches.set_input(now, &input(1.0, false, 0))).unwrap();
        let seconds =
            table.run_until(|it| it.gamers[&game].shown.status.epoch == 2 && it.place(game, 1) > 0.0);
        assert!(seconds < 2.0, "{seconds}");
        fight(&mut table, 800);
        table.send(game, "end", &[]);
        table.run_until(|table| table.are_all(Phase::Finished));
        let file = table.replay(game);
        let verified = verify_replay(table.gamers[&game].matches.library(), &file).unwrap();
        assert_eq!(
            (&verified.result, &verified.state),
            (&table.gamers[&game].results[0], &table.gamers[&game].shown.view)
        );
        assert!(
            file.len() < 20_000 && table.gamers[&game].others.is_empty(),
            "{} {}",
            file.len(),
            table.story()
        );
    }
}
