//! UDP paths. A path is only a faster way for what the WebSocket could carry, so losing one loses nothing reliable.

mod driver;

pub use driver::{MAX_PACKET_BYTES, PathCommand, PathEvent, PathId, Remote};
