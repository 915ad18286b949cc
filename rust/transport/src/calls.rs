//! Searches and queries. Each has a connection of its own, so the game's zone isn't disturbed, wherever that is.

use deltaplan_link::roster::ZoneView;
use deltaplan_link::{Refusal, Time};
use deltaplan_matches::packet::VERSION;
use deltaplan_matches::rules::fingerprint;
use deltaplan_matches::search::{Search, SearchOutput, Whereabouts};
use deltaplan_matches::{Reason, Shown};
use deltaplan_protocol::Contract;
use deltaplan_protocol::matches::{self as wire, Call, Party, Reply, Verdict, call, reply};
use deltaplan_zone::client::{Event, Identity, Settings};
use deltaplan_zone::invitation::Invitation;
use deltaplan_zone::login::Login;
use prost::Message;

use crate::clock;
use crate::config::ExtraRoots;
use crate::driver::Driver;

/// They ride out the restart of a server.
const RECONNECT_DELAYS_S: [f64; 4] = [0.5, 1.0, 2.0, 4.0];
const QUERY_TIMEOUT_S: f64 = 20.0;

/// Who calls, and where.
#[derive(Clone)]
pub struct Caller {
    pub login: Login,
    pub identity: Identity,
    pub extra_roots: Option<ExtraRoots>,
}

enum Heard {
    Connected,
    Reply(Result<reply::Body, Refusal>),
}

/// Dropping it hangs up.
struct Link<D: Driver> {
    driver: D,
    is_online: bool,
}

impl<D: Driver> Link<D> {
    fn dial(caller: &Caller) -> Self {
        let driver = D::new(Contract::built_in().clone());
        driver.set_extra_roots(caller.extra_roots.clone());
        driver.with(|client, now| {
            let reconnect_delays_s = RECONNECT_DELAYS_S.into();
            client.configure(&Settings { reconnect_delays_s, use_udp: false, ..Settings::default() });
            client.set_login(now, caller.login.clone());
            client.connect(now, Ok(caller.login.address()), caller.identity.clone());
        });
        Self { driver, is_online: false }
    }

    fn send(&self, body: call::Body) {
        let data = Call { version: VERSION, body: Some(body) }.encode_to_vec();
        self.driver.with(|client, now| client.call(now, data));
    }

    fn poll(&mut self) -> Option<Heard> {
        loop {
            let refusal = match self.driver.read(|client, _| client.poll_event())? {
                Event::Connected { .. } | Event::Moved { .. }
                    if self.driver.peek(|client| client.lacks_calls()) =>
                {
                    Refusal::new(
                        Reason::NO_WORKER,
                        "the server has no workers, or is deltaplan-server 0.2.0 or older",
                    )
                }
                Event::Connected { .. } | Event::Moved { .. } => {
                    self.is_online = true;
                    return Some(Heard::Connected);
                }
                Event::Disconnected { .. } => {
                    self.is_online = false;
                    continue;
                }
                Event::Failed { text, .. } => Refusal::new(Reason::CONNECT_FAILED, text),
                Event::Refused { code, text } if code == Reason::VERSION_MISMATCH => {
                    Refusal::new(Reason::VERSION_MISMATCH, text)
                }
                Event::Refused { code, text } => Refusal::new(Reason::of_server(&code), text),
                Event::Reply(data) => match Reply::decode(&data[..]).ok().and_then(|reply| reply.body) {
                    Some(reply::Body::Refusal(Verdict { reason, text })) => {
                        Refusal::new(Reason::of_server(&reason), text)
                    }
                    Some(body) => return Some(Heard::Reply(Ok(body))),
                    None => continue,
                },
                _ => continue,
            };
            return Some(Heard::Reply(Err(refusal)));
        }
    }
}

impl<D: Driver> Drop for Link<D> {
    fn drop(&mut self) {
        self.driver.with(|client, now| client.disconnect(now));
    }
}

/// A [`Search`] with its connection.
pub struct Searcher<D: Driver> {
    pub search: Search,
    caller: Caller,
    link: Option<Link<D>>,
}

impl<D: Driver> Searcher<D> {
    pub fn new(caller: Caller, request: wire::Search) -> Self {
        Self { search: Search::new(clock::now(), request), caller, link: None }
    }

    /// A fresh ticket keeps the search going past the old one's end.
    pub fn set_caller(&mut self, caller: Caller) {
        self.link
            .iter()
            .for_each(|link| link.driver.with(|client, now| client.set_login(now, caller.login.clone())));
        self.caller = caller;
    }

    /// One frame's work. Carry the outputs out before the next.
    pub fn update(&mut self, place: Whereabouts, shown: &Shown) -> Vec<SearchOutput> {
        let (search, now) = (&mut self.search, clock::now());
        search.update(now, place, shown);
        if search.wants_link() {
            let link = self.link.get_or_insert_with(|| Link::dial(&self.caller));
            while let Some(heard) = link.poll() {
                match heard {
                    Heard::Connected => search.handle_connected(now),
                    Heard::Reply(reply) => search.handle_reply(now, reply, place, shown),
                }
            }
            link.is_online.then(|| search.poll_call(now).map(|body| link.send(body)));
        }
        self.link.take_if(|_| !search.wants_link());
        search.take_outputs()
    }
}

/// The pilots of a zone as a party. `None` if the zone has no secret by which a server could tell them from strangers.
pub fn party_of(zone: &ZoneView) -> Option<Party> {
    let secret = Invitation::find(&zone.access.invitation)?.ok()?.secret()?;
    Some(Party {
        key: fingerprint(&[b"party ", secret.as_bytes()].concat()),
        size: zone.members.len() as u32,
    })
}

pub struct Query<D: Driver> {
    link: Link<D>,
    body: call::Body,
    gives_up_at: Time,
}

impl<D: Driver> Query<D> {
    pub fn new(caller: &Caller, body: call::Body) -> Self {
        Self { link: Link::dial(caller), body, gives_up_at: f64::INFINITY }
    }

    /// Call it in each frame until it gives the page, which is an encoded Dictionary.
    pub fn poll(&mut self) -> Option<Result<Vec<u8>, Refusal>> {
        while let Some(heard) = self.link.poll() {
            match heard {
                Heard::Connected => {
                    // The time counts from here, because a blocked game asks late.
                    self.gives_up_at = self.gives_up_at.min(clock::now() + QUERY_TIMEOUT_S);
                    self.link.send(self.body.clone());
                }
                Heard::Reply(Ok(reply::Body::Page(page))) => return Some(Ok(page)),
                Heard::Reply(Err(refusal)) => return Some(Err(refusal)),
                Heard::Reply(Ok(_)) => {}
            }
        }
        let is_late = clock::now() >= self.gives_up_at;
        is_late.then(|| Err(Refusal::new(Reason::CONNECT_FAILED, "the server did not answer in time")))
    }
}
