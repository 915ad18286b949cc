//! Others' streams. Each event is read once, and the parts of a message are joined.

use std::collections::BTreeMap;

use deltaplan_protocol::cut;
use deltaplan_protocol::v1::{AddonEvent, AddonEvents, AddonPosition};

use super::id::{MAX_POSITIONS, StreamId, UNKNOWN_STREAM};
use super::inbox::Input;
use super::log::is_loss;
use super::multicast::LANES;
use crate::ids::Endpoint;
use crate::roster::{MAX_ID_LEN, ZoneView};

/// A larger message arrives as a gap.
pub const MAX_MESSAGE_BYTES: usize = 12 << 20;
/// Past this many bytes of unfinished messages, the largest becomes a gap. Those of pilots who have left go first.
const MAX_UNFINISHED_BYTES: usize = 64 << 20;

struct Stream {
    position: AddonPosition,
    /// `None` until an event has come.
    origin: Option<(StreamId, Endpoint)>,
    /// The beginning of each lane's next message. After a gap a lane has none until a message begins.
    unfinished: BTreeMap<u32, Vec<u8>>,
}

/// Remembers how far each stream has been read, the oldest first. That outlasts every connection and server.
#[derive(Default)]
pub struct Receiver(Vec<Stream>);

impl Receiver {
    pub fn positions(&self) -> Vec<AddonPosition> {
        self.0.iter().map(|stream| stream.position).collect()
    }

    /// How far the stream with this key has been read, if a server has shown it to be that pilot's stream `id`.
    pub fn position(&self, key: u64, id: StreamId, from_id: &str) -> Option<u64> {
        let stream = self.0.iter().rfind(|stream| stream.position.stream == key)?;
        let (known_id, from) = stream.origin.as_ref()?;
        (*known_id == id && from.pilot_id().is_some_and(|known| known == from_id))
            .then_some(stream.position.number)
    }

    /// For a restarted game, which goes on from where its seat had got to.
    pub fn start_at(&mut self, positions: Vec<AddonPosition>) {
        self.0 = positions.into_iter().take(MAX_POSITIONS).map(Stream::at).collect();
    }

    /// Anyone's events may be lost, in any stream.
    pub fn handle_loss(&mut self, mut take: impl FnMut(StreamId, Input)) {
        self.0.iter_mut().for_each(|stream| stream.unfinished.clear());
        StreamId::all().for_each(|id| take(id, Input::Gap(None)));
    }

    pub fn handle_events(
        &mut self,
        zone: &ZoneView,
        run: AddonEvents,
        mut take: impl FnMut(StreamId, Input),
    ) {
        let Some(id) = StreamId::new(run.stream_id) else { return };
        if run.stream == UNKNOWN_STREAM {
            return self.handle_loss(take);
        }
        let stream = self.stream(zone, run.stream);
        // A sender who has lost their seat goes on in the same stream under a new id.
        let from = match stream.origin.take() {
            Some((_, known)) if known.to_wire() == run.from_id => known,
            _ => Endpoint::from_wire(cut(&run.from_id, MAX_ID_LEN)),
        };
        for input in run.events.into_iter().filter_map(|event| stream.read(&from, event)) {
            take(id, input);
        }
        stream.origin = Some((id, from));
        if stream.unfinished_bytes() > 0
            && self.0.iter().map(Stream::unfinished_bytes).sum::<usize>() > MAX_UNFINISHED_BYTES
            && let Some(Stream { origin: Some((id, from)), unfinished, .. }) = self
                .0
                .iter_mut()
                .max_by_key(|it| (it.unfinished_bytes() > 0 && it.has_left(zone), it.unfinished_bytes()))
        {
            unfinished.clear();
            take(*id, Input::Gap(Some(from.clone())));
        }
    }

    fn stream(&mut self, zone: &ZoneView, key: u64) -> &mut Stream {
        let index = self.0.iter().rposition(|stream| stream.position.stream == key).unwrap_or_else(|| {
            if self.0.len() == MAX_POSITIONS {
                self.0.remove(self.0.iter().position(|stream| stream.has_left(zone)).unwrap_or(0));
            }
            self.0.push(Stream::at(AddonPosition { stream: key, number: 0 }));
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}

impl Stream {
    fn at(position: AddonPosition) -> Self {
        Self { position, origin: None, unfinished: BTreeMap::new() }
    }

    fn has_left(&self, zone: &ZoneView) -> bool {
        self.origin
            .as_ref()
            .is_none_or(|(_, from)| from.pilot_id().is_some_and(|id| zone.member(id).is_none()))
    }

    fn unfinished_bytes(&self) -> usize {
        self.unfinished.values().map(Vec::len).sum()
    }

    fn read(&mut self, from: &Endpoint, event: AddonEvent) -> Option<Input> {
        if event.number <= self.position.number {
            return None;
        }
        self.position.number = event.number;
        if is_loss(&event) {
            self.unfinished.clear();
            return Some(Input::Gap(Some(from.clone())));
        }
        let AddonEvent { name, mut data, offset, is_partial, lane, .. } = event;
        let lane = lane % LANES;
        if offset > 0 {
            let mut begun = self.unfinished.remove(&lane)?;
            if begun.len() != offset as usize || begun.len() + data.len() > MAX_MESSAGE_BYTES {
                return Some(Input::Gap(Some(from.clone())));
            }
            begun.append(&mut data);
            data = begun;
            self.unfinished.insert(lane, Vec::new());
        }
        // A message in one part may pass between the parts of a larger one. A first part replaces what its sender
        // has discarded.
        if is_partial {
            self.unfinished.insert(lane, data);
            return None;
        }
        Some(Input::Message { from: from.clone(), name, data })
    }
}
