//! Rebuilds a match from its journal: restores the last checkpoint, and replays the records after it step by step.

use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::matches::record::Entry;
use deltaplan_protocol::matches::{Ending, Move};

use crate::journal::check::redo;
use crate::journal::dedup::DedupCache;
use crate::journal::position::Position;
use crate::journal::{Journal, Stored};
use crate::rules::Rulebook;
use crate::rules::game::Game;

/// What the records that have been replayed so far add up to. Each error says what is wrong with the journal.
pub(crate) struct Resumption {
    pub game: Game,
    pub book: Rulebook,
    /// The position of the last checkpoint.
    pub position: Position,
    /// The journal, without any partial record at its end.
    pub journal: Journal,
    pub dedup: DedupCache,
    pub revision: u64,
    pub ending: Option<Ending>,
    /// The first tick at which playing again gave another state.
    pub differs_at: Option<u64>,
    /// The first record that has yet to be played again.
    next: Option<Stored>,
}

impl Resumption {
    /// Reads nothing before the last snapshot.
    pub fn new(book: &Rulebook, mut journal: Journal) -> Result<Self, &'static str> {
        journal.drop_partial_record();
        let position = Position::new(&journal, journal.snapshot_at())?;
        let (mut dedup, mut revision, mut ending, mut checkpoint_end) =
            (DedupCache::default(), 0, None, None);
        let is_known = |made: &Move| (made.slot as usize) < MAX_MEMBERS;
        for record in journal.records(journal.snapshot_at()) {
            match record.entry {
                Entry::Move(mut made) if is_known(&made) => {
                    let answer = made.answer.get_or_insert_default();
                    answer.offset = record.end as u64;
                    revision = answer.revision;
                    dedup.add(made);
                }
                Entry::Checkpoint(stored) => {
                    checkpoint_end = Some(record.end);
                    if let Some(snapshot) = stored.snapshot {
                        revision = snapshot.revision;
                        snapshot.moves.into_iter().filter(is_known).for_each(|made| dedup.add(made));
                    }
                }
                Entry::Ending(last) => ending = Some(last),
                _ => {}
            }
        }
        let position = position.advance(&journal, checkpoint_end.ok_or("it has no checkpoint")?)?;
        let (game, next) = (position.game(book)?, journal.records(position.offset).next());
        Ok(Self {
            game,
            book: book.clone(),
            position,
            journal,
            dedup,
            revision,
            ending,
            differs_at: None,
            next,
        })
    }

    /// Plays one tick or one record. Returns false if none was left.
    pub fn step(&mut self) -> Result<bool, &'static str> {
        let Self { game, journal, differs_at, next: Some(record), .. } = self else {
            // The last record may hold the input of ticks after it.
            let goes_on = self.game.has_scheduled() && self.game.outcome().is_none();
            goes_on.then(|| self.game.step());
            return Ok(goes_on);
        };
        if game.tick() < record.tick && record.tick <= game.info().last_tick() && game.outcome().is_none() {
            game.step();
        } else {
            if !redo(game, record.tick, &record.entry)? {
                differs_at.get_or_insert(record.tick);
            }
            self.next = journal.records(record.end).next();
        }
        Ok(true)
    }
}
