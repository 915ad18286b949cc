//! `NetZoneNode`: what scripts see of it.

mod changes;
mod channel;
mod entering;
mod entry;
mod mailbox;
mod page_link;
mod properties;
mod reachability;
mod seat_memory;
mod typed;

use std::rc::Rc;

use deltaplan_link::Time;
use deltaplan_link::roster::ZoneView;
use deltaplan_matches::search::Whereabouts;
use deltaplan_protocol::{DEFAULT_PORT, LAN_PORT};
use deltaplan_rpc::{SERVER, Settings, guest_id, pilot_id};
use deltaplan_zone::LobbySettings;
use deltaplan_zone::access::Password;
use deltaplan_zone::address::PlugInAddress;
use deltaplan_zone::client::Owner;
use deltaplan_zone::client::Request;
use deltaplan_zone::client::{LaunchPoint, MAX_QUEUE_LEN, ZoneSettings};
use deltaplan_zone::reach::Reachability;
use godot::classes::notify::NodeNotification;
use godot::prelude::*;

use crate::client::{self, Core, NetClientNode};
use crate::convert::{as_list, as_string, length_of, string_of, text, texts};
use crate::driver::{Driver, page};
use crate::engine::{self, or_report};
use crate::ffi::OrNull;
use crate::multiplayer::{PeerObject, PeerOptions, PeerSlot};
use crate::server::LocalServer;
use crate::ticker::Ticker;
use changes::describe;
use entering::LanSearch;
use entry::Entry;
pub use mailbox::{Mailbox, Mailboxes};
use properties::Properties;
use seat_memory::SeatMemory;

/// One zone: its pilots, their events and properties, its clock and its launch queue. The autoload `NetZone` extends it.
///
/// It keeps the pilot's seat through a broken connection, and the zone through the loss of its host.
#[derive(GodotClass)]
#[class(init, base=Node)]
pub struct NetZoneNode {
    base: Base<Node>,
    #[init(val = engine::prepare(&base, engine::ZONE_PRIORITY, entering::tick))]
    ticker: Ticker,
    /// Whether this game is in a zone. It stays true while reconnecting.
    #[var(get, no_set)]
    in_zone: PhantomVar<bool>,
    /// The zone's code of four to eight digits, or empty.
    #[var(get, no_set)]
    code: PhantomVar<GString>,
    /// One word that `join` takes in any game: where the zone is, its code and its secret. Empty outside a zone.
    #[var(get, no_set)]
    invitation: PhantomVar<GString>,
    /// The same as a link to the game's web page: the setting `deltaplan_net/web_page`, or else the page that it runs in.
    /// Without either it is the bare invitation.
    #[var(get, no_set)]
    invitation_link: PhantomVar<GString>,
    /// In a browser, what to `join`: the invitation of the link that has opened the page, or after a reload that of the
    /// zone which this tab was in. It is empty otherwise, and once a zone has been entered or has refused this game.
    #[var(get, no_set)]
    page_invitation: PhantomVar<GString>,
    /// Whether only an invitation lets a newcomer into the zone.
    #[var(get, no_set)]
    is_invited_only: PhantomVar<bool>,
    /// Whether a newcomer without an invitation needs the zone's password.
    #[var(get, no_set)]
    needs_password: PhantomVar<bool>,
    /// The parameters that the world is computed from, as the creator sent them.
    #[var(get, no_set)]
    zone: PhantomVar<VarDictionary>,
    /// Every live pilot by id, in join order, this one included. Each has `id`, `name`, `joinOrder` and `away`.
    #[var(get, no_set)]
    peers: PhantomVar<VarDictionary>,
    /// The pilot who keeps the clock, the queue and the bots.
    #[var(get, no_set)]
    leader_id: PhantomVar<GString>,
    /// This pilot's id in the zone. It changes only if the seat was lost and the zone joined anew.
    #[var(get, no_set)]
    my_id: PhantomVar<GString>,
    /// The ids of pilots and bots in launch order.
    #[var(get, no_set)]
    queue: PhantomVar<VarArray>,
    /// Whether `zone_time` runs. A joiner gets it a round trip after entering.
    #[var(get, no_set)]
    has_clock: PhantomVar<bool>,
    /// Whether the connection is broken and being mended.
    #[var(get, no_set)]
    is_reconnecting: PhantomVar<bool>,
    /// Whether this game is alone in its copy of the zone: it hosts, has lost touch with every other
    /// pilot, and looks for them. They may have crashed, or be flying on without it.
    #[var(get, no_set)]
    is_isolated: PhantomVar<bool>,
    /// Whether players on the internet are likely to reach this game. It needs `port_mapping`.
    #[var(get, no_set)]
    is_reachable: PhantomVar<bool>,
    /// Why or why not, as a code such as `MAPPED` or `NO_ROUTER`.
    #[var(get, no_set)]
    reachability: PhantomVar<GString>,
    /// The same as an English sentence for the player.
    #[var(get, no_set)]
    reachability_text: PhantomVar<GString>,
    /// A copy of the zone's properties, which the leader sets with `set_property`.
    #[var(get, no_set)]
    properties: PhantomVar<VarDictionary>,
    /// How many pilots the zone takes. Default 16.
    #[var(get, no_set)]
    player_limit: PhantomVar<i64>,
    /// Whether the zone lets no newcomer in.
    #[var(get, no_set)]
    is_locked: PhantomVar<bool>,
    /// Whether `list_zones` shows the zone.
    #[var(get, no_set)]
    is_public: PhantomVar<bool>,
    /// The client to use instead of the autoload `NetClient`.
    #[export]
    #[var(get, set)]
    client_node: PhantomVar<Option<Gd<NetClientNode>>>,
    /// Whether a zone created here can be joined only by its code. Otherwise the address is enough, while the server
    /// has no other zone. Write it before `create`.
    #[export]
    #[init(val = ZoneSettings::default().needs_code)]
    needs_code: bool,
    /// Whether a zone created here can be joined only by its `invitation`, and is in no list. Write it before `create`.
    #[export]
    invited_only: bool,
    /// The password of a zone that is created here, or joined by its code. Blank means none. Write it before either call.
    #[var(usage_flags = [NONE])]
    password: GString,
    /// Whether the seat is saved under `user://`, so that a restarted game gets it back by joining under the same name.
    #[export]
    #[init(val = true)]
    remember_seat: bool,
    /// Seconds for which the seat is kept without a connection. Default 90, at most 600. Write it before entering.
    #[export(range = (0.0, 600.0, suffix = "s"))]
    #[var(set)]
    #[init(val = ZoneSettings::default().resume_grace_s)]
    resume_grace_s: f64,
    /// Whether a zone created here may move to a guest, and whether this game takes one over. Write it before entering.
    #[export]
    #[var(set)]
    #[init(val = ZoneSettings::default().host_migration)]
    host_migration: bool,
    /// Whether the router is asked to open a port, so that this game can host or take over for players on the internet.
    /// The other pilots then learn its public address.
    #[export]
    #[var(set)]
    port_mapping: bool,
    /// Whether Godot's multiplayer goes on with the next leader as peer 1. Write it before connecting. A `NetSpawner` in
    /// the tree does the same. Otherwise the game gets Godot's `server_disconnected` when the lead moves.
    #[export]
    #[var(set)]
    multiplayer_migration: bool,
    /// Seconds of silence after which a peer of Godot's multiplayer counts as gone. Default 10.
    #[export(range = (5.0, 600.0, suffix = "s"))]
    #[var(set)]
    #[init(val = Settings::default().timeout_s)]
    multiplayer_timeout_s: f64,
    /// Whether guests send their calls straight to each other, which may then pass peer 1's answers. Peer 1 writes it
    /// before its first guest comes.
    #[export]
    #[var(set)]
    multiplayer_direct_calls: bool,
    /// Whether the leader keeps the queue by the rules. Switch it off to use `set_queue`.
    #[export]
    #[var(set)]
    #[init(val = ZoneSettings::default().auto_queue)]
    auto_queue: bool,
    /// Whether a queue that the game keeps with `set_queue` still takes in a pilot who joins, drops one who leaves,
    /// and passes over one who is away.
    #[export]
    #[var(set)]
    queue_follows_roster: bool,
    /// How other games reach this one over a plug-in transport, such as `steam:7656`. With it, and with incoming
    /// peers given to `attach_peer`, this game can take over a zone for pilots on that transport. Write it before entering.
    #[export]
    #[var(set)]
    transport_address: GString,
    /// The game's own hash of its world. A zone with another one gives `world_mismatch`.
    #[export]
    #[var(set)]
    world_hash: GString,
    /// The TCP port of a zone that is created here or moves here. If it is taken, any free one serves.
    #[export(range = (0.0, 65535.0, 1.0))]
    #[init(val = DEFAULT_PORT.into())]
    host_port: i64,
    /// The address that this game's server listens on. The default, `*`, is all of them.
    #[export]
    #[init(val = "*".into())]
    bind_address: GString,
    /// The UDP port of announcements.
    #[export(range = (0.0, 65535.0, 1.0))]
    #[init(val = LAN_PORT.into())]
    lan_port: i64,
    /// Where announcements go, as in `LanDiscovery`.
    #[export]
    #[init(val = "255.255.255.255".into())]
    broadcast_address: GString,

    client: Option<Gd<NetClientNode>>,
    /// The client's, while this node has a zone or waits for one.
    core: Option<Rc<Core>>,
    pub view: ZoneView,
    /// Rises each time that this game begins to lead.
    pub terms_as_leader: u32,
    /// The pilots nodes that show this zone, to be woken when it is entered.
    pub watchers: Vec<Ticker>,
    /// Those of the match nodes that play in this zone.
    pub mailboxes: Mailboxes,
    multiplayer_peer: PeerSlot,
    tables: Properties,
    entry: Entry,
    reach: Reachability,
    seat_memory: SeatMemory,
    #[init(val = page_link::watch(base.to_init_gd().instance_id()))]
    _page: page::Watch,
    #[init(val = "event_received".into())]
    event_signal: StringName,
    /// When the log last heard that the game sends too fast.
    #[init(val = f64::NEG_INFINITY)]
    warned_at: Time,
    launch_point: Option<LaunchPoint>,
    /// `create` or `join` made the connection, so leaving ends it.
    owns_connection: bool,
    /// The last `create` or `join` started a server for its zone.
    has_started_server: bool,
    lan_search: Option<LanSearch>,
    server: Option<Gd<LocalServer>>,
}

#[godot_api]
impl INode for NetZoneNode {
    fn on_notification(&mut self, what: NodeNotification) {
        self.ticker.notify(what, || self.base_mut());
        if what == NodeNotification::PREDELETE
            && let Some(server) = engine::alive(&self.server)
        {
            let _reentrant = self.base_mut();
            LocalServer::outlive_parent(server);
        }
    }
}

impl Drop for NetZoneNode {
    fn drop(&mut self) {
        self.mailboxes.post_view(&ZoneView::default());
        self.multiplayer_peer.end();
        self.seat_memory.end(self.view.is_inside() && !self.view.is_reconnecting);
        if let Some(core) = &self.core {
            let owns_connection = self.owns_connection;
            core.driver.with(
                |client, now| if owns_connection { client.disconnect(now) } else { client.leave_zone(now) },
            );
        }
    }
}

#[godot_api]
impl NetZoneNode {
    /// This game is in a zone, and the properties describe it.
    #[signal]
    fn zone_entered(code: GString);
    /// This game is no longer in the zone, on purpose or after a `zone_error`.
    #[signal]
    fn zone_left();
    /// A zone can't be entered, or is lost. The text is for logs.
    #[signal]
    fn zone_error(code: GString, text: GString);
    /// Another pilot has entered. `peer` is as in `peers`.
    #[signal]
    fn peer_joined(peer: VarDictionary);
    /// A pilot is gone for good.
    #[signal]
    fn peer_left(id: GString);
    /// A pilot has lost their connection, and their seat is kept.
    #[signal]
    fn peer_away(id: GString);
    /// A pilot who was away is back.
    #[signal]
    fn peer_returned(id: GString);
    /// Another pilot keeps the clock, the queue and the bots.
    #[signal]
    fn leader_changed(leader_id: GString, is_me: bool);
    /// The zone has moved to another pilot's game.
    #[signal]
    fn host_changed(host_id: GString, is_me: bool);
    /// `invitation` has changed, because the zone has moved, its host has another address, or a kick has ended the last one.
    #[signal]
    fn invitation_changed(invitation: GString);
    /// A link with an invitation has been opened in the tab where this game already runs.
    #[signal]
    fn page_invitation_changed(invitation: GString);
    /// `is_isolated` has changed. Leaving the zone resets it without this signal.
    #[signal]
    fn isolation_changed(is_isolated: bool);
    /// The router has given another answer or address. Entering sets `ASKING` and leaving `NOT_ASKED` without this signal.
    #[signal]
    fn reachability_changed(code: GString, text: GString);
    /// `queue` has changed, or the clock has arrived.
    #[signal]
    fn zone_state_changed();
    /// The zone's `worldHash` differs from `world_hash`: this game would compute another world.
    #[signal]
    fn world_mismatch(zone_hash: GString, own_hash: GString);
    /// The zone that this game hosts can't be announced on the LAN.
    #[signal]
    fn announce_failed(text: GString);
    /// A pilot's `send_event`. Each comes once, and in its sender's order.
    #[signal]
    fn event_received(name: GString, data: Variant, from_id: GString);
    /// This game was so far behind that some of that pilot's events are lost. An empty id means anyone's.
    #[signal]
    fn events_missed(from_id: GString);
    /// A property of the zone has a new value, or is removed if that is null.
    #[signal]
    fn property_changed(key: GString, value: Variant);
    /// The same for a pilot's property, this pilot's included.
    #[signal]
    fn peer_property_changed(id: GString, key: GString, value: Variant);
    /// `player_limit`, `is_locked` or `is_public` has changed.
    #[signal]
    fn lobby_changed();
    /// An event, a property or a lobby call was turned down, with a code such as `TOO_FAST`. The text is for logs.
    #[signal]
    fn call_refused(code: GString, text: GString);
    /// The peer `former_id` is about to become peer 1. The last peer 1's nodes can still be told from its own.
    #[signal]
    fn multiplayer_server_changing(former_id: i64);
    /// The peer of `get_multiplayer_peer` goes on with a new peer 1, whose id was `former_id` until now.
    #[signal]
    fn multiplayer_server_changed(former_id: i64, is_me: bool);

    /// Uses `client` instead of the autoload `NetClient`.
    #[func(gd_self)]
    fn setup(mut this: Gd<Self>, client: Option<Gd<NetClientNode>>) {
        Self::leave_zone(this.clone());
        if this.is_instance_valid() {
            this.bind_mut().client = client;
        }
    }

    /// Opens a zone with these parameters. With no `address` this game hosts it and announces it on
    /// the LAN. `zone_entered` or `zone_error` follows; after the latter this may already return false.
    #[func(gd_self)]
    fn create(
        this: Gd<Self>,
        zone: AnyDictionary,
        pilot_name: GString,
        #[opt(default = "")] address: GString,
    ) -> bool {
        entering::report_refusal(&this, entering::create(&this, &zone, &pilot_name, &address))
    }

    /// Enters the zone with this code, which may be typed with spaces. With no `address` the code
    /// is looked for on the LAN. An address with a blank code enters that server's only zone, if it needs no code.
    /// In place of the code it takes any text that holds an `invitation`, and then ignores `address`.
    #[func(gd_self)]
    pub fn join(
        this: Gd<Self>,
        code: GString,
        pilot_name: GString,
        #[opt(default = "")] address: GString,
    ) -> bool {
        entering::report_refusal(&this, entering::join(&this, &code, &pilot_name, &address))
    }

    /// Like `create`, on the connection that the client already has.
    #[func(gd_self)]
    fn create_zone(this: Gd<Self>, zone: AnyDictionary) -> bool {
        let request = entering::request_to_create(&this, &zone);
        entering::report_refusal(&this, request.and_then(|request| entering::ask(&this, request)))
    }

    /// Like `join`, on the connection that the client already has.
    #[func(gd_self)]
    fn join_zone(this: Gd<Self>, code: GString) -> bool {
        entering::report_refusal(
            &this,
            typed::request_to_join(&code).and_then(|request| entering::ask(&this, request)),
        )
    }

    /// Await it after `create` or `join`. It always gives a Dictionary of `ok`, `error` and `text`. `error` is empty,
    /// the code of `zone_error`, or `CANCELLED`.
    #[func]
    fn wait_for_entry(&mut self) -> Variant {
        self.entry.awaitable()
    }

    /// Await it for the public zones of the relay at `address`: a Dictionary of `ok`, `error`, `text` and `zones`.
    /// Each zone has `code`, `address`, `title`, `leader_name`, `pilots_count`, `player_limit`, `is_locked` and
    /// `needs_password`.
    #[func(gd_self)]
    fn list_zones(this: Gd<Self>, address: GString) -> Variant {
        // This node takes no child while its own children get ready, and one of those may be the caller.
        let (model, parent) = (this.bind().live_client(), this.bind().ticker.holder());
        client::list_zones(parent.unwrap_or_else(|| this.upcast()), model, &address)
    }

    /// Sends `data` to the pilot `to_id`, or with none to everyone else. False comes after `call_refused`.
    #[func(gd_self)]
    fn send_event(
        this: Gd<Self>,
        name: GString,
        #[opt(default = OrNull::default())] data: OrNull,
        #[opt(default = "")] to_id: GString,
    ) -> bool {
        channel::request(&this, "send_event", channel::event(&name, &data.0, &to_id))
    }

    /// Sets a property of the zone, for its leader. Null removes it.
    #[func(gd_self)]
    fn set_property(this: Gd<Self>, key: GString, value: Variant) -> bool {
        channel::request(&this, "set_property", channel::property(&key, &value).map(Request::SetForZone))
    }

    /// Sets a property of this pilot. Null removes it.
    #[func(gd_self)]
    fn set_my_property(this: Gd<Self>, key: GString, value: Variant) -> bool {
        channel::request(&this, "set_my_property", channel::property(&key, &value).map(Request::SetForMe))
    }

    /// A copy of that pilot's properties. Empty for an unknown id.
    #[func]
    fn peer_properties(&self, id: GString) -> VarDictionary {
        let id = string_of(&id);
        self.tables.dictionary(&if id == self.view.my_id { Owner::Me } else { Owner::Peer(id) })
    }

    /// Lets the zone take 1 to 16 pilots, for its leader. A further one gets `ZONE_FULL`, and nobody is sent away.
    #[func(gd_self)]
    fn set_player_limit(this: Gd<Self>, limit: i64) -> bool {
        channel::request(&this, "set_player_limit", Ok(Request::SetForZone(LobbySettings::limit(limit))))
    }

    /// Locks or unlocks the zone, for its leader. A newcomer gets `ZONE_LOCKED`, and whoever has a seat can return.
    #[func(gd_self)]
    fn set_locked(this: Gd<Self>, is_locked: bool) -> bool {
        channel::request(&this, "set_locked", Ok(Request::SetForZone(LobbySettings::lock(is_locked))))
    }

    /// Shows the zone in `list_zones` under this title, or hides it again, for its leader.
    #[func(gd_self)]
    fn set_public(this: Gd<Self>, is_public: bool, #[opt(default = "")] title: GString) -> bool {
        let setting = LobbySettings::publish(is_public.then_some(&string_of(&title)));
        channel::request(&this, "set_public", Ok(Request::SetForZone(setting)))
    }

    /// Ends that pilot's seat, for the leader. They get `zone_error` with `KICKED` and the reason.
    #[func(gd_self)]
    fn kick(this: Gd<Self>, id: GString, #[opt(default = "")] reason: GString) -> bool {
        channel::request(&this, "kick", Ok(Request::Kick { id: string_of(&id), reason: string_of(&reason) }))
    }

    /// A peer for `multiplayer.multiplayer_peer`, which carries Godot's RPCs, spawners and synchronizers through the
    /// zone. The leader is peer 1. It serves the current zone or else the next, and is the same until it closes.
    #[func(gd_self)]
    fn get_multiplayer_peer(mut this: Gd<Self>) -> PeerObject {
        let zone = this.instance_id();
        let node = &mut *this.bind_mut();
        let peer = node.multiplayer_peer.peer(zone, &node.view);
        node.apply_settings();
        node.ticker.set_running(true);
        peer
    }

    /// What `NetMultiplayerPeer.create_client` calls.
    #[func(gd_self)]
    fn _join_typed(this: Gd<Self>, typed: GString, port: u16, pilot_name: GString, relay: GString) -> bool {
        entering::report_refusal(&this, entering::join_typed(&this, &typed, port, &pilot_name, &relay))
    }

    /// What `NetMultiplayerPeer` calls after `create` or `join`.
    #[func(gd_self)]
    fn _adopt_peer(mut this: Gd<Self>, peer: Gd<Object>, max_guests: u32) -> bool {
        let zone = this.instance_id();
        let node = &mut *this.bind_mut();
        let is_adopted = node.multiplayer_peer.adopt(peer.instance_id(), zone, &node.view, max_guests);
        node.apply_settings();
        node.ticker.set_running(true);
        is_adopted
    }

    /// That pilot's id in Godot's multiplayer, or 0 if `id` can be no pilot's.
    #[func]
    fn multiplayer_id_of(&self, id: GString) -> i32 {
        guest_id(&string_of(&id)).map_or(0, |id| {
            if Some(id) == self.multiplayer_server() { SERVER } else { self.multiplayer_peer.engine_id(id) }
        })
    }

    /// The pilot who has that id in Godot's multiplayer, or has had it. Empty if it can be no pilot's.
    #[func]
    fn pilot_id_of(&self, multiplayer_id: i64) -> GString {
        let id = i32::try_from(multiplayer_id).ok();
        let id = if id == Some(SERVER) {
            self.multiplayer_server()
        } else {
            id.map(|id| self.multiplayer_peer.guest_id(id))
        };
        text(&id.and_then(pilot_id).unwrap_or_default())
    }

    /// Gives up the seat, or calls off entering. It ends a connection that `create` or `join` made.
    #[func(gd_self)]
    pub fn leave_zone(this: Gd<Self>) {
        entering::leave(&this);
    }

    /// Whether this game keeps the clock, the queue and the bots.
    #[func]
    fn is_leader(&self) -> bool {
        self.view.is_leader()
    }

    /// Whether the zone's server runs in this game. It does as soon as `create` without an address has returned.
    #[func]
    fn is_hosting(&self) -> bool {
        self.get_server().is_some()
    }

    /// The keys of `peers`.
    #[func]
    fn peer_ids(&self) -> VarArray {
        texts(self.view.members.iter().map(|member| &member.peer.id))
    }

    /// Whether that pilot has lost their connection and keeps their seat.
    #[func]
    fn is_away(&self, id: GString) -> bool {
        self.view.is_away(&string_of(&id))
    }

    /// Seconds since the zone opened, the same in every game. It never pauses or goes backwards,
    /// and is 0 until `has_clock`.
    #[func]
    fn zone_time(&self) -> f64 {
        let core = self.core.as_ref().filter(|_| self.view.has_clock);
        core.map_or(0.0, |core| core.driver.read(|client, now| client.zone_time(now)))
    }

    /// Whether that pilot or bot is first in the queue. With no `id`, whether this pilot is.
    #[func]
    fn may_run(&self, #[opt(default = "")] id: GString) -> bool {
        let id = if id.is_empty() { self.view.my_id.clone() } else { string_of(&id) };
        self.view.queue.first() == Some(&id)
    }

    /// Replaces the queue, for a leader with `auto_queue` off. Returns whether it did.
    #[func(gd_self)]
    fn set_queue(mut this: Gd<Self>, ids: Variant) -> bool {
        let node = this.bind();
        let is_too_long = length_of(&ids).is_some_and(|length| length > MAX_QUEUE_LEN);
        let ids = (!is_too_long)
            .then(|| as_list(&ids))
            .flatten()
            .and_then(|ids| ids.iter().map(as_string).collect::<Option<Vec<_>>>());
        let outcome = match (&ids, &node.core) {
            _ if node.auto_queue => Err("switch auto_queue off first".to_owned()),
            _ if is_too_long => Err(format!("a queue has at most {MAX_QUEUE_LEN} entries")),
            (None, _) => Err("the queue must be an array of strings".to_owned()),
            (Some(ids), Some(core)) if core.driver.with(|client, now| client.set_queue(now, ids)) => Ok(true),
            _ => Err("only the leader of a zone sets the queue".to_owned()),
        };
        let client = node.live_client().filter(|_| outcome.is_ok());
        let is_in_notice = node.core.as_ref().is_some_and(|core| core.is_in_notice.get());
        drop(node);
        // Either way `queue` reads back as it was set.
        match client.zip(ids) {
            Some((_, ids)) if is_in_notice => this.bind_mut().view.queue = ids,
            Some((client, _)) => client::deliver(&client),
            None => {}
        }
        or_report("NetZone.set_queue", outcome)
    }

    /// Only those who stand or walk within `radius` metres of `position` queue. It is in the zone's coordinates, whatever
    /// `NetPilots.origin` is. Set it in every game, since any may become the leader.
    #[func]
    fn set_launch_point(&mut self, position: Vector3, #[opt(default = 150.0)] radius: f64) {
        if position.is_finite() && radius > 0.0 {
            self.launch_point =
                Some(LaunchPoint { position: position.to_array().into(), radius: radius as f32 });
            self.apply_settings();
        } else {
            godot_error!("NetZone.set_launch_point: the position must be finite and the radius above 0");
        }
    }

    /// Whoever stands or walks anywhere queues again.
    #[func]
    fn clear_launch_point(&mut self) {
        self.launch_point = None;
        self.apply_settings();
    }

    /// The server while this game hosts, for `attach_peer` and its `port`. Otherwise null.
    #[func]
    fn get_server(&self) -> Option<Gd<LocalServer>> {
        // A guest's server may run too, but only stands by.
        let is_host = if self.view.is_inside() { self.view.is_hosting } else { self.has_started_server };
        engine::alive(&self.server).filter(|server| is_host && server.bind().is_running())
    }

    /// Takes a connection that has come in over a plug-in transport, whether this game hosts or only might.
    /// It is as `LocalServer.attach_peer`, but closes a peer that it can't take.
    #[func(gd_self)]
    fn attach_peer(this: Gd<Self>, peer: Variant, label: GString) -> i64 {
        changes::attach_peer(&this, peer, label)
    }

    #[func(gd_self)]
    fn _leave_if_client_is_gone(this: Gd<Self>) {
        if this.bind().live_client().is_none() {
            entering::leave(&this);
        }
    }

    #[func]
    fn get_in_zone(&self) -> bool {
        self.view.is_inside()
    }

    #[func]
    fn get_code(&self) -> GString {
        text(&self.view.code)
    }

    #[func]
    fn get_invitation(&self) -> GString {
        text(&self.view.access.invitation)
    }

    #[func]
    fn get_invitation_link(&self) -> GString {
        text(&page_link::link_to(&self.view.access.invitation))
    }

    #[func]
    fn get_page_invitation(&self) -> GString {
        text(&page_link::invitation())
    }

    #[func]
    fn get_is_invited_only(&self) -> bool {
        self.view.access.is_invited_only
    }

    #[func]
    fn get_needs_password(&self) -> bool {
        self.view.access.needs_password
    }

    #[func]
    fn get_zone(&self) -> VarDictionary {
        let dictionaries =
            self.core.as_ref().filter(|_| self.view.is_inside()).map(|core| &core.dictionaries);
        dictionaries
            .map(|all| all.whole(all.contract.index_of("Zone"), &self.view.parameters))
            .unwrap_or_default()
    }

    #[func]
    fn get_peers(&self) -> VarDictionary {
        let mut peers = VarDictionary::new();
        self.view.members.iter().for_each(|member| peers.set(&text(&member.peer.id), &describe(member)));
        peers
    }

    #[func]
    fn get_leader_id(&self) -> GString {
        text(&self.view.leader_id)
    }

    #[func]
    fn get_my_id(&self) -> GString {
        text(&self.view.my_id)
    }

    #[func]
    fn get_queue(&self) -> VarArray {
        texts(&self.view.queue)
    }

    #[func]
    fn get_has_clock(&self) -> bool {
        self.view.has_clock
    }

    #[func]
    fn get_is_reconnecting(&self) -> bool {
        self.view.is_reconnecting
    }

    #[func]
    fn get_is_isolated(&self) -> bool {
        self.view.is_isolated
    }

    #[func]
    fn get_is_reachable(&self) -> bool {
        self.reach.verdict.is_likely_reachable()
    }

    #[func]
    fn get_reachability(&self) -> GString {
        text(self.reach.verdict.code())
    }

    #[func]
    fn get_reachability_text(&self) -> GString {
        text(&self.reach.text)
    }

    #[func]
    fn get_properties(&self) -> VarDictionary {
        self.tables.dictionary(&Owner::Zone)
    }

    #[func]
    fn get_player_limit(&self) -> i64 {
        self.tables.settings().player_limit as i64
    }

    #[func]
    fn get_is_locked(&self) -> bool {
        self.tables.settings().is_locked
    }

    #[func]
    fn get_is_public(&self) -> bool {
        self.tables.settings().title.is_some()
    }

    #[func]
    fn get_client_node(&self) -> Option<Gd<NetClientNode>> {
        engine::alive(&self.client)
    }

    #[func]
    fn set_client_node(&mut self, client: Option<Gd<NetClientNode>>) {
        let this = self.to_gd();
        let _reentrant = self.base_mut();
        Self::setup(this, client);
    }

    #[func]
    fn set_resume_grace_s(&mut self, seconds: f64) {
        self.resume_grace_s = seconds;
        self.apply_settings();
    }

    #[func]
    fn set_host_migration(&mut self, enabled: bool) {
        self.host_migration = enabled;
        self.apply_settings();
    }

    #[func]
    fn set_port_mapping(&mut self, enabled: bool) {
        self.port_mapping = enabled;
        if let Some(core) = self.active_core() {
            core.driver.set_port_mapping(enabled);
            self.ticker.set_running(true);
        }
    }

    #[func]
    fn set_multiplayer_migration(&mut self, enabled: bool) {
        self.multiplayer_migration = enabled;
        self.apply_settings();
    }

    #[func]
    fn set_multiplayer_timeout_s(&mut self, seconds: f64) {
        if (5.0..=600.0).contains(&seconds) {
            self.multiplayer_timeout_s = seconds;
            self.apply_settings();
        } else {
            godot_error!("NetZone.multiplayer_timeout_s: it must be 5 to 600, and {seconds} is not");
        }
    }

    #[func]
    fn set_multiplayer_direct_calls(&mut self, enabled: bool) {
        self.multiplayer_direct_calls = enabled;
        self.apply_settings();
    }

    #[func]
    fn set_auto_queue(&mut self, enabled: bool) {
        self.auto_queue = enabled;
        self.apply_settings();
    }

    #[func]
    fn set_queue_follows_roster(&mut self, enabled: bool) {
        self.queue_follows_roster = enabled;
        self.apply_settings();
    }

    #[func]
    fn set_transport_address(&mut self, address: GString) {
        match PlugInAddress::parse(&string_of(&address)) {
            Err(cause) if !address.is_empty() => godot_error!("NetZone.transport_address: {cause}"),
            _ => self.transport_address = address,
        }
        self.apply_settings();
    }

    #[func]
    fn set_world_hash(&mut self, hash: GString) {
        if std::mem::replace(&mut self.world_hash, hash) != self.world_hash {
            let this = self.to_gd();
            let _reentrant = self.base_mut();
            changes::compare_worlds(&this);
        }
    }
}

impl NetZoneNode {
    /// The client's core while this node has a zone or waits for one.
    pub fn active_core(&self) -> Option<Rc<Core>> {
        self.core.clone()
    }

    pub fn whereabouts(&self) -> Whereabouts<'_> {
        match () {
            () if self.view.is_inside() => Whereabouts::Inside { code: &self.view.code },
            () if self.core.is_some() || self.lan_search.is_some() => Whereabouts::Entering,
            () if self.entry.has_failed() => Whereabouts::Failed,
            () => Whereabouts::Left,
        }
    }

    /// The client of `setup`, or else the autoload.
    pub fn live_client(&self) -> Option<Gd<NetClientNode>> {
        if self.client.is_some() { engine::alive(&self.client) } else { engine::autoload("NetClient") }
    }

    /// The engine goes on with its last peer 1 until the next has answered.
    fn multiplayer_server(&self) -> Option<i32> {
        self.multiplayer_peer.server().or_else(|| guest_id(&self.view.leader_id))
    }

    fn apply_settings(&self) {
        self.multiplayer_peer.configure(PeerOptions {
            migrates: self.multiplayer_migration,
            timeout_s: self.multiplayer_timeout_s,
            has_direct_calls: self.multiplayer_direct_calls,
        });
        let settings = ZoneSettings {
            resume_grace_s: self.resume_grace_s,
            host_migration: self.host_migration,
            needs_code: self.needs_code,
            invited_only: self.invited_only,
            password: Password::new(&string_of(&self.password)),
            auto_queue: self.auto_queue,
            queue_follows_roster: self.queue_follows_roster,
            launch_point: self.launch_point,
            transport_address: PlugInAddress::parse(&string_of(&self.transport_address)).ok(),
            play_timeout_s: self.multiplayer_peer.is_playing().then_some(self.multiplayer_timeout_s),
        };
        if let Some(core) = &self.core {
            core.driver.with(|client, now| client.configure_zone(now, settings));
        }
    }
}
