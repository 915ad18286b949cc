//! The JSON of `/v1/status`.

use std::time::{Duration, UNIX_EPOCH};

use deltaplan_relay::ZoneInfo;
use serde_json::{Value, json};

use super::shared::Shared;

/// Only a `detailed` status lists the zones, whose codes let people in.
pub(super) fn render(shared: &Shared, detailed: bool) -> String {
    let (config, totals, dropped_states, zones) = shared.hub.with(|relay, _| {
        let zones = if detailed { relay.zones() } else { Vec::new() };
        (relay.config().clone(), relay.totals(), relay.stats().dropped_states, zones)
    });
    let mut status = json!({
        "server_version": config.server_version,
        "started_at": rfc3339(shared.started_at),
        "connections": totals.connections,
        "zone_count": totals.zones,
        "pilot_count": totals.pilots,
        "dropped_states": dropped_states,
        "runtime": shared.config.monitoring.map_or_else(|| json!({}), |monitoring| (monitoring.runtime)()),
        "zones": zones.iter().map(describe).collect::<Value>(),
    });
    if !config.game_version.is_empty() {
        status["game_version"] = config.game_version.into();
    }
    status.to_string()
}

fn describe(zone: &ZoneInfo) -> Value {
    let members = zone.members.iter().map(|member| {
        let mut described = json!({
            "id": member.peer.id,
            "name": member.peer.name,
            "version": zone.game_version,
            "join_order": member.peer.join_order,
            "joined_at": rfc3339(member.joined_at),
            "away": member.away,
        });
        member.player_id.iter().for_each(|id| described["player_id"] = id.as_str().into());
        described
    });
    json!({
        "code": zone.code,
        "version": zone.game_version,
        "created_at": rfc3339(zone.created_at),
        "leader": zone.leader_id,
        "members": members.collect::<Value>(),
    })
}

fn rfc3339(unix_seconds: f64) -> String {
    /// The formatter ends with the year 9999, and a restored zone's times come from a file.
    const LATEST: f64 = 253_402_300_799.0;
    let since_epoch = Duration::from_secs(unix_seconds.min(LATEST) as u64);
    humantime::format_rfc3339_seconds(UNIX_EPOCH + since_epoch).to_string()
}
