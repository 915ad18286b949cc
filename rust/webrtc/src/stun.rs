//! The STUN messages that paths send and read.

use std::net::SocketAddr;

use rand::Rng;
use rtc_crypto::RTCCrypto;
use rtc_stun::attributes::{ATTR_MESSAGE_INTEGRITY, ATTR_USERNAME, AttrType};
use rtc_stun::fingerprint::FINGERPRINT;
use rtc_stun::integrity::MessageIntegrity;
use rtc_stun::message::{
    BINDING_SUCCESS, Getter, Message, MessageType, Setter, TransactionId, is_stun_message,
};
use rtc_stun::xoraddr::XorMappedAddress;

/// The size of an answer with an IPv6 address and nothing else.
pub const PLAIN_ANSWER_BYTES: usize = 44;
/// The same with MESSAGE-INTEGRITY and FINGERPRINT.
pub const SIGNED_ANSWER_BYTES: usize = PLAIN_ANSWER_BYTES + 32;

/// Unassigned, and in the range that a receiver ignores. RFC 5780's PADDING would be refused by those who lack it.
const ATTR_FILLER: AttrType = AttrType(0xC0DE);

/// Finds a path without a search. It is the path's ICE user fragment, and the start of its transaction ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tag(pub u32);

impl Tag {
    pub fn ufrag(self) -> String {
        format!("{:08x}", self.0)
    }

    /// The other 64 bits are what a sender with a forged address can't guess.
    pub fn transaction(self, random: &mut impl Rng) -> TransactionId {
        let mut id = [0; 12];
        id[..4].copy_from_slice(&self.0.to_be_bytes());
        random.fill_bytes(&mut id[4..]);
        TransactionId(id)
    }

    pub fn of_transaction(message: &Message) -> Self {
        let [a, b, c, d, ..] = message.transaction_id.0;
        Self(u32::from_be_bytes([a, b, c, d]))
    }

    pub fn of_receiver(message: &Message) -> Option<Self> {
        u32::from_str_radix(ufrags(message)?.0, 16).ok().map(Self)
    }
}

/// The first byte tells STUN from DTLS and from TURN's channels (RFC 7983).
pub fn decode(bytes: &[u8]) -> Option<Message> {
    if !is_stun_message(bytes) || bytes[0] > 3 {
        return None;
    }
    let mut message = Message::default();
    message.unmarshal_binary(bytes).ok()?;
    Some(message)
}

pub fn attribute(message: &Message, kind: AttrType) -> Option<&[u8]> {
    message.attributes.0.iter().find(|attribute| attribute.typ == kind).map(|attribute| &attribute.value[..])
}

/// The user fragments of the receiver and of the sender.
pub fn ufrags(message: &Message) -> Option<(&str, &str)> {
    str::from_utf8(attribute(message, ATTR_USERNAME)?).ok()?.split_once(':')
}

pub fn mapped_address(message: &Message) -> Option<SocketAddr> {
    let mut address = XorMappedAddress::default();
    address.get_from(message).ok()?;
    Some(SocketAddr::new(address.ip.to_canonical(), address.port))
}

/// Checks the signature, and removes the attributes that it doesn't cover.
pub fn verify(message: &mut Message, password: &str, crypto: &dyn RTCCrypto) -> bool {
    let signature = message.attributes.0.iter().position(|attribute| attribute.typ == ATTR_MESSAGE_INTEGRITY);
    let Some(signature) = signature.filter(|index| message.attributes.0[*index].value.len() == 20) else {
        return false;
    };
    let is_valid = MessageIntegrity::check(message, password.as_bytes(), crypto).is_ok();
    message.attributes.0.truncate(signature);
    is_valid
}

pub fn begin(kind: MessageType, id: TransactionId) -> Message {
    let mut message = Message::new();
    (message.typ, message.transaction_id) = (kind, id);
    message.write_header();
    message
}

/// Tells the sender of `request` which address it came from.
pub fn answer(request: &Message, from: SocketAddr) -> Message {
    let mut message = begin(BINDING_SUCCESS, request.transaction_id);
    // The signature allows for an error that this attribute never has.
    let _ = XorMappedAddress { ip: from.ip(), port: from.port() }.add_to(&mut message);
    message
}

/// Makes a request longer by `bytes`, because our server sends a stranger no more than it got.
pub fn pad(message: &mut Message, bytes: usize) {
    message.add(ATTR_FILLER, &vec![0; bytes - 4]);
}

pub fn sign(mut message: Message, password: &str, crypto: &dyn RTCCrypto) -> Vec<u8> {
    // Without a signature the receiver drops the message, which is all that could be done about an error.
    let _ = MessageIntegrity::new_raw_integrity_with_provider(password, crypto).add_to(&mut message);
    let _ = FINGERPRINT.add_to(&mut message);
    message.raw
}
