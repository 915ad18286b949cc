//! The relay on a TCP port: the same code inside a game and on a VPS.

mod connection;
mod http;
mod hub;
mod listen;
mod status;
mod wire;

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use deltaplan_core::Time;
use deltaplan_core::relay::{Relay, RelayConfig, Stats, Totals};
use ipnet::IpNet;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

pub use hub::{Hub, Observer};
pub use listen::listen;

use crate::background::Background;
use crate::{clock, random_seed};

/// The pause after a failed `accept`, which fails again at once while descriptors are short.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
/// Refused sockets that may wait for their peer to read the refusal. Further ones just close.
const MAX_REFUSALS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct ServerConfig {
    pub relay: RelayConfig,
    /// Peers whose `X-Forwarded-For` is believed. Default none.
    pub trusted_proxies: Vec<IpNet>,
    /// Whether `/v1/status` shows codes and names to everyone. Default: only to loopback.
    pub public_status: bool,
    /// Default none: a game has no `/metrics`, and its process's memory says nothing about the relay.
    pub monitoring: Option<Monitoring>,
}

/// What a server in a process of its own tells about itself.
#[derive(Clone, Copy, Debug)]
pub struct Monitoring {
    /// The text of `/metrics`.
    pub metrics: fn(&Stats, Totals) -> String,
    /// The `runtime` object of `/v1/status`.
    pub runtime: fn() -> serde_json::Value,
}

/// A running server. Dropping it closes the port and every socket without a goodbye.
pub struct Server {
    hub: Arc<Hub>,
    port: u16,
    acceptor: JoinHandle<()>,
    /// Disconnects when the last task that holds a socket has ended.
    sockets_closed: mpsc::Receiver<()>,
    _background: Background,
}

/// What every connection shares.
struct Site {
    hub: Arc<Hub>,
    config: ServerConfig,
    /// Unix seconds.
    started_at: f64,
    refusals: Semaphore,
    _sockets_open: mpsc::Sender<()>,
}

impl Server {
    pub fn start(
        listener: std::net::TcpListener,
        config: ServerConfig,
        observer: Observer,
    ) -> io::Result<Self> {
        Self::start_prepared(listener, config, observer, |_, _| Ok(()))
    }

    /// Like [`start`](Self::start), and calls `prepare` before the first connection is accepted.
    pub fn start_prepared<E: From<io::Error>>(
        listener: std::net::TcpListener,
        config: ServerConfig,
        observer: Observer,
        prepare: impl FnOnce(&mut Relay, Time) -> Result<(), E>,
    ) -> Result<Self, E> {
        let port = listener.local_addr()?.port();
        let background = Background::start("deltaplan-relay")?;
        listener.set_nonblocking(true)?;
        let listener = {
            let _runtime = background.handle().enter();
            TcpListener::from_std(listener)?
        };
        let unix_origin = clock::unix_origin();
        let hub =
            Arc::new(Hub::new(Relay::new(config.relay.clone(), port, unix_origin, random_seed()), observer));
        hub.with(prepare)?;
        let (sockets_open, sockets_closed) = mpsc::channel();
        let site = Site {
            hub: hub.clone(),
            config,
            started_at: unix_origin + clock::now(),
            refusals: Semaphore::new(MAX_REFUSALS),
            _sockets_open: sockets_open,
        };
        let acceptor = background.handle().spawn(accept(listener, Arc::new(site)));
        let (timed, written) = (hub.clone(), hub.clone());
        background.handle().spawn(async move { timed.run_timer().await });
        background.handle().spawn(async move { written.run_fan_out().await });
        Ok(Self { hub, port, acceptor, sockets_closed, _background: background })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn hub(&self) -> &Arc<Hub> {
        &self.hub
    }

    /// Closes every connection with 1001, and waits up to `patience` for the peers to hear it.
    pub fn stop(self, patience: Duration) {
        self.acceptor.abort();
        self.hub.with(Relay::stop);
        let _ = self.sockets_closed.recv_timeout(patience);
    }
}

async fn accept(listener: TcpListener, site: Arc<Site>) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                tokio::spawn(connection::serve(site.clone(), stream, peer.ip().to_canonical()));
            }
            Err(error) => {
                site.hub.with(|relay, _| relay.record_refusal("accept-failed", error.to_string(), None));
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}
