//! The times of a batch's states, for a load test. Decoding them whole would cost it more than they cost the server.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::batch::{INTEGERS_FIELD, STATES_FIELD};
use super::layout::{FINE, flag};

/// `None` unless the frame is a [`Batch`](super::Batch). It stops at a time that is negative or has no compact form.
pub fn state_times(mut frame: &[u8]) -> Option<impl Iterator<Item = f64>> {
    let mut field = |number| {
        decode_key(&mut frame).ok().filter(|key| *key == (number, WireType::LengthDelimited))?;
        decode_varint(&mut frame).ok()
    };
    let size = field(STATES_FIELD).and_then(|_| field(INTEGERS_FIELD))?;
    let mut integers = frame.get(..size as usize)?;
    Some(std::iter::from_fn(move || {
        let flags = decode_varint(&mut integers).ok()?;
        let count = |flag: u64| (flags & flag).count_ones() as usize;
        skip(&mut integers, count(flag::SENDER_NUMBER | flag::ID_NUMBER))?;
        let steps = decode_varint(&mut integers).ok().filter(|zigzag| zigzag % 2 == 1)? / 2;
        let pose = 10 - 3 * count(flag::NO_POS | flag::NO_VEL) - 4 * count(flag::NO_ROT);
        skip(
            &mut integers,
            pose + count(flag::PHASE | flag::CONTROL_MODE) + 3 * count(flag::COLORS | flag::PILOT_REL),
        )?;
        Some(steps as f64 / FINE)
    }))
}

fn skip(varints: &mut &[u8], count: usize) -> Option<()> {
    let mut rest = varints.iter();
    (0..count).try_for_each(|_| rest.find(|byte| **byte < 0x80).map(drop))?;
    *varints = rest.as_slice();
    Some(())
}
