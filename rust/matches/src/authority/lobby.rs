//! Decides when a match starts, and with whom.

use deltaplan_link::roster::{Member, ZoneView};
use deltaplan_link::{Refusal, Time};
use deltaplan_protocol::matches::Seat;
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

    /// The players, if the match starts now. `candidates` are in join order. `expects_more` says that a pilot has
    /// yet to be heard from.
    pub fn review(
        &mut self,
        now: Time,
        info: &Info,
        candidates: &[Seat],
        expects_more: bool,
    ) -> Option<Vec<Seat>> {
        let ready: Vec<_> = candidates.iter().filter(|seat| seat.is_ready).take(info.max_players).collect();
        if ready.len() < info.min_players {
            self.starts_at = None;
            return None;
        }
        let is_complete =
            ready.len() == info.max_players || (ready.len() == candidates.len() && !expects_more);
        let has_waited = now >= *self.starts_at.get_or_insert(now + info.ready_timeout_s);
        (is_complete || has_waited).then(|| ready.into_iter().cloned().collect())
    }
}

pub(crate) fn check_options(options: &Value) -> Result<Vec<u8>, Refusal> {
    let fits = options.check_size("the options", MAX_OPTIONS_BYTES);
    fits.map(|()| options.to_bytes()).map_err(|text| Refusal::new(Refusal::BAD_VALUE, text))
}

/// The players of a match that is played in one game.
pub(crate) fn local_seats(info: &Info, count: usize) -> Result<Vec<Seat>, Refusal> {
    if !(info.min_players..=info.max_players).contains(&count) {
        let Info { name, min_players, max_players, .. } = info;
        let text = format!("the rules {name:?} are for {min_players} to {max_players} players, not {count}");
        return Err(Refusal::new(Refusal::BAD_VALUE, text));
    }
    let seat = |number| Seat {
        id: format!("{number}"),
        name: format!("Player {number}"),
        is_ready: true,
        ..Seat::default()
    };
    Ok((1..=count).map(seat).collect())
}

/// A zone for those players, in which this game has the first seat.
pub(crate) fn local_zone(seats: &[Seat]) -> ZoneView {
    let peer = |Seat { id, name, .. }: &Seat| Peer { id: id.clone(), name: name.clone(), ..Peer::default() };
    let members = seats.iter().map(|seat| Member::present(peer(seat))).collect();
    let (my_id, leader_id) = (seats[0].id.clone(), seats[0].id.clone());
    ZoneView { code: "offline".to_owned(), my_id, leader_id, members, ..ZoneView::default() }
}
