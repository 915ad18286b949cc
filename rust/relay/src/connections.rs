//! A relay's connections: their timers, their rate limits, and what waits to be written to them.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::lane::Lane;
use deltaplan_link::outbox::Outbox;
use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote, packet_weight};
use deltaplan_link::{Bucket, Time, Transmit, earliest};
use deltaplan_protocol::rates::LANE_OFFERS;
use deltaplan_protocol::v1::{AddonFragment, AddonLink, AddonSignal};
use deltaplan_protocol::{Class, Envelope, Feature, Features, Frame, FrameError, FrameRef, Message, Payload};

use rustc_hash::FxHashMap;

use super::allowance::Allowance;
use super::channel::Pace;
use super::connection::{Connection, KEPT_SEAT_SILENCE_S, Responsiveness, Schedules};
use super::limits::{Limit, Limits};
use super::origin::{ConnId, Origin};
use super::report::Stats;
use super::schedule::Turn;

/// A busy binary connection's states wait this long for company. A write costs the relay far more than a state
/// does, and a packet's headers are twice a state's size.
const HOLD_S: f64 = 0.03;
/// Once a peer has used this share of its burst, its streams are slowed down to its rate.
const PACED_SHARE: f64 = 0.25;
/// A reader answers so many bytes of streams with less than one acknowledgement or receipt.
const BYTES_PER_ANSWER: f64 = 4096.0;

/// Why a connection's time has run out.
pub(super) enum Timeout {
    Hello,
    Silence,
}

#[derive(Default)]
pub(super) struct Connections {
    /// Boxed, so that the table is small enough to stay in the cache: each delivery searches it.
    by_id: FxHashMap<ConnId, Box<Connection>>,
    last_id: ConnId,
    count_by_ip: BTreeMap<IpAddr, usize>,
    schedule: Schedules,
    path_commands: VecDeque<PathCommand>,
    overflowed: Vec<ConnId>,
    messages_by_address: Allowance,
    bytes_by_address: Allowance,
    stats: Stats,
}

impl Connections {
    pub fn open(&mut self, now: Time, origin: Origin) -> ConnId {
        self.last_id += 1;
        let outbox = Outbox::new(HOLD_S);
        let connection = Connection {
            origin,
            opened_at: now,
            heard_at: now,
            pinged_at: now,
            outbox,
            ..Default::default()
        };
        self.by_id.insert(self.last_id, Box::new(connection));
        origin.ip().into_iter().for_each(|ip| *self.count_by_ip.entry(ip).or_default() += 1);
        self.last_id
    }

    /// What waits still goes out. Returns false if the connection was closing already.
    pub fn close(&mut self, now: Time, id: ConnId, code: u16) -> bool {
        self.close_lane(id);
        self.change(now, id, |outbox| outbox.close(code)).is_some()
    }

    /// Closes every connection, and drops what waits for it.
    pub fn close_all_unsent(&mut self, now: Time, code: u16) {
        (self.schedule, self.overflowed) = Default::default();
        for id in self.ids() {
            self.close_lane(id);
            self.by_id.entry(id).and_modify(|it| {
                (it.outbox, it.lane, it.turn) = (Outbox::new(HOLD_S), Lane::default(), Turn::default())
            });
            self.close(now, id, code);
        }
    }

    /// The connection's `welcome` has been queued, and what follows it may use these features.
    pub fn agree(&mut self, id: ConnId, features: Features) {
        self.by_id.entry(id).and_modify(|connection| {
            connection.features = features;
            connection.outbox.agree(features);
        });
    }

    pub fn remove(&mut self, id: ConnId) {
        if let Some(ip) = self.by_id.remove(&id).and_then(|connection| connection.origin.ip())
            && let Some(count) = self.count_by_ip.remove(&ip).filter(|count| *count > 1)
        {
            self.count_by_ip.insert(ip, count - 1);
        }
    }

    /// The oldest first.
    pub fn ids(&self) -> Vec<ConnId> {
        let mut ids = Vec::from_iter(self.by_id.keys().copied());
        ids.sort_unstable();
        ids
    }

    pub fn origin(&self, id: ConnId) -> Option<Origin> {
        self.by_id.get(&id).map(|connection| connection.origin)
    }

    pub fn set_local_address(&mut self, id: ConnId, address: SocketAddr) {
        self.by_id.entry(id).and_modify(|connection| connection.local_address = Some(address));
    }

    pub fn local_address(&self, id: ConnId) -> Option<SocketAddr> {
        self.by_id.get(&id)?.local_address
    }

    pub fn has_stalled(&self, now: Time, id: ConnId) -> bool {
        self.by_id.get(&id).is_some_and(|connection| connection.has_stalled(now))
    }

    pub fn has_feature(&self, id: ConnId, feature: Feature) -> bool {
        self.by_id.get(&id).is_some_and(|connection| connection.features.has(feature))
    }

    pub fn has_address(&self, ip: IpAddr) -> bool {
        self.count_by_ip.contains_key(&ip)
    }

    pub fn describe(&self, id: ConnId, pilot_id: &str) -> Option<AddonLink> {
        self.by_id.get(&id).map(|connection| connection.describe(pilot_id))
    }

    pub fn heard_at(&self, id: ConnId) -> Option<Time> {
        self.by_id.get(&id).map(|connection| connection.heard_at)
    }

    pub fn ip(&self, id: ConnId) -> Option<IpAddr> {
        self.origin(id)?.ip()
    }

    pub fn is_closing(&self, id: ConnId) -> bool {
        self.by_id.get(&id).is_none_or(|connection| connection.outbox.is_closing())
    }

    pub fn outbox(&self, id: ConnId) -> Option<&Outbox> {
        self.by_id.get(&id).map(|connection| &connection.outbox)
    }

    pub fn outboxes(&self) -> impl ExactSizeIterator<Item = &Outbox> {
        self.by_id.values().map(|connection| &connection.outbox)
    }

    /// Whether the peer is surely still there. Some are allowed a far longer silence than this.
    pub fn is_lively(&self, now: Time, id: ConnId) -> bool {
        self.by_id.get(&id).is_some_and(|connection| now - connection.heard_at < KEPT_SEAT_SILENCE_S)
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub fn count_reconnect(&mut self, outcome: &'static str) {
        *self.stats.reconnects.entry(outcome).or_default() += 1;
    }

    pub fn count_refusal(&mut self, reason: &'static str) {
        *self.stats.refusals.entry(reason).or_default() += 1;
    }

    pub fn set_responsiveness(&mut self, id: ConnId, responsiveness: Responsiveness) {
        self.by_id.entry(id).and_modify(|connection| connection.responsiveness = responsiveness);
    }

    /// Counts messages from an open connection against the rate limits.
    pub fn count_input(
        &mut self,
        now: Time,
        limits: &Limits,
        id: ConnId,
        messages: usize,
        size: usize,
    ) -> Result<(), Limit> {
        let connection = self.by_id.get_mut(&id).expect("the connection is open");
        self.stats.frames_in += messages as u64;
        self.stats.bytes_in += size as u64;
        if now - std::mem::replace(&mut connection.heard_at, now) > connection.stall_s() {
            connection.stalled_until = now;
        }
        connection.outbox.handle_frame(size);
        let address = limits.address_key(connection.origin.counted_as());
        let rates = limits.rates(connection.origin);
        let is_over = |own: &mut Bucket, shared: &mut Allowance, rate: f64, amount: usize| {
            let address_rate = limits.address_rate(rate);
            own.spend(now, rate, amount as f64) > rate * limits.burst_s
                || shared.spend(now, address, address_rate, amount as f64) > address_rate * limits.burst_s
        };
        if is_over(&mut connection.messages, &mut self.messages_by_address, rates.messages_per_s, messages) {
            return Err(Limit::MessageRate);
        }
        if is_over(&mut connection.bytes, &mut self.bytes_by_address, rates.bytes_per_s, size) {
            return Err(Limit::ByteRate);
        }
        Ok(())
    }

    /// How an open connection's streams must be served, so that they pass neither its rates nor what its link carries.
    pub fn pace(&self, now: Time, limits: &Limits, id: ConnId) -> Pace {
        let connection = &self.by_id[&id];
        let (rates, address) =
            (limits.rates(connection.origin), limits.address_key(connection.origin.counted_as()));
        let used_s = |own: &Bucket, shared: &Allowance, rate: f64| {
            let address_rate = limits.address_rate(rate);
            (own.spent(now, rate) / rate).max(shared.spent(now, address, address_rate) / address_rate)
        };
        let used_s = used_s(&connection.bytes, &self.bytes_by_address, rates.bytes_per_s).max(used_s(
            &connection.messages,
            &self.messages_by_address,
            rates.messages_per_s,
        ));
        let wait_s = used_s - limits.burst_s * PACED_SHARE;
        // Each deadline costs a look at every connection, so they fall on whole tenths of a second.
        let acknowledge_at = (wait_s > 0.0).then(|| ((now + wait_s) * 10.0).ceil() / 10.0);
        Pace { acknowledge_at, link_rate: connection.outbox.thin_rate() }
    }

    /// Returns the frame that this fragment completes.
    pub fn handle_fragment(
        &mut self,
        id: ConnId,
        fragment: &AddonFragment,
    ) -> Result<Option<Frame>, FrameError> {
        self.by_id.get_mut(&id).map_or(Ok(None), |connection| connection.fragments.push(fragment))
    }

    /// The games on this machine have slept as long as the relay has.
    pub fn forgive_local_silence(&mut self, now: Time) {
        let is_local =
            |connection: &&mut Box<Connection>| connection.origin.ip().is_some_and(|ip| ip.is_loopback());
        self.by_id.values_mut().filter(is_local).for_each(|connection| connection.heard_at = now);
    }

    /// Pings the connection if that is due, unless its time has run out.
    pub fn handle_timeout(&mut self, now: Time, limits: &Limits, id: ConnId) -> Option<Timeout> {
        let connection = self.by_id.get_mut(&id)?;
        match connection.deadlines(limits).map(|deadline| deadline.is_some_and(|deadline| deadline <= now)) {
            [true, ..] => return Some(Timeout::Hello),
            [_, true, _] => return Some(Timeout::Silence),
            [.., true] => {
                connection.pinged_at = now;
                self.change(now, id, Outbox::ping);
            }
            _ => {}
        }
        None
    }

    pub fn deadline_of(&self, limits: &Limits, id: ConnId) -> Option<Time> {
        earliest(self.by_id.get(&id)?.deadlines(limits))
    }

    pub fn next_deadline(&self, limits: &Limits) -> Option<Time> {
        earliest(self.by_id.values().flat_map(|connection| connection.deadlines(limits)))
    }

    /// When a connection next has something to write.
    pub fn next_write_at(&self) -> Option<Time> {
        earliest([self.schedule.sockets.next_deadline(), self.schedule.lanes.next_deadline()])
    }

    pub fn release_writes(&mut self, now: Time) {
        while let Some((tick, id)) = self.schedule.sockets.poll_due(now) {
            if let Some(connection) = self.by_id.get_mut(&id)
                && connection.turn.take_if_at(tick)
            {
                connection.plan(now, id, &mut self.schedule, &mut self.stats);
            }
        }
        while let Some((tick, id)) = self.schedule.lanes.poll_due(now) {
            if let Some(connection) = self.by_id.get_mut(&id)
                && connection.lane_turn.take_if_at(tick)
            {
                connection.plan(now, id, &mut self.schedule, &mut self.stats);
            }
        }
    }

    pub fn send_to_all(&mut self, now: Time, ids: &[ConnId], payload: &mut Payload) {
        // On a busy relay the outboxes have left the cache. In this short loop the processor waits for all at once.
        let outboxes = ids.iter().filter_map(|id| self.outbox(*id));
        std::hint::black_box(outboxes.fold(false, |any, it| any | it.is_closing() | it.is_empty()));
        let class = payload.class();
        ids.iter().for_each(|id| self.send(now, *id, payload, class));
    }

    fn send(&mut self, now: Time, id: ConnId, payload: &mut Payload, class: Class) {
        let Some(connection) = self.by_id.get_mut(&id).filter(|it| !it.outbox.is_closing()) else { return };
        let outbox = &mut connection.outbox;
        // A state that joins waiting messages leaves no sooner than they do, and most states do that.
        let is_planned = !outbox.is_empty() && matches!(class, Class::State { .. });
        let message = payload.encoded(outbox.encoding());
        // What others send must never push a reader past its own rate.
        if class == Class::Reliable {
            connection.messages.refund(0.25 + message.size() as f64 / BYTES_PER_ANSWER);
        }
        outbox.push(now, message, class);
        if is_planned {
            connection.count_dropped_states(&mut self.stats);
        } else {
            connection.plan(now, id, &mut self.schedule, &mut self.stats);
        }
        if connection.outbox.overflowed() {
            self.overflowed.push(id);
        }
    }

    /// A reader that has fallen too far behind, and has now lost all that waited for it.
    pub fn poll_overflowed(&mut self) -> Option<ConnId> {
        let id = self.overflowed.pop()?;
        self.by_id.entry(id).and_modify(|connection| connection.outbox.clear());
        Some(id)
    }

    pub fn has_ready(&self) -> bool {
        self.schedule.sockets.has_ready()
    }

    pub fn poll_ready(&mut self) -> Option<ConnId> {
        let id = self.schedule.sockets.poll_ready()?;
        self.by_id.entry(id).and_modify(|connection| connection.turn.begin());
        Some(id)
    }

    pub fn poll_transmit(&mut self, now: Time, id: ConnId) -> Option<Transmit> {
        self.by_id.get_mut(&id)?.poll(now, id, &mut self.schedule, &mut self.stats)
    }

    pub fn poll_frames(&mut self, now: Time, id: ConnId, budget: usize, mut take: impl FnMut(Frame)) -> bool {
        let Some(connection) = self.by_id.get_mut(&id) else { return false };
        let mut taken = 0;
        while taken < budget && !connection.outbox.has_ping_or_close() {
            let transmit = connection.poll(now, id, &mut self.schedule, &mut self.stats);
            let Some(Transmit::Frame(frame)) = transmit else { return false };
            taken += frame.size();
            take(frame);
        }
        true
    }

    /// `None` if the connection is closing or gone.
    pub fn change<T>(&mut self, now: Time, id: ConnId, action: impl FnOnce(&mut Outbox) -> T) -> Option<T> {
        let connection = self.by_id.get_mut(&id).filter(|it| !it.outbox.is_closing())?;
        let result = action(&mut connection.outbox);
        connection.plan(now, id, &mut self.schedule, &mut self.stats);
        Some(result)
    }
}

/// The UDP lanes.
impl Connections {
    /// Answers a client's offer, unless it makes them too often.
    pub fn open_lane(&mut self, now: Time, id: ConnId, offer: AddonSignal) {
        let Some(connection) = self.by_id.get_mut(&id) else { return };
        if connection.offers.try_spend(now, LANE_OFFERS, 1.0) {
            self.path_commands.extend(connection.lane.close().map(|path| PathCommand::Close { path }));
            connection.attempt = offer.attempt;
            let (path, offer) = (connection.lane.open(now, id), offer.description);
            self.path_commands.push_back(PathCommand::Open { path, remote: Remote::Client, offer });
            connection.plan(now, id, &mut self.schedule, &mut self.stats);
        }
    }

    /// Returns the connection, which may now have frames for [`poll_frame`](Self::poll_frame).
    pub fn handle_path(
        &mut self,
        now: Time,
        limits: &Limits,
        path: PathId,
        event: PathEvent,
    ) -> Option<ConnId> {
        let id = Lane::connection_of(path);
        let connection = self.by_id.get_mut(&id).filter(|it| it.lane.path_id() == Some(path))?;
        let rate = limits.rates(connection.origin).packets();
        match event {
            PathEvent::Described(description) => {
                let (attempt, description) = (connection.attempt, Some(description));
                let answer =
                    Message::AddonSignal(AddonSignal { attempt, description, ..AddonSignal::default() });
                let envelope = Envelope::from(answer);
                let class = envelope.class();
                self.send(now, id, &mut envelope.into(), class);
            }
            PathEvent::Packet(packet) if !connection.packets.try_spend(now, rate, packet_weight(&packet)) => {
            }
            event => {
                connection.lane.handle_path(now, event);
                connection.plan(now, id, &mut self.schedule, &mut self.stats);
            }
        }
        Some(id)
    }

    /// Returns whether a frame from the WebSocket is to be read.
    pub fn handle_socket_frame(&mut self, id: ConnId, frame: FrameRef) -> bool {
        let connection = self.by_id.get_mut(&id).filter(|it| it.features.has(Feature::Paths));
        connection.is_none_or(|connection| connection.lane.handle_socket_frame(frame))
    }

    /// A frame that has come by the lane.
    pub fn poll_frame(&mut self, id: ConnId) -> Option<Frame> {
        self.by_id.get_mut(&id)?.lane.poll_frame().map(Frame::Binary)
    }

    pub fn has_path_commands(&self) -> bool {
        !self.path_commands.is_empty() || self.schedule.lanes.has_ready()
    }

    pub fn poll_path(&mut self, now: Time) -> Option<PathCommand> {
        while self.path_commands.is_empty()
            && let Some(id) = self.schedule.lanes.poll_ready()
        {
            let Some(connection) = self.by_id.get_mut(&id) else { continue };
            connection.lane_turn.begin();
            self.path_commands.extend(std::iter::from_fn(|| connection.poll_path(now, &mut self.stats)));
            connection.plan(now, id, &mut self.schedule, &mut self.stats);
        }
        self.path_commands.pop_front()
    }

    fn close_lane(&mut self, id: ConnId) {
        let path = self.by_id.get_mut(&id).and_then(|connection| connection.lane.close());
        self.path_commands.extend(path.map(|path| PathCommand::Close { path }));
    }
}
