//! The steps in which a value is read and written, and the limits on a whole value.

use super::kind::Kind;

/// Bytes in the largest value.
pub const MAX_BYTES: usize = 32 * 1024;
/// Levels of Arrays and Dictionaries.
pub const MAX_DEPTH: usize = 32;

/// A whole value, or the head of a container whose items follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Kind, &'a str),
    /// The little-endian components of a vector, a matrix, a colour, or a packed array of those or of numbers.
    Numbers(Kind, &'a [u8]),
    /// A `PackedStringArray` of this many strings.
    Strings(usize),
    /// `element` is `Kind::Nil` unless the Array is typed.
    Array {
        len: usize,
        element: Kind,
    },
    /// Each key comes before its value. The kinds are `Kind::Nil` unless the Dictionary is typed.
    Dictionary {
        len: usize,
        key: Kind,
        value: Kind,
    },
}

impl Token<'_> {
    pub fn kind(self) -> Kind {
        match self {
            Self::Nil => Kind::Nil,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Float(_) => Kind::Float,
            Self::Text(kind, _) | Self::Numbers(kind, _) => kind,
            Self::Strings(_) => Kind::PackedStringArray,
            Self::Array { .. } => Kind::Array,
            Self::Dictionary { .. } => Kind::Dictionary,
        }
    }
}
