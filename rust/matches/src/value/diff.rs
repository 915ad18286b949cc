//! Writes the patch that turns one value into another.

use std::collections::HashMap;

use deltaplan_protocol::value::Layout;
use prost::encoding::encode_varint;

use super::patch::{EDIT, Step};
use super::tree::Value;

/// The patch is empty if the two are equal, and never longer than `new` itself.
pub fn diff(old: &Value, new: &Value) -> Vec<u8> {
    let mut patch = Vec::new();
    if old != new {
        write_patch(&mut patch, old, new);
    }
    patch
}

/// Appends a patch that is never empty, and shows where it ends.
pub(crate) fn write_patch(patch: &mut Vec<u8>, old: &Value, new: &Value) {
    let start = patch.len();
    let whole_size = match (old, new) {
        (Value::Container(old), Value::Container(it)) if old.shape() == it.shape() => {
            let mut steps = Steps::begin(patch);
            if it.shape().stride() == 2 {
                edit_dictionary(&mut steps, old.items(), it.items());
            } else {
                let (old, new) = (old.items(), it.items());
                let change = |patch: &mut _, at: usize| write_patch(patch, &old[at], &new[at]);
                let insert = |patch: &mut _, at: usize| new[at].write(patch);
                edit_list(
                    &mut steps,
                    [old.len(), new.len()],
                    |from, to| old[from] == new[to],
                    change,
                    insert,
                );
            }
            steps.end();
            new.size()
        }
        (Value::Numbers(kind, old), Value::Numbers(new_kind, new))
            if kind == new_kind
                && let Layout::Packed(size) = kind.layout() =>
        {
            let (mut steps, item) = (Steps::begin(patch), |at: usize| at * size..(at + 1) * size);
            let copy = |patch: &mut Vec<u8>, at| patch.extend_from_slice(&new[item(at)]);
            let is_same = |from, to| old[item(from)] == new[item(to)];
            edit_list(&mut steps, [old.len() / size, new.len() / size], is_same, copy, copy);
            steps.end();
            new.len()
        }
        (Value::Numbers(kind, old), Value::Numbers(new_kind, new)) if kind == new_kind => {
            patch.push(EDIT);
            old.chunks(8).zip(new.chunks(8)).for_each(|(old, new)| edit_bytes(patch, old, new));
            new.len()
        }
        _ => 0,
    };
    if patch.len() - start >= whole_size {
        patch.truncate(start);
        new.write(patch);
    }
}

/// A vector that moves keeps the high bytes of its numbers, and a round one the low bytes too.
fn edit_bytes(patch: &mut Vec<u8>, old: &[u8], new: &[u8]) {
    let changed = || old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
    patch.push(changed().map(|(index, _)| 1 << index).sum());
    patch.extend(changed().map(|(_, (_, new))| new));
}

/// Keeps a common tail, so that an item which is added or removed anywhere costs only itself. The rest is paired by
/// position.
fn edit_list(
    steps: &mut Steps,
    [old_len, new_len]: [usize; 2],
    is_same: impl Fn(usize, usize) -> bool,
    change: impl Fn(&mut Vec<u8>, usize),
    insert: impl Fn(&mut Vec<u8>, usize),
) {
    let tail = (1..=old_len.min(new_len)).take_while(|back| is_same(old_len - back, new_len - back)).count();
    let (old_len, new_len) = (old_len - tail, new_len - tail);
    for at in 0..old_len.max(new_len) {
        if at >= new_len {
            steps.add(Step::Skip);
        } else if at >= old_len {
            insert(steps.add(Step::Insert), at);
        } else if is_same(at, at) {
            steps.add(Step::Keep);
        } else {
            change(steps.add(Step::Patch), at);
        }
    }
}

/// An entry that has moved is removed and inserted, because the order of keys is part of a value.
fn edit_dictionary(steps: &mut Steps, old: &[Value], new: &[Value]) {
    let (old, mut next) = (old.as_chunks::<2>().0, 0);
    let mut places: Option<HashMap<u64, usize>> = None;
    for [key, value] in new.as_chunks::<2>().0 {
        let found = match old.get(next) {
            Some([old_key, _]) if old_key == key => Some(next),
            None => None,
            Some(_) => {
                let all = || old.iter().enumerate().map(|(at, [key, _])| (key.hash(), at)).collect();
                let place = places.get_or_insert_with(all).get(&key.hash()).copied();
                place.filter(|at| *at > next && old[*at][0] == *key)
            }
        };
        let Some(at) = found else {
            let patch = steps.add(Step::Insert);
            key.write(patch);
            value.write(patch);
            continue;
        };
        (next..at).for_each(|_| _ = steps.add(Step::Skip));
        next = at + 1;
        if old[at][1] == *value {
            steps.add(Step::Keep);
        } else {
            write_patch(steps.add(Step::Patch), &old[at][1], value);
        }
    }
    (next..old.len()).for_each(|_| _ = steps.add(Step::Skip));
}

/// Joins equal steps into runs.
struct Steps<'a> {
    patch: &'a mut Vec<u8>,
    /// The open run: its step, its count, and where a byte is reserved for its varint.
    run: Option<(Step, u64, usize)>,
}

impl<'a> Steps<'a> {
    fn begin(patch: &'a mut Vec<u8>) -> Self {
        patch.push(EDIT);
        Self { patch, run: None }
    }

    /// Returns the buffer to which the step's data must be appended.
    fn add(&mut self, step: Step) -> &mut Vec<u8> {
        match &mut self.run {
            Some((open, count, _)) if *open == step => *count += 1,
            _ => {
                self.close_run();
                self.run = Some((step, 1, self.patch.len()));
                self.patch.push(0);
            }
        }
        self.patch
    }

    fn end(mut self) {
        // A last run that only keeps needs no count: its reserved byte is the end.
        if !matches!(self.run, Some((Step::Keep, ..))) {
            self.close_run();
            self.patch.push(0);
        }
    }

    fn close_run(&mut self) {
        let Some((step, count, at)) = self.run.take() else { return };
        match count * 4 + step as u64 {
            word @ ..0x80 => self.patch[at] = word as u8,
            word => {
                let mut varint = Vec::new();
                encode_varint(word, &mut varint);
                self.patch.splice(at..=at, varint);
            }
        }
    }
}
