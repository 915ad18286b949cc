//! Paths to a server, and what a server sends to strangers.

use deltaplan_link::path::{MAX_PACKET_BYTES, Remote};
use deltaplan_webrtc::Endpoint;
use rand::{Rng, RngExt};

use crate::network::{End, Network, SERVER, address};
use crate::router::Nat;

const BARE_REQUEST: &[u8; 20] = b"\x00\x01\x00\x00\x21\x12\xa4\x42transaction!";

fn open_lane(net: &mut Network, client: usize) -> [End; 2] {
    let ends = net.lane(client);
    assert!(net.opens(ends, 2.0));
    ends
}

#[test]
fn a_lane_opens_in_four_round_trips_and_then_has_no_timers() {
    let mut net = Network::new(1);
    let client = net.add(Some(Nat::Symmetric));
    let ends = net.lane(client);
    assert!(net.opens(ends, 8.0 * net.delay_s + 0.001));
    for end in ends {
        assert!(net.report(end).description.as_ref().unwrap().candidates.is_empty());
        assert_eq!(net.hosts[end.0].endpoint.next_deadline(), None);
    }
    net.run(1.0);
    net.log.clear();
    for size in [0, 1, MAX_PACKET_BYTES, MAX_PACKET_BYTES + 1] {
        net.send(ends[0], &vec![7; size]);
    }
    net.run(600.0);
    let sizes: Vec<_> = net.report(ends[1]).packets.iter().map(|(_, packet)| packet.len()).collect();
    assert_eq!(sizes, [0, 1, MAX_PACKET_BYTES]);
    assert_eq!(net.log.len(), 3);
    assert!(net.log.iter().all(|flight| !flight.bytes.windows(8).any(|bytes| bytes == [7; 8])));
}

#[test]
fn a_lane_uses_whichever_address_of_the_server_answers() {
    let mut net = Network::new(1);
    let client = net.add(None);
    let server = Remote::Server(vec![address("[2001:db8::1]:8080"), net.hosts[SERVER].address]);
    let ends = net.negotiate((client, server), (SERVER, Remote::Client), |_, _| {});
    assert!(net.opens(ends, 0.3) && net.carries(ends));
}

#[test]
fn handshakes_survive_loss_and_reordering() {
    for (seed, needs_sctp) in (0..60).map(|seed| (seed, seed % 2 == 1)) {
        let mut net = Network::new(seed);
        (net.loss, net.jitter_s, net.needs_sctp) = (0.2, 0.1, needs_sctp);
        let client = net.add(Some(Nat::PortRestricted));
        let ends = net.lane(client);
        assert!(net.opens(ends, 9.0) && net.carries(ends), "seed {seed}");
    }
}

#[test]
fn a_slow_link_sets_off_no_exchange_of_repeated_flights() {
    let mut net = Network::new(1);
    net.delay_s = 0.4;
    let client = net.add(None);
    let ends = net.lane(client);
    assert!(net.opens(ends, 3.3));
    net.run(1.0);
    net.log.clear();
    net.run(60.0);
    assert_eq!(net.log.len(), 0);
}

#[test]
fn a_wrong_fingerprint_or_password_opens_nothing() {
    for (in_offer, needs_sctp) in [(true, false), (false, false), (true, true), (false, true)] {
        let mut net = Network::new(1);
        net.needs_sctp = needs_sctp;
        let client = (net.add(None), Remote::Server(vec![net.hosts[SERVER].address]));
        let forged = net.negotiate(client.clone(), (SERVER, Remote::Client), |is_offer, description| {
            description.fingerprint[0] ^= u8::from(is_offer == in_offer);
        });
        let other = (net.add(None), client.1);
        let guessed = net.negotiate(other, (SERVER, Remote::Client), |is_offer, description| {
            description.password.extend((is_offer == in_offer).then_some('x'));
        });
        net.run(30.0);
        assert!(forged.iter().chain(&guessed).all(|end| net.report(*end).is_turn.is_none()));
        let reason = net.report(forged[usize::from(in_offer)]).closed.as_ref().unwrap();
        assert!(reason.contains("fingerprint"), "{reason}");
    }
}

#[test]
fn a_faulty_description_is_refused_with_its_fault() {
    let mut net = Network::new(1);
    let client = net.add(None);
    let first = net.open(client, Remote::Server(Vec::new()), None);
    let mut offer = net.signal(first);
    offer.ufrag = "x".repeat(5000);
    let second = net.open(SERVER, Remote::Client, Some(offer));
    assert!(net.report(second).closed.as_ref().unwrap().contains("user fragment"));
}

#[test]
fn a_blocked_lane_fails_at_the_client_and_costs_the_server_no_timer() {
    let mut net = Network::new(1);
    let client = net.add(Some(Nat::Blocked));
    let ends = net.lane(client);
    assert_eq!(net.hosts[SERVER].endpoint.next_deadline(), None);
    assert!(!net.run_until(8.0, |net| net.report(ends[0]).closed.is_some()));
    assert!(net.run_until(2.0, |net| net.report(ends[0]).closed.is_some()));
}

/// A client repeats all that it has sent, with someone else's address as the source.
#[test]
fn a_forged_source_gets_no_more_than_it_sent_and_takes_no_path() {
    for needs_sctp in [false, true] {
        let mut net = Network::new(1);
        net.needs_sctp = needs_sctp;
        let (forger, other) = (net.add(None), net.add(None));
        let others = open_lane(&mut net, other);
        let forgers = net.lane(forger);
        let victims = [address("192.0.2.1:53"), address("[2001:db8::2]:53"), net.hosts[other].address];
        let source = net.hosts[forger].address;
        // The first rounds come in the middle of the handshake.
        for _ in 0..20 {
            let own: Vec<_> = net.log.iter().filter(|flight| flight.from == source).cloned().collect();
            for (flight, victim) in own.iter().flat_map(|flight| victims.map(|victim| (flight, victim))) {
                let before = net.bytes_to(victim);
                net.inject(SERVER, victim, &flight.bytes);
                assert!(net.bytes_to(victim) - before <= flight.bytes.len());
            }
            net.run(0.03);
        }
        assert!(net.bytes_to(victims[0]) > 0);
        net.log.clear();
        assert!(net.opens(forgers, 5.0) && net.carries(forgers) && net.carries(others));
        net.run(60.0);
        assert_eq!(net.bytes_to(victims[0]) + net.bytes_to(victims[1]), 0);
    }
}

#[test]
fn plain_stun_is_answered_if_padded_or_from_a_known_address() {
    let mut server = Endpoint::new(true).unwrap();
    let mut ask = |now, from: &str, request: &[u8], is_known| {
        let local_ip = Some(address("203.0.113.2:1").ip());
        server.handle_datagram(now, address(from), local_ip, request, |_| is_known);
        let answer = server.poll_transmit()?;
        assert_eq!((answer.to, answer.local_ip), (address(from), local_ip));
        Some(answer.bytes.len())
    };
    let mut padded = [&BARE_REQUEST[..], b"\xc0\x01\x00\x08ignored."].concat();
    padded[3] = 12;
    assert_eq!(ask(0.0, "192.0.2.1:9", BARE_REQUEST, false), None);
    assert_eq!(ask(0.0, "192.0.2.1:9", &padded, false), Some(padded.len()));
    assert_eq!(ask(0.0, "[2001:db8::1]:9", &padded, false), None);
    assert_eq!(ask(0.0, "224.0.0.1:9", &padded, true), None);
    assert_eq!((0..1000).filter_map(|_| ask(0.0, "192.0.2.1:9", BARE_REQUEST, true)).count(), 64);
    assert_eq!((0..1000).filter_map(|_| ask(1.0, "192.0.2.1:9", BARE_REQUEST, true)).count(), 8);

    let mut game = Endpoint::new(false).unwrap();
    game.handle_datagram(0.0, address("192.0.2.1:9"), None, &padded, |_| true);
    assert_eq!(game.poll_transmit(), None);
}

#[test]
fn junk_and_repeats_from_the_right_address_change_nothing() {
    for needs_sctp in [false, true] {
        let mut net = Network::new(1);
        net.needs_sctp = needs_sctp;
        let client = net.add(None);
        let ends = net.lane(client);
        let addresses = [net.hosts[client].address, net.hosts[SERVER].address];
        for _ in 0..100 {
            for (kind, epoch) in (20..26).flat_map(|kind| [(kind, 0), (kind, 1)]) {
                // The first body is that of a fatal alert.
                let mut noise = vec![0; net.random.random_range(1..60)];
                net.random.fill_bytes(&mut noise);
                for body in [vec![2, 40], noise] {
                    let header = [kind, 254, 253, 0, epoch, 0, 0, 0, 0, 0, 50, 0, body.len() as u8];
                    net.inject(SERVER, addresses[0], &[&header[..], &body].concat());
                    net.inject(client, addresses[1], &[&header[..], &body].concat());
                    net.inject(SERVER, addresses[0], &body);
                }
            }
            net.run(0.01);
        }
        assert!(net.opens(ends, 2.0) && net.carries(ends));
        for flight in net.log.clone() {
            net.inject(if flight.to == addresses[0] { client } else { SERVER }, flight.from, &flight.bytes);
        }
        assert!(net.carries(ends));
        assert!(ends.iter().all(|end| net.report(*end).packets.len() == 2));
    }
}

#[test]
fn paths_between_the_same_sockets_keep_apart() {
    let mut net = Network::new(1);
    let client = net.add(Some(Nat::PortRestricted));
    // The client forgets each of these without the server hearing of it.
    for _ in 0..20 {
        let stale = open_lane(&mut net, client);
        net.loss = 1.0;
        net.close(stale[0]);
        net.loss = 0.0;
    }
    let together = [net.lane(client), net.lane(client), net.peers(client, SERVER, None)];
    for ends in together {
        assert!(net.opens(ends, 2.0));
    }
    assert!(together.iter().all(|ends| net.carries(*ends)));
    assert!(together.as_flattened().iter().all(|end| net.report(*end).packets.len() == 1));
}

#[test]
fn closing_tells_the_other_end() {
    let mut net = Network::new(1);
    let client = net.add(None);
    let ends = open_lane(&mut net, client);
    net.close(ends[1]);
    net.run(0.1);
    assert!(net.report(ends[0]).closed.as_ref().unwrap().contains("closed"));
    assert_eq!(net.report(ends[1]).closed, None);
}

#[test]
fn a_lane_follows_a_client_whose_router_restarts() {
    let mut net = Network::new(1);
    let client = net.add(Some(Nat::PortRestricted));
    let ends = open_lane(&mut net, client);
    net.routers[0].restart();
    for _ in 0..13 {
        net.send(ends[0], b"probe");
        net.run(0.1);
    }
    assert!(net.carries(ends));
}

#[test]
fn a_data_channel_drops_what_its_buffer_cannot_hold() {
    let mut net = Network::new(1);
    net.needs_sctp = true;
    let client = net.add(None);
    let ends = open_lane(&mut net, client);
    for _ in 0..1000 {
        net.send(ends[1], &[1; MAX_PACKET_BYTES]);
    }
    net.run(5.0);
    assert_eq!(net.report(ends[0]).packets.len(), 32 * 1024 / MAX_PACKET_BYTES);
    assert!(net.carries(ends));
    net.run(5.0);
    assert_eq!(net.hosts[SERVER].endpoint.next_deadline(), None);
}
