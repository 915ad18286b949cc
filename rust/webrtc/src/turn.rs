//! The one TURN allocation that all paths share. A server allows a socket no more.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use bytes::BytesMut;
use deltaplan_link::time::{Time, earliest};
use deltaplan_protocol::v1::AddonTurn;
use rtc_crypto::RTCCryptoProvider;
use rtc_shared::error::Error;
use rtc_shared::{TransportContext, TransportMessage};
use rtc_stun::error_code::{
    CODE_ALLOC_MISMATCH, CODE_UNAUTHORIZED, CODE_WRONG_CREDENTIALS, ErrorCodeAttribute,
};
use rtc_stun::message::{Getter, Message};
use rtc_turn::client::{Client, ClientConfig, Event};
use sansio::Protocol;

use crate::clock::Clock;
use crate::socket::Outbox;

/// The library keeps a permission for each IP address and a channel for each port, for as long as the allocation. It
/// renews all permissions in one request, which this many IPv4 addresses still let fit a datagram.
const MAX_PEER_IPS: usize = 80;
const MAX_PEERS: usize = 1024;
const RETRY_MS: u64 = 150;
/// How long a release may take before its allocation is left to expire.
const RELEASE_S: f64 = 2.0;
/// coturn holds on to a released allocation for a second, and refuses another meanwhile.
const MISMATCH_RETRY_S: f64 = 0.25;
const MISMATCH_RETRIES: u32 = 8;

struct Allocation {
    client: Client,
    server: SocketAddr,
    relayed: Option<SocketAddr>,
    /// It is being released, and is forgotten at this time.
    release_ends: Option<Time>,
    peer_ips: HashSet<IpAddr>,
    peers: HashSet<SocketAddr>,
}

/// An allocation that is yet to be asked for.
struct Request {
    at: Time,
    retries: u32,
}

pub struct Turn {
    provider: Arc<dyn RTCCryptoProvider>,
    /// The newest login. An allocation keeps the one that made it, because a server refuses a change of user.
    login: Option<(SocketAddr, AddonTurn)>,
    users: usize,
    request: Option<Request>,
    retries: u32,
    allocation: Option<Allocation>,
    deadline: Option<Time>,
}

impl Turn {
    pub fn new(provider: Arc<dyn RTCCryptoProvider>) -> Self {
        Self { provider, login: None, users: 0, request: None, retries: 0, allocation: None, deadline: None }
    }

    /// Adds a user of the allocation, unless the server's address is unknown or another server is in use.
    pub fn acquire(&mut self, clock: &Clock, outbox: &mut Outbox, login: AddonTurn) -> bool {
        let Ok(server) = login.address.parse::<SocketAddr>() else { return false };
        if self.users > 0 && self.login.as_ref().is_some_and(|(current, _)| *current != server) {
            return false;
        }
        self.login = Some((server, login));
        self.users += 1;
        if self.active().is_none() {
            self.request = Some(Request { at: clock.now(), retries: MISMATCH_RETRIES });
        }
        self.advance(clock, outbox);
        true
    }

    pub fn release(&mut self, clock: &Clock, outbox: &mut Outbox) {
        self.users -= 1;
        self.advance(clock, outbox);
    }

    pub fn is_allocating(&self) -> bool {
        self.request.is_some() || self.active().is_some_and(|allocation| allocation.relayed.is_none())
    }

    pub fn relayed_address(&self) -> Option<SocketAddr> {
        self.active()?.relayed
    }

    pub fn is_server(&self, address: SocketAddr) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| allocation.server == address)
    }

    /// Drops `bytes` until the server has permitted that peer. Checks are repeated anyway.
    pub fn send(&mut self, clock: &Clock, outbox: &mut Outbox, peer: SocketAddr, bytes: &[u8]) {
        let Some(allocation) = self.allocation.as_mut().filter(|it| it.release_ends.is_none()) else {
            return;
        };
        if !allocation.admit(peer) {
            return;
        }
        if let Some(Ok(mut relay)) = allocation.relayed.map(|relayed| allocation.client.relay(relayed))
            && relay.send_to(clock.instant(), bytes, peer) == Err(Error::ErrNoPermission)
        {
            let _ = relay.create_permission(clock.instant(), peer);
        }
        self.advance(clock, outbox);
    }

    /// Reads a datagram from the server, which is `message` if it is STUN. Returns what a peer has sent in it.
    pub fn handle_datagram(
        &mut self,
        clock: &Clock,
        outbox: &mut Outbox,
        bytes: &[u8],
        message: Option<&Message>,
    ) -> Option<(SocketAddr, BytesMut)> {
        let allocation = self.allocation.as_mut()?;
        if allocation.relayed.is_some()
            && message.is_some_and(|it| allocation.client.has_transaction(&it.transaction_id) && disowns(it))
        {
            tracing::debug!(reason = "the server no longer knows it", "the TURN allocation is gone");
            self.allocation = None;
            self.advance(clock, outbox);
            return None;
        }
        let transport = TransportContext { peer_addr: allocation.server, ..TransportContext::default() };
        // An error here is about one datagram. What matters to the allocation comes as an event.
        let _ = allocation.client.handle_read(TransportMessage {
            now: clock.instant(),
            transport,
            message: bytes.into(),
        });
        let received = self.read_events(clock.now());
        self.advance(clock, outbox);
        received
    }

    pub fn handle_timeout(&mut self, clock: &Clock, outbox: &mut Outbox) {
        if let Some(allocation) = &mut self.allocation {
            let _ = allocation.client.handle_timeout(clock.instant());
        }
        self.read_events(clock.now());
        self.advance(clock, outbox);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.deadline
    }

    fn active(&self) -> Option<&Allocation> {
        self.allocation.as_ref().filter(|allocation| allocation.release_ends.is_none())
    }

    fn read_events(&mut self, now: Time) -> Option<(SocketAddr, BytesMut)> {
        let mut received = None;
        while let Some(allocation) = &mut self.allocation
            && let Some(event) = allocation.client.poll_event()
        {
            let reason = match event {
                Event::DataIndicationOrChannelData(_, peer, data) => {
                    received = Some((peer, data));
                    continue;
                }
                Event::AllocateResponse(_, relayed) => {
                    allocation.relayed = Some(relayed);
                    continue;
                }
                Event::AllocateError(_, error) => {
                    if matches!(error, Error::ErrTurnAllocateRejected { code: 437, .. }) && self.retries > 0 {
                        self.request =
                            Some(Request { at: now + MISMATCH_RETRY_S, retries: self.retries - 1 });
                    }
                    error.to_string()
                }
                Event::TransactionTimeout(_) if allocation.relayed.is_none() => "the server is silent".into(),
                _ => continue,
            };
            tracing::debug!(reason = reason.as_str(), "no TURN allocation");
            self.allocation = None;
        }
        received
    }

    /// Releases an allocation that nobody uses, and asks for one that is wanted once the last is gone.
    fn advance(&mut self, clock: &Clock, outbox: &mut Outbox) {
        let now = clock.now();
        if self.users == 0 {
            self.request = None;
        }
        if let Some(allocation) = &mut self.allocation
            && let Some(relayed) = allocation.relayed
        {
            match (allocation.client.relay(relayed), allocation.release_ends) {
                (Ok(mut relay), None) if self.users == 0 => {
                    let _ = relay.close(clock.instant());
                    allocation.release_ends = Some(now + RELEASE_S);
                }
                (Ok(_), ends) if ends.is_none_or(|ends| now < ends) => {}
                _ => self.allocation = None,
            }
        }
        if self.allocation.is_none()
            && let Some(request) = self.request.take_if(|request| request.at <= now)
        {
            self.retries = request.retries;
            self.allocation = self.allocate(clock);
        }
        self.deadline = self.request.as_ref().map(|request| request.at);
        if let Some(allocation) = &mut self.allocation {
            while let Some(transmit) = allocation.client.poll_write() {
                outbox.push(allocation.server, None, transmit.message);
            }
            let timer = allocation.client.poll_timeout().map(|at| clock.time_of(at));
            self.deadline = earliest([timer, allocation.release_ends]);
        }
    }

    fn allocate(&self, clock: &Clock) -> Option<Allocation> {
        let (server, login) = self.login.clone()?;
        let config = ClientConfig {
            // The library would look up a name, but takes an address as it is if `local_addr` is of its family.
            turn_serv_addr: server.to_string(),
            local_addr: server,
            username: login.username,
            password: login.password,
            rto_in_ms: RETRY_MS,
            ..ClientConfig::default()
        };
        let mut client = Client::new(config, self.provider.clone()).ok()?;
        client.allocate(clock.instant()).ok()?;
        let (peer_ips, peers) = Default::default();
        Some(Allocation { client, server, relayed: None, release_ends: None, peer_ips, peers })
    }
}

impl Allocation {
    fn admit(&mut self, peer: SocketAddr) -> bool {
        if self.peers.contains(&peer) {
            return true;
        }
        let has_room = self.peers.len() < MAX_PEERS
            && (self.peer_ips.len() < MAX_PEER_IPS || self.peer_ips.contains(&peer.ip()));
        if has_room {
            self.peers.insert(peer);
            self.peer_ips.insert(peer.ip());
        }
        has_room
    }
}

/// Whether the server says that the allocation isn't ours, as it does after a restart. The library would keep it.
fn disowns(response: &Message) -> bool {
    let mut error = ErrorCodeAttribute::default();
    error.get_from(response).is_ok()
        && [CODE_ALLOC_MISMATCH, CODE_UNAUTHORIZED, CODE_WRONG_CREDENTIALS].contains(&error.code)
}
