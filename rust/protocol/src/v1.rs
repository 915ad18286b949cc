//! The types that are generated from `net.proto`.

#![allow(clippy::all, reason = "generated code")]

include!(concat!(env!("OUT_DIR"), "/deltaplan.v1.rs"));
include!(concat!(env!("OUT_DIR"), "/deltaplan.v1.serde.rs"));
