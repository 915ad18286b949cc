//! The packets that go at once or not at all.

use std::collections::BTreeMap;

use deltaplan_link::path::PIECE_BYTES;
use deltaplan_link::streams::{Sender, multicast};
use deltaplan_link::{Bucket, Recipient, Time};
use deltaplan_protocol::DATAGRAM_LANES;
use deltaplan_protocol::v1::{AddonMulticast, AddonReceiver};

use crate::packet::STREAM;

#[derive(Default)]
pub(crate) struct Datagrams {
    /// Only the newest for each receiver.
    unsent: BTreeMap<Recipient, Vec<u8>>,
    bytes: Bucket,
    messages: Bucket,
}

impl Datagrams {
    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty()
    }

    pub fn push(&mut self, to: Recipient, packet: Vec<u8>) {
        self.unsent.insert(to, packet);
    }

    pub fn take(&mut self) -> impl Iterator<Item = (Recipient, Vec<u8>)> + use<> {
        std::mem::take(&mut self.unsent).into_iter()
    }

    /// Receivers share a message as long as it fits one UDP packet. Past the server's rates all lose their packets alike.
    pub fn flush(&mut self, now: Time, sender: &mut Sender) {
        let (bytes, messages) = (sender.rates().datagrams(), sender.rates().frame_messages());
        let has_room = !self.bytes.is_overdrawn(now, bytes) && !self.messages.is_overdrawn(now, messages);
        let mut groups: Vec<AddonMulticast> = Vec::new();
        for (to, head) in self.take().filter(|_| has_room) {
            let fits = |group: &AddonMulticast| multicast::weight(group) + head.len() < PIECE_BYTES;
            if !groups.last().is_some_and(fits) {
                groups.push(AddonMulticast::default());
            }
            let receiver = AddonReceiver { id: to.to_wire().to_owned(), head, ..AddonReceiver::default() };
            groups.last_mut().expect("there is a group").receivers.push(receiver);
        }
        for (group, index) in groups.into_iter().zip(0..) {
            self.bytes.spend(now, bytes.per_s, multicast::weight(&group) as f64);
            self.messages.spend(now, messages.per_s, 1.0);
            sender.send_datagram(STREAM, index % DATAGRAM_LANES, group);
        }
    }
}
