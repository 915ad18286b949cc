//! The types that are generated from `multiplayer.proto`.

#![allow(clippy::all, reason = "generated code")]

include!(concat!(env!("OUT_DIR"), "/deltaplan.multiplayer.v1.rs"));
