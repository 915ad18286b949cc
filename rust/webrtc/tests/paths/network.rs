//! Hosts, routers and a lossy internet between them. Host 0 is the server.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_link::time::{Time, earliest};
use deltaplan_protocol::v1::{AddonDescription, AddonTurn};
use deltaplan_webrtc::Endpoint;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::router::{Nat, Router};
use crate::turn_server::{self, TurnServer};

pub const SERVER: usize = 0;

/// A host, and a path of its.
pub type End = (usize, PathId);

pub fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

pub struct Host {
    pub endpoint: Endpoint,
    pub address: SocketAddr,
    router: Option<usize>,
}

#[derive(Clone)]
pub struct Flight {
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub bytes: Vec<u8>,
}

/// What a path has reported.
#[derive(Default)]
pub struct Report {
    pub description: Option<AddonDescription>,
    pub is_turn: Option<bool>,
    pub packets: Vec<(Time, Vec<u8>)>,
    pub closed: Option<String>,
}

pub struct Network {
    pub now: Time,
    /// One way.
    pub delay_s: f64,
    pub jitter_s: f64,
    pub loss: f64,
    /// Each end is told that the other is a browser.
    pub needs_sctp: bool,
    pub random: StdRng,
    pub hosts: Vec<Host>,
    pub routers: Vec<Router>,
    pub turn: TurnServer,
    /// Everything that hosts have sent, with the source address that its receiver sees.
    pub log: Vec<Flight>,
    reports: HashMap<End, Report>,
    /// By the microsecond of arrival, and then in order.
    flights: BTreeMap<(u64, u64), (Flight, Option<usize>)>,
    count: u64,
}

impl Network {
    pub fn new(seed: u64) -> Self {
        let server = Host {
            endpoint: Endpoint::new(true).unwrap(),
            address: address("203.0.113.1:8080"),
            router: None,
        };
        Self {
            now: 1000.0,
            delay_s: 0.03,
            jitter_s: 0.0,
            loss: 0.0,
            needs_sctp: false,
            random: StdRng::seed_from_u64(seed),
            hosts: vec![server],
            routers: Vec::new(),
            turn: TurnServer::new(),
            log: Vec::new(),
            reports: HashMap::new(),
            flights: BTreeMap::new(),
            count: 0,
        }
    }

    /// Adds a game behind a router of its own, or with a public address.
    pub fn add(&mut self, nat: Option<Nat>) -> usize {
        let ip = IpAddr::from([198, 51, 100, self.hosts.len() as u8]);
        let Some(nat) = nat else { return self.add_at(SocketAddr::new(ip, 7000), None) };
        self.routers.push(Router::new(nat, ip));
        self.add_behind(self.routers.len() - 1)
    }

    pub fn add_behind(&mut self, router: usize) -> usize {
        self.add_at(SocketAddr::from(([192, 168, 1, self.hosts.len() as u8], 7000)), Some(router))
    }

    pub fn add_at(&mut self, address: SocketAddr, router: Option<usize>) -> usize {
        let mut endpoint = Endpoint::new(false).unwrap();
        endpoint.set_local_addresses(vec![address]);
        self.hosts.push(Host { endpoint, address, router });
        self.hosts.len() - 1
    }

    pub fn report(&self, end: End) -> &Report {
        &self.reports[&end]
    }

    pub fn peer(&self, turn: Option<AddonTurn>) -> Remote {
        Remote::Peer { stun: vec![self.hosts[SERVER].address], turn }
    }

    pub fn command(&mut self, host: usize, command: PathCommand) {
        self.hosts[host].endpoint.handle_command(self.now, command);
        self.collect(host);
    }

    pub fn send(&mut self, (host, path): End, packet: &[u8]) {
        self.command(host, PathCommand::Send { path, packet: packet.to_vec() });
    }

    pub fn close(&mut self, (host, path): End) {
        self.command(host, PathCommand::Close { path });
    }

    pub fn answer(&mut self, (host, path): End, answer: AddonDescription) {
        self.command(host, PathCommand::Answer { path, answer });
    }

    pub fn open(&mut self, host: usize, remote: Remote, offer: Option<AddonDescription>) -> End {
        self.count += 1;
        let path = self.count;
        self.reports.insert((host, path), Report::default());
        self.command(host, PathCommand::Open { path, remote, offer });
        (host, path)
    }

    /// Waits for an end's description, and for its way through the server.
    pub fn signal(&mut self, end: End) -> AddonDescription {
        assert!(self.run_until(1.0, |net| net.report(end).description.is_some()), "gathering takes too long");
        self.run(self.delay_s);
        AddonDescription { needs_sctp: self.needs_sctp, ..self.report(end).description.clone().unwrap() }
    }

    /// Exchanges the descriptions, which `edit` may change on their way. It is told which one is the offer.
    pub fn negotiate(
        &mut self,
        offerer: (usize, Remote),
        answerer: (usize, Remote),
        edit: impl Fn(bool, &mut AddonDescription),
    ) -> [End; 2] {
        let first = self.open(offerer.0, offerer.1, None);
        let mut offer = self.signal(first);
        edit(true, &mut offer);
        let second = self.open(answerer.0, answerer.1, Some(offer));
        let mut answer = self.signal(second);
        edit(false, &mut answer);
        self.answer(first, answer);
        [first, second]
    }

    pub fn lane(&mut self, client: usize) -> [End; 2] {
        let server = Remote::Server(vec![self.hosts[SERVER].address]);
        self.negotiate((client, server), (SERVER, Remote::Client), |_, _| {})
    }

    pub fn peers(&mut self, offerer: usize, answerer: usize, turn: Option<AddonTurn>) -> [End; 2] {
        self.negotiate((offerer, self.peer(turn.clone())), (answerer, self.peer(turn)), |_, _| {})
    }

    pub fn opens(&mut self, ends: [End; 2], within_s: f64) -> bool {
        self.run_until(within_s, |net| ends.iter().all(|end| net.report(*end).is_turn.is_some()))
    }

    /// Whether a packet gets through each way, with no loss.
    pub fn carries(&mut self, ends: [End; 2]) -> bool {
        let loss = std::mem::take(&mut self.loss);
        let has_arrived = [[ends[0], ends[1]], [ends[1], ends[0]]].map(|[from, to]| {
            let packet = self.random.random::<u64>().to_be_bytes();
            self.send(from, &packet);
            self.run_until(1.0, |net| net.report(to).packets.iter().any(|(_, other)| *other == packet))
        });
        self.loss = loss;
        has_arrived == [true; 2]
    }

    /// Hands a host a datagram with any source address.
    pub fn inject(&mut self, host: usize, from: SocketAddr, bytes: &[u8]) {
        let local_ip = Some(self.hosts[host].address.ip());
        self.hosts[host].endpoint.handle_datagram(self.now, from, local_ip, bytes, |_| false);
        self.collect(host);
    }

    pub fn bytes_to(&self, to: SocketAddr) -> usize {
        self.log.iter().filter(|flight| flight.to == to).map(|flight| flight.bytes.len()).sum()
    }

    pub fn run(&mut self, seconds: f64) {
        self.run_until(seconds, |_| false);
    }

    pub fn run_until(&mut self, seconds: f64, is_done: impl Fn(&Self) -> bool) -> bool {
        let end = self.now + seconds;
        while !is_done(self) {
            let arrival = self.flights.first_key_value().map(|((micros, _), _)| *micros as f64 / 1e6);
            let timers = self.hosts.iter().map(|host| host.endpoint.next_deadline());
            let Some(next) = earliest(timers.chain([arrival])).filter(|next| *next <= end) else {
                self.now = end;
                return false;
            };
            self.now = self.now.max(next);
            if arrival == Some(next) {
                let (flight, lan) = self.flights.pop_first().unwrap().1;
                self.deliver(flight, lan);
                continue;
            }
            for host in 0..self.hosts.len() {
                self.hosts[host].endpoint.handle_timeout(self.now);
                let deadline = self.hosts[host].endpoint.next_deadline();
                assert!(deadline.is_none_or(|at| at > self.now), "a driver would spin");
                self.collect(host);
            }
        }
        true
    }

    fn collect(&mut self, host: usize) {
        while let Some((path, event)) = self.hosts[host].endpoint.poll_event() {
            let report = self.reports.get_mut(&(host, path)).unwrap();
            assert_eq!(report.closed, None, "an event follows the last");
            match event {
                PathEvent::Described(description) => {
                    assert!(report.description.replace(description).is_none())
                }
                PathEvent::Opened { is_turn } => assert!(report.is_turn.replace(is_turn).is_none()),
                PathEvent::Packet(packet) => {
                    assert!(report.is_turn.is_some(), "a packet comes before the path is open");
                    report.packets.push((self.now, packet));
                }
                PathEvent::Closed(reason) => report.closed = Some(reason),
            }
        }
        while let Some(datagram) = self.hosts[host].endpoint.poll_transmit() {
            let Host { address, router, .. } = self.hosts[host];
            assert!(datagram.bytes.len() <= 1232, "{} bytes don't fit every link", datagram.bytes.len());
            assert!(datagram.local_ip.is_none_or(|ip| ip == address.ip()));
            let lan = router.filter(|_| matches!(datagram.to.ip(), IpAddr::V4(ip) if ip.is_private()));
            let from = match router.filter(|_| lan.is_none()) {
                Some(router) => self.routers[router].pass_out(address, datagram.to),
                None => Some(address),
            };
            let Some(from) = from else { continue };
            let flight = Flight { from, to: datagram.to, bytes: datagram.bytes.into() };
            self.log.push(flight.clone());
            self.launch(flight, lan);
        }
    }

    fn launch(&mut self, flight: Flight, lan: Option<usize>) {
        let delay_s =
            if lan.is_some() { 0.001 } else { self.delay_s + self.jitter_s * self.random.random::<f64>() };
        if !self.random.random_bool(self.loss) {
            self.count += 1;
            self.flights.insert((((self.now + delay_s) * 1e6) as u64, self.count), (flight, lan));
        }
    }

    fn deliver(&mut self, Flight { from, to, bytes }: Flight, lan: Option<usize>) {
        if to.ip() == address(turn_server::ADDRESS).ip() {
            for (from, to, bytes) in self.turn.handle(self.now, from, to, &bytes) {
                self.launch(Flight { from, to, bytes }, None);
            }
            return;
        }
        let (to, lan) = match self.routers.iter().position(|router| router.ip == to.ip()) {
            // These routers don't turn a datagram back to their own network.
            Some(_) if from.ip() == to.ip() => return,
            Some(router) => (self.routers[router].pass_in(from, to.port()), Some(router)),
            None => (Some(to), lan),
        };
        if let Some(host) = self.hosts.iter().position(|host| Some(host.address) == to && host.router == lan)
        {
            self.inject(host, from, &bytes);
        }
    }
}
