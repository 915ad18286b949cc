//! Rules with their tick, timers and players. The same calls always give the same state.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use deltaplan_link::{Refusal, check_name};
use deltaplan_protocol::cut;
use deltaplan_protocol::matches::{Answer, Notice, Presence, Reseating, Seat, Start};

use crate::reason::Reason;
use crate::rules::changes::{Changes, Failure, takes_float_for_int};
use crate::rules::effect::MAX_DATA_BYTES;
use crate::rules::info::Info;
use crate::rules::input::{Change, InputSchema, Inputs};
use crate::rules::result::{MAX_RESULT_BYTES, Outcome};
use crate::rules::seats::apply_reseating;
use crate::rules::seed::Seed;
use crate::rules::undo::UndoLog;
use crate::rules::{Effect, Moment, Return, Rulebook, Rules, Setup, is_finite};
use crate::value::{Value, decode};

/// How many faults outside commands are reported.
const MAX_REPORTS: usize = 64;
/// The slot number that stands for the spectators.
pub(crate) const SPECTATORS: i64 = -1;

pub(crate) enum Output {
    /// A notice with the slots that get it, or `None` for everyone.
    Notice(Notice, Option<Vec<i64>>),
    /// An error message for the author of the rules.
    Fault(Refusal),
}

/// Why a command has changed nothing.
pub(crate) struct Rejection {
    pub reason: String,
    pub text: String,
}

impl Rejection {
    pub fn new(reason: &str, text: impl ToString) -> Self {
        Self { reason: reason.to_owned(), text: text.to_string() }
    }

    pub fn into_answer(self, id: u64) -> Answer {
        Answer { id, reason: self.reason, text: self.text, ..Answer::default() }
    }
}

pub(crate) struct Game {
    rules: Box<dyn Rules>,
    info: Rc<Info>,
    moment: Moment,
    players: Vec<Seat>,
    /// The changes of input for the ticks to come, in their order.
    scheduled: VecDeque<Change>,
    /// The state, unless the rules have run since it was read.
    state: Option<Value>,
    undo: UndoLog,
    /// False in a journal of format 1, where a failed tick, timer or `_presence` keeps its changes.
    undoes_faults: bool,
    outcome: Option<Outcome>,
    wants_checkpoint: bool,
    outputs: VecDeque<Output>,
    /// A fault in `_tick` or `_view` comes again and again, and is reported once for its method and line.
    reported: BTreeSet<String>,
}

impl Game {
    /// Call [`set_up`](Self::set_up) or [`restore`](Self::restore) next.
    pub fn new(book: &Rulebook, seed: Seed, start: &Start) -> Self {
        let mut rules = (book.make)(&Setup::new(Some(seed), start));
        rules.set_players(&start.players);
        // A replay of an older version may have another input, or none where the rules now read one.
        let stored = decode(&start.input).ok().filter(|_| !start.input.is_empty());
        let schema = stored.and_then(|resting| InputSchema::new(&resting).ok());
        let schema = schema.map_or_else(|| book.info.input.clone(), Rc::new);
        let rewind_ticks = u64::from(start.rewind_ticks).min(book.info.ticks_in(1.0));
        Self {
            rules,
            info: book.info.clone(),
            moment: Moment::new(Inputs::new(schema, start.players.len()), rewind_ticks as usize),
            players: start.players.clone(),
            scheduled: VecDeque::new(),
            state: None,
            undo: UndoLog::default(),
            undoes_faults: start.format >= 2,
            outcome: None,
            wants_checkpoint: false,
            outputs: VecDeque::new(),
            reported: BTreeSet::new(),
        }
    }

    /// Returns whether it went without a fault.
    pub fn set_up(&mut self) -> bool {
        let has_succeeded = self.run("_setup", &[]);
        if has_succeeded {
            self.rebuild_caches();
            self.reset_undo();
        }
        has_succeeded
    }

    /// `checkpoint` is what [`checkpoint`](Self::checkpoint) gave.
    pub fn restore(&mut self, tick: u64, checkpoint: &Value) -> Result<(), &'static str> {
        let state = self.moment.restore(&self.info, tick, checkpoint).ok_or("a checkpoint is malformed")?;
        self.replace_state(state);
        Ok(())
    }

    pub fn info(&self) -> &Info {
        &self.info
    }

    pub fn tick(&self) -> u64 {
        self.moment.tick
    }

    pub fn players(&self) -> &[Seat] {
        &self.players
    }

    /// The result that the rules or the time limit have decided. Once there is one, no method may be called.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    pub fn take_wants_checkpoint(&mut self) -> bool {
        std::mem::take(&mut self.wants_checkpoint)
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn inputs(&self) -> &Inputs {
        &self.moment.inputs
    }

    /// Each change takes effect when its tick begins. They replace any that are left.
    pub fn schedule(&mut self, changes: impl IntoIterator<Item = Change>) {
        self.scheduled = changes.into_iter().collect();
    }

    pub fn has_scheduled(&self) -> bool {
        !self.scheduled.is_empty()
    }

    /// How many of the next ticks only count the time.
    pub fn idle_ticks(&self) -> u64 {
        if self.info.has("_tick") || self.info.is_real_time() {
            return 0;
        }
        let busy_tick = self.moment.timers.first_due().unwrap_or(u64::MAX).min(self.info.last_tick());
        busy_tick.saturating_sub(self.tick() + 1)
    }

    /// Returns false if `_tick` has failed.
    pub fn step(&mut self) -> bool {
        if self.moment.past.is_kept()
            && let Ok(state) = self.state()
        {
            Rc::make_mut(&mut self.moment.past).push(state);
        }
        self.moment.tick += 1;
        let tick = self.tick();
        if self.scheduled.front().is_some_and(|change| change.tick <= tick) {
            let due = std::iter::from_fn(|| self.scheduled.pop_front_if(|change| change.tick <= tick));
            Rc::make_mut(&mut self.moment.inputs).apply(due);
        }
        while self.outcome.is_none()
            && let Some(timer) = self.moment.timers.pop_due(tick)
        {
            self.run(&timer.method, &timer.arguments);
        }
        let has_succeeded = self.outcome.is_some() || self.run("_tick", &[]);
        if tick >= self.info.last_tick() {
            self.outcome.get_or_insert_with(|| Outcome::time_limit(self.players.len()));
        }
        has_succeeded
    }

    pub fn reseat(&mut self, change: &Reseating) -> Result<(), &'static str> {
        // The calls in the undo log were made with the players as they have been until now.
        self.reset_undo();
        let slot = change.slot as usize;
        let before = self.players.get(slot).map(Seat::presence);
        apply_reseating(&mut self.players, change)?;
        Rc::make_mut(&mut self.moment.inputs).resize(self.players.len());
        self.rules.set_players(&self.players);
        let event = match self.players[slot].presence() {
            _ if change.has_joined => "joined",
            presence if Some(presence) == before => return Ok(()),
            Presence::Unspecified => "back",
            Presence::Away => "away",
            Presence::Left => "left",
            Presence::TimedOut => "timed_out",
        };
        self.run("_presence", &[Value::Int(slot as i64), Value::text(event)]);
        Ok(())
    }

    /// Returns the data of `accept()`. A command that is rejected or fails changes nothing.
    pub fn command(&mut self, slot: usize, name: &str, arguments: &Value) -> Result<Value, Rejection> {
        let (method, arguments) = check_command(&self.info, slot, name, arguments)?;
        let before = self.state().map_err(|cause| Rejection::new(Reason::BAD_STATE, cause))?;
        let Return { verdict, effects, fault, draws } = self.call(&method, &arguments);
        let outcome = match (fault, verdict) {
            (Some(fault), _) => Err(fault.into()),
            (None, None) => Err("it did not return accept() or reject()".to_owned().into()),
            (None, Some(Err(reason))) => {
                check_name("a reason", &reason).map(|()| Err(reason)).map_err(Failure::from)
            }
            (None, Some(Ok(data))) => self.commit(&data, effects, draws).map(|()| Ok(data)),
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
            Err(failure) => {
                self.replace_state(&before);
                self.abort_on_bad_result(&failure);
                let (shown, cause) = (cut(name, 64), cut(&failure.text, 500));
                let text = format!("the command {shown:?} of slot {slot} failed: {cause}");
                self.outputs.push_back(Output::Fault(Refusal::new(Reason::SCRIPT_ERROR, &text)));
                Err(Rejection::new(Reason::SCRIPT_ERROR, text))
            }
        }
    }

    pub fn state(&mut self) -> Result<Value, String> {
        let state = self.state.take().map_or_else(|| self.rules.state(), Ok)?;
        self.state = Some(state.clone());
        self.undo.reset(self.state.clone());
        Ok(state)
    }

    /// All that a match needs to go on, besides its start, its tick and its players.
    pub fn checkpoint(&mut self) -> Result<Value, String> {
        let state = self.state()?;
        self.moment.checkpoint(state)
    }

    /// `None` after a fault, and for spectators from whom the rules hide everything.
    pub fn view(&mut self, slot: i64) -> Option<Value> {
        match slot {
            SPECTATORS if self.info.has("_spectator_view") => self.call_view(None),
            _ if !self.info.has("_view") => self.state().ok(),
            SPECTATORS => None,
            slot => self.call_view(Some(slot)),
        }
    }

    /// A match that has ended hides nothing, so its spectators get `_view(-1)` if the rules have nothing else for them.
    pub fn replay_view(&mut self, slot: i64) -> Option<Value> {
        let is_hidden = self.info.has("_view") && !self.info.has("_spectator_view");
        if is_hidden { self.call_view(Some(slot)) } else { self.view(slot) }
    }

    /// Whether one viewer may see something else than another.
    pub fn has_own_views(&self) -> bool {
        self.info.has("_view") || self.info.has("_spectator_view")
    }

    /// What a method that must not change the state returns. `None` after a fault, and if the rules lack it.
    pub fn ask(&mut self, method: &str, arguments: &[Value]) -> Option<Value> {
        self.info.has(method).then_some(())?;
        self.state = None;
        let answer = self.rules.ask(&self.moment.without_draws(), method, arguments);
        answer.map_err(|fault| self.report(method, &fault)).ok()
    }

    /// A fault of that method and line is reported once.
    pub fn report(&mut self, method: &str, fault: &str) {
        let fault = cut(fault, 500);
        let place = format!("{method} {}", fault.split_once(": ").map_or(fault, |(place, _)| place));
        if self.reported.len() < MAX_REPORTS && self.reported.insert(place) {
            let text = format!("{method} failed: {fault}");
            self.outputs.push_back(Output::Fault(Refusal::new(Reason::SCRIPT_ERROR, text)));
        }
    }

    fn call_view(&mut self, slot: Option<i64>) -> Option<Value> {
        // A view must not write to the state, and only reading the state again shows whether it has.
        self.state = None;
        let method = if slot.is_some() { "_view" } else { "_spectator_view" };
        self.rules.view(&self.moment.without_draws(), slot).map_err(|fault| self.report(method, &fault)).ok()
    }

    fn call(&mut self, method: &str, arguments: &[Value]) -> Return {
        self.state = None;
        self.rules.call(&self.moment, method, arguments)
    }

    /// Calls any method other than a command. Returns whether it ran without a fault.
    fn run(&mut self, method: &str, arguments: &[Value]) -> bool {
        if !self.info.has(method) {
            return true;
        } else if self.undo.is_full() {
            self.reset_undo();
        }
        let Return { effects, fault, draws, .. } = self.call(method, arguments);
        let failure = match (fault, self.changes(effects)) {
            (None, Ok(changes)) => {
                self.undo.push(&self.moment, method, arguments);
                self.apply(changes, draws);
                return true;
            }
            (Some(fault), Ok(changes)) if !self.undoes_faults => {
                self.apply(changes, draws);
                fault.into()
            }
            (Some(fault), _) => fault.into(),
            (None, Err(failure)) => failure,
        };
        self.report(method, &failure.text);
        if let Some(base) = self.undo.base().filter(|_| self.undoes_faults) {
            self.rules.set_state(base);
            self.rebuild_caches();
            self.undo.repeat(&mut *self.rules);
            self.reset_undo();
        }
        self.abort_on_bad_result(&failure);
        false
    }

    /// Reading the state makes it the base of the undo log.
    fn reset_undo(&mut self) {
        if self.state().is_err() {
            self.undo.reset(None);
        }
    }

    fn abort_on_bad_result(&mut self, failure: &Failure) {
        if failure.is_bad_result && self.undoes_faults {
            self.outcome.get_or_insert_with(|| Outcome::aborted(Reason::BAD_RESULT));
        }
    }

    fn replace_state(&mut self, state: &Value) {
        self.rules.set_state(state);
        self.state = None;
        self.undo.reset(Some(state.clone()));
        self.rebuild_caches();
    }

    /// The effects of `_restored` are dropped, because they would happen on some machines and not on others.
    fn rebuild_caches(&mut self) {
        if self.info.has("_restored") {
            self.state = None;
            if let Some(fault) = self.rules.call(&self.moment.without_draws(), "_restored", &[]).fault {
                self.report("_restored", &fault);
            }
        }
    }

    fn commit(&mut self, data: &Value, effects: Vec<Effect>, draws: u64) -> Result<(), Failure> {
        data.check_size("the data of accept()", MAX_DATA_BYTES)?;
        // A player's input may make a result too large. That fails the command, so that it can't abort the match.
        for effect in &effects {
            if let Effect::Finish(Ok(result)) = effect {
                result
                    .check_size("a result", MAX_RESULT_BYTES)
                    .map_err(|cause| format!("finish(): {cause}"))?;
            }
        }
        let (changes, state) = (self.changes(effects)?, self.state()?);
        self.moment.after_call(changes.timers.clone(), draws).checkpoint(state)?;
        self.apply(changes, draws);
        Ok(())
    }

    fn changes(&self, effects: Vec<Effect>) -> Result<Changes, Failure> {
        if !self.undoes_faults && effects.iter().any(|effect| takes_float_for_int(effect, &self.info)) {
            return Err("format 1 takes no float for an int".to_owned().into());
        }
        Changes::new(effects, &self.info, &self.moment, self.players.len())
    }

    fn apply(&mut self, changes: Changes, draws: u64) {
        self.moment = self.moment.after_call(changes.timers, draws);
        self.outputs.extend(changes.notices.into_iter().map(|(notice, slots)| Output::Notice(notice, slots)));
        self.outcome = self.outcome.take().or(changes.outcome);
        self.wants_checkpoint |= changes.wants_checkpoint;
    }
}

/// The method of that command, with the arguments that it gets.
pub(crate) fn check_command(
    info: &Info,
    slot: usize,
    name: &str,
    arguments: &Value,
) -> Result<(String, Vec<Value>), Rejection> {
    let (method, shown) = (format!("do_{name}"), cut(name, 64));
    let unknown = || Rejection::new(Reason::UNKNOWN_COMMAND, format!("the rules have no command {shown:?}"));
    let signature = info.methods.get(&method).ok_or_else(unknown)?;
    let checked = match arguments.as_array() {
        Some(_) if !is_finite(arguments) => Err("a number is NAN or infinite".to_owned()),
        Some(arguments) => signature.check(1, arguments),
        None => Err("the arguments are no Array".to_owned()),
    };
    let mut arguments = checked
        .map_err(|cause| Rejection::new(Reason::BAD_ARGUMENTS, format!("the command {shown:?}: {cause}")))?;
    arguments.insert(0, Value::Int(slot as i64));
    Ok((method, arguments))
}
