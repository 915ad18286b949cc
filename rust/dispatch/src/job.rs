//! What a dispatcher asks of the database. A job may run twice, because the reply to a commit can be lost.

use std::collections::BTreeSet;

use deltaplan_matches::rules::fingerprint;
use deltaplan_protocol::matches::Status;

use crate::rating::{Ladder, Skill};
use crate::record::MatchRecord;
use crate::summary::Summary;

/// The most that one `Read` gives.
pub const MAX_PIECE_BYTES: usize = 256 * 1024;

/// What a valid ticket for one zone says.
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    pub id: String,
    pub player_id: String,
    pub code: String,
}

/// What the database knows of a player who searches.
#[derive(Clone, Debug, PartialEq)]
pub struct Enrollment {
    /// No other player has one that looks like it.
    pub name: String,
    pub skill: Skill,
    /// How long they have waited already, if their last match has just failed to start through no fault of theirs.
    pub waited_s: f64,
    /// For how long they may not be paired.
    pub penalty_s: f64,
    pub has_played: bool,
    /// The match that waits for them to start, or for a rated search the rated one that they are in. With it comes its zone.
    pub bound_to: Option<(Status, String)>,
}

/// The database's name for a zone, which no other zone on any server has. The zone's own key is a secret of its pilots.
pub fn zone_name(key: &str) -> String {
    hex::encode(fingerprint(key.as_bytes()))
}

/// A `zone` is a [`zone_name`].
#[derive(Debug)]
pub enum Job {
    /// Adds a match of this server's, with no journal.
    Open { key: i64, zone: String, status: Box<Status> },
    /// Deletes a match that has no journal, or unlinks an ended match from its zone.
    Release { key: i64 },
    /// Begins a new epoch. It gives `Claimed` or `Missing`, or `Refused` while another server runs the match.
    Claim { key: i64, strikes: u32 },
    /// Adds to the journal, and with its last record the result. It gives `Refused` if the epoch is over.
    Write {
        key: i64,
        epoch: u32,
        offset: u64,
        records: Vec<u8>,
        /// Where the journal's latest self-contained record begins. Recovery reads nothing before it.
        snapshot_at: u64,
        result: Option<Box<MatchRecord>>,
    },
    /// Reads the journal from `offset` on. It gives `Piece` or `Missing`.
    Read { key: i64, offset: u64 },
    /// Uses a ticket up. It gives `Refused` if another seat has done so.
    Redeem { zone: String, pilot_id: String, ticket: Ticket },
    /// Makes a restored zone's match this server's, in a new epoch. It gives `Found`.
    Adopt { zone: String },
    /// Gives a player a name. It gives `Enrolled`. `serial` names the search.
    Enroll { serial: u64, player_id: String, name: String, ladder: Ladder, is_rated: bool },
    /// Adds a queue's match for the server that adopts its zone. It gives `Refused` if the match is rated, and one of its
    /// players is in another such match. `waits_s` has each player with their wait.
    Reserve { key: i64, zone: String, status: Box<Status>, waits_s: Vec<(String, f64)> },
    /// These players haven't come to that match.
    Penalize { key: i64, player_ids: Vec<String> },
    /// Shows that this server's matches aren't lost.
    Touch,
    /// Takes over some matches of lost servers. It gives `Found` with this server's unfinished matches that aren't
    /// `known`, so it also finds those of an earlier sweep whose reply was lost.
    Sweep { known: BTreeSet<i64> },
}

impl Job {
    /// The match that can't go on until the job is done.
    pub(crate) fn blocked_key(&self) -> Option<i64> {
        if let Self::Claim { key, .. } | Self::Write { key, .. } = self { Some(*key) } else { None }
    }
}

#[derive(Debug)]
pub enum Outcome {
    Done,
    Refused,
    Missing,
    /// The database works, and has turned this one job down with an error.
    Failed,
    Claimed {
        epoch: u32,
        /// The last write's `snapshot_at`.
        offset: u64,
        /// The bytes from `offset` on.
        journal: Vec<u8>,
        summary: Box<Summary>,
    },
    Enrolled(Box<Enrollment>),
    Piece {
        offset: u64,
        /// It is empty at or past the journal's end.
        data: Vec<u8>,
    },
    Found {
        matches: Vec<StoredMatch>,
        /// Each pilot's id with their player's, the oldest ticket first.
        player_ids: Vec<(String, String)>,
    },
}

#[derive(Debug)]
pub struct StoredMatch {
    pub key: i64,
    pub status: Status,
    pub strikes: u32,
    pub summary: Summary,
}
