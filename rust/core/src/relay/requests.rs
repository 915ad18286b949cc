//! The relay's answer to each message of a client's.

use deltaplan_protocol::v1::{self, ErrorCode, Hello, HostRank, ZoneState};
use deltaplan_protocol::{
    Contract, Frame, MAX_MEMBERS, Msg, NAME_MAX_LEN, Object, PlainState, Text, close, cut,
};
use rand::RngExt;
use serde_json::Value;

use super::claim::Claim;
use super::connection::{JOINS_PER_S, Pilot};
use super::zone::{Code, Seat, Zone};
use super::{ConnId, Limit, Parameters, Refusal, Relay, RelayEvent};
use crate::Time;
use crate::address::parse_code;
use crate::backlog::Class;
use crate::standing::secret;

pub(super) const CODES: std::ops::RangeInclusive<Code> = 1000..=9999;
/// A zone's parameters must leave room in `zoneJoined` for 16 names with every letter escaped.
const MAX_ZONE_BYTES: usize = 62_000;
/// Code points of a game version, which every snapshot and status repeats.
const MAX_VERSION_LEN: usize = 128;
/// Bytes of ids in the longest queue that is remembered for a later leader.
const MAX_QUEUE_BYTES: usize = 1024;

type Answer = Result<(), Refusal>;

impl Relay {
    pub(super) fn dispatch(&mut self, now: Time, id: ConnId, text: &str) {
        let contract = Contract::built_in();
        let answer = match self.connections[id].zone.zip(contract.read_plain_state(text)) {
            Some((code, state)) => self.relay_plain_state(now, id, code, &state),
            None => match contract.read(text) {
                Ok(Some(frame)) => self.answer(now, id, frame),
                Ok(None) => Ok(()),
                Err(error) => Err(Refusal::bad_message(error)),
            },
        };
        if let Err(refusal) = answer {
            self.refuse(now, id, refusal);
        }
    }

    fn answer(&mut self, now: Time, id: ConnId, mut frame: Frame) -> Answer {
        let greeted = self.connections[id].pilot.is_some();
        // Relaying it needs no generated type.
        if greeted && frame.kind == "pilotState" {
            return self.relay_state(now, id, frame).map(drop);
        }
        match frame.msg() {
            Some(Msg::Hello(hello)) if !greeted => return self.hello(now, id, hello),
            Some(Msg::Probe(probe)) if !greeted => self.answer_probe(now, id, probe),
            _ if !greeted => return Err(Refusal::bad_message(format!("{} came before hello", frame.kind))),
            Some(Msg::Hello(_)) => return Err(Refusal::bad_message("hello came twice")),
            Some(Msg::CreateZone(_)) => {
                let parameters = match frame.body.remove("zone") {
                    Some(Value::Object(parameters)) => parameters,
                    _ => Object::new(),
                };
                return self.create_zone(now, id, Parameters::from(&parameters));
            }
            Some(Msg::JoinZone(join)) => return self.join_zone(now, id, join.code.trim()),
            Some(Msg::LeaveZone(_)) => self.leave(now, id),
            Some(Msg::KeepSeat(keep)) => return self.keep_seat(now, id, keep),
            Some(Msg::Ping(ping)) => {
                let pong = v1::Pong { client_time: ping.client_time, server_time: self.unix_origin + now };
                self.send(now, id, Msg::Pong(pong));
            }
            Some(Msg::ZoneState(state)) => {
                if let Some(code) = self.relay_state(now, id, frame)? {
                    self.remember_state(now, code, state);
                }
            }
            _ => return Err(Refusal::bad_message(format!("a client doesn't send {}", frame.kind))),
        }
        Ok(())
    }

    fn hello(&mut self, now: Time, id: ConnId, hello: Hello) -> Answer {
        let Hello { game_version, name, keepalive, resume } = hello;
        let pinned = &self.config.game_version;
        if cut(&game_version, MAX_VERSION_LEN) != game_version {
            return Err(Refusal::bad_message(format!("gameVersion is over {MAX_VERSION_LEN} characters")));
        }
        if !pinned.is_empty() && *pinned != game_version {
            let text = format!("the server wants game version {pinned:?}, not {game_version:?}");
            return Err(Refusal::new(ErrorCode::VersionMismatch, text));
        }
        if self.is_hosted_elsewhere(resume.as_ref()) {
            self.close(now, id, close::TRY_LATER);
            return Ok(());
        }
        let seat = resume.and_then(|resume| self.find_seat(&resume, &game_version));
        let your_id = match seat {
            Some((code, index)) => self.zones[&code].seats[index].peer.id.clone(),
            None => {
                let number = self.next_id;
                self.next_id = number.checked_add(1).unwrap_or(1);
                number.to_string()
            }
        };
        let name = cut(&name, NAME_MAX_LEN).to_owned();
        self.connections[id].pilot = Some(Pilot { id: your_id.clone(), name, game_version, keepalive });
        let server_version = self.config.server_version.clone();
        self.send(now, id, Msg::Welcome(v1::Welcome { your_id, server_version, resumed: seat.is_some() }));
        if let Some((code, index)) = seat {
            self.resume(now, id, code, index);
        }
        self.watch(id);
        Ok(())
    }

    fn create_zone(&mut self, now: Time, id: ConnId, parameters: Parameters) -> Answer {
        self.expect_outside(id)?;
        if self.draining || self.standby {
            return Err(Refusal::new(ErrorCode::ServerDraining, "the server opens no new zones"));
        }
        let size = parameters.size();
        if size > MAX_ZONE_BYTES {
            return Err(Refusal::bad_message(format!("the zone takes {size} bytes, over {MAX_ZONE_BYTES}")));
        }
        let limits = &self.config.limits;
        let creator = limits.address_key(self.connections[id].origin.counted_as());
        let created = || self.zones.values().filter(|zone| zone.creator == creator).count();
        if creator.is_some() && created() >= limits.zones_per_address {
            return Err(Refusal::limit(limits, Limit::ZonesPerAddress));
        }
        let code =
            self.free_code().ok_or_else(|| Refusal::new(ErrorCode::ZoneFull, "every code is in use"))?;
        let zone = Zone {
            code,
            key: secret(&mut self.rng),
            parameters,
            game_version: self.pilot(id).game_version.clone(),
            creator,
            created_at: self.unix_origin + now,
            seats: Vec::new(),
            leader_id: self.pilot(id).id.clone(),
            host_id: String::new(),
            next_join_order: 1,
            rank: HostRank::default(),
            claim: Claim::of_creator(),
            clock_origin: self.unix_origin + now,
            queue: Vec::new(),
        };
        self.zones.insert(code, zone);
        self.events.push_back(RelayEvent::ZoneOpened { code: code.to_string() });
        self.send(now, id, Msg::ZoneCreated(v1::ZoneCreated { code: code.to_string() }));
        self.seat_newcomer(now, id, code);
        Ok(())
    }

    fn free_code(&mut self) -> Option<Code> {
        let free = CODES.count() - self.zones.len();
        let choice = (free > 0).then(|| self.rng.random_range(0..free))?;
        // Stepping over the taken codes in order makes every free one equally likely.
        let start = CODES.start() + choice as Code;
        Some(self.zones.keys().fold(start, |code, taken| code + Code::from(*taken <= code)))
    }

    fn join_zone(&mut self, now: Time, id: ConnId, code: &str) -> Answer {
        self.expect_outside(id)?;
        let (limits, ip) = (&self.config.limits, self.connections[id].origin.counted_as());
        if !self.gate.may_join(now, limits, ip) {
            return Err(Refusal::limit(limits, Limit::FailedJoins));
        }
        let Some(zone) = parse_code(code).ok().and_then(|code| self.zones.get(&code.parse().ok()?)) else {
            self.gate.count_failed_join(now, limits, ip);
            return Err(Refusal::new(
                ErrorCode::ZoneNotFound,
                format!("no zone has the code {:?}", cut(code, 20)),
            ));
        };
        let version = &self.pilot(id).game_version;
        if zone.game_version != *version {
            let text = format!("the zone has game version {:?}, not {version:?}", zone.game_version);
            return Err(Refusal::new(ErrorCode::VersionMismatch, text));
        }
        if zone.seats.len() >= MAX_MEMBERS {
            return Err(Refusal::new(ErrorCode::ZoneFull, format!("the zone has {MAX_MEMBERS} pilots")));
        }
        let code = zone.code;
        if !self.connections[id].charge_join(now) {
            let text = format!("too-many-joins: the server allows a connection {JOINS_PER_S} joins a second");
            return Err(Refusal { code: ErrorCode::LimitReached, reason: "too-many-joins", text });
        }
        self.seat_newcomer(now, id, code);
        Ok(())
    }

    /// Returns the zone that got the state, or `None` if it was the leader's alone to send.
    fn relay_state(&mut self, now: Time, id: ConnId, mut frame: Frame) -> Result<Option<Code>, Refusal> {
        let code = self.connections[id].zone;
        let code = code.ok_or_else(|| Refusal::bad_message(format!("{} came outside a zone", frame.kind)))?;
        frame.from_id.clone_from(&self.pilot(id).id);
        let leads = self.zones[&code].leader_id == frame.from_id;
        if (frame.kind == "zoneState" || frame.is_bot_state()) && !leads {
            return Ok(None);
        }
        self.fan_out(now, id, code, frame.encode().map_err(Refusal::bad_message)?, Class::of(&frame));
        Ok(Some(code))
    }

    /// Nearly every frame goes this way.
    fn relay_plain_state(&mut self, now: Time, id: ConnId, code: Code, state: &PlainState) -> Answer {
        let from_id = &self.pilot(id).id;
        if !state.is_bot || self.zones[&code].leader_id == *from_id {
            let class = Class::state(from_id, state.is_bot.then_some(state.pilot_id), state.is_full);
            self.fan_out(now, id, code, state.encode(from_id).map_err(Refusal::bad_message)?, class);
        }
        Ok(())
    }

    fn fan_out(&mut self, now: Time, sender: ConnId, code: Code, text: Text, class: Class) {
        for other in self.zones[&code].seats.iter().filter_map(Seat::connection).filter(|id| *id != sender) {
            self.connections.send(now, other, text.clone(), class);
        }
    }

    fn remember_state(&mut self, now: Time, code: Code, state: ZoneState) {
        let zone = self.zones.get_mut(&code).expect("the state was just relayed there");
        zone.clock_origin = self.unix_origin + now - state.clock.clamp(0.0, crate::MAX_ZONE_TIME_S);
        if zone.queue != state.queue
            && state.queue.iter().map(|id| id.len() + 1).sum::<usize>() <= MAX_QUEUE_BYTES
        {
            zone.queue = state.queue;
            self.events.push_back(RelayEvent::StoredChanged);
        }
    }

    fn expect_outside(&self, id: ConnId) -> Answer {
        match self.connections[id].zone {
            Some(_) => Err(Refusal::bad_message("already in a zone: leave it first")),
            None => Ok(()),
        }
    }

    pub(super) fn pilot(&self, id: ConnId) -> &Pilot {
        self.connections[id].pilot.as_ref().expect("only hello and probe are answered before hello")
    }
}
