//! Who wants a slot, and who gets one in a match that has started.

use std::collections::BTreeMap;

use deltaplan_link::Time;
use deltaplan_link::roster::Member;
use deltaplan_protocol::matches::{Presence, Seat};

use crate::authority::audience::Audience;
use crate::authority::context::{Context, slot_of};
use crate::authority::lobby::with_last_slot;
use crate::journal::journaled_game::JournaledGame;
use crate::rules::Info;

/// The rules are asked this often while somebody waits, and seat one at a time.
const INTERVAL_S: f64 = 0.25;

/// The seats of all who could play, in join order. `player_ids` has the players that tickets name, by pilot.
pub(crate) fn applicants<'a>(
    audience: &'a Audience,
    members: &'a [Member],
    player_ids: &'a BTreeMap<String, String>,
    info: &'a Info,
) -> impl Iterator<Item = Seat> {
    members.iter().filter_map(|Member { peer, .. }| {
        let viewer = audience.with_rules(&peer.id).filter(|viewer| !viewer.readiness.is_watching)?;
        Some(Seat {
            id: peer.id.clone(),
            name: peer.name.clone(),
            key_hash: viewer.key_hash.clone(),
            player_id: player_ids.get(&peer.id).cloned().unwrap_or_default(),
            is_ready: viewer.readiness.is_ready,
            choice: info.choice(&viewer.readiness.choice),
            ..Seat::default()
        })
    })
}

/// The slots that a latecomer could have: a new one, then those whose players are gone, then the computers'.
pub(crate) fn offers(players: &[Seat], info: &Info) -> Vec<usize> {
    let new = Some(players.len()).filter(|slot| *slot < info.max_players);
    let is_gone = |slot: &usize| matches!(players[*slot].presence(), Presence::Left | Presence::TimedOut);
    let computers = (0..players.len()).rev().filter(|slot| players[*slot].is_computer);
    new.into_iter().chain((0..players.len()).filter(is_gone)).chain(computers).collect()
}

#[derive(Default)]
pub(crate) struct Latecomers {
    asked_at: Option<Time>,
}

impl Latecomers {
    /// The first spectator who is ready gets the first of the offers that the rules allow.
    pub fn review(
        &mut self,
        Context { now, members, .. }: Context,
        game: &mut JournaledGame,
        audience: &Audience,
        player_ids: &BTreeMap<String, String>,
        last_players: &[Seat],
    ) {
        if !game.info().has("_can_join") || self.asked_at.is_some_and(|at| now < at + INTERVAL_S) {
            return;
        }
        self.asked_at = Some(now);
        let (players, info) = (game.players(), game.info());
        let is_waiting = |seat: &Seat| seat.is_ready && slot_of(players, members, &seat.id).is_none();
        let Some(seat) = applicants(audience, members, player_ids, info).find(is_waiting) else { return };
        let seat = with_last_slot(seat, last_players);
        if let Some(slot) = offers(players, info).into_iter().find(|slot| game.can_join(*slot)) {
            game.join(slot, seat);
        }
    }
}
