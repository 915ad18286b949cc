//! What a new leader does about the zone's match: it asks everyone what they know, and goes on from the best copy.

use std::collections::BTreeMap;

use deltaplan_protocol::matches::{Hello, Mark, Status};

use super::dice::Seed;
use super::journal::reach;
use super::packet::{BEACON_INTERVAL_S, ending_of, has_ended};
use super::replica::{JournalCopy, Replica};
use crate::time::Time;
use crate::view::ZoneView;

/// A pilot who says nothing for this long runs no match layer, or is loading.
const REPORT_PATIENCE_S: f64 = 3.0;
/// How long a lost journal is waited for, while a pilot who may have it is away.
pub(super) const JOURNAL_PATIENCE_S: f64 = 100.0;
/// A download that brings nothing for this long begins again.
const CHUNK_PATIENCE_S: f64 = 10.0;

/// Each status has the new epoch.
pub(super) enum Decision {
    Wait,
    /// Nobody knows of a match.
    Idle,
    /// Nothing was saved, so the lobby opens again.
    Reopen(Status),
    /// This pilot has a better copy.
    Fetch(String),
    /// This game's own copy will do, and has this rank.
    Resume(Status, Mark),
    /// The match has ended, or its journal is lost.
    Close(Status),
}

pub(super) struct Succession {
    began_at: Time,
    next_beacon_at: Time,
    /// By pilot, each with its nonce.
    reports: BTreeMap<String, (u32, Hello)>,
    /// Whose copy is being fetched, and when the last piece came.
    source: Option<(String, Time)>,
}

/// Whether `theirs` is a later match than `ours`. Anyone can claim that. So a match with something saved yields only
/// to proof of its end, and any other only to a pilot who may have seen more than this game has.
pub(super) fn supersedes(theirs: &Status, ours: &Status, is_elder: bool) -> bool {
    let is_later = (theirs.number, theirs.saved.is_some()) > (ours.number, ours.saved.is_some());
    let is_at_stake = ours.saved.is_some() && !has_ended(ours.phase());
    is_later && if is_at_stake { proves_end(theirs, &ours.match_id) } else { is_elder }
}

fn proves_end(status: &Status, match_id: &[u8]) -> bool {
    ending_of(status, match_id).is_some_and(|ending| Seed::of_match(match_id, &ending.seed).is_some())
}

impl Succession {
    pub fn new(now: Time) -> Self {
        Self { began_at: now, next_beacon_at: now, reports: BTreeMap::new(), source: None }
    }

    /// A beacon that lists nobody makes everyone report.
    pub fn poll_beacon(&mut self, now: Time) -> bool {
        let is_due = now >= self.next_beacon_at;
        self.next_beacon_at = if is_due { now + BEACON_INTERVAL_S } else { self.next_beacon_at };
        is_due
    }

    pub fn handle_hello(&mut self, from_id: &str, nonce: u32, hello: Hello) {
        self.reports.insert(from_id.to_owned(), (nonce, hello));
    }

    pub fn handle_chunk(&mut self, now: Time, from_id: &str) {
        self.source.iter_mut().filter(|(id, _)| id == from_id).for_each(|(_, heard_at)| *heard_at = now);
    }

    /// The hellos, which the new authority takes as its first.
    pub fn into_reports(self) -> BTreeMap<String, (u32, Hello)> {
        self.reports
    }

    pub fn decide(
        &mut self,
        now: Time,
        zone: &ZoneView,
        own: Option<&Status>,
        replica: &Replica,
    ) -> Decision {
        self.reports.retain(|id, _| *id != zone.my_id && zone.member(id).is_some_and(|member| !member.away));
        let mut others = zone.members.iter().filter(|member| member.peer.id != zone.my_id);
        let has_absentees = others.clone().any(|member| member.away);
        let has_heard_all = others.all(|member| member.away || self.reports.contains_key(&member.peer.id));
        if !has_heard_all && now < self.began_at + REPORT_PATIENCE_S {
            return Decision::Wait;
        }
        let Some(status) = self.subject(own) else { return Decision::Idle };
        let (id, own) = (status.match_id.clone(), own.filter(|own| own.match_id == status.match_id));
        let copy = replica.copy_of(&id);
        let hellos = || self.reports.iter().map(|(from_id, (_, hello))| (from_id, hello));
        let holders = || {
            hellos().filter_map(|(from_id, hello)| {
                Some((from_id, hello.copy?, Seed::of_match(&id, &hello.seed)?))
            })
        };
        let seed = copy.map(|copy| copy.seed).or_else(|| holders().next().map(|(.., seed)| seed));

        // Without the seed no claim can be checked, but then there is no copy that a false one could spoil.
        let is_believed = |other: &&Status| {
            let is_sealed = seed.zip(other.saved).is_none_or(|(seed, mark)| seed.has_sealed(&mark));
            other.match_id == id && is_sealed && (!has_ended(other.phase()) || proves_end(other, &id))
        };
        let reported = hellos().filter_map(|(_, hello)| hello.status.as_ref()).filter(is_believed);
        let furthest =
            reported.chain(own).max_by_key(|it| (it.saved.as_ref().map(reach), has_ended(it.phase())));
        let furthest = furthest.unwrap_or(status);
        let best = holders().max_by_key(|(_, rank, _)| reach(rank));
        let ranks =
            best.iter().map(|(_, rank, _)| rank).chain(&furthest.saved).chain(copy.map(|copy| &copy.rank));
        let needed = ranks.max_by_key(|rank| reach(rank)).copied().unwrap_or_default();

        // Only the ending is taken from another's status, since the rest can't be checked.
        let mut next = Status {
            saved: furthest.saved,
            epoch: needed.epoch.max(status.epoch).saturating_add(1),
            ..status.clone()
        };
        if has_ended(furthest.phase()) {
            (next.phase, next.endings) = (furthest.phase, furthest.endings.clone());
        }
        let is_late = now >= self.began_at + JOURNAL_PATIENCE_S;
        match (copy.map(JournalCopy::extent), best) {
            (Some(extent), _) if extent.covers(&needed) => Decision::Resume(next, needed),
            (_, Some((from_id, rank, _))) if reach(&rank) >= reach(&needed) && !is_late => {
                let is_under_way =
                    |(id, heard_at): &(String, Time)| id == from_id && now < heard_at + CHUNK_PATIENCE_S;
                if self.source.as_ref().is_some_and(is_under_way) {
                    return Decision::Wait;
                }
                self.source = Some((from_id.clone(), now));
                Decision::Fetch(from_id.clone())
            }
            _ if has_ended(next.phase()) || is_late => Decision::Close(next),
            _ if needed.offset == 0 => Decision::Reopen(next),
            _ if has_absentees || !has_heard_all => Decision::Wait,
            _ => Decision::Close(next),
        }
    }

    /// The zone's latest match.
    fn subject<'a>(&'a self, own: Option<&'a Status>) -> Option<&'a Status> {
        let reported = self.reports.values().filter_map(|(_, hello)| hello.status.as_ref());
        reported.fold(own, |best, other| best.filter(|best| !supersedes(other, best, true)).or(Some(other)))
    }
}
