//! The UDP lane and direct paths: what they gain, and that losing one loses nothing.

use deltaplan_link::Time;
use deltaplan_link::path::PathEvent;
use deltaplan_link::streams::{Input, multicast};
use deltaplan_protocol::paths::direct_frame::Content;
use deltaplan_protocol::paths::{DirectDatagram, DirectEvent, DirectFrame, Packet, Piece};
use deltaplan_protocol::{Contract, Encoding, PilotState};
use deltaplan_zone::client::{LinkQuality, Settings, Stats, Way, ZoneRequest};
use prost::Message;
use serde_json::json;

use crate::lobby::kick;
use crate::machine::{SPARE_STREAM, Uplink};
use crate::net::Net;
use crate::party::FRAME_S;
use crate::quantile;
use crate::smoothness::circling;

/// What the second game got of the first's traffic.
#[derive(Debug, Default)]
struct Heard {
    /// In the order of arrival, each with its delay.
    messages: Vec<(usize, Time)>,
    datagrams: Vec<(usize, Time)>,
    /// The longest time between two datagrams, and between two states.
    datagram_gap_s: Time,
    state_gap_s: Time,
}

impl Heard {
    fn delay_s(all: &[(usize, Time)], share: f64) -> Time {
        quantile(&mut Vec::from_iter(all.iter().map(|(_, delay_s)| *delay_s)), share)
    }

    #[track_caller]
    fn assert_nothing_reliable_is_lost(&self, frames: usize) {
        assert!(self.messages.iter().map(|(number, _)| *number).eq(0..frames), "{:?}", self.messages);
    }
}

/// `COUNT` games on a relay. Each has a round trip of `own_s` to the internet, and the relay one of `relay_s`.
fn zone<const COUNT: usize>(direct_paths: bool, own_s: f64, relay_s: f64) -> (Net, [usize; COUNT]) {
    let mut net = Net::new(7);
    (net.use_udp, net.direct_paths) = (true, direct_paths);
    let relay = net.add_relay();
    net.machines[relay].uplink = Uplink { round_trip_s: relay_s, jitter_s: 0.0 };
    let games: [usize; COUNT] = std::array::from_fn(|_| net.add_game());
    games
        .iter()
        .for_each(|game| net.machines[*game].uplink = Uplink { round_trip_s: own_s, jitter_s: 0.0002 });
    net.create_with(games[0], Some(relay), json!({}));
    games[1..].iter().for_each(|game| net.join_with(*game, games[0], relay));
    for game in games {
        net.with(game, |client, _| client.streams().allow_direct_paths(SPARE_STREAM));
    }
    net.run(4.0);
    (net, games)
}

impl Net {
    fn link_stats(&mut self, game: usize) -> Stats {
        self.with(game, |client, now| client.stats(now))
    }

    fn ways(&mut self, game: usize) -> Vec<Way> {
        self.with(game, |client, now| client.pilot_paths(now)).into_iter().map(|pilot| pilot.way).collect()
    }

    /// In each frame `from` flies, and sends `to` a message and a datagram. `at_frame` comes first.
    fn play(
        &mut self,
        [from, to]: [usize; 2],
        frames: usize,
        mut at_frame: impl FnMut(&mut Self, usize),
    ) -> Heard {
        let (start, to_id, mut heard) = (self.now, self.machines[to].view.my_id.clone(), Heard::default());
        self.machines[to].spare_stream.clear();
        let (mut state_at, mut last_t) = (None, f64::MIN);
        for frame in 0..frames {
            at_frame(self, frame);
            self.machines[to].inbox = Some(Vec::new());
            self.fly(from, circling(self.zone_time(from)));
            let bytes =
                |size| multicast::to_all([&*to_id], [&frame.to_le_bytes()[..], &vec![0; size]].concat());
            self.with(from, |client, _| {
                client.streams().queue(SPARE_STREAM, bytes(20));
                client.streams().send_datagram(SPARE_STREAM, 0, bytes(300));
            });
            self.run(FRAME_S);
            for state in self.machines[to].inbox.iter().flatten().filter(|it| it.kind == "pilotState") {
                let t = state.body["t"].as_f64().unwrap();
                assert!(std::mem::replace(&mut last_t, t) < t, "a state has come twice, or out of order");
                heard.state_gap_s =
                    heard.state_gap_s.max(state_at.replace(self.now).map_or(0.0, |at| self.now - at));
            }
        }
        self.run(2.0);
        let mut datagram_at = None;
        for (at, input) in &self.machines[to].spare_stream {
            let (all, data) = match input {
                Input::Message { data, .. } => (&mut heard.messages, data),
                Input::Datagram { data, .. } => {
                    heard.datagram_gap_s =
                        heard.datagram_gap_s.max(datagram_at.replace(at).map_or(0.0, |last| at - last));
                    (&mut heard.datagrams, data)
                }
                other => panic!("{other:?}"),
            };
            let number = usize::from_le_bytes(*data.first_chunk().unwrap());
            all.push((number, at - start - number as f64 * FRAME_S));
        }
        for game in [from, to] {
            assert_eq!(self.machines[game].signals(&["disconnected", "error"]), [""; 0]);
        }
        heard
    }

    /// What a modified game could put on its path to `game`.
    fn forge(&mut self, game: usize, number: u64, content: Content) {
        let data = DirectFrame { content: Some(content) }.encode_to_vec();
        let pieces = vec![Piece { frame: 1_000_000 + number, data, ..Piece::default() }];
        let packet = Packet { number: 1_000_000 + number, pieces, ..Packet::default() }.encode_to_vec();
        let path = self.udp.direct_path(game);
        self.with(game, |client, now| client.handle_path(now, path, PathEvent::Packet(packet)));
    }
}

#[test]
fn on_a_lossy_lane_nothing_waits_for_a_round_trip() {
    let (mut net, games @ [ann, _]) = zone(false, 0.06, 0.0);
    games.iter().for_each(|game| net.machines[*game].udp.loss = 0.05);
    net.play(games, 120, |_, _| {});
    let heard = net.play(games, 3600, |_, _| {});
    heard.assert_nothing_reliable_is_lost(3600);
    assert!(heard.datagrams.len() > 3600 * 87 / 100 && Heard::delay_s(&heard.datagrams, 0.99) < 0.062);
    // ENet needs a round trip of 0.12 s to repeat a packet, and loses one in ten here.
    let delays = [0.5, 0.99].map(|share| Heard::delay_s(&heard.messages, share));
    assert!(delays[0] < 0.062 && delays[1] < 0.06 + 0.1, "{delays:?}");
    let stats = net.link_stats(ann);
    assert!(stats.is_udp && (0.02..0.09).contains(&stats.loss), "{stats:?}");
}

#[test]
fn a_clean_lane_loses_and_repeats_nothing() {
    let (mut net, games @ [ann, _]) = zone(false, 0.06, 0.0);
    let before = net.link_stats(ann).traffic.bytes_out;
    let heard = net.play(games, 600, |_, _| {});
    heard.assert_nothing_reliable_is_lost(600);
    assert_eq!(heard.datagrams.len(), 600);
    let bytes = net.link_stats(ann).traffic.bytes_out - before;
    assert!(bytes < 600 * 480, "{bytes}");
}

#[test]
fn a_lane_that_dies_leaves_a_gap_of_half_a_second_at_most_and_comes_back() {
    for (cut_at, cut_frames) in [(60, 30), (61, 900), (63, 20), (65, 900)] {
        let (mut net, games @ [ann, bob]) = zone(false, 0.12, 0.0);
        let victim = if cut_at < 62 { ann } else { bob };
        let heard = net.play(games, 1000, |net, frame| {
            net.machines[victim].udp.is_cut = (cut_at..cut_at + cut_frames).contains(&frame);
            assert!(frame != 600 || net.link_stats(victim).is_udp == (cut_frames < 500));
        });
        heard.assert_nothing_reliable_is_lost(1000);
        assert!(
            heard.datagram_gap_s < 0.4 && heard.state_gap_s < 0.5,
            "{} {}",
            heard.datagram_gap_s,
            heard.state_gap_s
        );
        net.run(5.0);
        assert!(net.link_stats(victim).is_udp);
    }
}

#[test]
fn where_udp_is_blocked_the_websocket_carries_everything_and_attempts_are_rare() {
    let (mut net, [ann]) = zone(false, 0.03, 0.0);
    let bob = net.add_game();
    net.machines[bob].udp.is_cut = true;
    net.sent = Some(Vec::new());
    net.join_with(bob, ann, 0);
    net.run(0.1);
    let heard = net.play([ann, bob], 300, |_, _| {});
    heard.assert_nothing_reliable_is_lost(300);
    assert_eq!(heard.datagrams.len(), 300);
    net.run(600.0);
    let offers = net
        .sent
        .iter()
        .flatten()
        .filter(|(_, game, text)| *game == bob && text.as_str().contains("addonSignal"));
    assert!((8..16).contains(&offers.count()) && !net.link_stats(bob).is_udp);
    net.machines[bob].udp.is_cut = false;
    net.run(80.0);
    assert!(net.link_stats(bob).is_udp);
}

#[test]
fn large_and_small_messages_keep_one_order_across_both_ways() {
    let (mut net, [ann, bob]) = zone(false, 0.04, 0.0);
    [ann, bob]
        .iter()
        .for_each(|game| (net.machines[*game].udp.loss, net.machines[*game].udp.reorder) = (0.08, 0.1));
    let sizes =
        Vec::from_iter((0..400).map(|index| [9, 900, 1500, 40, 3900, 30, 20_000, 11][index % 8] + index));
    for (index, size) in sizes.iter().enumerate() {
        net.machines[ann].udp.is_cut = index % 150 > 130;
        net.with(ann, |client, _| {
            client.streams().queue(SPARE_STREAM, multicast::to_all(["2"], vec![*size as u8; *size]))
        });
        net.run(0.03);
    }
    net.run(3.0);
    let is_whole = |((_, input), size): (&(Time, Input), &usize)| matches!(input, Input::Message { data, .. } if *data == vec![*size as u8; *size]);
    let heard = &net.machines[bob].spare_stream;
    assert!(heard.len() == sizes.len() && heard.iter().zip(&sizes).all(is_whole));
}

#[test]
fn a_lane_that_loses_a_third_is_left_to_the_websocket() {
    let (mut net, games @ [ann, _]) = zone(false, 0.04, 0.0);
    net.machines[ann].udp.loss = 0.35;
    net.play(games, 600, |_, _| {}).assert_nothing_reliable_is_lost(600);
    assert!(!net.link_stats(ann).is_udp);
}

#[test]
fn the_simulator_loses_and_reorders_packets() {
    let (mut net, games @ [ann, _]) = zone(false, 0.04, 0.0);
    for quality in [(0.1, 0.0), (0.0, 0.1)] {
        let quality =
            LinkQuality { packet_loss: quality.0, packet_reorder: quality.1, ..LinkQuality::default() };
        net.with(ann, |client, now| client.simulate_link(now, quality));
        let heard = net.play(games, 600, |_, _| {});
        heard.assert_nothing_reliable_is_lost(600);
        assert!(heard.datagrams.is_sorted_by(|one, next| one.0 < next.0));
        assert!((480..580).contains(&heard.datagrams.len()), "{}", heard.datagrams.len());
    }
}

#[test]
fn neighbours_bypass_a_far_relay_which_then_carries_only_what_is_reliable() {
    let (mut net, games @ [ann, bob]) = zone(true, 0.005, 0.095);
    net.play(games, 30, |_, _| {});
    net.machines[0].up.bytes = 0;
    let heard = net.play(games, 600, |_, _| {});
    heard.assert_nothing_reliable_is_lost(600);
    assert_eq!(heard.datagrams.len(), 600);
    assert!(Heard::delay_s(&heard.datagrams, 1.0) < 0.006 && Heard::delay_s(&heard.messages, 1.0) < 0.006);
    assert!(net.machines[0].up.bytes < 600 * 400, "{}", net.machines[0].up.bytes);
    let figures = net.with(bob, |client, now| client.pilot_paths(now))[0].figures.unwrap();
    assert!((figures.round_trip_s - 0.01).abs() < 0.001 && net.ways(ann) == [Way::Direct], "{figures:?}");
    assert_eq!(net.with_relay(0, |relay, _| relay.links().iter().map(|it| it.direct_paths).sum()), Some(2));
}

#[test]
fn a_direct_path_that_is_slower_or_lossier_than_the_relay_is_not_used() {
    let (mut net, games @ [ann, _]) = zone(true, 0.02, 0.01);
    assert_eq!(net.ways(ann), [Way::Direct]);
    net.machines[ann].udp.detour_s = 0.04;
    net.play(games, 120, |_, _| {}).assert_nothing_reliable_is_lost(120);
    let pilot = net.with(ann, |client, now| client.pilot_paths(now)).remove(0);
    assert!(
        pilot.way == Way::Relay && (pilot.figures.unwrap().round_trip_s - 0.06).abs() < 0.002,
        "{pilot:?}"
    );
    net.machines[ann].udp.detour_s = 0.0;
    net.run(20.0);
    assert_eq!(net.ways(ann), [Way::Direct]);
}

#[test]
fn a_direct_path_that_dies_leaves_a_gap_of_half_a_second_at_most_and_comes_back() {
    for cut_at in 60..66 {
        let (mut net, games @ [ann, _]) = zone(true, 0.005, 0.095);
        let heard = net.play(games, 900, |net, frame| {
            net.machines[ann].udp.has_symmetric_nat = (cut_at..cut_at + 600).contains(&frame)
        });
        heard.assert_nothing_reliable_is_lost(900);
        assert!(
            heard.datagram_gap_s < 0.4 && heard.state_gap_s < 0.5,
            "{} {}",
            heard.datagram_gap_s,
            heard.state_gap_s
        );
        assert_eq!(net.ways(ann), [Way::Direct]);
    }
}

#[test]
fn no_address_is_gathered_until_both_agree_and_either_can_take_that_back() {
    for first in 0..2 {
        let (mut net, games) = zone::<2>(false, 0.01, 0.05);
        let agree = |net: &mut Net, game: usize, direct_paths| {
            net.with(games[game], |client, _| {
                client.configure(&Settings { direct_paths, ..Settings::default() })
            });
            net.run(30.0);
        };
        agree(&mut net, first, true);
        assert_eq!(net.udp.addresses_shown, 0);
        agree(&mut net, 1 - first, true);
        assert_eq!((net.udp.addresses_shown, net.ways(games[0])), (2, vec![Way::Direct]));
        agree(&mut net, first, false);
        assert_eq!((net.udp.addresses_shown, games.map(|game| net.udp.direct_ends(game))), (2, [0, 0]));
    }
}

#[test]
fn a_kick_ends_the_paths_of_a_pilot_who_never_hears_of_it() {
    let (mut net, games @ [ann, bob, cid]) = zone(true, 0.01, 0.05);
    assert_eq!(games.map(|game| net.udp.direct_ends(game)), [2; 3]);
    net.machines[cid].is_frozen = true;
    net.ask(ann, kick("3")).unwrap();
    net.run(0.1);
    assert_eq!([ann, bob, cid].map(|game| net.udp.direct_ends(game)), [1, 1, 2]);
}

#[test]
fn a_path_carries_nothing_that_the_relay_would_refuse() {
    let (mut net, [ann, bob]) = zone(true, 0.01, 0.05);
    net.say(bob, [1], "");
    net.run(1.0);
    net.machines[ann].inbox = Some(Vec::new());
    let state = |from_id: &str, is_bot| {
        let state = PilotState { is_bot, pilot_id: "bot-1".into(), t: 1.0, ..PilotState::default() };
        let envelope = deltaplan_protocol::Envelope { from_id: from_id.into(), ..state.into() };
        Content::States(
            Encoding::Binary.encode(Contract::built_in(), &envelope).unwrap().into_frame().bytes().to_vec(),
        )
    };
    net.forge(ann, 1, state("1", true));
    net.forge(ann, 2, state("7", false));
    net.forge(ann, 3, Content::Datagram(DirectDatagram { stream_id: 1, lane: 0, payload: vec![1] }));
    for stream_id in [0, SPARE_STREAM.number()] {
        let event = DirectEvent { stream_id, stream: 5, number: 9, data: vec![1], ..DirectEvent::default() };
        net.forge(ann, 4 + u64::from(stream_id), Content::Event(event));
    }
    let senders =
        |net: &Net| Vec::from_iter(net.machines[ann].inbox.iter().flatten().map(|it| it.from_id.clone()));
    assert_eq!((senders(&net), net.machines[ann].numbers()), (vec!["2".to_owned()], vec![1]));
    assert!(net.machines[ann].spare_stream.is_empty());
    (10..10_000).for_each(|number| net.forge(ann, number, state("", false)));
    assert!(senders(&net).len() <= 2000);
}

#[test]
fn a_thin_uplink_goes_back_to_the_relays_fan_out() {
    let (mut net, games) = zone::<12>(true, 0.01, 0.02);
    let [thin, viewer] = [games[3], games[4]];
    net.machines[thin].up.kbit = Some(64.0);
    let mut ages = Vec::new();
    for step in 0..2400 {
        net.machines[viewer].inbox = Some(Vec::new());
        games.iter().for_each(|game| net.fly(*game, circling(net.zone_time(*game))));
        net.run(0.05);
        let states = net.machines[viewer]
            .inbox
            .iter()
            .flatten()
            .filter(|it| it.kind == "pilotState" && it.from_id == "4");
        ages.extend(
            states.filter(|_| step > 200).map(|it| net.zone_time(viewer) - it.body["t"].as_f64().unwrap()),
        );
    }
    let figures = (ages.len(), quantile(&mut ages, 0.5), quantile(&mut ages, 0.95));
    assert!(figures.0 > 1000 && figures.1 < 0.15 && figures.2 < 0.5, "{figures:?}");
    let paths = [thin, viewer].map(|game| net.link_stats(game).direct_paths);
    assert!(paths[0] < 6 && paths[1] >= 10, "{paths:?} {figures:?}");
}

#[test]
fn the_lane_comes_back_soon_after_a_thin_second() {
    let (mut net, games @ [ann, _]) = zone(false, 0.04, 0.0);
    let mut frames_without = 0;
    net.play(games, 2400, |net, frame| {
        net.machines[ann].up.kbit = (60..120).contains(&frame).then_some(120.0);
        frames_without += usize::from(!net.link_stats(ann).is_udp);
    });
    assert!(frames_without < 1200, "{frames_without}");
}

#[test]
fn states_that_have_waited_for_a_lost_message_reach_the_game_in_order_and_before_the_leave() {
    let (mut net, [ann, bob]) = zone(false, 0.04, 0.0);
    net.machines[bob].udp.loss = 0.15;
    net.machines[bob].inbox = Some(Vec::new());
    let code = net.machines[bob].view.code.clone();
    for round in 0..200 {
        net.with(ann, |client, now| client.enter_zone(now, ZoneRequest::Join(code.clone()), None));
        net.run_until(|net| net.machines[ann].view.is_inside());
        (0..4).for_each(|index| net.send(ann, json!({"pilotState": {"t": 4 * round + index + 1}})));
        net.with(ann, |client, now| client.leave_zone(now));
        net.run(0.3);
    }
    let (mut is_inside, mut times) = (false, Vec::new());
    for frame in net.machines[bob].inbox.iter().flatten() {
        is_inside = frame.kind == "peerJoined" || (is_inside && frame.kind != "peerLeft");
        times.extend((frame.kind == "pilotState").then(|| frame.body["t"].as_f64().unwrap()));
        assert!(is_inside || frame.kind != "pilotState");
    }
    assert!(times.len() > 400 && times.is_sorted(), "{times:?}");
}
