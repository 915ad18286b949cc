//! The servers that a queue's matches can go to, and how much room each has.

use std::collections::BTreeMap;

use deltaplan_link::{Refusal, Time};
use deltaplan_matches::Reason;
use deltaplan_protocol::cut;
use deltaplan_protocol::matches::Mode;

use crate::site::Site;

/// By then a server's own figure counts a match that was sent to it.
const SENT_S: f64 = 3.0;

#[derive(Default)]
pub(super) struct Sites {
    /// By the server's name, which for this server is empty.
    by_server: BTreeMap<String, Site>,
    /// By the match's key: where it has gone, and when.
    sent: BTreeMap<i64, (String, Time)>,
}

impl Sites {
    pub fn set_others(&mut self, others: Vec<(String, Site)>) {
        self.by_server.retain(|server, _| server.is_empty());
        self.by_server.extend(others);
    }

    /// `is_counted` says whether this server's figure counts the match with that key.
    pub fn set_own(&mut self, now: Time, site: Site, is_counted: impl Fn(i64) -> bool) {
        self.by_server.insert(String::new(), site);
        self.sent.retain(|key, (_, at)| now < *at + SENT_S && !is_counted(*key));
    }

    pub fn find_mode(&self, rules: &str, version: &str, name: &str) -> Result<&Mode, Refusal> {
        let all = || self.by_server.values().flat_map(|site| &site.modes).filter(|mode| mode.rules == rules);
        let own = || all().filter(|mode| mode.rules_version == version);
        own().find(|mode| mode.name == name).ok_or_else(|| {
            let (rules, version, name) = (cut(rules, 64), cut(version, 64), cut(name, 64));
            let mut names = Vec::from_iter(own().map(|mode| &mode.name));
            names.sort();
            names.dedup();
            match names.is_empty() {
                true => Refusal::new(
                    Reason::NO_WORKER,
                    format!("no worker has a queue for version {version:?} of the rules {rules:?}"),
                ),
                false => Refusal::new(
                    Reason::UNKNOWN_MODE,
                    format!("the rules {rules:?} have no mode {name:?}, only {names:?}"),
                ),
            }
        })
    }

    /// The matches of that mode which all workers take together, whether or not they have room now.
    pub fn capacity(&self, mode: &Mode) -> usize {
        self.by_server.values().map(|site| site.capacity(mode)).sum()
    }

    /// By server.
    pub fn rooms(&self, mode: &Mode) -> BTreeMap<String, usize> {
        let mut rooms = BTreeMap::from_iter(
            self.by_server.iter().map(|(server, site)| (server.clone(), site.room(mode))),
        );
        for (server, _) in self.sent.values() {
            rooms.entry(server.clone()).and_modify(|room| *room = room.saturating_sub(1));
        }
        rooms
    }

    pub fn note_sent(&mut self, now: Time, key: i64, server: String) {
        self.sent.insert(key, (server, now));
    }
}
