//! Plain records beside SCTP. `cargo test --release -p deltaplan-webrtc figures -- --ignored --nocapture` prints them.

use std::time::Instant;

use deltaplan_link::path::{MAX_PACKET_BYTES, PathCommand};

use crate::network::Network;

const RATE: usize = 60;

/// The age of the newest whole message in ms, sampled each millisecond: the 99th percentile and the maximum.
fn ages(needs_sctp: bool, loss: f64, size: usize, seconds: usize) -> (f64, f64) {
    let mut net = Network::new(7);
    (net.delay_s, net.needs_sctp) = (0.06, needs_sctp);
    let client = net.add(None);
    let ends = net.lane(client);
    assert!(net.opens(ends, 2.0));
    net.loss = loss;
    let (start, pieces) = (net.now, size.div_ceil(MAX_PACKET_BYTES));
    for number in 0..(seconds * RATE) as u32 {
        let mut packet = vec![0; size / pieces];
        packet[..4].copy_from_slice(&number.to_be_bytes());
        (0..pieces).for_each(|_| net.send(ends[0], &packet));
        net.run(1.0 / RATE as f64);
        net.log.clear();
    }
    let mut arrivals = net.report(ends[1]).packets.iter().peekable();
    let (mut counts, mut newest) = (vec![0; seconds * RATE], 0);
    let mut ages = Vec::new();
    for ms in 1000..seconds * 1000 {
        while let Some((_, packet)) = arrivals.next_if(|(at, _)| (at - start) * 1000.0 <= ms as f64) {
            let number = u32::from_be_bytes(*packet.first_chunk().unwrap()) as usize;
            counts[number] += 1;
            if counts[number] == pieces {
                newest = newest.max(number);
            }
        }
        ages.push(ms as f64 - newest as f64 * 1000.0 / RATE as f64);
    }
    ages.sort_by(f64::total_cmp);
    (ages[ages.len() * 99 / 100], ages[ages.len() - 1])
}

#[test]
fn both_kinds_of_path_stay_fresh_under_loss() {
    // The way takes 60 ms, and a message follows each 17 ms.
    assert!(ages(false, 0.05, 400, 10).0 < 60.0 + 3.0 * 17.0);
    assert!(ages(true, 0.05, 400, 10).0 < 250.0);
}

/// The microseconds in which both ends together handle a packet, with its share of the acknowledgements.
fn cost(needs_sctp: bool, size: usize) -> f64 {
    const PACKETS: u32 = 200;
    let mut net = Network::new(7);
    net.needs_sctp = needs_sctp;
    let client = net.add(None);
    let [(_, path), far] = net.lane(client);
    assert!(net.opens([(client, path), far], 2.0));
    let [server, client] = &mut net.hosts[..] else { unreachable!() };
    let (start, mut received) = (Instant::now(), 0);
    for number in 0..PACKETS {
        let now = net.now + f64::from(number) * 1e-3;
        client.endpoint.handle_command(now, PathCommand::Send { path, packet: vec![0; size] });
        while let Some(datagram) = client.endpoint.poll_transmit() {
            server.endpoint.handle_datagram(now, client.address, None, &datagram.bytes, |_| false);
        }
        while let Some(datagram) = server.endpoint.poll_transmit() {
            client.endpoint.handle_datagram(now, server.address, None, &datagram.bytes, |_| false);
        }
        received += std::iter::from_fn(|| server.endpoint.poll_event()).count() as u32;
    }
    assert_eq!(received, PACKETS);
    start.elapsed().as_secs_f64() * 1e6 / f64::from(PACKETS)
}

#[test]
#[ignore = "it is a benchmark"]
fn print() {
    for (loss, size) in [(0.02, 400), (0.05, 400), (0.02, 2000), (0.05, 2000)] {
        let [plain, sctp] = [false, true].map(|needs_sctp| ages(needs_sctp, loss, size, 300));
        println!("{size} B at {loss} loss, p99 and maximum in ms: plain {plain:.0?}, SCTP {sctp:.0?}");
    }
    for size in [400, 1000] {
        let [plain, sctp] = [false, true].map(|it| (0..200).map(|_| cost(it, size)).fold(f64::MAX, f64::min));
        println!("{size} B, both ends: plain {plain:.1} µs, SCTP {sctp:.1} µs");
    }
}
