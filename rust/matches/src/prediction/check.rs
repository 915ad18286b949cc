//! In check mode: predicts each step of each player from their view, and compares that with what really happens.

use std::collections::BTreeMap;

use deltaplan_link::Refusal;
use deltaplan_protocol::matches::Start;

use super::predictor::Predictor;
use crate::reason::Reason;
use crate::rules::game::Game;
use crate::rules::input::Change;
use crate::rules::seats::is_at_play;
use crate::rules::{Rulebook, Setup};
use crate::value::{Value, at, changed_paths, path_text};

/// A bullet or a timer may rightly upset one prediction. A value that is wrong this many times in a row shows a fault.
const MAX_MISSES: u32 = 3;
/// Paths come and go with the things in a view, so the counts begin anew when there are this many.
const MAX_PATHS: usize = 4096;

pub(crate) struct PredictionCheck {
    predictor: Predictor,
    /// By slot and path: how many of the last predicted changes were wrong.
    misses: BTreeMap<(usize, String), u32>,
}

impl PredictionCheck {
    pub fn new(book: &Rulebook, start: &Start) -> Self {
        Self { predictor: Predictor::new(book, &Setup::new(None, start)), misses: BTreeMap::new() }
    }

    /// The views of the slots whose games would predict the next tick.
    pub fn views(game: &mut Game) -> Vec<(usize, Value)> {
        let slots = (0..game.players().len()).filter(|slot| is_at_play(&game.players()[*slot]));
        let slots = Vec::from_iter(slots.filter(|_| game.info().is_real_time()));
        slots.into_iter().filter_map(|slot| Some((slot, game.view(slot as i64)?))).collect()
    }

    /// `game` has just run a tick, before which it had these `views`. `game_before` gives a copy of it from then.
    pub fn handle_tick(
        &mut self,
        game: &mut Game,
        views: &[(usize, Value)],
        game_before: impl Fn() -> Option<Game>,
    ) -> Result<(), Refusal> {
        if self.misses.len() > MAX_PATHS {
            self.misses.clear();
        }
        for (slot, before) in views {
            let (tick, fields) = (game.tick(), game.inputs().fields(*slot).clone());
            let predicted =
                self.predict(game, *slot, tick - 1, before, |predictor| predictor.step(&fields))?;
            let mut real = game.view(*slot as i64).unwrap_or_default();
            let paths = predicted_paths(before, &predicted);
            if paths.iter().any(|path| at(&predicted, path) != at(&real, path)) {
                real = game_before().and_then(|it| view_if_alone(it, *slot, &fields)).unwrap_or(real);
            }
            for path in paths {
                let count = self.misses.entry((*slot, path_text(&path))).or_default();
                *count = if at(&predicted, &path) == at(&real, &path) { 0 } else { *count + 1 };
                if *count == MAX_MISSES {
                    return Err(mismatch(tick, &format!("_predict({slot})"), &path, &predicted, &real));
                }
            }
        }
        Ok(())
    }

    /// `game` has just accepted that slot's command, before which the slot had this view.
    pub fn handle_command(
        &mut self,
        game: &mut Game,
        slot: usize,
        before: &Value,
        name: &str,
        arguments: &Value,
    ) -> Result<(), Refusal> {
        let predicted = self.predict(game, slot, game.tick(), before, |it| it.command(name, arguments))?;
        let real = game.view(slot as i64).unwrap_or_default();
        let wrong =
            predicted_paths(before, &predicted).into_iter().find(|it| at(&predicted, it) != at(&real, it));
        let what = format!("the prediction of the command {name:?} of slot {slot}");
        wrong.map_or(Ok(()), |path| Err(mismatch(game.tick(), &what, &path, &predicted, &real)))
    }

    fn predict(
        &mut self,
        game: &Game,
        slot: usize,
        tick: u64,
        view: &Value,
        step: impl FnOnce(&mut Predictor) -> Result<(), String>,
    ) -> Result<Value, Refusal> {
        let predictor = &mut self.predictor;
        predictor.set_seat(game.players(), slot);
        let predicted =
            predictor.load(tick, view).and_then(|()| step(predictor)).and_then(|()| predictor.state());
        predicted.map_err(|fault| Refusal::new(Reason::SCRIPT_ERROR, fault))
    }
}

/// The slot's view after a tick in which all others let go of everything.
fn view_if_alone(mut game: Game, slot: usize, fields: &[Value]) -> Option<Value> {
    let (inputs, mut changes) = (game.inputs(), Vec::new());
    let resting = inputs.schema.resting();
    for other in 0..game.players().len() {
        changes.extend(Change::between(
            0,
            other,
            inputs.fields(other),
            if other == slot { fields } else { &resting },
        ));
    }
    game.schedule(changes);
    game.step();
    game.view(slot as i64)
}

/// The places that the prediction has changed. It claims nothing about the rest.
fn predicted_paths(before: &Value, predicted: &Value) -> Vec<Vec<Value>> {
    let mut paths = Vec::new();
    changed_paths(before, predicted, &mut Vec::new(), &mut |path| paths.push(path.to_vec()));
    paths
}

fn mismatch(tick: u64, what: &str, path: &[Value], predicted: &Value, real: &Value) -> Refusal {
    let [predicted, real] =
        [predicted, real].map(|view| at(view, path).map_or("nothing".to_owned(), Value::to_string));
    let path = path_text(path);
    let text =
        format!("tick {tick} differs at view{path}: {what} gives {predicted}, and the match had {real}");
    Refusal::new(Reason::NOT_DETERMINISTIC, text)
}
