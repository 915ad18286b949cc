//! Puts the views of one attachment together from their patches.

use std::collections::VecDeque;

use deltaplan_protocol::matches::View;

use crate::authority::view_sender::KEPT_VIEWS;
use crate::seen::Seen;
use crate::value::{Value, apply};

/// The authority gets a receipt after this many views that came reliably.
const VIEWS_PER_RECEIPT: u64 = 3;
/// It lies beyond the longest time limit at the highest rate.
const MAX_TICK: u64 = u32::MAX as u64;

/// A view's patch doesn't lead to its hash, or no authority would have given it its tick.
pub(crate) struct BadView;

#[derive(Default)]
pub(crate) struct ViewReader {
    seen: Seen,
    number: u64,
    /// The last view that came reliably.
    reliable: Value,
    /// By number: the views that a datagram may build on. They are kept from the first that this game confirms.
    bases: VecDeque<(u64, Value)>,
    statuses: u32,
    read: u64,
    receipt: u64,
}

impl ViewReader {
    pub fn seen(&self) -> &Seen {
        &self.seen
    }

    pub fn note_status(&mut self) {
        self.statuses += 1;
    }

    /// Keeps the newest view as a base, and returns its number.
    pub fn confirm(&mut self) -> u64 {
        if self.bases.back().is_none_or(|(number, _)| *number < self.number) {
            self.bases.push_back((self.number, self.seen.view.clone()));
            self.bases.drain(..self.bases.len().saturating_sub(KEPT_VIEWS));
        }
        self.number
    }

    /// Returns whether it is the newest.
    pub fn handle_view(&mut self, update: &View) -> Result<bool, BadView> {
        let is_newest = update.number > self.number;
        let base = match self.bases.iter().find(|(number, _)| *number == update.base) {
            _ if update.base == 0 => &self.reliable,
            Some((_, base)) if is_newest && update.statuses <= self.statuses => base,
            _ => return Ok(false),
        };
        if is_newest && !(self.seen.tick..=MAX_TICK).contains(&update.tick) {
            return Err(BadView);
        }
        let is_valid = |it: &Value| it.hash() == update.hash && it.is_dictionary();
        let view = apply(base, &update.patch).ok().filter(is_valid).ok_or(BadView)?;
        if update.base == 0 {
            self.reliable = view.clone();
            self.read += 1;
        }
        while self.bases.pop_front_if(|(number, _)| *number < update.base).is_some() {}
        if is_newest {
            let &View { tick, revision, number, .. } = update;
            let unchanged_until = self.seen.unchanged_until.max(update.unchanged_until);
            self.seen = Seen { view, tick, unchanged_until, revision };
            self.number = number;
        }
        Ok(is_newest)
    }

    /// How many views have come reliably, if the authority should hear that.
    pub fn poll_receipt(&mut self) -> Option<u64> {
        (self.read >= self.receipt + VIEWS_PER_RECEIPT).then(|| {
            self.receipt = self.read;
            self.read
        })
    }
}
