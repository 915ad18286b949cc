//! `pilotState`: what this game sends, and the tracks that it makes of the others'.

use deltaplan_protocol::v1::{BotList, PilotPhase};
use deltaplan_protocol::{Frame, Object, cut};
use glam::Vec3;

use super::Client;
use super::simulator::Parcel;
use crate::Time;
use crate::backlog::Class;
use crate::pilots::{MAX_BOTS, MAX_ID_LEN, OwnState, Packet, PilotEvent, Sent, Tracks, queue_phase};
use crate::zone::ZoneChange;

/// How long states wait for the zone's clock. A leader that sends none must not ground everyone.
const CLOCK_PATIENCE_S: f64 = 2.0;
/// After this long without a word from the zone, it is our link that is silent and not a pilot.
const QUIET_LINK_S: f64 = 1.5;

impl Client {
    /// `state.looks.name` is filled in here. `None` stops sending.
    pub fn set_local_state(&mut self, now: Time, state: Option<OwnState>) {
        let Some(mut state) = state else { return self.sender.local.clear() };
        if let Some(session) = &self.session {
            state.looks.name.clone_from(&session.identity.name);
        }
        self.sender.local.set(now, state);
    }

    /// Fields of the game's own, checked against the contract. They outlast the zone.
    pub fn set_local_extra(&mut self, extra: Object) {
        self.sender.local.set_extra(extra);
    }

    /// `Ok(false)` means that this game doesn't lead. The error says why the bot can't exist.
    pub fn set_bot_state(&mut self, now: Time, id: &str, state: OwnState) -> Result<bool, String> {
        let Some(zone) = self.zone.as_mut().filter(|zone| zone.view.is_leader()) else { return Ok(false) };
        if id.is_empty() || cut(id, MAX_ID_LEN) != id {
            return Err(format!("a bot's id has 1 to {MAX_ID_LEN} characters"));
        }
        if zone.view.member(id).is_some() {
            return Err(format!("{id:?} is a live pilot's id"));
        }
        if !self.tracks.set_own_bot(self.zone_clock.time(now), id, &state) {
            return Err(format!("a zone has at most {MAX_BOTS} bots"));
        }
        zone.knows_bots = true;
        // Not only when it is sent: until then a pilot could be put ahead of a bot that has begun to run.
        self.observe_activity(now, id, true, queue_phase(state.phase), state.pose.pos);
        match self.sender.bots.get_mut(id) {
            Some(stream) => stream.set(now, state),
            None => self.sender.bots.entry(id.to_owned()).or_default().set(now, state),
        }
        Ok(true)
    }

    /// Returns whether this game flies that bot.
    pub fn set_bot_extra(&mut self, id: &str, extra: Object) -> bool {
        let Some(stream) = self.sender.bots.get_mut(id) else { return false };
        if let Some(track) = self.tracks.entry(id, true, "") {
            track.extra.clone_from(&extra);
        }
        stream.set_extra(extra);
        true
    }

    /// Removes a bot for everyone, if this game leads.
    pub fn remove_bot(&mut self, now: Time, id: &str) {
        if let Some(zone) = self.zone.as_mut().filter(|zone| zone.view.is_leader()) {
            (zone.knows_bots, zone.next_state_at) = (true, now);
            self.forget_bot(id);
        }
    }

    /// Sample them at [`zone_time`](Self::zone_time).
    pub fn tracks(&self) -> &Tracks {
        &self.tracks
    }

    /// Gives nothing while the game has zone changes to read, so a pilot never appears before joining.
    pub fn poll_pilot_events(&mut self, now: Time) -> Option<Vec<PilotEvent>> {
        if self.inbox.has_zone_changes() {
            return None;
        }
        let time = self.zone_clock.time(now);
        if self.zone.as_ref().is_some_and(|zone| now - zone.heard_at < QUIET_LINK_S) {
            self.tracks.remove_silent(time);
        }
        Some(self.tracks.poll_events(time))
    }

    pub(super) fn observe_state(&mut self, now: Time, frame: &Frame, size: usize) {
        let Some(zone) = self.zone.as_mut().filter(|zone| !zone.view.is_reconnecting) else { return };
        zone.heard_at = now;
        let view = &zone.view;
        let Some(sender) = view.member(&frame.from_id).filter(|_| frame.from_id != view.my_id) else {
            return;
        };
        let packet = Packet::read(frame, &frame.from_id, &self.contract);
        // Old relays pass on anybody's bots.
        if packet.is_bot && (frame.from_id != view.leader_id || view.member(packet.id).is_some()) {
            return;
        }
        let from = Sent { id: &frame.from_id, name: &sender.peer.name, size };
        self.tracks.handle_packet(self.zone_clock.time(now), &packet, &from);
        self.observe_activity(now, packet.id, packet.is_bot, queue_phase(packet.phase), packet.pose.pos);
    }

    /// Looks at what the game sends, which it may do without the addon's nodes.
    pub(super) fn observe_own(&mut self, now: Time, frame: &Frame) {
        let Some(zone) = &self.zone else { return };
        if frame.kind == "leaveZone" {
            self.drop_zone(now, None);
        } else if frame.kind == "pilotState" && (zone.view.is_leader() || !frame.is_bot_state()) {
            let my_id = zone.view.my_id.clone();
            let packet = Packet::read(frame, &my_id, &self.contract);
            self.observe_activity(now, packet.id, packet.is_bot, queue_phase(packet.phase), packet.pose.pos);
        }
    }

    fn observe_activity(&mut self, now: Time, id: &str, is_bot: bool, phase: Option<PilotPhase>, pos: Vec3) {
        let launch = self.zone_settings.launch_point;
        let is_at_launch = launch.is_none_or(|launch| pos.distance(launch.position) <= launch.radius);
        if self.zone.as_mut().is_some_and(|zone| zone.queue.observe(id, is_bot, phase, is_at_launch)) {
            self.review_queue(now);
        }
    }

    pub(super) fn update_tracks(&mut self, now: Time, change: &ZoneChange) {
        let time = self.zone_clock.time(now);
        match change {
            ZoneChange::PeerJoined(id) | ZoneChange::PeerLeft(id) => {
                // A bot may have had a newcomer's id.
                self.sender.bots.remove(id);
                self.tracks.remove(|track| track.id == *id);
            }
            ZoneChange::PeerAway(id) => self.tracks.set_away(time, id, true),
            ZoneChange::PeerReturned(id) => self.tracks.set_away(time, id, false),
            _ => {}
        }
        if matches!(change, ZoneChange::PeerJoined(_) | ZoneChange::PeerReturned(_)) {
            self.sender.send_in_full();
        }
    }

    /// Drops the bots that the leader no longer lists, and silent ones beyond the zone's number.
    pub(super) fn prune_bots(&mut self, now: Time, listed: Option<BotList>) {
        let Some(zone) = &self.zone else { return };
        let bots_count = zone.view.parameters.get("botsCount").and_then(|count| count.as_u64());
        let mut gone = self.tracks.surplus_bots(self.zone_clock.time(now), bots_count.unwrap_or(0) as usize);
        if let Some(listed) = listed {
            gone.extend(self.tracks.bots().map(|bot| bot.id.clone()).filter(|id| !listed.ids.contains(id)));
        }
        gone.iter().for_each(|id| self.forget_bot(id));
    }

    fn forget_bot(&mut self, id: &str) {
        if let Some(zone) = self.zone.as_mut().filter(|zone| zone.view.member(id).is_none()) {
            zone.queue.forget(id);
            self.sender.bots.remove(id);
            self.tracks.remove(|track| track.id == id);
        }
    }

    pub(super) fn states_deadline(&self) -> Option<Time> {
        let zone = self.zone.as_ref().filter(|zone| !zone.view.is_reconnecting)?;
        let start = zone.entered_at + if self.zone_clock.is_set() { 0.0 } else { CLOCK_PATIENCE_S };
        self.sender.next_deadline().map(|tick| tick.max(start))
    }

    pub(super) fn send_states(&mut self, now: Time) {
        if self.states_deadline().is_none_or(|deadline| now < deadline) {
            return;
        }
        for (frame, text) in self.sender.poll_frames(now, &self.contract, |at| self.zone_clock.time(at)) {
            self.carry(now, Parcel::Outgoing(text, Class::of(&frame)));
            self.observe_own(now, &frame);
        }
    }
}
