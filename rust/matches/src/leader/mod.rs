//! An authority that runs in a player's game, with the backup that holds its journal, the quorum that follows it, and
//! the beacon that finds its players.

mod backup;
mod backup_selector;
mod ending_notice;

use std::collections::VecDeque;

use deltaplan_link::roster::{Member, ZoneView};
use deltaplan_link::{Endpoint, Recipient, Time};
use deltaplan_protocol::matches::{Beacon, CommitPoint, Fetch, Hello, Packet, Poll, Presence, Status, Voter};

use crate::authority::context::{Context, Output, slot_of};
use crate::authority::{Authority, HELLO_WEIGHT};
use crate::failover::backfill::Gap;
use crate::failover::quorum::{Attendee, Quorum, first_poll, has_quorum};
use crate::failover::replica::{JournalCopy, wants_replay};
use crate::failover::{ResumePoint, is_given_up, supersedes};
use crate::journal::Journal;
use crate::journal::journaled_game::JournaledGame;
use crate::journal::resumption::Resumption;
use crate::leader::backup_selector::BackupSelector;
use crate::leader::ending_notice::EndingNotice;
use crate::packet::{BEACON_INTERVAL_S, Body, ending_of, has_ended, packet};
use crate::reason::Reason;
use crate::rules::{Rulebook, Seed};

/// Beacons also go to slow readers, so those that announce a new commit point are at least this far apart.
const MIN_BEACON_INTERVAL_S: f64 = 0.1;

#[derive(Default)]
pub(crate) struct Leader {
    pub authority: Authority,
    term: u32,
    /// The last commit point that two games have held.
    rank: CommitPoint,
    backup_selector: BackupSelector,
    /// `None` before the start, and offline.
    quorum: Option<Quorum>,
    /// The first round after the last command of this game's own player.
    command_round: u32,
    /// Packets for that player, each held until a quorum has confirmed its round. Otherwise a leader could pull its
    /// cable, try a move, and see a result that nobody else ever sees. An open round pauses the match, so few gather.
    held: VecDeque<(u32, Packet)>,
    /// The first round after the end. An end that isn't saved is announced only once that round is confirmed.
    ending_round: Option<u32>,
    is_aborted: bool,
    /// The end can't be saved because all other players are hidden, so beacons tell them of it in place of that.
    has_told_hidden: bool,
    ending_notice: EndingNotice,
    /// Nobody is left who could go on from an older copy, so the replay gives nothing away.
    is_final: bool,
    pub is_backfilling: bool,
    updated_at: Time,
    last_beacon_at: Time,
    next_beacon_at: Time,
    outputs: VecDeque<Output>,
}

impl Leader {
    pub fn new(authority: Authority, term: u32) -> Self {
        let never = f64::NEG_INFINITY;
        Self { authority, term, last_beacon_at: never, next_beacon_at: never, ..Self::default() }
    }

    /// `last_tick` is the last tick that this game saw as a player.
    pub fn resume(
        book: &Rulebook,
        JournalCopy { seed, journal, is_secret, .. }: JournalCopy,
        ResumePoint { status, rank, poll, handover }: ResumePoint,
        term: u32,
        last_tick: u64,
    ) -> Result<Self, &'static str> {
        let mut resumption = Resumption::new(book, journal)?;
        while resumption.step()? {}
        let end = resumption.journal.end() as u64;
        let mut game = JournaledGame::resume(resumption, status.epoch);
        if has_ended(status.phase()) && game.ending() != ending_of(&status, &status.match_id) {
            return Err("it lacks the end");
        }
        while game.fast_forward(last_tick) {}
        let within = |commit_point: CommitPoint| {
            seed.commit_point(commit_point.epoch, commit_point.term, commit_point.offset.min(end))
        };
        let saved = if poll.is_some() { status.saved } else { Some(rank).filter(|rank| rank.offset > 0) };
        let is_final = has_ended(status.phase()) && (!is_secret || poll.is_some());
        let mut authority = Authority::resume(Status { saved: saved.map(within), ..status }, game, handover);
        authority.set_paused(poll.is_some());
        let quorum = Some(Quorum::new(poll.unwrap_or_default()));
        Ok(Self { rank: within(rank), quorum, is_final, ..Self::new(authority, term) })
    }

    /// For how long the match has been standing still for want of a quorum.
    pub fn paused_s(&self, now: Time) -> Option<f64> {
        self.quorum.as_ref()?.paused_s(now).filter(|_| !self.authority.has_ended())
    }

    /// Whether an abort waits for its round.
    pub fn is_aborting(&self) -> bool {
        self.is_aborted && !self.authority.has_ended()
    }

    /// The journal's missing beginning, which the backup may have.
    pub fn gap(&mut self) -> Option<Gap<'_>> {
        let game = self.authority.game_mut().filter(|game| game.journal.start() > 0)?;
        let source = Endpoint::pilot(self.backup_selector.holder_id()?);
        Some(Gap { seed: game.seed, journal: &mut game.journal, source })
    }

    /// The journal, once anyone may see it and no earlier records can be fetched.
    pub fn replay_journal(&self) -> Option<&Journal> {
        Some(&self.authority.game()?.journal).filter(|_| self.is_public() && !self.is_backfilling)
    }

    /// Drops the records that the backup hasn't confirmed: their senders still have those commands, and another
    /// authority may reject them. Nothing is dropped if the leader played without a backup, or if others may know of
    /// the end.
    pub fn resign(self) -> Option<JournalCopy> {
        let is_known = self.is_aborted || self.has_told_hidden || self.authority.has_ended();
        let is_secret = !self.is_public();
        let game = self.authority.into_game()?;
        let (seed, drops_rest) = (game.seed, !is_known && !self.backup_selector.has_been_alone(&game));
        let (mut journal, mut unconfirmed) = (game.journal, Vec::new());
        if drops_rest {
            let confirmed = journal.between(journal.start(), self.rank.offset as usize);
            unconfirmed = journal.bytes()[confirmed.len()..].to_vec();
            journal = Journal::new(journal.start(), confirmed.to_vec());
        }
        Some(JournalCopy { seed, journal, rank: self.rank, term: self.term, is_secret, unconfirmed })
    }

    /// Whether this hello shows that the match went on elsewhere while this game was out of touch. `is_earlier_member`
    /// says that its sender was in the zone when this game became leader.
    pub fn is_outdated_by(&self, hello: &Hello, is_earlier_member: bool, zone: &ZoneView) -> bool {
        let (theirs, ours) = (hello.status.clone().unwrap_or_default(), self.authority.status());
        let copy = hello.copy.filter(|_| Seed::of_match(&ours.match_id, &hello.seed).is_some());
        let is_kept = self.backup_selector.holder_id().is_some();
        if hello.status.is_some() && theirs.match_id != ours.match_id {
            return !is_kept && supersedes(&theirs, ours, is_earlier_member);
        }
        let Some((game, quorum)) = self.authority.game().zip(self.quorum.as_ref()) else {
            // A match that was closed for want of its journal may have gone on, or may have a replay after all.
            let is_wanted = match has_ended(theirs.phase()) {
                true => copy.is_some() && !is_given_up(&theirs),
                false => {
                    zone.is_player_hosted && (copy.is_some() || (hello.poll.is_some() && is_given_up(ours)))
                }
            };
            return (is_wanted && has_ended(ours.phase())) || supersedes(&theirs, ours, is_earlier_member);
        };
        let poll = hello.poll.as_ref().filter(|it| it.term != self.term && game.seed.seal_of(it) == it.seal);
        let sealed = [theirs.saved, poll.and_then(|poll| poll.kept)].into_iter().flatten();
        let is_missing = |it: &CommitPoint| !game.journal.covers(it, &self.rank, self.term);
        let mut missing = sealed.filter(|it| game.seed.has_sealed(it)).chain(copy).filter(is_missing);
        match () {
            () if has_ended(ours.phase()) => false,
            () if !quorum.has_voters() => !is_kept && missing.next().is_some(),
            () if !quorum.is_established() => {
                missing.next().is_some() || poll.is_some_and(|it| quorum.has_missed(it))
            }
            // A quorum has already reported everything that older epochs saved.
            () => missing.map(|it| it.epoch).chain(poll.map(|it| it.epoch)).any(|epoch| epoch >= ours.epoch),
        }
    }

    pub fn abort(&mut self, context: Context, zone: &ZoneView) {
        self.authority.abort(Reason::CANCELLED);
        self.is_aborted = true;
        self.ending_round = None;
        self.review(context, zone);
    }

    pub fn handle_packet(
        &mut self,
        context: Context,
        zone: &ZoneView,
        from_id: &str,
        nonce: u32,
        body: Body,
    ) {
        self.review_members(context);
        match (body, &mut self.quorum) {
            (Body::Fetch(fetch), _) => self.handle_fetch(context, zone, from_id, nonce, fetch),
            (Body::Receipt(round), Some(quorum)) => quorum.handle_receipt(from_id, nonce, round),
            // Ticks run only in an update, so an input is in time for all that the last one hasn't run.
            (body @ Body::Input(_), _) => self.authority.handle_packet(
                Context { now: self.updated_at, ..context },
                from_id,
                nonce,
                body,
            ),
            (body @ Body::Command(_), Some(quorum)) if from_id == zone.my_id => {
                self.command_round = quorum.poll().round + 1;
                self.authority.handle_packet(context, from_id, nonce, body);
                self.review(context, zone);
            }
            (body, _) => {
                if let Body::Hello(hello) = &body {
                    if hello.copy.is_some() {
                        self.backup_selector.note_copy(from_id, context);
                    }
                    // The quorum may be waiting for this sender's receipt.
                    if self.paused_s(context.now).is_some() {
                        self.beacon_soon();
                    }
                }
                self.authority.handle_packet(context, from_id, nonce, body);
            }
        }
    }

    /// What this game has sent to itself has come back from the server.
    pub fn handle_echo(&mut self, term: u32, round: u32) {
        if let Some(quorum) = self.quorum.as_mut().filter(|_| term == self.term) {
            quorum.handle_echo(round);
        }
    }

    pub fn update(&mut self, context: Context, zone: &ZoneView) {
        self.review_members(context);
        self.updated_at = context.now;
        let end = self.authority.journal_end();
        if self.authority.is_local() && self.rank.offset < end {
            self.note_replicated(end);
            self.save(self.rank);
        }
        self.review_quorum(context, zone);
        self.authority.update(context);
        self.review(context, zone);
    }

    /// A beacon goes before the authority's packets, so that nobody takes a paused match for a running one.
    pub fn poll_output(&mut self, my_id: &str) -> Option<Output> {
        let confirmed = self.quorum.as_ref().map_or(0, Quorum::confirmed);
        if let Some(output) = self.outputs.pop_front() {
            return Some(output);
        }
        loop {
            if let Some((_, packet)) = self.held.pop_front_if(|(round, _)| *round <= confirmed) {
                return Some(Output::Send(Recipient::pilot(my_id), packet));
            }
            match self.authority.poll_output()? {
                Output::Send(Recipient::Pilot(id), packet) if *id == *my_id => {
                    self.held.push_back((self.command_round, packet))
                }
                Output::Restart(id) if id == my_id => self.held.clear(),
                output => return Some(output),
            }
        }
    }

    fn is_public(&self) -> bool {
        self.authority.has_ended() && (self.is_final || self.authority.is_all_saved())
    }

    fn review_members(&mut self, context: Context) {
        if self.authority.audience.set_members(context.now, context.members) {
            self.next_beacon_at = context.now;
        }
    }

    /// Brings the quorum, the backup and the beacon up to date with what the authority has done.
    fn review(&mut self, context: Context, zone: &ZoneView) {
        if let Some(game) = self.authority.game().filter(|_| !self.authority.is_local()) {
            let first = || if zone.is_player_hosted { first_poll(game.players()) } else { Poll::default() };
            let quorum = self.quorum.get_or_insert_with(|| Quorum::new(first()));
            self.ending_round = self.ending_round.or(game.ending().map(|_| quorum.poll().round + 1));
        }
        self.begin_round(context, zone);
        self.review_quorum(context, zone);
        self.review_backup(context, zone);
        self.review_ending(context, zone);
        self.review_beacon(context);
    }

    fn review_beacon(&mut self, context: Context) {
        let told = self.authority.game().filter(|_| self.has_told_hidden).and_then(JournaledGame::ending);
        let ending = told.or(self.authority.status().endings.last());
        let is_new = ending.is_some_and(|ending| self.ending_notice.review(context.now, ending));
        let is_wanted =
            self.ending_notice.is_current(context.now) && context.members.iter().any(|it| it.is_hidden);
        if context.now >= self.next_beacon_at || (is_new && is_wanted) {
            let ending = ending.filter(|_| is_wanted).cloned();
            self.last_beacon_at = context.now;
            self.next_beacon_at = context.now + BEACON_INTERVAL_S;
            let beacon = self.backup_selector.complete(Beacon {
                poll: self.poll(),
                ending,
                ..self.authority.beacon()
            });
            self.outputs
                .push_back(Output::Send(Recipient::Everyone, packet(self.term, Body::Beacon(beacon))));
        }
    }

    fn poll(&self) -> Option<Poll> {
        let (quorum, status) = (self.quorum.as_ref().filter(|it| it.has_voters())?, self.authority.status());
        let (match_id, epoch, term) = (status.match_id.clone(), status.epoch, self.term);
        let game = self.authority.game()?;
        let ending = game.ending().filter(|_| self.is_aborted).cloned();
        let poll = Poll { match_id, epoch, term, ending, ..quorum.poll().clone() };
        Some(Poll { seal: game.seed.seal_of(&poll), ..poll })
    }

    fn begin_round(&mut self, context: Context, zone: &ZoneView) {
        let Some(quorum) = &mut self.quorum else { return };
        let kept = Some(self.rank).filter(|rank| rank.offset > 0);
        let is_unsaved = quorum.has_unpolled(kept)
            && self.authority.status().saved != kept
            && self.authority.is_save_awaited();
        let may_beacon = context.now >= self.last_beacon_at + MIN_BEACON_INTERVAL_S;
        let is_awaited = self.command_round.max(self.ending_round.unwrap_or(0)) > quorum.poll().round;
        let is_due = quorum.is_round_due(context.now) && !self.authority.has_ended();
        if !(is_awaited || is_due || (is_unsaved && may_beacon)) {
            return;
        }
        quorum.begin_round(context.now, kept);
        if quorum.has_voters() {
            self.next_beacon_at = context.now;
        } else if zone.members.len() == 1 {
            quorum.handle_echo(quorum.poll().round);
        } else {
            self.outputs.push_back(Output::Echo(packet(self.term, Body::Receipt(quorum.poll().round))));
        }
    }

    fn review_quorum(&mut self, context: Context, zone: &ZoneView) {
        let Some(quorum) = self.quorum.as_mut().filter(|quorum| quorum.has_voters()) else { return };
        let attendee = |Member { peer, .. }: &Member| {
            let viewer = self.authority.audience.with_rules(&peer.id)?;
            let has_slot = slot_of(&self.authority.status().players, context.members, &peer.id).is_some();
            let voter = Voter { id: peer.id.clone(), key_hash: viewer.key_hash.clone() };
            Some(Attendee { voter, nonce: viewer.nonce, is_eligible: has_slot || peer.id == zone.host_id })
        };
        let attendees: Vec<_> = context.members.iter().filter_map(attendee).collect();
        if let Some(commit_point) = quorum.review(zone, &attendees) {
            self.save(commit_point);
        }
        if self.authority.set_paused(self.paused_s(context.now).is_some()) {
            self.next_beacon_at = context.now;
        }
    }

    fn handle_fetch(&mut self, context: Context, zone: &ZoneView, from_id: &str, nonce: u32, fetch: Fetch) {
        let is_backup = self.backup_selector.backup_mut(from_id).is_some();
        let is_backfill = is_backup && fetch.until.is_some();
        if fetch.digest.is_some()
            && !is_backfill
            && !self.authority.admits(context.now, from_id, HELLO_WEIGHT)
        {
            return self.authority.audience.detach(context.now, &Recipient::pilot(from_id));
        }
        let (Some(game), status) = (self.authority.game(), self.authority.status()) else { return };
        if let Some(backup) = self.backup_selector.backup_mut(from_id).filter(|_| !is_backfill) {
            let Some(offset) = backup.handle_fetch(nonce, fetch) else { return };
            self.note_replicated(offset);
            // With up to four voters the leader and the backup are a quorum, so nobody else has to be asked.
            let has_key = |id: &str, voter: &Voter| {
                self.authority.audience.get(id).is_some_and(|viewer| viewer.key_hash == voter.key_hash)
            };
            let agrees = |voter: &Voter| has_key(from_id, voter) || has_key(&zone.my_id, voter);
            if self.quorum.as_ref().is_some_and(|quorum| has_quorum(quorum.poll(), zone, agrees)) {
                self.save(self.rank);
            }
        } else if is_backup || has_ended(status.phase()) {
            let rank = |offset| game.seed.commit_point(status.epoch, self.term, offset);
            let journal =
                if is_backup && !wants_replay(&fetch) { Some(&game.journal) } else { self.replay_journal() };
            let chunk = journal.map(|it| it.chunk(&fetch, it.end(), rank)).unwrap_or_default();
            self.outputs
                .push_back(Output::Send(Recipient::pilot(from_id), packet(nonce, Body::Chunk(chunk))));
        }
    }

    /// Notes that two games hold the journal up to this offset.
    fn note_replicated(&mut self, offset: u64) {
        if let Some(game) = self.authority.game() {
            self.rank = game.seed.commit_point(self.authority.status().epoch, self.term, offset);
        }
    }

    fn save(&mut self, commit_point: CommitPoint) {
        if self.authority.status().saved.is_none_or(|saved| saved.offset < commit_point.offset) {
            if self.authority.is_save_awaited() {
                self.beacon_soon();
            }
            self.authority.handle_saved(commit_point);
        }
    }

    fn beacon_soon(&mut self) {
        let pause_s = if self.authority.is_local() { 0.0 } else { MIN_BEACON_INTERVAL_S };
        self.next_beacon_at = self.next_beacon_at.min(self.last_beacon_at + pause_s);
    }

    /// A commit point outranks all those of earlier epochs, so no backup is chosen until a quorum has joined this
    /// epoch.
    fn review_backup(&mut self, context: Context, zone: &ZoneView) {
        if !self.quorum.as_ref().is_some_and(Quorum::is_established) {
            return;
        }
        let has_changed = self.backup_selector.review(context, &zone.my_id, &self.authority.audience);
        let epoch = self.authority.status().epoch;
        let Some(game) = self.authority.game_mut() else { return };
        if has_changed {
            if self.backup_selector.has_backup() {
                game.shorten_tail();
            }
            self.next_beacon_at = context.now;
        }
        let rank = |offset| game.seed.commit_point(epoch, self.term, offset);
        let chunk = self.backup_selector.poll_chunk(context.now, game, rank);
        self.outputs.extend(chunk);
    }

    /// The authority announces an end once it is saved. This announces it sooner if it is an abort, or nobody can save
    /// it.
    fn review_ending(&mut self, context: Context, zone: &ZoneView) {
        let Some(game) = self.authority.game().filter(|game| game.ending().is_some()) else { return };
        if self.quorum.as_ref().is_some_and(|quorum| Some(quorum.confirmed()) < self.ending_round) {
            return;
        }
        let is_awaited = |Member { peer, .. }: &&Member| {
            let is_in = |presence| matches!(presence, Presence::Unspecified | Presence::Away);
            peer.id != zone.my_id
                && game.players().iter().any(|seat| seat.id == peer.id && is_in(seat.presence()))
        };
        let awaited = || context.members.iter().filter(is_awaited);
        let is_alone = !self.backup_selector.has_backup() && awaited().all(|member| member.is_hidden);
        let is_known = self.has_told_hidden || self.is_aborted || self.authority.has_ended();
        if is_alone && !is_known && awaited().next().is_some() {
            // The next round follows that beacon, and so shows that the server has it.
            self.has_told_hidden = true;
            self.ending_round = self.quorum.as_ref().map(|quorum| quorum.poll().round + 1);
            return;
        }
        self.is_final |= (is_alone && (self.has_told_hidden || awaited().next().is_none()))
            || self.authority.is_ending_overdue(context.now)
            || (self.is_aborted && (zone.is_player_hosted || self.authority.is_local()));
        if self.is_final || self.is_aborted {
            self.authority.release_ending();
        }
    }
}
