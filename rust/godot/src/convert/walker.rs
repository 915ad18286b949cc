//! Visits each part of a script's value, checks that it can be stored and sent, and hands it to a [`Sink`].

use deltaplan_protocol::cut;
use deltaplan_protocol::value::{Kind, MAX_DEPTH, Token};
use godot::prelude::*;
use rustc_hash::FxHashSet;

use super::basics::{as_string, string_of, type_name};
use crate::ffi::{Content, Handle, Inspector, with_packed};

/// The engine keeps this much of its own in front of an Array's items and of each key, and twice that in front of a
/// Dictionary's table. It only steers prefetching.
const HEAD_BYTES: usize = 16;

/// What is wrong with a value, after the path to the faulty part: `["team"][1]: ...`.
pub(super) struct Fault(Box<str>);

pub(super) type Walked<T = ()> = Result<T, Fault>;

/// Takes the parts of a value in order. It may keep a `Memo` of each, to recognise the part in a later walk.
pub(super) trait Sink {
    type Memo: Default;

    /// If so, the sink hears nothing of the part.
    fn is_unchanged(content: &Content, memo: &Self::Memo) -> bool;

    /// The walk is about to read the engine's memory from this address on.
    fn visit(&mut self, _address: usize) {}

    /// `index` is the part's place in its container, and `source` the Variant that holds it, if it has one to itself.
    fn leaf(&mut self, index: usize, token: Token, source: Option<&Variant>, memo: &mut Self::Memo);

    /// It gives `items` a memo for each of the `len` items. In a Dictionary, keys and values alternate.
    fn container(
        &mut self,
        index: usize,
        head: Token,
        len: usize,
        memo: &mut Self::Memo,
        items: impl FnOnce(&mut Self, &mut [Self::Memo]) -> Walked,
    ) -> Walked;
}

pub(super) struct Walker {
    inspector: &'static Inspector,
    max_bytes: usize,
    /// A lower bound of the size so far. It stops a small value that holds the same large parts over and over.
    least_size: usize,
    /// The addresses of the containers around the current part.
    ancestors: Vec<usize>,
    /// The addresses of all containers so far, if none may occur twice.
    seen: Option<FxHashSet<usize>>,
}

impl Walker {
    pub fn new(max_bytes: usize) -> Self {
        Self { inspector: Inspector::get(), max_bytes, least_size: 0, ancestors: Vec::new(), seen: None }
    }

    pub fn refusing_repeats(self) -> Self {
        Self { seen: Some(FxHashSet::default()), ..self }
    }

    /// `root` is the script's name for the whole value, with which an error begins.
    pub fn walk<S: Sink>(
        &mut self,
        sink: &mut S,
        value: &Variant,
        root: &str,
        memo: &mut S::Memo,
    ) -> Result<(), String> {
        self.least_size = 0;
        self.ancestors.clear();
        if let Some(seen) = &mut self.seen {
            seen.clear();
        }
        self.value(sink, 0, value, memo).map_err(|fault| format!("{root}{}", fault.0))
    }

    /// Checks the exact size, which only the sink knows.
    pub fn check_size(&self, size: usize, root: &str) -> Result<(), String> {
        if size > self.max_bytes { Err(format!("{root}{}", self.too_large().0)) } else { Ok(()) }
    }

    /// Most parts of a state are unchanged, so only that check is inlined into a container's loop.
    #[inline(always)]
    fn value<S: Sink>(&mut self, sink: &mut S, index: usize, value: &Variant, memo: &mut S::Memo) -> Walked {
        match self.inspector.content(value) {
            content if S::is_unchanged(&content, memo) => Ok(()),
            Content::Array(array) => self.array(sink, index, (value, array), memo),
            Content::Dictionary(dictionary) => self.dictionary(sink, index, (value, dictionary), memo),
            _ => self.other(sink, index, value, memo),
        }
    }

    #[inline(never)]
    fn array<S: Sink>(
        &mut self,
        sink: &mut S,
        index: usize,
        (value, array): (&Variant, Handle<AnyArray>),
        memo: &mut S::Memo,
    ) -> Walked {
        let inspector = self.inspector;
        sink.visit(array.address());
        self.enter(value, array.address(), |walker| {
            let element = inspector.element_kind(&array).ok_or_else(badly_typed)?;
            let len = walker.count(inspector.item_count(&array))?;
            sink.container(index, Token::Array { len, element }, len, memo, |sink, memos| {
                memos.iter_mut().enumerate().try_for_each(|(index, memo)| {
                    inspector
                        .with_item(&array, index, |item| {
                            if index % 2 == 0 {
                                sink.visit(address_of(item) - HEAD_BYTES);
                            }
                            walker.value(sink, index, item, memo)
                        })
                        .map_err(|fault| fault.inside(&(index as i64).to_variant()))
                })
            })
        })
    }

    #[inline(never)]
    fn dictionary<S: Sink>(
        &mut self,
        sink: &mut S,
        index: usize,
        (value, dictionary): (&Variant, Handle<AnyDictionary>),
        memo: &mut S::Memo,
    ) -> Walked {
        let inspector = self.inspector;
        sink.visit(dictionary.address() + 2 * HEAD_BYTES);
        self.enter(value, dictionary.address(), |walker| {
            inspector.with_entries(&dictionary, |kinds, len, entries| {
                let (key, value) = kinds.ok_or_else(badly_typed)?;
                let head = Token::Dictionary { len, key, value };
                sink.container(index, head, walker.count(2 * len)?, memo, |sink, memos| {
                    let memos = memos.as_chunks_mut().0.iter_mut();
                    for (at, ([key_memo, memo], [key, value])) in memos.zip(entries).enumerate() {
                        sink.visit(address_of(key) - HEAD_BYTES);
                        walker.value(sink, 2 * at, key, key_memo).map_err(|fault| fault.in_key(at))?;
                        walker.value(sink, 2 * at + 1, value, memo).map_err(|fault| fault.inside(key))?;
                    }
                    Ok(())
                })
            })
        })
    }

    #[inline(never)]
    fn other<S: Sink>(&mut self, sink: &mut S, index: usize, value: &Variant, memo: &mut S::Memo) -> Walked {
        let mut leaf = |token: Token| sink.leaf(index, token, Some(value), memo);
        match self.inspector.content(value) {
            Content::Nil => leaf(Token::Nil),
            Content::Bool(flag) => leaf(Token::Bool(flag)),
            Content::Int(number) => leaf(Token::Int(number)),
            Content::Float(number) => leaf(Token::Float(number)),
            Content::Fixed(kind, bytes) => leaf(self.numbers(kind, bytes)?),
            Content::String(text) => {
                leaf(Token::Text(Kind::String, &self.text(self.inspector.code_points(text))?))
            }
            Content::StringName(_) => {
                leaf(Token::Text(Kind::StringName, &self.text(value.stringify().chars())?))
            }
            Content::Other(Kind::NodePath, _) => {
                leaf(Token::Text(Kind::NodePath, &self.text(value.stringify().chars())?))
            }
            Content::Other(Kind::PackedStringArray, address) => {
                self.check_repeat(value, address)?;
                let strings = value.to::<PackedStringArray>();
                let len = self.count(strings.len())?;
                sink.container(index, Token::Strings(len), len, memo, |sink, memos| {
                    for (index, (string, memo)) in strings.as_slice().iter().zip(memos).enumerate() {
                        sink.leaf(index, Token::Text(Kind::String, &self.text(string.chars())?), None, memo);
                    }
                    Ok(())
                })?
            }
            Content::Other(kind, address) => {
                self.check_repeat(value, address)?;
                with_packed(kind, value, |bytes| self.numbers(kind, bytes).map(leaf))?
            }
            _ => {
                return Err(Fault::new(&format!(
                    "a value of the type {} can't be sent or stored",
                    type_name(value)
                )));
            }
        }
        Ok(())
    }

    fn numbers<'a>(&mut self, kind: Kind, bytes: &'a [u8]) -> Walked<Token<'a>> {
        self.count(bytes.len()).map(|_| Token::Numbers(kind, bytes))
    }

    fn text(&mut self, codes: &[impl Copy + Into<u32>]) -> Walked<String> {
        self.count(codes.len())?;
        Ok(codes
            .iter()
            .map(|&code| char::from_u32(code.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect())
    }

    /// Runs `items` one level deeper, inside an Array or a Dictionary.
    #[inline(always)]
    fn enter(
        &mut self,
        container: &Variant,
        address: usize,
        items: impl FnOnce(&mut Self) -> Walked,
    ) -> Walked {
        self.check_repeat(container, address)?;
        if self.ancestors.contains(&address) {
            return Err(Fault::new(&format!("the {} contains itself", type_name(container))));
        } else if self.ancestors.len() == MAX_DEPTH {
            return Err(Fault::new(&format!("a value may be nested {MAX_DEPTH} levels deep")));
        }
        self.ancestors.push(address);
        let result = items(self);
        self.ancestors.pop();
        result
    }

    /// A read-only container may occur twice, because no script can tell it from two equal ones.
    #[inline(always)]
    fn check_repeat(&mut self, container: &Variant, address: usize) -> Walked {
        let is_read_only = || {
            matches!(container.get_type(), VariantType::ARRAY | VariantType::DICTIONARY)
                && container.call("is_read_only", &[]).booleanize()
        };
        if self.seen.as_mut().is_some_and(|seen| !seen.insert(address)) && !is_read_only() {
            let name = type_name(container);
            return Err(Fault::new(&format!(
                "this {name} is in the state twice: duplicate() it, or refer to it by an id"
            )));
        }
        Ok(())
    }

    /// Call it before a part is copied, with the fewest bytes that the part can take. It returns that number.
    #[inline(always)]
    fn count(&mut self, bytes: usize) -> Walked<usize> {
        self.least_size += bytes;
        if self.least_size > self.max_bytes { Err(self.too_large()) } else { Ok(bytes) }
    }

    #[cold]
    fn too_large(&self) -> Fault {
        Fault::new(&format!("a value may take {} bytes, and this goes past that", self.max_bytes))
    }
}

impl Fault {
    fn new(problem: &str) -> Self {
        Self(format!(": {problem}").into())
    }

    #[cold]
    fn in_key(self, entry: usize) -> Self {
        Self(format!(".keys()[{entry}]{}", self.0).into())
    }

    /// Puts the index or key in front of the path, as a script would write it.
    #[cold]
    fn inside(self, key: &Variant) -> Self {
        let shown = match as_string(key) {
            Some(text) => format!("{:?}", cut(&text, 40)),
            None => cut(&string_of(&key.stringify()), 40).to_owned(),
        };
        Self(format!("[{shown}]{}", self.0).into())
    }
}

fn badly_typed() -> Fault {
    Fault::new("a container of the type Object, Callable, Signal or RID can't be sent or stored")
}

fn address_of(value: &Variant) -> usize {
    std::ptr::from_ref(value).addr()
}
