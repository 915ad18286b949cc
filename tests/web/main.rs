//! Real web exports in Chromium, with desktop games in the same zones. `cargo xtask verify web` runs these.
//!
//! Every process runs on a machine of a test network, so the tests share this process and its exports.

#![cfg(target_os = "linux")]
#![allow(dead_code, reason = "the suite uses the rest of its modules")]

// Tests start in the order of their names, and this has the longest.
mod absence;
mod exports;
mod gems;
#[path = "../suite/harness.rs"]
mod harness;
mod hashes;
mod links;
mod member;
mod outages;
#[path = "../suite/paths/player.rs"]
mod path_player;
mod paths;
#[path = "../suite/multiplayer/player.rs"]
mod peer;
mod play;
#[path = "../suite/role.rs"]
mod role;
mod seats;
mod site;
