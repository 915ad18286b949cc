//! The drivers' part of UDP paths. ICE and DTLS take their round trips here, and a description only names an end.

use std::collections::BTreeMap;

use deltaplan_link::Time;
use deltaplan_link::path::{MAX_PACKET_BYTES, PathCommand, PathEvent, PathId, Remote};
use deltaplan_protocol::v1::AddonDescription;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::machine::{Firewall, Machine};

/// Ethernet, IP, UDP and DTLS.
const HEADER_BYTES: usize = 79;
const HANDSHAKE_TRIPS: f64 = 8.0;
const CHECK_INTERVAL_S: f64 = 0.2;
const REORDER_S: f64 = 0.03;

/// One end of a path.
#[derive(Clone, Copy, PartialEq)]
pub struct End {
    pub machine: usize,
    pub is_relay: bool,
    pub path: PathId,
}

struct Socket {
    end: End,
    is_direct: bool,
    other: Option<u64>,
    last_due: Time,
}

enum Step {
    Event(PathEvent),
    Connect,
}

pub struct Udp {
    rng: StdRng,
    sockets: BTreeMap<u64, Socket>,
    /// By the time in nanoseconds, and then in order. Each has the socket that it is for.
    steps: BTreeMap<(u64, u64), (u64, Step)>,
    counter: u64,
    /// How often a game has gathered its addresses for another.
    pub addresses_shown: usize,
    pub direct_bytes: usize,
}

impl Udp {
    pub fn new(seed: u64) -> Self {
        let (sockets, steps, rng) = (BTreeMap::new(), BTreeMap::new(), StdRng::seed_from_u64(seed));
        Self { rng, sockets, steps, counter: 0, addresses_shown: 0, direct_bytes: 0 }
    }

    /// The ends of direct paths that this machine has open.
    pub fn direct_ends(&self, machine: usize) -> usize {
        self.sockets.values().filter(|socket| socket.is_direct && socket.end.machine == machine).count()
    }

    /// The newest direct path of this machine.
    pub fn direct_path(&self, machine: usize) -> PathId {
        self.sockets
            .values()
            .rfind(|it| it.is_direct && it.end.machine == machine)
            .expect("it has a path")
            .end
            .path
    }

    pub fn end_process(&mut self, machine: usize, is_relay: bool) {
        self.sockets.retain(|_, socket| (socket.end.machine, socket.end.is_relay) != (machine, is_relay));
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.steps.first_key_value().map(|((at, _), _)| *at as f64 / 1e9)
    }

    pub fn carry_out(
        &mut self,
        now: Time,
        machines: &mut [Machine],
        machine: usize,
        is_relay: bool,
        command: PathCommand,
    ) {
        let find = |path| {
            self.sockets.iter().find(|(_, it)| it.end == End { machine, is_relay, path }).map(|(id, _)| *id)
        };
        let named = |description: AddonDescription| description.ufrag.parse().ok();
        match command {
            PathCommand::Open { path, remote, offer } => {
                assert!(find(path).is_none(), "a path's id is used twice");
                let (is_direct, end) =
                    (matches!(remote, Remote::Peer { .. }), End { machine, is_relay, path });
                self.addresses_shown += usize::from(is_direct);
                self.counter += 1;
                let id = self.counter;
                self.sockets
                    .insert(id, Socket { end, is_direct, other: offer.and_then(named), last_due: now });
                let description = AddonDescription { ufrag: id.to_string(), ..AddonDescription::default() };
                self.plan(now, id, Step::Event(PathEvent::Described(description)));
            }
            PathCommand::Answer { path, answer } => {
                if let Some(id) = find(path) {
                    self.sockets.get_mut(&id).unwrap().other = named(answer);
                    self.plan(now, id, Step::Connect);
                }
            }
            PathCommand::Send { path, packet } => {
                find(path).into_iter().for_each(|id| self.send(now, machines, id, packet.clone()))
            }
            PathCommand::Close { path } => _ = find(path).map(|id| self.sockets.remove(&id)),
        }
    }

    /// Takes the next step, which may have an event for an end.
    pub fn step(&mut self, now: Time, machines: &[Machine]) -> Option<(End, PathEvent)> {
        let (_, (id, step)) = self.steps.pop_first()?;
        let Socket { end, other, .. } = *self.sockets.get(&id)?;
        match step {
            Step::Event(PathEvent::Packet(_)) if machines[end.machine].is_frozen => {}
            Step::Event(event) if !machines[end.machine].is_frozen => return Some((end, event)),
            Step::Connect if let Some(delay_s) = self.delay_s(machines, id) => {
                for id in [other?, id] {
                    self.plan(
                        now + HANDSHAKE_TRIPS * delay_s,
                        id,
                        Step::Event(PathEvent::Opened { is_turn: false }),
                    );
                }
            }
            step => self.plan(now + CHECK_INTERVAL_S, id, step),
        }
        None
    }

    fn send(&mut self, now: Time, machines: &mut [Machine], id: u64, packet: Vec<u8>) {
        assert!(packet.len() <= MAX_PACKET_BYTES);
        let Some(delay_s) = self.delay_s(machines, id) else { return };
        let Socket { end, other: Some(other), is_direct, .. } = self.sockets[&id] else { return };
        let (from, to, size) = (end.machine, self.sockets[&other].end.machine, packet.len() + HEADER_BYTES);
        self.direct_bytes += if is_direct { size } else { 0 };
        let mut at = machines[from].up.carry(now, size);
        let [one, another] = [from, to].map(|machine| machines[machine].udp);
        if self.rng.random_bool(one.loss) || self.rng.random_bool(another.loss) {
            return;
        }
        at = machines[to].down.carry(at, size) + delay_s;
        let last_due = &mut self.sockets.get_mut(&id).unwrap().last_due;
        *last_due = last_due.max(at);
        let at =
            *last_due + if self.rng.random_bool(one.reorder.max(another.reorder)) { REORDER_S } else { 0.0 };
        self.plan(at, other, Step::Event(PathEvent::Packet(packet)));
    }

    /// One way from this socket to its other end. `None` if nothing gets there.
    fn delay_s(&mut self, machines: &[Machine], id: u64) -> Option<f64> {
        let socket = &self.sockets[&id];
        let both = [socket, self.sockets.get(&socket.other?)?].map(|it| &machines[it.end.machine]);
        let is_cut = |machine: &&Machine| {
            machine.udp.is_cut
                || machine.is_far
                || machine.firewall == Firewall::Rejecting
                || (socket.is_direct && machine.udp.has_symmetric_nat)
        };
        if both.iter().any(is_cut) || both[0].side != both[1].side {
            return None;
        }
        let leg = |machine: &&Machine| {
            let jitter_s = machine.uplink.jitter_s * self.rng.random_range(-1.0..=1.0);
            (machine.uplink.round_trip_s / 2.0 + jitter_s).max(0.0)
                + if socket.is_direct { machine.udp.detour_s } else { 0.0 }
        };
        Some(0.00005 + both.iter().map(leg).sum::<f64>())
    }

    fn plan(&mut self, at: Time, id: u64, step: Step) {
        self.counter += 1;
        self.steps.insert(((at * 1e9).ceil() as u64, self.counter), (id, step));
    }
}
