//! The fields of an input and their types, which the rules give as the input of a player who touches nothing.

use deltaplan_protocol::value::Layout;

use crate::rules::{convert, is_finite};
use crate::value::Value;

const MAX_FIELDS: usize = 32;
/// A lag counts in these parts of a tick.
const LAG_STEPS: f64 = 16.0;

/// The rules' fields, and last the lag: how far behind the tick the player's screen was.
pub(crate) type Fields = Vec<Value>;

#[derive(Debug, Default)]
pub(crate) struct InputSchema {
    /// Null for rules that take no input.
    resting: Value,
}

impl InputSchema {
    pub fn new(resting: &Value) -> Result<Self, String> {
        let has_fixed_size = |value: &Value| {
            let is_scalar = matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_));
            (is_scalar || matches!(value.kind().layout(), Layout::Fixed(_))) && is_finite(value)
        };
        let schema = Self { resting: resting.clone() };
        if schema.own_fields().count() > MAX_FIELDS {
            Err(format!("it may have {MAX_FIELDS} keys"))
        } else if let Some(other) = schema.own_fields().find(|value| !has_fixed_size(value)) {
            Err(format!("it must be a bool, a number or a vector, or a Dictionary of those, and has {other}"))
        } else {
            Ok(schema)
        }
    }

    /// The bytes of a change of every field.
    pub fn size(&self) -> usize {
        self.own_fields().map(|value| value.size() + 1).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.resting == Value::Nil
    }

    /// Empty if the rules take no input.
    pub fn to_bytes(&self) -> Vec<u8> {
        if self.is_empty() { Vec::new() } else { self.resting.to_bytes() }
    }

    pub fn resting(&self) -> Fields {
        self.own_fields().cloned().chain([Value::Int(0)]).collect()
    }

    /// Checks what a script gives. The keys that it leaves out are at rest, and so is the lag.
    pub fn fields_of(&self, given: &Value) -> Result<Fields, String> {
        let mut fields = self.resting();
        let checked = |value: &Value, resting: &Value| match convert(value, resting.kind())? {
            value if is_finite(&value) => Ok(value),
            _ => Err("a number is NAN or infinite".to_owned()),
        };
        if self.is_empty() {
            return Err("the rules take no input: their _info() has no \"input\"".to_owned());
        } else if !self.resting.is_dictionary() {
            fields[0] = checked(given, &self.resting)?;
        }
        for (key, value) in convert(given, self.resting.kind())?.entries() {
            let Some(field) = self.resting.entries().position(|(own, _)| own == key) else {
                let keys: Vec<_> = self.resting.entries().map(|(key, _)| key.to_string()).collect();
                return Err(format!("the key {key} is unknown; the keys are {}", keys.join(", ")));
            };
            fields[field] = checked(value, &fields[field]).map_err(|cause| format!("{key}: {cause}"))?;
        }
        Ok(fields)
    }

    /// The input as the rules read it.
    pub fn value_of(&self, fields: &[Value]) -> Value {
        match self.resting.as_container() {
            Some(container) => {
                let entries = self.resting.entries().zip(fields);
                let items = entries.flat_map(|((key, _), value)| [key.clone(), value.clone()]);
                Value::container(container.shape(), items.collect())
            }
            None if self.is_empty() => Value::Nil,
            None => fields[0].clone(),
        }
    }

    /// Whether a field can hold a value that has come from another game or from a file.
    pub fn fits(&self, field: usize, value: &Value) -> bool {
        let resting = self.own_fields().chain([&Value::Int(0)]).nth(field);
        resting.is_some_and(|resting| resting.kind() == value.kind()) && is_finite(value)
    }

    pub fn fits_all(&self, fields: &[Value]) -> bool {
        fields.len() == self.own_fields().count() + 1
            && fields.iter().enumerate().all(|(field, value)| self.fits(field, value))
    }

    pub fn lag_ticks(fields: &[Value]) -> f64 {
        fields.last().and_then(Value::as_int).unwrap_or(0) as f64 / LAG_STEPS
    }

    pub fn lag_field(ticks: f64) -> Value {
        Value::Int((ticks * LAG_STEPS).round() as i64)
    }

    fn own_fields(&self) -> impl Iterator<Item = &Value> {
        let single = Some(&self.resting).filter(|it| !it.is_dictionary() && !self.is_empty());
        self.resting.entries().map(|(_, value)| value).chain(single)
    }
}
