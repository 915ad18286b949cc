//! The relay's short cut: a pilot's state that is already in canonical spelling is checked without
//! building anything, and forwarded as it came. Any doubt sends it through [`Contract::read`].

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use crate::{Contract, FrameError, Kind, MessageDef, Shape, Text};

const OPENING: &str = r#"{"pilotState":"#;

/// A `pilotState` frame with only known fields, each spelt once, and none at its default.
#[derive(Debug, Default, PartialEq)]
pub struct PlainState<'a> {
    text: &'a str,
    pub pilot_id: &'a str,
    pub is_bot: bool,
    /// It names a wing.
    pub is_full: bool,
}

impl Contract {
    /// `None` says nothing about whether the frame is valid.
    pub fn read_plain_state<'a>(&self, text: &'a str) -> Option<PlainState<'a>> {
        let body = text.strip_prefix(OPENING)?.strip_suffix('}')?;
        let message = self.message(self.message_index("PilotState")?);
        let mut state = PlainState { text, ..PlainState::default() };
        let mut reader = serde_json::Deserializer::from_str(body);
        Fields { contract: self, message, state: Some(&mut state) }.deserialize(&mut reader).ok()?;
        reader.end().ok().map(|()| state)
    }
}

impl PlainState<'_> {
    /// Fails if the text would be too large for some receivers.
    pub fn encode(&self, from_id: &str) -> Result<Text, FrameError> {
        let mut text = Vec::with_capacity(self.text.len() + from_id.len() + 12);
        text.extend_from_slice(br#"{"fromId":"#);
        serde_json::to_writer(&mut text, from_id)?;
        text.push(b',');
        text.extend_from_slice(&self.text.as_bytes()[1..]);
        Text::within_limit(text)
    }
}

/// Checks one message's fields. Only the outermost has a `state` to fill in.
struct Fields<'c, 'a> {
    contract: &'c Contract,
    message: &'c MessageDef,
    state: Option<&'c mut PlainState<'a>>,
}

impl<'a> DeserializeSeed<'a> for Fields<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for Fields<'_, 'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
        let Self { contract, message, .. } = self;
        let doubt = || M::Error::custom("not plain");
        let mut seen = 0u64;
        // A string with an escape can't be borrowed, and so is in doubt too.
        while let Some(key) = map.next_key::<&str>()? {
            let index = message.fields.iter().take(64).position(|field| field.json_name == key);
            let index = index.filter(|index| seen & 1 << index == 0).ok_or_else(doubt)?;
            seen |= 1 << index;
            let field = &message.fields[index];
            let mut text = "";
            let is_plain = match field.kind {
                _ if matches!(field.shape, Shape::List | Shape::Map(_)) => false,
                Kind::Bool => map.next_value()?,
                Kind::Double => map.next_value::<f64>()? != 0.0,
                Kind::Float => (map.next_value::<f64>()? as f32).is_normal(),
                Kind::Enum(known) => map.next_value::<&str>()? != contract.enum_def(known).default_name(),
                Kind::Text => {
                    text = map.next_value()?;
                    !text.is_empty()
                }
                Kind::Message(inner) => {
                    map.next_value_seed(Fields { contract, message: contract.message(inner), state: None })?;
                    true
                }
                _ => false,
            };
            match (&mut self.state, key) {
                _ if !is_plain => return Err(doubt()),
                (Some(state), "pilotId") => state.pilot_id = text,
                (Some(state), "isBot") => state.is_bot = true,
                (Some(state), "wing") => state.is_full = true,
                _ => {}
            }
        }
        Ok(())
    }
}
