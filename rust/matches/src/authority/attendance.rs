//! Decides when a player is away, has left or has timed out, and when a match is abandoned.

use std::collections::{BTreeMap, BTreeSet};

use deltaplan_link::Time;
use deltaplan_protocol::matches::{Presence, Seat};

use crate::rules::seats::is_at_play;

/// What the zone and the audience say of a slot's holder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ConnectionState {
    Attached,
    /// In the zone, but not yet attached to this authority.
    Expected,
    Away,
    /// The seat has ended.
    Gone,
}

#[derive(Default)]
pub(crate) struct Attendance {
    /// By slot: since when its holder has been missed.
    missed_since: Vec<Option<Time>>,
    empty_since: Option<Time>,
    /// The slots whose holders this authority has seen in the zone.
    seen: BTreeSet<usize>,
}

impl Attendance {
    /// A queue's match starts at once, and so can be saved before its zone's seats are. A server that takes both over
    /// then lacks the seat of a player who is on their way back.
    pub fn allow_for_unsaved_seat(&mut self, slot: usize, connection: ConnectionState) -> ConnectionState {
        if connection != ConnectionState::Gone {
            self.seen.insert(slot);
        }
        if self.seen.contains(&slot) { connection } else { ConnectionState::Away }
    }

    /// The presence that the slot has now.
    pub fn review(
        &mut self,
        now: Time,
        slot: usize,
        players: &[Seat],
        connection: ConnectionState,
        timeout_s: f64,
    ) -> Presence {
        self.missed_since.resize(players.len(), None);
        let was = players[slot].presence();
        if connection == ConnectionState::Attached
            || (connection, was) == (ConnectionState::Expected, Presence::Unspecified)
        {
            self.missed_since[slot] = None;
            return Presence::Unspecified;
        }
        let is_overdue = now >= *self.missed_since[slot].get_or_insert(now) + timeout_s;
        match (was, connection) {
            (Presence::Unspecified, ConnectionState::Gone) => Presence::Left,
            (Presence::Unspecified, _) => Presence::Away,
            // While all are gone, nobody wins by being the last to time out.
            (Presence::Away, _)
                if (is_overdue || connection == ConnectionState::Gone) && is_attended(players) =>
            {
                Presence::TimedOut
            }
            _ => was,
        }
    }

    /// By slot: the seconds until a player who is away times out.
    pub fn times_left(&self, now: Time, players: &[Seat], timeout_s: f64) -> BTreeMap<u32, f32> {
        let away = self
            .missed_since
            .iter()
            .zip(players)
            .zip(0..)
            .filter(|((_, seat), _)| seat.presence() == Presence::Away);
        away.filter_map(|((since, _), slot)| Some((slot, ((*since)? + timeout_s - now) as f32))).collect()
    }

    pub fn is_abandoned(&mut self, now: Time, players: &[Seat], timeout_s: f64) -> bool {
        self.empty_since = (!is_attended(players)).then(|| self.empty_since.unwrap_or(now));
        let may_return = players.iter().any(|seat| seat.presence() == Presence::Away);
        self.empty_since.is_some_and(|since| !may_return || now >= since + timeout_s)
    }
}

/// The name of a presence in scripts and results.
pub fn presence_name(presence: Presence) -> &'static str {
    match presence {
        Presence::Unspecified => "present",
        Presence::Away => "away",
        Presence::Left => "left",
        Presence::TimedOut => "timed_out",
    }
}

pub(crate) fn is_attended(players: &[Seat]) -> bool {
    players.iter().any(is_at_play)
}
