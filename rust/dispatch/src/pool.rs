//! The connected workers, what each offers, and which matches take up its capacity.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use deltaplan_link::{Time, check_name};
use deltaplan_matches::rules::{MAX_MODES, MAX_RULEBOOKS};
use deltaplan_matches::worker::MAX_CAPACITY;
use deltaplan_protocol::matches::{Mode, Offer, Status, WorkerReport};
use deltaplan_protocol::{MAX_MEMBERS, cut};

use crate::lease::Lease;
use crate::output::{Totals, WorkerId};
use crate::overview::WorkerRow;
use crate::site::Site;

/// A worker that reports nothing for this long is dead, frozen or stuck in a script.
const SILENCE_S: f64 = 2.5;

#[derive(Default)]
struct ConnectedWorker {
    offer: Offer,
    /// It is set while the worker is overloaded.
    limit: Option<u32>,
    heard_at: Time,
    /// The key of the match whose rules are running, and its step.
    running: (i64, u64),
    live: BTreeSet<i64>,
    /// The matches that have ended, oldest first.
    ended: VecDeque<i64>,
}

impl ConnectedWorker {
    fn has_rules(&self, status: &Status) -> bool {
        self.offer.rules.get(&status.rules) == Some(&status.rules_version)
    }

    fn room(&self, is_ended: bool) -> usize {
        let taken = if is_ended { self.ended.len() } else { self.live.len() };
        (self.offer.capacity as usize).saturating_sub(taken)
    }

    /// An overloaded worker still takes a running match that has lost its own, because that is better late than aborted.
    fn room_for_lobbies(&self) -> usize {
        self.room(false)
            .min(self.limit.map_or(usize::MAX, |limit| (limit as usize).saturating_sub(self.live.len())))
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    links: BTreeMap<WorkerId, ConnectedWorker>,
    last_id: WorkerId,
}

impl Pool {
    pub fn add(&mut self, now: Time) -> WorkerId {
        self.last_id += 1;
        self.links.insert(self.last_id, ConnectedWorker { heard_at: now, ..ConnectedWorker::default() });
        self.last_id
    }

    /// Returns the key (or 0) and step of the match whose rules were running, and the keys of all the worker's matches.
    pub fn remove(&mut self, id: WorkerId) -> Option<((i64, u64), Vec<i64>)> {
        self.links.remove(&id).map(|link| (link.running, link.live.into_iter().chain(link.ended).collect()))
    }

    pub fn ids(&self) -> impl Iterator<Item = WorkerId> {
        self.links.keys().copied()
    }

    pub fn is_draining(&self, id: WorkerId) -> bool {
        self.links.get(&id).is_some_and(|link| link.offer.is_draining)
    }

    /// Returns the match and the step that the worker has now finished, or `None` if it has been removed.
    pub fn handle_report(&mut self, now: Time, id: WorkerId, report: &WorkerReport) -> Option<(i64, u64)> {
        let link = self.links.get_mut(&id)?;
        link.heard_at = now;
        link.limit = report.limit;
        Some(std::mem::replace(&mut link.running, (report.running, report.step)))
    }

    /// Returns whether the offer is sound.
    pub fn handle_offer(&mut self, id: WorkerId, offer: &Offer) -> bool {
        let names = offer.rules.iter().flat_map(|(name, version)| [name, version]);
        let has_slots = |mode: &Mode| {
            (1..=MAX_MEMBERS as u64).contains(&(u64::from(mode.teams) * u64::from(mode.team_size)))
        };
        let is_valid = offer.capacity <= MAX_CAPACITY
            && offer.modes.len() <= MAX_RULEBOOKS * MAX_MODES
            && offer.modes.iter().all(has_slots)
            && offer.rules.len() <= MAX_RULEBOOKS
            && names.into_iter().all(|name| check_name("a name", name).is_ok());
        self.links.get_mut(&id).filter(|_| is_valid).map(|link| link.offer = offer.clone()).is_some()
    }

    /// Call it when the server itself has stalled, because a worker's silence then proves nothing.
    pub fn reset_silence(&mut self, now: Time) {
        self.links.values_mut().for_each(|link| link.heard_at = now);
    }

    pub fn find_silent(&self, now: Time) -> Option<WorkerId> {
        self.links.iter().find(|(_, link)| now >= link.heard_at + SILENCE_S).map(|(id, _)| *id)
    }

    /// The error says why no worker can take such a match, even once the match `replaced` has gone.
    pub fn check_room(&self, status: &Status, replaced: Option<i64>) -> Result<(), String> {
        let able = || self.accepting().filter(|link| link.has_rules(status));
        let (rules, version) = (cut(&status.rules, 64), cut(&status.rules_version, 64));
        if able()
            .any(|link| link.room_for_lobbies() > 0 || replaced.is_some_and(|key| link.live.contains(&key)))
        {
            Ok(())
        } else if able().next().is_some() {
            Err(format!("every worker for the rules {rules:?} is full: try again later"))
        } else if self.links.is_empty() {
            Err("no worker is connected to the server".to_owned())
        } else {
            let versions = self.accepting().filter_map(|link| link.offer.rules.get(&status.rules));
            let others = Vec::from_iter(BTreeSet::from_iter(versions.take(8)));
            let hint = if others.is_empty() { String::new() } else { format!(", only {others:?}") };
            Err(format!("no worker takes version {version:?} of the rules {rules:?}{hint}"))
        }
    }

    /// How many matches the workers that would take this one hold in all.
    pub fn capacity_for(&self, status: &Status) -> usize {
        self.accepting().filter(|link| link.has_rules(status)).map(|link| link.offer.capacity as usize).sum()
    }

    /// Reserves a place on the worker with the most room. A running match may go to a draining worker as a last resort.
    pub fn reserve(&mut self, key: i64, lease: &Lease) -> Option<WorkerId> {
        let is_ended = lease.is_ended();
        let is_willing = |link: &ConnectedWorker| !link.offer.is_draining || !(is_ended || lease.is_lobby());
        let room = |link: &ConnectedWorker| {
            if lease.is_lobby() { link.room_for_lobbies() } else { link.room(is_ended) }
        };
        let able = self
            .links
            .iter_mut()
            .filter(|(_, link)| link.has_rules(lease.status()) && room(link) > 0 && is_willing(link));
        let (id, link) =
            able.max_by_key(|(_, link)| (!link.offer.is_draining, link.limit.is_none(), room(link)))?;
        if is_ended {
            link.ended.push_back(key)
        } else {
            _ = link.live.insert(key)
        }
        Some(*id)
    }

    /// The furthest that any worker says the match had got.
    pub fn last_tick(&self, key: i64) -> u64 {
        self.links.values().filter_map(|link| link.offer.last_ticks.get(&key)).copied().max().unwrap_or(0)
    }

    /// The lobbies and matches on the workers that have these rules.
    pub fn live_keys_for(&self, status: &Status) -> impl Iterator<Item = i64> {
        self.links.values().filter(|link| link.has_rules(status)).flat_map(|link| &link.live).copied()
    }

    pub fn release(&mut self, id: WorkerId, key: i64) {
        if let Some(link) = self.links.get_mut(&id) {
            link.live.remove(&key);
            link.ended.retain(|other| *other != key);
        }
    }

    /// Notes that the match has ended. Returns an older ended match that must be dropped to make room for it.
    pub fn handle_end(&mut self, id: WorkerId, key: i64) -> Option<i64> {
        let link = self.links.get_mut(&id)?;
        link.ended.extend(link.live.take(&key));
        link.ended.front().copied().filter(|_| link.ended.len() > link.offer.capacity as usize)
    }

    fn accepting(&self) -> impl Iterator<Item = &ConnectedWorker> {
        self.links.values().filter(|link| !link.offer.is_draining)
    }

    pub fn site(&self) -> Site {
        let mut site = Site::default();
        for link in self.accepting() {
            link.offer
                .modes
                .iter()
                .for_each(|mode| site.add(mode, link.offer.capacity, link.room_for_lobbies() as u32));
        }
        site
    }

    pub fn rows(&self) -> Vec<WorkerRow> {
        let row = |(id, link): (&WorkerId, &ConnectedWorker)| {
            let Offer { capacity, is_draining, rules, .. } = link.offer.clone();
            WorkerRow { id: *id, matches: link.live.len(), capacity, limit: link.limit, is_draining, rules }
        };
        self.links.iter().map(row).collect()
    }

    pub fn totals(&self) -> Totals {
        Totals {
            workers: self.links.len(),
            draining_workers: self.links.len() - self.accepting().count(),
            capacity: self.accepting().map(|link| link.offer.capacity as usize).sum(),
            overloaded_workers: self.links.values().filter(|link| link.limit.is_some()).count(),
            ..Totals::default()
        }
    }
}
