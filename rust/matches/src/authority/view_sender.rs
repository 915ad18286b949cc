//! The views that one game has been sent, and the patch that takes it to the next.

use std::collections::VecDeque;

use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::matches::View;
use deltaplan_protocol::rates::VIEW_PATCHES;

use crate::packet::weight;
use crate::value::{Value, diff};

/// The time between views, unless the match is played in real time.
pub(crate) const VIEW_INTERVAL_S: f64 = 0.1;
/// Both ends keep this many views as bases for datagrams.
pub(crate) const KEPT_VIEWS: usize = 64;
/// A reader with this many views unread gets none until it catches up, and then one for all that it has missed.
const MAX_UNREAD_VIEWS: u64 = 12;
/// A larger patch takes so many UDP packets that it would often be lost.
const MAX_DATAGRAM_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Due {
    No,
    /// A view is sent if it has changed, and keeps its order with statuses and answers.
    Reliably,
    /// A view is sent in any case, as a datagram if the reader has confirmed a recent one.
    Soon,
}

/// The patches of one round of views. Readers who see the same, and have seen the same, share one.
#[derive(Default)]
pub(crate) struct Patches(Vec<([Value; 2], Vec<u8>)>);

impl Patches {
    fn between(&mut self, old: &Value, new: &Value) -> Vec<u8> {
        match self.0.iter().find(|([from, to], _)| from == old && to == new) {
            Some((_, patch)) => patch.clone(),
            None => self.0.push_mut(([old.clone(), new.clone()], diff(old, new))).1.clone(),
        }
    }
}

#[derive(Default)]
pub(crate) struct ViewSender {
    /// The last view that went reliably, and its revision.
    reliable: Option<(Value, u64)>,
    /// The views from the newest that is confirmed on. Nothing is kept for a reader that confirms none.
    recent: VecDeque<(u64, Value)>,
    /// The numbers of the last view, and of the newest that is confirmed.
    number: u64,
    confirmed: u64,
    has_sent_datagram: bool,
    statuses: u32,
    sent_at: Option<Time>,
    /// The last tick at which the last view was found unchanged, or 0.
    unchanged_until: u64,
    /// How many have gone reliably, and how many of those have been read.
    sent: u64,
    read: u64,
    budget: Bucket,
}

impl ViewSender {
    pub fn has_view(&self) -> bool {
        self.reliable.is_some()
    }

    pub fn keeps_up(&self) -> bool {
        self.sent < self.read.saturating_add(MAX_UNREAD_VIEWS)
    }

    pub fn is_over_rate(&self, now: Time) -> bool {
        self.budget.is_overdrawn(now, VIEW_PATCHES)
    }

    pub fn is_fresh(&self, now: Time) -> bool {
        self.sent_at.is_some_and(|at| now < at + VIEW_INTERVAL_S / 2.0)
    }

    pub fn note_status(&mut self) {
        self.statuses += 1;
    }

    pub fn handle_views_read(&mut self, count: u64) {
        self.read = count.min(self.sent);
    }

    pub fn handle_confirmation(&mut self, number: u64) {
        self.confirmed = self.confirmed.max(number.min(self.number));
        while self.recent.pop_front_if(|(own, _)| *own < self.confirmed).is_some() {}
    }

    /// The update that takes the reader to this view, unless it needs none. `head` has all but the patch.
    pub fn show(
        &mut self,
        now: Time,
        view: &Value,
        head: View,
        due: Due,
        patches: &mut Patches,
    ) -> Option<View> {
        let base = self.recent.front().filter(|(number, _)| due == Due::Soon && *number == self.confirmed);
        let datagram = base.map(|(number, base)| (*number, patches.between(base, view)));
        let (is_first, shown) = (!self.has_view(), Some((view.clone(), head.revision)));
        let (base, patch) = match datagram.filter(|(_, patch)| patch.len() <= MAX_DATAGRAM_BYTES) {
            Some(datagram) => datagram,
            None if due == Due::Reliably && !self.has_sent_datagram && self.reliable == shown => {
                self.unchanged_until = head.tick;
                return None;
            }
            None => {
                self.sent += 1;
                (
                    0,
                    patches
                        .between(&std::mem::replace(&mut self.reliable, shown).unwrap_or_default().0, view),
                )
            }
        };
        self.number += 1;
        self.has_sent_datagram = base > 0;
        self.sent_at = Some(now);
        if due == Due::Soon || self.confirmed > 0 {
            self.recent.push_back((self.number, view.clone()));
            self.recent.drain(..self.recent.len().saturating_sub(KEPT_VIEWS));
        }
        let (number, statuses, unchanged_until) =
            (self.number, self.statuses, std::mem::take(&mut self.unchanged_until));
        let update = View { patch, hash: view.hash(), unchanged_until, number, base, statuses, ..head };
        if !is_first {
            self.budget.spend(now, VIEW_PATCHES.per_s, weight(&update));
        }
        Some(update)
    }
}
