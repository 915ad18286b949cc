//! The check of a value that the contract doesn't describe. It builds nothing, so a relay can run it on text.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::error::FieldError;
use crate::limits::MAX_DEPTH;

/// `value` may be any JSON that every receiver can read, inside an object at `depth`.
pub fn check_unknown_field<'de>(value: impl Deserializer<'de>, depth: usize) -> Result<(), FieldError> {
    AnyJson { depth }.deserialize(value).map_err(|error| FieldError::new(error.to_string()))
}

/// serde_json reads an object that begins with such a key as the JSON inside its value. So text that we wrote
/// could read back as something else, or not at all.
pub fn check_key(key: &str) -> Result<(), FieldError> {
    match key.starts_with("$serde_json::private::") {
        true => Err(FieldError::new("has a key that is reserved by the JSON reader")),
        false => Ok(()),
    }
}

/// The depth inside one more object or list.
pub fn deeper(depth: usize) -> Result<usize, FieldError> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(FieldError::new(format!("is nested deeper than {MAX_DEPTH} levels")))
    }
}

#[derive(Clone, Copy)]
struct AnyJson {
    depth: usize,
}

impl AnyJson {
    fn inner<E: Error>(self) -> Result<Self, E> {
        deeper(self.depth).map(|depth| Self { depth }).map_err(|error| E::custom(error.problem()))
    }
}

impl<'de> DeserializeSeed<'de> for AnyJson {
    type Value = ();

    /// Unlike skipping a value, this refuses `1e999` and half a surrogate pair.
    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?),)*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for AnyJson {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    accept! { visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str), }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        let inner = self.inner()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut entries: M) -> Result<(), M::Error> {
        let inner = self.inner()?;
        while let Some(key) = entries.next_key::<String>()? {
            check_key(&key).map_err(|error| M::Error::custom(error.problem()))?;
            entries.next_value_seed(inner)?;
        }
        Ok(())
    }
}
