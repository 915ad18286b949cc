//! `deltaplan-server` and `deltaplan-loadtest` as processes, over real sockets.
#![cfg(target_os = "linux")]

mod command_line;
mod deploy;
mod draining;
mod harness;
mod limits;
mod loadtest;
mod logs;
mod monitoring;
mod state_file;
mod wire;
