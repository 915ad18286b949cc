//! A script's values as JSON, and back.

use deltaplan_matches::value::Value;
use deltaplan_protocol::value::Kind;
use serde_json::Value as Json;

/// A vector or a packed array becomes a flat list of numbers, and a key that is no String becomes its own JSON.
///
/// JSON inside a key is escaped, which doubles its backslashes. So that this doesn't repeat at each level, a Dictionary
/// `in_key` that has containers as its keys becomes a list of pairs.
pub(crate) fn json_of(value: &Value, in_key: bool) -> Json {
    fn list<const SIZE: usize, T: Into<Json>>(bytes: &[u8], read: fn([u8; SIZE]) -> T) -> Json {
        bytes.as_chunks().0.iter().map(|number| read(*number)).collect()
    }
    use Kind::*;
    match value {
        Value::Nil => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Text(_, text) => text.as_str().into(),
        Value::Numbers(PackedByteArray, bytes) => list(bytes, u8::from_le_bytes),
        Value::Numbers(Vector2i | Vector3i | Vector4i | Rect2i | PackedInt32Array, bytes) => {
            list(bytes, i32::from_le_bytes)
        }
        Value::Numbers(PackedInt64Array, bytes) => list(bytes, i64::from_le_bytes),
        Value::Numbers(PackedFloat64Array, bytes) => list(bytes, f64::from_le_bytes),
        Value::Numbers(_, bytes) => list(bytes, f32::from_le_bytes),
        Value::Container(_) if in_key && value.entries().any(|(key, _)| key.as_container().is_some()) => {
            value.entries().map(|(key, value)| Json::from([key, value].map(|it| json_of(it, true)))).collect()
        }
        Value::Container(_) if value.is_dictionary() => {
            let name =
                |key: &Value| key.as_text().map_or_else(|| json_of(key, true).to_string(), str::to_owned);
            Json::Object(value.entries().map(|(key, value)| (name(key), json_of(value, in_key))).collect())
        }
        Value::Container(list) => list.items().iter().map(|item| json_of(item, in_key)).collect(),
    }
}

/// A number with no point is an int.
pub fn value_of(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Value::float(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) => Value::text(text),
        Json::Array(items) => Value::array(items.iter().map(value_of)),
        Json::Object(entries) => {
            Value::dictionary(entries.iter().map(|(key, value)| (&**key, value_of(value))))
        }
    }
}
