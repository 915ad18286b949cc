//! Deltaplan's networking as state machines, with no sockets, threads, clock or Godot.
//!
//! Every machine takes input through `handle_*`, gives output through `poll_*`, and names the one
//! moment at which it wants `handle_timeout` through `next_deadline`. Time and randomness are
//! arguments, so a simulated network can play hours in a second.

pub mod address;
pub mod backlog;
mod bucket;
mod channel;
pub mod client;
mod event;
pub mod flight;
mod inbox;
pub mod lan;
mod link;
pub mod matches;
pub mod multiplayer;
mod notice;
pub mod outbox;
mod probe;
mod recovery;
pub mod relay;
mod reliable;
mod seat_token;
mod session;
mod slew;
mod stored;
mod time;
pub mod user_input;
mod view;
pub mod zone;

pub use link::{EMBEDDED_SERVER, Transmit};
pub use reliable::check_name;
pub use time::{Time, earliest};
