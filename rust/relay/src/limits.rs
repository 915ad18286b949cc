//! What a relay's owner chooses, most of which limits what one peer may ask of it.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use deltaplan_protocol::rates::{ConnectionRates, LAN, RELAY};
use deltaplan_protocol::v1::AddonTurn;
use smart_default::SmartDefault;

use super::origin::Origin;

/// The period over which an address's connects, created zones and wrong codes are counted.
pub(super) const PERIOD_S: f64 = 600.0;
/// An address's connections together get the rates of one connection for each this many that it may have.
const CONNECTIONS_PER_RATE: f64 = 8.0;

#[derive(Clone, Debug, Default)]
pub struct RelayConfig {
    /// What `welcome` reports.
    pub server_version: String,
    /// The only game version that is let in. Empty lets in any.
    pub game_version: String,
    pub limits: Limits,
    /// Whether a pilot may take a zone over when this relay is lost.
    pub migrates: bool,
    /// Whether the owner saves `Relay::stored`, so that pilots should wait out a restart.
    pub survives_restart: bool,
    /// Whether the owner runs matches on workers, and so takes `RelayEvent::Match` and `RelayEvent::Call`.
    pub has_workers: bool,
    /// Whether other relays stand behind the same address, so that the owner takes `RelayEvent::Question`.
    pub is_shared: bool,
    /// The port on which the owner carries out `PathCommand`s. With `None` there is no UDP lane.
    pub udp_port: Option<u16>,
    /// Where clients reach that port, if that isn't at the address of their WebSocket. At most 4.
    pub udp_addresses: Vec<SocketAddr>,
    /// The TURN server that direct paths may use.
    pub turn: Option<AddonTurn>,
}

/// An address is one IPv4 address or one IPv6 /64, which is what a home gets.
#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct Limits {
    /// Open sockets in all. Default 4096. Each costs a file descriptor and some memory.
    #[default(4096)]
    pub connections: usize,
    /// Open sockets from one address, and its seats that are kept without one. Default 64, four full zones
    /// behind one router.
    #[default(64)]
    pub connections_per_address: usize,
    /// New WebSockets from one address in 10 minutes. Default 1200.
    #[default(1200)]
    pub connects: u32,
    /// Seconds to send a whole HTTP header. Default 30: the game's old client sends it from a
    /// main thread that may be loading a world.
    #[default(30.0)]
    pub header_timeout_s: f64,
    /// Seconds from the upgrade to `hello`. Default 30, for the same reason.
    #[default(30.0)]
    pub hello_timeout_s: f64,
    /// Messages a second on one connection. The default is in [`RELAY`].
    #[default(RELAY.messages_per_s)]
    pub messages_per_s: f64,
    /// The same for bytes.
    #[default(RELAY.bytes_per_s)]
    pub bytes_per_s: f64,
    /// Seconds' worth of both rates that may arrive at once. Default 20, which covers the
    /// backlog of a leader with 20 bots after a stall of 90 s.
    #[default(20.0)]
    pub burst_s: f64,
    /// Open zones of one address, which is that of a zone's earliest pilot. Default 32.
    #[default(32)]
    pub zones_per_address: usize,
    /// Zones created from one address in 10 minutes. Default 120. Each shows one code that is free, so
    /// without this limit the codes that are taken could be found by elimination.
    #[default(120)]
    pub creations: u32,
    /// Wrong codes, invitations and passwords from one address in 10 minutes. Default 60, so that trying every code takes a
    /// day. Past it, the address can join nothing until its allowance has grown back.
    #[default(60)]
    pub failed_joins: u32,
    /// Whether the per-address limits apply to loopback too. Default false.
    pub limit_loopback: bool,
    /// Whether loopback and private addresses get the rates of [`LAN`]. Default false.
    pub trusts_lan: bool,
}

/// A limit that a peer went past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Connections,
    ConnectionsPerAddress,
    Connects,
    HeaderTimeout,
    HelloTimeout,
    MessageRate,
    ByteRate,
    ZonesPerAddress,
    Creations,
    FailedJoins,
}

impl Limit {
    /// Each limit with its name in refusals, logs and metrics, which is also `deltaplan-server`'s flag.
    pub const ALL: [(Self, &str); 10] = [
        (Self::Connections, "max-connections"),
        (Self::ConnectionsPerAddress, "max-connections-per-address"),
        (Self::Connects, "max-connects"),
        (Self::HeaderTimeout, "header-timeout"),
        (Self::HelloTimeout, "hello-timeout"),
        (Self::MessageRate, "max-messages-per-second"),
        (Self::ByteRate, "max-bytes-per-second"),
        (Self::ZonesPerAddress, "max-zones-per-address"),
        (Self::Creations, "max-created-zones"),
        (Self::FailedJoins, "max-failed-joins"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(limit, _)| *limit == self).expect("every limit is listed").1
    }
}

impl Limits {
    /// The text of a refusal.
    pub fn explain(&self, limit: Limit) -> String {
        let rate =
            |own, unit| format!("{own} {unit} a second, and {} from one address", self.address_rate(own));
        let allowed = match limit {
            Limit::Connections => format!("{} connections", self.connections),
            Limit::ConnectionsPerAddress => {
                format!("{} connections from one address", self.connections_per_address)
            }
            Limit::Connects => format!("{} new connections from one address in 10 minutes", self.connects),
            Limit::HeaderTimeout => format!("{} s to send the HTTP header", self.header_timeout_s),
            Limit::HelloTimeout => format!("{} s to say hello", self.hello_timeout_s),
            Limit::MessageRate => rate(self.messages_per_s, "messages"),
            Limit::ByteRate => rate(self.bytes_per_s, "bytes"),
            Limit::ZonesPerAddress => format!("{} zones from one address", self.zones_per_address),
            Limit::Creations => format!("{} new zones from one address in 10 minutes", self.creations),
            Limit::FailedJoins => format!("{} wrong codes from one address in 10 minutes", self.failed_joins),
        };
        format!("{}: the server allows {allowed}", limit.name())
    }

    pub(super) fn rates(&self, origin: Origin) -> ConnectionRates {
        let own = ConnectionRates { bytes_per_s: self.bytes_per_s, messages_per_s: self.messages_per_s };
        if self.trusts_lan && origin.is_lan() { LAN } else { own }
    }

    /// What all connections of an address may send together, if one may send `rate`.
    pub(super) fn address_rate(&self, rate: f64) -> f64 {
        rate * (self.connections_per_address as f64 / CONNECTIONS_PER_RATE).max(2.0)
    }

    /// What the per-address limits count `ip` under, or `None` if it is exempt.
    pub fn address_key(&self, ip: Option<IpAddr>) -> Option<IpAddr> {
        match ip?.to_canonical() {
            ip if ip.is_loopback() && !self.limit_loopback => None,
            IpAddr::V6(ip) => Some(Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into()),
            ip => Some(ip),
        }
    }
}
