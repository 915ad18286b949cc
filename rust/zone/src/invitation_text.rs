//! An invitation's bytes as one word, and finding that word in whatever a chat has made of it.
//!
//! The word is `dpinv`, a digit for the version, two characters for the number of bytes, and then those bytes with a
//! checksum, in Crockford's base 32. It has only letters and digits, and says where it ends. So a reader can drop every
//! other character, and needn't know which of them a chat has added.

use std::sync::LazyLock;

use data_encoding::{Encoding, Specification};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use thiserror::Error;

use crate::user_input;

const PREFIX: &str = "dpinv";
const VERSION: u8 = b'1';
const SYMBOLS: &str = "0123456789abcdefghjkmnpqrstvwxyz";
const CHECKSUM_BYTES: usize = 4;
/// The most that two characters can count.
pub(crate) const MAX_BYTES: usize = 1023;
/// No more of a pasted text is searched, which bounds the time that it takes.
const MAX_TEXT_LEN: usize = 16_384;
/// A mail program wraps a link in its own, which encodes it once more.
const MAX_LINK_DEPTH: usize = 3;
/// What web pages put into a long word so that it can break.
const MARKUP: [&str; 9] =
    ["<wbr>", "<wbr/>", "<wbr />", "<br>", "<br/>", "<br />", "&shy;", "&#173;", "&#8203;"];

static BASE32: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = Specification::new();
    specification.symbols.push_str(SYMBOLS);
    specification.translate.from.push_str("oil");
    specification.translate.to.push_str("011");
    specification.encoding().expect("the alphabet has 32 symbols")
});

/// Why a text that holds an invitation can't be used. No message repeats any of it.
#[derive(Clone, Copy, Debug, Error, PartialEq)]
pub enum InvitationError {
    #[error("the invitation is cut off: copy all of it")]
    CutOff,
    #[error("the invitation has a wrong or a missing character: copy it again")]
    Damaged,
    #[error("the invitation is from a newer version of the game")]
    Newer,
    #[error("the text holds several different invitations: paste only one")]
    Ambiguous,
}

/// `bytes` are at most [`MAX_BYTES`].
pub(crate) fn write(bytes: &[u8]) -> String {
    let length = [bytes.len() / 32, bytes.len() % 32].map(|digit| &SYMBOLS[digit..=digit]).concat();
    let body = BASE32.encode(&[bytes, &checksum(bytes)].concat());
    format!("{PREFIX}{}{length}{body}", char::from(VERSION))
}

/// `None` if nothing in the text begins as an invitation does.
pub(crate) fn find(text: &str) -> Option<Result<Vec<u8>, InvitationError>> {
    let letters = letters_of(text);
    let rests = letters.match_indices(PREFIX).map(|(at, _)| &letters.as_bytes()[at + PREFIX.len()..]);
    // A link's label may be a shortened copy of it, so one that is whole outweighs any that aren't.
    rests.filter_map(read).reduce(|first, next| match (first, next) {
        (Ok(one), Ok(other)) if one != other => Err(InvitationError::Ambiguous),
        (Err(error), Ok(bytes)) if error != InvitationError::Ambiguous => Ok(bytes),
        (first, _) => first,
    })
}

/// The ASCII letters and digits of a text, in lower case.
fn letters_of(text: &str) -> String {
    let mut text = deltaplan_protocol::cut(text, MAX_TEXT_LEN).to_owned();
    for _ in 0..MAX_LINK_DEPTH {
        text = percent_decode_str(&text).decode_utf8_lossy().into_owned();
    }
    // In Turkish, i and I each have another counterpart in the other case.
    let text = user_input::narrow(&text).replace(['İ', 'ı'], "i").to_ascii_lowercase();
    let text = MARKUP.iter().fold(text, |text, markup| text.replace(markup, ""));
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

/// `rest` follows the prefix. `None` if it is some other word, such as `dpinvest`.
fn read(rest: &[u8]) -> Option<Result<Vec<u8>, InvitationError>> {
    match rest {
        [] => Some(Err(InvitationError::CutOff)),
        [VERSION | b'i' | b'l', rest @ ..] => Some(read_body(rest)),
        [b'2'..=b'9', ..] => Some(Err(InvitationError::Newer)),
        _ => None,
    }
}

fn read_body(rest: &[u8]) -> Result<Vec<u8>, InvitationError> {
    let ([high, low], rest) = rest.split_first_chunk().ok_or(InvitationError::CutOff)?;
    let digit = |symbol: &u8| BASE32.interpret_byte(*symbol).is_symbol().ok_or(InvitationError::Damaged);
    let length = digit(high)? * 32 + digit(low)?;
    let body = rest.get(..BASE32.encode_len(length + CHECKSUM_BYTES)).ok_or(InvitationError::CutOff)?;
    let mut bytes = BASE32.decode(body).map_err(|_| InvitationError::Damaged)?;
    let sum = bytes.split_off(length);
    (sum == checksum(&bytes)).then_some(bytes).ok_or(InvitationError::Damaged)
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    *Sha256::digest(bytes).first_chunk().expect("a hash has 32 bytes")
}
