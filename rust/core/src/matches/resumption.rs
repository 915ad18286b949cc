//! A journal on its way to being a match again: its last checkpoint is restored, and the rest is played step by step.

use deltaplan_protocol::matches::record::Entry;
use deltaplan_protocol::matches::{Answer, Ending, Move, Reseating};

use super::check::{redo, unpack};
use super::dice::Seed;
use super::game::Game;
use super::journal::{Stored, records, start_of};
use super::ledger::Ledger;
use super::rules::Rulebook;
use super::value::Value;

/// All that a journal's records come to.
pub(super) struct Past {
    pub game: Game,
    pub seed: Seed,
    /// Only its whole records.
    pub journal: Vec<u8>,
    pub ledger: Ledger,
    pub revision: u64,
    pub checkpoint: Value,
    pub ending: Option<Ending>,
    /// The first tick at which playing again gave another state.
    pub differs_at: Option<u64>,
}

/// Each error says what is wrong with the journal.
pub(super) struct Resumption {
    past: Past,
    /// The first record that has yet to be played again.
    next: Option<Stored>,
}

impl Resumption {
    pub fn new(book: &Rulebook, mut journal: Vec<u8>) -> Result<Self, &'static str> {
        let (seed, start) = start_of(&journal).ok_or("its first record is unreadable")?;
        let (mut players, mut ledger, mut revision) = (start.players.clone(), Ledger::default(), 0);
        let (mut checkpoint, mut ending, mut len) = (Value::Nil, None, 0);
        let mut last_checkpoint = None;
        for record in records(&journal, 0) {
            len = record.end;
            match record.entry {
                Entry::Move(Move { slot, sequence, answer: Some(answer), .. })
                    if (slot as usize) < players.len() =>
                {
                    revision = answer.revision;
                    ledger.add(slot as usize, sequence, Answer { offset: len as u64, ..answer });
                }
                Entry::Reseating(Reseating { slot, seat: Some(seat) }) => {
                    *players.get_mut(slot as usize).ok_or("a slot is unknown")? = seat;
                }
                Entry::Checkpoint(stored) => {
                    checkpoint = unpack(&checkpoint, &stored)?;
                    last_checkpoint = Some((record.tick, len, players.clone()));
                }
                Entry::Ending(last) => ending = Some(last),
                _ => {}
            }
        }
        journal.truncate(len);
        let (tick, offset, players) = last_checkpoint.ok_or("it has no checkpoint")?;
        let mut game = Game::new(book, seed, &start, players);
        game.restore(tick, &checkpoint).ok_or("a checkpoint is malformed")?;
        let next = records(&journal, offset).next();
        Ok(Self {
            past: Past { game, seed, journal, ledger, revision, checkpoint, ending, differs_at: None },
            next,
        })
    }

    /// Plays one tick or one record. Returns false if none was left.
    pub fn step(&mut self) -> Result<bool, &'static str> {
        let (Past { game, journal, differs_at, .. }, Some(record)) = (&mut self.past, &self.next) else {
            return Ok(false);
        };
        let last_tick = game.info().ticks_in(game.info().time_limit_s);
        if game.tick() < record.tick && record.tick <= last_tick && game.outcome().is_none() {
            game.step();
        } else {
            if !redo(game, record.tick, &record.entry)? {
                differs_at.get_or_insert(record.tick);
            }
            self.next = records(journal, record.end).next();
        }
        Ok(true)
    }

    pub fn finish(mut self) -> Result<Past, &'static str> {
        while self.step()? {}
        Ok(self.past)
    }
}
