//! Takes back a failed tick, timer or `_presence`. A copy of the state before each call would cost too much, so the
//! rules go back to the last state that was read, and repeat the calls since.

use crate::rules::{Moment, Rules};
use crate::value::Value;

/// After this many calls the state should be read again.
const MAX_CALLS: usize = 1024;

struct Call {
    moment: Moment,
    method: String,
    arguments: Vec<Value>,
}

#[derive(Default)]
pub(crate) struct UndoLog {
    /// `None` before the setup, and once the rules have left a state that can't be read.
    base: Option<Value>,
    calls: Vec<Call>,
}

impl UndoLog {
    pub fn reset(&mut self, base: Option<Value>) {
        self.base = base;
        self.calls.clear();
    }

    pub fn base(&self) -> Option<&Value> {
        self.base.as_ref()
    }

    pub fn is_full(&self) -> bool {
        self.calls.len() >= MAX_CALLS
    }

    /// Records a call that has succeeded.
    pub fn push(&mut self, moment: &Moment, method: &str, arguments: &[Value]) {
        self.calls.push(Call {
            moment: moment.clone(),
            method: method.to_owned(),
            arguments: arguments.to_vec(),
        });
    }

    /// Repeats the calls on rules that are in the base state. Effects are dropped, because they have happened already.
    pub fn repeat(&self, rules: &mut dyn Rules) {
        self.calls.iter().for_each(|call| _ = rules.call(&call.moment, &call.method, &call.arguments));
    }
}
