//! The events and properties that wait for a game. They have a budget of their own, so that no flood of them
//! costs a blocked game its connection.

use std::collections::{BTreeSet, VecDeque};

use crate::notice::Notice;

/// Past this weight the oldest quarter is dropped.
const MAX_BYTES: usize = 16 << 20;
/// Counted for each notice beside its contents.
const NOTICE_BYTES: usize = 128;
/// Past this many senders whose events were dropped at once, the game isn't told whose they were.
const MAX_MISSED: usize = 64;

#[derive(Default)]
pub(super) struct Notices {
    /// Each with its place among all that the game is told.
    entries: VecDeque<(u64, Notice)>,
    bytes: usize,
    has_dropped_tables: bool,
}

impl Notices {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn first_place(&self) -> Option<u64> {
        self.entries.front().map(|(place, _)| *place)
    }

    pub fn push(&mut self, place: u64, notice: Notice) {
        self.bytes += weight(&notice);
        self.entries.push_back((place, notice));
        if self.bytes > MAX_BYTES {
            self.shed();
        }
    }

    pub fn pop(&mut self) -> Option<Notice> {
        let (_, notice) = self.entries.pop_front()?;
        self.bytes -= weight(&notice);
        if self.entries.is_empty() {
            self.entries.shrink_to(256);
        }
        Some(notice)
    }

    /// Whether the game needs every table again.
    pub fn take_has_dropped_tables(&mut self) -> bool {
        std::mem::take(&mut self.has_dropped_tables)
    }

    fn shed(&mut self) {
        let (place, mut missed) = (self.first_place().unwrap_or_default(), BTreeSet::new());
        while self.bytes > MAX_BYTES / 4 * 3 {
            match self.pop() {
                Some(Notice::Event { from_id, .. } | Notice::Missed { from_id }) => {
                    _ = missed.insert(from_id)
                }
                Some(Notice::Table(_)) => self.has_dropped_tables = true,
                _ => {}
            }
        }
        if missed.len() > MAX_MISSED {
            missed = ["".into()].into();
        }
        for from_id in missed.into_iter().rev() {
            self.bytes += NOTICE_BYTES;
            self.entries.push_front((place, Notice::Missed { from_id }));
        }
    }
}

fn weight(notice: &Notice) -> usize {
    NOTICE_BYTES
        + match notice {
            Notice::Event { name, data, .. } => name.len() + data.len(),
            Notice::Table(update) => update.table.weight(),
            Notice::Missed { .. } | Notice::Refused(_) => 0,
        }
}
