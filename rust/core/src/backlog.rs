//! The one kind of queue between a writer and a reader that may fall behind.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use deltaplan_protocol::Frame;

use crate::Time;

/// A reader whose oldest message has waited this long is behind. Also the span of states kept.
const WINDOW_S: f64 = 1.0;
/// Pruning walks the whole queue, so it runs no more often than this.
const PRUNE_INTERVAL_S: f64 = 0.25;
/// Past this many bytes, states go even if they are recent.
pub const SOFT_LIMIT_BYTES: usize = 1 << 20;
/// Past this many bytes of messages that can't be dropped, the reader is given up.
pub const HARD_LIMIT_BYTES: usize = 1 << 20;
/// Counted for each entry, so that tiny messages are bounded too.
const ENTRY_BYTES: usize = 64;

/// What makes a message obsolete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// Nothing does.
    Control,
    /// A newer message of the same stream does.
    Latest { stream: u64 },
    /// A second of newer states does, except that each pilot's last full packet stays.
    State { pilot: u64, full: bool },
}

impl Class {
    pub fn of(frame: &Frame) -> Self {
        match frame.kind.as_str() {
            "pilotState" => {
                let bot = frame.is_bot_state().then(|| frame.str("pilotId"));
                Self::state(&frame.from_id, bot, frame.body.contains_key("wing"))
            }
            "pong" | "zoneState" | "zoneSnapshot" => Self::latest(&frame.kind),
            _ => Self::Control,
        }
    }

    pub fn state(from_id: &str, bot: Option<&str>, full: bool) -> Self {
        Self::State { pilot: hash((from_id, bot)), full }
    }

    pub fn latest(stream: &str) -> Self {
        Self::Latest { stream: hash(stream) }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Debug)]
pub struct Entry<T> {
    pub item: T,
    pub class: Class,
    pub queued_at: Time,
    bytes: usize,
}

/// A queue in which a reader that has fallen behind loses only what is superseded. Whatever
/// stays keeps its order.
#[derive(Debug)]
pub struct Backlog<T> {
    entries: VecDeque<Entry<T>>,
    bytes: usize,
    next_prune: Time,
    shed_at_bytes: usize,
    dropped_states: u64,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            bytes: 0,
            next_prune: f64::NEG_INFINITY,
            shed_at_bytes: SOFT_LIMIT_BYTES,
            dropped_states: 0,
        }
    }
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
        if self.entries.front().is_some_and(|oldest| now - oldest.queued_at > WINDOW_S) {
            self.next_prune = now + PRUNE_INTERVAL_S;
            self.prune(WINDOW_S, usize::MAX);
        }
    }

    pub fn pop(&mut self) -> Option<Entry<T>> {
        let entry = self.entries.pop_front()?;
        self.bytes -= entry.bytes;
        if self.entries.is_empty() {
            self.shed_at_bytes = SOFT_LIMIT_BYTES;
            self.entries.shrink_to(64);
        }
        Some(entry)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.entries.retain(|entry| keep(&entry.item));
        self.bytes = self.entries.iter().map(|entry| entry.bytes).sum();
    }

    pub fn clear(&mut self) {
        *self = Self { dropped_states: self.dropped_states, ..Self::default() };
    }

    pub fn len(&self) -> usize {
        self.entries.len()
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

    /// A flood of states must never cost the reader its connection, so they get a fixed share.
    fn shed(&mut self) {
        self.prune(WINDOW_S, SOFT_LIMIT_BYTES / 4);
        self.shed_at_bytes = SOFT_LIMIT_BYTES.max(self.bytes + SOFT_LIMIT_BYTES / 4);
    }

    /// Keeps `budget` bytes of each pilot's newest and last full state, and as much of the others.
    fn prune(&mut self, window: f64, budget: usize) {
        struct Newer {
            newest: Time,
            has_full: bool,
        }
        let mut streams: HashMap<u64, Newer> = HashMap::new();
        let (mut essential_budget, mut recent_budget) = (budget, budget);
        let mut kept = VecDeque::new();
        while let Some(entry) = self.entries.pop_back() {
            let newer = Newer { newest: entry.queued_at, has_full: false };
            let keep = match entry.class {
                Class::Control => true,
                Class::Latest { stream } => streams.insert(stream, newer).is_none(),
                Class::State { pilot, full } => {
                    let is_newest = !streams.contains_key(&pilot);
                    let newer = streams.entry(pilot).or_insert(newer);
                    let is_essential = is_newest || (full && !newer.has_full);
                    newer.has_full |= full;
                    let budget = if is_essential { &mut essential_budget } else { &mut recent_budget };
                    let keep =
                        (is_essential || newer.newest - entry.queued_at < window) && entry.bytes <= *budget;
                    *budget -= if keep { entry.bytes } else { 0 };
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
