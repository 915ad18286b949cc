//! This game's copy of a journal, and how it is fetched from another game piece by piece.

use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::record::Entry;
use deltaplan_protocol::matches::{Chunk, Fetch, Mark, Packet};
use xxhash_rust::xxh3::xxh3_64;

use super::dice::Seed;
use super::journal::{Extent, MAX_COPY_BYTES, records, start_of};
use super::packet::packet;

const CHUNK_BYTES: usize = 32 * 1024;

/// The reply to a fetch. The reader's copy is whole from `floor` bytes on, and then has the rank of its length.
pub(super) fn chunk_of(journal: &[u8], fetch: &Fetch, floor: usize, rank: impl FnOnce(u64) -> Mark) -> Chunk {
    let known = usize::try_from(fetch.offset).ok().and_then(|offset| journal.get(..offset));
    let start = known
        .filter(|known| fetch.digest.is_none_or(|digest| digest == xxh3_64(known)))
        .map_or(0, <[u8]>::len);
    let end = journal.len().min(start + CHUNK_BYTES);
    Chunk {
        offset: start as u64,
        data: journal[start..end].to_vec(),
        rank: (end >= floor).then(|| rank(end as u64)),
    }
}

pub(super) struct JournalCopy {
    pub seed: Seed,
    pub journal: Vec<u8>,
    pub rank: Mark,
    /// The term in which its last bytes were written.
    pub term: u32,
}

impl JournalCopy {
    pub fn extent(&self) -> Extent {
        Extent { rank: self.rank, term: self.term, len: self.journal.len() }
    }

    pub fn has_ending(&self) -> bool {
        records(&self.journal, 0).any(|record| matches!(record.entry, Entry::Ending(_)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// It goes on for as long as the journal grows.
    Keeping,
    Takeover,
    Replay,
}

struct Download {
    source_id: String,
    nonce: u32,
    purpose: Purpose,
    /// The old copy stays until this is whole, because it may be the only one with something saved.
    draft: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Replica {
    copy: Option<JournalCopy>,
    download: Option<Download>,
}

impl Replica {
    pub fn copy_of(&self, match_id: &[u8]) -> Option<&JournalCopy> {
        self.copy.as_ref().filter(|copy| copy.seed.match_id() == match_id)
    }

    /// Also ends any download.
    pub fn replace(&mut self, copy: Option<JournalCopy>) -> Option<JournalCopy> {
        self.download = None;
        std::mem::replace(&mut self.copy, copy)
    }

    pub fn purpose(&self) -> Option<Purpose> {
        self.download.as_ref().map(|download| download.purpose)
    }

    pub fn stop(&mut self) {
        self.download = None;
    }

    /// Gives the first fetch to send.
    pub fn begin(&mut self, source_id: &str, nonce: u32, purpose: Purpose) -> Packet {
        let known = self.copy.as_ref().map(|copy| copy.journal.clone()).unwrap_or_default();
        let fetch = Fetch { offset: known.len() as u64, digest: Some(xxh3_64(&known)) };
        self.download =
            Some(Download { source_id: source_id.to_owned(), nonce, purpose, draft: Some(known) });
        packet(nonce, Body::Fetch(fetch))
    }

    /// Gives the next fetch to send, if the download goes on.
    pub fn handle_chunk(&mut self, from_id: &str, nonce: u32, chunk: Chunk) -> Option<Packet> {
        let mut download = self.download.take_if(|it| it.source_id == from_id && it.nonce == nonce)?;
        let journal = match &mut download.draft {
            Some(draft) if chunk.offset == 0 => {
                draft.clear();
                draft
            }
            Some(draft) => draft,
            None => &mut self.copy.as_mut()?.journal,
        };
        if chunk.offset != journal.len() as u64 || journal.len() + chunk.data.len() > MAX_COPY_BYTES {
            return None;
        }
        journal.extend(chunk.data);
        let fetch = Fetch { offset: journal.len() as u64, digest: None };
        if let Some(rank) = chunk.rank {
            let (seed, journal) = match download.draft.take() {
                Some(draft) => (start_of(&draft)?.0, draft),
                None => self.copy.take().map(|copy| (copy.seed, copy.journal))?,
            };
            self.copy = Some(JournalCopy { seed, journal, rank, term: rank.term });
        }
        self.download = Some(download).filter(|it| it.draft.is_some() || it.purpose == Purpose::Keeping);
        self.download.as_ref().map(|_| packet(nonce, Body::Fetch(fetch)))
    }

    /// For a new leader who has found this game's copy to be the best.
    pub fn serve(&self, fetch: &Fetch) -> Option<Chunk> {
        self.copy.as_ref().map(|copy| chunk_of(&copy.journal, fetch, copy.journal.len(), |_| copy.rank))
    }
}
