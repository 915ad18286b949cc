//! Deltaplan's wire contract.
//!
//! [`v1`] holds the types generated from `net.proto`. A [`Contract`] describes the same messages as
//! data, which lets a game add fields at run time, and turns text into a checked [`Frame`].

mod canonical;
mod contract;
mod error;
mod frame;
mod plain;
mod proto_file;

#[allow(clippy::all, reason = "generated code")]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/deltaplan.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/deltaplan.v1.serde.rs"));
}

pub use canonical::deeper;
pub use contract::{Contract, EnumDef, Field, Kind, MessageDef, Shape};
pub use error::{FieldError, FrameError, ProtoError};
pub use frame::{Frame, Text};
pub use plain::PlainState;
use unicode_segmentation::UnicodeSegmentation;
pub use v1::envelope::Msg;

/// A JSON object, as the body of a message.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The server's TCP port unless an address names another.
pub const DEFAULT_PORT: u16 = 8080;
/// The UDP port of LAN announcements.
pub const LAN_PORT: u16 = 8081;
/// The WebSocket's path.
pub const WS_PATH: &str = "/v1/ws";
/// Code points that are kept of a pilot's name.
pub const NAME_MAX_LEN: usize = 20;
/// Live pilots in one zone.
pub const MAX_MEMBERS: usize = 16;
/// Bytes in the largest message that a server reads. A larger one closes the connection.
pub const MAX_READ_BYTES: usize = 65_536;
/// Bytes in the largest message that we send. The game's old client disconnects past this.
pub const MAX_SEND_BYTES: usize = 65_535;
/// Levels of objects and lists in a message's body, the body included.
pub const MAX_DEPTH: usize = 32;

/// WebSocket close codes.
pub mod close {
    /// The sender is done.
    pub const NORMAL: u16 = 1000;
    /// The server stops.
    pub const GOING_AWAY: u16 = 1001;
    /// The peer broke the WebSocket protocol.
    pub const PROTOCOL: u16 = 1002;
    /// A limit was passed, or the peer was silent for too long.
    pub const POLICY: u16 = 1008;
    /// A message was over [`MAX_READ_BYTES`](crate::MAX_READ_BYTES).
    pub const TOO_BIG: u16 = 1009;
    /// A standby server has no zone yet.
    pub const TRY_LATER: u16 = 1013;
    /// The upgrade was on another path than [`WS_PATH`](crate::WS_PATH).
    pub const BAD_PATH: u16 = 4404;
    /// A newer connection resumed this one's seat.
    pub const REPLACED: u16 = 4409;
}

/// At most the first `limit` code points of `text`. The cut parts no accent from its letter and no flag
/// in two, unless the first character alone is too long.
pub fn cut(text: &str, limit: usize) -> &str {
    let Some((end, next)) = text.char_indices().nth(limit) else { return text };
    let mut starts = text[..end + next.len_utf8()].grapheme_indices(true).map(|(start, _)| start);
    &text[..starts.next_back().filter(|start| *start > 0).unwrap_or(end)]
}
