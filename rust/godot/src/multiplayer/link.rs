//! Carries packets between the multiplayer layer and the client. It emits nothing.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use deltaplan_link::roster::ZoneView;
use deltaplan_link::streams::Sender;
use deltaplan_rpc::{Dropped, Multiplayer, STREAM};
use godot::prelude::*;

use crate::client::{Core, NetClientNode};
use crate::driver::{Driver, clock, random_seed};

pub struct Link {
    state: RefCell<Multiplayer>,
    client: RefCell<Option<(Gd<NetClientNode>, Rc<Core>)>>,
    /// As it was when the frame began.
    uses_plug_in: Cell<bool>,
    deferred_flush: Callable,
    is_flush_planned: Cell<bool>,
    has_warned: Cell<bool>,
}

impl Link {
    pub fn new() -> Rc<Self> {
        Rc::new_cyclic(|link: &Weak<Self>| {
            let link = link.clone();
            let flush = move |_: &[&Variant]| {
                if let Some(link) = link.upgrade() {
                    link.is_flush_planned.set(false);
                    link.flush(false);
                    link.poll_transport();
                }
            };
            Self {
                state: RefCell::new(Multiplayer::new(random_seed())),
                client: RefCell::default(),
                uses_plug_in: Cell::new(false),
                deferred_flush: Callable::from_fn("flush", flush),
                is_flush_planned: Cell::new(false),
                has_warned: Cell::new(false),
            }
        })
    }

    /// `action` must run no script. What it leaves to send goes out when this stage of the frame is over, and so after
    /// every put of a broadcast.
    pub fn with<T>(&self, action: impl FnOnce(&mut Multiplayer) -> T) -> T {
        let mut state = self.state.borrow_mut();
        let result = action(&mut state);
        if !self.is_flush_planned.get() && state.has_unsent() {
            self.is_flush_planned.set(true);
            self.deferred_flush.call_deferred(&[]);
        }
        result
    }

    /// A deferred call holds its arguments.
    pub fn keep_for_now(&self, object: &Gd<RefCounted>) {
        self.deferred_flush.call_deferred(&[object.to_variant()]);
    }

    pub fn attach(&self, client: &Gd<NetClientNode>, core: &Rc<Core>) {
        self.client.replace(Some((client.clone(), core.clone())));
    }

    pub fn handle_zone(&self, view: &ZoneView) {
        let has_channel =
            self.client.borrow().as_ref().map(|(_, core)| core.driver.peek(|it| it.has_channel()));
        match has_channel {
            Some(true) => self.with(|state| state.handle_zone(view)),
            Some(false) => {
                godot_warn!(
                    "NetZone: the zone's server is too old for Godot's multiplayer, so the peer closes"
                );
                self.end();
            }
            None => {}
        }
    }

    /// The engine polls before the client's node runs, so packets would otherwise wait for a frame.
    pub fn begin_frame(&self) {
        self.poll_transport();
        let mut state = self.state.borrow_mut();
        if let Some((_, core)) = &*self.client.borrow() {
            let (packets, uses_plug_in) =
                core.driver.read(|client, _| (client.take_stream(STREAM), client.uses_plug_in()));
            packets.into_iter().for_each(|input| state.handle_input(input));
            self.uses_plug_in.set(uses_plug_in);
        }
        state.begin_frame(clock::now());
        let dropped = state.take_dropped();
        drop(state);
        if dropped != Dropped::default() {
            self.report(dropped);
        }
    }

    pub fn flush(&self, is_last: bool) {
        let mut state = self.state.borrow_mut();
        let has_room = match &*self.client.borrow() {
            _ if !state.has_unsent() => true,
            Some((_, core)) => core.driver.with(|client, now| state.flush(now, is_last, client.streams())),
            None => state.flush(clock::now(), true, &mut Sender::default()),
        };
        drop(state);
        if !has_room {
            godot_warn!(
                "NetZone: a peer is so far behind that its reliable packets are dropped, and it connects again"
            );
        }
    }

    pub fn close(&self) {
        self.state.borrow_mut().close();
        self.flush(true);
    }

    /// Lets go of the zone. The engine hears of that when it next polls.
    pub fn end(&self) {
        self.flush(true);
        self.client.take();
        self.state.borrow_mut().handle_zone(&ZoneView::default());
    }

    fn report(&self, dropped: Dropped) {
        if let Some((_, core)) = &*self.client.borrow() {
            core.dropped_packets.update(|total| Dropped {
                incoming: total.incoming + dropped.incoming,
                outgoing: total.outgoing + dropped.outgoing,
            });
        }
        // Every UDP path loses some on their way, and only their sender can do anything about more.
        if dropped.outgoing > 0 && !self.has_warned.replace(true) {
            godot_warn!(
                "NetZone: packets are being dropped, because the link is down or this game sends more than it or \
                 the server takes. NetClient.get_stats() counts them. A replication_interval makes synchronizers send less."
            );
        }
    }

    /// It runs the transport's script.
    fn poll_transport(&self) {
        let is_wanted =
            |(client, _): &&(Gd<NetClientNode>, _)| self.uses_plug_in.get() && client.is_instance_valid();
        let client = self.client.borrow().as_ref().filter(is_wanted).map(|(client, _)| client.clone());
        if let Some(client) = &client {
            NetClientNode::poll_transport(client);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}
