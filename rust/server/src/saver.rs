//! The thread that keeps the state file up to date, so that the relay never waits for a disk.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use deltaplan_transport::server::Hub;
use tracing::{error, info};

use crate::state_file::StateFile;

/// The pause after a save. A change in it waits for the next one.
const INTERVAL: Duration = Duration::from_millis(250);

pub struct Saver {
    hub: Arc<Hub>,
    /// `None` after the last save.
    file: Arc<Mutex<Option<StateFile>>>,
}

impl Saver {
    /// Saves once now, so that a bad path stops the server at its start, and then after `changes`.
    pub fn start(file: StateFile, hub: Arc<Hub>, changes: Receiver<()>) -> Result<Self> {
        file.save(&hub.with(|relay, _| relay.stored()))?;
        let file = Arc::new(Mutex::new(Some(file)));
        let worker = Self { hub: hub.clone(), file: file.clone() };
        std::thread::spawn(move || worker.follow(&changes));
        Ok(Self { hub, file })
    }

    /// Stops the relay, and saves the zones that it had until then.
    pub fn finish(self) -> Result<()> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner).take();
        let state = self.hub.with(|relay, now| {
            let state = relay.stored();
            relay.stop(now);
            state
        });
        file.expect("only finish takes the file").save(&state)
    }

    fn follow(self, changes: &Receiver<()>) {
        let mut is_failing = false;
        while is_failing || changes.recv().is_ok() {
            let saved = match &*self.file.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(file) => file.save(&self.hub.with(|relay, _| relay.stored())),
                None => return,
            };
            match &saved {
                Err(cause) if !is_failing => error!("{cause:#}; zones go on, and saving is tried again"),
                Ok(()) if is_failing => info!("the state file is written again"),
                _ => {}
            }
            is_failing = saved.is_err();
            std::thread::sleep(INTERVAL);
        }
    }
}
