//! What a server tells the others of its cluster each second, and what it makes of their reports.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use deltaplan_dispatch::Site;
use deltaplan_relay::{ListedZone, Relay};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::database::directory::{Heartbeat, LOST_AFTER_MS, ServerRow};

pub const INTERVAL: Duration = Duration::from_secs(1);
/// A pause this long between two heartbeats may have been the database's, and then the others have had it too.
const MAX_PAUSE: Duration = Duration::from_secs(3);
const BEATS_PER_CLEANING: u64 = 10;
/// A server that has missed two heartbeats gets no new matches.
const DOUBTFUL_MS: i64 = 2500;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Report {
    pub is_draining: bool,
    pub zones: usize,
    pub pilots: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub public_zones: Vec<ListedZone>,
}

impl Report {
    pub fn of(relay: &Relay) -> Self {
        let totals = relay.totals();
        Self {
            is_draining: relay.is_draining(),
            zones: totals.zones,
            pilots: totals.pilots,
            public_zones: relay.public_zones(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Server {
    /// What a redirect calls it.
    pub name: String,
    pub address: String,
    pub is_this: bool,
    pub has_queues: bool,
    pub silent_s: f64,
    /// The matches that the queues may give it.
    pub capacity: u32,
    #[serde(flatten)]
    pub report: Report,
    /// It is empty unless the server takes new matches.
    #[serde(skip)]
    pub site: Site,
}

/// The queues are at the server that has run the longest. Two may disagree for a moment, which only splits the queues.
pub fn servers_in(rows: Vec<ServerRow>, own_id: i64) -> Vec<Server> {
    let mut has_queues = true;
    let server = |ServerRow { id, address, silent_ms, site, report }| {
        let report: Report = serde_json::from_str(&report).unwrap_or_default();
        let is_willing = !report.is_draining && silent_ms < DOUBTFUL_MS;
        let site = is_willing.then(|| Site::decode(&site[..]).ok()).flatten().unwrap_or_default();
        Server {
            name: id.to_string(),
            address,
            is_this: id == own_id,
            has_queues: is_willing && std::mem::take(&mut has_queues),
            silent_s: silent_ms as f64 / 1000.0,
            capacity: site.greatest_capacity(),
            site,
            report,
        }
    };
    rows.into_iter().map(server).collect()
}

/// Counts the heartbeats that have succeeded.
#[derive(Default)]
pub struct Pulse {
    count: u64,
    /// The first and the last of those that have come in a row.
    row: Option<(Instant, Instant)>,
}

impl Pulse {
    pub fn next(
        &self,
        id: i64,
        address: SocketAddr,
        site: &Site,
        report: &Report,
        closed: Vec<u32>,
    ) -> Heartbeat {
        let lost_after = Duration::from_millis(LOST_AFTER_MS as u64);
        let is_steady =
            self.row.is_some_and(|(first, last)| last.elapsed() < MAX_PAUSE && last - first >= lost_after);
        Heartbeat {
            id,
            address: address.to_string(),
            site: site.encode_to_vec(),
            report: serde_json::to_string(report).expect("its keys are strings"),
            is_first: self.count == 0,
            is_steady,
            forgets_lost_zones: is_steady && self.count.is_multiple_of(BEATS_PER_CLEANING),
            closed,
        }
    }

    pub fn handle_success(&mut self) {
        let now = Instant::now();
        self.count += 1;
        self.row =
            Some((self.row.filter(|(_, last)| now - *last < MAX_PAUSE).map_or(now, |(first, _)| first), now));
    }
}
