//! What passes between this game and one other pilot, as frames of a direct path.
//!
//! Nothing checks these frames on their way, so the reader applies the rules and the rates that a relay would.

use std::collections::VecDeque;

use deltaplan_link::streams::{StreamId, multicast};
use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::paths::DirectEvent;
use deltaplan_protocol::rates::{ConnectionRates, Rate};
use deltaplan_protocol::v1::AddonEvent;

/// A larger message is left to the relay, because a path neither repeats it nor controls congestion.
pub(super) const MAX_COPY_BYTES: usize = 4096;
/// The copies that may wait for an earlier event. Further ones are left to the relay.
const MAX_HELD_EVENTS: usize = 128;
/// The relay's states can be older than the direct ones for this long after the way has changed.
const OVERLAP_S: f64 = 1.0;
/// Seconds' worth of the rates that may come at once.
const BURST_S: f64 = 2.0;

#[derive(Default)]
pub(super) struct Traffic {
    /// The last event for this pilot in each stream. `None` until one has been seen.
    last_events: [Option<u64>; StreamId::COUNT],
    held_events: VecDeque<DirectEvent>,
    /// When the last direct state came, and its time.
    last_state: Option<(Time, f64)>,
    bytes: Bucket,
    messages: Bucket,
}

impl Traffic {
    /// Call it for each event that goes to the server. It gives a copy, without its stream and roster, of one that the
    /// pilot with this id can get directly.
    pub fn copy(&mut self, id: &str, stream: StreamId, event: &AddonEvent) -> Option<DirectEvent> {
        let payload = match &event.multicast {
            Some(multicast) => Some(multicast::payload_of(multicast, id)?),
            None if event.to_id.is_empty() || event.to_id == id => None,
            None => return None,
        };
        let (number, stream_id) = (event.number, stream.number());
        let previous = self.last_events[stream.index()].replace(number).unwrap_or(number - 1);
        let (receiver, data) = payload?;
        let is_whole = receiver.offset == 0 && !receiver.is_partial && data.len() <= MAX_COPY_BYTES;
        let lane = event.multicast.as_ref()?.lane;
        is_whole.then(|| DirectEvent { stream_id, number, previous, lane, data, ..DirectEvent::default() })
    }

    /// Events of this stream have gone to the server unseen.
    pub fn forget_last_event(&mut self, stream: StreamId) {
        self.last_events[stream.index()] = None;
    }

    pub fn admits_bytes(&mut self, now: Time, rates: ConnectionRates, weight: f64) -> bool {
        self.bytes.try_spend(now, rates.packets(), weight)
    }

    pub fn admits_message(&mut self, now: Time, rates: ConnectionRates) -> bool {
        let rate = Rate { per_s: rates.messages_per_s, burst: rates.messages_per_s * BURST_S };
        self.messages.try_spend(now, rate, 1.0)
    }

    pub fn hold(&mut self, event: DirectEvent) {
        if self.held_events.len() < MAX_HELD_EVENTS && event.data.len() <= MAX_COPY_BYTES {
            self.held_events.push_back(event);
        }
    }

    /// The next copy that may be read. `position` tells how far a copy's stream has been read, if it is known.
    pub fn poll_event(
        &mut self,
        roster: u32,
        position: impl Fn(&DirectEvent) -> Option<u64>,
    ) -> Option<DirectEvent> {
        let is_old = |event: &mut DirectEvent| position(event).is_some_and(|read| read >= event.number);
        while self.held_events.pop_front_if(is_old).is_some() {}
        // A change of the zone may be on its way that the event must not pass. Then the relay's copy is read.
        let is_next =
            |event: &mut DirectEvent| event.roster == roster && position(event) >= Some(event.previous);
        self.held_events.pop_front_if(is_next)
    }

    pub fn handle_state(&mut self, now: Time, t: f64) {
        self.last_state = Some((now, t));
    }

    /// Whether a state with this time, which has come through the relay, is older than one that has come directly.
    pub fn has_newer_state(&self, now: Time, t: f64) -> bool {
        self.last_state.is_some_and(|(at, newest)| now - at < OVERLAP_S && t < newest)
    }
}
