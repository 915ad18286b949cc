//! Which player each pilot of a zone is, and the seats that the server has reserved there.

use deltaplan_link::Time;
use deltaplan_zone::stored::StoredPlayers;

/// A zone with reserved seats stays open for this long, even if nobody has come.
const HOLD_S: f64 = 30.0;

#[derive(Default)]
pub(super) struct Players {
    stored: StoredPlayers,
    held_until: Option<Time>,
}

impl Players {
    pub fn restore(now: Time, stored: StoredPlayers) -> Self {
        Self { held_until: (!stored.reserved.is_empty()).then_some(now + HOLD_S), stored }
    }

    pub fn stored(&self) -> &StoredPlayers {
        &self.stored
    }

    pub fn is_reserved(&self) -> bool {
        !self.stored.reserved.is_empty()
    }

    /// The name under which that player has a reserved seat.
    pub fn reserved_name(&self, player_id: &str) -> Option<&String> {
        self.stored.reserved.get(player_id)
    }

    pub fn pilot_of(&self, player_id: &str) -> Option<&String> {
        self.stored.ids.iter().find(|(_, own)| *own == player_id).map(|(pilot_id, _)| pilot_id)
    }

    /// A seat stays with its first player. Returns whether this is that one.
    pub fn add(&mut self, pilot_id: &str, player_id: &str) -> bool {
        let is_new = !self.stored.ids.contains_key(pilot_id);
        self.stored.ids.extend(is_new.then(|| (pilot_id.to_owned(), player_id.to_owned())));
        is_new
    }

    pub fn remove(&mut self, pilot_id: &str) {
        self.stored.ids.remove(pilot_id);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.held_until.take_if(|until| *until <= now);
    }

    /// While there is one, the zone stays open.
    pub fn next_deadline(&self) -> Option<Time> {
        self.held_until
    }
}
