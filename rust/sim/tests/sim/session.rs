//! A bare client: retries, dead links and a blocked game.

use deltaplan_zone::client::{LinkQuality, Settings};
use serde_json::json;

use crate::machine::Firewall;
use crate::net::Net;

const ALL: &[&str] = &[""];

fn online(net: &mut Net, relay: usize) -> usize {
    let game = net.add_game();
    net.machines[game].inbox = Some(Vec::new());
    net.connect(game, net.address_of(relay), None);
    net.run_until(|net| net.machines[game].link.0 > 0);
    game
}

fn bare_zone(net: &mut Net, relay: usize, count: usize) -> Vec<usize> {
    let games: Vec<usize> = (0..count).map(|_| online(net, relay)).collect();
    net.send(games[0], json!({"createZone": {}}));
    net.run(0.1);
    let code = net.with_relay(relay, |relay, _| relay.zones()[0].code.clone());
    for game in &games[1..] {
        net.send(*game, json!({"joinZone": {"code": code}}));
        net.run(0.1);
    }
    games
}

#[test]
fn a_refused_first_connection_is_retried_after_1_2_and_4_s() {
    let mut net = Net::new(1);
    let (relay, game) = (net.add_relay(), net.add_game());
    net.kill(relay);
    net.connect(game, net.address_of(relay), None);
    net.run(60.0);
    let trace: Vec<_> =
        net.machines[game].trace.iter().map(|(at, signal)| (at.round(), signal.as_str())).collect();
    let retries = [(0.0, "reconnecting(1)"), (1.0, "reconnecting(2)"), (3.0, "reconnecting(3)")];
    assert_eq!(
        trace,
        [&retries[..], &[(7.0, "error(CONNECT_FAILED)"), (7.0, "disconnected(false)")]].concat()
    );
    assert_eq!(net.with(game, |client, _| client.next_deadline()), None, "an idle client has no timer");
}

#[test]
fn no_attempt_starts_past_the_first_budget() {
    let mut net = Net::new(1);
    let (relay, game) = (net.add_relay(), net.add_game());
    net.machines[relay].side = 1;
    net.connect(game, net.address_of(relay), None);
    net.run(100.0);
    assert_eq!(
        net.machines[game].signals(ALL),
        ["reconnecting(1)", "error(CONNECT_FAILED)", "disconnected(false)"]
    );
    assert_eq!(net.machines[game].time_of("disconnected(false)").round(), 31.0);
}

#[test]
fn both_ends_notice_a_dead_link_within_8_s_however_rare_the_pings() {
    for seed in 0..20 {
        let mut net = Net::new(seed);
        let relay = net.add_relay();
        let game = bare_zone(&mut net, relay, 1)[0];
        net.with(game, |client, _| {
            client.configure(&Settings { ping_interval_s: 600.0, ..Settings::default() })
        });
        net.run(30.0 + seed as f64 / 7.0);
        assert_eq!(net.machines[game].signals(ALL), ["connected(false)"], "a quiet link isn't a dead one");
        net.machines[game].side = 1;
        net.run(8.0);
        assert_eq!(net.machines[game].signals(&["disconnected"]), ["disconnected(true)"]);
        assert_eq!(net.with_relay(relay, |relay, _| relay.totals().pilots), Some(0));
    }
}

#[test]
fn a_game_blocked_for_75_s_in_a_full_zone_misses_only_old_states() {
    let mut net = Net::new(1);
    let relay = net.add_relay();
    let games = bare_zone(&mut net, relay, 16);
    let (sleeper, visitor) = (games[1], games[15]);
    let code = net.with_relay(relay, |relay, _| relay.zones()[0].code.clone());
    games.iter().for_each(|game| net.machines[*game].inbox = (*game == sleeper).then(Vec::new));
    net.machines[sleeper].is_blocked = true;
    for tick in 0..750 {
        for game in games[..15].iter().filter(|game| **game != sleeper) {
            let wing = if tick % 50 == 0 { "sport" } else { "" };
            net.send(*game, json!({"pilotState": {"t": tick, "wing": wing}}));
        }
        match tick % 10 {
            0 => net.send(visitor, json!({"leaveZone": {}})),
            5 => net.send(visitor, json!({"joinZone": {"code": code}})),
            _ => {}
        }
        net.run(0.1);
        assert!(net.with(sleeper, |client, now| client.stats(now).backlog) < 400);
    }
    net.machines[sleeper].is_blocked = false;
    net.with(sleeper, |_, _| ());

    assert_eq!(net.machines[sleeper].signals(ALL), ["connected(false)"]);
    let inbox = net.machines[sleeper].inbox.take().unwrap();
    let control: Vec<&str> =
        inbox.iter().map(|frame| frame.kind.as_str()).filter(|kind| kind.starts_with("peer")).collect();
    assert_eq!(control, ["peerLeft", "peerJoined"].repeat(75));
    let of_leader: Vec<_> =
        inbox.iter().filter(|frame| frame.from_id == "1").map(|frame| &frame.body["t"]).collect();
    assert_eq!((of_leader[0], of_leader[of_leader.len() - 1]), (&json!(700), &json!(749)));
    assert!((11..=12).contains(&of_leader.len()), "the last full packet and one second: {of_leader:?}");
}

#[test]
fn a_game_that_never_reads_its_own_errors_is_disconnected_before_memory_grows() {
    let mut net = Net::new(1);
    let relay = net.add_relay();
    let game = online(&mut net, relay);
    net.machines[game].is_blocked = true;
    for _ in 0..40_000 {
        if net.with(game, |client, _| client.is_idle()) {
            break;
        }
        net.send(game, json!({"pilotState": {}}));
        net.run(0.01);
    }
    net.machines[game].is_blocked = false;
    net.with(game, |_, _| ());
    assert!(net.machines[game].signals(ALL).ends_with(&["error(CONNECT_FAILED)", "disconnected(false)"]));
}

#[test]
fn the_link_simulator_delays_stalls_and_loses_as_told() {
    let mut net = Net::new(1);
    let relay = net.add_relay();
    let games = bare_zone(&mut net, relay, 2);
    let quality = LinkQuality {
        latency_s: 0.2,
        jitter_s: 0.03,
        state_loss: 0.25,
        stall_every_s: 10.0,
        stall_s: 1.0,
        ..Default::default()
    };
    net.with(games[0], |client, now| client.simulate_link(now, quality));
    net.machines[games[1]].inbox = Some(Vec::new());
    let (start, mut delays) = (net.now, Vec::new());
    for step in 0..10_000 {
        if step % 10 == 0 {
            net.send(games[0], json!({"pilotState": {"t": 1.0 + net.now - start}}));
        }
        net.run(0.01);
        let arrived = net.machines[games[1]].inbox.replace(Vec::new()).unwrap();
        let states = arrived.iter().filter_map(|frame| frame.body.get("t")?.as_f64());
        delays.extend(states.map(|sent| 1.0 + net.now - start - sent));
    }
    assert!((700..800).contains(&delays.len()), "{} of 1000 arrived", delays.len());
    let [least, usual, most] = [0.0, 0.5, 1.0].map(|share| crate::quantile(&mut delays, share));
    assert!(
        least >= 0.07 && (0.09..0.125).contains(&usual) && (1.0..1.15).contains(&most),
        "{least} {usual} {most}"
    );
    assert_eq!(net.machines[games[0]].signals(ALL), ["connected(false)"]);
}

#[test]
fn bare_clients_find_their_zone_again_after_a_stall_of_up_to_25_s() {
    let firewalls = [Firewall::Off, Firewall::Rejecting];
    for (seed, stall_s) in (0..).zip([5.0, 6.2, 6.6, 6.9, 7.5, 10.0, 25.0].repeat(4)) {
        let mut net = Net::new(seed);
        let relay = net.add_relay();
        let games = bare_zone(&mut net, relay, 2);
        let code = net.with_relay(relay, |relay, _| relay.zones()[0].code.clone());
        net.run(seed as f64 / 9.0);
        // Behind the second kind of router, each attempt to connect fails at once.
        for (side, firewall, seconds) in
            [(1, firewalls[seed as usize % 2], stall_s), (0, Firewall::Off, 20.0)]
        {
            games
                .iter()
                .for_each(|game| (net.machines[*game].side, net.machines[*game].firewall) = (side, firewall));
            net.run(seconds);
        }
        for game in games {
            let signals = net.machines[game].signals(&["connected", "error"]);
            if signals != ["connected(false)"] {
                assert_eq!(signals, ["connected(false)", "connected(true)"], "{stall_s} s");
                net.send(game, json!({"joinZone": {"code": code}}));
                net.run(0.1);
            }
        }
        assert_eq!(net.with_relay(relay, |relay, _| relay.totals().pilots), Some(2), "{stall_s} s");
    }
}

#[test]
fn a_client_rides_out_25_s_on_a_server_whose_zones_would_not_wait_for_it() {
    let mut net = Net::new(1);
    net.rewrite = Some(|frame| {
        frame.get_mut("welcome").into_iter().for_each(|welcome| welcome["addonFeatures"] = json!([]))
    });
    let relay = net.add_relay();
    let game = online(&mut net, relay);
    net.machines[game].down.stall(net.now + 25.0);
    net.run(40.0);
    assert_eq!(net.machines[game].signals(ALL), ["connected(false)"]);
}

#[test]
fn pings_that_waited_for_a_loading_host_say_nothing_about_the_link() {
    for loading_s in [3.5, 5.0, 14.0, 14.9] {
        let mut net = Net::new(1);
        let (relay, game) = (net.add_relay(), net.add_game());
        net.machines[game].prefers_plug_in = true;
        net.connect(game, net.address_of(relay), None);
        net.run(4.2);
        net.machines[relay].is_frozen = true;
        net.run(loading_s);
        net.machines[relay].is_frozen = false;
        for _ in 0..100 {
            net.run(0.1);
            let round_trip_s = net.with(game, |client, now| client.stats(now).round_trip_s).unwrap();
            assert!(
                round_trip_s < if loading_s > 5.0 { 0.01 } else { 1.0 },
                "{round_trip_s} after {loading_s} s"
            );
        }
    }
}

#[test]
fn a_client_that_replaces_one_which_has_panicked_reports_it_and_connects_again() {
    let mut net = Net::new(1);
    let relay = net.add_relay();
    let game = net.create(Some(relay), json!({}));
    net.with(game, |client, now| *client = client.after_panic(now, [1; 32], "a test"));
    assert_eq!(
        net.machines[game].signals(ALL)[2..],
        ["error(INTERNAL_ERROR)", "zone_error(INTERNAL_ERROR)", "disconnected(false)"]
    );
    net.create_with(game, Some(relay), json!({}));
}
