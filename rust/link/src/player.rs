//! Who a pilot is beyond one connection, and what they ask of a server outside a zone.

use std::net::IpAddr;

use crate::refusal::Refusal;
use crate::time::Time;

/// A guest's id begins with it.
pub const GUEST_PREFIX: &str = "guest-";

/// Anybody can make as many guests as they like.
pub fn is_guest(player_id: &str) -> bool {
    player_id.starts_with(GUEST_PREFIX)
}

/// What a login has proved.
#[derive(Clone, Debug, PartialEq)]
pub struct Player {
    pub id: String,
    /// The name that the game's backend has given them, if any.
    pub name: Option<String>,
    /// From then on the login is worth nothing.
    pub expires_at: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The error says why the caller is no player.
    pub player: Result<Player, Refusal>,
    /// As in `hello`.
    pub name: String,
    /// What the per-address limits count the caller under, unless it is exempt.
    pub address: Option<IpAddr>,
    pub data: Vec<u8>,
}
