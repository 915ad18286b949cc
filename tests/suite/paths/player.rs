//! Games on a small internet, each a Godot process that plays `roles/paths.gd`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deltaplan_testkit::nat::{FarHost, Internet};
use deltaplan_testkit::{Host, Launch, Process, Rule};
use serde::Deserialize;

use crate::harness::{Stage, program};
use crate::role::{Report, Role};

/// A direct path is taken only if it is no slower. With the server this far, no load can make it seem so.
const ROUND_TRIP_TO_SERVER: Duration = Duration::from_millis(150);
pub const UDP: &str = "meta l4proto udp";

#[derive(Debug, Deserialize)]
pub struct View {
    pub id: String,
    pub peers: Vec<String>,
    /// To the server: `udp` or `websocket`.
    pub path: String,
    /// To each pilot: `direct`, `turn` or `relay`.
    pub paths: BTreeMap<String, String>,
    /// Each path that has ever been in use, such as `udp` or `direct to 2`.
    pub used: BTreeSet<String>,
    pub said: u64,
    pub heard: BTreeMap<String, Heard>,
    pub interruptions: Vec<String>,
}

/// The newest count that has come in each way. The game itself fails on a reliable one that is out of turn.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub struct Heard {
    pub pose: u64,
    pub unreliable: u64,
    pub reliable: u64,
}

impl View {
    pub fn path_to(&self, id: &str) -> &str {
        self.paths.get(id).map_or("", String::as_str)
    }

    pub fn has_heard_past(&self, id: &str, count: u64) -> bool {
        self.heard.get(id).is_some_and(|it| it.pose.min(it.unreliable).min(it.reliable) > count)
    }
}

pub type Player = Role<View>;

impl Report for View {
    const ROLE: &str = "paths.play";

    type Id = String;

    fn identify(&self, player: &mut Player) {
        if player.id.is_empty() {
            player.id.clone_from(&self.id);
        }
    }
}

impl Player {
    pub fn wait_for_lane(&mut self, path: &str) -> Result<()> {
        self.wait_until(path, |view| view.path == path).map(drop)
    }
}

/// An internet with `deltaplan-server` on it.
pub struct World {
    pub stage: Stage,
    pub internet: Internet,
    pub site: FarHost,
    pub server: Process,
}

impl World {
    pub fn new() -> Result<Self> {
        let internet = Internet::new()?;
        let site = internet.far_host(ROUND_TRIP_TO_SERVER)?;
        let server = Process::serve(site.host.command(program("deltaplan-server")))?;
        Ok(Self { stage: Stage::new()?, internet, site, server })
    }

    /// A game that joins the zone of `leader` on the server, or else creates one.
    pub fn game<'a>(&'a self, host: &'a Host, leader: Option<&Player>, options: &[&str]) -> Launch<'a> {
        let launch = self.stage.role(View::ROLE).on(host).args(options);
        launch
            .args([format!("address={}", self.site.public_address)])
            .args(leader.map(|leader| format!("code={}", leader.code)))
    }

    pub fn start(&self, host: &Host, leader: Option<&Player>, options: &[&str]) -> Result<Player> {
        Player::launch(self.game(host, leader, options))
    }
}

/// Waits until each game has got a pose and both kinds of call that each other has sent after now.
pub fn exchange(players: &mut [&mut Player]) -> Result<()> {
    let said =
        players.iter_mut().map(|it| Ok((it.view()?.said, it.id.clone()))).collect::<Result<Vec<_>>>()?;
    for player in players {
        let has_all =
            |view: &View| said.iter().all(|(count, id)| *id == view.id || view.has_heard_past(id, *count));
        player.wait_until("news of all others", has_all)?;
    }
    Ok(())
}

/// The same if it comes about within `patience`.
pub fn exchanges_within(patience: Duration, one: &mut Player, other: &mut Player) -> Result<bool> {
    let (deadline, before) = (Instant::now() + patience, (one.view()?, other.view()?));
    while Instant::now() < deadline {
        if one.view()?.has_heard_past(&other.id, before.1.said)
            && other.view()?.has_heard_past(&one.id, before.0.said)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Waits until both games use this path to each other, and play on it.
pub fn play_on(path: &str, one: &mut Player, other: &mut Player) -> Result<()> {
    let (one_id, other_id) = (one.id.clone(), other.id.clone());
    one.wait_until(path, |view| view.path_to(&other_id) == path)?;
    other.wait_until(path, |view| view.path_to(&one_id) == path)?;
    exchange(&mut [one, other])
}

/// Loses the UDP between a router's home and one address.
pub fn cut_udp_with(router: &Host, address: &str) -> Result<[Rule; 2]> {
    let lose = |end| Rule::lose(router, &format!("{UDP} ip {end} {address}"));
    Ok([lose("saddr")?, lose("daddr")?])
}

/// Fails if any of the games has lost its connection or a peer.
pub fn quit_undisturbed(players: impl IntoIterator<Item = Player>) -> Result<()> {
    let mut players = Vec::from_iter(players);
    for player in &mut players {
        let view = player.view()?;
        ensure!(view.interruptions.is_empty(), "a game was interrupted: {view:#?}");
    }
    players.into_iter().rev().try_for_each(Player::quit)
}
