//! Two players with tickets in one zone, who play "vault" again and again, and remember all that they were told.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use deltaplan_matches::value::Value;
use deltaplan_matches::{Reason, Report, Shown};
use deltaplan_protocol::matches::Phase;
use deltaplan_transport::headless::HeadlessPlayer;
use deltaplan_zone::client::Identity;
use rand::SeedableRng;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::StdRng;

use super::site::Site;
use crate::harness::TIMEOUT;

const TAG_INTERVAL: Duration = Duration::from_millis(100);
const OPEN_INTERVAL: Duration = Duration::from_secs(1);

/// What the players know of one match.
#[derive(Debug, Default)]
pub struct Memory {
    pub saved: BTreeSet<String>,
    /// The hash in each result that either player was told.
    pub hashes: Vec<String>,
}

pub struct Table {
    players: [HeadlessPlayer; 2],
    /// By a command's id: its match, and its tag.
    sent: BTreeMap<u64, (String, String)>,
    /// By the match's id.
    pub memories: BTreeMap<String, Memory>,
    pub accepted: usize,
    pub saved: usize,
    pub tag_len: usize,
    pub options: Value,
    /// The number of the last match that it opens.
    last_match: u32,
    tagged_at: Instant,
    opened_at: Instant,
    rng: StdRng,
}

impl Table {
    /// The players have these ids at the backend.
    pub fn gather(site: &Site, version: &str, names: [&str; 2]) -> Result<Self> {
        let players = [(); 2].map(|()| HeadlessPlayer::new("vault", version).expect("the names are sound"));
        let (sent, memories, accepted, saved) = Default::default();
        let (tagged_at, opened_at, rng) = (
            Instant::now(),
            Instant::now() - OPEN_INTERVAL,
            StdRng::from_seed(deltaplan_transport::random_seed()),
        );
        let mut table = Self {
            players,
            sent,
            memories,
            accepted,
            saved,
            tag_len: 12,
            options: Value::dictionary([]),
            last_match: 0,
            tagged_at,
            opened_at,
            rng,
        };
        for (index, name) in names.into_iter().enumerate() {
            let code = (index > 0).then(|| table.players[0].zone().code.clone());
            table.players[index].enter(&site.address, Identity::new(name, "1"), code);
            play(std::slice::from_mut(&mut table), "the zone", |tables| {
                tables[0].players[index].zone().is_inside()
            })?;
            let ticket = site.ticket(&["--player", name, "--zone", &table.players[0].zone().code])?;
            table.players[index]
                .with(|it, now| it.set_ticket(now, &ticket))
                .map_err(|it| Error::msg(it.text))?;
        }
        Ok(Self { last_match: 1, ..table })
    }

    pub fn shown(&self) -> &Shown {
        self.players[0].shown()
    }

    pub fn both(&self, holds: impl Fn(&Shown) -> bool) -> bool {
        self.players.iter().all(|player| holds(player.shown()))
    }

    pub fn is_running(&self) -> bool {
        self.both(|it| it.phase == Phase::Running && it.status.number >= self.last_match)
    }

    /// Both have heard the result of its last match.
    pub fn is_done(&self) -> bool {
        self.has_ended() && self.shown().status.number >= self.last_match
    }

    /// An opening that is repeated takes a number each time, so this goes by the last that it has seen.
    pub fn play_again(&mut self) {
        self.last_match = self.shown().status.number + 1;
    }

    /// For the player who has the first slot, and so the turn.
    pub fn command(&mut self, name: &str) -> bool {
        let first = self.players.iter_mut().find(|player| player.shown().status.slot == Some(0));
        first.is_some_and(|player| {
            player.with(|it, now| it.command(now, name, &Value::array([]), None)).is_ok()
        })
    }

    fn has_ended(&self) -> bool {
        self.both(|it| matches!(it.phase, Phase::Unspecified | Phase::Finished | Phase::Aborted))
    }

    fn update(&mut self) -> Result<()> {
        let is_tagging = self.tagged_at.elapsed() >= TAG_INTERVAL;
        let is_opening = self.has_ended()
            && self.shown().status.number < self.last_match
            && self.opened_at.elapsed() >= OPEN_INTERVAL;
        self.tagged_at = if is_tagging { Instant::now() } else { self.tagged_at };
        for player in &mut self.players {
            let mut match_id = hex::encode(&player.shown().status.match_id);
            for report in player.update().map_err(Error::msg)? {
                match report {
                    Report::Changed(shown) => match_id = hex::encode(&shown.status.match_id),
                    Report::Answered(answer) => self.accepted += usize::from(answer.reason.is_empty()),
                    Report::Saved(id) => {
                        self.saved += 1;
                        if let Some((match_id, tag)) = self.sent.remove(&id) {
                            self.memories.entry(match_id).or_default().saved.insert(tag);
                        }
                    }
                    Report::Finished(result) => {
                        let hash = result.get("hash").and_then(Value::as_text).unwrap_or_default();
                        self.memories.entry(match_id.clone()).or_default().hashes.push(hash.to_owned());
                    }
                    // An opening that is refused is tried again.
                    Report::Fault(it)
                        if [Reason::NO_WORKER, Reason::STORAGE_DOWN, Reason::MATCH_RUNNING]
                            .contains(&it.code) => {}
                    Report::Fault(refusal) => bail!("{refusal:?}"),
                    _ => {}
                }
            }
            let phase = player.shown().phase;
            player.with(|it, _| it.set_ready(phase == Phase::Lobby));
            if is_opening && player.zone().is_leader() {
                self.opened_at = Instant::now();
                _ = player.with(|it, now| it.open_on_worker(now, "vault", &self.options, true));
            }
            if is_tagging && phase == Phase::Running {
                let tag = Alphanumeric.sample_string(&mut self.rng, self.tag_len);
                let id =
                    player.with(|it, now| it.command(now, "tag", &Value::array([Value::text(&tag)]), None));
                self.sent.extend(id.map(|id| (id, (match_id, tag))));
            }
        }
        Ok(())
    }
}

/// Lets every table play until `is_done`.
pub fn play(tables: &mut [Table], what: &str, mut is_done: impl FnMut(&mut [Table]) -> bool) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    while !is_done(tables) {
        let state = |it: &Table| {
            it.players.each_ref().map(|it| {
                (it.shown().phase, it.shown().status.number, it.shown().status.epoch, it.shown().location)
            })
        };
        ensure!(
            Instant::now() < deadline,
            "waited in vain for {what}: {:?}",
            Vec::from_iter(tables.iter().map(state))
        );
        tables.iter_mut().try_for_each(Table::update)?;
        sleep(Duration::from_millis(2));
    }
    Ok(())
}

pub fn play_for(tables: &mut [Table], time: Duration) -> Result<()> {
    let start = Instant::now();
    play(tables, "time to pass", |_| start.elapsed() >= time)
}

/// Plays until each table's last match runs, and has saved more.
pub fn play_on(tables: &mut [Table]) -> Result<()> {
    play(tables, "the matches", |tables| tables.iter().all(Table::is_running))?;
    let accepted: Vec<_> = tables.iter().map(|table| table.saved).collect();
    play(tables, "saved commands", |tables| {
        tables.iter().zip(&accepted).all(|(table, before)| table.saved > before + 4)
    })
}

/// Ends each table's last match, if it runs, and waits for the results. A lost worker may take the command with it, so
/// each epoch gets its own.
pub fn finish(tables: &mut [Table]) -> Result<()> {
    let mut epochs = vec![0; tables.len()];
    play(tables, "the results", |tables| {
        for (table, told) in tables.iter_mut().zip(&mut epochs).filter(|(table, _)| table.is_running()) {
            let epoch = table.shown().status.epoch;
            if *told != epoch && table.command("end") {
                *told = epoch;
            }
        }
        tables.iter().all(Table::is_done)
    })
}
