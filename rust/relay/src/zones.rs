//! A relay's zones by their codes, and which connection is in which.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use deltaplan_link::Time;
use deltaplan_link::roster::MatchNews;
use deltaplan_link::streams::source_of;
use deltaplan_protocol::v1::{AddonChannel, AddonEntry, AddonReach, HostRole, Probe, ZoneSnapshot};
use deltaplan_protocol::{CODE_LENGTHS, MAX_MEMBERS, RawJson, close};
use deltaplan_zone::access::{Challenge, derive};
use deltaplan_zone::probe::host_socket;
use deltaplan_zone::seat_token::secret;
use deltaplan_zone::stored::{Stored, StoredZone};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tracing::debug;

use super::arrival::{Arrival, Pilot};
use super::departure::Departure;
use super::mail_budget::MailBudget;
use super::origin::ConnId;
use super::output::Output;
use super::report::RelayEvent;
use super::seat::SeatClaim;
use super::standby::{IsNeighbour, Standby};
use super::zone::{Code, Host, HostedZone};

/// Codes of one length are given out only while a guess among them hits at most once in this many.
const GUESSES_PER_HIT: usize = 300;
/// A shared relay's ids begin at random below this. It is the most that a binary state holds in four bytes.
const MAX_FIRST_ID: u32 = 1 << 28;

pub(super) struct Zones {
    host: Host,
    rng: StdRng,
    by_code: BTreeMap<Code, HostedZone>,
    by_connection: BTreeMap<ConnId, Code>,
    /// The answer to probes about a zone that is hosted elsewhere.
    probe_answer: Option<Probe>,
    /// Where other machines may reach this relay.
    addresses: Vec<SocketAddr>,
    mail: MailBudget,
    outputs: VecDeque<Output>,
}

impl Zones {
    pub fn new(host: Host, seed: [u8; 32]) -> Self {
        let mut rng = StdRng::from_seed(seed);
        Self {
            host: Host {
                next_id: if host.is_shared { rng.random_range(1..MAX_FIRST_ID) } else { host.next_id },
                server_source: source_of(&hex::encode(seed)),
                seed: derive(&seed, "relay", &[]),
                ..host
            },
            rng,
            by_code: BTreeMap::new(),
            by_connection: BTreeMap::new(),
            probe_answer: None,
            addresses: Vec::new(),
            mail: MailBudget::default(),
            outputs: VecDeque::new(),
        }
    }

    pub fn set_neighbours(&mut self, is_neighbour: IsNeighbour) {
        self.host.is_neighbour = is_neighbour;
    }

    pub fn new_standby(&self, port: u16, ip: Option<IpAddr>) -> Standby {
        Standby::new(port, ip, self.host.is_neighbour)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &HostedZone> {
        self.by_code.values()
    }

    pub fn get(&self, code: Code) -> Option<&HostedZone> {
        self.by_code.get(&code)
    }

    /// The zone that a join without a code enters. A game's own server has opened its host's first, and a zone that
    /// somebody else creates there must not hide that.
    pub fn without_code(&self, is_embedded: bool) -> Option<&HostedZone> {
        let oldest = self.iter().min_by(|a, b| a.created_at.total_cmp(&b.created_at));
        oldest.filter(|zone| zone.needs_no_code && (is_embedded || self.by_code.len() == 1))
    }

    pub fn by_key(&self, key: &str) -> Option<&HostedZone> {
        self.iter().find(|zone| zone.key == key)
    }

    /// The zone in which this connection has a seat.
    pub fn of(&self, id: ConnId) -> Option<&HostedZone> {
        self.get(*self.by_connection.get(&id)?)
    }

    /// What the proofs of an invitation or a password must be made for on this connection.
    pub fn challenge(&self, id: ConnId) -> Challenge {
        derive(&self.host.seed, "challenge", &id.to_le_bytes())
    }

    pub fn set_addresses(&mut self, addresses: Vec<SocketAddr>) {
        if addresses != self.addresses {
            self.codes()
                .into_iter()
                .for_each(|code| self.change(code, |zone| zone.set_addresses(&addresses)));
            self.addresses = addresses;
        }
    }

    pub fn unix_time(&self, now: Time) -> f64 {
        self.host.unix_origin + now
    }

    /// Ids are counted here, because every snapshot and state file must carry the next one.
    pub fn new_pilot_id(&mut self) -> String {
        let id = self.host.next_id;
        self.host.next_id = id.checked_add(1).unwrap_or(1);
        id.to_string()
    }

    /// `None` if every code is in use. Unless it `may_be_long`, it has four digits.
    pub fn free_code(&mut self, may_be_long: bool) -> Option<Code> {
        let taken = |codes: &Range<Code>| self.by_code.range(codes.clone()).map(|(code, _)| *code);
        let codes = code_range(may_be_long, |codes| taken(codes).count())?;
        let free = codes.len() - taken(&codes).count();
        let choice = (free > 0).then(|| self.rng.random_range(0..free))?;
        // Stepping over the taken codes in order makes every free one equally likely.
        Some(taken(&codes).fold(codes.start + choice as Code, |code, taken| code + Code::from(taken <= code)))
    }

    /// Opens an empty zone, in which `pilot` must be seated next.
    pub fn create(
        &mut self,
        now: Time,
        code: Code,
        parameters: RawJson,
        pilot: &Pilot,
        entry: Option<&AddonEntry>,
    ) {
        // A relay that was cut off from the others may still have a zone whose code they have freed.
        self.close(code, close::TRY_LATER);
        let key = secret(&mut self.rng);
        let rule = entry.and_then(|entry| entry.access.as_deref().cloned()).unwrap_or_default();
        let mut zone = HostedZone::new(now, self.host, code, key, parameters, rule, pilot);
        zone.needs_no_code = entry.is_some_and(|entry| entry.needs_no_code);
        self.insert(zone, false);
    }

    pub fn seat_newcomer(&mut self, now: Time, code: Code, arrival: &Arrival) {
        self.by_connection.insert(arrival.connection, code);
        self.change(code, |zone| zone.seat_newcomer(now, arrival));
    }

    pub fn resume(&mut self, now: Time, code: Code, arrival: &Arrival, standby_ip: Option<IpAddr>) {
        self.by_connection.insert(arrival.connection, code);
        if let Some(replaced) = self.change(code, |zone| zone.resume(now, arrival, standby_ip)) {
            self.by_connection.remove(&replaced);
            self.outputs.push_back(Output::Close(replaced, close::REPLACED));
        }
    }

    /// The pilot leaves on purpose.
    pub fn leave(&mut self, id: ConnId) {
        if let Some(code) = self.by_connection.remove(&id) {
            self.change(code, |zone| zone.leave(id));
        }
    }

    /// A leave or a kick may have overtaken the message.
    pub fn handle_offer(&mut self, now: Time, id: ConnId, offer: &AddonReach) {
        if let Some(zone) = self.of(id) {
            let pilot_id = zone.seats().of(id).peer.id.clone();
            self.change(zone.code, |zone| zone.change_standby(now, &pilot_id, |it| it.handle_offer(offer)));
        }
    }

    /// An address may have `max_away` seats without a connection.
    pub fn handle_disconnect(&mut self, now: Time, id: ConnId, departure: Departure, max_away: usize) {
        let Some(code) = self.by_connection.remove(&id) else { return };
        let seat = self.by_code[&code].seats().of(id);
        let all = || self.iter().flat_map(|zone| zone.seats().iter());
        let away = || all().filter(|other| other.address == seat.address && other.is_away()).count();
        let may_keep_seat = seat.address.is_none() || seat.kept.is_none() || away() < max_away;
        self.change(code, |zone| zone.handle_disconnect(now, id, departure, may_keep_seat));
    }

    pub fn handle_last_message(&mut self, stream_secret: &str, message: AddonChannel) {
        let seat = |zone: &HostedZone| Some((zone.code, zone.channel().owner_of(stream_secret)?.to_owned()));
        let Some((code, id)) = self.iter().find_map(seat) else { return };
        // The game's own client has checked the message.
        let _ = self.change(code, |zone| zone.handle_channel(&id, message, None));
    }

    pub fn handle_timeout(&mut self, now: Time) {
        for code in self.codes() {
            self.change(code, |zone| zone.handle_timeout(now));
        }
    }

    pub fn handle_sleep(&mut self) {
        self.by_code.values_mut().for_each(HostedZone::handle_sleep);
    }

    /// Runs `action` on an open zone, which closes if that leaves it with nobody to serve.
    pub fn change<T>(&mut self, code: Code, action: impl FnOnce(&mut HostedZone) -> T) -> T {
        let zone = self.by_code.get_mut(&code).expect("a zone stays open while it has a seat");
        let before = (zone.address(), zone.channel().bytes());
        zone.set_host(Host { mailbox_bytes: self.mail.mailbox_bytes(before.0), ..self.host });
        let result = action(zone);
        zone.deliver(zone.is_over());
        self.mail.replace(before, (zone.address(), zone.channel().bytes()));
        let (outputs, unseated) = zone.take_outputs();
        self.outputs.extend(outputs);
        for id in unseated {
            self.by_connection.remove(&id);
        }
        if zone.is_over() {
            self.close(code, close::GOING_AWAY);
        }
        result
    }

    /// The same for a zone that may have closed.
    pub fn change_open(&mut self, code: &str, action: impl FnOnce(&mut HostedZone)) {
        if let Some(code) = code.parse().ok().filter(|code| self.by_code.contains_key(code)) {
            self.change(code, action);
        }
    }

    /// Closes every zone. The hosts' own seats are freed first, so that no successor waits for them.
    pub fn close_all(&mut self) {
        self.codes().into_iter().for_each(|code| self.change(code, |zone| zone.deliver(true)));
        let hosts: Vec<ConnId> = self.iter().filter_map(HostedZone::host_connection).collect();
        hosts.into_iter().for_each(|id| self.leave(id));
        self.codes().into_iter().for_each(|code| self.close(code, close::GOING_AWAY));
    }

    /// Drops every zone without looking inside it, and gives their codes.
    pub fn forget_all(&mut self) -> impl Iterator<Item = Code> + use<> {
        let empty = Self::new(self.host, self.rng.random());
        std::mem::replace(self, empty).by_code.into_keys()
    }

    /// The first `count` zones with a kept seat that come after `last`.
    pub fn stored_page(&self, last: Option<&StoredZone>, count: usize) -> Stored {
        let first = last.and_then(|last| last.snapshot.code.parse().ok()).map_or(0, |code: Code| code + 1);
        let zones = self.by_code.range(first..).filter_map(|(_, zone)| zone.stored(self.host.next_id));
        Stored { next_id: self.host.next_id, zones: zones.take(count).collect() }
    }

    /// Reopens stored zones, all or none. The error says what is wrong with them.
    pub fn restore(&mut self, now: Time, stored: Stored) -> Result<(), String> {
        let restore = |stored: StoredZone| {
            let (code, next_id) = (checked_code(&stored)?, stored.snapshot.next_id);
            let zone = HostedZone::restore(now, self.host, code, stored);
            zone.map(|zone| (zone, next_id)).map_err(|cause| format!("zone {code}: {cause}"))
        };
        let zones = stored.zones.into_iter().map(restore).collect::<Result<Vec<_>, String>>()?;
        let mut next_id = stored.next_id;
        for (zone, zones_next_id) in zones.into_iter().filter(|(zone, _)| !zone.is_over()) {
            self.close(zone.code, close::TRY_LATER);
            next_id = next_id.max(zones_next_id);
            self.outputs.extend(zone.next_deadline().map(Output::WakeAt));
            self.insert(zone, true);
        }
        // Shared relays count from places that are far apart, and would meet if one followed another.
        if !self.host.is_shared {
            self.host.next_id = self.host.next_id.max(next_id);
        }
        Ok(())
    }

    /// The same for one zone whose times are on the clock of `now`. Returns whether it was usable.
    pub fn take_over(&mut self, now: Time, mut zone: StoredZone) -> bool {
        zone.clock_origin += self.host.unix_origin;
        zone.snapshot.seats.iter_mut().for_each(|seat| seat.expires_at += self.host.unix_origin);
        zone.snapshot.addon_lead_held_until.iter_mut().for_each(|until| *until += self.host.unix_origin);
        let outcome = self.restore(now, Stored { next_id: 0, zones: vec![zone] });
        debug!(error = outcome.as_ref().err(), "hosting the zone from this game's snapshot");
        outcome.is_ok()
    }

    pub fn set_probe_answer(&mut self, answer: Probe) {
        // This game's pilot has found the zone elsewhere, so our copy has nobody to watch over it.
        if let Some(zone) = self.by_key(&answer.zone_key).filter(|_| answer.role() == HostRole::Following) {
            debug!(zone = zone.code, reason = "another game hosts it", "closing this copy of the zone");
            self.close(zone.code, close::TRY_LATER);
        }
        self.probe_answer = Some(answer);
    }

    pub fn is_hosted_elsewhere(&self, zone_key: &str) -> bool {
        self.by_key(zone_key).is_none()
            && self.probe_answer.as_ref().is_some_and(|it| it.zone_key == zone_key)
    }

    /// Takes a probe from the game at `from`. Returns the answer, if this relay knows the zone.
    pub fn handle_probe(
        &mut self,
        now: Time,
        probe: &Probe,
        claim: &SeatClaim,
        from: Option<IpAddr>,
        is_lively: impl Fn(ConnId) -> bool,
    ) -> Option<Probe> {
        if !probe.zone_id.is_empty() {
            let zone = self.iter().find(|zone| zone.access().has_id(&probe.zone_id))?;
            return Some(Probe {
                invitation_proof: zone.access().prove(&probe.challenge),
                ..Probe::default()
            });
        }
        if let Some(zone) = self.by_key(&probe.zone_key).filter(|_| probe.role() == HostRole::Hosting)
            && let (code, has_seat) = (zone.code, zone.seats().claimed_by(claim).is_some())
            && self.change(code, |zone| zone.handle_rival_probe())
            && has_seat
        {
            self.handle_rival(now, probe, from, &is_lively);
        }
        if let Some((zone, from)) = self.by_key(&probe.zone_key).zip(from)
            && let Some(id) = zone.seats().claimed_by(claim).map(|seat| seat.peer.id.clone())
        {
            self.change(zone.code, |zone| zone.change_standby(now, &id, |it| it.handle_probe(from)));
        }
        let hosted = self.by_key(&probe.zone_key).map(|zone| zone.probe_answer(is_lively));
        hosted.or_else(|| self.probe_answer.clone().filter(|answer| answer.zone_key == probe.zone_key))
    }

    /// Yields the zone if the game at `from` hosts a copy with a better claim.
    pub fn handle_rival(
        &mut self,
        now: Time,
        rival: &Probe,
        from: Option<IpAddr>,
        is_lively: impl Fn(ConnId) -> bool,
    ) {
        let Some(code) = self.by_key(&rival.zone_key).map(|zone| zone.code) else { return };
        if self.change(code, |zone| zone.handle_rival(now, rival, is_lively)) {
            let winner = host_socket(rival, from).map(|winner| winner.to_string());
            let (role, host_address) = (HostRole::Following.into(), winner.unwrap_or_default());
            let Probe { zone_key, rank, host_transport_address, .. } = rival.clone();
            self.set_probe_answer(Probe {
                zone_key,
                role,
                rank,
                host_address,
                host_transport_address,
                ..Probe::default()
            });
        }
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    fn insert(&mut self, mut zone: HostedZone, is_restored: bool) {
        zone.set_addresses(&self.addresses);
        self.outputs.push_back(Output::Event(RelayEvent::ZoneOpened { code: zone.code.to_string() }));
        let opened = MatchNews::Opened { key: zone.key.clone(), is_restored };
        self.outputs.extend([opened, zone.members()].into_iter().filter_map(|it| zone.news(it)));
        self.mail.replace((None, 0), (zone.address(), zone.channel().bytes()));
        self.by_code.insert(zone.code, zone);
    }

    /// Drops a zone without a `peerLeft`: its pilots may meet again on another server.
    pub fn close(&mut self, code: Code, close_code: u16) {
        let Some(zone) = self.by_code.remove(&code) else { return };
        self.mail.replace((zone.address(), zone.channel().bytes()), (None, 0));
        for id in zone.seats().connections() {
            self.by_connection.remove(&id);
            self.outputs.push_back(Output::Close(id, close_code));
        }
        self.outputs.extend(zone.news(MatchNews::Closed));
        self.outputs.push_back(Output::Event(RelayEvent::ZoneClosed { code: code.to_string() }));
    }

    pub fn codes(&self) -> Vec<Code> {
        self.by_code.keys().copied().collect()
    }
}

/// The codes among which the next is to be drawn. `count_taken` says how many of a range are in use.
pub fn code_range(may_be_long: bool, count_taken: impl Fn(&Range<Code>) -> usize) -> Option<Range<Code>> {
    let is_sparse = |codes: &Range<Code>| (count_taken(codes) + 1) * GUESSES_PER_HIT <= codes.len();
    CODE_LENGTHS.map(codes_of).find(|codes| !may_be_long || is_sparse(codes))
}

/// The codes with this many digits.
fn codes_of(length: u32) -> Range<Code> {
    Code::pow(10, length - 1)..Code::pow(10, length)
}

/// The zone's code, if the record is one that a relay could have made.
fn checked_code(zone: &StoredZone) -> Result<Code, String> {
    let ZoneSnapshot { code, seats, .. } = &zone.snapshot;
    let ids: BTreeSet<_> = seats.iter().filter_map(|seat| Some(&seat.peer.as_ref()?.id)).collect();
    if ids.len() != seats.len() || seats.len() > MAX_MEMBERS {
        return Err(format!("zone {code:?} has a seat with no pilot, a pilot twice, or too many pilots"));
    }
    code.parse()
        .ok()
        .filter(|code| CODE_LENGTHS.map(codes_of).any(|codes| codes.contains(code)))
        .ok_or_else(|| format!("{code:?} is not a zone code"))
}
