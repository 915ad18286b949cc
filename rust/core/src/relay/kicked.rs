//! The pilots whom a leader has sent away. Their games reconnect by themselves, and must not get back in that way.

use crate::seat_token::token_hash;

/// Past this many, the oldest is forgotten.
const MAX_KICKED: usize = 32;

/// The hashes of their tokens. A seat without one is known by its stream, which a game keeps until its player
/// joins anew. An old client has neither, and is known by its name.
#[derive(Default)]
pub(super) struct Kicked(Vec<String>);

impl Kicked {
    pub fn restore(mut hashes: Vec<String>) -> Self {
        hashes.truncate(MAX_KICKED);
        Self(hashes)
    }

    pub fn describe(&self) -> Vec<String> {
        self.0.clone()
    }

    pub fn add_token(&mut self, token_sha256: String) {
        self.0.insert(0, token_sha256);
        self.0.truncate(MAX_KICKED);
    }

    pub fn add_stream(&mut self, stream: u64) {
        self.add_token(stream_hash(stream));
    }

    pub fn has_stream(&self, stream: u64) -> bool {
        self.has_token(&stream_hash(stream))
    }

    pub fn add_name(&mut self, name: &str) {
        self.add_token(name_hash(name));
    }

    pub fn has_token(&self, token_sha256: &str) -> bool {
        self.0.iter().any(|hash| hash == token_sha256)
    }

    pub fn has_name(&self, name: &str) -> bool {
        !self.0.is_empty() && self.has_token(&name_hash(name))
    }
}

fn name_hash(name: &str) -> String {
    token_hash(&format!("name {name}"))
}

fn stream_hash(stream: u64) -> String {
    token_hash(&format!("stream {stream}"))
}
