//! Gathers the changes of input over a few ticks, so that they share one record.

use std::collections::BTreeMap;

use crate::rules::game::Game;
use crate::rules::input::{Change, Fields};

/// An authority that is lost takes at most this much input with it, besides what is on its way to be saved.
const INTERVAL_S: f64 = 0.5;

#[derive(Default)]
pub(super) struct InputLog {
    /// By slot: what is to be held from the next tick on.
    wanted: BTreeMap<usize, Fields>,
    unrecorded: Vec<Change>,
}

impl InputLog {
    pub fn set(&mut self, slot: usize, fields: Fields) {
        self.wanted.insert(slot, fields);
    }

    /// Gives the game the changes for its next tick.
    pub fn schedule(&mut self, game: &mut Game) {
        let known = self.unrecorded.len();
        for (slot, fields) in std::mem::take(&mut self.wanted) {
            self.unrecorded.extend(Change::between(
                game.tick() + 1,
                slot,
                game.inputs().fields(slot),
                &fields,
            ));
        }
        game.schedule(self.unrecorded[known..].iter().cloned());
    }

    pub fn is_due(&self, game: &Game) -> bool {
        self.unrecorded
            .first()
            .is_some_and(|first| game.tick() + 1 >= first.tick + game.info().ticks_in(INTERVAL_S))
    }

    /// The record's tick is the one before its first change, so that a reader meets it before it needs it.
    pub fn take_record(&mut self, game: &Game) -> Option<(u64, Vec<u8>)> {
        let (tick, changes) = (self.unrecorded.first()?.tick, std::mem::take(&mut self.unrecorded));
        Some((tick - 1, Change::encode(tick, changes.iter(), &game.inputs().schema)))
    }
}
