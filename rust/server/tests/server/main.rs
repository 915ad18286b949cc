//! `deltaplan-server` and `deltaplan-loadtest` as processes, over real sockets.
// macOS has no loopback addresses besides 127.0.0.1.
#![cfg(any(target_os = "linux", windows))]
#![cfg_attr(windows, allow(dead_code, reason = "the tests that send signals are left out"))]

mod command_line;
#[cfg(target_os = "linux")]
mod deploy;
#[cfg(target_os = "linux")]
mod draining;
mod harness;
mod limits;
mod loadtest;
#[cfg(target_os = "linux")]
mod logs;
mod monitoring;
#[cfg(target_os = "linux")]
mod state_file;
mod wire;
