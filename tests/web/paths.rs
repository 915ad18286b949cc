//! The UDP lane and direct paths through the browser's own WebRTC, behind routers.

use anyhow::Result;
use deltaplan_testkit::Rule;
use deltaplan_testkit::nat::Nat;

use crate::path_player::{Player, UDP, cut_udp_with, exchange, play_on, quit_undisturbed};
use crate::site::{AT_RELAY, Site};

const ROLE: &str = "paths.play";
const DIRECT: [&str; 2] = [AT_RELAY, "direct="];

/// A page can't learn the address behind a name, which is where a desktop game sends its UDP.
#[test]
fn the_lane_opens_to_a_name_and_to_an_address_and_the_websocket_stands_in_while_it_is_cut() -> Result<()> {
    let site = Site::new()?;
    let (near, far) = (site.home_behind(Nat::Symmetric)?, site.home()?);
    let mut named = Player::launch(site.web(&near, ROLE)?.args([AT_RELAY]))?;
    let options = [format!("address=wss://{}", site.public_address), format!("code={}", named.code)];
    let mut numbered = Player::launch(site.web(&far, ROLE)?.args(&options))?;
    let mut desktop = Player::launch(site.desktop(&far, ROLE).args(&options))?;
    let mut play = |lane| {
        named.wait_for_lane(lane).and_then(|()| numbered.wait_for_lane("udp"))?;
        exchange(&mut [&mut named, &mut numbered, &mut desktop])
    };
    play("udp")?;
    let cut = Rule::lose(&near.router.host, UDP)?;
    play("websocket")?;
    cut.remove()?;
    play("udp")?;
    quit_undisturbed([named, numbered, desktop])
}

/// Each game makes the offer to those who come after it, so a browser takes both parts with a desktop game.
#[test]
fn direct_paths_join_browsers_and_a_desktop_game_and_the_relay_stands_in_while_they_are_cut() -> Result<()> {
    let site = Site::far_away()?;
    let (first, middle, last) = (site.home()?, site.home_behind(Nat::Doubled)?, site.home()?);
    let mut ann = Player::launch(site.web(&first, ROLE)?.args(DIRECT))?;
    let code = [format!("code={}", ann.code)];
    let mut desktop = Player::launch(site.desktop(&middle, ROLE).args(DIRECT).args(&code))?;
    let mut cat = Player::launch(site.web(&last, ROLE)?.args(DIRECT).args(&code))?;
    play_on("direct", &mut desktop, &mut cat)?;
    let mut play =
        |path| play_on(path, &mut ann, &mut desktop).and_then(|()| play_on(path, &mut ann, &mut cat));
    play("direct")?;
    let cut = |other: &str| cut_udp_with(&first.router.host, other);
    let cuts = [cut(&middle.public_address)?, cut(&last.public_address)?];
    play("relay")?;
    cuts.into_iter().flatten().try_for_each(Rule::remove)?;
    play("direct")?;
    quit_undisturbed([ann, desktop, cat])
}
