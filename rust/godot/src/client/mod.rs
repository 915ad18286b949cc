//! `NetClientNode`.

mod events;
mod listing;
mod monitors;
mod shared;
mod simulation;
mod trail;

use std::rc::Rc;

use deltaplan_link::roster::{ZoneChange, ZoneView};
use deltaplan_protocol::Encoding;
use deltaplan_zone::address::Address;
use deltaplan_zone::client::Notice;
use deltaplan_zone::client::{Identity, LinkId, SavedSecret, Settings, ZoneRequest};
use godot::classes::notify::NodeNotification;
use godot::prelude::*;

pub use events::deliver;
pub use listing::list_zones;
pub use shared::Core;

use crate::convert::{as_list, as_number, string_of, text};
use crate::driver::{Driver, ExtraRoots, clock, factories, page};
use crate::engine::{self, or_report};
use crate::ffi::OrNull;
use crate::ticker::Ticker;
use events::State;
use monitors::Monitors;

/// Reading the settings in every frame would be most of an idle client's cost.
const SETTINGS_INTERVAL_S: f64 = 0.1;

/// The node that hears a client's zone changes. It may have been freed.
#[derive(Clone, Copy)]
pub struct ZoneListener {
    pub id: InstanceId,
    pub handle_change: fn(InstanceId, ZoneChange, ZoneView),
    pub handle_notice: fn(InstanceId, Notice),
    /// The client has dropped a request for a zone, and no change will say so.
    pub cancel_entry: fn(InstanceId),
}

/// One connection to a server. The autoload `NetClient` extends it.
///
/// The socket has a thread of its own, so pings, timeouts and retries go on while the game is
/// blocked. Signals come once a frame, and properties change together with them.
#[derive(GodotClass)]
#[class(init, base=Node)]
pub struct NetClientNode {
    base: Base<Node>,
    #[init(val = engine::prepare(&base, engine::CLIENT_PRIORITY, Self::tick))]
    ticker: Ticker,
    /// A `State`: 0 idle, 1 connecting, 2 handshake, 3 online, 4 waiting to retry.
    #[var]
    state: i64,
    /// Whether the server has welcomed this client.
    #[var]
    is_online: bool,
    /// The id that the server gave. Empty while offline.
    #[var]
    my_id: GString,
    /// The address as it was given to `connect_to_server`.
    #[var]
    address: GString,
    /// The pilot's name, trimmed and cut to 20 characters.
    #[var]
    pub pilot_name: GString,
    /// The relay's version, or `embedded`.
    #[var]
    server_version: GString,
    /// The smoothed round trip in milliseconds. It is -1 before the first pong.
    #[var]
    #[init(val = -1.0)]
    latency_ms: f64,
    /// Whether `server_time` has an estimate to go by.
    #[var]
    has_server_time: bool,
    /// What `server_time` adds to `now`.
    #[var]
    server_time_offset_s: f64,
    /// Seconds between pings. Default 2.
    #[export(range = (0.01, 60.0, or_greater, suffix = "s"))]
    #[init(val = Settings::default().ping_interval_s)]
    ping_interval_s: f64,
    /// An Array of the waits before each further attempt, in seconds. Default 1, 2 and 4. Empty means no retries.
    #[var(set, usage_flags = [STORAGE, EDITOR, NIL_IS_VARIANT])]
    #[init(val = VarArray::from_iter(Settings::default().reconnect_delays_s.iter().map(f64::to_variant)).to_variant())]
    reconnect_delays_s: Variant,
    /// Seconds for one attempt, from the name lookup to `welcome`. Default 15.
    #[export(range = (0.01, 120.0, or_greater, suffix = "s"))]
    #[init(val = Settings::default().connect_timeout_s)]
    connect_timeout_s: f64,
    /// Seconds after which a first connection starts no further attempt. Default 30.
    #[export(range = (0.01, 120.0, or_greater, suffix = "s"))]
    #[init(val = Settings::default().first_connect_budget_s)]
    first_connect_budget_s: f64,
    /// The weight of a new round trip in `latency_ms`, from 0 to 1. Default 0.3.
    #[export(range = (0.0, 1.0))]
    #[init(val = Settings::default().smoothing)]
    smoothing: f64,
    /// A PEM file of certificates that `wss` trusts besides the usual ones: authorities, or a server's own.
    #[export(file = "*.pem,*.crt")]
    extra_ca_file: GString,
    /// Keeps new connections to JSON, which can be read in a capture and takes five times the bytes. Default false.
    #[export]
    prefer_json: bool,
    /// Lets traffic take UDP, where one lost packet holds up no other. Without it all takes the WebSocket. Default true.
    #[export]
    #[init(val = Settings::default().use_udp)]
    use_udp: bool,
    /// Agrees to direct paths, which show this machine's addresses to the pilots who agree too. Default false.
    #[export]
    direct_paths: bool,
    /// Records the addon's decisions for `get_trail`. All clients of a game share it. Default false.
    #[var(get, set)]
    trail_enabled: PhantomVar<bool>,

    #[init(val = Rc::new(Core::new(engine::contract())))]
    pub core: Rc<Core>,
    pub zone: Option<ZoneListener>,
    /// The connection that scripts believe to be online.
    link: Option<(LinkId, Encoding)>,
    /// A `disconnected(false)` is still to come.
    is_active: bool,
    settings: Settings,
    settings_read_at: f64,
    /// Only a hidden client that lists a server's zones has it.
    listing: Option<listing::Listing>,
    monitors: Option<Monitors>,
}

#[godot_api]
impl INode for NetClientNode {
    fn on_notification(&mut self, what: NodeNotification) {
        self.ticker.notify(what, || self.base_mut());
        match what {
            NodeNotification::ENTER_TREE => {
                self.monitors = Monitors::add(&self.core);
                // A transport may have been registered before there was a main loop.
                factories::end_with_the_main_loop();
            }
            NodeNotification::EXIT_TREE => self.monitors = None,
            _ => {}
        }
    }
}

impl Drop for NetClientNode {
    fn drop(&mut self) {
        self.core.disconnect();
        if let Some(mut zone) = self.zone.and_then(|zone| Gd::<Node>::try_from_instance_id(zone.id).ok()) {
            zone.call_deferred("_leave_if_client_is_gone", &[]);
        }
    }
}

#[godot_api]
impl NetClientNode {
    /// The server has said `welcome`. `reconnect` is true if a connection was lost before.
    #[signal]
    fn connected(reconnect: bool);
    /// The connection has ended, or a first one has been given up.
    #[signal]
    fn disconnected(will_reconnect: bool);
    /// A further attempt is planned. Attempts count from 1.
    #[signal]
    fn reconnecting(attempt: i64);
    /// A server's error code without its prefix, `BAD_ADDRESS`, `CONNECT_FAILED` or `INTERNAL_ERROR`. The text is for logs.
    #[signal]
    fn error(code: GString, text: GString);
    /// Any message from the server, with every field present. `from_id` is set on relayed ones.
    #[signal]
    fn message(kind: GString, data: VarDictionary, from_id: GString);

    /// Drops any current connection and starts a new one. Returns false if `address` is unusable.
    #[func(gd_self)]
    fn connect_to_server(this: Gd<Self>, address: GString, pilot_name: GString) -> bool {
        Self::hang_up(&this);
        this.is_instance_valid() && Self::open(&this, &address, &pilot_name, None)
    }

    /// Ends the connection, with no retries. What was sent before still goes out.
    #[func(gd_self)]
    pub fn disconnect_from_server(this: Gd<Self>) {
        if this.bind().is_active {
            let core = this.bind().core.clone();
            core.disconnect();
            deliver(&this);
        }
    }

    /// Sends a message, such as `pilotState`. `data` is a Dictionary with any of its lowerCamelCase
    /// keys. Returns false unless online, and with an error for a value that its field can't hold.
    #[func(gd_self)]
    fn send(this: Gd<Self>, kind: GString, #[opt(default = OrNull::default())] data: OrNull) -> bool {
        let node = this.bind();
        let Some((link, encoding)) = node.link else { return false };
        let core = node.core.clone();
        drop(node);
        let sent = core.send(link, encoding, &kind, &data.0);
        core.plug_ins.flush(&core.driver);
        or_report("NetClient.send", sent)
    }

    /// Seconds on the clock of `Time.get_ticks_usec`.
    #[func]
    fn now(&self) -> f64 {
        engine::ticks_s()
    }

    /// The server's Unix time in seconds, as estimated from pings.
    #[func]
    fn server_time(&self) -> f64 {
        engine::ticks_s() + self.server_time_offset_s
    }

    /// Makes the connection worse on purpose. `link` is `off`, `wifi`, `mobile`, `awful`, or a
    /// Dictionary with any of `latency_ms`, `jitter_ms`, `state_loss`, `stall_every_s`, `stall_s`, `packet_loss` and
    /// `packet_reorder`.
    #[func]
    fn simulate_link(&self, link: Variant) -> bool {
        let apply = |quality| self.core.driver.with(|client, now| client.simulate_link(now, quality));
        or_report("NetClient.simulate_link", simulation::quality_of(&link).map(apply).map(|()| true))
    }

    /// The figures of the debugger's monitors: `round_trip_ms`, `jitter_ms`, `clock_error_ms`,
    /// `interpolation_delay_ms`, `backlog`, and the totals `bytes_in`, `bytes_out`, `dropped_states`,
    /// `thinned_states_in` and `thinned_states_out`. `encoding` is `binary` or `json`, and empty while offline.
    /// `path` and `loss` are those of the link to the server, and `pilots` has the way to each other pilot.
    #[func]
    fn get_stats(&self) -> VarDictionary {
        monitors::describe(&self.core)
    }

    /// The last 500 decisions that were made while `trail_enabled` was on, as text for a bug report.
    #[func]
    fn get_trail(&self) -> GString {
        GString::from(&trail::text())
    }

    #[func]
    fn get_trail_enabled(&self) -> bool {
        trail::is_enabled()
    }

    #[func]
    fn set_trail_enabled(&mut self, is_enabled: bool) {
        trail::set_enabled(is_enabled);
    }

    /// Applies at once: the connection may break before the next frame.
    #[func]
    fn set_reconnect_delays_s(&mut self, delays: Variant) {
        self.reconnect_delays_s = delays;
        self.apply_settings();
    }

    /// What the script's static `make_url` calls.
    #[func]
    fn _url_for(address: GString) -> GString {
        match Address::parse(&string_of(&address), |_| false) {
            Ok(Address::WebSocket(url)) => url.as_str().into(),
            _ => GString::new(),
        }
    }

    /// What `NetLibrary` asks of the library's Cargo features.
    #[func]
    fn _has_feature(feature: GString) -> bool {
        (cfg!(feature = "host") && feature == "host") || (cfg!(feature = "lan") && feature == "lan")
    }

    /// What the script's static `register_transport` calls.
    #[func]
    fn _set_transport(scheme: GString, factory: Callable) {
        factories::register(&string_of(&scheme), factory);
    }
}

impl NetClientNode {
    /// Leaves the client idle, whatever the handlers of `disconnected` do.
    pub fn hang_up(this: &Gd<Self>) {
        Self::disconnect_from_server(this.clone());
        if this.is_instance_valid() && this.bind().is_active {
            let core = this.bind().core.clone();
            core.disconnect();
            core.driver.read(|client, _| while client.poll_event().is_some() {});
            if let Some(zone) = this.is_instance_valid().then(|| this.bind().zone).flatten() {
                (zone.cancel_entry)(zone.id);
            }
        }
    }

    /// Connects an idle client, which then asks for the zone of `request`, with the token of an earlier seat.
    /// An unusable address is reported before this returns.
    pub fn open(
        this: &Gd<Self>,
        address: &GString,
        pilot_name: &GString,
        request: Option<(ZoneRequest, Option<SavedSecret>)>,
    ) -> bool {
        let is_usable = Self::dial(this, address, pilot_name, request);
        if !is_usable {
            deliver(this);
        }
        is_usable
    }

    fn dial(
        this: &Gd<Self>,
        address: &GString,
        pilot_name: &GString,
        request: Option<(ZoneRequest, Option<SavedSecret>)>,
    ) -> bool {
        let typed = string_of(address);
        let parsed = Address::parse(&typed, |scheme| factories::find(scheme).is_some())
            .and_then(|address| address.check_from_page(&page::location()).map(|()| address));
        let identity = Identity::new(&string_of(pilot_name), &engine::game_version());
        let mut this = this.clone();
        let mut node = this.bind_mut();
        let core = node.core.clone();
        node.address = address.clone();
        node.pilot_name = text(&identity.name);
        node.latency_ms = -1.0;
        node.has_server_time = false;
        node.is_active = true;
        node.enter(State::Connecting);
        node.apply_settings();
        core.driver.set_extra_roots(node.extra_roots());
        core.driver.with(|client, now| {
            if let Some((request, token)) = request {
                client.enter_zone(now, request, token);
            }
            client.connect(now, parsed.clone(), identity);
        });
        node.ticker.set_running(true);
        drop(node);
        if let Ok(Address::PlugIn(address)) = &parsed {
            core.plug_ins.begin(&core.driver, address);
        }
        parsed.is_ok()
    }

    pub fn extra_roots(&self) -> Option<ExtraRoots> {
        let path = string_of(&self.extra_ca_file);
        let roots =
            || ExtraRoots { label: format!("extra_ca_file \"{path}\""), pem: engine::read_file(path.trim()) };
        (!path.trim().is_empty()).then(roots)
    }

    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// Reads and writes a plug-in transport, which otherwise happens once a frame. No signal is emitted.
    pub fn poll_transport(this: &Gd<Self>) {
        let core = this.bind().core.clone();
        if core.plug_ins.are_in_use() {
            core.plug_ins.poll(&core.driver);
        }
    }

    fn tick(mut this: Gd<Self>) {
        let mut node = this.bind_mut();
        if node.settings_read_at + SETTINGS_INTERVAL_S < clock::now() {
            node.apply_settings();
        }
        let core = node.core.clone();
        drop(node);
        core.plug_ins.run_frame(&core.driver);
        deliver(&this);
    }

    fn enter(&mut self, state: State) {
        self.state = state as i64;
        self.is_online = matches!(state, State::Online);
        if !self.is_online {
            self.my_id = GString::new();
            self.link = None;
        }
    }

    /// Scripts write the settings at any time, and change the array in place, so they are compared.
    fn apply_settings(&mut self) {
        let settings = Settings {
            ping_interval_s: self.ping_interval_s,
            reconnect_delays_s: as_list(&self.reconnect_delays_s)
                .iter()
                .flatten()
                .filter_map(as_number)
                .collect(),
            connect_timeout_s: self.connect_timeout_s,
            first_connect_budget_s: self.first_connect_budget_s,
            smoothing: self.smoothing,
            prefer_json: self.prefer_json,
            use_udp: self.use_udp,
            direct_paths: self.direct_paths,
        };
        self.settings_read_at = clock::now();
        if settings != self.settings {
            self.core.driver.with(|client, _| client.configure(&settings));
            self.settings = settings;
        }
    }
}
