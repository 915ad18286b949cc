//! Made-up players, who play one match after another on the server's workers.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::Duration;

use anyhow::{Error, Result, bail, ensure};
use deltaplan_dispatch::value_of;
use deltaplan_link::Time;
use deltaplan_matches::value::Value;
use deltaplan_matches::{Report as News, Shown};
use deltaplan_protocol::matches::Phase;
use deltaplan_transport::clock;
use deltaplan_transport::headless::HeadlessPlayer;
use deltaplan_zone::client::Identity;
use hdrhistogram::Histogram;
use serde::Serialize;
use serde_json::Value as Json;

/// A player who waits for something is polled as often as the first, and any other as the second. Polling all of them
/// often would take the core that they share with the server.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const IDLE_POLL_S: f64 = 0.1;
/// For each step before the clock starts, and for the last commands to be saved.
const TIMEOUT_S: f64 = 15.0;
/// Real matches don't tick in step, so they open this far apart. It is no whole share of a tick.
const OPENING_INTERVAL_S: f64 = 0.023;
/// Zones that are filled at the same time.
const CONCURRENT_ZONES: usize = 32;

#[derive(clap::Args)]
#[command(next_help_heading = "Matches on workers")]
pub struct MatchOptions {
    /// Play matches of these rules instead of flying. --rate is then each player's commands a second
    #[arg(long = "match", value_name = "RULES")]
    pub rules: Option<String>,
    /// The version of the rules
    #[arg(long, value_name = "VERSION", default_value = "1", requires = "rules")]
    pub rules_version: String,
    /// What each match is opened with, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}", requires = "rules", value_parser = |text: &str| serde_json::from_str(text).map(Json::Object))]
    options: Json,
    /// The command that each player repeats [default: none]
    #[arg(long, value_name = "NAME", requires = "rules")]
    pub command: Option<String>,
    /// Its arguments, as a JSON list
    #[arg(long, value_name = "JSON", default_value = "[]", requires = "command", value_parser = |text: &str| serde_json::from_str(text).map(Json::Array))]
    pub args: Json,
    /// Let zones × pilots guests search for a rated match of this mode at once, for up to --duration. Once all play, each sends --command once
    #[arg(long, value_name = "MODE", requires = "rules", conflicts_with = "options")]
    pub queue: Option<String>,
}

/// The flags that matches share with flights.
pub struct Load<'a> {
    pub server: &'a str,
    pub game_version: &'a str,
    pub zones: u32,
    pub players: u32,
    pub rate: f64,
    pub uses_udp: bool,
    pub duration_s: f64,
}

#[derive(Default, Serialize)]
pub struct Report {
    sent: u64,
    accepted: u64,
    saved: u64,
    /// By reason.
    rejected: BTreeMap<String, u64>,
    /// Commands with no answer, or accepted and never saved.
    pub lost: u64,
    results: u64,
    /// How often a player has lost touch with a worker.
    recoveries: u64,
    longest_recovery_ms: f64,
    answer_p50_ms: f64,
    answer_p99_ms: f64,
    /// From when a command is accepted until it is reported as saved.
    save_p50_ms: f64,
    save_p99_ms: f64,
}

struct Player {
    game: HeadlessPlayer,
    /// With the match's number, and since when.
    phase: (u32, Phase),
    phase_since: Time,
    next_command_at: Time,
    next_poll_at: Time,
    /// By id: when each command was sent, or accepted.
    under_way: HashMap<u64, Time>,
}

struct Run<'a> {
    options: &'a MatchOptions,
    rules: &'a str,
    players: Vec<Player>,
    /// Whether leaders open a new match when one ends.
    is_opening: bool,
    /// The time between two commands of a player, while commands are being sent.
    interval_s: Option<f64>,
    report: Report,
    answers_us: Histogram<u64>,
    saves_us: Histogram<u64>,
}

pub async fn run(options: &MatchOptions, rules: &str, load: Load<'_>) -> Result<Report> {
    let histogram = || Histogram::new_with_max(600_000_000, 3);
    let mut run = Run {
        options,
        rules,
        players: Vec::new(),
        is_opening: false,
        interval_s: None,
        report: Report::default(),
        answers_us: histogram()?,
        saves_us: histogram()?,
    };
    let zones = Vec::from_iter(0..load.zones);
    for zones in zones.chunks(CONCURRENT_ZONES) {
        run.gather(&load, zones.len()).await?;
    }
    run.is_opening = true;
    let (start, is_leader) = (clock::now(), |index: &usize| run.players[*index].game.zone().is_leader());
    let leaders = Vec::from_iter((0..run.players.len()).filter(is_leader));
    for (number, index) in zones.into_iter().zip(leaders) {
        run.until(start + OPENING_INTERVAL_S * f64::from(number) - clock::now(), |_| false).await?;
        run.open(index)?;
    }
    let has_started =
        run.until(TIMEOUT_S, |run| run.players.iter().all(|it| it.game.shown().view != Value::Nil)).await?;
    ensure!(has_started, "the matches don't start: do the rules need more than {} players?", load.players);
    eprintln!("Playing {} matches of {} players for {} s", load.zones, load.players, load.duration_s);

    run.interval_s = (load.rate > 0.0).then(|| 1.0 / load.rate);
    let spacing_s = run.interval_s.unwrap_or_default() / run.players.len() as f64;
    for (index, player) in (0..).zip(&mut run.players) {
        player.next_command_at = clock::now() + f64::from(index) * spacing_s;
        player.next_poll_at = player.next_poll_at.min(player.next_command_at);
    }
    run.until(load.duration_s, |_| false).await?;
    run.is_opening = false;
    run.interval_s = None;
    run.until(TIMEOUT_S, |run| run.players.iter().all(|player| player.under_way.is_empty())).await?;

    let percentiles =
        |times: &Histogram<u64>| [0.5, 0.99].map(|quantile| times.value_at_quantile(quantile) as f64 / 1e3);
    let ([answer_p50_ms, answer_p99_ms], [save_p50_ms, save_p99_ms]) =
        (percentiles(&run.answers_us), percentiles(&run.saves_us));
    let lost = run.players.iter().map(|player| player.under_way.len() as u64).sum();
    Ok(Report { lost, answer_p50_ms, answer_p99_ms, save_p50_ms, save_p99_ms, ..run.report })
}

impl Run<'_> {
    async fn gather(&mut self, load: &Load<'_>, zones: usize) -> Result<()> {
        let (first, mut codes) = (self.players.len(), vec![None; zones]);
        for _ in 0..load.players {
            for code in codes {
                let game =
                    HeadlessPlayer::new(self.rules, &self.options.rules_version).map_err(Error::msg)?;
                game.run_on(tokio::runtime::Handle::current());
                game.set_use_udp(load.uses_udp);
                game.enter(load.server, Identity::new("Load", load.game_version), code);
                self.players.push(Player {
                    game,
                    phase: Default::default(),
                    phase_since: 0.0,
                    next_command_at: 0.0,
                    next_poll_at: 0.0,
                    under_way: HashMap::new(),
                });
            }
            let are_inside = |run: &Self| run.players[first..].iter().all(|it| it.game.zone().is_inside());
            ensure!(self.until(TIMEOUT_S, are_inside).await?, "the server doesn't answer");
            codes =
                self.players[first..][..zones].iter().map(|it| Some(it.game.zone().code.clone())).collect();
        }
        Ok(())
    }

    /// Returns whether it came about in time.
    async fn until(&mut self, timeout_s: f64, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        let deadline = clock::now() + timeout_s;
        while !is_done(self) && clock::now() < deadline {
            let now = clock::now();
            for index in 0..self.players.len() {
                if self.players[index].next_poll_at <= now {
                    self.update(index)?;
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(is_done(self))
    }

    fn open(&mut self, index: usize) -> Result<()> {
        let (game, options) = (&mut self.players[index].game, value_of(&self.options.options));
        if self.is_opening && game.zone().is_leader() {
            game.with(|it, now| it.open_on_worker(now, self.rules, &options, false))
                .map_err(|it| Error::msg(it.text))?;
        }
        Ok(())
    }

    fn update(&mut self, index: usize) -> Result<()> {
        for news in self.players[index].game.update().map_err(Error::msg)? {
            self.handle_news(index, news)?;
        }
        let (player, now) = (&mut self.players[index], clock::now());
        if let Some((name, interval_s)) = self.options.command.as_ref().zip(self.interval_s)
            && now >= player.next_command_at
        {
            player.next_command_at = (player.next_command_at + interval_s).max(now - 1.0);
            // A spectator, or a player between two matches, skips its turn.
            if let Ok(id) =
                player.game.with(|it, now| it.command(now, name, &value_of(&self.options.args), None))
            {
                player.under_way.insert(id, now);
                self.report.sent += 1;
            }
        }
        let is_waiting = !player.under_way.is_empty() || !player.game.zone().is_inside();
        let command_at = self.interval_s.and(self.options.command.as_ref()).map(|_| player.next_command_at);
        player.next_poll_at =
            if is_waiting { now } else { command_at.unwrap_or(f64::INFINITY).min(now + IDLE_POLL_S) };
        Ok(())
    }

    fn handle_news(&mut self, index: usize, news: News) -> Result<()> {
        let (player, report, now) = (&mut self.players[index], &mut self.report, clock::now());
        let mut finish = |id, times: &mut Histogram<u64>| {
            if let Some(since) = player.under_way.remove(&id) {
                times.saturating_record(((now - since) * 1e6) as u64);
            }
        };
        match news {
            News::Answered(answer) if answer.reason.is_empty() => {
                finish(answer.id, &mut self.answers_us);
                player.under_way.insert(answer.id, now);
                report.accepted += 1;
            }
            News::Answered(answer) | News::Undone(answer) => {
                finish(answer.id, &mut self.answers_us);
                *report.rejected.entry(answer.reason).or_default() += 1;
            }
            News::Saved(id) => {
                finish(id, &mut self.saves_us);
                report.saved += 1;
            }
            News::Changed(Shown { phase, status, .. }) if player.phase != (status.number, phase) => {
                if player.phase.1 == Phase::Recovering {
                    report.longest_recovery_ms =
                        report.longest_recovery_ms.max((now - player.phase_since) * 1e3);
                }
                player.phase = (status.number, phase);
                player.phase_since = now;
                report.recoveries += u64::from(phase == Phase::Recovering);
                player.game.with(|it, _| it.set_ready(phase == Phase::Lobby));
            }
            News::Finished(_) => {
                report.results += u64::from(player.game.zone().is_leader());
                self.open(index)?;
            }
            News::Fault(refusal) => bail!("{}: {}", refusal.code, refusal.text),
            _ => {}
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { sent, accepted, saved, rejected, lost, results, recoveries, .. } = self;
        writeln!(
            out,
            "sent       {sent}\naccepted   {accepted}\nsaved      {saved}\nrejected   {rejected:?}"
        )?;
        writeln!(out, "lost       {lost}\nresults    {results}")?;
        writeln!(out, "recoveries {recoveries}, the longest {:.0} ms", self.longest_recovery_ms)?;
        writeln!(out, "answer     p50 {:.2} ms, p99 {:.2} ms", self.answer_p50_ms, self.answer_p99_ms)?;
        writeln!(out, "saving     p50 {:.2} ms, p99 {:.2} ms", self.save_p50_ms, self.save_p99_ms)
    }
}
