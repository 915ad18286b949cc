//! The UDP lane and direct paths, between real games behind real routers.

mod player;
mod routers;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use deltaplan_testkit::nat::{Home, Internet, Nat};
use deltaplan_testkit::sockets::Capture;
use deltaplan_testkit::{Rule, isolated};
use serde_json::json;

use crate::harness::{Stage, TIMEOUT};
use player::{Player, UDP, World, cut_udp_with, exchange, exchanges_within, play_on, quit_undisturbed};

/// It is in every call of `roles/paths.gd`.
const PAYLOAD: &[u8] = b"for the players alone";
const UDP_PROTOCOL: u8 = 17;
/// Longer than an open path is ever silent.
const SILENCE: Duration = Duration::from_secs(2);

fn shows_payload(packet: &[u8]) -> bool {
    packet.windows(PAYLOAD.len()).any(|window| window == PAYLOAD)
}

/// What crosses a home's cable while the games play. A WebSocket without TLS shows what comes down.
fn overhear(home: &Home, players: &mut [&mut Player]) -> Result<Vec<Vec<u8>>> {
    let capture = Capture::start(&home.host, &home.cable.interface)?;
    exchange(players).map(|()| capture.take())
}

/// Shows that calls come by UDP alone, and that they can't be read. A starved game may fall back for a moment.
fn check_privacy(home: &Home, players: &mut [&mut Player]) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        let (udp, others): (Vec<_>, Vec<_>) =
            overhear(home, players)?.into_iter().partition(|packet| packet[9] == UDP_PROTOCOL);
        ensure!(!udp.iter().any(|packet| shows_payload(packet)), "a datagram shows a call");
        if !udp.is_empty() && !others.iter().any(|packet| shows_payload(packet)) {
            return Ok(());
        }
        ensure!(Instant::now() < deadline, "calls still come on the WebSocket");
    }
}

#[test]
fn guests_reach_a_hosting_game_on_an_encrypted_lane_or_else_on_the_websocket() -> Result<()> {
    isolated(|| {
        let (stage, internet) = (Stage::new()?, Internet::new()?);
        let (machine, cable) = internet.public_host()?;
        let (open, closed) = (internet.home(Nat::Symmetric)?, internet.home(Nat::ClosedToUdp)?);
        let unwilling = internet.home(Nat::PortRestricted)?;
        let datagrams = Rule::count(&unwilling.router.host, &format!("{UDP} ip daddr {}", cable.address))?;

        let mut host = Player::start(&stage, &machine, &[])?;
        let (code, address) = (format!("code={}", host.code), format!("address={}", cable.address));
        let mut ann = Player::start(&stage, &open.host, &[&code, &address])?;
        let mut bob = Player::start(&stage, &closed.host, &[&code, &address])?;
        let mut cat = Player::start(&stage, &unwilling.host, &[&code, &address, "no_udp="])?;
        ann.wait_for_lane("udp")?;
        let all = &mut [&mut host, &mut ann, &mut bob, &mut cat];
        check_privacy(&open, all)?;
        assert!(overhear(&closed, all)?.iter().any(|packet| shows_payload(packet)));
        assert_eq!([bob.view()?.path, cat.view()?.path], ["websocket"; 2]);
        assert_eq!(datagrams.packets()?, 0);
        quit_undisturbed([host, ann, bob, cat])
    })
}

#[test]
fn play_goes_on_while_the_lane_is_cut_and_the_lane_comes_back() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let (near, far) = (world.internet.home(Nat::PortRestricted)?, world.internet.home(Nat::Symmetric)?);
        let mut ann = world.start(&near.host, None, &[])?;
        let mut bob = world.start(&far.host, Some(&ann), &[])?;
        ann.wait_for_lane("udp").and(bob.wait_for_lane("udp"))?;
        check_privacy(&far, &mut [&mut ann, &mut bob])?;

        // Ann's lane dies only on the way down, so that the server still hears her.
        let down = format!("{UDP} ip saddr {}", world.site.public_address);
        let cuts = [Rule::lose(&near.router.host, &down)?, Rule::lose(&far.router.host, UDP)?];
        ann.wait_for_lane("websocket").and(bob.wait_for_lane("websocket"))?;
        exchange(&mut [&mut ann, &mut bob])?;

        cuts.into_iter().try_for_each(Rule::remove)?;
        ann.wait_for_lane("udp").and(bob.wait_for_lane("udp"))?;
        check_privacy(&near, &mut [&mut ann, &mut bob])?;
        quit_undisturbed([ann, bob])
    })
}

#[test]
fn play_goes_on_while_a_direct_path_is_cut_and_the_path_comes_back() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let (near, far) = (world.internet.home(Nat::PortRestricted)?, world.internet.home(Nat::Doubled)?);
        let mut ann = world.start(&near.host, None, &["direct="])?;
        let mut bob = world.start(&far.host, Some(&ann), &["direct="])?;
        play_on("direct", &mut ann, &mut bob)?;

        let cuts = cut_udp_with(&near.router.host, &far.public_address)?;
        play_on("relay", &mut ann, &mut bob)?;
        cuts.into_iter().try_for_each(Rule::remove)?;
        play_on("direct", &mut ann, &mut bob)?;
        quit_undisturbed([ann, bob])
    })
}

#[test]
fn a_direct_path_is_encrypted_and_carries_poses_and_calls_without_the_server() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let (near, far) = (world.internet.home(Nat::Hairpinning)?, world.internet.home(Nat::PortRestricted)?);
        let mut ann = world.start(&near.host, None, &["direct="])?;
        let mut bob = world.start(&far.host, Some(&ann), &["direct="])?;
        play_on("direct", &mut ann, &mut bob)?;
        check_privacy(&near, &mut [&mut ann, &mut bob])?;
        // A path ends with the connection to the server, which a starved test may outwait.
        for _ in 0..5 {
            world.server.signal("STOP")?;
            let has_played = exchanges_within(Duration::from_secs(3), &mut ann, &mut bob)?;
            world.server.signal("CONT")?;
            if has_played {
                return bob.quit().and(ann.quit());
            }
            play_on("direct", &mut ann, &mut bob)?;
        }
        bail!("play stops with the server")
    })
}

#[test]
fn no_packet_passes_between_two_games_unless_both_agree() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let home = || world.internet.home(Nat::FullCone);
        let (first, private, last) = (home()?, home()?, home()?);
        // A packet for an address of the private home's LAN would end at the sender's own router.
        let addresses = format!("{{ {}, {} }}", private.public_address, private.cable.address);
        let mut counters = Vec::new();
        for other in [&first, &last] {
            for end in ["saddr", "daddr"] {
                counters.push(Rule::count(&other.router.host, &format!("ip {end} {addresses}"))?);
            }
        }

        let mut ann = world.start(&first.host, None, &["direct="])?;
        let mut bob = world.start(&private.host, Some(&ann), &[])?;
        let mut cat = world.start(&last.host, Some(&ann), &["direct="])?;
        play_on("direct", &mut ann, &mut cat)?;
        play_on("relay", &mut ann, &mut bob).and(play_on("relay", &mut bob, &mut cat))?;
        assert_eq!(counters.iter().map(Rule::packets).collect::<Result<Vec<_>>>()?, [0; 4]);
        quit_undisturbed([ann, bob, cat])
    })
}

#[test]
fn a_kick_ends_the_paths_of_a_game_that_never_hears_of_it() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let (home, away) = (world.internet.home(Nat::PortRestricted)?, world.internet.home(Nat::FullCone)?);
        let (next_room, _) = home.router.add_host()?;
        let mut ann = world.start(&home.host, None, &["direct="])?;
        let mut bob = world.start(&next_room, Some(&ann), &["direct="])?;
        let mut spoiler = world.start(&away.host, Some(&ann), &["direct="])?;
        // Their router doesn't hairpin, so this path is on the LAN.
        play_on("direct", &mut ann, &mut bob)?;
        play_on("direct", &mut ann, &mut spoiler).and(play_on("direct", &mut bob, &mut spoiler))?;

        Rule::lose(&away.router.host, &format!("ip saddr {}", world.site.public_address))?;
        ann.order(json!(["kick", spoiler.id]))?;
        let id = &spoiler.id;
        let mut last_heard = Vec::new();
        for player in [&mut ann, &mut bob] {
            let view =
                player.wait_until("the kick", |it| !it.peers.contains(id) && it.path_to(id).is_empty())?;
            last_heard.push((view.heard[id].reliable, view.heard[id].unreliable));
        }
        let (answers, deadline) = (
            Rule::count(&away.router.host, &format!("{UDP} ip saddr {}", home.public_address))?,
            Instant::now() + TIMEOUT,
        );
        let mut counts = (None, answers.packets()?);
        while counts.0 != Some(counts.1) {
            ensure!(Instant::now() < deadline, "the others still send to the kicked game");
            sleep(SILENCE);
            counts = (Some(counts.1), answers.packets()?);
        }
        for (player, last) in [&mut ann, &mut bob].into_iter().zip(last_heard) {
            let heard = player.view()?.heard[id];
            assert_eq!((heard.reliable, heard.unreliable), last);
        }
        play_on("direct", &mut ann, &mut bob)?;
        spoiler.kill().and(bob.quit()).and(ann.quit())
    })
}
