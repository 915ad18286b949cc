//! This game's copy of a journal, and how it is fetched from another game piece by piece.

use deltaplan_link::Endpoint;
use deltaplan_protocol::matches::{Chunk, CommitPoint, Ending, Fetch, Packet};

use crate::failover::backfill::Gap;
use crate::journal::{Journal, MAX_COPY_BYTES, origin_of};
use crate::packet::{Body, packet};
use crate::rules::Seed;

pub(crate) struct JournalCopy {
    pub seed: Seed,
    pub journal: Journal,
    pub rank: CommitPoint,
    /// The term in which its last bytes were written.
    pub term: u32,
    /// The copy has an ending that no other game is known to hold, so somebody could still resume from an older copy.
    pub is_secret: bool,
    /// What this game, as the leader, had written after the journal's end. Its backup may have got some of that.
    pub unconfirmed: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The download continues for as long as the journal grows.
    Backup {
        appointment: u32,
    },
    Takeover,
    /// The only purpose that needs the records before the last snapshot.
    Replay,
}

struct Download {
    source: Endpoint,
    nonce: u32,
    purpose: Purpose,
    /// The bytes so far. The old copy stays until they are complete, because it may be the only one with saved records.
    draft: Vec<u8>,
    draft_at: usize,
    /// The draft takes the old copy's place. Otherwise it adds to it.
    is_restart: bool,
    has_begun: bool,
}

#[derive(Default)]
pub(crate) struct Replica {
    copy: Option<JournalCopy>,
    /// The copy begins where the authority's does, so there is no more of the replay to be had.
    has_beginning: bool,
    download: Option<Download>,
}

impl Replica {
    pub fn copy_of(&self, match_id: &[u8]) -> Option<&JournalCopy> {
        self.copy.as_ref().filter(|copy| copy.seed.match_id() == match_id)
    }

    /// The missing beginning of the copy that this game holds as the backup.
    pub fn gap(&mut self) -> Option<Gap<'_>> {
        let is_current = |it: &&Download| it.purpose.is_backup() && it.has_begun && !it.is_restart;
        let copy = self.copy.as_mut().filter(|copy| copy.journal.start() > 0)?;
        let source = self.download.as_ref().filter(is_current)?.source.clone();
        Some(Gap { seed: copy.seed, journal: &mut copy.journal, source })
    }

    /// A copy from a discarded part of a split zone may have another ending.
    pub fn replay_journal(&self, ending: &Ending) -> Option<&Journal> {
        let journal = &self.copy_of(&ending.match_id).filter(|copy| !copy.is_secret)?.journal;
        (journal.ending().as_ref() == Some(ending) && (journal.start() == 0 || self.has_beginning))
            .then_some(journal)
    }

    /// Takes back the unconfirmed records that have turned out to be saved.
    pub fn confirm(&mut self, saved: CommitPoint) {
        if let Some(copy) = self.copy.as_mut().filter(|copy| copy.term == saved.term)
            && let Some(count) = saved.offset.checked_sub(copy.journal.end() as u64)
            && (1..=copy.unconfirmed.len() as u64).contains(&count)
        {
            copy.journal.extend(copy.unconfirmed.drain(..count as usize).as_slice());
            copy.rank = saved;
        }
    }

    /// Also ends any download.
    pub fn replace(&mut self, copy: Option<JournalCopy>) -> Option<JournalCopy> {
        self.download = None;
        self.has_beginning = false;
        std::mem::replace(&mut self.copy, copy)
    }

    pub fn purpose(&self) -> Option<Purpose> {
        self.download.as_ref().map(|download| download.purpose)
    }

    pub fn stop(&mut self) {
        self.download = None;
    }

    /// Returns the first fetch to send.
    pub fn begin(&mut self, source: Endpoint, nonce: u32, purpose: Purpose) -> Packet {
        let empty = Journal::default();
        let known = self.copy.as_ref().map(|copy| &copy.journal);
        let known = known.filter(|it| purpose != Purpose::Replay || it.start() == 0).unwrap_or(&empty);
        let (draft, draft_at) = (Vec::new(), known.end());
        self.download =
            Some(Download { source, nonce, purpose, draft, draft_at, is_restart: false, has_begun: false });
        packet(nonce, Body::Fetch(known.first_fetch(purpose.until())))
    }

    /// Returns the next fetch to send, if the download goes on.
    pub fn handle_chunk(&mut self, from: &Endpoint, nonce: u32, chunk: Chunk) -> Option<Packet> {
        let mut download = self.download.take_if(|it| it.source == *from && it.nonce == nonce)?;
        let offset = usize::try_from(chunk.offset).ok().filter(|offset| *offset <= MAX_COPY_BYTES);
        let offset = offset.filter(|_| !chunk.data.is_empty() || chunk.rank.is_some())?;
        if chunk.is_restart {
            download.draft = Vec::new();
            download.draft_at = offset;
            download.is_restart = true;
        }
        let end = offset + chunk.data.len();
        if offset != download.draft_at + download.draft.len() || end > MAX_COPY_BYTES {
            return None;
        }
        download.draft.extend(chunk.data);
        download.has_begun = true;
        if let Some(rank) = chunk.rank {
            let (draft, draft_at) = (std::mem::take(&mut download.draft), download.draft_at);
            if std::mem::take(&mut download.is_restart) {
                let journal = Journal::new(draft_at, draft);
                let (seed, _) = origin_of(journal.records(draft_at).next()?.entry)?;
                let (term, unconfirmed) = (rank.term, Vec::new());
                self.copy = Some(JournalCopy { seed, journal, rank, term, is_secret: false, unconfirmed });
            } else {
                let copy = self.copy.as_mut().filter(|copy| copy.journal.end() == draft_at)?;
                copy.journal.extend(&draft);
                copy.rank = rank;
                copy.term = rank.term;
                copy.is_secret = false;
                copy.unconfirmed = Vec::new();
            }
            download.draft_at = end;
            self.has_beginning = download.purpose == Purpose::Replay;
        }
        let until = download.purpose.until().map(|until| until as u64);
        self.download = Some(download).filter(|it| chunk.rank.is_none() || it.purpose.is_backup());
        let fetch = Fetch { offset: end as u64, digest: None, until };
        self.download.as_ref().map(|_| packet(nonce, Body::Fetch(fetch)))
    }

    /// Answers an authority that has found this game's copy to be the best, or to begin earlier than its own.
    pub fn serve(&self, fetch: &Fetch) -> Option<Chunk> {
        self.copy.as_ref().map(|copy| copy.journal.chunk(fetch, copy.journal.end(), |_| copy.rank))
    }
}

/// Whether that fetch is for a replay.
pub(crate) fn wants_replay(fetch: &Fetch) -> bool {
    fetch.until == Some(MAX_COPY_BYTES as u64)
}

impl Purpose {
    fn is_backup(self) -> bool {
        matches!(self, Self::Backup { .. })
    }

    fn until(self) -> Option<usize> {
        (self == Self::Replay).then_some(MAX_COPY_BYTES)
    }
}
