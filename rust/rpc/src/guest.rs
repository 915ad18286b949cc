//! How a game that isn't peer 1 gets a link to it, and another when that one is lost.

use std::collections::BTreeSet;

use deltaplan_link::Time;
use deltaplan_protocol::multiplayer::{Accept, Join};

use crate::roster::PeerId;

/// How long a guest who had a link waits for the next, while it has a connection. The leader may be loading a world.
const TIMEOUT_S: f64 = 90.0;
/// How long it waits for a server that has closed its peer to leave the zone too.
const SUCCESSION_S: f64 = 2.0;
/// How long a newcomer waits for the next game, where the leader's last one is over.
const NEXT_GAME_S: f64 = 10.0;

#[derive(Default)]
pub(crate) struct Guest {
    nonce: u32,
    wants_join: bool,
    /// That of the last server which has accepted this game.
    term: Option<u32>,
    is_lost: bool,
    /// See `Join.is_following`.
    is_following: bool,
    /// Packets are missing, so none is read until there is a new link.
    has_gap: bool,
    gives_up_at: Option<Time>,
    /// The other guests who have closed their peers, in case the server never says so.
    closed: BTreeSet<PeerId>,
}

impl Guest {
    pub fn new(nonce: u32) -> Self {
        Self { nonce, wants_join: true, ..Self::default() }
    }

    /// For a game that has been the server. What it has done since it lost the lead has reached nobody.
    pub fn deposed(now: Time, nonce: u32, term: u32) -> Self {
        let gives_up_at = Some(now + TIMEOUT_S);
        Self { term: Some(term), is_lost: true, has_gap: true, gives_up_at, ..Self::new(nonce) }
    }

    pub fn nonce(&self) -> u32 {
        self.nonce
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn has_gap(&self) -> bool {
        self.has_gap
    }

    pub fn wants_join(&self) -> bool {
        self.wants_join
    }

    pub fn poll_join(&mut self, engine_id: PeerId) -> Option<Join> {
        let join = Join { nonce: self.nonce, is_following: self.is_following && !self.has_gap, engine_id };
        std::mem::take(&mut self.wants_join).then_some(join)
    }

    /// Another pilot leads. Returns whether that is the first word of a server's loss.
    pub fn handle_new_leader(&mut self, now: Time, nonce: u32) -> bool {
        self.nonce = nonce;
        self.wants_join = true;
        self.lose_server(now + TIMEOUT_S)
    }

    /// The same for a leader who says that it has become the server.
    pub fn handle_open(&mut self, now: Time, term: u32) -> bool {
        let is_new = self.term != Some(term);
        self.wants_join |= is_new || self.gives_up_at.is_some();
        is_new && self.lose_server(now + TIMEOUT_S)
    }

    /// The same for a server that has closed its peer.
    pub fn handle_last_words(&mut self, now: Time) -> bool {
        !self.is_lost && self.lose_server(now + SUCCESSION_S)
    }

    /// The leader has no peer any more.
    pub fn handle_game_over(&mut self, now: Time) {
        self.gives_up_at = Some(self.gives_up_at.map_or(now + NEXT_GAME_S, |at| at.min(now + NEXT_GAME_S)));
    }

    pub fn has_connected(&self) -> bool {
        self.term.is_some()
    }

    pub fn handle_gap(&mut self, now: Time, nonce: u32) {
        self.nonce = nonce;
        self.wants_join = true;
        self.has_gap = true;
        self.gives_up_at = self.term.map(|_| now + TIMEOUT_S);
    }

    /// Whether this answers the newest request, or comes unasked to a game that has missed nothing.
    pub fn takes(&self, accept: &Accept) -> bool {
        accept.nonce == self.nonce || (accept.nonce == 0 && self.term.is_some() && !self.has_gap)
    }

    /// Whether that is the term of another server than this game's last.
    pub fn is_handover(&self, term: u32) -> bool {
        self.term.is_some_and(|last| last != term)
    }

    /// A server that has given the link unasked still gets the request. Otherwise it would take a later one for that.
    pub fn enter(&mut self, accept: &Accept) {
        let (wants_join, nonce) = (self.wants_join && accept.nonce == 0, self.nonce);
        *self =
            Self { term: Some(accept.term), nonce, wants_join, is_following: wants_join, ..Self::default() };
    }

    pub fn set_closed(&mut self, guest: PeerId, has_closed: bool) {
        _ = if has_closed { self.closed.insert(guest) } else { self.closed.remove(&guest) };
    }

    pub fn has_closed(&self, guest: PeerId) -> bool {
        self.closed.contains(&guest)
    }

    pub fn renew_timeout(&mut self, now: Time) {
        self.gives_up_at = self.gives_up_at.map(|_| now + TIMEOUT_S);
    }

    pub fn has_given_up(&mut self, now: Time, is_reconnecting: bool) -> bool {
        if is_reconnecting {
            self.renew_timeout(now);
        }
        self.gives_up_at.is_some_and(|at| at <= now)
    }

    fn lose_server(&mut self, gives_up_at: Time) -> bool {
        self.gives_up_at = self.term.map(|_| gives_up_at);
        self.is_following = self.term.is_some();
        self.term.is_some() && !std::mem::replace(&mut self.is_lost, true)
    }
}
