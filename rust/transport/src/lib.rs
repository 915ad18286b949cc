//! Sockets and threads that drive the state machines.
//!
//! Each native driver keeps its state machine behind a mutex and its sockets on a thread of its own, so the network
//! goes on while the owner's thread is blocked. `web` has the browser's driver. For a feature that is off, `left_out/` has types that can't be started.

#![cfg_attr(not(all(feature = "host", feature = "worker")), allow(dead_code, unused_imports))]

#[cfg(feature = "native")]
mod background;
pub mod calls;
#[cfg(feature = "native")]
pub mod client;
pub mod clock;
pub mod config;
pub mod driver;
#[cfg_attr(not(feature = "host"), path = "left_out/embedded.rs")]
pub mod embedded;
pub mod frame_driver;
#[cfg(feature = "native")]
pub mod headless;
#[cfg_attr(not(feature = "lan"), path = "left_out/lan.rs")]
pub mod lan;
#[cfg_attr(not(feature = "mapping"), path = "left_out/mapping.rs")]
pub mod mapping;
#[cfg(feature = "host")]
mod own_addresses;
#[cfg(not(feature = "web"))]
#[path = "left_out/page.rs"]
pub mod page;
mod panics;
#[cfg(feature = "native")]
pub mod pump;
pub mod saved_seat;
#[cfg(feature = "native")]
pub mod secret;
#[cfg(feature = "host")]
pub mod server;
#[cfg(feature = "native")]
mod socket;
mod system;
pub mod threads;
#[cfg(feature = "native")]
pub mod udp;
#[cfg(feature = "web")]
pub mod web;
#[cfg_attr(not(feature = "worker"), path = "left_out/worker.rs")]
pub mod worker;

#[cfg(feature = "web")]
pub use deltaplan_browser::page;
#[cfg(feature = "native")]
pub use socket::Stream;
use system::lock;
pub use system::{left_out, random_seed};
