//! Godot's strings, numbers and lists as Rust's.

use godot::prelude::*;

/// A Godot string can't hold NUL, and would end there.
pub fn text(text: &str) -> GString {
    if text.contains('\0') { GString::from(&text.replace('\0', "\u{fffd}")) } else { GString::from(text) }
}

/// Godot's reader of UTF-8 would drop a leading U+FEFF.
pub fn exact_text(text: &str) -> GString {
    GString::from(text.chars().collect::<Vec<_>>().as_slice())
}

pub fn string_of(text: &GString) -> String {
    text.chars().iter().collect()
}

/// The text of a `String` or a `StringName`.
pub fn as_string(value: &Variant) -> Option<String> {
    let is_text = matches!(value.get_type(), VariantType::STRING | VariantType::STRING_NAME);
    is_text.then(|| string_of(&value.stringify()))
}

/// The value of an `int` or a `float`.
pub fn as_number(value: &Variant) -> Option<f64> {
    match value.get_type() {
        VariantType::INT => Some(value.to::<i64>() as f64),
        VariantType::FLOAT => Some(value.to()),
        _ => None,
    }
}

/// The length of a `String`, a `StringName`, a container or a packed array, without copying any of it.
pub fn length_of(value: &Variant) -> Option<usize> {
    use VariantType as T;
    match value.get_type() {
        T::STRING | T::STRING_NAME => Some(value.stringify().len()),
        T::DICTIONARY => Some(value.to::<AnyDictionary>().len()),
        T::ARRAY => Some(value.to::<AnyArray>().len()),
        packed if packed.ord() > T::ARRAY.ord() => value.call("size", &[]).to::<i64>().try_into().ok(),
        _ => None,
    }
}

/// The items of an `Array`, typed or not, or of a packed array of text or numbers.
pub fn as_list(value: &Variant) -> Option<Vec<Variant>> {
    use VariantType as T;
    let array: AnyArray = match value.get_type() {
        T::ARRAY => value.to(),
        T::PACKED_STRING_ARRAY
        | T::PACKED_INT32_ARRAY
        | T::PACKED_INT64_ARRAY
        | T::PACKED_FLOAT32_ARRAY
        | T::PACKED_FLOAT64_ARRAY
        | T::PACKED_VECTOR3_ARRAY => godot::global::type_convert(value, T::ARRAY.ord().into()).to(),
        _ => return None,
    };
    Some(array.iter_shared().collect())
}

pub fn type_name(value: &Variant) -> GString {
    godot::global::type_string(value.get_type().ord().into())
}

/// An untyped `Array` of strings, as the game's scripts have them.
pub fn texts<'a>(items: impl IntoIterator<Item = &'a String>) -> VarArray {
    items.into_iter().map(|item| text(item).to_variant()).collect()
}
