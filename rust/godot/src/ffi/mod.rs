//! All `unsafe` code of this crate. What it exports is safe to call with any arguments, except that a
//! callback which is shown the inside of a container must leave that container as it is.

#![allow(unsafe_code, reason = "this folder calls GDExtension's C interface")]

mod class;
mod layout;
mod library;
mod numbers;
mod peer_class;
mod prefetch;
mod variant;

pub use class::{detach, exists};
pub use library::{Library, Lifecycle};
pub use numbers::{from_numbers, with_packed};
pub use peer_class::{MultiplayerPeer, PEER_CLASS, PeerState, peer_objects, set_peer};
pub use prefetch::Prefetcher;
pub use variant::{
    Content, Handle, HeldText, Inspector, OrNull, identity, insert_new, is_same, new_array, new_dictionary,
};
