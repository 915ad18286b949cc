//! One computer: its own clock, perhaps a game, perhaps a relay.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use deltaplan_link::roster::{MatchNews, ZoneChange, ZoneView};
use deltaplan_link::streams::{Input, StreamId};
use deltaplan_link::{Endpoint, Time, earliest};
use deltaplan_protocol::{Contract, Encoding, Envelope, FrameRef, Object, Text, decode};
use deltaplan_relay::{Limits, Relay, RelayConfig};
use deltaplan_rpc::Multiplayer;
use deltaplan_zone::client::{Client, Event, LinkId, Notice, Owner, TableUpdate};
use deltaplan_zone::{EMBEDDED_SERVER, EVENT_STREAM};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::Value;

use crate::router::Router;

/// No layer uses it.
pub const SPARE_STREAM: StreamId = StreamId::new(3).unwrap();

/// A message that a game has heard, as JSON.
#[derive(Debug)]
pub struct Frame {
    pub kind: String,
    pub from_id: String,
    pub body: Object,
}

impl From<&Envelope> for Frame {
    fn from(envelope: &Envelope) -> Self {
        let json: Value = serde_json::from_str(Text::from(envelope).as_str()).unwrap();
        let kind = envelope.message.kind().to_owned();
        Self { body: json[&kind].as_object().unwrap().clone(), kind, from_id: envelope.from_id.clone() }
    }
}

/// A machine's way to the network. The two machines of a wire each add theirs.
#[derive(Clone, Copy, Default)]
pub struct Uplink {
    pub round_trip_s: f64,
    /// Each way, plus or minus.
    pub jitter_s: f64,
}

/// What happens to a machine's UDP packets, each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct UdpLink {
    pub loss: f64,
    pub reorder: f64,
    pub is_cut: bool,
    /// It reaches servers, and no other game.
    pub has_symmetric_nat: bool,
    /// Added to the way to another game.
    pub detour_s: f64,
}

/// One direction of a machine's cable, which all of its connections share. Its queue has no limit, which is
/// nearly so behind a proxy.
#[derive(Clone, Copy, Default)]
pub struct Pipe {
    /// `None` for no limit.
    pub kbit: Option<f64>,
    pub bytes: usize,
    busy_until: Time,
}

impl Pipe {
    /// Returns when the bytes have passed.
    pub fn carry(&mut self, at: Time, size: usize) -> Time {
        self.bytes += size;
        // Without a limit nothing queues, not even behind what a thin sender has yet to deliver.
        let Some(kbit) = self.kbit else { return self.busy_until.max(at) };
        self.busy_until = self.busy_until.max(at) + size as f64 / (kbit * 125.0);
        self.busy_until
    }

    pub fn stall(&mut self, until: Time) {
        self.busy_until = until;
    }
}

/// What a machine's firewall does. Traffic within the machine always passes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Firewall {
    #[default]
    Off,
    /// A closed port sends no reset, as on Windows.
    Silent,
    /// No connection comes in, as after a dismissed prompt.
    Closed,
    /// Nothing passes, and the machine's own attempts are refused at once, as by a VPN's kill switch.
    Rejecting,
}

pub struct Machine {
    pub ip: IpAddr,
    /// What a relay sees in place of `ip`, behind a router.
    pub public_ip: Option<IpAddr>,
    pub router: Router,
    pub uplink: Uplink,
    pub udp: UdpLink,
    pub up: Pipe,
    pub down: Pipe,
    /// Machines on different sides can't reach each other.
    pub side: u8,
    pub firewall: Firewall,
    /// It is in a network of its own, and only the plug-in transport leads in or out.
    pub is_far: bool,
    /// Its game dials other games over the plug-in transport.
    pub prefers_plug_in: bool,
    /// Its programs don't run, and its clock goes on. A laptop that sleeps is also on a side of its own.
    pub is_frozen: bool,
    /// It answers WebSocket pings even then, as a browser does for a frozen page.
    pub answers_pings: bool,
    pub client: Option<Client>,
    pub relay: Option<(Relay, u16)>,
    /// A blocked game reads no events.
    pub is_blocked: bool,
    /// The link of the last `connected`.
    pub link: (LinkId, Encoding),
    /// What the game knows of its zone.
    pub view: ZoneView,
    /// The game's signals, such as `connected(true)` or `peer_left(2)`, each with the network's time.
    pub trace: Vec<(Time, String)>,
    /// Messages are kept only on request: a long flight has many.
    pub inbox: Option<Vec<Frame>>,
    /// The events that the game has heard: the sender's id, the name and the value.
    pub events: Vec<(String, String, Vec<u8>)>,
    /// What has come on [`SPARE_STREAM`], and when.
    pub spare_stream: Vec<(Time, Input)>,
    pub tables: BTreeMap<Owner, TableUpdate>,
    /// What waits for the match layer, in a game that has one.
    pub match_inputs: Option<Vec<Input>>,
    /// That of a game which uses Godot's multiplayer.
    pub multiplayer: Option<Multiplayer>,
    /// What waits for the dispatcher, beside a relay that has workers.
    pub match_news: Vec<(String, MatchNews)>,
    /// The last `hello`s and probes that other machines have sent to its relay, on request.
    pub overheard: Option<VecDeque<Text>>,
    /// Every message that a server has sent to its game, as JSON, on request.
    pub received: Option<Vec<Text>>,
    /// The sockets that its game has probed.
    pub probed: BTreeSet<SocketAddr>,
    /// How often its game has opened a link, and checked the path to its server.
    pub dials: usize,
    pub path_checks: usize,
    clock_offset: f64,
    clock_rate: f64,
    unix_origin: f64,
}

impl Machine {
    pub fn new(index: usize, rng: &mut StdRng) -> Self {
        Self {
            ip: Ipv4Addr::new(10, 0, 0, index as u8 + 1).into(),
            public_ip: None,
            router: Router::default(),
            uplink: Uplink { round_trip_s: 0.0006, jitter_s: 0.0002 },
            udp: UdpLink::default(),
            up: Pipe::default(),
            down: Pipe::default(),
            side: 0,
            firewall: Firewall::Off,
            is_far: false,
            prefers_plug_in: false,
            is_frozen: false,
            answers_pings: false,
            client: None,
            relay: None,
            is_blocked: false,
            link: Default::default(),
            view: ZoneView::default(),
            trace: Vec::new(),
            inbox: None,
            events: Vec::new(),
            spare_stream: Vec::new(),
            tables: BTreeMap::new(),
            match_inputs: None,
            multiplayer: None,
            match_news: Vec::new(),
            overheard: None,
            received: None,
            probed: BTreeSet::new(),
            dials: 0,
            path_checks: 0,
            clock_offset: rng.random_range(0.0..5000.0),
            // Ordinary crystals.
            clock_rate: 1.0 + rng.random_range(-30e-6..30e-6),
            unix_origin: 1.8e9 + rng.random_range(0.0..5000.0),
        }
    }

    pub fn local(&self, now: Time) -> Time {
        self.clock_offset + now * self.clock_rate
    }

    pub fn next_deadline(&self) -> Option<Time> {
        if self.is_frozen {
            return None;
        }
        let client = self.client.as_ref().and_then(Client::next_deadline);
        let local = earliest([client, self.relay.as_ref().and_then(|(relay, _)| relay.next_deadline())])?;
        Some((local - self.clock_offset) / self.clock_rate + 1e-6)
    }

    /// Returns where the machine itself reaches the relay.
    pub fn start_relay(&mut self, config: RelayConfig, port: u16, rng: &mut StdRng) -> SocketAddr {
        let config = RelayConfig { udp_port: Some(port), ..config };
        self.relay = Some((Relay::new(config, port, self.unix_origin, rng.random()), port));
        (Ipv4Addr::LOCALHOST, port).into()
    }

    /// The machine's own end of a connection to `dialed`.
    pub fn local_end(&self, dialed: SocketAddr) -> SocketAddr {
        let port = self.relay.as_ref().map_or(0, |(_, port)| *port);
        if self.router.mapped_address() == Some(dialed) { (self.ip, port).into() } else { dialed }
    }

    pub fn note_received(&mut self, frame: FrameRef) {
        if let Some(received) = &mut self.received {
            received
                .extend(decode(Contract::built_in(), frame).into_iter().flatten().map(|it| Text::from(&it)));
        }
    }

    pub fn embedded_config() -> RelayConfig {
        let limits = Limits { trusts_lan: true, ..Limits::default() };
        RelayConfig {
            server_version: EMBEDDED_SERVER.to_owned(),
            limits,
            migrates: true,
            ..RelayConfig::default()
        }
    }

    pub fn read_events(&mut self, now: Time) {
        let local = self.local(now);
        let Some(client) = self.client.as_mut().filter(|_| !self.is_blocked) else { return };
        client.catch_up(local);
        while let Some(event) = self.client.as_mut().and_then(Client::poll_event) {
            if let Some(inputs) = &mut self.match_inputs {
                match &event {
                    Event::Notice(Notice::Stream(deltaplan_matches::STREAM, input)) => {
                        inputs.push(input.clone())
                    }
                    Event::Zone(_, view) => inputs.push(Input::Zone(view.clone())),
                    _ => {}
                }
            }
            match (&mut self.multiplayer, &event) {
                (Some(multiplayer), Event::Notice(Notice::Stream(deltaplan_rpc::STREAM, input))) => {
                    multiplayer.handle_input(input.clone())
                }
                (Some(multiplayer), Event::Zone(_, view)) => multiplayer.handle_zone(view),
                _ => {}
            }
            let signal = match event {
                Event::Connected { link, encoding, reconnect, .. } => {
                    self.link = (link, encoding);
                    format!("connected({reconnect})")
                }
                Event::Disconnected { will_reconnect } => format!("disconnected({will_reconnect})"),
                Event::Reconnecting { attempt } => format!("reconnecting({attempt})"),
                Event::Failed { code, .. } => format!("error({code})"),
                Event::Refused { code, .. } => format!("error({code})"),
                Event::Unreadable(cause) => panic!("a relay sent something unreadable: {cause}"),
                Event::Message(envelope) => {
                    self.inbox.iter_mut().for_each(|inbox| inbox.push(Frame::from(&*envelope)));
                    continue;
                }
                Event::Notice(Notice::Stream(SPARE_STREAM, input)) => {
                    self.spare_stream.push((now, input));
                    continue;
                }
                Event::Notice(Notice::Stream(EVENT_STREAM, Input::Message { from, name, data })) => {
                    self.events.push((from.to_wire().to_owned(), name, data));
                    continue;
                }
                Event::Notice(Notice::Table(update)) => {
                    self.show(update);
                    continue;
                }
                Event::Notice(Notice::Stream(EVENT_STREAM, Input::Gap(from))) => {
                    format!("missed({})", from.as_ref().map_or("", Endpoint::to_wire))
                }
                Event::Notice(Notice::Refused(refusal)) => format!("refused({})", refusal.code),
                Event::Zone(change, view) => {
                    if let ZoneChange::PeerLeft(id) = &change {
                        self.tables.remove(&Owner::Peer(id.clone()));
                    }
                    let was_inside = std::mem::replace(&mut self.view, *view).is_inside();
                    match change {
                        ZoneChange::Entered => "zone_entered".to_owned(),
                        ZoneChange::Left if was_inside => "zone_left".to_owned(),
                        ZoneChange::Failed { code, .. } => format!("zone_error({code})"),
                        ZoneChange::PeerJoined(id) => format!("peer_joined({id})"),
                        ZoneChange::PeerLeft(id) => format!("peer_left({id})"),
                        ZoneChange::PeerAway(id) => format!("peer_away({id})"),
                        ZoneChange::PeerReturned(id) => format!("peer_returned({id})"),
                        ZoneChange::Leader => format!("leader({})", self.view.leader_id),
                        ZoneChange::Host(id) => format!("host({id})"),
                        ZoneChange::Isolation => format!("isolated({})", self.view.is_isolated),
                        _ => continue,
                    }
                }
                _ => continue,
            };
            self.trace.push((now, signal));
        }
    }

    pub fn show(&mut self, update: TableUpdate) {
        if self.tables.get(&update.owner).is_none_or(|known| known.revision < update.revision) {
            self.tables.insert(update.owner.clone(), update);
        }
    }

    /// The signals that begin with one of these.
    pub fn signals(&self, beginnings: &[&str]) -> Vec<&str> {
        let signals = self.trace.iter().map(|(_, signal)| signal.as_str());
        signals.filter(|signal| beginnings.iter().any(|start| signal.starts_with(start))).collect()
    }

    /// When the game last got this signal.
    pub fn time_of(&self, wanted: &str) -> Time {
        let found = self.trace.iter().rfind(|(_, signal)| signal == wanted);
        found.unwrap_or_else(|| panic!("no {wanted} in {:?}", self.trace)).0
    }

    pub fn ids(&self) -> Vec<&str> {
        self.view.members.iter().map(|member| member.peer.id.as_str()).collect()
    }
}
