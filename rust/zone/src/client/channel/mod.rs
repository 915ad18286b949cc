//! A game's end of the channel: its streams, with the events, properties and kicks that the zone itself offers. It knows
//! no sockets, and outlasts any connection or server.

mod properties;
mod request;
mod zone_table;

use std::collections::VecDeque;

use deltaplan_link::roster::{ZoneChange, ZoneView};
use deltaplan_link::streams::{Flow, Input, Receiver, Sender, StreamId, event_weight, source_of};
use deltaplan_link::{Bucket, Endpoint, Recipient, Refusal, Time, check_name, earliest};
use deltaplan_protocol::paths::DirectEvent;
use deltaplan_protocol::rates::{ConnectionRates, EVENTS, LAN};
use deltaplan_protocol::v1::{
    AddonChannel, AddonEvent, AddonEvents, AddonKick, AddonPosition, AddonProperty, AddonResumption,
    AddonTable,
};
use deltaplan_protocol::{MAX_MEMBERS, Message, cut, value};

use crate::channel::{EVENT_STREAM, MAX_REASON_LEN, weight};
use crate::client::notice::{Notice, Owner, TableUpdate};
use crate::table::entry_weight;
use properties::Properties;
pub use request::Request;

/// What a game sends within this time of the last message shares the next one.
const HOLD_S: f64 = 0.005;
/// An acknowledgement waits this long for a message to ride on.
const ACKNOWLEDGE_S: f64 = 0.05;
/// The weight that goes out before a game leaves. More could overflow the outbox, and `leaveZone` with it.
const MAX_FLUSH_BYTES: usize = 1 << 20;
/// How often a client looks whether its game has read enough of a paused stream.
const PAUSE_REVIEW_S: f64 = 0.02;

/// The current connection, from when it has the seat.
#[derive(Default)]
struct Connection {
    flow: Flow<()>,
    owes_resumption: bool,
    /// Those of the last server, which a new host may lack. They follow the resumption.
    orphans: Vec<AddonEvents>,
    /// How many of the kicks have gone out on it.
    kicks_sent: usize,
    /// When the oldest unacknowledged message came.
    read_at: Time,
    /// The streams that the server has been asked to pause, and when that was last reviewed.
    paused: u32,
    reviewed_at: Time,
}

/// It serves one stay in one zone. An argument named `zone` is the current view.
#[derive(Default)]
pub(crate) struct Channel {
    stream_secret: String,
    source: u64,
    /// The server that we are or last were seated at has the feature.
    is_supported: bool,
    link: Option<Connection>,
    sender: Sender,
    receiver: Receiver,
    properties: Properties,
    /// They are repeated on each connection, until the pilot has left or another leads.
    kicks: Vec<AddonKick>,
    /// What has come ahead of a `zoneJoined`.
    introduction: (Vec<AddonTable>, Vec<AddonPosition>),
    /// Those of the last snapshot.
    orphans: Vec<AddonEvents>,
    budget: Bucket,
    /// When the last message went, for which the next may wait.
    sent_at: Time,
    notices: VecDeque<Notice>,
}

impl Channel {
    pub fn new(stream_secret: String) -> Self {
        Self {
            source: source_of(&stream_secret),
            stream_secret,
            sent_at: f64::NEG_INFINITY,
            ..Self::default()
        }
    }

    /// Gives the table that the request has changed. A refused request changes nothing.
    pub fn request(
        &mut self,
        now: Time,
        zone: &ZoneView,
        request: Request,
    ) -> Result<Option<TableUpdate>, Refusal> {
        let is_leader_only = matches!(request, Request::SetForZone(_) | Request::Kick { .. });
        if !zone.is_inside() {
            return Err(Refusal::not_in_zone());
        } else if !self.is_supported {
            return Err(Refusal::unsupported());
        } else if is_leader_only && !zone.is_leader() {
            return Err(Refusal::not_leader());
        }
        match request {
            Request::Event { name, data, to } => self.send_event(now, zone, name, data, to).map(|()| None),
            Request::SetForZone(entry) => self.set(now, Owner::Zone, entry),
            Request::SetForMe(entry) => self.set(now, Owner::Me, entry),
            Request::Kick { id, .. } if id == zone.my_id => Err(Refusal::new(
                Refusal::UNKNOWN_PILOT,
                "the leader can't kick itself: leave the zone instead",
            )),
            Request::Kick { id, reason } => {
                zone.member(&id).ok_or_else(|| Refusal::unknown_pilot(cut(&id, 20)))?;
                if self.kicks.iter().all(|kick| kick.id != id) {
                    self.kicks.push(AddonKick { id, reason: cut(&reason, MAX_REASON_LEN).to_owned() });
                }
                Ok(None)
            }
        }
    }

    /// It drops whatever it is given outside a zone, or on a server without streams.
    pub fn sender(&mut self) -> &mut Sender {
        &mut self.sender
    }

    /// The current connection has entered the zone, with our old seat if it has `resumed`. `is_embedded` says that
    /// the server runs in a game, and so may have taken the zone over. A server without streams has no `rates`.
    pub fn handle_seated(&mut self, resumed: bool, is_embedded: bool, rates: Option<ConnectionRates>) {
        let (may_have_newer_state, orphans) = (resumed && is_embedded, std::mem::take(&mut self.orphans));
        let orphans = if may_have_newer_state { orphans } else { Vec::new() };
        self.is_supported = rates.is_some();
        self.link = rates.map(|_| Connection { owes_resumption: resumed, orphans, ..Connection::default() });
        match rates {
            Some(rates) => self.sender.handle_connect(rates),
            None => self.sender.handle_disconnect(),
        }
        self.properties.rewind(resumed, may_have_newer_state);
    }

    pub fn is_supported(&self) -> bool {
        self.is_supported
    }

    pub fn handle_orphans(&mut self, orphans: &[AddonEvents]) {
        self.orphans = orphans.to_vec();
    }

    /// Call it before the game is told of the change, so that the properties are there by then.
    pub fn handle_change(&mut self, zone: &ZoneView, change: &ZoneChange) {
        self.sender.set_zone(if self.is_supported { zone.clone() } else { ZoneView::default() });
        match change {
            ZoneChange::Entered | ZoneChange::Connection
                if self.link.as_ref().is_some_and(|link| !link.owes_resumption) =>
            {
                let (tables, positions) = std::mem::take(&mut self.introduction);
                if !positions.is_empty() {
                    self.receiver.start_at(positions);
                }
                let updates = self.properties.handle_introduction(zone, &tables);
                self.notices.extend(updates.into_iter().map(Notice::Table));
                // The seat was lost, and with it whatever waited there.
                if *change == ZoneChange::Connection {
                    self.receiver.handle_loss(|id, input| self.notices.push_back(Notice::Stream(id, input)));
                }
            }
            ZoneChange::PeerLeft(id) => {
                self.sender.forget_receiver(id);
                self.properties.forget(id);
                self.retain_kicks(|kick| kick.id != *id);
            }
            ZoneChange::Leader => {
                self.properties.handle_new_leader();
                if !zone.is_leader() && self.kicks.iter().any(|kick| zone.member(&kick.id).is_some()) {
                    let text = "the lead had moved on before the server heard of a kick";
                    self.notices.push_back(Notice::Refused(Refusal::new(Refusal::NOT_LEADER, text)));
                }
                self.retain_kicks(|_| zone.is_leader());
            }
            _ => {}
        }
    }

    /// The connection is lost, or has brought a `zoneJoined` that answers an earlier request.
    pub fn forget_link(&mut self) {
        self.link = None;
        self.sender.handle_disconnect();
        self.introduction = Default::default();
    }

    /// `link_rate` is what the link to the server carries, if that is known to be little.
    pub fn handle_message(
        &mut self,
        now: Time,
        zone: &ZoneView,
        mut message: AddonChannel,
        link_rate: Option<f64>,
    ) {
        let Some(link) = &mut self.link else {
            let (tables, positions) = &mut self.introduction;
            if message.is_introduction {
                tables
                    .extend(message.tables.into_iter().take((MAX_MEMBERS + 1).saturating_sub(tables.len())));
                *positions = message.positions;
            }
            return;
        };
        if !link.flow.owes_acknowledgement() {
            link.read_at = now;
        }
        link.flow.receive(weight(&message), message.acknowledged);
        link.flow.set_link_rate(link_rate);
        let take = |id, input| self.notices.push_back(Notice::Stream(id, input));
        self.sender.handle_progress(&mut message, link.flow.window_bytes(), take);
        for update in &message.tables {
            self.notices.extend(self.properties.handle_update(zone, update).map(Notice::Table));
            let refusal = || {
                Refusal::new(Refusal::NOT_LEADER, "the lead had moved on, and a change to the zone is undone")
            };
            self.notices.extend(update.has_refused.then(refusal).map(Notice::Refused));
        }
        for run in message.events {
            self.receiver.handle_events(zone, run, |id, input| self.notices.push_back(notice_of(id, input)));
        }
        for refused in message.kicks {
            self.retain_kicks(|kick| kick.id != refused.id);
            let refusal =
                Refusal::new(Refusal::MATCH_RUNNING, "a player of a worker's match can't be kicked");
            self.notices.push_back(Notice::Refused(refusal));
        }
    }

    /// The key of one of this game's streams, if it may take direct paths.
    pub fn direct_key(&self, id: StreamId) -> Option<u64> {
        self.sender.allows_direct_paths(id).then(|| id.key(self.source))
    }

    /// How far the stream of a direct copy has been read. `None` if that pilot may not send it, or not yet.
    pub fn position(&self, from_id: &str, copy: &DirectEvent) -> Option<u64> {
        let id = StreamId::new(copy.stream_id).filter(|id| self.sender.allows_direct_paths(*id))?;
        self.receiver.position(copy.stream, id, from_id)
    }

    pub fn handle_copy(&mut self, zone: &ZoneView, from_id: String, copy: DirectEvent) {
        let DirectEvent { stream_id, stream, number, lane, data, .. } = copy;
        let events = vec![AddonEvent { number, lane, data, ..AddonEvent::default() }];
        let run = AddonEvents { from_id, stream, events, stream_id };
        self.receiver.handle_events(zone, run, |id, input| self.notices.push_back(notice_of(id, input)));
    }

    pub fn next_deadline(&self, zone: &ZoneView) -> Option<Time> {
        let link = self.link.as_ref()?;
        let review_at = (link.paused != 0).then_some(link.reviewed_at + PAUSE_REVIEW_S);
        earliest([self.sender.has_datagrams().then_some(0.0), self.message_due_at(link, zone), review_at])
    }

    /// The messages to send now. `paused` has the bits of the streams of which the game has enough to read.
    pub fn poll_messages(&mut self, now: Time, zone: &ZoneView, paused: u32) -> Vec<Message> {
        let Some(link) = &mut self.link else { return Vec::new() };
        link.reviewed_at = now;
        // A server ignores all that comes before a resumption, and that message will carry the bits.
        let must_tell = std::mem::replace(&mut link.paused, paused) != paused && !link.owes_resumption;
        let is_due =
            self.link.as_ref().and_then(|it| self.message_due_at(it, zone)).is_some_and(|at| at <= now);
        let mut messages = self.take_datagrams(zone, false);
        if is_due || must_tell {
            messages.extend(
                std::iter::from_fn(|| self.next_message(zone, u64::MAX, false)).map(Message::AddonChannel),
            );
            self.sent_at = now;
            if let Some(link) =
                self.link.as_mut().filter(|link| must_tell || link.flow.owes_acknowledgement())
            {
                let acknowledged = link.flow.acknowledge();
                messages.push(Message::AddonChannel(AddonChannel {
                    acknowledged,
                    paused_streams: paused,
                    ..AddonChannel::default()
                }));
            }
        }
        messages
    }

    /// All that there is to send, as if the window were wide open.
    pub fn flush(&mut self, zone: &ZoneView) -> Vec<Message> {
        let (mut messages, mut bytes) = (self.take_datagrams(zone, true), 0);
        while bytes < MAX_FLUSH_BYTES
            && let Some(message) = self.next_message(zone, u64::MAX, true)
        {
            bytes += weight(&message);
            messages.push(Message::AddonChannel(message));
        }
        messages
    }

    /// The stream's secret, and all that the server may not have yet, in one message of any size.
    pub fn last_message(&self, zone: &ZoneView) -> Option<(String, AddonChannel)> {
        let (tables, events) = (self.properties.unconfirmed(&zone.my_id), self.sender.untaken());
        let message = AddonChannel { tables, events, kicks: self.kicks.clone(), ..AddonChannel::default() };
        self.link.as_ref().map(|_| (self.stream_secret.clone(), message))
    }

    /// Every table, for a takeover.
    pub fn tables(&self, zone: &ZoneView) -> Vec<AddonTable> {
        self.properties.describe(&zone.my_id)
    }

    /// For a game that has missed updates.
    pub fn repeat_tables(&mut self) {
        self.notices.extend(self.properties.updates().into_iter().map(Notice::Table));
    }

    pub fn poll_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    fn send_event(
        &mut self,
        now: Time,
        zone: &ZoneView,
        name: String,
        data: Vec<u8>,
        to: Recipient,
    ) -> Result<(), Refusal> {
        let checked = check_name("an event's name", &name);
        let checked = checked.and_then(|()| value::check(&data).map_err(|error| error.to_string()));
        checked.map_err(|cause| Refusal::new(Refusal::BAD_VALUE, cause))?;
        let bytes = name.len() + data.len();
        self.sender.check(EVENT_STREAM, &to, bytes)?;
        self.spend(now, bytes + event_weight(&AddonEvent::default()))?;
        match to {
            Recipient::Pilot(id) if *id == zone.my_id => {
                let from = Endpoint::Pilot(id);
                self.notices.push_back(Notice::Stream(EVENT_STREAM, Input::Message { from, name, data }));
                Ok(())
            }
            to => self.sender.send(EVENT_STREAM, &to, name, data),
        }
    }

    fn set(&mut self, now: Time, owner: Owner, entry: AddonProperty) -> Result<Option<TableUpdate>, Refusal> {
        let Some(table) = self.properties.prepare(&owner, &entry)? else { return Ok(None) };
        // A leader whose game floods the zone can still lock it.
        self.spend(now, if entry.is_setting { 0 } else { entry_weight(&entry.key, &entry.value) })?;
        Ok(Some(self.properties.set(owner, entry, table)))
    }

    /// Events wait for no receiver. So more than the usual rate is accepted only while nobody would lose any.
    fn spend(&mut self, now: Time, bytes: usize) -> Result<(), Refusal> {
        let is_free = self.sender.rates() == LAN && !self.sender.has_slow_receiver(EVENT_STREAM);
        if !self.budget.try_spend(now, EVENTS, bytes as f64) && !is_free {
            let text = format!("a game may send {} bytes of events and properties a second", EVENTS.per_s);
            return Err(Refusal::new(Refusal::TOO_FAST, text));
        }
        Ok(())
    }

    fn retain_kicks(&mut self, is_kept: impl Fn(&AddonKick) -> bool) {
        self.kicks.retain(is_kept);
        if let Some(link) = &mut self.link {
            link.kicks_sent = 0;
        }
    }

    fn message_due_at(&self, link: &Connection, zone: &ZoneView) -> Option<Time> {
        let may_send =
            link.flow.max_backlog(false).is_some_and(|max| self.has_unsent(link, zone, max, u64::MAX));
        if link.flow.is_acknowledgement_urgent() || (may_send && self.sender.is_urgent()) {
            Some(0.0)
        } else if may_send {
            Some((self.sent_at + HOLD_S).max(0.0))
        } else {
            link.flow.owes_acknowledgement().then_some(link.read_at + ACKNOWLEDGE_S)
        }
    }

    fn has_unsent(&self, link: &Connection, zone: &ZoneView, max_backlog: usize, before: u64) -> bool {
        self.sender.has_unsent(max_backlog, before)
            || !link.orphans.is_empty()
            || (link.kicks_sent < self.kicks.len() && !self.sender.has_unsent_in(EVENT_STREAM))
            || self.properties.has_unsent(zone.is_leader())
    }

    /// Each datagram follows the events that came before it, as far as those may go.
    fn take_datagrams(&mut self, zone: &ZoneView, is_leaving: bool) -> Vec<Message> {
        let mut messages = Vec::new();
        for (arrival, datagram) in self.sender.take_datagrams() {
            messages.extend(
                std::iter::from_fn(|| self.next_message(zone, arrival, is_leaving))
                    .map(Message::AddonChannel),
            );
            messages.push(Message::AddonDatagram(datagram));
        }
        messages
    }

    /// Properties go first and kicks last, so that neither an event nor a kick passes what the game did before it.
    fn next_message(&mut self, zone: &ZoneView, before: u64, is_leaving: bool) -> Option<AddonChannel> {
        let link = self.link.as_ref()?;
        let max_backlog = if is_leaving { usize::MAX } else { link.flow.max_backlog(false)? };
        if !self.has_unsent(link, zone, max_backlog, before) {
            return None;
        }
        let link = self.link.as_mut()?;
        let mut message = AddonChannel { paused_streams: link.paused, ..AddonChannel::default() };
        if !link.owes_resumption && !link.orphans.is_empty() {
            message.orphans = std::mem::take(&mut link.orphans);
        } else {
            message.resumption = std::mem::take(&mut link.owes_resumption).then(|| AddonResumption {
                stream_secret: self.stream_secret.clone(),
                positions: self.receiver.positions(),
                offers_table: self.properties.promise_offer(zone.is_leader()),
            });
            message.tables.extend(self.properties.poll_update(zone, link.flow.sent() + 1));
            if !self.properties.has_unsent(zone.is_leader()) {
                let bytes = weight(&message);
                self.sender.fill(&mut message, bytes, max_backlog, before);
            }
            if weight(&message) == 0 && !self.sender.has_unsent_in(EVENT_STREAM) {
                message.kicks = self.kicks[link.kicks_sent..].to_vec();
                link.kicks_sent = self.kicks.len();
            }
        }
        message.acknowledged = link.flow.acknowledge();
        link.flow.send(weight(&message), ());
        Some(message)
    }
}

/// An event that no honest game could have sent counts as lost.
fn notice_of(stream: StreamId, input: Input) -> Notice {
    match input {
        Input::Message { from, name, data }
            if stream == EVENT_STREAM && (name.is_empty() || value::check(&data).is_err()) =>
        {
            Notice::Stream(stream, Input::Gap(Some(from)))
        }
        input => Notice::Stream(stream, input),
    }
}
