//! Games in hidden tabs and on locked phones.

use deltaplan_protocol::close;
use deltaplan_protocol::v1::PilotPhase;
use deltaplan_rpc::{RELIABLE, SERVER};
use deltaplan_zone::client::{SavedSecret, ZoneRequest, ZoneSettings};
use glam::Vec3;
use serde_json::json;

use crate::multiplayer::engine::Engines;
use crate::net::Net;
use crate::party::{for_zone, number, state};

/// What becomes of a game once it has said that it is hidden.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hiding {
    /// Only its main thread stops.
    Tab,
    /// The whole page freezes, and the browser answers pings.
    Frozen,
    /// The phone leaves the network too.
    Silent,
    /// The phone resets the connection.
    Reset,
}

pub const WAYS: [Hiding; 4] = [Hiding::Tab, Hiding::Frozen, Hiding::Silent, Hiding::Reset];

impl Net {
    pub fn hide(&mut self, game: usize, way: Hiding) {
        let machine = &mut self.machines[game];
        (machine.is_blocked, machine.is_frozen) = (true, way != Hiding::Tab);
        machine.answers_pings = way == Hiding::Frozen;
        self.with(game, |client, now| client.set_hidden(now, true));
        if way == Hiding::Reset {
            self.end_connections(game, None);
        }
    }

    pub fn show(&mut self, game: usize) {
        let machine = &mut self.machines[game];
        (machine.is_blocked, machine.is_frozen) = (false, false);
        self.with(game, |client, now| client.set_hidden(now, false));
    }

    fn id(&self, game: usize) -> String {
        self.machines[game].view.my_id.clone()
    }

    fn forget_signals(&mut self) {
        self.machines.iter_mut().for_each(|machine| machine.trace.clear());
    }
}

fn on_relay<const COUNT: usize>(seed: u64) -> (Net, usize, [usize; COUNT]) {
    let mut net = Net::new(seed);
    let relay = net.add_relay();
    let games = net.party(Some(relay), json!({}));
    net.forget_signals();
    (net, relay, games)
}

#[test]
fn a_hidden_leader_gives_up_the_lead_at_once_and_keeps_its_seat_for_five_minutes() {
    for (way, use_udp) in WAYS.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let mut net = Net::new(1);
        (net.use_udp, net.direct_paths) = (use_udp, use_udp);
        let relay = net.add_relay();
        let [ann, bob] = net.party(Some(relay), json!({}));
        let (ann_id, bob_id) = (net.id(ann), net.id(bob));
        net.fly(ann, state(Vec3::X, Vec3::ZERO, PilotPhase::Stand));
        net.run(2.0);
        net.forget_signals();
        assert_eq!(net.with(ann, |client, now| client.stats(now).is_udp), use_udp);
        // A frozen page repeats no packet, so the word must not depend on one.
        net.machines[ann].udp.is_cut = true;
        net.hide(ann, way);
        net.run(0.05);
        net.machines[ann].udp.is_cut = false;
        assert_eq!(
            net.machines[bob].signals(&[""]),
            [format!("leader({bob_id})"), format!("peer_away({ann_id})")]
        );
        assert_eq!(net.machines[bob].view.queue[0], bob_id);

        net.say(bob, 0..3, "");
        net.ask(bob, for_zone("laps", number(2))).unwrap();
        net.run(300.0);
        assert!(net.sample(bob, &ann_id).is_some(), "the wing holds");
        let is_disconnected = net.machines[bob].view.member(&ann_id).unwrap().is_disconnected;
        assert_eq!(is_disconnected, matches!(way, Hiding::Silent | Hiding::Reset), "{way:?}");
        net.show(ann);
        net.run(8.0);
        assert_eq!(net.machines[bob].signals(&[""])[2..], [format!("peer_returned({ann_id})")], "{way:?}");
        assert_eq!(
            net.with(bob, |client, now| client.stats(now).direct_paths),
            usize::from(use_udp),
            "{way:?}"
        );
        let ann = &net.machines[ann];
        assert_eq!((ann.numbers(), ann.property("", "laps")), (vec![0, 1, 2], Some(2)));
        assert_eq!((&ann.view.my_id, &ann.view.leader_id, ann.view.is_hidden), (&ann_id, &bob_id, false));
        assert!(ann.signals(&["peer_", "zone_", "missed"]).is_empty(), "{:?}", ann.trace);
    }
}

#[test]
fn the_lead_stays_while_all_are_hidden_and_goes_to_the_first_who_is_visible() {
    let (mut net, relay, [ann, bob]) = on_relay(2);
    let leader =
        |net: &mut Net| net.with_relay(relay, |relay, _| relay.zones()[0].leader_id.clone()).unwrap();
    for (game, way) in [(ann, Hiding::Tab), (bob, Hiding::Silent)] {
        net.hide(game, way);
        net.run(10.0);
    }
    assert_eq!(leader(&mut net), net.id(bob));

    let carl = net.add_game();
    net.with(carl, |client, now| client.set_hidden(now, true));
    net.join_with(carl, ann, relay);
    net.run(1.0);
    assert_eq!(leader(&mut net), net.id(bob));
    assert!(net.machines[carl].view.is_hidden);
    net.show(carl);
    net.run(0.05);
    assert!(net.machines[carl].view.is_leader() && !net.machines[carl].view.is_hidden);
}

#[test]
fn a_hidden_seat_outlasts_its_link_by_ten_minutes_unless_its_page_is_closed() {
    for (code, kept_s) in [(None, 600.0), (Some(close::GOING_AWAY), 90.0)] {
        let (mut net, _, [ann, bob]) = on_relay(3);
        net.hide(bob, Hiding::Silent);
        net.end_connections(bob, code);
        net.run(kept_s - 1.0);
        assert_eq!(net.machines[ann].ids().len(), 2);
        net.run(2.0);
        assert_eq!(net.machines[ann].ids().len(), 1);
    }
}

#[test]
fn a_reloaded_page_is_visible_on_its_old_seat() {
    let (mut net, relay, [ann, bob]) = on_relay(4);
    let (id, code) = (net.id(bob), net.machines[bob].view.code.clone());
    let saved = net.with(bob, |client, _| client.seat_seed().map(SavedSecret::Seed));
    net.hide(bob, Hiding::Tab);
    net.end_connections(bob, Some(close::GOING_AWAY));
    net.kill(bob);
    net.run(2.0);
    let fresh = net.add_game();
    (net.machines[bob].client, net.machines[bob].is_blocked) = (net.machines[fresh].client.take(), false);
    net.with(bob, |client, now| client.enter_zone(now, ZoneRequest::Join(code), saved));
    net.connect(bob, net.address_of(relay), None);
    net.run(1.0);
    assert_eq!(
        net.machines[ann].signals(&[""]),
        [format!("peer_away({id})"), format!("peer_returned({id})")]
    );
}

#[test]
fn a_game_stays_hidden_through_a_long_outage_and_a_restart_of_the_relay() {
    for way in [Hiding::Tab, Hiding::Silent] {
        let (mut net, relay, [ann, bob]) = on_relay(5);
        let id = net.id(bob);
        net.hide(bob, way);
        net.run(1.0);
        net.set_cut(bob, true);
        net.run(100.0);
        let stored = net.stored(relay);
        net.restart_relay(relay, stored);
        net.run(300.0);
        net.set_cut(bob, false);
        net.run(10.0);
        assert_eq!(net.machines[ann].view.member(&id).unwrap().is_disconnected, way == Hiding::Silent);
        assert_eq!(net.machines[ann].signals(&["peer_"]), [format!("peer_away({id})")]);
        net.show(bob);
        net.run(3.0);
        assert_eq!(net.machines[ann].signals(&["peer_"])[1..], [format!("peer_returned({id})")]);
        assert!(net.id(bob) == id && !net.machines[bob].view.is_hidden);
    }
}

#[test]
fn a_hidden_guest_of_a_game_keeps_its_seat_through_a_takeover() {
    for way in WAYS {
        let mut net = Net::new(6);
        let host = net.create(None, json!({}));
        let ann = net.add_game();
        net.configure(ann, ZoneSettings { host_migration: false, ..ZoneSettings::default() });
        net.join_with(ann, host, host);
        let bob = net.join(host, host);
        net.run(1.0);
        let id = net.id(ann);
        net.hide(ann, way);
        net.run(10.0);
        net.kill(host);
        net.run(300.0);
        assert!(net.machines[bob].view.is_leader() && net.machines[bob].view.is_away(&id), "{way:?}");
        net.show(ann);
        net.run(10.0);
        assert_eq!((net.machines[bob].view.is_away(&id), net.id(ann)), (false, id), "{way:?}");
    }
}

#[test]
fn games_that_keep_no_seats_hear_who_is_hidden_and_keep_none_then_either() {
    let mut net = Net::new(7);
    let (relay, games @ [ann, bob]) = (net.add_relay(), [net.add_game(), net.add_game()]);
    games
        .into_iter()
        .for_each(|it| net.configure(it, ZoneSettings { resume_grace_s: 0.0, ..ZoneSettings::default() }));
    net.create_with(ann, Some(relay), json!({}));
    net.join_with(bob, ann, relay);
    let id = net.id(ann);
    net.hide(ann, Hiding::Tab);
    net.run(60.0);
    net.show(ann);
    net.run(1.0);
    net.hide(ann, Hiding::Reset);
    net.run(1.0);
    let expected = ["away", "returned", "away", "left"].map(|change| format!("peer_{change}({id})"));
    assert_eq!(net.machines[bob].signals(&["peer_", "host", "disconnected"]), expected);
}

#[test]
fn nothing_is_said_by_a_bare_client_or_to_an_older_server() {
    let mut net = Net::new(8);
    net.sent = Some(Vec::new());
    let (relay, bare) = (net.add_relay(), net.add_game());
    net.connect(bare, net.address_of(relay), None);
    net.run(1.0);
    net.send(bare, json!({"createZone": {}}));
    net.hide(bare, Hiding::Tab);
    net.run(300.0);
    net.show(bare);
    assert_eq!(net.machines[bare].signals(&[""]), ["connected(false)"]);

    let mut sent = net.sent.take().unwrap();
    let mut net = Net::new(8);
    net.sent = Some(Vec::new());
    net.rewrite = Some(|frame| {
        let Some(frame) = frame.as_object_mut() else { return };
        frame.remove("zoneSnapshot");
        frame.get_mut("welcome").into_iter().for_each(|welcome| welcome["addonFeatures"] = json!([]));
    });
    let relay = net.add_relay();
    let [ann, bob] = net.party(Some(relay), json!({}));
    net.fly(ann, state(Vec3::X, Vec3::ZERO, PilotPhase::Stand));
    net.hide(ann, Hiding::Tab);
    net.run(20.0);
    assert!(net.sample(bob, &net.id(ann)).is_some(), "the wing is still sent");
    net.show(ann);
    sent.extend(net.sent.take().unwrap());
    assert!(
        sent.iter()
            .all(|(.., text)| !text.as_str().contains("isHidden") && !text.as_str().contains("Visibility"))
    );
}

#[test]
fn a_pilot_who_flips_in_every_frame_costs_the_others_little_and_gains_nothing() {
    let (mut net, _, [ann, spoiler]) = on_relay(9);
    net.machines[ann].received = Some(Vec::new());
    for frame in 0..6000 {
        net.with(spoiler, |client, now| client.set_hidden(now, frame % 2 == 0));
        net.run(0.01);
    }
    net.run(3.0);
    let received = net.machines[ann].received.take().unwrap();
    let snapshots = received.iter().filter(|text| text.as_str().contains("zoneSnapshot")).count();
    assert!((20..=2 * (10 + 32)).contains(&snapshots), "{snapshots} in a minute");
    assert!(net.machines[ann].signals(&["leader"]).is_empty());
    assert!(!net.machines[ann].view.is_away(&net.id(spoiler)) && !net.machines[spoiler].view.is_hidden);

    net.hide(spoiler, Hiding::Silent);
    net.run(10.0);
    let kick = deltaplan_zone::client::Request::Kick { id: net.id(spoiler), reason: String::new() };
    net.ask(ann, kick).unwrap();
    net.run(1.0);
    net.show(spoiler);
    net.run(3.0);
    assert_eq!(net.machines[spoiler].signals(&["zone_"]), ["zone_error(KICKED)"]);
}

#[test]
fn a_hidden_guest_of_godots_multiplayer_stays_connected_while_its_link_lives() {
    for way in WAYS {
        let mut net = Net::new(10);
        let (mut engines, games @ [host, _, bob]) = Engines::party(&mut net);
        let gone = [format!("disconnected({})", engines.0[&bob].id)];
        net.hide(bob, way);
        engines.run(&mut net, &games, (300.0, 2.0), |_, engine, peer| engine.call_all(peer, RELIABLE, 0));
        let has_link = matches!(way, Hiding::Tab | Hiding::Frozen);
        assert_eq!(engines.0[&host].trace, gone[..usize::from(!has_link)], "{way:?}");
        net.show(bob);
        engines.run(&mut net, &games, (8.0, 30.0), |_, _, _| {});
        engines.check(&games).unwrap();
        assert_eq!(engines.0[&bob].trace.is_empty(), has_link, "{way:?}");
    }
}

#[test]
fn a_hidden_peer_1_is_waited_for_until_its_timeout() {
    for way in WAYS {
        let mut net = Net::new(11);
        let (mut engines, games @ [host, ann, _]) = Engines::party(&mut net);
        for (hidden_s, server) in [(8.0, host), (10.5, ann)] {
            net.hide(host, way);
            engines.run(&mut net, &games, (hidden_s, 10.0), |_, engine, peer| {
                engine.call_all(peer, RELIABLE, 0)
            });
            assert_eq!(engines.0[&server].id, SERVER, "{way:?}");
            net.show(host);
            engines.run(&mut net, &games, (8.0, 30.0), |_, _, _| {});
            engines.check(&games).unwrap();
            assert_eq!(engines.0[&ann].trace.is_empty(), server == host, "{way:?}");
        }
    }
}

#[test]
fn the_wait_for_a_hidden_leader_who_plays_begins_when_somebody_comes_and_ends_with_its_page() {
    for is_closed in [false, true] {
        let (mut net, relay, [ann]) = on_relay(12);
        net.set_play(ann, Some(10.0));
        net.hide(ann, Hiding::Silent);
        net.run(if is_closed { 0.1 } else { 60.0 });
        let bob = net.join(ann, relay);
        if is_closed {
            net.end_connections(ann, Some(close::GOING_AWAY));
        }
        let waited_s = net.run_until(|net| net.machines[bob].view.is_leader());
        assert!(if is_closed { waited_s < 0.1 } else { (9.9..10.2).contains(&waited_s) }, "{waited_s}");
    }
}
