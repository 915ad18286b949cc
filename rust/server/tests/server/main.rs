//! `deltaplan-server` and `deltaplan-loadtest` as processes, over real sockets.
//!
//! On macOS, `ifconfig lo0 alias` must first add the loopback addresses that the tests connect from.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "the tests that send signals are left out"))]

#[cfg(target_os = "linux")]
mod chromium;
mod command_line;
#[cfg(target_os = "linux")]
mod coturn;
#[cfg(target_os = "linux")]
mod deploy;
#[cfg(target_os = "linux")]
mod draining;
mod harness;
#[cfg(target_os = "linux")]
mod internet;
mod limits;
mod loadtest;
#[cfg(target_os = "linux")]
mod logs;
mod monitoring;
#[cfg(target_os = "linux")]
mod postgres;
#[cfg(target_os = "linux")]
mod punching;
mod replays;
#[cfg(target_os = "linux")]
mod state_file;
mod udp;
mod web_pages;
mod wire;
mod workers;
