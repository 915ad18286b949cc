//! A relay's record of one zone.

use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::v1::{self, HostRank, Peer};

use super::claim::Claim;
use super::{ConnId, Parameters};
use crate::Time;

pub(super) type Code = u16;

pub(super) struct Zone {
    pub code: Code,
    pub key: String,
    pub parameters: Parameters,
    pub game_version: String,
    /// What `Limits::zones_per_address` counts this zone under.
    pub creator: Option<IpAddr>,
    /// Unix seconds.
    pub created_at: f64,
    /// By join order.
    pub seats: Vec<Seat>,
    pub leader_id: String,
    pub host_id: String,
    pub next_join_order: u32,
    pub rank: HostRank,
    pub claim: Claim,
    /// The Unix time at which the zone's clock read 0, by the last `zoneState`.
    pub clock_origin: f64,
    /// The queue of the last `zoneState`.
    pub queue: Vec<String>,
}

pub(super) struct Seat {
    pub peer: Peer,
    /// Unix seconds.
    pub joined_at: f64,
    pub presence: Presence,
    /// `None` for a seat that ends with its connection.
    pub kept: Option<Kept>,
}

pub(super) struct Kept {
    pub token_sha256: String,
    pub grace_s: f64,
    pub standby: Option<SocketAddr>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Presence {
    Connected(ConnId),
    /// The zone has just moved here, and the pilot is on the way. Nobody is told they are away
    /// unless they are late, so a takeover doesn't shuffle the leader and the queue.
    Expected {
        until: Time,
        expires: Time,
    },
    Away {
        expires: Time,
    },
}

impl Seat {
    pub fn connection(&self) -> Option<ConnId> {
        match self.presence {
            Presence::Connected(connection) => Some(connection),
            _ => None,
        }
    }

    pub fn is_away(&self) -> bool {
        matches!(self.presence, Presence::Away { .. })
    }

    pub fn deadline(&self) -> Option<Time> {
        match self.presence {
            Presence::Connected(_) => None,
            Presence::Expected { until, .. } => Some(until),
            Presence::Away { expires } => Some(expires),
        }
    }

    pub fn has_token(&self, token_sha256: &str) -> bool {
        self.kept.as_ref().is_some_and(|kept| kept.token_sha256 == token_sha256)
    }

    /// `unix_origin` is the Unix time at which the relay's clock read 0.
    pub fn describe(&self, unix_origin: f64) -> v1::Seat {
        let mut seat = v1::Seat { peer: Some(self.peer.clone()), away: self.is_away(), ..Default::default() };
        if let Some(kept) = &self.kept {
            seat.token_sha256 = kept.token_sha256.clone();
            seat.grace_s = kept.grace_s;
            seat.standby_address = kept.standby.map(|address| address.to_string()).unwrap_or_default();
        }
        if let Presence::Away { expires } = self.presence {
            seat.expires_at = unix_origin + expires;
        }
        seat
    }
}

impl Zone {
    pub fn seat(&self, id: &str) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.peer.id == id)
    }

    /// The index in `seats` of the pilot on this connection.
    pub fn position(&self, connection: ConnId) -> usize {
        let found = self.seats.iter().position(|seat| seat.connection() == Some(connection));
        found.expect("a connection in a zone has a seat there")
    }

    /// Replaces a leader who is gone or away, and returns whether it did.
    pub fn elect_leader(&mut self) -> bool {
        if self.seat(&self.leader_id).is_some_and(|leader| !leader.is_away()) {
            return false;
        }
        let successor = self.seats.iter().find(|seat| !seat.is_away()).or(self.seats.first());
        let successor = successor.map(|seat| seat.peer.id.clone()).unwrap_or_default();
        std::mem::replace(&mut self.leader_id, successor) != self.leader_id
    }
}
