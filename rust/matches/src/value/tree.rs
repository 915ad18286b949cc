//! A value as an immutable tree. Two versions of a state share every part that has not changed.

use std::rc::Rc;

use deltaplan_protocol::cut;
use deltaplan_protocol::value::{Kind, Token, write};
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::Bytes;

/// Bytes in the largest state or view.
pub const MAX_STATE_BYTES: usize = 1 << 20;

/// A `StringName` is held as a `String`, because `d.hp = 1` and `d["hp"] = 1` must give one state.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Kind, SmolStr),
    Numbers(Kind, Bytes),
    Container(Rc<Container>),
}

/// The kinds are `Kind::Nil` unless the container is typed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Strings,
    Array(Kind),
    Dictionary(Kind, Kind),
}

#[derive(Debug)]
pub struct Container {
    shape: Shape,
    items: Vec<Value>,
    hash: u64,
    size: usize,
}

impl Shape {
    /// How many items make one entry: two in a Dictionary, otherwise one.
    pub fn stride(self) -> usize {
        if matches!(self, Self::Dictionary(..)) { 2 } else { 1 }
    }

    /// The kind that the item at `index` must have.
    pub fn kind_at(self, index: usize) -> Kind {
        match self {
            Self::Strings => Kind::String,
            Self::Array(element) => element,
            Self::Dictionary(key, value) => [key, value][index % 2],
        }
    }

    fn head(self, items: usize) -> Token<'static> {
        match self {
            Self::Strings => Token::Strings(items),
            Self::Array(element) => Token::Array { len: items, element },
            Self::Dictionary(key, value) => Token::Dictionary { len: items / 2, key, value },
        }
    }
}

impl Container {
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// In a Dictionary each key comes before its value, in the order of insertion.
    pub fn items(&self) -> &[Value] {
        &self.items
    }
}

impl Value {
    /// The hash is XXH3 of the container's encoding, with each inner container replaced by 0xff and its own hash.
    pub fn container(shape: Shape, items: Vec<Value>) -> Self {
        let (mut bytes, mut inner_size) = (Vec::with_capacity(8 + 12 * items.len()), 0);
        let mut inner_count = 0;
        write(&mut bytes, shape.head(items.len()));
        for item in &items {
            if let Self::Container(inner) = item {
                bytes.push(0xff);
                bytes.extend(inner.hash.to_le_bytes());
                inner_size += inner.size;
                inner_count += 1;
            } else {
                write(&mut bytes, item.token());
            }
        }
        let (hash, size) = (xxh3_64(&bytes), bytes.len() - 9 * inner_count + inner_size);
        Self::Container(Rc::new(Container { shape, items, hash, size }))
    }

    /// Normalizes NaN, because processors differ in the bits of the NaN that they compute.
    pub fn float(number: f64) -> Self {
        Self::Float(if number.is_nan() { f64::from_bits(0x7ff8 << 48) } else { number })
    }

    pub fn text(text: &str) -> Self {
        Self::Text(Kind::String, text.into())
    }

    pub fn array(items: impl IntoIterator<Item = Value>) -> Self {
        Self::container(Shape::Array(Kind::Nil), items.into_iter().collect())
    }

    pub fn dictionary<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let items = entries.into_iter().flat_map(|(key, value)| [Self::text(key), value]);
        Self::container(Shape::Dictionary(Kind::Nil, Kind::Nil), items.collect())
    }

    pub fn kind(&self) -> Kind {
        self.token().kind()
    }

    /// Whether a container or a parameter of this kind can hold the value as it is.
    pub fn fits(&self, kind: Kind) -> bool {
        kind == Kind::Nil || kind == self.kind() || (kind, self.kind()) == (Kind::StringName, Kind::String)
    }

    pub fn hash(&self) -> u64 {
        if let Self::Container(container) = self { container.hash } else { xxh3_64(&self.to_bytes()) }
    }

    /// The length of [`to_bytes`](Self::to_bytes).
    pub fn size(&self) -> usize {
        if let Self::Container(container) = self { container.size } else { self.to_bytes().len() }
    }

    /// `what` names the value in the error.
    pub(crate) fn check_size(&self, what: &str, max_bytes: usize) -> Result<(), String> {
        if self.size() <= max_bytes { Ok(()) } else { Err(format!("{what} may take {max_bytes} bytes")) }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// An int, or a whole number that JSON or a SpinBox has made a float. Floats from 2^53 on are ambiguous and
    /// refused.
    pub fn as_whole(&self) -> Option<i64> {
        match *self {
            Self::Float(number) if number.fract() == 0.0 && number.abs() < (1u64 << 53) as f64 => {
                Some(number as i64)
            }
            _ => self.as_int(),
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { self.as_int().map(|number| number as f64) }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(Kind::String, text) = self { Some(text) } else { None }
    }

    pub fn as_container(&self) -> Option<&Container> {
        if let Self::Container(container) = self { Some(container) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        self.as_container().filter(|it| matches!(it.shape, Shape::Array(_))).map(Container::items)
    }

    pub fn is_dictionary(&self) -> bool {
        self.as_container().is_some_and(|it| matches!(it.shape, Shape::Dictionary(..)))
    }

    /// A Dictionary's keys and values. Any other value has none.
    pub fn entries(&self) -> impl Iterator<Item = (&Value, &Value)> {
        let dictionary = self.as_container().filter(|_| self.is_dictionary());
        dictionary.map_or(&[][..], Container::items).chunks_exact(2).map(|entry| (&entry[0], &entry[1]))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries().find(|(other, _)| other.as_text() == Some(key)).map(|(_, value)| value)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }

    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        write(bytes, self.token());
        self.as_container().iter().flat_map(|it| &it.items).for_each(|item| item.write(bytes));
    }

    #[inline(always)]
    fn token(&self) -> Token<'_> {
        match self {
            Self::Nil => Token::Nil,
            Self::Bool(flag) => Token::Bool(*flag),
            Self::Int(number) => Token::Int(*number),
            Self::Float(number) => Token::Float(*number),
            Self::Text(kind, text) => Token::Text(*kind, text),
            Self::Numbers(kind, numbers) => Token::Numbers(*kind, numbers),
            Self::Container(container) => container.shape.head(container.items.len()),
        }
    }
}

/// Values are equal if their bits and their order are. Containers are compared by their hashes.
impl PartialEq for Value {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Container(one), Self::Container(other)) => {
                (one.hash, one.size) == (other.hash, other.size)
            }
            (Self::Int(one), Self::Int(other)) => one == other,
            (Self::Float(one), Self::Float(other)) => one.to_bits() == other.to_bits(),
            (Self::Text(kind, one), Self::Text(other_kind, other)) => kind == other_kind && one == other,
            (Self::Numbers(kind, one), Self::Numbers(other_kind, other)) => {
                kind == other_kind && **one == **other
            }
            (Self::Bool(one), Self::Bool(other)) => one == other,
            _ => matches!((self, other), (Self::Nil, Self::Nil)),
        }
    }
}

/// A short form for paths and errors.
impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Nil => write!(out, "null"),
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Int(number) => write!(out, "{number}"),
            Self::Float(number) => write!(out, "{number:?}"),
            Self::Text(_, text) => write!(out, "{:?}", cut(text, 40)),
            Self::Numbers(kind @ (Kind::Vector2i | Kind::Vector3i), bytes) => {
                let numbers: Vec<_> =
                    bytes.as_chunks().0.iter().map(|it| i32::from_le_bytes(*it).to_string()).collect();
                write!(out, "{kind:?}({})", numbers.join(", "))
            }
            Self::Numbers(kind @ (Kind::Vector2 | Kind::Vector3), bytes) => {
                let numbers: Vec<_> =
                    bytes.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it).to_string()).collect();
                write!(out, "{kind:?}({})", numbers.join(", "))
            }
            other => write!(out, "<{:?}>", other.kind()),
        }
    }
}
