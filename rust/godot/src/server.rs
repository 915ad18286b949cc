//! `LocalServer`.

use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;
use std::sync::Arc;

use deltaplan_link::Time;
use deltaplan_protocol::{DEFAULT_PORT, MAX_MEMBERS, close};
use deltaplan_relay::{ConnId, Origin, RelayEvent};
use godot::classes::notify::NodeNotification;
use godot::global::Error;
use godot::prelude::*;

use crate::convert::{string_of, text};
use crate::driver::{Embedded, EmbeddedConfig, Peer, PeerState, clock};
use crate::ticker::{self, Ticker};
use crate::{discovery, engine};

/// How long an attached peer may take to open.
const OPEN_TIMEOUT_S: f64 = 5.0;
const MAX_ATTACHED: usize = 256;

/// The relay inside a game. It serves WebSocket guests from its own thread, also while the game is blocked.
#[derive(GodotClass)]
#[class(init, base=Node)]
pub struct LocalServer {
    base: Base<Node>,
    #[init(val = engine::prepare(&base, engine::SERVER_PRIORITY, Self::serve))]
    ticker: Ticker,
    /// The port that it listens on, or 0 while stopped.
    #[var]
    port: i64,
    /// The only game version that is let in. Empty lets in any.
    #[export]
    #[var(set)]
    game_version: GString,
    /// Always true: the server has its own thread.
    #[var(set)]
    #[init(val = true)]
    threaded: bool,
    server: Option<Arc<Embedded>>,
    /// Whether a zone node owns the server. That node stops it, once it has left the zone.
    is_borrowed: bool,
    attached: Vec<Rc<Attached>>,
    /// Cloned while a signal is being emitted.
    emitting: Rc<()>,
}

/// A guest on a transport of the game's own.
struct Attached {
    id: ConnId,
    peer: Peer,
    label: GString,
    /// Until the peer has opened.
    open_deadline: Cell<Option<Time>>,
}

#[godot_api]
impl INode for LocalServer {
    fn on_notification(&mut self, what: NodeNotification) {
        self.ticker.notify(what, || self.base_mut());
        if what == NodeNotification::EXIT_TREE && !self.is_borrowed {
            let this = self.to_gd();
            let _reentrant = self.base_mut();
            Self::stop(this);
        }
    }
}

impl Drop for LocalServer {
    fn drop(&mut self) {
        self.attached.iter().for_each(|guest| guest.peer.close(close::GOING_AWAY));
    }
}

#[godot_api]
impl LocalServer {
    /// The port that clients assume.
    #[constant]
    const DEFAULT_PORT: i64 = DEFAULT_PORT as i64;
    /// The close code for a WebSocket on another path than `/v1/ws`.
    #[constant]
    const CLOSE_BAD_PATH: i64 = close::BAD_PATH as i64;
    /// Pilots in one zone.
    #[constant]
    const MAX_MEMBERS: i64 = MAX_MEMBERS as i64;

    /// A zone has been created here, or has moved here.
    #[signal]
    fn zone_opened(code: GString);
    /// The last pilot has left the zone, or the server has stopped.
    #[signal]
    fn zone_closed(code: GString);

    /// Stops, then listens. Port 0 picks a free one, and `*` is every IPv4 and IPv6 address.
    /// A taken port gives `ERR_ALREADY_IN_USE`.
    #[func(gd_self)]
    fn start(this: Gd<Self>, #[opt(default = 8080)] port: i64, #[opt(default = "*")] bind: GString) -> Error {
        // A handler of `zone_closed` may start the server too.
        for _ in 0..2 {
            Self::stop(this.clone());
            if !this.is_instance_valid() {
                return Error::ERR_DOES_NOT_EXIST;
            }
        }
        let game_version = string_of(&this.bind().game_version);
        let config = engine::parse_port(port).and_then(|port| {
            let ip = engine::parse_bind(&bind)?;
            Ok(EmbeddedConfig {
                ip,
                port,
                game_version,
                migrates: true,
                stands_by: false,
                web_page: engine::web_page(),
            })
        });
        let (error, cause) = match config.map(|config| Embedded::start(config, drop)) {
            Ok(Ok(server)) => {
                Self::run(this, Arc::new(server), false);
                return Error::OK;
            }
            Ok(Err(error)) if error.kind() == ErrorKind::AddrInUse => return Error::ERR_ALREADY_IN_USE,
            Ok(Err(error)) => {
                (Error::ERR_CANT_CREATE, format!("cannot listen on {bind}, port {port}: {error}"))
            }
            Err(cause) => (Error::ERR_INVALID_PARAMETER, cause),
        };
        godot_warn!("LocalServer.start: {cause}");
        error
    }

    /// Closes every zone and connection, and emits their signals before it returns.
    #[func(gd_self)]
    pub fn stop(mut this: Gd<Self>) {
        let mut node = this.bind_mut();
        let Some(server) = node.server.take() else { return };
        node.port = 0;
        let attached = std::mem::take(&mut node.attached);
        node.ticker.set_running(false);
        drop(node);
        server.stop();
        for guest in attached {
            if guest.write(&server).is_err() {
                guest.peer.abandon();
            }
        }
        Self::emit_events(&this, &server);
    }

    /// Whether it listens.
    #[func]
    pub fn is_running(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.is_running())
    }

    /// The open zones by code. Each is a Dictionary of `code`, `host_name`, `address` (empty), `port`,
    /// `game_version` and `pilots_count`, which is what `LanDiscovery.start_announcing` wants.
    #[func]
    fn zones_info(&self) -> VarArray {
        let zones = self.server.iter().flat_map(|server| server.announcements());
        zones.map(|zone| discovery::describe(&zone).to_variant()).collect()
    }

    /// Serves a guest on a transport of the game's own. `label` names it in errors. Returns a
    /// rising connection number, or -1 if the server is stopped or `peer` is unusable.
    #[func]
    pub fn attach_peer(&mut self, peer: Variant, label: GString) -> i64 {
        let Some(server) = &self.server else { return -1 };
        let full = || format!("{MAX_ATTACHED} peers are attached already");
        let peer = if self.attached.len() < MAX_ATTACHED { Peer::new(&peer) } else { Err(full()) };
        let Ok(peer) = peer.inspect_err(|cause| godot_error!("LocalServer.attach_peer: {label}: {cause}"))
        else {
            return -1;
        };
        let origin = if peer.has_binary() { Origin::BinaryPlugIn } else { Origin::PlugIn };
        let id = server.hub().with(|relay, now| relay.handle_connect(now, origin));
        let open_deadline = Cell::new(Some(clock::now() + OPEN_TIMEOUT_S));
        self.attached.push(Rc::new(Attached { id, peer, label, open_deadline }));
        id as i64
    }

    /// Applies to pilots who connect from now on.
    #[func]
    fn set_game_version(&mut self, version: GString) {
        if let Some(server) = &self.server {
            server.hub().with(|relay, _| relay.set_game_version(string_of(&version)));
        }
        self.game_version = version;
    }

    /// Changes nothing. The game's scripts may write `threaded`.
    #[func]
    fn set_threaded(&mut self, _threaded: bool) {}
}

impl LocalServer {
    pub fn run(mut this: Gd<Self>, server: Arc<Embedded>, is_borrowed: bool) {
        let mut node = this.bind_mut();
        node.port = server.address().port().into();
        node.server = Some(server);
        node.is_borrowed = is_borrowed;
        node.ticker.set_running(true);
    }

    /// For a zone node that is being freed. A handler of this server's may be doing that, and Godot
    /// can't free an object while it emits.
    pub fn outlive_parent(this: Gd<Self>) {
        if Rc::strong_count(&this.bind().emitting) > 1 {
            ticker::free_later(this.upcast());
        }
    }

    pub fn runs(&self, server: &Arc<Embedded>) -> bool {
        self.server.as_ref().is_some_and(|own| Arc::ptr_eq(own, server))
    }

    fn serve(mut this: Gd<Self>) {
        let Some(server) = this.bind().server.clone() else { return };
        if !server.is_running() {
            return Self::stop(this);
        }
        // All are read before any is written, so that one's states reach the others in this frame.
        for step in [Attached::read, Attached::write] {
            let attached = this.bind().attached.clone();
            for guest in attached {
                let goes_on = step(&guest, &server).unwrap_or_else(|cause| {
                    godot_warn!("LocalServer: {}: {cause}", guest.label);
                    guest.peer.abandon();
                    false
                });
                if !this.is_instance_valid() {
                    return;
                }
                if !goes_on {
                    server.hub().with(|relay, now| relay.handle_disconnect(now, guest.id));
                    this.bind_mut().attached.retain(|other| !Rc::ptr_eq(other, &guest));
                }
            }
        }
        Self::emit_events(&this, &server);
    }

    fn emit_events(this: &Gd<Self>, server: &Embedded) {
        while this.is_instance_valid()
            && let Some(event) = server.poll_event()
        {
            let _emitting = this.bind().emitting.clone();
            match event {
                RelayEvent::ZoneOpened { code } => this.signals().zone_opened().emit(&text(&code)),
                RelayEvent::ZoneClosed { code } => this.signals().zone_closed().emit(&text(&code)),
                RelayEvent::Failed { cause } => {
                    godot_error!("LocalServer: the server has failed, and is stopped: {cause}");
                    // A zone node's client stops its own.
                    if !this.bind().is_borrowed {
                        Self::stop(this.clone());
                    }
                }
                _ => {}
            }
        }
    }
}

/// Both return whether the connection goes on.
impl Attached {
    fn read(&self, server: &Embedded) -> Result<bool, String> {
        let state = self.peer.poll()?;
        if state == PeerState::Connecting {
            let is_late = self.open_deadline.get().is_some_and(|deadline| deadline < clock::now());
            return if is_late {
                Err(format!("the peer did not open in {OPEN_TIMEOUT_S} s"))
            } else {
                Ok(true)
            };
        }
        self.open_deadline.set(None);
        let is_drained = self
            .peer
            .read(|frame| server.hub().tell(|relay, now| relay.handle_frame(now, self.id, frame)))?;
        let has_ended = is_drained && matches!(state, PeerState::Closed(_));
        if has_ended {
            self.peer.close(close::NORMAL);
        }
        Ok(!has_ended)
    }

    fn write(&self, server: &Embedded) -> Result<bool, String> {
        let has_closed =
            self.peer.write(|| server.hub().with(|relay, now| relay.poll_transmit(now, self.id)))?;
        Ok(!has_closed)
    }
}
