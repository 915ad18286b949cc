//! The answers that a repeated command gets again.

use std::collections::VecDeque;

use deltaplan_protocol::matches::{Answer, Command, Move};
use prost::Message;

use crate::reason::Reason;
use crate::rules::game::Rejection;

/// How many answers are kept for each slot. A player has fewer unanswered commands than this.
const KEPT_ANSWERS: usize = 256;
/// A snapshot has the newest answers of each slot, up to this many bytes.
const SNAPSHOT_BYTES: usize = 32 * 1024;

#[derive(Default)]
struct SlotHistory {
    /// What the player's game adds to a sequence number to make an id. A restarted game has another.
    base: u64,
    last_sequence: u64,
    answers: VecDeque<Answer>,
}

#[derive(Default)]
pub(crate) struct DedupCache(Vec<SlotHistory>);

impl DedupCache {
    /// A computer player's move is left out, because it is never repeated.
    pub fn add(&mut self, Move { slot, sequence, answer, .. }: Move) {
        let (slot, answer) = (slot as usize, answer.unwrap_or_default());
        if sequence == 0 {
            return;
        } else if self.0.len() <= slot {
            self.0.resize_with(slot + 1, SlotHistory::default);
        }
        let history = &mut self.0[slot];
        history.base = answer.id.wrapping_sub(sequence);
        history.last_sequence = sequence;
        if history.answers.len() == KEPT_ANSWERS {
            history.answers.pop_front();
        }
        history.answers.push_back(answer);
    }

    /// The moves that a snapshot stores. Adding them to an empty cache rebuilds this one.
    pub fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (history, slot) in self.0.iter().zip(0..) {
            let mut bytes = 0;
            let fits = |answer: &&Answer| {
                bytes += answer.encoded_len();
                bytes <= SNAPSHOT_BYTES
            };
            let first = history.answers.len() - history.answers.iter().rev().take_while(fits).count();
            moves.extend(history.answers.range(first..).map(|answer| {
                let sequence = answer.id.wrapping_sub(history.base);
                Move { slot, sequence, answer: Some(answer.clone()), ..Move::default() }
            }));
        }
        moves
    }

    /// `None` if the command is new.
    pub fn find(&self, slot: usize, command: &Command) -> Option<Answer> {
        let history = self.0.get(slot)?;
        let known = history.answers.iter().rfind(|answer| answer.id == command.id).cloned();
        let is_old = command.id.wrapping_sub(command.sequence) == history.base
            && command.sequence <= history.last_sequence;
        let offset = history.answers.back().map_or(0, |last| last.offset);
        let forgotten =
            || Rejection::new(Reason::NO_ANSWER, "the command is a repeat, and its answer is forgotten");
        known.or_else(|| is_old.then(|| Answer { offset, ..forgotten().into_answer(command.id) }))
    }
}
