//! Places inside a value: where two values differ, what is there, and how a script would name it.

use std::collections::BTreeMap;

use deltaplan_protocol::value::Layout;

use super::tree::Value;

/// The path to the first difference, such as `["board"][4]`, and what each side has there.
pub fn first_difference(one: &Value, other: &Value) -> Option<(String, [String; 2])> {
    let here = || Some((String::new(), [one.to_string(), other.to_string()]));
    match (one, other) {
        _ if one == other => None,
        (Value::Container(one), Value::Container(other)) if one.shape() == other.shape() => {
            let (stride, sides) = (one.shape().stride(), [one.items(), other.items()]);
            let Some(at) =
                (0..sides[0].len().max(sides[1].len())).find(|at| sides[0].get(*at) != sides[1].get(*at))
            else {
                return here();
            };
            let step = match sides.iter().find_map(|items| items.get(at - at % 2)) {
                Some(key) if stride == 2 => format!("[{key}]"),
                _ => format!("[{at}]"),
            };
            let is_key = stride == 2 && at % 2 == 0;
            match sides.map(|items| items.get(at)) {
                [Some(one), Some(other)] if !is_key => {
                    first_difference(one, other).map(|(path, sides)| (step + &path, sides))
                }
                items => {
                    let shown =
                        |item: &Value| if is_key { format!("the key {item}") } else { item.to_string() };
                    Some((step, items.map(|item| item.map_or("nothing".to_owned(), shown))))
                }
            }
        }
        (Value::Numbers(kind, one), Value::Numbers(other_kind, other))
            if kind == other_kind
                && let Layout::Packed(size) = kind.layout() =>
        {
            let at = one.iter().zip(other.iter()).take_while(|(one, other)| one == other).count() / size;
            here().map(|(_, sides)| (format!("[{at}]"), sides))
        }
        _ => here(),
    }
}

/// Calls `found` with the keys and indexes that lead to each part which has changed, come or gone. An Array whose length
/// has changed is one part.
pub(crate) fn changed_paths(
    old: &Value,
    new: &Value,
    path: &mut Vec<Value>,
    found: &mut impl FnMut(&[Value]),
) {
    let mut visit = |key: &Value, old: Option<&Value>, new: Option<&Value>| {
        if old != new {
            path.push(key.clone());
            match old.zip(new) {
                Some((old, new)) => changed_paths(old, new, path, found),
                None => found(path),
            }
            path.pop();
        }
    };
    match (old.as_array(), new.as_array()) {
        _ if old == new => {}
        (Some(old), Some(new)) if old.len() == new.len() => {
            let items = old.iter().zip(new).zip(0..);
            items.for_each(|((old, new), index)| visit(&Value::Int(index), Some(old), Some(new)));
        }
        _ if old.is_dictionary() && new.is_dictionary() => {
            let shared = old.entries().zip(new.entries()).take_while(|(old, new)| old.0 == new.0);
            let shared = shared.inspect(|(old, new)| visit(old.0, Some(old.1), Some(new.1))).count();
            let mut rest: BTreeMap<_, _> = old.entries().skip(shared).map(|it| (it.0.hash(), it)).collect();
            for (key, value) in new.entries().skip(shared) {
                visit(key, rest.remove(&key.hash()).map(|(_, old)| old), Some(value));
            }
            rest.into_values().for_each(|(key, old)| visit(key, Some(old), None));
        }
        _ => found(path),
    }
}

pub(crate) fn at<'a>(value: &'a Value, path: &[Value]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| Some(&value.as_container()?.items()[place_of(value, key)?]))
}

/// The value with `part` at that path. `None` if there is no such place.
pub(crate) fn replaced(value: &Value, path: &[Value], part: Value) -> Option<Value> {
    let Some((key, rest)) = path.split_first() else { return Some(part) };
    let (container, place) = (value.as_container()?, place_of(value, key)?);
    let mut items = container.items().to_vec();
    items[place] = replaced(&items[place], rest, part)?;
    Some(Value::container(container.shape(), items))
}

pub(crate) fn path_text(path: &[Value]) -> String {
    path.iter().map(|key| format!("[{key}]")).collect()
}

/// The place among a container's items.
fn place_of(container: &Value, key: &Value) -> Option<usize> {
    match container.as_array() {
        Some(items) => usize::try_from(key.as_int()?).ok().filter(|index| *index < items.len()),
        None => container.entries().position(|(own, _)| own == key).map(|index| 2 * index + 1),
    }
}
