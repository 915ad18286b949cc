//! `deltaplan-server`: the relay as a process of its own.

mod admin;
mod cluster;
mod database;
mod logging;
mod matches;
mod monitoring;
mod name_service;
mod numbers;
mod options;
mod output;
mod query;
mod routes;
mod saver;
mod shutdown;
mod state_file;
mod tickets;
mod turn;
mod variables;

use std::net::{TcpListener, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use deltaplan_relay::{Limits, RelayConfig, RelayEvent, Stored};
use deltaplan_transport::secret::Secret;
use deltaplan_transport::server::{self, AllowedOrigins, Hub, Server, ServerConfig, UdpConfig};
use deltaplan_transport::threads;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tracing::{error, info, warn};

use logging::EventLog;
use matches::{Calls, Service};
use options::{Command, Options, UdpSettings};
use output::Output;
use routes::ServerRoutes;
use saver::{Saver, Store};
use shutdown::Shutdown;
use state_file::StateFile;

/// How long a stopping server waits for peers to hear its close frames.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
/// How long it waits for stdout to take the last lines.
const LOG_TIMEOUT: Duration = Duration::from_secs(2);
/// File descriptors that connections leave for refusals, the state file and the event loop.
const SPARE_FILES: usize = 96;
/// The exit code that a bad flag has too.
const BAD_SETTING: u8 = 2;

fn main() -> ExitCode {
    name_service::use_built_in_sources();
    let options = Options::read();
    if let Some(Command::Ticket { player, zone, lifetime }) = &options.command {
        let ticket = options.ticket_key().and_then(|key| {
            let key = key.context("it needs --ticket-key-file or DELTAPLAN_TICKET_KEY")?;
            tickets::make(&key, player, zone.as_deref(), *lifetime)
        });
        let printed =
            ticket.map(|ticket| println!("{ticket}")).inspect_err(|cause| eprintln!("error: {cause:#}"));
        return ExitCode::from(printed.map_or(BAD_SETTING, |()| 0));
    }
    let output = Output::install(options.log_level);
    variables::warn_of_leftovers_in_secrets();
    let settings = options
        .admin_secret()
        .and_then(|secret| Ok((secret, options.udp_settings()?, options.match_settings()?)));
    let settings = settings.map_err(|cause| (cause, BAD_SETTING));
    let outcome = settings
        .and_then(|(secret, udp, matches)| run(&options, secret, udp, matches).map_err(|cause| (cause, 1)));
    let code = outcome.inspect_err(|(cause, _)| error!("{cause:#}")).map_or_else(|(_, code)| code, |()| 0);
    output.wait_until_written(LOG_TIMEOUT);
    ExitCode::from(code)
}

fn run(
    options: &Options,
    admin_secret: Option<Secret>,
    udp: UdpSettings,
    match_settings: Option<matches::Settings>,
) -> Result<()> {
    let shutdown = Shutdown::on_signals()?;
    let listener = listen(&options.addr).with_context(|| format!("cannot listen on {:?}", options.addr))?;
    let addr = listener.local_addr()?;
    let default_state_file = match_settings.as_ref().map(|settings| settings.default_state_file(addr.port()));
    let read_login = match_settings.as_ref().map(matches::Settings::login_reader);
    let service = match_settings.map(Service::open).transpose()?;
    let cluster = service.as_ref().and_then(|service| service.cluster.clone());
    let mut state_file = match (&options.state_file, default_state_file) {
        (Some(path), _) => Some(StateFile::open(path)?),
        (None, Some(path)) => Some(
            StateFile::open(&path)
                .context("a server with workers keeps its zones in a file, which --state-file can name")?,
        ),
        (None, None) => None,
    };
    if let Some(cluster) = &cluster
        && let Some(mut file) = state_file.take()
    {
        let mut stored = Stored::default();
        file.load(|state| {
            stored = state;
            Ok(())
        })?;
        cluster.import(stored)?;
        file.save(Stored::default())?;
    }

    let (event_log, log_thread) = EventLog::start();
    let changes = mpsc::sync_channel(1);
    let changed = changes.0.clone();
    let wake = shutdown.waker();
    let informed = service.clone();
    // The relay's limits on each connection bound it.
    let (asked, requests) = unbounded_channel();
    let observer = Box::new(move |event| match event {
        RelayEvent::Match { code, news } if let Some(service) = &informed => {
            service.with(|dispatcher, now| dispatcher.handle_news(now, &code, news));
        }
        RelayEvent::StoredChanged => drop(changed.try_send(())),
        RelayEvent::Call { .. } | RelayEvent::Question { .. } => drop(asked.send(event)),
        RelayEvent::ZoneClosed { .. } | RelayEvent::Failed { .. } => {
            wake();
            event_log.record(event);
        }
        _ => event_log.record(event),
    });
    let server = Server::start_prepared(
        listener,
        config(options, admin_secret, &udp, service.clone())?,
        observer,
        |relay, now| {
            read_login.into_iter().for_each(|read_login| relay.set_login_reader(read_login));
            if let Some(file) = &mut state_file {
                file.load(|state| relay.restore(now, state))?;
                // A file that can't be written should stop the server now, not lose a flight later.
                file.save(relay.stored())?;
            }
            relay.set_turn(udp.turn.as_ref().and_then(turn::Turn::login));
            let (version, zones) = (env!("CARGO_PKG_VERSION"), relay.totals().zones);
            info!(%version, game_version = options.game_version, zones, %addr, "listening");
            anyhow::Ok(())
        },
    )?;
    match server.udp_port() {
        // A firewall that was opened for the usual port is closed to this one.
        Some(port)
            if udp.port == UdpConfig::SamePort && port != addr.port() && !options.addr.ends_with(":0") =>
        {
            warn!(port, "UDP can't have the number of the TCP port, so it has another: set --udp-port");
        }
        Some(port) => info!(port, "UDP is on"),
        None if udp.port == UdpConfig::Off => {}
        None => warn!("no UDP port can be opened, so games use only their WebSockets"),
    }
    if let Some(origins) = options.allowed_origins() {
        info!(%origins, "only these web pages are let in");
    }
    if let Some(turn) = udp.turn {
        server.spawn(turn.keep_renewing(server.hub().clone()));
    }
    let store: Option<Box<dyn Store>> = match &cluster {
        Some(cluster) => Some(Box::new(cluster.zone_store())),
        None => state_file.map(|file| Box::new(file) as _),
    };
    let saver = store.map(|store| Saver::start(store, server.hub().clone(), changes));
    if let Some(service) = &service {
        server.spawn(service.clone().run(server.hub().clone()));
        server.spawn(service.clone().keep_cluster_informed(server.hub().clone()));
        server.spawn(matches::follow_sanctions(service.clone()));
        server.spawn(answer_requests(service.clone(), server.hub().clone(), requests));
    }

    shutdown.wait(server.hub(), options.drain);
    service.inspect(|service| service.stop());
    cluster.iter().for_each(|cluster| cluster.stop());
    let saved = saver.map_or(Ok(()), Saver::finish);
    cluster.inspect(|cluster| cluster.leave());
    let has_failed = server.hub().with(|relay, _| relay.has_failed());
    server.stop();
    threads::wind_down(CLOSE_TIMEOUT);
    let _ = log_thread.join();
    ensure!(!has_failed, "stopped after a fault: the next start goes on from what was saved");
    info!("stopped");
    saved
}

/// The relay asks under its lock, and the answers need that lock.
async fn answer_requests(service: Arc<Service>, hub: Arc<Hub>, mut requests: UnboundedReceiver<RelayEvent>) {
    let calls = Calls::new(service.clone());
    while let Some(request) = requests.recv().await {
        match (request, &service.cluster) {
            (RelayEvent::Call { connection, call }, _) => calls.handle(&hub, connection, call),
            (RelayEvent::Question { connection, question }, Some(cluster)) => {
                tokio::spawn(cluster.clone().answer(hub.clone(), connection, question));
            }
            _ => {}
        }
    }
}

fn config(
    options: &Options,
    admin_secret: Option<Secret>,
    udp: &UdpSettings,
    service: Option<Arc<Service>>,
) -> Result<ServerConfig> {
    let mut limits = Limits::from(&options.limits);
    let wanted = limits.connections.saturating_add(SPARE_FILES);
    let files =
        rlimit::increase_nofile_limit(wanted as u64).context("cannot raise the limit on open files")?;
    if files < wanted as u64 {
        let files = files as usize;
        limits.connections = files - SPARE_FILES.min(files / 2);
        warn!(files, max_connections = limits.connections, "the limit on open files lowers max-connections");
    }
    let relay = RelayConfig {
        server_version: env!("CARGO_PKG_VERSION").to_owned(),
        game_version: options.game_version.clone(),
        limits,
        migrates: false,
        survives_restart: options.state_file.is_some() || service.is_some(),
        has_workers: service.is_some(),
        is_shared: service.as_ref().is_some_and(|service| service.cluster.is_some()),
        udp_addresses: udp.addresses.clone(),
        ..RelayConfig::default()
    };
    Ok(ServerConfig {
        relay,
        udp: udp.port,
        trusted_proxies: options.trusted_proxy.clone(),
        allowed_origins: options.allowed_origins().unwrap_or_else(AllowedOrigins::any),
        public_status: options.public_status,
        routes: Some(Arc::new(ServerRoutes::new(admin_secret.is_some(), service))),
        admin_secret,
        monitoring: Some(monitoring::MONITORING),
    })
}

/// Takes `HOST:PORT`, `:PORT` or `PORT`. Like a Go program, it prefers a name's IPv4 address, and
/// takes `0.0.0.0` to mean IPv6 as well.
fn listen(addr: &str) -> Result<TcpListener> {
    let addr = addr.trim();
    if let Ok(port) = addr.strip_prefix(':').unwrap_or(addr).parse() {
        return Ok(server::listen(None, port)?);
    }
    let address = addr.to_socket_addrs()?.min_by_key(|address| address.is_ipv6());
    let address = address.context("the name has no address")?;
    Ok(server::listen(Some(address.ip()).filter(|ip| !ip.is_unspecified()), address.port())?)
}
