//! What waits to be written to each link: the current one, and those that still close.

use std::collections::BTreeMap;

use deltaplan_protocol::{Class, Text};

use crate::backlog::Backlog;
use crate::link::{LinkId, Transmit};
use crate::time::Time;

#[derive(Default)]
struct Link {
    outbox: Backlog<Text>,
    wants_ping: bool,
    close_code: Option<u16>,
    is_ready: bool,
}

#[derive(Default)]
pub(crate) struct Links {
    by_id: BTreeMap<LinkId, Link>,
    last_id: LinkId,
    bytes_out: u64,
    dropped_states: u64,
}

impl Links {
    pub fn poll_ready(&mut self) -> Option<LinkId> {
        self.by_id.iter_mut().find_map(|(id, link)| std::mem::take(&mut link.is_ready).then_some(*id))
    }

    pub fn poll_transmit(&mut self, id: LinkId) -> Option<Transmit> {
        let link = self.by_id.get_mut(&id)?;
        if std::mem::take(&mut link.wants_ping) {
            return Some(Transmit::Ping);
        }
        let Some(entry) = link.outbox.pop() else { return link.close_code.map(Transmit::Close) };
        self.bytes_out += entry.item.size() as u64;
        Some(Transmit::Text(entry.item))
    }

    pub fn contains(&self, id: LinkId) -> bool {
        self.by_id.contains_key(&id)
    }

    pub fn is_closing(&self, id: LinkId) -> bool {
        self.by_id.get(&id).is_none_or(|link| link.close_code.is_some())
    }

    pub(super) fn open(&mut self) -> LinkId {
        self.last_id += 1;
        self.by_id.insert(self.last_id, Link::default());
        self.last_id
    }

    pub(super) fn remove(&mut self, id: LinkId) {
        self.by_id.remove(&id);
    }

    pub(super) fn send(&mut self, now: Time, id: LinkId, text: Text, class: Class) {
        if let Some(link) = self.by_id.get_mut(&id) {
            let size = text.size();
            link.outbox.push(now, text, class, size);
            link.is_ready = true;
            self.dropped_states += link.outbox.take_dropped_states();
        }
    }

    pub(super) fn ping(&mut self, id: LinkId) {
        if let Some(link) = self.by_id.get_mut(&id) {
            (link.wants_ping, link.is_ready) = (true, true);
        }
    }

    /// What waits in the outbox still goes out.
    pub(super) fn close(&mut self, id: LinkId, code: u16) {
        if let Some(link) = self.by_id.get_mut(&id) {
            (link.close_code, link.is_ready) = (Some(code), true);
        }
    }

    pub(super) fn has_overflowed(&self, id: LinkId) -> bool {
        self.by_id.get(&id).is_some_and(|link| link.outbox.overflowed())
    }

    pub(super) fn bytes_out(&self) -> u64 {
        self.bytes_out
    }

    pub(super) fn dropped_states(&self) -> u64 {
        self.dropped_states
    }
}
