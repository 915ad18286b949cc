//! What a match node asks of its player's server: a match from the queue, the ladder and the history.

use deltaplan_link::Refusal;
use deltaplan_matches::Reason;
use deltaplan_matches::rules::dictionary_in;
use deltaplan_matches::search::{SearchOutput, Whereabouts};
use deltaplan_protocol::matches::{Search, WaitReason, call};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::Identity;
use deltaplan_zone::login::{Login, Proof};
use godot::prelude::*;

use super::{NetMatchNode, guest};
use crate::convert::{text, variant_of_tree};
use crate::driver::{Caller, ClientDriver, Driver as _, Query, Searcher, page, party_of};
use crate::engine;
use crate::outcome::{self, Outcome};
use crate::zone::NetZoneNode;

/// Queries that one node may wait for at once. Each has a socket and a thread.
const MAX_QUERIES: usize = 8;
const MAX_TICKET_BYTES: usize = 4096;

struct OpenSearch {
    searcher: Searcher<ClientDriver>,
    outcome: Outcome,
    is_with_zone: bool,
    /// What `search_changed` has last given.
    status: VarDictionary,
}

struct OpenQuery {
    query: Query<ClientDriver>,
    outcome: Outcome,
    /// The keys that a failure has too.
    blank: VarDictionary,
}

#[derive(Default)]
pub struct Calls {
    caller: Option<Caller>,
    search: Option<OpenSearch>,
    queries: Vec<OpenQuery>,
}

impl Calls {
    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    pub fn is_at_rest(&self) -> bool {
        self.search.is_none() && self.queries.is_empty()
    }

    fn caller(&self) -> Result<Caller, Refusal> {
        self.caller
            .clone()
            .ok_or_else(|| Refusal::new(Reason::NO_PLAYER, "call set_player first, to name the server"))
    }
}

pub fn set_player(
    this: &mut Gd<NetMatchNode>,
    address: &str,
    name: &str,
    ticket: &str,
) -> Result<(), Refusal> {
    let bad_value = |cause: String| Refusal::new(Refusal::BAD_VALUE, cause);
    let address =
        Address::parse(address, |_| false).and_then(|it| it.check_from_page(&page::location()).map(|()| it));
    let Address::WebSocket(server) = address.map_err(|cause| bad_value(cause.to_string()))? else {
        unreachable!("no transport is known")
    };
    let proof = match ticket.trim() {
        "" => Proof::Guest(guest::seed().map_err(|cause| Refusal::new(Reason::NO_PLAYER, cause))?),
        long if long.len() > MAX_TICKET_BYTES => {
            return Err(Refusal::new(
                Reason::TICKET_MALFORMED,
                format!("a ticket may take {MAX_TICKET_BYTES} bytes"),
            ));
        }
        ticket => Proof::Ticket(ticket.to_owned()),
    };
    let (login, identity) = (Login::new(server, proof), Identity::new(name, &engine::game_version()));
    let caller = with_client(this, Caller { login, identity, extra_roots: None });
    let calls = &mut this.bind_mut().calls;
    let is_same_server =
        calls.caller.as_ref().is_some_and(|old| old.login.address() == caller.login.address());
    match &mut calls.search {
        Some(search) if is_same_server => search.searcher.set_caller(caller.clone()),
        Some(search) => search.searcher.search.cancel(),
        None => {}
    }
    calls.caller = Some(caller);
    Ok(())
}

/// Gives the login to the zone's client, and takes that client's certificates. A script may have replaced it at any time.
fn with_client(this: &Gd<NetMatchNode>, caller: Caller) -> Caller {
    let Some(client) = zone_of(this).and_then(|zone| zone.bind().live_client()) else { return caller };
    let client = client.bind();
    client.core.driver.with(|client, now| client.set_login(now, caller.login.clone()));
    Caller { extra_roots: client.extra_roots(), ..caller }
}

fn zone_of(this: &Gd<NetMatchNode>) -> Option<Gd<NetZoneNode>> {
    this.bind().driver.zone().or_else(|| engine::autoload("NetZone"))
}

/// Gives the signal that a script awaits.
pub fn find_match(
    this: &mut Gd<NetMatchNode>,
    mut request: Search,
    is_with_zone: bool,
) -> Result<Variant, Refusal> {
    let caller = this.bind().calls.caller()?;
    request.rules_version.clone_from(&this.bind().driver.library().find(&request.rules)?.info.version);
    let advice = "NetMatch has no zone: add the addon's autoload NetZone, or call setup(zone)";
    let zone = zone_of(this).ok_or_else(|| Refusal::new(Refusal::NOT_IN_ZONE, advice))?;
    if is_with_zone {
        let zone = zone.bind();
        let too_old = || {
            Refusal::new(
                Refusal::UNSUPPORTED,
                "the zone's server is too old for its pilots to search together",
            )
        };
        request.party = Some(
            party_of(&zone.view)
                .ok_or_else(|| if zone.view.is_inside() { too_old() } else { Refusal::not_in_zone() })?,
        );
    }
    let (searcher, outcome) =
        (Searcher::new(with_client(this, caller), request), Outcome::new(&cancelled(&VarDictionary::new())));
    let (signal, status) = (
        outcome.signal(),
        vdict! { "waiting_for" => "players", "waited_s" => 0.0, "players" => 1, "usual_wait_s" => -1.0 },
    );
    let mut node = this.bind_mut();
    // Whoever awaits an earlier search gets `CANCELLED` as it is dropped.
    node.calls.search = Some(OpenSearch { searcher, outcome, is_with_zone, status });
    node.ticker.set_running(true);
    Ok(signal)
}

pub fn cancel_search(this: &mut Gd<NetMatchNode>) {
    let Some(mut open) = this.bind_mut().calls.search.take() else { return };
    open.searcher.search.cancel();
    if let Some(zone) =
        zone_of(this).filter(|_| open.searcher.search.take_outputs().contains(&SearchOutput::Leave))
    {
        NetZoneNode::leave_zone(zone);
    }
}

/// Gives the signal that a script awaits. `blank` has the keys of a page, which a failure gets too.
pub fn query(
    this: &mut Gd<NetMatchNode>,
    body: call::Body,
    blank: &VarDictionary,
) -> Result<Variant, Refusal> {
    let caller = this.bind().calls.caller()?;
    if this.bind().calls.queries.len() == MAX_QUERIES {
        return Err(Refusal::new(
            Refusal::LIMIT_REACHED,
            format!("{MAX_QUERIES} queries are under way already"),
        ));
    }
    let (query, outcome) = (Query::new(&with_client(this, caller), body), Outcome::new(&cancelled(blank)));
    let (signal, mut node) = (outcome.signal(), this.bind_mut());
    node.calls.queries.push(OpenQuery { query, outcome, blank: blank.clone() });
    node.ticker.set_running(true);
    Ok(signal)
}

/// One frame's work. It runs scripts, so the node may be gone afterwards.
pub fn tick(this: &mut Gd<NetMatchNode>) {
    let mut node = this.bind_mut();
    let mut answered = Vec::new();
    for mut open in std::mem::take(&mut node.calls.queries) {
        match open.query.poll() {
            Some(page) => answered.push((open, page)),
            None => node.calls.queries.push(open),
        }
    }
    drop(node);
    update_search(this);
    for (OpenQuery { outcome, blank, .. }, page) in answered {
        let read = |page: Vec<u8>| {
            let (mut result, page) =
                (outcome::success(), variant_of_tree(&dictionary_in(&page)).to::<AnyDictionary>());
            for (key, blank) in blank.iter_shared() {
                result.set(&key, &page.get(&key).filter(|value| !value.is_nil()).unwrap_or(blank));
            }
            result
        };
        outcome.finish(&page.map_or_else(|refusal| failure(&refusal, &blank), read));
    }
}

fn update_search(this: &mut Gd<NetMatchNode>) {
    let zone = zone_of(this);
    let (outputs, id) = {
        let (node, zone) = (&mut *this.bind_mut(), zone.as_ref().map(Gd::bind));
        let Some(open) = &mut node.calls.search else { return };
        let party = zone.as_ref().filter(|_| open.is_with_zone).and_then(|zone| party_of(&zone.view));
        party.into_iter().for_each(|party| open.searcher.search.set_party(party));
        let place = zone.as_ref().map_or(Whereabouts::Left, |zone| zone.whereabouts());
        (open.searcher.update(place, &node.display.shown), open.outcome.signal())
    };
    for output in outputs {
        // A handler may have freed the node, or cancelled or replaced the search.
        let Some(mut node) = this.is_instance_valid().then(|| this.bind_mut()) else { return };
        let Calls { caller: Some(caller), search: Some(open), .. } = &mut node.calls else { return };
        let (zone, address) = (engine::alive(&zone), text(caller.login.address().as_str()));
        match output {
            _ if open.outcome.signal() != id => return,
            SearchOutput::Waiting(waiting, waited_s) => {
                open.status = vdict! {
                    "waiting_for" => reason_name(waiting.reason()),
                    "waited_s" => waited_s,
                    "players" => waiting.players,
                    "usual_wait_s" => f64::from(waiting.usual_wait_s.unwrap_or(-1.0)),
                };
                let status = open.status.duplicate_shallow();
                drop(node);
                this.signals().search_changed().emit(&status);
            }
            SearchOutput::Join { code, name } => {
                let mut status = open.status.duplicate_shallow();
                status.set("waiting_for", "start");
                drop(node);
                zone.map(|zone| NetZoneNode::join(zone, text(&code), text(&name), address));
                if this.is_instance_valid() && this.bind().calls.is_searching() {
                    this.signals().search_changed().emit(&status);
                }
            }
            SearchOutput::Leave => {
                drop(node);
                zone.into_iter().for_each(NetZoneNode::leave_zone);
            }
            SearchOutput::Done(verdict) => {
                let outcome = node.calls.search.take().map(|open| open.outcome);
                drop(node);
                let result =
                    verdict.map_or_else(|it| outcome::failure(it.code, &it.text), |()| outcome::success());
                outcome.into_iter().for_each(|outcome| outcome.finish(&result));
            }
        }
    }
}

fn reason_name(reason: WaitReason) -> &'static str {
    match reason {
        WaitReason::Unspecified => "players",
        WaitReason::Friends => "friends",
        WaitReason::Worker => "worker",
        WaitReason::Penalty => "penalty",
    }
}

pub fn failure(refusal: &Refusal, blank: &VarDictionary) -> VarDictionary {
    let mut result = outcome::failure(refusal.code, &refusal.text);
    blank.iter_shared().for_each(|(key, value)| result.set(&key, &value));
    result
}

fn cancelled(blank: &VarDictionary) -> VarDictionary {
    failure(&Refusal::new(Reason::CANCELLED, "it was called off"), blank)
}
