//! The secrets with which a pilot gets a kept seat back.

use rand::RngExt;
use rand::rngs::StdRng;
use sha2::{Digest, Sha256};

/// The longest that a seat is kept without a connection.
pub(crate) const MAX_GRACE_S: f64 = 600.0;

/// 128 random bits in hex.
pub(crate) fn secret(rng: &mut StdRng) -> String {
    hex::encode(rng.random::<[u8; 16]>())
}

pub(crate) fn token_hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}
