//! One match on a worker: an authority whose journal the server's database saves.

use std::collections::{BTreeSet, VecDeque};

use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{
    Delivery, Fetch, Lease, Letter, Packet, Presence, Roster, Seat, Status, Turn, order,
};
use deltaplan_protocol::v1::Peer;

use super::opening::{Opening, Progress};
use crate::matches::authority::{Authority, HELLO_WEIGHT};
use crate::matches::dice::Seed;
use crate::matches::journal::records;
use crate::matches::packet::{BEACON_INTERVAL_S, has_ended, packet};
use crate::matches::play::Play;
use crate::matches::post::{EVERYONE, Post};
use crate::matches::replica::chunk_of;
use crate::matches::rules::Library;
use crate::matches::scene::{Output, Scene};
use crate::time::Time;
use crate::view::{Member, ZoneView};

/// A match with no tick to run gets a turn this often.
const IDLE_INTERVAL_S: f64 = 0.1;
/// How long a turn goes on catching up.
const OPENING_TURN_S: f64 = 0.005;
/// One write takes no further record once it has this many bytes.
const WRITE_BYTES: usize = 256 * 1024;

/// Rules run only in a turn, so a new lease waits for its first.
pub(super) struct Leased {
    epoch: u32,
    opening: Option<Box<Opening>>,
    running: Option<Running>,
    orders: Vec<order::Body>,
    due_at: Time,
}

impl Leased {
    /// `seed` is for a lease that opens a lobby.
    pub fn new(now: Time, lease: Lease, journal: Vec<u8>, seed: Seed) -> Self {
        let (status, orders) =
            (lease.status.unwrap_or_default(), vec![order::Body::Roster(lease.roster.unwrap_or_default())]);
        let (epoch, opening) =
            (status.epoch, Some(Box::new(Opening::new(status, lease.tick, journal, seed))));
        Self { epoch, opening, running: None, orders, due_at: now }
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    pub fn due_at(&self) -> Time {
        self.due_at
    }

    /// `None` in the lobby and after the end.
    pub fn running_tick(&self) -> Option<u64> {
        let play =
            self.running.as_ref().filter(|it| it.ended_at.is_none()).and_then(|it| it.authority.play());
        play.map(Play::tick).or_else(|| self.opening.as_ref()?.tick())
    }

    /// When the players were told of the end.
    pub fn ended_at(&self) -> Option<Time> {
        self.running.as_ref()?.ended_at
    }

    pub fn push(&mut self, now: Time, order: order::Body) {
        self.orders.push(order);
        self.due_at = self.due_at.min(now);
    }

    /// The error says why the journal can't be played on.
    pub fn run(
        &mut self,
        library: &Library,
        clock: impl Fn() -> Time,
        faults: &mut VecDeque<String>,
    ) -> Result<Turn, String> {
        let start = clock();
        while let Some(opening) = self.opening.take() {
            match opening.step(library)? {
                Progress::Open(authority, saved) => self.running = Some(Running::new(*authority, saved)),
                Progress::Pending(opening) => self.opening = Some(opening),
            }
            if let Some(opening) = self.opening.as_ref().filter(|_| clock() >= start + OPENING_TURN_S) {
                self.due_at = clock();
                return Ok(Turn { epoch: self.epoch, tick: opening.tick().unwrap_or(0), ..Turn::default() });
            }
        }
        let (running, now) = (self.running.as_mut().expect("it has been opened"), clock());
        let (tick_due_at, (tick, checkpoint_tick)) = (running.authority.next_tick_at(), running.progress());
        let mut turn = Turn { epoch: self.epoch, ..Turn::default() };
        for order in self.orders.drain(..) {
            running.handle_order(now, order);
            running.route(&mut turn, faults);
        }
        running.with_scene(now, Authority::update);
        running.route(&mut turn, faults);
        running.report(now, &mut turn);

        let end = clock();
        (turn.tick, turn.seconds) = (running.progress().0, end - now);
        (turn.ticks, turn.has_checkpoint) =
            ((turn.tick - tick) as u32, running.progress().1 != checkpoint_tick);
        turn.lag_s = tick_due_at.map_or(0.0, |due_at| (end - due_at).max(0.0));
        self.due_at = running.authority.next_tick_at().unwrap_or(f64::INFINITY).min(now + IDLE_INTERVAL_S);
        Ok(turn)
    }
}

struct Running {
    authority: Authority,
    /// Only its members are set.
    zone: ZoneView,
    post: Post,
    /// How much of the journal has gone to the server, and how much of that is saved.
    written: usize,
    saved: usize,
    /// The players with an accepted command that isn't saved. They hear of a save at once.
    waiting: BTreeSet<String>,
    next_beacon_at: Time,
    ended_at: Option<Time>,
}

impl Running {
    fn new(authority: Authority, saved: usize) -> Self {
        let (zone, post, waiting, ended_at) = Default::default();
        Self {
            authority,
            zone,
            post,
            written: saved,
            saved,
            waiting,
            next_beacon_at: f64::NEG_INFINITY,
            ended_at,
        }
    }

    /// The tick, and that of the last checkpoint.
    fn progress(&self) -> (u64, u64) {
        self.authority.play().map_or((0, 0), |play| (play.tick(), play.checkpoint_tick()))
    }

    fn handle_order(&mut self, now: Time, order: order::Body) {
        match order {
            order::Body::Roster(roster) => self.handle_roster(now, roster),
            order::Body::Letter(Letter { from_id, packet: Some(Packet { nonce, body: Some(body), .. }) }) => {
                match body {
                    Body::Fetch(fetch) => self.handle_fetch(now, &from_id, nonce, &fetch),
                    body => self.with_scene(now, |authority, scene| {
                        authority.handle_packet(scene, &from_id, nonce, body)
                    }),
                }
            }
            order::Body::MissedId(id) => self.authority.detach(now, &id),
            order::Body::Saved(offset) => self.handle_saved(offset),
            _ => {}
        }
    }

    fn handle_roster(&mut self, now: Time, Roster { seats }: Roster) {
        let member = |seat: &Seat| Member {
            peer: Peer { id: seat.id.clone(), name: seat.name.clone(), ..Peer::default() },
            away: seat.presence() == Presence::Away,
        };
        self.zone.members = seats.iter().map(member).collect();
        self.post.keep_members(&self.zone);
        self.authority.set_members(now, &self.zone.members);
        let named = seats.into_iter().filter(|seat| !seat.player_id.is_empty());
        self.authority.set_player_ids(now, named.map(|seat| (seat.id, seat.player_id)).collect());
        self.next_beacon_at = now;
    }

    /// The journal holds all that is hidden, so nobody gets it before the end.
    fn handle_fetch(&mut self, now: Time, from_id: &str, nonce: u32, fetch: &Fetch) {
        let is_admitted = fetch.digest.is_none() || self.authority.admits(now, from_id, HELLO_WEIGHT);
        if let Some(play) = self.authority.play().filter(|_| is_admitted && self.ended_at.is_some()) {
            let rank = |offset| play.seed().mark(self.authority.status().epoch, 0, offset);
            let chunk = chunk_of(play.journal(), fetch, play.journal().len(), rank);
            self.post.push(from_id, &packet(nonce, Body::Chunk(chunk)));
        }
    }

    fn handle_saved(&mut self, offset: u64) {
        let Some(play) = self.authority.play() else { return };
        let (mark, is_all) = (
            play.seed().mark(self.authority.status().epoch, 0, offset),
            offset >= play.journal().len() as u64,
        );
        self.saved = offset as usize;
        self.authority.handle_saved(mark);
        let beacon = self.beacon();
        self.waiting.iter().for_each(|id| self.post.push(id, &beacon));
        self.waiting.retain(|_| !is_all);
    }

    fn with_scene(&mut self, now: Time, action: impl FnOnce(&mut Authority, Scene)) {
        let backlog = |id: &str| self.post.backlog(id);
        action(&mut self.authority, Scene { now, members: &self.zone.members, backlog: &backlog });
    }

    fn route(&mut self, turn: &mut Turn, faults: &mut VecDeque<String>) {
        while let Some(output) = self.authority.poll_output() {
            match output {
                Output::Send(id, packet) => {
                    self.post.push(&id, &packet);
                    match packet.body {
                        Some(Body::Answer(answer)) if answer.reason.is_empty() => _ = self.waiting.insert(id),
                        Some(Body::Answer(answer)) => turn.refusals.push(answer.reason),
                        _ => {}
                    }
                }
                Output::Restart(id) => self.post.clear(&id),
                Output::Fault(fault) => {
                    let Status { rules, match_id, .. } = self.authority.status();
                    faults.push_back(format!("{rules:?}, match {}: {}", hex::encode(match_id), fault.text));
                }
            }
        }
    }

    /// One write is under way at a time, so all that happens during a commit shares the next.
    fn report(&mut self, now: Time, turn: &mut Turn) {
        if now >= self.next_beacon_at {
            self.next_beacon_at = now + BEACON_INTERVAL_S;
            self.post.push(EVERYONE, &self.beacon());
        }
        self.post.flush(now, |to_id, part| {
            turn.deliveries.push(Delivery { to_id: to_id.to_owned(), part: part.to_vec() });
            Ok(())
        });
        turn.is_over = self.authority.play().is_some_and(|play| play.ending().is_some());
        if has_ended(self.authority.status().phase()) {
            self.ended_at.get_or_insert(now);
        }
        if let Some(journal) = self.authority.play().map(Play::journal).filter(|_| self.saved == self.written)
        {
            let mut ends = records(journal, self.saved).map(|record| record.end);
            self.written = ends.find(|end| end - self.saved >= WRITE_BYTES).unwrap_or(journal.len());
            (turn.offset, turn.records) = (self.saved as u64, journal[self.saved..self.written].to_vec());
        }
    }

    fn beacon(&self) -> Packet {
        packet(self.authority.status().epoch, Body::Beacon(self.authority.beacon()))
    }
}
