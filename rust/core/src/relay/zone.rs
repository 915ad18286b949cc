//! One zone on a relay, and the life of its seats: taken, kept, empty for a while, resumed, and given up.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::v1::{self, HostRank, HostRole, Peer, Probe, ZoneSnapshot, ZoneState};
use deltaplan_protocol::{Envelope, MAX_MEMBERS, Message, Payload, RawJson};

use super::claim::Claim;
use super::origin::ConnId;
use super::output::Output;
use super::refusal::Refusal;
use super::report::{MemberInfo, RelayEvent, SeatChange, ZoneInfo};
use super::seat::{Kept, Presence, Seat};
use crate::probe::{host_probe, must_yield};
use crate::stored::StoredZone;
use crate::time::{MAX_ZONE_TIME_S, Time, earliest};

/// Bytes of ids in the longest queue that is remembered for a later leader.
const MAX_QUEUE_BYTES: usize = 1024;

pub(super) type Code = u16;

/// What a zone needs to know about the relay that hosts it.
#[derive(Clone, Copy)]
pub(super) struct Host {
    pub port: u16,
    /// Unix time when `now` is 0.
    pub unix_origin: f64,
    pub migrates: bool,
    pub survives_restart: bool,
    /// The id that the next pilot gets.
    pub next_id: u32,
}

/// A pilot who has said `hello`.
pub(super) struct Pilot {
    pub id: String,
    pub name: String,
    pub game_version: String,
    pub keepalive: bool,
}

/// A pilot who is about to get a seat.
pub(super) struct Arrival<'a> {
    pub connection: ConnId,
    pub pilot: &'a Pilot,
    /// The id of the request that `zoneJoined` will answer.
    pub request_id: u32,
}

pub(super) struct HostedZone {
    code: Code,
    key: String,
    parameters: RawJson,
    game_version: String,
    /// What `Limits::zones_per_address` counts this zone under.
    creator: Option<IpAddr>,
    /// Unix seconds.
    created_at: f64,
    /// By join order.
    seats: Vec<Seat>,
    leader_id: String,
    host_id: String,
    next_join_order: u32,
    rank: HostRank,
    claim: Claim,
    /// The Unix time at which the zone's clock read 0, by the last `zoneState`.
    clock_origin: f64,
    /// The queue of the last `zoneState`.
    queue: Vec<String>,
    outputs: VecDeque<Output>,
}

impl HostedZone {
    /// An empty zone, in which `pilot` must be seated next.
    pub fn new(
        unix_time: f64,
        code: Code,
        key: String,
        parameters: RawJson,
        pilot: &Pilot,
        creator: Option<IpAddr>,
    ) -> Self {
        Self {
            code,
            key,
            parameters,
            game_version: pilot.game_version.clone(),
            creator,
            created_at: unix_time,
            seats: Vec::new(),
            leader_id: pilot.id.clone(),
            host_id: String::new(),
            next_join_order: 1,
            rank: HostRank::default(),
            claim: Claim::of_creator(),
            clock_origin: unix_time,
            queue: Vec::new(),
            outputs: VecDeque::new(),
        }
    }

    /// `None` if no pilot could come back to it.
    pub fn restore(now: Time, host: Host, code: Code, stored: StoredZone) -> Option<Self> {
        let StoredZone { snapshot, parameters, clock_origin, queue } = stored;
        let mut zone = Self {
            code,
            key: snapshot.zone_key,
            parameters,
            game_version: snapshot.game_version,
            creator: None,
            created_at: clock_origin,
            seats: snapshot
                .seats
                .into_iter()
                .filter_map(|seat| Seat::restore(now, host.unix_origin, seat))
                .collect(),
            leader_id: snapshot.leader_id,
            host_id: snapshot.host_id,
            next_join_order: snapshot.next_join_order,
            rank: snapshot.rank.unwrap_or_default(),
            claim: Claim::default(),
            clock_origin,
            queue,
            outputs: VecDeque::new(),
        };
        zone.elect_leader();
        (!zone.is_empty()).then_some(zone)
    }

    pub fn code(&self) -> Code {
        self.code
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn game_version(&self) -> &str {
        &self.game_version
    }

    pub fn creator(&self) -> Option<IpAddr> {
        self.creator
    }

    pub fn leader_id(&self) -> &str {
        &self.leader_id
    }

    pub fn pilots(&self) -> usize {
        self.seats.len()
    }

    pub fn is_empty(&self) -> bool {
        self.seats.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.seats.len() >= MAX_MEMBERS
    }

    pub fn connections(&self) -> impl Iterator<Item = ConnId> {
        self.seats.iter().filter_map(Seat::connection)
    }

    /// The connection of the pilot whose game runs this relay.
    pub fn host_connection(&self) -> Option<ConnId> {
        self.seat(&self.host_id)?.connection()
    }

    /// The id of the pilot who holds this token. Nothing changes, so a wrong token can't disturb anyone.
    pub fn owner_of(&self, token_sha256: &str) -> Option<&str> {
        self.seats.iter().find(|seat| seat.has_token(token_sha256)).map(|seat| seat.peer.id.as_str())
    }

    pub fn seat_newcomer(&mut self, now: Time, host: Host, arrival: &Arrival) {
        let Arrival { connection, pilot, .. } = *arrival;
        let peer = Peer { id: pilot.id.clone(), name: pilot.name.clone(), join_order: self.next_join_order };
        self.next_join_order = self.next_join_order.saturating_add(1);
        self.broadcast(Message::PeerJoined(v1::PeerJoined { peer: Some(peer.clone()) }), None);
        let (joined_at, presence) = (host.unix_origin + now, Presence::Connected(connection));
        self.seats.push(Seat { peer: peer.clone(), joined_at, presence, kept: None });
        self.introduce(now, host, arrival);
        self.report(peer, SeatChange::Joined, Some(connection));
    }

    /// Gives a kept seat back to its owner, who now stands by at `standby_ip`. Returns the connection that
    /// had it until now.
    pub fn resume(
        &mut self,
        now: Time,
        host: Host,
        arrival: &Arrival,
        standby_ip: Option<IpAddr>,
    ) -> Option<ConnId> {
        let seat = self.seats.iter_mut().find(|seat| seat.peer.id == arrival.pilot.id)?;
        let (peer, replaced) = (seat.peer.clone(), seat.connection());
        seat.presence = Presence::Connected(arrival.connection);
        if let Some(kept) = &mut seat.kept {
            kept.standby = standby_ip.zip(kept.standby).map(|(ip, old)| SocketAddr::new(ip, old.port()));
        }
        self.introduce(now, host, arrival);
        self.report(peer, SeatChange::Returned, Some(arrival.connection));
        replaced
    }

    pub fn keep_seat(&mut self, host: Host, id: ConnId, kept: Kept) -> Result<(), Refusal> {
        let index = self.position(id);
        if self.seats[index].kept.is_some() || self.owner_of(&kept.token_sha256).is_some() {
            return Err(Refusal::bad_message("a seat has one token, and a token one seat"));
        }
        if kept.standby.is_some_and(|address| address.ip().is_loopback() && address.port() == host.port) {
            self.host_id = self.seats[index].peer.id.clone();
        }
        self.seats[index].kept = Some(kept);
        self.send_snapshot(host);
        Ok(())
    }

    /// The pilot leaves on purpose.
    pub fn leave(&mut self, host: Host, id: ConnId) {
        self.remove_seat(host, self.position(id));
    }

    pub fn handle_disconnect(&mut self, now: Time, host: Host, id: ConnId) {
        let index = self.position(id);
        match &self.seats[index].kept {
            Some(kept) if kept.grace_s > 0.0 => self.mark_away(host, index, now + kept.grace_s),
            _ => self.remove_seat(host, index),
        }
    }

    /// Remembers the leader's clock and queue, for a pilot who must lead before hearing a leader.
    pub fn handle_zone_state(&mut self, unix_time: f64, state: ZoneState) {
        self.clock_origin = unix_time - state.clock.clamp(0.0, MAX_ZONE_TIME_S);
        if self.queue != state.queue
            && state.queue.iter().map(|id| id.len() + 1).sum::<usize>() <= MAX_QUEUE_BYTES
        {
            self.queue = state.queue;
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
    }

    pub fn handle_timeout(&mut self, now: Time, host: Host) {
        let is_due = |seat: &Seat| seat.deadline().is_some_and(|deadline| deadline <= now);
        while let Some(index) = self.seats.iter().position(is_due) {
            match self.seats[index].presence {
                Presence::Expected { expires, .. } => self.mark_away(host, index, expires),
                _ => self.remove_seat(host, index),
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest(self.seats.iter().map(Seat::deadline))
    }

    pub fn take_outputs(&mut self) -> VecDeque<Output> {
        std::mem::take(&mut self.outputs)
    }

    pub fn handle_sleep(&mut self) {
        self.claim.handle_sleep();
    }

    /// Another host of this zone has probed us. Returns true if that probe must decide which copy stays,
    /// because no pilot of this game is here to probe back. Otherwise the answer to our own probe decides,
    /// since it proves that our pilots can reach the rival.
    pub fn handle_rival_probe(&mut self) -> bool {
        self.claim.handle_rival_probe();
        self.host_id.is_empty()
    }

    /// Returns whether this copy must give way to the one that `rival` describes.
    pub fn handle_rival(
        &mut self,
        now: Time,
        host: Host,
        rival: &Probe,
        is_lively: impl Fn(ConnId) -> bool,
    ) -> bool {
        self.claim.handle_rival_answer(now);
        host.migrates
            && rival.role() == HostRole::Hosting
            && must_yield(&self.probe_answer(host, is_lively), self.claim.is_reachable(), rival)
    }

    pub fn probe_answer(&self, host: Host, is_lively: impl Fn(ConnId) -> bool) -> Probe {
        let pilots = self.claim.counted_pilots(self.connections().filter(|id| is_lively(*id)).count());
        host_probe(&self.key, self.rank, pilots, self.seats.len(), host.port)
    }

    /// `None` if no seat is kept, so that nobody could come back.
    pub fn stored(&self, host: Host) -> Option<StoredZone> {
        Some(StoredZone {
            snapshot: self.snapshot(host)?,
            parameters: self.parameters.clone(),
            clock_origin: self.clock_origin,
            queue: self.queue.clone(),
        })
    }

    pub fn info(&self) -> ZoneInfo {
        let host = self.seat(&self.host_id).or_else(|| self.seat(&self.leader_id));
        let member = |seat: &Seat| MemberInfo {
            peer: seat.peer.clone(),
            joined_at: seat.joined_at,
            away: seat.is_away(),
        };
        ZoneInfo {
            code: self.code.to_string(),
            game_version: self.game_version.clone(),
            created_at: self.created_at,
            leader_id: self.leader_id.clone(),
            host_name: host.map(|seat| seat.peer.name.clone()).unwrap_or_default(),
            members: self.seats.iter().map(member).collect(),
        }
    }

    /// Tells a pilot who has just got a seat about the zone, and the zone about them.
    fn introduce(&mut self, now: Time, host: Host, arrival: &Arrival) {
        let Arrival { connection: id, pilot, request_id } = *arrival;
        let has_new_leader = self.elect_leader();
        if pilot.id != self.host_id {
            self.claim.handle_guest();
        }
        let encode = |last_state| {
            let (code, leader_id) = (self.code.to_string(), self.leader_id.clone());
            let peers = self.seats.iter().map(|seat| seat.peer.clone()).collect();
            let joined =
                Message::ZoneJoined(v1::ZoneJoined { code, zone: None, peers, leader_id, last_state });
            let envelope =
                Envelope { request_id, ..Envelope::with_parameters(joined, self.parameters.clone()) };
            Payload::checked(envelope, None).map(Box::new)
        };
        let clock = (host.unix_origin + now - self.clock_origin).max(0.0);
        let last_state = ZoneState { clock, queue: self.queue.clone(), ..Default::default() };
        self.outputs.push_back(
            match encode(pilot.keepalive.then_some(last_state)).or_else(|_| encode(None)) {
                Ok(payload) => Output::Send { to: vec![id], payload },
                // Only a zone restored from a hand-made snapshot can be this large.
                Err(error) => Output::Refuse { id, request_id, refusal: Refusal::bad_message(error) },
            },
        );
        if has_new_leader {
            self.announce_leader(Some(id));
        }
        self.send_snapshot(host);
    }

    fn mark_away(&mut self, host: Host, index: usize, expires: Time) {
        let seat = &mut self.seats[index];
        let (peer, connection) = (seat.peer.clone(), seat.connection());
        seat.presence = Presence::Away { expires };
        self.outputs.push_back(Output::WakeAt(expires));
        self.report(peer, SeatChange::Away, connection);
        self.handle_departure(host);
    }

    fn remove_seat(&mut self, host: Host, index: usize) {
        let seat = self.seats.remove(index);
        self.broadcast(Message::PeerLeft(v1::PeerLeft { id: seat.peer.id.clone() }), None);
        self.report(seat.peer.clone(), SeatChange::Left, seat.connection());
        if seat.kept.is_some() {
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
        self.handle_departure(host);
    }

    fn handle_departure(&mut self, host: Host) {
        if self.elect_leader() {
            self.announce_leader(None);
        }
        self.send_snapshot(host);
    }

    /// Replaces a leader who is gone or away, and returns whether it did.
    fn elect_leader(&mut self) -> bool {
        if self.seat(&self.leader_id).is_some_and(|leader| !leader.is_away()) {
            return false;
        }
        let successor = self.seats.iter().find(|seat| !seat.is_away()).or(self.seats.first());
        let successor = successor.map(|seat| seat.peer.id.clone()).unwrap_or_default();
        std::mem::replace(&mut self.leader_id, successor) != self.leader_id
    }

    fn announce_leader(&mut self, except: Option<ConnId>) {
        self.broadcast(
            Message::LeaderChanged(v1::LeaderChanged { leader_id: self.leader_id.clone() }),
            except,
        );
    }

    fn broadcast(&mut self, message: Message, except: Option<ConnId>) {
        let output = Output::send(self.connections().filter(|id| Some(*id) != except), message);
        self.outputs.push_back(output);
    }

    fn send_snapshot(&mut self, host: Host) {
        if let Some(snapshot) = self.snapshot(host) {
            let keepers = self.seats.iter().filter(|seat| seat.kept.is_some()).filter_map(Seat::connection);
            self.outputs.push_back(Output::send(keepers, Message::ZoneSnapshot(snapshot)));
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
    }

    /// `None` if no seat is kept.
    fn snapshot(&self, host: Host) -> Option<ZoneSnapshot> {
        self.seats.iter().any(|seat| seat.kept.is_some()).then(|| ZoneSnapshot {
            zone_key: self.key.clone(),
            code: self.code.to_string(),
            game_version: self.game_version.clone(),
            seats: self.seats.iter().map(|seat| seat.describe(host.unix_origin)).collect(),
            leader_id: self.leader_id.clone(),
            next_join_order: self.next_join_order,
            next_id: host.next_id,
            rank: Some(self.rank),
            host_id: self.host_id.clone(),
            migrates: host.migrates,
            survives_restart: host.survives_restart,
        })
    }

    fn report(&mut self, peer: Peer, change: SeatChange, connection: Option<ConnId>) {
        self.outputs.push_back(Output::Seat { code: self.code.to_string(), peer, change, connection });
    }

    fn seat(&self, id: &str) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.peer.id == id)
    }

    fn position(&self, connection: ConnId) -> usize {
        let found = self.seats.iter().position(|seat| seat.connection() == Some(connection));
        found.expect("a connection in a zone has a seat there")
    }
}
