//! Messages as text frames, in proto3 JSON.

mod read;
mod read_state;
mod text;
mod write;

pub(crate) use read::state;
pub use read::{Reading, announcement, decode, decode_announcement, envelope, floats, read};
pub use text::Text;
pub use write::{encode, forward};
pub(crate) use write::{state_body, unchecked};
