//! A player's commands, from the call until they are rejected or saved. Each new authority gets them again, in order.

use std::collections::VecDeque;

use deltaplan_protocol::matches::{Answer, Command};

use super::packet::weight;
use super::reason::Reason;
use super::report::Report;
use crate::bucket::Bucket;
use crate::notice::Refusal;
use crate::time::Time;

/// Commands that may wait for their first answer.
const MAX_UNANSWERED: usize = 64;
/// Accepted commands that are kept for another authority. There are more only while nobody keeps a copy.
const MAX_UNSAVED: usize = 1024;
/// The rate at which commands leave, by weight. The burst is also the most that is under way at once.
const WEIGHT_PER_S: f64 = 2600.0;
const BURST_WEIGHT: f64 = 16_000.0;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unsent,
    Sent,
    /// It is saved once the journal is, up to this offset.
    Accepted(u64),
}

struct Entry {
    command: Command,
    /// With the current authority.
    progress: Progress,
    is_answered: bool,
}

pub(super) struct Pending {
    base: u64,
    last_sequence: u64,
    entries: VecDeque<Entry>,
    budget: Bucket,
}

impl Pending {
    /// Ids stay below 2^53, so that a script can keep them in JSON.
    pub fn new(random: u64) -> Self {
        Self { base: random >> 12, last_sequence: 0, entries: VecDeque::new(), budget: Bucket::default() }
    }

    /// Gives the command's id.
    pub fn push(&mut self, command: Command) -> Result<u64, Refusal> {
        if self.entries.iter().filter(|entry| !entry.is_answered).count() == MAX_UNANSWERED {
            return Err(Refusal::new(
                Refusal::TOO_FAST,
                format!("{MAX_UNANSWERED} commands wait for an answer already"),
            ));
        }
        if self.entries.len() >= MAX_UNSAVED + MAX_UNANSWERED {
            self.entries.pop_front_if(|entry| entry.is_answered);
        }
        self.last_sequence += 1;
        let command = Command { id: self.base + self.last_sequence, sequence: self.last_sequence, ..command };
        self.entries.push_back(Entry { command, progress: Progress::Unsent, is_answered: false });
        Ok(self.base + self.last_sequence)
    }

    pub fn rewind(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.progress = Progress::Unsent);
    }

    pub fn poll_command(&mut self, now: Time, is_paced: bool) -> Option<Command> {
        let index = self.entries.iter().position(|entry| entry.progress == Progress::Unsent)?;
        let under_way =
            self.entries.iter().filter(|it| it.progress == Progress::Sent).map(|it| weight(&it.command));
        let added = weight(&self.entries[index].command);
        let has_room = under_way.sum::<f64>() + added <= BURST_WEIGHT;
        (!is_paced || (has_room && self.budget.try_spend(now, WEIGHT_PER_S, BURST_WEIGHT, added))).then(
            || {
                self.entries[index].progress = Progress::Sent;
                self.entries[index].command.clone()
            },
        )
    }

    pub fn handle_answer(&mut self, answer: Answer) -> Option<Report> {
        let index =
            self.entries.iter().position(|it| it.command.id == answer.id && it.progress == Progress::Sent)?;
        let was_answered = std::mem::replace(&mut self.entries[index].is_answered, true);
        let is_forgotten = answer.reason == Reason::NO_ANSWER;
        if answer.reason.is_empty() || (was_answered && is_forgotten && answer.offset > 0) {
            self.entries[index].progress = Progress::Accepted(answer.offset);
            return (!was_answered).then_some(Report::Answered(answer));
        }
        self.entries.remove(index);
        if was_answered {
            (!is_forgotten).then_some(Report::Undone(answer))
        } else {
            Some(Report::Answered(answer))
        }
    }

    pub fn poll_saved(&mut self, saved: u64) -> Option<Report> {
        let is_saved =
            |entry: &mut Entry| matches!(entry.progress, Progress::Accepted(offset) if offset <= saved);
        self.entries.pop_front_if(is_saved).map(|entry| Report::Saved(entry.command.id))
    }

    /// No authority will answer any more.
    pub fn abandon(&mut self, cause: &str) -> Vec<Report> {
        let unanswered = self.entries.drain(..).filter(|entry| !entry.is_answered);
        let (reason, text) = (|| Reason::NO_ANSWER.to_owned(), || cause.to_owned());
        unanswered
            .map(|it| {
                Report::Answered(Answer {
                    id: it.command.id,
                    reason: reason(),
                    text: text(),
                    ..Answer::default()
                })
            })
            .collect()
    }
}
