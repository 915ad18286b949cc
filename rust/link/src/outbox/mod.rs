//! What waits to be written to one connection, at a client or at a relay, and when it may go.

mod bandwidth;
mod fair_queue;
mod queue;
mod receipts;
#[cfg(test)]
mod tests;
mod window;

use deltaplan_protocol::binary::Batch;
use deltaplan_protocol::paths::Delivery;
use deltaplan_protocol::v1::AddonReceipt;
use deltaplan_protocol::{Class, Encoded, Encoding, Feature, Features, Frame, Message};
use smart_default::SmartDefault;

use crate::backlog::Entry;
use crate::time::{Time, earliest};
use crate::transmit::Transmit;
use fair_queue::Next;
use queue::{Pace, Queue};
use receipts::Receipts;
use window::Window;

/// A frame of states ends once it has this many bytes.
const BATCH_BYTES: usize = 4096;
/// A larger message goes in fragments. The first size holds a full message of the channel, also as JSON. The second is
/// for a link that is known to be thin.
const FRAGMENT_BYTES: (usize, usize) = (12 * 1024, 2048);
/// A thin link gets writes of about this size, so that packet headers take little of it.
const THIN_WRITE_BYTES: f64 = 1000.0;
const MAX_HOLD_S: f64 = 0.1;
const SATURATED_S: f64 = 2.0;

/// A [`Transmit`] for a connection that has two ways.
pub(crate) enum Outgoing {
    Frame(Frame, Delivery),
    /// An ordered frame that nobody waits for.
    Receipt(Frame),
    Ping,
    Close(u16),
}

impl Outgoing {
    /// The frame, its delivery and whether it is urgent, or else what only the WebSocket can carry.
    pub fn into_frame(self) -> Result<(Frame, Delivery, bool), Transmit> {
        match self {
            Self::Frame(frame, delivery) => Ok((frame, delivery, true)),
            Self::Receipt(frame) => Ok((frame, Delivery::Ordered, false)),
            other => Err(other.into()),
        }
    }
}

impl From<Outgoing> for Transmit {
    fn from(outgoing: Outgoing) -> Self {
        match outgoing {
            Outgoing::Frame(frame, _) | Outgoing::Receipt(frame) => Self::Frame(frame),
            Outgoing::Ping => Self::Ping,
            Outgoing::Close(code) => Self::Close(code),
        }
    }
}

/// Call [`poll`](Self::poll) while the socket takes more. Once it has given nothing, and after any input,
/// [`due_at`](Self::due_at) says when to call it again.
#[derive(SmartDefault)]
pub struct Outbox {
    encoding: Encoding,
    queue: Queue,
    /// `None` unless the peer confirms what it reads. Only its socket holds such a peer's states back.
    window: Option<Window>,
    receipts: Receipts,
    /// A binary state that comes this soon after a write of states waits this long, so that
    /// several share a frame and a packet.
    hold_s: f64,
    #[default(f64::NEG_INFINITY)]
    held_until: Time,
    /// Something other than a state waits, and doesn't wait for the hold.
    is_urgent: bool,
    /// The last poll gave a frame. What follows it now shares its write.
    is_writing: bool,
    /// It has left the queue, behind the states of the last frame.
    next_frame: Option<(Frame, Delivery)>,
    wants_ping: bool,
    close_code: Option<u16>,
    dropped_states: u64,
    #[default(f64::NEG_INFINITY)]
    held_back_at: Time,
}

impl Outbox {
    pub fn new(hold_s: f64) -> Self {
        Self { hold_s, ..Self::default() }
    }

    /// Uses the features that both sides support from now on.
    pub fn agree(&mut self, features: Features) {
        self.encoding = Encoding::agreed_by(features);
        self.window = features.has(Feature::Receipts).then(Window::default);
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn uses_receipts(&self) -> bool {
        self.window.is_some()
    }

    /// Whether the link has proved too thin for all that is offered to it.
    pub fn is_limited(&self) -> bool {
        self.thin_rate().is_some()
    }

    /// The bytes a second that such a link carries.
    pub fn thin_rate(&self) -> Option<f64> {
        self.window.as_ref()?.thin_rate()
    }

    /// Whether such a link has just held a message back. Its rate alone may only stem from one late moment.
    pub fn is_saturated(&self, now: Time) -> bool {
        self.is_limited() && now - self.held_back_at < SATURATED_S
    }

    /// The quickest recent receipt.
    pub fn round_trip_s(&self) -> Option<f64> {
        self.window.as_ref()?.least_round_trip_s()
    }

    /// Whether no message waits.
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Always takes the message. Check [`overflowed`](Self::overflowed) afterwards.
    pub fn push(&mut self, now: Time, message: Encoded, class: Class) {
        if !matches!(class, Class::State { .. }) {
            self.is_urgent = true;
        } else if self.queue.is_empty() && now < self.held_until {
            self.held_until = self.held_until.max(now + self.usual_hold_s());
        }
        let dropped = self.queue.push(now, message, class);
        self.count_dropped_states(dropped);
    }

    /// Sends a WebSocket ping ahead of all that waits.
    pub fn ping(&mut self) {
        self.wants_ping = true;
    }

    /// What waits still goes out, whatever the link has confirmed.
    pub fn close(&mut self, code: u16) {
        self.close_code = Some(code);
    }

    pub fn is_closing(&self) -> bool {
        self.close_code.is_some()
    }

    /// Whether [`poll`](Self::poll) has something other than frames to give.
    pub fn has_ping_or_close(&self) -> bool {
        self.wants_ping || self.is_closing()
    }

    /// The reader is so far behind that the only cure is to close its connection.
    pub fn overflowed(&self) -> bool {
        self.queue.overflowed()
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }

    /// The states dropped since the last call.
    pub fn take_dropped_states(&mut self) -> u64 {
        std::mem::take(&mut self.dropped_states)
    }

    /// A frame of `size` bytes has come from the peer.
    pub fn handle_frame(&mut self, size: usize) {
        self.receipts.handle_frame(size);
    }

    pub fn handle_receipt(&mut self, now: Time, receipt: &AddonReceipt) {
        self.receipts.handle_mark(now, receipt.mark);
        if let Some(window) = &mut self.window {
            window.handle_receipt(now, receipt);
        }
    }

    /// When `poll` will have something, which may be at once.
    pub fn due_at(&self, now: Time) -> Option<Time> {
        if self.has_ping_or_close() || self.next_frame.is_some() {
            return Some(now);
        }
        let messages = (!self.queue.is_empty()).then(|| self.open_at(now).max(self.hold_ends_at()));
        earliest([messages, self.receipts.due_at().filter(|_| self.uses_receipts())])
    }

    /// `on_sent` hears of each message as it leaves. After the last one of a closing connection, this gives
    /// [`Transmit::Close`] each time.
    pub fn poll(&mut self, now: Time, on_sent: impl FnMut(&Entry<Encoded>)) -> Option<Transmit> {
        self.poll_outgoing(now, None, on_sent).map(Transmit::from)
    }

    /// `batch_bytes` replaces the usual size of a frame of states.
    pub(crate) fn poll_outgoing(
        &mut self,
        now: Time,
        batch_bytes: Option<usize>,
        on_sent: impl FnMut(&Entry<Encoded>),
    ) -> Option<Outgoing> {
        if std::mem::take(&mut self.wants_ping) {
            return Some(Outgoing::Ping);
        }
        if !self.is_closing() && self.window.as_ref().is_some_and(Window::needs_mark_at_once) {
            return self.receipt(now, true);
        }
        let batch_bytes = batch_bytes.unwrap_or(BATCH_BYTES);
        let frame = self.next_frame.take().or_else(|| self.take_frame(now, batch_bytes, on_sent));
        let dropped = self.queue.take_dropped_states();
        self.count_dropped_states(dropped);
        let was_writing = std::mem::replace(&mut self.is_writing, frame.is_some());
        if let Some((frame, delivery)) = frame {
            if let Some(window) = &mut self.window {
                window.handle_written(frame.size());
            }
            return Some(Outgoing::Frame(frame, delivery));
        }
        self.is_urgent &= !was_writing;
        match self.close_code {
            Some(code) => Some(Outgoing::Close(code)),
            None => self.receipt(now, was_writing),
        }
    }

    fn take_frame(
        &mut self,
        now: Time,
        batch_bytes: usize,
        mut on_sent: impl FnMut(&Entry<Encoded>),
    ) -> Option<(Frame, Delivery)> {
        if !self.is_writing && !self.is_closing() && now < self.hold_ends_at() {
            return None;
        }
        let mut batch = Batch::default();
        while !batch.is_full() && batch.size() < batch_bytes && self.next_frame.is_none() {
            let pace = self.pace(now);
            if self.open_at(now) > now {
                self.queue.give_way(now, pace);
                self.held_back_at = now;
                break;
            }
            let (message, delivery) = match self.queue.pop(now, pace) {
                None => break,
                Some(Next::Whole(entry)) => {
                    on_sent(&entry);
                    if matches!(entry.class, Class::State { .. }) {
                        self.held_until = now + self.hold_s(now);
                    }
                    (entry.item, delivery_of(entry.class))
                }
                Some(Next::Fragment(fragment, finished)) => {
                    finished.iter().for_each(&mut on_sent);
                    // Fragments can't be lost, so a lossy message in them keeps its place as a barrier.
                    let is_barrier = finished.is_some_and(|it| delivery_of(it.class) != Delivery::Ordered);
                    let delivery = if is_barrier { Delivery::Barrier } else { Delivery::Ordered };
                    (self.encoding.encode_own(&Message::AddonFragment(fragment).into()), delivery)
                }
            };
            if let Some(window) = &mut self.window {
                window.spend(now, message.size());
            }
            match message {
                Encoded::State(state) if state.size() < BATCH_BYTES => batch.push(&state),
                other => self.next_frame = Some((other.into_frame(), delivery)),
            }
        }
        if batch.is_empty() { self.next_frame.take() } else { Some((batch.finish(), Delivery::LOSSY)) }
    }

    /// A receipt rides on the end of a write if it can, so that it costs no packet.
    fn receipt(&mut self, now: Time, ends_a_write: bool) -> Option<Outgoing> {
        let window = self.window.as_mut()?;
        let mark = ends_a_write.then(|| window.poll_mark(now)).flatten();
        let receipt = self.receipts.poll(now, mark, ends_a_write)?;
        let frame = self.encoding.encode_own(&Message::AddonReceipt(receipt).into()).into_frame();
        Some(Outgoing::Receipt(frame))
    }

    fn rate(&self, now: Time) -> Option<f64> {
        self.window.as_ref().filter(|_| !self.is_closing())?.rate(now)
    }

    fn open_at(&self, now: Time) -> Time {
        self.window.as_ref().filter(|_| !self.is_closing()).map_or(now, |window| window.open_at(now))
    }

    fn pace(&self, now: Time) -> Option<Pace> {
        let fragment_bytes = if self.rate(now).is_some() { FRAGMENT_BYTES.1 } else { FRAGMENT_BYTES.0 };
        self.uses_receipts().then(|| Pace { is_thin: self.is_limited(), fragment_bytes })
    }

    fn usual_hold_s(&self) -> f64 {
        if self.encoding == Encoding::Binary { self.hold_s } else { 0.0 }
    }

    fn hold_s(&self, now: Time) -> f64 {
        let thin = self.rate(now).filter(|_| self.is_limited()).map_or(0.0, |rate| THIN_WRITE_BYTES / rate);
        self.usual_hold_s().max(thin.min(MAX_HOLD_S))
    }

    fn hold_ends_at(&self) -> Time {
        if self.is_urgent { f64::NEG_INFINITY } else { self.held_until }
    }

    fn count_dropped_states(&mut self, count: u64) {
        if count > 0 {
            self.dropped_states += count;
            self.receipts.count_thinned(count);
        }
    }
}

fn delivery_of(class: Class) -> Delivery {
    match class {
        _ if class.is_lossy() => Delivery::LOSSY,
        _ if class.is_ordered() => Delivery::Barrier,
        _ => Delivery::Ordered,
    }
}
