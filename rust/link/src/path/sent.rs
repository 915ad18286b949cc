//! The packets that have yet to be acknowledged, and what acknowledgements tell of the round trip and the loss.

use std::collections::VecDeque;

use deltaplan_protocol::paths::{Delivery, Packet};

use super::read::{ACK_DELAY_S, LOSS_WEIGHT};
use crate::time::{RecentLeast, Time};

/// Past this many, the oldest is forgotten.
const MAX_PACKETS: usize = 1024;
/// A path is down when nothing has been acknowledged for this much longer than it should take. At ten states a
/// second that rides out one lost packet, and keeps the gap at a fallback to half a second.
const GRACE_S: f64 = 0.11;
/// The most that a varying round trip adds to the wait.
const MAX_VARIATION_S: f64 = 0.2;

/// An ordered frame's number, and the index of one of its pieces.
type PieceId = (u64, u32);

pub(crate) struct Outcome {
    pub piece: (u64, u32),
    pub sent_at: Time,
    pub has_arrived: bool,
}

struct Record {
    number: u64,
    sent_at: Time,
    wants_acknowledgement: bool,
    /// It wasn't sent into an outage.
    is_counted: bool,
    ordered: Vec<PieceId>,
}

#[derive(Default)]
pub(super) struct Sent {
    last_number: u64,
    records: VecDeque<Record>,
    outcomes: VecDeque<Outcome>,
    /// The smoothed round trip, and its mean deviation.
    round_trip: Option<(f64, f64)>,
    least_round_trip: RecentLeast,
    /// The last sample, and when it was taken.
    last_round_trip: (f64, Time),
    loss: f64,
}

impl Sent {
    pub fn next_number(&self) -> u64 {
        self.last_number + 1
    }

    pub fn handle_sent(&mut self, now: Time, packet: &Packet, is_counted: bool) {
        self.last_number = packet.number;
        let ordered = packet.pieces.iter().filter(|piece| piece.delivery() != Delivery::LOSSY);
        if self.records.len() == MAX_PACKETS {
            self.records.pop_front();
        }
        self.records.push_back(Record {
            number: packet.number,
            sent_at: now,
            wants_acknowledgement: packet.is_probe || !packet.pieces.is_empty(),
            is_counted,
            ordered: ordered.map(|piece| (piece.frame, piece.index)).collect(),
        });
    }

    /// Returns whether it tells of a packet that wasn't known to have arrived.
    pub fn handle_acknowledgement(&mut self, now: Time, packet: &Packet) -> bool {
        let mut is_news = false;
        while let Some(record) = self.records.pop_front_if(|record| record.number <= packet.newest_read) {
            let age = packet.newest_read - record.number;
            let has_arrived = age == 0 || (age <= 64 && packet.missed >> (age - 1) & 1 == 0);
            if age == 0 {
                is_news = true;
                self.add_round_trip(now, now - record.sent_at - f64::from(packet.ack_delay_us) / 1e6);
            }
            if record.is_counted {
                self.loss += (f64::from(u8::from(!has_arrived)) - self.loss) * LOSS_WEIGHT;
            }
            let outcome = |piece| Outcome { piece, sent_at: record.sent_at, has_arrived };
            self.outcomes.extend(record.ordered.into_iter().map(outcome));
        }
        is_news
    }

    pub fn poll_outcome(&mut self) -> Option<Outcome> {
        self.outcomes.pop_front()
    }

    /// An outage has begun, and what it loses says nothing of the usual loss.
    pub fn excuse_unacknowledged(&mut self) {
        for record in &mut self.records {
            (record.is_counted, record.wants_acknowledgement) = (false, false);
        }
    }

    /// When the path counts as down, unless an acknowledgement comes first.
    pub fn overdue_at(&self) -> Option<Time> {
        let oldest = self.records.iter().find(|record| record.wants_acknowledgement)?;
        Some(oldest.sent_at + self.patience_s() + GRACE_S)
    }

    pub fn patience_s(&self) -> f64 {
        let (mean_s, deviation_s) = self.round_trip.unwrap_or_default();
        mean_s + (4.0 * deviation_s).min(MAX_VARIATION_S) + ACK_DELAY_S
    }

    pub fn round_trip_s(&self) -> Option<f64> {
        self.round_trip.map(|(mean_s, _)| mean_s)
    }

    pub fn queueing_s(&self) -> f64 {
        let usual_s = self.round_trip_s().map(|mean_s| mean_s.min(self.last_round_trip.0));
        usual_s.zip(self.least_round_trip.get()).map_or(0.0, |(usual_s, least_s)| usual_s - least_s)
    }

    pub fn loss(&self) -> f64 {
        self.loss
    }

    pub fn set_loss(&mut self, loss: f64) {
        self.loss = loss;
    }

    /// The weights are those of TCP, except that the rare samples of an idle path count more.
    fn add_round_trip(&mut self, now: Time, sample_s: f64) {
        let sample_s = sample_s.max(0.0);
        self.least_round_trip.add(now, sample_s);
        let (mean_s, deviation_s) = self.round_trip.get_or_insert((sample_s, 0.0));
        *deviation_s += ((sample_s - *mean_s).abs() - *deviation_s) / 4.0;
        *mean_s += (sample_s - *mean_s) / if now - self.last_round_trip.1 > 1.0 { 2.0 } else { 8.0 };
        self.last_round_trip = (sample_s, now);
    }
}
