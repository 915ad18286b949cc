//! What a game tells a lobby, and the countdowns that it is told.

use std::collections::BTreeMap;

use deltaplan_link::Time;
use deltaplan_protocol::matches::{Phase, Readiness, Seat, Status};

use crate::rules::Info;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Intent {
    #[default]
    Undecided,
    Ready,
    Watching,
}

/// The intent is for the open lobby, or else for the next. The choice and the computers hold until they are changed.
#[derive(Default)]
pub(crate) struct Wishes {
    intent: Intent,
    starts_now: bool,
    pub choice: String,
    pub computers: u32,
}

impl Wishes {
    /// Turning an intent off does nothing if another one is set.
    pub fn set_intent(&mut self, intent: Intent, is_on: bool) {
        if is_on {
            self.intent = intent;
        } else if self.intent == intent {
            self.intent = Intent::Undecided;
        }
    }

    /// Whoever starts the match means to play, unless they have said that they watch.
    pub fn start_now(&mut self) {
        self.starts_now = true;
        self.set_intent(Intent::Ready, self.intent != Intent::Watching);
    }

    pub fn withdraw(&mut self) {
        (self.intent, self.starts_now) = Default::default();
    }

    /// A wish is used up when its lobby closes, or when it has got this game a slot in a running match.
    pub fn handle_status(&mut self, old: &Status, new: &Status) {
        let has_closed = old.phase() == Phase::Lobby && (new.number, new.phase) != (old.number, old.phase);
        let has_joined = old.match_id == new.match_id && old.slot.is_none() && new.slot.is_some();
        if has_closed || has_joined {
            self.withdraw();
        }
    }

    /// Offline there is no lobby, so the first slot gets this game's choice.
    pub fn choose_for(&self, seat: &mut Seat, info: &Info) {
        seat.choice = info.choice(&self.choice);
    }

    pub fn readiness(&self, is_loaded: bool, is_leader: bool) -> Readiness {
        Readiness {
            is_ready: self.intent == Intent::Ready,
            is_loaded,
            is_watching: self.intent == Intent::Watching,
            choice: self.choice.clone(),
            starts_now: self.starts_now && is_leader,
            computers: if is_leader { self.computers } else { 0 },
        }
    }
}

#[derive(Default)]
pub(crate) struct Countdowns {
    starts_at: Option<Time>,
    /// By slot.
    times_out_at: BTreeMap<u32, Time>,
}

impl Countdowns {
    /// The seconds in a status count from its arrival, so they are taken out of it.
    pub fn take_from(now: Time, status: &mut Status) -> Self {
        let absences = std::mem::take(&mut status.times_out_in_s).into_iter();
        Self {
            starts_at: status.starts_in_s.take().map(|seconds| now + f64::from(seconds)),
            times_out_at: absences.map(|(slot, seconds)| (slot, now + f64::from(seconds))).collect(),
        }
    }

    pub fn lobby(&self, now: Time) -> Option<f64> {
        self.starts_at.map(|at| (at - now).max(0.0))
    }

    pub fn absence(&self, now: Time, slot: u32) -> Option<f64> {
        self.times_out_at.get(&slot).map(|at| (at - now).max(0.0))
    }
}
