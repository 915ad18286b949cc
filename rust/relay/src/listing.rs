//! The list of public zones.

use std::collections::HashMap;

use deltaplan_protocol::v1::{AddonPublicZone, AddonZoneList};

use super::zone::HostedZone;

/// It keeps the answer within one message, even if every letter of every title needs an escape.
const MAX_LISTED: usize = 100;

/// The public zones that a game of this version could join, those with a free seat first, and then by code.
/// If there are too many, each address gets one zone into the list before any gets a second.
pub(super) fn list<'a>(zones: impl Iterator<Item = &'a HostedZone>, game_version: &str) -> AddonZoneList {
    let mut counts = HashMap::new();
    let with_turn = |zone: &HostedZone| {
        let (listed, count) = (describe(zone)?, counts.entry(zone.address()).or_insert(0));
        *count += 1;
        Some((*count, zone.code, listed))
    };
    let mut zones: Vec<_> =
        zones.filter(|zone| zone.game_version == game_version).filter_map(with_turn).collect();
    let is_closed = |zone: &AddonPublicZone| zone.is_locked || zone.pilots_count >= zone.player_limit;
    zones.sort_by_key(|(turn, _, zone)| (is_closed(zone), *turn));
    zones.truncate(MAX_LISTED);
    zones.sort_by_key(|(_, code, zone)| (is_closed(zone), *code));
    AddonZoneList { zones: zones.into_iter().map(|(.., zone)| zone).collect() }
}

fn describe(zone: &HostedZone) -> Option<AddonPublicZone> {
    let (settings, seats) = (zone.channel().settings(), zone.seats());
    Some(AddonPublicZone {
        title: settings.title.filter(|_| !zone.access().is_invited_only())?,
        code: zone.code.to_string(),
        leader_name: seats.get(seats.leader_id())?.peer.name.clone(),
        pilots_count: seats.len() as u32,
        player_limit: settings.player_limit as u32,
        is_locked: settings.is_locked,
        needs_password: zone.access().needs_password(),
    })
}
