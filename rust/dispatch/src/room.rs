//! One zone as its dispatcher knows it: who is there, which player each ticket names, and how much each pilot asks.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;

use deltaplan_link::roster::Member;
use deltaplan_link::{Bucket, Refusal, Time};
use deltaplan_matches::Reason;
use deltaplan_protocol::matches::{Presence, Roster, Seat, request};
use deltaplan_protocol::rates::COMMANDS_FORWARDED;

use crate::job::zone_name;
use crate::storage::Requester;

/// How many of a pilot's requests are remembered, and how many may wait while a zone is being restored.
const KEPT_REQUESTS: usize = 32;

#[derive(Default)]
struct Guest {
    budget: Bucket,
    is_throttled: bool,
    /// A game repeats a request on each new connection until it has the verdict.
    nonces: VecDeque<u32>,
}

pub(crate) struct PendingRequest {
    pub requester: Requester,
    pub is_leader: bool,
    pub body: Option<request::Body>,
}

#[derive(Default)]
pub(crate) struct Room {
    /// The database's name for the zone.
    pub name: String,
    /// The key of the zone's match, if the server has one.
    pub key: Option<i64>,
    /// The leader wants to run the next match, so this one is forgotten once it is released.
    pub is_dismissing: bool,
    /// The address that the relay's limits count the zone under, unless it is exempt.
    pub address: Option<IpAddr>,
    members: Vec<Member>,
    guests: BTreeMap<String, Guest>,
    /// By pilot.
    player_ids: BTreeMap<String, String>,
    logins: BTreeMap<String, String>,
    /// The requests that wait until the database has said what a restored zone was playing. `None` after that.
    deferred: Option<Vec<PendingRequest>>,
}

impl Room {
    pub fn new(zone_key: &str, is_restored: bool) -> Self {
        Self { name: zone_name(zone_key), deferred: is_restored.then(Vec::new), ..Self::default() }
    }

    pub fn is_restoring(&self) -> bool {
        self.deferred.is_some()
    }

    /// Returns the request back, unless it must wait.
    pub fn defer(&mut self, request: PendingRequest) -> Option<PendingRequest> {
        match &mut self.deferred {
            Some(deferred) if deferred.len() < KEPT_REQUESTS => deferred.push(request),
            _ => return Some(request),
        }
        None
    }

    /// Returns the requests that have waited.
    pub fn finish_restoring(&mut self, player_ids: Vec<(String, String)>) -> Vec<PendingRequest> {
        player_ids.iter().for_each(|(id, player_id)| self.set_player(id, player_id));
        self.deferred.take().unwrap_or_default()
    }

    /// `logins` has the players who have logged in, by pilot.
    pub fn set_members(&mut self, members: Vec<Member>, logins: &BTreeMap<String, String>) {
        let is_member = |id: &String| members.iter().any(|member| member.peer.id == *id);
        self.guests.retain(|id, _| is_member(id));
        self.player_ids.retain(|id, _| is_member(id));
        self.members = members;
        for (id, player_id) in logins {
            let is_present = self.members.iter().any(|member| member.peer.id == *id && !member.away);
            let is_unclaimed = !self.player_ids.values().any(|other| other == player_id);
            if (is_present || is_unclaimed) && self.check_player(id, player_id).is_ok() {
                self.set_player(id, player_id);
            }
        }
        self.logins.clone_from(logins);
    }

    /// Each pilot with their player. One who has shown both a login and a ticket is there with each.
    pub fn players(&self) -> impl Iterator<Item = (&String, &String)> {
        self.logins.iter().chain(&self.player_ids)
    }

    /// The pilot gets no slot from now on, though the relay has yet to put them out.
    pub fn remove(&mut self, id: &str) {
        self.members.retain(|member| member.peer.id != id);
    }

    pub fn roster(&self) -> Roster {
        let seat = |Member { peer, away, .. }: &Member| Seat {
            id: peer.id.clone(),
            name: peer.name.clone(),
            presence: if *away { Presence::Away } else { Presence::Unspecified }.into(),
            player_id: self.player_ids.get(&peer.id).cloned().unwrap_or_default(),
            ..Seat::default()
        };
        Roster { seats: self.members.iter().map(seat).collect() }
    }

    /// Whether a packet is within the pilot's rate. Only the first refusal in a row is `Some(false)`. The rest are
    /// `None`.
    pub fn admit(&mut self, now: Time, id: &str, weight: f64) -> Option<bool> {
        let Guest { budget, is_throttled, .. } = self.guests.entry(id.to_owned()).or_default();
        let fits = budget.try_spend(now, COMMANDS_FORWARDED, weight);
        (!std::mem::replace(is_throttled, !fits) || fits).then_some(fits)
    }

    pub fn is_new_request(&mut self, id: &str, nonce: u32) -> bool {
        let nonces = &mut self.guests.entry(id.to_owned()).or_default().nonces;
        let is_new = !nonces.contains(&nonce);
        nonces.extend(is_new.then_some(nonce));
        nonces.drain(..nonces.len().saturating_sub(KEPT_REQUESTS));
        is_new
    }

    /// A player may move from a seat that is away, which is how a game that has lost everything gets back in.
    pub fn check_player(&self, id: &str, player_id: &str) -> Result<(), Refusal> {
        let has_player = |other: &str| self.player_ids.get(other).is_some_and(|own| own == player_id);
        let text = if self.player_ids.contains_key(id) && !has_player(id) {
            "this seat has shown another player's ticket"
        } else if self.members.iter().any(|it| it.peer.id != id && !it.away && has_player(&it.peer.id)) {
            "the ticket's player is in the zone already, in another game"
        } else {
            return Ok(());
        };
        Err(Refusal::new(Reason::TICKET_IN_USE, text))
    }

    pub fn set_player(&mut self, id: &str, player_id: &str) {
        self.player_ids.retain(|_, other| other != player_id);
        if self.members.iter().any(|member| member.peer.id == id) {
            self.player_ids.insert(id.to_owned(), player_id.to_owned());
        }
    }
}
