//! Reads values and patches, which may come from anyone. `docs/match-protocol.md` gives the layout.

use deltaplan_protocol::value::{Kind, Layout, MAX_DEPTH, Reader, Token, ValueError};
use thiserror::Error;

use super::tree::{MAX_STATE_BYTES, Shape, Value};

/// Stands in place of a value's kind, and says that steps follow which edit the old value.
pub(super) const EDIT: u8 = 0xff;

/// A step is the varint `count * 4 + step`. A count of 0 ends the steps, and keeps all that is left.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Keep,
    Skip,
    Insert,
    Patch,
}

/// A checkpoint wraps a state and the arguments of timers.
const MAX_LEVELS: usize = MAX_DEPTH + 4;

#[derive(Clone, Copy, Debug, Error, PartialEq)]
pub enum PatchError {
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error("the patch is for another value")]
    Misfit,
    #[error("the value takes over {MAX_STATE_BYTES} bytes")]
    TooLarge,
}

type Read<T> = Result<T, PatchError>;

/// Reads what `Value::to_bytes` wrote. Empty input reads as null.
pub fn decode(bytes: &[u8]) -> Read<Value> {
    apply(&Value::Nil, bytes)
}

/// Applies a patch that `diff` made for `old`.
pub fn apply(old: &Value, patch: &[u8]) -> Read<Value> {
    let mut draft = Draft::Whole(old.clone());
    draft.apply(patch)?;
    draft.finish()
}

/// Reads one patch of several in a row.
pub(crate) fn read_patch(old: &Value, reader: &mut Reader) -> Read<Value> {
    let mut draft = Draft::Whole(old.clone());
    draft.patch(reader, 0)?;
    draft.finish()
}

/// A value that is patched in place. It is hashed only at the end, so the cost of a patch depends on its own size.
pub enum Draft {
    Whole(Value),
    Items(Shape, Vec<Draft>),
    Packed(Kind, Vec<u8>),
}

impl Draft {
    pub fn apply(&mut self, patch: &[u8]) -> Read<()> {
        if patch.is_empty() {
            return Ok(());
        } else if patch.len() > 2 * MAX_STATE_BYTES {
            return Err(PatchError::TooLarge);
        }
        let mut reader = Reader::new(patch);
        self.patch(&mut reader, 0)?;
        if reader.rest().is_empty() { Ok(()) } else { Err(ValueError::Trailing.into()) }
    }

    pub fn finish(self) -> Read<Value> {
        let value = self.into_value()?;
        if value.size() > MAX_STATE_BYTES { Err(PatchError::TooLarge) } else { Ok(value) }
    }

    fn patch(&mut self, reader: &mut Reader, depth: usize) -> Read<()> {
        if reader.rest().first() != Some(&EDIT) {
            return value(reader, depth).map(|new| *self = Self::Whole(new));
        }
        reader.take(1)?;
        match self {
            Self::Whole(Value::Container(old)) => {
                *self = Self::Items(old.shape(), old.items().iter().cloned().map(Self::Whole).collect());
            }
            Self::Whole(Value::Numbers(kind, old)) => *self = Self::Packed(*kind, old.to_vec()),
            _ => {}
        }
        match self {
            Self::Items(shape, items) => edit(
                items,
                shape.stride(),
                reader,
                |reader, entry| entry[entry.len() - 1].patch(reader, depth + 1),
                |reader| value(reader, depth + 1).map(Self::Whole),
            ),
            Self::Packed(kind, bytes) if let Layout::Packed(size) = kind.layout() => edit(
                bytes,
                size,
                reader,
                |reader, item| Ok(reader.take(size).map(|new| item.copy_from_slice(new))?),
                |reader| Ok(reader.take(1)?[0]),
            ),
            Self::Packed(_, bytes) => bytes.chunks_mut(8).try_for_each(|bytes| edit_bytes(bytes, reader)),
            _ => Err(PatchError::Misfit),
        }
    }

    fn into_value(self) -> Read<Value> {
        match self {
            Self::Whole(value) => Ok(value),
            Self::Packed(kind, bytes) => Ok(Value::Numbers(kind, bytes.into())),
            Self::Items(shape, items) => {
                checked(shape, items.into_iter().map(Self::into_value).collect::<Read<_>>()?)
            }
        }
    }
}

/// A byte has a bit for each of these that changes, and the new ones follow it.
fn edit_bytes(bytes: &mut [u8], reader: &mut Reader) -> Read<()> {
    let mask = reader.take(1)?[0];
    for (_, byte) in bytes.iter_mut().enumerate().filter(|(index, _)| mask >> index & 1 != 0) {
        *byte = reader.take(1)?[0];
    }
    Ok(())
}

/// Follows the steps over entries of `stride` items. `patch` changes an entry, and `read` gives one new item.
fn edit<T>(
    list: &mut Vec<T>,
    stride: usize,
    reader: &mut Reader,
    mut patch: impl FnMut(&mut Reader, &mut [T]) -> Read<()>,
    mut read: impl FnMut(&mut Reader) -> Read<T>,
) -> Read<()> {
    // The first step that shifts items takes all the rest out, so that none is moved more than twice.
    let (mut at, mut rest) = (0usize, None::<std::vec::IntoIter<T>>);
    loop {
        let word = reader.varint()?;
        let step = [Step::Keep, Step::Skip, Step::Insert, Step::Patch][(word % 4) as usize];
        let items = usize::try_from(word / 4).ok().and_then(|count| count.checked_mul(stride));
        let items = items.ok_or(PatchError::Misfit)?;
        if items == 0 {
            list.extend(rest.into_iter().flatten());
            return Ok(());
        } else if let Step::Skip | Step::Insert = step {
            let rest = rest.get_or_insert_with(|| list.split_off(at).into_iter());
            if step == Step::Skip {
                rest.nth(items - 1).ok_or(PatchError::Misfit)?;
            } else {
                (0..items).try_for_each(|_| read(reader).map(|item| list.push(item)))?;
            }
            at = list.len();
            continue;
        }
        if let Some(rest) = &mut rest {
            list.extend(rest.take(items));
        }
        let passed = list[at..].get_mut(..items).ok_or(PatchError::Misfit)?;
        if step == Step::Patch {
            passed.chunks_mut(stride).try_for_each(|entry| patch(reader, entry))?;
        }
        at += items;
    }
}

fn value(reader: &mut Reader, depth: usize) -> Read<Value> {
    let (shape, len) = match reader.token()? {
        Token::Nil => return Ok(Value::Nil),
        Token::Bool(flag) => return Ok(Value::Bool(flag)),
        Token::Int(number) => return Ok(Value::Int(number)),
        Token::Float(number) => return Ok(Value::float(number)),
        Token::Text(Kind::StringName, text) => return Ok(Value::text(text)),
        Token::Text(kind, text) => return Ok(Value::Text(kind, text.into())),
        Token::Numbers(kind, numbers) => return Ok(Value::Numbers(kind, numbers.into())),
        _ if depth >= MAX_LEVELS => return Err(ValueError::TooDeep.into()),
        Token::Strings(len) => (Shape::Strings, len),
        Token::Array { len, element } => (Shape::Array(element), len),
        Token::Dictionary { len, key, value } => (Shape::Dictionary(key, value), len),
    };
    let items = (0..len * shape.stride()).map(|_| value(reader, depth + 1));
    checked(shape, items.collect::<Read<_>>()?)
}

fn checked(shape: Shape, items: Vec<Value>) -> Read<Value> {
    if items.iter().enumerate().all(|(index, item)| item.fits(shape.kind_at(index))) {
        Ok(Value::container(shape, items))
    } else {
        Err(ValueError::WrongItem.into())
    }
}
