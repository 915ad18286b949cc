//! Finds the addresses at which a peer may reach this socket.

use std::net::SocketAddr;

use deltaplan_link::time::Time;
use rtc_stun::message::{BINDING_REQUEST, MESSAGE_HEADER_SIZE, Message, TransactionId};

use crate::context::Context;
use crate::description::{Candidate, Kind, MAX_CANDIDATES};
use crate::stun::{self, PLAIN_ANSWER_BYTES, Tag};

const MAX_SERVERS: usize = 4;
const RETRY_S: f64 = 0.15;
const TIMEOUT_S: f64 = 0.95;
/// A server's other addresses get this long after one has answered. Often they are of a family that has no route.
const STRAGGLER_S: f64 = 0.35;

pub struct Gatherer {
    candidates: Vec<Candidate>,
    unanswered: Vec<(SocketAddr, TransactionId)>,
    uses_turn: bool,
    next_request: Time,
    stun_ends: Time,
    ends: Time,
}

impl Gatherer {
    pub fn new(
        cx: &mut Context,
        tag: Tag,
        hosts: &[SocketAddr],
        servers: &[SocketAddr],
        uses_turn: bool,
    ) -> Self {
        let now = cx.now();
        let requests =
            servers.iter().take(MAX_SERVERS).map(|server| (*server, tag.transaction(&mut cx.random)));
        Self {
            candidates: hosts.iter().map(|&address| Candidate { kind: Kind::Host, address }).collect(),
            unanswered: requests.collect(),
            uses_turn,
            next_request: now,
            stun_ends: now + TIMEOUT_S,
            ends: now + TIMEOUT_S,
        }
    }

    pub fn handle_response(&mut self, now: Time, response: &Message) {
        let Some(index) = self.unanswered.iter().position(|(_, id)| *id == response.transaction_id) else {
            return;
        };
        let Some(address) = stun::mapped_address(response) else { return };
        self.unanswered.swap_remove(index);
        self.candidates.push(Candidate { kind: Kind::Reflexive, address });
        self.stun_ends = self.stun_ends.min(now + STRAGGLER_S);
    }

    /// Sends what is due, and gives the candidates in SDP's words once there is nothing to wait for.
    pub fn advance(&mut self, cx: &mut Context, allows_loopback: bool) -> Option<Vec<String>> {
        let now = cx.now();
        if now >= self.stun_ends {
            self.unanswered.clear();
        }
        if now >= self.next_request {
            self.next_request = now + RETRY_S;
            for &(server, id) in &self.unanswered {
                let mut request = stun::begin(BINDING_REQUEST, id);
                stun::pad(&mut request, PLAIN_ANSWER_BYTES - MESSAGE_HEADER_SIZE);
                cx.outbox.push(server, None, request.raw);
            }
        }
        let waits_for_turn = self.uses_turn && cx.turn.is_allocating() && now < self.ends;
        if waits_for_turn || !self.unanswered.is_empty() {
            return None;
        }
        let relayed = cx.turn.relayed_address().filter(|_| self.uses_turn);
        self.candidates.extend(relayed.map(|address| Candidate { kind: Kind::Relayed, address }));
        Some(self.finish(allows_loopback))
    }

    fn finish(&self, allows_loopback: bool) -> Vec<String> {
        let mut chosen: Vec<Candidate> = Vec::new();
        for candidate in self.candidates.iter().filter(|candidate| candidate.is_usable(allows_loopback)) {
            if chosen.iter().all(|other| other.address != candidate.address) {
                chosen.push(*candidate);
            }
        }
        // A machine with many interfaces gives up the last of those, and keeps its public addresses.
        let hosts = chosen.iter().filter(|candidate| candidate.kind == Kind::Host).count();
        chosen.drain(hosts - chosen.len().saturating_sub(MAX_CANDIDATES)..hosts);
        chosen.iter().enumerate().map(|(index, candidate)| candidate.to_sdp(index)).collect()
    }

    pub fn next_deadline(&self) -> Time {
        if self.unanswered.is_empty() { self.ends } else { self.next_request.min(self.stun_ends) }
    }
}
