//! What a game shows a server to be known as one player from day to day.

use std::fmt;

use deltaplan_link::player::GUEST_PREFIX;
use deltaplan_protocol::v1::AddonLogin;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};
use url::Url;

use crate::access::derive;
use crate::address::Address;

#[derive(Clone, PartialEq)]
pub enum Proof {
    /// From the game's backend.
    Ticket(String),
    /// The secret that a guest's device keeps.
    Guest([u8; 32]),
}

/// It is shown to one server alone, because any other could pass it on and so pose as the player.
#[derive(Clone, PartialEq)]
pub struct Login {
    server: Url,
    proof: Proof,
}

impl Login {
    pub fn new(server: Url, proof: Proof) -> Self {
        Self { server, proof }
    }

    pub fn address(&self) -> Address {
        Address::WebSocket(self.server.clone())
    }

    /// `None` unless `address` is that server's.
    pub(crate) fn message(&self, address: &Address, challenge: &[u8]) -> Option<AddonLogin> {
        let is_meant = |url: &Url| url.origin() == self.server.origin() && url.path() == self.server.path();
        matches!(address, Address::WebSocket(url) if is_meant(url)).then(|| match &self.proof {
            Proof::Ticket(ticket) => AddonLogin { ticket: ticket.clone(), ..AddonLogin::default() },
            Proof::Guest(seed) => {
                // Each host gets a key of its own, so a server that passes another's challenge on gains nothing.
                let host = self.server.host_str().unwrap_or_default().trim_end_matches('.');
                let key = SigningKey::from_bytes(&derive(seed, "guest key", host.as_bytes()));
                AddonLogin {
                    guest_key: key.verifying_key().to_bytes().to_vec(),
                    guest_proof: key.sign(&signed_bytes(challenge)).to_bytes().to_vec(),
                    ..AddonLogin::default()
                }
            }
        })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Login(…)")
    }
}

/// The player's id, if the login proves a guest's key.
pub fn guest_id(login: &AddonLogin, challenge: &[u8]) -> Option<String> {
    let key = VerifyingKey::try_from(&login.guest_key[..]).ok()?;
    key.verify_strict(&signed_bytes(challenge), &Signature::from_slice(&login.guest_proof).ok()?).ok()?;
    Some(format!("{GUEST_PREFIX}{}", hex::encode(&Sha256::digest(key)[..12])))
}

fn signed_bytes(challenge: &[u8]) -> Vec<u8> {
    [b"deltaplan login ", challenge].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        Address::parse(text, |_| false).unwrap()
    }

    fn guest_at(server: &str) -> Login {
        let Address::WebSocket(url) = address(server) else { panic!("it is a URL") };
        Login::new(url, Proof::Guest([7; 32]))
    }

    #[test]
    fn a_login_is_shown_to_its_own_server_alone() {
        let login = guest_at("wss://play.example");
        let shown = [
            "https://PLAY.example:443/",
            "ws://play.example",
            "wss://play.example:444",
            "wss://evil.example",
        ]
        .map(|other| login.message(&address(other), &[1]).is_some());
        assert_eq!(shown, [true, false, false, false]);
    }

    #[test]
    fn a_guest_is_one_player_at_each_host_and_a_proof_fits_one_challenge() {
        let id = |server, signed: u8, checked: u8| {
            guest_id(&guest_at(server).message(&address(server), &[signed]).unwrap(), &[checked])
        };
        assert_eq!(id("play.example:8080", 1, 1), id("wss://play.example", 2, 2));
        assert_ne!(id("wss://evil.example", 1, 1), id("wss://play.example", 1, 1));
        assert_eq!(id("wss://play.example", 1, 2), None);
        // Players are known by this id, so the way to it must never change.
        assert_eq!(id("wss://play.example", 1, 1).unwrap(), "guest-f46147b2f2185e28ed2fe69e");
    }
}
