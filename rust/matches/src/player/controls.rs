//! What this game does in one match before the authority knows of it: its input, and the prediction that shows it.

use std::rc::Rc;

use deltaplan_link::{Refusal, Time};
use deltaplan_protocol::matches::{Answer, Command, Input, Seat, Start, Status, View};

use crate::input::InputSender;
use crate::journal::FORMAT;
use crate::prediction::Prediction;
use crate::reason::Reason;
use crate::rules::{Info, Rulebook, Setup};
use crate::seen::Seen;
use crate::value::Value;

pub(crate) struct Controls {
    info: Rc<Info>,
    input: InputSender,
    /// `None` for rules with no `_predict`.
    prediction: Option<Prediction>,
    /// The game has set its input since the last frame began.
    is_input_set: bool,
}

impl Controls {
    pub fn new(book: &Rulebook, status: &Status) -> Self {
        let prediction = book.info.has("_predict").then(|| {
            let (options, rules_version) = (status.options.clone(), status.rules_version.clone());
            let last_result = status.last_match.clone().unwrap_or_default().result;
            Prediction::new(
                book,
                Setup::new(
                    None,
                    &Start { options, rules_version, last_result, format: FORMAT, ..Start::default() },
                ),
            )
        });
        Self {
            info: book.info.clone(),
            input: InputSender::new(book.info.clone()),
            prediction,
            is_input_set: false,
        }
    }

    /// Call it for each new attachment.
    pub fn restart(&mut self) {
        self.input.restart();
        self.prediction.iter_mut().for_each(Prediction::restart);
    }

    /// A spectator's input is checked and dropped.
    pub fn set_input(&mut self, now: Time, value: &Value, has_slot: bool) -> Result<(), Refusal> {
        let fields =
            self.info.input.fields_of(value).map_err(|cause| Refusal::new(Reason::BAD_ARGUMENTS, cause))?;
        if has_slot {
            self.input.set(now, fields);
        }
        self.is_input_set = true;
        Ok(())
    }

    /// Returns whether ticks should be sealed now. A game that sets its input in each frame does that later in the frame,
    /// and so gains a frame.
    pub fn begin_frame(&mut self) -> bool {
        !std::mem::take(&mut self.is_input_set)
    }

    /// Does nothing unless the match is played in real time.
    pub fn seal(&mut self, now: Time, view_tick: u64, match_s: f64, seen_s: f64) {
        if self.info.is_real_time() {
            self.input.advance(now, view_tick, match_s, seen_s);
        }
    }

    pub fn poll_input(&mut self, now: Time, is_held: bool) -> Option<Input> {
        self.input.poll_packet(now, is_held)
    }

    pub fn handle_view(&mut self, now: Time, view: &View) {
        self.input.handle_view(now, view);
        self.prediction
            .iter_mut()
            .for_each(|it| it.forget_commands(|command| command.sequence <= view.command_sequence));
    }

    pub fn handle_command(&mut self, command: &Command) {
        self.prediction.iter_mut().for_each(|it| it.add_command(self.input.sealed(), command));
    }

    pub fn handle_answer(&mut self, answer: &Answer) {
        if let Some(prediction) = self.prediction.as_mut().filter(|_| !answer.reason.is_empty()) {
            prediction.forget_commands(|command| command.id == answer.id);
        }
    }

    /// The view to draw, and the faults that the rules have newly shown.
    pub fn predict(
        &mut self,
        now: Time,
        match_s: f64,
        players: &[Seat],
        slot: usize,
        seen: &Seen,
    ) -> (Value, Vec<Refusal>) {
        match &mut self.prediction {
            Some(prediction) => prediction.predict(now, match_s, players, slot, seen, &self.input),
            None => (seen.view.clone(), Vec::new()),
        }
    }
}
