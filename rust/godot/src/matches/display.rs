//! What scripts read about their match, and the signals that they have yet to get. Each property changes together
//! with its signal, so a handler never sees the future.

use std::collections::{BTreeMap, VecDeque};

use deltaplan_link::Refusal;
use deltaplan_matches::value::{Shape, Value, decode};
use deltaplan_matches::{Reason, Report, Shown};
use deltaplan_protocol::value::Kind;
use godot::prelude::*;

use super::history::History;
use super::values::{answer_of, phase_name, refused, replay_result};
use crate::convert::{Mirror, exact_text, text, variant_of_tree};
use crate::outcome::Outcome;

/// It runs scripts, so no node may be borrowed.
pub enum Emission {
    Signal(&'static str, Vec<Variant>),
    Resume(Outcome, Variant),
}

#[derive(Default)]
pub struct Display {
    pub shown: Shown,
    view: Mirror,
    prediction: Mirror,
    pub history: History,
    options: Mirror,
    result: Variant,
    reports: VecDeque<Report>,
    /// Those of the report that was taken last.
    emissions: VecDeque<Emission>,
    /// By the command's id.
    answers: BTreeMap<u64, Outcome>,
    replays: Vec<Outcome>,
    /// These wait for the next frame, so that a script which retries at once doesn't hold up this one.
    refusals: Vec<Emission>,
}

impl Display {
    pub fn view(&self) -> VarDictionary {
        dictionary_in(self.view.variant())
    }

    /// Most of a prediction is the same as in the last frame, and is shared with it.
    pub fn show_prediction(&mut self, predicted: &Value) -> VarDictionary {
        if *predicted == self.shown.view {
            return self.view();
        }
        self.prediction.update(&untyped(predicted));
        dictionary_in(self.prediction.variant())
    }

    pub fn options(&self) -> VarDictionary {
        dictionary_in(self.options.variant())
    }

    pub fn result(&self) -> VarDictionary {
        dictionary_in(&self.result)
    }

    /// What `command` returns, given its id or why it has none.
    pub fn await_answer(&mut self, id: Result<u64, Refusal>, is_running: bool) -> Variant {
        let freed = || Refusal::new(Reason::NO_ANSWER, "the match node has been freed");
        let answer = answer_of(&refused(id.clone().err().unwrap_or_else(freed))).to_variant();
        let outcome = Outcome::new(&answer);
        let signal = outcome.signal();
        match id {
            Ok(id) => _ = self.answers.insert(id, outcome),
            Err(_) if is_running => self.refusals.push(Emission::Resume(outcome, answer)),
            Err(_) => {}
        }
        signal
    }

    pub fn await_replay(&mut self) -> Variant {
        let cancelled = Refusal::new(Reason::CANCELLED, "the match node has been freed");
        self.replays.push_mut(Outcome::new(&replay_result(Err(cancelled)))).signal()
    }

    pub fn begin_frame(&mut self) {
        self.emissions.extend(self.refusals.drain(..));
    }

    pub fn add(&mut self, reports: Vec<Report>) {
        self.reports.extend(reports);
    }

    pub fn is_at_rest(&self) -> bool {
        self.refusals.is_empty()
    }

    pub fn poll_emission(&mut self) -> Option<Emission> {
        while self.emissions.is_empty() {
            let report = self.reports.pop_front()?;
            self.handle_report(report);
        }
        self.emissions.pop_front()
    }

    fn handle_report(&mut self, report: Report) {
        match report {
            Report::Changed(shown) => self.show(shown),
            Report::Answered(answer) => {
                let resume = |outcome| Emission::Resume(outcome, answer_of(&answer).to_variant());
                self.emissions.extend(self.answers.remove(&answer.id).map(resume));
            }
            Report::Saved(id) => self.signal("command_saved", [(id as i64).to_variant()]),
            Report::Undone(answer) => self.signal("command_undone", [answer_of(&answer).to_variant()]),
            Report::Notified { name, data } => {
                self.signal("notified", [exact_text(&name).to_variant(), variant_of_tree(&data)])
            }
            Report::Finished(result) => {
                self.result = Mirror::read_only(&result);
                self.signal("finished", [self.result.clone()]);
            }
            Report::Replay(outcome) => {
                let result = replay_result(outcome.inspect_err(|refusal| self.signal_error(refusal)));
                self.emissions
                    .extend(self.replays.drain(..).map(|outcome| Emission::Resume(outcome, result.clone())));
            }
            Report::Fault(fault) => {
                godot_error!("NetMatch: {}", fault.text);
                self.signal_error(&fault);
            }
        }
    }

    fn show(&mut self, shown: Shown) {
        let old = std::mem::replace(&mut self.shown, shown.clone());
        let is_same_match = old.status.match_id == shown.status.match_id;
        let has_new_view = self.view.update(&untyped(&shown.view));
        if !is_same_match {
            self.options.update(&untyped(&decode(&shown.status.options).unwrap_or_default()));
            self.result = Variant::nil();
            self.history.clear();
        }
        if old.phase != shown.phase || !is_same_match {
            self.signal("phase_changed", [phase_name(shown.phase).to_variant()]);
        }
        if (&old.status.players, old.status.slot) != (&shown.status.players, shown.status.slot) {
            self.signal("players_changed", []);
        }
        if old.location.is_storage_down != shown.location.is_storage_down {
            self.signal("storage_changed", [shown.location.is_storage_down.to_variant()]);
        }
        // A handler may count on a view that the rules have made, so the empty one between matches has no signal.
        let is_new = has_new_view || !is_same_match;
        if shown.view != Value::Nil && (is_new || shown.time_s != old.time_s) {
            self.history.hold_until(shown.unchanged_until_s);
            self.history.add(shown.time_s, self.view());
        }
        if shown.view != Value::Nil && is_new {
            self.signal("view_changed", []);
        }
    }

    fn signal_error(&mut self, refusal: &Refusal) {
        self.signal("match_error", [refusal.code.to_variant(), text(&refusal.text).to_variant()]);
    }

    fn signal<const COUNT: usize>(&mut self, name: &'static str, arguments: [Variant; COUNT]) {
        self.emissions.push_back(Emission::Signal(name, arguments.into()));
    }
}

/// The properties are plain Dictionaries. What is inside them keeps its types.
pub fn untyped(value: &Value) -> Value {
    const PLAIN: Shape = Shape::Dictionary(Kind::Nil, Kind::Nil);
    let typed = value.as_container().filter(|it| value.is_dictionary() && it.shape() != PLAIN);
    typed.map_or_else(|| value.clone(), |typed| Value::container(PLAIN, typed.items().to_vec()))
}

/// Null reads as an empty one.
pub fn dictionary_in(value: &Variant) -> VarDictionary {
    value.try_to().unwrap_or_default()
}
