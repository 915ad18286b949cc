//! Direct paths to the other pilots.
//!
//! States and datagrams take a path in place of the relay. Small messages of a stream take both ways, and the reader drops
//! the later copy. So the server still holds all that is reliable, and a path may end at any moment.

mod peer;
mod server_links;
mod traffic;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use deltaplan_link::path::{BATCH_BYTES, Figures, PathCommand, PathEvent, PathId, packet_weight};
use deltaplan_link::roster::ZoneView;
use deltaplan_link::streams::{StreamId, multicast};
use deltaplan_link::{Time, earliest};
use deltaplan_protocol::binary::{self, Batch};
use deltaplan_protocol::paths::direct_frame::Content;
use deltaplan_protocol::paths::{DirectDatagram, DirectEvent, DirectFrame};
use deltaplan_protocol::rates::ConnectionRates;
use deltaplan_protocol::v1::{AddonChannel, AddonDatagram, AddonLinks, AddonRoutes, AddonSignal};
use deltaplan_protocol::{Contract, DATAGRAM_LANES, Encoded, Encoding, Envelope, Message};
use prost::Message as _;
use xxhash_rust::xxh3::xxh3_64;

use super::event::{PilotPath, Traffic as Totals, Way};
use super::simulator::{Direction, LinkQuality, Simulator};
use peer::{Orders, Peer};
use server_links::ServerLinks;
use traffic::{MAX_COPY_BYTES, Traffic};

/// A state waits this long for the bots that a script sends one by one.
const HOLD_S: f64 = 0.001;

pub(crate) enum Output {
    /// For the server.
    Send(Box<Message>),
    /// A state or a datagram, with its sender and its size.
    Received(Box<Envelope>, usize),
}

/// What is known of a zone whose server passes signals on.
pub(crate) struct Situation<'a> {
    pub view: &'a ZoneView,
    pub stun: &'a [SocketAddr],
    pub rates: ConnectionRates,
    /// The game has agreed to direct paths.
    pub is_enabled: bool,
}

pub(crate) struct Direct {
    contract: Arc<Contract>,
    /// Empty unless this game is in a zone whose server passes signals on.
    my_id: String,
    leader_id: String,
    /// See `DirectEvent.roster`.
    roster: u32,
    stun: Vec<SocketAddr>,
    rates: ConnectionRates,
    peers: Vec<(Peer, Traffic)>,
    server_links: ServerLinks,
    /// The pilots whom the server leaves out of our states.
    routes: Vec<String>,
    /// The states that wait for company, and until when.
    states: Option<(Batch, Time)>,
    /// Frames, each with the other pilot's id.
    simulator: Simulator<(String, Content)>,
    totals: Totals,
    orders: Orders,
    outputs: VecDeque<Output>,
}

impl Direct {
    pub fn new(contract: Arc<Contract>, seed: [u8; 32]) -> Self {
        Self {
            contract,
            my_id: String::new(),
            leader_id: String::new(),
            roster: 0,
            stun: Vec::new(),
            rates: ConnectionRates::default(),
            peers: Vec::new(),
            server_links: ServerLinks::default(),
            routes: Vec::new(),
            states: None,
            simulator: Simulator::new(seed),
            totals: Totals::default(),
            orders: Orders::default(),
            outputs: VecDeque::new(),
        }
    }

    pub fn simulate_link(&mut self, now: Time, quality: LinkQuality) {
        self.simulator.set_quality(now, quality);
    }

    /// Closes every path. The next connection begins anew, because ids may belong to others by then.
    pub fn reset(&mut self) {
        self.peers.drain(..).for_each(|(mut peer, _)| peer.close(&mut self.orders));
        (self.my_id, self.server_links, self.routes, self.states) = Default::default();
        self.simulator.clear();
        self.orders.signals.clear();
        self.outputs.clear();
    }

    /// Keeps a peer for each other pilot who is connected. So a kick or a leave ends that pilot's path.
    pub fn set_zone(&mut self, now: Time, situation: Situation) {
        let Situation { view, stun, rates, is_enabled } = situation;
        let present =
            || view.members.iter().filter(|member| !member.is_disconnected).map(|member| &member.peer);
        let names: Vec<_> = present().map(|peer| &*peer.id).chain([&*view.leader_id]).collect();
        self.roster = xxh3_64(names.join(" ").as_bytes()) as u32;
        (self.my_id, self.leader_id) = (view.my_id.clone(), view.leader_id.clone());
        (self.stun, self.rates) = (stun.to_vec(), rates);
        // A host's guests have their lanes to it.
        let others = || present().filter(|peer| is_enabled && !view.is_hosting && peer.id != view.my_id);
        let gone = self.peers.extract_if(.., |(peer, _)| others().all(|other| other.id != peer.id));
        gone.for_each(|(mut peer, _)| peer.close(&mut self.orders));
        let my_order = view.member(&view.my_id).map_or(0, |me| me.peer.join_order);
        for other in others() {
            if self.peers.iter().all(|(peer, _)| peer.id != other.id) {
                let peer = Peer::new(now, other.id.clone(), my_order < other.join_order, &mut self.orders);
                self.peers.push((peer, Traffic::default()));
            }
        }
        self.review(now);
    }

    pub fn handle_signal(&mut self, now: Time, signal: AddonSignal) {
        if let Some((peer, _)) = self.peers.iter_mut().find(|(peer, _)| peer.id == signal.peer_id) {
            peer.handle_signal(now, signal, &self.stun, &mut self.orders);
            self.review(now);
        }
    }

    pub fn handle_links(&mut self, now: Time, links: AddonLinks) {
        self.server_links.handle_answer(links);
        self.review(now);
    }

    pub fn handle_path(&mut self, now: Time, path: PathId, event: PathEvent) {
        let Some((peer, traffic)) = self.peers.iter_mut().find(|(peer, _)| peer.path_id() == Some(path))
        else {
            return;
        };
        if let PathEvent::Packet(packet) = &event {
            self.totals.bytes_in += packet.len() as u64;
            if !traffic.admits_bytes(now, self.rates, packet_weight(packet)) {
                return;
            }
        }
        let (frames, id) = (peer.handle_path(now, event, &mut self.orders), peer.id.clone());
        for content in frames.into_iter().filter_map(|frame| DirectFrame::decode(frame).ok()?.content) {
            self.transfer(now, Direction::Incoming, id.clone(), content);
        }
        self.review(now);
    }

    /// The link to the server has proved thin, so it can't carry a copy for each pilot.
    pub fn handle_thin_link(&mut self, now: Time) {
        self.peers.iter_mut().for_each(|(peer, _)| peer.rest(now));
        self.tell_routes();
    }

    /// Call it for each state, and pass the outputs on before the state goes to the server.
    pub fn send_state(&mut self, now: Time, envelope: &Envelope) {
        if self.routes.is_empty() {
            return;
        }
        match Encoding::Binary.encode(&self.contract, envelope) {
            Ok(Encoded::State(state)) if state.size() <= MAX_COPY_BYTES => {
                let (batch, _) = self.states.get_or_insert_with(|| (Batch::default(), now + HOLD_S));
                batch.push(&state);
                if batch.is_full() || batch.size() >= BATCH_BYTES {
                    self.flush_states(now);
                }
            }
            _ => self.handle_thin_link(now),
        }
    }

    /// Call it for each message of the channel. `key_of` gives the key of a stream that may take paths. Returns whether
    /// the message, which may have fewer receivers now, must still go to the server.
    pub fn divert(
        &mut self,
        now: Time,
        message: &mut Message,
        key_of: impl Fn(StreamId) -> Option<u64>,
    ) -> bool {
        match message {
            Message::AddonChannel(message) => self.copy_events(now, message, key_of),
            Message::AddonDatagram(it) if StreamId::new(it.stream_id).and_then(&key_of).is_some() => {
                return self.routes.is_empty() || self.send_datagram(now, it);
            }
            _ => {}
        }
        true
    }

    /// Takes the receivers who have a path out of a datagram. Returns whether any is left.
    fn send_datagram(&mut self, now: Time, datagram: &mut AddonDatagram) -> bool {
        let AddonDatagram { multicast: Some(multicast), lane, stream_id, .. } = datagram else { return true };
        let mut mask = 0;
        for (index, receiver) in multicast.receivers.iter().enumerate() {
            let is_direct = self.routes.contains(&receiver.id);
            match is_direct.then(|| multicast::payload_of(multicast, &receiver.id)).flatten() {
                Some((_, payload)) => {
                    let content =
                        Content::Datagram(DirectDatagram { stream_id: *stream_id, lane: *lane, payload });
                    self.transfer(now, Direction::Outgoing, receiver.id.clone(), content);
                }
                None => mask |= 1 << index,
            }
        }
        multicast::restrict(multicast, mask);
        mask != 0
    }

    fn copy_events(&mut self, now: Time, message: &AddonChannel, key_of: impl Fn(StreamId) -> Option<u64>) {
        let mut copies = Vec::new();
        for (peer, traffic) in &mut self.peers {
            for run in &message.events {
                let Some(id) = StreamId::new(run.stream_id) else { continue };
                let Some(stream) = key_of(id).filter(|_| peer.is_preferred()) else {
                    traffic.forget_last_event(id);
                    continue;
                };
                let events = run.events.iter().filter_map(|event| traffic.copy(&peer.id, id, event));
                copies.extend(
                    events.map(|it| (peer.id.clone(), DirectEvent { stream, roster: self.roster, ..it })),
                );
            }
        }
        for (id, event) in copies {
            self.transfer(now, Direction::Outgoing, id, Content::Event(event));
        }
    }

    /// A copy that may be read, and its sender. `position` tells how far that sender's stream has been read.
    pub fn poll_event(
        &mut self,
        position: impl Fn(&str, &DirectEvent) -> Option<u64>,
    ) -> Option<(String, DirectEvent)> {
        self.peers.iter_mut().find_map(|(peer, traffic)| {
            let event = traffic.poll_event(self.roster, |event| position(&peer.id, event))?;
            Some((peer.id.clone(), event))
        })
    }

    /// Whether a state that has come through the relay was overtaken on a path.
    pub fn has_newer_state(&self, now: Time, from_id: &str, t: f64) -> bool {
        self.peers.iter().any(|(peer, traffic)| peer.id == from_id && traffic.has_newer_state(now, t))
    }

    pub fn handle_timeout(&mut self, now: Time) {
        if self.states.as_ref().is_some_and(|(_, until)| *until <= now) {
            self.flush_states(now);
        }
        while let Some((direction, (id, content))) = self.simulator.poll(now) {
            self.deliver(now, direction, id, content);
        }
        self.review(now);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let own = [self.states.as_ref().map(|(_, until)| *until), self.simulator.next_deadline()];
        let peers = self.peers.iter().map(|(peer, _)| peer.next_deadline());
        earliest(peers.chain(own).chain([self.server_links.next_deadline()]))
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        let signal =
            self.orders.signals.pop_front().map(|signal| Output::Send(Message::AddonSignal(signal).into()));
        signal.or_else(|| self.outputs.pop_front())
    }

    pub fn poll_path(&mut self) -> Option<PathCommand> {
        self.orders.commands.pop_front()
    }

    /// The relay's figures come a moment after the first call, and go on while there are calls.
    pub fn describe(&mut self, now: Time, id: &str) -> PilotPath {
        if !self.my_id.is_empty() {
            self.server_links.want(now);
        }
        let direct = self.peers.iter().find(|(peer, _)| peer.id == id).and_then(|(peer, _)| peer.figures());
        let (way, figures): (Way, Option<Figures>) = match direct {
            Some((figures, is_turn)) => (if is_turn { Way::Turn } else { Way::Direct }, Some(figures)),
            None => (Way::Relay, self.server_links.between(&self.my_id, id)),
        };
        PilotPath { id: id.to_owned(), way, figures }
    }

    pub fn paths_in_use(&self) -> usize {
        self.routes.len()
    }

    pub fn totals(&self) -> Totals {
        Totals { dropped_states: self.simulator.lost(), ..self.totals }
    }

    /// Makes the packets that are due.
    pub fn flush(&mut self, now: Time) {
        for (peer, _) in &mut self.peers {
            while let Some((path, packet)) = peer.poll_packet(now) {
                self.totals.bytes_out += packet.len() as u64;
                self.orders.commands.push_back(PathCommand::Send { path, packet });
            }
        }
    }

    fn review(&mut self, now: Time) {
        for (peer, _) in &mut self.peers {
            peer.review(now, self.server_links.between(&self.my_id, &peer.id), &mut self.orders);
            if peer.path_id().is_some() {
                self.server_links.want(now);
            }
        }
        if self.server_links.poll_question(now) {
            self.outputs.push_back(Output::Send(Message::AddonLinks(AddonLinks::default()).into()));
        }
        self.tell_routes();
    }

    fn tell_routes(&mut self) {
        let direct_ids = self.peers.iter().filter(|(peer, _)| peer.is_preferred()).map(|(peer, _)| &peer.id);
        if !direct_ids.clone().eq(&self.routes) {
            self.routes = direct_ids.cloned().collect();
            let routes = AddonRoutes { direct_ids: self.routes.clone() };
            self.outputs.push_back(Output::Send(Message::AddonRoutes(routes).into()));
        }
    }

    fn flush_states(&mut self, now: Time) {
        let Some((batch, _)) = self.states.take() else { return };
        let frame = batch.finish();
        for id in self.routes.clone() {
            self.transfer(now, Direction::Outgoing, id, Content::States(frame.bytes().to_vec()));
        }
    }

    /// Takes a frame through the link simulator, which is normally off.
    fn transfer(&mut self, now: Time, direction: Direction, id: String, content: Content) {
        let is_lossy = !matches!(content, Content::Event(_));
        if let Some((id, content)) = self.simulator.handle_message(now, direction, is_lossy, (id, content)) {
            self.deliver(now, direction, id, content);
        }
    }

    fn deliver(&mut self, now: Time, direction: Direction, id: String, content: Content) {
        let Some((peer, traffic)) = self.peers.iter_mut().find(|(peer, _)| peer.id == id) else { return };
        let mut receive = |message: Message, size| {
            let envelope = Envelope { from_id: id.clone(), ..message.into() };
            self.outputs.push_back(Output::Received(Box::new(envelope), size));
        };
        match content {
            _ if direction == Direction::Outgoing => {
                peer.send(&DirectFrame { content: Some(content) }.encode_to_vec())
            }
            Content::States(frame) => {
                for Envelope { message, .. } in binary::read(&self.contract, &frame).1.into_iter().flatten() {
                    if let Message::PilotState(state) = &message
                        && message.may_come_from(&id, &self.leader_id)
                        && traffic.admits_message(now, self.rates)
                    {
                        traffic.handle_state(now, state.t);
                        let size = state.weight();
                        receive(message, size);
                    }
                }
            }
            _ if !traffic.admits_message(now, self.rates) => {}
            Content::Datagram(DirectDatagram { stream_id, lane, payload }) => {
                let (size, lane) = (payload.len(), lane % DATAGRAM_LANES);
                receive(
                    Message::AddonDatagram(AddonDatagram { multicast: None, payload, lane, stream_id }),
                    size,
                );
            }
            Content::Event(event) => traffic.hold(event),
        }
    }
}
