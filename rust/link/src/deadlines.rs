//! The next deadline of each of many things, in order.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use crate::time::Time;

/// Each key has at most one deadline, which its owner remembers.
#[derive(Default)]
pub struct Deadlines<Key>(BTreeSet<(Deadline, Key)>);

impl<Key: Copy + Ord> Deadlines<Key> {
    pub fn replace(&mut self, key: Key, old: Option<Time>, new: Option<Time>) {
        if old == new {
            return;
        }
        if let Some(old) = old {
            self.0.remove(&(Deadline(old), key));
        }
        self.0.extend(new.map(|new| (Deadline(new), key)));
    }

    pub fn first(&self) -> Option<Time> {
        self.0.first().map(|(deadline, _)| deadline.0)
    }

    /// The earliest first.
    pub fn due(&self, now: Time) -> impl Iterator<Item = Key> {
        self.0.iter().take_while(move |(deadline, _)| deadline.0 <= now).map(|(_, key)| *key)
    }
}

#[derive(PartialEq)]
struct Deadline(Time);

impl Eq for Deadline {}

impl Ord for Deadline {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Deadline {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
