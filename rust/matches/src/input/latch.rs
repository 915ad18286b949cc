//! Turns any number of changes into one input for each tick.

use super::schema::Fields;
use crate::value::Value;

/// The newest value of each field wins. But a field that has changed and changed back since the last tick shows that
/// change for one tick, so no press is too short.
#[derive(Default)]
pub(super) struct Latch {
    newest: Fields,
    /// What the last tick got.
    taken: Fields,
    /// Each field's last value since then that differed from it, or else the same.
    passing: Fields,
}

impl Latch {
    pub fn new(resting: Fields) -> Self {
        Self { newest: resting.clone(), taken: resting.clone(), passing: resting }
    }

    pub fn newest(&self) -> &Fields {
        &self.newest
    }

    pub fn taken(&self) -> &Fields {
        &self.taken
    }

    pub fn set(&mut self, field: usize, value: Value) {
        if value != self.taken[field] {
            self.passing[field] = value.clone();
        }
        self.newest[field] = value;
    }

    /// What the next tick would get.
    pub fn peek(&self) -> Fields {
        let field = |((newest, taken), passing)| Value::clone(if newest == taken { passing } else { newest });
        self.newest.iter().zip(&self.taken).zip(&self.passing).map(field).collect()
    }

    pub fn take(&mut self) -> &Fields {
        self.taken = self.peek();
        self.passing = self.taken.clone();
        &self.taken
    }
}
