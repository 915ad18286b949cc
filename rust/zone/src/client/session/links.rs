//! What waits to be written to each link: the current one, and those that still close.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use deltaplan_link::lane::Lane;
use deltaplan_link::outbox::Outbox;
use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_link::{Time, Transmit, earliest};
use deltaplan_protocol::fragment::Reassembly;
use deltaplan_protocol::{Contract, Decoded, Envelope, FrameRef, Message, decode_each};

use crate::client::event::Traffic;
use crate::link::LinkId;

/// Binary states wait this long after a write, so that the bots which a script sends one by one share a frame.
const HOLD_S: f64 = 0.004;

#[derive(Default)]
struct Link {
    outbox: Outbox,
    fragments: Reassembly,
    is_ready: bool,
    /// When the outbox will have something to write.
    wake_at: Option<Time>,
    lane: Lane,
    /// When the lane must be polled.
    lane_due_at: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Links {
    by_id: BTreeMap<LinkId, Link>,
    last_id: LinkId,
    traffic: Traffic,
    path_commands: VecDeque<PathCommand>,
}

impl Links {
    pub fn poll_ready(&mut self) -> Option<LinkId> {
        self.by_id.iter_mut().find_map(|(id, link)| std::mem::take(&mut link.is_ready).then_some(*id))
    }

    pub fn poll_transmit(&mut self, now: Time, id: LinkId) -> Option<Transmit> {
        let link = self.by_id.get_mut(&id)?;
        let transmit = link.lane.poll_socket(now, &mut link.outbox, |_| {});
        match &transmit {
            Some(Transmit::Frame(frame)) => self.traffic.bytes_out += frame.size() as u64,
            Some(_) => {}
            None => self.change(now, id, |_| {}),
        }
        transmit
    }

    /// `None` once the link has been reported as closed.
    pub fn outbox(&self, id: LinkId) -> Option<&Outbox> {
        self.by_id.get(&id).map(|link| &link.outbox)
    }

    /// The other's links may still report, and must not be taken for these.
    pub fn continue_from(&mut self, other: &Self) {
        self.last_id = other.last_id;
    }

    pub(super) fn open(&mut self) -> LinkId {
        self.last_id += 1;
        self.by_id.insert(self.last_id, Link { outbox: Outbox::new(HOLD_S), ..Link::default() });
        self.last_id
    }

    pub(super) fn remove(&mut self, now: Time, id: LinkId) {
        self.close_lane(now, id);
        self.by_id.remove(&id);
    }

    /// Takes receipts and fragments out of a frame of `size` bytes. Returns the messages for the session, and
    /// the size of the frame that they came in.
    pub(super) fn handle_frame(
        &mut self,
        now: Time,
        id: LinkId,
        contract: &Contract,
        decoded: Decoded,
        size: usize,
    ) -> (Decoded, usize) {
        let Some(link) = self.by_id.get_mut(&id) else { return (decoded, size) };
        self.traffic.bytes_in += size as u64;
        link.outbox.handle_frame(size);
        match &decoded[..] {
            [Ok(Envelope { message: Message::AddonReceipt(receipt), .. })] => {
                self.traffic.thinned_in += u64::from(receipt.thinned);
                self.change(now, id, |outbox| outbox.handle_receipt(now, receipt));
                (Vec::new(), size)
            }
            [Ok(Envelope { message: Message::AddonFragment(fragment), .. })] => {
                match link.fragments.push(fragment) {
                    Ok(Some(whole)) => (decode_each(contract, whole.as_ref()), whole.size()),
                    Ok(None) => (Vec::new(), size),
                    Err(error) => (vec![Err(error)], size),
                }
            }
            _ => (decoded, size),
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        earliest(self.by_id.values().flat_map(|link| [link.wake_at, link.lane_due_at]))
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        for link in self.by_id.values_mut() {
            link.is_ready |= link.wake_at.take_if(|at| *at <= now).is_some();
        }
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.traffic
    }

    pub(super) fn change(&mut self, now: Time, id: LinkId, action: impl FnOnce(&mut Outbox)) {
        let Some(link) = self.by_id.get_mut(&id) else { return };
        action(&mut link.outbox);
        let dropped = link.outbox.take_dropped_states();
        self.traffic.dropped_states += dropped;
        self.traffic.thinned_out += if link.outbox.uses_receipts() { dropped } else { 0 };
        link.wake_at = link.lane.socket_due_at(now, &link.outbox);
        link.is_ready |= link.wake_at.take_if(|at| *at <= now).is_some();
        link.lane_due_at = link.lane.path_due_at(now, &link.outbox);
    }
}

/// The UDP lanes.
impl Links {
    pub(super) fn lane(&self, id: LinkId) -> Option<&Lane> {
        self.by_id.get(&id).map(|link| &link.lane)
    }

    pub(super) fn open_lane(&mut self, now: Time, id: LinkId, remote: Remote) {
        if let Some(link) = self.by_id.get_mut(&id) {
            self.path_commands.push_back(PathCommand::Open {
                path: link.lane.open(now, id),
                remote,
                offer: None,
            });
            self.change(now, id, |_| {});
        }
    }

    pub(super) fn close_lane(&mut self, now: Time, id: LinkId) {
        let path = self.by_id.get_mut(&id).and_then(|link| link.lane.close());
        self.path_commands.extend(path.map(|path| PathCommand::Close { path }));
        self.change(now, id, |_| {});
    }

    pub(super) fn rest_lane(&mut self, now: Time, id: LinkId) {
        self.by_id.entry(id).and_modify(|link| link.lane.rest(now));
        self.change(now, id, |_| {});
    }

    pub(super) fn push_path_command(&mut self, command: PathCommand) {
        self.path_commands.push_back(command);
    }

    pub(super) fn handle_path(&mut self, now: Time, path: PathId, event: PathEvent) {
        let id = Lane::connection_of(path);
        if let Some(link) = self.by_id.get_mut(&id).filter(|link| link.lane.path_id() == Some(path)) {
            link.lane.handle_path(now, event);
            self.change(now, id, |_| {});
        }
    }

    /// Returns whether a frame from the WebSocket is to be read.
    pub(super) fn handle_socket_frame(&mut self, id: LinkId, frame: FrameRef) -> bool {
        self.by_id.get_mut(&id).is_none_or(|link| link.lane.handle_socket_frame(frame))
    }

    pub(super) fn poll_lane_frame(&mut self, id: LinkId) -> Option<Bytes> {
        self.by_id.get_mut(&id)?.lane.poll_frame()
    }

    /// Makes the packets that are due.
    pub(super) fn flush_lane(&mut self, now: Time, id: LinkId) {
        let Some(link) = self.by_id.get_mut(&id).filter(|it| it.lane_due_at.is_some_and(|at| at <= now))
        else {
            return;
        };
        while let Some(command) = link.lane.poll_path(now, &mut link.outbox, |_| {}) {
            if let PathCommand::Send { packet, .. } = &command {
                self.traffic.bytes_out += packet.len() as u64;
            }
            self.path_commands.push_back(command);
        }
        self.change(now, id, |_| {});
    }

    pub fn poll_path(&mut self) -> Option<PathCommand> {
        self.path_commands.pop_front()
    }
}
