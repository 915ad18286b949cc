//! Messages as text frames, in proto3 JSON.

mod read;
mod read_state;
mod text;
mod write;

pub use read::{Frame, announcement, decode, decode_announcement, envelope, floats, read};
pub use text::Text;
pub use write::{encode, forward};
