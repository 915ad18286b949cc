//! `zoneState`: the clock and the launch queue, kept as leader or followed.

use deltaplan_protocol::Msg;
use deltaplan_protocol::v1::{BotList, ZoneState};

use super::membership::Zone;
use super::{Client, ServerClock};
use crate::zone::{ZoneChange, ZoneClock};
use crate::{Time, earliest};

const STATE_INTERVAL_S: f64 = 1.0;
/// Pings are this far apart for a while after entering a zone, so that its clock settles fast.
const QUICK_PING_INTERVAL_S: f64 = 0.125;
const QUICK_PING_PERIOD_S: f64 = 10.0;
/// Then they follow the drift between the clocks.
const ZONE_PING_INTERVAL_S: f64 = 1.0;

impl Client {
    /// Seconds since the zone opened. It means nothing unless the zone's view says `has_clock`.
    pub fn zone_time(&self, now: Time) -> f64 {
        self.zone_clock.time(now)
    }

    /// Replaces the queue, for a leader whose game keeps its own. Returns whether this is the leader.
    pub fn set_queue(&mut self, now: Time, ids: &[String]) -> bool {
        let Some(zone) = self.zone.as_mut().filter(|zone| zone.view.is_leader()) else { return false };
        if zone.queue.replace(now, ids) {
            zone.next_state_at = now;
            self.report_zone(now, ZoneChange::State);
        }
        true
    }

    pub(super) fn clock_ping_interval_s(&self, last_ping: Time) -> f64 {
        match &self.zone {
            Some(zone) if last_ping < zone.seated_at + QUICK_PING_PERIOD_S => QUICK_PING_INTERVAL_S,
            Some(_) => ZONE_PING_INTERVAL_S,
            None => f64::INFINITY,
        }
    }

    pub(super) fn follow_leader(&mut self, now: Time, state: ZoneState) {
        let Some(zone) = self.zone.as_mut().filter(|zone| !zone.view.is_leader()) else { return };
        zone.last_state = None;
        let has_new_queue = zone.queue.replace(now, &state.queue);
        let had_clock = self.zone_clock.is_set();
        self.adjust_clock(now, |clock, server| clock.handle_state(now, &state, server));
        self.prune_bots(now, state.bot_list);
        if has_new_queue || had_clock != self.zone_clock.is_set() {
            self.report_zone(now, ZoneChange::State);
        }
    }

    /// Changes the clock, and keeps the pilots where they are if it jumps.
    pub(super) fn adjust_clock(&mut self, now: Time, adjust: impl FnOnce(&mut ZoneClock, &ServerClock)) {
        let before = self.zone_clock.time(now);
        adjust(&mut self.zone_clock, &self.server_clock);
        let jump = self.zone_clock.time(now) - before;
        if jump.abs() > 1e-6 {
            self.tracks.shift(jump);
        }
    }

    /// Takes up the clock and the queue if this is the leader, and returns whether either changed.
    pub(super) fn begin_leading(&mut self, now: Time) -> bool {
        let Some(zone) = self.zone.as_mut().filter(|zone| zone.view.is_leader()) else { return false };
        zone.next_state_at = now;
        let lacked_clock = !self.zone_clock.is_set();
        if lacked_clock {
            let last_state = zone.last_state.take().unwrap_or_default();
            let clock = last_state.clock + (now - zone.seated_at);
            zone.queue.replace(now, &last_state.queue);
            self.adjust_clock(now, |zone_clock, _| zone_clock.start_at(now, clock));
        }
        self.apply_queue_rules(now) || lacked_clock
    }

    pub(super) fn review_queue(&mut self, now: Time) {
        if self.apply_queue_rules(now) {
            self.report_zone(now, ZoneChange::State);
        }
    }

    fn apply_queue_rules(&mut self, now: Time) -> bool {
        let Some(zone) = self.zone.as_mut().filter(|zone| zone.leads()) else { return false };
        let changed = self.zone_settings.auto_queue && zone.queue.review(now, |id| zone.view.is_away(id));
        if changed {
            zone.next_state_at = now;
        }
        changed
    }

    pub(super) fn lead_deadline(&self) -> Option<Time> {
        let zone = self.zone.as_ref().filter(|zone| zone.leads())?;
        earliest([
            Some(zone.next_state_at),
            zone.queue.next_deadline().filter(|_| self.zone_settings.auto_queue),
        ])
    }

    pub(super) fn tend_lead(&mut self, now: Time) {
        if self.lead_deadline().is_none_or(|deadline| now < deadline) {
            return;
        }
        self.prune_bots(now, None);
        self.review_queue(now);
        let Some(zone) = &mut self.zone else { return };
        zone.next_state_at = now + STATE_INTERVAL_S;
        let microseconds = |seconds: f64| (seconds * 1e6).round() / 1e6;
        let bots = || BotList { ids: self.tracks.bots().map(|bot| bot.id.clone()).collect() };
        let state = ZoneState {
            clock: microseconds(self.zone_clock.time(now)),
            queue: zone.queue.ids().to_vec(),
            clock_server_time: self.zone_clock.timestamp(now, &self.server_clock).map(microseconds),
            bot_list: zone.knows_bots.then(bots),
        };
        self.say(now, Msg::ZoneState(state));
    }
}

impl Zone {
    /// A leader without a connection changes nothing: by now somebody else may lead.
    fn leads(&self) -> bool {
        self.view.is_leader() && !self.view.is_reconnecting
    }
}
