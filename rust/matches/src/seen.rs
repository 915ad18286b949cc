//! What a game has seen of its match.

use crate::value::Value;

/// The newest view.
#[derive(Default)]
pub(crate) struct Seen {
    pub view: Value,
    pub tick: u64,
    pub unchanged_until: u64,
    pub revision: u64,
}
