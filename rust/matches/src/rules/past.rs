//! The states of the last ticks, in which rules look up what a player saw.

use std::collections::VecDeque;

use deltaplan_protocol::value::Kind;

use crate::value::{Value, apply, diff};

/// A moment between the states of two ticks.
pub struct Rewound<'a> {
    pub from: &'a Value,
    pub to: &'a Value,
    pub weight: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Past {
    /// The newest first. It is the state with which the last tick began.
    states: VecDeque<Value>,
    /// How many ticks before the newest can be looked up.
    ticks: usize,
}

impl Past {
    pub fn new(ticks: usize) -> Self {
        Self { states: VecDeque::new(), ticks }
    }

    pub fn is_kept(&self) -> bool {
        self.ticks > 0
    }

    pub fn push(&mut self, state: Value) {
        self.states.push_front(state);
        self.states.truncate(self.ticks + 1);
    }

    /// The moment that many ticks before the newest state, or else the nearest that is kept.
    pub fn rewind(&self, ticks: f64) -> Option<Rewound<'_>> {
        let ticks = ticks.clamp(0.0, self.states.len().checked_sub(1)? as f64);
        let (from, to) = (&self.states[ticks.ceil() as usize], &self.states[ticks.floor() as usize]);
        Some(Rewound { from, to, weight: 1.0 - ticks.fract() })
    }

    /// Each state is stored as a patch to the one after it, so that it costs only what has changed in a tick.
    pub fn to_value(&self, current: &Value) -> Value {
        let patch = |(newer, older)| Value::Numbers(Kind::PackedByteArray, diff(newer, older).into());
        Value::array([current].into_iter().chain(&self.states).zip(&self.states).map(patch))
    }

    /// Takes what [`to_value`](Self::to_value) gave.
    pub fn restore(&mut self, current: &Value, stored: &[Value]) -> Option<()> {
        self.states.clear();
        for patch in stored.iter().take(self.ticks + 1) {
            let Value::Numbers(_, patch) = patch else { return None };
            let older = apply(self.states.back().unwrap_or(current), patch).ok()?;
            self.states.push_back(Some(older).filter(Value::is_dictionary)?);
        }
        Some(())
    }
}
