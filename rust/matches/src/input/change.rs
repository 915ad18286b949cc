//! Changes of input, as packets and journals hold them.

use deltaplan_protocol::MAX_MEMBERS;

use super::schema::{InputSchema, MAX_FIELDS};
use crate::value::{Value, decode};

const FIELDS: i64 = MAX_FIELDS as i64 + 1;
const PER_TICK: i64 = FIELDS * MAX_MEMBERS as i64;

/// From that tick on, the slot's field has this value.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub tick: u64,
    pub slot: usize,
    pub field: usize,
    pub value: Value,
}

impl Change {
    pub fn between<'a>(
        tick: u64,
        slot: usize,
        old: &'a [Value],
        new: &'a [Value],
    ) -> impl Iterator<Item = Self> {
        let changed = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
        changed.map(move |(field, (_, value))| Self { tick, slot, field, value: value.clone() })
    }

    /// Ticks are counted from `base`, so that they take a byte or two.
    pub fn encode<'a>(base: u64, changes: impl Iterator<Item = &'a Self>) -> Vec<u8> {
        let mut items = Vec::new();
        for Self { tick, slot, field, value } in changes {
            let key = (*tick as i64 - base as i64) * PER_TICK + *slot as i64 * FIELDS + *field as i64;
            items.extend([Value::Int(key), value.clone()]);
        }
        if items.is_empty() { Vec::new() } else { Value::array(items).to_bytes() }
    }

    /// `None` unless they are in the order of their ticks, and fit the schema.
    pub fn decode(base: u64, bytes: &[u8], schema: &InputSchema) -> Option<Vec<Self>> {
        let list = if bytes.is_empty() { Value::array([]) } else { decode(bytes).ok()? };
        let change = |[key, value]: &[Value; 2]| {
            let key = key.as_int()?;
            let (tick, rest) = (base.checked_add_signed(key.div_euclid(PER_TICK))?, key.rem_euclid(PER_TICK));
            let (slot, field) = ((rest / FIELDS) as usize, (rest % FIELDS) as usize);
            schema.fits(field, value).then(|| Self { tick, slot, field, value: value.clone() })
        };
        let changes = list.as_array()?.as_chunks().0.iter().map(change).collect::<Option<Vec<_>>>()?;
        changes.is_sorted_by_key(|change| change.tick).then_some(changes)
    }
}
