//! Players who queue for rated duels of "vault" again and again, and what must hold of their ratings.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};
use deltaplan_matches::search::SearchOutput;
use deltaplan_matches::value::Value;
use deltaplan_protocol::matches::{Phase, Search};
use deltaplan_transport::calls::Caller;
use deltaplan_transport::headless::HeadlessPlayer;
use deltaplan_zone::address::Address;
use deltaplan_zone::client::Identity;
use deltaplan_zone::login::{Login, Proof};
use serde_json::json;

use super::audit::feed;
use super::site::Site;
use crate::harness::TIMEOUT;

const END_INTERVAL: Duration = Duration::from_secs(1);

pub struct Rival {
    pub game: HeadlessPlayer,
    caller: Caller,
    is_searching: bool,
    /// Since when it is in a match, or has last tried to end it.
    playing_since: Option<Instant>,
    /// By the id of each match that it has been in: its zone's code.
    pub codes: BTreeMap<String, String>,
    /// Why a search has failed or a zone was lost.
    pub failures: Vec<String>,
}

#[derive(Default)]
pub struct Crowd {
    pub rivals: Vec<Rival>,
    pub keeps_searching: bool,
    pub ends_matches: bool,
}

impl Rival {
    pub fn search(&mut self) {
        let [rules, rules_version, mode] = ["vault", "1", "duel"].map(str::to_owned);
        self.game.find_match(
            self.caller.clone(),
            Search { rules, rules_version, mode, is_rated: true, party: None },
        );
        self.is_searching = true;
    }

    pub fn is_idle(&self) -> bool {
        !self.is_searching && self.playing_since.is_none()
    }

    pub fn is_running(&self) -> bool {
        self.playing_since.is_some() && self.game.shown().phase == Phase::Running
    }

    pub fn match_id(&self) -> String {
        hex::encode(&self.game.shown().status.match_id)
    }

    fn update(&mut self, ends_matches: bool) {
        if let Err(failure) = self.game.update() {
            self.failures.push(failure);
            self.playing_since = None;
        }
        for output in self.game.update_search() {
            let SearchOutput::Done(outcome) = output else { continue };
            self.is_searching = false;
            self.playing_since = outcome.is_ok().then(Instant::now);
            self.failures.extend(outcome.err().map(|it| format!("{}: {}", it.code, it.text)));
        }
        let Some(since) = self.playing_since else { return };
        if !self.match_id().is_empty() && self.game.zone().is_inside() {
            self.codes.insert(self.match_id(), self.game.zone().code.clone());
        }
        match self.game.shown().phase {
            Phase::Finished | Phase::Aborted => self.playing_since = None,
            // A lost worker may take the command with it.
            Phase::Running if ends_matches && since.elapsed() >= END_INTERVAL => {
                _ = self.game.with(|it, now| it.command(now, "end", &Value::array([]), None));
                self.playing_since = Some(Instant::now());
            }
            _ => {}
        }
    }
}

impl Crowd {
    pub fn new(site: &Site, address: &str, names: &[&str]) -> Result<Self> {
        let mut crowd = Self::default();
        names.iter().try_for_each(|name| crowd.add(site, address, name)).map(|()| crowd)
    }

    /// Their ids are `player0` and so on. Each searches once at `address`.
    pub fn add(&mut self, site: &Site, address: &str, name: &str) -> Result<()> {
        let Ok(Address::WebSocket(server)) = Address::parse(address, |_| false) else { panic!("{address}") };
        let ticket =
            site.ticket(&["--player", &format!("player{}", self.rivals.len()), "--lifetime", "50m"])?;
        let caller = Caller {
            login: Login::new(server, Proof::Ticket(ticket)),
            identity: Identity::new(name, "1"),
            extra_roots: None,
        };
        let (game, (codes, failures)) =
            (HeadlessPlayer::new("vault", "1").map_err(Error::msg)?, Default::default());
        let mut rival = Rival { game, caller, is_searching: false, playing_since: None, codes, failures };
        rival.search();
        self.rivals.push(rival);
        Ok(())
    }

    pub fn play(&mut self, what: &str, mut is_done: impl FnMut(&Self) -> bool) -> Result<()> {
        let deadline = Instant::now() + 2 * TIMEOUT;
        while !is_done(self) {
            let state = |it: &Rival| {
                format!(
                    "{} {:?} {} {:?}\n",
                    it.is_searching,
                    it.game.shown().phase,
                    it.game.zone().code,
                    it.failures
                )
            };
            ensure!(
                Instant::now() < deadline,
                "waited in vain for {what}:\n{}",
                String::from_iter(self.rivals.iter().map(state))
            );
            for rival in &mut self.rivals {
                rival.update(self.ends_matches);
                if self.keeps_searching && rival.is_idle() {
                    rival.search();
                }
            }
            sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    pub fn play_for(&mut self, time: Duration) -> Result<()> {
        let start = Instant::now();
        self.play("time to pass", |_| start.elapsed() >= time)
    }

    pub fn wait_for_matches(&mut self) -> Result<()> {
        self.play("the matches", |crowd| crowd.rivals.iter().all(Rival::is_running))
    }

    pub fn finish(&mut self) -> Result<()> {
        (self.keeps_searching, self.ends_matches) = (false, true);
        self.play("the results", |crowd| crowd.rivals.iter().all(|it| it.playing_since.is_none()))?;
        self.ends_matches = false;
        Ok(())
    }

    /// Each match that was seen has one zone. A player's matches follow one another, each from the rating that the one
    /// before has left, and the ladder has the last. Gives the results.
    pub fn audit(&self, site: &Site) -> Result<Vec<serde_json::Value>> {
        let mut codes = BTreeMap::new();
        for (match_id, code) in self.rivals.iter().flat_map(|rival| &rival.codes) {
            assert_eq!(*codes.entry(match_id).or_insert(code), code, "{match_id}");
        }
        // A result that comes between the two readings is none of the audit's business.
        let (results, ladder) = loop {
            let (results, ladder) = (feed(site)?, site.json("/v1/ladder?rules=vault&mode=duel&limit=100")?);
            if feed(site)?.len() == results.len() {
                break (results, ladder);
            }
        };
        let mut expected = BTreeMap::new();
        for result in results.iter().filter(|result| result["is_void"] != true) {
            for player in result["players"].as_array().into_iter().flatten() {
                let Some((after, change)) = player["rating"].as_i64().zip(player["rating_change"].as_i64())
                else {
                    continue;
                };
                let (rating, played) = expected.entry(player["player_id"].to_string()).or_insert((1000, 0));
                ensure!(after - change == *rating, "{result} doesn't begin at {rating}");
                (*rating, *played) = (after, *played + 1);
            }
        }
        let row = |it: &serde_json::Value| (it["player_id"].to_string(), json!([it["rating"], it["played"]]));
        assert_eq!(
            json!(BTreeMap::from_iter(ladder["standings"].as_array().into_iter().flatten().map(row))),
            json!(expected)
        );
        Ok(results)
    }
}
