//! The relay behind its lock, shared by the connections, the timer and the server's owner.

use std::collections::HashMap;
use std::sync::Mutex;
use std::task::Waker;

use deltaplan_core::Time;
use deltaplan_core::relay::{ConnId, Relay, RelayEvent};
use tokio::sync::Notify;

use crate::background::{Alarm, run_timer};
use crate::pump::{Batch, Endpoint, Incoming};
use crate::{clock, lock};

/// Hears each event before any reply that follows from it is written. It runs under the relay's
/// lock, so it must be quick and must not call the server.
pub type Observer = Box<dyn FnMut(RelayEvent) + Send>;

pub struct Hub {
    state: Mutex<State>,
    timer: Notify,
}

struct State {
    relay: Relay,
    observer: Observer,
    /// Of WebSocket connections. The owner polls plug-in connections itself.
    wakers: HashMap<ConnId, Waker>,
    alarm: Alarm,
}

impl Hub {
    pub(super) fn new(relay: Relay, observer: Observer) -> Self {
        let state = State { relay, observer, wakers: HashMap::new(), alarm: Alarm::default() };
        Self { state: Mutex::new(state), timer: Notify::new() }
    }

    /// Runs `action` on the relay, from any thread, and then carries out what follows from it.
    pub fn with<T>(&self, action: impl FnOnce(&mut Relay, Time) -> T) -> T {
        let state = &mut *lock(&self.state);
        let result = action(&mut state.relay, clock::now());
        state.dispatch();
        state.alarm.set(state.relay.next_deadline(), &self.timer);
        result
    }

    pub(super) async fn run_timer(&self) {
        run_timer(&self.timer, || {
            let state = &mut *lock(&self.state);
            state.relay.handle_timeout(clock::now());
            state.dispatch();
            state.alarm.rearm(state.relay.next_deadline())
        })
        .await;
    }
}

impl State {
    fn dispatch(&mut self) {
        while let Some(event) = self.relay.poll_event() {
            (self.observer)(event);
        }
        while let Some(id) = self.relay.poll_ready() {
            if let Some(waker) = self.wakers.get(&id) {
                waker.wake_by_ref();
            }
        }
    }
}

/// One WebSocket's place in the relay. Dropping it disconnects.
pub(super) struct Guest<'a> {
    pub hub: &'a Hub,
    pub id: ConnId,
}

impl Endpoint for Guest<'_> {
    fn handle(&self, incoming: Incoming) {
        self.hub.with(|relay, now| match incoming {
            Incoming::Text(text) => relay.handle_text(now, self.id, text),
            Incoming::Binary(size) => relay.handle_binary(now, self.id, size),
            Incoming::Alive => relay.handle_alive(now, self.id),
            Incoming::Oversized => relay.handle_oversized(now, self.id),
        });
    }

    fn take(&self, batch: &mut Batch, waker: &Waker) -> bool {
        let State { relay, wakers, .. } = &mut *lock(&self.hub.state);
        wakers.entry(self.id).or_insert_with(|| waker.clone());
        let now = clock::now();
        batch.fill(|| relay.poll_transmit(now, self.id));
        relay.is_closing(self.id)
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        lock(&self.hub.state).wakers.remove(&self.id);
        self.hub.with(|relay, now| relay.handle_disconnect(now, self.id));
    }
}
