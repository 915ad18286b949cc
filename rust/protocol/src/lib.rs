//! Deltaplan's wire contract.
//!
//! An [`Envelope`] holds one [`Message`], and [`json`] and [`binary`] turn it into a frame and back. [`v1`]
//! has the types generated from `net.proto`. A [`Contract`] describes the same messages as data, which lets a
//! game add fields at run time.

pub mod binary;
mod class;
pub mod contract;
mod encoding;
mod error;
mod feature;
pub mod fragment;
mod frame;
pub mod json;
mod limits;
pub mod matches;
mod message;
pub mod multiplayer;
pub mod paths;
pub mod rates;
mod raw;
mod state;
pub mod text_file;
pub mod v1;
pub mod value;

pub use class::{Class, Step};
pub use contract::{Contract, EnumDef, Field, Kind, MessageDef, Shape};
pub use encoding::{Encoded, Encoding, Payload, decode, decode_each};
pub use error::{FieldError, FrameError, ProtoError};
pub use feature::{Feature, Features};
pub use frame::{Frame, FrameRef};
pub use json::Text;
pub use limits::*;
pub use message::{Decoded, Envelope, Message};
pub use raw::{Extra, Object, RawJson, extra_of, object_of};
pub use state::{Floats, PilotState, Pose, StateField};
