//! Tokens to bytes.

use prost::encoding::encode_varint;

use super::kind::Layout;
use super::token::Token;

#[inline(always)]
pub fn write(bytes: &mut Vec<u8>, token: Token) {
    bytes.push(token.kind() as u8);
    match token {
        Token::Nil => {}
        Token::Bool(flag) => bytes.push(flag.into()),
        Token::Int(number) => encode_varint(((number << 1) ^ (number >> 63)) as u64, bytes),
        Token::Float(number) => bytes.extend(number.to_le_bytes()),
        Token::Text(_, text) => {
            encode_varint(text.len() as u64, bytes);
            bytes.extend_from_slice(text.as_bytes());
        }
        Token::Numbers(kind, numbers) => {
            if let Layout::Packed(item_size) = kind.layout() {
                encode_varint((numbers.len() / item_size) as u64, bytes);
            }
            bytes.extend_from_slice(numbers);
        }
        Token::Strings(len) => encode_varint(len as u64, bytes),
        Token::Array { len, element } => {
            bytes.push(element as u8);
            encode_varint(len as u64, bytes);
        }
        Token::Dictionary { len, key, value } => {
            bytes.extend([key as u8, value as u8]);
            encode_varint(len as u64, bytes);
        }
    }
}

impl Token<'_> {
    /// The bytes of a value that is this one token.
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(&mut bytes, self);
        bytes
    }
}
