//! Between Godot's values and what travels: messages by walking the contract, and any other value by its type.

mod basics;
mod from_variant;
mod mirror;
mod state;
mod to_variant;
mod tree;
mod value;
mod walker;

pub use basics::{as_list, as_number, as_string, exact_text, length_of, string_of, text, texts, type_name};
pub use from_variant::message_of;
pub use mirror::{Mirror, overwrite, variant_of_tree};
pub use state::{colors_of, state_of};
pub use to_variant::Dictionaries;
pub use tree::{TreeReader, tree_of};
pub use value::{bytes_of, variant_of};
