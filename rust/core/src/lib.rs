//! Deltaplan's networking as state machines, with no sockets, threads, clock or Godot.
//!
//! Every machine takes input through `handle_*`, gives output through `poll_*`, and names the one
//! moment at which it wants `handle_timeout` through `next_deadline`. Time and randomness are
//! arguments, so a simulated network can play hours in a second.

pub mod address;
pub mod backlog;
mod bucket;
pub mod client;
pub mod lan;
pub mod pilots;
pub mod relay;
mod slew;
mod standing;
pub mod typed;
pub mod zone;

use deltaplan_protocol::Text;

/// The `serverVersion` of a relay inside a game.
pub const EMBEDDED_SERVER: &str = "embedded";

/// Seconds on a monotonic clock with any origin.
pub type Time = f64;

/// What a driver writes to a connection.
#[derive(Clone, Debug, PartialEq)]
pub enum Transmit {
    Text(Text),
    /// A WebSocket ping, which any peer answers without a word from its game.
    Ping,
    /// The last thing: close with this code.
    Close(u16),
}

/// The earliest of some optional deadlines.
pub fn earliest(deadlines: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    deadlines.into_iter().flatten().reduce(f64::min)
}

/// A timer that fires this much too late shows that the process wasn't running: it slept, or was frozen.
const OVERSLEPT_S: f64 = 1.0;

/// A zone clock past this (three years) is nonsense, and would leave no precision for milliseconds.
const MAX_ZONE_TIME_S: f64 = 1e8;
