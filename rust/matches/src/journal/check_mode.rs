//! All that check mode does while a match is played. Each error is the first fault, after which nothing is checked.

use deltaplan_link::Refusal;
use deltaplan_protocol::cut;
use deltaplan_protocol::matches::Start;
use deltaplan_protocol::matches::record::Entry;

use crate::journal::check::{Checker, Finding};
use crate::prediction::PredictionCheck;
use crate::reason::Reason;
use crate::rules::game::{Game, Rejection};
use crate::rules::{Rulebook, Seed};
use crate::value::Value;

/// It counts on a checkpoint after every change.
pub(super) struct CheckMode {
    checker: Checker,
    /// `None` for rules with no `_predict`.
    prediction: Option<PredictionCheck>,
}

impl CheckMode {
    pub fn new(book: &Rulebook, seed: Seed, start: Start) -> Self {
        let prediction = book.info.has("_predict").then(|| PredictionCheck::new(book, &start));
        Self { checker: Checker::new(book, seed, start), prediction }
    }

    /// Runs the game's next tick, and also returns whether that has succeeded.
    pub fn step(&mut self, game: &mut Game) -> (bool, Result<(), Refusal>) {
        let Some(prediction) = &mut self.prediction else { return (game.step(), Ok(())) };
        let (tick, views) = (game.tick(), PredictionCheck::views(game));
        (game.step(), prediction.handle_tick(game, &views, || self.checker.game_at_checkpoint(tick)))
    }

    /// Runs the command in the game, and also returns its outcome.
    pub fn command(
        &mut self,
        game: &mut Game,
        slot: usize,
        name: &str,
        arguments: &Value,
    ) -> (Result<Value, Rejection>, Result<(), Refusal>) {
        let view = self.prediction.as_ref().and_then(|_| game.view(slot as i64));
        let outcome = game.command(slot, name, arguments);
        let checked = match (&outcome, self.prediction.as_mut().zip(view)) {
            (Err(Rejection { reason, .. }), _) => {
                self.checker.handle_rejection(game.tick(), slot, name, arguments, reason).map_err(fault_of)
            }
            (_, Some((prediction, view))) => prediction.handle_command(game, slot, &view, name, arguments),
            _ => Ok(()),
        };
        (outcome, checked)
    }

    pub fn handle_record(&mut self, tick: u64, entry: &Entry) -> Result<(), Refusal> {
        self.checker.handle_record(tick, entry).map_err(fault_of)
    }

    /// Checks what a journal lacks: the views, and what the rules themselves expect of the state.
    pub fn handle_checkpoint(&mut self, game: &mut Game) -> Result<(), Refusal> {
        self.checker.compare_views(game).map_err(fault_of)?;
        let cause = match game.ask("_check_invariants", &[]).unwrap_or_default() {
            Value::Nil => return Ok(()),
            Value::Text(_, text) if text.is_empty() => return Ok(()),
            Value::Text(_, text) => cut(&text, 500).to_owned(),
            other => other.to_string(),
        };
        Err(Refusal::new(Reason::BAD_STATE, format!("tick {}: _check_invariants: {cause}", game.tick())))
    }
}

fn fault_of(finding: Finding) -> Refusal {
    Refusal::new(Reason::NOT_DETERMINISTIC, finding)
}
