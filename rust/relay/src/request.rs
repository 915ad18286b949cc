//! The context in which the lobby answers one message.

use std::net::{IpAddr, SocketAddr};

use deltaplan_link::Time;
use deltaplan_link::player::Player;
use deltaplan_protocol::v1::{AddonLogin, AddonSeatProof};
use deltaplan_zone::seat_token::{is_signed, place_of, token_hash};

use super::channel::Pace;
use super::connections::Connections;
use super::directory::Finding;
use super::limits::RelayConfig;
use super::origin::{ConnId, Origin};
use super::refusal::Refusal;
use super::seat::SeatClaim;
use super::zones::Zones;

pub(super) type Answer = Result<(), Refusal>;

/// Checks a login against the challenge of its connection.
pub type LoginReader =
    Box<dyn Fn(Time, &AddonLogin, &[u8]) -> Result<Player, deltaplan_link::Refusal> + Send>;

/// A message's sender, and the relay as it is when the message arrives.
pub(super) struct Request<'a> {
    pub now: Time,
    pub id: ConnId,
    pub origin: Origin,
    /// Our end of the sender's socket.
    pub local_address: Option<SocketAddr>,
    /// How else this relay is reached.
    pub own_places: &'a [String],
    pub config: &'a RelayConfig,
    pub zones: &'a mut Zones,
    pub connections: &'a Connections,
    /// Whether a connection's peer is surely still there.
    pub is_lively: &'a dyn Fn(ConnId) -> bool,
    pub pace: &'a dyn Fn() -> Pace,
    pub read_login: Option<&'a LoginReader>,
    /// The owner's answer, if the message has waited for one.
    pub finding: Option<Finding>,
}

impl Request<'_> {
    pub fn expect_outside(&self) -> Answer {
        match self.zones.of(self.id) {
            Some(_) => Err(Refusal::bad_message("already in a zone: leave it first")),
            None => Ok(()),
        }
    }

    /// Whether the owner must be asked about what this relay doesn't have.
    pub fn must_ask(&self) -> bool {
        self.config.is_shared && self.finding.is_none()
    }

    /// A proof counts only if it names this relay. Otherwise another server could replay one that it was shown.
    pub fn claim(&self, token: &str, proof: Option<&AddonSeatProof>) -> SeatClaim {
        let is_here = |place| {
            self.own_places.contains(place) || self.local_address.map(place_of).as_ref() == Some(place)
        };
        SeatClaim {
            token_sha256: token_hash(token),
            public_key: proof.map(|proof| proof.public_key.clone()).unwrap_or_default(),
            is_key_proved: proof.is_some_and(|proof| is_here(&proof.place) && is_signed(proof)),
        }
    }

    /// Where the sender could host. Only the address that it really came from counts, so that nobody can
    /// point others elsewhere.
    pub fn standby_ip(&self) -> Option<IpAddr> {
        match self.origin.ip().filter(|_| self.config.migrates)? {
            // It means nothing without an interface, and that differs on each machine.
            IpAddr::V6(ip) if ip.is_unicast_link_local() => None,
            ip => Some(ip),
        }
    }
}
