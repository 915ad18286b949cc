//! All paths of one socket, and the sorting of its datagrams among them.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::Deadlines;
use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_link::time::{Time, earliest};
use deltaplan_protocol::v1::AddonDescription;
use rand::Rng;
use rtc_stun::attributes::ATTR_USERNAME;
use rtc_stun::message::{BINDING_REQUEST, BINDING_SUCCESS, METHOD_BINDING, Message};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::path::{Outcome, Path};
use crate::routes::{Route, Source};
use crate::socket::{Datagram, is_unicast};
use crate::stun::{self, Tag};
use crate::stun_server::StunServer;

const MAX_SERVER_PATHS: usize = 131_072;
const MAX_GAME_PATHS: usize = 1024;
const MAX_LOCAL_ADDRESSES: usize = 64;
/// Neither we nor a browser send more than a link carries in one piece.
const MAX_DATAGRAM_BYTES: usize = 1500;

struct Entry {
    path: Box<Path>,
    deadline: Option<Time>,
}

/// Carries out [`PathCommand`]s on one UDP socket. Addresses are canonical: never IPv4 mapped into IPv6.
pub struct Endpoint {
    cx: Context,
    stun_server: Option<StunServer>,
    local_addresses: Vec<SocketAddr>,
    paths: FxHashMap<PathId, Entry>,
    tags: HashMap<Tag, PathId>,
    deadlines: Deadlines<PathId>,
}

impl Endpoint {
    /// Makes the certificate. A server also answers plain STUN.
    pub fn new(is_server: bool) -> Result<Self, String> {
        Ok(Self {
            cx: Context::new()?,
            stun_server: is_server.then(StunServer::new),
            local_addresses: Vec::new(),
            paths: FxHashMap::default(),
            tags: HashMap::new(),
            deadlines: Deadlines::default(),
        })
    }

    /// This socket on each interface, the best first. They are the host candidates of later paths to peers.
    pub fn set_local_addresses(&mut self, mut addresses: Vec<SocketAddr>) {
        addresses.truncate(MAX_LOCAL_ADDRESSES);
        self.local_addresses = addresses;
    }

    pub fn handle_command(&mut self, now: Time, command: PathCommand) {
        self.cx.clock.set(now);
        match command {
            PathCommand::Open { path, remote, offer } => self.open(path, remote, offer),
            PathCommand::Answer { path, answer } => {
                self.drive(path, |path, _| path.handle_description(answer))
            }
            PathCommand::Send { path, packet } => self.drive(path, |path, cx| {
                path.send(cx, packet);
                Ok(())
            }),
            PathCommand::Close { path } => {
                self.remove(path);
                self.cx.events.retain(|(other, _)| *other != path);
            }
        }
    }

    /// `local_ip` is the address that the datagram was sent to, if the system tells. `is_known` says whether an IP
    /// address has a WebSocket open. Only such a one gets a STUN answer that is larger than its request.
    pub fn handle_datagram(
        &mut self,
        now: Time,
        from: SocketAddr,
        local_ip: Option<IpAddr>,
        bytes: &[u8],
        is_known: impl FnOnce(IpAddr) -> bool,
    ) {
        if bytes.len() > MAX_DATAGRAM_BYTES || !is_unicast(from) {
            return;
        }
        self.cx.clock.set(now);
        match stun::decode(bytes) {
            Some(request) if request.typ == BINDING_REQUEST && !request.contains(ATTR_USERNAME) => {
                if let Some(answer) =
                    self.stun_server.as_mut().and_then(|it| it.answer(now, from, &request, is_known))
                {
                    self.cx.outbox.push(from, local_ip, answer);
                }
            }
            // A TURN server may be the STUN server too.
            message
                if self.cx.turn.is_server(from)
                    && message.as_ref().is_none_or(|it| it.typ.method != METHOD_BINDING) =>
            {
                self.handle_turn(bytes, message);
            }
            message => self.dispatch(Source { route: Route::direct(from), local_ip }, bytes, message),
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.cx.clock.set(now);
        if self.cx.turn.next_deadline().is_some_and(|at| at <= now) {
            self.cx.turn.handle_timeout(&self.cx.clock, &mut self.cx.outbox);
        }
        for path in Vec::from_iter(self.deadlines.due(now)) {
            self.drive(path, |_, _| Ok(()));
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest([self.deadlines.first(), self.cx.turn.next_deadline()])
    }

    pub fn poll_event(&mut self) -> Option<(PathId, PathEvent)> {
        self.cx.events.pop_front()
    }

    pub fn poll_transmit(&mut self) -> Option<Datagram> {
        self.cx.outbox.pop()
    }

    fn open(&mut self, id: PathId, remote: Remote, offer: Option<AddonDescription>) {
        if self.paths.contains_key(&id) {
            return;
        }
        let limit = if self.stun_server.is_some() { MAX_SERVER_PATHS } else { MAX_GAME_PATHS };
        let refusal = match (&remote, &offer) {
            (Remote::Server(_), Some(_)) | (Remote::Client, None) => {
                Some("only a client offers a lane".into())
            }
            _ => (self.paths.len() >= limit).then(|| format!("this socket has {limit} paths already")),
        };
        if let Some(reason) = refusal {
            return self.cx.report(id, PathEvent::Closed(reason));
        }
        let mut tag = Tag(self.cx.random.next_u32());
        while self.tags.contains_key(&tag) {
            tag = Tag(self.cx.random.next_u32());
        }
        let path = Box::new(Path::new(&mut self.cx, id, tag, remote, offer.is_none(), &self.local_addresses));
        self.tags.insert(tag, id);
        self.paths.insert(id, Entry { path, deadline: None });
        self.drive(id, |path, _| offer.map_or(Ok(()), |offer| path.handle_description(offer)));
    }

    fn handle_turn(&mut self, bytes: &[u8], message: Option<Message>) {
        let was_allocating = self.cx.turn.is_allocating();
        let received =
            self.cx.turn.handle_datagram(&self.cx.clock, &mut self.cx.outbox, bytes, message.as_ref());
        if let Some((remote, bytes)) = received.filter(|(remote, _)| is_unicast(*remote)) {
            let source = Source { route: Route { remote, is_relayed: true }, local_ip: None };
            self.dispatch(source, &bytes, stun::decode(&bytes));
        }
        if was_allocating && !self.cx.turn.is_allocating() {
            let gathering = self.paths.iter().filter(|(_, entry)| entry.path.is_gathering());
            let mut gathering: Vec<_> = gathering.map(|(id, _)| *id).collect();
            gathering.sort_unstable();
            gathering.into_iter().for_each(|id| self.drive(id, |_, _| Ok(())));
        }
    }

    /// STUN names its path. DTLS doesn't, so each path on its route tries to decrypt it.
    fn dispatch(&mut self, source: Source, bytes: &[u8], message: Option<Message>) {
        if let Some(message) = message {
            let tag = match message.typ {
                BINDING_SUCCESS => Some(Tag::of_transaction(&message)),
                kind => Tag::of_receiver(&message).filter(|_| kind.method == METHOD_BINDING),
            };
            if let Some(&id) = tag.and_then(|tag| self.tags.get(&tag)) {
                self.drive(id, |path, cx| path.handle_stun(cx, source, message));
            }
            return;
        }
        for (rank, id) in self.cx.routes.paths(source.route).enumerate() {
            let mut is_taken = false;
            self.drive(id, |path, cx| {
                is_taken = path.handle_dtls(cx, source, bytes)?;
                if is_taken && rank > 0 {
                    cx.routes.promote(source.route, id);
                }
                Ok(())
            });
            if is_taken {
                break;
            }
        }
    }

    /// Gives a path an input, lets it act, and notes its next deadline or its end.
    fn drive(&mut self, id: PathId, input: impl FnOnce(&mut Path, &mut Context) -> Outcome) {
        let Some(entry) = self.paths.get_mut(&id) else { return };
        match input(&mut entry.path, &mut self.cx).and_then(|()| entry.path.advance(&mut self.cx)) {
            Ok(()) => {
                let deadline = entry.path.next_deadline(&self.cx);
                self.deadlines.replace(id, std::mem::replace(&mut entry.deadline, deadline), deadline);
            }
            Err(reason) => {
                self.remove(id);
                self.cx.report(id, PathEvent::Closed(reason));
            }
        }
    }

    fn remove(&mut self, id: PathId) {
        let Some(entry) = self.paths.remove(&id) else { return };
        self.tags.remove(&entry.path.tag());
        self.deadlines.replace(id, entry.deadline, None);
        entry.path.close(&mut self.cx);
    }
}
