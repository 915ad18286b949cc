//! Paths through a TURN server.

use deltaplan_link::path::MAX_PACKET_BYTES;
use deltaplan_protocol::v1::AddonTurn;

use crate::network::{End, Network};
use crate::peers::{KINDS, can_punch};
use crate::router::Nat::{Blocked, Symmetric};
use crate::turn_server::{TurnServer, login};

fn relayed(net: &mut Network, first: usize, second: usize) -> [End; 2] {
    let ends = net.peers(first, second, Some(login()));
    assert!(net.opens(ends, 5.0) && net.carries(ends));
    ends
}

fn has_relayed_candidate(net: &mut Network, host: usize, login: AddonTurn) -> bool {
    let end = net.open(host, net.peer(Some(login)), None);
    net.signal(end).candidates.iter().any(|candidate| candidate.contains("typ relay"))
}

#[test]
fn only_pairs_that_cannot_be_punched_use_turn() {
    let kinds = || KINDS.into_iter().filter(|kind| *kind != Some(Blocked));
    for (seed, (a, b)) in kinds().flat_map(|a| kinds().map(move |b| (a, b))).enumerate() {
        let mut net = Network::new(seed as u64);
        (net.loss, net.needs_sctp) = (0.03, seed % 3 == 0);
        let (first, second) = (net.add(a), net.add(b));
        for end in relayed(&mut net, first, second) {
            assert_eq!(net.report(end).is_turn, Some(!can_punch(a, b)), "{a:?} to {b:?}");
            net.send(end, &[0; MAX_PACKET_BYTES]);
        }
    }
}

#[test]
fn one_allocation_serves_all_paths_for_an_hour_and_goes_with_the_last() {
    let mut net = Network::new(1);
    let [hub, left, right] = [(); 3].map(|()| net.add(Some(Symmetric)));
    let paths = [relayed(&mut net, hub, left), relayed(&mut net, right, hub)];
    assert_eq!(net.turn.allocations(), 3);
    for _ in 0..60 {
        net.run(60.0);
        assert!(paths.iter().all(|ends| net.carries(*ends)));
    }
    net.close(paths[0][0]);
    net.run(1.0);
    assert_eq!(net.turn.allocations(), 2);
    assert!(net.carries(paths[1]));
    net.close(paths[1][1]);
    net.run(1.0);
    assert_eq!(net.turn.allocations(), 0);
    assert!(net.hosts.iter().all(|host| host.endpoint.next_deadline().is_none()));
}

#[test]
fn a_retry_gets_a_new_allocation_while_the_last_is_being_released() {
    let mut net = Network::new(1);
    let (first, second) = (net.add(Some(Symmetric)), net.add(Some(Symmetric)));
    for _ in 0..3 {
        for end in relayed(&mut net, first, second) {
            net.close(end);
        }
    }
}

#[test]
fn an_allocation_that_the_server_has_forgotten_is_replaced() {
    let mut net = Network::new(1);
    let (first, second) = (net.add(Some(Symmetric)), net.add(Some(Symmetric)));
    relayed(&mut net, first, second);
    net.turn = TurnServer::new();
    net.run(130.0);
    relayed(&mut net, first, second);
}

#[test]
fn turn_is_left_out_without_an_address_or_with_a_wrong_login() {
    let mut net = Network::new(1);
    let host = net.add(Some(Symmetric));
    let named = AddonTurn { address: "turn.example:3478".into(), ..login() };
    assert!(!has_relayed_candidate(&mut net, host, named));
    assert!(!has_relayed_candidate(&mut net, host, AddonTurn { password: "wrong".into(), ..login() }));
    assert!(has_relayed_candidate(&mut net, host, login()));
}
