//! What one pilot sends to the others.

use std::collections::VecDeque;

use deltaplan_link::Endpoint;
use deltaplan_link::roster::MatchNews;
use deltaplan_link::streams::{StreamId, multicast};
use deltaplan_protocol::v1::{AddonChannel, AddonDatagram};
use deltaplan_protocol::{DATAGRAM_LANES, Envelope, MAX_MEMBERS, Message, Payload, json};

use super::arrival::Pilot;
use super::output::Output;
use super::refusal::Refusal;
use super::request::{Answer, Request};

/// Passes a pilot's or the zone's state on to everyone else in the zone.
pub(super) fn forward(
    request: &mut Request,
    pilot: &Pilot,
    outputs: &mut VecDeque<Output>,
    envelope: Envelope,
    canonical_state: Option<&str>,
) -> Answer {
    let (id, kind) = (request.id, envelope.message.kind());
    let zone =
        request.zones.of(id).ok_or_else(|| Refusal::bad_message(format!("{kind} came outside a zone")))?;
    let envelope = Envelope { from_id: pilot.id.clone(), request_id: 0, ..envelope };
    if !envelope.message.may_come_from(&envelope.from_id, zone.seats().leader_id()) {
        return Ok(());
    }
    let zone_state = match &envelope.message {
        Message::ZoneState(state) if !envelope.is_bare_zone_state() => Some(state.clone()),
        _ => None,
    };
    let direct_ids = if let Message::PilotState(_) = envelope.message { &pilot.direct_ids[..] } else { &[] };
    let text = canonical_state.map(|body| json::forward(&envelope.from_id, body)).transpose();
    let payload = text.and_then(|text| Payload::checked(envelope, text)).map_err(Refusal::bad_message)?;
    let seats = zone.seats().iter().filter(|seat| !direct_ids.contains(&seat.peer.id));
    let mut to = Vec::with_capacity(MAX_MEMBERS);
    to.extend(seats.filter_map(|seat| seat.connection()).filter(|other| *other != id));
    outputs.push_back(Output::Send { to, payload: Box::new(payload) });
    if let Some(state) = zone_state {
        request.zones.change(zone.code, |zone| zone.handle_zone_state(request.now, state));
    }
    Ok(())
}

/// Gives each receiver who is connected their payload. The server itself may be one.
pub(super) fn forward_datagram(
    request: &Request,
    pilot: &Pilot,
    outputs: &mut VecDeque<Output>,
    datagram: &AddonDatagram,
) -> Answer {
    // A kick may have overtaken the message.
    let (Some(zone), Some(multicast)) = (request.zones.of(request.id), &datagram.multicast) else {
        return Ok(());
    };
    multicast::check(multicast).map_err(Refusal::bad_message)?;
    let (from_id, lane) = (&pilot.id, datagram.lane % DATAGRAM_LANES);
    let stream_id = datagram.stream_id % StreamId::COUNT as u32;
    for seat in zone.seats().iter().filter(|seat| zone.channel().has_member(&seat.peer.id)) {
        if let Some(to) = seat.connection().filter(|to| *to != request.id)
            && let Some((_, payload)) = multicast::payload_of(multicast, &seat.peer.id)
        {
            let message = Message::AddonDatagram(AddonDatagram { multicast: None, payload, lane, stream_id });
            outputs.push_back(Output::send([to], Envelope { from_id: from_id.clone(), ..message.into() }));
        }
    }
    if let Some((_, data)) = multicast::payload_of(multicast, Endpoint::Server.to_wire()) {
        let is_leader = zone.seats().leader_id() == from_id;
        outputs.extend(zone.news(MatchNews::Message { from_id: from_id.clone(), is_leader, data }));
    }
    Ok(())
}

pub(super) fn pass_to_channel(request: &mut Request, pilot: &Pilot, message: AddonChannel) -> Answer {
    // A kick may have overtaken the message.
    let Some(code) = request.zones.of(request.id).map(|zone| zone.code) else { return Ok(()) };
    let pace = Some((request.pace)());
    request
        .zones
        .change(code, |zone| zone.handle_channel(&pilot.id, message, pace))
        .map_err(Refusal::bad_message)
}
