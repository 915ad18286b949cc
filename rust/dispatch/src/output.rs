//! What a dispatcher asks of its driver, and what it tells the operator.

use std::collections::BTreeMap;

use deltaplan_link::{Recipient, Refusal};
use deltaplan_protocol::matches::{Offer, Order, Reply, Turn, Verdict, reply};
use prost::Message;

use crate::job::Job;

pub type WorkerId = u64;
/// The relay's id of a connection.
pub type CallerId = u64;

/// What a dispatcher's parts give it.
#[allow(clippy::large_enum_variant, reason = "nearly every change is an output")]
pub(crate) enum Change {
    Output(Output),
    Job(Job),
    /// That zone's match has got or lost its worker, or has ended.
    Moved(String),
}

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
    /// For `Relay::expel_pilot`.
    Expel {
        code: String,
        id: String,
        reason: String,
    },
    /// For `Relay::reply`.
    Reply(CallerId, Vec<u8>),
    /// For `Relay::redirect`.
    Redirect(CallerId, String),
    /// Answer with `Dispatcher::handle_zone`.
    OpenZone(ZoneOrder),
    Event(Event),
}

impl Output {
    pub fn reply(caller: CallerId, body: reply::Body) -> Self {
        Self::Reply(caller, Reply { body: Some(body) }.encode_to_vec())
    }

    pub fn refusal(caller: CallerId, Refusal { code, text }: Refusal) -> [Self; 2] {
        let verdict = Verdict { reason: code.to_owned(), text: text.clone() };
        [Self::reply(caller, reply::Body::Refusal(verdict)), Self::Event(Event::Refused { code, text })]
    }
}

/// A zone with reserved seats.
#[derive(Debug)]
pub struct ZoneOrder {
    /// That of its match.
    pub key: i64,
    /// The name of the server that is to have it. Empty means this one.
    pub server: String,
    pub zone_key: String,
    /// By player.
    pub names: BTreeMap<String, String>,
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
    /// A player has got a match, after waiting for this long.
    Matched {
        seconds: f64,
    },
    /// A queue's match hasn't started, because this many of its players haven't come.
    NoShow {
        players: usize,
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
    /// Those of the workers that take less than their capacity.
    pub overloaded_workers: usize,
    pub lobbies: usize,
    pub running: usize,
    /// Lobbies and matches that no worker has.
    pub waiting: usize,
    /// The longest that any match has waited for a worker, or for its result to be saved.
    pub longest_wait_s: f64,
    /// The longest that nothing has happened in a running match.
    pub longest_idle_s: f64,
    /// Of all matches together, and of the largest.
    pub memory_bytes: u64,
    pub most_memory_bytes: u64,
    /// The players in all queues, and the longest that one has been there.
    pub queued: usize,
    pub longest_search_s: f64,
    /// The age of the oldest job that the database has yet to do.
    pub storage_lag_s: f64,
    /// Jobs that the database has turned down, and that are tried again.
    pub set_aside: usize,
}
