//! A match's tree as a script's value.

use std::collections::HashMap;

use deltaplan_core::matches::value::{Container, Shape, Value};
use deltaplan_protocol::value::Kind;
use godot::prelude::*;

use super::value::{from_numbers, new_array, new_dictionary, variant_of};

/// A new value that a script may change.
pub fn variant_of_tree(value: &Value) -> Variant {
    match value {
        Value::Int(number) => number.to_variant(),
        Value::Float(number) => number.to_variant(),
        Value::Numbers(kind, bytes) => from_numbers(*kind, bytes),
        other => variant_of(&other.to_bytes()),
    }
}

/// A read-only value that follows a tree. An update builds anew only what has changed, and leaves the old value as it
/// was, so a script may keep any version.
#[derive(Default)]
pub struct Mirror {
    value: Value,
    variant: Variant,
    /// As the container's items.
    items: Vec<Mirror>,
}

impl Mirror {
    /// For a value that is shown once.
    pub fn read_only(value: &Value) -> Variant {
        let mut mirror = Self::default();
        mirror.update(value);
        mirror.variant
    }

    pub fn variant(&self) -> &Variant {
        &self.variant
    }

    /// Returns whether anything has changed.
    pub fn update(&mut self, value: &Value) -> bool {
        if self.value == *value {
            return false;
        }
        match value.as_container().filter(|new| new.shape() != Shape::Strings) {
            Some(new) if self.has_keys_of(new) => self.edit(new),
            Some(new) => self.rebuild(new),
            None => (self.variant, self.items) = (variant_of_tree(value), Vec::new()),
        }
        self.value = value.clone();
        true
    }

    fn has_keys_of(&self, new: &Container) -> bool {
        self.value.as_container().is_some_and(|old| {
            let keys = |it| Container::items(it).iter().step_by(2);
            (old.shape(), old.items().len()) == (new.shape(), new.items().len())
                && (new.shape().stride() == 1 || keys(old).eq(keys(new)))
        })
    }

    fn edit(&mut self, new: &Container) {
        if new.shape() != Shape::Dictionary(Kind::Nil, Kind::Nil) {
            self.items.iter_mut().zip(new.items()).for_each(|(item, value)| _ = item.update(value));
            return self.assemble(new.shape());
        }
        // A copy of the table is cheaper than hashing each key into a new one.
        let mut copy = self.variant.to::<VarDictionary>().duplicate_shallow();
        for ([key, item], [_, value]) in
            self.items.as_chunks_mut().0.iter_mut().zip(new.items().as_chunks().0)
        {
            if item.update(value) {
                copy.set(&key.variant, &item.variant);
            }
        }
        self.variant = copy.into_read_only().to_variant();
    }

    /// An entry that is still there keeps its mirror: in a Dictionary by its key, and in an Array by its content.
    fn rebuild(&mut self, new: &Container) {
        let (stride, mut old) = (new.shape().stride(), std::mem::take(&mut self.items));
        let places = old
            .chunks_exact(stride)
            .enumerate()
            .map(|(index, entry)| (entry[0].value.hash(), index * stride));
        let mut places: HashMap<_, _> = places.collect();
        for entry in new.items().chunks_exact(stride) {
            let place = if places.is_empty() { None } else { places.remove(&entry[0].hash()) };
            for (offset, value) in entry.iter().enumerate() {
                let mut item =
                    place.map(|place| std::mem::take(&mut old[place + offset])).unwrap_or_default();
                item.update(value);
                self.items.push(item);
            }
        }
        self.assemble(new.shape());
    }

    fn assemble(&mut self, shape: Shape) {
        self.variant = if let Shape::Dictionary(key, value) = shape {
            let mut dictionary = new_dictionary(key, value);
            self.items
                .as_chunks()
                .0
                .iter()
                .for_each(|[key, value]| dictionary.set(&key.variant, &value.variant));
            dictionary.into_read_only().to_variant()
        } else {
            let mut array = new_array(shape.kind_at(0));
            self.items.iter().for_each(|item| array.push(&item.variant));
            array.into_read_only().to_variant()
        };
    }
}
