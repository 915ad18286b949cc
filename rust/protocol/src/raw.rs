//! JSON that belongs to the game. The addon carries it without looking inside.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::class::hash;

/// A parsed JSON object.
pub type Object = serde_json::Map<String, Value>;

/// The fields of a message that its type doesn't hold, by their keys on the wire.
pub type Extra = BTreeMap<String, RawJson>;

/// A checked JSON value, kept as text. Parsed, it could take a hundred times the memory. Clones share
/// the text.
#[derive(Clone)]
pub struct RawJson {
    text: Arc<RawValue>,
    keys: u64,
}

impl RawJson {
    /// For a checked field of a pilot's state, whose [`keys`](Self::keys) nobody asks for.
    pub(crate) fn in_state(text: Box<RawValue>) -> Self {
        Self { text: text.into(), keys: 0 }
    }

    /// Text that has passed the contract's check always parses. Anything else reads as null.
    pub fn parse(&self) -> Value {
        serde_json::from_str(self.text.get()).unwrap_or_default()
    }

    /// `None` if the value isn't a `T`.
    pub(crate) fn read<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.text.get()).ok()
    }

    /// Any value but an object reads as an empty one.
    pub fn parse_object(&self) -> Object {
        if let Value::Object(object) = self.parse() { object } else { Object::new() }
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.text.get().len()
    }

    /// A hash of an object's keys, and of the keys of the objects inside it.
    pub(crate) fn keys(&self) -> u64 {
        self.keys
    }
}

fn hash_keys(object: &Object) -> u64 {
    object.iter().fold(1, |sum, (key, value)| hash((sum, key, value.as_object().map(hash_keys))))
}

pub fn extra_of(object: &Object) -> Extra {
    object.iter().map(|(key, value)| (key.clone(), value.into())).collect()
}

pub fn object_of(extra: &Extra) -> Object {
    extra.iter().map(|(key, value)| (key.clone(), value.parse())).collect()
}

impl From<&Value> for RawJson {
    fn from(value: &Value) -> Self {
        let keys = value.as_object().map_or(0, hash_keys);
        Self { text: to_raw_value(value).expect("a JSON value serialises").into(), keys }
    }
}

impl From<&Object> for RawJson {
    fn from(object: &Object) -> Self {
        Self { text: to_raw_value(object).expect("a JSON object serialises").into(), keys: hash_keys(object) }
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.text.get() == other.text.get()
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.text.get())
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// Reads an object, such as a zone's parameters in a state file, and drops its indentation.
impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Object::deserialize(deserializer).map(|object| Self::from(&object))
    }
}
