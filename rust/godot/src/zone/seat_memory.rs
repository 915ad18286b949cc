//! The record by which a restarted game gets its seat back.

use std::path::PathBuf;

use deltaplan_zone::client::{SavedSecret, SavedSeed};
use godot::prelude::*;

use crate::convert::string_of;
use crate::driver::SavedSeat;
use crate::engine;

const FOLDER: &str = "user://deltaplan_net/seats";

/// Holds the record of the seat that this game has, or is asking for.
#[derive(Default)]
pub struct SeatMemory(Option<SavedSeat>);

impl SeatMemory {
    /// The secret of a seat that an earlier run had under this code and name. An empty code matches any.
    pub fn recall(&mut self, code: &str, name: &str) -> Option<SavedSecret> {
        self.0 = SavedSeat::find(&folder(), code, name);
        self.0.as_ref().map(|seat| seat.secret().clone())
    }

    /// A server gives a seat back only under the name that it has.
    pub fn recalled_name(&self) -> Option<&str> {
        self.0.as_ref()?.other_name()
    }

    pub fn save(&mut self, code: &str, name: &str, seed: SavedSeed) {
        // A join without a code may have recalled the seat of another zone, which still waits for this game.
        self.end(self.0.as_ref().is_some_and(|seat| seat.code() == code));
        let warn =
            |error: &_| godot_warn!("NetZone: the seat can't be saved, so a restart would lose it: {error}");
        self.0 = SavedSeat::save(&folder(), code, name, seed).inspect_err(warn).ok();
    }

    /// Unless the server has freed the seat, the record stays for the next `join`.
    pub fn end(&mut self, is_freed: bool) {
        if let Some(seat) = self.0.take()
            && is_freed
        {
            seat.discard();
        }
    }
}

fn folder() -> PathBuf {
    string_of(
        &engine::singleton("ProjectSettings").call("globalize_path", &[FOLDER.to_variant()]).stringify(),
    )
    .into()
}
