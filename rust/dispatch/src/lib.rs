//! A server's side of matches on workers. [`Dispatcher`] routes between the zones, the queues, the leases and the database's jobs.
//! It has no SQL and no sockets, and no game runs it.

mod blame;
mod job;
mod json;
mod lease;
mod leases;
mod output;
mod overview;
mod pool;
mod queue;
pub mod rating;
mod record;
mod requests;
mod room;
mod sanctions;
mod site;
mod storage;
mod summary;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use deltaplan_link::player::Call;
use deltaplan_link::roster::MatchNews;
use deltaplan_link::{Recipient, Refusal, Time};
use deltaplan_matches::Reason;
use deltaplan_matches::authority::HELLO_WEIGHT;
use deltaplan_matches::packet::{BEACON_INTERVAL_S, Body, HEADER_BYTES, VERSION, packet};
use deltaplan_protocol::matches::{
    Chunk, ForwardedPacket, Packet, Search, Status, Verdict, WorkerReport, WorkerStatus, order,
};
use prost::Message;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub use job::{Enrollment, Job, MAX_PIECE_BYTES, Outcome, StoredMatch, Ticket, zone_name};
pub use json::value_of;
use lease::Lease;
use leases::Leases;
use output::Change;
pub use output::{CallerId, Event, LOSS_CAUSES, Output, Totals, WorkerId, ZoneOrder};
pub use overview::Overview;
use overview::StorageRow;
use queue::Queues;
pub use queue::{DEFAULT_MAX_MEETINGS, pairing};
pub use rating::Ladder;
pub use record::{MatchRecord, Placing};
use requests::{Context, RequestHandler};
pub use requests::{DEFAULT_WORKER_SHARE_PERCENT, TicketReader, storage_down};
use room::{PendingRequest, Room};
pub use sanctions::Sanction;
use sanctions::Sanctions;
pub use site::Site;
use storage::{Queued, Requester, Storage};
pub use summary::Summary;

const REVIEW_INTERVAL_S: f64 = 0.1;
/// A review that is this late shows that the server itself has stood still.
const OVERSLEPT_S: f64 = 0.5;
/// How many bytes a request counts for against its sender's rate, besides its own.
const REQUEST_WEIGHT: f64 = 8000.0;

pub struct Settings {
    pub read_ticket: Option<TicketReader>,
    pub allows_guests: bool,
    pub worker_share_percent: u32,
    /// Rated matches between two players in an hour.
    pub max_meetings: u32,
    pub season: String,
    /// Other servers may have the zones of this one's queues.
    pub is_shared: bool,
}

/// After any input, drain [`poll_output`](Self::poll_output) and [`poll_jobs`](Self::poll_jobs).
pub struct Dispatcher {
    /// By code.
    rooms: BTreeMap<String, Room>,
    leases: Leases,
    storage: Storage,
    handler: RequestHandler,
    queues: Queues,
    /// The name of the server that has the queues, unless that is this one.
    queue_server: Option<String>,
    is_shared: bool,
    sanctions: Sanctions,
    next_review_at: Time,
    next_worker_statuses_at: Time,
    outputs: VecDeque<Output>,
}

/// What the driver calls.
impl Dispatcher {
    pub fn new(now: Time, settings: Settings, seed: [u8; 32]) -> Self {
        let Settings { read_ticket, allows_guests, worker_share_percent, max_meetings, season, is_shared } =
            settings;
        let mut rng = StdRng::from_seed(seed);
        let for_queues = queue::Settings { season, max_meetings, worker_share_percent };
        Self {
            queues: Queues::new(now, for_queues, StdRng::from_seed(rng.random())),
            queue_server: None,
            is_shared,
            sanctions: Sanctions::default(),
            rooms: BTreeMap::new(),
            leases: Leases::default(),
            storage: Storage::new(now),
            handler: RequestHandler { read_ticket, allows_guests, worker_share_percent, rng },
            next_review_at: now,
            next_worker_statuses_at: now,
            outputs: VecDeque::new(),
        }
    }

    /// Takes the relay's `RelayEvent::Match`.
    pub fn handle_news(&mut self, now: Time, code: &str, news: MatchNews) {
        match (news, self.rooms.get_mut(code)) {
            (MatchNews::Opened { key, is_restored }, _) => {
                let room = Room::new(&key, is_restored);
                if is_restored {
                    self.adopt(now, code, &room.name);
                }
                self.rooms.insert(code.to_owned(), room);
            }
            (MatchNews::Members { members, player_ids, address }, Some(room)) => {
                room.address = address;
                if let Some(key) = room.key {
                    self.leases.charge(key, address);
                }
                room.set_members(members, &player_ids);
                self.send_roster(now, code);
            }
            (MatchNews::Message { from_id, is_leader, data }, Some(_)) => {
                self.handle_packet(now, code, from_id, is_leader, &data)
            }
            (MatchNews::Closed, _) => {
                if let Some(key) = self.rooms.remove(code).and_then(|room| room.key) {
                    self.leases.orphan(key);
                }
            }
            (_, None) => {}
        }
        self.route(now);
    }

    /// Adds a worker that has authenticated.
    pub fn handle_connect(&mut self, now: Time) -> WorkerId {
        self.leases.pool.add(now)
    }

    pub fn handle_report(&mut self, now: Time, worker: WorkerId, report: WorkerReport) {
        let has_offer = report.offer.is_some();
        self.leases.handle_report(now, worker, report);
        if has_offer { self.review(now) } else { self.route(now) }
    }

    /// `cause` is one of [`LOSS_CAUSES`].
    pub fn handle_disconnect(&mut self, now: Time, worker: WorkerId, cause: &'static str) {
        self.leases.remove_worker(now, worker, cause);
        self.review(now);
    }

    /// One outcome for each job of the last [`poll_jobs`](Self::poll_jobs), after their commit.
    pub fn handle_outcomes(&mut self, now: Time, outcomes: Vec<Outcome>) {
        for (queued, outcome) in self.storage.finish_batch().into_iter().zip(outcomes) {
            let has_failed = matches!(outcome, Outcome::Failed);
            if let Some(key) = queued.job.blocked_key().filter(|_| has_failed || queued.is_retry) {
                self.leases.set_blocked(key, has_failed);
            }
            if has_failed {
                self.handle_failure(now, queued)
            } else {
                self.handle_outcome(now, queued, outcome)
            }
            self.route(now);
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        if now < self.next_review_at {
            return;
        } else if now > self.next_review_at + OVERSLEPT_S {
            self.leases.pool.reset_silence(now);
        }
        self.next_review_at = now + REVIEW_INTERVAL_S;
        let has_storage_changed = self.storage.review(now, || self.leases.keys());
        if has_storage_changed {
            self.outputs.push_back(Output::Event(Event::Storage { is_down: self.storage.is_down() }));
        }
        if self.queues.is_pairing_due(now) && !self.storage.is_down() && self.queue_server.is_none() {
            self.update_own_site(now);
            self.queues.pair(now);
        }
        self.review(now);
        if has_storage_changed || now >= self.next_worker_statuses_at {
            self.next_worker_statuses_at = now + BEACON_INTERVAL_S;
            self.leases.ping_workers();
            let unheard = self.leases.iter().filter(|lease| has_storage_changed || lease.worker().is_none());
            let codes: Vec<_> = unheard.filter_map(|lease| lease.code.clone()).collect();
            codes.iter().for_each(|code| self.send_worker_status(code, Recipient::Everyone, None));
            self.route(now);
        }
    }

    pub fn next_deadline(&self) -> Time {
        self.next_review_at
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// The jobs for one transaction. The driver tries it until it commits, and gets no others meanwhile.
    pub fn poll_jobs(&mut self) -> Option<Vec<Arc<Job>>> {
        self.storage.poll_batch()
    }

    pub fn is_all_saved(&self) -> bool {
        self.storage.is_idle()
    }

    pub fn totals(&self, now: Time) -> Totals {
        let (storage_lag_s, set_aside) = (self.storage.lag_s(now), self.storage.set_aside_count());
        let queues = self.queues.rows(now);
        let queued = queues.iter().map(|queue| queue.players).sum();
        let longest_search_s = queues.iter().map(|queue| queue.longest_wait_s).fold(0.0, f64::max);
        Totals { storage_lag_s, set_aside, queued, longest_search_s, ..self.leases.totals(now) }
    }

    pub fn overview(&self, now: Time) -> Overview {
        let Self { leases, storage, .. } = self;
        Overview {
            matches: leases
                .iter()
                .filter(|lease| !lease.is_ended())
                .map(|lease| lease.describe(now))
                .collect(),
            queues: self.queues.rows(now),
            workers: leases.pool.rows(),
            database: StorageRow {
                is_down: storage.is_down(),
                lag_s: storage.lag_s(now),
                set_aside_jobs: storage.set_aside_count(),
            },
        }
    }

    /// Carries out the operator's orders, the oldest first.
    pub fn handle_sanctions(&mut self, now: Time, sanctions: Vec<Sanction>) {
        for sanction in sanctions {
            self.sanctions.add(now, sanction.clone());
            if let Sanction::Ban { player_id, .. } = sanction
                && let Some((caller, ban)) =
                    self.queues.caller_of(&player_id).zip(self.sanctions.check_player(now, &player_id).err())
            {
                self.queues.refuse(caller, ban);
            }
        }
        Vec::from_iter(self.rooms.keys().cloned()).iter().for_each(|code| self.expel_banned(now, code));
        self.leases.end(now, |match_id| self.sanctions.is_ended(match_id));
        self.review(now);
    }
}

/// The queues.
impl Dispatcher {
    /// Takes a call that holds a search.
    pub fn handle_search(&mut self, now: Time, caller: CallerId, call: &Call, search: Search) {
        if let Some(server) = &self.queue_server {
            self.queues.remove(caller);
            return self.outputs.push_back(Output::Redirect(caller, server.clone()));
        }
        if let Err(refusal) = self.try_search(now, caller, call, search) {
            self.queues.refuse(caller, refusal);
        }
        self.route(now);
    }

    pub fn handle_hang_up(&mut self, caller: CallerId) {
        self.queues.remove(caller);
    }

    /// Answers an [`Output::OpenZone`], with no code if the zone could not be opened.
    pub fn handle_zone(&mut self, now: Time, key: i64, code: Option<String>) {
        self.queues.handle_zone(now, key, code);
        self.route(now);
    }

    /// What this server's workers can take.
    pub fn site(&self) -> Site {
        self.leases.pool.site()
    }

    /// `others` are the other servers by their names, and `queue_server` is the one of them that has the queues, if any.
    pub fn set_other_servers(&mut self, others: Vec<(String, Site)>, queue_server: Option<String>) {
        self.queues.set_other_sites(others);
        self.queue_server = queue_server;
    }

    fn try_search(
        &mut self,
        now: Time,
        caller: CallerId,
        call: &Call,
        search: Search,
    ) -> Result<(), Refusal> {
        let (player, mut held) = (call.player.as_ref().map_err(Refusal::clone)?, 0);
        self.sanctions.check_player(now, &player.id)?;
        if !self.queues.has(caller) {
            if self.storage.is_down() {
                return Err(storage_down());
            }
            self.update_own_site(now);
            held = call.address.map_or(0, |address| self.leases.held_by(address, None));
        }
        self.queues.handle_search(now, caller, call, player, search, held)
    }

    fn update_own_site(&mut self, now: Time) {
        let is_counted = |key| self.leases.get(key).is_some_and(|lease| lease.reservation().is_some());
        self.queues.set_own_site(now, self.leases.pool.site(), is_counted);
    }
}

/// What players send.
impl Dispatcher {
    fn handle_packet(&mut self, now: Time, code: &str, from_id: String, is_leader: bool, data: &[u8]) {
        let room = self.rooms.get_mut(code).expect("it was found");
        let Ok(Packet { version, nonce, body: Some(body) }) = Packet::decode(data) else { return };
        let weight = match body {
            Body::Request(_) => REQUEST_WEIGHT,
            Body::Hello(_) => HELLO_WEIGHT,
            _ => HEADER_BYTES as f64,
        };
        let Some(is_admitted) = room.admit(now, &from_id, weight + data.len() as f64) else { return };
        let key = room.key;
        let order = match body {
            // The reply carries the server's version, which makes the game report the mismatch.
            _ if version != VERSION => {
                return self.send_worker_status(code, Recipient::pilot(&from_id), None);
            }
            Body::Request(request) => {
                let requester = Requester { code: code.to_owned(), id: from_id, nonce };
                if !is_admitted {
                    let refusal = Refusal::new(Refusal::TOO_FAST, "this game asks the server too often");
                    self.answer(&requester, Err(refusal));
                } else if room.is_new_request(&requester.id, nonce) {
                    self.handle_request(now, PendingRequest { requester, is_leader, body: request.body });
                }
                return;
            }
            _ if !is_admitted => order::Body::MissedId(from_id),
            body => {
                if let Body::Hello(_) = body {
                    let ended = self.lease_of(code).filter(|lease| lease.is_told_by_server(now));
                    self.send_worker_status(code, Recipient::pilot(&from_id), ended.map(Lease::last_status));
                }
                order::Body::ForwardedPacket(ForwardedPacket {
                    from_id,
                    packet: Some(packet(nonce, body)),
                    is_leader,
                })
            }
        };
        if let Some(key) = key {
            self.leases.send(key, order);
        }
    }

    fn handle_request(&mut self, now: Time, request: PendingRequest) {
        let Self { rooms, leases, storage, handler, .. } = self;
        let Some(room) = rooms.get_mut(&request.requester.code) else { return };
        let request = if storage.is_down() { Some(request) } else { room.defer(request) };
        if let Some(request) = request
            && let Err(refusal) = handler.handle_request(Context { now, room, leases, storage }, &request)
        {
            return self.answer(&request.requester, Err(refusal));
        }
        self.review(now);
    }
}

/// The routes between the parts.
impl Dispatcher {
    /// A job that a match or a zone depends on is kept and retried. A pilot's request is refused. The next touch or
    /// sweep makes up for any other job.
    fn handle_failure(&mut self, now: Time, queued: Queued) {
        if let Job::Claim { .. } | Job::Write { .. } | Job::Adopt { .. } = *queued.job {
            self.storage.set_aside(now, queued);
        } else if let Job::Enroll { serial, .. } = *queued.job {
            self.queues.handle_enrollment(now, serial, Err(storage_down()), |_, _| false);
        } else if let Job::Reserve { key, .. } = *queued.job {
            self.queues.dissolve(key);
        } else if let Some(requester) = &queued.requester {
            let refusal = Refusal::new(Reason::STORAGE_DOWN, "the server's database has refused that");
            self.answer(requester, Err(refusal));
        }
    }

    fn handle_outcome(&mut self, now: Time, Queued { job, since, requester, .. }: Queued, outcome: Outcome) {
        let code = requester.as_ref().map_or("", |requester| &requester.code);
        let mut verdict = Ok(());
        match (&*job, outcome, self.rooms.get_mut(code)) {
            (&Job::Claim { key, .. }, outcome, _) => {
                let room = self.leases.get(key).and_then(|lease| self.rooms.get(lease.code.as_ref()?));
                self.leases.handle_claim(now, key, outcome, room.map(Room::roster).unwrap_or_default());
            }
            (&Job::Read { key, offset }, outcome, _) => {
                let data = if let Outcome::Piece { data, .. } = outcome { data } else { Vec::new() };
                self.leases.send(key, order::Body::Piece(Chunk { offset, data, ..Chunk::default() }));
            }
            (Job::Write { .. }, outcome, _) => self.leases.handle_write(now, &job, &outcome, now - since),
            (&Job::Enroll { serial, .. }, Outcome::Enrolled(enrollment), _) => {
                let has_zone =
                    |code: &str, zone: &str| self.rooms.get(code).is_some_and(|room| room.name == zone);
                self.queues.handle_enrollment(now, serial, Ok(*enrollment), |code, zone| {
                    self.is_shared || has_zone(code, zone)
                })
            }
            (Job::Reserve { key, zone, status, .. }, Outcome::Done, _)
                if let Some(reservation) = &status.reservation =>
            {
                self.queues.handle_reserved(now, *key, reservation);
                // Any other server adopts the zone when its first player comes.
                if self.rooms.get(&reservation.code).is_some_and(|room| room.name == *zone) {
                    self.adopt(now, &reservation.code, zone);
                }
            }
            (&Job::Reserve { key, .. }, ..) => self.queues.dissolve(key),
            (Job::Penalize { player_ids, .. }, ..) => self.queues.note_no_shows(now, player_ids),
            (Job::Adopt { zone }, Outcome::Found { mut matches, player_ids }, Some(room))
                if room.name == *zone =>
            {
                matches.sort_by_key(|stored| stored.status.number);
                let (last, requests) = (matches.pop(), room.finish_restoring(player_ids));
                room.key = last.as_ref().map(|stored| stored.key);
                let must_end =
                    last.as_ref().is_some_and(|stored| self.sanctions.is_ended(&stored.summary.match_id));
                match last {
                    Some(stored) => {
                        let key = stored.key;
                        self.leases.insert(now, Some(code.to_owned()), stored);
                        self.leases.charge(key, room.address);
                    }
                    None => {
                        self.outputs.push_back(Output::Protect { code: code.to_owned(), ids: Vec::new() })
                    }
                }
                matches.into_iter().for_each(|stored| self.leases.insert(now, None, stored));
                if must_end {
                    self.leases.end(now, |match_id| self.sanctions.is_ended(match_id));
                }
                self.expel_banned(now, code);
                return requests.into_iter().for_each(|request| self.handle_request(now, request));
            }
            (_, Outcome::Found { matches, .. }, _) => {
                return matches.into_iter().for_each(|stored| self.leases.insert(now, None, stored));
            }
            (Job::Redeem { .. }, Outcome::Refused, _) => {
                verdict = Err(Refusal::new(Reason::TICKET_REUSED, "the ticket has been used before"));
            }
            (Job::Redeem { pilot_id, ticket, .. }, _, Some(room)) => {
                verdict = room
                    .check_player(pilot_id, &ticket.player_id)
                    .map(|()| room.set_player(pilot_id, &ticket.player_id));
                self.send_roster(now, code);
            }
            // Notify only after the release commits. Otherwise a restart could restore this match while the leader runs
            // the next one.
            (Job::Release { key }, _, Some(room)) if room.is_dismissing => {
                if let Some(key) = room.key.take_if(|own| own == key) {
                    self.leases.orphan(key);
                }
                self.send_worker_status(code, Recipient::Everyone, None);
            }
            _ => {}
        }
        if let Some(requester) = &requester {
            self.answer(requester, verdict);
        }
    }

    fn review(&mut self, now: Time) {
        self.leases.review(now, self.storage.uptime_s(now));
        self.route(now);
    }

    fn route(&mut self, now: Time) {
        while let Some(change) = self.leases.poll_change().or_else(|| self.queues.poll_change()) {
            match change {
                Change::Output(output) => self.outputs.push_back(output),
                Change::Job(job) => self.storage.push(now, job, None),
                Change::Moved(code) => self.send_worker_status(&code, Recipient::Everyone, None),
            }
        }
    }

    fn lease_of(&self, code: &str) -> Option<&Lease> {
        self.leases.get(self.rooms.get(code)?.key?)
    }

    fn adopt(&mut self, now: Time, code: &str, zone: &str) {
        let requester = Requester { code: code.to_owned(), id: String::new(), nonce: 0 };
        self.storage.push(now, Job::Adopt { zone: zone.to_owned() }, Some(requester));
    }

    fn expel_banned(&mut self, now: Time, code: &str) {
        let Some(room) = self.rooms.get_mut(code) else { return };
        let ban_of = |(id, player_id): (&String, &String)| {
            Some((id.clone(), self.sanctions.check_player(now, player_id).err()?.text))
        };
        for (id, reason) in BTreeMap::from_iter(room.players().filter_map(ban_of)) {
            room.remove(&id);
            self.outputs.push_back(Output::Expel { code: code.to_owned(), id, reason });
        }
    }

    fn send_roster(&mut self, now: Time, code: &str) {
        self.expel_banned(now, code);
        if let Some((room, key)) = self.rooms.get(code).and_then(|room| Some((room, room.key?))) {
            self.leases.send(key, order::Body::Roster(room.roster()));
            self.send_worker_status(code, Recipient::Everyone, None);
        }
    }

    fn send_worker_status(&mut self, code: &str, to: Recipient, mut status: Option<Status>) {
        let lease = self.lease_of(code);
        let is_on_worker = lease.is_some() || self.rooms.get(code).is_some_and(Room::is_restoring);
        let epoch = lease.filter(|lease| lease.worker().is_some()).map_or(0, |lease| lease.status().epoch);
        if let Some(status) = &mut status {
            let slot = status.players.iter().position(|seat| to == Recipient::pilot(&seat.id));
            status.slot = slot.map(|slot| slot as u32);
        }
        let is_unsaved = self.storage.is_down() || lease.is_some_and(|lease| lease.is_blocked);
        let ending = lease.and_then(Lease::untold_ending).cloned();
        let worker_status =
            WorkerStatus { is_on_worker, epoch, is_storage_down: is_on_worker && is_unsaved, status, ending };
        self.send(code, to, &packet(1, Body::WorkerStatus(worker_status)));
    }

    fn answer(&mut self, requester: &Requester, verdict: Result<(), Refusal>) {
        let mut reply = Verdict::default();
        if let Err(Refusal { code, text }) = verdict {
            reply = Verdict { reason: code.to_owned(), text: text.clone() };
            self.outputs.push_back(Output::Event(Event::Refused { code, text }));
        }
        self.send(
            &requester.code,
            Recipient::pilot(&requester.id),
            &packet(requester.nonce, Body::Verdict(reply)),
        );
    }

    fn send(&mut self, code: &str, to: Recipient, packet: &Packet) {
        self.outputs.push_back(Output::Packet { code: code.to_owned(), to, data: packet.encode_to_vec() });
    }
}
