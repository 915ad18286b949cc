//! All that a call into the rules can read besides the state and the players. With the state it makes a checkpoint.

use std::rc::Rc;

use crate::rules::input::Inputs;
use crate::rules::past::{Past, Rewound};
use crate::rules::timers::Timers;
use crate::rules::{Effect, Info};
use crate::value::{MAX_STATE_BYTES, Value};

/// A clone is cheap.
#[derive(Clone, Default)]
pub struct Moment {
    pub tick: u64,
    /// The index of the next random number. `None` in a call that isn't part of the match, and so must not draw.
    pub draws: Option<u64>,
    pub(crate) inputs: Rc<Inputs>,
    pub(crate) timers: Timers,
    pub(crate) past: Rc<Past>,
}

impl Moment {
    pub(crate) fn new(inputs: Inputs, rewind_ticks: usize) -> Self {
        let (inputs, past) = (Rc::new(inputs), Rc::new(Past::new(rewind_ticks)));
        Self { draws: Some(0), inputs, past, ..Self::default() }
    }

    /// An Array with each slot's input.
    pub fn inputs(&self) -> &Value {
        self.inputs.values()
    }

    /// The ticks until the first such timer is due, counting the `effects` of the call so far.
    pub fn ticks_left(
        &self,
        info: &Info,
        effects: &[Effect],
        method: &str,
        arguments: &Value,
    ) -> Result<Option<u64>, String> {
        let mut timers = self.timers.clone();
        effects.iter().try_for_each(|effect| timers.change(info, self.tick, effect))?;
        Ok(timers.due(info, method, arguments)?.map(|due| due.saturating_sub(self.tick)))
    }

    /// What that slot had on its screen when it gave this tick's input. `None` if no past is kept yet.
    pub fn rewind(&self, slot: usize) -> Option<Rewound<'_>> {
        self.past.rewind(self.inputs.lag_ticks(slot) - 1.0)
    }

    pub(crate) fn without_draws(&self) -> Self {
        Self { draws: None, ..self.clone() }
    }

    pub(crate) fn after_call(&self, timers: Timers, draws: u64) -> Self {
        Self { timers, draws: self.draws.map(|next| next + draws), ..self.clone() }
    }

    /// What a match doesn't use is left out, so its hashes are the same in every format.
    pub(crate) fn checkpoint(&self, state: Value) -> Result<Value, String> {
        let optional = [
            ("draws", self.draws.filter(|count| *count > 0).map(|count| Value::Int(count as i64))),
            ("inputs", self.inputs.to_value()),
            ("past", self.past.is_kept().then(|| self.past.to_value(&state))),
        ];
        let used = optional.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let checkpoint =
            Value::dictionary([("state", state), ("timers", self.timers.to_value())].into_iter().chain(used));
        checkpoint.check_size("the state and the timers", MAX_STATE_BYTES).map(|()| checkpoint)
    }

    /// Returns the checkpoint's state, unless it is malformed.
    pub(crate) fn restore<'a>(&mut self, info: &Info, tick: u64, checkpoint: &'a Value) -> Option<&'a Value> {
        let state = checkpoint.get("state").filter(|state| state.is_dictionary())?;
        let list = |key| checkpoint.get(key).map_or(Some(&[][..]), Value::as_array);
        self.tick = tick;
        self.draws = Some(checkpoint.get("draws").map_or(Some(0), Value::as_int)?.try_into().ok()?);
        self.timers = Timers::from_value(info, checkpoint.get("timers")?)?;
        Rc::make_mut(&mut self.inputs).restore(list("inputs")?)?;
        Rc::make_mut(&mut self.past).restore(state, list("past")?)?;
        Some(state)
    }
}
