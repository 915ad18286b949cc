use thiserror::Error;

use crate::limits::{MAX_SEND_BYTES, cut};

/// Why a frame can't be read or written. Report it and go on: the connection is unharmed.
#[derive(Debug, Error)]
pub enum FrameError {
    #[error("not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("not valid protobuf: {0}")]
    Protobuf(#[from] prost::DecodeError),
    #[error("a frame must be a JSON object")]
    NotAnObject,
    #[error("a frame holds one message, but this has both {0} and {1}")]
    TwoMessages(String, String),
    #[error("the contract has no message type {0:?}")]
    UnknownType(String),
    #[error("the message takes {0} bytes, and the limit is {MAX_SEND_BYTES}")]
    TooLarge(usize),
    #[error(transparent)]
    Field(#[from] FieldError),
}

/// A value that its field can't hold, with the path to it, such as `pilotState.pos.y`.
#[derive(Debug, Error)]
#[error("{path}: {problem}")]
pub struct FieldError {
    path: String,
    problem: String,
}

impl FieldError {
    pub fn new(problem: impl Into<String>) -> Self {
        Self { path: String::new(), problem: problem.into() }
    }

    pub(crate) fn problem(&self) -> &str {
        &self.problem
    }

    /// Puts the key of the enclosing field in front of the path.
    pub fn inside(mut self, key: &str) -> Self {
        // Keys come from peers, and the text goes back to them in a frame of limited size.
        let key = cut(key, 40).escape_debug();
        self.path = if self.path.is_empty() { key.to_string() } else { format!("{key}.{}", self.path) };
        self
    }
}

/// A syntax error or a clash in a `.proto` file. Keep using the contract that you had.
#[derive(Debug, Error, PartialEq)]
#[error("line {line}: {problem}")]
pub struct ProtoError {
    /// Counted from 1.
    pub line: usize,
    pub problem: String,
}
