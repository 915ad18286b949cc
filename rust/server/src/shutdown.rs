//! From the first signal to the moment when the server should stop.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use deltaplan_transport::server::Hub;
use tracing::info;

pub struct Shutdown {
    signals: Arc<AtomicUsize>,
    waiter: Thread,
}

impl Shutdown {
    /// Call it on the thread that will [`wait`](Self::wait). Only Unix has signals to catch.
    pub fn on_signals() -> io::Result<Self> {
        let shutdown = Self { signals: Arc::default(), waiter: thread::current() };
        #[cfg(unix)]
        {
            use signal_hook::consts::{SIGINT, SIGTERM};
            let mut incoming = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
            let (signals, waiter) = (shutdown.signals.clone(), shutdown.waiter.clone());
            thread::spawn(move || {
                for _ in incoming.forever() {
                    signals.fetch_add(1, Ordering::SeqCst);
                    waiter.unpark();
                }
            });
        }
        Ok(shutdown)
    }

    /// What to call when a zone closes, since a drain ends with the last one, and when the relay fails.
    pub fn waker(&self) -> impl Fn() + Send + use<> {
        let waiter = self.waiter.clone();
        move || waiter.unpark()
    }

    /// Waits for a signal, and then drains until the zones are gone, the time is up or another comes. A
    /// relay that has failed ends the wait too.
    pub fn wait(&self, hub: &Hub, drain: Duration) {
        let signals = || self.signals.load(Ordering::SeqCst);
        let zones = || hub.with(|relay, _| relay.totals().zones);
        while signals() == 0 && !hub.with(|relay, _| relay.has_failed()) {
            thread::park();
        }
        let start = Instant::now();
        hub.with(|relay, _| relay.drain());
        info!(zones = zones(), seconds = drain.as_secs_f64(), "draining");
        while signals() == 1
            && zones() > 0
            && let Some(left) = drain.checked_sub(start.elapsed())
        {
            thread::park_timeout(left);
        }
    }
}
