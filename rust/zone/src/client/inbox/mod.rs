//! What waits for the game's main thread.

mod notices;

use deltaplan_link::Time;
use deltaplan_link::backlog::Backlog;
use deltaplan_link::roster::ZoneChange;
use deltaplan_link::streams::{Input, StreamId};
use deltaplan_protocol::v1::AddonDatagram;
use deltaplan_protocol::{Class, Envelope, Step};

use crate::client::event::Event;
use crate::client::notice::Notice;
use notices::Notices;

struct Unread {
    event: Event,
    /// How many notices came before it.
    place: u64,
    /// It is a state that came while no script listened. It waits all the same, because a script may
    /// begin to listen before the next frame.
    is_unwanted: bool,
}

pub(crate) struct Inbox {
    backlog: Backlog<Unread>,
    notices: Notices,
    notices_pushed: u64,
    /// The unwanted states of the last frame. The next message frees them, on the network's thread,
    /// because freeing them would be a large part of the game's first frame after a stall. It holds one
    /// backlog at most.
    discarded: Vec<Unread>,
    /// Whether the game read `Event::Message` in its last frame.
    has_listener: bool,
    dropped_states: u64,
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            backlog: Backlog::default(),
            notices: Notices::default(),
            notices_pushed: 0,
            discarded: Vec::new(),
            has_listener: true,
            dropped_states: 0,
        }
    }
}

impl Inbox {
    pub fn set_has_listener(&mut self, has_listener: bool) {
        self.has_listener = has_listener;
    }

    pub fn push_event(&mut self, now: Time, event: Event) {
        let (class, size) = match &event {
            Event::Timing { .. } => (Class::latest("timing"), 0),
            Event::Refused { text, .. } | Event::Unreadable(text) => (Class::Control, text.len()),
            Event::Reply(data) => (Class::Control, data.len()),
            Event::Zone(change, view) => (class_of(change), 64 * (view.members.len() + view.queue.len())),
            _ => (Class::Control, 0),
        };
        self.backlog.push(now, Unread { event, place: self.notices_pushed, is_unwanted: false }, class, size);
        self.count_dropped_states();
    }

    /// `is_tracked` marks a state that the tracks have taken, so that only a listener needs it.
    pub fn push_message(&mut self, now: Time, envelope: Box<Envelope>, size: usize, is_tracked: bool) {
        self.discarded.clear();
        let (class, is_unwanted) = (envelope.class(), is_tracked && !self.has_listener);
        let unread = Unread { event: Event::Message(envelope), place: self.notices_pushed, is_unwanted };
        self.backlog.push(now, unread, class, size);
        self.count_dropped_states();
    }

    /// It waits among the states, where a flood of them can't push an event out.
    pub fn push_datagram(&mut self, now: Time, from_id: &str, datagram: AddonDatagram) {
        let Some(stream) = StreamId::new(datagram.stream_id) else { return };
        let (class, size) = (Class::datagram(from_id, &datagram), datagram.payload.len());
        let input = Input::Datagram { from: from_id.into(), data: datagram.payload };
        let event = Event::Notice(Notice::Stream(stream, input));
        self.backlog.push(now, Unread { event, place: self.notices_pushed, is_unwanted: false }, class, size);
        self.count_dropped_states();
    }

    pub fn push_notice(&mut self, notice: Notice) {
        self.notices.push(self.notices_pushed, notice);
        self.notices_pushed += 1;
    }

    /// Drops what a game that was blocked no longer needs.
    pub fn catch_up(&mut self, now: Time) {
        if !self.has_listener {
            self.backlog.extract(&mut self.discarded, |unread| unread.is_unwanted);
        }
        self.backlog.catch_up(now);
        self.count_dropped_states();
    }

    pub fn pop(&mut self) -> Option<Event> {
        if self
            .notices
            .first_place(None)
            .is_some_and(|place| self.backlog.front().is_none_or(|it| place < it.item.place))
        {
            return self.notices.pop().map(Event::Notice);
        }
        self.backlog.pop().map(|entry| entry.item.event)
    }

    /// Takes one stream's inputs, as far as no zone change or other notice comes before them. They pass the rest.
    pub fn take_stream(&mut self, stream: StreamId) -> Vec<Input> {
        let change = self.backlog.iter().find(|unread| is_zone_change(unread)).map(|unread| unread.place);
        let barrier =
            self.notices.first_place(Some(stream)).into_iter().chain(change).min().unwrap_or(u64::MAX);
        let is_datagram =
            |it: &Unread| matches!(it.event, Event::Notice(Notice::Stream(id, _)) if id == stream);
        let (mut datagrams, mut is_open) = (Vec::new(), true);
        if self.backlog.iter().any(is_datagram) {
            self.backlog.extract(&mut datagrams, |unread| {
                is_open &= !is_zone_change(unread) && unread.place <= barrier;
                is_open && is_datagram(unread)
            });
        }
        let mut inputs = Vec::new();
        for Unread { event, place, .. } in datagrams {
            inputs.extend(std::iter::from_fn(|| self.notices.pop_from(stream, place)));
            if let Event::Notice(Notice::Stream(_, datagram)) = event {
                inputs.push(datagram);
            }
        }
        inputs.extend(std::iter::from_fn(|| self.notices.pop_from(stream, barrier)));
        inputs
    }

    /// The bits of the streams that can take no more for now.
    pub fn full_streams(&self) -> u32 {
        self.notices.full_streams()
    }

    pub fn has_zone_changes(&self) -> bool {
        self.backlog.iter().any(is_zone_change)
    }

    pub fn forget_zone_changes(&mut self) {
        self.backlog.retain(|unread| !is_zone_change(unread));
        self.notices = Notices::default();
    }

    /// Whether updates of properties have been dropped, so that the game needs every table again.
    pub fn take_has_dropped_tables(&mut self) -> bool {
        self.notices.take_has_dropped_tables()
    }

    /// Whether the last zone change may have been dropped, so that the game needs the current view again.
    pub fn take_has_dropped_changes(&mut self) -> bool {
        self.backlog.take_has_folded()
    }

    pub fn clear(&mut self) {
        self.backlog.clear();
        (self.notices, self.discarded) = Default::default();
    }

    pub fn len(&self) -> usize {
        self.backlog.len() + self.notices.len()
    }

    /// The dropped states that a script would have heard.
    pub fn dropped_states(&self) -> u64 {
        self.dropped_states
    }

    /// Why the session must end, if more waits here than can be kept.
    pub fn overflow(&self) -> Option<&'static str> {
        self.backlog.overflowed().then_some("the game has left too many messages unread")
    }

    fn count_dropped_states(&mut self) {
        self.dropped_states += self.backlog.take_dropped_states() * u64::from(self.has_listener);
    }
}

fn is_zone_change(unread: &Unread) -> bool {
    matches!(unread.event, Event::Zone(..))
}

fn class_of(change: &ZoneChange) -> Class {
    match change {
        ZoneChange::State => Class::latest("view"),
        ZoneChange::Absence => Class::latest("absence"),
        ZoneChange::PeerJoined(id) => Class::roster_change(id, Step::Joined),
        ZoneChange::PeerLeft(id) => Class::roster_change(id, Step::Left),
        ZoneChange::PeerAway(id) => Class::roster_change(id, Step::Away),
        ZoneChange::PeerReturned(id) => Class::roster_change(id, Step::Returned),
        ZoneChange::Leader => Class::notice("leader"),
        ZoneChange::Isolation => Class::notice("isolation"),
        ZoneChange::Invitation => Class::notice("invitation"),
        _ => Class::Control,
    }
}

#[cfg(test)]
mod tests {
    use deltaplan_protocol::{Message, PilotState};

    use super::*;
    use deltaplan_link::Endpoint;

    #[test]
    fn packets_pass_timings_but_no_zone_change_and_no_other_event() {
        let (own, packets) = (StreamId::new(0).unwrap(), StreamId::new(2).unwrap());
        let message = || Input::Message { from: Endpoint::pilot("2"), name: String::new(), data: Vec::new() };
        let datagram = || Input::Datagram { from: "2".into(), data: Vec::new() };
        let mut inbox = Inbox::default();
        let push_packets = |inbox: &mut Inbox| {
            inbox.push_datagram(0.0, "2", AddonDatagram { stream_id: 2, ..AddonDatagram::default() });
            inbox.push_notice(Notice::Stream(packets, message()));
            inbox.push_datagram(0.0, "2", AddonDatagram { stream_id: 2, ..AddonDatagram::default() });
        };
        push_packets(&mut inbox);
        inbox.push_notice(Notice::Stream(own, message()));
        push_packets(&mut inbox);
        inbox.push_event(0.0, Event::Zone(ZoneChange::Leader, Box::default()));
        inbox.push_event(0.0, Event::Timing { round_trip_s: 0.0, server_offset_s: None });
        push_packets(&mut inbox);

        for left in [9, 5, 1] {
            assert_eq!(inbox.take_stream(packets), [datagram(), message(), datagram()]);
            assert_eq!(inbox.len(), left);
            inbox.pop();
        }
    }

    #[test]
    fn unwanted_states_are_freed_by_the_next_message_and_not_by_the_frame() {
        let state = || Box::new(Envelope::from(Message::PilotState(PilotState::default())));
        let mut inbox = Inbox::default();
        inbox.set_has_listener(false);
        inbox.push_event(0.0, Event::Dialing);
        inbox.push_message(0.0, state(), 100, true);
        inbox.push_event(0.0, Event::Greeting);
        inbox.push_message(0.0, state(), 100, true);

        inbox.catch_up(0.0);
        assert_eq!(inbox.discarded.len(), 2);
        assert!(matches!(inbox.pop(), Some(Event::Dialing)));
        assert!(matches!(inbox.pop(), Some(Event::Greeting)));
        assert_eq!((inbox.len(), inbox.backlog.bytes()), (0, 0));

        inbox.push_message(0.1, state(), 100, true);
        assert!(inbox.discarded.is_empty());
    }
}
