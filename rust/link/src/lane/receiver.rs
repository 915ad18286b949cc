//! The frames of the WebSocket and of the path, put back into one order.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use deltaplan_protocol::paths::{Delivery, Piece};
use deltaplan_protocol::v1::AddonSequence;

use crate::path::{Assembly, LossyFrames};
use crate::time::Time;

/// The bytes and the ordered frames that may wait for an earlier one. Packets with more count as lost.
const MAX_HELD: (usize, usize) = (128 * 1024, 1024);
/// The bytes of lossy frames that may wait for an ordered one. Past it the oldest are dropped.
const MAX_EARLY_BYTES: usize = 64 * 1024;
/// Counted for each of those beside its bytes.
const EARLY_FRAME_BYTES: usize = 256;
/// When the order has stood still for this long, the WebSocket is stuck. Lossy frames are then dropped too, so that the
/// connection falls silent and is replaced.
const STUCK_S: f64 = 2.0;

#[derive(Default)]
pub(super) struct Receiver {
    /// The last ordered frame that has been given out, and the last barrier.
    read: u64,
    barrier: u64,
    /// `None` until the other end has numbered its frames.
    next_on_socket: Option<AddonSequence>,
    held: BTreeMap<u64, (Delivery, Assembly)>,
    held_bytes: usize,
    /// Since when frames have been held, with none read.
    waiting_since: Option<Time>,
    lossy: LossyFrames,
    /// Each with the ordered frame that it follows.
    early: VecDeque<(u64, Bytes)>,
    early_bytes: usize,
}

impl Receiver {
    pub fn handle_sequence(&mut self, sequence: AddonSequence) {
        self.next_on_socket = Some(sequence);
    }

    /// Returns whether the WebSocket's next frame is to be read. If not, the path has brought it already.
    pub fn handle_socket_frame(&mut self) -> bool {
        let Some(next) = &mut self.next_on_socket else { return true };
        let AddonSequence { number, is_barrier } = *next;
        *next = AddonSequence { number: number.saturating_add(1), is_barrier: false };
        let is_new = number > self.read;
        if is_new {
            self.advance(number, is_barrier);
        }
        is_new
    }

    pub fn has_room_for(&self, pieces: &[Piece]) -> bool {
        let has_room = self.held_bytes < MAX_HELD.0 && self.held.len() < MAX_HELD.1;
        has_room || pieces.iter().all(|piece| piece.delivery() == Delivery::LOSSY)
    }

    pub fn handle_piece(&mut self, now: Time, piece: Piece) {
        let (delivery, after) = (piece.delivery(), piece.after);
        if delivery != Delivery::LOSSY {
            if piece.frame > self.read {
                self.waiting_since.get_or_insert(now);
                let (_, assembly) = self.held.entry(piece.frame).or_insert((delivery, Assembly::default()));
                self.held_bytes += assembly.add(piece);
            }
        } else if self.waiting_since.is_none_or(|since| now - since < STUCK_S)
            && let Some(frame) = self.lossy.add(piece)
        {
            self.early_bytes += frame.len() + EARLY_FRAME_BYTES;
            self.early.push_back((after, frame));
            while self.early_bytes > MAX_EARLY_BYTES {
                self.pop_early();
            }
        }
    }

    /// The next frame from the path that may be read.
    pub fn poll(&mut self) -> Option<Bytes> {
        while self.early.front().is_some_and(|(after, _)| *after <= self.read) {
            if let Some((_, frame)) = self.pop_early().filter(|(after, _)| *after >= self.barrier) {
                return Some(frame);
            }
        }
        let number = self.read.checked_add(1)?;
        let (delivery, assembly) = self.held.get(&number)?;
        let (frame, is_barrier) = (assembly.whole()?, *delivery == Delivery::Barrier);
        self.advance(number, is_barrier);
        Some(frame)
    }

    fn advance(&mut self, number: u64, is_barrier: bool) {
        (self.read, self.waiting_since) = (number, None);
        if is_barrier {
            self.barrier = number;
        }
        while let Some(entry) = self.held.first_entry().filter(|entry| *entry.key() <= number) {
            self.held_bytes -= entry.remove().1.size();
        }
    }

    /// A new path counts its lossy frames anew.
    pub fn handle_new_path(&mut self) {
        self.lossy = LossyFrames::default();
    }

    fn pop_early(&mut self) -> Option<(u64, Bytes)> {
        self.early.pop_front().inspect(|(_, frame)| self.early_bytes -= frame.len() + EARLY_FRAME_BYTES)
    }
}
