//! What players hold in each tick. An input is a row of *fields*, and only their changes are sent and stored.

mod change;
mod schema;

use std::rc::Rc;

pub(crate) use change::Change;
pub(crate) use schema::{Fields, InputSchema};

use crate::value::Value;

/// Every slot's input in one tick.
#[derive(Clone)]
pub(crate) struct Inputs {
    pub schema: Rc<InputSchema>,
    slots: Vec<Fields>,
    /// The same as the rules read it.
    values: Value,
}

impl Default for Inputs {
    fn default() -> Self {
        Self::new(Rc::default(), 0)
    }
}

impl Inputs {
    pub fn new(schema: Rc<InputSchema>, slots: usize) -> Self {
        let mut inputs = Self { schema, slots: Vec::new(), values: Value::array([]) };
        inputs.resize(slots);
        inputs
    }

    pub fn values(&self) -> &Value {
        &self.values
    }

    pub fn fields(&self, slot: usize) -> &Fields {
        &self.slots[slot]
    }

    /// How many ticks lie between what that slot saw and the tick that its input is for.
    pub fn lag_ticks(&self, slot: usize) -> f64 {
        self.slots.get(slot).map_or(0.0, |fields| InputSchema::lag_ticks(fields))
    }

    pub fn resize(&mut self, slots: usize) {
        self.slots.resize(slots, self.schema.resting());
        self.values = Value::array(self.slots.iter().map(|fields| self.schema.value_of(fields)));
    }

    /// Each change must fit the schema. One for a slot that doesn't exist is dropped.
    pub fn apply(&mut self, changes: impl Iterator<Item = Change>) {
        let mut values = self.values.as_array().unwrap_or_default().to_vec();
        for Change { slot, field, value, .. } in changes {
            if let Some(fields) = self.slots.get_mut(slot) {
                fields[field] = value;
                values[slot] = self.schema.value_of(fields);
            }
        }
        self.values = Value::array(values);
    }

    /// `None` while all rest.
    pub fn to_value(&self) -> Option<Value> {
        let resting = self.schema.resting();
        let is_used = self.slots.iter().any(|fields| *fields != resting);
        is_used.then(|| Value::array(self.slots.iter().map(|fields| Value::array(fields.clone()))))
    }

    /// Takes what [`to_value`](Self::to_value) gave.
    pub fn restore(&mut self, stored: &[Value]) -> Option<()> {
        let slots = self.slots.len();
        let fields = |stored: &Value| Some(stored.as_array()?.to_vec()).filter(|it| self.schema.fits_all(it));
        self.slots = stored.iter().map(fields).collect::<Option<_>>()?;
        self.resize(slots);
        Some(())
    }
}
