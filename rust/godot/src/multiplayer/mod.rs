//! The `MultiplayerPeer` of a zone.
//!
//! gdext's small build has no `MultiplayerPeerExtension`, so the peer is a script that forwards to the [`Link`] here.
//! That script runs every handler, and nothing is borrowed while it does.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use deltaplan_core::client::Notice;
use deltaplan_core::multiplayer::{Change, Delivery, Multiplayer, Output, PeerId, Status, Transfer};
use deltaplan_core::zone::ZoneView;
use deltaplan_transport::{clock, random_seed};
use godot::classes::GDScript;
use godot::global::Error;
use godot::meta::ClassId;
use godot::meta::conv::ByValue;
use godot::meta::shape::{ClassHeritage, GodotShape};
use godot::prelude::*;

use crate::client::{Core, NetClientNode};
use crate::engine;

/// What `advance` gives for a change. For a packet it gives the sender, with the rest in the bits that follow.
const CHANGE: i64 = -1;
const MODE_SHIFT: u32 = 32;
const KEPT_SHIFT: u32 = 34;
const CHANNEL_SHIFT: u32 = 35;
/// The highest channel whose number fits there.
const MAX_CHANNEL: u32 = (1 << 28) - 1;

/// A `MultiplayerPeer`, declared as one to scripts.
pub struct PeerObject(Gd<RefCounted>);

impl GodotConvert for PeerObject {
    type Via = Gd<RefCounted>;

    fn godot_shape() -> GodotShape {
        let class_id = ClassId::new_dynamic("MultiplayerPeer");
        GodotShape::Class { class_id, heritage: ClassHeritage::Other, is_nullable: false }
    }
}

impl ToGodot for PeerObject {
    type Pass = ByValue;

    fn to_godot(&self) -> Gd<RefCounted> {
        self.0.clone()
    }
}

/// A zone node's hold on its peer. The peer closes when the game lets go of it, as any other does.
#[derive(Default)]
pub struct PeerSlot {
    link: Weak<Link>,
    /// They are compiled for the first peer.
    scripts: OnceCell<[Gd<GDScript>; 2]>,
    /// The client of the zone that is being entered, or has been, and whether this game creates it.
    client: Option<(Gd<NetClientNode>, Rc<Core>, bool)>,
}

impl PeerSlot {
    /// The open peer, or else a new one.
    pub fn peer(&mut self, zone: &Gd<Node>, view: &ZoneView) -> PeerObject {
        if let Some(peer) = self.link.upgrade().filter(|link| link.is_open()).and_then(|link| link.peer()) {
            return PeerObject(peer);
        }
        let [mut peer_script, mut handover_script] = self
            .scripts
            .get_or_init(|| [include_str!("peer.gd"), include_str!("handover.gd")].map(engine::compile))
            .clone();
        let mut peer: Gd<RefCounted> = peer_script.instantiate(&[]).to();
        let link = Link::new(peer.instance_id());
        peer.set("handover", &handover_script.instantiate(&[zone.to_variant()]));
        link.callables().into_iter().for_each(|(name, callable)| peer.set(name, &callable.to_variant()));
        // The last peer has closed itself, and must not reach the zone again.
        std::mem::replace(&mut self.link, Rc::downgrade(&link)).upgrade().inspect(|last| last.end());
        self.client.iter().for_each(|(client, core, is_creating)| link.attach(client, core, *is_creating));
        if view.is_inside() {
            link.handle_zone(view);
        }
        PeerObject(peer)
    }

    /// The pilot whom the engine takes for peer 1, by their id as a guest.
    pub fn server(&self) -> Option<PeerId> {
        self.link.upgrade()?.state.borrow().server()
    }

    /// The zone node has asked for a zone.
    pub fn attach(&mut self, client: &Gd<NetClientNode>, core: &Rc<Core>, is_creating: bool) {
        self.client = Some((client.clone(), core.clone(), is_creating));
        self.link.upgrade().inspect(|link| link.attach(client, core, is_creating));
    }

    pub fn handle_zone(&self, view: &ZoneView) {
        self.link.upgrade().inspect(|link| link.handle_zone(view));
    }

    pub fn handle_notice(&self, notice: &Notice) {
        self.link.upgrade().inspect(|link| link.state.borrow_mut().handle_notice(notice));
    }

    /// The zone is about to be left, is lost, or can't be entered. What has been put goes out while it still can.
    pub fn end(&mut self) {
        self.client = None;
        std::mem::take(&mut self.link).upgrade().inspect(|link| link.end());
    }
}

/// The peer's callables own it.
struct Link {
    state: RefCell<Multiplayer>,
    peer: InstanceId,
    client: RefCell<Option<(Gd<NetClientNode>, Rc<Core>)>>,
    has_ended: Cell<bool>,
    /// What `advance` has found, until `take`.
    output: Cell<Option<Output>>,
    deferred_flush: Callable,
    is_flush_planned: Cell<bool>,
}

impl Link {
    fn new(peer: InstanceId) -> Rc<Self> {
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
                peer,
                client: RefCell::default(),
                has_ended: Cell::new(false),
                output: Cell::default(),
                deferred_flush: Callable::from_fn("flush", flush),
                is_flush_planned: Cell::new(false),
            }
        })
    }

    /// By the names of the script's variables.
    fn callables(self: &Rc<Self>) -> [(&'static str, Callable); 7] {
        let callable = |name: &'static str, method: fn(&Self, &[&Variant]) -> Variant| {
            let link = self.clone();
            (name, Callable::from_fn(name, move |arguments| method(&link, arguments)))
        };
        [
            callable("begin_frame", |link, _| link.begin_frame().to_variant()),
            callable("advance", |link, _| link.advance().to_variant()),
            callable("take", |link, _| link.take()),
            callable("put", |link, arguments| link.put(arguments).to_variant()),
            callable("refuse", |link, it| link.state.borrow_mut().set_refusing(it[0].to()).to_variant()),
            callable("drop", |link, it| link.disconnect_peer(it[0].to(), it[1].to()).to_variant()),
            callable("hang_up", |link, _| link.close().to_variant()),
        ]
    }

    fn peer(&self) -> Option<Gd<RefCounted>> {
        Gd::try_from_instance_id(self.peer).ok()
    }

    fn is_open(&self) -> bool {
        self.state.borrow().status() != Status::Disconnected
    }

    fn attach(&self, client: &Gd<NetClientNode>, core: &Rc<Core>, is_creating: bool) {
        self.client.replace(Some((client.clone(), core.clone())));
        if is_creating {
            self.state.borrow_mut().expect_to_lead();
            self.show_status();
        }
    }

    fn handle_zone(&self, view: &ZoneView) {
        let Some((_, core)) = &*self.client.borrow() else { return };
        if !self.is_open() || self.has_ended.get() {
            return;
        }
        if core.driver.peek(|client| client.has_channel()) {
            self.state.borrow_mut().handle_zone(view);
            self.show_status();
        } else {
            godot_warn!("NetZone: the zone's server is too old for Godot's multiplayer, so the peer closes");
            self.has_ended.set(true);
            self.state.borrow_mut().handle_zone(&ZoneView::default());
        }
    }

    fn end(&self) {
        self.flush(true);
        self.client.take();
        self.state.borrow_mut().handle_zone(&ZoneView::default());
    }

    /// The script keeps copies, because the engine asks for both many times in a frame.
    fn show_status(&self) {
        let (id, status) = (self.state.borrow().id(), self.state.borrow().status());
        if let Some(mut peer) = self.peer() {
            peer.set("id", &id.to_variant());
            peer.set("status", &(status as i64).to_variant());
        }
    }

    /// The engine polls before the client's node runs, so packets would otherwise wait for a frame.
    fn begin_frame(&self) {
        self.poll_transport();
        let mut state = self.state.borrow_mut();
        if let Some((_, core)) = &*self.client.borrow() {
            core.driver.read(|client, _| client.take_packets()).iter().for_each(|it| state.handle_notice(it));
        }
        state.begin_frame();
    }

    /// It runs the transport's script.
    fn poll_transport(&self) {
        let has_client = |(client, _): &&(Gd<NetClientNode>, _)| client.is_instance_valid();
        let client = self.client.borrow().as_ref().filter(has_client).map(|(client, _)| client.clone());
        client.iter().for_each(NetClientNode::poll_transport);
    }

    fn advance(&self) -> i64 {
        let output = self.state.borrow_mut().poll(clock::now());
        let found = match &output {
            None => 0,
            Some(Output::Packet(Delivery { from, mode, channel, is_kept_peer, .. })) => {
                i64::from(*from)
                    | i64::from(*mode) << MODE_SHIFT
                    | i64::from(*is_kept_peer) << KEPT_SHIFT
                    | i64::from(MAX_CHANNEL.min(*channel)) << CHANNEL_SHIFT
            }
            Some(Output::Change(change)) => {
                self.show_status();
                if *change == Change::Closed {
                    self.flush(true);
                }
                CHANGE
            }
        };
        self.output.set(output);
        self.plan_flush();
        found
    }

    /// A packet's bytes, or a change as the script's method and its arguments.
    fn take(&self) -> Variant {
        let change = match self.output.take() {
            None => return PackedByteArray::new().to_variant(),
            Some(Output::Packet(packet)) => return PackedByteArray::from(&packet.data[..]).to_variant(),
            Some(Output::Change(change)) => change,
        };
        let call = match change {
            Change::Connected { peer, is_kept } => varray!["_on_connected", peer, is_kept],
            Change::Disconnected(peer) => varray!["_on_disconnected", peer],
            Change::ServerLost => varray!["_on_server_lost"],
            Change::Handover { former_id, is_kept } => varray!["_on_handover", former_id, is_kept],
            Change::Settled => varray!["_on_settled"],
            Change::Closed => varray!["_close"],
        };
        call.to_variant()
    }

    fn put(&self, arguments: &[&Variant]) -> Error {
        let [data, target, mode, channel, is_scene] = arguments else { return Error::ERR_INVALID_PARAMETER };
        let channel = channel.to::<i32>().max(0).cast_unsigned();
        let transfer = Transfer { target: target.to(), mode: mode.to(), channel, is_scene: is_scene.to() };
        let outcome =
            self.state.borrow_mut().put(clock::now(), transfer, data.to::<PackedByteArray>().as_slice());
        self.plan_flush();
        outcome
            .inspect_err(|cause| godot_error!("NetZone's multiplayer peer: {cause}"))
            .map_or(Error::FAILED, |()| Error::OK)
    }

    fn disconnect_peer(&self, peer: PeerId, is_forced: bool) {
        if !self.state.borrow_mut().disconnect_peer(peer, is_forced) {
            godot_error!(
                "NetZone's multiplayer peer: disconnect_peer: this game has no direct link to {peer}"
            );
        }
        self.show_status();
        self.flush(!self.is_open());
    }

    fn close(&self) {
        self.state.borrow_mut().close();
        self.flush(true);
    }

    /// Deferred calls run when a stage of the frame is over, and so after every put of a broadcast.
    fn plan_flush(&self) {
        if !self.is_flush_planned.get() && self.state.borrow().has_unsent() {
            self.is_flush_planned.set(true);
            self.deferred_flush.call_deferred(&[]);
        }
    }

    fn flush(&self, is_last: bool) {
        let mut state = self.state.borrow_mut();
        match &*self.client.borrow() {
            _ if !state.has_unsent() => {}
            Some((_, core)) => core.driver.with(|client, now| {
                state.flush(now, is_last, |packets| client.send_packets(now, packets, is_last))
            }),
            None => state.flush(clock::now(), true, |_| None),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}
