//! The zone's changes as properties and signals.

use deltaplan_link::roster::{Member, ZoneChange, ZoneView};
use deltaplan_protocol::close;
use godot::classes::node::InternalMode;
use godot::prelude::*;

use super::{NetZoneNode, page_link, reachability};
use crate::client::Core;
use crate::convert::{string_of, text};
use crate::driver::{Driver, Peer};
use crate::server::LocalServer;
use crate::{engine, outcome};

pub fn handle_change(mut this: Gd<NetZoneNode>, change: ZoneChange, view: ZoneView) {
    let Some(core) = this.bind().active_core() else { return };
    if matches!(change, ZoneChange::Left | ZoneChange::Failed { .. }) {
        return leave(this, change);
    }
    let mut node = this.bind_mut();
    node.terms_as_leader += u32::from(view.is_leader() && !node.view.is_leader());
    let old = std::mem::replace(&mut node.view, view.clone());
    node.mailboxes.post_view(&view);
    node.multiplayer_peer.handle_zone(&view);
    if change == ZoneChange::Entered && reachability::is_watched(&node) {
        reachability::handle_entry(&mut node);
        node.ticker.set_running(true);
    }
    let watchers = node.watchers.clone();
    let resume = (change == ZoneChange::Entered).then(|| node.entry.end(outcome::success()));
    if change == ZoneChange::Entered
        && node.remember_seat
        && let Some(seed) = core.driver.read(|client, _| client.seat_seed())
        && let Some(me) = view.member(&view.my_id)
    {
        node.seat_memory.save(&view.code, &me.peer.name, seed);
    }
    if view.is_inside() && view.access.invitation != old.access.invitation {
        page_link::handle_zone(&view.access.invitation, node.remember_seat);
    }
    drop(node);
    if view.is_hosting && !old.is_hosting {
        show_server(&this, &core);
        if !this.is_instance_valid() {
            return;
        }
        this.bind().ticker.set_running(true);
    }
    if view.is_hosting && view.members.len() != old.members.len() {
        core.driver.announce_now();
    }
    let mut signals = this.signals();
    match change {
        ZoneChange::Entered => {
            watchers.into_iter().for_each(|ticker| ticker.set_running(true));
            let own_hash = this.bind().world_hash.clone();
            signals.zone_entered().emit(&text(&view.code));
            // If a handler has just changed `world_hash`, its setter has compared it already.
            if this.is_instance_valid() && this.bind().world_hash == own_hash {
                compare_worlds(&this);
            }
            if let Some(resume) = resume {
                resume();
            }
        }
        ZoneChange::PeerJoined(id) => {
            signals.peer_joined().emit(&view.member(&id).map(describe).unwrap_or_default())
        }
        ZoneChange::PeerLeft(id) => {
            signals.peer_left().emit(&text(&id));
            // A handler could still read the pilot's properties.
            if this.is_instance_valid() {
                this.bind_mut().tables.forget(&id);
            }
        }
        ZoneChange::PeerAway(id) => signals.peer_away().emit(&text(&id)),
        ZoneChange::PeerReturned(id) => signals.peer_returned().emit(&text(&id)),
        ZoneChange::Leader => signals.leader_changed().emit(&text(&view.leader_id), view.is_leader()),
        ZoneChange::Host(id) => signals.host_changed().emit(&text(&id), view.is_hosting),
        ZoneChange::State => signals.zone_state_changed().emit(),
        _ => {}
    }
    // These are compared after every change, because a game that was blocked misses some changes.
    let has_new_invitation = old.is_inside() && view.access.invitation != old.access.invitation;
    if has_new_invitation && this.is_instance_valid() && this.bind().view.access == view.access {
        this.signals().invitation_changed().emit(&text(&view.access.invitation));
    }
    if view.is_isolated != old.is_isolated && this.is_instance_valid() && this.bind().view.is_inside() {
        this.signals().isolation_changed().emit(view.is_isolated);
    }
}

/// The node is outside before any handler runs, so one may enter another zone at once.
fn leave(mut this: Gd<NetZoneNode>, change: ZoneChange) {
    let mut node = this.bind_mut();
    let (old, _) = (std::mem::take(&mut node.view), std::mem::take(&mut node.tables));
    node.reach = Default::default();
    node.mailboxes.post_view(&node.view);
    node.multiplayer_peer.end();
    let was_inside = old.is_inside();
    let is_kicked = matches!(&change, ZoneChange::Failed { code, .. } if code == "KICKED");
    node.seat_memory.end(is_kicked || (was_inside && !old.is_reconnecting));
    page_link::handle_zone_end(
        matches!(&change, ZoneChange::Failed { code, .. } if code == "CONNECT_FAILED"),
    );
    let resume = match &change {
        ZoneChange::Failed { code, text } => Some(node.entry.end(outcome::failure(code, text))),
        _ => {
            node.entry.cancel();
            None
        }
    };
    let core = node.core.take().filter(|_| node.owns_connection);
    let server = engine::alive(&node.server);
    drop(node);
    if let Some(core) = core {
        core.driver.with(|client, now| {
            if !client.is_idle() {
                client.disconnect(now)
            }
        });
        if let Some(server) = server {
            LocalServer::stop(server);
        }
    }
    if let ZoneChange::Failed { code, text: cause } = change
        && this.is_instance_valid()
    {
        this.signals().zone_error().emit(&text(&code), &text(&cause));
    }
    if was_inside && this.is_instance_valid() {
        this.signals().zone_left().emit();
    }
    if let Some(resume) = resume {
        resume();
    }
}

/// An entry of `peers`.
pub fn describe(member: &Member) -> VarDictionary {
    vdict! {
        "id" => &text(&member.peer.id),
        "name" => &text(&member.peer.name),
        "joinOrder" => member.peer.join_order,
        "away" => member.away,
    }
}

pub fn compare_worlds(this: &Gd<NetZoneNode>) {
    let node = this.bind();
    let zone_hash = node.view.parameters.get("worldHash").and_then(|hash| hash.as_str()).unwrap_or_default();
    let own_hash = string_of(&node.world_hash);
    let differs = !zone_hash.is_empty() && !own_hash.is_empty() && zone_hash != own_hash;
    let hashes = (text(zone_hash), text(&own_hash));
    drop(node);
    if differs {
        this.signals().world_mismatch().emit(&hashes.0, &hashes.1);
    }
}

/// Gives a peer to the client's relay, which hosts or stands by.
pub fn attach_peer(this: &Gd<NetZoneNode>, peer: Variant, label: GString) -> i64 {
    let core = this.bind().active_core();
    let server = core.and_then(|core| show_server(this, &core));
    let id = server.map(|mut server| server.bind_mut().attach_peer(peer.clone(), label.clone()));
    if let Some(id @ 0..) = id {
        return id;
    }
    match Peer::new(&peer) {
        Ok(peer) => peer.close(close::TRY_LATER),
        Err(cause) if id.is_none() => godot_error!("NetZone.attach_peer: {label}: {cause}"),
        // The server has reported it.
        Err(_) => {}
    }
    -1
}

/// Puts the client's relay behind a `LocalServer` node, if it has a relay. A handler may free either node meanwhile.
pub fn show_server(this: &Gd<NetZoneNode>, core: &Core) -> Option<Gd<LocalServer>> {
    let (mut this, server) = (this.clone(), core.driver.own_server()?);
    let known = engine::alive(&this.bind().server);
    let node = known.unwrap_or_else(|| {
        let node = LocalServer::new_alloc();
        this.add_child_ex(&node).internal(InternalMode::BACK).done();
        this.bind_mut().server = Some(node.clone());
        node
    });
    if !node.bind().runs(&server) {
        LocalServer::stop(node.clone());
        if node.is_instance_valid() {
            LocalServer::run(node.clone(), server, true);
        }
    }
    (this.is_instance_valid() && node.is_instance_valid()).then_some(node)
}
