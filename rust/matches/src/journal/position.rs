//! The state and the players at a checkpoint, as the records since the last snapshot give them.

use deltaplan_protocol::matches::Start;
use deltaplan_protocol::matches::record::Entry;

use crate::journal::{Journal, origin_of};
use crate::rules::game::Game;
use crate::rules::seats::apply_reseating;
use crate::rules::{Rulebook, Seed};
use crate::value::{Draft, Value};

/// A draft is checked after patches of this many bytes, so that no file can make it grow without end.
const MAX_UNCHECKED_BYTES: usize = 1 << 20;

/// Each error says what is wrong with the journal.
pub(crate) struct Position {
    pub seed: Seed,
    /// The start record, with the players as they are at this position.
    pub start: Start,
    pub tick: u64,
    /// The offset after the last record that has been read.
    pub offset: usize,
    pub checkpoint: Value,
}

impl Position {
    /// The position just before the start record or the snapshot at `offset`.
    pub fn new(journal: &Journal, offset: usize) -> Result<Self, &'static str> {
        let origin = journal.records(offset).next().and_then(|record| origin_of(record.entry));
        let (seed, start) = origin.ok_or("its first record is unreadable")?;
        Ok(Self { seed, start, tick: 0, offset, checkpoint: Value::Nil })
    }

    /// Goes on to the checkpoint whose record ends at `end`.
    pub fn advance(mut self, journal: &Journal, end: usize) -> Result<Self, &'static str> {
        const DAMAGED: &str = "a checkpoint doesn't match its hash";
        let (mut draft, mut checked_at) = (Draft::Whole(self.checkpoint.clone()), self.offset);
        for record in journal.records(self.offset).take_while(|record| record.end <= end) {
            match record.entry {
                Entry::Reseating(change) => apply_reseating(&mut self.start.players, &change)?,
                Entry::Checkpoint(stored) => {
                    draft.apply(&stored.patch).or(Err(DAMAGED))?;
                    if record.end == end || record.end - checked_at > MAX_UNCHECKED_BYTES {
                        self.checkpoint =
                            draft.finish().ok().filter(|it| it.hash() == stored.hash).ok_or(DAMAGED)?;
                        draft = Draft::Whole(self.checkpoint.clone());
                        checked_at = record.end;
                    }
                }
                _ => {}
            }
            self.tick = record.tick;
            self.offset = record.end;
        }
        if self.offset == end { Ok(self) } else { Err("a record is unreadable") }
    }

    pub fn game(&self, book: &Rulebook) -> Result<Game, &'static str> {
        let mut game = Game::new(book, self.seed, &self.start);
        game.restore(self.tick, &self.checkpoint).map(|()| game)
    }
}
