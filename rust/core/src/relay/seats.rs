//! The life of a seat: taken, kept, empty for a while, resumed, and given up.

use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::v1::{self, KeepSeat, Peer, Resume, ZoneSnapshot, ZoneState};
use deltaplan_protocol::{FrameError, Msg, Text, close};
use serde::Serialize;

use super::zone::{Code, Kept, Presence, Seat, Zone};
use super::{ConnId, Parameters, Refusal, Relay, RelayEvent, SeatChange};
use crate::backlog::Class;
use crate::standing::{MAX_GRACE_S, token_hash};
use crate::{Time, earliest};

impl Relay {
    pub(super) fn seat_newcomer(&mut self, now: Time, id: ConnId, code: Code) {
        let (pilot_id, name) = (self.pilot(id).id.clone(), self.pilot(id).name.clone());
        let joined_at = self.unix_origin + now;
        let zone = self.zone_mut(code);
        let peer = Peer { id: pilot_id, name, join_order: zone.next_join_order };
        zone.next_join_order = zone.next_join_order.saturating_add(1);
        self.broadcast(now, code, Msg::PeerJoined(v1::PeerJoined { peer: Some(peer.clone()) }), None);
        let seat = Seat { peer: peer.clone(), joined_at, presence: Presence::Connected(id), kept: None };
        self.zone_mut(code).seats.push(seat);
        self.enter(now, id, code);
        self.report(code, peer, SeatChange::Joined, Some(id));
    }

    pub(super) fn keep_seat(&mut self, now: Time, id: ConnId, keep: KeepSeat) -> Result<(), Refusal> {
        let KeepSeat { token_sha256, grace_s, standby_port } = keep;
        // A leave or a refused join may have overtaken the request.
        let Some(code) = self.connections[id].zone else { return Ok(()) };
        let zone = &self.zones[&code];
        let index = zone.position(id);
        if token_sha256.len() != 64 || !token_sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Refusal::bad_message("keepSeat.tokenSha256 must be 64 hex digits"));
        }
        if zone.seats[index].kept.is_some() || zone.seats.iter().any(|seat| seat.has_token(&token_sha256)) {
            return Err(Refusal::bad_message("a seat has one token, and a token one seat"));
        }
        let port = u16::try_from(standby_port).ok().filter(|port| *port != 0);
        let standby = port.and_then(|port| self.standby_address(id, port));
        let is_host =
            standby.is_some_and(|address| address.ip().is_loopback() && address.port() == self.port);
        let zone = self.zone_mut(code);
        zone.seats[index].kept =
            Some(Kept { token_sha256, grace_s: grace_s.clamp(0.0, MAX_GRACE_S), standby });
        if is_host {
            zone.host_id = zone.seats[index].peer.id.clone();
        }
        self.connections[id].keeps_seat = true;
        self.watch(id);
        self.roster_changed(now, code);
        Ok(())
    }

    /// Only the address that a pilot really came from, so that nobody can point others elsewhere.
    fn standby_address(&self, id: ConnId, port: u16) -> Option<SocketAddr> {
        match self.connections[id].origin.ip().filter(|_| self.config.migrates)? {
            // It means nothing without an interface, and that differs on each machine.
            IpAddr::V6(ip) if ip.is_unicast_link_local() => None,
            ip => Some(SocketAddr::new(ip, port)),
        }
    }

    /// Changes nothing, so that a wrong token can't disturb the seat's owner.
    pub(super) fn find_seat(&self, resume: &Resume, game_version: &str) -> Option<(Code, usize)> {
        let zone = self.zone_by_key(&resume.zone_key).filter(|zone| zone.game_version == game_version)?;
        let hash = token_hash(&resume.token);
        Some((zone.code, zone.seats.iter().position(|seat| seat.has_token(&hash))?))
    }

    pub(super) fn resume(&mut self, now: Time, id: ConnId, code: Code, index: usize) {
        let standby = self.zones[&code].seats[index].kept.as_ref().and_then(|kept| kept.standby);
        let standby = standby.and_then(|old| self.standby_address(id, old.port()));
        let seat = &mut self.zone_mut(code).seats[index];
        let (peer, half_open) = (seat.peer.clone(), seat.connection());
        seat.presence = Presence::Connected(id);
        if let Some(kept) = &mut seat.kept {
            kept.standby = standby;
        }
        if let Some(old) = half_open {
            self.connections[old].zone = None;
            self.close(now, old, close::REPLACED);
        }
        self.connections[id].keeps_seat = true;
        self.enter(now, id, code);
        self.report(code, peer, SeatChange::Returned, Some(id));
    }

    /// Tells a pilot who has just got a seat about the zone, and the zone about them.
    fn enter(&mut self, now: Time, id: ConnId, code: Code) {
        self.connections[id].zone = Some(code);
        let zone = self.zone_mut(code);
        let new_leader = zone.elect_leader();
        if zone.seats[zone.position(id)].peer.id != zone.host_id {
            zone.claim.handle_guest();
        }
        let zone = &self.zones[&code];
        let clock = (self.unix_origin + now - zone.clock_origin).max(0.0);
        let last_state = ZoneState { clock, queue: zone.queue.clone(), ..Default::default() };
        let mut joined = v1::ZoneJoined {
            code: code.to_string(),
            zone: None,
            peers: zone.seats.iter().map(|seat| seat.peer.clone()).collect(),
            leader_id: zone.leader_id.clone(),
            last_state: self.pilot(id).keepalive.then_some(last_state),
        };
        let text = encode_joined(&joined, &zone.parameters).or_else(|_| {
            joined.last_state = None;
            encode_joined(&joined, &zone.parameters)
        });
        match text {
            Ok(text) => self.connections.send(now, id, text, Class::Control),
            // Only a zone restored from a hand-made snapshot can be this large.
            Err(error) => self.refuse(now, id, Refusal::bad_message(error)),
        }
        if new_leader {
            self.announce_leader(now, code, Some(id));
        }
        self.roster_changed(now, code);
    }

    /// The pilot leaves on purpose.
    pub(super) fn leave(&mut self, now: Time, id: ConnId) {
        let connection = &mut self.connections[id];
        connection.keeps_seat = false;
        if let Some(code) = connection.zone.take() {
            self.remove_seat(now, code, self.zones[&code].position(id));
        }
    }

    /// Frees the seats of the pilots whose game runs this relay, so that no successor waits for them.
    pub(super) fn dismiss_hosts(&mut self, now: Time) {
        let hosts = self.zones.values().filter_map(|zone| zone.seat(&zone.host_id)?.connection());
        for id in hosts.collect::<Vec<_>>() {
            self.leave(now, id);
        }
    }

    /// The pilot's connection has ended.
    pub(super) fn lose_pilot(&mut self, now: Time, id: ConnId) {
        let Some(code) = self.connections[id].zone.take() else { return };
        let index = self.zones[&code].position(id);
        match &self.zones[&code].seats[index].kept {
            Some(kept) if kept.grace_s > 0.0 => self.mark_away(now, code, index, now + kept.grace_s),
            _ => self.remove_seat(now, code, index),
        }
    }

    pub(super) fn expire_seats(&mut self, now: Time) {
        let is_due = |seat: &Seat| seat.deadline().is_some_and(|deadline| deadline <= now);
        let codes: Vec<Code> = self.zones.keys().copied().collect();
        for code in codes {
            while let Some(index) = self.zones.get(&code).and_then(|zone| zone.seats.iter().position(is_due))
            {
                match self.zones[&code].seats[index].presence {
                    Presence::Expected { expires, .. } => self.mark_away(now, code, index, expires),
                    _ => self.remove_seat(now, code, index),
                }
            }
        }
    }

    fn mark_away(&mut self, now: Time, code: Code, index: usize, expires: Time) {
        let seat = &mut self.zone_mut(code).seats[index];
        let (peer, connection) = (seat.peer.clone(), seat.connection());
        seat.presence = Presence::Away { expires };
        self.next_sweep = earliest([self.next_sweep, Some(expires)]);
        self.report(code, peer, SeatChange::Away, connection);
        self.after_departure(now, code);
    }

    fn remove_seat(&mut self, now: Time, code: Code, index: usize) {
        let seat = self.zone_mut(code).seats.remove(index);
        self.broadcast(now, code, Msg::PeerLeft(v1::PeerLeft { id: seat.peer.id.clone() }), None);
        self.report(code, seat.peer.clone(), SeatChange::Left, seat.connection());
        if seat.kept.is_some() {
            self.events.push_back(RelayEvent::StoredChanged);
        }
        if self.zones[&code].seats.is_empty() {
            self.abandon_zone(now, code, close::NORMAL);
        } else {
            self.after_departure(now, code);
        }
    }

    fn after_departure(&mut self, now: Time, code: Code) {
        if self.zone_mut(code).elect_leader() {
            self.announce_leader(now, code, None);
        }
        self.roster_changed(now, code);
    }

    /// Drops a zone without a `peerLeft`: its pilots may meet again on another server.
    pub(super) fn abandon_zone(&mut self, now: Time, code: Code, close_code: u16) {
        let Some(zone) = self.zones.remove(&code) else { return };
        for id in zone.seats.iter().filter_map(Seat::connection) {
            self.connections[id].zone = None;
            self.close(now, id, close_code);
        }
        self.events.push_back(RelayEvent::ZoneClosed { code: code.to_string() });
    }

    fn announce_leader(&mut self, now: Time, code: Code, except: Option<ConnId>) {
        let zone = &self.zones[&code];
        let changed = v1::LeaderChanged { leader_id: zone.leader_id.clone() };
        self.broadcast(now, code, Msg::LeaderChanged(changed), except);
    }

    fn broadcast(&mut self, now: Time, code: Code, msg: Msg, except: Option<ConnId>) {
        let (class, text) = (Class::of_msg(&msg), Text::from(msg));
        for id in self.zones[&code].seats.iter().filter_map(Seat::connection).filter(|id| Some(*id) != except)
        {
            self.connections.send(now, id, text.clone(), class);
        }
    }

    fn roster_changed(&mut self, now: Time, code: Code) {
        let zone = &self.zones[&code];
        if zone.seats.iter().all(|seat| seat.kept.is_none()) {
            return;
        }
        let text = Text::from(Msg::ZoneSnapshot(self.snapshot(zone)));
        for id in zone.seats.iter().filter(|seat| seat.kept.is_some()).filter_map(Seat::connection) {
            self.connections.send(now, id, text.clone(), Class::latest("zoneSnapshot"));
        }
        self.events.push_back(RelayEvent::StoredChanged);
    }

    pub(super) fn snapshot(&self, zone: &Zone) -> ZoneSnapshot {
        ZoneSnapshot {
            zone_key: zone.key.clone(),
            code: zone.code.to_string(),
            game_version: zone.game_version.clone(),
            seats: zone.seats.iter().map(|seat| seat.describe(self.unix_origin)).collect(),
            leader_id: zone.leader_id.clone(),
            next_join_order: zone.next_join_order,
            next_id: self.next_id,
            rank: Some(zone.rank),
            host_id: zone.host_id.clone(),
            migrates: self.config.migrates,
            survives_restart: self.config.survives_restart,
        }
    }

    fn report(&mut self, code: Code, peer: Peer, change: SeatChange, connection: Option<ConnId>) {
        let address = connection.and_then(|id| self.connections[id].origin.ip());
        self.events.push_back(RelayEvent::Seat { code: code.to_string(), peer, change, address });
    }

    pub(super) fn zone_by_key(&self, key: &str) -> Option<&Zone> {
        self.zones.values().find(|zone| zone.key == key)
    }

    fn zone_mut(&mut self, code: Code) -> &mut Zone {
        self.zones.get_mut(&code).expect("a zone stays open while it has a seat")
    }
}

/// `zoneJoined` with the zone's parameters, of which the generated type would lose the game's own.
fn encode_joined(joined: &v1::ZoneJoined, zone: &Parameters) -> Result<Text, FrameError> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    enum Envelope<'a> {
        ZoneJoined {
            #[serde(flatten)]
            joined: &'a v1::ZoneJoined,
            zone: &'a Parameters,
        },
    }
    Text::within_limit(serde_json::to_vec(&Envelope::ZoneJoined { joined, zone })?)
}
