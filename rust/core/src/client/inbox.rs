//! What waits for the game's main thread.

use deltaplan_protocol::{Contract, Frame, Text};

use super::Event;
use crate::Time;
use crate::backlog::{Backlog, Class, Step};
use crate::zone::ZoneChange;

/// Past this many bytes, messages wait as text and are parsed again when they are read. Parsed, they
/// can take a hundred times the memory. A blocked game's share of a full zone stays below it.
const PARSED_LIMIT_BYTES: usize = 160 * 1024;

enum Unread {
    Event(Event),
    Message(Text),
    /// A state that came while no script listened. One may begin to before the next frame.
    Unwanted(Text),
}

pub(super) struct Inbox {
    backlog: Backlog<Unread>,
    /// Whether the game read `Event::Message` in its last frame.
    pub has_listener: bool,
}

impl Default for Inbox {
    fn default() -> Self {
        Self { backlog: Backlog::default(), has_listener: true }
    }
}

impl Inbox {
    pub fn push_event(&mut self, now: Time, event: Event) {
        let (class, size) = match &event {
            Event::Timing { .. } => (Class::latest("timing"), 0),
            Event::Refused { text, .. } | Event::Unreadable(text) => (Class::Control, text.len()),
            Event::Zone(change, view) => (class_of(change), 64 * (view.members.len() + view.queue.len())),
            _ => (Class::Control, 0),
        };
        self.backlog.push(now, Unread::Event(event), class, size);
    }

    /// `is_optional` marks a state that the tracks have taken, so that only a listener needs it.
    pub fn push_message(&mut self, now: Time, frame: Frame, text: Text, is_optional: bool) {
        let (class, size) = (Class::of(&frame), text.size());
        let unread = match self.backlog.bytes() + size {
            _ if is_optional && !self.has_listener => Unread::Unwanted(text),
            ..=PARSED_LIMIT_BYTES => Unread::Event(Event::Message(frame)),
            _ => Unread::Message(text),
        };
        self.backlog.push(now, unread, class, size);
    }

    /// Drops what a game that was blocked no longer needs.
    pub fn catch_up(&mut self, now: Time) {
        if !self.has_listener {
            self.backlog.retain(|unread| !matches!(unread, Unread::Unwanted(_)));
        }
        self.backlog.catch_up(now);
    }

    pub fn pop(&mut self, contract: &Contract) -> Option<Event> {
        match self.backlog.pop()?.item {
            Unread::Event(event) => Some(event),
            Unread::Message(text) | Unread::Unwanted(text) => {
                let frame = contract.read(text.as_str()).ok().flatten();
                Some(Event::Message(frame.expect("the text was read on its way in")))
            }
        }
    }

    pub fn has_zone_changes(&self) -> bool {
        self.backlog.iter().any(is_zone_change)
    }

    pub fn forget_zone_changes(&mut self) {
        self.backlog.retain(|unread| !is_zone_change(unread));
    }

    /// The states dropped since the last call that a script would have heard.
    pub fn take_dropped_states(&mut self) -> u64 {
        self.backlog.take_dropped_states() * u64::from(self.has_listener)
    }

    /// Whether the last zone change may have been dropped, so that the game needs the current view again.
    pub fn take_has_folded(&mut self) -> bool {
        self.backlog.take_has_folded()
    }

    pub fn clear(&mut self) {
        self.backlog.clear();
    }

    pub fn len(&self) -> usize {
        self.backlog.len()
    }

    pub fn overflowed(&self) -> bool {
        self.backlog.overflowed()
    }
}

fn is_zone_change(unread: &Unread) -> bool {
    matches!(unread, Unread::Event(Event::Zone(..)))
}

fn class_of(change: &ZoneChange) -> Class {
    match change {
        ZoneChange::State => Class::latest("view"),
        ZoneChange::PeerJoined(id) => Class::roster_change(id, Step::Joined),
        ZoneChange::PeerLeft(id) => Class::roster_change(id, Step::Left),
        ZoneChange::PeerAway(id) => Class::roster_change(id, Step::Away),
        ZoneChange::PeerReturned(id) => Class::roster_change(id, Step::Returned),
        ZoneChange::Leader => Class::notice("leader"),
        ZoneChange::Isolation => Class::notice("isolation"),
        _ => Class::Control,
    }
}
