//! A worker's authority, with the packets that it sends and the records that it has the server save.

use std::collections::{BTreeSet, VecDeque};

use deltaplan_link::roster::Member;
use deltaplan_link::{Recipient, Time};
use deltaplan_protocol::matches::{
    Chunk, Delivery, Fetch, ForwardedPacket, Packet, Phase, Presence, Roster, Seat, Status, Turn, order,
};
use deltaplan_protocol::v1::Peer;

use crate::authority::context::{Context, Output};
use crate::authority::{Authority, HELLO_WEIGHT};
use crate::journal::journaled_game::JournaledGame;
use crate::outbox::Outbox;
use crate::packet::{BEACON_INTERVAL_S, Body, packet};

/// A write stops taking records once it has this many bytes.
const WRITE_BYTES: usize = 256 * 1024;
/// A database read that fails gets no answer, so it is repeated after this long.
const READ_TIMEOUT_S: f64 = 2.0;

#[derive(Default)]
pub(super) struct Running {
    pub authority: Authority,
    members: Vec<Member>,
    /// The last pilot who has sent anything as the zone's leader.
    leader_id: String,
    outbox: Outbox,
    /// How much of the journal has gone to the server, and how much of that is saved.
    written: usize,
    saved: usize,
    /// The players with an accepted command that isn't saved yet. They get a beacon as soon as more is saved.
    waiting: BTreeSet<Recipient>,
    has_new_commit_point: bool,
    /// The records from before the lease's snapshot, which are read only for a replay. `None` if no more will come.
    earlier: Option<Vec<u8>>,
    wants_earlier: bool,
    /// A fetch starts no new read before this time, because one may be under way.
    next_read_at: Time,
    next_beacon_at: Time,
    pub ended_at: Option<Time>,
}

impl Running {
    pub fn new(authority: Authority, saved: usize) -> Self {
        Self {
            authority,
            written: saved,
            saved,
            earlier: Some(Vec::new()),
            next_read_at: f64::NEG_INFINITY,
            next_beacon_at: f64::NEG_INFINITY,
            ..Self::default()
        }
    }

    /// The current tick and the tick of the last checkpoint.
    pub fn progress(&self) -> (u64, u64) {
        self.authority.game().map_or((0, 0), |game| (game.tick(), game.checkpoint_tick()))
    }

    /// `None` in the lobby and after the end.
    pub fn running_tick(&self) -> Option<u64> {
        self.authority.game().filter(|_| self.ended_at.is_none()).map(|game| game.tick())
    }

    pub fn update(&mut self, now: Time) {
        self.with_context(now, Authority::update);
    }

    pub fn handle_order(&mut self, now: Time, order: order::Body) {
        match order {
            order::Body::Roster(roster) => self.handle_roster(now, roster),
            order::Body::ForwardedPacket(forwarded) => self.handle_packet(now, forwarded),
            order::Body::MissedId(id) => self.authority.audience.detach(now, &Recipient::pilot(&id)),
            order::Body::Saved(offset) => self.handle_saved(offset),
            order::Body::Piece(piece) => self.handle_piece(piece),
            _ => {}
        }
    }

    fn handle_packet(&mut self, now: Time, ForwardedPacket { from_id, packet, is_leader }: ForwardedPacket) {
        if is_leader {
            self.leader_id.clone_from(&from_id);
        } else if self.leader_id == from_id {
            self.leader_id.clear();
        }
        match packet {
            Some(Packet { nonce, body: Some(Body::Fetch(fetch)), .. }) => {
                self.handle_fetch(now, &from_id, nonce, &fetch)
            }
            Some(Packet { nonce, body: Some(body), .. }) => self.with_context(now, |authority, context| {
                authority.handle_packet(context, &from_id, nonce, body)
            }),
            _ => {}
        }
    }

    fn handle_roster(&mut self, now: Time, Roster { seats }: Roster) {
        let member = |seat: &Seat| {
            let peer = Peer { id: seat.id.clone(), name: seat.name.clone(), ..Peer::default() };
            Member::new(peer, seat.presence() == Presence::Away, false)
        };
        self.members = seats.iter().map(member).collect();
        self.outbox.retain(|id| self.members.iter().any(|member| member.peer.id == id && !member.away));
        self.authority.audience.set_members(now, &self.members);
        let named = seats.into_iter().filter(|seat| !seat.player_id.is_empty());
        self.authority.set_player_ids(now, named.map(|seat| (seat.id, seat.player_id)).collect());
        self.next_beacon_at = now;
    }

    /// The journal contains the hidden state, so nobody may fetch it before the end.
    fn handle_fetch(&mut self, now: Time, from_id: &str, nonce: u32, fetch: &Fetch) {
        let is_admitted = fetch.digest.is_none() || self.authority.admits(now, from_id, HELLO_WEIGHT);
        if let Some(game) = self.authority.game().filter(|_| is_admitted && self.ended_at.is_some()) {
            let journal = &game.journal;
            let rank = |offset| game.seed.commit_point(self.authority.status().epoch, 0, offset);
            let is_partial = journal.start() > 0 && self.earlier.is_some();
            self.wants_earlier |= is_partial && now >= self.next_read_at;
            let chunk = if is_partial { Chunk::default() } else { journal.chunk(fetch, journal.end(), rank) };
            self.outbox.push(Recipient::pilot(from_id), &packet(nonce, Body::Chunk(chunk)));
        }
    }

    fn handle_piece(&mut self, Chunk { offset, data, .. }: Chunk) {
        let earlier = self.earlier.take_if(|earlier| earlier.len() as u64 == offset);
        let Some((game, mut earlier)) = self.authority.game_mut().zip(earlier).filter(|_| !data.is_empty())
        else {
            return;
        };
        earlier.extend(data);
        match earlier.get(..game.journal.start()) {
            Some(whole) => game.journal.prepend(whole),
            None => (self.earlier, self.wants_earlier) = (Some(earlier), true),
        }
    }

    fn handle_saved(&mut self, offset: u64) {
        if let Some(game) = self.authority.game() {
            self.authority.handle_saved(game.seed.commit_point(self.authority.status().epoch, 0, offset));
            self.saved = offset as usize;
            self.has_new_commit_point = true;
        }
    }

    fn with_context(&mut self, now: Time, action: impl FnOnce(&mut Authority, Context)) {
        let backlog = |id: &str| self.outbox.backlog(id);
        let (members, leader_id) = (&self.members, &self.leader_id);
        action(&mut self.authority, Context { now, members, leader_id, own_id: None, backlog: &backlog });
    }

    pub fn route(&mut self, turn: &mut Turn, faults: &mut VecDeque<String>) {
        while let Some(output) = self.authority.poll_output() {
            match output {
                Output::Send(to, packet) => {
                    self.outbox.push(to.clone(), &packet);
                    match packet.body {
                        Some(Body::Answer(answer)) if answer.reason.is_empty() => _ = self.waiting.insert(to),
                        Some(Body::Answer(answer)) => turn.refusals.push(answer.reason),
                        _ => {}
                    }
                }
                Output::Echo(_) => {}
                Output::Restart(id) => self.outbox.clear(|to| to.to_wire() == id),
                Output::Fault(fault) => {
                    let Status { rules, match_id, .. } = self.authority.status();
                    faults.push_back(format!("{rules:?}, match {}: {}", hex::encode(match_id), fault.text));
                }
            }
        }
    }

    /// Fills in the turn. Only one write is under way at a time, so records that arrive meanwhile share the next one.
    pub fn report(&mut self, now: Time, turn: &mut Turn) {
        // Beacons are queued last, because the authority sends no view to a player who has packets waiting.
        if std::mem::take(&mut self.has_new_commit_point) {
            let beacon = self.beacon();
            self.waiting.iter().for_each(|to| self.outbox.push(to.clone(), &beacon));
            if self.saved as u64 >= self.authority.journal_end() {
                self.waiting.clear();
            }
        }
        if now >= self.next_beacon_at {
            self.next_beacon_at = now + BEACON_INTERVAL_S;
            self.outbox.push(Recipient::Everyone, &self.beacon());
        }
        let reliable = self.outbox.take(now).into_iter().map(|packet| (packet, false));
        let all = reliable.chain(self.outbox.datagrams.take().map(|datagram| (datagram, true)));
        let delivery = |((to, packet), is_datagram): ((Recipient, _), _)| Delivery {
            to_id: to.to_wire().to_owned(),
            packet,
            is_datagram,
        };
        turn.deliveries = all.map(delivery).collect();
        let status = self.authority.status();
        if status.reservation.is_some() && status.phase() == Phase::Lobby {
            turn.arrived_ids = status.players.iter().map(|seat| seat.player_id.clone()).collect();
        }
        turn.memory_bytes = self.authority.game().map_or(0, JournaledGame::memory_bytes) as u64;
        turn.is_over = self.authority.game().is_some_and(|game| game.ending().is_some());
        if self.authority.has_ended() {
            self.ended_at.get_or_insert(now);
        }
        if std::mem::take(&mut self.wants_earlier) {
            self.next_read_at = now + READ_TIMEOUT_S;
            turn.wanted_offset = self.earlier.as_ref().map(|earlier| earlier.len() as u64);
        }
        if let Some(game) = self.authority.game().filter(|_| self.saved == self.written) {
            let journal = &game.journal;
            let mut ends = journal.outlines(self.saved).map(|(_, end)| end);
            self.written = ends.find(|end| end - self.saved >= WRITE_BYTES).unwrap_or(journal.end());
            turn.offset = self.saved as u64;
            turn.records = journal.between(self.saved, self.written).to_vec();
        }
    }

    fn beacon(&self) -> Packet {
        packet(self.authority.status().epoch, Body::Beacon(self.authority.beacon()))
    }
}
