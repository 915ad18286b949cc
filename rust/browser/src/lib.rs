//! What a browser offers, for a library in a Godot web export.
//!
//! `page.js` is the other half. Its events come from the browser's own loop, between Godot's frames, and so also while a
//! hidden tab has no frames. Everything here belongs to the page's main thread. The crate compiles for any target, and
//! runs only under emscripten.

mod bridge;
mod channel;
pub mod page;
mod sdp;
mod socket;
mod timer;

pub use channel::{Channel, ChannelEvent, IceServer, Peer};
pub use socket::{Socket, SocketEvent};
pub use timer::Timer;
