//! Zones that outlive a server: taking one over, restoring many, and yielding to a rival.

use std::collections::BTreeSet;
use std::net::IpAddr;

use deltaplan_protocol::v1::{self, HostRole, Probe, Resume, ZoneSnapshot};
use deltaplan_protocol::{MAX_MEMBERS, Msg, close};
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::requests::CODES;
use super::zone::{Code, Kept, Presence, Seat, Zone};
use super::{ConnId, Parameters, Relay, RelayEvent};
use crate::standing::{MAX_GRACE_S, host_probe, localize, must_yield};
use crate::{Time, earliest};

/// How long a pilot has to follow a zone to its new server before others hear "away".
const EXPECTED_S: f64 = 3.0;

/// What a relay needs after a restart. It holds hashes of tokens, and no token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub next_id: u32,
    pub zones: Vec<StoredZone>,
}

/// What a relay needs to go on with one zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredZone {
    pub snapshot: ZoneSnapshot,
    pub parameters: Parameters,
    /// The Unix time at which the zone's clock read 0.
    pub clock_origin: f64,
    pub queue: Vec<String>,
}

impl StoredZone {
    /// The zone's code, if the record is one that a relay could have made.
    fn check(&self) -> Result<Code, String> {
        let ZoneSnapshot { code, seats, .. } = &self.snapshot;
        let ids: BTreeSet<_> = seats.iter().filter_map(|seat| Some(&seat.peer.as_ref()?.id)).collect();
        if ids.len() != seats.len() || seats.len() > MAX_MEMBERS {
            return Err(format!("zone {code:?} has a seat with no pilot, a pilot twice, or too many pilots"));
        }
        code.parse()
            .ok()
            .filter(|code| CODES.contains(code))
            .ok_or_else(|| format!("{code:?} is not a zone code"))
    }
}

impl Relay {
    /// The zones in which a seat is kept. Others would have nobody to come back.
    pub fn stored(&self) -> Stored {
        self.stored_page(None, usize::MAX)
    }

    /// The first `count` of them that come after `last`, for an owner that must not hold the relay for long.
    pub fn stored_page(&self, last: Option<&StoredZone>, count: usize) -> Stored {
        let first = last.and_then(|last| last.snapshot.code.parse().ok()).map_or(0, |code: Code| code + 1);
        let zones = self.zones.range(first..).map(|(_, zone)| zone);
        let zones = zones.filter(|zone| zone.seats.iter().any(|seat| seat.kept.is_some())).take(count);
        let store = |zone: &Zone| StoredZone {
            snapshot: self.snapshot(zone),
            parameters: zone.parameters.clone(),
            clock_origin: zone.clock_origin,
            queue: zone.queue.clone(),
        };
        Stored { next_id: self.next_id, zones: zones.map(store).collect() }
    }

    /// Reopens stored zones, all or none. The error says what is wrong with them.
    pub fn restore(&mut self, now: Time, stored: Stored) -> Result<(), String> {
        let codes = stored.zones.iter().map(StoredZone::check).collect::<Result<Vec<_>, _>>()?;
        self.next_id = self.next_id.max(stored.next_id);
        for (code, zone) in codes.into_iter().zip(stored.zones) {
            self.reopen(now, code, zone);
        }
        Ok(())
    }

    /// Takes over a zone whose host is lost. Its `clock_origin` and each seat's `expires_at` are on the
    /// clock of `now`.
    pub fn take_over(&mut self, now: Time, mut zone: StoredZone) {
        zone.clock_origin += self.unix_origin;
        zone.snapshot.seats.iter_mut().for_each(|seat| seat.expires_at += self.unix_origin);
        let Ok(code) = zone.check() else { return };
        // Their ids may belong to seats of the zone.
        let strangers =
            self.connections.iter().filter(|(_, other)| other.pilot.is_some() && other.zone.is_none());
        for id in strangers.map(|(id, _)| id).collect::<Vec<_>>() {
            self.close(now, id, close::TRY_LATER);
        }
        self.reopen(now, code, zone);
    }

    fn reopen(&mut self, now: Time, code: Code, stored: StoredZone) {
        let StoredZone { snapshot, parameters, clock_origin, queue } = stored;
        let joined_at = self.unix_origin + now;
        let restore_seat = |seat: v1::Seat| {
            let grace_s = seat.grace_s.clamp(0.0, MAX_GRACE_S);
            let expires = now + grace_s;
            let presence = match seat.away {
                // A file from version 0.1.0 doesn't say when a seat ends.
                true if seat.expires_at == 0.0 => Presence::Away { expires },
                true => Presence::Away { expires: (seat.expires_at - self.unix_origin).clamp(now, expires) },
                false => Presence::Expected { until: now + EXPECTED_S, expires },
            };
            let kept =
                Kept { token_sha256: seat.token_sha256, grace_s, standby: seat.standby_address.parse().ok() };
            (!kept.token_sha256.is_empty()).then_some(Seat {
                peer: seat.peer?,
                joined_at,
                presence,
                kept: Some(kept),
            })
        };
        let mut zone = Zone {
            code,
            key: snapshot.zone_key,
            parameters,
            game_version: snapshot.game_version,
            creator: None,
            created_at: clock_origin,
            seats: snapshot.seats.into_iter().filter_map(restore_seat).collect(),
            leader_id: snapshot.leader_id,
            host_id: snapshot.host_id,
            next_join_order: snapshot.next_join_order,
            rank: snapshot.rank.unwrap_or_default(),
            claim: Claim::default(),
            clock_origin,
            queue,
        };
        if zone.seats.is_empty() {
            return;
        }
        zone.elect_leader();
        self.abandon_zone(now, code, close::TRY_LATER);
        self.next_id = self.next_id.max(snapshot.next_id);
        self.next_sweep = earliest(zone.seats.iter().map(Seat::deadline).chain([self.next_sweep]));
        self.zones.insert(code, zone);
        self.events.push_back(RelayEvent::ZoneOpened { code: code.to_string() });
    }

    /// Makes this a relay that lets nobody in until it has taken a zone over.
    pub fn stand_by(&mut self) {
        self.standby = true;
    }

    /// Sets the answer to probes about a zone that this relay doesn't host.
    pub fn set_standing(&mut self, now: Time, standing: Probe) {
        // This game's pilot has found the zone elsewhere, so our copy has nobody to watch over it.
        if let Some(zone) =
            self.zone_by_key(&standing.zone_key).filter(|_| standing.role() == HostRole::Following)
        {
            self.abandon_zone(now, zone.code, close::TRY_LATER);
        }
        self.standing = Some(standing);
    }

    /// Whether a `hello` has come to the wrong place, and its sender should go on looking.
    pub(super) fn is_hosted_elsewhere(&self, resume: Option<&Resume>) -> bool {
        let is_elsewhere = |resume: &Resume| {
            self.zone_by_key(&resume.zone_key).is_none() && self.standing_in(&resume.zone_key).is_some()
        };
        (self.standby && self.zones.is_empty()) || resume.is_some_and(is_elsewhere)
    }

    pub(super) fn answer_probe(&mut self, now: Time, id: ConnId, probe: Probe) {
        let mut answer = Probe::default();
        if let Some(from) = self.connections[id].origin.ip()
            && self.describe_role(now, &probe.zone_key).is_some()
        {
            let zone = self.zones.values_mut().find(|zone| zone.key == probe.zone_key);
            if let Some(zone) = zone.filter(|_| probe.role() == HostRole::Hosting) {
                zone.claim.handle_rival_probe();
                // A rival that reaches us may be out of our reach. So a host decides on the answer to a
                // probe of its own, unless no pilot of this game is there to send one.
                if zone.host_id.is_empty() {
                    self.handle_rival(now, &probe, from);
                }
            }
            answer = self.describe_role(now, &probe.zone_key).unwrap_or_default();
            self.events.push_back(RelayEvent::Probed { probe, from });
        }
        self.send(now, id, Msg::Probe(answer));
        self.close(now, id, close::NORMAL);
    }

    /// Yields the zone if the game at `from` hosts a copy with a better claim.
    pub fn handle_rival(&mut self, now: Time, rival: &Probe, from: IpAddr) {
        if let Some(zone) = self.zones.values_mut().find(|zone| zone.key == rival.zone_key) {
            zone.claim.handle_rival_answer(now);
        }
        let Some(zone) = self.zone_by_key(&rival.zone_key).filter(|_| self.config.migrates) else { return };
        if rival.role() == HostRole::Hosting
            && must_yield(&self.describe_copy(now, zone), zone.claim.is_reachable(), rival)
            && let Some(winner) = localize(&rival.host_address, from)
        {
            self.abandon_zone(now, zone.code, close::TRY_LATER);
            let (role, host_address) = (HostRole::Following.into(), winner.to_string());
            self.standing = Some(Probe { role, host_address, join_order: 0, ..rival.clone() });
        }
    }

    /// The answer to a probe, if this relay knows the zone.
    fn describe_role(&self, now: Time, zone_key: &str) -> Option<Probe> {
        let hosted = self.zone_by_key(zone_key).map(|zone| self.describe_copy(now, zone));
        hosted.or_else(|| self.standing_in(zone_key).cloned())
    }

    fn standing_in(&self, zone_key: &str) -> Option<&Probe> {
        self.standing.as_ref().filter(|standing| standing.zone_key == zone_key)
    }

    fn describe_copy(&self, now: Time, zone: &Zone) -> Probe {
        let connections = zone.seats.iter().filter_map(Seat::connection);
        let pilots = connections.filter(|id| self.connections[*id].is_lively(now)).count();
        host_probe(&zone.key, zone.rank, zone.claim.counted_pilots(pilots), zone.seats.len(), self.port)
    }
}
