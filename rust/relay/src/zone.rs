//! One zone on a relay, and the life of its seats: taken, kept, empty for a while, resumed, and given up.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::roster::MatchNews;
use deltaplan_link::streams::StreamId;
use deltaplan_link::{Endpoint, Recipient, Time, earliest};
use deltaplan_protocol::v1::{
    self, AddonAccess, AddonChannel, AddonDatagram, AddonKick, AddonModeration, AddonModerationAction,
    AddonVisibility, HostRank, HostRole, Peer, Probe, ZoneSnapshot, ZoneState,
};
use deltaplan_protocol::{Envelope, Feature, Message, Object, RawJson, close};
use deltaplan_zone::probe::{host_probe, reason_to_yield};
use deltaplan_zone::stored::StoredZone;
use smart_default::SmartDefault;
use tracing::{debug, trace};

use super::access::Access;
use super::arrival::{Arrival, Pilot};
use super::channel::{Channel, Pace, Sender};
use super::claim::Claim;
use super::departure::Departure;
use super::last_state::LastState;
use super::mail_budget::MAILBOX_BYTES;
use super::moderation::{Moderation, has_kicked_any, is_kick, kick_record, mark_of};
use super::origin::ConnId;
use super::output::Output;
use super::players::Players;
use super::protection::{KickRequest, Protection};
use super::refusal::Refusal;
use super::report::{RelayEvent, SeatChange, ZoneInfo};
use super::seat::{Kept, Presence, Seat};
use super::seats::Seats;
use super::silent_pilots::SilentPilots;
use super::snapshots::{Snapshots, addresses_by_reader, for_kept_seats};
use super::standby::{IsNeighbour, Standby};

pub(super) type Code = u32;

/// What a zone needs to know about the relay that hosts it.
#[derive(Clone, Copy, SmartDefault)]
pub(super) struct Host {
    pub port: u16,
    /// Unix time when `now` is 0.
    pub unix_origin: f64,
    pub migrates: bool,
    pub survives_restart: bool,
    pub has_workers: bool,
    pub is_shared: bool,
    /// The source of the server's own streams. Each run has a new one, because their numbers start anew.
    pub server_source: u64,
    /// What challenges and the zones' secrets are made from. It never leaves the relay.
    pub seed: [u8; 32],
    /// The id that the next pilot gets.
    #[default(1)]
    pub next_id: u32,
    /// The weight of events that may wait for one pilot.
    #[default(MAILBOX_BYTES)]
    pub mailbox_bytes: usize,
    #[default(_code = "|_| false")]
    pub is_neighbour: IsNeighbour,
}

#[derive(SmartDefault)]
pub(super) struct HostedZone {
    host: Host,
    pub code: Code,
    pub key: String,
    #[default(RawJson::from(&Object::new()))]
    parameters: RawJson,
    pub game_version: String,
    /// Whoever knows the server's address may join, while this is its only zone.
    pub needs_no_code: bool,
    /// What the per-address limits count this zone under: its earliest pilot's address, or else its last pilot's.
    address: Option<IpAddr>,
    /// Unix seconds.
    pub created_at: f64,
    seats: Seats,
    host_id: String,
    rank: HostRank,
    claim: Claim,
    last_state: LastState,
    channel: Channel,
    access: Access,
    moderation: Moderation,
    protection: Protection,
    players: Players,
    silent: SilentPilots,
    is_host_kicked: bool,
    snapshots: Snapshots,
    /// The connections whose seats a kick has ended, until the relay has taken note.
    unseated: Vec<ConnId>,
    outputs: VecDeque<Output>,
}

impl HostedZone {
    /// An empty zone, in which `pilot` must be seated next.
    pub fn new(
        now: Time,
        host: Host,
        code: Code,
        key: String,
        parameters: RawJson,
        rule: AddonAccess,
        pilot: &Pilot,
    ) -> Self {
        let created_at = host.unix_origin + now;
        Self {
            host,
            code,
            access: Access::new(AddonAccess { secret: Vec::new(), ..rule }, &host.seed, &key),
            key,
            parameters,
            game_version: pilot.game_version.clone(),
            address: pilot.address,
            created_at,
            seats: Seats::new(Vec::new(), pilot.id.clone(), 1),
            claim: Claim::of_creator(),
            last_state: LastState { clock_origin: created_at, queue: Vec::new() },
            ..Self::default()
        }
    }

    /// The zone is empty if no pilot could come back to it. The error says what is wrong with its properties.
    pub fn restore(now: Time, host: Host, code: Code, stored: StoredZone) -> Result<Self, String> {
        let StoredZone { snapshot, parameters, clock_origin, queue, tables, players } = stored;
        let mut moderation = Moderation::restore(&snapshot);
        let restore = |seat| Seat::restore(now, host.unix_origin, seat, host.is_neighbour);
        let seats = snapshot.seats.into_iter().filter_map(restore);
        let mut seats = Seats::new(seats.collect(), snapshot.leader_id, snapshot.next_join_order);
        seats.restore_hold(now, snapshot.addon_lead_held_until.map(|until| until - host.unix_origin));
        // The record may be older than the last things that its leader did.
        if let Some(leader) = seats.leader() {
            moderation.add_absent_leader(leader.peer.join_order);
        }
        if host.migrates {
            moderation.review_lead(&seats);
        }
        seats.elect_leader();
        let mut players = players;
        players.ids.retain(|id, _| seats.get(id).is_some());
        let peers: Vec<_> = seats.iter().map(|seat| &seat.peer).collect();
        let mut channel = Channel::restore(&peers, &tables, &snapshot.addon_orphans, host.migrates)?;
        // A guest hears of a lock in the snapshot first, and its host may have been lost before the table came.
        if moderation.is_locked() {
            channel.set_locked(true);
        }
        Ok(Self {
            host,
            channel,
            code,
            access: Access::new(snapshot.addon_access.unwrap_or_default(), &host.seed, &snapshot.zone_key),
            key: snapshot.zone_key,
            parameters,
            game_version: snapshot.game_version,
            needs_no_code: snapshot.addon_needs_no_code,
            created_at: clock_origin,
            seats,
            host_id: snapshot.host_id,
            rank: snapshot.rank.unwrap_or_default(),
            last_state: LastState { clock_origin, queue },
            moderation,
            protection: Protection::after_restore(host.has_workers),
            players: Players::restore(now, players),
            ..Self::default()
        })
    }

    /// Call it before each change, because the relay's next id and its budget for mailboxes move on.
    pub fn set_host(&mut self, host: Host) {
        self.host = host;
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }

    pub fn seats(&self) -> &Seats {
        &self.seats
    }

    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    pub fn set_addresses(&mut self, addresses: &[SocketAddr]) {
        self.access.set_addresses(addresses);
        self.outputs.extend(self.access.changes(&self.seats, &self.host_id));
    }

    /// A queue goes by the version of the rules. A game names its own version, and could so get a queue to itself.
    pub fn takes_version(&self, game_version: &str) -> bool {
        self.game_version == game_version || self.players().is_reserved()
    }

    pub fn players(&self) -> &Players {
        &self.players
    }

    pub fn set_player(&mut self, id: &str, player_id: &str) {
        if self.players.add(id, player_id) {
            self.outputs.extend(self.news(self.members()));
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
    }

    /// The seat's player is back in a game that lacks the seat's secret, and will choose another.
    pub fn forget_secret(&mut self, id: &str) {
        self.seats.get_mut(id).into_iter().for_each(|seat| seat.kept = None);
    }

    pub fn moderation(&self) -> &Moderation {
        &self.moderation
    }

    /// A kicked pilot's game must not go on as the host, so the zone then moves to another.
    pub fn is_over(&self) -> bool {
        self.is_host_kicked
            || (self.seats.is_empty() && self.silent.is_empty() && self.players.next_deadline().is_none())
    }

    /// Whether the zone has just been restored, and its leader may be about to say that it is locked.
    pub fn awaits_leader(&self) -> bool {
        self.seats.leader().is_some_and(|leader| matches!(leader.presence, Presence::Expected { .. }))
    }

    /// The connection of the pilot whose game runs this relay.
    pub fn host_connection(&self) -> Option<ConnId> {
        self.seats.get(&self.host_id)?.connection()
    }

    pub fn seat_newcomer(&mut self, now: Time, arrival: &Arrival) {
        let Arrival { connection, pilot, .. } = *arrival;
        let peer = self.seats.add(arrival, self.host.unix_origin + now);
        trace!(zone = self.code, id = peer.id, name = peer.name, "seating a newcomer");
        self.silent.handle_join(&pilot.name);
        pilot.player(now).into_iter().for_each(|player| _ = self.players.add(&peer.id, &player.id));
        self.broadcast(Message::PeerJoined(v1::PeerJoined { peer: Some(peer.clone()) }), Some(connection));
        self.introduce(now, arrival, &peer);
        self.report(peer, SeatChange::Joined, Some(connection));
    }

    /// Gives a kept seat back to its owner, who now stands by at `standby_ip`. Returns the connection that
    /// had it until now.
    pub fn resume(&mut self, now: Time, arrival: &Arrival, standby_ip: Option<IpAddr>) -> Option<ConnId> {
        let seat = self.seats.get(&arrival.pilot.id)?;
        let (peer, replaced) = (seat.peer.clone(), seat.connection());
        if self.seats.leader_id() == peer.id && (arrival.is_restarted || !arrival.is_hidden) {
            self.seats.end_hold();
        }
        if arrival.is_restarted {
            self.end_crashed_play(now, &peer.id);
        }
        let seat = self.seats.get_mut(&peer.id)?;
        trace!(zone = self.code, id = peer.id, has_restarted = arrival.is_restarted, "resuming a seat");
        seat.presence = Presence::Connected(arrival.connection);
        seat.address = arrival.pilot.address;
        seat.visibility.handle_message(now, AddonVisibility { is_hidden: arrival.is_hidden, number: 0 });
        seat.visibility.poll_return(now);
        self.outputs.extend(seat.visibility.next_deadline().map(Output::WakeAt));
        if arrival.is_restarted {
            seat.kept = seat.kept.take().and_then(Kept::after_restart);
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
        if let Some(kept) = &mut seat.kept {
            kept.standby.handle_arrival(standby_ip, self.host.is_neighbour);
        }
        self.channel.handle_disconnect(&peer.id);
        if !arrival.pilot.features.has(Feature::Channel) {
            self.channel.remove(&peer.id);
        }
        self.introduce(now, arrival, &peer);
        self.report(peer, SeatChange::Returned, Some(arrival.connection));
        self.outputs.push_back(Output::Reconnect("resumed"));
        replaced
    }

    pub fn keep_seat(&mut self, id: &str, kept: Kept) -> Result<(), Refusal> {
        let mut others =
            self.seats.iter().filter(|seat| seat.peer.id != id).filter_map(|seat| seat.kept.as_ref());
        let is_taken =
            others.any(|other| other.token_sha256 == kept.token_sha256 || other.mark() == kept.mark());
        let Some(seat) = self.seats.get_mut(id).filter(|seat| seat.may_keep(&kept) && !is_taken) else {
            return Err(Refusal::bad_message("a seat has one token, and a token one seat"));
        };
        if kept.standby.direct().is_some_and(|it| it.ip().is_loopback() && it.port() == self.host.port) {
            self.host_id = id.to_owned();
        }
        seat.kept = Some(kept);
        self.send_snapshot();
        Ok(())
    }

    /// `timeout_s` is `None` if the pilot's game has stopped playing. A leader keeps the lead then.
    pub fn set_play(&mut self, now: Time, id: &str, timeout_s: Option<f64>) {
        let Some(seat) = self.seats.get_mut(id).filter(|seat| seat.play_timeout_s != timeout_s) else {
            return;
        };
        seat.play_timeout_s = timeout_s;
        self.pace_snapshot(now);
    }

    /// Takes the pilot's word, or with `None` carries out a return that has had to wait. A return is confirmed last, so
    /// that the pilot knows by then who leads and who is there.
    pub fn change_visibility(&mut self, now: Time, id: &str, message: Option<AddonVisibility>) {
        let Some(seat) = self.seats.get_mut(id) else { return };
        let (was_hidden, connection) = (seat.is_hidden(), seat.connection());
        message.into_iter().for_each(|message| seat.visibility.handle_message(now, message));
        let confirmation = seat.visibility.poll_return(now).map(Message::AddonVisibility);
        self.outputs.extend(seat.visibility.next_deadline().map(Output::WakeAt));
        if seat.is_hidden() != was_hidden {
            debug!(zone = self.code, id, is_hidden = !was_hidden, "a game's visibility has changed");
            self.outputs.extend(self.news(self.members()));
            self.hold_hidden_lead(now);
            self.handle_departure();
        }
        self.outputs.extend(confirmation.map(|message| Output::send(connection, message)));
    }

    pub fn change_standby(&mut self, now: Time, id: &str, change: impl FnOnce(&mut Standby)) {
        let before = addresses_by_reader(&self.seats, &self.host_id);
        let Some(kept) = self.seats.get_mut(id).and_then(|seat| seat.kept.as_mut()) else { return };
        change(&mut kept.standby);
        if addresses_by_reader(&self.seats, &self.host_id) != before {
            self.pace_snapshot(now);
        }
    }

    /// The pilot leaves on purpose.
    pub fn leave(&mut self, id: ConnId) {
        let id = self.seats.of(id).peer.id.clone();
        if let Some(snapshot) = self.snapshot().filter(|_| self.host.migrates) {
            let snapshot = ZoneSnapshot { addon_leaver_id: id.clone(), ..snapshot };
            self.outputs.extend(for_kept_seats(&snapshot, &self.seats));
        }
        self.remove_seat(&id, "the pilot has left");
    }

    /// `may_keep_seat` is false if the pilot's address has its share of kept seats already.
    pub fn handle_disconnect(&mut self, now: Time, id: ConnId, departure: Departure, may_keep_seat: bool) {
        let expires = self.seats.handle_disconnect(now, id, departure);
        let id = self.seats.of(id).peer.id.clone();
        self.channel.handle_disconnect(&id);
        let is_silent = matches!(departure, Departure::Silent(_));
        let reason = if is_silent { "the link is silent" } else { "the connection has ended" };
        if expires > now && may_keep_seat {
            return self.mark_away(&id, expires, reason);
        }
        if let Some(seat) = self.seats.get(&id).filter(|_| is_silent) {
            self.outputs.push_back(Output::WakeAt(self.silent.add(now, &seat.peer.name)));
        }
        self.remove_seat(&id, reason);
    }

    pub fn handle_zone_state(&mut self, now: Time, state: ZoneState) {
        if self.last_state.handle_state(self.host.unix_origin + now, state) {
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
    }

    /// `pace` is `None` for the last message of the host's own game, which doesn't come over its connection.
    pub fn handle_channel(
        &mut self,
        id: &str,
        mut message: AddonChannel,
        pace: Option<Pace>,
    ) -> Result<(), String> {
        let (is_leader, kicks) = (self.seats.leader_id() == id, std::mem::take(&mut message.kicks));
        let sender =
            Sender { id, is_leader, audience: self.audience(), mailbox_bytes: self.host.mailbox_bytes };
        let has_tables = !message.tables.is_empty();
        let for_server = if let Some(pace) = pace {
            self.outputs.extend(pace.acknowledge_at.map(Output::WakeAt));
            self.channel.handle_message(sender, pace, message)
        } else {
            self.channel.handle_disconnect(id);
            self.channel.apply(sender, message)
        };
        if has_tables {
            self.record_lock_change();
        }
        for data in for_server? {
            self.outputs.extend(self.news(MatchNews::Message { from_id: id.to_owned(), is_leader, data }));
        }
        for kick in kicks.into_iter().filter(|kick| is_leader && kick.id != id) {
            let leaders = self.moderation.leaders_for(self.leader_join_order());
            self.request_kick(KickRequest { kick, leader_id: id.to_owned(), leaders });
        }
        Ok(())
    }

    /// The pilot with this id is back, and brings the kicks and locks of the copy that they were in.
    pub fn handle_return(&mut self, id: &str, offered: &[AddonModeration]) {
        let Some(join_order) = self.seats.get(id).map(|seat| seat.peer.join_order) else { return };
        // A standalone relay has no other copies, so it trusts a returning leader only about their own records.
        let is_trusted = |record: &&AddonModeration| self.host.migrates || record.leaders == [join_order];
        self.adopt(&Vec::from_iter(offered.iter().filter(is_trusted).cloned()));
        if self.moderation.remove_absent_leader(join_order) {
            self.send_snapshot();
        }
    }

    pub fn send(&mut self, stream: StreamId, to: &Recipient, data: Vec<u8>) {
        let present = self.seats.iter().filter(|seat| seat.connection().is_some()).map(|seat| &*seat.peer.id);
        let Host { server_source, mailbox_bytes, .. } = self.host;
        let receivers = present.filter(|id| to.includes(id));
        self.channel.send_from_server(server_source, stream, receivers, data, mailbox_bytes);
    }

    pub fn send_datagram(&mut self, stream: StreamId, to_id: &str, payload: Vec<u8>) {
        let datagram = AddonDatagram { payload, stream_id: stream.number(), ..AddonDatagram::default() };
        let from_id = Endpoint::Server.to_wire().to_owned();
        let envelope = Envelope { from_id, ..Message::AddonDatagram(datagram).into() };
        self.outputs
            .extend(self.seats.get(to_id).and_then(Seat::connection).map(|to| Output::send([to], envelope)));
    }

    pub fn protect(&mut self, ids: Vec<String>) {
        self.protection.set(ids).into_iter().for_each(|request| self.request_kick(request));
    }

    pub fn members(&self) -> MatchNews {
        let (members, player_ids) =
            (self.seats.iter().map(Seat::member).collect(), self.players.stored().ids.clone());
        MatchNews::Members { members, player_ids, address: self.address }
    }

    /// `None` on a relay that has no workers.
    pub fn news(&self, news: MatchNews) -> Option<Output> {
        self.host.has_workers.then(|| Output::Event(RelayEvent::Match { code: self.code.to_string(), news }))
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.silent.handle_timeout(now);
        self.players.handle_timeout(now);
        self.channel.handle_timeout(now);
        let is_due = |seat: &&Seat| seat.deadline().is_some_and(|deadline| deadline <= now);
        while let Some((id, presence)) =
            self.seats.iter().find(is_due).map(|it| (it.peer.id.clone(), it.presence))
        {
            match presence {
                Presence::Expected { expires, .. } => self.mark_away(&id, expires, "the pilot is late"),
                _ => {
                    self.outputs.push_back(Output::Reconnect("expired"));
                    self.remove_seat(&id, "the grace period is over");
                }
            }
        }
        let is_returning = |seat: &&Seat| seat.visibility.next_deadline().is_some_and(|at| at <= now);
        while let Some(id) = self.seats.iter().find(is_returning).map(|seat| seat.peer.id.clone()) {
            self.change_visibility(now, &id, None);
        }
        if self.seats.held_until().is_some_and(|until| until <= now) {
            self.seats.end_hold();
            self.handle_departure();
        }
        if self.snapshots.poll_paced(now) {
            self.send_snapshot();
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let others = [
            self.silent.next_deadline(),
            self.players.next_deadline(),
            self.channel.next_deadline(),
            self.seats.held_until(),
            self.snapshots.next_deadline(),
        ];
        let seats = self.seats.iter().flat_map(|seat| [seat.deadline(), seat.visibility.next_deadline()]);
        earliest(seats.chain(others))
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

    /// Gives the outputs, and the connections whose seats a kick has ended.
    pub fn take_outputs(&mut self) -> (VecDeque<Output>, Vec<ConnId>) {
        (std::mem::take(&mut self.outputs), std::mem::take(&mut self.unseated))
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
    pub fn handle_rival(&mut self, now: Time, rival: &Probe, is_lively: impl Fn(ConnId) -> bool) -> bool {
        self.claim.handle_rival_answer(now);
        let Some(claim) =
            rival.claim.as_ref().filter(|_| self.host.migrates && rival.role() == HostRole::Hosting)
        else {
            return false;
        };
        self.adopt(&claim.moderation);
        // A rival that probes us reads our kicks within a second. Our pilots may have no seats there to bring them.
        let is_unread = self.claim.is_reachable() && self.moderation.has_news_for(claim);
        // A guest who has pulled their cable and kicked us doesn't probe us, which makes us look unreachable.
        let is_lone_kicker = claim.pilots <= 1
            && rival.rank.unwrap_or_default().epoch > self.rank.epoch
            && has_kicked_any(claim, &self.seats, &self.channel);
        reason_to_yield(&self.probe_answer(is_lively), self.claim.is_reachable(), rival)
            .filter(|_| !is_unread && !is_lone_kicker)
            .inspect(|reason| debug!(zone = self.code, reason, "yielding to another host"))
            .is_some()
    }

    pub fn probe_answer(&self, is_lively: impl Fn(ConnId) -> bool) -> Probe {
        let pilots = self.claim.counted_pilots(self.seats.connections().filter(|id| is_lively(*id)).count());
        let kept = self.seats.get(&self.host_id).and_then(|seat| seat.kept.as_ref());
        let place = (self.host.port, kept.map_or("", |kept| &kept.transport_address));
        host_probe(&self.key, self.rank, self.moderation.claim(pilots as u32), place)
    }

    /// `None` if no seat is kept, so that nobody could come back.
    pub fn stored(&self, next_id: u32) -> Option<StoredZone> {
        Some(StoredZone {
            snapshot: ZoneSnapshot {
                next_id,
                addon_access: Some(self.access.describe()),
                ..self.snapshot()?
            },
            parameters: self.parameters.clone(),
            clock_origin: self.last_state.clock_origin,
            queue: self.last_state.queue.clone(),
            tables: self.channel.tables(),
            players: self.players.stored().clone(),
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
            members: self
                .seats
                .iter()
                .map(|seat| seat.info(self.players.stored().ids.get(&seat.peer.id).cloned()))
                .collect(),
            is_invited_only: self.access.is_invited_only(),
            needs_password: self.access.needs_password(),
        }
    }

    /// Tells a pilot who has just got a seat about the zone, and the zone about them.
    fn introduce(&mut self, now: Time, arrival: &Arrival, peer: &Peer) {
        self.hold_hidden_lead(now);
        let (id, has_new_leader) = (arrival.connection, self.elect_leader());
        if peer.id != self.host_id {
            self.claim.handle_guest();
        }
        let tables = arrival.stream_secret.map(|secret| self.channel.introduce(peer, secret));
        self.outputs
            .extend(tables.into_iter().flatten().map(|it| Output::send([id], Message::AddonChannel(it))));
        if arrival.pilot.features.has(Feature::Invitations) {
            self.outputs.push_back(self.access.introduce(
                id,
                arrival.pilot.has_socket,
                &self.seats,
                &self.host_id,
            ));
        }
        let joined = v1::ZoneJoined {
            code: self.code.to_string(),
            peers: self.seats.iter().map(|seat| seat.peer.clone()).collect(),
            leader_id: self.seats.leader_id().to_owned(),
            last_state: Some(self.last_state.at(self.host.unix_origin + now)),
            ..Default::default()
        };
        self.outputs.push_back(arrival.answer(joined, &self.parameters));
        if has_new_leader {
            self.announce_leader(Some(id));
        }
        self.send_snapshot();
    }

    /// Applies the kicks and locks that absent leaders have made in another copy of the zone.
    fn adopt(&mut self, offered: &[AddonModeration]) {
        for record in self.moderation.news_in(offered) {
            let is_meant = |seat: &&Seat| is_kick(&record) && mark_of(seat, &self.channel) == record.mark;
            match self.seats.iter().find(is_meant) {
                Some(seat) => {
                    let kick = AddonKick { id: seat.peer.id.clone(), ..AddonKick::default() };
                    let request = KickRequest { kick, leader_id: String::new(), leaders: record.leaders };
                    self.request_kick(request);
                }
                None => {
                    if is_kick(&record) {
                        self.access.handle_kick(&self.host.seed);
                    } else {
                        self.channel.set_locked(record.action() == AddonModerationAction::Lock);
                    }
                    self.moderation.add(record);
                    self.send_snapshot();
                }
            }
        }
    }

    /// The lock itself is a setting in the zone's table, which doesn't pass from one copy to another.
    fn record_lock_change(&mut self) {
        let is_locked = self.channel.settings().is_locked;
        if is_locked != self.moderation.is_locked() {
            let moment = format!("{:?} {}", self.rank, self.host.server_source);
            self.moderation.add_lock_change(is_locked, self.leader_join_order(), &moment);
            self.send_snapshot();
        }
    }

    fn request_kick(&mut self, request: KickRequest) {
        match self.seats.get(&request.kick.id).and_then(|_| self.protection.check(request)) {
            Some((request, false)) if !self.players.is_reserved() => {
                self.kick(&request.kick, request.leaders)
            }
            Some((request, _)) => self.channel.refuse_kick(&request.leader_id, &request.kick.id),
            None => {}
        }
    }

    pub fn kick(&mut self, AddonKick { id, reason }: &AddonKick, leaders: Vec<u32>) {
        let Some(seat) = self.seats.get(id) else { return };
        let (connection, is_member) = (seat.connection(), self.channel.has_member(id));
        self.moderation.add(kick_record(mark_of(seat, &self.channel), leaders));
        self.access.handle_kick(&self.host.seed);
        self.is_host_kicked |= *id == self.host_id;
        self.remove_seat(id, "the leader has kicked the pilot");
        if let Some(id) = connection {
            self.unseated.push(id);
            self.outputs.push_back(Output::Refuse { id, request_id: 0, refusal: Refusal::kicked(reason) });
            // Any other client would go on as if it were in the zone.
            self.outputs.extend((!is_member).then_some(Output::Close(id, close::POLICY)));
        }
    }

    fn leader_join_order(&self) -> u32 {
        self.seats.leader().map_or(0, |leader| leader.peer.join_order)
    }

    /// Returns whether the lead has moved.
    fn elect_leader(&mut self) -> bool {
        if self.host.migrates {
            self.moderation.review_lead(&self.seats);
        }
        let reason =
            if self.seats.leader().is_some() { "the leader is away" } else { "the leader has no seat" };
        let has_moved = self.seats.elect_leader();
        if has_moved && !self.seats.is_empty() {
            debug!(zone = self.code, leader = self.seats.leader_id(), reason, "moving the lead");
        }
        has_moved
    }

    fn hold_hidden_lead(&mut self, now: Time) {
        self.seats.hold_hidden_lead(now);
        self.outputs.extend(self.seats.held_until().map(Output::WakeAt));
    }

    /// A restarted game has lost the world that it served. So the lead moves, as if its crash had been noticed.
    fn end_crashed_play(&mut self, now: Time, id: &str) {
        let is_leader = self.seats.leader_id() == id;
        if let Some(seat) = self.seats.get_mut(id)
            && seat.play_timeout_s.take().is_some()
            && is_leader
        {
            seat.presence = Presence::Away { expires: now };
            self.handle_departure();
        }
    }

    fn mark_away(&mut self, id: &str, expires: Time, reason: &str) {
        let Some(seat) = self.seats.get_mut(id) else { return };
        debug!(zone = self.code, id, reason, "keeping an empty seat");
        let (peer, connection) = (seat.peer.clone(), seat.connection());
        seat.presence = Presence::Away { expires };
        self.outputs.push_back(Output::WakeAt(expires));
        self.outputs.extend(self.seats.held_until().map(Output::WakeAt));
        self.report(peer, SeatChange::Away, connection);
        self.handle_departure();
    }

    fn remove_seat(&mut self, id: &str, reason: &str) {
        self.deliver(false);
        let Some(seat) = self.seats.remove(id) else { return };
        debug!(zone = self.code, id, reason, "freeing a seat");
        if self.host.migrates && self.seats.leader_id() == id && seat.connection().is_some() {
            self.moderation.handle_leader_left(seat.peer.join_order);
        }
        self.channel.remove(id);
        self.players.remove(id);
        self.broadcast(Message::PeerLeft(v1::PeerLeft { id: id.to_owned() }), None);
        self.report(seat.peer.clone(), SeatChange::Left, seat.connection());
        if seat.kept.is_some() {
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
        self.handle_departure();
    }

    fn handle_departure(&mut self) {
        if self.elect_leader() {
            self.announce_leader(None);
        }
        self.send_snapshot();
    }

    fn announce_leader(&mut self, except: Option<ConnId>) {
        let leader_id = self.seats.leader_id().to_owned();
        self.broadcast(Message::LeaderChanged(v1::LeaderChanged { leader_id }), except);
    }

    fn broadcast(&mut self, message: Message, except: Option<ConnId>) {
        let output = Output::send(self.seats.connections().filter(|id| Some(*id) != except), message);
        self.outputs.push_back(output);
    }

    fn send_snapshot(&mut self) {
        self.outputs.extend(self.access.changes(&self.seats, &self.host_id));
        self.outputs.extend(self.snapshots.for_other_seats(&self.seats, &self.channel));
        if let Some(snapshot) = self.snapshot() {
            self.outputs.extend(for_kept_seats(&snapshot, &self.seats));
            self.outputs.push_back(Output::Event(RelayEvent::StoredChanged));
        }
    }

    fn pace_snapshot(&mut self, now: Time) {
        self.snapshots.owe_paced();
        if self.snapshots.poll_paced(now) {
            self.send_snapshot();
        }
        self.outputs.extend(self.snapshots.next_deadline().map(Output::WakeAt));
    }

    fn host_standby(&self) -> Option<&Standby> {
        self.seats.get(&self.host_id)?.standby()
    }

    /// `None` if no seat is kept or reserved.
    fn snapshot(&self) -> Option<ZoneSnapshot> {
        (self.players.is_reserved() || self.seats.iter().any(|seat| seat.kept.is_some())).then(|| {
            ZoneSnapshot {
                zone_key: self.key.clone(),
                code: self.code.to_string(),
                game_version: self.game_version.clone(),
                seats: self
                    .seats
                    .iter()
                    .map(|seat| seat.describe(self.host.unix_origin, self.host_standby()))
                    .collect(),
                leader_id: self.seats.leader_id().to_owned(),
                next_join_order: self.seats.next_join_order(),
                next_id: self.host.next_id,
                rank: Some(self.rank),
                host_id: self.host_id.clone(),
                migrates: self.host.migrates,
                survives_restart: self.host.survives_restart,
                addon_orphans: self.channel.orphans(),
                addon_needs_no_code: self.needs_no_code,
                addon_access: self.host.migrates.then(|| self.access.describe()),
                addon_lead_held_until: self.seats.held_until().map(|until| self.host.unix_origin + until),
                ..self.moderation.describe()
            }
        })
    }

    fn report(&mut self, peer: Peer, change: SeatChange, connection: Option<ConnId>) {
        self.address = self.seats.iter().find_map(|seat| seat.address).or(self.address);
        self.outputs.extend(self.news(self.members()));
        self.outputs.push_back(Output::Seat { code: self.code.to_string(), peer, change, connection });
    }

    /// The highest join order so far.
    fn audience(&self) -> u32 {
        self.seats.next_join_order().saturating_sub(1)
    }
}
