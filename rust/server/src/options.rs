//! The command line, and the variables that stand in for it.

use std::convert::Infallible;
use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{BoolishValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, value_parser};
use deltaplan_dispatch::{DEFAULT_MAX_MEETINGS, DEFAULT_WORKER_SHARE_PERCENT};
use deltaplan_link::check_name;
use deltaplan_relay::Limits;
use deltaplan_transport::secret::Secret;
use deltaplan_transport::server::{AllowedOrigins, UdpConfig};
use deltaplan_zone::address;
use ipnet::IpNet;
use tracing::Level;

use crate::database::{self, Location};
use crate::turn::Turn;
use crate::{matches, tickets, variables};

/// A game tries no more.
const MAX_UDP_ADDRESSES: usize = 4;

/// Deltaplan's relay for play over the internet.
#[derive(Parser)]
#[command(
    name = "deltaplan-server",
    version,
    args_override_self = true,
    after_help = "A flag takes one dash or two. Each has a variable, which loses to the flag: \
                  --game-version is DELTAPLAN_GAME_VERSION. The secrets may also stand in \
                  DELTAPLAN_ADMIN_SECRET, DELTAPLAN_TURN_SECRET, DELTAPLAN_WORKER_SECRET and \
                  DELTAPLAN_TICKET_KEY."
)]
pub struct Options {
    /// Where to listen: HOST:PORT, or :PORT for every address
    #[arg(long, default_value = ":8080")]
    pub addr: String,
    /// Let in only this version of the game [default: any]
    #[arg(long, value_name = "VERSION", default_value = "", hide_default_value = true)]
    #[arg(value_parser = |text: &str| Ok::<_, Infallible>(text.trim().to_owned()))]
    pub game_version: String,
    /// The least important lines to log
    #[arg(long, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    #[arg(value_parser = levels())]
    pub log_level: Level,
    /// Keep zones and seats in this file, so that flights survive a restart [default with workers: zones-PORT.json]
    #[arg(long, value_name = "PATH")]
    pub state_file: Option<PathBuf>,
    /// How long open zones may go on after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    pub drain: Duration,
    /// Believe X-Forwarded-For from these addresses or networks, separated by commas
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = network)]
    pub trusted_proxy: Vec<IpNet>,
    /// Let in only the web pages of these sites, such as game.example or https://*.itch.zone, separated by
    /// commas. Games outside a browser are always let in [default: any]
    #[arg(long, value_name = "SITE")]
    allowed_origin: Vec<AllowedOrigins>,
    /// Show zone codes and names in /v1/status to everyone, not only to the operator
    #[arg(long)]
    pub public_status: bool,
    /// Show the private routes to requests that bear the secret in this file
    #[arg(long, value_name = "PATH")]
    admin_secret_file: Option<PathBuf>,
    #[command(flatten)]
    udp: UdpOptions,
    #[command(flatten)]
    pub limits: LimitOptions,
    #[command(flatten)]
    matches: MatchOptions,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a ticket for trials, as the game's backend would make it
    Ticket {
        /// The player's id in your backend
        #[arg(long, value_name = "ID", value_parser = name)]
        player: String,
        /// The code of the one zone that it is for [default: it names just the player]
        #[arg(long, value_name = "CODE", value_parser = |text: &str| address::parse_code(text))]
        zone: Option<String>,
        /// How long it can be used, up to an hour
        #[arg(long, value_name = "SECONDS", default_value = "5m", value_parser = lifetime)]
        lifetime: Duration,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "UDP")]
struct UdpOptions {
    /// The port for UDP lanes and STUN, or `off` [default: the number of the TCP port]
    #[arg(long, value_name = "PORT", value_parser = udp_port)]
    udp_port: Option<UdpConfig>,
    /// Where games reach that port, if not at the WebSocket's address. Up to 4, separated by commas
    #[arg(long, value_name = "IP:PORT", value_delimiter = ',', value_parser = udp_address)]
    udp_address: Vec<SocketAddr>,
    /// A TURN server for games that can't reach each other directly
    #[arg(long, value_name = "HOST:PORT", value_parser = turn_address)]
    turn: Option<String>,
    /// Make logins for it from the secret in this file, which is coturn's static-auth-secret
    #[arg(long, value_name = "PATH")]
    turn_secret_file: Option<PathBuf>,
}

pub struct UdpSettings {
    pub port: UdpConfig,
    pub addresses: Vec<SocketAddr>,
    pub turn: Option<Turn>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Matches on workers")]
struct MatchOptions {
    /// Take workers that know the secret in this file. With no secret, the other flags here do nothing
    #[arg(long, value_name = "PATH")]
    worker_secret_file: Option<PathBuf>,
    /// An SQLite file or a postgres:// URL [default: matches.sqlite beside the state file, or else here]
    #[arg(long, value_name = "PATH_OR_URL")]
    database: Option<String>,
    /// Take tickets that are signed with the key in this file
    #[arg(long, value_name = "PATH", global = true)]
    ticket_key_file: Option<PathBuf>,
    /// Take a game with no ticket as a lasting player, by a key that its device keeps
    #[arg(long)]
    allow_guests: bool,
    /// The season whose standings and ratings new results count for
    #[arg(long, value_name = "NAME", default_value = "1", value_parser = name)]
    season: String,
    /// How long a match's journal, and so its replay, is kept after the end
    #[arg(long, value_name = "SECONDS", default_value = "30d", value_parser = |text: &str| period(text).map(Duration::from_secs_f64))]
    keep_journals: Duration,
    /// The part of the workers' room that one address may take. It may always have one match
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value_t = DEFAULT_WORKER_SHARE_PERCENT)]
    max_worker_share: u32,
    /// Rated matches in which two players may meet in an hour
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), default_value_t = DEFAULT_MAX_MEETINGS)]
    max_meetings: u32,
    /// Act as one with the other servers of this PostgreSQL, which reach this one at that address
    #[arg(long, value_name = "IP:PORT", value_parser = cluster_address)]
    cluster_address: Option<SocketAddr>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitOptions {
    /// Open sockets in all
    #[arg(long, value_name = "N", value_parser = count, default_value_t = Limits::default().connections)]
    max_connections: usize,
    /// Open sockets from one IPv4 address or IPv6 /64
    #[arg(long, value_name = "N", value_parser = count)]
    #[arg(default_value_t = Limits::default().connections_per_address)]
    max_connections_per_address: usize,
    /// New WebSockets from one address in 10 minutes
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = Limits::default().connects)]
    max_connects: u32,
    /// Time to send a whole HTTP header
    #[arg(long, value_name = "SECONDS", value_parser = period)]
    #[arg(default_value_t = Limits::default().header_timeout_s)]
    header_timeout: f64,
    /// Time from the WebSocket upgrade to hello
    #[arg(long, value_name = "SECONDS", value_parser = period)]
    #[arg(default_value_t = Limits::default().hello_timeout_s)]
    hello_timeout: f64,
    /// Messages a second on one connection
    #[arg(long, value_name = "N", value_parser = count)]
    #[arg(default_value_t = Limits::default().messages_per_s as usize)]
    max_messages_per_second: usize,
    /// Bytes a second on one connection
    #[arg(long, value_name = "N", value_parser = count)]
    #[arg(default_value_t = Limits::default().bytes_per_s as usize)]
    max_bytes_per_second: usize,
    /// Seconds' worth of both rates that may arrive at once
    #[arg(long, value_name = "SECONDS", value_parser = period, default_value_t = Limits::default().burst_s)]
    burst: f64,
    /// Open zones of one address
    #[arg(long, value_name = "N", value_parser = count, default_value_t = Limits::default().zones_per_address)]
    max_zones_per_address: usize,
    /// Zones created from one address in 10 minutes
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = Limits::default().creations)]
    max_created_zones: u32,
    /// Wrong zone codes from one address in 10 minutes
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = Limits::default().failed_joins)]
    max_failed_joins: u32,
    /// Apply the per-address limits to loopback too
    #[arg(long)]
    limit_loopback: bool,
}

impl Options {
    /// Exits with 2 on a bad flag or variable, and with 0 after the help or the version.
    pub fn read() -> Self {
        let command = Self::command().mut_args(with_optional_truth).mut_args(with_variable);
        let matches = command.get_matches_from(std::env::args_os().map(with_two_dashes));
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    /// `None` if the flag wasn't given.
    pub fn allowed_origins(&self) -> Option<AllowedOrigins> {
        (!self.allowed_origin.is_empty()).then(|| self.allowed_origin.iter().cloned().collect())
    }

    pub fn admin_secret(&self) -> Result<Option<Secret>> {
        Secret::read(self.admin_secret_file.as_deref(), "DELTAPLAN_ADMIN_SECRET").map_err(anyhow::Error::msg)
    }

    pub fn ticket_key(&self) -> Result<Option<Secret>> {
        let key = Secret::read(self.matches.ticket_key_file.as_deref(), "DELTAPLAN_TICKET_KEY");
        key.map_err(anyhow::Error::msg)?.map(tickets::checked_key).transpose()
    }

    pub fn udp_settings(&self) -> Result<UdpSettings> {
        let UdpOptions { udp_port, udp_address, turn, turn_secret_file } = &self.udp;
        let port = udp_port.unwrap_or_default();
        ensure!(
            udp_address.len() <= MAX_UDP_ADDRESSES,
            "--udp-address takes at most {MAX_UDP_ADDRESSES} addresses"
        );
        if port == UdpConfig::Off && !udp_address.is_empty() {
            tracing::warn!("--udp-address does nothing while --udp-port is off");
        }
        let secret =
            Secret::read(turn_secret_file.as_deref(), "DELTAPLAN_TURN_SECRET").map_err(anyhow::Error::msg)?;
        ensure!(
            turn.is_none() || secret.is_some(),
            "--turn needs --turn-secret-file or DELTAPLAN_TURN_SECRET"
        );
        if turn.is_none() && secret.is_some() {
            tracing::warn!("the TURN secret does nothing without --turn");
        }
        let turn = turn.clone().zip(secret).map(|(address, secret)| Turn { address, secret });
        Ok(UdpSettings { port, addresses: udp_address.clone(), turn })
    }

    /// `None` if there is no worker secret.
    pub fn match_settings(&self) -> Result<Option<matches::Settings>> {
        let MatchOptions { worker_secret_file, database, season, keep_journals, cluster_address, .. } =
            &self.matches;
        let secret = Secret::read(worker_secret_file.as_deref(), "DELTAPLAN_WORKER_SECRET")
            .map_err(anyhow::Error::msg)?;
        let Some(worker_secret) = secret else {
            ensure!(
                cluster_address.is_none(),
                "--cluster-address needs a worker secret and a PostgreSQL as --database"
            );
            if database.is_some() {
                tracing::warn!("--database does nothing without a worker secret");
            }
            return Ok(None);
        };
        let location = match database {
            Some(text) => Location::parse(text).context("--database")?,
            None => Location::of_file(
                &self.state_file.clone().unwrap_or_default().with_file_name("matches.sqlite"),
            )?,
        };
        if let Some(address) = cluster_address {
            ensure!(
                matches!(location, Location::Postgres(_)),
                "--cluster-address needs a PostgreSQL as --database"
            );
            ensure!(
                self.trusted_proxy.iter().any(|network| network.contains(&address.ip())),
                "the servers of a cluster pass pilots on to each other, so --trusted-proxy must name their network"
            );
        }
        let database =
            database::Settings { location, season: season.clone(), keeps_journals: *keep_journals };
        Ok(Some(matches::Settings {
            worker_secret,
            ticket_key: self.ticket_key()?,
            allows_guests: self.matches.allow_guests,
            worker_share_percent: self.matches.max_worker_share,
            max_meetings: self.matches.max_meetings,
            cluster_address: *cluster_address,
            database,
        }))
    }
}

impl From<&LimitOptions> for Limits {
    fn from(options: &LimitOptions) -> Self {
        Self {
            connections: options.max_connections,
            connections_per_address: options.max_connections_per_address,
            connects: options.max_connects,
            header_timeout_s: options.header_timeout,
            hello_timeout_s: options.hello_timeout,
            messages_per_s: options.max_messages_per_second as f64,
            bytes_per_s: options.max_bytes_per_second as f64,
            burst_s: options.burst,
            zones_per_address: options.max_zones_per_address,
            creations: options.max_created_zones,
            failed_joins: options.max_failed_joins,
            trusts_lan: false,
            limit_loopback: options.limit_loopback,
        }
    }
}

/// The help must not show the value, which may hold a password.
fn with_variable(flag: Arg) -> Arg {
    match variables::read(&format!("DELTAPLAN_{}", flag.get_id().as_str().to_uppercase())) {
        Some(value) => flag.default_value(value).hide_default_value(true),
        None => flag,
    }
}

/// Lets `--switch=false` win over a variable, and a variable say `1` or `yes`.
fn with_optional_truth(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    flag.num_args(0..=1).require_equals(true).value_name("BOOL").value_parser(BoolishValueParser::new())
}

/// Go programs take `-addr`, and existing unit files say so.
fn with_two_dashes(arg: OsString) -> OsString {
    match arg.to_str().map(str::as_bytes) {
        Some([b'-', first, _, ..]) if first.is_ascii_lowercase() => format!("-{}", arg.display()).into(),
        _ => arg,
    }
}

fn levels() -> impl TypedValueParser<Value = Level> {
    let names = ["debug".into(), "info".into(), PossibleValue::new("warn").alias("warning"), "error".into()];
    // The alias is the only name that `Level` doesn't know.
    PossibleValuesParser::new(names).map(|name| name.parse().unwrap_or(Level::WARN))
}

fn count(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|count| *count > 0).ok_or("expected a whole number, at least 1")
}

fn percent(text: &str) -> Result<u32, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse().ok();
    number.filter(|percent| (1..=100).contains(percent)).ok_or("expected a percentage from 1 to 100")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration.ok_or("expected seconds, or a time such as 90s or 5m")
}

fn period(text: &str) -> Result<f64, &'static str> {
    Some(seconds(text)?.as_secs_f64()).filter(|seconds| *seconds > 0.0).ok_or("must be more than 0")
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|time| *time <= tickets::MAX_LIFETIME).ok_or("must be at most an hour")
}

fn name(text: &str) -> Result<String, String> {
    check_name("it", text.trim()).map(|()| text.trim().to_owned())
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let single = |_| text.parse().map(|address: IpAddr| address.to_canonical().into());
    text.parse().or_else(single).map_err(|_| "expected an IP address, or a network such as 10.0.0.0/8")
}

fn udp_port(text: &str) -> Result<UdpConfig, &'static str> {
    match text.trim() {
        text if text.eq_ignore_ascii_case("off") => Ok(UdpConfig::Off),
        // Some would take 0 for off, and others for any port.
        text => {
            text.parse().ok().filter(|port| *port > 0).map(UdpConfig::Port).ok_or("expected a port, or off")
        }
    }
}

fn udp_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address =
        text.trim().parse().ok().map(|it: SocketAddr| SocketAddr::new(it.ip().to_canonical(), it.port()));
    let address = address.filter(|it| it.port() > 0 && !it.ip().is_unspecified() && !it.ip().is_multicast());
    address.ok_or("expected a public IP address and a port, such as 203.0.113.5:8080 or [2001:db8::5]:8080")
}

fn cluster_address(text: &str) -> Result<SocketAddr, &'static str> {
    udp_address(text)
        .map_err(|_| "expected this machine's IP address and the port of --addr, such as 10.0.0.5:8080")
}

fn turn_address(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_sound = text.rsplit_once(':').is_some_and(|(host, port)| {
        host.len() <= 253 && url::Host::parse(host).is_ok() && port.parse().is_ok_and(|port: u16| port > 0)
    });
    is_sound.then(|| text.to_owned()).ok_or("expected HOST:PORT, such as turn.example.org:3478")
}
