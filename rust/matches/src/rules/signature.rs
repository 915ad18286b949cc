//! A method's parameters, which are the schema of its arguments.

use std::collections::BTreeSet;

use deltaplan_protocol::value::Kind;

use crate::value::{Shape, Value};

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// `Kind::Nil` takes any value.
    pub kind: Kind,
    /// The shape of a typed Array or Dictionary.
    pub shape: Option<Shape>,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// How many of the last parameters have defaults.
    pub optional: usize,
    /// A rest parameter takes any further arguments.
    pub has_rest: bool,
}

impl Signature {
    /// Converts the arguments that follow the `given` ones which the layer supplies. Godot would silently turn 3.7 into
    /// 3.
    pub(crate) fn check(&self, given: usize, arguments: &[Value]) -> Result<Vec<Value>, String> {
        let parameters = self.parameters.get(given..).unwrap_or_default();
        let (least, most) = (parameters.len().saturating_sub(self.optional), parameters.len());
        if arguments.len() < least || (arguments.len() > most && !self.has_rest) {
            let count = match () {
                () if self.has_rest => format!("{least} or more arguments"),
                () if least < most => format!("{least} to {most} arguments"),
                () if most == 1 => "1 argument".to_owned(),
                () => format!("{most} arguments"),
            };
            let slot = if given > 0 { " after the slot" } else { "" };
            return Err(format!("it takes {count}{slot}, not {}", arguments.len()));
        }
        let checked = |(parameter, argument): (&Parameter, &Value)| {
            parameter.convert(argument).map_err(|cause| format!("{}: {cause}", parameter.name))
        };
        let rest = arguments.iter().skip(most).cloned().map(Ok);
        parameters.iter().zip(arguments).map(checked).chain(rest).collect()
    }
}

impl Parameter {
    fn convert(&self, argument: &Value) -> Result<Value, String> {
        let argument = convert(argument, self.kind)?;
        let (Some(shape), Some(container)) = (self.shape, argument.as_container()) else {
            return Ok(argument);
        };
        let items =
            container.items().iter().enumerate().map(|(index, item)| convert(item, shape.kind_at(index)));
        let converted = Value::container(shape, items.collect::<Result<_, _>>()?);
        let mut keys = BTreeSet::new();
        let twice =
            converted.entries().find(|(key, _)| !keys.insert(key.to_bytes())).map(|(key, _)| key.to_string());
        twice.map_or(Ok(converted), |key| Err(format!("two keys stand for {key}")))
    }
}

pub(crate) fn convert(value: &Value, kind: Kind) -> Result<Value, String> {
    match (value, kind) {
        (Value::Int(number), Kind::Float) => Ok(Value::Float(*number as f64)),
        (Value::Float(number), Kind::Int) => {
            value.as_whole().map(Value::Int).ok_or_else(|| format!("expected int, got the float {number:?}"))
        }
        _ if value.fits(kind) => Ok(value.clone()),
        _ => Err(format!("expected {}, got {}", type_name(kind), type_name(value.kind()))),
    }
}

/// The name of the type in GDScript.
fn type_name(kind: Kind) -> String {
    match kind {
        Kind::Nil => "null".to_owned(),
        Kind::Aabb => "AABB".to_owned(),
        Kind::Bool | Kind::Int | Kind::Float => format!("{kind:?}").to_lowercase(),
        _ => format!("{kind:?}"),
    }
}

/// A NaN fails every comparison, so it would pass a check such as `if x < 0 or x > 9: return reject(...)`.
pub(crate) fn is_finite(value: &Value) -> bool {
    use Kind::*;
    match value {
        Value::Float(number) => number.is_finite(),
        Value::Container(container) => container.items().iter().all(is_finite),
        Value::Numbers(
            Vector2i | Rect2i | Vector3i | Vector4i | PackedByteArray | PackedInt32Array | PackedInt64Array,
            _,
        ) => true,
        Value::Numbers(PackedFloat64Array, bytes) => {
            bytes.as_chunks().0.iter().all(|number| f64::from_le_bytes(*number).is_finite())
        }
        Value::Numbers(_, bytes) => {
            bytes.as_chunks().0.iter().all(|number| f32::from_le_bytes(*number).is_finite())
        }
        _ => true,
    }
}
