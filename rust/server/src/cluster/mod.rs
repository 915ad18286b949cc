//! Several servers behind one address. Their PostgreSQL says which has each zone, and holds each zone's state for the day
//! that its server is lost.

mod forward;
mod heartbeat;
mod zone_store;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use deltaplan_dispatch::Site;
use deltaplan_relay::{ConnId, Finding, Question, Stored, StoredZone, code_range};
use deltaplan_transport::random_seed;
use deltaplan_transport::server::Hub;
use deltaplan_transport::server::routes::Upstream;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tracing::{info, warn};

use crate::database::directory::{self, Sought, ZoneRow};
use crate::database::{self, Database};
pub use heartbeat::Server;
use heartbeat::{Pulse, Report};
use zone_store::ZoneStore;

/// Codes that are drawn for one claim, and claims that are made before every code counts as taken.
const CODES_PER_CLAIM: usize = 16;
const CLAIMS: usize = 4;

pub struct Cluster {
    /// Names this run. It is never 0, which stands for no server.
    id: i64,
    /// Where the other servers reach this one.
    address: SocketAddr,
    database: Arc<Database>,
    state: Mutex<State>,
}

struct State {
    /// As of the last heartbeat. It is empty before the first.
    servers: Vec<Server>,
    /// How many codes are in use, by their number of digits.
    code_counts: BTreeMap<u32, usize>,
    /// The codes whose rows are this server's, and whose zones it has opened. One that the relay lacks has closed.
    opened: BTreeSet<u32>,
    is_stopped: bool,
    rng: StdRng,
}

impl Cluster {
    pub fn new(address: SocketAddr, database: Arc<Database>) -> Self {
        let (mut rng, (servers, code_counts, opened)) =
            (StdRng::from_seed(random_seed()), Default::default());
        let id = rng.random_range(1..=i64::MAX);
        Self {
            id,
            address,
            database,
            state: Mutex::new(State { servers, code_counts, opened, is_stopped: false, rng }),
        }
    }

    pub fn servers(&self) -> Vec<Server> {
        self.state().servers.clone()
    }

    pub fn zone_store(&self) -> ZoneStore {
        ZoneStore::new(self.id, self.database.clone())
    }

    /// `None` unless that is another server's name.
    pub fn forward(&self, server: &str, pilot: IpAddr) -> Option<Upstream> {
        let address =
            self.state().servers.iter().find(|it| it.name == server && !it.is_this)?.address.clone();
        Some(Box::pin(forward::dial(address, pilot)))
    }

    /// Reports each second until the server stops. `own_site` says what its workers can take, and `inform` hears of all servers.
    pub async fn keep_reporting(&self, hub: &Hub, own_site: impl Fn() -> Site, inform: impl Fn(&[Server])) {
        let (mut pulse, mut unvisited) = (Pulse::default(), Vec::new());
        loop {
            let (report, codes, has_failed) =
                hub.with(|relay, _| (Report::of(relay), relay.codes(), relay.has_failed()));
            if has_failed || self.state().is_stopped {
                return;
            }
            let is_closed = |code: &u32| codes.binary_search(code).is_err();
            // A zone that nobody has visited counts as opened and closed, so that no late visitor opens it without a row.
            self.state().opened.extend(unvisited.drain(..));
            let closed = Vec::from_iter(self.state().opened.iter().copied().filter(is_closed));
            let beat = pulse.next(self.id, self.address, &own_site(), &report, closed.clone());
            if let Ok(roll) = self.database.run(async move |pool| directory::beat(&pool, beat).await).await {
                pulse.handle_success();
                let lost =
                    Vec::from_iter(codes.into_iter().filter(|code| !roll.own_codes.contains_key(code)));
                let mut servers = heartbeat::servers_in(roll.servers, self.id);
                let mut listed = Vec::new();
                for server in &mut servers {
                    listed.extend(server.report.public_zones.drain(..).filter(|_| !server.is_this));
                }
                inform(&servers);
                let mut state = self.state();
                closed.iter().chain(&lost).for_each(|code| _ = state.opened.remove(code));
                unvisited.extend(
                    roll.own_codes
                        .iter()
                        .filter(|(code, is_old)| **is_old && !state.opened.contains(code))
                        .map(|it| *it.0),
                );
                (state.servers, state.code_counts) = (servers, roll.code_counts);
                drop(state);
                hub.tell(|relay, now| {
                    relay.set_zones_elsewhere(listed);
                    for code in lost {
                        warn!(
                            zone = code,
                            "another server has taken a zone over, because this one seemed lost"
                        );
                        relay.give_up(now, code);
                    }
                });
            }
            tokio::time::sleep(heartbeat::INTERVAL).await;
        }
    }

    /// Hands the zones of a state file to whichever server their pilots come to.
    pub fn import(&self, stored: Stored) -> anyhow::Result<()> {
        for zone in stored.zones {
            let code = zone.snapshot.code.parse()?;
            let claimed = self
                .database
                .wait_for(async move |pool| directory::claim(&pool, 0, &[code], Some(&zone)).await);
            if claimed.context("cannot move the state file's zones into the database")?.is_none() {
                warn!(
                    zone = code,
                    "a zone of the state file is dropped, because the cluster has its code already"
                );
            }
        }
        Ok(())
    }

    pub async fn answer(self: Arc<Self>, hub: Arc<Hub>, connection: ConnId, question: Question) {
        let finding = match question {
            // The others would take a zone of a server that they don't know yet.
            _ if self.state().servers.is_empty() => Ok(Finding::Unknown),
            Question::NewCode { may_be_long } => self.claim(self.id, may_be_long, None).await.map(|code| {
                self.state().opened.extend(code);
                code.map_or(Finding::Here, Finding::NewCode)
            }),
            Question::Code(code) => self.find(&hub, Sought::Code(code)).await,
            Question::Key(key) => self.find(&hub, Sought::Key(key)).await,
        };
        hub.tell(|relay, now| relay.handle_finding(now, connection, finding.unwrap_or(Finding::Unknown)));
    }

    /// Gives a zone to the server with that name, or with an empty one to this. Returns its code.
    pub async fn open_zone(&self, server: &str, zone: StoredZone) -> Option<u32> {
        self.claim(server.parse().unwrap_or(self.id), true, Some(zone)).await.ok()?
    }

    /// Call it before the relay stops, whose zones must then stay in the database.
    pub fn stop(&self) {
        self.state().is_stopped = true;
    }

    /// Call it once those zones are saved. If it fails, the others wait for a few seconds more.
    pub fn leave(&self) {
        let id = self.id;
        _ = self.database.wait_for(async move |pool| directory::leave(&pool, id).await);
    }

    async fn claim(
        &self,
        server: i64,
        may_be_long: bool,
        zone: Option<StoredZone>,
    ) -> database::Result<Option<u32>> {
        for _ in 0..CLAIMS {
            let (codes, zone) = (self.draw_codes(may_be_long), zone.clone());
            let claimed = self
                .database
                .read(async move |pool| directory::claim(&pool, server, &codes, zone.as_ref()).await);
            if let Some(code) = claimed.await? {
                return Ok(Some(code));
            }
        }
        Ok(None)
    }

    /// The code counts as taken from now on, so that a crowd which comes between two heartbeats gets longer codes.
    fn draw_codes(&self, may_be_long: bool) -> Vec<u32> {
        let State { code_counts, rng, .. } = &mut *self.state();
        let digits = |code: u32| code.ilog10() + 1;
        let range =
            code_range(may_be_long, |codes| code_counts.get(&digits(codes.start)).copied().unwrap_or(0));
        let Some(range) = range else { return Vec::new() };
        *code_counts.entry(digits(range.start)).or_default() += 1;
        (0..CODES_PER_CLAIM).map(|_| rng.random_range(range.clone())).collect()
    }

    async fn find(&self, hub: &Hub, sought: Sought) -> database::Result<Finding> {
        let id = self.id;
        match self.database.read(async move |pool| directory::find(&pool, id, sought).await).await? {
            Some(ZoneRow { server, is_alive: true, .. }) if server != id => {
                return Ok(Finding::Elsewhere(server.to_string()));
            }
            Some(ZoneRow { code, state, .. }) if !state.is_empty() && self.state().opened.insert(code) => {
                let restored = serde_json::from_str(&state).map_err(|cause| cause.to_string()).and_then(
                    |mut zone: StoredZone| {
                        zone.snapshot.code = code.to_string();
                        let has_pilots = !zone.snapshot.seats.is_empty();
                        hub.with(|relay, now| relay.restore(now, Stored { next_id: 0, zones: vec![zone] }))
                            .map(|()| has_pilots)
                    },
                );
                match restored {
                    Ok(true) => info!(zone = code, "taking over a zone of a lost server"),
                    Ok(false) => {}
                    Err(cause) => warn!(zone = code, cause, "a zone in the database is damaged"),
                }
            }
            _ => {}
        }
        Ok(Finding::Here)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
