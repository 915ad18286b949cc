//! What stands behind a relay that has workers: its dispatcher, the workers, and the database.

use std::collections::VecDeque;
use std::sync::Arc;

use deltaplan_dispatch::{
    CallerId, DEFAULT_MAX_MEETINGS, DEFAULT_WORKER_SHARE_PERCENT, Dispatcher, Event, Job, Output, Settings,
    Ticket, WorkerId,
};
use deltaplan_link::Refusal;
use deltaplan_link::player::Player;
use deltaplan_matches::worker::Worker;
use deltaplan_matches::{Library, Reason, Rulebook};
use deltaplan_protocol::matches::{Order, Reply, order, reply};
use deltaplan_zone::stored::StoredZone;
use prost::Message;
use rand::RngExt;

use super::database::Database;
use crate::net::Net;

pub struct Process {
    pub worker: Worker,
    /// Its connection, as it believes.
    link: Option<WorkerId>,
    is_dismissed: bool,
    orders: VecDeque<Order>,
    pub is_frozen: bool,
}

pub struct Backend {
    relay: usize,
    /// Names this run of the server.
    run: u64,
    pub dispatcher: Dispatcher,
    pub processes: Vec<Process>,
    pub database: Database,
    batch: Option<Vec<Arc<Job>>>,
    /// While it is down, a commit may have gone through unheard.
    pub is_database_down: bool,
    pub commits_unheard: bool,
    /// A script error kills its worker, as it may in a release build, and a fresh one takes its place.
    pub respawns_with: Option<Rulebook>,
    /// The next worker to begin a turn is killed from outside.
    pub kills_next_turn: bool,
    pub events: Vec<Event>,
    /// The tick at which each turn has ended.
    pub turns: Vec<u64>,
    /// Of the journals that have come with leases.
    pub journal_bytes: usize,
    /// The zones of the queues' matches, as a cluster's database first has them.
    pub reserved: Vec<StoredZone>,
    /// What the queues have answered.
    pub replies: Vec<(CallerId, reply::Body)>,
}

/// A ticket for a zone is `ID PLAYER CODE`, and one for a login is the player's id.
fn dispatcher(net: &mut Net, relay: usize) -> Dispatcher {
    net.with_relay(relay, |relay, _| {
        relay.set_login_reader(Box::new(|_, login, _| {
            Ok(Player { id: login.ticket.clone(), name: None, expires_at: f64::INFINITY })
        }))
    });
    let read = |ticket: &str| match ticket.split(' ').map(str::to_owned).collect::<Vec<_>>().try_into() {
        Ok::<[_; 3], _>([id, player_id, code]) => Ok(Ticket { id, player_id, code }),
        Err(_) => Err(Refusal::new(Reason::TICKET_MALFORMED, "it is no ticket")),
    };
    let settings = Settings {
        read_ticket: Some(Box::new(read)),
        allows_guests: false,
        worker_share_percent: DEFAULT_WORKER_SHARE_PERCENT,
        max_meetings: DEFAULT_MAX_MEETINGS,
        season: "1".to_owned(),
        is_shared: false,
    };
    Dispatcher::new(net.machines[relay].local(net.now), settings, net.rng.random())
}

impl Backend {
    pub fn new(net: &mut Net, relay: usize) -> Self {
        let (processes, database, batch, is_database_down, commits_unheard, respawns_with, events) =
            Default::default();
        let dispatcher = dispatcher(net, relay);
        Self {
            relay,
            run: 1,
            dispatcher,
            processes,
            database,
            batch,
            is_database_down,
            commits_unheard,
            respawns_with,
            kills_next_turn: false,
            events,
            turns: Vec::new(),
            journal_bytes: 0,
            reserved: Vec::new(),
            replies: Vec::new(),
        }
    }

    pub fn add_worker(&mut self, net: &mut Net, book: &Rulebook, capacity: u32) {
        let (mut worker, mut library) = (Worker::new(capacity, net.rng.random()), Library::default());
        library.add(book.clone()).unwrap();
        worker.set_library(library);
        self.processes.push(Process {
            worker,
            link: None,
            is_dismissed: false,
            orders: VecDeque::new(),
            is_frozen: false,
        });
    }

    pub fn kill_worker(&mut self, net: &Net, index: usize) {
        if let Some(link) = self.processes.remove(index).link {
            self.dispatcher.handle_disconnect(net.machines[self.relay].local(net.now), link, "closed");
        }
    }

    /// Call it when the relay has restarted.
    pub fn restart(&mut self, net: &mut Net) {
        (self.run, self.dispatcher, self.batch) = (self.run + 1, dispatcher(net, self.relay), None);
        self.processes.iter_mut().for_each(|process| (process.link, process.is_dismissed) = (None, true));
    }

    /// A batch takes until the next frame.
    pub fn frame(&mut self, net: &mut Net) {
        let now = net.machines[self.relay].local(net.now);
        for (code, news) in std::mem::take(&mut net.machines[self.relay].match_news) {
            self.dispatcher.handle_news(now, &code, news);
        }
        if let Some(batch) = self.batch.as_ref().filter(|_| !self.is_database_down || self.commits_unheard) {
            let outcomes = batch.iter().map(|job| self.database.run(now, self.run, job)).collect();
            self.commits_unheard = false;
            if self.batch.take_if(|_| !self.is_database_down).is_some() {
                self.dispatcher.handle_outcomes(now, outcomes);
            }
        }
        self.dispatcher.handle_timeout(now);
        self.carry_out(net);
        for index in (0..self.processes.len()).rev() {
            if !self.processes[index].is_frozen && !self.work(now, index) {
                self.kill_worker(net, index);
                self.add_worker(net, &self.respawns_with.clone().unwrap(), 4);
            }
        }
        self.carry_out(net);
        self.batch = self.batch.take().or_else(|| self.dispatcher.poll_jobs());
    }

    /// Returns whether the process lives. One that has been dismissed works on for a frame before it notices.
    fn work(&mut self, now: f64, index: usize) -> bool {
        let Process { worker, link, is_dismissed, orders, .. } = &mut self.processes[index];
        if link.is_none() && !*is_dismissed {
            *link = Some(self.dispatcher.handle_connect(now));
        }
        orders.drain(..).for_each(|order| worker.handle_order(now, order));
        loop {
            let turn = worker.next_turn(now);
            if let Some((report, link)) = worker.poll_report(now, turn).zip(*link) {
                self.dispatcher.handle_report(now, link, report);
            }
            let Some(key) = turn else { break };
            if std::mem::take(&mut self.kills_next_turn) {
                return false;
            }
            worker.run_turn(key, || now);
            if worker.poll_fault().is_some() && self.respawns_with.is_some() {
                return false;
            }
        }
        if std::mem::take(is_dismissed) {
            *link = None;
            worker.handle_disconnect(now);
        }
        true
    }

    fn carry_out(&mut self, net: &mut Net) {
        while let Some(output) = self.dispatcher.poll_output() {
            let mut process = |id| self.processes.iter_mut().position(|process| process.link == Some(id));
            match output {
                Output::Packet { code, to, data } => {
                    net.with_relay(self.relay, |relay, now| {
                        relay.send(now, &code, deltaplan_matches::STREAM, &to, data)
                    });
                }
                Output::Datagram { code, to_id, data } => {
                    net.with_relay(self.relay, |relay, now| {
                        relay.send_datagram(now, &code, deltaplan_matches::STREAM, &to_id, data)
                    });
                }
                Output::Protect { code, ids } => {
                    _ = net.with_relay(self.relay, |relay, now| relay.protect(now, &code, ids))
                }
                Output::Order(id, order) => {
                    if let Some(order::Body::Journal(piece)) = &order.body {
                        self.journal_bytes += piece.len();
                    }
                    _ = process(id).map(|index| self.processes[index].orders.push_back(order))
                }
                Output::Dismiss(id) => _ = process(id).map(|index| self.processes[index].is_dismissed = true),
                Output::Expel { code, id, reason } => {
                    _ = net.with_relay(self.relay, |relay, now| relay.expel_pilot(now, &code, id, reason))
                }
                Output::Reply(caller, data) => {
                    self.replies.push((caller, Reply::decode(&data[..]).unwrap().body.unwrap()))
                }
                Output::Redirect(..) => panic!("there is one server"),
                Output::OpenZone(order) => {
                    let mut zone = StoredZone::reserved(order.zone_key, order.names, 0.0);
                    let code = net
                        .with_relay(self.relay, |relay, now| relay.open_reserved(now, zone.clone()))
                        .flatten();
                    zone.snapshot.code = code.clone().unwrap_or_default();
                    self.reserved.push(zone);
                    self.dispatcher.handle_zone(net.machines[self.relay].local(net.now), order.key, code);
                }
                Output::Event(Event::Turn(turn)) => self.turns.push(turn.tick),
                Output::Event(Event::Saved { .. }) => {}
                Output::Event(event) => self.events.push(event),
            }
        }
    }
}
