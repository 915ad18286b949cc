//! A worker on a real socket. Rules and socket share one thread, so a worker that is stuck also falls silent.

mod link;
mod settings;
mod watchdog;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deltaplan_link::Time;
use deltaplan_matches::Library;
use deltaplan_matches::worker::Worker;
use deltaplan_zone::address::redact;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{clock, random_seed};
use link::Link;
use settings::Settings;
use watchdog::Watchdog;

/// How long one frame works or waits, before the engine gets its turn.
const FRAME_S: f64 = 0.02;
/// While matches are due, the socket is read no more often than this.
const READ_INTERVAL_S: f64 = 0.001;
const REDIAL_S: f64 = 0.25;

pub struct WorkerDriver {
    worker: Worker,
    settings: Settings,
    link: Link,
    next_dial_at: Time,
    /// It is logged once, however often it repeats.
    last_failure: String,
    is_signalled: Arc<AtomicBool>,
    watchdog: Watchdog,
}

impl WorkerDriver {
    /// `arguments` is the process's command line. From now on SIGTERM or SIGINT drains the worker, and a second one ends the process.
    pub fn start(arguments: &[String]) -> io::Result<Self> {
        let settings = Settings::read(arguments).map_err(io::Error::other)?;
        let is_signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT] {
            signal_hook::flag::register_conditional_shutdown(signal, 1, is_signalled.clone())?;
            signal_hook::flag::register(signal, is_signalled.clone())?;
        }
        Ok(Self {
            worker: Worker::new(settings.capacity, random_seed()),
            settings,
            link: Link::new()?,
            next_dial_at: f64::NEG_INFINITY,
            last_failure: String::new(),
            is_signalled,
            watchdog: Watchdog::start()?,
        })
    }

    /// Blocks for about a frame, and returns false once the worker has drained. `library` is set if the rules have changed.
    pub fn run_frame(&mut self, library: Option<Library>, log_info: fn(&str), log_error: fn(&str)) -> bool {
        if let Some(library) = library {
            self.worker.set_library(library);
        }
        if self.is_signalled.load(Ordering::Relaxed) && !self.worker.offer().is_draining {
            self.worker.drain();
            log_info("draining: it takes no more matches, and stops after its own");
        }
        let outcome = if self.link.is_open() { self.work() } else { self.dial(log_info) };
        if let Err(cause) = outcome {
            self.link.close();
            self.worker.handle_disconnect(clock::now());
            self.next_dial_at = clock::now() + REDIAL_S;
            if std::mem::replace(&mut self.last_failure, cause.clone()) != cause {
                log_info(&format!("no link to {}: {cause}; trying again", self.address()));
            }
        }
        while let Some(fault) = self.worker.poll_fault() {
            log_error(&fault);
        }
        !self.worker.is_drained(clock::now())
    }

    fn dial(&mut self, log_info: fn(&str)) -> Result<(), String> {
        if clock::now() < self.next_dial_at {
            std::thread::sleep(Duration::from_secs_f64(FRAME_S));
            return Ok(());
        }
        self.link.open(&self.settings.url, &self.settings.secret)?;
        let (address, offer) = (self.address(), self.worker.offer());
        log_info(&format!(
            "connected to {address}, for {} matches of the rules {:?}",
            offer.capacity, offer.rules
        ));
        self.last_failure.clear();
        Ok(())
    }

    fn work(&mut self) -> Result<(), String> {
        let (end, mut read_at) = (clock::now() + FRAME_S, f64::NEG_INFINITY);
        loop {
            let now = clock::now();
            let turn = self.worker.next_turn(now).filter(|_| now < end);
            self.worker.poll_report(now, turn).iter().try_for_each(|report| self.link.send(report))?;
            match turn {
                Some(key) => self.watchdog.watch(|| self.worker.run_turn(key, clock::now)),
                None if now >= end => return Ok(()),
                None => {}
            }
            if turn.is_some() && now < read_at + READ_INTERVAL_S {
                continue;
            }
            // After a turn it doesn't wait, because the report that ends the turn is still to go.
            let until = if turn.is_some() { now } else { self.worker.next_deadline().min(end) };
            self.link.receive(until, |order| self.worker.handle_order(clock::now(), order))?;
            read_at = clock::now();
        }
    }

    fn address(&self) -> String {
        redact(self.settings.url.as_str())
    }
}
