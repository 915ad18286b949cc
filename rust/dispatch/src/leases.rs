//! Every match of a server, and the workers that run them. It knows zones only by their codes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;

use deltaplan_link::{Recipient, Time};
use deltaplan_matches::Reason;
use deltaplan_matches::packet::VERSION;
use deltaplan_protocol::matches::order::Body;
use deltaplan_protocol::matches::{self, Order, Roster, Turn, WorkerReport};

use crate::job::{Job, Outcome, StoredMatch};
use crate::lease::{Lease, Need};
use crate::output::{Change, Event, Output, Totals, WorkerId};
use crate::pool::Pool;

const JOURNAL_PIECE_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(crate) struct Leases {
    by_key: BTreeMap<i64, Lease>,
    pub pool: Pool,
    changes: VecDeque<Change>,
}

impl Leases {
    pub fn get(&self, key: i64) -> Option<&Lease> {
        self.by_key.get(&key)
    }

    pub fn keys(&self) -> BTreeSet<i64> {
        self.by_key.keys().copied().collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lease> {
        self.by_key.values()
    }

    /// Counts the lease against `address`, unless it counts against one already.
    pub fn charge(&mut self, key: i64, address: Option<IpAddr>) {
        if let Some(lease) = self.by_key.get_mut(&key) {
            lease.address = lease.address.or(address);
        }
    }

    /// The lobbies and matches that count against `address`, but for the one that a new one would replace.
    pub fn held_by(&self, address: IpAddr, replaced: Option<i64>) -> usize {
        let others = self.by_key.iter().filter(|(key, _)| Some(**key) != replaced);
        others.filter(|(_, lease)| lease.address == Some(address) && !lease.is_ended()).count()
    }

    pub fn set_blocked(&mut self, key: i64, is_blocked: bool) {
        if let Some(lease) = self.by_key.get_mut(&key).filter(|lease| lease.is_blocked != is_blocked) {
            lease.is_blocked = is_blocked;
            self.announce(key);
        }
    }

    /// A match with no zone is ended as abandoned.
    pub fn insert(&mut self, now: Time, code: Option<String>, stored: StoredMatch) {
        let key = stored.key;
        // The zone has been at another server meanwhile, so what is known here is outdated.
        if code.is_some() && self.get(key).is_some_and(|lease| lease.code.is_none()) {
            self.revoke(now, key);
            self.by_key.remove(&key);
        }
        self.by_key.entry(key).or_insert_with(|| Lease::new(now, code, stored));
        self.announce(key);
    }

    /// Takes a lobby or an ended match from its worker for good. Returns the job that records this in the database.
    pub fn retire(&mut self, now: Time, key: i64) -> Job {
        self.revoke(now, key);
        if let Some(lease) = self.by_key.get_mut(&key) {
            lease.retire();
        }
        self.announce(key);
        Job::Release { key }
    }

    /// Aborts the running matches whose ids are meant.
    pub fn end(&mut self, now: Time, is_meant: impl Fn(&[u8]) -> bool) {
        for key in self.keys() {
            let lease = self.by_key.get_mut(&key).expect("it was listed");
            if !lease.is_lobby() && !lease.is_ended() && is_meant(&lease.summary.match_id) {
                lease.abort(Reason::ENDED_BY_OPERATOR);
                self.revoke(now, key);
            }
        }
    }

    /// The match has no zone any more. One that runs stays until it has a result.
    pub fn orphan(&mut self, key: i64) {
        self.send(key, Body::Roster(Roster::default()));
        if let Some(lease) = self.by_key.get_mut(&key) {
            lease.code = None;
        }
    }

    /// Sends an order to the match's worker. The order is dropped if there is none.
    pub fn send(&mut self, key: i64, body: Body) {
        if let Some(worker) = self.get(key).and_then(Lease::worker) {
            self.output(Output::Order(worker, Order { key, body: Some(body) }));
        }
    }

    pub fn remove_worker(&mut self, now: Time, worker: WorkerId, cause: &'static str) {
        let Some(((running, step), keys)) = self.pool.remove(worker) else { return };
        let matches = keys.iter().filter(|key| !self.by_key[key].is_ended()).count();
        self.output(Output::Dismiss(worker));
        self.emit(Event::WorkerLost { worker, cause, matches });
        if let Some(lease) = self.by_key.get_mut(&running).filter(|lease| lease.worker() == Some(worker)) {
            lease.blame.add(now, step);
            let (rules, match_id, strikes) =
                (lease.status().rules.clone(), hex::encode(&lease.summary.match_id), lease.blame.strikes());
            self.emit(Event::Blamed { rules, match_id, strikes });
        }
        for key in keys {
            if let Some(lease) = self.by_key.get_mut(&key) {
                lease.vacate(now);
            }
            self.announce(key);
        }
    }

    pub fn handle_report(&mut self, now: Time, worker: WorkerId, report: WorkerReport) {
        let Some((key, step)) = self.pool.handle_report(now, worker, &report) else {
            return;
        };
        if let Some(lease) = self.by_key.get_mut(&key) {
            lease.blame.handle_survival(step);
        }
        if report.offer.as_ref().is_some_and(|offer| offer.version != VERSION) {
            return self.remove_worker(now, worker, "other-release");
        }
        let is_valid = report.offer.as_ref().is_none_or(|offer| self.pool.handle_offer(worker, offer));
        if let Some(offer) = report.offer {
            self.emit(Event::Offered { worker, offer });
        }
        if !is_valid
            || report.turns.into_iter().try_for_each(|turn| self.handle_turn(now, worker, turn)).is_err()
        {
            self.remove_worker(now, worker, "bad-message");
        }
    }

    /// `roster` lists the members of the match's zone.
    pub fn handle_claim(&mut self, now: Time, key: i64, outcome: Outcome, roster: Roster) {
        let Some(lease) = self.by_key.get_mut(&key).filter(|lease| lease.is_claiming()) else { return };
        match outcome {
            Outcome::Claimed { epoch, offset, journal, summary } => {
                let waited_s = lease.wait_s(now);
                self.changes.extend(lease.handle_claim(now, epoch, *summary).map(Change::Job));
                self.grant(now, key, offset, &journal, roster, waited_s)
            }
            Outcome::Missing => {
                lease.abort(Reason::AUTHORITY_LOST);
                self.retire(now, key);
            }
            _ => self.yield_to_other_server(now, key),
        }
    }

    /// `waited_s` is how long the write has taken.
    pub fn handle_write(&mut self, now: Time, job: &Job, outcome: &Outcome, waited_s: f64) {
        let &Job::Write { key, epoch, offset, ref records, ref result, .. } = job else { return };
        let Some(lease) = self.by_key.get_mut(&key).filter(|lease| lease.status().epoch == epoch) else {
            return;
        };
        if !matches!(outcome, Outcome::Done) {
            self.emit(Event::StaleWrite);
            return self.yield_to_other_server(now, key);
        }
        let ended =
            result.as_ref().map(|result| (result, lease.handle_saved_result(now), lease.reservation()));
        self.send(key, Body::Saved(offset + records.len() as u64));
        self.emit(Event::Saved { seconds: waited_s });
        if let Some((record, seconds, worker)) = ended {
            let [outcome, reason] =
                ["outcome", "reason"].map(|key| record.result[key].as_str().unwrap_or_default().to_owned());
            let (match_id, is_ranked) = (record.match_id.clone(), record.is_ranked);
            self.emit(Event::Ended { match_id, outcome, reason, is_ranked, seconds });
            self.make_room(now, worker, key);
            self.announce(key);
        }
    }

    pub fn ping_workers(&mut self) {
        let pings = self.pool.ids().map(|worker| Change::Output(Output::Order(worker, Order::default())));
        self.changes.extend(pings);
    }

    /// Drops silent workers, and finds a worker or an end for each match that needs one. `uptime_s` is the database's.
    pub fn review(&mut self, now: Time, uptime_s: f64) {
        while let Some(worker) = self.pool.find_silent(now) {
            self.remove_worker(now, worker, "silent");
        }
        for key in self.keys() {
            let lease = self.by_key.get_mut(&key).expect("only its own review removes a match");
            let (need, is_lobby) = (lease.review(now), lease.is_lobby());
            match need {
                _ if lease.is_ended() && lease.code.is_none() => {
                    self.revoke(now, key);
                    self.by_key.remove(&key);
                }
                _ if is_lobby && (lease.code.is_none() || matches!(need, Some(Need::End))) => {
                    let player_ids = lease.no_shows();
                    if !player_ids.is_empty() {
                        self.emit(Event::NoShow { players: player_ids.len() });
                        self.changes.push_back(Change::Job(Job::Penalize { key, player_ids }));
                    }
                    let job = self.retire(now, key);
                    self.changes.push_back(Change::Job(job));
                }
                // Nobody plays it any more, and it may wait for the database for a long time.
                _ if lease.is_blocked && lease.code.is_none() => self.revoke(now, key),
                Some(Need::End) => self.changes.push_back(Change::Job(lease.claim(None))),
                Some(Need::Worker) => self.find_worker(now, key, uptime_s),
                // A lobby could keep a draining worker for a long time.
                None if is_lobby && lease.worker().is_some_and(|id| self.pool.is_draining(id)) => {
                    self.revoke(now, key)
                }
                None => {}
            }
        }
    }

    pub fn totals(&self, now: Time) -> Totals {
        let live = || self.iter().filter(|lease| !lease.is_ended());
        let held = || live().filter(|lease| lease.worker().is_some());
        Totals {
            lobbies: held().filter(|lease| lease.is_lobby()).count(),
            running: held().filter(|lease| !lease.is_lobby()).count(),
            waiting: live().count() - held().count(),
            longest_wait_s: live().map(|lease| lease.wait_s(now)).fold(0.0, f64::max),
            longest_idle_s: live().map(|lease| lease.idle_s(now)).fold(0.0, f64::max),
            memory_bytes: held().map(|lease| lease.memory_bytes).sum(),
            most_memory_bytes: held().map(|lease| lease.memory_bytes).max().unwrap_or(0),
            ..self.pool.totals()
        }
    }

    pub fn poll_change(&mut self) -> Option<Change> {
        self.changes.pop_front()
    }

    /// A running match takes a lobby's place if no worker has room.
    fn find_worker(&mut self, now: Time, key: i64, uptime_s: f64) {
        let lease = &self.by_key[&key];
        let mut worker = self.pool.reserve(key, lease);
        let may_evict = worker.is_none() && !lease.is_lobby() && !lease.is_ended();
        let find_lobby =
            || self.pool.live_keys_for(lease.status()).find(|other| self.by_key[other].is_lobby());
        if let Some(lobby) = may_evict.then(find_lobby).flatten() {
            self.revoke(now, lobby);
            worker = self.pool.reserve(key, &self.by_key[&key]);
        }
        let lease = self.by_key.get_mut(&key).expect("it was found");
        match worker {
            None => lease.handle_shortage(now, uptime_s),
            worker => self.changes.push_back(Change::Job(lease.claim(worker))),
        }
    }

    fn handle_turn(&mut self, now: Time, worker: WorkerId, mut turn: Turn) -> Result<(), ()> {
        let key = turn.key;
        let Some(lease) = self.by_key.get_mut(&key).filter(|lease| lease.accepts(worker, &turn)) else {
            if !turn.records.is_empty() {
                self.emit(Event::StaleWrite);
            }
            return Ok(());
        };
        if !turn.failure.is_empty() {
            lease.abort(Reason::AUTHORITY_LOST);
            self.revoke(now, key);
            return Ok(());
        }
        let (protected, job) = (lease.player_ids(), lease.handle_turn(now, &mut turn)?);
        let (ids, deliveries) = (lease.player_ids(), std::mem::take(&mut turn.deliveries));
        let read = turn.wanted_offset.map(|offset| Job::Read { key, offset });
        self.changes.extend(job.into_iter().chain(read).map(Change::Job));
        if let Some(code) = lease.code.clone() {
            if ids != protected {
                self.output(Output::Protect { code: code.clone(), ids });
            }
            for matches::Delivery { to_id, packet: data, is_datagram } in deliveries {
                self.output(match is_datagram {
                    true => Output::Datagram { code: code.clone(), to_id, data },
                    false => Output::Packet { code: code.clone(), to: Recipient::from_wire(&to_id), data },
                });
            }
        }
        self.emit(Event::Turn(turn));
        Ok(())
    }

    fn grant(&mut self, now: Time, key: i64, offset: u64, journal: &[u8], roster: Roster, waited_s: f64) {
        let lease = &self.by_key[&key];
        let (Some(worker), is_ended) = (lease.worker(), lease.is_ended()) else { return };
        let grant = matches::Lease {
            status: Some(lease.status().clone()),
            tick: lease.tick.max(self.pool.last_tick(key)),
            roster: Some(roster),
            offset,
            is_after_crash: lease.blame.suspects_command(),
        };
        journal.chunks(JOURNAL_PIECE_BYTES).for_each(|piece| self.send(key, Body::Journal(piece.to_vec())));
        self.send(key, Body::Lease(grant));
        if is_ended {
            self.make_room(now, Some(worker), key);
        } else if !journal.is_empty() {
            self.emit(Event::Recovered { seconds: waited_s });
        }
        self.announce(key);
    }

    fn make_room(&mut self, now: Time, worker: Option<WorkerId>, ended_key: i64) {
        if let Some(oldest) = worker.and_then(|worker| self.pool.handle_end(worker, ended_key)) {
            self.revoke(now, oldest);
        }
    }

    fn yield_to_other_server(&mut self, now: Time, key: i64) {
        self.revoke(now, key);
        if let Some(lease) = self.by_key.get_mut(&key) {
            lease.handle_refusal(now);
        }
    }

    fn revoke(&mut self, now: Time, key: i64) {
        self.send(key, Body::Revocation(true));
        if let Some(lease) = self.by_key.get_mut(&key)
            && let Some(worker) = lease.reservation()
        {
            self.pool.release(worker, key);
            lease.vacate(now);
            self.announce(key);
        }
    }

    fn announce(&mut self, key: i64) {
        if let Some((lease, code)) =
            self.by_key.get(&key).and_then(|lease| Some((lease, lease.code.clone()?)))
        {
            let protect = Output::Protect { code: code.clone(), ids: lease.player_ids() };
            self.changes.extend([Change::Output(protect), Change::Moved(code)]);
        }
    }

    fn emit(&mut self, event: Event) {
        self.output(Output::Event(event));
    }

    fn output(&mut self, output: Output) {
        self.changes.push_back(Change::Output(output));
    }
}
