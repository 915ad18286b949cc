//! Which packets have come, and when the other end must hear of that.

use deltaplan_protocol::paths::Packet;

use crate::time::Time;

/// An acknowledgement waits this long for a packet to ride on.
pub(super) const ACK_DELAY_S: f64 = 0.1;
/// The weight of one packet in the share of those that are lost.
pub(super) const LOSS_WEIGHT: f64 = 1.0 / 128.0;
/// After this many packets it doesn't wait, because it can name only the last 65.
const PROMPT_PACKETS: u32 = 16;
/// A longer gap is an outage, which says nothing of the usual loss.
const MAX_COUNTED_GAP: u64 = 4;

#[derive(Default)]
pub(super) struct Read {
    newest: u64,
    newest_at: Time,
    /// As in [`Packet`].
    missed: u64,
    unacknowledged: u32,
    due_at: Option<Time>,
    loss: f64,
}

impl Read {
    /// Returns whether the packet is new.
    pub fn handle_packet(&mut self, now: Time, packet: &Packet) -> bool {
        let bit = |index: u64| 1u64.checked_shl(index.try_into().unwrap_or(u32::MAX)).unwrap_or(0);
        let is_in_order = packet.number.wrapping_sub(self.newest) == 1;
        if packet.number > self.newest {
            let gap = packet.number - self.newest - 1;
            self.missed = self.missed.wrapping_mul(bit(gap + 1)) | bit(gap).wrapping_sub(1);
            (self.newest, self.newest_at) = (packet.number, now);
            (0..gap.min(MAX_COUNTED_GAP)).for_each(|_| self.loss += (1.0 - self.loss) * LOSS_WEIGHT);
            self.loss -= self.loss * LOSS_WEIGHT;
        } else {
            let own_bit = (self.newest - packet.number).checked_sub(1).map_or(0, bit);
            if self.missed & own_bit == 0 {
                return false;
            }
            self.missed &= !own_bit;
        }
        if packet.is_probe || !packet.pieces.is_empty() {
            self.unacknowledged += 1;
            // A gap is reported at once, so that the sender can repeat what it held.
            let is_prompt = packet.is_probe || !is_in_order || self.unacknowledged >= PROMPT_PACKETS;
            self.due_at = Some(if is_prompt { now } else { self.due_at.unwrap_or(now + ACK_DELAY_S) });
        }
        true
    }

    pub fn due_at(&self) -> Option<Time> {
        self.due_at
    }

    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// Begins a packet.
    pub fn acknowledge(&mut self, now: Time) -> Packet {
        (self.unacknowledged, self.due_at) = (0, None);
        let ack_delay_us = if self.newest == 0 { 0 } else { ((now - self.newest_at) * 1e6) as u32 };
        Packet { newest_read: self.newest, missed: self.missed, ack_delay_us, ..Packet::default() }
    }
}
