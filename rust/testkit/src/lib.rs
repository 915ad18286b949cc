//! Real Godot, child processes and network namespaces, for `cargo xtask` and the tests.
//!
//! Everything here cleans up when dropped: processes are killed, and scratch folders and
//! namespaces vanish.

pub mod addon;
mod apt;
pub mod browser;
mod engine;
mod firewall;
mod folders;
mod game;
mod log;
pub mod lossy_lan;
pub mod miniupnpd;
pub mod nat;
mod network;
pub mod nginx;
pub mod postgres;
mod process;
mod project;
mod skip;
pub mod sockets;
pub mod web;
pub mod wine;

pub use engine::godot;
pub use firewall::Rule;
pub use folders::{copy_tree, root, scratch, target_dir};
pub use game::{Game, Launch};
pub use network::{Cable, Host, Network, Switch, command_on, isolated, namespaces_available};
pub use process::{Process, command_line, is_installed, run, stdout_of};
pub use project::Project;
pub use skip::skip;
