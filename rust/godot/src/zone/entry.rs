//! How the last call to enter a zone has ended, for the scripts that await it.

use godot::prelude::*;

use crate::outcome::{self, Outcome};

pub struct Entry {
    /// `None` while that call is under way.
    result: Option<VarDictionary>,
    waiting: Option<Outcome>,
}

impl Default for Entry {
    fn default() -> Self {
        Self { result: Some(cancelled()), waiting: None }
    }
}

impl Entry {
    /// The result, or a signal that will give it.
    pub fn awaitable(&mut self) -> Variant {
        match &self.result {
            Some(result) => result.duplicate_shallow().to_variant(),
            None => self.waiting.get_or_insert_with(|| Outcome::new(&cancelled())).signal(),
        }
    }

    /// Whether the zone has refused this game or was lost, as against being left.
    pub fn has_failed(&self) -> bool {
        self.result.as_ref().is_some_and(|result| *result != cancelled() && *result != outcome::success())
    }

    pub fn begin(&mut self) {
        self.result = None;
    }

    /// A call was refused before it began. Scripts that await an earlier call keep waiting for that one.
    pub fn refuse(&mut self, result: VarDictionary) {
        self.result = Some(result);
    }

    /// Returns what resumes the scripts that wait. Call that once the node is no longer borrowed.
    pub fn end(&mut self, result: VarDictionary) -> impl FnOnce() + use<> {
        self.result = Some(result.duplicate_shallow());
        let waiting = self.waiting.take();
        move || waiting.map_or((), |outcome| outcome.finish(&result))
    }

    /// Those who wait resume at the end of the frame, and not in the midst of the call that has cancelled theirs.
    pub fn cancel(&mut self) {
        *self = Self::default();
    }
}

fn cancelled() -> VarDictionary {
    outcome::failure("CANCELLED", "entering was called off")
}
