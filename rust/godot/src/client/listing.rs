//! Asking a server for its public zones. A hidden client does it, so the game's own connection isn't disturbed.

use deltaplan_link::{Refusal, Time};
use deltaplan_protocol::v1::AddonPublicZone;
use deltaplan_zone::client::{Client, Event};
use godot::classes::node::InternalMode;
use godot::prelude::*;

use super::NetClientNode;
use crate::convert::text;
use crate::driver::{Driver, clock};
use crate::outcome::{self, Outcome};

/// Lists that one node may wait for at once. Each has a socket and a thread.
const MAX_LISTINGS: usize = 8;

pub struct Listing {
    outcome: Outcome,
    gives_up_at: Time,
}

/// What a script awaits. The hidden client is a child of `parent`, and takes its settings from `model`.
pub fn list_zones(mut parent: Gd<Node>, model: Option<Gd<NetClientNode>>, address: &GString) -> Variant {
    let children = parent.get_children_ex().include_internal(true).done();
    let clients = children.iter_shared().filter_map(|child| child.try_cast::<NetClientNode>().ok());
    if clients.filter(|client| client.bind().listing.is_some()).count() == MAX_LISTINGS {
        return failure(Refusal::LIMIT_REACHED, &format!("{MAX_LISTINGS} lists are under way already"))
            .to_variant();
    }
    let mut client = NetClientNode::new_alloc();
    parent.add_child_ex(&client).internal(InternalMode::BACK).done();
    let (mut node, outcome) =
        (client.bind_mut(), Outcome::new(&failure("CANCELLED", "the node has been freed")));
    if let Some(model) = model.as_ref().map(Gd::bind) {
        node.extra_ca_file = model.extra_ca_file.clone();
        node.connect_timeout_s = model.connect_timeout_s;
    }
    node.reconnect_delays_s = VarArray::new().to_variant();
    let signal = outcome.signal();
    node.listing = Some(Listing { outcome, gives_up_at: f64::INFINITY });
    drop(node);
    NetClientNode::dial(&client, address, &GString::new(), None);
    signal
}

/// Takes each event of a hidden client.
pub fn handle(mut this: Gd<NetClientNode>, event: &Event) {
    let (core, address) = (this.bind().core.clone(), this.bind().address.clone());
    let result = match event {
        Event::Connected { .. } => match core.driver.with(Client::list_zones) {
            // The time counts from here, because a blocked game asks late.
            Ok(()) => {
                let gives_up_at = clock::now() + this.bind().connect_timeout_s;
                if let Some(listing) = &mut this.bind_mut().listing {
                    listing.gives_up_at = gives_up_at;
                }
                return;
            }
            Err(refusal) => failure(refusal.code, &refusal.text),
        },
        Event::Failed { code, text } => failure(code, text),
        Event::Refused { code, text } => failure(code, text),
        Event::ZoneList(zones) => with_zones(
            outcome::success(),
            zones.iter().map(|zone| describe(zone, &address).to_variant()).collect(),
        ),
        // A server may answer pings and nothing else.
        Event::Timing { .. }
            if this.bind().listing.as_ref().is_some_and(|it| it.gives_up_at < clock::now()) =>
        {
            failure("CONNECT_FAILED", "the server did not answer in time")
        }
        _ => return,
    };
    let listing = this.bind_mut().listing.take();
    this.queue_free();
    if let Some(listing) = listing {
        listing.outcome.finish(&result);
    }
}

fn describe(zone: &AddonPublicZone, address: &GString) -> VarDictionary {
    vdict! {
        "code" => &text(&zone.code),
        "address" => address,
        "title" => &text(&zone.title),
        "leader_name" => &text(&zone.leader_name),
        "pilots_count" => zone.pilots_count,
        "player_limit" => zone.player_limit,
        "is_locked" => zone.is_locked,
        "needs_password" => zone.needs_password,
    }
}

fn failure(code: &str, cause: &str) -> VarDictionary {
    with_zones(outcome::failure(code, cause), VarArray::new())
}

fn with_zones(mut result: VarDictionary, zones: VarArray) -> VarDictionary {
    result.set("zones", &zones);
    result
}
