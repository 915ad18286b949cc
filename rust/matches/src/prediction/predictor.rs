//! An instance of the rules whose state is one slot's view. It has no seed, no timers and no other slot's input.

use std::rc::Rc;

use deltaplan_protocol::cut;
use deltaplan_protocol::matches::Seat;

use crate::rules::game::check_command;
use crate::rules::input::{Change, Fields, Inputs};
use crate::rules::{Info, Moment, Rulebook, Rules, Setup};
use crate::value::Value;

/// Each error is a fault of the rules, in words for their author.
pub(crate) struct Predictor {
    rules: Box<dyn Rules>,
    info: Rc<Info>,
    players: Vec<Seat>,
    slot: usize,
    moment: Moment,
    /// The state, unless the rules have run since it was read.
    state: Option<Value>,
}

impl Predictor {
    pub fn new(book: &Rulebook, setup: &Setup) -> Self {
        let (rules, info) = ((book.make)(setup), book.info.clone());
        Self { rules, info, players: Vec::new(), slot: 0, moment: Moment::default(), state: None }
    }

    pub fn set_seat(&mut self, players: &[Seat], slot: usize) {
        if (&self.players[..], self.slot) != (players, slot) {
            self.players = players.to_vec();
            self.slot = slot;
            self.moment = Moment::new(Inputs::new(self.info.input.clone(), players.len().max(slot + 1)), 0);
            self.rules.set_players(players);
        }
    }

    pub fn load(&mut self, tick: u64, view: &Value) -> Result<(), String> {
        self.moment.tick = tick;
        if self.state.replace(view.clone()).as_ref() == Some(view) {
            return Ok(());
        }
        self.rules.set_state(view);
        let rebuilt = self.info.has("_restored").then(|| self.rules.call(&self.moment, "_restored", &[]));
        rebuilt.and_then(|it| it.fault).map_or(Ok(()), |fault| Err(explain("_restored", &fault)))
    }

    pub fn state(&mut self) -> Result<Value, String> {
        let state = self.state.take().map_or_else(|| self.rules.state(), Ok);
        Ok(self.state.insert(state.map_err(|cause| explain("_predict", &cause))?).clone())
    }

    /// Runs the next tick.
    pub fn step(&mut self, fields: &Fields) -> Result<(), String> {
        self.moment.tick += 1;
        self.state = None;
        if self.moment.inputs.fields(self.slot) != fields {
            let held = self.moment.inputs.fields(self.slot).clone();
            Rc::make_mut(&mut self.moment.inputs).apply(Change::between(0, self.slot, &held, fields));
        }
        match self.rules.call(&self.moment, "_predict", &[Value::Int(self.slot as i64)]) {
            done if done.draws > 0 => Err(explain("_predict", "only the authority can draw a random number")),
            done => done.fault.map_or(Ok(()), |fault| Err(explain("_predict", &fault))),
        }
    }

    /// A command that is rejected here, or depends on chance, changes nothing until the authority has run it.
    pub fn command(&mut self, name: &str, arguments: &Value) -> Result<(), String> {
        let Ok((method, arguments)) = check_command(&self.info, self.slot, name, arguments) else {
            return Ok(());
        };
        let before = self.state()?;
        self.state = None;
        let done = self.rules.call(&self.moment, &method, &arguments);
        if done.draws > 0 || done.fault.is_some() || !matches!(done.verdict, Some(Ok(_))) {
            self.load(self.moment.tick, &before)?;
        }
        done.fault.map_or(Ok(()), |fault| Err(explain(&method, &fault)))
    }
}

fn explain(method: &str, fault: &str) -> String {
    let fault = cut(fault, 500);
    format!("{method} failed in a prediction, where `state` is only the player's view: {fault}")
}
