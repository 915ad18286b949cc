//! The order in which waiting messages leave: as they came while the link keeps up, and by turns when it doesn't.

use deltaplan_protocol::{Class, Encoded};

use super::fair_queue::{FairQueue, Next};
use crate::backlog::Backlog;
use crate::time::Time;

/// Thinning begins when a message has waited this long, whatever is known of the link.
const LATE_S: f64 = 0.25;

/// How a peer that confirms what it reads is served.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub is_thin: bool,
    pub fragment_bytes: usize,
}

/// Whatever is in `turns` came before all that is in `backlog`.
#[derive(Default)]
pub(super) struct Queue {
    backlog: Backlog<Encoded>,
    turns: FairQueue,
    is_thinning: bool,
}

impl Queue {
    /// Returns how many states it has dropped for that.
    pub fn push(&mut self, now: Time, message: Encoded, class: Class) -> u64 {
        let size = message.size();
        self.backlog.push(now, message, class, size);
        self.backlog.take_dropped_states()
    }

    pub fn is_empty(&self) -> bool {
        self.backlog.is_empty() && self.turns.is_empty()
    }

    pub fn overflowed(&self) -> bool {
        self.backlog.overflowed()
    }

    pub fn clear(&mut self) {
        self.backlog.clear();
        self.turns = FairQueue::default();
    }

    pub fn take_dropped_states(&mut self) -> u64 {
        self.backlog.take_dropped_states() + self.turns.take_dropped_states()
    }

    pub fn pop(&mut self, now: Time, pace: Option<Pace>) -> Option<Next> {
        let Some(pace) = pace else { return self.backlog.pop().map(Next::Whole) };
        self.thin_out(now, pace);
        if self.turns.is_empty() {
            let entry = self.backlog.pop()?;
            if entry.item.size() <= pace.fragment_bytes {
                return Some(Next::Whole(entry));
            }
            self.turns.push(entry);
        }
        self.turns.pop(pace.fragment_bytes)
    }

    /// The link takes no more for now. States that would hold up an ordered message are dropped: it can't pass
    /// them, or a pilot's state might arrive after word that the pilot has left.
    pub fn give_way(&mut self, now: Time, pace: Option<Pace>) {
        let Some(pace) = pace else { return };
        self.thin_out(now, pace);
        if self.is_thinning && self.backlog.front().is_some_and(|entry| entry.class.is_ordered()) {
            self.turns.drop_states();
            self.backlog.drop_states_ahead_of_ordered();
        }
    }

    /// Moves messages into `turns` as far as the next ordered one, if the link doesn't keep up.
    fn thin_out(&mut self, now: Time, pace: Pace) {
        let is_late = self.backlog.front().is_some_and(|oldest| now - oldest.queued_at > LATE_S);
        self.is_thinning = pace.is_thin || is_late || (self.is_thinning && !self.turns.is_empty());
        while self.is_thinning
            && self
                .backlog
                .front()
                .is_some_and(|it| !it.class.is_ordered() && self.turns.has_room_for(it.class))
            && !self.turns.holds_ordered()
            && let Some(entry) = self.backlog.pop()
        {
            self.turns.push(entry);
        }
    }
}
