//! One match at its server: who may write its journal, and how it ends if nobody can.

use std::net::IpAddr;

use deltaplan_link::Time;
use deltaplan_matches::journal::MAX_COPY_BYTES;
use deltaplan_matches::packet::add_ending;
use deltaplan_matches::rules::Outcome;
use deltaplan_matches::{Reason, presence_name};
use deltaplan_protocol::matches::{Ending, Status, Turn};

use crate::blame::Blame;
use crate::job::{Job, StoredMatch};
use crate::output::WorkerId;
use crate::overview::{MatchRow, PlayerRow};
use crate::record::MatchRecord;
use crate::summary::Summary;

/// How long a match waits for a worker while the database works.
const WORKER_TIMEOUT_S: f64 = 120.0;
/// A lobby takes a worker's room, so it doesn't stay open for ever.
const LOBBY_TIMEOUT_S: f64 = 1800.0;
/// A queue's lobby waits this long for a worker, and then as long for its players.
const RESERVATION_TIMEOUT_S: f64 = 10.0;
/// Without a worker, the server tells the result itself after this long. A worker would add the last view.
const ANNOUNCE_TIMEOUT_S: f64 = 5.0;
/// After a restart, workers get this long to come back and say how far a match had got.
const RETURN_S: f64 = 0.5;
/// How often a match that another server has taken is asked for again.
const RETRY_S: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    /// It may be claimed from this time on.
    Nobody(Time),
    /// The claim is under way, for that worker or for the server to end the match.
    Claiming(Option<WorkerId>),
    Worker(WorkerId),
    /// The server writes the last record, or is done with the match.
    Server,
}

/// Why the server ends a match itself. It stands in for an `Outcome`, which can't be sent between threads.
#[derive(Clone, Copy)]
enum AbortReason {
    Aborted(&'static str),
    Abandoned,
}

impl AbortReason {
    fn outcome(self) -> Outcome {
        if let Self::Aborted(reason) = self { Outcome::aborted(reason) } else { Outcome::abandoned() }
    }
}

pub(crate) enum Need {
    Worker,
    End,
}

pub(crate) struct Lease {
    key: i64,
    /// The zone's code, while the zone is open.
    pub code: Option<String>,
    /// The address whose share of the workers it takes. This stays when the zone moves to another address, or closes.
    pub address: Option<IpAddr>,
    /// What the match was opened with, and the last epoch.
    status: Status,
    pub summary: Summary,
    holder: Holder,
    abort_reason: Option<AbortReason>,
    pub blame: Blame,
    pub tick: u64,
    pub memory_bytes: u64,
    /// When it got its worker, or something last happened in it.
    changed_at: Time,
    /// In a queue's lobby: the players who have come.
    arrived_ids: Vec<String>,
    opened_at: Time,
    /// Since when no worker has had it.
    vacant_since: Time,
    /// Since when the result has been waiting to be saved.
    ending_since: Option<Time>,
    is_ended: bool,
    /// The database has turned down a job of this match's. No new epoch may begin meanwhile, because a write that is
    /// set aside may hold the true result.
    pub is_blocked: bool,
}

impl Lease {
    pub fn new(now: Time, code: Option<String>, stored: StoredMatch) -> Self {
        let StoredMatch { key, status, strikes, summary } = stored;
        let holder = Holder::Nobody(if summary.len > 0 { now + RETURN_S } else { now });
        Self {
            key,
            status,
            is_ended: summary.ending.is_some(),
            summary,
            holder,
            abort_reason: code.is_none().then_some(AbortReason::Abandoned),
            code,
            address: None,
            blame: Blame::new(now, strikes),
            tick: 0,
            memory_bytes: 0,
            changed_at: now,
            arrived_ids: Vec::new(),
            opened_at: now,
            vacant_since: now,
            ending_since: None,
            is_blocked: false,
        }
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    pub fn is_lobby(&self) -> bool {
        self.summary.len == 0 && !self.is_ended
    }

    /// Its result is saved, or it was a lobby that has been closed.
    pub fn is_ended(&self) -> bool {
        self.is_ended
    }

    pub fn worker(&self) -> Option<WorkerId> {
        if let Holder::Worker(id) = self.holder { Some(id) } else { None }
    }

    /// The worker whose room it takes.
    pub fn reservation(&self) -> Option<WorkerId> {
        if let Holder::Claiming(id) = self.holder { id } else { self.worker() }
    }

    pub fn is_claiming(&self) -> bool {
        matches!(self.holder, Holder::Claiming(_))
    }

    /// The pilots who hold a slot, while it runs.
    pub fn player_ids(&self) -> Vec<String> {
        self.summary.players.iter().filter(|_| !self.is_ended).map(|seat| seat.id.clone()).collect()
    }

    /// For how long it has been waiting for a worker, or for its result to be saved.
    pub fn wait_s(&self, now: Time) -> f64 {
        let since = if self.worker().is_some() { self.ending_since } else { Some(self.vacant_since) };
        since.filter(|_| !self.is_ended).map_or(0.0, |since| now - since)
    }

    /// For how long nothing has happened in a match that a worker runs.
    pub fn idle_s(&self, now: Time) -> f64 {
        if self.worker().is_some() && !self.is_lobby() && !self.is_ended {
            now - self.changed_at
        } else {
            0.0
        }
    }

    /// Those whose fault it is that a queue's lobby is being aborted.
    pub fn no_shows(&self) -> Vec<String> {
        let is_so = matches!(self.abort_reason, Some(AbortReason::Aborted(Reason::NO_SHOW)));
        let seats =
            self.status.reservation.iter().filter(|_| is_so).flat_map(|reservation| &reservation.seats);
        let ids = seats.map(|seat| seat.player_id.clone());
        ids.filter(|id| !id.is_empty() && !self.arrived_ids.contains(id)).collect()
    }

    pub fn describe(&self, now: Time) -> MatchRow {
        let player = |player_id: &String, name: &String, presence| PlayerRow {
            player_id: player_id.clone(),
            name: name.clone(),
            presence,
        };
        let reserved = self.status.reservation.iter().filter(|_| self.is_lobby()).flat_map(|it| &it.seats);
        let players = self
            .summary
            .players
            .iter()
            .map(|it| player(&it.player_id, &it.name, presence_name(it.presence())));
        MatchRow {
            match_id: hex::encode(&self.summary.match_id),
            code: self.code.clone(),
            rules: self.status.rules.clone(),
            version: self.status.rules_version.clone(),
            state: match self.worker() {
                None => "waiting",
                Some(_) if self.is_lobby() => "lobby",
                Some(_) => "running",
            },
            is_rated: self.status.reservation.as_ref().is_some_and(|it| it.is_rated),
            worker: self.worker(),
            tick: self.tick,
            idle_s: self.idle_s(now),
            memory_bytes: self.memory_bytes,
            players: players.chain(reserved.map(|it| player(&it.player_id, &it.name, "expected"))).collect(),
        }
    }

    pub fn review(&mut self, now: Time) -> Option<Need> {
        let is_free = !self.is_blocked && matches!(self.holder, Holder::Nobody(from) if now >= from);
        if self.blame.is_proven() {
            self.abort(Reason::RULES_CRASHED);
        } else if self.is_lobby() && now >= self.opened_at + LOBBY_TIMEOUT_S {
            self.abort(Reason::LOBBY_EXPIRED);
        } else if self.is_lobby()
            && self.status.reservation.is_some()
            && now >= self.changed_at + RESERVATION_TIMEOUT_S
        {
            self.abort(if self.worker().is_some() { Reason::NO_SHOW } else { Reason::NO_WORKER });
        }
        match self.abort_reason {
            Some(_) if !self.is_ended && (is_free || self.is_lobby()) => Some(Need::End),
            None if is_free => Some(Need::Worker),
            _ => None,
        }
    }

    /// No worker has room for it. `uptime_s` is the database's.
    pub fn handle_shortage(&mut self, now: Time, uptime_s: f64) {
        if !self.is_ended && uptime_s.min(now - self.vacant_since) >= WORKER_TIMEOUT_S {
            self.abort(Reason::NO_WORKER);
        }
    }

    pub fn abort(&mut self, reason: &'static str) {
        self.abort_reason.get_or_insert(AbortReason::Aborted(reason));
    }

    pub fn claim(&mut self, worker: Option<WorkerId>) -> Job {
        self.holder = Holder::Claiming(worker);
        Job::Claim { key: self.key, strikes: self.blame.strikes() }
    }

    /// Takes the match from its worker. A claim that is under way must finish before the next begins.
    pub fn vacate(&mut self, now: Time) {
        match self.holder {
            Holder::Worker(_) => (self.holder, self.vacant_since) = (Holder::Nobody(now), now),
            Holder::Claiming(_) => self.holder = Holder::Claiming(None),
            _ => {}
        }
    }

    /// Another server has the match. It may end it, or be lost.
    pub fn handle_refusal(&mut self, now: Time) {
        self.holder = Holder::Nobody(now + RETRY_S);
        self.abort_reason = None;
        self.ending_since = None;
    }

    /// Returns the last write, if the server has claimed the match to end it. Otherwise [`worker`](Self::worker) says
    /// who has it now.
    pub fn handle_claim(&mut self, now: Time, epoch: u32, summary: Summary) -> Option<Job> {
        self.status.epoch = epoch;
        self.is_ended = summary.ending.is_some();
        self.summary = summary;
        match (self.reservation(), self.abort_reason) {
            (Some(id), _) => (self.holder, self.changed_at) = (Holder::Worker(id), now),
            (None, Some(reason)) if !self.is_ended && !self.is_lobby() => {
                self.holder = Holder::Server;
                return self.write(now, self.summary.last_record(&reason.outcome()));
            }
            _ => self.holder = Holder::Nobody(now),
        }
        None
    }

    /// Whether that worker's turn was taken under the current lease.
    pub fn accepts(&self, worker: WorkerId, turn: &Turn) -> bool {
        self.worker() == Some(worker) && self.status.epoch == turn.epoch
    }

    /// The error means that the records can't follow the journal.
    pub fn handle_turn(&mut self, now: Time, turn: &mut Turn) -> Result<Option<Job>, ()> {
        self.tick = turn.tick;
        self.memory_bytes = turn.memory_bytes;
        self.arrived_ids = std::mem::take(&mut turn.arrived_ids);
        self.ending_since = turn.is_over.then(|| self.ending_since.unwrap_or(now));
        match std::mem::take(&mut turn.records) {
            records if records.is_empty() => Ok(None),
            _ if turn.offset != self.summary.len || turn.offset > MAX_COPY_BYTES as u64 => Err(()),
            records => self.write(now, records).map(Some).ok_or(()),
        }
    }

    /// Returns how long the result has waited.
    pub fn handle_saved_result(&mut self, now: Time) -> f64 {
        self.is_ended = true;
        now - self.ending_since.take().unwrap_or(now)
    }

    /// The server is done with the match. A lobby ends at once, because it has no result to save.
    pub fn retire(&mut self) {
        self.holder = Holder::Server;
        if !std::mem::replace(&mut self.is_ended, true) {
            let outcome = self.abort_reason.unwrap_or(AbortReason::Aborted(Reason::CANCELLED)).outcome();
            self.summary.ending = Some(outcome.ending(self.key.to_le_bytes().to_vec(), &[], 0, None));
        }
    }

    /// The status as it is after the end.
    pub fn last_status(&self) -> Status {
        let mut status = Status { players: self.summary.players.clone(), ..self.status.clone() };
        if let Some(ending) = self.summary.ending.clone().filter(|_| self.is_ended) {
            status.match_id = ending.match_id.clone();
            add_ending(&mut status, ending);
        }
        status
    }

    /// The zone's last ending, if its worker may have dropped the match before every player heard the result.
    pub fn untold_ending(&self) -> Option<&Ending> {
        match self.holder {
            Holder::Server => self.summary.ending.as_ref().filter(|_| self.is_ended),
            _ => self.status.endings.last().filter(|_| self.is_lobby() && self.worker().is_none()),
        }
    }

    /// Whether the server itself should tell the players how the match has ended.
    pub fn is_told_by_server(&self, now: Time) -> bool {
        let has_waited = self.worker().is_none() && now >= self.vacant_since + ANNOUNCE_TIMEOUT_S;
        self.is_ended && (has_waited || self.holder == Holder::Server)
    }

    fn write(&mut self, now: Time, records: Vec<u8>) -> Option<Job> {
        let mut summary = self.summary.clone();
        summary.read(&records).then_some(())?;
        self.changed_at = if summary.changes == self.summary.changes { self.changed_at } else { now };
        let offset = std::mem::replace(&mut self.summary, summary).len;
        let result = MatchRecord::new(&self.status, &self.summary).map(Box::new);
        self.ending_since = self.ending_since.or(result.as_ref().map(|_| now));
        let (epoch, snapshot_at) = (self.status.epoch, self.summary.snapshot_at);
        Some(Job::Write { key: self.key, epoch, offset, records, snapshot_at, result })
    }
}
