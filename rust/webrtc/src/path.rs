//! One path: its candidates, ICE, DTLS and perhaps SCTP, joined together.
//!
//! Native ends put each datagram of the DTLS handshake into a signed STUN indication. A handshake has no keys yet, so
//! junk could otherwise end it, and two paths between the same sockets would read each other's. A browser's is bare.

use std::net::SocketAddr;

use deltaplan_link::path::{MAX_PACKET_BYTES, PathEvent, PathId, Remote};
use deltaplan_link::time::{Time, earliest};
use deltaplan_protocol::v1::AddonDescription;
use rtc_stun::attributes::ATTR_DATA;
use rtc_stun::message::{CLASS_INDICATION, CLASS_REQUEST, CLASS_SUCCESS_RESPONSE, Message};

use crate::context::Context;
use crate::description::{self, Candidate, Kind, MAX_CANDIDATES};
use crate::dtls::{self, Dtls};
use crate::gather::Gatherer;
use crate::ice::{Agent, Role};
use crate::routes::Source;
use crate::sctp::Channel;
use crate::socket::is_unicast;
use crate::stun::{self, Tag};

/// An error ends the path, and is its reason.
pub type Outcome = Result<(), String>;

pub struct Path {
    id: PathId,
    agent: Agent,
    gatherer: Option<Gatherer>,
    /// A server's addresses. Only a peer's come from its description.
    servers: Option<Vec<SocketAddr>>,
    allows_loopback: bool,
    uses_turn: bool,
    /// The other end's description, until our own is ready.
    waiting: Option<AddonDescription>,
    /// A handshake datagram that has overtaken the answer which proves its route.
    early: Option<(Source, Vec<u8>)>,
    dtls: Option<Dtls>,
    is_browser: bool,
    channel: Option<Box<Channel>>,
    is_open: bool,
}

impl Path {
    pub fn new(
        cx: &mut Context,
        id: PathId,
        tag: Tag,
        remote: Remote,
        is_offerer: bool,
        hosts: &[SocketAddr],
    ) -> Self {
        let (mut allows_loopback, mut uses_turn) = (false, false);
        let (role, servers, gatherer) = match remote {
            Remote::Server(addresses) => {
                (Role::Client, Some(addresses), Gatherer::new(cx, tag, &[], &[], false))
            }
            Remote::Client => (Role::Lite, Some(Vec::new()), Gatherer::new(cx, tag, &[], &[], false)),
            Remote::Peer { mut stun, turn } => {
                stun.retain(|server| is_unicast(*server));
                allows_loopback = stun.iter().any(|server| server.ip().is_loopback());
                uses_turn = turn.is_some_and(|login| cx.turn.acquire(&cx.clock, &mut cx.outbox, login));
                let role = if is_offerer { Role::Controlling } else { Role::Controlled };
                (role, None, Gatherer::new(cx, tag, hosts, &stun, uses_turn))
            }
        };
        Self {
            id,
            agent: Agent::new(cx, id, tag, role),
            gatherer: Some(gatherer),
            servers,
            allows_loopback,
            uses_turn,
            waiting: None,
            early: None,
            dtls: None,
            is_browser: false,
            channel: None,
            is_open: false,
        }
    }

    pub fn tag(&self) -> Tag {
        self.agent.tag()
    }

    pub fn is_gathering(&self) -> bool {
        self.gatherer.is_some()
    }

    /// Takes the offer or the answer. Only the first counts.
    pub fn handle_description(&mut self, description: AddonDescription) -> Outcome {
        if self.waiting.is_none() && self.dtls.is_none() {
            description::validate(&description)?;
            self.waiting = Some(description);
        }
        Ok(())
    }

    pub fn handle_stun(&mut self, cx: &mut Context, source: Source, mut message: Message) -> Outcome {
        if source.route.is_relayed && !self.uses_turn {
            return Ok(());
        }
        match (message.typ.class, &mut self.gatherer) {
            (CLASS_SUCCESS_RESPONSE, Some(gatherer)) => gatherer.handle_response(cx.now(), &message),
            (CLASS_SUCCESS_RESPONSE, None) => {
                self.agent.handle_response(cx, source, &mut message);
                if let Some((source, records)) =
                    self.early.take_if(|(early, _)| self.agent.is_proven(early.route))
                {
                    self.handle_handshake(cx, source, &records)?;
                }
            }
            (CLASS_REQUEST, _) if self.agent.verify(cx, &mut message) => {
                self.agent.handle_request(cx, source, &message)
            }
            (CLASS_INDICATION, _) if self.agent.verify(cx, &mut message) => {
                let Some(records) = stun::attribute(&message, ATTR_DATA) else { return Ok(()) };
                if self.agent.is_proven(source.route) {
                    self.handle_handshake(cx, source, records)?;
                } else {
                    self.early = Some((source, records.to_vec()));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads a datagram of DTLS from a proven route, and says whether it was this path's.
    pub fn handle_dtls(&mut self, cx: &mut Context, source: Source, datagram: &[u8]) -> Result<bool, String> {
        let mut is_ours = false;
        for record in dtls::records(datagram) {
            if dtls::is_encrypted(record) {
                is_ours |= self.handle_record(cx, source, record)?;
            } else if self.is_browser && dtls::is_handshake(record) {
                // The newest path on a route is asked first, and older ones shouldn't answer its handshake too.
                is_ours |= self.dtls.as_ref().is_some_and(|dtls| !dtls.is_open());
                self.handle_handshake(cx, source, record)?;
            }
        }
        Ok(is_ours)
    }

    pub fn send(&mut self, cx: &Context, packet: Vec<u8>) {
        if !self.is_open || packet.len() > MAX_PACKET_BYTES {
            return;
        }
        match (&mut self.channel, &mut self.dtls) {
            (Some(channel), _) => channel.send(cx.clock.instant(), packet),
            (None, Some(dtls)) => dtls.encrypt(&cx.clock, &packet),
            (None, None) => {}
        }
    }

    /// Does whatever an input or the time has made possible, from the lowest layer up.
    pub fn advance(&mut self, cx: &mut Context) -> Outcome {
        if !self.is_open {
            self.describe(cx);
            self.start(cx)?;
            self.agent.advance(cx)?;
        }
        let Some(dtls) = &mut self.dtls else { return Ok(()) };
        if !dtls.is_open() && self.agent.has_route() {
            dtls.advance(&cx.clock)?;
        }
        if self.is_browser && dtls.is_open() && self.channel.is_none() {
            self.channel = Some(Box::new(Channel::new(cx.clock.instant(), self.agent.role().controls())?));
        }
        if let Some(channel) = &mut self.channel {
            channel.advance(cx.clock.instant())?;
        }
        if !self.is_open && dtls.is_open() && self.channel.as_ref().is_none_or(|channel| channel.is_open()) {
            self.is_open = true;
            self.agent.settle();
            cx.report(self.id, PathEvent::Opened { is_turn: self.agent.is_turn() });
        }
        if let Some(channel) = &mut self.channel {
            while let Some(packet) = channel.poll_packet() {
                cx.report(self.id, PathEvent::Packet(packet));
            }
            while let Some(packet) = channel.poll_transmit(cx.clock.instant()) {
                dtls.encrypt(&cx.clock, &packet);
            }
        }
        self.flush(cx);
        Ok(())
    }

    pub fn next_deadline(&self, cx: &Context) -> Option<Time> {
        earliest([
            self.gatherer.as_ref().map(Gatherer::next_deadline),
            self.agent.next_deadline(),
            self.dtls.as_ref().and_then(Dtls::next_deadline),
            self.channel.as_ref().and_then(|channel| channel.next_deadline()).map(|at| cx.clock.time_of(at)),
        ])
    }

    pub fn close(mut self, cx: &mut Context) {
        if let Some(dtls) = &mut self.dtls {
            dtls.close(&cx.clock);
        }
        self.flush(cx);
        self.agent.close(cx);
        if self.uses_turn {
            cx.turn.release(&cx.clock, &mut cx.outbox);
        }
    }

    fn describe(&mut self, cx: &mut Context) {
        let Some(candidates) = self.gatherer.as_mut().and_then(|it| it.advance(cx, self.allows_loopback))
        else {
            return;
        };
        self.gatherer = None;
        let description = AddonDescription {
            ufrag: self.agent.tag().ufrag(),
            password: self.agent.password().to_owned(),
            fingerprint: cx.identity.fingerprint.clone(),
            candidates,
            needs_sctp: false,
        };
        cx.report(self.id, PathEvent::Described(description));
    }

    /// Begins ICE once both ends are described.
    fn start(&mut self, cx: &mut Context) -> Outcome {
        let Some(remote) = self.waiting.take_if(|_| self.gatherer.is_none()) else { return Ok(()) };
        let candidates: Vec<_> = match self.servers.take() {
            Some(servers) => {
                let usable = servers.into_iter().filter(|address| is_unicast(*address)).take(MAX_CANDIDATES);
                usable.map(|address| Candidate { kind: Kind::Host, address }).collect()
            }
            None => description::candidates(&remote, self.allows_loopback).collect(),
        };
        self.is_browser = remote.needs_sctp;
        self.dtls =
            Some(Dtls::new(&cx.identity, self.agent.role().controls(), remote.fingerprint, self.is_browser)?);
        let relayed = cx.turn.relayed_address().filter(|_| self.uses_turn);
        self.agent.start(cx.now(), remote.ufrag, remote.password, &candidates, relayed);
        Ok(())
    }

    fn handle_handshake(&mut self, cx: &mut Context, source: Source, records: &[u8]) -> Outcome {
        let Some(dtls) = &mut self.dtls else { return Ok(()) };
        // Once there are keys, only what they protect may move the path.
        if !dtls.is_open() {
            self.agent.handle_traffic(cx.now(), source);
        }
        dtls.handle_handshake(&cx.clock, records)
    }

    fn handle_record(&mut self, cx: &mut Context, source: Source, record: &[u8]) -> Result<bool, String> {
        let Some(dtls) = &mut self.dtls else { return Ok(false) };
        let Some(data) = dtls.decrypt(&cx.clock, record)? else { return Ok(false) };
        self.agent.handle_traffic(cx.now(), source);
        if let Some(channel) = &mut self.channel {
            channel.handle_packet(cx.clock.instant(), data.freeze());
        } else if self.is_open && data.len() <= MAX_PACKET_BYTES {
            cx.report(self.id, PathEvent::Packet(data.into()));
        }
        Ok(true)
    }

    fn flush(&mut self, cx: &mut Context) {
        let Some(dtls) = &mut self.dtls else { return };
        while let Some(datagram) = dtls.poll_transmit() {
            if self.is_browser || dtls.is_open() && dtls::is_encrypted(&datagram) {
                self.agent.send(cx, datagram);
            } else {
                self.agent.send_signed(cx, &datagram);
            }
        }
    }
}
