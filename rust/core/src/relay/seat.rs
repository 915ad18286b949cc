//! One pilot's place in a zone, as a relay records it.

use std::net::SocketAddr;

use deltaplan_protocol::v1::{self, Peer};

use super::origin::ConnId;
use super::report::MemberInfo;
use crate::seat_token::MAX_GRACE_S;
use crate::time::Time;

/// How long a pilot has to follow a zone to its new server before others hear "away".
const EXPECTED_S: f64 = 3.0;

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
    /// Where the pilot could host on a plug-in transport, or empty.
    pub transport_address: String,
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
    /// A seat from another relay's snapshot. `None` if it ended with its connection.
    pub fn restore(now: Time, unix_origin: f64, seat: v1::Seat) -> Option<Self> {
        let grace_s = seat.grace_s.clamp(0.0, MAX_GRACE_S);
        let expires = now + grace_s;
        let presence = match seat.away {
            // A file from version 0.1.0 doesn't say when a seat ends.
            true if seat.expires_at == 0.0 => Presence::Away { expires },
            true => Presence::Away { expires: (seat.expires_at - unix_origin).clamp(now, expires) },
            false => Presence::Expected { until: now + EXPECTED_S, expires },
        };
        let kept = Kept {
            token_sha256: seat.token_sha256,
            grace_s,
            standby: seat.standby_address.parse().ok(),
            transport_address: seat.transport_address,
        };
        let peer = seat.peer.filter(|_| !kept.token_sha256.is_empty())?;
        Some(Self { peer, joined_at: unix_origin + now, presence, kept: Some(kept) })
    }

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

    pub fn info(&self) -> MemberInfo {
        MemberInfo { peer: self.peer.clone(), joined_at: self.joined_at, away: self.is_away() }
    }

    /// `unix_origin` is the Unix time at which the relay's clock read 0.
    pub fn describe(&self, unix_origin: f64) -> v1::Seat {
        let mut seat = v1::Seat { peer: Some(self.peer.clone()), away: self.is_away(), ..Default::default() };
        if let Some(kept) = &self.kept {
            seat.token_sha256 = kept.token_sha256.clone();
            seat.grace_s = kept.grace_s;
            seat.transport_address = kept.transport_address.clone();
            seat.standby_address = kept.standby.map(|address| address.to_string()).unwrap_or_default();
        }
        if let Presence::Away { expires } = self.presence {
            seat.expires_at = unix_origin + expires;
        }
        seat
    }
}
