//! Zones that players host over the internet: who takes over, and who learns whose address.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use deltaplan_protocol::v1::{AddonReach, HostRole, Probe};
use deltaplan_protocol::{Envelope, Message};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::ZoneRequest;
use deltaplan_zone::reach::{Reachability, Verdict};
use rand::RngExt;
use serde_json::{Value, json};

use crate::machine::{Firewall, Uplink};
use crate::net::Net;
use crate::recovery::are_with;
use crate::router::Router;
use crate::{for_seeds, history_count};

const SEEDS: u64 = 10;
const HOST_HOME: u8 = 1;
const MAPPED: bool = true;
const UNMAPPED: bool = false;

impl Net {
    /// Has the machine's router open or close a port, which is never the one that the relay listens on.
    fn set_mapped(&mut self, game: usize, is_mapped: bool) {
        let machine = &mut self.machines[game];
        machine.router.mapped_port = is_mapped.then_some(20_000 + game as u16);
        let public_address = machine.router.mapped_address();
        let lan_address = public_address.map(|public| machine.local_end(public));
        let verdict = if is_mapped { Verdict::Mapped } else { Verdict::NoRouter };
        let reachability = Reachability { verdict, text: String::new(), public_address, lan_address };
        self.with(game, |client, now| client.handle_reachability(now, reachability));
    }

    fn add_game_in(&mut self, home: u8) -> usize {
        let game = self.add_game();
        self.machines[game].router = Router::of_home(home);
        self.machines[game].received = Some(Vec::new());
        if home != HOST_HOME {
            let round_trip_s = self.rng.random_range(0.02..0.2);
            self.machines[game].uplink = Uplink { round_trip_s, jitter_s: 0.005 };
        }
        game
    }

    /// Sends what a modified game could.
    fn offer(&mut self, game: usize, public_address: &str, lan_ip: &str) {
        let offer = AddonReach { public_address: public_address.to_owned(), lan_ip: lan_ip.to_owned() };
        let (envelope, (link, encoding)) =
            (Envelope::from(Message::AddonReach(offer)), self.machines[game].link);
        let encoded = encoding.encode(deltaplan_protocol::Contract::built_in(), &envelope).unwrap();
        assert!(self.with(game, |client, now| client.send(now, link, &envelope, encoded)));
        self.run(1.0);
    }

    /// All that any server has sent to this game, as JSON.
    fn all_told(&self, game: usize) -> String {
        self.machines[game].received.iter().flatten().map(|text| text.as_str()).collect()
    }

    /// What the last snapshot says of the seat with this join order.
    fn seat_as_told(&self, game: usize, join_order: usize) -> Value {
        let told = self.machines[game].received.iter().flatten();
        let frames = told.map(|text| serde_json::from_str::<Value>(text.as_str()).unwrap());
        let last = frames.filter_map(|frame| frame.get("zoneSnapshot").cloned()).next_back().unwrap();
        last["seats"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["peer"]["joinOrder"] == join_order)
            .unwrap()
            .clone()
    }
}

/// A mapped host in home 1 as game 0, and its guests by their homes.
fn party(seed: u64, guests: &[(u8, bool)]) -> Net {
    let mut net = Net::new(seed);
    let host = net.add_game_in(HOST_HOME);
    net.create_with(host, None, json!({}));
    net.set_mapped(host, true);
    for &(home, is_mapped) in guests {
        let (game, code) = (net.add_game_in(home), net.machines[host].view.code.clone());
        let from_afar = net.machines[host].router.mapped_address().filter(|_| home != HOST_HOME);
        net.connect(game, from_afar.unwrap_or(net.address_of(host)), Some(ZoneRequest::Join(code)));
        net.run_until(|net| net.machines[game].view.is_inside());
        net.set_mapped(game, is_mapped);
    }
    net.run(3.0 + seed as f64 % 10.0 * 0.37);
    net.machines.iter_mut().for_each(|machine| machine.trace.clear());
    net
}

/// Ends the host in the way that the seed picks: a crash that is refused, one that is not, or a pulled cable.
fn lose(net: &mut Net, host: usize, seed: u64) {
    match seed % 3 {
        0 => {}
        1 => net.machines[host].firewall = Firewall::Silent,
        _ => net.machines[host].side = 1,
    }
    net.kill(host);
}

/// Checks that the games meet at `heir` with their ids, and that nobody else has hosted meanwhile.
#[track_caller]
fn assert_go_on_at(net: &mut Net, heir: usize, games: &[usize], seed: u64) {
    let ids = |net: &Net| games.iter().map(|game| net.machines[*game].view.my_id.clone()).collect::<Vec<_>>();
    let before = ids(net);
    net.run(15.0);
    let traces: Vec<_> = net.machines.iter().map(|machine| &machine.trace).collect();
    assert!(are_with(net, heir, games) && ids(net) == before, "seed {seed}: {traces:#?}");
    for game in games {
        let expected = format!("host({})", net.machines[heir].view.my_id);
        assert_eq!(net.machines[*game].signals(&["host("]), [expected], "seed {seed}: {traces:#?}");
    }
    net.machines.iter_mut().for_each(|machine| machine.trace.clear());
}

#[test]
fn a_guest_whom_the_internet_reaches_takes_over_before_earlier_ones() {
    for seed in 0..SEEDS {
        let lan = (HOST_HOME, UNMAPPED);
        let mut net = party(seed, &[lan, lan, (2, UNMAPPED), (3, MAPPED), (4, MAPPED)]);
        lose(&mut net, 0, seed);
        assert_go_on_at(&mut net, 4, &[1, 2, 3, 4, 5], seed);
        lose(&mut net, 4, seed / 3);
        assert_go_on_at(&mut net, 5, &[1, 2, 3, 5], seed);
    }
}

#[test]
fn guests_behind_one_router_find_each_other_without_hairpinning() {
    for seed in 0..SEEDS {
        for home in [HOST_HOME, 2] {
            let mut net = party(seed, &[(home, UNMAPPED), (3, UNMAPPED), (home, MAPPED), (home, MAPPED)]);
            lose(&mut net, 0, seed);
            assert_go_on_at(&mut net, 3, &[1, 2, 3, 4], seed);
            lose(&mut net, 3, seed / 3);
            assert_go_on_at(&mut net, 4, &[1, 2, 4], seed);
        }
    }
}

#[test]
fn a_guest_who_was_far_from_the_last_host_is_near_to_its_neighbours_under_the_next() {
    for seed in 0..SEEDS {
        let mut net = party(seed, &[(2, UNMAPPED), (2, UNMAPPED), (2, MAPPED)]);
        lose(&mut net, 0, seed);
        assert_go_on_at(&mut net, 3, &[1, 2, 3], seed);
        lose(&mut net, 3, seed / 3);
        assert_go_on_at(&mut net, 1, &[1, 2], seed);
    }
}

#[test]
fn a_mapping_that_is_lost_or_leads_nowhere_passes_the_zone_to_the_next() {
    for seed in 0..SEEDS {
        let mut net = party(seed, &[(2, MAPPED), (3, MAPPED), (4, UNMAPPED), (5, MAPPED)]);
        net.set_mapped(1, false);
        net.machines[2].firewall = Firewall::Closed;
        net.run(1.0);
        lose(&mut net, 0, seed);
        assert_go_on_at(&mut net, 4, &[1, 2, 3, 4], seed);
    }
}

#[test]
fn a_far_guest_bears_a_short_outage_and_comes_back_from_a_long_one() {
    for seed in 0..SEEDS {
        let mut net = party(seed, &[(2, UNMAPPED), (3, UNMAPPED), (4, MAPPED)]);
        for (guest, outage_s) in [(1, 9.0), (1, 30.0), (3, 30.0)] {
            net.set_cut(guest, true);
            net.run(outage_s);
            assert_eq!(net.machines[guest].view.is_hosting, outage_s > 10.0, "seed {seed}");
            net.set_cut(guest, false);
            net.run(10.0);
            assert!(are_with(&net, 0, &[0, 1, 2, 3]), "seed {seed}, guest {guest}");
        }
        assert_eq!(net.machines[0].ids(), ["1", "2", "3", "4"]);
    }
}

#[test]
fn a_host_that_was_cut_off_joins_its_successor_at_the_mapped_port() {
    for seed in 0..SEEDS {
        let mut net = party(seed, &[(2, UNMAPPED), (3, MAPPED), (4, UNMAPPED)]);
        net.set_cut(0, true);
        assert_go_on_at(&mut net, 2, &[1, 2, 3], seed);
        net.set_cut(0, false);
        assert!(net.run_until(|net| are_with(net, 2, &[0, 1, 2, 3])) < 10.0, "seed {seed}");
        assert_eq!(net.machines[0].view.my_id, "1");
    }
}

#[test]
fn a_public_address_reaches_other_guests_only_if_its_game_has_asked_for_a_mapping() {
    let mut net =
        party(1, &[(HOST_HOME, UNMAPPED), (HOST_HOME, UNMAPPED), (2, UNMAPPED), (3, UNMAPPED), (4, MAPPED)]);
    lose(&mut net, 0, 0);
    assert_go_on_at(&mut net, 5, &[1, 2, 3, 4, 5], 0);
    let knows = |game, address: &str| net.all_told(game).contains(&format!("\"{address}:"));
    for guest in 1..=4 {
        assert!(knows(guest, "11.0.0.4"));
        assert_eq!((knows(guest, "11.0.0.2"), knows(guest, "11.0.0.3")), (guest == 3, guest == 4));
        assert_eq!(knows(guest, "10.0.0.2"), guest <= 2, "only neighbours are given a private address");
    }
}

#[test]
fn a_guest_can_offer_no_address_but_its_own() {
    let mut net = party(1, &[(2, UNMAPPED), (HOST_HOME, UNMAPPED), (3, UNMAPPED), (2, UNMAPPED)]);
    for (game, foreign) in [(1, "11.0.0.9:81"), (1, "11.0.0.1:81"), (1, "10.0.0.9:81"), (2, "11.0.0.9:81")] {
        net.offer(game, foreign, "10.0.0.9");
        assert!(![3, 4].iter().any(|reader| net.all_told(*reader).contains(foreign)), "{foreign}");
    }
    net.offer(1, "11.0.0.2:5000", "11.0.0.9");
    assert_eq!(net.seat_as_told(4, 2)["standbyAddress"], "11.0.0.2:5000");
    net.offer(1, "11.0.0.2:5000", "10.0.0.9");
    assert_eq!(net.seat_as_told(3, 2)["standbyAddress"], "11.0.0.2:5000");
    assert!(!net.all_told(3).contains("10.0.0.9"));
}

#[test]
fn a_guest_who_came_another_way_proves_its_public_address() {
    let mut net = party(1, &[(2, UNMAPPED), (3, UNMAPPED)]);
    // The guest's connection stays as it is, as one over IPv6 would, and its new ones come from its router.
    let (game, code) = (net.add_game_in(HOST_HOME), net.machines[0].view.code.clone());
    net.connect(game, net.address_of(0), Some(ZoneRequest::Join(code)));
    net.run(1.0);
    net.machines[game].router = Router::of_home(4);
    net.set_mapped(game, true);
    net.run(2.0);
    assert_eq!(net.seat_as_told(1, 4)["standbyAddress"], "11.0.0.4:20003");
}

#[test]
fn a_guest_cannot_name_a_third_party_as_the_host() {
    for named in ["11.0.0.9:81", "10.0.0.99:81"] {
        let mut net = party(1, &[(3, UNMAPPED), (2, MAPPED)]);
        let zone_key =
            net.with_relay(0, |relay, _| relay.stored().zones[0].snapshot.zone_key.clone()).unwrap();
        let claim = |role: HostRole| Probe {
            zone_key: zone_key.clone(),
            role: role.into(),
            host_address: named.to_owned(),
            ..Probe::default()
        };
        let liar = net.machines[2].router.mapped_address().unwrap();
        net.with(0, |client, now| client.handle_visit(now, &claim(HostRole::Hosting), Some(liar.ip())));
        net.set_cut(1, true);
        net.run_until(|net| net.machines[1].view.is_reconnecting);
        for role in [HostRole::Following, HostRole::Hosting] {
            net.with(1, |client, now| {
                client.handle_visit(now, &claim(role), Some(liar.ip()));
                client.handle_answer(now, &Address::from(liar), claim(role), Some(liar.ip()));
            });
            net.run(2.0);
        }
        let probed: BTreeSet<SocketAddr> = net.machines.iter().flat_map(|it| it.probed.clone()).collect();
        assert!(probed.contains(&liar) && !probed.contains(&named.parse().unwrap()), "{probed:?}");
    }
}

#[test]
fn random_homes_stay_in_one_piece_while_any_guest_can_be_reached() {
    for_seeds(history_count(100), |seed| {
        let mut rng = Net::new(seed).rng;
        let guests: Vec<_> =
            (0..rng.random_range(2..8)).map(|_| (rng.random_range(1..5), rng.random())).collect();
        let (mut net, mut host) = (party(seed, &guests), 0);
        let mut games: Vec<usize> = (1..=guests.len()).collect();
        while let Some(&heir) = games.iter().find(|game| guests[**game - 1].1) {
            lose(&mut net, host, rng.random());
            assert_go_on_at(&mut net, heir, &games, seed);
            games.retain(|game| *game != heir);
            host = heir;
        }
    });
}
