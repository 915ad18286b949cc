//! What has been written and not yet confirmed, and so how fast more may follow.
//!
//! A socket takes far more than a thin link carries, and a proxy's buffers take more again. Only the far end
//! knows how far behind it is, so the sender puts marks in the stream and the reader confirms them.

use std::collections::VecDeque;

use deltaplan_protocol::v1::AddonReceipt;

use super::bandwidth::{Arrival, Bandwidth, MIN_RATE};
use crate::time::{RecentLeast, Time};

/// A write ends with a mark if this many bytes and this much time have passed since the last one.
const MARK_AFTER: (u64, f64) = (400, 0.09);
/// A long write has a mark after every so many bytes.
const MAX_UNMARKED_BYTES: u64 = 8192;
/// Past this many unconfirmed marks, a new one replaces the last.
const MAX_MARKS: usize = 256;
/// It carries a full zone in JSON at a round trip of 0.8 s.
const MAX_UNCONFIRMED_BYTES: u64 = 64 * 1024;
/// A receipt is overdue when it has taken this much longer than the quickest of late.
const TIMEOUT_S: f64 = 0.5;
/// What the quickest receipt is taken to be until one has come.
const FIRST_ROUND_TRIP_S: f64 = 0.3;
/// A limited link takes this many seconds' worth of its rate at once.
const BURST_S: f64 = 0.1;

#[derive(Clone, Copy, Default)]
struct Mark {
    number: u32,
    sent_at: Time,
    /// All bytes written before it.
    bytes: u64,
    frame_bytes: usize,
}

#[derive(Default)]
pub(super) struct Window {
    written: u64,
    last_frame_bytes: usize,
    confirmed: u64,
    last_mark: Mark,
    unconfirmed: VecDeque<Mark>,
    round_trip: RecentLeast,
    bandwidth: Bandwidth,
    /// When all that was sent under a limit has been paid for.
    paid_at: Time,
}

impl Window {
    /// What the link has proved to carry, if that is less than it was offered.
    pub fn thin_rate(&self) -> Option<f64> {
        self.bandwidth.rate()
    }

    pub fn least_round_trip_s(&self) -> Option<f64> {
        self.round_trip.get()
    }

    /// The limit in bytes a second, if there is one. With too much unconfirmed, a trickle still goes out. So a
    /// pilot whose receipts are stuck behind a full downlink isn't lost to the others.
    pub fn rate(&self, now: Time) -> Option<f64> {
        let timeout_s = self.round_trip.get().unwrap_or(FIRST_ROUND_TRIP_S) + TIMEOUT_S;
        let is_overdue = self.unconfirmed.front().is_some_and(|oldest| now - oldest.sent_at > timeout_s);
        let is_full = self.written - self.confirmed >= MAX_UNCONFIRMED_BYTES;
        if is_overdue || is_full { Some(MIN_RATE) } else { self.bandwidth.rate() }
    }

    /// When the next message may go, unless a receipt comes first.
    pub fn open_at(&self, now: Time) -> Time {
        if self.rate(now).is_some() { now.max(self.paid_at - BURST_S) } else { now }
    }

    /// A message has been chosen for the next frame.
    pub fn spend(&mut self, now: Time, size: usize) {
        self.paid_at = self.rate(now).map_or(now, |rate| self.paid_at.max(now) + size as f64 / rate);
    }

    pub fn handle_written(&mut self, size: usize) {
        self.written += size as u64;
        self.last_frame_bytes = size;
    }

    pub fn needs_mark_at_once(&self) -> bool {
        self.written - self.last_mark.bytes >= MAX_UNMARKED_BYTES
    }

    /// The number of a mark to send now, if one is due.
    pub fn poll_mark(&mut self, now: Time) -> Option<u32> {
        let Mark { number, sent_at, bytes, .. } = self.last_mark;
        let is_due = self.written - bytes >= MARK_AFTER.0 && now - sent_at >= MARK_AFTER.1;
        if !is_due && !self.needs_mark_at_once() {
            return None;
        }
        let number = number.wrapping_add(1).max(1);
        self.last_mark =
            Mark { number, sent_at: now, bytes: self.written, frame_bytes: self.last_frame_bytes };
        self.unconfirmed.truncate(MAX_MARKS - 1);
        self.unconfirmed.push_back(self.last_mark);
        Some(self.last_mark.number)
    }

    pub fn handle_receipt(&mut self, now: Time, receipt: &AddonReceipt) {
        let Some(index) = self.unconfirmed.iter().position(|mark| mark.number == receipt.confirmed) else {
            return;
        };
        let (Mark { sent_at, bytes, frame_bytes, .. }, old_rate) = (self.unconfirmed[index], self.rate(now));
        self.unconfirmed.drain(..=index);
        self.confirmed = bytes;
        self.round_trip.add(now, now - sent_at);
        let arrived_at = f64::from(receipt.arrived_ms) / 1000.0;
        self.bandwidth.handle_arrival(now, Arrival { sent_at, arrived_at, bytes, frame_bytes });
        // A higher rate pays off the debt sooner. A lower one never lengthens it, or a trickle would start late.
        if let Some((old, new)) = old_rate.zip(self.rate(now)).filter(|(old, new)| new > old) {
            self.paid_at = now + (self.paid_at - now).max(0.0) * old / new;
        }
    }
}
