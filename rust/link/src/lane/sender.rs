//! Which way each frame goes, and the repeating of ordered frames until they have arrived.

use std::collections::VecDeque;

use bytes::Bytes;
use deltaplan_protocol::paths::Delivery;
use deltaplan_protocol::v1::AddonSequence;
use deltaplan_protocol::{Frame, binary};
use smart_default::SmartDefault;

use crate::path::{MAX_FRAME_BYTES, Outcome, PIECE_BYTES, Path, cut};
use crate::time::{Time, earliest};

/// A larger ordered frame takes the WebSocket, which has congestion control.
const MAX_ORDERED_BYTES: usize = 4 * PIECE_BYTES;
/// So does one that would pass this many unacknowledged bytes or frames.
const MAX_PENDING: (usize, usize) = (8 * 1024, 128);
/// So do those that follow it within this time, so that a transfer doesn't change ways with each small frame.
const TRANSFER_S: f64 = 0.02;
/// On a lossy path an ordered frame is sent again this soon, without waiting to hear of a loss.
const REPEAT_S: f64 = 0.02;
/// A repeat that is due within this time rides on a packet that leaves anyway.
const RIDE_S: f64 = 0.015;
/// A frame of this size costs next to nothing to repeat.
pub(super) const SMALL_BYTES: usize = 256;
/// An ordered frame that hasn't arrived after this many sends takes the WebSocket.
const MAX_SENDS: u32 = 8;

/// An ordered frame that only the path has had.
struct Pending {
    number: u64,
    delivery: Delivery,
    frame: Bytes,
    /// A bit for each piece that isn't known to have arrived.
    missing: u32,
    /// Somebody waits for it, or for a frame behind it.
    is_urgent: bool,
    sends: u32,
    sent_at: Time,
    resend_at: Time,
}

#[derive(SmartDefault)]
pub(super) struct Sender {
    last_number: u64,
    pending: VecDeque<Pending>,
    /// The ordered frame that a lossy one must follow: the last barrier, or the last lossy frame on the WebSocket.
    lossy_after: u64,
    /// A lossy frame has taken the path since the last barrier.
    has_lossy_in_flight: bool,
    #[default(f64::NEG_INFINITY)]
    transfer_until: Time,
    socket: VecDeque<Frame>,
    socket_bytes: usize,
    /// The number that the reader will give the WebSocket's next frame. 0 until it has been told one.
    socket_number: u64,
}

impl Sender {
    /// There is no `path` while it isn't to be used.
    pub fn push(
        &mut self,
        now: Time,
        frame: Frame,
        mut delivery: Delivery,
        is_urgent: bool,
        path: Option<&mut Path>,
    ) {
        let (is_lossy, size) = (delivery == Delivery::LOSSY, frame.size());
        let mut way = if let Frame::Binary(bytes) = &frame { path.map(|path| (path, bytes)) } else { None };
        if let Some((path, bytes)) = way.take_if(|_| is_lossy && size <= MAX_FRAME_BYTES) {
            self.has_lossy_in_flight = true;
            return path.send_lossy(bytes, self.lossy_after);
        }
        if is_lossy {
            // An older state that is still on the path must not be read after this one.
            delivery = if self.has_lossy_in_flight { Delivery::Barrier } else { Delivery::Ordered };
        }
        self.last_number += 1;
        if is_lossy || delivery == Delivery::Barrier {
            (self.lossy_after, self.has_lossy_in_flight) = (self.last_number, false);
        }
        let pending_bytes: usize = self.pending.iter().map(|pending| pending.frame.len()).sum();
        let fits = size <= MAX_ORDERED_BYTES
            && pending_bytes + size <= MAX_PENDING.0
            && self.pending.len() < MAX_PENDING.1;
        if way.is_some() && !fits {
            self.transfer_until = now + TRANSFER_S;
        }
        match way.filter(|_| now >= self.transfer_until) {
            Some((path, bytes)) => {
                if is_urgent && path.is_lossy() {
                    for earlier in self.pending.iter_mut().filter(|it| !it.is_urgent) {
                        (earlier.is_urgent, earlier.resend_at) = (true, now);
                    }
                }
                let (number, frame) = (self.last_number, bytes.clone());
                let missing = cut(delivery, number, &frame).map(|piece| 1 << piece.index).sum();
                let mut pending = Pending {
                    number,
                    delivery,
                    frame,
                    missing,
                    is_urgent,
                    sends: 0,
                    sent_at: now,
                    resend_at: now,
                };
                pending.send(now, path);
                self.pending.push_back(pending);
            }
            None => {
                self.fall_back();
                self.write(self.last_number, delivery, frame);
            }
        }
    }

    /// Gives the WebSocket all that may not have arrived. So a frame on the WebSocket never waits for the path.
    pub fn fall_back(&mut self) {
        while let Some(Pending { number, delivery, frame, .. }) = self.pending.pop_front() {
            self.write(number, delivery, Frame::Binary(frame));
        }
    }

    pub fn handle_outcome(&mut self, now: Time, outcome: Outcome) {
        let (number, index) = outcome.piece;
        let Ok(place) = self.pending.binary_search_by_key(&number, |pending| pending.number) else { return };
        let pending = &mut self.pending[place];
        if outcome.has_arrived {
            pending.missing &= !(1 << index);
        } else if outcome.sent_at >= pending.sent_at {
            pending.resend_at = now;
        }
        if pending.missing == 0 {
            self.pending.remove(place);
        }
    }

    pub fn repeat(&mut self, now: Time, path: &mut Path) {
        let is_packet_due = path.packet_due_at().is_some_and(|at| at <= now);
        let until = now + if is_packet_due { RIDE_S } else { 0.0 };
        if self.pending.iter().any(|pending| pending.resend_at <= until && pending.sends >= MAX_SENDS) {
            return self.fall_back();
        }
        self.pending.iter_mut().filter(|it| it.resend_at <= until).for_each(|it| it.send(now, path));
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest(self.pending.iter().map(|pending| Some(pending.resend_at)))
    }

    pub fn socket_bytes(&self) -> usize {
        self.socket_bytes
    }

    pub fn poll_socket(&mut self) -> Option<Frame> {
        self.socket.pop_front().inspect(|frame| self.socket_bytes -= frame.size())
    }

    fn write(&mut self, number: u64, delivery: Delivery, frame: Frame) {
        let is_barrier = delivery == Delivery::Barrier;
        let is_told = is_barrier || self.socket_number != number;
        let sequence = is_told.then(|| binary::write_sequence(AddonSequence { number, is_barrier }));
        for frame in sequence.into_iter().chain([frame]) {
            self.socket_bytes += frame.size();
            self.socket.push_back(frame);
        }
        self.socket_number = number + 1;
    }
}

impl Pending {
    fn send(&mut self, now: Time, path: &mut Path) {
        let pieces = cut(self.delivery, self.number, &self.frame);
        pieces.filter(|piece| self.missing >> piece.index & 1 != 0).for_each(|piece| path.push(piece));
        self.sends += 1;
        let is_first_of_two = self.sends % 2 == 1 && self.is_urgent && path.is_lossy();
        // The other end's timer may fire a little late.
        let wait_s = if is_first_of_two { REPEAT_S } else { path.patience_s() + REPEAT_S };
        // On a path that loses nothing, a late acknowledgement more likely means a queue, which a repeat would lengthen.
        let is_timed = path.is_lossy() || self.frame.len() <= SMALL_BYTES;
        (self.sent_at, self.resend_at) = (now, if is_timed { now + wait_s } else { f64::INFINITY });
    }
}
