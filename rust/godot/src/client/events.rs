//! The client's events as properties and signals.

use deltaplan_protocol::{Envelope, Message};
use deltaplan_zone::client::Event;
use godot::prelude::*;

use super::{Core, NetClientNode, listing};
use crate::convert::text;
use crate::driver::Driver;
use crate::engine;

/// The script's `enum State`.
#[derive(Clone, Copy)]
pub(super) enum State {
    Idle,
    Connecting,
    Handshake,
    Online,
    WaitRetry,
}

/// Emits what has happened so far. What happens meanwhile waits, so a flood can't hold up the frame.
pub fn deliver(this: &Gd<NetClientNode>) {
    let Some(core) = this.is_instance_valid().then(|| this.bind().core.clone()) else { return };
    let has_listener = this.has_connections(&core.message_signal);
    let unread = core.driver.read(|client, now| {
        client.set_has_listener(has_listener);
        client.catch_up(now)
    });
    for _ in 0..unread {
        // One at a time, because a handler may disconnect and so cancel the rest.
        let Some(event) = core.driver.read(|client, _| client.poll_event()) else { break };
        handle(this.clone(), &core, event, has_listener);
        if !this.is_instance_valid() {
            return;
        }
    }
}

fn handle(mut this: Gd<NetClientNode>, core: &Core, event: Event, had_listener: bool) {
    if this.bind().listing.is_some() {
        return listing::handle(this, &event);
    }
    match event {
        Event::Dialing => this.bind_mut().enter(State::Connecting),
        Event::Greeting => this.bind_mut().enter(State::Handshake),
        Event::Connected { link, encoding, reconnect, id, server_version } => {
            let mut node = this.bind_mut();
            node.enter(State::Online);
            node.link = Some((link, encoding));
            node.my_id = text(&id);
            node.server_version = text(&server_version);
            drop(node);
            this.signals().connected().emit(reconnect);
        }
        Event::Disconnected { will_reconnect } => {
            let mut node = this.bind_mut();
            node.enter(if will_reconnect { State::WaitRetry } else { State::Idle });
            node.is_active = will_reconnect;
            node.ticker.set_running(will_reconnect);
            // Closing them runs scripts, so that happens after the signal.
            let links = (!will_reconnect).then(|| core.plug_ins.take());
            drop(node);
            this.signals().disconnected().emit(will_reconnect);
            if let Some(links) = links {
                links.hang_up(&core.driver);
            }
        }
        Event::Reconnecting { attempt } => {
            this.bind_mut().enter(State::WaitRetry);
            this.signals().reconnecting().emit(i64::from(attempt));
        }
        Event::Failed { code, text: cause } => {
            this.bind_mut().enter(State::Idle);
            this.signals().error().emit(code, &text(&cause));
        }
        Event::Refused { code, text: cause } => this.signals().error().emit(&text(&code), &text(&cause)),
        Event::Timing { round_trip_s, server_offset_s } => {
            let mut node = this.bind_mut();
            node.latency_ms = round_trip_s * 1000.0;
            node.has_server_time = server_offset_s.is_some();
            node.server_time_offset_s = server_offset_s.map_or(0.0, |offset| offset + engine::clock_lead_s());
        }
        // A Dictionary costs more than everything else about a message, so one is built only for a listener.
        Event::Message(envelope) if had_listener || this.has_connections(&core.message_signal) => {
            emit_message(this, core, &envelope)
        }
        Event::Message(_) => {}
        Event::Unreadable(cause) => godot_warn!("NetClient: a message from the server is ignored: {cause}"),
        Event::Zone(change, view) => {
            let mut node = this.bind_mut();
            let (listener, core) = (node.zone, node.core.clone());
            node.monitors.iter_mut().for_each(|monitors| monitors.set_pilots(&core, &view));
            drop(node);
            if let Some(listener) = listener {
                (listener.handle_change)(listener.id, change, *view);
            }
        }
        Event::Notice(notice) => {
            let listener = this.bind().zone;
            if let Some(listener) = listener {
                let was_in_notice = core.is_in_notice.replace(true);
                (listener.handle_notice)(listener.id, notice);
                core.is_in_notice.set(was_in_notice);
            }
        }
        Event::Reseated(id) => this.bind_mut().my_id = text(&id),
        Event::Moved { link, encoding, id } => {
            let mut node = this.bind_mut();
            node.link = Some((link, encoding));
            node.my_id = text(&id);
        }
        Event::ZoneList(_) | Event::Reply(_) => {}
    }
}

fn emit_message(mut this: Gd<NetClientNode>, core: &Core, envelope: &Envelope) {
    let (dictionaries, kind) = (&core.dictionaries, envelope.message.kind());
    let data = match &envelope.message {
        Message::PilotState(state) => dictionaries.state(state),
        _ => {
            let Some((_, message)) = dictionaries.contract.variant(kind) else { return };
            dictionaries.whole(message, &envelope.fields())
        }
    };
    let arguments = [kind.to_variant(), data.to_variant(), text(&envelope.from_id).to_variant()];
    this.emit_signal(&core.message_signal, &arguments);
}
