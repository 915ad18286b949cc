//! A match's history as an append-only sequence of bytes. A copy is any part of it that begins with the start record or
//! with a snapshot.

pub(crate) mod check;
mod check_mode;
mod computers;
pub(crate) mod dedup;
mod input_log;
pub(crate) mod journaled_game;
pub(crate) mod playback;
pub(crate) mod position;
pub(crate) mod replay;
pub(crate) mod resumption;

use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::matches::record::Entry;
use deltaplan_protocol::matches::{Chunk, CommitPoint, Ending, Fetch, Record, Start};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::rules::Seed;

/// The format covers the records, the encoding and hash of values, patches, the seed's draws, and the effect of a fault.
pub(crate) const FORMAT: u32 = 3;
/// A match whose journal passes this is aborted.
pub(crate) const MAX_JOURNAL_BYTES: usize = 80 << 20;
/// The largest journal, including the records that abort such a match.
pub const MAX_COPY_BYTES: usize = MAX_JOURNAL_BYTES + (4 << 20);
const CHUNK_BYTES: usize = 32 * 1024;
/// Records hold hashes of the state and ids of commands, so two journals with the same last bytes are the same.
const DIGEST_BYTES: usize = 1024;

pub struct Stored {
    pub tick: u64,
    pub entry: Entry,
    /// The offset after the record.
    pub end: usize,
}

/// The fields of a `Record` that can be read without copying its data.
#[derive(Message)]
pub(crate) struct Outline {
    #[prost(uint64, tag = "1")]
    pub tick: u64,
    #[prost(message, optional, tag = "5")]
    pub checkpoint: Option<CheckpointOutline>,
    #[prost(message, optional, tag = "7")]
    ending: Option<()>,
}

#[derive(Message)]
pub(crate) struct CheckpointOutline {
    #[prost(message, optional, tag = "3")]
    snapshot: Option<()>,
}

impl Outline {
    pub fn is_snapshot(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.snapshot.is_some())
    }
}

/// Offsets count from the match's first record, whether or not this copy has it.
#[derive(Default)]
pub(crate) struct Journal {
    start: usize,
    bytes: Vec<u8>,
    /// Where the last whole record ends.
    whole_end: usize,
    snapshot_at: usize,
    ending_at: Option<usize>,
}

impl Journal {
    pub fn new(start: usize, bytes: Vec<u8>) -> Self {
        let mut journal = Self { start, bytes, whole_end: start, snapshot_at: start, ending_at: None };
        journal.extend(&[]);
        journal
    }

    pub fn start(&self) -> usize {
        self.start
    }

    pub fn end(&self) -> usize {
        self.start + self.bytes.len()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The offset of the last snapshot, or else of the first record. A match can resume from there.
    pub fn snapshot_at(&self) -> usize {
        self.snapshot_at
    }

    pub fn ending(&self) -> Option<Ending> {
        let Entry::Ending(ending) = self.records(self.ending_at?).next()?.entry else { return None };
        Some(ending)
    }

    /// Returns no bytes unless this copy has the whole range.
    pub fn between(&self, from: usize, to: usize) -> &[u8] {
        let range = from.checked_sub(self.start).zip(to.checked_sub(self.start));
        range.and_then(|(from, to)| self.bytes.get(from..to)).unwrap_or_default()
    }

    pub fn append(&mut self, tick: u64, entry: Entry) {
        self.extend(&encode(tick, entry));
    }

    /// The bytes may end inside a record.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        let (mut at, mut snapshot_at, mut ending_at) = (self.whole_end, self.snapshot_at, self.ending_at);
        for (outline, end) in self.outlines(at) {
            snapshot_at = if outline.is_snapshot() { at } else { snapshot_at };
            (at, ending_at) = (end, outline.ending.map(|()| at));
        }
        self.whole_end = at;
        self.snapshot_at = snapshot_at;
        self.ending_at = ending_at;
    }

    /// `earlier` must be the bytes that end where this copy begins.
    pub fn prepend(&mut self, earlier: &[u8]) {
        self.start -= earlier.len();
        self.bytes.splice(..0, earlier.iter().copied());
    }

    pub fn drop_partial_record(&mut self) {
        self.bytes.truncate(self.whole_end - self.start);
    }

    pub fn records(&self, offset: usize) -> impl Iterator<Item = Stored> {
        records(self.between(offset, self.end())).map(move |it| Stored { end: offset + it.end, ..it })
    }

    /// The outline of each record from `offset` on, with the offset after that record.
    pub fn outlines(&self, offset: usize) -> impl Iterator<Item = (Outline, usize)> {
        let mut rest = self.between(offset, self.end());
        std::iter::from_fn(move || {
            Some((Outline::decode_length_delimited(&mut rest).ok()?, self.end() - rest.len()))
        })
    }

    /// Whether this copy has all that `saved` says was saved. Its last bytes were written in `term`, and `rank` is the
    /// last commit point that two games have held. Only `rank` counts against another term, because an authority that
    /// was alone may have written much and saved none of it.
    pub fn covers(&self, saved: &CommitPoint, rank: &CommitPoint, term: u32) -> bool {
        (saved.term == term && saved.offset <= self.end() as u64) || reach(saved) <= reach(rank)
    }

    /// The first fetch of a download that would add to this copy.
    pub fn first_fetch(&self, until: Option<usize>) -> Fetch {
        let (offset, until) = (self.end() as u64, until.map(|until| until as u64));
        Fetch { offset, digest: Some(self.digest(self.end())), until }
    }

    /// The reply to a fetch. A chunk that reaches `floor` completes the reader's copy, and carries the rank of its end.
    pub fn chunk(&self, fetch: &Fetch, floor: usize, rank: impl FnOnce(u64) -> CommitPoint) -> Chunk {
        let offset = usize::try_from(fetch.offset).unwrap_or(usize::MAX);
        let is_valid = |digest| {
            let is_close = fetch.until.is_some() || offset + 2 * CHUNK_BYTES >= self.snapshot_at;
            offset > self.start && digest == self.digest(offset) && is_close
        };
        let follows = (self.start..=self.end()).contains(&offset) && fetch.digest.is_none_or(is_valid);
        let start = match fetch.until {
            _ if follows => offset,
            Some(_) => self.start,
            None => self.snapshot_at,
        };
        let until = fetch.until.and_then(|until| until.try_into().ok()).unwrap_or(usize::MAX);
        let end = self.end().min(start + CHUNK_BYTES).min(until).max(start);
        Chunk {
            offset: start as u64,
            data: self.between(start, end).to_vec(),
            rank: (end >= floor).then(|| rank(end as u64)),
            is_restart: !follows,
        }
    }

    fn digest(&self, offset: usize) -> u64 {
        xxh3_64(self.between(offset.saturating_sub(DIGEST_BYTES).max(self.start), offset))
    }
}

pub fn encode(tick: u64, entry: Entry) -> Vec<u8> {
    Record { tick, entry: Some(entry) }.encode_length_delimited_to_vec()
}

/// Reads records up to the first one that is cut short or unreadable.
pub fn records(bytes: &[u8]) -> impl Iterator<Item = Stored> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let Record { tick, entry } = Record::decode_length_delimited(&mut rest).ok()?;
        Some(Stored { tick, entry: entry?, end: bytes.len() - rest.len() })
    })
}

/// The seed and the start in a record with which a copy may begin.
pub fn origin_of(entry: Entry) -> Option<(Seed, Start)> {
    let start = match entry {
        Entry::Start(start) => start,
        Entry::Checkpoint(checkpoint) => checkpoint.snapshot?.start?,
        _ => return None,
    };
    let seed = Seed(start.seed[..].try_into().ok()?);
    (1..=MAX_MEMBERS).contains(&start.players.len()).then_some((seed, start))
}

/// Orders commit points by how far they are.
pub(crate) fn reach(commit_point: &CommitPoint) -> (u32, u64) {
    (commit_point.epoch, commit_point.offset)
}
