//! Reads values and patches, which may come from anyone. `docs/match-protocol.md` gives the layout.

use deltaplan_protocol::value::{Kind, Layout, MAX_DEPTH, Reader, Token, ValueError};
use thiserror::Error;

use super::tree::{MAX_STATE_BYTES, Shape, Value};

/// In place of a value's kind: steps follow that edit the old value.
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

/// The value that `Value::to_bytes` wrote. No bytes at all are null.
pub fn decode(bytes: &[u8]) -> Read<Value> {
    apply(&Value::Nil, bytes)
}

/// `old` with a patch that `diff` made for it.
pub fn apply(old: &Value, patch: &[u8]) -> Read<Value> {
    if patch.is_empty() {
        return Ok(old.clone());
    } else if patch.len() > 2 * MAX_STATE_BYTES {
        return Err(PatchError::TooLarge);
    }
    let mut reader = Reader::new(patch);
    let new = patched(old, &mut reader, 0)?;
    match reader.rest() {
        [] if new.size() > MAX_STATE_BYTES => Err(PatchError::TooLarge),
        [] => Ok(new),
        _ => Err(ValueError::Trailing.into()),
    }
}

fn patched(old: &Value, reader: &mut Reader, depth: usize) -> Read<Value> {
    if reader.rest().first() != Some(&EDIT) {
        return value(reader, depth);
    }
    reader.take(1)?;
    match (old, old.kind().layout()) {
        (Value::Container(old), _) => {
            let items = edited(old.items(), old.shape().stride(), reader, |reader, old, items| {
                match old {
                    Some([key, old]) => items.extend([key.clone(), patched(old, reader, depth + 1)?]),
                    Some(element) => items.push(patched(&element[0], reader, depth + 1)?),
                    None => items.push(value(reader, depth + 1)?),
                }
                Ok(())
            })?;
            checked(old.shape(), items)
        }
        (Value::Numbers(kind, old), Layout::Packed(item_size)) => {
            let bytes = edited(old, item_size, reader, |reader, old, bytes| {
                bytes.extend_from_slice(reader.take(old.map_or(1, <[u8]>::len))?);
                Ok(())
            })?;
            Ok(Value::Numbers(*kind, bytes.into()))
        }
        _ => Err(PatchError::Misfit),
    }
}

/// Follows the steps over entries of `stride` items. `read` gets an old entry to patch, or none to add one item.
fn edited<T: Clone>(
    mut old: &[T],
    stride: usize,
    reader: &mut Reader,
    mut read: impl FnMut(&mut Reader, Option<&[T]>, &mut Vec<T>) -> Read<()>,
) -> Read<Vec<T>> {
    let mut new = Vec::with_capacity(old.len());
    loop {
        let word = reader.varint()?;
        let step = [Step::Keep, Step::Skip, Step::Insert, Step::Patch][(word % 4) as usize];
        let items = usize::try_from(word / 4).ok().and_then(|count| count.checked_mul(stride));
        let items = items.ok_or(PatchError::Misfit)?;
        if items == 0 {
            new.extend_from_slice(old);
            return Ok(new);
        } else if step == Step::Insert {
            (0..items).try_for_each(|_| read(reader, None, &mut new))?;
            continue;
        }
        let passed = old.split_off(..items).ok_or(PatchError::Misfit)?;
        match step {
            Step::Keep => new.extend_from_slice(passed),
            Step::Patch => passed.chunks(stride).try_for_each(|entry| read(reader, Some(entry), &mut new))?,
            _ => {}
        }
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
