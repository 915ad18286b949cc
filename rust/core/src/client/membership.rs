//! Being in a zone: asking for one, its roster and leader, and leaving.

use std::sync::Arc;

use deltaplan_protocol::v1::{JoinZone, LeaveZone, Peer, ZoneJoined, ZoneState};
use deltaplan_protocol::{MAX_MEMBERS, Msg, NAME_MAX_LEN, Object, Text, cut};
use serde_json::Value;

use super::recovery::Recovery;
use super::simulator::Parcel;
use super::{Client, Event};
use crate::Time;
use crate::backlog::Class;
use crate::pilots::MAX_ID_LEN;
use crate::zone::{Member, Queue, ZoneChange, ZoneClock, ZoneSettings, ZoneView};

/// No server has this many pilots in a zone.
const MAX_ROSTER: usize = 4 * MAX_MEMBERS;

/// The zone that a game wants to be in.
#[derive(Clone, Debug, PartialEq)]
pub enum Wish {
    /// An encoded `createZone`.
    Create(Text),
    /// A code.
    Join(String),
}

pub(super) struct Zone {
    pub view: ZoneView,
    pub queue: Queue,
    pub recovery: Recovery,
    pub entered_at: Time,
    /// When the current link entered the zone.
    pub seated_at: Time,
    /// When the zone last showed that the link works.
    pub heard_at: Time,
    /// The server's record of clock and queue, until a leader has been heard.
    pub last_state: Option<ZoneState>,
    /// While leading.
    pub next_state_at: Time,
    /// The game's bots are flown through the addon, which therefore knows them all.
    pub knows_bots: bool,
}

impl Client {
    pub fn configure_zone(&mut self, now: Time, settings: ZoneSettings) {
        self.zone_settings = settings;
        self.review_queue(now);
    }

    /// Asks for a zone, as soon as the client is online. Any other is left without a word to the game.
    pub fn enter_zone(&mut self, now: Time, wish: Wish) {
        self.give_up_seat(now, None);
        self.inbox.forget_zone_changes();
        self.wish = Some(wish);
        if self.online_link().is_some() {
            self.send_wish(now, true);
        }
    }

    /// Also calls off a wish. The connection stays, and `Left` replaces every unread zone change.
    pub fn leave_zone(&mut self, now: Time) {
        self.inbox.forget_zone_changes();
        self.give_up_seat(now, None);
    }

    pub(super) fn give_up_seat(&mut self, now: Time, failure: Option<(&str, &str)>) {
        let was_pending = self.request.cancel();
        // A hello that is under way may claim the seat, so this goes out behind it.
        if (was_pending || self.zone.is_some()) && self.has_said_hello() {
            self.say(now, Msg::LeaveZone(LeaveZone {}));
        }
        self.drop_zone(now, failure);
    }

    /// The zone or the wish for one ends, with the code and text of a failure or without.
    pub(super) fn drop_zone(&mut self, now: Time, failure: Option<(&str, &str)>) {
        let was_wanted = self.wish.take().is_some() || self.zone.is_some();
        if self.zone.take().is_some() {
            self.tracks.remove(|_| true);
            self.sender.local.clear();
            self.sender.bots.clear();
            self.stop_recovering(now);
        }
        let failed =
            |(code, text): (&str, &str)| ZoneChange::Failed { code: code.to_owned(), text: text.to_owned() };
        let change = failure.filter(|_| was_wanted).map_or(ZoneChange::Left, failed);
        self.emit(now, Event::Zone(change, Box::default()));
    }

    /// The client has just been welcomed.
    pub(super) fn ask_for_zone(&mut self, now: Time, resumed: bool) {
        self.request.cancel();
        // A seat that was resumed and left in one breath still gets its `zoneJoined`.
        let Some(zone) = &self.zone else { return self.send_wish(now, resumed) };
        self.request.begin();
        if !resumed {
            self.say(now, Msg::JoinZone(JoinZone { code: zone.view.code.clone() }));
        }
    }

    /// `may_be_preceded` says that answers to earlier messages may be on their way.
    fn send_wish(&mut self, now: Time, may_be_preceded: bool) {
        let Some(wish) = self.wish.clone() else { return };
        if may_be_preceded {
            let marker = self.request.begin_behind_marker(now);
            self.say(now, Msg::Ping(marker));
        } else {
            self.request.begin();
        }
        match wish {
            Wish::Create(text) => self.carry(now, Parcel::Outgoing(text, Class::Control)),
            Wish::Join(code) => self.say(now, Msg::JoinZone(JoinZone { code })),
        }
    }

    /// The answer has gone by unrecognised, and may have seated us.
    pub(super) fn repeat_wish(&mut self, now: Time) {
        self.say(now, Msg::LeaveZone(LeaveZone {}));
        self.send_wish(now, true);
    }

    pub(super) fn handle_refusal(&mut self, now: Time, code: &str, text: &str) {
        if self.request.take_answer() {
            self.drop_zone(now, Some((code, text)));
        }
    }

    /// `parameters` is the body's `zone` with all its keys, which the generated type would lose.
    pub(super) fn handle_zone_message(
        &mut self,
        now: Time,
        msg: Msg,
        sender: &str,
        parameters: Option<Value>,
    ) {
        if let Msg::ZoneJoined(joined) = msg {
            if self.request.take_answer() {
                let parameters =
                    if let Some(Value::Object(object)) = parameters { object } else { Object::new() };
                self.handle_joined(now, joined, parameters);
            }
            return;
        }
        let Some(zone) = self.zone.as_mut().filter(|zone| !zone.view.is_reconnecting) else { return };
        zone.heard_at = now;
        match msg {
            Msg::PeerJoined(joined) => {
                let newcomer = Member { peer: joined.peer.unwrap_or_default(), away: false };
                let others = zone.view.members.iter().filter(|member| member.peer.id != newcomer.peer.id);
                let members = others.cloned().chain([newcomer.clone()]).collect();
                self.update_roster(now, members);
            }
            Msg::PeerLeft(left) => {
                let members = zone.view.members.iter().filter(|member| member.peer.id != left.id);
                let members = members.cloned().collect();
                self.update_roster(now, members);
            }
            Msg::LeaderChanged(changed) => self.update_leader(now, &changed.leader_id),
            Msg::ZoneSnapshot(snapshot) => self.handle_snapshot(now, snapshot),
            Msg::ZoneState(state) if sender == zone.view.leader_id => self.follow_leader(now, state),
            Msg::Pong(_) => self.adjust_clock(now, |clock, server| clock.handle_server_time(now, server)),
            _ => {}
        }
    }

    fn handle_joined(&mut self, now: Time, joined: ZoneJoined, parameters: Object) {
        let Some(welcome) = self.connection().and_then(|connection| connection.welcome.clone()) else {
            return;
        };
        let ZoneJoined { code, peers, leader_id, last_state, .. } = joined;
        let Some(zone) = &mut self.zone else {
            let members = peers.into_iter().take(MAX_ROSTER).map(|peer| tidy(Member { peer, away: false }));
            let (parameters, members) = (Arc::new(parameters), members.collect());
            let view = ZoneView {
                code,
                parameters,
                my_id: welcome.your_id,
                members,
                leader_id,
                ..Default::default()
            };
            return self.enter(now, view, last_state);
        };
        if !welcome.resumed && !is_same_zone(&zone.view.parameters, &parameters) {
            return self.give_up_seat(
                now,
                Some(("ZONE_NOT_FOUND", "the zone has closed, and another has its code")),
            );
        }
        let view = &mut zone.view;
        let me = peers.iter().find(|peer| peer.id == welcome.your_id);
        if let Some(me) = me.filter(|me| view.member(&view.my_id).is_none_or(|old| old.peer != **me)) {
            // We are back as a stranger. Nobody is told that they have left or joined themselves.
            view.members.retain(|member| member.peer.id != view.my_id);
            zone.queue.forget(&view.my_id);
            view.members.push(tidy(Member { peer: me.clone(), away: false }));
            zone.queue.admit(&me.id);
        }
        let led = view.is_leader();
        let is_away = |peer: &Peer| view.members.iter().any(|known| known.peer == *peer && known.away);
        let members = peers.into_iter().map(|peer| Member { away: is_away(&peer), peer }).collect();
        (view.my_id, view.is_reconnecting) = (welcome.your_id, false);
        if led != view.is_leader() {
            // The leader's id is the same as before, but it now means another pilot.
            view.leader_id.clear();
        }
        (zone.seated_at, zone.heard_at, zone.next_state_at) = (now, now, now);
        zone.last_state = last_state.filter(|_| !self.zone_clock.is_set());
        self.zone_clock.forget_source(now);
        self.tracks.forgive_silence(self.zone_clock.time(now));
        self.sender.send_in_full();
        self.take_seat(now, welcome.resumed);
        self.update_roster(now, members);
        self.update_leader(now, &leader_id);
        self.report_zone(now, ZoneChange::Connection);
    }

    fn enter(&mut self, now: Time, view: ZoneView, last_state: Option<ZoneState>) {
        let mut queue = Queue::default();
        view.members.iter().for_each(|member| queue.acknowledge(&member.peer.id));
        queue.admit(&view.my_id);
        self.wish = None;
        self.zone_clock = ZoneClock::new(now);
        self.zone = Some(Zone {
            view,
            queue,
            recovery: Recovery::new(&mut self.rng),
            entered_at: now,
            seated_at: now,
            heard_at: now,
            last_state,
            next_state_at: now,
            knows_bots: false,
        });
        self.take_seat(now, false);
        self.begin_leading(now);
        self.report_zone(now, ZoneChange::Entered);
    }

    /// Makes `members` the roster, and tells the game each difference.
    pub(super) fn update_roster(&mut self, now: Time, members: Vec<Member>) {
        let members: Vec<Member> = members.into_iter().take(MAX_ROSTER).map(tidy).collect();
        while let Some(change) = self.zone.as_mut().and_then(|zone| zone.step_towards(&members)) {
            self.update_tracks(now, &change);
            self.report_zone(now, change);
        }
        self.review_queue(now);
    }

    pub(super) fn update_leader(&mut self, now: Time, leader_id: &str) {
        let Some(zone) = self.zone.as_mut().filter(|zone| zone.view.leader_id != leader_id) else { return };
        zone.view.leader_id = cut(leader_id, MAX_ID_LEN).to_owned();
        zone.knows_bots = false;
        self.sender.bots.clear();
        self.zone_clock.forget_source(now);
        let has_new_state = self.begin_leading(now);
        self.report_zone(now, ZoneChange::Leader);
        if has_new_state {
            self.report_zone(now, ZoneChange::State);
        }
    }

    pub(super) fn report_zone(&mut self, now: Time, change: ZoneChange) {
        let view = self.zone.as_ref().map(|zone| ZoneView {
            queue: zone.queue.ids().to_vec(),
            has_clock: self.zone_clock.is_set(),
            ..zone.view.clone()
        });
        if let Some(view) = view {
            self.emit(now, Event::Zone(change, Box::new(view)));
        }
    }
}

impl Zone {
    /// Removes one difference between the roster and `wanted`, so that each has a view of its own.
    fn step_towards(&mut self, wanted: &[Member]) -> Option<ZoneChange> {
        let ZoneView { members, my_id, .. } = &mut self.view;
        let wanted_as = |known: &Member| wanted.iter().find(|member| member.peer == known.peer);
        let is_me = |known: &Member, members: &[Member]| {
            known.peer.id == *my_id && members.iter().filter(|other| other.peer.id == *my_id).count() == 1
        };
        if let Some(index) =
            members.iter().position(|known| wanted_as(known).is_none() && !is_me(known, members))
        {
            let id = members.remove(index).peer.id;
            if id != *my_id {
                self.queue.forget(&id);
            }
            return Some(ZoneChange::PeerLeft(id));
        }
        members.sort_by_key(|member| member.peer.join_order);
        if let Some(new) = wanted.iter().find(|new| members.iter().all(|known| known.peer.id != new.peer.id))
        {
            let index = members.partition_point(|known| known.peer.join_order <= new.peer.join_order);
            members.insert(index, Member { away: false, ..new.clone() });
            self.queue.admit(&new.peer.id);
            self.next_state_at = f64::NEG_INFINITY;
            return Some(ZoneChange::PeerJoined(new.peer.id.clone()));
        }
        let known =
            members.iter_mut().find(|known| wanted_as(known).is_some_and(|new| new.away != known.away))?;
        known.away = !known.away;
        let id = known.peer.id.clone();
        self.next_state_at = f64::NEG_INFINITY;
        Some(if known.away { ZoneChange::PeerAway(id) } else { ZoneChange::PeerReturned(id) })
    }
}

fn tidy(mut member: Member) -> Member {
    member.peer.id = cut(&member.peer.id, MAX_ID_LEN).to_owned();
    member.peer.name = cut(&member.peer.name, NAME_MAX_LEN).to_owned();
    member
}

/// Old servers drop the keys that they don't know and round floats, so only these are compared.
fn is_same_zone(known: &Object, found: &Object) -> bool {
    ["seed", "locationId", "siteId", "worldKey", "worldHash"]
        .iter()
        .all(|key| known.get(*key) == found.get(*key))
}
