//! A player's commands, from the call until they are rejected or saved. Each new authority gets them again, in order.

use std::collections::VecDeque;

use deltaplan_link::{Bucket, Refusal, Time};
use deltaplan_protocol::matches::{Answer, Command};
use deltaplan_protocol::rates::COMMANDS_SENT;

use crate::packet::weight;
use crate::player::report::Report;
use crate::reason::Reason;
use crate::rules::game::Rejection;

/// Commands that may wait for their first answer.
const MAX_UNANSWERED: usize = 64;
/// Once a command has waited this long for the sender's budget, further ones are refused. They would only wait longer.
const MAX_HELD_S: f64 = 0.2;
/// How many accepted commands are kept for the next authority. The limit is reached only while there is no backup.
const MAX_UNSAVED: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unsent,
    Sent,
    /// The command is saved once the journal is saved up to this offset.
    Accepted(u64),
}

struct Entry {
    command: Command,
    /// How far the command has got with the current authority.
    progress: Progress,
    /// The authority that accepted the command has announced the end, so the result includes it.
    is_in_result: bool,
    /// Since when the budget has kept the command from being sent for the first time.
    held_since: Option<Time>,
}

#[derive(Default)]
pub(crate) struct PendingCommands {
    base: u64,
    last_sequence: u64,
    entries: VecDeque<Entry>,
    /// How many unsaved commands were dropped to make room, with the epoch and offset of the last one.
    forgotten: Option<(usize, u32, u64)>,
    budget: Bucket,
}

impl PendingCommands {
    /// Ids stay below 2^53, so that a script can keep them in JSON.
    pub fn new(random: u64) -> Self {
        Self { base: random >> 12, ..Self::default() }
    }

    /// Returns the command's id.
    pub fn push(&mut self, now: Time, command: Command) -> Result<u64, Refusal> {
        if self.entries.iter().filter(|entry| !entry.command.was_accepted).count() == MAX_UNANSWERED {
            let text = format!("{MAX_UNANSWERED} commands wait for an answer already");
            return Err(Refusal::new(Refusal::TOO_FAST, text));
        }
        if self.entries.iter().any(|entry| entry.held_since.is_some_and(|since| now - since > MAX_HELD_S)) {
            let text = "commands come faster than they may be sent; use set_input for what a player holds";
            return Err(Refusal::new(Refusal::TOO_FAST, text));
        }
        let is_full = self.entries.len() >= MAX_UNSAVED + MAX_UNANSWERED;
        if let Some(oldest) = self.entries.pop_front_if(|entry| is_full && entry.command.was_accepted) {
            let offset = if let Progress::Accepted(offset) = oldest.progress { offset } else { u64::MAX };
            let count = self.forgotten.map_or(1, |(count, ..)| count + 1);
            self.forgotten = Some((count, oldest.command.origin_epoch, offset));
        }
        self.last_sequence += 1;
        let command = Command { id: self.base + self.last_sequence, sequence: self.last_sequence, ..command };
        self.entries.push_back(Entry {
            command,
            progress: Progress::Unsent,
            is_in_result: false,
            held_since: None,
        });
        Ok(self.base + self.last_sequence)
    }

    pub fn last_sequence(&self) -> u64 {
        self.last_sequence
    }

    pub fn rewind(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.progress = Progress::Unsent);
    }

    pub fn poll_command(&mut self, now: Time, epoch: u32, is_paced: bool) -> Option<Command> {
        let index = self.entries.iter().position(|entry| entry.progress == Progress::Unsent)?;
        let under_way =
            self.entries.iter().filter(|it| it.progress == Progress::Sent).map(|it| weight(&it.command));
        let added = weight(&self.entries[index].command);
        if is_paced && under_way.sum::<f64>() + added > COMMANDS_SENT.burst {
            return None;
        }
        if is_paced && !self.budget.try_spend(now, COMMANDS_SENT, added) {
            for entry in self.entries.iter_mut().filter(|it| it.command.origin_epoch == 0) {
                entry.held_since.get_or_insert(now);
            }
            return None;
        }
        let Entry { command, progress, held_since, .. } = &mut self.entries[index];
        *progress = Progress::Sent;
        *held_since = None;
        command.origin_epoch = if command.origin_epoch == 0 { epoch } else { command.origin_epoch };
        Some(Command { epoch, ..command.clone() })
    }

    pub fn handle_answer(&mut self, epoch: u32, answer: Answer) -> Option<Report> {
        let index =
            self.entries.iter().position(|it| it.command.id == answer.id && it.progress == Progress::Sent)?;
        let was_answered = self.entries[index].command.was_accepted;
        let is_forgotten = answer.reason == Reason::NO_ANSWER;
        if answer.reason.is_empty() || (was_answered && is_forgotten && answer.offset > 0) {
            let Entry { command, progress, .. } = &mut self.entries[index];
            command.origin_epoch = epoch;
            command.was_accepted = true;
            *progress = Progress::Accepted(answer.offset);
            return (!was_answered).then_some(Report::Answered(answer));
        }
        self.entries.remove(index).and_then(|entry| entry.last_report(answer))
    }

    pub fn poll_saved(&mut self, epoch: u32, saved: u64) -> Option<Report> {
        self.forgotten.take_if(|(_, own_epoch, offset)| *own_epoch == epoch && *offset <= saved);
        if let Some((count, ..)) = self.forgotten.take_if(|(_, own_epoch, _)| *own_epoch != epoch) {
            let text = format!(
                "{count} commands had waited too long to be saved, and may be lost with their authority"
            );
            return Some(Report::Fault(Refusal::new(Reason::AUTHORITY_LOST, text)));
        }
        let is_saved =
            |entry: &mut Entry| matches!(entry.progress, Progress::Accepted(offset) if offset <= saved);
        self.entries.pop_front_if(is_saved).map(|entry| Report::Saved(entry.command.id))
    }

    /// The authority has announced the end. Every command that it has accepted is part of the result.
    pub fn handle_end(&mut self) {
        self.entries
            .iter_mut()
            .for_each(|it| it.is_in_result |= matches!(it.progress, Progress::Accepted(_)));
        self.forgotten = None;
    }

    /// Gives up every command, because no authority will answer any more.
    pub fn abandon(&mut self, cause: &str) -> Vec<Report> {
        let report = |entry: Entry| {
            let answer = Rejection::new(Reason::NO_ANSWER, cause).into_answer(entry.command.id);
            entry.last_report(answer)
        };
        self.forgotten = None;
        self.entries.drain(..).filter_map(report).collect()
    }
}

impl Entry {
    /// What the game is told when its command ends without being saved.
    fn last_report(self, rejection: Answer) -> Option<Report> {
        match self.command.was_accepted {
            true => (!self.is_in_result).then_some(Report::Undone(rejection)),
            false => Some(Report::Answered(rejection)),
        }
    }
}
