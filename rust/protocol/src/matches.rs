//! The types that are generated from `match.proto`, `queue.proto` and `worker.proto`.

#![allow(clippy::all, reason = "generated code")]

include!(concat!(env!("OUT_DIR"), "/deltaplan.matches.v1.rs"));
