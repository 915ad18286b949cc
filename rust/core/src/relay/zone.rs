//! One zone on a relay, and the life of its seats: taken, kept, empty for a while, resumed, and given up.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::v1::{self, AddonChannel, HostRank, HostRole, Peer, Probe, ZoneSnapshot, ZoneState};
use deltaplan_protocol::{Message, RawJson, close};

use super::arrival::{Arrival, Pilot};
use super::channel::{Channel, Sender};
use super::claim::Claim;
use super::kicked::Kicked;
use super::last_state::LastState;
use super::origin::ConnId;
use super::output::Output;
use super::refusal::Refusal;
use super::report::{MatchNews, RelayEvent, SeatChange, ZoneInfo};
use super::seat::{Kept, Presence, Seat};
use super::seats::Seats;
use crate::probe::{host_probe, must_yield};
use crate::stored::StoredZone;
use crate::time::{Time, earliest};
use crate::view::Member;

pub(super) type Code = u16;

/// What a zone needs to know about the relay that hosts it.
#[derive(Clone, Copy)]
pub(super) struct Host {
    pub port: u16,
    /// Unix time when `now` is 0.
    pub unix_origin: f64,
    pub migrates: bool,
    pub survives_restart: bool,
    pub has_workers: bool,
    /// The stream of the server's own events. Each run has another, because its numbers start anew.
    pub server_stream: u64,
    /// The id that the next pilot gets.
    pub next_id: u32,
    /// The weight of events that may wait for one pilot.
    pub mailbox_bytes: usize,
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
    seats: Seats,
    host_id: String,
    rank: HostRank,
    claim: Claim,
    last_state: LastState,
    channel: Channel,
    kicked: Kicked,
    /// The pilots who can't be kicked.
    protected: Vec<String>,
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
            seats: Seats::new(Vec::new(), pilot.id.clone(), 1),
            host_id: String::new(),
            rank: HostRank::default(),
            claim: Claim::of_creator(),
            last_state: LastState { clock_origin: unix_time, queue: Vec::new() },
            channel: Channel::default(),
            kicked: Kicked::default(),
            protected: Vec::new(),
            outputs: VecDeque::new(),
        }
    }

    /// The zone is empty if no pilot could come back to it. The error says what is wrong with its properties.
    pub fn restore(now: Time, host: Host, code: Code, stored: StoredZone) -> Result<Self, String> {
        let StoredZone { snapshot, parameters, clock_origin, queue, tables } = stored;
        let seats = snapshot.seats.into_iter().filter_map(|seat| Seat::restore(now, host.unix_origin, seat));
        let mut seats = Seats::new(seats.collect(), snapshot.leader_id, snapshot.next_join_order);
        seats.elect_leader();
        let peers: Vec<_> = seats.iter().map(|seat| &seat.peer).collect();
        Ok(Self {
            channel: Channel::restore(&peers, &tables, &snapshot.addon_orphans, host.migrates)?,
            code,
            key: snapshot.zone_key,
            parameters,
            game_version: snapshot.game_version,
            creator: None,
            created_at: clock_origin,
            seats,
            host_id: snapshot.host_id,
            rank: snapshot.rank.unwrap_or_default(),
            claim: Claim::default(),
            last_state: LastState { clock_origin, queue },
            kicked: Kicked::restore(snapshot.addon_kicked),
            protected: Vec::new(),
            outputs: VecDeque::new(),
        })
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

    pub fn seats(&self) -> &Seats {
        &self.seats
    }

    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    pub fn kicked(&self) -> &Kicked {
        &self.kicked
    }

    /// The connection of the pilot whose game runs this relay.
    pub fn host_connection(&self) -> Option<ConnId> {
        self.seats.get(&self.host_id)?.connection()
    }

    pub fn seat_newcomer(&mut self, now: Time, host: Host, arrival: &Arrival) {
        let Arrival { connection, pilot, .. } = *arrival;
        let peer = self.seats.add(&pilot.id, &pilot.name, connection, host.unix_origin + now);
        self.broadcast(Message::PeerJoined(v1::PeerJoined { peer: Some(peer.clone()) }), Some(connection));
        self.introduce(now, host, arrival, &peer);
        self.report(host, peer, SeatChange::Joined, Some(connection));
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
        let seat = self.seats.get_mut(&arrival.pilot.id)?;
        let (peer, replaced) = (seat.peer.clone(), seat.connection());
        seat.presence = Presence::Connected(arrival.connection);
        // A restarted game asks for its seat to be kept anew, with another token and port.
        if seat.kept.take_if(|_| arrival.is_restarted).is_some() {
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
        // A pilot who comes over a plug-in transport has no new address, and the old one may still serve.
        if let Some((kept, ip)) = seat.kept.as_mut().zip(standby_ip) {
            kept.standby = kept.standby.map(|old| SocketAddr::new(ip, old.port()));
        }
        self.channel.handle_disconnect(&peer.id);
        if !arrival.pilot.has_channel {
            self.channel.remove(&peer.id);
        }
        self.introduce(now, host, arrival, &peer);
        self.report(host, peer, SeatChange::Returned, Some(arrival.connection));
        replaced
    }

    pub fn keep_seat(&mut self, host: Host, id: &str, kept: Kept) -> Result<(), Refusal> {
        let is_taken = self.seats.with_token(&kept.token_sha256).is_some();
        let Some(seat) = self.seats.get_mut(id).filter(|seat| seat.kept.is_none() && !is_taken) else {
            return Err(Refusal::bad_message("a seat has one token, and a token one seat"));
        };
        if kept.standby.is_some_and(|address| address.ip().is_loopback() && address.port() == host.port) {
            self.host_id = id.to_owned();
        }
        seat.kept = Some(kept);
        self.send_snapshot(host);
        Ok(())
    }

    /// The pilot leaves on purpose.
    pub fn leave(&mut self, host: Host, id: ConnId) {
        self.remove_seat(host, &self.seats.of(id).peer.id.clone());
    }

    pub fn handle_disconnect(&mut self, now: Time, host: Host, id: ConnId) {
        let seat = self.seats.of(id);
        let (id, grace_s) = (seat.peer.id.clone(), seat.kept.as_ref().map_or(0.0, |kept| kept.grace_s));
        self.channel.handle_disconnect(&id);
        if grace_s > 0.0 { self.mark_away(host, &id, now + grace_s) } else { self.remove_seat(host, &id) }
    }

    pub fn handle_zone_state(&mut self, unix_time: f64, state: ZoneState) {
        if self.last_state.handle_state(unix_time, state) {
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
    }

    /// `is_last` marks what the host's own game hands over as it leaves, beside its connection.
    pub fn handle_channel(
        &mut self,
        host: Host,
        id: &str,
        mut message: AddonChannel,
        is_last: bool,
    ) -> Result<(), String> {
        let (is_leader, kicks) = (self.seats.leader_id() == id, std::mem::take(&mut message.kicks));
        let sender = Sender { id, is_leader, audience: self.audience(), mailbox_bytes: host.mailbox_bytes };
        let for_server = if is_last {
            self.channel.handle_disconnect(id);
            self.channel.apply(sender, message)?
        } else {
            self.channel.handle_message(sender, message)?
        };
        for data in for_server {
            self.outputs
                .extend(self.news(host, MatchNews::Event { from_id: id.to_owned(), is_leader, data }));
        }
        for kick in kicks.iter().filter(|kick| is_leader && kick.id != id) {
            if self.protected.contains(&kick.id) {
                self.channel.refuse_kick(id, &kick.id);
            } else {
                self.kick(host, &kick.id, &kick.reason);
            }
        }
        Ok(())
    }

    /// Nothing is kept for a pilot who is away, because a game attaches anew when it returns.
    pub fn send_match_part(&mut self, host: Host, to_id: &str, part: &[u8]) {
        let present = self.seats.iter().filter(|seat| seat.connection().is_some()).map(|seat| &*seat.peer.id);
        let ids = present.filter(|id| to_id.is_empty() || *id == to_id);
        self.channel.post_from_server(host.server_stream, ids, part, host.mailbox_bytes);
    }

    pub fn protect(&mut self, ids: Vec<String>) {
        self.protected = ids;
    }

    pub fn members(&self) -> MatchNews {
        let member = |seat: &Seat| Member { peer: seat.peer.clone(), away: seat.is_away() };
        MatchNews::Members(self.seats.iter().map(member).collect())
    }

    /// `None` on a relay that has no workers.
    pub fn news(&self, host: Host, news: MatchNews) -> Option<Output> {
        host.has_workers.then(|| Output::Event(RelayEvent::Match { code: self.code.to_string(), news }))
    }

    pub fn handle_timeout(&mut self, now: Time, host: Host) {
        let is_due = |seat: &&Seat| seat.deadline().is_some_and(|deadline| deadline <= now);
        while let Some((id, presence)) =
            self.seats.iter().find(is_due).map(|it| (it.peer.id.clone(), it.presence))
        {
            match presence {
                Presence::Expected { expires, .. } => self.mark_away(host, &id, expires),
                _ => self.remove_seat(host, &id),
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest(self.seats.iter().map(Seat::deadline))
    }

    /// Sends each pilot the events and properties that may go now. `is_closing` lets more go than usual.
    pub fn deliver(&mut self, is_closing: bool) {
        let (seats, audience) = (&self.seats, self.audience());
        let leader = seats.get(seats.leader_id()).filter(|seat| seat.connection().is_some());
        self.channel.review(leader.map(|seat| &*seat.peer.id), |id| seats.get(id).is_none_or(Seat::is_away));
        for (seat, connection) in seats.iter().filter_map(|seat| Some((seat, seat.connection()?))) {
            while let Some(message) = self.channel.poll_message(&seat.peer.id, audience, is_closing) {
                self.outputs.push_back(Output::send([connection], Message::AddonChannel(message)));
            }
        }
        if self.channel.take_has_stored_changed() {
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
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
        let pilots = self.claim.counted_pilots(self.seats.connections().filter(|id| is_lively(*id)).count());
        let kept = self.seats.get(&self.host_id).and_then(|seat| seat.kept.as_ref());
        let place = (host.port, kept.map_or("", |kept| &kept.transport_address));
        host_probe(&self.key, self.rank, pilots, self.seats.len(), place)
    }

    /// `None` if no seat is kept, so that nobody could come back.
    pub fn stored(&self, host: Host) -> Option<StoredZone> {
        Some(StoredZone {
            snapshot: self.snapshot(host)?,
            parameters: self.parameters.clone(),
            clock_origin: self.last_state.clock_origin,
            queue: self.last_state.queue.clone(),
            tables: self.channel.tables(),
        })
    }

    pub fn info(&self) -> ZoneInfo {
        let host = self.seats.get(&self.host_id).or_else(|| self.seats.get(self.seats.leader_id()));
        ZoneInfo {
            code: self.code.to_string(),
            game_version: self.game_version.clone(),
            created_at: self.created_at,
            leader_id: self.seats.leader_id().to_owned(),
            host_name: host.map(|seat| seat.peer.name.clone()).unwrap_or_default(),
            members: self.seats.iter().map(Seat::info).collect(),
        }
    }

    /// Tells a pilot who has just got a seat about the zone, and the zone about them.
    fn introduce(&mut self, now: Time, host: Host, arrival: &Arrival, peer: &Peer) {
        let (id, has_new_leader) = (arrival.connection, self.seats.elect_leader());
        if peer.id != self.host_id {
            self.claim.handle_guest();
        }
        let tables = arrival.stream_secret.map(|secret| self.channel.introduce(peer, secret));
        self.outputs
            .extend(tables.into_iter().flatten().map(|it| Output::send([id], Message::AddonChannel(it))));
        let joined = v1::ZoneJoined {
            code: self.code.to_string(),
            peers: self.seats.iter().map(|seat| seat.peer.clone()).collect(),
            leader_id: self.seats.leader_id().to_owned(),
            last_state: Some(self.last_state.at(host.unix_origin + now)),
            ..Default::default()
        };
        self.outputs.push_back(arrival.answer(joined, &self.parameters));
        if has_new_leader {
            self.announce_leader(Some(id));
        }
        self.send_snapshot(host);
    }

    fn kick(&mut self, host: Host, id: &str, reason: &str) {
        let Some(seat) = self.seats.get(id) else { return };
        let (connection, is_member) = (seat.connection(), self.channel.has_member(id));
        match (&seat.kept, self.channel.stream(id)) {
            (Some(kept), _) => self.kicked.add_token(kept.token_sha256.clone()),
            (None, Some(stream)) => self.kicked.add_stream(stream),
            (None, None) => self.kicked.add_name(&seat.peer.name),
        }
        self.remove_seat(host, id);
        if let Some(id) = connection {
            self.outputs.push_back(Output::Refuse { id, request_id: 0, refusal: Refusal::kicked(reason) });
            // Any other client would go on as if it were in the zone.
            self.outputs.extend((!is_member).then_some(Output::Close(id, close::POLICY)));
        }
    }

    fn mark_away(&mut self, host: Host, id: &str, expires: Time) {
        let Some(seat) = self.seats.get_mut(id) else { return };
        let (peer, connection) = (seat.peer.clone(), seat.connection());
        seat.presence = Presence::Away { expires };
        self.outputs.push_back(Output::WakeAt(expires));
        self.report(host, peer, SeatChange::Away, connection);
        self.handle_departure(host);
    }

    fn remove_seat(&mut self, host: Host, id: &str) {
        self.deliver(false);
        let Some(seat) = self.seats.remove(id) else { return };
        self.channel.remove(id);
        self.broadcast(Message::PeerLeft(v1::PeerLeft { id: id.to_owned() }), None);
        self.report(host, seat.peer.clone(), SeatChange::Left, seat.connection());
        if seat.kept.is_some() {
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
        self.handle_departure(host);
    }

    fn handle_departure(&mut self, host: Host) {
        if self.seats.elect_leader() {
            self.announce_leader(None);
        }
        self.send_snapshot(host);
    }

    fn announce_leader(&mut self, except: Option<ConnId>) {
        let leader_id = self.seats.leader_id().to_owned();
        self.broadcast(Message::LeaderChanged(v1::LeaderChanged { leader_id }), except);
    }

    fn broadcast(&mut self, message: Message, except: Option<ConnId>) {
        let output = Output::send(self.seats.connections().filter(|id| Some(*id) != except), message);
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
            leader_id: self.seats.leader_id().to_owned(),
            next_join_order: self.seats.next_join_order(),
            next_id: host.next_id,
            rank: Some(self.rank),
            host_id: self.host_id.clone(),
            migrates: host.migrates,
            survives_restart: host.survives_restart,
            addon_kicked: self.kicked.describe(),
            addon_orphans: self.channel.orphans(),
        })
    }

    fn report(&mut self, host: Host, peer: Peer, change: SeatChange, connection: Option<ConnId>) {
        self.outputs.extend(self.news(host, self.members()));
        self.outputs.push_back(Output::Seat { code: self.code.to_string(), peer, change, connection });
    }

    /// The highest join order so far.
    fn audience(&self) -> u32 {
        self.seats.next_join_order().saturating_sub(1)
    }
}
