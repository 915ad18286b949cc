//! The calls that rules have set for later ticks.

use std::collections::VecDeque;
use std::rc::Rc;

use deltaplan_protocol::cut;

use crate::rules::effect::MAX_DATA_BYTES;
use crate::rules::{Effect, Info, Signature};
use crate::value::Value;

const MAX_TIMERS: usize = 1024;

pub(crate) struct Timer {
    pub due: u64,
    pub method: String,
    pub arguments: Vec<Value>,
}

impl Timer {
    /// A stored timer is checked like a new one, so that no file can call a method of the engine's.
    pub fn new(info: &Info, due: u64, method: &str, arguments: &Value) -> Result<Self, String> {
        let signature = signature_of(info, method)?;
        arguments.check_size("a timer's arguments", MAX_DATA_BYTES)?;
        let arguments = signature.check(0, arguments.as_array().unwrap_or_default());
        let arguments = arguments.map_err(|cause| format!("{method}: {cause}"))?;
        Ok(Self { due, method: method.to_owned(), arguments })
    }
}

/// Sorted by the tick at which they are due, and then by the order in which they were set. A clone is cheap.
#[derive(Clone, Default)]
pub(crate) struct Timers(Rc<VecDeque<Rc<Timer>>>);

impl Timers {
    pub fn from_value(info: &Info, stored: &Value) -> Option<Self> {
        let timer = |stored: &Value| {
            let [due, method, arguments] = stored.as_array()? else { return None };
            Timer::new(info, due.as_int()?.try_into().ok()?, method.as_text()?, arguments).ok().map(Rc::new)
        };
        stored.as_array()?.iter().map(timer).collect::<Option<_>>().map(|timers| Self(Rc::new(timers)))
    }

    pub fn to_value(&self) -> Value {
        Value::array(self.0.iter().map(|timer| {
            let arguments = Value::array(timer.arguments.clone());
            Value::array([Value::Int(timer.due as i64), Value::text(&timer.method), arguments])
        }))
    }

    pub fn first_due(&self) -> Option<u64> {
        self.0.front().map(|timer| timer.due)
    }

    pub fn pop_due(&mut self, tick: u64) -> Option<Rc<Timer>> {
        self.0.front().filter(|timer| timer.due <= tick)?;
        Rc::make_mut(&mut self.0).pop_front()
    }

    /// When the first timer of that method is due whose arguments begin with these.
    pub fn due(&self, info: &Info, method: &str, arguments: &Value) -> Result<Option<u64>, String> {
        let is_meant = selector(info, method, arguments)?;
        Ok(self.0.iter().find(|timer| is_meant(timer)).map(|timer| timer.due))
    }

    /// Carries out an effect of a call in that tick, if it is about timers.
    pub fn change(&mut self, info: &Info, tick: u64, effect: &Effect) -> Result<(), String> {
        match effect {
            Effect::After { .. } if self.0.len() >= MAX_TIMERS => {
                return Err(format!("after(): {MAX_TIMERS} timers are set already"));
            }
            Effect::After { ticks, method, arguments } => {
                let due = tick + (*ticks).clamp(1, u32::MAX.into()) as u64;
                let timer =
                    Timer::new(info, due, method, arguments).map_err(|it| format!("after(): {it}"))?;
                let place = self.0.partition_point(|other| other.due <= due);
                Rc::make_mut(&mut self.0).insert(place, Rc::new(timer));
            }
            Effect::Cancel { method, arguments } => {
                let is_meant =
                    selector(info, method, arguments).map_err(|it| format!("cancel_timer(): {it}"))?;
                Rc::make_mut(&mut self.0).retain(|timer| !is_meant(timer));
            }
            _ => {}
        }
        Ok(())
    }
}

fn signature_of<'a>(info: &'a Info, method: &str) -> Result<&'a Signature, String> {
    let unknown = || format!("the rules have no method {:?} whose parameters can be stored", cut(method, 64));
    info.methods.get(method).ok_or_else(unknown)
}

/// The arguments are converted as a timer's are, so that `2` finds the timer that holds `2.0`.
fn selector<'a>(
    info: &Info,
    method: &'a str,
    arguments: &Value,
) -> Result<impl Fn(&Timer) -> bool + use<'a>, String> {
    let signature = signature_of(info, method)?;
    let partial = Signature { optional: signature.parameters.len(), ..signature.clone() };
    let first = partial.check(0, arguments.as_array().unwrap_or_default());
    let first = first.map_err(|cause| format!("{method}: {cause}"))?;
    Ok(move |timer: &Timer| timer.method == method && timer.arguments.starts_with(&first))
}
