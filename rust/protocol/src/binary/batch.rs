//! Packed states joined into one frame.

use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};

use super::layout::MAX_STATES;
use super::pack::PackedState;
use crate::frame::Frame;

/// The numbers of `Envelope.addon_states` and `AddonStates.integers`.
pub(super) const STATES_FIELD: u32 = 103;
pub(super) const INTEGERS_FIELD: u32 = 100;
/// Room for a leader's bots.
const USUAL_BYTES: usize = 1024;

/// Protobuf lets a list come in parts, so a frame is made by copying bytes. A relay therefore encodes a state
/// once, though each receiver gets it beside different ones.
#[derive(Default)]
pub struct Batch {
    integers: Vec<u8>,
    other_fields: Vec<u8>,
    count: usize,
}

impl Batch {
    pub fn push(&mut self, state: &PackedState) {
        let (integers, other_fields) = state.parts();
        if self.is_empty() {
            self.integers.reserve(USUAL_BYTES);
        }
        self.integers.extend_from_slice(integers);
        self.other_fields.extend_from_slice(other_fields);
        self.count += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count == MAX_STATES
    }

    /// The size in bytes, without the frame's few own.
    pub fn size(&self) -> usize {
        self.integers.len() + self.other_fields.len()
    }

    pub fn finish(mut self) -> Frame {
        let integers_size = self.integers.len() as u64;
        let size = key_len(INTEGERS_FIELD) + encoded_len_varint(integers_size) + self.size();
        let mut frame = Vec::with_capacity(key_len(STATES_FIELD) + encoded_len_varint(size as u64) + size);
        for (field, size) in [(STATES_FIELD, size as u64), (INTEGERS_FIELD, integers_size)] {
            encode_key(field, WireType::LengthDelimited, &mut frame);
            encode_varint(size, &mut frame);
        }
        frame.append(&mut self.integers);
        frame.append(&mut self.other_fields);
        Frame::Binary(frame.into())
    }
}

impl From<&PackedState> for Batch {
    fn from(state: &PackedState) -> Self {
        let mut batch = Self::default();
        batch.push(state);
        batch
    }
}
