//! This game's streams and datagrams, from a layer's call until a message has reached everyone.

use std::sync::Arc;

use deltaplan_protocol::cut;
use deltaplan_protocol::rates::ConnectionRates;
use deltaplan_protocol::v1::{
    AddonChannel, AddonDatagram, AddonEvent, AddonEvents, AddonMulticast, AddonProgress,
};

use super::feed::{Feed, fill};
use super::flow::MAX_WINDOW_BYTES;
use super::id::StreamId;
use super::inbox::Input;
use super::log::{LoggedEvent, event_weight};
use super::multicast;
use super::queues::Queues;
use super::scheduler::Scheduler;
use crate::ids::{Endpoint, Recipient};
use crate::refusal::Refusal;
use crate::roster::ZoneView;

/// The weight in one stream that may wait for a server to take it.
const MAX_WAITING_BYTES: usize = 512 * 1024;
/// The weight in one stream that is kept to be repeated after a takeover or a restart, what waits included.
const MAX_KEPT_BYTES: usize = 1 << 20;
/// A receiver for whom this much waits in one stream loses it.
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// More datagrams gather only if nobody polls the client, and then they are dropped.
const MAX_DATAGRAMS: usize = 512;

#[derive(Default)]
struct Stream {
    queues: Queues,
    feed: Feed,
    last_number: u64,
    /// The last number that any server has taken, and the weight of the events after it.
    confirmed: u64,
    waiting_bytes: usize,
    /// The last number that the current server has taken.
    taken: u64,
    /// The pilots for whom that server holds enough of this stream.
    behind_ids: Vec<String>,
}

#[derive(Default)]
pub struct Sender {
    streams: [Stream; StreamId::COUNT],
    /// Each with its arrival.
    datagrams: Vec<(u64, AddonDatagram)>,
    /// Orders the events of all streams and the datagrams.
    arrivals: u64,
    scheduler: Scheduler,
    zone: ZoneView,
    rates: ConnectionRates,
    /// `None` without a connection.
    window_bytes: Option<usize>,
    is_urgent: bool,
    /// A bit for each stream that may take direct paths.
    direct_streams: u32,
}

/// What a layer calls.
impl Sender {
    /// What the server accepts. A layer keeps its datagrams within that.
    pub fn rates(&self) -> ConnectionRates {
        self.rates
    }

    /// Sends a message of up to 32 KiB that waits for no receiver, and so passes what has been queued. A receiver who is
    /// far behind gets a gap. A message to this game itself comes back once the server has taken it.
    pub fn send(
        &mut self,
        stream: StreamId,
        to: &Recipient,
        name: String,
        data: Vec<u8>,
    ) -> Result<(), Refusal> {
        self.check(stream, to, name.len() + data.len())?;
        let event = AddonEvent { name, data, to_id: to.to_wire().to_owned(), ..AddonEvent::default() };
        self.streams[stream.index()].push(&mut self.arrivals, event);
        Ok(())
    }

    /// Whether [`send`](Self::send) would accept a message with this many bytes.
    pub fn check(&self, stream: StreamId, to: &Recipient, bytes: usize) -> Result<(), Refusal> {
        let weight = bytes + event_weight(&AddonEvent::default());
        match to {
            _ if !self.zone.is_inside() => Err(Refusal::not_in_zone()),
            Recipient::Server if !self.zone.has_workers => Err(Refusal::unsupported()),
            Recipient::Pilot(id) if self.zone.member(id).is_none() => {
                Err(Refusal::unknown_pilot(cut(id, 20)))
            }
            _ if self.streams[stream.index()].waiting_bytes + weight > MAX_WAITING_BYTES => {
                Err(Refusal::new(
                    Refusal::TOO_FAST,
                    format!("{MAX_WAITING_BYTES} bytes wait for the server already"),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Queues a message of any size up to [`MAX_MESSAGE_BYTES`](super::MAX_MESSAGE_BYTES). It goes to each receiver as
    /// fast as that one reads. Returns false if a receiver was so far behind that its queue has become a gap.
    pub fn queue(&mut self, stream: StreamId, mut message: AddonMulticast) -> bool {
        let members = message.receivers.iter().map(|receiver| self.zone.member(&receiver.id).is_some());
        let mask = members.enumerate().map(|(index, is_member)| u32::from(is_member) << index).sum();
        multicast::restrict(&mut message, mask);
        let (stream, mut has_room) = (&mut self.streams[stream.index()], true);
        for id in message.receivers.iter().map(|receiver| &receiver.id) {
            if stream.queues.bytes(id) > MAX_QUEUED_BYTES {
                stream.queues.remove(id);
                stream.push(&mut self.arrivals, AddonEvent { to_id: id.clone(), ..AddonEvent::default() });
                has_room = false;
            }
        }
        let window_bytes = self.window_bytes.unwrap_or(MAX_WINDOW_BYTES);
        for part in multicast::cut(message).into_iter().filter(|part| !part.receivers.is_empty()) {
            if stream.queues.is_empty() && stream.behind_ids.is_empty() && stream.waiting_bytes < window_bytes
            {
                stream.push_part(&mut self.arrivals, part);
            } else {
                stream.queues.push(part);
            }
        }
        stream.refill(&mut self.arrivals, window_bytes);
        self.is_urgent = true;
        has_room
    }

    /// Lets this stream's datagrams and queued messages take direct paths, in both directions. Each sender's messages
    /// keep their order, but those of different senders no longer come in the order in which the server took them.
    pub fn allow_direct_paths(&mut self, stream: StreamId) {
        self.direct_streams |= stream.bit();
    }

    pub fn allows_direct_paths(&self, stream: StreamId) -> bool {
        self.direct_streams & stream.bit() != 0
    }

    /// The bytes in that pilot's queue.
    pub fn queued_bytes(&self, stream: StreamId, id: &str) -> usize {
        self.streams[stream.index()].queues.bytes(id)
    }

    /// Empties that pilot's queue. They aren't told.
    pub fn discard(&mut self, stream: StreamId, id: &str) {
        self.streams[stream.index()].queues.remove(id);
    }

    /// Whether the server has said that a receiver doesn't keep up with this stream.
    pub fn has_slow_receiver(&self, stream: StreamId) -> bool {
        !self.streams[stream.index()].behind_ids.is_empty()
    }

    /// Sends bytes at once or not at all. On a slow link a newer datagram of the same `lane` supersedes them.
    /// Returns false if they are dropped here.
    pub fn send_datagram(&mut self, stream: StreamId, lane: u32, multicast: AddonMulticast) -> bool {
        let is_taken = self.window_bytes.is_some() && self.datagrams.len() < MAX_DATAGRAMS;
        if is_taken {
            self.arrivals += 1;
            let datagram = AddonDatagram {
                multicast: Some(multicast),
                lane,
                stream_id: stream.number(),
                payload: Vec::new(),
            };
            self.datagrams.push((self.arrivals, datagram));
        }
        is_taken
    }
}

/// What the owner of the connection calls.
impl Sender {
    pub fn set_zone(&mut self, zone: ZoneView) {
        self.zone = zone;
    }

    /// A new connection may lead to a server that has none of the events.
    pub fn handle_connect(&mut self, rates: ConnectionRates) {
        self.rates = rates;
        self.window_bytes = Some(MAX_WINDOW_BYTES);
        for stream in &mut self.streams {
            stream.feed.sent = 0;
            stream.taken = 0;
            stream.behind_ids.clear();
            stream.refill(&mut self.arrivals, MAX_WINDOW_BYTES);
        }
    }

    pub fn handle_disconnect(&mut self) {
        self.window_bytes = None;
        self.datagrams.clear();
    }

    /// The pilot has left, and their id may go to another when two copies of the zone merge.
    pub fn forget_receiver(&mut self, id: &str) {
        for stream in &mut self.streams {
            stream.queues.remove(id);
            stream.feed.log.forget_receiver(id);
            stream.waiting_bytes = stream.weight_after(stream.confirmed);
            stream.refill(&mut self.arrivals, self.window_bytes.unwrap_or(MAX_WINDOW_BYTES));
        }
    }

    /// `take` gets this game's messages to itself that the server now has.
    pub fn handle_progress(
        &mut self,
        message: &mut AddonChannel,
        window_bytes: usize,
        mut take: impl FnMut(StreamId, Input),
    ) {
        self.window_bytes = Some(window_bytes);
        for progress in message.progress.drain(..) {
            let Some(id) = StreamId::new(progress.stream_id) else { continue };
            let stream = &mut self.streams[id.index()];
            let events = stream.feed.log.after(stream.confirmed).map(|logged| &logged.event);
            for event in
                events.take_while(|it| it.number <= progress.taken).filter(|it| it.to_id == self.zone.my_id)
            {
                let from = Endpoint::pilot(&event.to_id);
                take(id, Input::Message { from, name: event.name.clone(), data: event.data.clone() });
            }
            stream.handle_progress(progress, message.audience);
            self.is_urgent |= !stream.queues.is_empty();
            stream.refill(&mut self.arrivals, window_bytes);
        }
    }

    /// Readies as much of the queues as may still go out before the connection closes.
    pub fn prepare_to_leave(&mut self) {
        for index in 0..StreamId::COUNT {
            let all: usize = self.streams.iter().map(|stream| stream.waiting_bytes).sum();
            let stream = &mut self.streams[index];
            stream.refill(&mut self.arrivals, MAX_WAITING_BYTES.saturating_sub(all - stream.waiting_bytes));
        }
    }

    pub fn has_unsent_in(&self, stream: StreamId) -> bool {
        self.streams[stream.index()].feed.next().is_some()
    }

    /// Whether [`fill`](Self::fill) would add anything.
    pub fn has_unsent(&self, max_backlog: usize, before: u64) -> bool {
        let heads =
            self.streams.iter().filter(|it| it.waiting_bytes <= max_backlog).filter_map(|it| it.feed.next());
        heads.into_iter().any(|logged| logged.arrival < before)
    }

    /// Whether something should go without waiting for more to share its frame.
    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    pub fn has_datagrams(&self) -> bool {
        !self.datagrams.is_empty()
    }

    /// Each comes with its arrival, before which [`fill`](Self::fill) should be called to keep the order.
    pub fn take_datagrams(&mut self) -> Vec<(u64, AddonDatagram)> {
        std::mem::take(&mut self.datagrams)
    }

    /// Adds unsent events to a message that weighs `bytes` already. `max_backlog` is the flow's.
    pub fn fill(&mut self, message: &mut AddonChannel, bytes: usize, max_backlog: usize, before: u64) {
        let streams =
            StreamId::all().zip(&mut self.streams).filter(|(_, it)| it.waiting_bytes <= max_backlog);
        let feeds = streams.map(|(id, stream)| (id.number(), &mut stream.feed)).collect();
        fill(&mut self.scheduler, feeds, bytes, before, |stream_id, logged| {
            match message.events.last_mut().filter(|run| run.stream_id == stream_id) {
                Some(run) => run.events.push(logged.event.clone()),
                None => message.events.push(AddonEvents {
                    stream_id,
                    events: vec![logged.event.clone()],
                    ..AddonEvents::default()
                }),
            }
        });
        self.is_urgent = self.has_unsent(usize::MAX, u64::MAX);
    }

    /// All that the current server may not have yet.
    pub fn untaken(&self) -> Vec<AddonEvents> {
        let run = |(id, stream): (StreamId, &Stream)| AddonEvents {
            stream_id: id.number(),
            events: stream.feed.log.after(stream.taken).map(|logged| logged.event.clone()).collect(),
            ..AddonEvents::default()
        };
        StreamId::all().zip(&self.streams).map(run).collect()
    }
}

impl Stream {
    fn push(&mut self, arrivals: &mut u64, event: AddonEvent) {
        *arrivals += 1;
        self.last_number += 1;
        self.waiting_bytes += event_weight(&event);
        let event = AddonEvent { number: self.last_number, ..event };
        self.feed.log.push(Arc::new(LoggedEvent { arrival: *arrivals, event, origin: None }));
        self.feed.log.shed_to(MAX_KEPT_BYTES);
    }

    fn push_part(&mut self, arrivals: &mut u64, part: AddonMulticast) {
        self.push(arrivals, AddonEvent { multicast: Some(part), ..AddonEvent::default() });
    }

    /// Parts get their numbers as late as possible, because nothing in this stream can pass them afterwards.
    fn refill(&mut self, arrivals: &mut u64, bytes: usize) {
        while self.waiting_bytes < bytes
            && let Some(part) = self.queues.pop(|id| self.behind_ids.iter().all(|behind| behind != id))
        {
            self.push_part(arrivals, part);
        }
    }

    fn handle_progress(&mut self, progress: AddonProgress, audience: u32) {
        let taken = progress.taken.min(self.last_number);
        self.feed.sent = self.feed.sent.max(taken);
        self.taken = self.taken.max(taken);
        if taken > self.confirmed {
            self.feed.log.set_audience(self.confirmed, taken, audience);
            self.confirmed = taken;
            self.waiting_bytes = self.weight_after(taken);
        }
        self.feed.log.release(progress.delivered.min(taken));
        self.behind_ids = progress.behind_ids;
    }

    fn weight_after(&self, number: u64) -> usize {
        self.feed.log.after(number).map(|logged| event_weight(&logged.event)).sum()
    }
}
