//! A script's value as bytes, with its Godot type. `docs/protocol.md` gives the layout.
//!
//! A value is a sequence of [`Token`]s. There is none for an Object, so no reader can be made to create one.

mod kind;
mod read;
#[cfg(test)]
mod tests;
mod token;
mod write;

pub use kind::{Kind, Layout};
pub use read::{Reader, ValueError, check};
pub use token::{MAX_BYTES, MAX_DEPTH, Token};
pub use write::write;
