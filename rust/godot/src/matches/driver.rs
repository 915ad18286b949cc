//! Runs the match layer for a node: its inputs from the zone, its frames, and its signals.

use std::cell::RefCell;
use std::rc::Rc;

use deltaplan_link::streams::{Input, Sender};
use deltaplan_link::{Refusal, Time};
use deltaplan_matches::value::Value;
use deltaplan_matches::{Library, Matches, Reason};
use godot::prelude::*;

use super::display::Emission;
use super::worker::Worker;
use super::{NetMatchNode, calls};
use crate::client::Core;
use crate::convert::text;
use crate::driver::{Driver as _, clock, random_seed};
use crate::engine;
use crate::zone::{Mailbox, NetZoneNode};

/// A node's match layer, and its tie to a zone.
pub struct Driver {
    /// It is borrowed while rules run, and the node is not.
    layer: Rc<RefCell<Matches>>,
    zone: Option<Gd<NetZoneNode>>,
    /// There is none until the node has rules, so a game without matches does no work for them.
    mailbox: Option<Rc<Mailbox>>,
    has_rules: bool,
    /// Set if this process is a worker, which has yet to hear of any new rules.
    worker: Option<Worker>,
    has_new_rules: bool,
    /// The layer's clock is behind by the time for which offline matches have been paused.
    paused_s: f64,
    is_paused: bool,
    worked_at: Time,
}

impl Default for Driver {
    fn default() -> Self {
        let layer = Rc::new(RefCell::new(Matches::new(random_seed())));
        Self {
            layer,
            zone: None,
            mailbox: None,
            has_rules: false,
            worker: None,
            has_new_rules: false,
            paused_s: 0.0,
            is_paused: false,
            worked_at: 0.0,
        }
    }
}

impl Driver {
    pub fn zone(&self) -> Option<Gd<NetZoneNode>> {
        engine::alive(&self.zone)
    }

    /// Null stands for the autoload.
    pub fn set_zone(&mut self, zone: Option<Gd<NetZoneNode>>) {
        if let (Some(_), Ok(mut layer)) = (self.mailbox.take(), self.layer.try_borrow_mut()) {
            layer.handle_input(self.now(), Input::Zone(Box::default()));
        }
        self.zone = zone;
    }

    pub fn note_rules(&mut self) {
        self.has_rules = true;
        self.has_new_rules = true;
    }

    /// Returns whether this node now runs a worker.
    pub fn start_worker(&mut self) -> bool {
        self.worker = Worker::start();
        self.worker.is_some()
    }

    fn poll_worker(&mut self) -> Option<(Worker, Option<Library>)> {
        Some((self.worker.clone()?, std::mem::take(&mut self.has_new_rules).then(|| self.library())))
    }

    pub fn client(&self) -> Option<Rc<Core>> {
        self.zone()?.bind().active_core()
    }

    /// It is empty while rules run.
    pub fn library(&self) -> Library {
        self.layer.try_borrow().map(|layer| layer.library().clone()).unwrap_or_default()
    }

    /// Reads what needs no update. `None` while rules run.
    pub fn read<T>(&self, query: impl FnOnce(&mut Matches, Time) -> Option<T>) -> Option<T> {
        query(&mut *self.layer.try_borrow_mut().ok()?, self.now())
    }

    fn is_offline(&self) -> bool {
        self.layer.try_borrow().is_ok_and(|layer| layer.is_offline())
    }

    fn pass_time(&mut self, is_paused: bool) {
        let now = clock::now();
        let passed_s = now - std::mem::replace(&mut self.worked_at, now);
        self.paused_s += if is_paused { passed_s } else { 0.0 };
        self.is_paused = is_paused;
    }

    fn now(&self) -> Time {
        let now = if self.is_paused { self.worked_at } else { clock::now() };
        now - self.paused_s
    }
}

/// Subscribes to the zone's inputs, once there are rules and a zone.
pub fn subscribe(node: &mut NetMatchNode) {
    let driver = &mut node.driver;
    if driver.has_rules && driver.mailbox.is_none() {
        driver.zone = driver.zone.take().or_else(|| engine::autoload("NetZone"));
        if let Some(mut zone) = driver.zone() {
            let (mailbox, mut zone) = (driver.mailbox.insert(Mailbox::new(node.ticker)), zone.bind_mut());
            zone.mailboxes.add(mailbox);
            mailbox.post_view(&zone.view);
        }
    }
}

/// Brings the layer up to date, lets `action` work on it, and sends what is due. The node may be gone afterwards.
pub fn with<T>(
    this: &Gd<NetMatchNode>,
    action: impl FnOnce(&mut Matches, Time) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    this.bind().ticker.set_running(true);
    work(this, action)
}

/// The same for a call that takes effect at once. It gives what `method` returns.
pub fn call(
    this: &Gd<NetMatchNode>,
    method: &str,
    action: impl FnOnce(&mut Matches, Time) -> Result<(), Refusal>,
) -> bool {
    let outcome = with(this, action);
    match &outcome {
        Ok(()) => deliver(this),
        Err(refusal) => refuse(this, method, refusal),
    }
    outcome.is_ok()
}

pub fn refuse(this: &Gd<NetMatchNode>, method: &str, refusal: &Refusal) {
    godot_error!("NetMatch.{method}: {}", refusal.text);
    if this.is_instance_valid() {
        this.signals().match_error().emit(refusal.code, &text(&refusal.text));
    }
}

/// The prediction runs rules, but reads and sends nothing. `None` if they call it themselves.
pub fn predict(this: &Gd<NetMatchNode>) -> Option<Value> {
    let node = this.bind();
    let (layer, now) = (node.driver.layer.clone(), node.driver.now());
    drop(node);
    layer.try_borrow_mut().ok().map(|mut layer| layer.predict(now))
}

/// One frame's work.
pub fn tick(mut this: Gd<NetMatchNode>) {
    let worker = this.bind_mut().driver.poll_worker();
    if let Some((worker, library)) = worker {
        worker.run_frame(library);
        if !this.is_instance_valid() {
            return;
        }
    }
    this.bind_mut().display.begin_frame();
    _ = work(&this, |layer, now| {
        layer.update(now);
        Ok(())
    });
    deliver(&this);
    if this.is_instance_valid() && !this.bind().calls.is_at_rest() {
        calls::tick(&mut this);
    }
    if this.is_instance_valid() {
        let node = this.bind();
        let is_layer_at_rest = node.driver.layer.try_borrow().is_ok_and(|layer| layer.is_at_rest());
        if is_layer_at_rest
            && node.driver.worker.is_none()
            && node.display.is_at_rest()
            && node.calls.is_at_rest()
            && node.driver.mailbox.as_deref().is_none_or(Mailbox::is_empty)
        {
            node.ticker.set_running(false);
        }
    }
}

fn work<T>(
    this: &Gd<NetMatchNode>,
    action: impl FnOnce(&mut Matches, Time) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let mut this = this.clone();
    let is_paused =
        this.bind().driver.is_offline() && this.get_tree_or_null().is_some_and(|tree| tree.is_paused());
    let mut node = this.bind_mut();
    node.driver.pass_time(is_paused);
    let (layer, mailbox, client, now) =
        (node.driver.layer.clone(), node.driver.mailbox.clone(), node.driver.client(), node.driver.now());
    let (is_checked, hold_loading) = (node.check_mode, node.hold_loading);
    let computers = node.computers();
    drop(node);
    let mut layer = layer
        .try_borrow_mut()
        .map_err(|_| Refusal::new(Reason::BAD_RULES, "rules must not call NetMatch"))?;
    layer.configure(is_checked, hold_loading, computers);
    while let Some(input) = mailbox.as_deref().and_then(Mailbox::pop) {
        layer.handle_input(now, input);
    }
    let outcome = action(&mut layer, now);
    match client {
        _ if !layer.needs_flush() => {}
        Some(client) => client.driver.with(|client, _| layer.flush(now, client.streams())),
        None => layer.flush(now, &mut Sender::default()),
    }
    outcome
}

/// What handlers cause waits for the next call of this, so a script that awaits commands in a loop lets frames pass.
fn deliver(this: &Gd<NetMatchNode>) {
    let mut this = this.clone();
    if this.is_instance_valid() {
        let mut node = this.bind_mut();
        let Ok(reports) = node
            .driver
            .layer
            .try_borrow_mut()
            .map(|mut layer| std::iter::from_fn(|| layer.poll_report()).collect())
        else {
            return;
        };
        node.display.add(reports);
    }
    while this.is_instance_valid() {
        let Some(emission) = this.bind_mut().display.poll_emission() else { return };
        match emission {
            Emission::Signal(name, arguments) => _ = this.emit_signal(name, &arguments),
            Emission::Resume(outcome, result) => outcome.finish(&result),
        }
    }
}
