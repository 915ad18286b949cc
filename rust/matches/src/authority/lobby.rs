//! Decides when a match starts, and with whom.

use deltaplan_link::roster::{Member, ZoneView};
use deltaplan_link::{Refusal, Time};
use deltaplan_protocol::matches::{Readiness, Reservation, Seat};
use deltaplan_protocol::v1::Peer;

use crate::rules::Info;
use crate::value::Value;

pub const MAX_OPTIONS_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub(crate) struct Lobby {
    /// When the match starts at the latest. It is set while enough players are ready.
    starts_at: Option<Time>,
}

impl Lobby {
    pub fn time_left(&self, now: Time) -> Option<f64> {
        self.starts_at.map(|at| at - now)
    }

    /// The players, and whether the match starts with them now. `candidates` are in join order. `expects_more` says
    /// that a pilot has yet to be heard from, and `orders` is the leader's readiness.
    pub fn review(
        &mut self,
        now: Time,
        info: &Info,
        candidates: Vec<Seat>,
        expects_more: bool,
        orders: &Readiness,
    ) -> (Vec<Seat>, bool) {
        let ready: Vec<_> =
            candidates.iter().filter(|it| it.is_ready).take(info.max_players).cloned().collect();
        let (people, players) = (ready.len(), with_computers(ready, info, orders.computers));
        let has_enough = people > 0 && players.len() >= info.min_players;
        self.starts_at = has_enough.then(|| self.starts_at.unwrap_or(now + info.ready_timeout_s));
        let is_complete = people == info.max_players || (people == candidates.len() && !expects_more);
        if self.starts_at.is_some_and(|at| is_complete || orders.starts_now || now >= at) {
            (players, true)
        } else {
            (with_computers(candidates, info, orders.computers), false)
        }
    }
}

/// The players of a lobby that a queue has made, and whether all are there. Nobody is asked whether they are ready.
pub(crate) fn reserved_seats(reservation: &Reservation, candidates: &[Seat]) -> (Vec<Seat>, bool) {
    let mut computers = (1..).map(computer);
    let seats = reservation.seats.iter().filter_map(|reserved| match reserved.player_id.as_str() {
        "" => computers.next(),
        id => candidates
            .iter()
            .find(|seat| seat.player_id == id)
            .map(|seat| Seat { is_ready: true, ..seat.clone() }),
    });
    let seats = Vec::from_iter(seats);
    let are_all_there = seats.len() == reservation.seats.len();
    (seats, are_all_there)
}

fn computer(number: u32) -> Seat {
    Seat { name: format!("Computer {number}"), is_ready: true, is_computer: true, ..Seat::default() }
}

/// Adds up to `count` computer players, as far as the rules have slots and moves for them.
fn with_computers(mut players: Vec<Seat>, info: &Info, count: u32) -> Vec<Seat> {
    let free = if info.has("_computer_move") { info.max_players.saturating_sub(players.len()) } else { 0 };
    players.extend((1..=count).take(free).map(computer));
    players
}

/// A person is known by their seat in the zone or by their game's key, and a computer by its name.
pub(crate) fn with_last_slot(seat: Seat, last_players: &[Seat]) -> Seat {
    let has_key = |last: &Seat| !last.key_hash.is_empty() && last.key_hash == seat.key_hash;
    let is_same = |last: &Seat| (&last.id, &last.name) == (&seat.id, &seat.name) || has_key(last);
    Seat { last_slot: last_players.iter().position(is_same).map(|slot| slot as u32), ..seat }
}

pub(crate) fn check_options(options: &Value) -> Result<Vec<u8>, Refusal> {
    let fits = options.check_size("the options", MAX_OPTIONS_BYTES);
    fits.map(|()| options.to_bytes()).map_err(|text| Refusal::new(Refusal::BAD_VALUE, text))
}

/// The players of a match that is played in one game. Computers take the last slots, but never the first.
pub(crate) fn local_seats(info: &Info, count: usize, computers: u32) -> Result<Vec<Seat>, Refusal> {
    if !(info.min_players..=info.max_players).contains(&count) {
        let Info { name, min_players, max_players, .. } = info;
        let text = format!("the rules {name:?} are for {min_players} to {max_players} players, not {count}");
        return Err(Refusal::new(Refusal::BAD_VALUE, text));
    }
    let computers = if info.has("_computer_move") { computers.min(count as u32 - 1) } else { 0 };
    Ok(with_computers((1..=count - computers as usize).map(local_seat).collect(), info, computers))
}

pub(crate) fn local_seat(number: usize) -> Seat {
    Seat { id: format!("{number}"), name: format!("Player {number}"), is_ready: true, ..Seat::default() }
}

/// A zone for those players, in which this game has the first seat.
pub(crate) fn local_zone(seats: &[Seat]) -> ZoneView {
    let peer = |Seat { id, name, .. }: &Seat| Peer { id: id.clone(), name: name.clone(), ..Peer::default() };
    let members =
        seats.iter().filter(|seat| !seat.is_computer).map(|seat| Member::present(peer(seat))).collect();
    let (my_id, leader_id) = (seats[0].id.clone(), seats[0].id.clone());
    ZoneView { code: "offline".to_owned(), my_id, leader_id, members, ..ZoneView::default() }
}
