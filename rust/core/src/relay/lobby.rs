//! The relay's answer to each message: who is let in, and into which zone.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;

use deltaplan_protocol::json::Reading;
use deltaplan_protocol::v1::{self, AddonEntry, ErrorCode, Hello, JoinZone, KeepSeat, Probe};
use deltaplan_protocol::{Envelope, Feature, Features, Message, NAME_MAX_LEN, RawJson, close, cut};

use super::arrival::{Arrival, Pilot};
use super::connections::Responsiveness;
use super::forwarding::{forward, pass_to_channel, scatter};
use super::limits::Limit;
use super::listing;
use super::origin::{ConnId, Origin};
use super::output::Output;
use super::refusal::Refusal;
use super::report::RelayEvent;
use super::request::{Answer, Request};
use super::seat::Kept;
use super::wrong_codes::WrongCodes;
use super::zone::HostedZone;
use super::zones::Zones;
use crate::address::{PlugInAddress, parse_code};
use crate::bucket::Bucket;
use crate::reliable::stream_of;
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
                return forward(
                    request,
                    &self.visitors[&id].pilot,
                    &mut self.outputs,
                    envelope,
                    canonical_state,
                );
            }
            Message::AddonDatagram(datagram) => {
                return scatter(request, &self.visitors[&id].pilot, &mut self.outputs, datagram);
            }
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

/// What to expect of a pilot whose seat isn't kept.
fn responsiveness(pilot: &Pilot) -> Responsiveness {
    if pilot.keepalive { Responsiveness::Keepalive } else { Responsiveness::BetweenFrames }
}
