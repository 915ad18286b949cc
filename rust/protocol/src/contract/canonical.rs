//! Checks JSON against the contract and rewrites it in the one spelling that every client reads:
//! camelCase keys, plain numbers, enums by name, and no nulls or defaults.

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::prelude::BASE64_STANDARD;
use base64::{Engine, alphabet};
use serde_json::Value;

use super::tables::{Contract, EnumDef, Field, Kind, MessageDef, Shape};
use super::unknown::{check_key, check_unknown_field, deeper};
use crate::error::FieldError;
use crate::limits::cut;
use crate::raw::Object;

/// The largest integer that every JSON reader keeps exact.
pub(crate) const MAX_EXACT: f64 = (1u64 << 53) as f64;
/// Protobuf's own readers ignore the spare bits of the last digit.
const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

type Checked<T = ()> = Result<T, FieldError>;

/// Rewrites `body` as the message with this index. Unknown keys stay as they are.
pub fn canonicalize(contract: &Contract, message: usize, body: &mut Object) -> Checked {
    object(contract, message, body, 1)
}

fn object(contract: &Contract, message: usize, body: &mut Object, depth: usize) -> Checked {
    let message = contract.message(message);
    let mut misspelled = Vec::new();
    let mut failure = None;
    body.retain(|key, value| {
        if value.is_null() || failure.is_some() {
            return false;
        }
        let field = message.field(key);
        let keep = match field {
            Some(field) => canonicalize_field(contract, field, value, depth),
            None => check_key(key).and_then(|()| check_unknown_field(&*value, depth)).map(|()| true),
        };
        match (keep, field) {
            (Err(error), _) => failure = Some(error.inside(key)),
            (Ok(true), Some(field)) if field.json_name != *key => misspelled.push((field, value.take())),
            (Ok(keep), _) => return keep,
        }
        false
    });
    for (field, value) in misspelled {
        if body.insert(field.json_name.clone(), value).is_some() {
            return Err(FieldError::new("is given in two spellings").inside(&field.json_name));
        }
    }
    failure.map_or_else(|| check_presence(message, |field| body.contains_key(&field.json_name)), Err)
}

/// The same for one field of an object at `depth`. Returns whether it belongs on the wire.
pub fn canonicalize_field(
    contract: &Contract,
    field: &Field,
    value: &mut Value,
    depth: usize,
) -> Checked<bool> {
    match (field.shape, value) {
        (Shape::Single, value) => single(contract, field.kind, value, depth).map(|is_default| !is_default),
        (Shape::Optional, value) => single(contract, field.kind, value, depth).map(|_| true),
        (Shape::List, Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                let checked = single(contract, field.kind, item, deeper(depth)?);
                checked.map_err(|error| error.inside(&index.to_string()))?;
            }
            Ok(!items.is_empty())
        }
        (Shape::Map(key_kind), Value::Object(entries)) => {
            for (key, mut item) in std::mem::take(entries) {
                single(contract, field.kind, &mut item, deeper(depth)?)
                    .map_err(|error| error.inside(&key))?;
                if entries.insert(map_key(contract, key_kind, &key)?, item).is_some() {
                    return Err(FieldError::new("is given in two spellings").inside(&key));
                }
            }
            Ok(!entries.is_empty())
        }
        (Shape::List, other) => Err(expected("a list", other)),
        (Shape::Map(_), other) => Err(expected("an object", other)),
    }
}

/// Whether `value` is valid, and would stay as it is.
pub(crate) fn is_canonical(contract: &Contract, field: &Field, value: &Value, depth: usize) -> bool {
    let mut rewritten = value.clone();
    !value.is_null()
        && canonicalize_field(contract, field, &mut rewritten, depth).is_ok_and(|is_kept| is_kept)
        && rewritten == *value
}

/// JSON spells every key as a string.
fn map_key(contract: &Contract, kind: Kind, key: &str) -> Checked<String> {
    check_key(key)?;
    let mut value = key.parse().ok().filter(|_| kind == Kind::Bool).map_or(key.into(), Value::Bool);
    single(contract, kind, &mut value, 0).map_err(|error| error.inside("a key"))?;
    Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// Returns whether the value is its type's default.
fn single(contract: &Contract, kind: Kind, value: &mut Value, depth: usize) -> Checked<bool> {
    match kind {
        Kind::Bool => value.as_bool().map(|flag| !flag).ok_or_else(|| expected("true or false", value)),
        Kind::Text => value.as_str().map(str::is_empty).ok_or_else(|| expected("a string", value)),
        Kind::Int32 => integer(value, i32::MIN.into(), i32::MAX.into()).map(|number| number == 0),
        Kind::Uint32 => integer(value, 0, u32::MAX.into()).map(|number| number == 0),
        Kind::Int64 => integer(value, i64::MIN.into(), i64::MAX.into()).map(|number| number == 0),
        Kind::Uint64 => integer(value, 0, u64::MAX.into()).map(|number| number == 0),
        Kind::Float => float(value, |number| (number as f32).is_finite()),
        Kind::Double => float(value, f64::is_finite),
        Kind::Bytes => bytes(value),
        Kind::Enum(index) => enum_value(contract.enum_def(index), value),
        Kind::Json => check_unknown_field(&*value, depth).map(|()| false),
        Kind::Message(index) => match value {
            Value::Object(body) => object(contract, index, body, deeper(depth)?).map(|()| false),
            other => Err(expected("an object", other)),
        },
    }
}

/// Checks the rules about which fields are there: every required one, and at most one of a `oneof`.
pub fn check_presence(message: &MessageDef, is_present: impl Fn(&Field) -> bool) -> Checked {
    for (index, field) in message.fields.iter().enumerate() {
        if field.is_required && !is_present(field) {
            return Err(FieldError::new("is required").inside(&field.json_name));
        }
        let Some(oneof) = field.oneof.as_ref().filter(|_| is_present(field)) else { continue };
        let mut earlier = message.fields[..index].iter().filter(|other| other.oneof == field.oneof);
        if let Some(other) = earlier.find(|other| is_present(other)) {
            let problem = format!("can't be set beside {}: both are in the oneof {oneof}", other.json_name);
            return Err(FieldError::new(problem).inside(&field.json_name));
        }
    }
    Ok(())
}

fn integer(value: &mut Value, min: i128, max: i128) -> Checked<i128> {
    let exact = match &*value {
        Value::Number(number) => number.as_i128(),
        Value::String(text) => text.parse().ok(),
        _ => None,
    };
    let whole = || as_number(value).filter(|number| number.fract() == 0.0).map(|number| number as i128);
    let number = exact.or_else(whole).ok_or_else(|| expected("a whole number", value))?;
    if !(min..=max).contains(&number) {
        return Err(FieldError::new(format!("must be between {min} and {max}")));
    }
    *value =
        if (number as f64).abs() < MAX_EXACT { (number as i64).into() } else { number.to_string().into() };
    Ok(number)
}

fn float(value: &mut Value, fits: impl Fn(f64) -> bool) -> Checked<bool> {
    let number = as_number(value).ok_or_else(|| expected("a number", value))?;
    if !fits(number) {
        return Err(FieldError::new("must be a finite number"));
    }
    // `2` is shorter than `2.0`.
    *value = if number.fract() == 0.0 && number.abs() < MAX_EXACT {
        (number as i64).into()
    } else {
        number.into()
    };
    Ok(number == 0.0)
}

fn as_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Proto3 JSON allows both base64 alphabets, with or without padding.
fn bytes(value: &mut Value) -> Checked<bool> {
    let text = value.as_str().ok_or_else(|| expected("a base64 string", value))?.trim_end_matches('=');
    let decoded = LENIENT_BASE64.decode(text.replace('-', "+").replace('_', "/"));
    let decoded = decoded.map_err(|_| FieldError::new("is not valid base64"))?;
    *value = BASE64_STANDARD.encode(&decoded).into();
    Ok(decoded.is_empty())
}

/// An unknown name or number is newer than this contract, and passes.
fn enum_value(known: &EnumDef, value: &mut Value) -> Checked<bool> {
    match value {
        Value::String(name) => Ok(name == known.default_name()),
        Value::Number(_) => {
            let number = integer(value, i32::MIN.into(), i32::MAX.into())? as i32;
            if let Some(name) = known.name_of(number) {
                *value = name.into();
            }
            Ok(number == 0)
        }
        other => Err(expected("an enum name or number", other)),
    }
}

fn expected(wanted: &str, got: &Value) -> FieldError {
    let got = match got {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => format!("the string {:?}", cut(text, 20)),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
    };
    FieldError::new(format!("expected {wanted}, got {got}"))
}
