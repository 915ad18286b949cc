//! `rtc-turn`'s server on the simulated network.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deltaplan_protocol::v1::AddonTurn;
use rtc_shared::TransportContext;
use rtc_stun::integrity::MessageIntegrity;
use rtc_turn::server::{AllocationId, Authenticator, Event, Server, ServerConfig};

pub const ADDRESS: &str = "203.0.113.9:3478";

pub fn login() -> AddonTurn {
    AddonTurn { address: ADDRESS.into(), username: "pilot".into(), password: "glide".into() }
}

struct OneUser;

impl Authenticator for OneUser {
    fn credential_key(&self, username: &str, realm: &str) -> Option<Vec<u8>> {
        let provider = rtc_crypto::default_provider().unwrap();
        MessageIntegrity::long_term_integrity_key(
            username.into(),
            realm.into(),
            login().password,
            provider.crypto(),
        )
        .ok()
    }
}

pub struct TurnServer {
    server: Server,
    base: Instant,
    next_port: u16,
    relays: HashMap<AllocationId, SocketAddr>,
}

impl TurnServer {
    pub fn new() -> Self {
        let (base, provider) = (Instant::now(), rtc_crypto::default_provider().unwrap());
        let server = Server::new(ServerConfig::default(), Arc::new(OneUser), provider, base).unwrap();
        Self { server, base, next_port: 50_000, relays: HashMap::new() }
    }

    pub fn allocations(&self) -> usize {
        self.server.allocation_count()
    }

    /// Returns the source, the destination and the bytes of what it sends.
    pub fn handle(
        &mut self,
        now: f64,
        from: SocketAddr,
        to: SocketAddr,
        bytes: &[u8],
    ) -> Vec<(SocketAddr, SocketAddr, Vec<u8>)> {
        let now = self.base + Duration::from_secs_f64(now);
        let address: SocketAddr = ADDRESS.parse().unwrap();
        if to == address {
            let transport =
                TransportContext { local_addr: to, peer_addr: from, ..TransportContext::default() };
            let _ = self.server.handle_datagram(now, transport, bytes);
        } else if let Some((id, _)) = self.relays.iter().find(|(_, relay)| **relay == to) {
            let _ = self.server.handle_peer_data(now, *id, from, bytes);
        }
        let mut sent = Vec::new();
        while let Some(event) = self.server.poll_event() {
            match event {
                Event::AllocateRelay { allocation_id, .. } => {
                    self.next_port += 1;
                    let relay = SocketAddr::new(address.ip(), self.next_port);
                    self.relays.insert(allocation_id, relay);
                    self.server.complete_allocate(now, allocation_id, Ok(relay)).unwrap();
                }
                Event::ReleaseRelay { allocation_id } => drop(self.relays.remove(&allocation_id)),
                Event::SendToClient { transport, data } => {
                    sent.push((address, transport.peer_addr, data.into()))
                }
                Event::SendToPeer { allocation_id, peer, data } => {
                    sent.push((self.relays[&allocation_id], peer, data.into()));
                }
                _ => {}
            }
        }
        sent
    }
}
