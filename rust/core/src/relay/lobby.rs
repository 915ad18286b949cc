//! The relay's answer to each message: who is let in, into which zone, and what is passed on.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::json::{self, Reading};
use deltaplan_protocol::v1::{
    self, AddonChannel, AddonDatagram, AddonEntry, ErrorCode, Hello, JoinZone, KeepSeat, Probe,
};
use deltaplan_protocol::{
    DATAGRAM_LANES, Envelope, Feature, Features, Message, NAME_MAX_LEN, Payload, RawJson, close, cut,
};

use super::arrival::{Arrival, Pilot};
use super::config::RelayConfig;
use super::connections::Responsiveness;
use super::limits::Limit;
use super::listing;
use super::origin::{ConnId, Origin};
use super::output::Output;
use super::refusal::Refusal;
use super::report::RelayEvent;
use super::seat::Kept;
use super::wrong_codes::WrongCodes;
use super::zone::HostedZone;
use super::zones::Zones;
use crate::address::{PlugInAddress, parse_code};
use crate::bucket::Bucket;
use crate::reliable::{check_scatter, share_of, stream_of};
use crate::seat_token::{MAX_GRACE_S, token_hash};
use crate::time::Time;

/// A zone's parameters must leave room in `zoneJoined` for 16 names with every letter escaped.
const MAX_ZONE_BYTES: usize = 62_000;
/// Code points of a game version, which every snapshot and status repeats.
const MAX_VERSION_LEN: usize = 128;
/// Each join is told to a whole zone, and each list looks at every zone. So one connection gets this many of them
/// a second, after a first burst.
const JOINS_PER_S: f64 = 5.0;
const JOIN_BURST: f64 = 200.0;

type Answer = Result<(), Refusal>;

/// A message's sender, and the relay as it is when the message arrives.
pub(super) struct Request<'a> {
    pub now: Time,
    pub id: ConnId,
    pub origin: Origin,
    pub config: &'a RelayConfig,
    pub zones: &'a mut Zones,
    /// Whether a connection's peer is surely still there.
    pub is_lively: &'a dyn Fn(ConnId) -> bool,
}

struct Visitor {
    pilot: Pilot,
    joins: Bucket,
}

impl Visitor {
    fn count_join(&mut self, now: Time) -> Answer {
        if !self.joins.try_spend(now, JOINS_PER_S, JOIN_BURST, 1.0) {
            let text = format!("too-many-joins: the server allows a connection {JOINS_PER_S} joins a second");
            return Err(Refusal { code: ErrorCode::LimitReached, reason: "too-many-joins", text });
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Lobby {
    /// The connections that have said `hello`.
    visitors: BTreeMap<ConnId, Visitor>,
    wrong_codes: WrongCodes,
    is_draining: bool,
    /// Only a takeover may open a zone here.
    is_standby: bool,
    outputs: VecDeque<Output>,
}

impl Lobby {
    pub fn drain(&mut self) {
        self.is_draining = true;
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining
    }

    pub fn stand_by(&mut self) {
        self.is_standby = true;
    }

    /// Sends away the pilots who are in no zone. After a takeover, their ids may belong to its seats.
    pub fn dismiss_unseated(&mut self, zones: &Zones) {
        let unseated = self.visitors.keys().filter(|id| zones.of(**id).is_none());
        self.outputs.extend(unseated.map(|id| Output::Close(*id, close::TRY_LATER)));
    }

    pub fn handle_disconnect(&mut self, id: ConnId) {
        self.visitors.remove(&id);
    }

    pub fn handle_message(&mut self, mut request: Request, reading: Reading) {
        let Reading { request_id, envelope, canonical_state } = reading;
        let answer = match envelope {
            Ok(Some(envelope)) => self.answer(&mut request, envelope, canonical_state),
            // Whoever numbers a request waits for its answer. Other unknown messages are ignored.
            Ok(None) if request_id != 0 => {
                let text = format!(
                    "version {} of the server doesn't know that request",
                    request.config.server_version
                );
                Err(Refusal::new(ErrorCode::UnsupportedRequest, text))
            }
            Ok(None) => Ok(()),
            Err(error) => Err(Refusal::bad_message(error)),
        };
        self.outputs.extend(answer.err().map(|refusal| Output::Refuse {
            id: request.id,
            request_id,
            refusal,
        }));
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    fn answer(&mut self, request: &mut Request, envelope: Envelope, canonical_state: Option<&str>) -> Answer {
        let (id, has_greeted) = (request.id, self.visitors.contains_key(&request.id));
        if let Some(Visitor { pilot, .. }) = self.visitors.get(&id)
            && let Message::AddonChannel(message) = envelope.message
        {
            return pass_to_channel(request, pilot, message);
        }
        match &envelope.message {
            Message::Hello(hello) if !has_greeted => {
                return self.hello(request, hello.clone(), envelope.request_id);
            }
            Message::Probe(probe) if !has_greeted => self.probe(request, probe.clone()),
            other if !has_greeted => {
                return Err(Refusal::bad_message(format!("{} came before hello", other.kind())));
            }
            Message::Hello(_) => return Err(Refusal::bad_message("hello came twice")),
            Message::PilotState(_) | Message::ZoneState(_) => {
                return self.forward(request, envelope, canonical_state);
            }
            Message::AddonDatagram(datagram) => return self.scatter(request, datagram),
            Message::CreateZone(create) => {
                let entry = create.addon_entry.as_ref();
                return self.create_zone(request, envelope.parameters(), entry, envelope.request_id);
            }
            Message::JoinZone(join) => return self.join_zone(request, join, envelope.request_id),
            Message::AddonListZones(_) => {
                let visitor = self.visitors.get_mut(&id).expect("hello has come");
                visitor.count_join(request.now)?;
                let list =
                    Message::AddonZoneList(listing::list(request.zones.iter(), &visitor.pilot.game_version));
                self.outputs.push_back(Output::send(
                    [id],
                    Envelope { request_id: envelope.request_id, ..list.into() },
                ));
            }
            Message::KeepSeat(keep) => return self.keep_seat(request, keep.clone()),
            Message::LeaveZone(_) => {
                self.outputs
                    .push_back(Output::SetResponsiveness(id, responsiveness(&self.visitors[&id].pilot)));
                request.zones.leave(id);
            }
            Message::Ping(ping) => {
                let pong = v1::Pong {
                    client_time: ping.client_time,
                    server_time: request.zones.unix_time(request.now),
                };
                self.outputs.push_back(Output::send([id], Message::Pong(pong)));
            }
            other => return Err(Refusal::bad_message(format!("a client doesn't send {}", other.kind()))),
        }
        Ok(())
    }

    /// Passes a pilot's or the zone's state on to everyone else in the zone.
    fn forward(
        &mut self,
        request: &mut Request,
        envelope: Envelope,
        canonical_state: Option<&str>,
    ) -> Answer {
        let (id, kind) = (request.id, envelope.message.kind());
        let zone = request
            .zones
            .of(id)
            .ok_or_else(|| Refusal::bad_message(format!("{kind} came outside a zone")))?;
        let envelope = Envelope { from_id: self.visitors[&id].pilot.id.clone(), request_id: 0, ..envelope };
        if !envelope.message.may_come_from(&envelope.from_id, zone.seats().leader_id()) {
            return Ok(());
        }
        let zone_state = match &envelope.message {
            Message::ZoneState(state) if !envelope.is_bare_zone_state() => Some(state.clone()),
            _ => None,
        };
        let text = canonical_state.map(|body| json::forward(&envelope.from_id, body)).transpose();
        let payload = text.and_then(|text| Payload::checked(envelope, text)).map_err(Refusal::bad_message)?;
        let to = zone.seats().connections().filter(|other| *other != id).collect();
        self.outputs.push_back(Output::Send { to, payload: Box::new(payload) });
        if let Some(state) = zone_state {
            let unix_time = request.zones.unix_time(request.now);
            request.zones.change(zone.code(), |zone, _| zone.handle_zone_state(unix_time, state));
        }
        Ok(())
    }

    /// Gives each receiver who is connected their share.
    fn scatter(&mut self, request: &Request, datagram: &AddonDatagram) -> Answer {
        // A kick may have overtaken the message.
        let (Some(zone), Some(scatter)) = (request.zones.of(request.id), &datagram.scatter) else {
            return Ok(());
        };
        check_scatter(scatter).map_err(Refusal::bad_message)?;
        let (from_id, lane) = (&self.visitors[&request.id].pilot.id, datagram.lane % DATAGRAM_LANES);
        for seat in zone.seats().iter().filter(|seat| zone.channel().has_member(&seat.peer.id)) {
            if let Some(to) = seat.connection().filter(|to| *to != request.id)
                && let Some(share) = share_of(scatter, &seat.peer.id)
            {
                let message = Message::AddonDatagram(AddonDatagram { scatter: None, share, lane });
                self.outputs
                    .push_back(Output::send([to], Envelope { from_id: from_id.clone(), ..message.into() }));
            }
        }
        Ok(())
    }

    fn hello(&mut self, request: &mut Request, hello: Hello, request_id: u32) -> Answer {
        let Hello { game_version, name, keepalive, resume, addon_features } = hello;
        let (id, pinned, standby_ip) = (request.id, &request.config.game_version, request.standby_ip());
        let zones = &mut *request.zones;
        if cut(&game_version, MAX_VERSION_LEN) != game_version {
            return Err(Refusal::bad_message(format!("gameVersion is over {MAX_VERSION_LEN} characters")));
        }
        if !pinned.is_empty() && *pinned != game_version {
            let text = format!("the server wants game version {pinned:?}, not {game_version:?}");
            return Err(Refusal::new(ErrorCode::VersionMismatch, text));
        }
        // The sender has come to the wrong place, and should go on looking.
        if (self.is_standby && zones.iter().len() == 0)
            || resume.as_ref().is_some_and(|resume| zones.is_hosted_elsewhere(&resume.zone_key))
        {
            self.outputs.push_back(Output::Close(id, close::TRY_LATER));
            return Ok(());
        }
        let claim = resume.and_then(|resume| {
            let zone = zones.by_key(&resume.zone_key).filter(|zone| zone.game_version() == game_version)?;
            Some((zone, token_hash(&resume.token)))
        });
        if claim.as_ref().is_some_and(|(zone, token)| zone.kicked().has_token(token)) {
            return Err(Refusal::kicked(""));
        }
        // Nothing changes until the token is found, so a wrong one can't disturb anyone.
        let kept_seat = claim
            .and_then(|(zone, token)| Some((zone.code(), zone.seats().with_token(&token)?.peer.id.clone())));
        let (code, pilot_id) = kept_seat.unzip();
        let your_id = pilot_id.unwrap_or_else(|| zones.new_pilot_id());
        // A plug-in transport carries only text.
        let features = Features::shared_with(&addon_features)
            .keep_if(Feature::Binary, request.origin != Origin::PlugIn)
            .keep_if(Feature::Workers, request.config.has_workers);
        let (name, has_channel) = (cut(&name, NAME_MAX_LEN).to_owned(), features.has(Feature::Channel));
        let pilot = Pilot { id: your_id.clone(), name, game_version, keepalive, has_channel };
        let welcome = v1::Welcome {
            your_id,
            server_version: request.config.server_version.clone(),
            resumed: code.is_some(),
            addon_features: features.names(),
        };
        let responsiveness = if code.is_some() { Responsiveness::KeptSeat } else { responsiveness(&pilot) };
        self.outputs.extend([
            Output::send([id], Message::Welcome(welcome)),
            Output::Agree(id, features),
            Output::SetResponsiveness(id, responsiveness),
        ]);
        if let Some(code) = code {
            zones.resume(request.now, code, &arrival(id, &pilot, request_id, None), standby_ip);
        }
        self.visitors.insert(id, Visitor { pilot, joins: Bucket::default() });
        Ok(())
    }

    fn probe(&mut self, request: &mut Request, probe: Probe) {
        let Request { now, id, is_lively, .. } = *request;
        let from = request.origin.ip();
        let answer = request.zones.handle_probe(now, &probe, from, is_lively);
        if answer.is_some() {
            self.outputs.push_back(Output::Event(RelayEvent::Probed { probe, from }));
        }
        self.outputs.extend([
            Output::send([id], Message::Probe(answer.unwrap_or_default())),
            Output::Close(id, close::NORMAL),
        ]);
    }

    fn create_zone(
        &mut self,
        request: &mut Request,
        parameters: RawJson,
        entry: Option<&AddonEntry>,
        request_id: u32,
    ) -> Answer {
        request.expect_outside()?;
        if self.is_draining || self.is_standby {
            return Err(Refusal::new(ErrorCode::ServerDraining, "the server opens no new zones"));
        }
        let size = parameters.size();
        if size > MAX_ZONE_BYTES {
            return Err(Refusal::bad_message(format!("the zone takes {size} bytes, over {MAX_ZONE_BYTES}")));
        }
        let (now, id, limits) = (request.now, request.id, &request.config.limits);
        let creator = limits.address_key(request.origin.counted_as());
        let created = || request.zones.iter().filter(|zone| zone.creator() == creator).count();
        if creator.is_some() && created() >= limits.zones_per_address {
            return Err(Refusal::limit(limits, Limit::ZonesPerAddress));
        }
        let pilot = &self.visitors[&id].pilot;
        let code = request.zones.create(now, parameters, pilot, creator);
        let code = code.ok_or_else(|| Refusal::new(ErrorCode::ZoneFull, "every code is in use"))?;
        self.outputs
            .push_back(Output::send([id], Message::ZoneCreated(v1::ZoneCreated { code: code.to_string() })));
        request.zones.seat_newcomer(now, code, &arrival(id, pilot, request_id, entry));
        Ok(())
    }

    fn join_zone(&mut self, request: &mut Request, join: &JoinZone, request_id: u32) -> Answer {
        request.expect_outside()?;
        let (code, entry) = (join.code.trim(), join.addon_entry.as_ref());
        let (now, limits, ip) = (request.now, &request.config.limits, request.origin.counted_as());
        if !self.wrong_codes.may_join(now, limits, ip) {
            return Err(Refusal::limit(limits, Limit::FailedJoins));
        }
        let Some(zone) = parse_code(code).ok().and_then(|code| request.zones.get(code.parse().ok()?)) else {
            self.wrong_codes.count(now, limits, ip);
            return Err(Refusal::new(
                ErrorCode::ZoneNotFound,
                format!("no zone has the code {:?}", cut(code, 20)),
            ));
        };
        let visitor = self.visitors.get_mut(&request.id).expect("hello has come");
        let pilot = &visitor.pilot;
        if zone.game_version() != pilot.game_version {
            let text =
                format!("the zone has game version {:?}, not {:?}", zone.game_version(), pilot.game_version);
            return Err(Refusal::new(ErrorCode::VersionMismatch, text));
        }
        let (code, old_id) = (zone.code(), admit(zone, pilot, entry.filter(|_| pilot.has_channel))?);
        visitor.count_join(now)?;
        let is_restarted = old_id.is_some();
        if let Some(id) = old_id {
            visitor.pilot.id = id;
        }
        let arrival = Arrival { is_restarted, ..arrival(request.id, &visitor.pilot, request_id, entry) };
        if is_restarted {
            request.zones.resume(now, code, &arrival, None);
        } else {
            request.zones.seat_newcomer(now, code, &arrival);
        }
        Ok(())
    }

    fn keep_seat(&mut self, request: &mut Request, keep: KeepSeat) -> Answer {
        let (KeepSeat { token_sha256, grace_s, standby_port, transport_address }, id) = (keep, request.id);
        // A leave or a refused join may have overtaken the request.
        let Some(zone) = request.zones.of(id) else { return Ok(()) };
        if token_sha256.len() != 64 || !token_sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Refusal::bad_message("keepSeat.tokenSha256 must be 64 hex digits"));
        }
        let port = u16::try_from(standby_port).ok().filter(|port| *port != 0);
        let standby = request.standby_ip().zip(port).map(SocketAddr::from);
        let transport_address = match transport_address.as_str() {
            text if text.is_empty() || !request.config.migrates => String::new(),
            text => {
                PlugInAddress::parse(text)
                    .map_err(|cause| Refusal::bad_message(format!("keepSeat.transportAddress: {cause}")))?
                    .text
            }
        };
        let kept =
            Kept { token_sha256, grace_s: grace_s.clamp(0.0, MAX_GRACE_S), standby, transport_address };
        request
            .zones
            .change(zone.code(), |zone, host| zone.keep_seat(host, &self.visitors[&id].pilot.id, kept))?;
        self.outputs.push_back(Output::SetResponsiveness(id, Responsiveness::KeptSeat));
        Ok(())
    }
}

impl Request<'_> {
    fn expect_outside(&self) -> Answer {
        match self.zones.of(self.id) {
            Some(_) => Err(Refusal::bad_message("already in a zone: leave it first")),
            None => Ok(()),
        }
    }

    /// Where the sender could host. Only the address that it really came from counts, so that nobody can
    /// point others elsewhere.
    fn standby_ip(&self) -> Option<IpAddr> {
        match self.origin.ip().filter(|_| self.config.migrates)? {
            // It means nothing without an interface, and that differs on each machine.
            IpAddr::V6(ip) if ip.is_unicast_link_local() => None,
            ip => Some(ip),
        }
    }
}

fn arrival<'a>(
    connection: ConnId,
    pilot: &'a Pilot,
    request_id: u32,
    entry: Option<&'a AddonEntry>,
) -> Arrival<'a> {
    let stream_secret = entry.filter(|_| pilot.has_channel).map(|entry| entry.stream_secret.as_str());
    Arrival { connection, pilot, request_id, stream_secret, is_restarted: false }
}

/// Decides whether a pilot may join. Returns the id of the seat that their game had before it was restarted.
fn admit(zone: &HostedZone, pilot: &Pilot, entry: Option<&AddonEntry>) -> Result<Option<String>, Refusal> {
    let token = entry.filter(|entry| !entry.token.is_empty()).map(|entry| token_hash(&entry.token));
    let old_seat = token.as_ref().and_then(|token| zone.seats().with_token(token));
    if let Some(seat) = old_seat.filter(|seat| seat.peer.name == pilot.name) {
        return Ok(Some(seat.peer.id.clone()));
    }
    let (settings, kicked) = (zone.channel().settings(), zone.kicked());
    if token.is_some_and(|token| kicked.has_token(&token))
        || entry.map_or_else(
            || kicked.has_name(&pilot.name),
            |it| kicked.has_stream(stream_of(&it.stream_secret)),
        )
    {
        Err(Refusal::kicked(""))
    } else if settings.is_locked {
        Err(Refusal::new(ErrorCode::ZoneLocked, "the zone's leader has locked it"))
    } else if zone.seats().len() >= settings.player_limit {
        Err(Refusal::new(ErrorCode::ZoneFull, format!("the zone takes {} pilots", settings.player_limit)))
    } else {
        Ok(None)
    }
}

fn pass_to_channel(request: &mut Request, pilot: &Pilot, message: AddonChannel) -> Answer {
    // A kick may have overtaken the message.
    let Some(code) = request.zones.of(request.id).map(HostedZone::code) else { return Ok(()) };
    request.zones.handle_channel(code, &pilot.id, message, false).map_err(Refusal::bad_message)
}

/// What to expect of a pilot whose seat isn't kept.
fn responsiveness(pilot: &Pilot) -> Responsiveness {
    if pilot.keepalive { Responsiveness::Keepalive } else { Responsiveness::BetweenFrames }
}
