//! One pilot's place in a zone, as a relay records it.

use std::net::IpAddr;

use deltaplan_link::Time;
use deltaplan_link::roster::Member;
use deltaplan_protocol::v1::{self, Peer};
use deltaplan_zone::play::granted_timeout;
use deltaplan_zone::seat_token::{self, MAX_GRACE_S};

use super::origin::ConnId;
use super::report::MemberInfo;
use super::standby::{IsNeighbour, Standby};
use super::visibility::Visibility;

/// How long a pilot has to follow a zone to its new server before others hear "away".
const EXPECTED_S: f64 = 3.0;

pub(super) struct Seat {
    pub peer: Peer,
    /// Unix seconds.
    pub joined_at: f64,
    pub presence: Presence,
    /// What the per-address limits count the seat under. A restored seat has none until its pilot is back.
    pub address: Option<IpAddr>,
    /// `None` for a seat that ends with its connection.
    pub kept: Option<Kept>,
    /// Set while the pilot's game plays through Godot's multiplayer.
    pub play_timeout_s: Option<f64>,
    pub visibility: Visibility,
}

/// What a connection shows to get a seat back.
pub(super) struct SeatClaim {
    pub token_sha256: String,
    pub public_key: String,
    pub is_key_proved: bool,
}

pub(super) struct Kept {
    /// Empty after a takeover, because the last host may know the token.
    pub token_sha256: String,
    /// Empty if the client has none.
    pub public_key: String,
    pub grace_s: f64,
    pub standby: Standby,
    /// Where the pilot could host on a plug-in transport, or empty.
    pub transport_address: String,
    /// The game has been restarted, and hasn't asked for its seat to be kept since.
    pub is_outdated: bool,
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

impl Kept {
    /// A restarted game has another port. It keeps its key, or a kick in another copy of the zone would miss it.
    pub fn after_restart(self) -> Option<Self> {
        let standby = Standby::default();
        let kept = Self { standby, transport_address: String::new(), is_outdated: true, ..self };
        Some(kept).filter(|kept| !kept.public_key.is_empty())
    }

    /// What a kick remembers the pilot by.
    pub fn mark(&self) -> &str {
        if self.public_key.is_empty() { &self.token_sha256 } else { &self.public_key }
    }
}

impl Seat {
    /// A seat from another relay's snapshot. `None` if it ended with its connection.
    pub fn restore(now: Time, unix_origin: f64, seat: v1::Seat, is_neighbour: IsNeighbour) -> Option<Self> {
        let grace_s = seat.grace_s.clamp(0.0, MAX_GRACE_S);
        let expires = now + seat_token::grace_s(grace_s, seat.is_hidden);
        let presence = match seat.away {
            // A file from version 0.1.0 doesn't say when a seat ends.
            true if seat.expires_at == 0.0 => Presence::Away { expires },
            true => Presence::Away { expires: (seat.expires_at - unix_origin).clamp(now, expires) },
            false => Presence::Expected { until: now + EXPECTED_S, expires },
        };
        let kept = Kept {
            is_outdated: false,
            standby: Standby::restore(&seat, is_neighbour),
            token_sha256: seat.token_sha256,
            public_key: seat.public_key,
            grace_s,
            transport_address: seat.transport_address,
        };
        let peer = seat.peer.filter(|_| !kept.mark().is_empty())?;
        let (joined_at, play_timeout_s) = (unix_origin + now, granted_timeout(seat.play_timeout_s));
        let visibility = Visibility::new(seat.is_hidden);
        Some(Self { peer, joined_at, presence, address: None, kept: Some(kept), play_timeout_s, visibility })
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

    pub fn is_hidden(&self) -> bool {
        self.visibility.is_hidden()
    }

    /// Whether the pilot is away or hidden, and so can't lead.
    pub fn is_absent(&self) -> bool {
        self.is_away() || self.is_hidden()
    }

    pub fn member(&self) -> Member {
        Member::new(self.peer.clone(), self.is_away(), self.is_hidden())
    }

    pub fn deadline(&self) -> Option<Time> {
        match self.presence {
            Presence::Connected(_) => None,
            Presence::Expected { until, .. } => Some(until),
            Presence::Away { expires } => Some(expires),
        }
    }

    pub fn may_keep(&self, asked: &Kept) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept.is_outdated && kept.public_key == asked.public_key)
    }

    pub fn is_claimed_by(&self, claim: &SeatClaim) -> bool {
        self.kept.as_ref().is_some_and(|kept| {
            kept.token_sha256 == claim.token_sha256
                || (claim.is_key_proved && kept.public_key == claim.public_key)
        })
    }

    pub fn info(&self, player_id: Option<String>) -> MemberInfo {
        MemberInfo { peer: self.peer.clone(), joined_at: self.joined_at, away: self.is_absent(), player_id }
    }

    pub fn standby(&self) -> Option<&Standby> {
        self.kept.as_ref().map(|kept| &kept.standby)
    }

    /// `unix_origin` is the Unix time at which the relay's clock read 0, and `host` the game that runs the relay.
    pub fn describe(&self, unix_origin: f64, host: Option<&Standby>) -> v1::Seat {
        let mut seat = v1::Seat { peer: Some(self.peer.clone()), away: self.is_away(), ..Default::default() };
        seat.is_hidden = self.is_hidden();
        seat.play_timeout_s = self.play_timeout_s.unwrap_or(0.0);
        if let Some(kept) = &self.kept {
            seat.token_sha256 = kept.token_sha256.clone();
            seat.public_key = kept.public_key.clone();
            seat.grace_s = kept.grace_s;
            seat.transport_address = kept.transport_address.clone();
            seat.standby_address = kept.standby.direct().map(|it| it.to_string()).unwrap_or_default();
            seat.standby_port = kept.standby.port().into();
            seat.public_address = kept.standby.public(host).map(|it| it.to_string()).unwrap_or_default();
        }
        if let Presence::Away { expires } = self.presence {
            seat.expires_at = unix_origin + expires;
        }
        seat
    }
}
