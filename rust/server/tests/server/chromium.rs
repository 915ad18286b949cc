//! Chromium judges our WebRTC. Its side is `chromium.html`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use deltaplan_link::path::{MAX_PACKET_BYTES, PathCommand, PathEvent, PathId};
use deltaplan_testkit::nat::{Internet, Nat};
use deltaplan_testkit::{Process, is_installed, isolated, scratch, skip};

use crate::harness::TIMEOUT;
use crate::internet::{Player, PublicServer};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/chromium.html");

#[test]
fn chromium_opens_a_lane_and_direct_paths_in_both_roles() -> Result<()> {
    if !is_installed("chromium") {
        return skip("Chromium is not installed (Debian's package `chromium`)");
    }
    isolated(|| {
        let internet = Internet::new()?;
        let server = PublicServer::start(&internet, |command| command)?;
        let (home, far_home) = (internet.home(Nat::PortRestricted)?, internet.home(Nat::PortRestricted)?);
        // Only STUN connects the far player. The near one gets an mDNS name, so only the browser's checks connect it.
        let mut far = Player::new(&server, &far_home.host, &far_home.cable)?;
        let (near_host, near_cable) = home.router.add_host()?;
        let mut near = Player::new(&server, &near_host, &near_cable)?;
        let code = far.pilot.create()?;
        near.pilot.join(&code)?;

        let profile = scratch()?;
        let mut command = home.host.command("chromium");
        // The test's namespaces make it root, and it has no sandbox for root.
        command.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--no-first-run",
            "--enable-logging=stderr",
        ]);
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.env("HOME", profile.path()).env("TMPDIR", profile.path());
        command.arg(format!("file://{PAGE}?server={}&code={code}", server.address));
        let mut browser = Process::spawn("Chromium", command)?;
        let verdict = browser.wait_for("<<", 4 * TIMEOUT)?;
        browser.check(verdict.starts_with("the lane works"), "has no lane")?;

        let joined = near.pilot.skip_to("peerJoined")?;
        let page = joined["peer"]["id"].as_str().context("a peer has an id")?;
        for (first, player) in [(1, &mut far), (3, &mut near)] {
            for (attempt, page_offers) in [(first, true), (first + 1, false)] {
                let outcome =
                    connect(player, page, attempt, page_offers).and_then(|()| echo(player, attempt.into()));
                outcome
                    .map_err(|error| browser.failure(&format!("fails at attempt {attempt}: {error:#}")))?;
            }
        }
        Ok(())
    })
}

fn connect(player: &mut Player, page: &str, attempt: u32, page_offers: bool) -> Result<()> {
    let path = attempt.into();
    if page_offers {
        player.signal(page, attempt, None)?;
        let offer = player.next_signal()?.description.context("the page has made no offer")?;
        let answer = player.open(path, Some(offer), None)?;
        player.signal(page, attempt, Some(answer))?;
    } else {
        let offer = player.open(path, None, None)?;
        player.signal(page, attempt, Some(offer))?;
        let answer = player.next_signal()?.description.context("the page has not answered")?;
        player.command(PathCommand::Answer { path, answer });
    }
    while player.poll(path)? != Some(PathEvent::Opened { is_turn: false }) {}
    Ok(())
}

fn echo(player: &mut Player, path: PathId) -> Result<()> {
    for size in [0, 3, MAX_PACKET_BYTES] {
        let packet: Vec<u8> = (0..size).map(|index| index as u8).collect();
        let expected = Some(PathEvent::Packet(packet.iter().rev().copied().collect()));
        let mut send_at = Instant::now();
        while player.poll(path)? != expected {
            if Instant::now() >= send_at {
                send_at = Instant::now() + Duration::from_millis(200);
                player.command(PathCommand::Send { path, packet: packet.clone() });
            }
        }
    }
    Ok(())
}
