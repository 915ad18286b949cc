//! What is stored of a seat.

use deltaplan_zone::client::{SavedSecret, SavedSeed};
use serde::{Deserialize, Serialize};

/// Rises when an older addon would misread a record. One of a newer format is passed over.
const FORMAT: u64 = 2;

#[derive(Deserialize, Serialize)]
pub(super) struct Record {
    format: u64,
    pub code: String,
    pub name: String,
    /// Format 1 has a server's token, and format 2 the seed from which each server's is made.
    #[serde(alias = "token")]
    secret: String,
    #[serde(default)]
    token_sha256: String,
}

impl Record {
    pub fn new(code: &str, name: &str, seed: SavedSeed) -> Self {
        let SavedSeed { seed: secret, token_sha256 } = seed;
        Self { format: FORMAT, code: code.into(), name: name.into(), secret, token_sha256 }
    }

    /// `None` unless the seat is in the zone with this code. An empty code matches any zone, if the secret is worthless
    /// to another server.
    pub fn secret_for(&self, code: &str) -> Option<SavedSecret> {
        let (secret, token_sha256) = (self.secret.clone(), self.token_sha256.clone());
        match self.format {
            _ if !code.is_empty() && self.code != code => None,
            1 if !code.is_empty() => Some(SavedSecret::Token(secret)),
            FORMAT => Some(SavedSecret::Seed(SavedSeed { seed: secret, token_sha256 })),
            _ => None,
        }
    }
}
