//! Saves a server's zones in the cluster's database, in place of a state file.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::{Context, Result};
use deltaplan_relay::Stored;

use crate::database::{Database, directory};
use crate::saver::Store;

const ZONES_PER_TRANSACTION: usize = 64;

pub struct ZoneStore {
    server: i64,
    database: Arc<Database>,
    hasher: RandomState,
    /// By code: the hash of the state that the database has.
    saved: BTreeMap<u32, u64>,
}

impl ZoneStore {
    pub(super) fn new(server: i64, database: Arc<Database>) -> Self {
        Self { server, database, hasher: RandomState::new(), saved: BTreeMap::new() }
    }
}

impl Store for ZoneStore {
    /// It writes only the zones that have changed.
    fn save(&mut self, state: Stored) -> Result<()> {
        let mut rows = BTreeMap::from_iter(self.saved.keys().map(|code| (*code, Default::default())));
        for mut zone in state.zones {
            // It changes with each connection to the server, and no other server follows it.
            zone.snapshot.next_id = 0;
            rows.insert(zone.snapshot.code.parse()?, directory::encode(&zone));
        }
        rows.retain(|code, (_, state)| self.saved.get(code) != Some(&self.hasher.hash_one(&*state)));
        for some in Vec::from_iter(rows).chunks(ZONES_PER_TRANSACTION) {
            let (server, zones) = (self.server, some.to_vec());
            let written =
                self.database.wait_for(async move |pool| directory::save(&pool, server, zones).await);
            written.context("cannot save the zones in the database")?;
            for (code, (_, state)) in some {
                match state.is_empty() {
                    true => self.saved.remove(code),
                    false => self.saved.insert(*code, self.hasher.hash_one(state)),
                };
            }
        }
        Ok(())
    }
}
