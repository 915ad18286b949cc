//! The zone that a game is in: its roster and leader, and the clock and queue that the leader keeps.

use std::collections::VecDeque;

use deltaplan_link::roster::{MAX_ID_LEN, Member, ZoneAccess, ZoneChange, ZoneView, pilot_id};
use deltaplan_link::time::{Time, earliest, rounded};
use deltaplan_protocol::v1::{BotList, HostRank, Peer, ZoneJoined, ZoneSnapshot, ZoneState};
use deltaplan_protocol::{Envelope, Feature, MAX_MEMBERS, Message, Object, PilotState, cut};
use tracing::debug;

use super::clock::ZoneClock;
use super::output::Output;
use super::queue::Queue;
use super::roster;
use crate::link::{ServerTime, Welcome};
use crate::settings::ZoneSettings;

const STATE_INTERVAL_S: f64 = 1.0;
/// States wait this long for the zone's clock. Then they are sent anyway, in case the leader never sends one.
const CLOCK_TIMEOUT_S: f64 = 2.0;
/// If the host closes the connection this soon after its last message, it has left. It can't have timed us out.
const IN_TOUCH_S: f64 = 3.0;

pub(crate) struct CurrentZone {
    view: ZoneView,
    clock: ZoneClock,
    queue: Queue,
    settings: ZoneSettings,
    /// The rank in the last snapshot. It changes when the zone moves to another host.
    rank: Option<HostRank>,
    entered_at: Time,
    /// When the zone last showed that the link works.
    heard_at: Time,
    /// The server's copy of the clock and the queue, and when it came. It is used only until a leader is heard.
    server_record: Option<(ZoneState, Time)>,
    /// When the next `zoneState` is due, if this game leads.
    next_state_at: Time,
    outputs: VecDeque<Output>,
}

impl CurrentZone {
    /// `is_hosting` says that the server is this game's own relay.
    pub(super) fn enter(
        now: Time,
        joined: &ZoneJoined,
        parameters: Object,
        access: ZoneAccess,
        welcome: &Welcome,
        is_hosting: bool,
        settings: &ZoneSettings,
    ) -> Self {
        let mut view = ZoneView {
            code: joined.code.clone(),
            parameters: parameters.into(),
            members: roster::bounded(joined.peers.iter().map(present)),
            leader_id: joined.leader_id.clone(),
            access,
            ..ZoneView::default()
        };
        describe_link(&mut view, welcome, is_hosting);
        let mut queue = Queue::default();
        view.members.iter().for_each(|member| queue.add_earlier_pilot(&member.peer.id));
        queue.add_newcomer(&view.my_id);
        let mut zone = Self {
            view,
            clock: ZoneClock::new(now),
            queue,
            settings: settings.clone(),
            rank: None,
            entered_at: now,
            heard_at: now,
            server_record: Some((joined.last_state.clone().unwrap_or_default(), now)),
            next_state_at: now,
            outputs: [Output::Seated { resumed: false }].into(),
        };
        zone.begin_leading(now);
        zone.admit(&zone.view.my_id.clone());
        zone.apply_queue_rules(now);
        zone.report(ZoneChange::Entered);
        zone
    }

    /// A new link has entered the zone, with our old seat or as a newcomer.
    pub(super) fn reenter(&mut self, now: Time, joined: &ZoneJoined, welcome: &Welcome, is_hosting: bool) {
        let view = &mut self.view;
        let me = joined.peers.iter().find(|peer| peer.id == welcome.my_id);
        if let Some(me) = me.filter(|me| view.member(&view.my_id).is_none_or(|old| old.peer != **me)) {
            // We have a new seat. The game isn't told that its own pilot has left or joined.
            view.members.retain(|member| member.peer.id != view.my_id);
            self.queue.forget(&view.my_id);
            view.members.extend(roster::bounded([present(me)]));
            self.queue.add_newcomer(&me.id);
        }
        let was_leader = view.is_leader();
        let known = |peer: &Peer| view.members.iter().find(|known| known.peer == *peer).cloned();
        let members: Vec<_> =
            joined.peers.iter().map(|peer| known(peer).unwrap_or_else(|| present(peer))).collect();
        describe_link(view, welcome, is_hosting);
        if was_leader != view.is_leader() {
            // Our id has changed, so the leader's id may name another pilot now. Clearing it makes
            // `update_leader` report the change.
            view.leader_id.clear();
        }
        self.heard_at = now;
        self.next_state_at = now;
        self.server_record = Some((joined.last_state.clone().unwrap_or_default(), now));
        self.clock.forget_source(now);
        self.outputs.push_back(Output::Seated { resumed: welcome.resumed });
        self.update_roster(now, members);
        self.update_leader(now, &joined.leader_id);
        self.report(ZoneChange::Connection);
    }

    pub fn view(&self) -> &ZoneView {
        &self.view
    }

    pub fn clock(&self) -> &ZoneClock {
        &self.clock
    }

    /// The zone's time as well as it is known. A pilot who has heard no leader yet has only the server's record.
    pub fn best_time(&self, now: Time) -> f64 {
        match &self.server_record {
            Some((record, since)) if !self.clock.is_set() => record.clock + (now - since),
            _ => self.clock.time(now),
        }
    }

    pub fn heard_at(&self) -> Time {
        self.heard_at
    }

    /// From when this game may send pilots' states. `None` without a connection, and while it is hidden.
    pub fn open_to_states_at(&self) -> Option<Time> {
        let wait_s = if self.clock.is_set() { 0.0 } else { CLOCK_TIMEOUT_S };
        (!self.view.is_reconnecting && !self.view.is_hidden).then_some(self.entered_at + wait_s)
    }

    pub fn configure(&mut self, now: Time, settings: &ZoneSettings) {
        self.settings.clone_from(settings);
        self.review_queue(now);
    }

    pub fn set_hidden(&mut self, is_hidden: bool) {
        if std::mem::replace(&mut self.view.is_hidden, is_hidden) != is_hidden {
            self.report(ZoneChange::Visibility);
        }
    }

    pub fn set_access(&mut self, access: ZoneAccess) {
        if self.view.access != access {
            self.view.access = access;
            self.report(ZoneChange::Invitation);
        }
    }

    /// Returns whether this is the leader.
    pub fn set_queue(&mut self, now: Time, ids: &[String]) -> bool {
        if self.view.is_leader() && self.queue.replace(now, ids) {
            self.apply_queue_rules(now);
            self.next_state_at = now;
            self.report(ZoneChange::State);
        }
        self.view.is_leader()
    }

    /// `is_by_server` says that the server's end is known to have closed the connection.
    pub fn handle_link_lost(&mut self, now: Time, is_by_server: bool) {
        let view = &self.view;
        if is_by_server
            && !view.is_reconnecting
            && view.host_id != view.my_id
            && now < self.heard_at + IN_TOUCH_S
        {
            self.note_departure(&view.host_id.clone());
        }
        self.view.is_reconnecting = true;
        self.view.is_hosting = false;
    }

    /// Takes any message but a pilot's state.
    pub fn handle_message(&mut self, now: Time, envelope: &Envelope, server: ServerTime) {
        if self.view.is_reconnecting {
            return;
        }
        self.heard_at = now;
        let others =
            |id: &str| self.view.members.iter().filter(|it| it.peer.id != id).cloned().collect::<Vec<_>>();
        match &envelope.message {
            message if !message.may_come_from(&envelope.from_id, &self.view.leader_id) => {}
            Message::PeerJoined(joined) => {
                let newcomer = present(&joined.peer.clone().unwrap_or_default());
                self.update_roster(now, [others(&newcomer.peer.id), vec![newcomer]].concat());
            }
            Message::PeerLeft(left) => self.update_roster(now, others(&left.id)),
            Message::LeaderChanged(changed) => self.update_leader(now, &changed.leader_id),
            Message::ZoneSnapshot(snapshot) => self.handle_snapshot(now, snapshot.clone()),
            Message::ZoneState(_) if envelope.is_bare_zone_state() => {}
            Message::ZoneState(state) if !self.view.is_leader() => self.follow_leader(now, state, server),
            Message::Pong(_) => self.adjust_clock(now, |clock| clock.handle_server_time(now, server)),
            _ => {}
        }
    }

    /// Returns whether the message is a state that should be shown.
    pub fn handle_pilot_state(&mut self, now: Time, envelope: &Envelope) -> bool {
        let (Envelope { from_id, message, .. }, view) = (envelope, &self.view);
        let (Message::PilotState(state), false) = (message, view.is_reconnecting) else { return false };
        self.heard_at = now;
        let id = pilot_id(state, from_id);
        let is_from_another = *from_id != view.my_id && view.member(from_id).is_some();
        let is_impostor = state.is_bot && view.member(id).is_some();
        // Old relays pass on anybody's bots.
        let is_shown = is_from_another && !is_impostor && message.may_come_from(from_id, &view.leader_id);
        if is_shown {
            self.observe(now, id, state);
        }
        is_shown
    }

    /// Tells the queue what a pilot or a bot is doing.
    pub fn observe(&mut self, now: Time, id: &str, state: &PilotState) {
        if self.queue.observe(id, state, self.settings.launch_point) {
            self.review_queue(now);
        }
    }

    pub fn forget_bot(&mut self, id: &str) {
        if self.view.member(id).is_none() {
            self.queue.forget(id);
        }
    }

    /// `misses_anyone` says that this game still looks for a pilot or a host that it has lost.
    pub fn review_isolation(&mut self, misses_anyone: bool) {
        let view = &mut self.view;
        let is_isolated = view.is_hosting
            && view.members.iter().all(|member| member.is_disconnected || member.peer.id == view.my_id)
            && (view.members.len() > 1 || misses_anyone);
        if !view.is_reconnecting && std::mem::replace(&mut view.is_isolated, is_isolated) != is_isolated {
            self.report(ZoneChange::Isolation);
        }
    }

    /// When [`send_state`](Self::send_state) is due.
    pub fn next_deadline(&self) -> Option<Time> {
        let queue = self.queue.next_deadline().filter(|_| self.settings.auto_queue);
        earliest([Some(self.next_state_at), queue]).filter(|_| self.is_leading())
    }

    pub fn send_state_soon(&mut self, now: Time) {
        self.next_state_at = now;
    }

    /// `bots` are the ids of all bots, if the addon knows them.
    pub fn send_state(&mut self, now: Time, server: ServerTime, bots: Option<Vec<String>>) {
        self.review_queue(now);
        self.next_state_at = now + STATE_INTERVAL_S;
        let state = ZoneState { bot_list: bots.map(|ids| BotList { ids }), ..ZoneState::default() };
        let state = self.complete(now, server, &state);
        self.outputs.push_back(Output::Send(Box::new(Message::ZoneState(state).into())));
    }

    /// Fills in our clock and our queue where `state` omits them.
    pub fn complete(&mut self, now: Time, server: ServerTime, state: &ZoneState) -> ZoneState {
        let mut state = state.clone();
        if state.clock == 0.0 {
            state.clock = rounded(self.clock.time(now), 1e6);
            state.clock_server_time = self.clock.timestamp(now, server).map(|time| rounded(time, 1e6));
        }
        if state.queue.is_empty() {
            state.queue = self.queue.ids().to_vec();
        }
        state
    }

    /// Gives the game the current view.
    pub fn report(&mut self, change: ZoneChange) {
        if !matches!(change, ZoneChange::State | ZoneChange::Connection) {
            debug!(?change, zone = self.view.code, leader = self.view.leader_id, "the zone has changed");
        }
        self.view.queue = self.queue.ids().to_vec();
        self.view.has_clock = self.clock.is_set();
        self.outputs.push_back(Output::Changed(change, Box::new(self.view.clone())));
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    fn handle_snapshot(&mut self, now: Time, mut snapshot: ZoneSnapshot) {
        snapshot.seats.truncate(MAX_MEMBERS);
        self.view.host_id = cut(&snapshot.host_id, MAX_ID_LEN).to_owned();
        let members = snapshot.seats.iter().filter_map(|seat| {
            let peer = seat.peer.clone()?;
            let is_hidden = seat.is_hidden && peer.id != self.view.my_id;
            Some(Member::new(peer, seat.away, is_hidden))
        });
        let members: Vec<_> = members.collect();
        self.view
            .departed_ids
            .retain(|id| !members.iter().any(|it| it.peer.id == *id && !it.is_disconnected));
        self.note_departure(&snapshot.addon_leaver_id);
        self.update_roster(now, members);
        self.update_leader(now, &snapshot.leader_id);
        // The server keeps no seat for us, and has only said who is there.
        if snapshot.zone_key.is_empty() {
            return;
        }
        let rank = snapshot.rank.unwrap_or_default();
        if self.rank.replace(rank).is_some_and(|old| old != rank) {
            self.report(ZoneChange::Host(snapshot.host_id.clone()));
        }
        self.outputs.push_back(Output::Snapshot(Box::new(snapshot)));
    }

    fn note_departure(&mut self, id: &str) {
        let view = &mut self.view;
        if view.member(id).is_some() && !view.departed_ids.iter().any(|known| known == id) {
            view.departed_ids.push(id.to_owned());
            view.departed_ids.drain(..view.departed_ids.len().saturating_sub(MAX_MEMBERS));
        }
    }

    /// Makes `members` the roster, and tells the game each difference.
    fn update_roster(&mut self, now: Time, members: Vec<Member>) {
        let members = roster::bounded(members);
        while let Some(change) = roster::step_towards(&mut self.view.members, &members, &self.view.my_id) {
            match &change {
                ZoneChange::PeerLeft(id) if *id == self.view.my_id => {}
                ZoneChange::PeerLeft(id) => self.queue.forget(id),
                ZoneChange::PeerJoined(id) => {
                    self.queue.add_newcomer(id);
                    self.admit(id);
                    self.send_state_soon(now);
                }
                _ => self.send_state_soon(now),
            }
            self.report(change);
        }
        self.review_queue(now);
    }

    fn update_leader(&mut self, now: Time, leader_id: &str) {
        if self.view.leader_id == leader_id {
            return;
        }
        self.view.leader_id = cut(leader_id, MAX_ID_LEN).to_owned();
        self.clock.forget_source(now);
        let has_new_state = self.begin_leading(now);
        self.report(ZoneChange::Leader);
        if has_new_state {
            self.report(ZoneChange::State);
        }
    }

    fn follow_leader(&mut self, now: Time, state: &ZoneState, server: ServerTime) {
        self.server_record = None;
        let (has_new_queue, had_clock) = (self.queue.replace(now, &state.queue), self.clock.is_set());
        self.adjust_clock(now, |clock| clock.handle_state(now, state, server));
        self.outputs.push_back(Output::LeaderReported {
            bots: state.bot_list.clone().map(|list| list.ids),
            clock: state.clock,
        });
        if has_new_queue || had_clock != self.clock.is_set() {
            self.report(ZoneChange::State);
        }
    }

    /// Takes up the clock and the queue if this is the leader, and returns whether either changed.
    fn begin_leading(&mut self, now: Time) -> bool {
        if !self.view.is_leader() {
            return false;
        }
        self.next_state_at = now;
        let lacked_clock = !self.clock.is_set();
        if lacked_clock {
            let (record, since) =
                self.server_record.take().unwrap_or((ZoneState::default(), self.entered_at));
            self.queue.replace(now, &record.queue);
            self.adjust_clock(now, |clock| clock.start_at(now, record.clock + (now - since)));
        }
        self.apply_queue_rules(now) || lacked_clock
    }

    fn adjust_clock(&mut self, now: Time, adjust: impl FnOnce(&mut ZoneClock)) {
        let before = self.clock.time(now);
        adjust(&mut self.clock);
        let jump = self.clock.time(now) - before;
        if jump.abs() > 1e-6 {
            // It goes first, because the outputs that wait will be handled on the new clock.
            self.outputs.push_front(Output::ClockJumped(jump));
        }
    }

    fn admit(&mut self, id: &str) {
        if self.settings.queue_follows_roster && !self.settings.auto_queue && self.view.is_leader() {
            self.queue.admit(id);
        }
    }

    fn review_queue(&mut self, now: Time) {
        if self.apply_queue_rules(now) {
            self.report(ZoneChange::State);
        }
    }

    /// Returns whether the queue changed.
    fn apply_queue_rules(&mut self, now: Time) -> bool {
        let (is_leading, is_away) = (self.is_leading(), |id: &str| self.view.is_away(id));
        let has_changed = match self.settings {
            ZoneSettings { auto_queue: true, .. } if is_leading => self.queue.review(now, is_away),
            _ if is_leading && self.settings.queue_follows_roster => self.queue.review_roster(now, is_away),
            _ => false,
        };
        if has_changed {
            self.next_state_at = now;
        }
        has_changed
    }

    /// A leader without a connection changes nothing: by now somebody else may lead.
    fn is_leading(&self) -> bool {
        self.view.is_leader() && !self.view.is_reconnecting
    }
}

/// Sets what the view says about the link that has just got the seat.
fn describe_link(view: &mut ZoneView, welcome: &Welcome, is_hosting: bool) {
    view.my_id.clone_from(&welcome.my_id);
    view.is_reconnecting = false;
    view.is_hosting = is_hosting;
    view.is_player_hosted = welcome.server.as_ref().is_some_and(|server| server.is_embedded);
    // The workers of a server without streams speak another version of the match protocol.
    view.has_workers = welcome.features.has(Feature::Workers) && welcome.features.has(Feature::Streams);
}

fn present(peer: &Peer) -> Member {
    Member::present(peer.clone())
}
