//! A script's value to and from the bytes of `deltaplan_protocol::value`.

use deltaplan_protocol::value::{Kind, MAX_BYTES, Reader, Token, write};
use godot::prelude::*;

use super::basics::exact_text;
use super::walker::{Sink, Walked, Walker};
use crate::ffi::{Content, from_numbers, new_array, new_dictionary};

/// The bytes of `value`. An error names the faulty part by its path, which begins with `root`.
pub fn bytes_of(value: &Variant, root: &str) -> Result<Vec<u8>, String> {
    let (mut walker, mut bytes) = (Walker::new(MAX_BYTES), Vec::with_capacity(64));
    walker.walk(&mut bytes, value, root, &mut ())?;
    walker.check_size(bytes.len(), root).map(|()| bytes)
}

impl Sink for Vec<u8> {
    type Memo = ();

    fn is_unchanged(_: &Content, (): &()) -> bool {
        false
    }

    fn leaf(&mut self, _: usize, token: Token, _: Option<&Variant>, (): &mut ()) {
        write(self, token);
    }

    fn container(
        &mut self,
        _: usize,
        head: Token,
        len: usize,
        (): &mut (),
        items: impl FnOnce(&mut Self, &mut [()]) -> Walked,
    ) -> Walked {
        write(self, head);
        items(self, &mut vec![(); len])
    }
}

/// `bytes` must have passed `value::check`.
pub fn variant_of(bytes: &[u8]) -> Variant {
    read(&mut Reader::new(bytes))
}

fn read(reader: &mut Reader) -> Variant {
    match reader.token().unwrap_or(Token::Nil) {
        Token::Nil => Variant::nil(),
        Token::Bool(flag) => flag.to_variant(),
        Token::Int(number) => number.to_variant(),
        Token::Float(number) => number.to_variant(),
        Token::Text(Kind::StringName, text) => StringName::from(&exact_text(text)).to_variant(),
        Token::Text(Kind::NodePath, text) => NodePath::from(&exact_text(text)).to_variant(),
        Token::Text(_, text) => exact_text(text).to_variant(),
        Token::Numbers(kind, numbers) => from_numbers(kind, numbers),
        Token::Strings(len) => {
            (0..len).map(|_| read(reader).to::<GString>()).collect::<PackedStringArray>().to_variant()
        }
        Token::Array { len, element } => {
            let mut array = new_array(element);
            (0..len).for_each(|_| array.push(&read(reader)));
            array.to_variant()
        }
        Token::Dictionary { len, key, value } => {
            let mut dictionary = new_dictionary(key, value);
            (0..len).for_each(|_| dictionary.set(&read(reader), &read(reader)));
            dictionary.to_variant()
        }
    }
}
