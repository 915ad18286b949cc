//! Zones as they pass from one relay to another: through a state file, or in a takeover.

use std::collections::BTreeMap;

use deltaplan_protocol::v1::{AddonAccess, AddonTable, ZoneSnapshot};
use deltaplan_protocol::{Object, RawJson};
use serde::{Deserialize, Serialize};

use crate::access::ZoneSecret;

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
    #[serde(default, skip_serializing_if = "StoredPlayers::is_empty")]
    pub players: StoredPlayers,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredPlayers {
    /// By pilot: the players who have logged in.
    pub ids: BTreeMap<String, String>,
    /// By player: their names. Unless it is empty, the zone is for these alone.
    pub reserved: BTreeMap<String, String>,
}

impl StoredPlayers {
    fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.reserved.is_empty()
    }
}

impl StoredZone {
    /// A zone that a server makes itself, with no code yet and for any version of the game. `created_at` is in Unix seconds.
    pub fn reserved(key: String, names: BTreeMap<String, String>, created_at: f64) -> Self {
        // A server that takes the zone over before its first save must have the secret that its pilots have heard.
        let secret = ZoneSecret::new(&[], &key).as_bytes().to_vec();
        let snapshot = ZoneSnapshot {
            zone_key: key,
            next_join_order: 1,
            addon_access: Some(AddonAccess { is_invited_only: true, secret, ..AddonAccess::default() }),
            ..ZoneSnapshot::default()
        };
        Self {
            snapshot,
            parameters: RawJson::from(&Object::new()),
            clock_origin: created_at,
            queue: Vec::new(),
            tables: Vec::new(),
            players: StoredPlayers { ids: BTreeMap::new(), reserved: names },
        }
    }
}
