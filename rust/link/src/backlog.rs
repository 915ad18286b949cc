//! The one kind of queue between a writer and a reader that may fall behind.

use std::collections::{HashMap, VecDeque};

use deltaplan_protocol::{Class, Step};
use smart_default::SmartDefault;

use crate::time::Time;

/// A reader whose oldest message has waited this long is behind. Also the span of states kept.
pub const WINDOW_S: f64 = 1.0;
/// Pruning walks the whole queue, so it runs no more often than this.
const PRUNE_INTERVAL_S: f64 = 0.25;
/// Past this many bytes, states go even if they are recent.
pub const SOFT_LIMIT_BYTES: usize = 1 << 20;
/// Past this many bytes of messages that can't be dropped, the reader is given up.
pub const HARD_LIMIT_BYTES: usize = 1 << 20;
/// Past this many bytes of changes to the roster, those that cancel each other go.
const ROSTER_LIMIT_BYTES: usize = SOFT_LIMIT_BYTES / 2;
/// Counted for each entry, so that tiny messages are bounded too.
const ENTRY_BYTES: usize = 64;

#[derive(Debug)]
pub struct Entry<T> {
    pub item: T,
    pub class: Class,
    pub queued_at: Time,
    bytes: usize,
}

/// A queue in which a reader that has fallen behind loses only what is superseded. Whatever
/// stays keeps its order.
#[derive(Debug, SmartDefault)]
pub struct Backlog<T> {
    entries: VecDeque<Entry<T>>,
    bytes: usize,
    #[default(f64::NEG_INFINITY)]
    next_prune: Time,
    #[default(SOFT_LIMIT_BYTES)]
    shed_at_bytes: usize,
    dropped_states: u64,
    has_folded: bool,
}

impl<T> Backlog<T> {
    /// Always takes the item. Check [`overflowed`](Self::overflowed) afterwards.
    pub fn push(&mut self, now: Time, item: T, class: Class, size: usize) {
        let bytes = size + ENTRY_BYTES;
        self.entries.push_back(Entry { item, class, queued_at: now, bytes });
        self.bytes += bytes;
        if self.bytes > self.shed_at_bytes {
            self.shed();
        } else if now >= self.next_prune {
            self.catch_up(now);
        }
    }

    /// Drops what is superseded, if the reader is behind.
    pub fn catch_up(&mut self, now: Time) {
        let Some(oldest_at) = self.entries.front().map(|oldest| oldest.queued_at) else { return };
        if now - oldest_at > WINDOW_S {
            self.next_prune = now + PRUNE_INTERVAL_S;
            self.prune(WINDOW_S, usize::MAX);
        } else {
            // Until then a push needn't look at the oldest entry, which has likely left the cache.
            self.next_prune = self.next_prune.max(oldest_at + WINDOW_S - PRUNE_INTERVAL_S);
        }
    }

    pub fn pop(&mut self) -> Option<Entry<T>> {
        let entry = self.entries.pop_front()?;
        self.bytes -= entry.bytes;
        if self.entries.is_empty() {
            self.shed_at_bytes = SOFT_LIMIT_BYTES;
            // This puts the ring back at its start, so that a queue which keeps up stays in a few cache lines.
            self.entries.clear();
            self.entries.shrink_to(64);
        }
        Some(entry)
    }

    pub fn front(&self) -> Option<&Entry<T>> {
        self.entries.front()
    }

    /// Drops the states that came before the last ordered message.
    pub fn drop_states_ahead_of_ordered(&mut self) {
        let mut ahead = self.entries.iter().rposition(|entry| entry.class.is_ordered()).unwrap_or(0);
        self.entries.retain(|entry| {
            let is_dropped = spend(&mut ahead, 1) && entry.class.is_lossy();
            self.dropped_states += u64::from(is_dropped);
            self.bytes -= if is_dropped { entry.bytes } else { 0 };
            !is_dropped
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.item)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.entries.retain(|entry| keep(&entry.item));
        self.bytes = self.entries.iter().map(|entry| entry.bytes).sum();
    }

    /// Moves the items that match to the end of `removed`.
    pub fn extract(&mut self, removed: &mut Vec<T>, mut matches: impl FnMut(&T) -> bool) {
        for _ in 0..self.entries.len() {
            let Some(entry) = self.entries.pop_front() else { break };
            if matches(&entry.item) {
                self.bytes -= entry.bytes;
                removed.push(entry.item);
            } else {
                self.entries.push_back(entry);
            }
        }
    }

    pub fn clear(&mut self) {
        *self = Self { dropped_states: self.dropped_states, ..Self::default() };
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The reader is so far behind that the only cure is to close its connection.
    pub fn overflowed(&self) -> bool {
        self.bytes > HARD_LIMIT_BYTES + SOFT_LIMIT_BYTES
    }

    /// The states dropped since the last call.
    pub fn take_dropped_states(&mut self) -> u64 {
        std::mem::take(&mut self.dropped_states)
    }

    /// Whether changes to the roster have been dropped since the last call.
    pub fn take_has_folded(&mut self) -> bool {
        std::mem::take(&mut self.has_folded)
    }

    /// What others do must never cost the reader its connection, so each kind of it gets a fixed share.
    fn shed(&mut self) {
        self.prune(WINDOW_S, SOFT_LIMIT_BYTES / 4);
        let is_roster =
            |entry: &&Entry<T>| matches!(entry.class, Class::Roster { .. } | Class::Notice { .. });
        if self.entries.iter().filter(is_roster).map(|entry| entry.bytes).sum::<usize>() > ROSTER_LIMIT_BYTES
        {
            self.fold_roster();
        }
        self.shed_at_bytes = SOFT_LIMIT_BYTES.max(self.bytes + SOFT_LIMIT_BYTES / 4);
    }

    /// Drops all word of the pilots who came and went unread, and of absences that have ended.
    fn fold_roster(&mut self) {
        let mut is_kept = vec![true; self.entries.len()];
        // By pilot: the entries about them since their join, and their last absence.
        let (mut visits, mut absences) = (HashMap::<u64, Vec<usize>>::new(), HashMap::new());
        let mut notices = HashMap::new();
        for (index, entry) in self.entries.iter().enumerate() {
            if let Class::Roster { pilot, .. } | Class::State { pilot, .. } = entry.class {
                visits.entry(pilot).and_modify(|visit| visit.push(index));
            }
            let mut drop_entry = |index: usize| is_kept[index] = false;
            match entry.class {
                // It may hold a whole roster, to which the steps after it apply.
                Class::Control => (visits, absences) = Default::default(),
                Class::Roster { pilot, step: Step::Joined } => _ = visits.insert(pilot, vec![index]),
                Class::Roster { pilot, step: Step::Left } => {
                    visits.remove(&pilot).into_iter().flatten().for_each(drop_entry);
                }
                Class::Roster { pilot, step: Step::Away } => _ = absences.insert(pilot, index),
                Class::Roster { pilot, step: Step::Returned } => {
                    absences.remove(&pilot).into_iter().flat_map(|away| [away, index]).for_each(drop_entry);
                }
                Class::Notice { stream } => {
                    notices.insert(stream, index).into_iter().for_each(&mut drop_entry)
                }
                _ => {}
            }
        }
        let mut is_kept = is_kept.into_iter();
        self.retain(|_| is_kept.next().unwrap_or(true));
        self.has_folded = true;
    }

    /// Keeps `budget` bytes of each pilot's newest and last full state, as much of the other states,
    /// and as much of zone states.
    fn prune(&mut self, window: f64, budget: usize) {
        struct Newer {
            newest: Time,
            has_full: bool,
        }
        let mut streams: HashMap<u64, Newer> = HashMap::new();
        let [mut essential_budget, mut recent_budget, mut zone_budget] = [budget; 3];
        let mut kept = VecDeque::new();
        while let Some(entry) = self.entries.pop_back() {
            let newer = Newer { newest: entry.queued_at, has_full: false };
            let keep = match entry.class {
                Class::Control | Class::Reliable | Class::Roster { .. } | Class::Notice { .. } => true,
                Class::ZoneState { fields } => {
                    streams.insert(fields, newer).is_none() && spend(&mut zone_budget, entry.bytes)
                }
                Class::Latest { stream } => streams.insert(stream, newer).is_none(),
                Class::State { pilot, .. } | Class::Datagram { stream: pilot } => {
                    let full = matches!(entry.class, Class::State { full: true, .. });
                    let is_newest = !streams.contains_key(&pilot);
                    let newer = streams.entry(pilot).or_insert(newer);
                    let is_essential = is_newest || (full && !newer.has_full);
                    newer.has_full |= full;
                    let budget = if is_essential { &mut essential_budget } else { &mut recent_budget };
                    let keep = (is_essential || newer.newest - entry.queued_at < window)
                        && spend(budget, entry.bytes);
                    self.dropped_states += u64::from(!keep);
                    keep
                }
            };
            if keep {
                kept.push_front(entry);
            } else {
                self.bytes -= entry.bytes;
            }
        }
        self.entries = kept;
    }
}

/// Takes `amount` from `budget`, if it has that much.
fn spend(budget: &mut usize, amount: usize) -> bool {
    budget.checked_sub(amount).map(|left| *budget = left).is_some()
}
