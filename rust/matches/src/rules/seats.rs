//! Who holds each slot.

use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::matches::{Presence, Reseating, Seat};

/// Gives a slot its holder. The slot after the last is added.
pub fn apply_reseating(players: &mut Vec<Seat>, change: &Reseating) -> Result<(), &'static str> {
    let (slot, seat) = (change.slot as usize, change.seat.clone().unwrap_or_default());
    if slot == players.len() && slot < MAX_MEMBERS {
        players.push(seat);
    } else {
        *players.get_mut(slot).ok_or("a slot is unknown")? = seat;
    }
    Ok(())
}

/// Whether a person makes that slot's moves.
pub(crate) fn is_at_play(seat: &Seat) -> bool {
    seat.presence() == Presence::Unspecified && !seat.is_computer
}
