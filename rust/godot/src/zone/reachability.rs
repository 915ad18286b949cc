//! Whether the internet reaches this game, as properties and a signal.

use deltaplan_zone::invitation::Invitation;
use deltaplan_zone::reach::{Reachability, Verdict};
use godot::prelude::*;

use super::NetZoneNode;
use crate::convert::text;
use crate::driver::Driver;

/// Whether `review` has work in each frame.
pub fn is_watched(node: &NetZoneNode) -> bool {
    (node.port_mapping && node.view.is_player_hosted) || node.reach != Reachability::default()
}

/// A zone begins with `Asking` even if the router has answered already, so that every answer is signalled.
pub fn handle_entry(node: &mut NetZoneNode) {
    if newest(node).verdict != Verdict::NotAsked {
        node.reach = Reachability::asking();
    }
}

/// Takes the client's newest verdict, and signals it.
pub fn review(this: &Gd<NetZoneNode>) {
    let mut this = this.clone();
    let mut node = this.bind_mut();
    let new = newest(&node);
    // The address takes a longer way into the invitation, which a handler is likely to copy.
    if new == node.reach || (node.view.is_hosting && !is_in(&node.view.access.invitation, &new)) {
        return;
    }
    node.reach = new.clone();
    drop(node);
    this.signals().reachability_changed().emit(new.verdict.code(), &text(&new.text));
}

fn newest(node: &NetZoneNode) -> Reachability {
    let core = node.active_core().filter(|_| node.port_mapping && node.view.is_player_hosted);
    core.map(|core| core.driver.peek(|client| client.reachability().clone())).unwrap_or_default()
}

fn is_in(invitation: &str, reach: &Reachability) -> bool {
    let (Some(address), Some(Ok(invitation))) = (reach.public_address, Invitation::find(invitation)) else {
        return true;
    };
    invitation.addresses().contains(&address.into())
}
