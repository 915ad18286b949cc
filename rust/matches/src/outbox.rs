//! The packets that a game or a worker has for others. Each receiver has a queue and a rate, so that no player can use
//! up an authority's link by asking for views or journals.

use std::collections::{BTreeMap, VecDeque};

use deltaplan_link::streams::{Sender, multicast};
use deltaplan_link::{Bucket, PilotId, Recipient, Time};
use deltaplan_protocol::matches::Packet;
use deltaplan_protocol::rates::MATCH_PACKETS;
use prost::Message;

use crate::datagrams::Datagrams;
use crate::packet::{HEADER_BYTES, STREAM, is_datagram};
use crate::value::MAX_STATE_BYTES;

/// Only a player who asks without reading can fill a queue. What doesn't fit is dropped.
const MAX_QUEUE_BYTES: usize = 3 * MAX_STATE_BYTES;
/// One call stops taking packets once it has this many bytes, so that a worker's report fits in one message.
const MAX_TAKEN_BYTES: usize = 2 << 20;

#[derive(Default)]
struct Queue {
    packets: VecDeque<Vec<u8>>,
    bytes: usize,
    /// What waited in the stream for that receiver after the last flush.
    stream_bytes: usize,
    budget: Bucket,
}

#[derive(Default)]
pub(crate) struct Outbox {
    queues: BTreeMap<Recipient, Queue>,
    /// The pilots whose queues in the stream the next flush empties.
    cleared: Vec<PilotId>,
    pub datagrams: Datagrams,
}

impl Outbox {
    /// Whether a flush has nothing to do.
    pub fn is_idle(&self) -> bool {
        self.cleared.is_empty()
            && self.datagrams.is_empty()
            && self.queues.values().all(|queue| queue.bytes + queue.stream_bytes == 0)
    }

    pub fn packets(&self) -> impl Iterator<Item = (&Recipient, &Vec<u8>)> {
        self.queues.iter().flat_map(|(to, queue)| queue.packets.iter().map(move |packet| (to, packet)))
    }

    /// A beacon replaces the one that waits. Both would pass the packets between them, and a player whom only the
    /// first lists would then drop those packets as stale.
    pub fn push(&mut self, to: impl Into<Recipient>, packet: &Packet) {
        let to = to.into();
        if is_datagram(packet) {
            return self.datagrams.push(to, packet.encode_to_vec());
        } else if to == Recipient::Everyone {
            self.queues.remove(&to);
        }
        let (bytes, queue) = (packet.encode_to_vec(), self.queues.entry(to).or_default());
        if queue.bytes + queue.stream_bytes + bytes.len() <= MAX_QUEUE_BYTES {
            queue.bytes += bytes.len();
            queue.packets.push_back(bytes);
        }
    }

    /// The bytes that wait for that pilot.
    pub fn backlog(&self, id: &str) -> usize {
        self.queues.iter().find(|(to, _)| to.to_wire() == id).map_or(0, |(_, it)| it.bytes + it.stream_bytes)
    }

    /// Drops what waits for these receivers, who have no use for it any more. Their budgets stay as they are.
    pub fn clear(&mut self, is_cleared: impl Fn(&Recipient) -> bool) {
        for (to, queue) in self.queues.iter_mut().filter(|(to, _)| is_cleared(to)) {
            if let (Recipient::Pilot(id), 1..) = (to, queue.stream_bytes) {
                self.cleared.push(id.clone());
            }
            *queue = Queue { budget: queue.budget, ..Queue::default() };
        }
    }

    /// Forgets the pilots who aren't present.
    pub fn retain(&mut self, is_present: impl Fn(&str) -> bool) {
        let is_gone = |to: &Recipient| matches!(to, Recipient::Pilot(id) if !is_present(id));
        self.clear(is_gone);
        self.queues.retain(|to, _| !is_gone(to));
    }

    /// The packets that may go now. Those for everyone come first, so that a beacon is never later than a younger packet.
    pub fn take(&mut self, now: Time) -> Vec<(Recipient, Vec<u8>)> {
        let (mut packets, mut bytes) = (Vec::new(), 0);
        for (to, queue) in &mut self.queues {
            while bytes < MAX_TAKEN_BYTES
                && !queue.budget.is_overdrawn(now, MATCH_PACKETS)
                && let Some(packet) = queue.packets.pop_front()
            {
                queue.budget.spend(now, MATCH_PACKETS.per_s, (packet.len() + HEADER_BYTES) as f64);
                queue.bytes -= packet.len();
                bytes += packet.len();
                packets.push((to.clone(), packet));
            }
        }
        packets
    }

    /// Packets for one other pilot can be large, so they wait in that pilot's queue. All others bypass the queues, so a
    /// beacon never waits behind a view. If the stream refuses a packet, whoever needs an answer sends it again.
    pub fn flush(&mut self, now: Time, my_id: &str, sender: &mut Sender) {
        self.cleared.drain(..).for_each(|id| sender.discard(STREAM, &id));
        for (to, bytes) in self.take(now) {
            match &to {
                Recipient::Pilot(id) if **id != *my_id => {
                    _ = sender.queue(STREAM, multicast::to_all([&**id], bytes))
                }
                _ => _ = sender.send(STREAM, &to, String::new(), bytes),
            }
        }
        self.datagrams.flush(now, sender);
        for (to, queue) in &mut self.queues {
            queue.stream_bytes = sender.queued_bytes(STREAM, to.to_wire());
        }
    }
}
