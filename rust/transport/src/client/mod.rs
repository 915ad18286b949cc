//! The client on real sockets.

mod dial;
mod hosting;
mod link;
mod tls;

use std::collections::HashMap;
use std::io;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;

use deltaplan_link::Time;
use deltaplan_link::path::{PathCommand, PathEvent, PathId};
use deltaplan_protocol::Contract;
use deltaplan_protocol::v1::HostRole;
use deltaplan_relay::{Relay, RelayEvent};
use deltaplan_zone::client::{Client, Command, Ending, LinkId};
use tokio::runtime::Handle;
use tokio::sync::Notify;

pub use dial::{DialError, Dialed, dial};
pub(crate) use dial::{dial_as_worker, explain};

use crate::background::{Alarm, Background, run_timer};
use crate::config::{ExtraRoots, HostConfig};
use crate::driver::Driver;
use crate::embedded::Embedded;
use crate::panics::{self, Recover};
use crate::pump::Batch;
use crate::udp::{self, PathOwner};
use crate::{clock, lock, random_seed};
use hosting::Hosting;
use link::ClientAccess;

/// A [`Client`] and the thread that drives it, which starts with the first WebSocket.
/// Dropping it disconnects, and leaves the last messages to that thread. A panic in an action ends the session with an
/// error, and goes on in the caller.
pub struct ClientDriver {
    shared: Arc<Shared>,
}

/// Locks are taken in the order `hosting`, `state`, and never while the relay's is held.
struct Shared {
    /// Also held while commands are carried out, which keeps them in order.
    hosting: Mutex<Hosting>,
    state: Mutex<State>,
    thread: Mutex<Option<Background>>,
    timer: Notify,
    paths: Notify,
    contract: Arc<Contract>,
    extra_roots: Mutex<Option<ExtraRoots>>,
}

struct State {
    client: Client,
    wakers: HashMap<LinkId, Waker>,
    alarm: Alarm,
}

impl Recover for State {
    fn recover(&mut self, cause: &str) {
        self.client = self.client.after_panic(clock::now(), random_seed(), cause);
        self.wakers.values().for_each(Waker::wake_by_ref);
    }
}

impl Driver for ClientDriver {
    const HAS_TIMER: bool = true;

    fn new(contract: Arc<Contract>) -> Self {
        let client = Client::new(contract.clone(), random_seed());
        let shared = Shared {
            hosting: Mutex::default(),
            state: Mutex::new(State { client, wakers: HashMap::new(), alarm: Alarm::default() }),
            thread: Mutex::default(),
            timer: Notify::new(),
            paths: Notify::new(),
            contract,
            extra_roots: Mutex::default(),
        };
        Self { shared: Arc::new(shared) }
    }

    fn with<T>(&self, action: impl FnOnce(&mut Client, Time) -> T) -> T {
        self.shared.with(action).unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn read<T>(&self, action: impl FnOnce(&mut Client, Time) -> T) -> T {
        self.shared
            .locked(|state| action(&mut state.client, clock::now()))
            .unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn peek<T>(&self, action: impl FnOnce(&Client) -> T) -> T {
        self.shared.locked(|state| action(&state.client)).unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn set_extra_roots(&self, roots: Option<ExtraRoots>) {
        *lock(&self.shared.extra_roots) = roots;
    }

    fn configure_hosting(&self, config: HostConfig) {
        lock(&self.shared.hosting).config = config;
    }

    fn set_port_mapping(&self, maps_port: bool) {
        lock(&self.shared.hosting).set_port_mapping(maps_port);
    }

    fn host(&self) -> io::Result<Arc<Embedded>> {
        let mut hosting = lock(&self.shared.hosting);
        self.shared.carry_out(&mut hosting);
        let address = hosting.start(false, self.shared.relay_observer()?)?;
        hosting.announce();
        self.read(|client, now| client.handle_own_server(now, Some(address)));
        Ok(hosting.server.clone().expect("it has just started"))
    }

    fn own_server(&self) -> Option<Arc<Embedded>> {
        lock(&self.shared.hosting).server.clone()
    }

    fn announce_now(&self) {
        lock(&self.shared.hosting).announce();
    }

    fn poll_announce_failure(&self) -> Option<String> {
        self.shared.hosting.try_lock().ok()?.announcer.as_ref()?.poll_failure()
    }
}

impl ClientDriver {
    /// Call it before connecting. The client then starts no thread, and its tasks last as long as that event loop.
    pub(crate) fn run_on(&self, runtime: Handle) {
        self.shared.start_tasks(lock(&self.shared.thread).insert(Background::borrow(runtime)));
    }
}

impl Drop for ClientDriver {
    fn drop(&mut self) {
        self.shared.tell(Client::disconnect);
        let background = lock(&self.shared.thread).take();
        if let Some(background) = background {
            background.finish();
        }
    }
}

impl ClientAccess for Shared {
    fn tell(self: &Arc<Self>, action: impl FnOnce(&mut Client, Time)) {
        let _ = self.with(action);
    }

    fn take(&self, link: LinkId, batch: &mut Batch, waker: &Waker) -> bool {
        let taken = self.locked(|State { client, wakers, alarm }| {
            wakers.entry(link).or_insert_with(|| waker.clone());
            let now = clock::now();
            batch.fill(|| client.poll_transmit(now, link));
            alarm.set(own_deadline(client), &self.timer);
            client.is_closing(link)
        });
        taken.unwrap_or(true)
    }

    fn forget_waker(&self, link: LinkId) {
        lock(&self.state).wakers.remove(&link);
    }

    fn contract(&self) -> &Contract {
        &self.contract
    }

    fn extra_roots(&self) -> Option<ExtraRoots> {
        lock(&self.extra_roots).clone()
    }
}

impl PathOwner for Arc<Shared> {
    fn exchange(&self, events: &mut Vec<(PathId, PathEvent)>, commands: &mut Vec<PathCommand>) {
        self.tell(|client, now| {
            events.drain(..).for_each(|(path, event)| client.handle_path(now, path, event));
            client.flush_paths(now);
            commands.extend(std::iter::from_fn(|| client.poll_path()));
        });
    }

    fn wake(&self) -> &Notify {
        &self.paths
    }
}

impl Shared {
    /// After a panic the timer's task carries out what the new client asks for.
    fn locked<T>(&self, action: impl FnOnce(&mut State) -> T) -> std::thread::Result<T> {
        panics::contain(&self.state, action).inspect_err(|_| self.timer.notify_one())
    }

    fn with<T>(self: &Arc<Self>, action: impl FnOnce(&mut Client, Time) -> T) -> std::thread::Result<T> {
        let (result, has_commands) = self.update(action)?;
        if has_commands {
            self.carry_out(&mut lock(&self.hosting));
        }
        Ok(result)
    }

    /// Also gives whether the client has commands.
    fn update<T>(&self, action: impl FnOnce(&mut Client, Time) -> T) -> std::thread::Result<(T, bool)> {
        let (mut last_ready, mut has_packets) = (None, false);
        let outcome = self.locked(|State { client, wakers, alarm }| {
            let now = clock::now();
            let result = action(client, now);
            has_packets = client.flush_paths(now);
            while let Some(link) = client.poll_ready() {
                if let Some(earlier) = std::mem::replace(&mut last_ready, wakers.get(&link).cloned()) {
                    earlier.wake();
                }
            }
            alarm.set(own_deadline(client), &self.timer);
            (result, client.has_commands())
        });
        // It is woken outside the lock, which its task takes at once. Otherwise the task would block and need waking again.
        if let Some(waker) = last_ready {
            waker.wake();
        }
        if has_packets {
            self.paths.notify_one();
        }
        outcome
    }

    fn carry_out(self: &Arc<Self>, hosting: &mut Hosting) {
        while let Ok((Some(command), _)) = self.update(|client, _| client.poll_command()) {
            let server = hosting.server.clone();
            let tell_relay = |order: &dyn Fn(&mut Relay, Time)| {
                if let Some(own) = &server {
                    own.hub().tell(order)
                }
            };
            match command {
                Command::Dial { link, url } => match self.runtime() {
                    Ok(runtime) => {
                        let busy = lock(&self.thread).as_ref().map(Background::busy);
                        let run = link::run(self.clone(), link, url);
                        runtime.spawn(async move { (run.await, busy).0 });
                    }
                    Err(error) => {
                        _ = self
                            .update(|client, now| client.handle_closed(now, link, Ending::failure(error)));
                    }
                },
                Command::Probe { url, text } => {
                    if let Ok(runtime) = self.runtime() {
                        runtime.spawn(link::probe(self.clone(), url, text));
                    }
                }
                Command::CheckPath { number, address } => {
                    if let Ok(runtime) = self.runtime() {
                        runtime.spawn(link::check_path(self.clone(), number, address));
                    }
                }
                Command::StandBy => {
                    let address = self.relay_observer().and_then(|inform| hosting.start(true, inform));
                    _ = self.update(|client, now| client.handle_own_server(now, address.ok()));
                }
                Command::StandDown => hosting.stop(),
                Command::SetProbeAnswer(answer) => {
                    tell_relay(&|relay, now| relay.set_probe_answer(now, answer.clone()));
                    if answer.role() == HostRole::Following {
                        hosting.close_usual_port();
                    }
                }
                Command::SetOwnPlaces(places) => tell_relay(&|relay, _| relay.set_own_places(places.clone())),
                Command::Rival { probe, from } => {
                    tell_relay(&|relay, now| relay.handle_rival(now, &probe, from))
                }
                Command::LastMessage { stream_secret, message } => tell_relay(&|relay, now| {
                    relay.handle_last_message(now, &stream_secret, (*message).clone())
                }),
                Command::TakeOver(zone) => {
                    tell_relay(&|relay, now| relay.take_over(now, (*zone).clone()));
                    hosting.open_usual_port();
                    hosting.announce();
                }
            }
        }
    }

    /// Passes news of this game's relay on to the client, from outside the relay's lock.
    fn relay_observer(self: &Arc<Self>) -> io::Result<impl Fn(RelayEvent) + Clone + Send + use<>> {
        let (runtime, shared): (Handle, Weak<Self>) = (self.runtime()?, Arc::downgrade(self));
        Ok(move |event| {
            if let Some(shared) = shared.upgrade() {
                runtime.spawn(async move { shared.handle_relay_event(event) });
            }
        })
    }

    fn handle_relay_event(self: &Arc<Self>, event: RelayEvent) {
        if let RelayEvent::Probed { probe, from } = event {
            return self.tell(|client, now| client.handle_visit(now, &probe, from));
        }
        // The relay has failed. This game goes on as a guest of whoever takes over.
        let mut hosting = lock(&self.hosting);
        if hosting.server.as_ref().is_some_and(|own| own.hub().with(|relay, _| relay.has_failed())) {
            hosting.stop();
            _ = self.update(|client, now| client.handle_own_server(now, None));
            self.carry_out(&mut hosting);
        }
    }

    fn runtime(self: &Arc<Self>) -> io::Result<Handle> {
        let mut thread = lock(&self.thread);
        if let Some(background) = &*thread {
            return Ok(background.handle().clone());
        }
        Ok(self.start_tasks(thread.insert(Background::start("deltaplan-client")?)))
    }

    fn start_tasks(self: &Arc<Self>, background: &Background) -> Handle {
        let runtime = background.handle().clone();
        runtime.spawn(self.clone().run_timer());
        let shared = self.clone();
        runtime.spawn(async move { udp::run_client(&shared).await });
        runtime.spawn(self.clone().pass_reachability_on());
        runtime
    }

    async fn pass_reachability_on(self: Arc<Self>) {
        let mut verdicts = lock(&self.hosting).watch_reachability();
        verdicts.mark_changed();
        while verdicts.changed().await.is_ok() {
            let reachability = verdicts.borrow_and_update().clone();
            let server = lock(&self.hosting).server.clone();
            server.inspect(|own| own.set_mapped_address(reachability.public_address));
            self.tell(|client, now| client.handle_reachability(now, reachability));
        }
    }

    async fn run_timer(self: Arc<Self>) {
        run_timer(&self.timer, || {
            self.tell(|client, now| {
                if !client.uses_plug_in() {
                    client.handle_timeout(now);
                }
            });
            self.locked(|state| state.alarm.rearm(own_deadline(&state.client))).unwrap_or(None)
        })
        .await;
    }
}

/// A plug-in transport works only between frames, so its owner handles the timeouts there too.
fn own_deadline(client: &Client) -> Option<Time> {
    if client.uses_plug_in() { None } else { client.next_deadline() }
}
