//! The relay behind its lock, shared by the connections, the timer and the server's owner.

use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use deltaplan_link::Time;
use deltaplan_link::path::{PathCommand, PathEvent, PathId};
use deltaplan_relay::{ConnId, Relay, RelayEvent};
use tokio::sync::Notify;

use super::wire::{Wire, append_frame};
use crate::background::{Alarm, run_timer};
use crate::panics::{self, Recover};
use crate::pump::{BATCH_BYTES, Batch, Endpoint, Incoming};
use crate::udp::PathOwner;
use crate::{clock, lock};

/// The lanes send this many packets, and then the UDP socket is read again.
const PACKETS_PER_TURN: usize = 64;

/// Hears each event before any reply that follows from it is written. It runs under the relay's
/// lock, so it must be quick and must not call the server.
pub type Observer = Box<dyn FnMut(RelayEvent) + Send>;

pub struct Hub {
    state: Mutex<State>,
    timer: Notify,
    fan_out: Notify,
    paths: Arc<Notify>,
}

struct State {
    relay: Relay,
    observer: Observer,
    /// Of WebSocket connections. The owner polls plug-in connections itself.
    links: HashMap<ConnId, Link>,
    alarm: Alarm,
    /// Wakes the task of the UDP socket.
    paths: Arc<Notify>,
}

struct Link {
    task: Waker,
    wire: Wire,
    /// The task has nothing in flight, so the fan-out may write to the wire.
    is_idle: bool,
}

impl Hub {
    pub(super) fn new(relay: Relay, observer: Observer) -> Self {
        let paths = Arc::new(Notify::new());
        let state =
            State { relay, observer, links: HashMap::new(), alarm: Alarm::default(), paths: paths.clone() };
        Self { state: Mutex::new(state), timer: Notify::new(), fan_out: Notify::new(), paths }
    }

    /// Runs `action` on the relay, from any thread, and then carries out what follows from it. A panic stops the
    /// relay, and goes on in the caller.
    pub fn with<T>(&self, action: impl FnOnce(&mut Relay, Time) -> T) -> T {
        self.try_with(action).unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// The same for a caller that needs no result, and so can go on after a panic.
    pub fn tell(&self, action: impl FnOnce(&mut Relay, Time)) {
        let _ = self.try_with(action);
    }

    fn try_with<T>(&self, action: impl FnOnce(&mut Relay, Time) -> T) -> std::thread::Result<T> {
        panics::contain(&self.state, |state| {
            let result = action(&mut state.relay, clock::now());
            state.dispatch(&self.fan_out);
            state.alarm.set(state.relay.next_deadline(), &self.timer);
            result
        })
    }

    pub(super) async fn run_timer(&self) {
        let tick = |state: &mut State| {
            state.relay.handle_timeout(clock::now());
            state.dispatch(&self.fan_out);
            state.alarm.rearm(state.relay.next_deadline())
        };
        run_timer(&self.timer, || panics::contain(&self.state, tick).unwrap_or(None)).await;
    }

    /// Writes what the relay has for each connection. It lets those that have something to read go first, also between
    /// its batches. So on a busy server only the writes wait, and each of them then carries more. A quiet one delays nothing.
    pub(super) async fn run_fan_out(&self) {
        let (mut frames, mut writes) = (Vec::new(), Vec::new());
        loop {
            self.fan_out.notified().await;
            // The lock is not held during writes, so that a game's main thread never waits for one.
            while let Ok(true) =
                panics::contain(&self.state, |it| it.gather(&mut frames, &mut writes, &self.timer))
            {
                for (id, wire, range) in writes.drain(..) {
                    if !wire.write_now(&frames[range])
                        && let Some(link) = lock(&self.state).links.get_mut(&id)
                    {
                        link.hand_back();
                    }
                }
                if frames.len() >= BATCH_BYTES {
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}

impl PathOwner for Hub {
    fn exchange(&self, events: &mut Vec<(PathId, PathEvent)>, commands: &mut Vec<PathCommand>) {
        self.tell(|relay, now| {
            events.drain(..).for_each(|(path, event)| relay.handle_path(now, path, event));
            commands.extend(std::iter::from_fn(|| relay.poll_path(now)).take(PACKETS_PER_TURN));
        });
    }

    fn wake(&self) -> &Notify {
        &self.paths
    }

    fn knows(&self, ip: IpAddr) -> bool {
        lock(&self.state).relay.has_connection_from(ip)
    }
}

impl Recover for State {
    fn recover(&mut self, cause: &str) {
        self.relay.fail(clock::now(), cause);
        self.links.values_mut().for_each(Link::hand_back);
        // The observer may be what has panicked.
        while let Some(event) = self.relay.poll_event() {
            let _ = catch_unwind(AssertUnwindSafe(|| (self.observer)(event)));
        }
    }
}

impl State {
    fn dispatch(&mut self, fan_out: &Notify) {
        while let Some(event) = self.relay.poll_event() {
            (self.observer)(event);
        }
        if self.relay.has_ready() {
            fan_out.notify_one();
        }
        self.wake_paths();
    }

    fn wake_paths(&self) {
        if self.relay.has_path_commands() {
            self.paths.notify_one();
        }
    }

    /// Prepares the next writes to idle connections, and returns whether there are any. Pings, closes
    /// and long queues are left to a connection's task.
    fn gather(
        &mut self,
        frames: &mut Vec<u8>,
        writes: &mut Vec<(ConnId, Wire, Range<usize>)>,
        timer: &Notify,
    ) -> bool {
        frames.clear();
        writes.clear();
        let now = clock::now();
        while frames.len() < BATCH_BYTES
            && let Some(id) = self.relay.poll_ready()
        {
            let Some(link) = self.links.get_mut(&id) else { continue };
            let start = frames.len();
            if !link.is_idle
                || self.relay.poll_frames(now, id, BATCH_BYTES, |frame| append_frame(frames, frame))
            {
                link.hand_back();
            }
            if frames.len() > start {
                writes.push((id, link.wire.clone(), start..frames.len()));
            }
        }
        self.alarm.set(self.relay.next_deadline(), timer);
        self.wake_paths();
        !writes.is_empty()
    }
}

impl Link {
    fn hand_back(&mut self) {
        self.is_idle = false;
        self.task.wake_by_ref();
    }
}

/// One WebSocket's place in the relay. Dropping it disconnects.
pub(super) struct Guest<'a> {
    pub hub: &'a Hub,
    pub id: ConnId,
    pub wire: Wire,
}

impl Endpoint for Guest<'_> {
    fn handle(&self, incoming: Incoming) {
        self.hub.tell(|relay, now| match incoming {
            Incoming::Frame(frame) => {
                panics::inject("DELTAPLAN_PANIC_IN_RELAY", frame);
                relay.handle_frame(now, self.id, frame);
            }
            Incoming::Alive => relay.handle_alive(now, self.id),
            Incoming::Oversized => relay.handle_oversized(now, self.id),
        });
    }

    fn take(&self, batch: &mut Batch, waker: &Waker) -> bool {
        let taken = panics::contain(&self.hub.state, |state| {
            let State { relay, links, alarm, .. } = state;
            let now = clock::now();
            batch.fill(|| relay.poll_transmit(now, self.id));
            alarm.set(relay.next_deadline(), &self.hub.timer);
            let new_link = || Link { task: waker.clone(), wire: self.wire.clone(), is_idle: false };
            links.entry(self.id).or_insert_with(new_link).is_idle = batch.leaves_socket_idle();
            state.wake_paths();
            state.relay.is_closing(self.id)
        });
        taken.unwrap_or(true)
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        lock(&self.hub.state).links.remove(&self.id);
        self.hub.tell(|relay, now| relay.handle_disconnect(now, self.id));
    }
}
