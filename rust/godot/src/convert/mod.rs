//! Between Godot's values and messages, by walking the contract.

mod from_variant;
mod state;
mod to_variant;
mod values;

pub use from_variant::message_of;
pub use state::{colors_of, state_of};
pub use to_variant::Dictionaries;
pub use values::{as_list, as_number, as_string, string_of, text, texts, type_name};
