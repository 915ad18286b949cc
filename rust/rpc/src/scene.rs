//! The packets of Godot's `SceneMultiplayer` that aren't just carried. They are as in its `modules/multiplayer`.

use crate::roster::PeerId;

const SIMPLIFY_PATH: u8 = 1;
const SPAWN: u8 = 4;
const DESPAWN: u8 = 5;
const SYNC: u8 = 6;
const SYSTEM: u8 = 7;
const ADD_PEER: u8 = 1;
const DEL_PEER: u8 = 2;
const RELAY: u8 = 3;
/// The engine has no such command.
const SERVER_STATE: u8 = 255;

pub enum Command<'a> {
    /// Gives a node's path a number.
    Path,
    Spawn,
    Despawn,
    /// Synchronizers' states, behind a clock that differs for each receiver.
    Sync(&'a [u8]),
    /// The server tells one guest of another, once both are authenticated.
    AddPeer(PeerId),
    DelPeer(PeerId),
    /// A guest asks the server to pass this on to a target, or the server passes it on from a source.
    Relay(PeerId, &'a [u8]),
    /// What the server hands on to its successor. It is the addon's own, and the engine must not get it.
    ServerState,
    Other,
}

pub fn read(packet: &[u8]) -> Command<'_> {
    match *packet {
        [SIMPLIFY_PATH, ..] => Command::Path,
        [SPAWN, ..] => Command::Spawn,
        [DESPAWN, _, _, _, _] => Command::Despawn,
        [SYNC, _, _, ref states @ ..] => Command::Sync(states),
        [SYSTEM, SERVER_STATE, ..] => Command::ServerState,
        [SYSTEM, command, a, b, c, d, ref rest @ ..] => {
            match (command, PeerId::from_le_bytes([a, b, c, d])) {
                (ADD_PEER, peer) => Command::AddPeer(peer),
                (DEL_PEER, peer) => Command::DelPeer(peer),
                (RELAY, target) if !rest.is_empty() => Command::Relay(target, rest),
                _ => Command::Other,
            }
        }
        _ => Command::Other,
    }
}

/// The reverse of [`Command::Relay`].
pub fn relay(peer: PeerId, packet: &[u8]) -> Vec<u8> {
    [&[SYSTEM, RELAY], &peer.to_le_bytes()[..], packet].concat()
}

/// The beginning of a packet of states.
pub(crate) fn sync_head(clock: u16) -> [u8; 3] {
    let [low, high] = clock.to_le_bytes();
    [SYNC, low, high]
}

/// Takes the first state off a row of them, and gives its synchronizer's id and all its bytes.
pub(crate) fn take_state<'a>(states: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (id, rest) = states.split_first_chunk()?;
    let size = u32::from_le_bytes(*rest.first_chunk()?) as usize;
    Some((u32::from_le_bytes(*id), states.split_off(..size.checked_add(8)?)?))
}

/// Cuts a row of states into rows of up to `bytes`. A larger state is a row of its own.
pub(crate) fn rows(mut states: &[u8], bytes: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (mut rest, mut len) = (states, 0);
        while let Some((_, state)) =
            take_state(&mut rest).filter(|(_, it)| len == 0 || len + it.len() <= bytes)
        {
            len += state.len();
        }
        states.split_off(..if len == 0 { states.len() } else { len }).filter(|row| !row.is_empty())
    })
}
