//! Decides on a pilot's request: to redeem a ticket or, from the leader, to open or close a lobby.

use deltaplan_link::{Refusal, Time};
use deltaplan_matches::Reason;
use deltaplan_matches::authority::lobby::MAX_OPTIONS_BYTES;
use deltaplan_matches::packet::last_match;
use deltaplan_matches::value::decode;
use deltaplan_protocol::cut;
use deltaplan_protocol::matches::Status;
use deltaplan_protocol::matches::request::Body;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::job::{Job, StoredMatch, Ticket};
use crate::lease::Lease;
use crate::leases::Leases;
use crate::room::{PendingRequest, Room};
use crate::storage::{Requester, Storage};
use crate::summary::Summary;

/// The share of the workers' capacity that one address may take, unless the operator sets another.
pub const DEFAULT_WORKER_SHARE_PERCENT: u32 = 25;

/// Checks a ticket's signature and its time.
pub type TicketReader = Box<dyn Fn(&str) -> Result<Ticket, Refusal> + Send>;

/// The parts of the server that a request from one zone may change.
pub(crate) struct Context<'a> {
    pub now: Time,
    pub room: &'a mut Room,
    pub leases: &'a mut Leases,
    pub storage: &'a mut Storage,
}

pub(crate) struct RequestHandler {
    pub read_ticket: Option<TicketReader>,
    pub allows_guests: bool,
    pub worker_share_percent: u32,
    pub rng: StdRng,
}

impl RequestHandler {
    /// A request that isn't refused becomes a job, and gets its verdict when that is done.
    pub fn handle_request(&mut self, mut context: Context, request: &PendingRequest) -> Result<(), Refusal> {
        let (PendingRequest { requester, is_leader, body }, key) = (request, context.room.key);
        let lease = key.and_then(|key| context.leases.get(key));
        let job = match body {
            None => Err(Refusal::new(Refusal::UNSUPPORTED, "the server doesn't know that request")),
            _ if context.storage.is_down() || context.room.is_restoring() => Err(storage_down()),
            Some(Body::Ticket(ticket)) => self.check_ticket(context.room, requester, ticket),
            _ if !is_leader => Err(Refusal::not_leader()),
            _ if lease.is_some_and(|lease| lease.status().reservation.is_some() && !lease.is_ended()) => {
                Err(Refusal::new(
                    Reason::MATCH_RUNNING,
                    "the queue has made this match, and no player can change or end it",
                ))
            }
            _ if lease.is_some_and(|lease| !lease.is_lobby() && !lease.is_ended()) => {
                Err(Refusal::new(Reason::MATCH_RUNNING, "a worker's match runs until its rules end it"))
            }
            Some(Body::Open(status)) => self.open(&mut context, &requester.code, status),
            Some(Body::Abort(_)) if lease.is_none_or(Lease::is_ended) => {
                Err(Refusal::new(Reason::NOT_RUNNING, "there is no lobby to abort"))
            }
            Some(body) => {
                context.room.is_dismissing = matches!(body, Body::Dismissal(_));
                Ok(context.leases.retire(context.now, key.unwrap_or(0)))
            }
        };
        job.map(|job| context.storage.push(context.now, job, Some(requester.clone())))
    }

    fn check_ticket(&self, room: &Room, requester: &Requester, ticket: &str) -> Result<Job, Refusal> {
        let ticket = self.read_ticket.as_ref().ok_or_else(no_tickets)?(ticket)?;
        if ticket.code != requester.code {
            let text = format!("the ticket is for the zone {:?}", cut(&ticket.code, 20));
            return Err(Refusal::new(Reason::TICKET_FOREIGN, text));
        }
        room.check_player(&requester.id, &ticket.player_id)?;
        Ok(Job::Redeem { zone: room.name.clone(), pilot_id: requester.id.clone(), ticket })
    }

    fn open(&mut self, context: &mut Context, code: &str, asked: &Status) -> Result<Job, Refusal> {
        let Context { now, room, leases, storage } = context;
        let Status { number, rules, rules_version, options, needs_ticket, .. } = asked.clone();
        if options.len() > MAX_OPTIONS_BYTES || !decode(&options).is_ok_and(|options| options.is_dictionary())
        {
            return Err(Refusal::new(Refusal::BAD_VALUE, "the options are too large, or no Dictionary"));
        } else if needs_ticket && self.read_ticket.is_none() && !self.allows_guests {
            return Err(no_tickets());
        }
        // Earlier endings and the last match come from the server's own records, because a leader could make some up.
        let last = room.key.and_then(|key| leases.get(key)).map(Lease::last_status).unwrap_or_default();
        // A ranked match must not build on one that the leader could have played against themselves.
        let last_match =
            last_match(&last, &rules, &rules_version).filter(|_| last.needs_ticket == needs_ticket);
        let (number, endings) = (number.max(last.number.saturating_add(1)), last.endings);
        let status = Status {
            number,
            rules,
            rules_version,
            options,
            needs_ticket,
            endings,
            last_match,
            ..Status::default()
        };
        leases.pool.check_room(&status, room.key).map_err(|text| Refusal::new(Reason::NO_WORKER, text))?;
        let share = (leases.pool.capacity_for(&status) * self.worker_share_percent as usize / 100).max(1);
        if room.address.is_some_and(|address| leases.held_by(address, room.key) >= share) {
            let text =
                format!("max-worker-share: the server allows {share} lobbies and matches from one address");
            return Err(Refusal::new(Reason::NO_WORKER, text));
        }
        let key = self.rng.random_range(1..=i64::MAX);
        room.is_dismissing = false;
        if let Some(old_key) = room.key.replace(key) {
            leases.orphan(old_key);
            storage.push(*now, leases.retire(*now, old_key), None);
        }
        let stored = StoredMatch { key, status: status.clone(), strikes: 0, summary: Summary::default() };
        leases.insert(*now, Some(code.to_owned()), stored);
        leases.charge(key, room.address);
        Ok(Job::Open { key, zone: room.name.clone(), status: Box::new(status) })
    }
}

fn no_tickets() -> Refusal {
    Refusal::new(Refusal::UNSUPPORTED, "the server has no ticket key")
}

pub fn storage_down() -> Refusal {
    Refusal::new(Reason::STORAGE_DOWN, "the server's database is down or full: try again later")
}
