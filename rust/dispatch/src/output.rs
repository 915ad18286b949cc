//! What a dispatcher asks of its driver, and what it tells the operator.

use deltaplan_link::Recipient;
use deltaplan_protocol::matches::{Offer, Order, Turn};

pub type WorkerId = u64;

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "an order is moved once, to its worker")]
pub enum Output {
    /// Send it in the server's match stream, through `Relay::send`.
    Packet {
        code: String,
        to: Recipient,
        data: Vec<u8>,
    },
    /// The same through `Relay::send_datagram`.
    Datagram {
        code: String,
        to_id: String,
        data: Vec<u8>,
    },
    /// For `Relay::protect`.
    Protect {
        code: String,
        ids: Vec<String>,
    },
    Order(WorkerId, Order),
    /// Close that worker's connection. It has lost its leases already.
    Dismiss(WorkerId),
    Event(Event),
}

#[derive(Debug)]
pub enum Event {
    Offered {
        worker: WorkerId,
        offer: Offer,
    },
    /// `cause` is one of [`LOSS_CAUSES`].
    WorkerLost {
        worker: WorkerId,
        cause: &'static str,
        matches: usize,
    },
    /// A worker's turn, without its deliveries and records.
    Turn(Turn),
    /// A match's rules were running when its worker was lost.
    Blamed {
        rules: String,
        match_id: String,
        strikes: u32,
    },
    /// A worker has the match again, after this long without one.
    Recovered {
        seconds: f64,
    },
    /// Records were committed this long after they arrived.
    Saved {
        seconds: f64,
    },
    /// Records have come under a lease that had ended, and are dropped.
    StaleWrite,
    /// The result is in the database, this long after it was known.
    Ended {
        match_id: String,
        outcome: String,
        reason: String,
        is_ranked: bool,
        seconds: f64,
    },
    /// A pilot's request was turned down.
    Refused {
        code: &'static str,
        text: String,
    },
    Storage {
        is_down: bool,
    },
}

pub const LOSS_CAUSES: [&str; 4] = ["closed", "silent", "bad-message", "other-release"];

/// What a dispatcher holds right now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub workers: usize,
    pub draining_workers: usize,
    /// The capacity of the workers that aren't draining.
    pub capacity: usize,
    pub lobbies: usize,
    pub running: usize,
    /// Lobbies and matches that no worker has.
    pub waiting: usize,
    /// The longest that any match has waited for a worker, or for its result to be saved.
    pub longest_wait_s: f64,
    /// The age of the oldest job that the database has yet to do.
    pub storage_lag_s: f64,
    /// Jobs that the database has turned down, and that are tried again.
    pub set_aside: usize,
}
