//! What pilots ask about UDP paths: the lane, signals to each other, and who is reached how.

use std::collections::VecDeque;

use deltaplan_protocol::rates::SIGNALS;
use deltaplan_protocol::v1::{AddonDescription, AddonLinks, AddonRoutes, AddonSignal, AddonUdp};
use deltaplan_protocol::{Feature, MAX_MEMBERS, Message};

use super::arrival::Pilot;
use super::limits::RelayConfig;
use super::output::Output;
use super::refusal::Refusal;
use super::request::{Answer, Request};

const MAX_CANDIDATES: usize = 16;
/// Of each text in a description.
const MAX_TEXT_BYTES: usize = 256;

/// What `welcome` says of the UDP port. `socket_port` is the relay's TCP port.
pub(super) fn describe_udp(config: &RelayConfig, socket_port: u16) -> Option<AddonUdp> {
    let addresses = config.udp_addresses.iter().map(ToString::to_string).collect();
    config.udp_port.map(|port| AddonUdp { port: port.into(), socket_port: socket_port.into(), addresses })
}

pub(super) fn handle_signal(
    request: &Request,
    pilot: &mut Pilot,
    outputs: &mut VecDeque<Output>,
    signal: AddonSignal,
) -> Answer {
    if !signal.description.as_ref().is_none_or(is_small) {
        let text = format!(
            "a description has at most {MAX_CANDIDATES} candidates, and {MAX_TEXT_BYTES} bytes in each text"
        );
        return Err(Refusal::bad_message(text));
    } else if !pilot.signals.try_spend(request.now, SIGNALS, 1.0) {
        return Ok(());
    }
    if signal.peer_id.is_empty() {
        let is_possible = request.config.udp_port.is_some() && pilot.features.has(Feature::Binary);
        if is_possible && signal.description.is_some() {
            outputs.push_back(Output::OpenLane(request.id, Box::new(signal)));
        }
    // A leave or a kick of either pilot may have overtaken the message.
    } else if let Some(zone) = request.zones.of(request.id)
        && let Some(to) = zone.seats().get(&signal.peer_id).and_then(|seat| seat.connection())
        && to != request.id
        && request.connections.has_feature(to, Feature::Paths)
    {
        let signal = AddonSignal { peer_id: pilot.id.clone(), turn: request.config.turn.clone(), ..signal };
        outputs.push_back(Output::send([to], Message::AddonSignal(signal)));
    }
    Ok(())
}

/// A false list only keeps its sender's own states from those pilots.
pub(super) fn handle_routes(request: &Request, pilot: &mut Pilot, routes: AddonRoutes) {
    let is_seated =
        |id: &String| request.zones.of(request.id).is_some_and(|zone| zone.seats().get(id).is_some());
    pilot.direct_ids = routes.direct_ids.into_iter().take(MAX_MEMBERS).filter(is_seated).collect();
}

pub(super) fn list_links(request: &Request) -> Output {
    let seats = request.zones.of(request.id).into_iter().flat_map(|zone| zone.seats().iter());
    let links = seats.filter_map(|seat| request.connections.describe(seat.connection()?, &seat.peer.id));
    Output::send([request.id], Message::AddonLinks(AddonLinks { links: links.collect() }))
}

fn is_small(description: &AddonDescription) -> bool {
    let AddonDescription { ufrag, password, fingerprint, candidates, .. } = description;
    let sizes = candidates.iter().chain([ufrag, password]).map(String::len).chain([fingerprint.len()]);
    candidates.len() <= MAX_CANDIDATES && sizes.max() <= Some(MAX_TEXT_BYTES)
}
