//! What carries a zone's traffic, and what every layer above it shares: streams and datagrams, the queues to a socket,
//! rates, and the roster.
//!
//! This crate and those above it, up to `deltaplan-transport`, are state machines with no sockets, threads, clock or
//! Godot. Every machine takes input through `handle_*`, gives output through `poll_*`, and names the one moment at which
//! it wants `handle_timeout` through `next_deadline`. Time and randomness are arguments, so a simulated network can play
//! hours in a second.

pub mod backlog;
mod bucket;
mod deadlines;
mod ids;
pub mod lane;
mod name;
pub mod outbox;
pub mod path;
pub mod player;
mod refusal;
pub mod roster;
mod slew;
pub mod streams;
pub mod time;
mod transmit;

pub use bucket::Bucket;
pub use deadlines::Deadlines;
pub use ids::{Endpoint, PilotId, Recipient};
pub use name::check_name;
pub use refusal::Refusal;
pub use slew::Slew;
pub use time::{Time, earliest};
pub use transmit::Transmit;
