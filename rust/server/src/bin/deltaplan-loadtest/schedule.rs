//! When one made-up pilot sends states like the game's, and what they hold.

use deltaplan_link::Time;
use deltaplan_protocol::v1::PilotPhase;
use deltaplan_protocol::{Encoding, Envelope, PilotState};
use serde_json::json;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub start: Time,
    pub rate: f64,
    /// The part of a period by which this pilot is behind the first.
    pub phase: f64,
    pub ticks: u64,
    /// One state a second is a full one. This shifts which, so that all pilots' don't come together.
    pub full_shift: u64,
    /// Bots whose states go with each of the pilot's.
    pub bots: u32,
    /// Each state has a field of the game's own.
    pub own_field: bool,
}

impl Schedule {
    pub fn due_at(&self, tick: u64) -> Option<Time> {
        (tick < self.ticks).then(|| self.start + (tick as f64 + self.phase) / self.rate)
    }

    /// Those of the pilot `id` and of its bots. Their `t` is the time, from which their delay is read.
    pub fn states(
        &self,
        id: &str,
        encoding: Encoding,
        now: Time,
        tick: u64,
    ) -> impl Iterator<Item = Envelope> + use<> {
        // The compact form holds milliseconds. JSON has room for more, and its delays can be shorter than one.
        let steps = if encoding == Encoding::Binary { 1e3 } else { 1e6 };
        let is_full = (tick + self.full_shift).is_multiple_of(self.rate.ceil() as u64);
        let state = self.state(id, (now * steps).round() / steps, is_full);
        let own = state.clone();
        let bot =
            move |number| PilotState { pilot_id: format!("bot-{number}"), is_bot: true, ..state.clone() };
        [own].into_iter().chain((0..self.bots).map(bot)).map(Envelope::from)
    }

    fn state(&self, id: &str, t: f64, is_full: bool) -> PilotState {
        let mut state = PilotState {
            pilot_id: id.to_owned(),
            t,
            pos: Some([1234.56, 1800.52, -987.65].into()),
            rot: Some([0.012, 0.707, -0.034, 0.706].into()),
            vel: Some([9.81, -1.12, 4.37].into()),
            ..PilotState::default()
        };
        if is_full {
            state.name = "Load".to_owned();
            state.wing = "sport".to_owned();
            state.phase = PilotPhase::Fly.into();
            state.colors = Some([210.0, 0.8, 0.9].into());
            state.extra.insert("controlMode".to_owned(), (&json!("CONTROL_MODE_RATE")).into());
        }
        if self.own_field {
            state.extra.insert("vario".to_owned(), (&json!(1.25)).into());
        }
        state
    }
}
