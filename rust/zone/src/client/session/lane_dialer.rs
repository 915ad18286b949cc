//! When to offer the server a UDP lane, and where.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use deltaplan_link::Time;
use deltaplan_link::path::{Backoff, NAMED_HOST};
use deltaplan_protocol::v1::AddonUdp;

use crate::address::Address;
use crate::reach::is_public;

const MAX_ADDRESSES: usize = 4;

/// It serves one connection.
#[derive(Default)]
pub(super) struct LaneDialer {
    servers: Vec<SocketAddr>,
    is_wanted: bool,
    attempt: u32,
    /// An attempt is under way, or its path is open.
    has_path: bool,
    backoff: Backoff,
}

impl LaneDialer {
    /// `peer` is the server's end of the WebSocket to `address`, if that is known.
    pub fn new(udp: Option<&AddonUdp>, address: &Address, peer: Option<SocketAddr>) -> Self {
        let peer = peer.or_else(|| named(address));
        let servers = udp.zip(peer).map(|(udp, peer)| lane_addresses(udp, peer)).unwrap_or_default();
        Self { servers, ..Self::default() }
    }

    /// Where the server answers on UDP.
    pub fn servers(&self) -> &[SocketAddr] {
        &self.servers
    }

    pub fn start(&mut self) {
        self.is_wanted = !self.servers.is_empty();
    }

    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    pub fn next_deadline(&self) -> Option<Time> {
        (self.is_wanted && !self.has_path).then(|| self.backoff.next_at())
    }

    pub fn handle_dialed(&mut self, now: Time) {
        self.attempt += 1;
        self.has_path = true;
        self.backoff.handle_attempt(now);
    }

    /// Returns whether there was a path.
    pub fn handle_no_path(&mut self, now: Time) -> bool {
        if self.has_path {
            self.backoff.handle_failure(now);
        }
        std::mem::take(&mut self.has_path)
    }
}

/// The server as far as its URL tells.
fn named(address: &Address) -> Option<SocketAddr> {
    let Address::WebSocket(url) = address else { return None };
    let ip = if address.is_loopback() { Ipv4Addr::LOCALHOST.into() } else { NAMED_HOST };
    Some(SocketAddr::new(ip, url.port_or_known_default()?))
}

/// Where the server whose WebSocket ends at `peer` answers on UDP.
pub fn lane_addresses(udp: &AddonUdp, peer: SocketAddr) -> Vec<SocketAddr> {
    let is_forwarded = udp.socket_port != u32::from(peer.port());
    if is_forwarded && scope(peer.ip()) == 0 {
        // This is a tunnel or a proxy that the player has chosen, and the server may be anywhere behind it.
        return Vec::new();
    } else if !udp.addresses.is_empty() {
        // A far server must not aim this game at its own network, nor a tunnel's lead it around the tunnel.
        let addresses = udp.addresses.iter().filter_map(|address| address.parse::<SocketAddr>().ok());
        let addresses = addresses.filter(|it| !it.ip().to_canonical().is_unspecified());
        return addresses.filter(|it| scope(it.ip()) == scope(peer.ip())).take(MAX_ADDRESSES).collect();
    }
    // A router that has changed the number of the TCP port most likely does the same for UDP.
    let other_port = is_forwarded.then_some(peer.port());
    let ports =
        udp.port.try_into().ok().into_iter().chain(other_port.filter(|port| u32::from(*port) != udp.port));
    let with_port = |port| {
        let mut address = peer;
        address.set_ip(peer.ip().to_canonical());
        address.set_port(port);
        address
    };
    ports.map(with_port).collect()
}

/// 0 for this machine, 1 for a private network, and 2 for the internet.
fn scope(ip: IpAddr) -> u8 {
    match ip.to_canonical() {
        ip if ip.is_loopback() => 0,
        ip if ip == NAMED_HOST || is_public(ip) => 2,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lane_goes_where_the_websocket_went_and_never_around_a_tunnel() {
        let named = ["203.0.113.9:7000", "192.168.1.1:53", "127.0.0.1:631", "0.0.0.0:631", "nonsense"];
        for (peer, addresses, expected) in [
            ("203.0.113.5:8080", &[][..], &["203.0.113.5:8080"][..]),
            ("[::ffff:203.0.113.5]:443", &[], &["203.0.113.5:8080", "203.0.113.5:443"]),
            ("127.0.0.1:8080", &[], &["127.0.0.1:8080"]),
            ("127.0.0.1:9000", &[], &[]),
            ("203.0.113.5:443", &named, &["203.0.113.9:7000"]),
            ("127.0.0.1:8080", &named[..2], &[]),
            ("0.0.0.0:443", &[], &["0.0.0.0:8080", "0.0.0.0:443"]),
            ("0.0.0.0:443", &named, &["203.0.113.9:7000"]),
        ] {
            let addresses = addresses.iter().map(ToString::to_string).collect();
            let udp = AddonUdp { port: 8080, socket_port: 8080, addresses };
            let found =
                Vec::from_iter(lane_addresses(&udp, peer.parse().unwrap()).iter().map(ToString::to_string));
            assert_eq!(found, expected, "{peer}");
        }
    }
}
