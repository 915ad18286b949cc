//! The client in a browser. It is driven by the browser's events and not by frames, which a hidden tab doesn't have.

mod links;
mod paths;
mod probes;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use deltaplan_browser::page::{self, PageEvent, Watch};
use deltaplan_browser::{SocketEvent, Timer};
use deltaplan_link::path::{PathEvent, PathId};
use deltaplan_link::time::{OVERSLEPT_S, Time, earliest};
use deltaplan_protocol::Contract;
use deltaplan_zone::client::{Client, Command, LinkId};

use crate::driver::Driver;
use crate::{clock, random_seed};
use links::Links;
use paths::Paths;
use probes::Probes;

/// Dropping it disconnects. The browser still sends the last messages.
pub struct WebDriver(Rc<Shared>);

struct Shared {
    client: RefCell<Client>,
    sockets: RefCell<Sockets>,
    timer: Timer,
    /// When the timer fires, if it is set.
    alarm: Cell<Option<Time>>,
    _page: Watch,
}

#[derive(Default)]
struct Sockets {
    links: Links,
    probes: Probes,
    paths: Paths,
}

impl Driver for WebDriver {
    const HAS_TIMER: bool = true;

    fn new(contract: Arc<Contract>) -> Self {
        let mut client = Client::new(contract, random_seed());
        client.set_hidden(clock::now(), page::is_hidden());
        Self(Rc::new_cyclic(|shared: &Weak<Shared>| {
            let (for_timer, for_page) = (shared.clone(), shared.clone());
            Shared {
                client: RefCell::new(client),
                sockets: RefCell::default(),
                timer: Timer::new(move || for_timer.upgrade().iter().for_each(Shared::handle_timer)),
                alarm: Cell::new(None),
                _page: page::watch(move |event| {
                    for_page.upgrade().iter().for_each(|it| it.handle_page(event))
                }),
            }
        }))
    }

    fn with<T>(&self, action: impl FnOnce(&mut Client, Time) -> T) -> T {
        self.0.with(|client, _, now| action(client, now))
    }

    fn read<T>(&self, action: impl FnOnce(&mut Client, Time) -> T) -> T {
        action(&mut self.0.client.borrow_mut(), clock::now())
    }

    fn peek<T>(&self, action: impl FnOnce(&Client) -> T) -> T {
        action(&self.0.client.borrow())
    }
}

impl Drop for WebDriver {
    fn drop(&mut self) {
        self.with(Client::disconnect);
    }
}

impl Shared {
    fn with<T>(self: &Rc<Self>, action: impl FnOnce(&mut Client, &mut Sockets, Time) -> T) -> T {
        let (client, sockets, now) =
            (&mut *self.client.borrow_mut(), &mut *self.sockets.borrow_mut(), clock::now());
        let result = action(client, sockets, now);
        self.carry_out(client, sockets, now);
        result
    }

    fn carry_out(self: &Rc<Self>, client: &mut Client, sockets: &mut Sockets, now: Time) {
        let Sockets { links, probes, paths } = sockets;
        // Each step may give the client an input, from which more follows.
        loop {
            client.flush_paths(now);
            let mut has_input = false;
            while let Some(command) = client.poll_command() {
                match command {
                    Command::Dial { link, url } => {
                        paths.set_named_host(&url);
                        links.dial(link, url, self.socket_listener(link));
                    }
                    Command::Probe { url, text } => {
                        let shared = Rc::downgrade(self);
                        probes.send(now, url, text, move |id, event| {
                            let Some(shared) = shared.upgrade() else { return };
                            shared.with(|client, sockets, now| sockets.probes.handle(client, now, id, event));
                        });
                    }
                    Command::StandBy => {
                        client.handle_own_server(now, None);
                        has_input = true;
                    }
                    // A page has no relay to give orders to, and no bare TCP connect with which to check a path.
                    _ => {}
                }
            }
            while let Some(link) = client.poll_ready() {
                has_input |= links.write(client, now, link);
            }
            while let Some(command) = client.poll_path() {
                if let Err((path, reason)) = paths.handle(command, |path| self.path_listener(path)) {
                    client.handle_path(now, path, PathEvent::Closed(reason));
                    has_input = true;
                }
            }
            if !has_input {
                break;
            }
        }
        // A plug-in transport works only between frames, so its owner handles the timeouts there too.
        let own = client.next_deadline().filter(|_| !client.uses_plug_in());
        let deadline = earliest([own, links.next_deadline(now), probes.next_deadline()]);
        if let Some(deadline) = deadline.map(|deadline| deadline.max(now))
            && self.alarm.get().is_none_or(|alarm| deadline < alarm)
        {
            self.alarm.set(Some(deadline));
            self.timer.set(deadline - now);
        }
    }

    fn socket_listener(self: &Rc<Self>, link: LinkId) -> impl Fn(SocketEvent) + use<> {
        let shared = Rc::downgrade(self);
        move |event| {
            let Some(shared) = shared.upgrade() else { return };
            shared.with(|client, sockets, now| sockets.links.handle(client, now, link, event));
        }
    }

    fn path_listener(self: &Rc<Self>, path: PathId) -> impl Fn(PathEvent) + use<> {
        let shared = Rc::downgrade(self);
        move |event| {
            let Some(shared) = shared.upgrade() else { return };
            shared.with(|client, _, now| client.handle_path(now, path, event));
        }
    }

    fn handle_timer(self: &Rc<Self>) {
        let alarm = self.alarm.take();
        self.with(|client, Sockets { links, probes, .. }, now| {
            // A page that was blocked or frozen gets this before the messages that have come meanwhile.
            if alarm.is_some_and(|alarm| now - alarm > OVERSLEPT_S) {
                links.excuse_silence(client, now);
            }
            if !client.uses_plug_in() {
                client.handle_timeout(now);
            }
            links.handle_timeout(client, now);
            probes.handle_timeout(now);
        });
    }

    fn handle_page(self: &Rc<Self>, event: PageEvent) {
        self.with(|client, _, now| match event {
            PageEvent::Visibility { is_hidden } => {
                // A hidden page needs another kind of timer.
                self.alarm.set(self.alarm.get().filter(|alarm| *alarm < now));
                client.set_hidden(now, is_hidden);
            }
            PageEvent::Copied => client.forget_saved_seat(),
            PageEvent::Fragment => {}
        });
    }
}
