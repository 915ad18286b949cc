//! One player's input at the authority. Each change waits for the tick that it names, or if it is late takes the next.

use std::collections::VecDeque;

use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::matches::Input;
use deltaplan_protocol::rates::INPUTS_ADMITTED;

use super::latch::Latch;
use crate::rules::Info;
use crate::rules::input::{Change, Fields};

/// A change that names a later tick takes effect after this long all the same, so that input never piles up.
const MAX_WAIT_S: f64 = 0.25;
/// A player who has sent nothing for this long, and for three ticks, has let go of everything.
const SILENCE_S: f64 = 1.0;
const MAX_WAITING: usize = 1024;
const MAX_PACKET_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub(crate) struct InputBuffer {
    /// `None` until a packet has come.
    latch: Option<Latch>,
    waiting: VecDeque<Change>,
    /// The newest packet's tick, and the match time at which it arrived.
    known_until: u64,
    arrived_s: f64,
    budget: Bucket,
}

impl InputBuffer {
    /// The newest packet's tick, and the match time at which it arrived.
    pub fn receipt(&self) -> (u64, f64) {
        (self.known_until, self.arrived_s)
    }

    /// The pair has the last tick and the match time now. A packet that no honest game would send counts as lost.
    pub fn handle_input(&mut self, now: Time, (tick, match_s): (u64, f64), info: &Info, input: &Input) {
        let is_wanted = input.tick > self.known_until
            && input.changes.len() <= MAX_PACKET_BYTES
            && self.budget.try_spend(now, INPUTS_ADMITTED, 1.0);
        let changes = is_wanted
            .then(|| Change::decode(input.tick.checked_sub(input.span)?, &input.changes, &info.input))
            .flatten();
        let Some(changes) = changes.filter(|it| it.len() + self.waiting.len() <= MAX_WAITING) else { return };
        let latest = info.ticks_in(match_s + MAX_WAIT_S);
        let new = changes.into_iter().filter(|it| it.tick > self.known_until && it.tick <= input.tick);
        self.waiting.extend(new.map(|change| Change { tick: change.tick.min(latest), ..change }));
        self.latch.get_or_insert_with(|| Latch::new(info.input.resting()));
        // No tick takes a spectator's changes.
        self.release(tick);
        self.known_until = input.tick;
        self.arrived_s = match_s;
    }

    /// The input for that tick, or `None` if it is at rest.
    pub fn take(&mut self, info: &Info, tick: u64) -> Option<Fields> {
        self.release(tick);
        let fields = self.latch.as_mut()?.take().clone();
        (tick <= info.ticks_in(self.arrived_s + SILENCE_S) + 3).then_some(fields)
    }

    fn release(&mut self, tick: u64) {
        while let Some(latch) = &mut self.latch
            && let Some(change) = self.waiting.pop_front_if(|change| change.tick <= tick)
        {
            latch.set(change.field, change.value);
        }
    }
}
