//! The settings that a driver takes.

use std::net::{IpAddr, Ipv4Addr};

use deltaplan_protocol::{DEFAULT_PORT, LAN_PORT};

/// An old relay adds `fromId` to a message that may already have the largest size.
pub(crate) const MAX_SERVER_MESSAGE_BYTES: usize = 128 * 1024;
/// Windows takes 2 s to report a refused connection.
pub(crate) const PROBE_TIMEOUT_S: f64 = 2.5;

/// Certificates to trust besides the usual roots: authorities, or servers' own.
#[derive(Clone, Debug)]
pub struct ExtraRoots {
    /// What errors call the file.
    pub label: String,
    /// The file's PEM text, or why it can't be read. Only a `wss://` connection fails for that.
    pub pem: Result<Vec<u8>, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HostConfig {
    /// The address to listen on. Default `None`: all of them.
    pub ip: Option<IpAddr>,
    /// The port of a zone that is hosted here. Default 8080. If it is taken, any free one serves.
    pub port: u16,
    /// Who hears of the zone. Default: every local network, on port 8081.
    pub audience: Audience,
    /// Whether guests may take over a zone that is created here. Default true.
    pub migrates: bool,
    /// Whether to ask the router to forward the relay's port. Default false.
    pub maps_port: bool,
    /// As in [`EmbeddedConfig`].
    pub web_page: String,
}

impl Default for HostConfig {
    fn default() -> Self {
        let audience = Audience { address: Ipv4Addr::BROADCAST.into(), port: LAN_PORT };
        Self {
            ip: None,
            port: DEFAULT_PORT,
            audience,
            migrates: true,
            maps_port: false,
            web_page: String::new(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct EmbeddedConfig {
    /// `None` listens on every address.
    pub ip: Option<IpAddr>,
    /// 0 picks a free one.
    pub port: u16,
    /// Empty lets in any.
    pub game_version: String,
    /// Whether guests may take a zone over when this game is lost.
    pub migrates: bool,
    /// Whether to let nobody in before a takeover.
    pub stands_by: bool,
    /// The game's page. Besides its site, only pages of the local network may connect.
    pub web_page: String,
}

#[derive(Clone, Debug)]
pub struct MappingConfig {
    /// Where the relay listens. `None` is every address.
    pub ip: Option<IpAddr>,
    pub port: u16,
    /// How long a mapping outlives a game that crashes.
    pub lease_s: u32,
    /// The longest wait before the router is asked again, and so before its restart or its new address is noticed.
    pub renewal_s: f64,
}

impl MappingConfig {
    pub fn new(ip: Option<IpAddr>, port: u16) -> Self {
        Self { ip, port, lease_s: 600, renewal_s: 30.0 }
    }
}

/// Who hears the announcements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Audience {
    /// 255.255.255.255 stands for every local network and this machine.
    pub address: IpAddr,
    pub port: u16,
}
