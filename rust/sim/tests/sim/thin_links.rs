//! A full zone with 20 bots, on links that can't carry all of it.

use std::collections::BTreeMap;

use deltaplan_zone::client::Stats;
use deltaplan_zone::client::poses::{Mode, PilotEvent};
use serde_json::json;

use crate::machine::Uplink;
use crate::net::Net;
use crate::quantile;
use crate::smoothness::{circling, position};

const BOTS: usize = 20;
const OTHERS: usize = 15 + BOTS;
const STEP_S: f64 = 0.025;
const NEARBY: Uplink = Uplink { round_trip_s: 0.05, jitter_s: 0.002 };

struct Zone {
    net: Net,
    server: usize,
    /// The first leads, and the last is the viewer.
    games: [usize; 16],
    /// The second pilot sends states of this size by hand, 8 a second, in place of ordinary ones.
    huge_bytes: Option<usize>,
    steps: usize,
}

/// What the viewer got of each other pilot and bot, apart from one who sends huge states.
#[derive(Debug)]
struct Seen {
    median_age_s: f64,
    worst_age_s: f64,
    /// States a second of the pilot who was heard least, and most.
    rates: (f64, f64),
    bytes_per_s: f64,
    /// The share of frames in which a wing was between two states.
    interpolated: f64,
    /// How far a wing was from its true path, at the 99th percentile.
    error_m: f64,
    huge_states: usize,
}

impl Zone {
    fn new(is_hosted: bool, prefer_json: bool, uplink: Uplink) -> Self {
        let mut net = Net::new(2);
        (net.prefer_json, net.use_udp) = (prefer_json, true);
        let relay = (!is_hosted).then(|| net.add_relay());
        let leader = net.create(relay, json!({"botsCount": BOTS}));
        let (server, mut games) = (relay.unwrap_or(leader), [leader; 16]);
        for (index, game) in games.iter_mut().enumerate().skip(1) {
            *game = net.add_game();
            if index == 15 {
                net.machines[*game].uplink = uplink;
            }
            net.join_with(*game, leader, server);
        }
        net.run(60.0);
        let mut zone = Self { net, server, games, huge_bytes: None, steps: 0 };
        // Real pilots are not in step.
        for game in games {
            zone.net.fly(game, circling(zone.net.zone_time(game)));
            zone.net.run(0.1 / 16.0);
        }
        zone.fly(3.0);
        zone
    }

    fn viewer(&self) -> usize {
        self.games[15]
    }

    fn stats(&mut self, game: usize) -> Stats {
        self.net.with(game, |client, now| client.stats(now))
    }

    fn thin_down(&mut self, kbit: Option<f64>) {
        let viewer = self.viewer();
        self.net.machines[viewer].down.kbit = kbit;
    }

    fn fly(&mut self, seconds: f64) -> Seen {
        let (viewer, leader, second) = (self.viewer(), self.games[0], self.games[1]);
        let bytes_before = self.stats(viewer).traffic.bytes_in;
        let (mut ages, mut counts, mut huge_states) = (Vec::new(), BTreeMap::<String, f64>::new(), 0);
        let (mut errors, mut interpolated) = (Vec::new(), 0.0);
        self.net.machines.iter_mut().for_each(|machine| machine.trace.clear());
        self.net.machines[viewer].inbox = Some(Vec::new());
        for _ in 0..(seconds / STEP_S) as usize {
            self.steps += 1;
            for game in self.games {
                let time = self.net.zone_time(game);
                match self.huge_bytes.filter(|_| game == second) {
                    None => self.net.fly(game, circling(time)),
                    Some(size) if self.steps.is_multiple_of(5) => {
                        self.net.with(game, |client, now| client.set_local_state(now, None));
                        self.net.send(game, json!({"pilotState": {"t": time, "cargo": "x".repeat(size)}}));
                    }
                    Some(_) => {}
                }
            }
            let state = circling(self.net.zone_time(leader));
            (0..BOTS).for_each(|bot| self.net.fly_bot(leader, &format!("bot-{bot}"), state.clone()));
            self.net.run(STEP_S);

            let time = self.net.zone_time(viewer);
            let inbox = self.net.machines[viewer].inbox.replace(Vec::new()).unwrap();
            for frame in inbox.iter().filter(|frame| frame.kind == "pilotState") {
                if self.huge_bytes.is_some() && frame.from_id == "2" {
                    huge_states += 1;
                    continue;
                }
                ages.push(time - frame.body["t"].as_f64().unwrap());
                *counts.entry(format!("{}{:?}", frame.from_id, frame.body.get("pilotId"))).or_default() +=
                    1.0;
            }
            let events = self.net.pilot_events(viewer);
            let is_loss = |event: &PilotEvent| matches!(event, PilotEvent::Lost(id) if id != "2" || self.huge_bytes.is_none());
            assert!(!events.iter().any(is_loss), "{events:?}");
            for sample in ["1", "9", "bot-7"].map(|id| self.net.sample(viewer, id)).into_iter().flatten() {
                errors.push(sample.pose.pos.as_dvec3().distance(position(sample.t)));
                interpolated += f64::from(sample.mode == Mode::Interp);
            }
        }
        for machine in &self.net.machines {
            assert_eq!(machine.signals(&["peer_away", "disconnected"]), [""; 0]);
        }
        assert_eq!(counts.len(), OTHERS - usize::from(self.huge_bytes.is_some()));
        let mut rates: Vec<f64> = counts.values().map(|count| count / seconds).collect();
        Seen {
            median_age_s: quantile(&mut ages, 0.5),
            worst_age_s: quantile(&mut ages, 1.0),
            rates: (quantile(&mut rates, 0.0), quantile(&mut rates, 1.0)),
            bytes_per_s: (self.stats(viewer).traffic.bytes_in - bytes_before) as f64 / seconds,
            interpolated: interpolated / errors.len() as f64,
            error_m: quantile(&mut errors, 0.99),
            huge_states,
        }
    }

    /// Lets the link settle first.
    fn watch(&mut self, seconds: f64) -> Seen {
        self.fly(12.0);
        let seen = self.fly(seconds);
        println!("{seen:.2?}");
        seen
    }

    fn thinned(&mut self) -> u64 {
        let at_relay = self.net.with_relay(self.server, |relay, _| relay.stats().thinned_states).unwrap();
        at_relay + self.games.map(|game| self.stats(game).traffic.thinned_out).iter().sum::<u64>()
    }
}

#[test]
fn binary_takes_a_fifth_of_the_bytes_and_a_hosts_uplink_under_a_third() {
    let [(binary, binary_uplink), (json, json_uplink)] = [false, true].map(|prefer_json| {
        let mut zone = Zone::new(true, prefer_json, NEARBY);
        zone.net.machines[zone.server].up.bytes = 0;
        (zone.fly(10.0).bytes_per_s, zone.net.machines[zone.server].up.bytes as f64)
    });
    println!("{binary} and {json} B/s down; {binary_uplink} and {json_uplink} B up");
    assert!(binary <= json / 5.0 && binary_uplink <= json_uplink * 0.3);
}

#[test]
fn a_clean_link_thins_nothing_however_far_or_uneven() {
    for prefer_json in [false, true] {
        for (round_trip_s, jitter_s) in [(0.3, 0.0), (0.3, 0.05), (0.6, 0.02)] {
            let mut zone = Zone::new(false, prefer_json, Uplink { round_trip_s, jitter_s });
            let seen = zone.watch(20.0);
            assert!(zone.thinned() == 0 && seen.rates.0 > 9.9, "{round_trip_s} s, JSON {prefer_json}");
        }
    }
}

#[test]
fn at_256_kbit_every_state_comes_at_once() {
    let mut zone = Zone::new(false, false, NEARBY);
    zone.thin_down(Some(256.0));
    let seen = zone.watch(20.0);
    assert!(zone.thinned() == 0 && seen.rates.0 > 9.9 && seen.median_age_s < 0.15);
}

#[test]
fn a_thin_link_gets_every_pilots_fresh_states_less_often_for_as_long_as_it_is_thin() {
    for (prefer_json, kbit, least_rate) in
        [(false, 64.0, 4.0), (false, 32.0, 1.5), (true, 512.0, 6.5), (true, 128.0, 1.5)]
    {
        let mut zone = Zone::new(false, prefer_json, NEARBY);
        zone.thin_down(Some(kbit));
        for seen in [zone.watch(30.0), zone.watch(30.0)] {
            assert!(seen.median_age_s < 0.45 && seen.worst_age_s < 1.5, "{kbit} kbit/s");
            assert!(seen.rates.0 > least_rate && seen.rates.1 < seen.rates.0 * 1.3, "{kbit} kbit/s");
            assert!(seen.interpolated > 0.85 && seen.error_m < 0.3, "{kbit} kbit/s");
        }
        let (told, thinned) = (zone.stats(zone.viewer()).traffic.thinned_in, zone.thinned());
        assert!(told <= thinned && told > thinned * 9 / 10, "the viewer knows of {told} of {thinned}");
        assert_eq!(zone.net.with_relay(zone.server, |relay, _| relay.totals().thin_connections), Some(1));

        zone.thin_down(None);
        assert!(zone.watch(30.0).rates.0 > 9.9);
        assert_eq!(zone.net.with_relay(zone.server, |relay, _| relay.totals().thin_connections), Some(0));
    }
}

#[test]
fn a_hosts_guests_share_its_thin_uplink() {
    for (prefer_json, kbit) in [(false, 2000.0), (false, 700.0), (true, 2000.0)] {
        let mut zone = Zone::new(true, prefer_json, NEARBY);
        zone.net.machines[zone.server].up.kbit = Some(kbit);
        for _ in 0..3 {
            zone.net.machines.iter_mut().for_each(|machine| machine.down.bytes = 0);
            let seen = zone.watch(20.0);
            let mut shares = zone.games[1..]
                .iter()
                .map(|game| zone.net.machines[*game].down.bytes as f64)
                .collect::<Vec<_>>();
            let (least, most) = (quantile(&mut shares, 0.0), quantile(&mut shares, 1.0));
            println!("{least} to {most} B");
            assert!(seen.median_age_s < 0.45 && seen.rates.0 > 1.0 && most < 4.0 * least, "{kbit} kbit/s");
        }
    }
}

#[test]
fn a_leader_with_a_thin_uplink_thins_its_own_states() {
    let mut zone = Zone::new(false, false, NEARBY);
    zone.net.machines[zone.games[0]].up.kbit = Some(32.0);
    let thinned_by_others = |zone: &mut Zone| zone.thinned() - zone.stats(zone.games[0]).traffic.thinned_out;
    zone.fly(4.0);
    let at_first = thinned_by_others(&mut zone);
    let seen = zone.watch(30.0);
    assert!(seen.median_age_s < 0.35 && seen.worst_age_s < 1.25 && seen.rates.0 > 3.0 && seen.rates.1 > 9.9);
    assert!(at_first < 300 && thinned_by_others(&mut zone) == at_first, "{at_first}");
}

#[test]
fn one_who_sends_huge_states_starves_only_themselves() {
    for (kbit, huge_bytes, least_rate) in
        [(256.0, 60_000, 8.5), (256.0, 3000, 9.0), (64.0, 60_000, 3.5), (64.0, 1500, 3.5)]
    {
        let mut zone = Zone::new(false, false, NEARBY);
        zone.thin_down(Some(kbit));
        zone.fly(5.0);
        zone.huge_bytes = Some(huge_bytes);
        let seen = zone.watch(30.0);
        assert!(seen.median_age_s < 0.45 && seen.rates.0 > least_rate, "{huge_bytes} B at {kbit} kbit/s");
        assert!(seen.huge_states < 240 && (kbit < 100.0 || seen.huge_states > 3));
    }
}

#[test]
fn huge_states_all_pass_a_link_that_has_room_for_them() {
    let mut zone = Zone::new(false, false, NEARBY);
    zone.huge_bytes = Some(30_000);
    assert!(zone.watch(10.0).huge_states >= 79 && zone.thinned() == 0);
}

#[test]
fn a_stall_thins_nothing_after_its_end() {
    for stall_s in [0.3, 1.0, 2.5] {
        let mut zone = Zone::new(false, false, NEARBY);
        let viewer = zone.viewer();
        for _ in 0..3 {
            zone.net.machines[viewer].down.stall(zone.net.now + stall_s);
            zone.fly(stall_s + 1.0);
            let before = zone.thinned();
            zone.fly(2.0);
            assert_eq!(zone.thinned(), before, "after {stall_s} s");
        }
    }
}

#[test]
fn a_queue_of_somebody_elses_making_thins_little() {
    let mut zone = Zone::new(false, false, NEARBY);
    let viewer = zone.viewer();
    zone.net.machines[viewer].uplink = Uplink { round_trip_s: 0.45, jitter_s: 0.03 };
    let seen = zone.fly(30.0);
    assert!(seen.rates.0 > 9.0, "{seen:?}");
}

#[test]
fn reliable_messages_pass_a_thin_link_in_order_and_in_time() {
    let mut zone = Zone::new(false, false, NEARBY);
    let (leader, viewer, visitor) = (zone.games[0], zone.viewer(), zone.games[1]);
    zone.thin_down(Some(64.0));
    zone.fly(10.0);
    let code = zone.net.machines[leader].view.code.clone();
    zone.net.machines[viewer].inbox = Some(Vec::new());
    zone.net.machines[viewer].trace.clear();
    // The flights go on meanwhile, since a blocked game's last state is repeated.
    zone.net
        .send(leader, json!({"zoneState": {"clock": zone.net.zone_time(leader), "map": "x".repeat(25_000)}}));
    zone.net.run(10.0);
    for _ in 0..5 {
        zone.net.with(visitor, |client, now| client.leave_zone(now));
        let waited_s = zone.net.run_until(|net| net.machines[viewer].ids().len() == 15);
        assert!(waited_s < 1.5, "{waited_s} s");
        zone.net.with(visitor, |client, now| {
            client.enter_zone(now, deltaplan_zone::client::ZoneRequest::Join(code.clone()), None)
        });
        zone.net.run(2.0);
        zone.net.fly(visitor, circling(0.0));
        zone.net.run(2.0);
    }
    let machine = &zone.net.machines[viewer];
    assert_eq!(machine.signals(&["peer_", "disconnected"]), ["peer_left(2)", "peer_joined(2)"].repeat(5));
    let inbox = machine.inbox.as_ref().unwrap();
    assert_eq!(inbox.iter().filter(|frame| frame.body.contains_key("map")).count(), 1);
    let mut is_inside = true;
    for frame in inbox {
        is_inside = frame.kind == "peerJoined" || (is_inside && frame.kind != "peerLeft");
        assert!(is_inside || frame.from_id != "2", "a state came after its pilot had left");
    }
}
