//! Paths between two games.

use std::collections::BTreeSet;

use deltaplan_link::path::Remote;

use crate::network::{Network, SERVER, address};
use crate::router::Nat::{self, Blocked, FullCone, PortRestricted, Symmetric};

pub const KINDS: [Option<Nat>; 5] =
    [None, Some(FullCone), Some(PortRestricted), Some(Symmetric), Some(Blocked)];

pub fn can_punch(a: Option<Nat>, b: Option<Nat>) -> bool {
    !matches!(
        (a, b),
        (Some(Blocked), _)
            | (_, Some(Blocked))
            | (Some(Symmetric), Some(Symmetric | PortRestricted))
            | (Some(PortRestricted), Some(Symmetric))
    )
}

#[test]
fn every_pair_that_can_be_punched_connects() {
    for (a, b) in KINDS.into_iter().flat_map(|a| KINDS.map(|b| (a, b))) {
        for (seed, loss) in [(0, 0.0), (1, 0.1), (2, 0.1), (3, 0.1)] {
            let mut net = Network::new(seed);
            (net.loss, net.jitter_s) = (loss, loss / 2.0);
            let (first, second) = (net.add(a), net.add(b));
            let ends = net.peers(first, second, None);
            let case = format!("{a:?} to {b:?}, seed {seed}");
            assert_eq!(net.opens(ends, if loss == 0.0 { 0.5 } else { 8.0 }), can_punch(a, b), "{case}");
            assert_eq!(net.carries(ends), can_punch(a, b), "{case}");
            net.run(10.0);
            assert!(ends.iter().all(|end| net.report(*end).closed.is_none() == can_punch(a, b)), "{case}");
            assert!(net.hosts.iter().all(|host| host.endpoint.next_deadline().is_none()), "{case}");
            assert!(net.log.iter().map(|flight| flight.bytes.len()).sum::<usize>() < 15_000, "{case}");
        }
    }
}

#[test]
fn two_games_behind_one_router_use_their_own_network() {
    let mut net = Network::new(1);
    let (first, second) = (net.add(Some(Symmetric)), net.add_behind(0));
    let ends = net.peers(first, second, None);
    assert!(net.opens(ends, 0.05) && net.carries(ends));
}

#[test]
fn a_browser_that_hides_behind_mdns_is_found_by_its_checks() {
    for browser_offers in [true, false] {
        let mut net = Network::new(1);
        net.needs_sctp = true;
        let (first, second) = (net.add(Some(PortRestricted)), net.add_behind(0));
        let ends =
            net.negotiate((first, net.peer(None)), (second, net.peer(None)), |is_offer, description| {
                if is_offer == browser_offers {
                    description.candidates =
                        vec!["candidate:1 1 udp 2113937151 4f1c.local 7000 typ host".into()];
                }
            });
        assert!(net.opens(ends, 1.0) && net.carries(ends));
    }
}

#[test]
fn checks_go_on_while_the_network_is_down() {
    let mut net = Network::new(1);
    let (first, second) = (net.add(Some(PortRestricted)), net.add(Some(PortRestricted)));
    let offerer = net.open(first, net.peer(None), None);
    let offer = net.signal(offerer);
    let answerer = net.open(second, net.peer(None), Some(offer));
    let answer = net.signal(answerer);
    net.loss = 1.0;
    net.answer(offerer, answer);
    net.run(7.0);
    net.loss = 0.0;
    assert!(net.opens([offerer, answerer], 1.5));
}

#[test]
fn gathering_ends_with_the_answer_or_within_a_second() {
    let mut net = Network::new(1);
    let host = net.add(Some(PortRestricted));
    let addresses = (1..40).map(|last| address(&format!("10.0.0.{last}:7000")));
    let unusable = ["127.0.0.1:7000", "[fe80::1]:7000", "0.0.0.0:7000"].map(address);
    net.hosts[host].endpoint.set_local_addresses(unusable.into_iter().chain(addresses).collect());
    let end = net.open(host, net.peer(None), None);
    net.run(2.0 * net.delay_s + 0.001);
    let candidates = &net.report(end).description.as_ref().unwrap().candidates;
    assert_eq!(candidates.len(), 16);
    assert_eq!(candidates[0], "candidate:1 1 udp 2130706431 10.0.0.1 7000 typ host");
    assert!(candidates[15].contains(" 198.51.100.1 40001 typ srflx"));

    net.loss = 1.0;
    let end = net.open(host, net.peer(Some(crate::turn_server::login())), None);
    assert!(net.signal(end).candidates.iter().all(|candidate| candidate.ends_with("typ host")));
}

#[test]
fn only_sixteen_sound_candidates_are_checked() {
    let mut net = Network::new(1);
    let (first, second) = (net.add(None), net.add(None));
    let faulty = [
        "224.0.0.251 5353",
        "255.255.255.255 9",
        "0.0.0.0 9",
        "192.0.2.1 0",
        "127.0.0.1 9",
        "::1 9",
        "::ffff:127.0.0.1 9",
        "ff02::1 9",
        ":: 9",
        "fe80::1 9",
        "example.com 9",
    ];
    let targets =
        faulty.map(String::from).into_iter().chain((1..100).map(|port| format!("192.0.2.2 {port}")));
    let mut candidates =
        vec!["candidate:1 1 tcp 1 192.0.2.3 9 typ host tcptype active".into(), "junk".into()];
    candidates.extend(targets.map(|target| format!("candidate:1 1 udp 1 {target} typ host")));
    net.negotiate((first, net.peer(None)), (second, net.peer(None)), |_, description| {
        description.candidates = candidates.clone();
    });
    net.run(20.0);
    let checked: BTreeSet<_> = net.log.iter().map(|flight| flight.to).collect();
    let hosts = net.hosts.iter().map(|host| host.address);
    assert_eq!(checked, hosts.chain(["192.0.2.2:1", "192.0.2.2:2", "192.0.2.2:3"].map(address)).collect());
}

#[test]
fn two_games_on_a_machine_with_no_network_connect() {
    let mut net = Network::new(1);
    net.hosts[SERVER].address = address("127.0.0.1:8080");
    let [first, second] = ["127.0.0.1:7001", "127.0.0.1:7002"].map(|at| net.add_at(address(at), None));
    net.hosts[first].endpoint.set_local_addresses(Vec::new());
    net.hosts[second].endpoint.set_local_addresses(Vec::new());
    let ends = net.peers(first, second, None);
    assert!(net.opens(ends, 1.0) && net.carries(ends));
}

#[test]
fn games_that_offer_to_each_other_at_once_get_two_paths() {
    let mut net = Network::new(1);
    let hosts = [net.add(None), net.add(None)];
    let remote = Remote::Peer { stun: Vec::new(), turn: None };
    let offerers = hosts.map(|host| net.open(host, remote.clone(), None));
    let offers = offerers.map(|end| net.signal(end));
    let answerers = [0, 1].map(|side| net.open(hosts[1 - side], remote.clone(), Some(offers[side].clone())));
    for (offerer, answer) in offerers.into_iter().zip(answerers.map(|end| net.signal(end))) {
        net.answer(offerer, answer);
    }
    for ends in [[offerers[0], answerers[0]], [offerers[1], answerers[1]]] {
        assert!(net.opens(ends, 1.0) && net.carries(ends));
    }
}
