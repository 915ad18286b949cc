//! Pasted invitations.

use deltaplan_zone::invitation::{Invitation, MAX_ADDRESSES};
use sha2::{Digest, Sha256};

/// A text is refused, or holds an invitation that reads back the same. The bytes are also tried behind a sound checksum.
pub fn invitation(bytes: &[u8]) {
    for text in [String::from_utf8_lossy(bytes).into_owned(), sealed(&bytes[..bytes.len().min(1023)])] {
        if let Some(Ok(invitation)) = Invitation::find(&text) {
            assert!((1..=MAX_ADDRESSES).contains(&invitation.addresses().len()));
            assert_eq!(Invitation::find(&invitation.to_string()), Some(Ok(invitation)));
        }
    }
}

fn sealed(bytes: &[u8]) -> String {
    let symbol = |value: usize| char::from(b"0123456789abcdefghjkmnpqrstvwxyz"[value]);
    let whole = [bytes, &Sha256::digest(bytes)[..4]].concat();
    let bit = |at: usize| whole.get(at / 8).map_or(0, |byte| usize::from(byte >> (7 - at % 8) & 1));
    let body =
        (0..whole.len() * 8).step_by(5).map(|at| (at..at + 5).fold(0, |value, at| value * 2 + bit(at)));
    "dpinv1".chars().chain([bytes.len() / 32, bytes.len() % 32].into_iter().chain(body).map(symbol)).collect()
}

#[test]
fn sealed_bytes_reach_the_reader_of_fields() {
    let fields = b"\x08\xf1\x24\x12\x04\xc0\xa8\x01\x14\x1a\x0ews://a.example";
    assert_eq!(Invitation::find(&sealed(fields)).unwrap().unwrap().code(), "4721");
    (0..fields.len()).for_each(|end| invitation(&fields[..end]));
}
