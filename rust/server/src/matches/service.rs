//! The dispatcher behind its lock, and the task that carries out what it asks for.
//!
//! The relay calls in under its own lock, so nothing here takes that one while it holds this.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use deltaplan_dispatch::{Dispatcher, Event, Outcome, Output, Site, TicketReader, WorkerId, ZoneOrder};
use deltaplan_link::Time;
use deltaplan_protocol::matches::Order;
use deltaplan_relay::{LoginReader, StoredZone};
use deltaplan_transport::secret::Secret;
use deltaplan_transport::server::Hub;
use deltaplan_transport::{clock, random_seed};
use tokio::sync::{Notify, mpsc, oneshot};
use tracing::{error, info, warn};

use super::metrics::Metrics;
use super::readers::{Reader, Readers};
use crate::cluster::{Cluster, Server};
use crate::database::{self, Database, Location, Pool};
use crate::tickets;

/// How long a stopping server waits for the database to take the last writes.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(2);
/// A match's next write comes a moment after its last is saved. If it missed the next batch, it would wait for that
/// one's whole round trip. So the batch waits for this share of the last one's time. A near database isn't worth a timer.
const BATCH_DELAY_SHARE: f64 = 0.15;
const MIN_BATCH_DELAY_S: f64 = 0.001;
const MAX_BATCH_DELAY_S: f64 = 0.005;

pub struct Settings {
    pub worker_secret: Secret,
    pub ticket_key: Option<Secret>,
    pub allows_guests: bool,
    pub worker_share_percent: u32,
    pub max_meetings: u32,
    pub cluster_address: Option<SocketAddr>,
    pub database: database::Settings,
}

impl Settings {
    pub fn login_reader(&self) -> LoginReader {
        let (key, allows_guests) = (self.ticket_key.clone(), self.allows_guests);
        Box::new(move |now, login, challenge| {
            tickets::read_login(key.as_ref(), allows_guests, now, login, challenge)
        })
    }

    /// It lies beside an SQLite file, or else in the working folder. The port keeps two servers' files apart.
    pub fn default_state_file(&self, port: u16) -> PathBuf {
        let name = format!("zones-{port}.json");
        match &self.database.location {
            Location::File(file) => file.with_file_name(name),
            Location::Postgres(_) => name.into(),
        }
    }
}

struct State {
    dispatcher: Dispatcher,
    /// A queue holds the journals of a worker's matches, and what their players send until it is given up as silent.
    workers: HashMap<WorkerId, (mpsc::UnboundedSender<Order>, oneshot::Sender<()>)>,
    /// When the last batch was submitted, and from when the next may be.
    last_batch_at: Time,
    next_batch_at: Time,
    /// Zones and workers that go from now on go because the server does, and that must end no match.
    is_stopped: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

pub struct Service {
    shared: Arc<Shared>,
    pub database: Arc<Database>,
    pub cluster: Option<Arc<Cluster>>,
    pub(super) readers: Readers,
    /// The operator has just added a sanction.
    pub sanctioned: Notify,
    pub(super) worker_secret: Secret,
    pub(super) season: String,
    metrics: Metrics,
}

impl State {
    fn handle_outcomes(&mut self, now: Time, outcomes: Vec<Outcome>) {
        let delay_s = MAX_BATCH_DELAY_S.min(BATCH_DELAY_SHARE * (now - self.last_batch_at));
        self.next_batch_at = if delay_s < MIN_BATCH_DELAY_S { now } else { now + delay_s };
        self.dispatcher.handle_outcomes(now, outcomes);
    }
}

impl Shared {
    /// A dispatcher that has panicked may be half changed, so it gets no more input, and `run` ends the server.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| {
            self.changed.notify_one();
            let mut state = poisoned.into_inner();
            state.is_stopped = true;
            state
        })
    }
}

impl Service {
    pub fn open(settings: Settings) -> Result<Arc<Self>> {
        let Settings {
            worker_secret,
            ticket_key,
            allows_guests,
            worker_share_percent,
            max_meetings,
            cluster_address,
            database,
        } = settings;
        let read_ticket =
            ticket_key.map(|key| Box::new(move |ticket: &str| tickets::read(&key, ticket)) as TicketReader);
        let now = clock::now();
        let season = database.season.clone();
        let settings = deltaplan_dispatch::Settings {
            read_ticket,
            allows_guests,
            worker_share_percent,
            max_meetings,
            season,
            is_shared: cluster_address.is_some(),
        };
        let dispatcher = Dispatcher::new(now, settings, random_seed());
        let state = Mutex::new(State {
            dispatcher,
            workers: HashMap::new(),
            last_batch_at: now,
            next_batch_at: now,
            is_stopped: false,
        });
        let (shared, season) = (Arc::new(Shared { state, changed: Notify::new() }), database.season.clone());
        let informed = shared.clone();
        let database = Database::open(database, move |outcomes| {
            informed.lock().handle_outcomes(clock::now(), outcomes);
            informed.changed.notify_one();
        })?;
        let (database, readers, sanctioned) = (Arc::new(database), Readers::default(), Notify::new());
        let cluster = cluster_address.map(|address| Arc::new(Cluster::new(address, database.clone())));
        Ok(Arc::new(Self {
            shared,
            database,
            cluster,
            readers,
            sanctioned,
            worker_secret,
            season,
            metrics: Metrics::new()?,
        }))
    }

    /// Does nothing once the server is stopping.
    pub fn with(&self, action: impl FnOnce(&mut Dispatcher, Time)) {
        let mut state = self.shared.lock();
        if !state.is_stopped {
            action(&mut state.dispatcher, clock::now());
            self.shared.changed.notify_one();
        }
    }

    pub fn look<T>(&self, query: impl FnOnce(&Dispatcher, Time) -> T) -> T {
        query(&self.shared.lock().dispatcher, clock::now())
    }

    /// Tells the queues where matches can go, for as long as the server runs.
    pub async fn keep_cluster_informed(self: Arc<Self>, hub: Arc<Hub>) {
        let Some(cluster) = &self.cluster else { return };
        let inform = |servers: &[Server]| {
            let others = || servers.iter().filter(|server| !server.is_this);
            let sites: Vec<(String, Site)> = others().map(|it| (it.name.clone(), it.site.clone())).collect();
            let queue_server = others().find(|server| server.has_queues).map(|server| server.name.clone());
            self.with(|dispatcher, _| dispatcher.set_other_servers(sites, queue_server));
        };
        cluster.keep_reporting(&hub, || self.look(|dispatcher, _| dispatcher.site()), inform).await;
    }

    /// Returns the worker's id, the queue of its orders, and a receiver that completes when it is dismissed.
    pub(super) fn add_worker(&self) -> (WorkerId, mpsc::UnboundedReceiver<Order>, oneshot::Receiver<()>) {
        let ((orders, queue), (dismissal, dismissed)) = (mpsc::unbounded_channel(), oneshot::channel());
        let mut state = self.shared.lock();
        let id = state.dispatcher.handle_connect(clock::now());
        state.workers.insert(id, (orders, dismissal));
        (id, queue, dismissed)
    }

    /// Runs a query in the reader's turn.
    pub(super) async fn read<T: Send + 'static, F: Future<Output = database::Result<T>> + Send + 'static>(
        &self,
        reader: Reader,
        query: impl FnOnce(Arc<Pool>) -> F + Send + 'static,
    ) -> database::Result<T> {
        let turn = reader.take_turn().await;
        let query = move |pool| async move {
            let _turn = turn;
            query(pool).await
        };
        self.database.read(query).await
    }

    pub(super) fn metrics(&self) -> String {
        self.metrics.render(self.look(Dispatcher::totals))
    }

    pub async fn run(self: Arc<Self>, hub: Arc<Hub>) {
        loop {
            let carry_out = AssertUnwindSafe(|| self.carry_out(&hub));
            let Some(Ok(deadline)) = (!self.shared.state.is_poisoned()).then(|| catch_unwind(carry_out))
            else {
                return hub.tell(|relay, now| relay.fail(now, "the dispatcher of matches has panicked"));
            };
            tokio::select! {
                () = self.shared.changed.notified() => {}
                () = clock::sleep_until(deadline) => {}
            }
        }
    }

    /// Call it before the relay stops. The matches stay in the database for the next run.
    pub fn stop(&self) {
        let start = Instant::now();
        self.shared.lock().is_stopped = true;
        while !self.shared.lock().dispatcher.is_all_saved() && start.elapsed() < LAST_WRITE_TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut state = self.shared.lock();
        state.workers.clear();
        let count = state.dispatcher.totals(clock::now()).set_aside;
        if count > 0 {
            error!(count, "jobs that the database has refused stay unsaved");
        }
    }

    /// Gives the next deadline.
    fn carry_out(self: &Arc<Self>, hub: &Arc<Hub>) -> Option<Time> {
        let (mut state, mut for_relay) = (self.shared.lock(), Vec::new());
        if !state.is_stopped {
            state.dispatcher.handle_timeout(clock::now());
        }
        let now = clock::now();
        let delayed_until = Some(state.next_batch_at).filter(|until| now < *until);
        if let Some(batch) = delayed_until.is_none().then(|| state.dispatcher.poll_jobs()).flatten() {
            state.last_batch_at = now;
            self.database.submit(batch);
        }
        while let Some(output) = state.dispatcher.poll_output() {
            match output {
                Output::Order(id, order) if let Some((orders, _)) = state.workers.get(&id) => {
                    _ = orders.send(order)
                }
                Output::Order(..) => {}
                Output::Dismiss(id) => _ = state.workers.remove(&id),
                Output::Event(event) if !matches!(event, Event::Refused { .. }) => {
                    self.metrics.count(&event);
                    log(event);
                }
                Output::OpenZone(order) => _ = tokio::spawn(self.clone().open_zone(hub.clone(), order)),
                other => for_relay.push(other),
            }
        }
        let deadline = delayed_until.or((!state.is_stopped).then(|| state.dispatcher.next_deadline()));
        drop(state);
        for output in for_relay {
            hub.with(|relay, now| match output {
                Output::Packet { code, to, data } => {
                    relay.send(now, &code, deltaplan_matches::STREAM, &to, data)
                }
                Output::Datagram { code, to_id, data } => {
                    relay.send_datagram(now, &code, deltaplan_matches::STREAM, &to_id, data)
                }
                Output::Protect { code, ids } => relay.protect(now, &code, ids),
                Output::Expel { code, id, reason } => relay.expel_pilot(now, &code, id, reason),
                Output::Reply(caller, data) => relay.reply(now, caller, data),
                Output::Redirect(caller, server) => relay.redirect(now, caller, &server),
                // The relay's log summarises a flood of them.
                Output::Event(Event::Refused { code, text }) => relay.record_refusal(code, text, None),
                _ => {}
            });
        }
        deadline
    }

    async fn open_zone(self: Arc<Self>, hub: Arc<Hub>, order: ZoneOrder) {
        let ZoneOrder { key, server, zone_key, names } = order;
        let zone = StoredZone::reserved(zone_key, names, clock::unix_origin() + clock::now());
        let code = match &self.cluster {
            Some(cluster) => cluster.open_zone(&server, zone).await.map(|code| code.to_string()),
            None => hub.with(|relay, now| relay.open_reserved(now, zone)),
        };
        self.with(|dispatcher, now| dispatcher.handle_zone(now, key, code));
    }
}

fn log(event: Event) {
    match event {
        Event::Offered { worker, offer } => {
            let state = if offer.is_draining { "drains" } else { "takes matches" };
            info!(worker, capacity = offer.capacity, rules = ?offer.rules, "worker {state}");
        }
        Event::WorkerLost { worker, matches: 0, cause } => info!(worker, cause, "worker gone"),
        Event::WorkerLost { worker, matches, cause } => warn!(worker, cause, matches, "worker lost"),
        Event::Blamed { rules, match_id, strikes } => {
            warn!(rules, match_id, strikes, "a match's rules were running when their worker was lost");
        }
        Event::StaleWrite => warn!("a write was refused because its lease had ended"),
        Event::Ended { match_id, outcome, reason, is_ranked, .. } => {
            info!(match_id, outcome, reason, is_ranked, "match ended")
        }
        Event::Storage { is_down: true } => {
            error!("the database is down or full: matches go on, and nothing is saved")
        }
        Event::Storage { is_down: false } => info!("the database saves again"),
        _ => {}
    }
}
