//! A fuzz target: a game and a server, and a script that tampers with all that passes between them.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_protocol::v1::AddonDescription;
use rtc_stun::attributes::{ATTR_FINGERPRINT, ATTR_MESSAGE_INTEGRITY};

use crate::endpoint::Endpoint;
use crate::stun;

const SERVER: usize = 1;
const ADDRESSES: [SocketAddr; 2] = [address(1), address(2)];
/// It sends what others forge, and answers nothing.
const STRANGER: SocketAddr = address(3);
const MAX_PATHS: PathId = 12;

const fn address(last: u8) -> SocketAddr {
    SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, last), 8080))
}

/// Each step is an operation, a length, and that many bytes. Nothing panics, no timer spins, every packet is one that
/// the other end has sent, and a lane's server sends a stranger no more than it got.
pub fn fuzz(mut script: &[u8]) {
    let mut rig = Rig::new();
    while let [operation, length, rest @ ..] = script {
        let argument;
        (argument, script) = rest.split_at(rest.len().min(usize::from(*length)));
        rig.step(*operation, argument);
    }
    for path in 0..rig.paths {
        (0..2).for_each(|side| rig.command(side, PathCommand::Close { path }));
    }
    assert!(rig.ends.iter().all(|end| end.next_deadline().is_none()));
}

struct Rig {
    now: f64,
    ends: [Endpoint; 2],
    paths: PathId,
    has_peers: bool,
    /// The receiver and the bytes.
    flights: VecDeque<(usize, Vec<u8>)>,
    descriptions: [Option<AddonDescription>; 2],
    passwords: Vec<String>,
    sent: Vec<(usize, PathId, Vec<u8>)>,
    strangers_credit: usize,
}

impl Rig {
    fn new() -> Self {
        let mut ends = [false, true].map(|is_server| Endpoint::new(is_server).expect("it has cryptography"));
        (0..2).for_each(|side| ends[side].set_local_addresses(vec![ADDRESSES[side]]));
        let (flights, descriptions, passwords, sent) = Default::default();
        Self {
            now: 0.0,
            ends,
            paths: 0,
            has_peers: false,
            flights,
            descriptions,
            passwords,
            sent,
            strangers_credit: 0,
        }
    }

    fn step(&mut self, operation: u8, argument: &[u8]) {
        let (side, flag, number) = (usize::from(operation >> 3 & 1), operation & 16 != 0, operation >> 5);
        let path = PathId::from(number);
        match operation & 7 {
            0 if self.paths < MAX_PATHS => self.open(side == 1, flag, number, argument),
            1 => {
                for _ in 0..=operation >> 3 {
                    if let Some((to, bytes)) = self.flights.pop_front() {
                        self.deliver(to, false, &bytes);
                    }
                }
            }
            2 if flag => self.command(side, PathCommand::Close { path }),
            2 => drop(self.flights.remove(number.into())),
            3 => {
                self.now += 0.01 * f64::from(operation >> 3).powi(2);
                for side in 0..2 {
                    self.ends[side].handle_timeout(self.now);
                    assert!(self.ends[side].next_deadline().is_none_or(|at| at > self.now));
                    self.collect(side);
                }
            }
            4 => self.deliver(side, flag, argument),
            5 | 6 => {
                if let Some((to, bytes)) = self.flights.get(number.into()).cloned() {
                    let bytes = self.tamper(bytes, argument, operation & 7 == 6);
                    self.deliver(to, flag, &bytes);
                }
            }
            _ => {
                self.sent.push((side, path, argument.to_vec()));
                self.command(side, PathCommand::Send { path, packet: argument.to_vec() });
            }
        }
    }

    /// `text` stands in for the part of both descriptions that `part` picks.
    fn open(&mut self, is_peer: bool, needs_sctp: bool, part: u8, text: &[u8]) {
        // A browser has a port and a certificate for each path, and these two ends have one of each.
        let needs_sctp = needs_sctp && self.paths == 0;
        let edit = |description: Option<AddonDescription>| {
            let (mut description, words) = (description?, String::from_utf8_lossy(text));
            match part {
                1 => description.ufrag = words.into(),
                2 => description.password = words.into(),
                3 => description.fingerprint = text.to_vec(),
                _ => description.candidates.extend(words.lines().map(str::to_owned)),
            }
            Some(AddonDescription { needs_sctp, ..description })
        };
        let peer = || Remote::Peer { stun: Vec::new(), turn: None };
        let [first, second] = if is_peer {
            [peer(), peer()]
        } else {
            [Remote::Server(vec![ADDRESSES[SERVER]]), Remote::Client]
        };
        let path = self.paths;
        self.paths += 1;
        self.has_peers |= is_peer;
        self.command(0, PathCommand::Open { path, remote: first, offer: None });
        let offer = edit(self.descriptions[0].take());
        self.command(SERVER, PathCommand::Open { path, remote: second, offer });
        if let Some(answer) = edit(self.descriptions[SERVER].take()) {
            self.command(0, PathCommand::Answer { path, answer });
        }
    }

    /// Each three bytes of `changes` are a place and a mask. The other end knows the passwords, so it can sign.
    fn tamper(&self, mut bytes: Vec<u8>, changes: &[u8], signs: bool) -> Vec<u8> {
        let provider = rtc_crypto::default_provider().expect("it has cryptography");
        let has_signed = |password: &&String| {
            stun::decode(&bytes).is_some_and(|mut it| stun::verify(&mut it, password, provider.crypto()))
        };
        let password = self.passwords.iter().filter(|_| signs).find(has_signed);
        for &[high, low, mask] in changes.as_chunks().0 {
            let place = usize::from(u16::from_be_bytes([high, low])) % bytes.len();
            bytes[place] ^= mask;
        }
        let Some((password, changed)) = password.zip(stun::decode(&bytes)) else { return bytes };
        let mut message = stun::begin(changed.typ, changed.transaction_id);
        for attribute in &changed.attributes.0 {
            if ![ATTR_MESSAGE_INTEGRITY, ATTR_FINGERPRINT].contains(&attribute.typ) {
                message.add(attribute.typ, &attribute.value);
            }
        }
        stun::sign(message, password, provider.crypto())
    }

    fn command(&mut self, side: usize, command: PathCommand) {
        self.ends[side].handle_command(self.now, command);
        self.collect(side);
    }

    fn deliver(&mut self, side: usize, is_forged: bool, bytes: &[u8]) {
        self.strangers_credit += if is_forged && side == SERVER { bytes.len() } else { 0 };
        let from = if is_forged { STRANGER } else { ADDRESSES[1 - side] };
        self.ends[side].handle_datagram(self.now, from, None, bytes, |_| false);
        self.collect(side);
    }

    fn collect(&mut self, side: usize) {
        while let Some((path, event)) = self.ends[side].poll_event() {
            match event {
                PathEvent::Described(description) => {
                    self.passwords.push(description.password.clone());
                    self.descriptions[side] = Some(description);
                }
                PathEvent::Packet(packet) => {
                    let sent = (1 - side, path, packet);
                    let index = self.sent.iter().position(|other| *other == sent);
                    self.sent.swap_remove(index.expect("a packet was sent as often as it comes"));
                }
                PathEvent::Opened { .. } | PathEvent::Closed(_) => {}
            }
        }
        while let Some(datagram) = self.ends[side].poll_transmit() {
            if datagram.to == ADDRESSES[1 - side] {
                self.flights.push_back((1 - side, datagram.bytes.into()));
            } else if side == SERVER && !self.has_peers {
                let credit = self.strangers_credit.checked_sub(datagram.bytes.len());
                self.strangers_credit = credit.expect("a stranger gets no more than it sent");
            }
        }
    }
}
