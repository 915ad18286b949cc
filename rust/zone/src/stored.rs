//! Zones as they pass from one relay to another: through a state file, or in a takeover.

use deltaplan_protocol::RawJson;
use deltaplan_protocol::v1::{AddonTable, ZoneSnapshot};
use serde::{Deserialize, Serialize};

/// What a relay needs after a restart. It holds each zone's secret, but no token and no password.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub next_id: u32,
    pub zones: Vec<StoredZone>,
}

/// What a relay needs to go on with one zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredZone {
    pub snapshot: ZoneSnapshot,
    /// The creator's `Zone` message.
    pub parameters: RawJson,
    /// The Unix time at which the zone's clock read 0.
    pub clock_origin: f64,
    pub queue: Vec<String>,
    /// The properties of the zone and its pilots, each table whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<AddonTable>,
}
