//! A match's values as trees that know their hashes, and the differences between two of them.

mod bytes;
mod diff;
mod patch;
mod path;
#[cfg(test)]
mod tests;
mod tree;

pub use bytes::Bytes;
pub use diff::diff;
pub(crate) use diff::write_patch;
pub(crate) use patch::read_patch;
pub use patch::{Draft, PatchError, apply, decode};
pub use path::first_difference;
pub(crate) use path::{at, changed_paths, path_text, replaced};
pub use tree::{Container, MAX_STATE_BYTES, Shape, Value};
