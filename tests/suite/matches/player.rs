//! Players of a match, each a Godot process that plays `roles/player.gd`.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deltaplan_testkit::{Game, Launch};
use serde::Deserialize;

use crate::harness::PATIENCE;

/// The match as one game sees it.
#[derive(Debug, Deserialize)]
pub struct Report {
    pub phase: String,
    pub phases: Vec<String>,
    pub slot: i64,
    pub epoch: u32,
    pub players: usize,
    pub results: Vec<serde_json::Value>,
    /// By label: `accepted`, `saved`, or the reason of a rejection.
    pub answers: BTreeMap<String, String>,
    pub is_leader: bool,
    pub is_hosting: bool,
    #[allow(dead_code, reason = "it is shown when a wait fails")]
    trace: Vec<String>,
    pub purse: i64,
    /// Their owners, in the order of their claims.
    pub cells: Vec<i64>,
    pub tags: Vec<String>,
    pub secrets: Vec<String>,
    pub presences: Vec<String>,
}

pub struct Player {
    pub game: Game,
    orders: u32,
}

impl Player {
    /// Waits until the game is in its zone, and gives the code too.
    pub fn start(launch: Launch) -> Result<(Self, String)> {
        let mut game = launch.start()?;
        let code = game.wait_for("ready:", PATIENCE)?;
        Ok((Self { game, orders: 0 }, code))
    }

    /// `order` is the inside of an Array, as GDScript writes it.
    pub fn order(&mut self, order: &str) -> Result<()> {
        self.orders += 1;
        self.game.cue(&self.orders.to_string(), &format!("[{order}]"))
    }

    pub fn send(&mut self, label: &str, command: &str, arguments: &str) -> Result<()> {
        self.order(&format!("\"send\", {label:?}, {command:?}, [{arguments}]"))
    }

    /// Waits until that command is rejected or saved.
    pub fn outcome(&mut self, label: &str) -> Result<String> {
        let is_final = |it: &Report| it.answers.get(label).is_some_and(|answer| answer != "accepted");
        Ok(self.wait_until(label, is_final)?.answers[label].clone())
    }

    pub fn report(&mut self) -> Result<Report> {
        self.order("\"report\"")?;
        Ok(serde_json::from_str(&self.game.wait_for("report:", PATIENCE)?)?)
    }

    pub fn wait_until(&mut self, what: &str, holds: impl Fn(&Report) -> bool) -> Result<Report> {
        let deadline = Instant::now() + 2 * PATIENCE;
        loop {
            let report = self.report()?;
            if holds(&report) {
                return Ok(report);
            }
            ensure!(Instant::now() < deadline, "waited in vain for {what}: {report:#?}");
            sleep(Duration::from_millis(100));
        }
    }

    pub fn kill(&mut self) -> Result<()> {
        self.game.check_log()?;
        self.game.kill()
    }

    pub fn quit(mut self) -> Result<()> {
        self.order("\"quit\"")?;
        self.game.finish(PATIENCE).map(drop)
    }
}
