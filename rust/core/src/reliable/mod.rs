//! What both ends of the channel are made of: logs of events, tables of properties, and the flow of messages.

mod flow;
mod log;
mod name;
mod scatter;
mod table;

use sha2::{Digest, Sha256};

pub(crate) use flow::{Flow, MESSAGE_BYTES, has_content, has_room, weight};
pub(crate) use log::{EventLog, Posted, event_weight};
pub use name::check_name;
pub(crate) use scatter::{ITEM_BYTES, check_scatter, scatter_weight, share_of};
pub use table::{Key, LobbySettings, Table};
pub(crate) use table::{PILOT_LIMITS, ZONE_LIMITS, entry_weight};

/// Characters that are kept of the reason for a kick.
pub(crate) const MAX_REASON_LEN: usize = 200;
/// The streams of which a client remembers how far it has read.
pub(crate) const MAX_POSITIONS: usize = 256;
/// The stream of no pilot. Word of a loss in it says that the server no longer knows whose events they were.
pub(crate) const UNKNOWN_STREAM: u64 = 0;

/// Others see a stream's name. Only the holder of its secret can send in it.
pub(crate) fn stream_of(secret: &str) -> u64 {
    u64::from_be_bytes(*Sha256::digest(secret).first_chunk().expect("a hash has 32 bytes")).max(1)
}
