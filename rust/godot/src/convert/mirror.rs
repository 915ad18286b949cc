//! A match's tree as a script's value.

use std::collections::{HashMap, VecDeque};

use deltaplan_matches::value::{Container, Shape, Value};
use godot::prelude::*;

use super::value::variant_of;
use crate::ffi::{Inspector, from_numbers, new_array, new_dictionary};

/// Earlier versions of a Dictionary that wait to be used again. A game keeps the views of the last second.
const MAX_SPARES: usize = 40;

/// A new value that a script may change.
pub fn variant_of_tree(value: &Value) -> Variant {
    match value {
        Value::Bool(flag) => flag.to_variant(),
        Value::Int(number) => number.to_variant(),
        Value::Float(number) => number.to_variant(),
        Value::Numbers(kind, bytes) => from_numbers(*kind, bytes),
        Value::Container(container) if container.shape() != Shape::Strings => {
            build(value, &mut HashMap::new())
        }
        other => variant_of(&other.to_bytes()),
    }
}

/// Changes a script's own value, which equals `old`, until it equals `new`. That costs only what differs.
pub fn overwrite(variant: &mut Variant, old: &Value, new: &Value) {
    let [old_container, new_container] =
        [old, new].map(|it| it.as_container().filter(|it| it.shape() != Shape::Strings));
    let is_editable = |(old, new): &(&Container, &Container)| {
        have_same_keys(old, new) && !variant.call("is_read_only", &[]).booleanize()
    };
    let Some((old, new)) = old_container.zip(new_container).filter(is_editable) else {
        *variant = variant_of_tree(new);
        return;
    };
    let (inspector, stride) = (Inspector::get(), new.shape().stride());
    for at in
        (stride - 1..new.items().len()).step_by(stride).filter(|at| old.items()[*at] != new.items()[*at])
    {
        let key = if stride == 1 { (at as i64).to_variant() } else { variant_of_tree(&new.items()[at - 1]) };
        let mut item =
            if stride == 1 { variant.to::<AnyArray>().at(at) } else { inspector.entry(variant, &key) };
        overwrite(&mut item, &old.items()[at], &new.items()[at]);
        inspector.set(variant, &key, &item);
    }
}

/// Equal Strings share their memory, as a script's constants do.
fn build<'a>(value: &'a Value, texts: &mut HashMap<&'a str, Variant>) -> Variant {
    match (value.as_text(), value.as_container().filter(|it| it.shape() != Shape::Strings)) {
        (Some(text), _) => texts.entry(text).or_insert_with(|| variant_of_tree(value)).clone(),
        (_, Some(container)) => {
            let items: Vec<_> = container.items().iter().map(|item| build(item, texts)).collect();
            assemble(container.shape(), items.iter())
        }
        _ => variant_of_tree(value),
    }
}

fn assemble<'a>(shape: Shape, mut items: impl Iterator<Item = &'a Variant>) -> Variant {
    let Shape::Dictionary(key, value) = shape else {
        let mut array = new_array(shape.kind_at(0));
        items.for_each(|item| array.push(item));
        return array.to_variant();
    };
    let mut dictionary = new_dictionary(key, value).to_variant();
    while let Some((key, value)) = items.next().zip(items.next()) {
        Inspector::get().set(&mut dictionary, key, value);
    }
    dictionary
}

/// A read-only value that follows a tree. An update builds anew only what has changed, and leaves the old value as it
/// was, so a script may keep any version.
#[derive(Default)]
pub struct Mirror {
    value: Value,
    image: Image,
}

impl Mirror {
    /// For a value that is shown once.
    pub fn read_only(value: &Value) -> Variant {
        let mut mirror = Self::default();
        mirror.update(value);
        mirror.image.variant
    }

    pub fn variant(&self) -> &Variant {
        &self.image.variant
    }

    /// Returns whether anything has changed.
    pub fn update(&mut self, value: &Value) -> bool {
        self.image.update(&std::mem::replace(&mut self.value, value.clone()), value)
    }
}

/// The Variant of one value, with those of a container's items.
#[derive(Default)]
struct Image {
    variant: Variant,
    items: Vec<Image>,
    /// Earlier versions of a Dictionary with these keys, the oldest first, each with what it shows.
    #[allow(clippy::box_collection, reason = "most images have none, and are the smaller for it")]
    spares: Option<Box<VecDeque<(Variant, Value)>>>,
}

impl Image {
    #[inline]
    fn update(&mut self, old: &Value, new: &Value) -> bool {
        let differs = old != new;
        if differs {
            self.replace(old, new);
        }
        differs
    }

    fn replace(&mut self, old: &Value, new: &Value) {
        let [old_container, new_container] =
            [old, new].map(|it| it.as_container().filter(|it| it.shape() != Shape::Strings));
        match (old_container, new_container) {
            (Some(before), Some(after)) if have_same_keys(before, after) => {
                let variant =
                    self.reuse_spare(before, after).unwrap_or_else(|| self.edit_copy(before, after));
                let retired = std::mem::replace(&mut self.variant, variant);
                if old.is_dictionary() && Inspector::get().can_overwrite(before.shape().kind_at(1)) {
                    self.spares.get_or_insert_default().push_back((retired, old.clone()));
                }
            }
            (old, Some(new)) => self.rebuild(old.map_or(&[], Container::items), new),
            (_, None) => *self = Self { variant: variant_of_tree(new), ..Self::default() },
        }
    }

    /// Making a Dictionary and freeing another is most of what a view costs. So an old one that nobody refers to any
    /// more gets the new values.
    fn reuse_spare(&mut self, old: &Container, new: &Container) -> Option<Variant> {
        let (inspector, spares) = (Inspector::get(), self.spares.as_mut()?);
        // A script that keeps a view must not hold up the spares behind it.
        spares.drain(..spares.len().saturating_sub(MAX_SPARES));
        let (mut spare, shown) = spares.pop_front_if(|(spare, _)| inspector.sole_values(spare).is_some())?;
        let shown = shown.as_container()?.items();
        for (value, at) in inspector.sole_values(&mut spare)?.zip((1..).step_by(2)) {
            let is_stale = shown[at] != new.items()[at];
            // This may be the last other reference to one of the item's own spares.
            if is_stale {
                *value = Variant::nil();
            }
            self.items[at].update(&old.items()[at], &new.items()[at]);
            if is_stale {
                *value = self.items[at].variant.clone();
            }
        }
        Some(spare)
    }

    /// A copy of the old container is cheaper than a new one, whose keys would all be converted again.
    fn edit_copy(&mut self, old: &Container, new: &Container) -> Variant {
        let (inspector, stride) = (Inspector::get(), new.shape().stride());
        let mut copy = inspector.duplicate(&self.variant);
        for at in (stride - 1..self.items.len()).step_by(stride) {
            if self.items[at].update(&old.items()[at], &new.items()[at]) {
                let index = (stride == 1).then(|| (at as i64).to_variant());
                inspector.set(
                    &mut copy,
                    index.as_ref().unwrap_or_else(|| &self.items[at - 1].variant),
                    &self.items[at].variant,
                );
            }
        }
        inspector.make_read_only(&copy);
        copy
    }

    /// An entry that is still there keeps its image: in a Dictionary by its key, and in an Array by its content.
    fn rebuild(&mut self, old: &[Value], new: &Container) {
        self.spares = None;
        let (stride, mut images) = (new.shape().stride(), std::mem::take(&mut self.items));
        let places =
            old.chunks_exact(stride).enumerate().map(|(index, entry)| (entry[0].hash(), index * stride));
        let mut places: HashMap<_, _> = places.collect();
        for entry in new.items().chunks_exact(stride) {
            let place = if places.is_empty() { None } else { places.remove(&entry[0].hash()) };
            for (offset, value) in entry.iter().enumerate() {
                let known =
                    place.map(|place| (std::mem::take(&mut images[place + offset]), &old[place + offset]));
                let (mut image, old) = known.unwrap_or((Image::default(), &Value::Nil));
                image.update(old, value);
                self.items.push(image);
            }
        }
        self.variant = assemble(new.shape(), self.items.iter().map(|item| &item.variant));
        Inspector::get().make_read_only(&self.variant);
    }
}

fn have_same_keys(old: &Container, new: &Container) -> bool {
    let keys = |it| Container::items(it).iter().step_by(2);
    (old.shape(), old.items().len()) == (new.shape(), new.items().len())
        && (new.shape().stride() == 1 || keys(old).eq(keys(new)))
}
