//! Text frames, and the messages in them.

use std::fmt;

use bytes::Bytes;
use serde::de::value::MapDeserializer;
use serde::de::{IntoDeserializer, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::v1::{Envelope, LanAnnounce};
use crate::{Contract, FieldError, FrameError, MAX_SEND_BYTES, Msg, Object};

/// One message, checked against a [`Contract`].
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// The message's type as the wire spells it, such as `pilotState`.
    pub kind: String,
    /// Empty unless the message was relayed.
    pub from_id: String,
    /// In canonical spelling, with any keys that the contract doesn't know.
    pub body: Object,
}

/// An encoded frame. Clones share the bytes, so one serves a whole zone.
#[derive(Clone, PartialEq)]
pub struct Text(Bytes);

impl Contract {
    /// Reads a frame in any spelling that proto3 JSON allows. `None` is a frame to ignore: it is
    /// empty, or holds a message newer than this contract.
    pub fn read(&self, text: &str) -> Result<Option<Frame>, FrameError> {
        let Value::Object(envelope) = serde_json::from_str(text)? else {
            return Err(FrameError::NotAnObject);
        };
        let mut from_id = String::new();
        let mut found: Option<Frame> = None;
        for (key, value) in envelope {
            match (key.as_str(), value) {
                (_, Value::Null) => {}
                ("fromId" | "from_id", Value::String(id)) => from_id = id,
                ("fromId" | "from_id", _) => {
                    return Err(FieldError::new("expected a string").inside(&key).into());
                }
                _ if self.variant(&key).is_none() => {}
                (_, Value::Object(body)) => match found {
                    Some(first) => return Err(FrameError::TwoMessages(first.kind, key)),
                    None => found = Some(self.frame(&key, body)?),
                },
                _ => return Err(FieldError::new("expected an object").inside(&key).into()),
            }
        }
        Ok(found.map(|frame| Frame { from_id, ..frame }))
    }

    /// Checks `body` as a message of this type.
    pub fn frame(&self, kind: &str, mut body: Object) -> Result<Frame, FrameError> {
        let (variant, message) =
            self.variant(kind).ok_or_else(|| FrameError::UnknownType(kind.to_owned()))?;
        self.canonicalize(message, &mut body).map_err(|error| error.inside(&variant.json_name))?;
        Ok(Frame { kind: variant.json_name.clone(), from_id: String::new(), body })
    }

    /// Reads a LAN datagram.
    pub fn read_announcement(&self, datagram: &[u8]) -> Result<LanAnnounce, FrameError> {
        self.announcement(serde_json::from_slice(datagram)?)
    }

    /// Checks `body` as an announcement.
    pub fn announcement(&self, mut body: Object) -> Result<LanAnnounce, FrameError> {
        self.canonicalize(self.message_index("LanAnnounce").expect("net.proto has LanAnnounce"), &mut body)?;
        Ok(LanAnnounce::deserialize(Value::Object(body))?)
    }
}

impl Frame {
    /// The message as its generated type. `None` for a type that only the game's contract has.
    pub fn msg(&self) -> Option<Msg> {
        let entry = std::iter::once((self.kind.as_str(), Body(&self.body)));
        Envelope::deserialize(MapDeserializer::new(entry)).ok()?.msg
    }

    /// A string field of the body, or `""`.
    pub fn str(&self, key: &str) -> &str {
        self.body.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether this is a bot's `pilotState`.
    pub fn is_bot_state(&self) -> bool {
        self.kind == "pilotState" && self.body.contains_key("isBot")
    }

    /// Fails if the text would be too large for some receivers.
    pub fn encode(&self) -> Result<Text, FrameError> {
        let mut text = Vec::with_capacity(256);
        serde_json::to_writer(&mut text, self)?;
        Text::within_limit(text)
    }
}

/// A borrowed body as the `Some` that the generated code expects of a oneof's value.
struct Body<'a>(&'a Object);

impl<'de> Deserializer<'de> for Body<'de> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self.0)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, serde_json::Error> for Body<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut envelope = serializer.serialize_map(None)?;
        if !self.from_id.is_empty() {
            envelope.serialize_entry("fromId", &self.from_id)?;
        }
        envelope.serialize_entry(&self.kind, &self.body)?;
        envelope.end()
    }
}

impl From<Msg> for Frame {
    fn from(msg: Msg) -> Self {
        let envelope = serde_json::to_value(Envelope { from_id: String::new(), msg: Some(msg) });
        match envelope.ok().and_then(|envelope| envelope.as_object()?.clone().into_iter().next()) {
            Some((kind, Value::Object(body))) => Self { kind, from_id: String::new(), body },
            _ => unreachable!("a generated message serialises as one object"),
        }
    }
}

impl From<Msg> for Text {
    /// For messages that are small by construction.
    fn from(msg: Msg) -> Self {
        let envelope = Envelope { from_id: String::new(), msg: Some(msg) };
        Self(serde_json::to_vec(&envelope).expect("a generated message serialises").into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Text> for Bytes {
    fn from(text: Text) -> Self {
        text.0
    }
}

impl Text {
    /// `json` is an envelope in UTF-8.
    pub fn within_limit(json: Vec<u8>) -> Result<Self, FrameError> {
        if json.len() > MAX_SEND_BYTES {
            Err(FrameError::TooLarge(json.len()))
        } else {
            Ok(Self(json.into()))
        }
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("a Text is made from UTF-8")
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
