//! An authority that runs in a player's game, with the keeper that saves its journal and the beacon that finds its
//! players.

use std::collections::VecDeque;

use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{Beacon, Fetch, Hello, Mark, Presence, Status};

use super::authority::{Authority, HELLO_WEIGHT};
use super::dice::Seed;
use super::journal::Extent;
use super::keeper::Keeper;
use super::packet::{BEACON_INTERVAL_S, has_ended, packet};
use super::play::Play;
use super::post::EVERYONE;
use super::replica::{JournalCopy, chunk_of};
use super::resumption::Resumption;
use super::rules::Rulebook;
use super::scene::{Output, Scene};
use super::succession::supersedes;
use crate::time::Time;

/// Beacons reach slow readers too, so those that tell of a new mark keep this distance.
const MIN_BEACON_INTERVAL_S: f64 = 0.1;

/// After being alone, a leader saves nothing for this long. Others who return meanwhile may have a copy that went on,
/// and it can yield to that only while its own holds nothing newly saved.
const REUNION_S: f64 = 1.0;

pub(super) struct Leader {
    authority: Authority,
    term: u32,
    /// The last mark that two games have held.
    rank: Mark,
    keeper: Option<Keeper>,
    /// When this leader, which has had a keeper, last had nobody who could be one.
    alone_at: Option<Time>,
    last_beacon_at: Time,
    next_beacon_at: Time,
    outputs: VecDeque<Output>,
}

impl Leader {
    pub fn new(authority: Authority, term: u32) -> Self {
        let (rank, last_beacon_at, next_beacon_at) = (Mark::default(), f64::NEG_INFINITY, f64::NEG_INFINITY);
        Self {
            authority,
            term,
            rank,
            keeper: None,
            alone_at: None,
            last_beacon_at,
            next_beacon_at,
            outputs: VecDeque::new(),
        }
    }

    /// `status` has the new epoch, and `last_tick` is the last that this game saw.
    pub fn resume(
        book: &Rulebook,
        copy: JournalCopy,
        status: Status,
        term: u32,
        last_tick: u64,
    ) -> Result<Self, &'static str> {
        let JournalCopy { seed, journal, rank, .. } = copy;
        let past = Resumption::new(book, journal)?.finish()?;
        let (len, mut play) = (past.journal.len(), Play::resume(past, status.epoch));
        if has_ended(status.phase()) && play.ending().is_none() {
            return Err("it lacks the end");
        }
        while play.fast_forward(last_tick) {}
        let saved = (rank.offset > 0).then(|| seed.mark(rank.epoch, rank.term, rank.offset.min(len as u64)));
        Ok(Self { rank, ..Self::new(Authority::resume(Status { saved, ..status }, play), term) })
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    pub fn authority_mut(&mut self) -> &mut Authority {
        &mut self.authority
    }

    /// All players are in this game, so there is nothing to save the match from.
    pub fn is_local(&self) -> bool {
        self.authority.is_local()
    }

    pub fn resign(self) -> Option<JournalCopy> {
        let play = self.authority.into_play()?;
        Some(JournalCopy {
            seed: play.seed(),
            journal: play.into_journal(),
            rank: self.rank,
            term: self.term,
        })
    }

    /// Whether this hello shows that the match went on elsewhere while this game was alone with it. `is_elder` says
    /// that its sender may know what this game has missed.
    pub fn is_outdated_by(&self, hello: &Hello, is_elder: bool) -> bool {
        let (Some(theirs), ours) = (&hello.status, self.authority.status()) else { return false };
        match self.authority.play() {
            _ if self.keeper.as_ref().is_some_and(Keeper::is_whole) => false,
            Some(play) if theirs.match_id == ours.match_id => {
                let extent = Extent { rank: self.rank, term: self.term, len: play.journal().len() };
                let copy = hello.copy.filter(|_| Seed::of_match(&ours.match_id, &hello.seed).is_some());
                let saved = theirs.saved.filter(|mark| play.seed().has_sealed(mark));
                !has_ended(ours.phase()) && copy.iter().chain(&saved).any(|mark| !extent.covers(mark))
            }
            _ => supersedes(theirs, ours, is_elder),
        }
    }

    pub fn handle_packet(&mut self, scene: Scene, from_id: &str, nonce: u32, body: Body) {
        self.review_members(scene);
        match body {
            Body::Fetch(fetch) => self.handle_fetch(scene, from_id, nonce, fetch),
            body => self.authority.handle_packet(scene, from_id, nonce, body),
        }
    }

    pub fn update(&mut self, scene: Scene, my_id: &str) {
        self.review_members(scene);
        let saved = self.authority.status().saved.map_or(0, |mark| mark.offset);
        let len = self.authority.play().map_or(0, |play| play.journal().len() as u64);
        if self.is_local() && saved < len {
            self.save(len);
        }
        self.authority.update(scene);
        self.authority.release_overdue_ending(scene.now);
        self.review_keeper(scene, my_id);
        if scene.now >= self.next_beacon_at {
            (self.last_beacon_at, self.next_beacon_at) = (scene.now, scene.now + BEACON_INTERVAL_S);
            let (keeper, is_kept) = self.keeper.as_ref().map_or((0, false), |it| (it.nonce(), it.is_whole()));
            let beacon = Body::Beacon(Beacon { keeper, is_kept, ..self.authority.beacon() });
            self.outputs.push_back(Output::Send(EVERYONE.to_owned(), packet(self.term, beacon)));
        }
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.authority.poll_output().or_else(|| self.outputs.pop_front())
    }

    fn review_members(&mut self, scene: Scene) {
        if self.authority.set_members(scene.now, scene.members) {
            self.next_beacon_at = scene.now;
        }
    }

    fn handle_fetch(&mut self, scene: Scene, from_id: &str, nonce: u32, fetch: Fetch) {
        if fetch.digest.is_some() && !self.authority.admits(scene.now, from_id, HELLO_WEIGHT) {
            return self.authority.detach(scene.now, from_id);
        }
        let status = self.authority.status();
        if let Some(keeper) = self.keeper.as_mut().filter(|keeper| keeper.id() == from_id) {
            keeper.handle_fetch(nonce, fetch).into_iter().for_each(|offset| self.save(offset));
        } else if let Some(play) = self.authority.play().filter(|_| has_ended(status.phase())) {
            let rank = |offset| play.seed().mark(status.epoch, self.term, offset);
            let chunk = Body::Chunk(chunk_of(play.journal(), &fetch, play.journal().len(), rank));
            self.outputs.push_back(Output::Send(from_id.to_owned(), packet(nonce, chunk)));
        }
    }

    fn save(&mut self, offset: u64) {
        let Some(play) = self.authority.play() else { return };
        self.rank = play.seed().mark(self.authority.status().epoch, self.term, offset);
        self.authority.handle_saved(self.rank);
        let pause_s = if self.is_local() { 0.0 } else { MIN_BEACON_INTERVAL_S };
        self.next_beacon_at = self.next_beacon_at.min(self.last_beacon_at + pause_s);
    }

    /// The keeper is the next in line who has the rules. It stays for as long as it works, because each one can read
    /// the hidden state.
    fn review_keeper(&mut self, scene: Scene, my_id: &str) {
        let (Some(play), status) = (self.authority.play(), self.authority.status()) else { return };
        let others = || {
            scene
                .members
                .iter()
                .map(|member| &*member.peer.id)
                .filter(|id| *id != my_id && !self.authority.is_local())
        };
        let able =
            |id| Some((id, self.authority.audience().get(id).filter(|viewer| viewer.has_rules)?.nonce));
        let current =
            self.keeper.as_mut().map(|it| (it.is_overdue(scene.now, (scene.backlog)(it.id()) > 0), &*it));
        let from_current = || others().skip_while(|id| current.is_some_and(|(_, keeper)| keeper.id() != *id));
        let chosen = match current {
            Some((true, _)) => from_current().skip(1).chain(others()).find_map(able),
            Some((false, keeper)) => others().filter(|id| *id == keeper.id()).chain(others()).find_map(able),
            None => others().find_map(able),
        };
        if chosen.is_none() && (current.is_some() || self.alone_at.is_some()) {
            self.alone_at = Some(scene.now);
        }
        let has_absentees = || others().any(|id| self.authority.audience().get(id).is_none());
        let is_too_soon = self.alone_at.is_some_and(|at| scene.now < at + REUNION_S) && has_absentees();
        let chosen = chosen.filter(|_| !is_too_soon);
        if chosen != current.map(|(_, keeper)| (keeper.id(), keeper.nonce())) {
            self.keeper = chosen.map(|(id, nonce)| Keeper::new(scene.now, id, nonce, play.journal().len()));
            self.next_beacon_at = scene.now;
        }
        let is_awaited = |id| {
            let is_in = |presence| matches!(presence, Presence::Unspecified | Presence::Away);
            play.players().iter().any(|seat| seat.id == id && is_in(seat.presence()))
        };
        if let Some(keeper) = &mut self.keeper {
            let chunk = keeper
                .poll_chunk(scene.now, play.journal(), |at| play.seed().mark(status.epoch, self.term, at));
            self.outputs.extend(chunk.map(|chunk| Output::Send(keeper.id().to_owned(), chunk)));
        } else if play.ending().is_some() && !others().any(is_awaited) {
            self.authority.release_ending();
        }
    }
}
