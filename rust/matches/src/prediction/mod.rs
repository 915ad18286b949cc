//! Shows a player's own input and commands at once, by playing them again over each view that lacks them.

mod check;
mod predictor;
mod smoothing;

use std::collections::BTreeSet;

use deltaplan_link::{Refusal, Time};
use deltaplan_protocol::matches::{Command, Seat};

pub(crate) use check::PredictionCheck;
use predictor::Predictor;
use smoothing::Smoothing;

use crate::input::InputSender;
use crate::reason::Reason;
use crate::rules::input::Fields;
use crate::rules::{Rulebook, Setup};
use crate::seen::Seen;
use crate::value::{Value, decode};

/// Further commands wait for their view. They gather only while the link has no room for views.
const MAX_COMMANDS: usize = 64;
/// After a fault the game gets plain views for this long, because the engine logs the error each time.
const RETRY_S: f64 = 1.0;

pub(crate) struct PendingCommand {
    pub id: u64,
    pub sequence: u64,
    /// It is played after this tick, or at once on a later view.
    tick: u64,
    name: String,
    arguments: Value,
}

/// A view, and what the ticks after it make of it.
struct Forecast {
    view: (u64, Value),
    /// After the last tick whose input is sealed.
    sealed: (u64, Value),
    /// After one more tick with what is held now, and that input.
    open: Option<(Fields, Value)>,
}

pub(crate) struct Prediction {
    book: Rulebook,
    setup: Setup,
    /// It is made when the game first asks.
    predictor: Option<Predictor>,
    commands: Vec<PendingCommand>,
    has_other_commands: bool,
    forecast: Option<Forecast>,
    smoothing: Smoothing,
    /// The commands that have failed, which aren't predicted again.
    failed_commands: BTreeSet<String>,
    /// When anything else has last failed. Only the first such fault is reported.
    failed_at: Option<Time>,
    faults: Vec<String>,
}

impl Prediction {
    pub fn new(book: &Rulebook, setup: Setup) -> Self {
        Self {
            book: book.clone(),
            setup,
            predictor: None,
            commands: Vec::new(),
            has_other_commands: false,
            forecast: None,
            smoothing: Smoothing::default(),
            failed_commands: BTreeSet::new(),
            failed_at: None,
            faults: Vec::new(),
        }
    }

    /// The next view may be another authority's or another slot's.
    pub fn restart(&mut self) {
        self.commands.clear();
        self.forecast = None;
    }

    pub fn add_command(&mut self, tick: u64, Command { id, sequence, name, arguments, .. }: &Command) {
        if self.commands.len() < MAX_COMMANDS {
            let (name, arguments) = (name.clone(), decode(arguments).unwrap_or_default());
            self.commands.push(PendingCommand { id: *id, sequence: *sequence, tick, name, arguments });
            self.has_other_commands = true;
        }
    }

    pub fn forget_commands(&mut self, is_done: impl Fn(&PendingCommand) -> bool) {
        self.has_other_commands |= self.commands.extract_if(.., |command| is_done(command)).count() > 0;
    }

    /// The view to draw, and the faults that the rules have newly shown.
    pub fn predict(
        &mut self,
        now: Time,
        match_s: f64,
        players: &[Seat],
        slot: usize,
        seen: &Seen,
        input: &InputSender,
    ) -> (Value, Vec<Refusal>) {
        let mut view = seen.view.clone();
        if self.failed_at.is_none_or(|at| now >= at + RETRY_S) {
            let mut predictor =
                self.predictor.take().unwrap_or_else(|| Predictor::new(&self.book, &self.setup));
            predictor.set_seat(players, slot);
            match self.update(&mut predictor, seen, input) {
                // The screen reaches the open tick's state when the tick after that is sealed.
                Ok((tick, open)) => {
                    view = self.smoothing.show(now, input.time_until(now, match_s, tick + 1), open)
                }
                Err(fault) => self.faults.extend(self.failed_at.replace(now).is_none().then_some(fault)),
            }
            self.predictor = Some(predictor);
        }
        (view, self.faults.drain(..).map(|text| Refusal::new(Reason::SCRIPT_ERROR, text)).collect())
    }

    /// Runs only the ticks whose result may have changed. Returns the open tick and its state.
    fn update(
        &mut self,
        predictor: &mut Predictor,
        seen: &Seen,
        input: &InputSender,
    ) -> Result<(u64, Value), String> {
        let (view, has_other_commands) =
            ((seen.tick, seen.view.clone()), std::mem::take(&mut self.has_other_commands));
        let mut forecast = match self.forecast.take() {
            Some(old) if old.view == view && !has_other_commands => old,
            old => {
                let old = old.map(|old| old.sealed).filter(|(tick, _)| *tick >= seen.tick);
                let tick = old.as_ref().map_or(seen.tick, |(tick, _)| *tick);
                let state = self.replay(predictor, &view, tick, input)?;
                old.inspect(|(_, old)| self.smoothing.correct(old, &state));
                Forecast { view, sealed: (tick, state), open: None }
            }
        };
        let Forecast { sealed: (tick, sealed), open, .. } = &mut forecast;
        if input.sealed() > *tick {
            let state = match open.take().filter(|(fields, _)| *fields == input.input_of(*tick + 1)) {
                Some((_, state)) if input.sealed() == *tick + 1 => state,
                _ => self.run(predictor, (*tick, sealed), input.sealed(), input)?,
            };
            (*tick, *sealed) = (input.sealed(), state);
        }
        let held = input.input_of(*tick + 1);
        let shown = match open.take().filter(|(fields, _)| *fields == held) {
            _ if !self.book.info.is_real_time() => sealed.clone(),
            Some((_, state)) => state,
            None => self.run(predictor, (*tick, sealed), *tick + 1, input)?,
        };
        *open = Some((held, shown.clone()));
        let open_tick = *tick + 1;
        self.forecast = Some(forecast);
        Ok((open_tick, shown))
    }

    /// Plays the commands and the ticks up to `last` over a view.
    fn replay(
        &mut self,
        predictor: &mut Predictor,
        (first, view): &(u64, Value),
        last: u64,
        input: &InputSender,
    ) -> Result<Value, String> {
        predictor.load(*first, view)?;
        let mut commands = self.commands.iter().peekable();
        for tick in *first..=last {
            if tick > *first {
                predictor.step(&input.input_of(tick))?;
            }
            while let Some(PendingCommand { name, arguments, .. }) =
                commands.next_if(|it| it.tick.min(last) <= tick)
            {
                if !self.failed_commands.contains(name)
                    && let Err(fault) = predictor.command(name, arguments)
                {
                    self.failed_commands.insert(name.clone());
                    self.faults.push(fault);
                }
            }
        }
        predictor.state()
    }

    /// Plays ticks that are new, and notes what they move.
    fn run(
        &mut self,
        predictor: &mut Predictor,
        (first, before): (u64, &Value),
        last: u64,
        input: &InputSender,
    ) -> Result<Value, String> {
        predictor.load(first, before)?;
        (first + 1..=last).try_for_each(|tick| predictor.step(&input.input_of(tick)))?;
        predictor.state().inspect(|after| self.smoothing.watch(before, after, last - first))
    }
}
