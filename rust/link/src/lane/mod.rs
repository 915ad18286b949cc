//! The UDP lane: a second way between a client and its server, beside their WebSocket.
//!
//! It takes frames from an [`Outbox`], and gives the reader the same frames, except for lossy ones that were lost. Ordered
//! frames are numbered across both ways. Small ones take the path and are repeated until they have arrived. Large ones,
//! and all while the path is down, take the WebSocket.

mod receiver;
mod sender;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use deltaplan_protocol::paths::Delivery;
use deltaplan_protocol::{Encoded, FrameRef, binary};

use crate::backlog::Entry;
use crate::outbox::{Outbox, Outgoing};
use crate::path::{BATCH_BYTES, Figures, Path, PathCommand, PathEvent, PathId};
use crate::time::{Time, earliest};
use crate::transmit::Transmit;
use receiver::Receiver;
use sender::{SMALL_BYTES, Sender};

/// A saturated link that carries fewer bytes a second keeps to the WebSocket, whose headers are smaller.
const THIN_RATE: f64 = 64_000.0;
/// So does one on which packets wait this long in a growing queue, because repeats and probes would add to it.
const MAX_QUEUEING_S: f64 = 0.15;
/// The lane rests until neither has been so for this long.
const THIN_REST_S: f64 = 3.0;
/// Frames stay in the outbox, where they can be pruned, while this many bytes wait for the WebSocket.
const MAX_SOCKET_BYTES: usize = 128 * 1024;
/// An unused WebSocket gets a ping this often, or proxies and routers would forget it.
const SOCKET_KEEPALIVE_S: f64 = 15.0;

/// Until it is first opened it passes everything through, and takes no memory.
#[derive(Default)]
pub struct Lane(Option<Box<Numbered>>);

#[derive(Default)]
struct Numbered {
    path: Option<(PathId, Path)>,
    paths: u32,
    is_in_use: bool,
    sender: Sender,
    receiver: Receiver,
    socket_written_at: Time,
}

impl Lane {
    /// The connection whose lane a path is. Ids below 2^32 are left for other paths, and give 0.
    pub fn connection_of(path: PathId) -> u64 {
        path >> u32::BITS
    }

    /// Begins a path for the connection with this number. The last one must have been closed.
    pub fn open(&mut self, now: Time, connection: u64) -> PathId {
        let lane = self.0.get_or_insert_default();
        lane.paths = lane.paths.wrapping_add(1);
        let id = connection << u32::BITS | u64::from(lane.paths);
        lane.path = Some((id, Path::new(now)));
        lane.receiver.handle_new_path();
        id
    }

    /// Returns the path that the driver must close.
    pub fn close(&mut self) -> Option<PathId> {
        let lane = self.0.as_mut()?;
        lane.stop_using();
        lane.path.take().map(|(id, _)| id)
    }

    /// Leaves what may not have arrived, and all that follows for a while, to the WebSocket. The system repeats a lost
    /// packet of that even while this process is frozen.
    pub fn rest(&mut self, now: Time) {
        if let Some(lane) = &mut self.0 {
            lane.path.iter_mut().for_each(|(_, path)| path.rest_until(now, now + THIN_REST_S));
            lane.stop_using();
        }
    }

    pub fn path_id(&self) -> Option<PathId> {
        self.0.as_ref()?.path.as_ref().map(|(id, _)| *id)
    }

    /// `None` unless the lane is in use.
    pub fn figures(&self) -> Option<Figures> {
        self.0.as_ref().filter(|lane| lane.is_in_use)?.path.as_ref()?.1.figures()
    }

    /// Returns whether a frame from the WebSocket is to be read. Drain [`poll_frame`](Self::poll_frame) after reading it.
    pub fn handle_socket_frame(&mut self, frame: FrameRef) -> bool {
        if let Some(sequence) = binary::read_sequence(frame) {
            self.0.get_or_insert_default().receiver.handle_sequence(sequence);
            return false;
        }
        self.0.as_mut().is_none_or(|lane| lane.receiver.handle_socket_frame())
    }

    /// Takes an event of the current path. Drain [`poll_frame`](Self::poll_frame) after it.
    pub fn handle_path(&mut self, now: Time, event: PathEvent) {
        let Some(Numbered { path: Some((_, path)), sender, receiver, .. }) = self.0.as_deref_mut() else {
            return;
        };
        match event {
            PathEvent::Described(_) => {}
            PathEvent::Opened { .. } => path.handle_opened(now),
            PathEvent::Packet(bytes) => {
                let pieces = path.handle_packet(now, &bytes, |pieces| receiver.has_room_for(pieces));
                pieces.into_iter().for_each(|piece| receiver.handle_piece(now, piece));
                while let Some(outcome) = path.poll_outcome() {
                    sender.handle_outcome(now, outcome);
                }
                self.0.iter_mut().for_each(|lane| lane.review(now));
            }
            PathEvent::Closed(_) => _ = self.close(),
        }
    }

    /// A binary frame that has come by the path.
    pub fn poll_frame(&mut self) -> Option<Bytes> {
        self.0.as_mut()?.receiver.poll()
    }

    /// When [`poll_socket`](Self::poll_socket) will have something, which may be at once.
    pub fn socket_due_at(&self, now: Time, outbox: &Outbox) -> Option<Time> {
        match &self.0 {
            Some(lane) if lane.sender.socket_bytes() > 0 => Some(now),
            Some(lane) if lane.is_in_use && !outbox.has_ping_or_close() => None,
            _ => outbox.due_at(now),
        }
    }

    /// Takes the place of [`Outbox::poll`].
    pub fn poll_socket(
        &mut self,
        now: Time,
        outbox: &mut Outbox,
        on_sent: impl FnMut(&Entry<Encoded>),
    ) -> Option<Transmit> {
        let Some(lane) = &mut self.0 else { return outbox.poll(now, on_sent) };
        if outbox.is_closing() {
            lane.stop_using();
        }
        let transmit = match lane.sender.poll_socket() {
            Some(frame) => Transmit::Frame(frame),
            None if lane.is_in_use && !outbox.has_ping_or_close() => return None,
            None => match outbox.poll_outgoing(now, None, on_sent)?.into_frame() {
                Ok((frame, delivery, is_urgent)) => {
                    lane.sender.push(now, frame, delivery, is_urgent, None);
                    Transmit::Frame(lane.sender.poll_socket()?)
                }
                Err(other) => other,
            },
        };
        lane.socket_written_at = now;
        Some(transmit)
    }

    /// When [`poll_path`](Self::poll_path) must be called, which may be at once.
    pub fn path_due_at(&self, now: Time, outbox: &Outbox) -> Option<Time> {
        let lane = self.0.as_ref()?;
        let frames = lane.takes_frames(outbox).then(|| outbox.due_at(now)).flatten();
        earliest([lane.path.as_ref()?.1.next_deadline(), lane.sender.next_deadline(), frames])
    }

    /// Gives the packets to send, and closes a path that is dead. It may also leave frames for the WebSocket.
    pub fn poll_path(
        &mut self,
        now: Time,
        outbox: &mut Outbox,
        mut on_sent: impl FnMut(&Entry<Encoded>),
    ) -> Option<PathCommand> {
        let lane = self.0.as_mut()?;
        let (_, path) = lane.path.as_mut()?;
        path.handle_timeout(now);
        if path.is_dead(now) {
            return self.close().map(|path| PathCommand::Close { path });
        }
        if (outbox.is_saturated(now) && outbox.thin_rate() < Some(THIN_RATE))
            || path.queueing_s() > MAX_QUEUEING_S
        {
            path.rest_until(now, now + THIN_REST_S);
        }
        lane.review(now);
        while lane.takes_frames(outbox)
            && let Some(Ok((frame, delivery, is_urgent))) =
                outbox.poll_outgoing(now, Some(BATCH_BYTES), &mut on_sent).map(Outgoing::into_frame)
        {
            // A thin link cuts its large messages small, and those still need the WebSocket's congestion control.
            let is_bulk = delivery != Delivery::LOSSY && outbox.is_limited() && frame.size() > SMALL_BYTES;
            let path = lane.path.as_mut().filter(|_| !is_bulk);
            lane.sender.push(now, frame, delivery, is_urgent, path.map(|(_, path)| path));
        }
        if lane.is_in_use && now - lane.socket_written_at > SOCKET_KEEPALIVE_S {
            lane.socket_written_at = now;
            outbox.ping();
        }
        let (id, path) = lane.path.as_mut()?;
        lane.sender.repeat(now, path);
        path.poll_packet(now).map(|packet| PathCommand::Send { path: *id, packet })
    }
}

impl Numbered {
    fn review(&mut self, now: Time) {
        self.is_in_use = self.path.as_ref().is_some_and(|(_, path)| path.is_usable(now));
        if !self.is_in_use {
            self.sender.fall_back();
        }
    }

    fn stop_using(&mut self) {
        self.is_in_use = false;
        self.sender.fall_back();
    }

    fn takes_frames(&self, outbox: &Outbox) -> bool {
        self.is_in_use && !outbox.has_ping_or_close() && self.sender.socket_bytes() < MAX_SOCKET_BYTES
    }
}
