//! The bans in force, and the matches that the operator has ended.

use std::collections::{HashMap, VecDeque};

use deltaplan_link::{Refusal, Time};
use deltaplan_matches::Reason;

/// A match that is ended while it has no server may still come to this one. The operator ends them by hand, so these
/// are plenty.
const MAX_ENDED: usize = 1024;

/// An order of the operator's. Every server of a database carries it out.
#[derive(Clone, Debug, PartialEq)]
pub enum Sanction {
    /// It replaces any earlier ban of that player. So one that has run out lifts it.
    Ban {
        player_id: String,
        reason: String,
        until: Time,
    },
    End {
        match_id: Vec<u8>,
    },
}

#[derive(Default)]
pub(crate) struct Sanctions {
    /// By player: the reason, and the end.
    bans: HashMap<String, (String, Time)>,
    ended: VecDeque<Vec<u8>>,
}

impl Sanctions {
    pub fn add(&mut self, now: Time, sanction: Sanction) {
        match sanction {
            Sanction::Ban { player_id, until, .. } if until <= now => _ = self.bans.remove(&player_id),
            Sanction::Ban { player_id, reason, until } => _ = self.bans.insert(player_id, (reason, until)),
            Sanction::End { match_id } => {
                self.ended.push_front(match_id);
                self.ended.truncate(MAX_ENDED);
            }
        }
    }

    pub fn check_player(&self, now: Time, player_id: &str) -> Result<(), Refusal> {
        let Some((reason, _)) = self.bans.get(player_id).filter(|(_, until)| now < *until) else {
            return Ok(());
        };
        let separator = if reason.is_empty() { "" } else { ": " };
        Err(Refusal::new(
            Reason::BANNED,
            format!("the server's operator has banned this player{separator}{reason}"),
        ))
    }

    pub fn is_ended(&self, match_id: &[u8]) -> bool {
        self.ended.iter().any(|ended| ended == match_id)
    }
}
