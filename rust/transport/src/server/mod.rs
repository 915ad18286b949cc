//! The relay on a TCP and a UDP port: the same code inside a game and on a VPS.

mod connection;
mod http;
mod hub;
mod listen;
mod origins;
mod port;
pub mod routes;
mod shared;
mod status;
mod wire;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use deltaplan_link::Time;
use deltaplan_protocol::LAN_PORT;
use deltaplan_relay::Relay;
use tokio::sync::Semaphore;

pub use http::ORIGIN_REFUSAL;
pub use hub::{Hub, Observer};
pub use listen::listen;
pub use origins::AllowedOrigins;
pub use shared::{Monitoring, ServerConfig, UdpConfig};

use crate::background::Background;
use crate::{clock, random_seed, udp};
use port::Port;
use shared::Shared;

/// Refused sockets that may wait for their peer to read the refusal. Further ones just close.
const MAX_REFUSALS: usize = 64;

/// A running server. Dropping it closes the port and every socket without a goodbye.
pub struct Server {
    shared: Arc<Shared>,
    port_number: u16,
    _port: Port,
    second_port: Option<Port>,
    udp: Option<udp::Socket>,
    background: Background,
}

impl Server {
    pub fn start(listener: TcpListener, config: ServerConfig, observer: Observer) -> io::Result<Self> {
        Self::start_prepared(listener, config, observer, |_, _| Ok(()))
    }

    /// Like [`start`](Self::start), and calls `prepare` before the first connection is accepted.
    pub fn start_prepared<E: From<io::Error>>(
        listener: TcpListener,
        mut config: ServerConfig,
        observer: Observer,
        prepare: impl FnOnce(&mut Relay, Time) -> Result<(), E>,
    ) -> Result<Self, E> {
        let port = listener.local_addr()?.port();
        let background = Background::start("deltaplan-relay")?;
        let udp = {
            let _runtime = background.handle().enter();
            bind_udp(&config, listener.local_addr()?)?
        };
        config.relay.udp_port = udp.as_ref().map(udp::Socket::port);
        let unix_origin = clock::unix_origin();
        let hub =
            Arc::new(Hub::new(Relay::new(config.relay.clone(), port, unix_origin, random_seed()), observer));
        hub.with(prepare)?;
        let shared = Arc::new(Shared {
            hub: hub.clone(),
            config,
            started_at: unix_origin + clock::now(),
            refusals: Semaphore::new(MAX_REFUSALS),
            _busy: background.busy(),
        });
        let first_port = Port::open(listener, background.handle(), shared.clone())?;
        if let Some((socket, hub)) = udp.clone().map(|socket| (socket, hub.clone())) {
            background.handle().spawn(async move { udp::run(socket, &*hub, true).await });
        }
        let timed = hub.clone();
        background.handle().spawn(async move { timed.run_timer().await });
        background.handle().spawn(async move { hub.run_fan_out().await });
        Ok(Self { shared, port_number: port, _port: first_port, second_port: None, udp, background })
    }

    pub fn port(&self) -> u16 {
        self.port_number
    }

    pub fn udp_port(&self) -> Option<u16> {
        self.udp.as_ref().map(udp::Socket::port)
    }

    pub fn hub(&self) -> &Arc<Hub> {
        &self.shared.hub
    }

    /// Runs a task on the relay's thread, until the server stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.background.handle().spawn(task);
    }

    /// Accepts connections from `listener` too, in place of any earlier second one.
    pub fn set_second_listener(&mut self, listener: Option<TcpListener>) -> io::Result<()> {
        let open = |listener| Port::open(listener, self.background.handle(), self.shared.clone());
        self.second_port = listener.map(open).transpose()?;
        Ok(())
    }

    /// Frees the ports and closes every connection with 1001. It doesn't wait for the peers to hear
    /// that: a process that is about to end calls [`wind_down`](crate::threads::wind_down).
    pub fn stop(self) {
        let Self { shared, _port: port, second_port, udp, background, .. } = self;
        drop((port, second_port));
        udp.iter().for_each(udp::Socket::close);
        shared.hub.tell(Relay::stop);
        background.finish();
    }
}

/// `listening` is the TCP port's address.
fn bind_udp(config: &ServerConfig, listening: SocketAddr) -> io::Result<Option<udp::Socket>> {
    // A proxy carries no UDP, so games must reach this port themselves.
    let is_proxied = listening.ip().is_loopback() && !config.trusted_proxies.is_empty();
    let bind = |port| match is_proxied {
        true => udp::Socket::bind_everywhere(port),
        false => udp::Socket::bind((listening.ip(), port).into()),
    };
    match config.udp {
        UdpConfig::Off => Ok(None),
        UdpConfig::Port(port) => bind(port)
            .map(Some)
            .map_err(|error| io::Error::new(error.kind(), format!("UDP port {port}: {error}"))),
        // The games on this machine need that port for their LAN lists.
        UdpConfig::SamePort if listening.port() == LAN_PORT => Ok(bind(0).ok()),
        UdpConfig::SamePort => Ok(bind(listening.port()).or_else(|_| bind(0)).ok()),
    }
}
