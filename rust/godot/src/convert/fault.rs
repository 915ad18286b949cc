//! What is wrong with a script's value, and where in it.

use deltaplan_protocol::cut;
use godot::prelude::*;

use super::basics::{as_string, string_of};

pub(super) struct Fault {
    path: String,
    problem: String,
}

impl Fault {
    pub fn new(problem: String) -> Self {
        Self { path: String::new(), problem }
    }

    /// Puts the index or key in front of the path, as a script would write it.
    pub fn inside(self, key: &Variant) -> Self {
        let shown = match as_string(key) {
            Some(text) => format!("{:?}", cut(&text, 40)),
            None => cut(&string_of(&key.stringify()), 40).to_owned(),
        };
        Self { path: format!("[{shown}]{}", self.path), ..self }
    }

    /// The same for a fault in a key itself.
    pub fn inside_key(self, index: usize) -> Self {
        Self { path: format!(".keys()[{index}]{}", self.path), ..self }
    }

    /// `root` is the script's name for the whole value.
    pub fn describe(&self, root: &str) -> String {
        format!("{root}{}: {}", self.path, self.problem)
    }
}
