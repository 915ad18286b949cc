//! What a new leader does about the zone's match: it asks everyone what they know, and goes on from the best copy.

pub(crate) mod backfill;
pub(crate) mod quorum;
pub(crate) mod replica;

use std::collections::{BTreeMap, BTreeSet};

use deltaplan_link::Time;
use deltaplan_link::roster::ZoneView;
use deltaplan_protocol::matches::{CommitPoint, Hello, Phase, Poll, Status, Voter};

use crate::authority::handover::Handover;
use crate::failover::quorum::{first_poll, has_quorum, recency};
use crate::failover::replica::{JournalCopy, Replica};
use crate::journal::reach;
use crate::packet::{BEACON_INTERVAL_S, add_ending, ending_of, has_ended};
use crate::rules::{Seed, fingerprint};

/// A pilot who says nothing for this long runs no match layer, or is loading.
const REPORT_TIMEOUT_S: f64 = 3.0;
/// A download that brings nothing for this long begins again.
const CHUNK_TIMEOUT_S: f64 = 10.0;

/// What the new leader does next. Each status in it has the new epoch.
#[allow(clippy::large_enum_variant, reason = "it is made once in a frame, and used at once")]
pub(crate) enum Decision {
    Wait,
    /// Nobody knows of a match.
    Idle,
    /// Nothing was saved, so the lobby opens again.
    Reopen(Status),
    /// This pilot has a better copy.
    Fetch(String),
    /// This game's own copy will do.
    Resume(ResumePoint),
    /// The match has ended, or its journal is lost.
    Close(Status),
}

/// What a new authority goes on from, besides the journal.
pub(crate) struct ResumePoint {
    pub status: Status,
    /// The last commit point that two games have held.
    pub rank: CommitPoint,
    /// The newest poll, in a zone that players host.
    pub poll: Option<Poll>,
    pub handover: Handover,
}

/// The game that ran the match when this one last heard of it.
pub(crate) struct Predecessor {
    pub id: String,
    /// If it hosted the zone, the other games would have seen it crash.
    pub was_host: bool,
    /// It has been hidden since, so it didn't lose the lead by a crash.
    pub has_hidden: bool,
}

#[derive(Default)]
pub(crate) struct Failover {
    began_at: Time,
    next_beacon_at: Time,
    /// Each pilot's hello, with its nonce.
    pub reports: BTreeMap<String, (u32, Hello)>,
    /// Whose copy is being fetched, and when the last piece came.
    source: Option<(String, Time)>,
    /// Whether the match is known to run nowhere else.
    pub has_quorum: bool,
}

/// Whether `theirs` replaces `ours` as the zone's match. Anyone can claim a later match, so one with saved records
/// yields only to proof of its end. Any other yields only to a pilot who was there before this game led.
pub(crate) fn supersedes(theirs: &Status, ours: &Status, is_earlier_member: bool) -> bool {
    let is_later = (theirs.number, theirs.saved.is_some()) > (ours.number, ours.saved.is_some());
    let is_at_stake = ours.saved.is_some() && !has_ended(ours.phase());
    is_later && if is_at_stake { proves_end(theirs, &ours.match_id) } else { is_earlier_member }
}

fn proves_end(status: &Status, match_id: &[u8]) -> bool {
    ending_of(status, match_id).is_some_and(|ending| Seed::of_match(match_id, &ending.seed).is_some())
}

/// Whether the match has ended only because its authority or its journal couldn't be reached.
pub(crate) fn is_given_up(status: &Status) -> bool {
    has_ended(status.phase()) && !proves_end(status, &status.match_id)
}

impl Failover {
    pub fn new(now: Time) -> Self {
        Self { began_at: now, next_beacon_at: now, ..Self::default() }
    }

    /// A beacon that lists nobody makes everyone report.
    pub fn poll_beacon(&mut self, now: Time) -> bool {
        let is_due = now >= self.next_beacon_at;
        self.next_beacon_at = if is_due { now + BEACON_INTERVAL_S } else { self.next_beacon_at };
        is_due
    }

    pub fn handle_chunk(&mut self, now: Time, from_id: &str) {
        if let Some((_, heard_at)) = self.source.as_mut().filter(|(id, _)| id == from_id) {
            *heard_at = now;
        }
    }

    /// `own` is this game's own hello. `timeout_s` gives how long to wait for a match.
    pub fn decide(
        &mut self,
        now: Time,
        zone: &ZoneView,
        own: &Hello,
        predecessor: Option<&Predecessor>,
        replica: &Replica,
        timeout_s: impl Fn(&Status) -> f64,
    ) -> Decision {
        self.reports.retain(|id, _| *id != zone.my_id && zone.member(id).is_some_and(|member| !member.away));
        let mut others = zone.members.iter().filter(|member| member.peer.id != zone.my_id);
        let is_anyone_missing = others.clone().any(|member| member.away);
        let has_heard_all = others.all(|member| member.away || self.reports.contains_key(&member.peer.id));
        if !has_heard_all && now < self.began_at + REPORT_TIMEOUT_S {
            return Decision::Wait;
        }
        let hellos = || self.reports.iter().map(|(from_id, (_, hello))| (from_id, hello));
        let everyone = || hellos().chain([(&zone.my_id, own)]);
        // Those who were cut off may have given up a match that the others have played on.
        let is_current = |status: &&Status| {
            let goes_on = |other: &Status| other.match_id == status.match_id && !has_ended(other.phase());
            !zone.is_player_hosted
                || !is_given_up(status)
                || !everyone().any(|(_, it)| it.status.iter().any(goes_on))
        };
        let own_status = own.status.as_ref().filter(is_current);
        let reported = || hellos().filter_map(|(_, hello)| hello.status.as_ref()).filter(is_current);
        let Some(status) = latest(own_status, reported()) else { return Decision::Idle };
        let (id, own_status) =
            (status.match_id.clone(), own_status.filter(|own| own.match_id == status.match_id));
        let copy = replica.copy_of(&id);
        let holders = || {
            hellos().filter_map(|(from_id, hello)| {
                Some((from_id, hello.copy?, Seed::of_match(&id, &hello.seed)?))
            })
        };
        let seed = copy.map(|copy| copy.seed).or_else(|| holders().next().map(|(.., seed)| seed));

        // Without the seed no claim can be checked, but then there is no copy that a false one could spoil.
        let is_credible = |other: &&Status| {
            let is_sealed =
                seed.zip(other.saved).is_none_or(|(seed, commit_point)| seed.has_sealed(&commit_point));
            other.match_id == id && is_sealed && (!has_ended(other.phase()) || proves_end(other, &id))
        };
        let credible = || reported().filter(is_credible).chain(own_status);
        let furthest = credible().max_by_key(|it| (has_ended(it.phase()), it.saved.as_ref().map(reach)));
        let furthest = furthest.unwrap_or(status);
        let is_valid =
            |poll: &&Poll| poll.match_id == id && seed.is_none_or(|seed| seed.seal_of(poll) == poll.seal);
        let polls = || everyone().filter_map(|(_, hello)| hello.poll.as_ref()).filter(is_valid);
        let first = || (furthest.phase() != Phase::Lobby).then(|| first_poll(&furthest.players));
        let newest = polls().max_by_key(|poll| recency(poll)).cloned();
        let poll = newest.or_else(first).filter(|_| zone.is_player_hosted);
        let best = holders().max_by_key(|(_, rank, _)| reach(rank));
        let saved = credible().filter_map(|it| it.saved).max_by_key(reach);
        let kept = polls().filter_map(|poll| poll.kept).chain(best.map(|(_, rank, _)| rank));
        let needed =
            kept.chain(saved).chain(copy.map(|copy| copy.rank)).max_by_key(reach).unwrap_or_default();

        // Only the ending is taken from another's status, since the rest can't be checked.
        let epoch = needed.epoch.max(status.epoch).max(poll.as_ref().map_or(0, |poll| poll.epoch));
        let mut next = Status { saved, epoch: epoch.saturating_add(1), ..status.clone() };
        if has_ended(furthest.phase()) {
            next.phase = furthest.phase;
            next.endings = furthest.endings.clone();
        }
        let is_late = now >= self.began_at + timeout_s(status);
        let players = || everyone().map(|(_, hello)| hello).filter(|hello| !hello.ended_ids.contains(&id));
        let participants: BTreeSet<_> = players().map(|hello| fingerprint(&hello.key)).collect();
        let agrees = |voter: &Voter| participants.contains(&voter.key_hash);
        let undecided =
            poll.as_ref().filter(|poll| !has_ended(next.phase()) && !has_quorum(poll, zone, agrees));
        self.has_quorum = undecided.is_none();
        if let Some(poll) = undecided {
            let is_here =
                |id: &String| zone.departed_ids.contains(id) || everyone().any(|(other, _)| other == id);
            let may_come =
                poll.voters.iter().chain(&poll.next_voters).any(|it| !agrees(it) && !is_here(&it.id));
            return if may_come && !is_late { Decision::Wait } else { Decision::Close(next) };
        }
        if let Some(abort) =
            poll.as_ref().and_then(|it| it.ending.clone()).filter(|_| !has_ended(next.phase()))
        {
            add_ending(&mut next, abort);
        }
        // An abort isn't saved before it is announced, so a copy may have all that is needed and still lack the end.
        let ending = ending_of(&next, &id).filter(|_| has_ended(next.phase()));
        let has_end =
            |from_id: &String| ending.is_some() && self.reports[from_id].1.copy_ending.as_ref() == ending;
        let with_end = holders().find(|(from_id, ..)| has_end(from_id)).map(|(from_id, ..)| from_id);
        let is_enough = |copy: &JournalCopy| match copy.journal.ending() {
            own if ending.is_some() && own.as_ref() == ending => true,
            _ => with_end.is_none() && copy.journal.covers(&needed, &copy.rank, copy.term),
        };
        let source = with_end
            .or(best.filter(|(_, rank, _)| reach(rank) >= reach(&needed)).map(|(from_id, ..)| from_id));
        match source {
            _ if copy.is_some_and(is_enough) => {
                let has_survived = |Predecessor { id, was_host, has_hidden }: &Predecessor| {
                    let remembers = everyone().any(|(other, hello)| other == id && hello.status.is_some());
                    remembers
                        || *has_hidden
                        || zone.member(id).is_none()
                        || (*was_host && !zone.departed_ids.contains(id))
                };
                let is_after_crash = !predecessor.is_some_and(has_survived);
                // A hidden game that is connected says nothing, but it plays in no other copy either.
                let is_hidden = |id| zone.member(id).is_some_and(|it| it.is_hidden && !it.is_disconnected);
                let hidden =
                    next.players.iter().filter(|seat| is_hidden(&seat.id)).map(|seat| seat.key_hash.clone());
                let participants =
                    zone.is_player_hosted.then(|| participants.into_iter().chain(hidden).collect());
                let handover = Handover { is_after_crash, participants };
                Decision::Resume(ResumePoint { status: next, rank: needed, poll, handover })
            }
            Some(from_id) if !is_late => {
                let is_under_way =
                    |(id, heard_at): &(String, Time)| id == from_id && now < heard_at + CHUNK_TIMEOUT_S;
                if self.source.as_ref().is_some_and(is_under_way) {
                    return Decision::Wait;
                }
                self.source = Some((from_id.clone(), now));
                Decision::Fetch(from_id.clone())
            }
            _ if has_ended(next.phase()) || is_late => Decision::Close(next),
            _ if needed.offset == 0 => Decision::Reopen(next),
            _ if is_anyone_missing || !has_heard_all => Decision::Wait,
            _ => Decision::Close(next),
        }
    }
}

/// The zone's latest match.
fn latest<'a>(own: Option<&'a Status>, reported: impl Iterator<Item = &'a Status>) -> Option<&'a Status> {
    reported.fold(own, |best, other| best.filter(|best| !supersedes(other, best, true)).or(Some(other)))
}
