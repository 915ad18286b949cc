//! Changes of input, as packets and journals hold them.

use std::collections::BTreeMap;

use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::value::Reader;
use prost::encoding::encode_varint;

use super::schema::InputSchema;
use crate::value::{Value, read_patch, write_patch};

/// It is twice what the longest record of an authority can have.
const MAX_CHANGES: usize = 1 << 16;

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

    /// The changes must be in the order of their ticks, and none before `first_tick`.
    pub fn encode<'a>(
        first_tick: u64,
        changes: impl Iterator<Item = &'a Self>,
        schema: &InputSchema,
    ) -> Vec<u8> {
        let (resting, mut bytes, mut last_tick) = (schema.resting(), Vec::new(), first_tick);
        let mut last_values = BTreeMap::new();
        for Self { tick, slot, field, value } in changes {
            let ticks = tick - std::mem::replace(&mut last_tick, *tick);
            let place = ticks * MAX_MEMBERS as u64 + *slot as u64;
            encode_varint(place * resting.len() as u64 + *field as u64, &mut bytes);
            write_patch(
                &mut bytes,
                last_values.insert((slot, field), value).unwrap_or(&resting[*field]),
                value,
            );
        }
        bytes
    }

    /// `None` if they don't fit the schema, or are too many.
    pub fn decode(first_tick: u64, bytes: &[u8], schema: &InputSchema) -> Option<Vec<Self>> {
        let (resting, mut reader, mut tick) = (schema.resting(), Reader::new(bytes), first_tick);
        let (mut changes, mut last_values) = (Vec::new(), BTreeMap::new());
        while !reader.rest().is_empty() {
            let key = reader.varint().ok().filter(|_| changes.len() < MAX_CHANGES)?;
            let (place, field) = (key / resting.len() as u64, (key % resting.len() as u64) as usize);
            let slot = (place % MAX_MEMBERS as u64) as usize;
            tick = tick.checked_add(place / MAX_MEMBERS as u64)?;
            let value = last_values.entry((slot, field)).or_insert_with(|| resting[field].clone());
            *value = read_patch(value, &mut reader).ok().filter(|value| schema.fits(field, value))?;
            changes.push(Self { tick, slot, field, value: value.clone() });
        }
        Some(changes)
    }
}
