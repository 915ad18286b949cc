//! A seat in the storage of a browser's tab, which a reload keeps and no other tab reads.
//!
//! The tab is the player, so its seat is found under any name. It has one seat for each folder, which tells games on one site apart.

use std::cell::Cell;
use std::io;
use std::path::Path;

use deltaplan_browser::page;
use deltaplan_zone::client::{SavedSecret, SavedSeed};

use super::record::Record;

thread_local! {
    /// A game may have several zone nodes. Only one at a time has the tab's seat.
    static IS_HELD: Cell<bool> = const { Cell::new(false) };
}

/// Dropping it keeps the record.
pub struct SavedSeat {
    key: String,
    code: String,
    name: String,
    secret: SavedSecret,
}

impl SavedSeat {
    pub fn save(folder: &Path, code: &str, name: &str, seed: SavedSeed) -> io::Result<Self> {
        let record = serde_json::to_string(&Record::new(code, name, seed.clone()))?;
        let seat = Self::hold(folder, code.into(), name.into(), SavedSecret::Seed(seed))
            .ok_or_else(|| io::Error::other("another zone node has this tab's one saved seat"))?;
        let is_stored = page::store(&seat.key, &record);
        is_stored.then_some(seat).ok_or_else(|| io::Error::other("the browser denies this page its storage"))
    }

    pub fn find(folder: &Path, code: &str, _name: &str) -> Option<Self> {
        let record: Record = serde_json::from_str(&page::load(&folder.to_string_lossy())).ok()?;
        let secret = record.secret_for(code)?;
        Self::hold(folder, record.code, record.name, secret)
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    /// The name that the seat has, if that may differ from the one that it was found under.
    pub fn other_name(&self) -> Option<&str> {
        Some(&self.name)
    }

    pub fn secret(&self) -> &SavedSecret {
        &self.secret
    }

    /// The seat has ended.
    pub fn discard(self) {
        page::store(&self.key, "");
    }

    fn hold(folder: &Path, code: String, name: String, secret: SavedSecret) -> Option<Self> {
        (!IS_HELD.replace(true)).then(|| Self {
            key: folder.to_string_lossy().into_owned(),
            code,
            name,
            secret,
        })
    }
}

impl Drop for SavedSeat {
    fn drop(&mut self) {
        IS_HELD.set(false);
    }
}
