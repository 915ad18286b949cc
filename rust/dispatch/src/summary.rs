//! What a server reads in a journal without having its rules.

use deltaplan_matches::journal::{encode, origin_of, records};
use deltaplan_matches::rules::Outcome;
use deltaplan_matches::rules::seats::apply_reseating;
use deltaplan_protocol::matches::record::Entry;
use deltaplan_protocol::matches::{Ending, Seat};

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub(crate) len: u64,
    /// The offset of the last snapshot, from which the match can resume.
    pub(crate) snapshot_at: u64,
    pub(crate) match_id: Vec<u8>,
    pub(crate) players: Vec<Seat>,
    pub(crate) ending: Option<Ending>,
    /// Counts the records which show that something has happened.
    pub(crate) changes: u64,
    /// That of the last checkpoint.
    hash: u64,
    seed: Vec<u8>,
    tick: u64,
}

impl Summary {
    /// Reads the records up to the first one that is unreadable.
    pub fn of(offset: u64, tail: &[u8]) -> Self {
        let mut summary = Self { len: offset, ..Self::default() };
        summary.read(tail);
        summary
    }

    /// Takes the journal's next bytes, and returns whether they were whole records that can follow the others.
    pub(crate) fn read(&mut self, bytes: &[u8]) -> bool {
        let (start, mut end) = (self.len, 0);
        for record in records(bytes) {
            let is_snapshot = matches!(&record.entry, Entry::Checkpoint(it) if it.snapshot.is_some());
            match record.entry {
                _ if self.ending.is_some() => break,
                first if self.seed.is_empty() => {
                    let Some((seed, first)) = origin_of(first) else { break };
                    self.match_id = seed.match_id();
                    self.seed = first.seed;
                    self.players = first.players;
                }
                Entry::Reseating(change) => _ = apply_reseating(&mut self.players, &change),
                Entry::Ending(ending) => self.ending = Some(ending),
                Entry::Checkpoint(it) => {
                    self.changes += u64::from(std::mem::replace(&mut self.hash, it.hash) != it.hash)
                }
                _ => {}
            }
            self.snapshot_at = if is_snapshot { self.len } else { self.snapshot_at };
            self.tick = record.tick;
            self.len = start + record.end as u64;
            end = record.end;
        }
        end == bytes.len()
    }

    /// The record that ends the match where the journal stands.
    pub(crate) fn last_record(&self, outcome: &Outcome) -> Vec<u8> {
        encode(self.tick, Entry::Ending(outcome.ending(self.match_id.clone(), &self.seed, self.tick, None)))
    }
}
