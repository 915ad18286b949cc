//! The list of public zones.

use deltaplan_protocol::v1::{AddonPublicZone, AddonZoneList};

use super::zone::HostedZone;

/// It keeps the answer within one message, even if every letter of every title needs an escape.
const MAX_LISTED: usize = 100;

/// The public zones that a game of this version could join, those with a free seat first, and then by code.
pub(super) fn list<'a>(zones: impl Iterator<Item = &'a HostedZone>, game_version: &str) -> AddonZoneList {
    let mut zones: Vec<_> =
        zones.filter(|zone| zone.game_version() == game_version).filter_map(describe).collect();
    zones.sort_by_key(|zone| zone.is_locked || zone.pilots_count >= zone.player_limit);
    zones.truncate(MAX_LISTED);
    AddonZoneList { zones }
}

fn describe(zone: &HostedZone) -> Option<AddonPublicZone> {
    let (settings, seats) = (zone.channel().settings(), zone.seats());
    Some(AddonPublicZone {
        title: settings.title?,
        code: zone.code().to_string(),
        leader_name: seats.get(seats.leader_id())?.peer.name.clone(),
        pilots_count: seats.len() as u32,
        player_limit: settings.player_limit as u32,
        is_locked: settings.is_locked,
    })
}
