//! Checks what a call into the rules has asked for besides changing the state: timers, notices and the end.

use deltaplan_link::check_name;
use deltaplan_protocol::matches::Notice;

use crate::rules::effect::MAX_DATA_BYTES;
use crate::rules::info::Info;
use crate::rules::result::Outcome;
use crate::rules::timers::{Timer, Timers};
use crate::rules::{Effect, Moment};
use crate::value::Value;

/// How many effects one call may have.
const MAX_EFFECTS: usize = 1024;

/// Why a call must be undone.
pub(crate) struct Failure {
    pub text: String,
    /// The rules called `finish()` with a result that can never be used.
    pub is_bad_result: bool,
}

impl From<String> for Failure {
    fn from(text: String) -> Self {
        Self { text, is_bad_result: false }
    }
}

/// A call's effects, after all of them have been checked.
#[derive(Default)]
pub(crate) struct Changes {
    /// All timers, as the call leaves them.
    pub timers: Timers,
    /// Each notice with the slots that get it, or `None` for everyone.
    pub notices: Vec<(Notice, Option<Vec<i64>>)>,
    pub outcome: Option<Outcome>,
    pub wants_checkpoint: bool,
}

impl Changes {
    pub fn new(effects: Vec<Effect>, info: &Info, moment: &Moment, slots: usize) -> Result<Self, Failure> {
        let mut changes = Self { timers: moment.timers.clone(), ..Self::default() };
        if effects.len() > MAX_EFFECTS {
            return Err(format!("one call may set {MAX_EFFECTS} timers and notices").into());
        }
        for effect in effects {
            match effect {
                Effect::After { .. } | Effect::Cancel { .. } => {
                    changes.timers.change(info, moment.tick, &effect)?
                }
                Effect::Notify { name, data, slots } => {
                    check_name("a notice's name", &name)?;
                    data.check_size("a notice's data", MAX_DATA_BYTES)?;
                    changes.notices.push((Notice { name, data: data.to_bytes() }, slots));
                }
                Effect::Finish(_) if changes.outcome.is_some() => {}
                Effect::Finish(result) => {
                    let outcome = result.and_then(|result| Outcome::finished(&result, slots));
                    let failure = |cause| Failure { text: format!("finish(): {cause}"), is_bad_result: true };
                    changes.outcome = Some(outcome.map_err(failure)?);
                }
                Effect::Checkpoint => changes.wants_checkpoint = true,
            }
        }
        Ok(changes)
    }
}

/// Whether the effect gives a float where an int is needed, which is a fault in a journal of format 1.
pub(crate) fn takes_float_for_int(effect: &Effect, info: &Info) -> bool {
    fn floats(value: &Value) -> usize {
        let inner = value.as_container().into_iter().flat_map(|container| container.items());
        usize::from(matches!(value, Value::Float(_))) + inner.map(floats).sum::<usize>()
    }
    match effect {
        Effect::Finish(Ok(result)) => result.get("places").is_some_and(|places| floats(places) > 0),
        Effect::After { method, arguments, .. } => {
            let taken =
                Timer::new(info, 0, method, arguments).map(|timer| timer.arguments).unwrap_or_default();
            let given = arguments.as_array().unwrap_or_default();
            given.iter().zip(&taken).any(|(given, taken)| floats(given) > floats(taken))
        }
        _ => false,
    }
}
