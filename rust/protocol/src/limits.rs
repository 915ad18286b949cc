//! The ports, sizes and close codes that every peer agrees on.

use unicode_segmentation::UnicodeSegmentation;

/// The server's TCP port unless an address names another.
pub const DEFAULT_PORT: u16 = 8080;
/// The UDP port of LAN announcements.
pub const LAN_PORT: u16 = 8081;
/// The WebSocket's path.
pub const WS_PATH: &str = "/v1/ws";
/// The query parameter that names one of several servers behind an address.
pub const SERVER_PARAMETER: &str = "server";
/// The path of a worker's WebSocket.
pub const WORKER_PATH: &str = "/v1/worker";
/// Bytes in the largest message between a server and a worker, which may hold a whole state.
pub const MAX_WORKER_MESSAGE_BYTES: usize = 8 << 20;
/// Code points that are kept of a pilot's name.
pub const NAME_MAX_LEN: usize = 20;
/// Digits in a zone's code.
pub const CODE_LENGTHS: std::ops::RangeInclusive<u32> = 4..=8;
/// Live pilots in one zone.
pub const MAX_MEMBERS: usize = 16;
/// The lanes of one pilot's datagrams.
pub const DATAGRAM_LANES: u32 = 8;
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
    /// A limit was passed, or the peer was silent for too long.
    pub const POLICY: u16 = 1008;
    /// A message was over [`MAX_READ_BYTES`](super::MAX_READ_BYTES).
    pub const TOO_BIG: u16 = 1009;
    /// The server has failed, through no fault of the peer's.
    pub const INTERNAL_ERROR: u16 = 1011;
    /// A standby server has no zone yet.
    pub const TRY_LATER: u16 = 1013;
    /// The upgrade was on another path than [`WS_PATH`](super::WS_PATH).
    pub const BAD_PATH: u16 = 4404;
    /// The client has heard nothing for too long, and will connect again.
    pub const SILENT: u16 = 4408;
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
