//! Rules with their tick, timers and players. The same calls always give the same state.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use deltaplan_protocol::cut;
use deltaplan_protocol::matches::{Notice, Presence, Seat, Start};

use super::dice::Seed;
use super::info::Info;
use super::reason::Reason;
use super::result::{Outcome, dictionary_in};
use super::rules::{Effect, Return, Rulebook, Rules};
use super::signature::is_finite;
use super::value::{MAX_STATE_BYTES, Value};
use crate::notice::Refusal;
use crate::reliable::check_name;

const MAX_TIMERS: usize = 1024;
/// Of one call.
const MAX_EFFECTS: usize = 1024;
/// Of faults outside commands.
const MAX_REPORTS: usize = 64;
/// Bytes in the data of an answer or a notice, and in a timer's arguments.
const MAX_DATA_BYTES: usize = 8 * 1024;

pub(super) enum Output {
    Notice(Notice, Vec<i64>),
    /// For the author of the rules.
    Fault(Refusal),
}

/// Why a command has changed nothing.
pub(super) struct Rejection {
    pub reason: String,
    pub text: String,
}

impl Rejection {
    pub fn new(reason: &str, text: impl ToString) -> Self {
        Self { reason: reason.to_owned(), text: text.to_string() }
    }
}

#[derive(Clone)]
struct Timer {
    due: u64,
    method: String,
    arguments: Vec<Value>,
}

/// What a call's effects come to, once all of them have been found sound.
#[derive(Default)]
struct Changes {
    timers: Vec<Timer>,
    notices: Vec<Output>,
    outcome: Option<Outcome>,
    wants_checkpoint: bool,
}

pub(super) struct Game {
    rules: Box<dyn Rules>,
    info: Rc<Info>,
    tick: u64,
    players: Vec<Seat>,
    /// By when they are due, and then in the order in which they were set.
    timers: VecDeque<Timer>,
    /// The state, unless the rules have run since it was read.
    state: Option<Value>,
    outcome: Option<Outcome>,
    wants_checkpoint: bool,
    outputs: VecDeque<Output>,
    /// A fault in `_tick` or `_view` comes again and again, and is reported once for its method and line.
    reported: BTreeSet<String>,
}

impl Game {
    /// Call [`set_up`](Self::set_up) or [`restore`](Self::restore) next.
    pub fn new(book: &Rulebook, seed: Seed, start: &Start, players: Vec<Seat>) -> Self {
        let mut rules = (book.make)(seed, &dictionary_in(&start.options));
        rules.set_players(&players);
        Self {
            rules,
            info: book.info.clone(),
            tick: 0,
            players,
            timers: VecDeque::new(),
            state: None,
            outcome: None,
            wants_checkpoint: false,
            outputs: VecDeque::new(),
            reported: BTreeSet::new(),
        }
    }

    /// Returns whether it went without a fault.
    pub fn set_up(&mut self) -> bool {
        let is_sound = self.run("_setup", &[]);
        if is_sound {
            self.rebuild_caches();
        }
        is_sound
    }

    /// `checkpoint` is what [`checkpoint`](Self::checkpoint) gave.
    pub fn restore(&mut self, tick: u64, checkpoint: &Value) -> Option<()> {
        let timer = |timer: &Value| match timer.as_array()? {
            [due, method, arguments] => {
                self.timer(due.as_int()?.try_into().ok()?, method.as_text()?, arguments).ok()
            }
            _ => None,
        };
        self.timers = checkpoint.get("timers")?.as_array()?.iter().map(timer).collect::<Option<_>>()?;
        self.tick = tick;
        self.replace_state(checkpoint.get("state").filter(|it| it.is_dictionary())?);
        Some(())
    }

    pub fn info(&self) -> &Info {
        &self.info
    }

    pub fn tick(&self) -> u64 {
        self.tick
    }

    pub fn players(&self) -> &[Seat] {
        &self.players
    }

    /// What the rules or the time limit have decided, after which nothing more may be called.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    pub fn take_wants_checkpoint(&mut self) -> bool {
        std::mem::take(&mut self.wants_checkpoint)
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn step(&mut self) {
        self.tick += 1;
        while let Some(timer) =
            self.timers.pop_front_if(|timer| timer.due <= self.tick && self.outcome.is_none())
        {
            self.run(&timer.method, &timer.arguments);
        }
        if self.outcome.is_none() {
            self.run("_tick", &[]);
        }
        if self.tick >= self.info.ticks_in(self.info.time_limit_s) {
            self.outcome.get_or_insert_with(|| Outcome::time_limit(self.players.len()));
        }
    }

    pub fn reseat(&mut self, slot: usize, seat: Seat) {
        let presence = seat.presence();
        let has_moved = std::mem::replace(&mut self.players[slot], seat).presence() != presence;
        self.rules.set_players(&self.players);
        let event = match presence {
            Presence::Unspecified => "back",
            Presence::Away => "away",
            Presence::Left => "left",
            Presence::TimedOut => "timed_out",
        };
        if has_moved {
            self.run("_presence", &[Value::Int(slot as i64), Value::text(event)]);
        }
    }

    /// Gives the data of `accept()`. Anything else leaves all as it was.
    pub fn command(&mut self, slot: usize, name: &str, arguments: &Value) -> Result<Value, Rejection> {
        let (method, shown) = (format!("do_{name}"), cut(name, 64));
        let unknown =
            || Rejection::new(Reason::UNKNOWN_COMMAND, format!("the rules have no command {shown:?}"));
        let signature = self.info.methods.get(&method).ok_or_else(unknown)?;
        let checked = match arguments.as_array() {
            Some(_) if !is_finite(arguments) => Err("a number is NAN or infinite".to_owned()),
            Some(arguments) => signature.check(1, arguments),
            None => Err("the arguments are no Array".to_owned()),
        };
        let mut arguments = checked.map_err(|cause| {
            Rejection::new(Reason::BAD_ARGUMENTS, format!("the command {shown:?}: {cause}"))
        })?;
        arguments.insert(0, Value::Int(slot as i64));

        let before = self.state().map_err(|cause| Rejection::new(Reason::BAD_STATE, cause))?;
        let Return { verdict, effects, fault } = self.call(&method, &arguments);
        let outcome = match (fault, verdict) {
            (Some(fault), _) => Err(fault),
            (None, None) => Err("it did not return accept() or reject()".to_owned()),
            (None, Some(Err(reason))) => check_name("a reason", &reason).map(|()| Err(reason)),
            (None, Some(Ok(data))) => self.commit(&data, effects).map(|()| Ok(data)),
        };
        match outcome {
            Ok(Ok(data)) => Ok(data),
            Ok(Err(reason)) => {
                // The rules' caches may have changed even if the state hasn't.
                if self.state().as_ref() == Ok(&before) {
                    self.rebuild_caches()
                } else {
                    self.replace_state(&before)
                }
                Err(Rejection::new(&reason, ""))
            }
            Err(fault) => {
                self.replace_state(&before);
                let text = format!("the command {shown:?} of slot {slot} failed: {}", cut(&fault, 500));
                self.outputs.push_back(Output::Fault(Refusal::new(Reason::SCRIPT_ERROR, &text)));
                Err(Rejection::new(Reason::SCRIPT_ERROR, text))
            }
        }
    }

    pub fn state(&mut self) -> Result<Value, String> {
        let state = self.state.take().map_or_else(|| self.rules.state(), Ok)?;
        self.state = Some(state.clone());
        Ok(state)
    }

    /// All that a match needs to go on, besides its start, its tick and its players.
    pub fn checkpoint(&mut self) -> Result<Value, String> {
        let state = self.state()?;
        checkpoint_of(state, &self.timers)
    }

    /// `None` after a fault.
    pub fn view(&mut self, slot: i64) -> Option<Value> {
        if !self.has_own_views() {
            return self.state().ok();
        }
        // It must not write to the state, and only a fresh look shows whether it has.
        self.state = None;
        self.rules.view(self.tick, slot).map_err(|fault| self.report("_view", &fault)).ok()
    }

    /// Whether slots may see different things.
    pub fn has_own_views(&self) -> bool {
        self.info.methods.contains_key("_view")
    }

    fn call(&mut self, method: &str, arguments: &[Value]) -> Return {
        self.state = None;
        self.rules.call(self.tick, method, arguments)
    }

    /// For all but commands. A fault undoes nothing, because a copy of the state for each tick would cost too much.
    fn run(&mut self, method: &str, arguments: &[Value]) -> bool {
        if !self.info.methods.contains_key(method) {
            return true;
        }
        let Return { effects, fault, .. } = self.call(method, arguments);
        let applied = self.changes(effects).map(|changes| self.apply(changes));
        fault.or(applied.err()).inspect(|fault| self.report(method, fault)).is_none()
    }

    fn report(&mut self, method: &str, fault: &str) {
        let fault = cut(fault, 500);
        let place = format!("{method} {}", fault.split_once(": ").map_or(fault, |(place, _)| place));
        if self.reported.len() < MAX_REPORTS && self.reported.insert(place) {
            self.outputs.push_back(Output::Fault(Refusal::new(
                Reason::SCRIPT_ERROR,
                format!("{method} failed: {fault}"),
            )));
        }
    }

    fn replace_state(&mut self, state: &Value) {
        self.rules.set_state(state);
        self.state = None;
        self.rebuild_caches();
    }

    fn rebuild_caches(&mut self) {
        if self.info.methods.contains_key("_restored") {
            // Its effects would happen on some machines and not on others.
            self.call("_restored", &[]).fault.inspect(|fault| self.report("_restored", fault));
        }
    }

    fn commit(&mut self, data: &Value, effects: Vec<Effect>) -> Result<(), String> {
        check_size("the data of accept()", data)?;
        let (changes, state) = (self.changes(effects)?, self.state()?);
        checkpoint_of(state, self.timers.iter().chain(&changes.timers))?;
        self.apply(changes);
        Ok(())
    }

    fn changes(&self, effects: Vec<Effect>) -> Result<Changes, String> {
        let mut changes = Changes::default();
        if effects.len() > MAX_EFFECTS {
            return Err(format!("one call may set {MAX_EFFECTS} timers and notices"));
        }
        for effect in effects {
            match effect {
                Effect::After { .. } if self.timers.len() + changes.timers.len() >= MAX_TIMERS => {
                    return Err(format!("after(): {MAX_TIMERS} timers are set already"));
                }
                Effect::After { ticks, method, arguments } => {
                    let due = self.tick + ticks.clamp(1, u32::MAX.into()) as u64;
                    changes
                        .timers
                        .push(self.timer(due, &method, &arguments).map_err(|it| format!("after(): {it}"))?);
                }
                Effect::Notify { name, data, slots } => {
                    check_name("a notice's name", &name).and(check_size("a notice's data", &data))?;
                    changes.notices.push(Output::Notice(Notice { name, data: data.to_bytes() }, slots));
                }
                Effect::Finish(result) => {
                    let outcome = Outcome::finished(&result, self.players.len());
                    changes.outcome.get_or_insert(outcome.map_err(|cause| format!("finish(): {cause}"))?);
                }
                Effect::Checkpoint => changes.wants_checkpoint = true,
            }
        }
        Ok(changes)
    }

    fn apply(&mut self, changes: Changes) {
        for timer in changes.timers {
            self.timers.insert(self.timers.partition_point(|other| other.due <= timer.due), timer);
        }
        self.outputs.extend(changes.notices);
        self.outcome = self.outcome.take().or(changes.outcome);
        self.wants_checkpoint |= changes.wants_checkpoint;
    }

    /// A stored timer is checked like a new one, so that no file can call a method of the engine's.
    fn timer(&self, due: u64, method: &str, arguments: &Value) -> Result<Timer, String> {
        let shown = cut(method, 64);
        let signature =
            self.info.methods.get(method).ok_or_else(|| {
                format!("the rules have no method {shown:?} whose parameters can be stored")
            })?;
        check_size("a timer's arguments", arguments)?;
        let arguments = signature.check(0, arguments.as_array().unwrap_or_default());
        Ok(Timer {
            due,
            method: method.to_owned(),
            arguments: arguments.map_err(|cause| format!("{shown}: {cause}"))?,
        })
    }
}

fn checkpoint_of<'a>(state: Value, timers: impl IntoIterator<Item = &'a Timer>) -> Result<Value, String> {
    let timer = |it: &Timer| {
        Value::array([Value::Int(it.due as i64), Value::text(&it.method), Value::array(it.arguments.clone())])
    };
    let checkpoint =
        Value::dictionary([("state", state), ("timers", Value::array(timers.into_iter().map(timer)))]);
    let error = || format!("the state and the timers may take {MAX_STATE_BYTES} bytes");
    (checkpoint.size() <= MAX_STATE_BYTES).then_some(checkpoint).ok_or_else(error)
}

fn check_size(what: &str, value: &Value) -> Result<(), String> {
    (value.size() <= MAX_DATA_BYTES)
        .then_some(())
        .ok_or_else(|| format!("{what} may take {MAX_DATA_BYTES} bytes"))
}
