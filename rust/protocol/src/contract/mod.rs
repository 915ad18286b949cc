//! The wire contract as data, to which a game can add fields without a rebuild.

pub(crate) mod canonical;
mod proto_file;
mod tables;
mod unknown;

pub use canonical::{canonicalize, canonicalize_field, check_presence};
pub use tables::{Contract, EnumDef, Field, Kind, MessageDef, Shape};
pub use unknown::{check_key, check_unknown_field, deeper};
