//! The types that are generated from `path.proto`.

#![allow(clippy::all, reason = "generated code")]

include!(concat!(env!("OUT_DIR"), "/deltaplan.paths.v1.rs"));

impl Delivery {
    /// The usual kind is the default, which takes no bytes.
    pub const LOSSY: Self = Self::Unspecified;
}
