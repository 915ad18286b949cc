//! Made-up guests, who all enter a rated queue at the same moment.

use std::fmt;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use deltaplan_dispatch::value_of;
use deltaplan_link::Time;
use deltaplan_matches::Report as News;
use deltaplan_matches::search::SearchOutput;
use deltaplan_protocol::matches::{Phase, Search};
use deltaplan_transport::calls::Caller;
use deltaplan_transport::headless::HeadlessPlayer;
use deltaplan_transport::{clock, random_seed};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::Identity;
use deltaplan_zone::login::{Login, Proof};
use serde::Serialize;

use super::matches::{Load, MatchOptions};

/// A frame of a game.
const POLL_INTERVAL: Duration = Duration::from_millis(16);

/// The times count from the first search, and are those of the last player.
#[derive(Default, Serialize)]
pub struct Report {
    pub players: usize,
    /// A player whose match hasn't started is matched again.
    matched: usize,
    matched_s: f64,
    pub started: usize,
    started_s: f64,
    results: usize,
    /// It counts from the command.
    results_s: f64,
}

pub fn run(options: &MatchOptions, rules: &str, mode: &str, load: Load) -> Result<Report> {
    let Address::WebSocket(server) =
        Address::parse(load.server, |_| false).map_err(|it| Error::msg(it.to_string()))?
    else {
        bail!("{} is no server's address", load.server)
    };
    let new_game = |_| HeadlessPlayer::new(rules, &options.rules_version).map_err(Error::msg);
    let mut games = (0..load.zones * load.players).map(new_game).collect::<Result<Vec<_>>>()?;
    let mut report = Report { players: games.len(), ..Report::default() };
    let [rules, rules_version, mode] = [rules, &options.rules_version, mode].map(str::to_owned);
    let search = Search { rules, rules_version, mode, is_rated: true, party: None };

    let start = clock::now();
    for (index, game) in games.iter_mut().enumerate() {
        let login = Login::new(server.clone(), Proof::Guest(random_seed()));
        let identity = Identity::new(&format!("Load {index}"), load.game_version);
        game.set_use_udp(load.uses_udp);
        game.find_match(Caller { login, identity, extra_roots: None }, search.clone());
    }
    eprintln!("Searching with {} players", games.len());
    while !games.iter().all(|game| game.shown().phase == Phase::Running)
        && clock::now() < start + load.duration_s
    {
        update(&mut games, &mut report, start)?;
    }
    if let Some(name) = options.command.as_ref().filter(|_| report.started == report.players) {
        let start = clock::now();
        for game in &mut games {
            game.with(|it, now| it.command(now, name, &value_of(&options.args), None))
                .map_err(|it| Error::msg(it.text))?;
        }
        while report.results < report.players && clock::now() < start + load.duration_s {
            update(&mut games, &mut report, start)?;
        }
    }
    games.iter_mut().for_each(HeadlessPlayer::leave);
    Ok(report)
}

fn update(games: &mut [HeadlessPlayer], report: &mut Report, start: Time) -> Result<()> {
    for game in games {
        let seconds = clock::now() - start;
        if game.update().map_err(Error::msg)?.iter().any(|news| matches!(news, News::Finished(_))) {
            (report.results, report.results_s) = (report.results + 1, seconds);
        }
        for output in game.update_search() {
            match output {
                SearchOutput::Join { .. } => {
                    (report.matched, report.matched_s) = (report.matched + 1, seconds)
                }
                SearchOutput::Done(Ok(())) => {
                    (report.started, report.started_s) = (report.started + 1, seconds)
                }
                SearchOutput::Done(Err(refusal)) => bail!("{}: {}", refusal.code, refusal.text),
                SearchOutput::Waiting(..) | SearchOutput::Leave => {}
            }
        }
    }
    std::thread::sleep(POLL_INTERVAL);
    Ok(())
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { players, matched, matched_s, started, started_s, results, results_s } = self;
        writeln!(out, "players    {players}\nmatched    {matched}, the last after {matched_s:.2} s")?;
        writeln!(out, "started    {started}, the last after {started_s:.2} s")?;
        writeln!(out, "results    {results}, the last {results_s:.2} s after the command")
    }
}
