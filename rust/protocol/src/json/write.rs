//! From a message to its frame, in the one spelling that every client reads.

use std::io;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::ser::{CompactFormatter, Formatter};

use super::text::Text;
use crate::contract::Contract;
use crate::contract::canonical::MAX_EXACT;
use crate::error::FrameError;
use crate::limits::MAX_SEND_BYTES;
use crate::message::{Envelope, Message};
use crate::state::{Floats, PilotState, StateField};

const AXES: [&str; 4] = ["x", "y", "z", "w"];
const COLOR_KEYS: [&str; 3] = ["hueDeg", "sat", "value"];

/// Fails if the text would be too large for some receivers.
pub fn encode(contract: &Contract, envelope: &Envelope) -> Result<Text, FrameError> {
    within_limit(write(contract, envelope))
}

/// The frame for a state whose `body` came in canonical spelling, and so needn't be written again.
pub fn forward(from_id: &str, body: &str) -> Result<Text, FrameError> {
    let mut json = Vec::with_capacity(body.len() + from_id.len() + 32);
    json.extend_from_slice(br#"{"fromId":"#);
    serde_json::to_writer(&mut json, from_id)?;
    for part in [r#","pilotState":"#, body, "}"] {
        json.extend_from_slice(part.as_bytes());
    }
    within_limit(json)
}

/// For a message whose size has been checked or is small by construction.
pub(crate) fn unchecked(contract: &Contract, envelope: &Envelope) -> Text {
    Text::from_json(write(contract, envelope))
}

/// A pilot's state with no envelope around it.
pub(crate) fn state_body(contract: &Contract, state: &PilotState) -> String {
    serde_json::to_string(&StateBody(contract, state)).expect("a state serialises")
}

impl From<&Envelope> for Text {
    /// For the addon's own messages, whose size has been checked or is small by construction.
    fn from(envelope: &Envelope) -> Self {
        unchecked(Contract::built_in(), envelope)
    }
}

impl From<Message> for Text {
    fn from(message: Message) -> Self {
        Self::from(&Envelope::from(message))
    }
}

fn within_limit(json: Vec<u8>) -> Result<Text, FrameError> {
    if json.len() > MAX_SEND_BYTES {
        Err(FrameError::TooLarge(json.len()))
    } else {
        Ok(Text::from_json(json))
    }
}

fn write(contract: &Contract, envelope: &Envelope) -> Vec<u8> {
    let mut json = Vec::with_capacity(256);
    let written = match envelope.message {
        // Only states are sent often enough for two bytes a number to count.
        Message::PilotState(_) | Message::ZoneState(_) => write_envelope(
            &mut serde_json::Serializer::with_formatter(&mut json, ShortNumbers),
            contract,
            envelope,
        ),
        _ => write_envelope(&mut serde_json::Serializer::new(&mut json), contract, envelope),
    };
    written.expect("a Vec takes any JSON");
    json
}

fn write_envelope<S: Serializer>(
    writer: S,
    contract: &Contract,
    envelope: &Envelope,
) -> Result<S::Ok, S::Error> {
    let mut map = writer.serialize_map(None)?;
    if !envelope.from_id.is_empty() {
        map.serialize_entry("fromId", &envelope.from_id)?;
    }
    if envelope.request_id != 0 {
        map.serialize_entry("addonRequestId", &envelope.request_id)?;
    }
    match &envelope.message {
        Message::PilotState(state) => {
            map.serialize_entry(Message::PILOT_STATE, &StateBody(contract, state))?
        }
        other => map.serialize_entry(other.kind(), &ControlBody(envelope))?,
    }
    map.end()
}

struct ControlBody<'a>(&'a Envelope);

impl Serialize for ControlBody<'_> {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        let Envelope { message, extra, .. } = self.0;
        if extra.is_empty() {
            return message.write_fields(writer);
        }
        let mut map = writer.serialize_map(None)?;
        for (key, value) in message.to_fields().iter().filter(|(key, _)| !extra.contains_key(*key)) {
            map.serialize_entry(key, value)?;
        }
        extra.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

struct StateBody<'a>(&'a Contract, &'a PilotState);

impl Serialize for StateBody<'_> {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        let (mut map, Self(contract, state)) = (writer.serialize_map(None)?, self);
        let has_phase = state.phase != 0 && !state.extra.contains_key(StateField::Phase.key());
        let phase = has_phase.then(|| contract.enum_named("PilotPhase").name_of(state.phase)).flatten();
        let non_empty = |text| Some(text).filter(|text: &&String| !text.is_empty());
        entry(&mut map, StateField::PilotId, non_empty(&state.pilot_id))?;
        entry(&mut map, StateField::IsBot, state.is_bot.then_some(true))?;
        entry(&mut map, StateField::Name, non_empty(&state.name))?;
        entry(&mut map, StateField::Pos, state.pos.as_ref().map(|pos| FloatsBody(&AXES, pos)))?;
        entry(&mut map, StateField::Rot, state.rot.as_ref().map(|rot| FloatsBody(&AXES, rot)))?;
        entry(&mut map, StateField::Vel, state.vel.as_ref().map(|vel| FloatsBody(&AXES, vel)))?;
        entry(&mut map, StateField::Phase, phase)?;
        entry(&mut map, StateField::T, Some(state.t).filter(|t| *t != 0.0))?;
        entry(&mut map, StateField::Wing, non_empty(&state.wing))?;
        entry(&mut map, StateField::Colors, state.colors.as_ref().map(|it| FloatsBody(&COLOR_KEYS, it)))?;
        state.extra.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

fn entry<M: SerializeMap>(
    map: &mut M,
    field: StateField,
    value: Option<impl Serialize>,
) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| map.serialize_entry(field.key(), &value))
}

struct FloatsBody<'a, const N: usize>(&'a [&'a str], &'a Floats<N>);

impl<const N: usize> Serialize for FloatsBody<'_, N> {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        let (mut map, Self(keys, floats)) = (writer.serialize_map(None)?, self);
        for (key, value) in keys.iter().zip(floats.values).filter(|(_, value)| *value != 0.0) {
            map.serialize_entry(key, &value)?;
        }
        floats.extra.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

/// Writes `2` for `2.0`. Extra fields are text already, so a script's float stays a float.
struct ShortNumbers;

impl Formatter for ShortNumbers {
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        if value.fract() == 0.0 && value.abs() < MAX_EXACT {
            CompactFormatter.write_i64(writer, value as i64)
        } else {
            CompactFormatter.write_f64(writer, value)
        }
    }
}
