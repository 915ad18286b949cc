//! Bytes to tokens.

use prost::encoding::decode_varint;
use thiserror::Error;

use super::kind::{Kind, Layout};
use super::token::{MAX_BYTES, MAX_DEPTH, Token};

/// Why bytes are no value. Drop them.
#[derive(Clone, Copy, Debug, Error, PartialEq)]
pub enum ValueError {
    #[error("the value is cut short")]
    Truncated,
    #[error("bytes follow the value")]
    Trailing,
    #[error("the type {0} can't be sent")]
    UnknownKind(u8),
    #[error("a string is not UTF-8, or has a NUL in it")]
    BadText,
    #[error("a typed container holds an item of another type")]
    WrongItem,
    #[error("the value is nested over {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the value takes over {MAX_BYTES} bytes")]
    TooLarge,
}

type Read<T> = Result<T, ValueError>;

pub struct Reader<'a>(&'a [u8]);

/// Fails unless `bytes` are exactly one value within the limits.
pub fn check(bytes: &[u8]) -> Read<()> {
    if bytes.len() > MAX_BYTES {
        return Err(ValueError::TooLarge);
    }
    let mut reader = Reader::new(bytes);
    reader.skip(Kind::Nil, 0)?;
    if reader.0.is_empty() { Ok(()) } else { Err(ValueError::Trailing) }
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn token(&mut self) -> Read<Token<'a>> {
        let kind = self.kind()?;
        Ok(match (kind, kind.layout()) {
            (_, Layout::Fixed(size)) => Token::Numbers(kind, self.take(size)?),
            (_, Layout::Packed(item_size)) => {
                let len = self.len()?;
                Token::Numbers(kind, self.take(len * item_size)?)
            }
            (_, Layout::Text) => {
                let len = self.len()?;
                let text = str::from_utf8(self.take(len)?).ok().filter(|text| !text.contains('\0'));
                Token::Text(kind, text.ok_or(ValueError::BadText)?)
            }
            (Kind::Bool, _) => Token::Bool(self.take(1)? != [0]),
            (Kind::Int, _) => {
                self.varint().map(|zigzag| Token::Int((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)))?
            }
            (Kind::Float, _) => {
                Token::Float(f64::from_le_bytes(self.take(8)?.try_into().expect("they are 8")))
            }
            (Kind::PackedStringArray, _) => Token::Strings(self.len()?),
            (Kind::Array, _) => Token::Array { element: self.kind()?, len: self.len()? },
            (Kind::Dictionary, _) => {
                Token::Dictionary { key: self.kind()?, value: self.kind()?, len: self.len()? }
            }
            _ => Token::Nil,
        })
    }

    /// Passes over one value inside `depth` containers. `Kind::Nil` expects any kind.
    fn skip(&mut self, expected: Kind, depth: usize) -> Read<()> {
        let token = self.token()?;
        if expected != Kind::Nil && expected != token.kind() {
            return Err(ValueError::WrongItem);
        }
        match token {
            Token::Array { .. } | Token::Dictionary { .. } if depth == MAX_DEPTH => Err(ValueError::TooDeep),
            Token::Strings(len) => (0..len).try_for_each(|_| self.skip(Kind::String, depth)),
            Token::Array { len, element } => (0..len).try_for_each(|_| self.skip(element, depth + 1)),
            Token::Dictionary { len, key, value } => {
                (0..len).flat_map(|_| [key, value]).try_for_each(|kind| self.skip(kind, depth + 1))
            }
            _ => Ok(()),
        }
    }

    fn kind(&mut self) -> Read<Kind> {
        let number = self.take(1)?[0];
        Kind::from_number(number).ok_or(ValueError::UnknownKind(number))
    }

    /// Each item takes a byte at least, so a count above the bytes that are left is false.
    fn len(&mut self) -> Read<usize> {
        let len = self.varint()?;
        usize::try_from(len).ok().filter(|len| *len <= self.0.len()).ok_or(ValueError::Truncated)
    }

    pub fn varint(&mut self) -> Read<u64> {
        decode_varint(&mut self.0).map_err(|_| ValueError::Truncated)
    }

    pub fn take(&mut self, size: usize) -> Read<&'a [u8]> {
        self.0.split_off(..size).ok_or(ValueError::Truncated)
    }
}
