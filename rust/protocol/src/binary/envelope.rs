//! A binary frame to and from its messages.

use bytes::Bytes;
use prost::Message as _;
use serde_json::Value;

use super::unpack;
use crate::contract::Contract;
use crate::error::{FieldError, FrameError};
use crate::frame::{Frame, FrameRef};
use crate::json;
use crate::message::{Decoded, Envelope, Message};
use crate::raw::Object;
use crate::v1::envelope::Msg;
use crate::v1::{self, AddonSequence, ErrorCode};

/// The key of `Envelope.addon_sequence`.
const SEQUENCE_KEY: [u8; 2] = [0x82, 0x07];

pub fn write_sequence(sequence: AddonSequence) -> Frame {
    let envelope = v1::Envelope { msg: Some(Msg::AddonSequence(sequence)), ..v1::Envelope::default() };
    Frame::Binary(envelope.encode_to_vec().into())
}

/// It decodes no other frame, so it can look at each one.
pub fn read_sequence(frame: FrameRef) -> Option<AddonSequence> {
    let FrameRef::Binary(bytes) = frame else { return None };
    AddonSequence::decode_length_delimited(bytes.strip_prefix(&SEQUENCE_KEY)?).ok()
}

/// `None` for a message that has no generated type.
pub(crate) fn write(envelope: &Envelope) -> Option<Bytes> {
    let Envelope { from_id, request_id, message, extra } = envelope;
    let addon_json = if extra.is_empty() { String::new() } else { serde_json::to_string(extra).ok()? };
    let msg = Some(message.to_generated()?);
    Some(
        v1::Envelope { from_id: from_id.clone(), addon_request_id: *request_id, addon_json, msg }
            .encode_to_vec()
            .into(),
    )
}

/// Returns the frame's request id, which is known even if its message is faulty or too new, and its messages.
pub fn read(contract: &Contract, frame: &[u8]) -> (u32, Decoded) {
    let v1::Envelope { from_id, addon_request_id: request_id, addon_json, msg } =
        match v1::Envelope::decode(frame) {
            Ok(envelope) => envelope,
            Err(error) => return (0, vec![Err(error.into())]),
        };
    let plain = |message: Message| Ok(message.into());
    let envelope = match msg {
        None => return (request_id, Vec::new()),
        Some(Msg::AddonStates(states)) => {
            return (request_id, unpack::states(contract, states).unwrap_or_else(|error| vec![Err(error)]));
        }
        // These are frequent, and the contract takes any value of their fields.
        Some(Msg::AddonReceipt(it)) if addon_json.is_empty() => plain(Message::AddonReceipt(it)),
        Some(Msg::AddonFragment(it)) if addon_json.is_empty() => plain(Message::AddonFragment(it)),
        Some(Msg::AddonChannel(it)) if addon_json.is_empty() => plain(Message::AddonChannel(it)),
        Some(Msg::AddonDatagram(it)) if addon_json.is_empty() => plain(Message::AddonDatagram(it)),
        Some(other) => checked(contract, other, &addon_json),
    };
    (request_id, vec![envelope.map(|envelope| Envelope { from_id, request_id, ..envelope })])
}

/// Puts a message through the contract's check of JSON, so that both encodings have the same rules.
fn checked(contract: &Contract, mut generated: Msg, extra: &str) -> Result<Envelope, FrameError> {
    let mut body = Object::new();
    // A newer server may send a code that the generated type can't spell.
    if let Msg::Error(error) = &mut generated
        && ErrorCode::try_from(error.code).is_err()
    {
        body.insert("code".to_owned(), std::mem::take(&mut error.code).into());
    }
    let (kind, fields) = Message::describe(&generated);
    let fields = fields.map_err(|error| FieldError::new(error.to_string()).inside(kind))?;
    check_finite(&fields).map_err(|error| error.inside(kind))?;
    if let Value::Object(mut fields) = fields {
        body.append(&mut fields);
    }
    if !extra.is_empty() {
        body.append(&mut serde_json::from_str(extra)?);
    }
    json::envelope(contract, kind, body)
}

/// A generated type writes null for a number that isn't finite, and for nothing else.
fn check_finite(value: &Value) -> Result<(), FieldError> {
    match value {
        Value::Null => Err(FieldError::new("must be a finite number")),
        Value::Array(items) => items.iter().try_for_each(check_finite),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, value)| check_finite(value).map_err(|error| error.inside(key)))
        }
        _ => Ok(()),
    }
}
