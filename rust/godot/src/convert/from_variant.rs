//! A script's Dictionary as JSON. The contract checks the result.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use deltaplan_protocol::contract::deeper;
use deltaplan_protocol::{Contract, Field, FieldError, Kind, MAX_SEND_BYTES, MessageDef, Object, Shape};
use godot::prelude::*;
use serde_json::Value;

use super::basics::{as_list, as_string, length_of, type_name};

const AXES: [&str; 4] = ["x", "y", "z", "w"];

type Converted<T> = Result<T, FieldError>;

/// `message` is the index of the message that `data` stands for.
pub fn message_of(contract: &Contract, message: usize, data: &AnyDictionary) -> Converted<Object> {
    Walk::new(contract).object(Some(contract.message(message)), None, data, 1)
}

/// The conversion of one message.
pub(super) struct Walk<'a> {
    contract: &'a Contract,
    /// No more than this can still fit the message. A value that holds the same parts over and over is small in
    /// Godot, and would fill the memory here.
    bytes_left: usize,
}

impl<'a> Walk<'a> {
    pub fn new(contract: &'a Contract) -> Self {
        Self { contract, bytes_left: MAX_SEND_BYTES }
    }

    /// `field` is `None` for a key that the contract doesn't know.
    pub fn field(&mut self, field: Option<&Field>, value: &Variant, depth: usize) -> Converted<Value> {
        self.value(
            field.map(|field| field.kind),
            field.map_or(Shape::Optional, |field| field.shape),
            value,
            depth,
        )
    }

    /// Each character, byte and item takes a byte of the message at least. Call it before the value is copied.
    pub fn charge(&mut self, value: &Variant) -> Converted<()> {
        let too_large = || FieldError::new(format!("makes the message larger than {MAX_SEND_BYTES} bytes"));
        self.bytes_left = self.bytes_left.checked_sub(length_of(value).unwrap_or(0)).ok_or_else(too_large)?;
        Ok(())
    }

    /// Without a `message` this is plain JSON, or a `map` with these kinds of key and value.
    fn object(
        &mut self,
        message: Option<&MessageDef>,
        map: Option<(Kind, Kind)>,
        data: &AnyDictionary,
        depth: usize,
    ) -> Converted<Object> {
        let mut object = Object::new();
        // gdext's iterator looks each key up four times.
        let (keys, values) = (data.keys_array(), data.values_array());
        for (key, value) in (0..keys.len()).map(|index| (keys.at(index), values.at(index))) {
            self.charge(&key)?;
            let name = match (key.get_type(), map) {
                (VariantType::INT, Some((Kind::Uint64, _))) => {
                    Some(key.to::<i64>().cast_unsigned().to_string())
                }
                (VariantType::INT, _) | (VariantType::BOOL, Some((Kind::Bool, _))) => Some(key.to_string()),
                _ => as_string(&key),
            };
            let name = name.ok_or_else(|| FieldError::new(format!("a key can't be {}", type_name(&key))))?;
            let field = message.and_then(|message| message.field(&name));
            let shape = field.map_or(Shape::Optional, |field| field.shape);
            let kind = field.map(|field| field.kind).or(map.map(|(_, kind)| kind));
            let converted = self.value(kind, shape, &value, depth);
            match converted.map_err(|error| error.inside(&name))? {
                Value::Null => {}
                value => drop(object.insert(name, value)),
            }
        }
        Ok(object)
    }

    /// `kind` is `None` for a key that the contract doesn't know.
    fn value(&mut self, kind: Option<Kind>, shape: Shape, value: &Variant, depth: usize) -> Converted<Value> {
        self.charge(value)?;
        Ok(match value.get_type() {
            VariantType::NIL => Value::Null,
            VariantType::BOOL => value.to::<bool>().into(),
            // A script's int holds the bits of a uint64, so the upper half of those look negative.
            VariantType::INT if kind == Some(Kind::Uint64) => value.to::<i64>().cast_unsigned().into(),
            VariantType::INT => value.to::<i64>().into(),
            VariantType::FLOAT => match value.to::<f64>() {
                number if number.is_nan() && shape == Shape::Optional => Value::Null,
                number if kind == Some(Kind::Float) => single(number as f32)?,
                number => double(number)?,
            },
            VariantType::STRING | VariantType::STRING_NAME => as_string(value).into(),
            VariantType::VECTOR3 => axes(&value.to::<Vector3>().to_array())?,
            VariantType::QUATERNION => {
                let Quaternion { x, y, z, w } = value.to();
                axes(&[x, y, z, w])?
            }
            VariantType::PACKED_BYTE_ARRAY => {
                BASE64_STANDARD.encode(value.to::<PackedByteArray>().as_slice()).into()
            }
            VariantType::DICTIONARY => {
                let (message, map) = match (kind, shape) {
                    (Some(kind), Shape::Map(key_kind)) => (None, Some((key_kind, kind))),
                    (Some(Kind::Message(index)), _) => (Some(self.contract.message(index)), None),
                    _ => (None, None),
                };
                self.object(message, map, &value.to(), deeper(depth)?)?.into()
            }
            _ => {
                let items = as_list(value);
                let items =
                    items.ok_or_else(|| FieldError::new(format!("{} can't be sent", type_name(value))))?;
                let (depth, shape) =
                    (deeper(depth)?, if kind.is_some() { Shape::Single } else { Shape::Optional });
                let convert = |(index, item): (usize, &Variant)| {
                    self.value(kind, shape, item, depth).map_err(|error| error.inside(&index.to_string()))
                };
                items.iter().enumerate().map(convert).collect::<Converted<Vec<_>>>()?.into()
            }
        })
    }
}

fn axes(values: &[f32]) -> Converted<Value> {
    let entry = |(name, value): (&str, &f32)| {
        Ok((name.to_owned(), single(*value).map_err(|error| error.inside(name))?))
    };
    AXES.into_iter().zip(values).map(entry).collect::<Converted<Object>>().map(Value::from)
}

/// `snapped` can miss the nearest float by one step. That must not cost six more digits.
pub fn single(number: f32) -> Converted<Value> {
    let near = number.next_down()..=number.next_up();
    let mut rounded = [100.0, 1000.0].into_iter().map(|steps| (f64::from(number) * steps).round() / steps);
    let shortest = || number.to_string().parse().unwrap_or(f64::NAN);
    finite(rounded.find(|short| near.contains(&(*short as f32))).unwrap_or_else(shortest))
}

pub fn double(number: f64) -> Converted<Value> {
    let short = (number * 1e6).round() / 1e6;
    let is_noise = number.abs() < 1e7 && (number.next_down()..=number.next_up()).contains(&short);
    finite(if is_noise { short } else { number })
}

fn finite(number: f64) -> Converted<Value> {
    if number.is_finite() { Ok(number.into()) } else { Err(FieldError::new("must be a finite number")) }
}
