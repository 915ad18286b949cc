//! The relay inside a game.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use deltaplan_protocol::v1::LanAnnounce;
use deltaplan_relay::{Limits, RelayConfig, RelayEvent};
use deltaplan_zone::EMBEDDED_SERVER;
use if_addrs::IfAddr;
use ipnet::IpNet;

use crate::config::EmbeddedConfig;
use crate::lock;
use crate::own_addresses::own_addresses;
use crate::server::{AllowedOrigins, Hub, Server, ServerConfig, listen};

/// Far more than a zone's worth, and well under a game's share of file descriptors.
const MAX_CONNECTIONS: usize = 256;
/// Each probe is a connection, and a game that looks for its host sends up to 20 a second.
const MAX_CONNECTS: u32 = 24_000;
/// Once this many events are unread, a zone's unread opening and closing cancel each other.
const MAX_EVENTS: usize = 1024;

/// Any thread may use it, and any may stop it.
pub struct Embedded {
    server: Mutex<Option<Server>>,
    hub: Arc<Hub>,
    /// What it listens on. `None` is every address.
    ip: Option<IpAddr>,
    address: SocketAddr,
    /// Where a router forwards to it.
    mapped_address: Mutex<Option<SocketAddr>>,
    events: Arc<Mutex<VecDeque<RelayEvent>>>,
}

impl Embedded {
    /// `inform` hears of probes and of a failure. It runs under the relay's lock.
    pub fn start(config: EmbeddedConfig, inform: impl Fn(RelayEvent) + Send + 'static) -> io::Result<Self> {
        let EmbeddedConfig { ip, port, game_version, migrates, stands_by, web_page } = config;
        let relay = RelayConfig {
            server_version: EMBEDDED_SERVER.to_owned(),
            game_version,
            limits: Limits {
                connections: MAX_CONNECTIONS,
                connects: MAX_CONNECTS,
                trusts_lan: true,
                ..Limits::default()
            },
            migrates,
            ..RelayConfig::default()
        };
        let events = Arc::<Mutex<VecDeque<RelayEvent>>>::default();
        let unread = events.clone();
        let observer = Box::new(move |event| match event {
            RelayEvent::ZoneOpened { .. } => lock(&unread).push_back(event),
            RelayEvent::ZoneClosed { code } => note_closed(&mut lock(&unread), code),
            RelayEvent::Probed { .. } => inform(event),
            RelayEvent::Failed { .. } => {
                lock(&unread).push_back(event.clone());
                inform(event);
            }
            _ => {}
        });
        let config = ServerConfig {
            relay,
            allowed_origins: AllowedOrigins::local_and(&web_page),
            ..ServerConfig::default()
        };
        let server = Server::start_prepared(listen(ip, port)?, config, observer, |relay, _| {
            relay.set_neighbours(is_neighbour);
            if stands_by {
                relay.stand_by();
            }
            io::Result::Ok(())
        })?;
        let own_ip = ip.filter(|ip| !ip.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into());
        let (hub, address) = (server.hub().clone(), SocketAddr::new(own_ip, server.port()));
        let embedded = Self {
            server: Mutex::new(Some(server)),
            hub,
            ip,
            address,
            mapped_address: Mutex::default(),
            events,
        };
        embedded.refresh_addresses();
        Ok(embedded)
    }

    /// Gives the zones' invitations the addresses that this machine has now.
    pub fn refresh_addresses(&self) {
        let own = own_addresses(self.ip, self.address.port());
        // It is read under the relay's lock, so that a round that began earlier doesn't put an old one back.
        self.hub.tell(|relay, now| {
            let mapped = *lock(&self.mapped_address);
            let others = own.into_iter().filter(|address| Some(*address) != mapped);
            relay.set_own_addresses(now, mapped.into_iter().chain(others).collect())
        });
    }

    pub fn set_mapped_address(&self, address: Option<SocketAddr>) {
        let old = std::mem::replace(&mut *lock(&self.mapped_address), address);
        if old != address {
            self.refresh_addresses();
        }
    }

    /// Where a client on this machine reaches it.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn hub(&self) -> &Hub {
        &self.hub
    }

    pub fn is_running(&self) -> bool {
        lock(&self.server).is_some()
    }

    /// Listens on a second address too, or with `None` only on the first again.
    pub fn set_second_address(&self, address: Option<(Option<IpAddr>, u16)>) -> io::Result<()> {
        let listener = address.map(|(ip, port)| listen(ip, port)).transpose()?;
        lock(&self.server).as_mut().map_or(Ok(()), |server| server.set_second_listener(listener))
    }

    /// Closes every zone and frees the port, without waiting for any guest.
    pub fn stop(&self) {
        let server = lock(&self.server).take();
        if let Some(server) = server {
            server.stop();
        }
    }

    /// Only `ZoneOpened`, `ZoneClosed` and `Failed`.
    pub fn poll_event(&self) -> Option<RelayEvent> {
        lock(&self.events).pop_front()
    }

    /// The open zones by code, with no address. Those that are only for invited pilots are left out.
    pub fn announcements(&self) -> Vec<LanAnnounce> {
        let zones = self.hub.with(|relay, _| relay.zones());
        let announce = |zone: deltaplan_relay::ZoneInfo| LanAnnounce {
            code: zone.code,
            host_name: zone.host_name,
            port: self.address.port().into(),
            game_version: zone.game_version,
            pilots_count: zone.members.len() as u32,
            addon_needs_password: zone.needs_password,
            ..LanAnnounce::default()
        };
        zones.into_iter().filter(|zone| !zone.is_invited_only).map(announce).collect()
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The interfaces are listed anew each time, which follows a VPN that comes later. That is once for each guest who
/// arrives from a public address.
fn is_neighbour(ip: IpAddr) -> bool {
    let network = |interface: &if_addrs::Interface| match &interface.addr {
        IfAddr::V4(own) => IpNet::new(own.ip.into(), own.prefixlen),
        IfAddr::V6(own) => IpNet::new(own.ip.into(), own.prefixlen),
    };
    if_addrs::get_if_addrs().unwrap_or_default().iter().flat_map(network).any(|it| it.contains(&ip))
}

fn note_closed(events: &mut VecDeque<RelayEvent>, code: String) {
    let is_its_opening =
        |event: &RelayEvent| matches!(event, RelayEvent::ZoneOpened { code: opened } if *opened == code);
    match (events.len() > MAX_EVENTS).then(|| events.iter().rposition(is_its_opening)).flatten() {
        Some(index) => drop(events.remove(index)),
        None => events.push_back(RelayEvent::ZoneClosed { code }),
    }
}
