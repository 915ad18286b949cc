//! The list of public zones.

use std::collections::HashMap;

use deltaplan_protocol::v1::{AddonPublicZone, AddonZoneList};
use serde::{Deserialize, Serialize};

use super::zone::HostedZone;

/// It keeps the answer within one message, even if every letter of every title needs an escape.
const MAX_LISTED: usize = 100;

/// A public zone, as one server tells the others of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedZone {
    game_version: String,
    /// Counts the public zones of its address from 1.
    turn: u32,
    zone: AddonPublicZone,
}

/// The public zones that a game of this version could join, those with a free seat first, and then by code.
pub(super) fn list<'a>(
    zones: impl Iterator<Item = &'a HostedZone>,
    elsewhere: &[ListedZone],
    game_version: &str,
) -> AddonZoneList {
    let others = elsewhere.iter().filter(|listed| listed.game_version == game_version).cloned();
    let own = choose(zones.filter(|zone| zone.game_version == game_version));
    let mut zones = Vec::from_iter(first_turns(own.into_iter().chain(others).collect()).map(|it| it.zone));
    zones.sort_by_cached_key(|zone| (is_closed(zone), zone.code.len(), zone.code.clone()));
    zones.dedup_by(|one, other| one.code == other.code);
    AddonZoneList { zones }
}

pub(super) fn choose<'a>(zones: impl Iterator<Item = &'a HostedZone>) -> Vec<ListedZone> {
    let mut counts = HashMap::new();
    let with_turn = |hosted: &HostedZone| {
        let (zone, count) = (describe(hosted)?, counts.entry(hosted.address()).or_insert(0));
        *count += 1;
        Some(ListedZone { game_version: hosted.game_version.clone(), turn: *count, zone })
    };
    first_turns(zones.filter_map(with_turn).collect()).collect()
}

/// If there are too many, each address gets one zone into the list before any gets a second.
fn first_turns(mut zones: Vec<ListedZone>) -> impl Iterator<Item = ListedZone> {
    zones.sort_by_key(|listed| (is_closed(&listed.zone), listed.turn));
    zones.into_iter().take(MAX_LISTED)
}

fn is_closed(zone: &AddonPublicZone) -> bool {
    zone.is_locked || zone.pilots_count >= zone.player_limit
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
