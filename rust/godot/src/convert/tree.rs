//! A script's value as a match's tree.
//!
//! A script can change any part at any time, so each read looks at every part. It compares the part's own few bytes with
//! those that it saw last, and only what differs is converted and hashed. The rest is shared with the last tree.

use deltaplan_matches::value::{MAX_STATE_BYTES, Shape, Value};
use deltaplan_protocol::value::{Kind, Token};
use godot::prelude::*;

use super::walker::{Sink, Walked, Walker};
use crate::ffi::{Content, HeldText, Prefetcher};

/// An error names the faulty part by its path, which begins with `root`.
pub fn tree_of(value: &Variant, root: &str) -> Result<Value, String> {
    TreeReader::for_views().read(value, root)
}

/// Reads one value again and again, or values that resemble each other.
pub struct TreeReader {
    walker: Walker,
    builder: TreeBuilder,
    memo: Memo,
    last: Value,
}

impl TreeReader {
    pub fn for_views() -> Self {
        Self::new(Walker::new(MAX_STATE_BYTES))
    }

    /// If a state held one container in two places, they would be two containers after a restore.
    pub fn for_states() -> Self {
        Self::new(Walker::new(MAX_STATE_BYTES).refusing_repeats())
    }

    fn new(walker: Walker) -> Self {
        Self { walker, builder: TreeBuilder::default(), memo: Memo::Unknown, last: Value::Nil }
    }

    pub fn read(&mut self, value: &Variant, root: &str) -> Result<Value, String> {
        self.builder.prefetcher.begin_walk();
        let outcome = self.walker.walk(&mut self.builder, value, root, &mut self.memo).and_then(|()| {
            if let Some((_, new)) = self.builder.changes.pop() {
                self.last = new;
            }
            self.walker.check_size(self.last.size(), root)
        });
        // A walk that has stopped halfway leaves memos of parts that no tree has.
        if outcome.is_err() {
            (self.builder, self.memo, self.last) = Default::default();
        }
        outcome.map(|()| self.last.clone())
    }
}

/// What stood in one place at the last read. It is small, because reading memory is most of the cost of a comparison.
#[derive(Default)]
enum Memo {
    #[default]
    Unknown,
    Bool(bool),
    Int(i64),
    Float(u64),
    Text(HeldText),
    Numbers(Box<Value>),
    Container(Box<ContainerMemo>),
}

struct ContainerMemo {
    shape: Shape,
    items: Vec<Memo>,
    tree: Value,
}

#[derive(Default)]
struct TreeBuilder {
    /// The parts that may have changed in the containers that are open, each with its index.
    changes: Vec<(usize, Value)>,
    prefetcher: Prefetcher,
}

impl Sink for TreeBuilder {
    type Memo = Memo;

    #[inline(always)]
    fn is_unchanged(content: &Content, memo: &Memo) -> bool {
        match (content, memo) {
            (Content::Bool(flag), Memo::Bool(old)) => flag == old,
            (Content::Int(number), Memo::Int(old)) => number == old,
            (Content::Float(number), Memo::Float(old)) => number.to_bits() == *old,
            (Content::String(_) | Content::StringName(_), Memo::Text(old)) => old.is(content),
            _ => false,
        }
    }

    #[inline(always)]
    fn visit(&mut self, address: usize) {
        self.prefetcher.visit(address);
    }

    fn leaf(&mut self, index: usize, token: Token, source: Option<&Variant>, memo: &mut Memo) {
        let (new, new_memo) = match token {
            Token::Bool(flag) => (Value::Bool(flag), Memo::Bool(flag)),
            Token::Int(number) => (Value::Int(number), Memo::Int(number)),
            Token::Float(number) => (Value::float(number), Memo::Float(number.to_bits())),
            Token::Text(Kind::NodePath, text) => (Value::Text(Kind::NodePath, text.into()), Memo::Unknown),
            Token::Text(_, text) => {
                (Value::text(text), source.and_then(HeldText::new).map_or(Memo::Unknown, Memo::Text))
            }
            Token::Numbers(kind, bytes) => return self.numbers(index, kind, bytes, memo),
            _ => (Value::Nil, Memo::Unknown),
        };
        *memo = new_memo;
        self.changes.push((index, new));
    }

    #[inline(always)]
    fn container(
        &mut self,
        index: usize,
        head: Token,
        len: usize,
        memo: &mut Memo,
        items: impl FnOnce(&mut Self, &mut [Memo]) -> Walked,
    ) -> Walked {
        let shape = match head {
            Token::Array { element, .. } => Shape::Array(element),
            Token::Dictionary { key, value, .. } => Shape::Dictionary(key, value),
            _ => Shape::Strings,
        };
        let is_alike = matches!(memo, Memo::Container(old) if old.shape == shape && old.items.len() == len);
        if !is_alike {
            memo.reshape(shape, len);
        }
        let Memo::Container(memo) = memo else { unreachable!("it has been given that shape") };
        self.visit(std::ptr::from_ref(&**memo).addr());
        memo.items.chunks(4).for_each(|memos| self.visit(memos.as_ptr().addr()));
        let first_change = self.changes.len();
        items(self, &mut memo.items)?;
        if !is_alike || self.changes.len() > first_change {
            self.rebuild(index, memo, first_change, is_alike);
        }
        Ok(())
    }
}

impl TreeBuilder {
    /// A packed array can change in place, so these are compared whole.
    fn numbers(&mut self, index: usize, kind: Kind, bytes: &[u8], memo: &mut Memo) {
        if !matches!(memo, Memo::Numbers(_)) {
            *memo = Memo::Numbers(Box::default());
        }
        if let Memo::Numbers(old) = memo
            && !matches!(&**old, Value::Numbers(old_kind, old) if *old_kind == kind && **old == *bytes)
        {
            **old = Value::Numbers(kind, bytes.into());
            self.changes.push((index, (**old).clone()));
        }
    }

    /// Replaces a container's changes by the container itself, unless they have come to nothing.
    #[inline(never)]
    fn rebuild(&mut self, index: usize, memo: &mut ContainerMemo, first_change: usize, is_alike: bool) {
        let old = memo.tree.as_container().map_or(&[][..], |old| old.items());
        if is_alike && self.changes[first_change..].iter().all(|(at, new)| old[*at] == *new) {
            return self.changes.truncate(first_change);
        }
        let mut items = Vec::with_capacity(memo.items.len());
        items.extend(old.iter().take(memo.items.len()).cloned());
        items.resize(memo.items.len(), Value::Nil);
        self.changes.drain(first_change..).for_each(|(at, new)| items[at] = new);
        memo.tree = Value::container(memo.shape, items);
        self.changes.push((index, memo.tree.clone()));
    }
}

impl Memo {
    /// The items that stay keep their memos, since a list mostly grows or shrinks at its end.
    #[inline(never)]
    fn reshape(&mut self, shape: Shape, len: usize) {
        let mut memo = match std::mem::take(self) {
            Self::Container(memo) => memo,
            _ => Box::new(ContainerMemo { shape, items: Vec::with_capacity(len), tree: Value::Nil }),
        };
        memo.shape = shape;
        memo.items.resize_with(len, Self::default);
        memo.items.shrink_to(2 * len);
        *self = Self::Container(memo);
    }
}
