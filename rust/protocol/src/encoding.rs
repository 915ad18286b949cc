//! A message in whichever encoding a connection has agreed on.

use crate::binary::{self, PackedState};
use crate::class::Class;
use crate::contract::Contract;
use crate::error::FrameError;
use crate::feature::{Feature, Features};
use crate::frame::{Frame, FrameRef};
use crate::json::{self, Text};
use crate::limits::MAX_SEND_BYTES;
use crate::message::{Decoded, Envelope, Message};

/// A state of up to this weight fits a text frame, even if each of its bytes needs a six-byte escape.
const SURELY_FITS: usize = MAX_SEND_BYTES / 7;
/// This leaves room for the few bytes of a frame around a packed state.
const MAX_BINARY_BYTES: usize = MAX_SEND_BYTES - 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Json,
    Binary,
}

/// A message as it waits for a connection.
#[derive(Clone, Debug, PartialEq)]
pub enum Encoded {
    Frame(Frame),
    /// It shares a frame with the states that leave at the same time.
    State(PackedState),
}

pub fn decode_each(contract: &Contract, frame: FrameRef) -> Decoded {
    match frame {
        FrameRef::Text(text) => json::decode(contract, text).transpose().into_iter().collect(),
        FrameRef::Binary(bytes) => binary::read(contract, bytes).1,
    }
}

/// For a reader to which any faulty message is a failure.
pub fn decode(contract: &Contract, frame: FrameRef) -> Result<Vec<Envelope>, FrameError> {
    decode_each(contract, frame).into_iter().collect()
}

impl Encoding {
    pub fn agreed_by(features: Features) -> Self {
        if features.has(Feature::Binary) { Self::Binary } else { Self::Json }
    }

    /// The name in statistics, metrics and flags.
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Binary => "binary",
        }
    }

    /// In either encoding, this fails if the message would be too large for a receiver that reads JSON.
    pub fn encode(self, contract: &Contract, envelope: &Envelope) -> Result<Encoded, FrameError> {
        if self == Self::Json {
            return json::encode(contract, envelope).map(Encoded::from);
        }
        checked_text(contract, envelope)?;
        Ok(self.write(contract, envelope))
    }

    /// For the addon's own messages, whose size has been checked or is small by construction.
    pub fn encode_own(self, envelope: &Envelope) -> Encoded {
        self.write(Contract::built_in(), envelope)
    }

    fn write(self, contract: &Contract, envelope: &Envelope) -> Encoded {
        let binary = match (self, &envelope.message) {
            (Self::Json, _) => None,
            (Self::Binary, Message::PilotState(state)) => {
                Some(Encoded::State(PackedState::new(contract, &envelope.from_id, state)))
            }
            (Self::Binary, _) => binary::write(envelope).map(|bytes| Encoded::Frame(Frame::Binary(bytes))),
        };
        // A binary connection still reads text. That is the only form of a message type of the game's own, and
        // the one whose size has been checked.
        binary
            .filter(|binary| binary.size() < MAX_BINARY_BYTES)
            .unwrap_or_else(|| json::unchecked(contract, envelope).into())
    }
}

/// Checks the size of a message's JSON. Returns the text if it had to be written for that.
fn checked_text(contract: &Contract, envelope: &Envelope) -> Result<Option<Text>, FrameError> {
    match &envelope.message {
        Message::PilotState(state) if state.weight() + envelope.from_id.len() <= SURELY_FITS => Ok(None),
        _ => json::encode(contract, envelope).map(Some),
    }
}

impl Encoded {
    /// The size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Frame(frame) => frame.size(),
            Self::State(state) => state.size(),
        }
    }

    /// The message in a frame of its own.
    pub fn into_frame(self) -> Frame {
        match self {
            Self::Frame(frame) => frame,
            Self::State(state) => binary::Batch::from(&state).finish(),
        }
    }
}

impl From<Text> for Encoded {
    fn from(text: Text) -> Self {
        Self::Frame(Frame::Text(text))
    }
}

/// A relay's message to any number of receivers. It is encoded once for each encoding that they use.
pub struct Payload {
    envelope: Envelope,
    json: Option<Encoded>,
    binary: Option<Encoded>,
}

impl Payload {
    /// `text` is the message's JSON, if that is at hand. This fails if the message is too large.
    pub fn checked(envelope: Envelope, text: Option<Text>) -> Result<Self, FrameError> {
        let text = if text.is_some() { text } else { checked_text(Contract::built_in(), &envelope)? };
        Ok(Self { json: text.map(Encoded::from), ..envelope.into() })
    }

    pub fn class(&self) -> Class {
        self.envelope.class()
    }

    pub fn encoded(&mut self, encoding: Encoding) -> Encoded {
        let slot = if encoding == Encoding::Json { &mut self.json } else { &mut self.binary };
        slot.get_or_insert_with(|| encoding.encode_own(&self.envelope)).clone()
    }
}

impl From<Envelope> for Payload {
    /// For a message that is small by construction.
    fn from(envelope: Envelope) -> Self {
        Self { envelope, json: None, binary: None }
    }
}
