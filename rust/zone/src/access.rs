//! The proofs with which a pilot enters a zone by an invitation or a password.
//!
//! Each is made for a challenge that its reader has chosen. So a server at a wrong address learns neither the secret nor
//! the password, and a proof is worth nothing on another connection.

use std::fmt;

use deltaplan_protocol::v1::AddonAccess;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::user_input;

const ID_BYTES: usize = 4;
const SECRET_BYTES: usize = ID_BYTES + 16;
const SALT_BYTES: usize = 16;
/// They slow down whoever guesses a password from its key. A game runs them once, within about a frame.
const PASSWORD_ROUNDS: u32 = 20_000;

pub type Challenge = [u8; 16];

/// Who makes a proof. One side's is no good as the other's.
#[derive(Clone, Copy)]
pub enum Prover {
    Guest,
    Server,
}

/// What an invitation holds: an id that names the zone for its whole life, and 128 bits that can be replaced.
#[derive(Clone, Copy, PartialEq)]
pub struct ZoneSecret([u8; SECRET_BYTES]);

impl ZoneSecret {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    /// `seed` is a relay's own secret.
    pub fn new(seed: &[u8], zone_key: &str) -> Self {
        Self(derive(seed, "zone", zone_key.as_bytes()))
    }

    /// A secret with the same id, which nobody can compute from this one.
    pub fn renewed(&self, seed: &[u8]) -> Self {
        let mut bytes: [u8; SECRET_BYTES] = derive(seed, "renewal", &self.0);
        bytes[..ID_BYTES].copy_from_slice(self.id());
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn id(&self) -> &[u8] {
        &self.0[..ID_BYTES]
    }

    pub fn prove(&self, prover: Prover, challenge: &[u8]) -> Vec<u8> {
        self.mac(prover, challenge).finalize().into_bytes().to_vec()
    }

    /// It compares in constant time.
    pub fn verifies(&self, prover: Prover, challenge: &[u8], proof: &[u8]) -> bool {
        self.mac(prover, challenge).verify_slice(proof).is_ok()
    }

    /// Whether `other` is this secret, in constant time.
    pub fn matches(&self, other: &Self) -> bool {
        self.verifies(Prover::Server, &[], &other.prove(Prover::Server, &[]))
    }

    fn mac(&self, prover: Prover, challenge: &[u8]) -> Hmac<Sha256> {
        mac(&self.0, if matches!(prover, Prover::Guest) { "guest" } else { "server" }, challenge)
    }
}

impl fmt::Debug for ZoneSecret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("ZoneSecret(…)")
    }
}

/// A password, in the one spelling that all keyboards agree on.
#[derive(Clone, PartialEq)]
pub struct Password(String);

impl Password {
    /// `None` for a blank one.
    pub fn new(typed: &str) -> Option<Self> {
        Some(user_input::phrase(typed)).filter(|it| !it.is_empty()).map(Self)
    }

    /// What a server needs to check this password. Nobody can enter with it. `seed` must be random.
    pub(crate) fn to_access(&self, seed: &[u8]) -> AddonAccess {
        let salt: [u8; SALT_BYTES] = derive(seed, "salt", &[]);
        let password_key = self.key(&salt).verifying_key().to_bytes().to_vec();
        AddonAccess { password_salt: salt.to_vec(), password_key, ..AddonAccess::default() }
    }

    pub(crate) fn prove(&self, salt: &[u8], challenge: &[u8]) -> Vec<u8> {
        self.key(salt).sign(&signed_bytes(challenge)).to_bytes().to_vec()
    }

    fn key(&self, salt: &[u8]) -> SigningKey {
        let bytes = pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(self.0.as_bytes(), salt, PASSWORD_ROUNDS);
        SigningKey::from_bytes(&bytes)
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Password(…)")
    }
}

/// Whether the zone has either no password, or a key and a salt that can be used.
pub fn is_well_formed(access: &AddonAccess) -> bool {
    let AddonAccess { password_salt: salt, password_key: key, .. } = access;
    (salt.is_empty() && key.is_empty())
        || (salt.len() == SALT_BYTES && VerifyingKey::try_from(&key[..]).is_ok())
}

pub fn needs_password(access: &AddonAccess) -> bool {
    !access.is_invited_only && !access.password_key.is_empty()
}

/// Whether a code alone doesn't let a pilot in.
pub fn is_restricted(access: &AddonAccess) -> bool {
    access.is_invited_only || needs_password(access)
}

/// It checks a signature, so its time depends on nothing secret.
pub fn verifies_password(access: &AddonAccess, challenge: &[u8], proof: &[u8]) -> bool {
    let verify = || {
        let key = VerifyingKey::try_from(&access.password_key[..]).ok()?;
        key.verify_strict(&signed_bytes(challenge), &Signature::from_slice(proof).ok()?).ok()
    };
    verify().is_some()
}

/// Up to 32 bytes that look random to whoever lacks `seed`, and differ for each purpose and context.
pub fn derive<const SIZE: usize>(seed: &[u8], purpose: &str, context: &[u8]) -> [u8; SIZE] {
    *mac(seed, purpose, context).finalize().into_bytes().first_chunk().expect("a hash has 32 bytes")
}

fn mac(key: &[u8], purpose: &str, context: &[u8]) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any size");
    mac.chain_update(format!("deltaplan {purpose} ")).chain_update(context)
}

fn signed_bytes(challenge: &[u8]) -> Vec<u8> {
    [b"deltaplan password ", challenge].concat()
}
