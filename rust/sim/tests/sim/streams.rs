//! Streams: messages of any size, a fair share of each link, and senders who wait.

use deltaplan_link::streams::{Input, MAX_MESSAGE_BYTES, multicast};
use deltaplan_link::{Endpoint, Time};
use deltaplan_relay::{Limits, RelayConfig};
use rand::RngExt;
use serde_json::json;

use crate::machine::SPARE_STREAM;
use crate::net::Net;
use crate::party::{blob, event, number};

const MIB: usize = 1 << 20;

/// Bytes in which a part that is lost, repeated or misplaced would show.
fn message(mark: usize, len: usize) -> Vec<u8> {
    (0..len).map(|index| (index / 251 + index + mark) as u8).collect()
}

impl Net {
    fn queue(&mut self, game: usize, to_ids: &[&str], data: Vec<u8>) -> bool {
        let message = multicast::to_all(to_ids.iter().copied(), data);
        self.with(game, |client, _| client.streams().queue(SPARE_STREAM, message))
    }

    fn messages(&self, game: usize) -> Vec<&[u8]> {
        let inputs = self.machines[game].spare_stream.iter();
        inputs
            .filter_map(|(_, it)| if let Input::Message { data, .. } = it { Some(&data[..]) } else { None })
            .collect()
    }

    fn gaps(&self, game: usize) -> usize {
        self.machines[game].spare_stream.iter().filter(|(_, input)| matches!(input, Input::Gap(_))).count()
    }

    /// Runs until `count` messages have reached that game, with an event from `sender` every 0.1 s or so. Gives the time
    /// that it took, and the longest that an event did.
    fn transfer(&mut self, sender: usize, game: usize, count: usize) -> (Time, Time) {
        let (start, mut longest) = (self.now, 0.0f64);
        while self.messages(game).len() < count {
            let (heard, sent_at) = (self.machines[game].events.len(), self.now);
            self.say(sender, [0], "");
            while self.machines[game].events.len() == heard {
                self.run(0.001);
                assert!(self.now < start + 120.0, "it has come to a stop");
            }
            longest = longest.max(self.now - sent_at);
            self.run(0.1);
        }
        (self.machines[game].spare_stream.last().unwrap().0 - start, longest)
    }

    fn expect_no_disconnect(&self, games: &[usize]) {
        for &game in games {
            assert_eq!(
                (self.machines[game].signals(&["disconnected", "error"]), self.gaps(game)),
                (vec![], 0)
            );
        }
    }
}

#[test]
fn messages_of_any_size_arrive_whole_and_in_order_and_a_broadcast_is_sent_once() {
    for prefer_json in [false, true] {
        let mut net = Net::new(1);
        net.prefer_json = prefer_json;
        let [host, ann, bob] = net.party(None, json!({}));
        net.machines[ann].up.kbit = Some(50_000.0);
        let sizes = [1, 7 * 1024 - 1, 7 * 1024, 7 * 1024 + 1, 2 * MIB, 3];
        let messages: Vec<_> = sizes.into_iter().map(|len| message(len, len)).collect();
        messages.iter().for_each(|data| assert!(net.queue(ann, &["1", "3", "9"], data.clone())));
        net.run(2.0);
        assert!(net.messages(host) == messages && net.messages(bob) == messages);
        let to_both = std::mem::take(&mut net.machines[ann].up.bytes);
        messages.iter().for_each(|data| assert!(net.queue(ann, &["3"], data.clone())));
        net.run(2.0);
        let to_one = net.machines[ann].up.bytes;
        assert!(to_both < to_one * 5 / 4, "{to_both} against {to_one}");
    }
}

#[test]
fn on_a_lan_a_stream_fills_the_link_and_holds_up_no_event() {
    let mut net = Net::new(2);
    let [_, ann, bob] = net.party(None, json!({}));
    // Nothing but the window's round trip slows it down.
    assert!(net.queue(ann, &["3"], message(0, 4 * MIB)));
    assert!(net.transfer(ann, bob, 1).0 < 0.15);
    net.machines[bob].spare_stream.clear();
    net.machines[ann].up.kbit = Some(100_000.0);
    (0..2).for_each(|mark| assert!(net.queue(ann, &["3"], message(mark, 4 * MIB))));
    let (seconds, event_s) = net.transfer(ann, bob, 2);
    assert!(seconds < 0.9 && event_s < 0.016, "{seconds} {event_s}");
    net.expect_no_disconnect(&[ann, bob]);
}

#[test]
fn a_relay_slows_a_stream_down_to_whatever_its_operator_allows() {
    for bytes_per_s in [64.0 * 1024.0, 512.0 * 1024.0] {
        let mut net = Net::new(3);
        let relay = net.add_relay();
        let limits = Limits { bytes_per_s, burst_s: 4.0, ..Limits::default() };
        net.machines[relay].start_relay(RelayConfig { limits, ..RelayConfig::default() }, 8080, &mut net.rng);
        let [ann, bob] = net.party(Some(relay), json!({}));
        assert!(net.queue(ann, &["2"], message(0, 12 * bytes_per_s as usize)));
        let (seconds, event_s) = net.transfer(ann, bob, 1);
        assert!((9.5..13.0).contains(&seconds) && event_s < 0.05, "{seconds} {event_s}");
        net.expect_no_disconnect(&[ann, bob]);
    }
}

#[test]
fn a_host_holds_a_guest_from_the_internet_to_a_relays_rate_but_not_for_reading() {
    let mut net = Net::new(4);
    let ([host], far) = (net.party(None, json!({})), net.add_game());
    net.machines[far].public_ip = Some([203, 0, 113, 7].into());
    net.join_with(far, host, host);
    for count in 1..=25 {
        assert!(net.queue(host, &["2"], message(0, 8 * MIB)));
        assert!(net.transfer(host, far, 1).0 < 1.0, "{count}");
        net.machines[far].spare_stream.clear();
    }
    assert!(net.queue(far, &["1"], message(0, 4 * MIB)));
    assert!(net.transfer(far, host, 1).0 > 2.5);
    net.expect_no_disconnect(&[host, far]);
}

#[test]
fn a_thin_receiver_gets_everything_and_slows_down_neither_the_others_nor_its_events() {
    let mut net = Net::new(5);
    net.use_udp = true;
    let [host, quick, thin] = net.party(None, json!({}));
    net.machines[thin].down.kbit = Some(1000.0);
    let data = message(0, 3 * MIB);
    assert!(net.queue(host, &["2", "3"], data.clone()));
    assert!(net.transfer(host, quick, 1).0 < 0.3);
    let (seconds, event_s) = net.transfer(host, thin, 1);
    assert!(seconds < 25.2 * 1.4 && event_s < 0.8, "{seconds} {event_s}");
    assert!(net.messages(thin) == [data]);
    net.expect_no_disconnect(&[thin]);
}

#[test]
fn a_small_message_to_one_pilot_passes_a_large_one_to_another() {
    let mut net = Net::new(6);
    let [_, ann, bob, cid] = net.party(None, json!({}));
    net.machines[ann].up.kbit = Some(8000.0);
    assert!(net.queue(ann, &["3"], message(0, 4 * MIB)) && net.queue(ann, &["4"], message(1, 100)));
    assert!(net.transfer(ann, cid, 1).0 < 0.15 && net.messages(bob).is_empty());
}

#[test]
fn a_blocked_game_makes_its_sender_wait_and_loses_nothing() {
    let mut net = Net::new(7);
    let [host, blocked] = net.party(None, json!({}));
    net.machines[blocked].is_blocked = true;
    let queued = |net: &mut Net| net.with(host, |client, _| client.streams().queued_bytes(SPARE_STREAM, "2"));
    let mut sent = 0;
    while queued(&mut net) == 0 {
        assert!(net.queue(host, &["2"], message(sent, MIB)) && sent < 20);
        sent += 1;
        net.run(0.5);
    }
    net.machines[blocked].is_blocked = false;
    net.run(1.0);
    assert!(sent > 16 && net.messages(blocked) == Vec::from_iter((0..sent).map(|mark| message(mark, MIB))));
    net.expect_no_disconnect(&[blocked]);
}

#[test]
fn past_8_mib_for_an_absent_pilot_both_ends_are_told_and_nobody_else_loses_anything() {
    let mut net = Net::new(8);
    let [host, present, absent] = net.party(None, json!({}));
    net.put_to_sleep(absent, true);
    let mut outcomes = Vec::new();
    for mark in 0..4 {
        outcomes.push(net.queue(host, &["2", "3"], message(mark, 3 * MIB)));
        net.run(1.0);
    }
    net.put_to_sleep(absent, false);
    net.run(10.0);
    assert_eq!(
        (outcomes, net.messages(present).len(), net.gaps(present)),
        (vec![true, true, true, false], 4, 0)
    );
    assert_eq!(net.machines[absent].spare_stream[0].1, Input::Gap(Some(Endpoint::pilot("1"))));
    assert!(
        net.messages(absent) == [message(3, 3 * MIB)] && net.machines[absent].signals(&["missed"]).is_empty()
    );
}

#[test]
fn a_message_past_the_limit_is_one_gap_and_the_next_arrives() {
    let mut net = Net::new(9);
    let [host, guest] = net.party(None, json!({}));
    net.queue(host, &["2"], message(0, MAX_MESSAGE_BYTES + MIB));
    net.run(2.0);
    net.queue(host, &["2"], message(1, MIB));
    net.run(1.0);
    assert!(net.gaps(guest) == 1 && net.messages(guest) == [message(1, MIB)]);
}

#[test]
fn large_messages_go_on_through_dropped_links_and_a_takeover() {
    for seed in 0..20 {
        let mut net = Net::new(seed);
        let [host, _, ann, bob] = net.party(None, json!({}));
        net.machines[ann].up.kbit = Some(8000.0);
        let messages: Vec<_> = (0..30).map(|mark| message(mark, net.rng.random_range(1..200_000))).collect();
        messages.iter().for_each(|data| assert!(net.queue(ann, &["4"], data.clone())));
        for game in [ann, bob] {
            let seconds = net.rng.random_range(0.0..0.5);
            net.run(seconds);
            let (link, _) = net.machines[game].link;
            net.with(game, |client, now| {
                client.handle_closed(now, link, deltaplan_zone::client::Ending::failure("reset"))
            });
        }
        net.run(1.0);
        net.kill(host);
        net.run(15.0);
        assert!(net.messages(bob) == messages && net.gaps(bob) == 0, "seed {seed}");
    }
}

#[test]
fn on_a_lan_events_pass_the_usual_rate_only_while_everyone_keeps_up() {
    let mut net = Net::new(10);
    let [host, guest] = net.party(None, json!({}));
    let flood = |net: &mut Net| {
        let frame = |_| {
            net.run(0.01);
            (0..100).filter(|_| net.ask(host, event(blob(1000), "")).is_ok()).count()
        };
        (0..100).map(frame).sum::<usize>()
    };
    assert_eq!(flood(&mut net), 10_000);
    net.machines[guest].down.kbit = Some(4000.0);
    let accepted = flood(&mut net);
    net.run(10.0);
    assert!(accepted < 1500 && net.machines[guest].events.len() == 10_000 + accepted, "{accepted}");
    assert_eq!(net.ask(host, event(number(1), "")), Ok(()));
}
