//! What relay and client both need to know about seats and rival hosts.

use std::cmp::Reverse;
use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::v1::HostRank;
use rand::RngExt;
use rand::rngs::StdRng;
use sha2::{Digest, Sha256};

/// The longest that a seat is kept without a connection.
pub(crate) const MAX_GRACE_S: f64 = 600.0;

/// Whether a copy of a zone with the rank `challenger` makes one with the rank `holder` yield.
pub(crate) fn outranks(challenger: HostRank, holder: HostRank) -> bool {
    let key = |rank: HostRank| (rank.epoch, Reverse(rank.join_order), rank.tiebreak);
    key(challenger) > key(holder)
}

/// An address from a snapshot or a probe, as it is reached from here. There, loopback stands for
/// the machine of the `sender`.
pub(crate) fn localize(address: &str, sender: IpAddr) -> Option<SocketAddr> {
    let address: SocketAddr = address.parse().ok()?;
    Some(if address.ip().is_loopback() { SocketAddr::new(sender, address.port()) } else { address })
}

/// 128 random bits in hex.
pub(crate) fn secret(rng: &mut StdRng) -> String {
    hex::encode(rng.random::<[u8; 16]>())
}

pub(crate) fn token_hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}
