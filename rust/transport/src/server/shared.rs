//! A server's settings, and what its connections share.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use deltaplan_relay::{PilotLink, RelayConfig, Stats, Totals};
use ipnet::IpNet;
use tokio::sync::Semaphore;

use super::hub::Hub;
use super::origins::AllowedOrigins;
use super::routes::Routes;
use crate::background::Busy;
use crate::secret::Secret;

#[derive(Clone, Default)]
pub struct ServerConfig {
    pub relay: RelayConfig,
    pub udp: UdpConfig,
    /// Peers whose `X-Forwarded-For` is believed. Default none.
    pub trusted_proxies: Vec<IpNet>,
    /// The web pages that may use it. Default: those of the local network.
    pub allowed_origins: AllowedOrigins,
    /// Whether `/v1/status` shows codes and names to everyone. Default: only to the operator.
    pub public_status: bool,
    /// Whoever shows it is the operator. Default none.
    pub admin_secret: Option<Secret>,
    /// Default none: a game has no `/metrics`, and its process's memory says nothing about the relay.
    pub monitoring: Option<Monitoring>,
    /// Default none.
    pub routes: Option<Arc<dyn Routes>>,
}

/// The port of the UDP lanes and of STUN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum UdpConfig {
    /// The number of the TCP port. If that is taken, any free one serves, because `welcome` names it.
    #[default]
    SamePort,
    Port(u16),
    Off,
}

/// What a server in a process of its own tells about itself.
#[derive(Clone, Copy, Debug)]
pub struct Monitoring {
    /// The text of `/metrics`.
    pub metrics: fn(&Stats, Totals, &[PilotLink]) -> String,
    /// The `runtime` object of `/v1/status`.
    pub runtime: fn() -> serde_json::Value,
}

pub(super) struct Shared {
    pub hub: Arc<Hub>,
    pub config: ServerConfig,
    /// Unix seconds.
    pub started_at: f64,
    pub refusals: Semaphore,
    /// Each task that has a socket holds this, and so keeps the thread running.
    pub _busy: Busy,
}

impl Shared {
    /// A proxy on this machine may connect from any loopback address, whichever of them it was named by.
    pub fn has_local_proxy(&self) -> bool {
        self.config.trusted_proxies.iter().any(|network| network.addr().is_loopback())
            || self.is_proxy(Ipv4Addr::LOCALHOST.into())
            || self.is_proxy(Ipv6Addr::LOCALHOST.into())
    }

    pub fn is_proxy(&self, ip: IpAddr) -> bool {
        self.config.trusted_proxies.iter().any(|network| network.contains(&ip))
    }
}
