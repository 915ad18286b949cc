//! Frames cut to the size of a packet, and joined again.

use std::collections::BTreeMap;

use bytes::Bytes;
use deltaplan_protocol::paths::{Delivery, Piece};

use super::driver::MAX_PACKET_BYTES;

/// The rest of a packet holds the largest numbers that a packet and a piece can have.
pub const PIECE_BYTES: usize = MAX_PACKET_BYTES - 80;
/// A frame of states ends here, so that it fits one packet and a loss takes no others with it.
pub const BATCH_BYTES: usize = PIECE_BYTES - 160;
const MAX_PIECES: usize = 32;
pub const MAX_FRAME_BYTES: usize = MAX_PIECES * PIECE_BYTES;
/// The lossy frames that may be unfinished at once. Past it the oldest is given up.
const MAX_UNFINISHED: usize = 4;

/// The frame must not be empty, or over [`MAX_FRAME_BYTES`].
pub(crate) fn cut(delivery: Delivery, number: u64, frame: &[u8]) -> impl Iterator<Item = Piece> {
    let last_index = frame.len().saturating_sub(1) / PIECE_BYTES;
    (0..=last_index).map(move |index| Piece {
        delivery: delivery.into(),
        frame: number,
        after: 0,
        index: index as u32,
        last_index: last_index as u32,
        data: frame[index * PIECE_BYTES..frame.len().min((index + 1) * PIECE_BYTES)].to_vec(),
    })
}

/// The pieces of one frame, which may come in any order and more than once.
#[derive(Default)]
pub(crate) struct Assembly(Vec<Option<Bytes>>);

impl Assembly {
    /// A piece that doesn't fit the others is ignored. Returns the bytes that this one has added.
    pub fn add(&mut self, piece: Piece) -> usize {
        if self.0.is_empty() {
            self.0.resize((piece.last_index as usize).min(MAX_PIECES - 1) + 1, None);
        }
        match self.0.get_mut(piece.index as usize) {
            Some(slot @ None) => slot.insert(piece.data.into()).len(),
            _ => 0,
        }
    }

    pub fn size(&self) -> usize {
        self.0.iter().flatten().map(Bytes::len).sum()
    }

    /// `None` while a piece is missing.
    pub fn whole(&self) -> Option<Bytes> {
        match &self.0[..] {
            [only] => only.clone(),
            all => all.iter().map(Option::as_deref).collect::<Option<Vec<_>>>().map(|it| it.concat().into()),
        }
    }
}

/// Gives each lossy frame that is whole, and newer than the last.
#[derive(Default)]
pub struct LossyFrames {
    newest: u64,
    unfinished: BTreeMap<u64, Assembly>,
}

impl LossyFrames {
    pub fn add(&mut self, piece: Piece) -> Option<Bytes> {
        let number = Some(piece.frame).filter(|number| *number > self.newest)?;
        let frame = if piece.last_index == 0 {
            piece.data.into()
        } else {
            if self.unfinished.len() == MAX_UNFINISHED && !self.unfinished.contains_key(&number) {
                self.unfinished.pop_first();
            }
            let assembly = self.unfinished.entry(number).or_default();
            assembly.add(piece);
            assembly.whole()?
        };
        self.newest = number;
        self.unfinished.retain(|other, _| *other > number);
        Some(frame)
    }
}
