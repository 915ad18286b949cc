//! `deltaplan-loadtest`: flies made-up pilots against a server, or plays matches on it, and reports what arrived.

mod flight;
mod matches;
mod pilot;
mod queue;
mod schedule;
mod tally;

use std::cell::RefCell;
use std::fmt::Display;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, value_parser};
use deltaplan_link::roster::MAX_BOTS;
use deltaplan_protocol::{Encoding, MAX_MEMBERS};
use deltaplan_transport::clock;
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio::task::LocalSet;
use tokio::time::{Instant, sleep, sleep_until};

use flight::Flight;
use pilot::{Path, Pilot};
use schedule::Schedule;
use tally::{Report, Tally};

/// Zones that are set up at the same time.
const CONCURRENT_ZONES: usize = 8;
/// How long after the last state was due the missing ones may still arrive.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(3);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Flies zones of made-up pilots on a Deltaplan server, or plays matches on its workers, and reports loss and delay.
#[derive(Parser)]
#[command(
    name = "deltaplan-loadtest",
    version,
    args_override_self = true,
    after_help = "Exits with 1 if a state, a command or a connection was lost, or a search found no match."
)]
struct Options {
    /// The server, as a player would type it: HOST, HOST:PORT, or a ws:// or wss:// URL
    server: String,
    /// Zones to open
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=9000))]
    zones: u32,
    /// Pilots in each zone
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=MAX_MEMBERS as i64))]
    pilots: u32,
    /// Bots that each zone's leader flies
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u32).range(..=MAX_BOTS as i64))]
    bots: u32,
    /// The encoding to ask for; a server without binary frames gets JSON
    #[arg(long, default_value = "binary", ignore_case = true, value_parser = encodings())]
    encoding: Encoding,
    /// Whether each pilot opens a UDP lane, as a game does
    #[arg(long, default_value = "websocket", ignore_case = true)]
    path: Path,
    /// States a second from each pilot and bot; 0 keeps them silent
    #[arg(long, default_value_t = 10.0, value_parser = rate)]
    rate: f64,
    /// Seconds to fly
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    duration: u32,
    /// The game version to claim, for a server that pins one
    #[arg(long, value_name = "VERSION", default_value = "loadtest")]
    game_version: String,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// For the benchmarks: add a field to each state that the contract doesn't know
    #[arg(long, hide = true)]
    own_field: bool,
    /// For the benchmarks: leave the delays of the first second out, in which both ends still allocate their buffers
    #[arg(long, hide = true)]
    warm_up: bool,
    #[command(flatten)]
    matches: matches::MatchOptions,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.0..=100_000.0).contains(rate))
        .ok_or("it must be a number from 0 to 100000")
}

fn encodings() -> impl TypedValueParser<Value = Encoding> {
    let names = PossibleValuesParser::new([Encoding::Binary, Encoding::Json].map(Encoding::name));
    names.map(|name| {
        if name.eq_ignore_ascii_case(Encoding::Json.name()) { Encoding::Json } else { Encoding::Binary }
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = Options::parse();
    match test(&options).await {
        Ok(has_lost) => ExitCode::from(u8::from(has_lost)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether anything was lost.
async fn test(options: &Options) -> Result<bool> {
    rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
    let Options { server, game_version, .. } = options;
    if let Some(rules) = &options.matches.rules {
        let &Options { zones, pilots: players, rate, duration, .. } = options;
        let (uses_udp, duration_s) = (options.path == Path::Udp, duration.into());
        let load = matches::Load { server, game_version, zones, players, rate, uses_udp, duration_s };
        if let Some(mode) = &options.matches.queue {
            let report = queue::run(&options.matches, rules, mode, load)?;
            print(&report, options.json);
            return Ok(report.started < report.players);
        }
        let report = matches::run(&options.matches, rules, load).await?;
        print(&report, options.json);
        return Ok(report.lost > 0);
    }
    let report = LocalSet::new().run_until(run(options)).await?;
    print(&report, options.json);
    Ok(report.lost > 0 || report.disconnected > 0)
}

fn print(report: &(impl Display + Serialize), as_json: bool) {
    if as_json { println!("{}", serde_json::json!(report)) } else { print!("{report}") }
}

async fn run(options: &Options) -> Result<Report> {
    let &Options { zones, pilots, bots, rate, duration, own_field, .. } = options;
    let tally = Rc::new(RefCell::new(Tally::new(u64::from(pilots) - 1)));
    let entering =
        stream::iter(0..zones).map(|_| fill_zone(options, &tally)).buffer_unordered(CONCURRENT_ZONES);
    let connected: Vec<Rc<Flight>> = entering.try_concat().await?;
    eprintln!("Flying {zones} zones of {pilots} pilots at {rate} Hz for {duration} s");

    let (start, ticks) = (Instant::now(), (rate * f64::from(duration)) as u64);
    let first_at = clock::now();
    let total = connected.len();
    for (index, flight) in (0..).zip(connected) {
        // Real pilots are not in step, and a server that got a zone's states together could
        // write them together. Nor are the zones' leaders, whose bots would all come in one burst.
        let zone = index / pilots;
        let slot = (index + zone) % pilots * zones + zone;
        let (phase, bots) = (f64::from(slot) / total as f64, if index % pilots == 0 { bots } else { 0 });
        let full_shift = u64::from(zone + index % pilots);
        flight.take_off(Schedule { start: first_at, rate, phase, ticks, full_shift, bots, own_field });
    }

    if options.warm_up {
        sleep(Duration::from_secs(1)).await;
        tally.borrow_mut().forget_delays();
    }
    let end = start + Duration::from_secs(duration.into());
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} s, {msg} delivered")?;
    let progress = ProgressBar::new(duration.into()).with_style(style);
    while Instant::now() < end && tally.borrow().counts.disconnected < total {
        progress.set_position(start.elapsed().as_secs());
        progress.set_message(tally.borrow().counts.delivered.to_string());
        sleep_until(end.min(Instant::now() + PROGRESS_INTERVAL)).await;
    }
    let planned = ticks * u64::from(zones) * u64::from(pilots + bots);
    let deadline = Instant::now() + DELIVERY_TIMEOUT;
    while !tally.borrow().is_complete(planned) && Instant::now() < deadline {
        sleep(Duration::from_millis(5)).await;
    }
    progress.finish_and_clear();
    Ok(tally.borrow().report(planned))
}

/// One zone's pilots, each inside and on its path.
async fn fill_zone(options: &Options, tally: &Rc<RefCell<Tally>>) -> Result<Vec<Rc<Flight>>> {
    let Options { server, game_version, encoding, path, .. } = options;
    let (mut flights, mut code) = (Vec::new(), None);
    for _ in 0..options.pilots {
        let mut pilot = Pilot::connect(server, game_version, *encoding, *path).await?;
        code = Some(pilot.enter(code).await?);
        tally.borrow_mut().counts.encoding = Encoding::agreed_by(pilot.features).name();
        flights.push(Flight::begin(pilot, tally.clone()));
    }
    let deadline = Instant::now() + pilot::TIMEOUT;
    while *path == Path::Udp && !flights.iter().all(|flight| flight.is_on_lane()) {
        ensure!(
            Instant::now() < deadline,
            "the UDP lane doesn't open: it needs binary frames, and the server's UDP port"
        );
        sleep(Duration::from_millis(5)).await;
    }
    Ok(flights)
}
