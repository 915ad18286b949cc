//! What one peer may ask of a relay, and the count of what each address holds.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};

use crate::Time;
use crate::bucket::Bucket;

/// The period over which [`Limits::failed_joins`] is counted.
pub const FAILED_JOINS_PERIOD_S: f64 = 600.0;
/// Addresses whose failed joins are remembered. Past this, the least guilty half is forgotten.
const MAX_GUESSERS: usize = 65_536;

/// An address is one IPv4 address or one IPv6 /64, which is what a home gets.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    /// Open sockets in all. Default 4096. Each costs a file descriptor and some memory.
    pub connections: usize,
    /// Open sockets from one address. Default 64, four full zones behind one router.
    pub connections_per_address: usize,
    /// Seconds to send a whole HTTP header. Default 30: the game's old client sends it from a
    /// main thread that may be loading a world.
    pub header_timeout_s: f64,
    /// Seconds from the upgrade to `hello`. Default 30, for the same reason.
    pub hello_timeout_s: f64,
    /// Messages a second on one connection. Default 1000. A leader with 20 bots sends 210.
    pub messages_per_s: f64,
    /// Bytes a second on one connection. Default 512 KiB. That leader sends about 45 KB.
    pub bytes_per_s: f64,
    /// Seconds' worth of both rates that may arrive at once. Default 20, which covers that
    /// leader's backlog after a stall of 90 s.
    pub burst_s: f64,
    /// Open zones created from one address. Default 32.
    pub zones_per_address: usize,
    /// Wrong codes from one address in 10 minutes. Default 60, so that trying every code takes a
    /// day. Past it, the address can join nothing until its allowance has grown back.
    pub failed_joins: u32,
    /// Whether the per-address limits apply to loopback too. Default false.
    pub limit_loopback: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 4096,
            connections_per_address: 64,
            header_timeout_s: 30.0,
            hello_timeout_s: 30.0,
            messages_per_s: 1000.0,
            bytes_per_s: 512.0 * 1024.0,
            burst_s: 20.0,
            zones_per_address: 32,
            failed_joins: 60,
            limit_loopback: false,
        }
    }
}

/// A limit that a peer went past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Connections,
    ConnectionsPerAddress,
    HeaderTimeout,
    HelloTimeout,
    MessageRate,
    ByteRate,
    ZonesPerAddress,
    FailedJoins,
}

impl Limit {
    pub const ALL: [Self; 8] = [
        Self::Connections,
        Self::ConnectionsPerAddress,
        Self::HeaderTimeout,
        Self::HelloTimeout,
        Self::MessageRate,
        Self::ByteRate,
        Self::ZonesPerAddress,
        Self::FailedJoins,
    ];

    /// The name in refusals, logs and metrics, which is also `deltaplan-server`'s flag.
    pub fn name(self) -> &'static str {
        match self {
            Self::Connections => "max-connections",
            Self::ConnectionsPerAddress => "max-connections-per-address",
            Self::HeaderTimeout => "header-timeout",
            Self::HelloTimeout => "hello-timeout",
            Self::MessageRate => "max-messages-per-second",
            Self::ByteRate => "max-bytes-per-second",
            Self::ZonesPerAddress => "max-zones-per-address",
            Self::FailedJoins => "max-failed-joins",
        }
    }
}

impl Limits {
    /// The text of a refusal.
    pub fn explain(&self, limit: Limit) -> String {
        let allowed = match limit {
            Limit::Connections => format!("{} connections", self.connections),
            Limit::ConnectionsPerAddress => {
                format!("{} connections from one address", self.connections_per_address)
            }
            Limit::HeaderTimeout => format!("{} s to send the HTTP header", self.header_timeout_s),
            Limit::HelloTimeout => format!("{} s to say hello", self.hello_timeout_s),
            Limit::MessageRate => format!("{} messages a second", self.messages_per_s),
            Limit::ByteRate => format!("{} bytes a second", self.bytes_per_s),
            Limit::ZonesPerAddress => format!("{} zones from one address", self.zones_per_address),
            Limit::FailedJoins => format!("{} wrong codes from one address in 10 minutes", self.failed_joins),
        };
        format!("{}: the server allows {allowed}", limit.name())
    }

    /// What the per-address limits count `ip` under, or `None` if it is exempt.
    pub(super) fn address_key(&self, ip: Option<IpAddr>) -> Option<IpAddr> {
        match ip?.to_canonical() {
            ip if ip.is_loopback() && !self.limit_loopback => None,
            IpAddr::V6(ip) => Some(Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into()),
            ip => Some(ip),
        }
    }

    fn failed_joins_per_s(&self) -> f64 {
        f64::from(self.failed_joins) / FAILED_JOINS_PERIOD_S
    }
}

/// One admitted socket. Give it back with [`Relay::release`](super::Relay::release).
#[derive(Debug)]
#[must_use]
pub struct Ticket {
    address: Option<IpAddr>,
}

#[derive(Default)]
pub(super) struct Gate {
    sockets: usize,
    sockets_by_address: HashMap<IpAddr, usize>,
    failed_joins: HashMap<IpAddr, Bucket>,
}

impl Gate {
    pub fn admit(&mut self, limits: &Limits, ip: Option<IpAddr>) -> Result<Ticket, Limit> {
        if self.sockets >= limits.connections {
            return Err(Limit::Connections);
        }
        let mut ticket = Ticket { address: None };
        self.assign(limits, &mut ticket, ip)?;
        self.sockets += 1;
        Ok(ticket)
    }

    pub fn assign(&mut self, limits: &Limits, ticket: &mut Ticket, ip: Option<IpAddr>) -> Result<(), Limit> {
        if let (None, Some(address)) = (ticket.address, limits.address_key(ip)) {
            if self.sockets_by_address.get(&address).copied().unwrap_or(0) >= limits.connections_per_address {
                return Err(Limit::ConnectionsPerAddress);
            }
            *self.sockets_by_address.entry(address).or_default() += 1;
            ticket.address = Some(address);
        }
        Ok(())
    }

    pub fn release(&mut self, ticket: Ticket) {
        self.sockets -= 1;
        if let Some(address) = ticket.address
            && let Some(count) = self.sockets_by_address.remove(&address).filter(|count| *count > 1)
        {
            self.sockets_by_address.insert(address, count - 1);
        }
    }

    pub fn may_join(&self, now: Time, limits: &Limits, ip: Option<IpAddr>) -> bool {
        let bucket = limits.address_key(ip).and_then(|address| self.failed_joins.get(&address));
        let allowance = f64::from(limits.failed_joins) - 1.0;
        bucket.is_none_or(|bucket| bucket.spent(now, limits.failed_joins_per_s()) <= allowance)
    }

    pub fn count_failed_join(&mut self, now: Time, limits: &Limits, ip: Option<IpAddr>) {
        let Some(address) = limits.address_key(ip) else { return };
        let rate = limits.failed_joins_per_s();
        if self.failed_joins.len() >= MAX_GUESSERS {
            let mut guessers: Vec<_> = self.failed_joins.drain().collect();
            guessers.sort_by(|(_, a), (_, b)| b.spent(now, rate).total_cmp(&a.spent(now, rate)));
            self.failed_joins.extend(guessers.into_iter().take(MAX_GUESSERS / 2));
        }
        self.failed_joins.entry(address).or_default().spend(now, rate, 1.0);
    }
}
