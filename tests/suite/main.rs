//! Tests of the addon in real Godot. The GDScript side of each lies in `tests/godot`.

mod blocked_game;
mod cases;
mod channel;
mod dead_links;
mod editor;
mod example;
mod example_scripts;
mod fallback;
mod flight;
mod harness;
#[cfg(unix)]
mod home_networks;
#[cfg(target_os = "linux")]
mod internet;
mod invitations;
mod lan;
#[cfg(target_os = "linux")]
mod matches;
mod migration;
mod multiplayer;
mod name_lookup;
mod panics;
#[cfg(target_os = "linux")]
mod paths;
mod pilot;
mod public_api;
mod quitting;
mod recovery;
mod role;
mod standalone;
mod strict_warnings;
mod survival;
mod thin_links;
mod tls;
mod transports;
#[cfg(target_os = "linux")]
mod workers;
