//! A zone's seats in join order, and which of their pilots leads.

use deltaplan_link::Time;
use deltaplan_protocol::v1::Peer;
use deltaplan_zone::seat_token::grace_s;

use super::arrival::Arrival;
use super::departure::Departure;
use super::origin::ConnId;
use super::seat::{Presence, Seat, SeatClaim};
use super::visibility::Visibility;

#[derive(Default)]
pub(super) struct Seats {
    seats: Vec<Seat>,
    leader_id: String,
    /// Until then a leader who plays keeps the lead while absent.
    held_until: Option<Time>,
    next_join_order: u32,
}

impl Seats {
    pub fn new(seats: Vec<Seat>, leader_id: String, next_join_order: u32) -> Self {
        Self { seats, leader_id, held_until: None, next_join_order }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Seat> {
        self.seats.iter()
    }

    pub fn len(&self) -> usize {
        self.seats.len()
    }

    pub fn is_empty(&self) -> bool {
        self.seats.is_empty()
    }

    pub fn get(&self, id: &str) -> Option<&Seat> {
        self.iter().find(|seat| seat.peer.id == id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.peer.id == id)
    }

    pub fn of(&self, connection: ConnId) -> &Seat {
        let found = self.iter().find(|seat| seat.connection() == Some(connection));
        found.expect("a connection in a zone has a seat there")
    }

    pub fn claimed_by(&self, claim: &SeatClaim) -> Option<&Seat> {
        self.iter().find(|seat| seat.is_claimed_by(claim))
    }

    pub fn connections(&self) -> impl Iterator<Item = ConnId> {
        self.iter().filter_map(Seat::connection)
    }

    pub fn leader_id(&self) -> &str {
        &self.leader_id
    }

    pub fn leader(&self) -> Option<&Seat> {
        self.get(&self.leader_id)
    }

    /// Whether the leader is gone, or absent and no longer waited for.
    pub fn is_lead_vacant(&self) -> bool {
        self.leader().is_none_or(|leader| leader.is_absent() && self.held_until.is_none())
    }

    /// When the wait for a leader who is absent ends.
    pub fn held_until(&self) -> Option<Time> {
        self.held_until.filter(|_| self.leader().is_some_and(Seat::is_absent))
    }

    /// Keeps the lead for a leader who plays and was last heard at `since`. Returns until when, if at all.
    fn hold_lead(&mut self, now: Time, since: Time) -> Option<Time> {
        let timeout_s =
            self.leader().filter(|leader| leader.kept.is_some() || leader.is_hidden())?.play_timeout_s?;
        self.held_until = Some(since + timeout_s).filter(|until| now < *until);
        self.held_until
    }

    /// The same for a hidden leader, whose time runs only from when somebody else could lead. Call it before the election
    /// whenever a pilot has hidden or become present.
    pub fn hold_hidden_lead(&mut self, now: Time) {
        match self.leader().map(|leader| (leader.is_hidden(), leader.connection())) {
            Some((true, _)) if self.held_until.is_none() && !self.iter().all(Seat::is_absent) => {
                self.hold_lead(now, now);
            }
            Some((false, Some(_))) => self.end_hold(),
            _ => {}
        }
    }

    /// Holds the lead if the pilot on that connection is to keep it, and returns until when their seat is to be kept.
    pub fn handle_disconnect(&mut self, now: Time, connection: ConnId, departure: Departure) -> Time {
        let seat = self.of(connection);
        let (is_leader, is_hidden) = (seat.peer.id == self.leader_id, seat.is_hidden());
        let Some(asked_s) = seat.kept.as_ref().map(|kept| kept.grace_s) else { return now };
        let held_until = match departure {
            _ if !is_leader => None,
            Departure::Closed => {
                self.end_hold();
                None
            }
            // A phone may reset the connection of a page that it has frozen.
            _ if is_hidden => self.held_until,
            Departure::Silent(since) => self.hold_lead(now, since),
            Departure::Broken => None,
        };
        held_until.unwrap_or(now).max(now + grace_s(asked_s, is_hidden && departure != Departure::Closed))
    }

    /// Holds the lead in a restored zone. `until` is from its snapshot, if the leader had fallen silent already.
    pub fn restore_hold(&mut self, now: Time, until: Option<Time>) {
        let Some(latest) = self.hold_lead(now, now) else { return };
        let Some(leader) = self.seats.iter_mut().find(|seat| seat.peer.id == self.leader_id) else { return };
        if leader.is_absent() || until.is_some() {
            self.held_until = until.filter(|until| now < *until).map(|until| until.min(latest));
        }
        if let Presence::Away { expires } | Presence::Expected { expires, .. } = &mut leader.presence {
            *expires = expires.max(self.held_until.unwrap_or(now));
        }
    }

    pub fn end_hold(&mut self) {
        self.held_until = None;
    }

    /// The join orders of those who are away, and have the lead or would otherwise get it next.
    pub fn passed_over(&self) -> impl Iterator<Item = u32> {
        let is_vacant = self.is_lead_vacant();
        let earliest = self.succession().take_while(move |seat| is_vacant && seat.is_absent());
        earliest.chain(self.leader()).filter(|seat| seat.is_away()).map(|seat| seat.peer.join_order)
    }

    pub fn next_join_order(&self) -> u32 {
        self.next_join_order
    }

    /// `joined_at` is in Unix seconds.
    pub fn add(&mut self, arrival: &Arrival, joined_at: f64) -> Peer {
        let Arrival { connection, pilot, is_hidden, .. } = *arrival;
        let peer = Peer { id: pilot.id.clone(), name: pilot.name.clone(), join_order: self.next_join_order };
        self.next_join_order = self.next_join_order.saturating_add(1);
        self.seats.push(Seat {
            peer: peer.clone(),
            joined_at,
            presence: Presence::Connected(connection),
            address: pilot.address,
            kept: None,
            play_timeout_s: None,
            visibility: Visibility::new(is_hidden),
        });
        peer
    }

    pub fn remove(&mut self, id: &str) -> Option<Seat> {
        self.seats.extract_if(.., |seat| seat.peer.id == id).next()
    }

    /// Fills the lead if it is vacant, and returns whether it has moved.
    pub fn elect_leader(&mut self) -> bool {
        if !self.is_lead_vacant() {
            return false;
        }
        self.end_hold();
        // Among hidden games a move would only cost the leader's game its place.
        let incumbent = self.leader().filter(|_| self.iter().any(Seat::is_hidden));
        let present = self.succession().find(|seat| !seat.is_absent());
        let successor = present.or(incumbent).or(self.succession().next());
        let successor = successor.map(|seat| seat.peer.id.clone()).unwrap_or_default();
        std::mem::replace(&mut self.leader_id, successor) != self.leader_id
    }

    /// Those who play come first, because a game in its menu would keep them waiting for a server.
    fn succession(&self) -> impl Iterator<Item = &Seat> {
        let those = |plays: bool| self.iter().filter(move |seat| seat.play_timeout_s.is_some() == plays);
        those(true).chain(those(false))
    }
}
