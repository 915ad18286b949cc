//! A Windows game behind a router, among Linux games on a small internet.

use anyhow::Result;
use deltaplan_testkit::miniupnpd::{Miniupnpd, with_miniupnpd};
use deltaplan_testkit::nat::{Internet, Nat};
use deltaplan_testkit::wine::Wine;
use deltaplan_testkit::{Rule, isolated};
use serde_json::json;

use crate::harness::{Stage, TIMEOUT};
use crate::path_player::{Player, UDP, World, exchange, play_on, quit_undisturbed};

const DIRECT: [&str; 1] = ["direct="];

#[test]
fn it_uses_the_lane_and_direct_paths_and_outlasts_their_loss() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let home = |nat| world.internet.home(nat);
        let (first, own, last) = (home(Nat::Doubled)?, home(Nat::PortRestricted)?, home(Nat::FullCone)?);
        let wine = Wine::start_on(&own.host)?;
        wine.install(world.stage.project().path())?;
        // It answers the offer of the game that came before it, and makes one to the game that comes after.
        let mut ann = world.start(&first.host, None, &DIRECT)?;
        let mut windows = Player::launch(world.game(&own.host, Some(&ann), &DIRECT).under(Some(&wine)))?;
        let mut cat = world.start(&last.host, Some(&ann), &DIRECT)?;
        let mut play = |lane, path| {
            windows.wait_for_lane(lane)?;
            play_on(path, &mut windows, &mut ann).and(play_on(path, &mut windows, &mut cat))
        };
        play("udp", "direct")?;
        let cut = Rule::lose(&own.router.host, UDP)?;
        play("websocket", "relay")?;
        cut.remove()?;
        play("udp", "direct")?;
        quit_undisturbed([ann, windows, cat])
    })
}

/// The host is behind a router that maps its port, and the guests come by its invitation.
fn hosts_behind_a_router(is_host_on_windows: bool, router_settings: &[&str]) -> Result<()> {
    let (stage, internet) = (Stage::new()?, Internet::new()?);
    let (home, away, open) =
        (internet.home(Nat::PortRestricted)?, internet.home(Nat::Symmetric)?, internet.public_host()?.0);
    let router = Miniupnpd::start(&home.router, router_settings)?;
    let wine = Wine::start_on(if is_host_on_windows { &home.host } else { &away.host })?;
    wine.install(stage.project().path())?;
    let start = |host, is_on_windows: bool, option: &str| {
        Player::launch(stage.role("paths.play").on(host).under(is_on_windows.then_some(&wine)).args([option]))
    };

    let mut host = start(&home.host, is_host_on_windows, "mapping=")?;
    host.order(json!(["invite"]))?;
    let code = format!("code={}", host.game.wait_for("invitation:", 2 * TIMEOUT)?);
    let (mut guest, mut doomed) =
        (start(&away.host, !is_host_on_windows, &code)?, start(&open, false, &code)?);
    guest.wait_for_lane("udp").and(doomed.wait_for_lane("udp"))?;
    exchange(&mut [&mut host, &mut guest, &mut doomed])?;
    assert!(!router.forwards()?.is_empty());

    // Windows reports a datagram to the dead game's port as an error of the socket that all guests share.
    doomed.kill()?;
    exchange(&mut [&mut host, &mut guest])?;
    guest.wait_for_lane("udp")?;
    guest.quit().and(host.quit())
}

#[test]
fn it_maps_a_port_by_either_protocol_and_invites() -> Result<()> {
    with_miniupnpd(|| {
        ["enable_upnp=no", "enable_natpmp=no"]
            .into_iter()
            .try_for_each(|it| hosts_behind_a_router(true, &[it]))
    })
}

#[test]
fn it_joins_by_an_invitation() -> Result<()> {
    with_miniupnpd(|| hosts_behind_a_router(false, &[]))
}
