//! The relay's answer to each message: who is let in, and into which zone.

use std::collections::{BTreeMap, VecDeque};

use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::json::Reading;
use deltaplan_protocol::v1::{self, AddonEntry, ErrorCode, Hello, JoinZone, KeepSeat, Probe};
use deltaplan_protocol::{Envelope, Feature, Features, Message, NAME_MAX_LEN, close, cut};
use deltaplan_zone::address::{PlugInAddress, parse_code};
use deltaplan_zone::play::granted_timeout;
use deltaplan_zone::seat_token::{MAX_GRACE_S, is_64_hex_digits};
use tracing::debug;

use super::access::Verdict;
use super::admission::{
    admit, check_access, check_release, check_reservation, check_rule, is_kicked, old_seat,
};
use super::allowance::Allowance;
use super::arrival::{Arrival, Pilot};
use super::connection::Responsiveness;
use super::directory::{Finding, Question};
use super::forwarding::{forward, forward_datagram, pass_to_channel};
use super::limits::Limit;
use super::listing::{self, ListedZone};
use super::login::{handle_call, handle_login};
use super::origin::{ConnId, Origin};
use super::output::Output;
use super::paths;
use super::refusal::Refusal;
use super::report::RelayEvent;
use super::request::{Answer, Request};
use super::seat::Kept;
use super::zone::HostedZone;
use super::zones::Zones;

/// A zone's parameters must leave room in `zoneJoined` for 16 names with every letter escaped.
const MAX_ZONE_BYTES: usize = 62_000;
/// Code points of a game version, which every snapshot and status repeats.
const MAX_VERSION_LEN: usize = 128;
const HELD_JOIN_RETRY_S: f64 = 0.1;
/// A game's server listens a moment before its zone exists, so joins without a code wait this long for the first.
const FIRST_ZONE_S: f64 = 3.0;

#[derive(Default)]
pub(super) struct Lobby {
    /// The connections that have said `hello`.
    pilots: BTreeMap<ConnId, Pilot>,
    wrong_codes: Allowance,
    creations: Allowance,
    /// The joins that wait for a restored zone's leader, or for the first zone.
    held_joins: BTreeMap<ConnId, Envelope>,
    /// Until when they wait for the first. `None` until a join has waited or a zone has been created.
    first_zone_due: Option<Time>,
    is_draining: bool,
    /// Only a takeover may open a zone here.
    is_standby: bool,
    /// The public zones of the other relays behind this address.
    pub zones_elsewhere: Vec<ListedZone>,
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
        let unseated = self.pilots.keys().filter(|id| zones.of(**id).is_none());
        self.outputs.extend(unseated.map(|id| Output::Close(*id, close::TRY_LATER)));
    }

    pub fn handle_disconnect(&mut self, id: ConnId) {
        if self.pilots.remove(&id).is_some_and(|pilot| pilot.has_called) {
            self.outputs.push_back(Output::Event(RelayEvent::Call { connection: id, call: None }));
        }
        self.held_joins.remove(&id);
    }

    /// How many pilots get that connection's states on a direct path.
    pub fn direct_paths(&self, id: ConnId) -> usize {
        self.pilots.get(&id).map_or(0, |pilot| pilot.direct_ids.len())
    }

    pub fn holds_joins(&self) -> bool {
        !self.held_joins.is_empty()
    }

    /// Gives the joins that have waited, to be handled again.
    pub fn take_held_joins(&mut self) -> BTreeMap<ConnId, Envelope> {
        std::mem::take(&mut self.held_joins)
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
        let (id, request_id) = (request.id, envelope.request_id);
        let Some(pilot) = self.pilots.get_mut(&id) else {
            match envelope.message {
                Message::Hello(hello) => self.hello(request, hello, request_id)?,
                Message::Probe(probe) => self.probe(request, probe),
                other => return Err(Refusal::bad_message(format!("{} came before hello", other.kind()))),
            }
            return Ok(());
        };
        if let Message::CreateZone(_) | Message::JoinZone(_) | Message::LeaveZone(_) = envelope.message {
            self.held_joins.remove(&id);
            pilot.direct_ids.clear();
        }
        let has_paths = pilot.features.has(Feature::Paths);
        match envelope.message {
            Message::Hello(_) => return Err(Refusal::bad_message("hello came twice")),
            Message::PilotState(_) | Message::ZoneState(_) => {
                forward(request, pilot, &mut self.outputs, envelope, canonical_state)?;
            }
            Message::AddonDatagram(datagram) => {
                forward_datagram(request, pilot, &mut self.outputs, &datagram)?
            }
            Message::AddonChannel(message) => pass_to_channel(request, pilot, message)?,
            Message::CreateZone(ref create) => {
                self.create_zone(request, &envelope, create.addon_entry.as_ref())?
            }
            Message::AddonLogin(login) if pilot.features.has(Feature::Players) => {
                handle_login(request, pilot, &login)?
            }
            Message::AddonCall(call) if pilot.features.has(Feature::Players) => {
                self.outputs.push_back(handle_call(request, pilot, call.data)?)
            }
            Message::JoinZone(join) => self.join_zone(request, join, request_id)?,
            Message::AddonListZones(_) => {
                pilot.count_join(request.now)?;
                let list = Message::AddonZoneList(listing::list(
                    request.zones.iter(),
                    &self.zones_elsewhere,
                    &pilot.game_version,
                ));
                self.outputs.push_back(Output::send([id], Envelope { request_id, ..list.into() }));
            }
            Message::AddonSignal(signal) if has_paths => {
                paths::handle_signal(request, pilot, &mut self.outputs, signal)?
            }
            Message::AddonRoutes(routes) if has_paths => paths::handle_routes(request, pilot, routes),
            Message::AddonLinks(_) if has_paths => self.outputs.push_back(paths::list_links(request)),
            Message::KeepSeat(keep) => self.keep_seat(request, keep)?,
            Message::AddonReach(offer) => request.zones.handle_offer(request.now, id, &offer),
            Message::AddonPlay(play) => {
                // A leave or a kick may have overtaken the message.
                if let Some(code) = request.zones.of(id).map(|zone| zone.code) {
                    let (now, timeout_s) = (request.now, granted_timeout(play.timeout_s));
                    request.zones.change(code, |zone| zone.set_play(now, &pilot.id, timeout_s));
                }
            }
            Message::AddonVisibility(message) => {
                if let Some(code) = request.zones.of(id).map(|zone| zone.code) {
                    request
                        .zones
                        .change(code, |zone| zone.change_visibility(request.now, &pilot.id, Some(message)));
                }
            }
            Message::LeaveZone(_) => {
                self.outputs.push_back(Output::SetResponsiveness(id, responsiveness(pilot)));
                request.zones.leave(id);
            }
            Message::Ping(v1::Ping { client_time }) => {
                let pong = v1::Pong { client_time, server_time: request.zones.unix_time(request.now) };
                self.outputs.push_back(Output::send([id], Message::Pong(pong)));
            }
            other => return Err(Refusal::bad_message(format!("a client doesn't send {}", other.kind()))),
        }
        Ok(())
    }

    fn hello(&mut self, request: &mut Request, hello: Hello, request_id: u32) -> Answer {
        let follows_redirects = Features::shared_with(&hello.addon_features).has(Feature::Redirects);
        let key = hello.resume.as_ref().map(|resume| &resume.zone_key);
        if let Some(key) = key.filter(|key| follows_redirects && request.zones.by_key(key).is_none()) {
            let (question, asker) = (Question::Key(key.clone()), || Message::Hello(hello.clone()).into());
            if self.look_elsewhere(request, question, asker, "") {
                return Ok(());
            }
        }
        let Hello { game_version, name, keepalive, resume, addon_features } = hello;
        let (id, pinned, standby_ip) = (request.id, &request.config.game_version, request.standby_ip());
        let zones = &*request.zones;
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
            debug!(reason = "this relay does not host the zone", "turning a pilot away");
            self.outputs.push_back(Output::Close(id, close::TRY_LATER));
            return Ok(());
        }
        let sought = resume.as_ref().and_then(|resume| {
            let zone = zones.by_key(&resume.zone_key).filter(|zone| zone.takes_version(&game_version))?;
            Some((zone, &resume.token, resume.proof.as_ref()))
        });
        if sought.is_some_and(|(zone, token, proof)| is_kicked(zone, token, proof)) {
            return Err(Refusal::kicked(""));
        }
        // Nothing changes until the seat is found, so a wrong claim can't disturb anyone.
        let kept_seat = sought.and_then(|(zone, token, proof)| {
            Some((zone.code, zone.seats().claimed_by(&request.claim(token, proof))?.peer.id.clone()))
        });
        if resume.is_some() && kept_seat.is_none() {
            let reason = if sought.is_some() { "no seat matches the claim" } else { "the zone is unknown" };
            debug!(reason, "resuming no seat");
            self.outputs.push_back(Output::Reconnect("refused"));
        }
        let zones = &mut *request.zones;
        let (code, pilot_id) = kept_seat.unzip();
        let your_id = pilot_id.unwrap_or_else(|| zones.new_pilot_id());
        let features = Features::shared_with(&addon_features)
            .keep_if(Feature::Binary, request.origin != Origin::PlugIn)
            .keep_if(Feature::Paths, request.origin.ip().is_some())
            .keep_if(Feature::Workers, request.config.has_workers)
            .keep_if(Feature::Players, request.read_login.is_some())
            .keep_if(Feature::Redirects, request.config.is_shared);
        check_release(features, code.is_some() && features.has(Feature::Channel))?;
        let rates = features.has(Feature::Streams).then(|| request.config.limits.rates(request.origin));
        let name = cut(&name, NAME_MAX_LEN).to_owned();
        let address = request.config.limits.address_key(request.origin.counted_as());
        let (joins, signals, direct_ids) = (Bucket::default(), Bucket::default(), Vec::new());
        let socket_port = request.local_address.map_or(0, |address| address.port());
        let pilot = Pilot {
            id: your_id.clone(),
            name,
            game_version,
            keepalive,
            features,
            address,
            joins,
            signals,
            direct_ids,
            has_socket: request.origin.ip().is_some(),
            login: None,
            has_called: false,
        };
        let welcome = v1::Welcome {
            your_id,
            server_version: request.config.server_version.clone(),
            resumed: code.is_some(),
            addon_features: features.names(),
            addon_bytes_per_s: rates.map_or(0, |rates| rates.bytes_per_s as u32),
            addon_messages_per_s: rates.map_or(0, |rates| rates.messages_per_s as u32),
            addon_udp: paths::describe_udp(request.config, socket_port)
                .filter(|_| features.has(Feature::Paths)),
            addon_challenge: if features.has(Feature::Invitations) {
                zones.challenge(id).to_vec()
            } else {
                Vec::new()
            },
        };
        let responsiveness = if code.is_some() { Responsiveness::KeptSeat } else { responsiveness(&pilot) };
        self.outputs.extend([
            Output::send([id], Message::Welcome(welcome)),
            Output::Agree(id, features),
            Output::SetResponsiveness(id, responsiveness),
        ]);
        if let Some((code, resume)) = code.zip(resume) {
            let arrival =
                Arrival { is_hidden: resume.is_hidden, ..Arrival::new(id, &pilot, request_id, None) };
            zones.resume(request.now, code, &arrival, standby_ip);
            zones.change(code, |zone| zone.handle_return(&pilot.id, &resume.moderation));
        }
        self.pilots.insert(id, pilot);
        Ok(())
    }

    fn probe(&mut self, request: &mut Request, probe: Probe) {
        let Request { now, id, is_lively, .. } = *request;
        let from = request.origin.ip();
        let claim = request.claim(&probe.token, probe.proof.as_ref());
        let answer = request.zones.handle_probe(now, &probe, &claim, from, is_lively);
        if answer.is_some() && claim.is_key_proved && probe.zone_id.is_empty() {
            self.outputs.push_back(Output::Event(RelayEvent::Probed { probe: Box::new(probe), from }));
        }
        self.outputs.extend([
            Output::send([id], Message::Probe(answer.unwrap_or_default())),
            Output::Close(id, close::NORMAL),
        ]);
    }

    fn create_zone(
        &mut self,
        request: &mut Request,
        envelope: &Envelope,
        entry: Option<&AddonEntry>,
    ) -> Answer {
        let (parameters, request_id) = (envelope.parameters(), envelope.request_id);
        request.expect_outside()?;
        if self.is_draining || self.is_standby {
            return Err(Refusal::new(ErrorCode::ServerDraining, "the server opens no new zones"));
        }
        let size = parameters.size();
        if size > MAX_ZONE_BYTES {
            return Err(Refusal::bad_message(format!("the zone takes {size} bytes, over {MAX_ZONE_BYTES}")));
        }
        let (now, id, limits) = (request.now, request.id, &request.config.limits);
        let pilot = &self.pilots[&id];
        check_release(pilot.features, entry.is_some())?;
        check_rule(entry)?;
        let open = || request.zones.iter().filter(|zone| zone.address() == pilot.address).count();
        if pilot.address.is_some() && open() >= limits.zones_per_address {
            return Err(Refusal::limit(limits, Limit::ZonesPerAddress));
        }
        if request.finding.is_none() && !self.creations.take_one(now, pilot.address, limits.creations) {
            return Err(Refusal::limit(limits, Limit::Creations));
        }
        // Deltaplan's own scripts, and games that send `createZone` themselves, may take only four digits.
        let may_be_long = entry.is_some();
        let code = match request.finding {
            None if request.must_ask() => {
                self.outputs.push_back(Output::Ask(
                    id,
                    Question::NewCode { may_be_long },
                    Box::new(envelope.clone()),
                ));
                return Ok(());
            }
            None => request.zones.free_code(may_be_long),
            Some(Finding::NewCode(code)) => Some(code),
            Some(Finding::Unknown) => {
                return Err(Refusal::new(
                    ErrorCode::ServerDraining,
                    "the server opens no zones while its database is down",
                ));
            }
            Some(_) => None,
        };
        let code = code.ok_or_else(|| Refusal::new(ErrorCode::ZoneFull, "every code is in use"))?;
        request.zones.create(now, code, parameters, pilot, entry);
        self.first_zone_due = Some(now);
        self.outputs
            .push_back(Output::send([id], Message::ZoneCreated(v1::ZoneCreated { code: code.to_string() })));
        request.zones.seat_newcomer(now, code, &Arrival::new(id, pilot, request_id, entry));
        Ok(())
    }

    fn join_zone(&mut self, request: &mut Request, join: JoinZone, request_id: u32) -> Answer {
        request.expect_outside()?;
        let (code, entry) = (join.code.trim(), join.addon_entry.as_ref());
        let (now, limits) = (request.now, &request.config.limits);
        let pilot = self.pilots.get_mut(&request.id).expect("hello has come");
        check_release(pilot.features, entry.is_some())?;
        if !self.wrong_codes.has_one(now, pilot.address, limits.failed_joins) {
            return Err(Refusal::limit(limits, Limit::FailedJoins));
        }
        let number = parse_code(code).ok().and_then(|code| code.parse().ok());
        if let Some(number) = number.filter(|number| request.zones.get(*number).is_none())
            && pilot.features.has(Feature::Redirects)
        {
            let asker = || Envelope { request_id, ..Message::JoinZone(join.clone()).into() };
            if self.look_elsewhere(
                request,
                Question::Code(number),
                asker,
                if entry.is_some() { "" } else { code },
            ) {
                return Ok(());
            }
        }
        let pilot = self.pilots.get_mut(&request.id).expect("hello has come");
        let is_early = code.is_empty() && entry.is_some() && request.zones.iter().len() == 0;
        if is_early && now < *self.first_zone_due.get_or_insert(now + FIRST_ZONE_S) {
            self.hold_join(now, request.id, Envelope { request_id, ..Message::JoinZone(join).into() });
            return Ok(());
        }
        let zone = find_zone(request.zones, code, entry, limits.trusts_lan).inspect_err(|_| {
            self.wrong_codes.take_one(now, pilot.address, limits.failed_joins);
        })?;
        if !zone.takes_version(&pilot.game_version) {
            let text =
                format!("the zone has game version {:?}, not {:?}", zone.game_version, pilot.game_version);
            return Err(Refusal::new(ErrorCode::VersionMismatch, text));
        }
        pilot.count_join(now)?;
        let (code, is_reserved) = (zone.code, zone.players().is_reserved());
        let proved_id = old_seat(request, zone, pilot, entry);
        let old_id = match proved_id.clone() {
            None if is_reserved => check_reservation(request, zone, pilot, entry)?,
            id => id,
        };
        // The zone has come from a server that has given the same id. The next connection gets another.
        if old_id.is_none() && zone.seats().get(&pilot.id).is_some() && request.config.is_shared {
            self.outputs.push_back(Output::Close(request.id, close::TRY_LATER));
            return Ok(());
        }
        if old_id.is_none() && !is_reserved {
            if let Verdict::NeedsProof(salt) =
                check_access(request, zone, pilot, entry, &mut self.wrong_codes)?
            {
                let answer = Message::AddonPasswordSalt(v1::AddonPasswordSalt { salt });
                self.outputs.push_back(Output::send([request.id], Envelope { request_id, ..answer.into() }));
                return Ok(());
            }
            if zone.awaits_leader() {
                self.hold_join(now, request.id, Envelope { request_id, ..Message::JoinZone(join).into() });
                return Ok(());
            }
            admit(zone, pilot, entry)?;
        }
        let is_restarted = old_id.is_some();
        if let Some(id) = old_id {
            pilot.id = id;
        }
        let arrival = Arrival { is_restarted, ..Arrival::new(request.id, pilot, request_id, entry) };
        if is_restarted {
            if proved_id.is_none() {
                request.zones.change(code, |zone| zone.forget_secret(&pilot.id));
            }
            request.zones.resume(now, code, &arrival, None);
            request.zones.change(code, |zone| zone.handle_return(&pilot.id, &[]));
        } else {
            request.zones.seat_newcomer(now, code, &arrival);
        }
        Ok(())
    }

    /// Returns false if the message is this relay's to answer. Otherwise it waits for the owner's answer, or its
    /// connection ends. `code` is as in [`Output::redirect`].
    fn look_elsewhere(
        &mut self,
        request: &Request,
        question: Question,
        asker: impl FnOnce() -> Envelope,
        code: &str,
    ) -> bool {
        match &request.finding {
            None if request.must_ask() => {
                self.outputs.push_back(Output::Ask(request.id, question, Box::new(asker())))
            }
            Some(Finding::Elsewhere(server)) => {
                self.outputs.extend(Output::redirect(request.id, server, code))
            }
            // "Not found" would end a pilot's stay in a zone that may well exist. Any server may be tried next.
            Some(Finding::Unknown) => self.outputs.extend(Output::redirect(request.id, "", code)),
            _ => return false,
        }
        true
    }

    fn hold_join(&mut self, now: Time, id: ConnId, join: Envelope) {
        self.held_joins.insert(id, join);
        self.outputs.push_back(Output::WakeAt(now + HELD_JOIN_RETRY_S));
    }

    fn keep_seat(&mut self, request: &mut Request, keep: KeepSeat) -> Answer {
        let (KeepSeat { token_sha256, grace_s, standby_port, transport_address, public_key }, id) =
            (keep, request.id);
        // A leave or a refused join may have overtaken the request.
        let Some(zone) = request.zones.of(id) else { return Ok(()) };
        if !is_64_hex_digits(&token_sha256) || !(public_key.is_empty() || is_64_hex_digits(&public_key)) {
            return Err(Refusal::bad_message("keepSeat.tokenSha256 and publicKey must be 64 hex digits"));
        }
        // A game without a key can't check the others' keys either, so it must never become their host.
        let could_host = request.config.migrates && !public_key.is_empty();
        let port = u16::try_from(standby_port).ok().filter(|_| could_host).unwrap_or(0);
        let standby = request.zones.new_standby(port, request.standby_ip());
        let transport_address = match transport_address.as_str() {
            text if text.is_empty() || !could_host => String::new(),
            text => {
                PlugInAddress::parse(text)
                    .map_err(|cause| Refusal::bad_message(format!("keepSeat.transportAddress: {cause}")))?
                    .text
            }
        };
        let kept = Kept {
            token_sha256,
            public_key,
            grace_s: grace_s.clamp(0.0, MAX_GRACE_S),
            standby,
            transport_address,
            is_outdated: false,
        };
        request.zones.change(zone.code, |zone| zone.keep_seat(&self.pilots[&id].id, kept))?;
        self.outputs.push_back(Output::SetResponsiveness(id, Responsiveness::KeptSeat));
        Ok(())
    }
}

/// An empty code is a wrong one, unless it comes with an `entry`.
fn find_zone<'a>(
    zones: &'a Zones,
    code: &str,
    entry: Option<&AddonEntry>,
    is_embedded: bool,
) -> Result<&'a HostedZone, Refusal> {
    let not_found = |text: &str| Refusal::new(ErrorCode::ZoneNotFound, text);
    if code.is_empty() && entry.is_some() {
        // The text is the same whichever zones there are, so that a stranger learns nothing of them.
        let text = "a join without a code needs a server with exactly one zone, created with needs_code off";
        return zones.without_code(is_embedded).ok_or_else(|| not_found(text));
    }
    let zone = parse_code(code).ok().and_then(|code| zones.get(code.parse().ok()?));
    // Codes are given out again, and an invitation must not lead into a later zone.
    if let Some(shown) =
        entry.and_then(|entry| entry.credentials.as_ref()).filter(|it| !it.zone_id.is_empty())
    {
        let zone = zone.filter(|zone| zone.access().has_id(&shown.zone_id));
        return zone.ok_or_else(|| not_found("the invitation's zone has closed, or has moved"));
    }
    zone.ok_or_else(|| not_found(&format!("no zone has the code {:?}", cut(code, 20))))
}

/// What to expect of a pilot whose seat isn't kept.
fn responsiveness(pilot: &Pilot) -> Responsiveness {
    if pilot.keepalive { Responsiveness::Keepalive } else { Responsiveness::BetweenFrames }
}
