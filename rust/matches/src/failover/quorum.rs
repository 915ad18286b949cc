//! A zone that players host can split, and each part then has a leader. Only the one that a quorum of voters follows
//! may run the match. The voters change with who is there, so players can drop out one by one until one is left.
//!
//! A relay has one leader at a time. There the only question is whether it still hears this one.

use std::collections::{BTreeMap, VecDeque};

use deltaplan_link::Time;
use deltaplan_link::roster::ZoneView;
use deltaplan_protocol::matches::{CommitPoint, Poll, Seat, Voter};

/// The match stands still once a round has been open for this long.
const TIMEOUT_S: f64 = 2.0;
/// A round begins at least this often.
const INTERVAL_S: f64 = 1.0;
/// A voter who hasn't answered a round from this many intervals ago is blocked, and stops being one.
const LATE_INTERVALS: usize = 2;
const MAX_OPEN_ROUNDS: usize = 64;

/// Whether the voters who agree are a quorum. Departed voters can't be part of any other quorum, so they don't count.
pub(crate) fn has_quorum(poll: &Poll, zone: &ZoneView, agrees: impl Fn(&Voter) -> bool) -> bool {
    [&poll.voters, &poll.next_voters].into_iter().all(|voters| {
        let votes = || voters.iter().filter(|it| !zone.departed_ids.contains(&it.id)).map(&agrees);
        let (yes_votes, all) = (votes().filter(|is_yes| *is_yes).count(), votes().count());
        2 * yes_votes > all || (2 * yes_votes == all && votes().next() != Some(false))
    })
}

/// The voters of a match that has had no poll yet.
pub(crate) fn first_poll(players: &[Seat]) -> Poll {
    let voter = |seat: &Seat| Voter { id: seat.id.clone(), key_hash: seat.key_hash.clone() };
    Poll { voters: players.iter().filter(|seat| !seat.is_computer).map(voter).collect(), ..Poll::default() }
}

/// Orders polls by how recent they are.
pub(crate) fn recency(poll: &Poll) -> (u32, u32) {
    (poll.epoch, poll.round)
}

/// A game that is attached to the authority, and could vote.
pub(crate) struct Attendee {
    pub voter: Voter,
    pub nonce: u32,
    /// It holds a slot, or hosts the zone.
    pub is_eligible: bool,
}

struct Round {
    number: u32,
    began_at: Time,
    kept: Option<CommitPoint>,
}

/// What is known of one attachment.
struct Follower {
    nonce: u32,
    /// The first round that began while it was attached.
    first_round: u32,
    receipt: u32,
}

#[derive(Default)]
pub(crate) struct Quorum {
    /// The current poll, without its match id, epoch, term and seal.
    poll: Poll,
    /// The recency of the poll that this authority took over.
    inherited: (u32, u32),
    /// The first round that named the next voters.
    proposed_in: u32,
    open: VecDeque<Round>,
    /// When the wait for the open rounds began. It outlasts rounds that are dropped for lack of room.
    open_since: Option<Time>,
    confirmed: u32,
    /// The first round of each of the last few intervals.
    interval_rounds: VecDeque<u32>,
    interval_began_at: Time,
    /// By pilot.
    followers: BTreeMap<String, Follower>,
}

impl Quorum {
    /// `last` has the voters to begin with. With none, a round is confirmed by the leader's own receipt.
    pub fn new(last: Poll) -> Self {
        Self {
            inherited: recency(&last),
            poll: Poll { voters: last.voters, next_voters: last.next_voters, ..Poll::default() },
            proposed_in: 1,
            interval_began_at: f64::NEG_INFINITY,
            ..Self::default()
        }
    }

    pub fn poll(&self) -> &Poll {
        &self.poll
    }

    pub fn has_voters(&self) -> bool {
        !self.poll.voters.is_empty()
    }

    /// The last round that a quorum has seen.
    pub fn confirmed(&self) -> u32 {
        self.confirmed
    }

    /// Whether a quorum has joined this epoch. Until then an older authority may still be running.
    pub fn is_established(&self) -> bool {
        self.confirmed > 0 || !self.has_voters()
    }

    /// Whether the authority had missed that poll when it took over.
    pub fn has_missed(&self, poll: &Poll) -> bool {
        recency(poll) > self.inherited
    }

    /// For how long the match has been standing still for want of a quorum.
    pub fn paused_s(&self, now: Time) -> Option<f64> {
        let waited_s = self.open_since.map_or(0.0, |since| now - since);
        (self.has_voters() && (self.confirmed == 0 || waited_s >= TIMEOUT_S)).then_some(waited_s)
    }

    pub fn is_round_due(&self, now: Time) -> bool {
        let has_interval_passed = now >= self.interval_began_at + INTERVAL_S;
        match self.has_voters() {
            true => has_interval_passed || self.proposed_in > self.poll.round,
            // The echo may have been dropped with the queue that it waited in.
            false => has_interval_passed && !self.open.is_empty(),
        }
    }

    /// Whether a quorum has yet to hear that two games hold this much.
    pub fn has_unpolled(&self, kept: Option<CommitPoint>) -> bool {
        self.has_voters() && self.poll.kept != kept
    }

    pub fn begin_round(&mut self, now: Time, kept: Option<CommitPoint>) {
        self.poll.round += 1;
        self.poll.kept = kept;
        self.open.push_back(Round { number: self.poll.round, began_at: now, kept });
        self.open.drain(..self.open.len().saturating_sub(MAX_OPEN_ROUNDS));
        self.open_since.get_or_insert(now);
        if now >= self.interval_began_at + INTERVAL_S {
            self.interval_began_at = now;
            self.interval_rounds.push_back(self.poll.round);
            self.interval_rounds.drain(..self.interval_rounds.len().saturating_sub(LATE_INTERVALS + 1));
        }
    }

    pub fn handle_receipt(&mut self, id: &str, nonce: u32, round: u32) {
        if let Some(follower) = self.followers.get_mut(id).filter(|follower| follower.nonce == nonce) {
            follower.receipt = follower.receipt.max(round.min(self.poll.round));
        }
    }

    /// The server has taken what this leader sent in that round.
    pub fn handle_echo(&mut self, round: u32) {
        if !self.has_voters() {
            self.confirm(round.min(self.poll.round));
        }
    }

    /// Counts the receipts, and keeps the voters up to date. Returns the commit point that has now been saved.
    pub fn review(&mut self, zone: &ZoneView, attendees: &[Attendee]) -> Option<CommitPoint> {
        self.followers
            .retain(|id, known| attendees.iter().any(|it| it.voter.id == *id && it.nonce == known.nonce));
        for Attendee { voter, nonce, .. } in attendees {
            if !self.followers.contains_key(&voter.id) {
                let follower = Follower { nonce: *nonce, first_round: self.poll.round + 1, receipt: 0 };
                self.followers.insert(voter.id.clone(), follower);
            }
        }
        let mut open = self.open.iter().rev().map(|round| round.number);
        let saved =
            open.find(|round| self.is_confirmed(zone, attendees, *round)).and_then(|it| self.confirm(it));
        if !self.poll.next_voters.is_empty() && self.confirmed >= self.proposed_in {
            self.poll.voters = std::mem::take(&mut self.poll.next_voters);
            // The voters should soon learn that the old ones no longer count.
            self.proposed_in = self.poll.round + 1;
        }
        // The last authority may have continued with only the next voters, so a new one must first finish that change.
        if self.confirmed > 0 || self.inherited == (0, 0) {
            self.propose(zone, attendees);
        }
        saved
    }

    fn is_confirmed(&self, zone: &ZoneView, attendees: &[Attendee], round: u32) -> bool {
        let has_seen =
            |id: &String| *id == zone.my_id || self.followers.get(id).is_some_and(|it| it.receipt >= round);
        let agrees = |voter: &Voter| {
            attendees.iter().any(|it| it.voter.key_hash == voter.key_hash && has_seen(&it.voter.id))
        };
        has_quorum(&self.poll, zone, agrees)
    }

    fn confirm(&mut self, round: u32) -> Option<CommitPoint> {
        self.confirmed = self.confirmed.max(round);
        let last = std::iter::from_fn(|| self.open.pop_front_if(|open| open.number <= round)).last();
        self.open_since = self.open.front().map(|oldest| oldest.began_at);
        last?.kept
    }

    /// The host comes first and so breaks a tie, because guests can tell its crash from a broken link.
    fn propose(&mut self, zone: &ZoneView, attendees: &[Attendee]) {
        let overdue = self.interval_rounds.iter().rev().nth(LATE_INTERVALS).copied().unwrap_or(0);
        let keeps_up = |id: &String| {
            let is_current = |it: &Follower| it.receipt >= overdue || it.first_round > overdue;
            *id == zone.my_id || self.followers.get(id).is_some_and(is_current)
        };
        let able = attendees.iter().filter(|it| it.is_eligible && keeps_up(&it.voter.id));
        let mut wanted: Vec<_> = able.map(|it| it.voter.clone()).collect();
        wanted.sort_by_key(|voter| voter.id != zone.host_id);
        if wanted == self.poll.voters {
            wanted.clear();
        }
        if wanted != self.poll.next_voters {
            self.poll.next_voters = wanted;
            self.proposed_in = self.poll.round + 1;
        }
    }
}
