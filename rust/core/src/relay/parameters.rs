//! A zone's parameters, which a relay only stores and hands on.

use std::sync::Arc;

use deltaplan_protocol::Object;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// The creator's `Zone` message as JSON text. Parsed, it could take a hundred times the memory.
/// Clones share the text.
#[derive(Clone, Debug)]
pub struct Parameters(Arc<RawValue>);

impl Parameters {
    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.get().len()
    }
}

impl From<&Object> for Parameters {
    fn from(object: &Object) -> Self {
        Self(to_raw_value(object).expect("a JSON object serialises").into())
    }
}

impl PartialEq for Parameters {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl Serialize for Parameters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Parameters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Object::deserialize(deserializer).map(|object| Self::from(&object))
    }
}
