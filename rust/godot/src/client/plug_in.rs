//! The client on a transport of the game's own. All of it runs on the main thread.

use std::cell::RefCell;
use std::collections::HashMap;

use deltaplan_core::client::{Client, Ending, LinkId};
use godot::classes::Engine;
use godot::prelude::*;

use super::{Core, NetClientNode};
use crate::convert::text;
use crate::peer::{Peer, PeerState};

const SWEEPER: &str = "_deltaplan_net_transports";

thread_local! {
    static FACTORIES: RefCell<HashMap<String, Callable>> = RefCell::default();
}

pub fn register(scheme: &str, factory: Callable) {
    end_with_the_main_loop();
    let scheme = scheme.trim().to_lowercase();
    // Dropped outside the borrow: freeing what the old one holds may run a script.
    let _replaced = FACTORIES.with_borrow_mut(|factories| match factory.is_valid() {
        true => factories.insert(scheme, factory),
        false => factories.remove(&scheme),
    });
}

pub fn factory(scheme: &str) -> Option<Callable> {
    FACTORIES.with_borrow(|factories| factories.get(scheme).filter(|factory| factory.is_valid()).cloned())
}

/// A lambda that is freed after the script language corrupts the heap, and the extension is told of
/// the end only then. So the main loop, which goes earlier, gets something that empties the registry.
pub fn end_with_the_main_loop() {
    struct Sweeper;
    impl Drop for Sweeper {
        fn drop(&mut self) {
            FACTORIES.take();
        }
    }
    if let Some(mut main_loop) = Engine::singleton().get_main_loop().filter(|it| !it.has_meta(SWEEPER)) {
        let sweeper = Sweeper;
        let holder = Callable::from_fn(SWEEPER, move |_| {
            let _held = &sweeper;
        });
        main_loop.set_meta(SWEEPER, &holder.to_variant());
    }
}

/// What is still registered at the very end can no longer be freed safely.
pub fn forget_transports() {
    std::mem::forget(FACTORIES.take());
}

/// One `connect_to_server` through a transport, with its retries.
pub struct PlugIn {
    factory: Callable,
    address: GString,
    attempt: Option<Attempt>,
}

#[derive(Clone)]
struct Attempt {
    link: LinkId,
    peer: Peer,
    is_open: bool,
}

impl PlugIn {
    pub fn new(factory: Callable, address: &str) -> Self {
        Self { factory, address: text(address), attempt: None }
    }

    /// Sends what the client had left to say, and closes the peer.
    pub fn hang_up(self, core: &Core) {
        if let Some(attempt) = self.attempt {
            attempt.write(core);
        }
    }
}

/// Calls the factory if the client wants a new link.
pub fn dial(this: &Gd<NetClientNode>) {
    if !this.is_instance_valid() {
        return;
    }
    let node = this.bind();
    let Some(PlugIn { factory, address, attempt: None }) = &node.plug_in else { return };
    let Some(link) = node.core.driver.read(|client, _| client.plug_in_link()) else { return };
    let (core, factory, address) = (node.core.clone(), factory.clone(), address.to_variant());
    drop(node);
    let made = if factory.is_valid() { factory.callv(&varray![&address]) } else { Variant::nil() };
    let peer =
        if made.is_nil() { Err("the transport's factory gave no peer".to_owned()) } else { Peer::new(&made) };
    match peer {
        Ok(peer) => keep(this, &core, Attempt { link, peer, is_open: false }),
        Err(cause) => core.driver.with(|client, now| client.handle_closed(now, link, Ending::failure(cause))),
    }
}

/// One frame's work. The peer is read first, so that a blocked game doesn't time out on what has arrived.
pub fn poll(this: &Gd<NetClientNode>) {
    let core = this.bind().core.clone();
    if let Some(mut attempt) = attempt_of(this) {
        match attempt.read(&core) {
            Ok(None) => keep(this, &core, attempt),
            Ok(Some(ending)) => attempt.end(&core, ending),
            Err(cause) => attempt.fail(&core, cause),
        }
    }
    core.driver.with(Client::handle_timeout);
    flush(this);
    dial(this);
}

/// Sends what waits, and lets go of a peer that the client is done with.
pub fn flush(this: &Gd<NetClientNode>) {
    let Some(attempt) = attempt_of(this) else { return };
    let core = this.bind().core.clone();
    if !attempt.write(&core)
        && this.is_instance_valid()
        && let Some(plug_in) = &mut this.clone().bind_mut().plug_in
    {
        plug_in.attempt.take_if(|current| current.link == attempt.link);
    }
}

fn attempt_of(this: &Gd<NetClientNode>) -> Option<Attempt> {
    this.is_instance_valid().then(|| this.bind())?.plug_in.as_ref()?.attempt.clone()
}

/// The script that has just run may have disconnected or freed the client, and then the peer is closed.
fn keep(this: &Gd<NetClientNode>, core: &Core, attempt: Attempt) {
    if core.driver.read(|client, _| client.is_closing(attempt.link)) {
        attempt.write(core);
    } else if let Some(plug_in) = &mut this.clone().bind_mut().plug_in {
        plug_in.attempt = Some(attempt);
    }
}

impl Attempt {
    /// Returns how the link has ended, if it has.
    fn read(&mut self, core: &Core) -> Result<Option<Ending>, String> {
        let state = self.peer.poll()?;
        if state == PeerState::Connecting {
            return Ok(None);
        }
        if state == PeerState::Open && !std::mem::replace(&mut self.is_open, true) {
            core.driver.with(|client, now| client.handle_open(now, self.link, None));
        }
        let is_drained = self
            .peer
            .read(|frame| core.driver.with(|client, now| client.handle_frame(now, self.link, frame)))?;
        Ok(match state {
            PeerState::Closed(code) if is_drained => Some(Ending::closed(code)),
            _ => None,
        })
    }

    /// Returns whether the link goes on.
    fn write(&self, core: &Core) -> bool {
        if !core.driver.read(|client, _| client.has_link(self.link)) {
            return false;
        }
        match self.peer.write(|| core.driver.read(|client, now| client.poll_transmit(now, self.link))) {
            Ok(false) => return true,
            Ok(true) => self.end(core, Ending::closed(None)),
            Err(cause) => self.fail(core, cause),
        }
        false
    }

    fn fail(&self, core: &Core, cause: String) {
        self.peer.abandon();
        self.end(core, Ending::failure(cause));
    }

    fn end(&self, core: &Core, ending: Ending) {
        core.driver.with(|client, now| client.handle_closed(now, self.link, ending));
    }
}
