//! Finds the routes on which the other end answers, and chooses one.
//!
//! All paths share one wildcard socket, so a pair of candidates is only a route. A route is proven when a check that we
//! sent on it is answered. A signed request proves nothing, because the other end can forge its source address.

use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use deltaplan_link::path::PathId;
use deltaplan_link::time::{Time, earliest};
use rand::{Rng, RngExt};
use rtc_stun::attributes::{
    ATTR_DATA, ATTR_ICE_CONTROLLED, ATTR_ICE_CONTROLLING, ATTR_PRIORITY, ATTR_USE_CANDIDATE, ATTR_USERNAME,
};
use rtc_stun::message::{
    BINDING_REQUEST, CLASS_INDICATION, METHOD_BINDING, Message, MessageType, TransactionId,
};

use crate::context::Context;
use crate::description::{Candidate, Kind};
use crate::routes::{Route, Source};
use crate::stun::{self, SIGNED_ANSWER_BYTES, Tag};

/// How long checks go on. The end that answers begins earlier, by the time that its answer takes.
const SEARCH_S: f64 = 9.0;
const PACE_S: f64 = 0.005;
const FIRST_RETRY_S: f64 = 0.1;
const LAST_RETRY_S: f64 = 0.8;
/// Without a gap, two ends whose answers are lost would trigger each other's checks without end.
const TRIGGER_GAP_S: f64 = 0.03;
const NOMINATION_RETRY_S: f64 = 0.25;
/// How long a route through TURN waits for a direct one.
const TURN_WAIT_S: f64 = 1.0;
/// After sending this long without hearing anything, a check shows the other end our address. A NAT may have changed it.
const SILENCE_S: f64 = 1.0;

/// Routes that the other end's checks have shown, beside those of its description.
const MAX_LEARNED: usize = 8;
/// Each takes a permission and a channel of the shared allocation.
const MAX_RELAYED: usize = 4;
/// RFC 8445's priority of a peer-reflexive candidate.
const PRIORITY: u32 = (110 << 24) + (0xFFFF << 8) + 255;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It offered to a peer, and chooses the route.
    Controlling,
    /// The same towards a server, which wants its checks padded.
    Client,
    /// It answered a peer, and sends where that peer sends from.
    Controlled,
    /// A server. It has no timers, checks a route only in reply, and sends an unproven one no more than it got.
    Lite,
}

impl Role {
    pub fn controls(self) -> bool {
        matches!(self, Self::Controlling | Self::Client)
    }
}

struct Pair {
    route: Route,
    local_ip: Option<IpAddr>,
    kind: Kind,
    is_learned: bool,
    is_proven: bool,
    /// The check that awaits its answer.
    transaction: Option<TransactionId>,
    checked_at: Time,
    next_check: Option<Time>,
    retry_s: f64,
}

impl Pair {
    fn turn_servers(&self) -> u8 {
        u8::from(self.route.is_relayed) + u8::from(self.kind == Kind::Relayed)
    }

    fn cost(&self) -> (u8, Kind) {
        (self.turn_servers(), self.kind)
    }
}

struct Credentials {
    ufrag: String,
    password: String,
}

pub struct Agent {
    path: PathId,
    role: Role,
    tag: Tag,
    password: String,
    tie_breaker: u64,
    remote: Option<Credentials>,
    pairs: Vec<Pair>,
    selected: Option<Route>,
    search_ends: Option<Time>,
    turn_wait_ends: Option<Time>,
    heard_at: Time,
    unanswered_since: Option<Time>,
}

impl Agent {
    pub fn new(cx: &mut Context, path: PathId, tag: Tag, role: Role) -> Self {
        Self {
            path,
            role,
            tag,
            password: format!("{:032x}", cx.random.random::<u128>()),
            tie_breaker: cx.random.next_u64(),
            remote: None,
            pairs: Vec::new(),
            selected: None,
            search_ends: None,
            turn_wait_ends: None,
            heard_at: cx.now(),
            unanswered_since: None,
        }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn tag(&self) -> Tag {
        self.tag
    }

    pub fn password(&self) -> &str {
        &self.password
    }

    /// Begins to check the other end's candidates, also through TURN if this end has a `relayed` address.
    pub fn start(
        &mut self,
        now: Time,
        ufrag: String,
        password: String,
        candidates: &[Candidate],
        relayed: Option<SocketAddr>,
    ) {
        self.remote = Some(Credentials { ufrag, password });
        if self.role == Role::Lite {
            return;
        }
        let mut by_turn: Vec<_> =
            candidates.iter().filter(|to| relayed.is_some_and(|from| can_reach(from, to.address))).collect();
        by_turn.sort_by_key(|candidate| std::cmp::Reverse(candidate.kind));
        by_turn.truncate(MAX_RELAYED);
        let direct = candidates.iter().map(|candidate| (candidate, false));
        for (candidate, is_relayed) in direct.chain(by_turn.into_iter().map(|candidate| (candidate, true))) {
            let route = Route { remote: candidate.address, is_relayed };
            let index = self.find(route).unwrap_or_else(|| self.add(route));
            (self.pairs[index].kind, self.pairs[index].is_learned) = (candidate.kind, false);
        }
        for (index, pair) in self.pairs.iter_mut().enumerate() {
            // Some routers give up a port that the peer reaches before we have sent from it. So the end that answers
            // checks public addresses before its answer leaves.
            let place = if pair.cost() == (0, Kind::Reflexive) { 0 } else { index };
            pair.next_check = Some(now + place as f64 * PACE_S);
        }
        self.search_ends = Some(now + SEARCH_S);
    }

    /// Ends the checks, because the path is open.
    pub fn settle(&mut self) {
        (self.search_ends, self.turn_wait_ends) = (None, None);
    }

    pub fn close(&self, cx: &mut Context) {
        for pair in self.pairs.iter().filter(|pair| pair.is_proven) {
            cx.routes.remove(pair.route, self.path);
        }
    }

    pub fn has_route(&self) -> bool {
        self.selected.is_some()
    }

    pub fn is_proven(&self, route: Route) -> bool {
        self.find(route).is_some_and(|index| self.pairs[index].is_proven)
    }

    pub fn is_turn(&self) -> bool {
        self.selected_index().is_some_and(|index| self.pairs[index].turn_servers() > 0)
    }

    /// Whether a request or an indication is the other end's. Its first checks may come before its description.
    pub fn verify(&self, cx: &Context, message: &mut Message) -> bool {
        stun::verify(message, &self.password, cx.crypto())
            && stun::ufrags(message)
                .is_some_and(|(_, sender)| self.remote.as_ref().is_none_or(|remote| remote.ufrag == sender))
    }

    /// Answers a verified check, and checks its route in turn.
    pub fn handle_request(&mut self, cx: &mut Context, source: Source, request: &Message) {
        let index = self.find(source.route).unwrap_or_else(|| self.learn(cx, source.route));
        let pair = &mut self.pairs[index];
        let mut allowance = usize::MAX;
        if !pair.is_proven {
            pair.local_ip = source.local_ip;
            if self.role == Role::Lite {
                allowance = request.raw.len();
            }
            // Our check goes first, so that its answer comes back ahead of the handshake that our answer sets off. A
            // browser's request pays only for our check, and its next one gets the answer.
            if self.role == Role::Lite || cx.now() - pair.checked_at >= TRIGGER_GAP_S {
                allowance -= self.check(cx, index, allowance);
            }
        }
        let answer = stun::sign(stun::answer(request, source.route.remote), &self.password, cx.crypto());
        if answer.len() <= allowance {
            cx.send(source.route, source.local_ip, answer);
        }
    }

    pub fn handle_response(&mut self, cx: &mut Context, source: Source, response: &mut Message) {
        let (Some(index), Some(remote)) = (self.find(source.route), &self.remote) else { return };
        let pair = &mut self.pairs[index];
        if pair.transaction != Some(response.transaction_id)
            || !stun::verify(response, &remote.password, cx.crypto())
        {
            return;
        }
        pair.transaction = None;
        if !pair.is_proven {
            (pair.is_proven, pair.local_ip, pair.next_check) = (true, source.local_ip, None);
            cx.routes.promote(source.route, self.path);
        }
    }

    /// Notes that the other end's DTLS came by a proven route. The end that doesn't choose follows it there, and the
    /// other does once its own choice is silent.
    pub fn handle_traffic(&mut self, now: Time, source: Source) {
        let Some(index) = self.find(source.route) else { return };
        let has_lost_route = self.search_ends.is_none() && now - self.heard_at > SILENCE_S;
        if !self.role.controls() || has_lost_route {
            self.selected = Some(source.route);
            self.pairs[index].local_ip = source.local_ip;
        }
        if self.selected == Some(source.route) {
            (self.heard_at, self.unanswered_since) = (now, None);
        }
    }

    /// Sends on the selected route.
    pub fn send(&mut self, cx: &mut Context, bytes: Bytes) {
        let Some(index) = self.selected_index() else { return };
        let now = cx.now();
        if self.role != Role::Lite && now - *self.unanswered_since.get_or_insert(now) > SILENCE_S {
            self.unanswered_since = Some(now);
            self.check(cx, index, usize::MAX);
        }
        cx.send(self.pairs[index].route, self.pairs[index].local_ip, bytes);
    }

    /// Sends `bytes` in a signed indication, which names the path and can't be forged.
    pub fn send_signed(&mut self, cx: &mut Context, bytes: &[u8]) {
        let id = self.tag.transaction(&mut cx.random);
        let Some((mut message, password)) =
            self.begin(MessageType::new(METHOD_BINDING, CLASS_INDICATION), id)
        else {
            return;
        };
        message.add(ATTR_DATA, bytes);
        let bytes = stun::sign(message, password, cx.crypto());
        self.send(cx, bytes.into());
    }

    /// Chooses a route and sends the checks that are due.
    pub fn advance(&mut self, cx: &mut Context) -> Result<(), String> {
        let Some(search_ends) = self.search_ends else { return Ok(()) };
        let now = cx.now();
        if self.role.controls() {
            self.select(now);
        }
        if now >= search_ends {
            self.settle();
            let is_hopeful =
                self.has_route() || !self.role.controls() && self.pairs.iter().any(|pair| pair.is_proven);
            return if is_hopeful { Ok(()) } else { Err("no address of the other end has answered".into()) };
        }
        for index in 0..self.pairs.len() {
            let pair = &mut self.pairs[index];
            if pair.next_check.is_none_or(|at| at > now) {
                continue;
            }
            // The chosen route is checked until the path opens, since the other end may not have proven it yet.
            let is_nominated = self.role.controls() && self.selected == Some(pair.route);
            pair.next_check = (is_nominated || !pair.is_proven)
                .then_some(now + if is_nominated { NOMINATION_RETRY_S } else { pair.retry_s });
            pair.retry_s = (pair.retry_s * 1.5).min(LAST_RETRY_S);
            if pair.next_check.is_some() {
                self.check(cx, index, usize::MAX);
            }
        }
        Ok(())
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let ends = [Some(self.search_ends?), self.turn_wait_ends.filter(|_| !self.has_route())];
        earliest(self.pairs.iter().map(|pair| pair.next_check).chain(ends))
    }

    /// The first route to answer is likely the fastest, so only a cheaper kind replaces it.
    fn select(&mut self, now: Time) {
        let proven = self.pairs.iter().enumerate().filter(|(_, pair)| pair.is_proven);
        let Some((index, best)) = proven.min_by_key(|(_, pair)| pair.cost()) else { return };
        if self.selected_index().is_some_and(|selected| self.pairs[selected].cost() <= best.cost()) {
            return;
        }
        if best.turn_servers() > 0 && now < *self.turn_wait_ends.get_or_insert(now + TURN_WAIT_S) {
            return;
        }
        self.selected = Some(best.route);
        self.pairs[index].next_check = Some(now);
    }

    /// Sends a check unless it is larger than `allowance`, and returns the bytes sent.
    fn check(&mut self, cx: &mut Context, index: usize, allowance: usize) -> usize {
        let id = *self.pairs[index].transaction.get_or_insert_with(|| self.tag.transaction(&mut cx.random));
        let Some((mut message, password)) = self.begin(BINDING_REQUEST, id) else { return 0 };
        let Pair { route, local_ip, .. } = self.pairs[index];
        message.add(ATTR_PRIORITY, &PRIORITY.to_be_bytes());
        let role = if self.role.controls() { ATTR_ICE_CONTROLLING } else { ATTR_ICE_CONTROLLED };
        message.add(role, &self.tie_breaker.to_be_bytes());
        if self.role.controls() && self.selected == Some(route) {
            message.add(ATTR_USE_CANDIDATE, &[]);
        }
        if self.role == Role::Client {
            // That pays for the server's answer as well as its check, and so saves a round trip.
            stun::pad(&mut message, SIGNED_ANSWER_BYTES);
        }
        let bytes = stun::sign(message, password, cx.crypto());
        let size = bytes.len();
        if size > allowance {
            return 0;
        }
        self.pairs[index].checked_at = cx.now();
        cx.send(route, local_ip, bytes);
        size
    }

    /// A message to the other end, and the password that signs it.
    fn begin(&self, kind: MessageType, id: TransactionId) -> Option<(Message, &str)> {
        let remote = self.remote.as_ref()?;
        let mut message = stun::begin(kind, id);
        message.add(ATTR_USERNAME, format!("{}:{}", remote.ufrag, self.tag.ufrag()).as_bytes());
        Some((message, &remote.password))
    }

    /// Adds a peer-reflexive candidate. A full list loses its oldest, and an unproven one if it can.
    fn learn(&mut self, cx: &mut Context, route: Route) -> usize {
        let spare = || {
            self.pairs
                .iter()
                .enumerate()
                .filter(|(_, pair)| pair.is_learned && Some(pair.route) != self.selected)
        };
        if spare().count() >= MAX_LEARNED
            && let Some((index, _)) = spare().min_by_key(|(_, pair)| pair.is_proven)
        {
            cx.routes.remove(self.pairs.remove(index).route, self.path);
        }
        let index = self.add(route);
        self.pairs[index].next_check = Some(cx.now() + FIRST_RETRY_S);
        index
    }

    fn add(&mut self, route: Route) -> usize {
        let is_turn_server = |pair: &Pair| pair.route.remote == route.remote && pair.kind == Kind::Relayed;
        self.pairs.push(Pair {
            route,
            local_ip: None,
            kind: if self.pairs.iter().any(is_turn_server) { Kind::Relayed } else { Kind::Reflexive },
            is_learned: true,
            is_proven: false,
            transaction: None,
            checked_at: Time::NEG_INFINITY,
            next_check: None,
            retry_s: FIRST_RETRY_S,
        });
        self.pairs.len() - 1
    }

    fn find(&self, route: Route) -> Option<usize> {
        self.pairs.iter().position(|pair| pair.route == route)
    }

    fn selected_index(&self) -> Option<usize> {
        self.find(self.selected?)
    }
}

/// A TURN server on the internet has no way to a private address, and mustn't be aimed at its own network.
fn can_reach(relayed: SocketAddr, remote: SocketAddr) -> bool {
    let is_private = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => ip.is_private() || ip.is_link_local() || ip.is_loopback(),
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback(),
    };
    relayed.is_ipv4() == remote.is_ipv4() && (is_private(relayed) || !is_private(remote))
}
