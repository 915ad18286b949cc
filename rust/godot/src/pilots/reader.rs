//! The pilots of one frame, for the getters that a script calls for each pilot in each frame.

use deltaplan_core::flight::Sample;
use godot::prelude::*;

use super::values::phase_name;
use crate::client::Core;

#[derive(Default)]
pub struct Reader {
    /// The zone time of the frame.
    time: f64,
    /// A script asks for several things of one pilot in a row.
    last: Option<(GString, Option<Sample>)>,
    id: String,
    /// Each phase that has been met, as scripts get it.
    phases: Vec<(i32, GString)>,
}

impl Reader {
    pub fn begin_frame(&mut self, time: f64) {
        (self.time, self.last) = (time, None);
    }

    /// Call it when the game itself has changed what is shown.
    pub fn forget(&mut self) {
        self.last = None;
    }

    pub fn time(&self) -> f64 {
        self.time
    }

    /// `None` for an unknown id.
    pub fn sample(&mut self, core: &Core, id: GString) -> Option<Sample> {
        if let Some((_, sample)) = self.last.as_ref().filter(|(last, _)| *last == id) {
            return *sample;
        }
        self.id.clear();
        self.id.extend(id.chars());
        let sample =
            core.driver.peek(|client| client.tracks().get(&self.id).map(|track| track.sample(self.time)));
        self.last = Some((id, sample));
        sample
    }

    pub fn phase_name(&mut self, core: &Core, phase: i32) -> GString {
        let index = self.phases.iter().position(|(known, _)| *known == phase).unwrap_or_else(|| {
            self.phases.push((phase, phase_name(&core.dictionaries, phase).into()));
            self.phases.len() - 1
        });
        self.phases[index].1.clone()
    }
}
