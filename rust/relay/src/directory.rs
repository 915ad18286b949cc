//! What a relay that shares its zones with others must ask its owner, and the messages that wait for the answers.

use std::collections::BTreeMap;

use deltaplan_protocol::Envelope;

use super::origin::ConnId;

/// The messages of one connection that may wait behind a question.
const MAX_WAITING: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// Take a code that no server uses. Unless it `may_be_long`, it must have four digits.
    NewCode { may_be_long: bool },
    /// Where is the zone with this code?
    Code(u32),
    /// And the one with this key?
    Key(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    NewCode(u32),
    /// The zone has been restored here, or it exists nowhere. For a new code it means that none is free.
    Here,
    /// The name of the server that has it.
    Elsewhere(String),
    /// The owner can't find out just now.
    Unknown,
}

#[derive(Default)]
pub(super) struct Waiting(BTreeMap<ConnId, Vec<Envelope>>);

impl Waiting {
    pub fn begin(&mut self, id: ConnId, asker: Envelope) {
        self.0.insert(id, vec![asker]);
    }

    pub fn has(&self, id: ConnId) -> bool {
        self.0.contains_key(&id)
    }

    /// Returns whether there was room.
    pub fn push(&mut self, id: ConnId, envelope: Envelope) -> bool {
        self.0.get_mut(&id).filter(|all| all.len() < MAX_WAITING).map(|all| all.push(envelope)).is_some()
    }

    /// The message that has asked comes first.
    pub fn take(&mut self, id: ConnId) -> Vec<Envelope> {
        self.0.remove(&id).unwrap_or_default()
    }
}
