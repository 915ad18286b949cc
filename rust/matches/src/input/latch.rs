//! Turns any number of changes into one input for each tick.

use crate::rules::input::Fields;
use crate::value::Value;

/// A bool catches up on this many changes, which are two taps.
const MAX_FLIPS: u8 = 4;

/// The newest value of each field wins. But a field that has changed and changed back since the last tick shows that
/// change for one tick, so no press is too short.
#[derive(Default)]
pub(super) struct Latch {
    newest: Fields,
    /// What the last tick got.
    taken: Fields,
    /// Each field's last value since then that differed from it, or else the same.
    passing: Fields,
    /// For each bool: how many of its changes no tick has shown.
    flips: Vec<u8>,
}

impl Latch {
    pub fn new(resting: Fields) -> Self {
        Self {
            flips: vec![0; resting.len()],
            newest: resting.clone(),
            taken: resting.clone(),
            passing: resting,
        }
    }

    pub fn newest(&self) -> &Fields {
        &self.newest
    }

    pub fn taken(&self) -> &Fields {
        &self.taken
    }

    pub fn set(&mut self, field: usize, value: Value) {
        if matches!(value, Value::Bool(_)) && value != self.newest[field] {
            let flips = &mut self.flips[field];
            *flips = if *flips == MAX_FLIPS { MAX_FLIPS - 1 } else { *flips + 1 };
        } else if value != self.taken[field] {
            self.passing[field] = value.clone();
        }
        self.newest[field] = value;
    }

    /// What the next tick would get.
    pub fn peek(&self) -> Fields {
        let next = |field: usize| match &self.taken[field] {
            Value::Bool(was_held) => Value::Bool(was_held ^ (self.flips[field] > 0)),
            taken if *taken == self.newest[field] => self.passing[field].clone(),
            _ => self.newest[field].clone(),
        };
        (0..self.taken.len()).map(next).collect()
    }

    pub fn take(&mut self) -> &Fields {
        self.taken = self.peek();
        self.passing = self.taken.clone();
        self.flips.iter_mut().for_each(|flips| *flips = flips.saturating_sub(1));
        &self.taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_two_taps_gets_a_tick_and_a_flood_is_over_within_four() {
        for (changes, expected) in [(2, "10000"), (4, "10100"), (100, "10100"), (101, "10111")] {
            let mut latch = Latch::new(vec![Value::Bool(false)]);
            (0..changes).for_each(|change| latch.set(0, Value::Bool(change % 2 == 0)));
            let ticks = (0..5).map(|_| if latch.take()[0] == Value::Bool(true) { '1' } else { '0' });
            assert_eq!(String::from_iter(ticks), expected);
        }
    }
}
