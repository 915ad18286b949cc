//! Whether a pilot may have a seat in a zone.

use std::net::{IpAddr, Ipv4Addr};

use deltaplan_link::streams::source_of;
use deltaplan_protocol::v1::{AddonEntry, AddonSeatProof, ErrorCode};
use deltaplan_protocol::{Feature, Features};
use deltaplan_zone::access::is_well_formed;
use deltaplan_zone::seat_token::token_hash;

use super::access::Verdict;
use super::allowance::Allowance;
use super::arrival::Pilot;
use super::limits::Limit;
use super::moderation::{name_mark, stream_mark};
use super::refusal::Refusal;
use super::request::{Answer, Request};
use super::zone::HostedZone;

/// Pilots on plug-in transports and tunnels have no address, and could guess passwords without end. So they share this one.
const UNKNOWN_GUESSERS: IpAddr = IpAddr::V4(Ipv4Addr::BROADCAST);

/// A game that wants the channel and has no streams could read nothing in it.
pub(super) fn check_release(features: Features, wants_channel: bool) -> Answer {
    if wants_channel && !features.has(Feature::Streams) {
        let text = concat!(
            "the server has deltaplan_net ",
            env!("CARGO_PKG_VERSION"),
            ", and its zones can't be shared with deltaplan_net 0.2.0: update this game"
        );
        return Err(Refusal::new(ErrorCode::VersionMismatch, text));
    }
    Ok(())
}

/// A kicked game only harms itself by naming its key, so the key needs no proof here.
pub(super) fn is_kicked(zone: &HostedZone, token: &str, proof: Option<&AddonSeatProof>) -> bool {
    let moderation = zone.moderation();
    moderation.is_kicked(&token_hash(token)) || proof.is_some_and(|it| moderation.is_kicked(&it.public_key))
}

/// Refuses a rule that would let nobody in.
pub(super) fn check_rule(entry: Option<&AddonEntry>) -> Answer {
    match entry.and_then(|entry| entry.access.as_ref()) {
        Some(rule) if !is_well_formed(rule) => Err(Refusal::bad_message(
            "addonEntry.access needs a passwordSalt of 16 bytes and an Ed25519 passwordKey",
        )),
        _ => Ok(()),
    }
}

/// The id of the seat that the pilot's game had before it was restarted.
pub(super) fn old_seat(
    request: &Request,
    zone: &HostedZone,
    pilot: &Pilot,
    entry: Option<&AddonEntry>,
) -> Option<String> {
    let entry = entry
        .filter(|it| pilot.features.has(Feature::Channel) && (!it.token.is_empty() || it.proof.is_some()))?;
    let seat = zone.seats().claimed_by(&request.claim(&entry.token, entry.proof.as_ref()));
    seat.filter(|seat| seat.peer.name == pilot.name).map(|seat| seat.peer.id.clone())
}

/// Checks a newcomer's invitation or password. A wrong one counts among the address's `failed_joins`.
pub(super) fn check_access(
    request: &Request,
    zone: &HostedZone,
    pilot: &Pilot,
    entry: Option<&AddonEntry>,
    failed_joins: &mut Allowance,
) -> Result<Verdict, Refusal> {
    let (now, limits) = (request.now, &request.config.limits);
    let shown = entry.and_then(|entry| entry.credentials.as_deref().cloned()).unwrap_or_default();
    let is_guess = pilot.address.is_none() && shown.has_password && zone.access().needs_password();
    let address = if is_guess { Some(UNKNOWN_GUESSERS) } else { pilot.address };
    if !failed_joins.has_one(now, address, limits.failed_joins) {
        return Err(Refusal::limit(limits, Limit::FailedJoins));
    }
    zone.access().check(&shown, &request.zones.challenge(request.id)).map_err(|refusal| {
        if refusal.code != ErrorCode::PasswordNeeded {
            failed_joins.take_one(now, address, limits.failed_joins);
        }
        if is_sent_away(zone, pilot, entry) { Refusal::kicked("") } else { refusal }
    })
}

/// Checks a newcomer to a zone whose seats are reserved, and gives them their name there. Returns the id of the seat
/// that their player has already, if that is empty.
pub(super) fn check_reservation(
    request: &Request,
    zone: &HostedZone,
    pilot: &mut Pilot,
    entry: Option<&AddonEntry>,
) -> Result<Option<String>, Refusal> {
    let refuse = |cause: &str| {
        Refusal::new(ErrorCode::NotInvited, format!("the zone's seats are reserved, and {cause}"))
    };
    let player = pilot.player(request.now).map_err(|denial| refuse(&denial.text))?;
    let name = zone
        .players()
        .reserved_name(&player.id)
        .filter(|_| entry.is_some() && pilot.features.has(Feature::Channel));
    pilot.name.clone_from(name.ok_or_else(|| refuse("none is this player's"))?);
    match zone.players().pilot_of(&player.id).and_then(|id| zone.seats().get(id)) {
        // Two games of one player would take the seat from each other without end.
        Some(seat) if seat.connection().is_some() && old_seat(request, zone, pilot, entry).is_none() => {
            Err(Refusal::new(ErrorCode::ZoneFull, "the player is in the zone already, in another game"))
        }
        seat => Ok(seat.map(|seat| seat.peer.id.clone())),
    }
}

/// Decides whether a zone has room for a newcomer, and whether its leader wants them.
pub(super) fn admit(zone: &HostedZone, pilot: &Pilot, entry: Option<&AddonEntry>) -> Answer {
    let settings = zone.channel().settings();
    if is_sent_away(zone, pilot, entry) {
        Err(Refusal::kicked(""))
    } else if settings.is_locked {
        Err(Refusal::new(ErrorCode::ZoneLocked, "the zone's leader has locked it"))
    } else if zone.seats().len() >= settings.player_limit {
        Err(Refusal::new(ErrorCode::ZoneFull, format!("the zone takes {} pilots", settings.player_limit)))
    } else {
        Ok(())
    }
}

fn is_sent_away(zone: &HostedZone, pilot: &Pilot, entry: Option<&AddonEntry>) -> bool {
    let entry = entry.filter(|_| pilot.features.has(Feature::Channel));
    let mark = entry.map_or_else(|| name_mark(&pilot.name), |it| stream_mark(source_of(&it.stream_secret)));
    zone.moderation().is_kicked(&mark)
        || entry.is_some_and(|it| is_kicked(zone, &it.token, it.proof.as_ref()))
}
