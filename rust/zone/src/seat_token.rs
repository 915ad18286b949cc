//! The secrets with which a pilot gets a kept seat back.
//!
//! A game has one secret for its seat, and shows it to nobody. A server gets a token and a signature that are both
//! made for its own address, so no other server takes them.

use std::net::SocketAddr;

use deltaplan_protocol::v1::AddonSeatProof;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use rand::RngExt;
use rand::rngs::StdRng;
use sha2::{Digest, Sha256};

use crate::address::Address;

/// The longest that a seat is kept without a connection.
pub const MAX_GRACE_S: f64 = 600.0;

/// How long a seat outlasts a broken link. A hidden game's is kept for as long as any, because a locked phone can't redial.
pub fn grace_s(asked_s: f64, is_hidden: bool) -> f64 {
    if is_hidden && asked_s > 0.0 { MAX_GRACE_S } else { asked_s }
}

/// What a game keeps on disk to get its seat back after a restart.
#[derive(Clone, Debug, PartialEq)]
pub enum SavedSecret {
    Seed(SavedSeed),
    /// From a file of format 1, which holds the token itself.
    Token(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SavedSeed {
    pub seed: String,
    /// The hash under which the seat is kept. It tells that server's address from any other.
    pub token_sha256: String,
}

/// What one server is shown.
#[derive(Default)]
pub(crate) struct Credentials {
    pub token: String,
    pub proof: Option<AddonSeatProof>,
}

pub(crate) struct SeatSecret {
    seed: String,
    key: SigningKey,
}

impl SavedSecret {
    pub(crate) fn credentials(&self, address: &Address, peer: Option<SocketAddr>) -> Credentials {
        match self {
            Self::Seed(SavedSeed { seed, token_sha256 }) => {
                let Credentials { token, proof } = SeatSecret::new(seed.clone()).credentials(address, peer);
                let is_kept_there = token_hash(&token) == *token_sha256;
                Credentials { token: if is_kept_there { token } else { String::new() }, proof }
            }
            Self::Token(token) => Credentials { token: token.clone(), proof: None },
        }
    }
}

impl SeatSecret {
    pub fn new(seed: String) -> Self {
        Self { key: SigningKey::from_bytes(&Sha256::digest(format!("key {seed}")).into()), seed }
    }

    /// For a seat that is kept at `address`.
    pub fn saved(&self, address: &Address) -> SavedSeed {
        SavedSeed { seed: self.seed.clone(), token_sha256: self.token_sha256(address) }
    }

    pub fn token_sha256(&self, address: &Address) -> String {
        token_hash(&self.token(address))
    }

    pub fn public_key(&self) -> String {
        hex::encode(self.key.verifying_key())
    }

    /// Unlike a proof, a token also works behind a proxy, where a server doesn't know the address that was dialed.
    fn token(&self, address: &Address) -> String {
        token_hash(&format!("token for {} {}", address.as_str(), self.seed))
    }

    /// `peer` is where a WebSocket's URL has led, if that is known.
    pub fn credentials(&self, address: &Address, peer: Option<SocketAddr>) -> Credentials {
        let place = peer.or(address.socket()).map_or_else(|| address.as_str().to_owned(), place_of);
        let signature = hex::encode(self.key.sign(&signed_text(&place)).to_bytes());
        let proof = AddonSeatProof { public_key: self.public_key(), place, signature };
        Credentials { token: self.token(address), proof: Some(proof) }
    }
}

/// A socket address as both of a connection's ends spell it.
pub fn place_of(address: SocketAddr) -> String {
    SocketAddr::new(address.ip().to_canonical(), address.port()).to_string()
}

/// The reader must still check that the proof's place is its own.
pub fn is_signed(proof: &AddonSeatProof) -> bool {
    let verify = || {
        let key = VerifyingKey::try_from(&hex::decode(&proof.public_key).ok()?[..]).ok()?;
        let signature = Signature::from_slice(&hex::decode(&proof.signature).ok()?).ok()?;
        key.verify_strict(&signed_text(&proof.place), &signature).ok()
    };
    verify().is_some()
}

fn signed_text(place: &str) -> Vec<u8> {
    format!("deltaplan seat at {place}").into_bytes()
}

/// 128 random bits in hex.
pub fn secret(rng: &mut StdRng) -> String {
    hex::encode(rng.random::<[u8; 16]>())
}

/// Whether the text has the form of a hash or a public key.
pub fn is_64_hex_digits(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn token_hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}
