//! The network: it owns every machine and the clock, and jumps from one deadline to the next.
//!
//! A wire behaves as TCP does. It keeps order, loses nothing, and retries with a growing pause
//! while its two ends are on different sides. A wire of the plug-in transport behaves as Steam does: it
//! passes firewalls, is slow to connect, refuses nothing, and ends by itself after a silence.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use deltaplan_link::{Time, Transmit, earliest};
use deltaplan_protocol::v1::Probe;
use deltaplan_protocol::{Contract, Feature, Features, Frame, FrameRef, Message, Text, decode, json};
use deltaplan_relay::{ConnId, Origin, Relay, RelayConfig, RelayEvent};
use deltaplan_zone::address::{Address, PlugInAddress};
use deltaplan_zone::client::{Client, Command, Ending, LinkId, PATH_CHECK_TIMEOUT_S, Settings};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::machine::{Firewall, Machine};
use crate::router::machine_behind;
use crate::udp::{End, Udp};

pub const PORT: u16 = 8080;
const PROBE_TIMEOUT_S: f64 = 2.5;
const PLUG_IN_PROBE_TIMEOUT_S: f64 = 10.0;
/// A wire of the plug-in transport ends when its retries are this far apart, 3 s after the first.
const PLUG_IN_BACKOFF_S: f64 = 1.5;
/// How often what waits for a frozen machine looks whether it runs again.
const THAW_CHECK_S: f64 = 0.05;
const OVERHEARD: usize = 16;
/// Ethernet, IP and TCP.
const PACKET_HEADER_BYTES: usize = 66;

enum Segment {
    Open,
    Accept,
    Data(Transmit),
    Pong,
    Reset,
}

#[derive(Default)]
struct Lane {
    segments: VecDeque<(Time, Segment)>,
    backoff_s: f64,
    written_at: Time,
}

enum Purpose {
    Link(LinkId),
    Probe { address: Address, text: Text, until: Time },
    Check { number: u64, until: Time },
}

struct Wire {
    from: usize,
    to: usize,
    /// `None` on the plug-in transport.
    peer: Option<SocketAddr>,
    /// `None` once the client has let go.
    purpose: Option<Purpose>,
    is_open: bool,
    /// `None` before the relay has accepted, and once it has let go.
    connection: Option<ConnId>,
    up: Lane,
    down: Lane,
}

impl Wire {
    /// The system answers it, even for a frozen program.
    fn is_check(&self) -> bool {
        matches!(self.purpose, Some(Purpose::Check { .. }))
    }

    fn carries(&self, game: usize, link: LinkId) -> bool {
        self.from == game && matches!(self.purpose, Some(Purpose::Link(id)) if id == link)
    }
}

/// Where a machine is on the plug-in transport.
pub fn steam_address(machine: usize) -> PlugInAddress {
    PlugInAddress::parse(&format!("steam:{machine}")).unwrap()
}

pub struct Net {
    pub now: Time,
    pub machines: Vec<Machine>,
    pub rng: StdRng,
    /// Whether the games that are added from now on keep to JSON.
    pub prefer_json: bool,
    /// Whether they use UDP, and whether they agree to direct paths. Both are off, so that `sent` has every message.
    pub use_udp: bool,
    pub direct_paths: bool,
    pub udp: Udp,
    /// Whether standalone relays have workers.
    pub has_workers: bool,
    /// Changes what relays send, to play an old peer. Such a peer has neither binary frames nor receipts.
    pub rewrite: Option<fn(&mut Value)>,
    /// Every message that a client has sent, as JSON and with its machine, on request.
    pub sent: Option<Vec<(Time, usize, Text)>>,
    /// What the plug-in transport needs to find a route.
    pub plug_in_connect_s: f64,
    wires: Vec<Wire>,
}

impl Net {
    pub fn new(seed: u64) -> Self {
        let rng = StdRng::seed_from_u64(seed);
        Self {
            now: 0.0,
            machines: Vec::new(),
            rng,
            prefer_json: false,
            use_udp: false,
            direct_paths: false,
            udp: Udp::new(seed),
            has_workers: false,
            rewrite: None,
            sent: None,
            plug_in_connect_s: 0.3,
            wires: Vec::new(),
        }
    }

    fn add_machine(&mut self) -> usize {
        self.machines.push(Machine::new(self.machines.len(), &mut self.rng));
        self.machines.len() - 1
    }

    pub fn add_game(&mut self) -> usize {
        let index = self.add_machine();
        let mut client = Client::new(Contract::built_in().clone(), self.rng.random());
        let Self { prefer_json, use_udp, direct_paths, .. } = *self;
        client.configure(&Settings { prefer_json, use_udp, direct_paths, ..Settings::default() });
        self.machines[index].client = Some(client);
        index
    }

    /// A standalone relay that saves its zones.
    pub fn add_relay(&mut self) -> usize {
        let index = self.add_machine();
        self.machines[index].uplink = Default::default();
        self.start_relay(index);
        index
    }

    pub fn start_relay(&mut self, index: usize) {
        let config =
            RelayConfig { survives_restart: true, has_workers: self.has_workers, ..RelayConfig::default() };
        self.machines[index].start_relay(config, PORT, &mut self.rng);
    }

    pub fn with<T>(&mut self, game: usize, action: impl FnOnce(&mut Client, Time) -> T) -> T {
        let machine = &mut self.machines[game];
        let now = machine.local(self.now);
        let result = action(machine.client.as_mut().expect("the game runs"), now);
        self.settle(game);
        result
    }

    pub fn with_relay<T>(&mut self, index: usize, action: impl FnOnce(&mut Relay, Time) -> T) -> Option<T> {
        let now = self.machines[index].local(self.now);
        let result = self.machines[index].relay.as_mut().map(|(relay, _)| action(relay, now));
        self.settle(index);
        result
    }

    /// Ends the machine's processes, as `kill -9` does: the system resets their connections.
    pub fn kill(&mut self, index: usize) {
        self.close_port(index);
        self.udp.end_process(index, false);
        let machine = &mut self.machines[index];
        (machine.client, machine.view) = (None, Default::default());
        for wire in 0..self.wires.len() {
            if self.wires[wire].from == index && self.wires[wire].purpose.take().is_some() {
                self.push(wire, true, Segment::Reset);
            }
        }
    }

    /// Ends a game's connections behind its back: with a close frame, as a browser does for a page that is gone, or else
    /// with a reset. The game hears of it when it runs again.
    pub fn end_connections(&mut self, game: usize, code: Option<u16>) {
        for wire in 0..self.wires.len() {
            if self.wires[wire].from == game && self.wires[wire].connection.is_some() {
                self.push(
                    wire,
                    true,
                    code.map_or(Segment::Reset, |code| Segment::Data(Transmit::Close(code))),
                );
                self.wires[wire].down.segments.clear();
                self.push(wire, false, Segment::Reset);
            }
        }
    }

    fn close_port(&mut self, index: usize) {
        self.machines[index].relay = None;
        self.udp.end_process(index, true);
        for wire in 0..self.wires.len() {
            if self.wires[wire].to == index && self.wires[wire].connection.take().is_some() {
                self.push(wire, false, Segment::Reset);
            }
        }
    }

    pub fn run(&mut self, seconds: f64) {
        let end = self.now + seconds;
        while self.step(end) {}
        self.now = end;
    }

    /// Returns how long it took.
    pub fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> f64 {
        let start = self.now;
        while !is_done(self) {
            let traces: fn(&Self) -> Vec<_> =
                |net| net.machines.iter().map(|machine| machine.trace.clone()).collect();
            assert!(self.step(start + 200.0), "nothing came of waiting: {:#?}", traces(self));
        }
        self.now - start
    }

    /// Handles the next thing that happens up to `end`, and returns whether there was one.
    fn step(&mut self, end: Time) -> bool {
        let head = |lane: &Lane| lane.segments.front().map(|(due, _)| *due);
        let wires = self.wires.iter().flat_map(|wire| [head(&wire.up), head(&wire.down)]);
        let machines = self.machines.iter().map(Machine::next_deadline);
        let Some(next) = earliest(wires.chain(machines).chain([self.udp.next_deadline()])) else {
            return false;
        };
        if next > end {
            return false;
        }
        self.now = self.now.max(next);
        let is_due = |deadline: Option<Time>| deadline.is_some_and(|deadline| deadline <= next);
        if let Some(wire) = self.wires.iter().position(|wire| is_due(head(&wire.up))) {
            self.deliver(wire, true);
        } else if let Some(wire) = self.wires.iter().position(|wire| is_due(head(&wire.down))) {
            self.deliver(wire, false);
        } else if is_due(self.udp.next_deadline()) {
            self.deliver_udp();
        } else if let Some(index) = self.machines.iter().position(|machine| is_due(machine.next_deadline())) {
            let (now, machine) = (self.machines[index].local(self.now), &mut self.machines[index]);
            machine.client.iter_mut().for_each(|client| client.handle_timeout(now));
            machine.relay.iter_mut().for_each(|(relay, _)| relay.handle_timeout(now));
            self.settle(index);
        }
        let now = self.now;
        self.wires.retain_mut(|wire| {
            wire.purpose.take_if(|purpose| match purpose {
                Purpose::Probe { until, .. } | Purpose::Check { until, .. } => *until < now,
                Purpose::Link(_) => false,
            });
            wire.purpose.is_some() || wire.connection.is_some()
        });
        true
    }

    fn push(&mut self, wire: usize, is_up: bool, segment: Segment) {
        let Wire { from, to, peer, .. } = self.wires[wire];
        let (mut delay, is_check) = (0.00005, self.wires[wire].is_check());
        for uplink in [from, to].map(|end| self.machines[end].uplink).into_iter().filter(|_| from != to) {
            delay +=
                (uplink.round_trip_s / 2.0 + uplink.jitter_s * self.rng.random_range(-1.0..=1.0)).max(0.0);
        }
        // The TCP handshake comes before the upgrade's own round trip.
        let trips = if matches!(segment, Segment::Open) && !is_check { 3.0 } else { 1.0 };
        let lane = if is_up { &mut self.wires[wire].up } else { &mut self.wires[wire].down };
        let mut at = self.now + if trips > 1.0 && peer.is_none() { self.plug_in_connect_s } else { 0.0 };
        if let Segment::Data(Transmit::Frame(frame)) = &segment
            && from != to
        {
            // Frames that are written at one moment share a packet.
            let is_new_packet = std::mem::replace(&mut lane.written_at, self.now) != self.now;
            let size =
                frame.size() + 4 + PACKET_HEADER_BYTES * (usize::from(is_new_packet) + frame.size() / 1448);
            let (sender, receiver) = if is_up { (from, to) } else { (to, from) };
            at = self.machines[sender].up.carry(at, size);
            at = self.machines[receiver].down.carry(at, size);
        }
        lane.segments.push_back((at + delay * trips, segment));
    }

    fn deliver(&mut self, index: usize, is_up: bool) {
        let wire = &mut self.wires[index];
        let (from, to, is_check) = (wire.from, wire.to, wire.is_check());
        let lane = if is_up { &mut wire.up } else { &mut wire.down };
        let (due, segment) = lane.segments.front_mut().expect("it is due");
        let (caller, callee, is_open) =
            (&self.machines[from], &self.machines[to], matches!(segment, Segment::Open));
        let is_listening = callee
            .relay
            .as_ref()
            .is_some_and(|(_, port)| wire.peer.is_none_or(|it| callee.local_end(it).port() == *port));
        let is_lost = match (caller.firewall, callee.firewall) {
            _ if from == to => false,
            (one, other) if wire.peer.is_none() => {
                caller.side != callee.side
                    || [one, other].contains(&Firewall::Rejecting)
                    || (is_open && !is_listening)
            }
            _ if caller.is_far || callee.is_far => true,
            _ if is_open && wire.peer.is_some_and(|it| !callee.router.admits(caller.router, it)) => true,
            (Firewall::Rejecting, _) if is_open => {
                lane.segments.clear();
                self.reach_client(index, Segment::Reset);
                return self.settle(from);
            }
            (Firewall::Rejecting, _) | (_, Firewall::Rejecting) => true,
            (_, Firewall::Closed) if is_open => true,
            (_, Firewall::Silent) if is_open && !is_listening => true,
            _ => caller.side != callee.side,
        };
        if is_lost && wire.peer.is_none() && !is_open && lane.backoff_s > PLUG_IN_BACKOFF_S {
            (wire.up, wire.down) = Default::default();
            self.reach_relay(index, Segment::Reset);
            self.reach_client(index, Segment::Reset);
            self.settle(to);
            return self.settle(from);
        }
        if is_lost {
            lane.backoff_s = (2.0 * lane.backoff_s).max(if is_open { 1.0 } else { 0.2 });
            *due = self.now + lane.backoff_s;
            return;
        }
        let receiver = if is_up { callee } else { caller };
        if receiver.is_frozen && receiver.answers_pings && !is_up {
            *due = self.now + THAW_CHECK_S;
            let count = lane.segments.len();
            lane.segments.retain(|(_, segment)| !matches!(segment, Segment::Data(Transmit::Ping)));
            if lane.segments.len() < count {
                self.push(index, true, Segment::Pong);
            }
            return;
        }
        if receiver.is_frozen && !(is_check && is_up) {
            *due = self.now + THAW_CHECK_S;
            return;
        }
        lane.backoff_s = 0.0;
        let (_, segment) = lane.segments.pop_front().expect("it is due");
        if is_up {
            self.reach_relay(index, segment)
        } else {
            self.reach_client(index, segment)
        }
        self.settle(if is_up { to } else { from });
    }

    fn deliver_udp(&mut self) {
        match self.udp.step(self.now, &self.machines) {
            Some((End { machine, is_relay: true, path }, event)) => {
                _ = self.with_relay(machine, |relay, now| relay.handle_path(now, path, event))
            }
            Some((End { machine, path, .. }, event)) => {
                self.with(machine, |client, now| client.handle_path(now, path, event))
            }
            None => {}
        }
    }

    fn reach_relay(&mut self, index: usize, segment: Segment) {
        let Wire { from, to, peer, connection, .. } = self.wires[index];
        let (caller, callee) = (&self.machines[from], &self.machines[to]);
        let peer = peer.map(|dialed| callee.local_end(dialed));
        let origin = if from == to {
            Ipv4Addr::LOCALHOST.into()
        } else {
            caller.router.seen_from(callee.router).or(caller.public_ip).unwrap_or(caller.ip)
        };
        let origin = peer.map_or(Origin::PlugIn, |_| Origin::WebSocket(origin));
        let now = self.machines[to].local(self.now);
        if let (Some(overheard), Segment::Data(Transmit::Frame(Frame::Text(text)))) =
            (&mut self.machines[to].overheard, &segment)
            && from != to
            && text.as_str().contains("\"zoneKey\"")
        {
            overheard.push_front(text.clone());
            overheard.truncate(OVERHEARD);
        }
        let relay =
            self.machines[to].relay.as_mut().filter(|(_, port)| peer.is_none_or(|it| it.port() == *port));
        match (relay.map(|(relay, _)| relay), connection, segment) {
            (Some(_), None, Segment::Open) if self.wires[index].is_check() => {
                self.push(index, false, Segment::Accept)
            }
            (Some(relay), None, Segment::Open) => {
                let id = relay.handle_connect(now, origin);
                peer.into_iter().for_each(|address| relay.set_local_address(id, address));
                self.wires[index].connection = Some(id);
                self.push(index, false, Segment::Accept);
            }
            (None, _, Segment::Open) => self.push(index, false, Segment::Reset),
            (Some(relay), Some(id), Segment::Data(Transmit::Frame(frame))) => {
                let frame = if self.rewrite.is_some() { without_new_features(frame) } else { frame };
                relay.handle_frame(now, id, frame.as_ref())
            }
            (Some(relay), Some(id), Segment::Pong) => relay.handle_alive(now, id),
            (Some(relay), Some(id), Segment::Data(Transmit::Ping)) => {
                relay.handle_alive(now, id);
                self.push(index, false, Segment::Pong);
            }
            (Some(relay), Some(id), last) => {
                if let Segment::Data(Transmit::Close(code)) = last {
                    relay.handle_close(now, id, code);
                }
                relay.handle_disconnect(now, id);
                self.wires[index].connection = None;
            }
            _ => {}
        }
    }

    fn reach_client(&mut self, index: usize, segment: Segment) {
        let wire = &mut self.wires[index];
        if let Segment::Data(Transmit::Frame(frame)) = &segment {
            self.machines[wire.from].note_received(frame.as_ref());
        }
        let (now, peer) = (self.machines[wire.from].local(self.now), wire.peer);
        let (Some(client), Some(purpose)) = (&mut self.machines[wire.from].client, &wire.purpose) else {
            return self.push(index, true, Segment::Reset);
        };
        wire.is_open |= matches!(segment, Segment::Accept);
        match (purpose, segment) {
            (Purpose::Link(link), Segment::Accept) => client.handle_open(now, *link, peer, peer.is_some()),
            (Purpose::Link(link), Segment::Data(Transmit::Frame(frame))) => match self.rewrite {
                Some(rewrite) => {
                    let mut frame = serde_json::from_slice(frame.bytes()).expect("old relays send JSON");
                    rewrite(&mut frame);
                    client.handle_frame(now, *link, FrameRef::Text(&frame.to_string()));
                }
                None => client.handle_frame(now, *link, frame.as_ref()),
            },
            (Purpose::Link(link), Segment::Pong) => _ = client.handle_alive(now, *link),
            (Purpose::Link(link), Segment::Data(Transmit::Ping)) => {
                client.handle_alive(now, *link);
                self.push(index, true, Segment::Pong);
            }
            (Purpose::Link(link), last) => {
                let ending = match last {
                    Segment::Data(Transmit::Close(code)) => Ending::closed(Some(code)),
                    _ => Ending::failure("reset"),
                };
                client.handle_closed(now, *link, ending);
                wire.purpose = None;
            }
            (Purpose::Check { number, until }, last) => {
                if matches!(last, Segment::Accept) && self.now <= *until {
                    client.handle_check_passed(now, *number);
                }
                wire.purpose = None;
            }
            (Purpose::Probe { text, .. }, Segment::Accept) => {
                let question = Segment::Data(Transmit::Frame(Frame::Text(text.clone())));
                self.push(index, true, question);
            }
            (Purpose::Probe { address, .. }, last) => {
                let answer = match last {
                    Segment::Data(Transmit::Frame(Frame::Text(text))) => read_probe(&text),
                    _ => (!wire.is_open && peer.is_some()).then(Probe::default),
                };
                answer
                    .into_iter()
                    .for_each(|answer| client.handle_answer(now, address, answer, peer.map(|it| it.ip())));
                wire.purpose = None;
            }
        }
    }

    /// Does what the drivers do after any input.
    fn settle(&mut self, index: usize) {
        let now = self.machines[index].local(self.now);
        loop {
            let Machine { client, relay, match_news, .. } = &mut self.machines[index];
            if let Some(event) = relay.as_mut().and_then(|(relay, _)| relay.poll_event()) {
                match (event, client) {
                    (RelayEvent::Probed { probe, from }, Some(client)) => {
                        client.handle_visit(now, &probe, from)
                    }
                    (RelayEvent::Match { code, news }, _) => match_news.push((code, news)),
                    _ => {}
                }
            } else if let Some(command) = relay.as_mut().and_then(|(relay, _)| relay.poll_path(now)) {
                self.udp.carry_out(self.now, &mut self.machines, index, true, command);
            } else if let Some(command) =
                client.as_mut().and_then(|it| it.flush_paths(now).then(|| it.poll_path())?)
            {
                self.udp.carry_out(self.now, &mut self.machines, index, false, command);
            } else if let Some(id) = relay.as_mut().and_then(|(relay, _)| relay.poll_ready()) {
                self.drain_relay(index, id);
            } else if let Some(command) = client.as_mut().and_then(Client::poll_command) {
                self.carry_out(index, command);
            } else if let Some((address, text)) = client.as_mut().and_then(Client::poll_plug_in_probe) {
                self.probe_over_plug_in(index, Address::PlugIn(address), text);
            } else if let Some((link, address)) = client.as_ref().and_then(Client::plug_in_link)
                && !self.wires.iter().any(|wire| wire.carries(index, link))
            {
                let address = Address::PlugIn(address.clone());
                self.open(index, &address, Purpose::Link(link));
            } else if let Some(link) = client.as_mut().and_then(Client::poll_ready) {
                self.drain_client(index, link);
            } else {
                return self.machines[index].read_events(self.now);
            }
        }
    }

    fn drain_relay(&mut self, index: usize, id: ConnId) {
        let now = self.machines[index].local(self.now);
        let Some(wire) = self.wires.iter().position(|wire| wire.to == index && wire.connection == Some(id))
        else {
            return;
        };
        while let Some((relay, _)) = &mut self.machines[index].relay
            && let Some(transmit) = relay.poll_transmit(now, id)
        {
            if matches!(transmit, Transmit::Close(_)) {
                relay.handle_disconnect(now, id);
                self.wires[wire].connection = None;
            }
            self.push(wire, false, Segment::Data(transmit));
        }
    }

    fn drain_client(&mut self, index: usize, link: LinkId) {
        let now = self.machines[index].local(self.now);
        let Some(wire) = self.wires.iter().position(|wire| wire.carries(index, link)) else { return };
        while let Some(client) = &mut self.machines[index].client
            && let Some(transmit) = client.poll_transmit(now, link)
        {
            match &transmit {
                Transmit::Close(_) => {
                    client.handle_closed(now, link, Ending::closed(None));
                    self.wires[wire].purpose = None;
                }
                Transmit::Frame(frame) => {
                    if let Some(sent) = &mut self.sent {
                        let messages =
                            decode(Contract::built_in(), frame.as_ref()).expect("our own frame reads");
                        sent.extend(messages.iter().map(|message| (self.now, index, message.into())));
                    }
                }
                Transmit::Ping => {}
            }
            self.push(wire, true, Segment::Data(transmit));
        }
    }

    fn carry_out(&mut self, index: usize, command: Command) {
        let now = self.machines[index].local(self.now);
        let machine = &mut self.machines[index];
        match (command, machine.relay.as_mut().map(|(relay, _)| relay)) {
            (Command::Dial { link, url }, _) => {
                machine.dials += 1;
                self.open(index, &Address::WebSocket(url), Purpose::Link(link))
            }
            (Command::Probe { url, text }, _) => {
                let (address, until) = (Address::WebSocket(url), self.now + PROBE_TIMEOUT_S);
                machine.probed.extend(address.socket());
                self.open(index, &address.clone(), Purpose::Probe { address, text, until });
            }
            (Command::CheckPath { number, address }, _) => {
                machine.path_checks += 1;
                let until = self.now + PATH_CHECK_TIMEOUT_S;
                self.open(index, &address.into(), Purpose::Check { number, until });
            }
            (Command::StandBy, _) => {
                let port = self.rng.random_range(40_000..60_000);
                let address = machine.start_relay(Machine::embedded_config(), port, &mut self.rng);
                machine.relay.iter_mut().for_each(|(relay, _)| relay.stand_by());
                machine.client.iter_mut().for_each(|client| client.handle_own_server(now, Some(address)));
            }
            (Command::StandDown, Some(relay)) => {
                relay.stop(now);
                while let Some(id) =
                    self.machines[index].relay.as_mut().and_then(|(relay, _)| relay.poll_ready())
                {
                    self.drain_relay(index, id);
                }
                self.close_port(index);
            }
            (Command::SetProbeAnswer(answer), Some(relay)) => relay.set_probe_answer(now, answer),
            (Command::SetOwnPlaces(places), Some(relay)) => relay.set_own_places(places),
            (Command::Rival { probe, from }, Some(relay)) => relay.handle_rival(now, &probe, from),
            (Command::TakeOver(zone), Some(relay)) => relay.take_over(now, *zone),
            (Command::LastMessage { stream_secret, message }, Some(relay)) => {
                relay.handle_last_message(now, &stream_secret, *message)
            }
            (_, None) => {}
        }
    }

    /// As in a game, one probe is under way for each address, and it asks the newest question.
    fn probe_over_plug_in(&mut self, from: usize, address: Address, question: Text) {
        for wire in self.wires.iter_mut().filter(|wire| wire.from == from) {
            if let Some(Purpose::Probe { address: known, text, .. }) = &mut wire.purpose
                && *known == address
            {
                return *text = question;
            }
        }
        let until = self.now + PLUG_IN_PROBE_TIMEOUT_S;
        self.open(from, &address.clone(), Purpose::Probe { address, text: question, until });
    }

    fn open(&mut self, from: usize, address: &Address, purpose: Purpose) {
        let (to, peer) = match address {
            Address::PlugIn(address) => {
                (address.text["steam:".len()..].parse().expect("it is a machine's"), None)
            }
            Address::WebSocket(url) => {
                let ip: IpAddr =
                    url.host_str().and_then(|host| host.parse().ok()).expect("machines have IPv4 addresses");
                let peer = (ip, url.port().expect("no relay is on port 80")).into();
                let mapped = machine_behind(self.machines.iter().map(|machine| machine.router), peer);
                (
                    self.machines.iter().position(|machine| machine.ip == ip).or(mapped).unwrap_or(from),
                    Some(peer),
                )
            }
        };
        let (purpose, up, down) = (Some(purpose), Lane::default(), Lane::default());
        self.wires.push(Wire { from, to, peer, purpose, is_open: false, connection: None, up, down });
        self.push(self.wires.len() - 1, true, Segment::Open);
    }
}

fn without_new_features(frame: Frame) -> Frame {
    let message = decode(Contract::built_in(), frame.as_ref()).ok().and_then(|mut all| all.pop());
    let Some(Message::Hello(mut hello)) = message.map(|envelope| envelope.message) else { return frame };
    let new = [Feature::Binary, Feature::Receipts, Feature::Paths];
    hello.addon_features = new.into_iter().fold(Features::ALL, |all, it| all.keep_if(it, false)).names();
    Frame::Text(Message::Hello(hello).into())
}

fn read_probe(text: &Text) -> Option<Probe> {
    match json::decode(Contract::built_in(), text.as_str()).ok()??.message {
        Message::Probe(probe) => Some(probe),
        _ => None,
    }
}
