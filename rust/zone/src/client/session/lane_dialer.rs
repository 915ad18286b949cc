//! When to offer the server a UDP lane, and where.

use std::net::SocketAddr;

use deltaplan_link::Time;
use deltaplan_link::path::Backoff;
use deltaplan_protocol::v1::AddonUdp;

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
    /// `peer` is the server's end of the WebSocket.
    pub fn new(udp: Option<&AddonUdp>, peer: Option<SocketAddr>) -> Self {
        let servers = udp.zip(peer).map(|(udp, peer)| servers(udp, peer)).unwrap_or_default();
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

fn servers(udp: &AddonUdp, peer: SocketAddr) -> Vec<SocketAddr> {
    let is_forwarded = udp.socket_port != u32::from(peer.port());
    if !udp.addresses.is_empty() {
        return udp.addresses.iter().filter_map(|address| address.parse().ok()).take(MAX_ADDRESSES).collect();
    } else if is_forwarded && peer.ip().to_canonical().is_loopback() {
        // This is a tunnel or a proxy that the player has chosen, and the server may be anywhere behind it.
        return Vec::new();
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
