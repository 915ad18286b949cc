//! This game's links to other peers, and what waits to go out on them.

use std::collections::BTreeMap;

use deltaplan_link::streams::multicast::{self, ITEM_BYTES, LANES, PART_BYTES};
use deltaplan_link::streams::{self, StreamId};
use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::DATAGRAM_LANES;
use deltaplan_protocol::multiplayer::head::Control;
use deltaplan_protocol::multiplayer::{Accept, Bundle, Head, Packet, Target};
use deltaplan_protocol::v1::{AddonMulticast, AddonPiece, AddonReceiver};
use prost::Message;

use crate::batch::Batch;
use crate::roster::{PeerId, pilot_id};
use crate::scene;

/// The stream that carries Godot's packets.
pub const STREAM: StreamId = StreamId::new(2).unwrap();
/// `MultiplayerPeer.TRANSFER_MODE_RELIABLE`.
pub const RELIABLE: u32 = 2;
/// `MultiplayerPeer.TRANSFER_MODE_UNRELIABLE_ORDERED`.
const ORDERED: u32 = 1;
/// Reliable bytes for one peer that may wait for the next flush.
pub const MAX_WAITING_BYTES: usize = 8 << 20;
/// A batch with more bytes than this takes no further packet.
const MAX_BUNDLE_BYTES: usize = 5 << 20;
/// A datagram is never cut, so a larger unreliable packet goes with the reliable ones while few of those wait.
const MAX_UNRELIABLE_BYTES: usize = 16 * 1024;
/// With its head, a datagram of this weight fits one UDP packet, so that a lost packet takes no others with it.
const DATAGRAM_BYTES: usize = 940;
/// Unreliable packets past this many bytes between two flushes are dropped.
const MAX_BATCH_BYTES: usize = 1 << 20;
/// An unreliable packet that goes with the reliable ones is dropped while this many bytes of those wait.
const MAX_BACKLOG_BYTES: usize = 256 * 1024;

/// Packets that have their heads.
enum Sealed {
    Reliable(AddonMulticast),
    Datagram { packets: u64, multicast: AddonMulticast },
}

#[derive(Default)]
struct PeerLink {
    id: u32,
    /// The bundles so far, by lane.
    bundles: [u64; LANES as usize],
    /// A bit for each lane that has had a reliable packet.
    used_lanes: u32,
    /// See `Head.serial`.
    serial: u64,
    /// The reliable bytes that have been put since the last flush.
    waiting_bytes: usize,
    /// A reliable packet has been refused, so nothing may follow.
    has_gap: bool,
    /// What waited in the stream for that peer after the last flush.
    queued_bytes: usize,
    /// See `Head.after`.
    after: u64,
    /// It rides on the first bundle.
    accept: Option<Accept>,
}

#[derive(Default)]
pub(crate) struct Sender {
    links: BTreeMap<PeerId, PeerLink>,
    /// Its packets are all in one lane. A packet in another seals it, so that light traffic keeps its order.
    reliable: Batch,
    lane: u32,
    /// Those that were put ahead of their receiver's first reliable packet, and those behind it.
    unreliable: [Batch; 2],
    /// What the next flush takes first, in order.
    sealed: Vec<Sealed>,
    is_server: bool,
    bundles: u64,
    /// Packets that were dropped here, once for each receiver.
    dropped: u64,
    message_budget: Bucket,
    datagram_budget: Bucket,
}

impl Sender {
    pub fn link(&self, peer: PeerId) -> Option<u32> {
        self.links.get(&peer).map(|link| link.id)
    }

    pub fn peers(&self) -> impl ExactSizeIterator<Item = PeerId> {
        self.links.keys().copied()
    }

    pub fn take_dropped(&mut self) -> u64 {
        std::mem::take(&mut self.dropped)
    }

    pub fn has_unsent(&self) -> bool {
        let has_batch = !self.reliable.is_empty() || self.unreliable.iter().any(|batch| !batch.is_empty());
        has_batch || !self.sealed.is_empty() || self.links.values().any(|link| link.queued_bytes > 0)
    }

    /// Closes every link, for a game that begins anew as the server or as a guest.
    pub fn reset(&mut self, is_server: bool) {
        self.seal();
        self.links.clear();
        self.is_server = is_server;
    }

    /// The server gives `accept`, and a guest `after`.
    pub fn open(&mut self, peer: PeerId, id: u32, after: u64, accept: Option<Accept>) {
        self.close(peer);
        self.links.insert(peer, PeerLink { id, after, accept, ..PeerLink::default() });
        if accept.is_some() {
            self.switch_lane(0);
            self.reliable.add_receiver(peer);
        }
    }

    /// What has been put still goes out.
    pub fn close(&mut self, peer: PeerId) {
        if self.links.contains_key(&peer) {
            self.seal();
            self.links.remove(&peer);
        }
    }

    /// This guest has read a bundle of the server's, which those others must read before what it sends from now on.
    pub fn follow(&mut self, bundle: &Bundle) {
        for peer in &bundle.receivers {
            self.links.entry(*peer).and_modify(|link| link.after = bundle.number);
        }
    }

    /// Takes back those of the reliable packets since the last flush.
    pub fn withhold(&mut self, is_withheld: impl Fn(&[u8]) -> bool) {
        self.reliable.retain(|packet| !is_withheld(packet));
        self.seal();
    }

    /// It follows all that has been put in lane 0.
    pub fn send_control(&mut self, peers: impl IntoIterator<Item = PeerId>, control: Control) {
        self.seal();
        let receiver = |peer| {
            let link = self.link(peer).unwrap_or_default();
            receiver(peer, &Head { link, control: Some(control.clone()), ..Head::default() })
        };
        let receivers: Vec<_> = peers.into_iter().map(receiver).collect();
        if !receivers.is_empty() {
            self.sealed.push(Sealed::Reliable(AddonMulticast { receivers, ..AddonMulticast::default() }));
        }
    }

    /// With a `target`, `peer` is the server and passes the packet on. Returns false if a reliable packet is the first to
    /// find no room. The link then has a gap, and takes nothing more.
    pub fn put(&mut self, peer: PeerId, target: Option<Target>, form: &Packet, data: &[u8]) -> bool {
        let Some(link) = self.links.get_mut(&peer) else { return true };
        let lane = form.channel % LANES;
        // As on ENet, an ordered packet never passes a reliable one of its channel, except in the default channel.
        let must_wait = form.mode == ORDERED && lane > 0 && link.used_lanes >> lane & 1 != 0;
        let is_datagram = form.mode != RELIABLE && data.len() <= MAX_UNRELIABLE_BYTES && !must_wait;
        let is_behind = usize::from(self.reliable.has_receiver(peer) || link.waiting_bytes > 0);
        let is_dropped = match form.mode {
            _ if link.has_gap => true,
            RELIABLE => false,
            _ if is_datagram => self.unreliable[is_behind].bytes() >= MAX_BATCH_BYTES,
            _ => link.queued_bytes + link.waiting_bytes >= MAX_BACKLOG_BYTES,
        };
        if is_dropped {
            link.serial += 1;
            self.dropped += 1;
            return true;
        }
        // It gives the bytes that the packet adds to that peer's share.
        let push = |batch: &mut Batch| match target {
            Some(target) => batch.push_through(peer, target, form, data),
            None => batch.push(peer, form, data),
        };
        if is_datagram && form.is_sync {
            // Rows of half the size fill datagrams well, wherever Godot has ended its own packets.
            scene::rows(data, DATAGRAM_BYTES / 2 - ITEM_BYTES)
                .for_each(|row| _ = self.unreliable[is_behind].push(peer, form, row));
            return true;
        } else if is_datagram {
            push(&mut self.unreliable[is_behind]);
            return true;
        } else if link.waiting_bytes > MAX_WAITING_BYTES {
            link.has_gap = true;
            self.dropped += 1;
            return false;
        }
        // A bundle must fit one message of the stream.
        if self.reliable.bytes() > MAX_BUNDLE_BYTES {
            self.seal();
        }
        self.switch_lane(lane);
        let bytes = push(&mut self.reliable);
        self.links.entry(peer).and_modify(|link| {
            link.waiting_bytes += bytes;
            link.used_lanes |= u32::from(form.mode == RELIABLE) << lane;
        });
        true
    }

    /// Waits for a later call while the game runs faster than the server accepts messages, unless this is the last.
    /// Returns false if the stream has dropped packets.
    pub fn flush(&mut self, now: Time, is_last: bool, streams: &mut streams::Sender) -> bool {
        let (message_rate, datagram_rate) = (streams.rates().frame_messages(), streams.rates().datagrams());
        if !is_last && self.message_budget.is_overdrawn(now, message_rate) {
            return true;
        }
        self.seal();
        streams.allow_direct_paths(STREAM);
        // A flush's datagrams go or are dropped together, so that no node's states are always the ones left out.
        let takes_datagrams = !self.datagram_budget.is_overdrawn(now, datagram_rate);
        let (mut has_room, mut has_reliable, mut datagrams) = (true, false, 0);
        for sealed in self.sealed.drain(..) {
            match sealed {
                Sealed::Reliable(multicast) => {
                    has_reliable = true;
                    has_room &= streams.queue(STREAM, multicast);
                }
                Sealed::Datagram { packets, .. } if !takes_datagrams => self.dropped += packets,
                Sealed::Datagram { packets, multicast } => {
                    let weight = multicast::weight(&multicast) as f64;
                    self.datagram_budget.spend(now, datagram_rate.per_s, weight);
                    if !streams.send_datagram(STREAM, datagrams % DATAGRAM_LANES, multicast) {
                        self.dropped += packets;
                    }
                    datagrams += 1;
                }
            }
        }
        // Reliable bundles share their messages, except across a datagram.
        let messages = datagrams + u32::from(has_reliable) * (1 + u32::from(datagrams > 1));
        self.message_budget.spend(now, message_rate.per_s, messages.into());
        self.dropped += u64::from(!has_room);
        for (peer, link) in &mut self.links {
            link.queued_bytes = streams.queued_bytes(STREAM, &pilot_id(*peer).unwrap_or_default());
            link.waiting_bytes = 0;
        }
        has_room
    }

    fn switch_lane(&mut self, lane: u32) {
        if lane != self.lane && !self.reliable.is_empty() {
            self.seal();
        }
        self.lane = lane;
    }

    /// Gives the batches their heads, while their links are still those that the packets were put on.
    fn seal(&mut self) {
        // Each batch may end with a short datagram, and all must fit the lanes, or some would supersede others.
        let share = self.unreliable.iter().map(Batch::bytes).sum::<usize>() / (DATAGRAM_LANES as usize - 2);
        self.seal_unreliable(0, share);
        self.seal_reliable();
        self.seal_unreliable(1, share);
    }

    /// Each datagram but the last holds at least `share` bytes, as far as it can.
    fn seal_unreliable(&mut self, index: usize, share: usize) {
        let (peers, pieces) = self.unreliable[index].take();
        let largest = pieces.iter().map(|piece| piece.data.len()).max().unwrap_or_default();
        // With many receivers a small datagram would consist mostly of their heads.
        let limit = (share + largest).max(peers.len() * 8 * ITEM_BYTES).clamp(DATAGRAM_BYTES, PART_BYTES);
        let mut unsealed = pieces.iter().peekable();
        while unsealed.peek().is_some() {
            let (mut pieces, mut weight, mut mask, mut counts) = (Vec::new(), 0, 0, [0; u32::BITS as usize]);
            while let Some(packet) = unsealed.next_if(|it| weight == 0 || weight + it.data.len() <= limit) {
                weight += multicast::append(&mut pieces, packet.mask, &packet.data);
                mask |= packet.mask;
                (0..peers.len()).for_each(|bit| counts[bit] += u64::from(packet.mask >> bit & 1));
            }
            let receiver = |(peer, count): (&PeerId, u64)| {
                let link = self.links.get_mut(peer).expect("a link is closed only after a seal");
                link.serial += count;
                let PeerLink { id, bundles: [bundles, ..], after, serial, .. } = *link;
                receiver(*peer, &Head { link: id, bundles, after, serial, ..Head::default() })
            };
            let receivers = peers.iter().zip(counts).map(receiver).collect();
            let mut multicast = AddonMulticast { receivers, pieces, lane: 0 };
            multicast::restrict(&mut multicast, mask);
            self.sealed.push(Sealed::Datagram { packets: counts.iter().sum(), multicast });
        }
    }

    fn seal_reliable(&mut self) {
        if self.reliable.is_empty() {
            return;
        }
        let ((peers, mut pieces), lane) = (self.reliable.take(), self.lane);
        let mut opening = Bundle::default();
        if self.is_server && lane == 0 && peers.len() > 1 {
            self.bundles += 1;
            opening.number = self.bundles;
            opening.receivers = peers.clone();
        }
        pieces.insert(0, AddonPiece { mask: (1 << peers.len()) - 1, data: opening.encode_to_vec() });
        let receiver = |peer: &PeerId| {
            let link = self.links.get_mut(peer).expect("a link is closed only after a seal");
            let (bundles, after, accept) = (link.bundles[lane as usize], link.after, link.accept.take());
            link.bundles[lane as usize] += 1;
            receiver(*peer, &Head { link: link.id, lane, bundles, after, accept, ..Head::default() })
        };
        let receivers = peers.iter().map(receiver).collect();
        self.sealed.push(Sealed::Reliable(AddonMulticast { receivers, pieces, lane }));
    }
}

pub(crate) fn receiver(peer: PeerId, head: &Head) -> AddonReceiver {
    let (id, head) = (pilot_id(peer).unwrap_or_default(), head.encode_length_delimited_to_vec());
    AddonReceiver { id, head, ..AddonReceiver::default() }
}
