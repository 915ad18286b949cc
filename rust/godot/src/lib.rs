//! The GDExtension: six nodes on top of the transport's drivers.
//!
//! Scripts call back into a node from its signals, its providers and its transports. So a function
//! that runs script code takes the node as a `Gd`, and holds no borrow of it across that call. The
//! script may also have freed any node, so each is checked before it is used again.

#![cfg_attr(not(all(feature = "matches", feature = "rpc")), allow(dead_code, unused_imports))]

mod client;
mod convert;
mod discovery;
mod driver;
mod engine;
mod ffi;
mod instances;
#[cfg(feature = "matches")]
mod matches;
mod multiplayer;
mod outcome;
mod pilots;
mod server;
mod ticker;
mod unload;
mod zone;

use std::time::Duration;

/// How long quitting waits for peers to hear the last messages.
const QUIT_TIMEOUT: Duration = Duration::from_millis(200);

impl ffi::Lifecycle for ffi::Library {
    fn stop() {
        driver::factories::forget();
        instances::detach_all();
        driver::wind_down(QUIT_TIMEOUT);
        driver::page::stop();
    }
}
