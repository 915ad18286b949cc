//! Games that play `roles/member.gd`, in a tab or on a desktop.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use deltaplan_testkit::nat::Home;
use serde::Deserialize;
use serde_json::json;

use crate::harness::TIMEOUT;
use crate::role::{Report, Role};
use crate::site::{AT_RELAY, Site};

pub const ROLE: &str = "member.play";

#[derive(Debug, Deserialize)]
pub struct View {
    pub id: String,
    pub is_connected: bool,
    pub leader: String,
    /// With the game itself.
    pub peers: BTreeMap<String, Peer>,
    pub said: u64,
    /// A property of the zone.
    pub notice: String,
    pub encoding: String,
    pub path: String,
    pub link: String,
    pub page_invitation: String,
    pub trace: Vec<String>,
    pub phase: String,
    pub players: usize,
    pub slot: i64,
    /// The slot that may end the match.
    pub turn: i64,
    pub epoch: u32,
    pub tags: Vec<String>,
    pub presences: Vec<String>,
    pub saved_tags: Vec<String>,
    pub hash: String,
}

/// What has come of a pilot's count. Events and calls are the first and last number of each run without a gap.
#[derive(Debug, Deserialize)]
pub struct Peer {
    pub pose: u64,
    pub property: u64,
    pub events: Vec<[u64; 2]>,
    pub calls: Vec<[u64; 2]>,
}

impl Peer {
    fn is_past(&self, count: u64) -> bool {
        self.events.last().is_some_and(|[_, event]| self.pose.min(self.property).min(*event) > count)
    }
}

impl View {
    pub fn has_traced(&self, beginning: &str) -> bool {
        self.trace.iter().any(|entry| entry.starts_with(beginning))
    }

    /// Fails if the game has lost its zone, or an event has come twice or not at all.
    pub fn check_unbroken(&self) -> Result<()> {
        let has_lost = ["zone_left", "zone_error", "events_missed"].iter().any(|it| self.has_traced(it));
        let has_gaps = self.peers.values().any(|peer| peer.events.len() > 1 || peer.calls.len() > 1);
        ensure!(!has_lost && !has_gaps, "a game has lost something: {self:#?}");
        Ok(())
    }
}

/// It keeps the first id that it has had.
pub type Member = Role<View>;

impl Report for View {
    const ROLE: &str = ROLE;

    type Id = String;

    fn identify(&self, member: &mut Member) {
        if member.id.is_empty() {
            member.id.clone_from(&self.id);
        }
    }
}

impl Member {
    /// It joins the zone of `leader`, or else creates one.
    pub fn in_browser(site: &Site, home: &Home, leader: Option<&Self>, options: &[&str]) -> Result<Self> {
        Self::entered(site.web(home, ROLE)?.args([AT_RELAY]).args(code_of(leader)).args(options))
    }

    pub fn on_desktop(site: &Site, home: &Home, leader: Option<&Self>, options: &[&str]) -> Result<Self> {
        Self::entered(site.desktop(home, ROLE).args([AT_RELAY]).args(code_of(leader)).args(options))
    }

    pub fn entered(launch: deltaplan_testkit::Launch) -> Result<Self> {
        let mut member = Self::launch(launch)?;
        let view = member.view()?;
        ensure!(!member.code.is_empty(), member.game.failure(&format!("is in no zone: {view:#?}")));
        Ok(member)
    }

    pub fn reload(&mut self) -> Result<View> {
        self.game.reload()?;
        self.game.wait_for("ready", TIMEOUT)?;
        self.view()
    }

    /// Waits until it is connected under its first id.
    pub fn wait_for_seat(&mut self) -> Result<View> {
        let view =
            self.wait_until("the connection", |view| view.is_connected || view.has_traced("zone_left"))?;
        ensure!(view.is_connected && view.id == self.id, "the seat of {} is gone: {view:#?}", self.id);
        Ok(view)
    }

    /// Makes a move in the match, and waits until it is saved.
    pub fn tag(&mut self, tag: &str) -> Result<()> {
        self.wait_until("a running match", |view| view.phase == "running")?;
        self.order(json!(["tag", tag]))?;
        self.wait_until(tag, |view| view.saved_tags.iter().any(|it| it == tag)).map(drop)
    }
}

fn code_of(leader: Option<&Member>) -> Option<String> {
    leader.map(|leader| format!("code={}", leader.code))
}

/// Waits until each game has got a pose, an event and a property that each other has sent after now.
pub fn exchange(members: &mut [&mut Member]) -> Result<()> {
    let said = members.iter_mut().map(|it| it.view().map(|view| (view.id, view.said)));
    let said = said.collect::<Result<Vec<_>>>()?;
    let has_all = |view: &View| {
        let has_news = |id, count| view.peers.get(id).is_some_and(|peer| peer.is_past(count));
        said.iter().all(|(id, count)| *id == view.id || has_news(id, *count))
    };
    members.iter_mut().try_for_each(|member| member.wait_until("news of all others", has_all).map(drop))
}

/// The first game leads.
pub fn start_match(members: &mut [&mut Member], is_on_worker: bool) -> Result<()> {
    let count = members.len();
    members[0].order(json!(["open", is_on_worker]))?;
    for member in members.iter_mut() {
        member.wait_until("the lobby", |view| view.phase == "lobby" && view.players == count)?;
    }
    members.iter_mut().try_for_each(|member| member.order(json!(["set_ready"])))?;
    members.iter_mut().try_for_each(|it| it.wait_until("the start", |view| view.phase == "running").map(drop))
}

/// The game whose turn it is ends the match. Returns the hash, which all must have been told.
pub fn finish_match(members: &mut [&mut Member]) -> Result<String> {
    let mut hashes = Vec::new();
    for member in members.iter_mut() {
        let view = member.view()?;
        if view.slot == view.turn {
            member.order(json!(["end"]))?;
        }
    }
    for member in members {
        hashes.push(member.wait_until("the result", |view| view.phase == "finished")?.hash);
    }
    ensure!(hashes[0].len() == 16 && hashes.iter().all(|it| *it == hashes[0]), "the hashes are {hashes:?}");
    Ok(hashes.remove(0))
}

/// Fails if any of the games has lost something.
pub fn quit_unbroken<const N: usize>(mut members: [Member; N]) -> Result<()> {
    members.iter_mut().try_for_each(|member| member.view()?.check_unbroken())?;
    members.into_iter().try_for_each(Member::quit)
}
