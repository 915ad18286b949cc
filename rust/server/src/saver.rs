//! The thread that keeps the saved zones up to date, so that the relay never waits for a disk.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow};
use deltaplan_relay::Stored;
use deltaplan_transport::server::Hub;
use tracing::{error, info};

/// The pause after a save. A change in it waits for the next one.
const INTERVAL: Duration = Duration::from_millis(250);
/// Zones that are copied in one hold of the relay's lock, and the pause in which the relay gets it back.
const PAGE_ZONES: usize = 32;
const PAGE_PAUSE: Duration = Duration::from_micros(100);

/// Holds at most one notice that the state has changed.
pub type Changes = (SyncSender<()>, Receiver<()>);

pub trait Store: Send {
    /// Replaces all that it holds.
    fn save(&mut self, state: Stored) -> Result<()>;
}

pub struct Saver {
    hub: Arc<Hub>,
    wake: SyncSender<()>,
    /// Dropped to end the thread.
    running: mpsc::Sender<()>,
    thread: JoinHandle<Box<dyn Store>>,
}

impl Saver {
    pub fn start(mut store: Box<dyn Store>, hub: Arc<Hub>, (wake, changes): Changes) -> Self {
        let (running, finishing) = mpsc::channel();
        let shared = hub.clone();
        let thread = thread::spawn(move || {
            follow(&mut *store, &shared, &changes, &finishing);
            store
        });
        Self { hub, wake, running, thread }
    }

    /// Stops the relay, and saves the zones that it had until then.
    pub fn finish(self) -> Result<()> {
        drop(self.running);
        let _ = self.wake.try_send(());
        let mut store =
            self.thread.join().map_err(|_| anyhow!("the thread that saves the zones has failed"))?;
        let state = self.hub.with(|relay, now| {
            let state = (!relay.has_failed()).then(|| relay.stored());
            relay.stop(now);
            state
        });
        state.map_or(Ok(()), |state| store.save(state))
    }
}

fn follow(store: &mut dyn Store, hub: &Hub, changes: &Receiver<()>, finishing: &Receiver<()>) {
    let mut is_failing = false;
    while is_failing || changes.recv().is_ok() {
        let Some(state) = copy_state(hub) else { return };
        let saved = store.save(state);
        match &saved {
            Err(cause) if !is_failing => error!("{cause:#}; zones go on, and saving is tried again"),
            Ok(()) if is_failing => info!("the zones are written again"),
            _ => {}
        }
        is_failing = saved.is_err();
        if finishing.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Disconnected) {
            return;
        }
    }
}

/// A zone that changes after its page was copied asks for another save. A relay that has failed has no zones, and
/// gives `None` so that the store keeps them.
fn copy_state(hub: &Hub) -> Option<Stored> {
    let mut state = Stored::default();
    loop {
        let page = hub.with(|relay, _| {
            (!relay.has_failed()).then(|| relay.stored_page(state.zones.last(), PAGE_ZONES))
        })?;
        let is_last = page.zones.len() < PAGE_ZONES;
        state.next_id = page.next_id;
        state.zones.extend(page.zones);
        if is_last {
            return Some(state);
        }
        thread::sleep(PAGE_PAUSE);
    }
}
