//! A match from its start: a game, and the journal of all that happens to it.

use std::collections::VecDeque;

use deltaplan_link::Refusal;
use deltaplan_protocol::matches::record::Entry;
use deltaplan_protocol::matches::{
    Answer, Checkpoint, Command, Ending, Move, Reseating, Seat, Snapshot, Start,
};

use crate::journal::check_mode::CheckMode;
use crate::journal::computers::{ComputerMove, Computers};
use crate::journal::dedup::DedupCache;
use crate::journal::input_log::InputLog;
use crate::journal::position::Position;
use crate::journal::resumption::Resumption;
use crate::journal::{FORMAT, Journal, MAX_JOURNAL_BYTES};
use crate::packet::check_size;
use crate::reason::Reason;
use crate::rules::game::{Game, Output, Rejection};
use crate::rules::input::Fields;
use crate::rules::{Info, Outcome, Rulebook, Seed};
use crate::value::{Value, decode, diff};

const CHECKPOINT_INTERVAL_S: f64 = 5.0;
/// A checkpoint is a snapshot once the journal since the last takes this many times a snapshot's bytes. So recovery
/// reads no more than that, and snapshots add a quarter to the journal at most.
const SNAPSHOT_RATIO: usize = 5;
/// A journal shorter than this is quick to read, and needs no snapshot.
const MIN_TAIL_BYTES: usize = 64 * 1024;
const MAX_FAST_FORWARD_S: f64 = 10.0;
/// A tick that is undone is likely to fail again, and the match would stand still until its time limit.
const MAX_FAILING_S: f64 = 10.0;

pub(crate) struct JournaledGame {
    game: Game,
    book: Rulebook,
    pub seed: Seed,
    start: Start,
    pub journal: Journal,
    /// The bytes of the last snapshot that this authority has written.
    snapshot_bytes: usize,
    dedup: DedupCache,
    inputs: InputLog,
    computers: Computers,
    /// Where the last record ends that a player may wait to hear is saved. Inputs are no such record.
    awaited_end: usize,
    /// How many commands have been accepted.
    revision: u64,
    checkpoint: Value,
    checkpoint_tick: u64,
    /// How many ticks have failed in a row, up to the last one.
    failed_ticks: u64,
    ending: Option<Ending>,
    /// Set in check mode until it finds a fault. While it is set, every change is followed by a checkpoint.
    check_mode: Option<CheckMode>,
    faults: VecDeque<Refusal>,
}

impl JournaledGame {
    /// `given` has the options, the players and the last result.
    pub fn start(book: &Rulebook, seed: Seed, given: Start, is_checked: bool) -> Self {
        let start = Start {
            seed: seed.0.to_vec(),
            rules: book.info.name.clone(),
            rules_version: book.info.version.clone(),
            format: FORMAT,
            input: book.info.input.to_bytes(),
            rewind_ticks: book.info.ticks_in(book.info.rewind_s) as u32,
            ..given
        };
        let mut this = Self::new(Game::new(book, seed, &start), book, seed, start.clone());
        this.journal.append(0, Entry::Start(start.clone()));
        if this.game.set_up() {
            this.check_mode = is_checked.then(|| CheckMode::new(book, seed, start));
            this.settle(true);
        } else {
            this.end(&Outcome::aborted(Reason::SCRIPT_ERROR));
        }
        this
    }

    /// Continues in a new epoch, once the resumption has no steps left.
    pub fn resume(resumption: Resumption, epoch: u32) -> Self {
        let Resumption { game, book, position, journal, dedup, revision, ending, differs_at, .. } =
            resumption;
        let Position { seed, start, checkpoint, .. } = position;
        let (awaited_end, new) = (journal.end(), Self::new(game, &book, seed, start));
        let mut this = Self { journal, dedup, awaited_end, revision, checkpoint, ending, ..new };
        this.faults.extend(differs_at.map(|tick| {
            let text =
                format!("the last authority had another state at tick {tick}: try the rules in check mode");
            Refusal::new(Reason::NOT_DETERMINISTIC, text)
        }));
        if this.ending.is_none() {
            this.record(Entry::Epoch(epoch));
            this.settle(true);
        }
        this
    }

    fn new(game: Game, book: &Rulebook, seed: Seed, start: Start) -> Self {
        Self {
            game,
            book: book.clone(),
            seed,
            start,
            journal: Journal::default(),
            snapshot_bytes: 0,
            dedup: DedupCache::default(),
            inputs: InputLog::default(),
            computers: Computers::default(),
            awaited_end: 0,
            revision: 0,
            checkpoint: Value::Nil,
            checkpoint_tick: 0,
            failed_ticks: 0,
            ending: None,
            check_mode: None,
            faults: VecDeque::new(),
        }
    }

    pub fn info(&self) -> &Info {
        self.game.info()
    }

    pub fn tick(&self) -> u64 {
        self.game.tick()
    }

    pub fn checkpoint_tick(&self) -> u64 {
        self.checkpoint_tick
    }

    /// The encoded size of the last checkpoint and of the journal that is held here.
    pub fn memory_bytes(&self) -> usize {
        self.checkpoint.size() + self.journal.bytes().len()
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn players(&self) -> &[Seat] {
        self.game.players()
    }

    /// Whether a player may wait to hear that the journal is saved beyond this offset.
    pub fn is_awaited(&self, saved: u64) -> bool {
        saved < self.awaited_end as u64
    }

    /// Whether the rules let a latecomer have that slot.
    pub fn can_join(&mut self, slot: usize) -> bool {
        self.ending.is_none()
            && self.game.ask("_can_join", &[Value::Int(slot as i64)]) == Some(Value::Bool(true))
    }

    /// Takes a snapshot if that halves what a new backup must fetch.
    pub fn shorten_tail(&mut self) {
        if self.ending.is_none() && self.is_tail_over(2) && self.take_checkpoint(true).is_err() {
            self.settle(true);
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    pub fn has_own_views(&self) -> bool {
        self.game.has_own_views()
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.game.poll_output().or_else(|| self.faults.pop_front().map(Output::Fault))
    }

    pub fn state(&mut self) -> Option<Value> {
        self.game.state().ok()
    }

    pub fn view(&mut self, slot: i64) -> Option<Value> {
        self.game.view(slot).or_else(|| {
            // If the state is at fault, that ends the match now, and not at the next checkpoint.
            if self.ending.is_none() && self.game.state().is_err() {
                self.settle(true);
            }
            None
        })
    }

    /// That slot holds this from the next tick on. `None` is the resting input.
    pub fn set_input(&mut self, slot: usize, fields: Option<Fields>) {
        self.inputs.set(slot, fields.unwrap_or_else(|| self.game.inputs().schema.resting()));
    }

    /// How many of the next ticks call no method of the rules.
    pub fn idle_ticks(&self) -> u64 {
        if Computers::are_playing(&self.game) { 0 } else { self.game.idle_ticks() }
    }

    pub fn step(&mut self) {
        self.move_computers();
        if self.ending.is_none() {
            self.inputs.schedule(&mut self.game);
            let (has_succeeded, checked) = match &mut self.check_mode {
                Some(check_mode) => check_mode.step(&mut self.game),
                None => (self.game.step(), Ok(())),
            };
            self.handle_check(checked);
            self.failed_ticks = if has_succeeded { 0 } else { self.failed_ticks + 1 };
            if self.inputs.is_due(&self.game) {
                self.record_inputs();
            }
            self.settle(self.tick() >= self.checkpoint_tick + self.info().ticks_in(CHECKPOINT_INTERVAL_S));
        }
        if self.failed_ticks >= self.info().ticks_in(MAX_FAILING_S) {
            self.end(&Outcome::aborted(Reason::SCRIPT_ERROR));
        }
    }

    /// A journal is a little behind the last tick that the players saw. If that is close, this runs one tick towards
    /// it and returns true.
    pub fn fast_forward(&mut self, last_tick: u64) -> bool {
        let behind = last_tick.saturating_sub(self.tick());
        let goes_on =
            self.ending.is_none() && (1..=self.info().ticks_in(MAX_FAST_FORWARD_S)).contains(&behind);
        if goes_on {
            self.step();
        }
        goes_on
    }

    pub fn reseat(&mut self, slot: usize, seat: Seat) {
        self.handle_reseating(Reseating { slot: slot as u32, seat: Some(seat), has_joined: false });
    }

    /// `slot` may be the one after the last.
    pub fn join(&mut self, slot: usize, seat: Seat) {
        self.handle_reseating(Reseating { slot: slot as u32, seat: Some(seat), has_joined: true });
    }

    /// The answer that this command got before, if it is a repeat.
    pub fn repeat(&self, slot: usize, command: &Command) -> Option<Answer> {
        self.dedup.find(slot, command)
    }

    /// The answer to a command that never reaches the journal.
    pub fn refuse(&self, command: &Command, rejection: Rejection) -> Answer {
        Answer { tick: self.tick(), revision: self.revision, ..rejection.into_answer(command.id) }
    }

    /// A rejection is journalled too, so that a later authority gives a repeat the same answer.
    pub fn command(&mut self, slot: usize, command: Command, veto: Option<Rejection>) -> Answer {
        if self.ending.is_some() {
            return self.refuse(&command, Rejection::new(Reason::NOT_RUNNING, "the match has ended"));
        }
        let arguments =
            check_size(&command).and_then(|()| decode(&command.arguments).map_err(|error| error.to_string()));
        let outcome = match (veto, command.expected_revision, arguments) {
            (Some(veto), ..) => Err(veto),
            (_, Some(expected), _) if expected != self.revision => {
                let text = format!("the revision is {}, not {expected}", self.revision);
                Err(Rejection::new(Reason::STALE_REVISION, text))
            }
            (.., Err(error)) => Err(Rejection::new(Reason::BAD_ARGUMENTS, error)),
            (.., Ok(arguments)) => self.run_command(slot, &command.name, &arguments),
        };
        self.record_move(slot, command, outcome)
    }

    /// Does nothing if the match has ended.
    pub fn end(&mut self, outcome: &Outcome) {
        if self.ending.is_none() {
            let hash = self.take_checkpoint(false).ok().map(|()| self.checkpoint.hash());
            let ending = outcome.ending(self.seed.match_id(), &self.seed.0, self.tick(), hash);
            self.record(Entry::Ending(ending.clone()));
            self.ending = Some(ending);
        }
    }

    fn handle_reseating(&mut self, change: Reseating) {
        if self.ending.is_none() {
            self.record(Entry::Reseating(change.clone()));
            self.game.reseat(&change).expect("the authority names a slot");
            self.set_input(change.slot as usize, None);
            self.settle(false);
        }
    }

    /// A computer's moves are journalled like anyone's, so a replay never asks for them. Its rejections are not.
    fn move_computers(&mut self) {
        for slot in 0..self.players().len() {
            if self.ending.is_some() || !Computers::is_due(&self.game, slot) {
                continue;
            }
            match self.computers.next_move(&self.book, self.seed, &self.start, &mut self.game, slot) {
                Some(ComputerMove::Input(fields)) => self.set_input(slot, Some(fields)),
                Some(ComputerMove::Command(name, arguments)) => {
                    if let Ok(data) = self.run_command(slot, &name, &arguments) {
                        let command = Command { name, arguments: arguments.to_bytes(), ..Command::default() };
                        self.record_move(slot, command, Ok(data));
                    } else {
                        self.settle(false);
                    }
                }
                None => {}
            }
        }
    }

    fn run_command(&mut self, slot: usize, name: &str, arguments: &Value) -> Result<Value, Rejection> {
        let Some(check_mode) = &mut self.check_mode else { return self.game.command(slot, name, arguments) };
        let (outcome, checked) = check_mode.command(&mut self.game, slot, name, arguments);
        self.handle_check(checked);
        outcome
    }

    fn record_move(&mut self, slot: usize, command: Command, outcome: Result<Value, Rejection>) -> Answer {
        let mut made = Move { slot: slot as u32, sequence: command.sequence, ..Move::default() };
        let mut answer = match outcome {
            Ok(data) => {
                self.revision += 1;
                let data = if data == Value::Nil { Vec::new() } else { data.to_bytes() };
                made.hash = self.game.checkpoint().expect("an accepted command leaves a sound state").hash();
                made.name = command.name;
                made.arguments = command.arguments;
                Answer { id: command.id, data, ..Answer::default() }
            }
            Err(rejection) => rejection.into_answer(command.id),
        };
        answer.tick = self.tick();
        answer.revision = self.revision;
        self.record(Entry::Move(Move { answer: Some(answer.clone()), ..made }));
        answer.offset = self.journal.end() as u64;
        let (slot, sequence) = (slot as u32, command.sequence);
        self.dedup.add(Move { slot, sequence, answer: Some(answer.clone()), ..Move::default() });
        self.settle(answer.reason == Reason::BAD_STATE);
        answer
    }

    /// Takes a checkpoint or ends the match if either is due. Call it after every call to the rules.
    fn settle(&mut self, is_checkpoint_due: bool) {
        let outcome = self.game.outcome().cloned();
        let is_due = self.game.take_wants_checkpoint() || is_checkpoint_due || self.check_mode.is_some();
        let taken = match outcome {
            Some(_) => self.game.checkpoint().map(drop),
            None if is_due => self.take_checkpoint(self.is_tail_over(SNAPSHOT_RATIO)),
            None => Ok(()),
        };
        if let Err(cause) = taken {
            self.faults.push_back(Refusal::new(Reason::BAD_STATE, format!("tick {}: {cause}", self.tick())));
            self.end(&Outcome::aborted(Reason::BAD_STATE));
        } else if let Some(outcome) = outcome {
            self.end(&outcome);
        } else if self.journal.end() > MAX_JOURNAL_BYTES {
            self.end(&Outcome::aborted(Reason::JOURNAL_FULL));
        }
    }

    /// Whether the journal from the last snapshot on is larger than that many snapshots.
    fn is_tail_over(&self, snapshots: usize) -> bool {
        let limit = snapshots * self.snapshot_bytes.max(self.checkpoint.size());
        self.journal.end() - self.journal.snapshot_at() > limit.max(MIN_TAIL_BYTES)
    }

    fn take_checkpoint(&mut self, is_snapshot: bool) -> Result<(), String> {
        self.record_inputs();
        let (checkpoint, offset) = (self.game.checkpoint()?, self.journal.end());
        let snapshot = is_snapshot.then(|| Snapshot {
            start: Some(Start { players: self.players().to_vec(), ..self.start.clone() }),
            revision: self.revision,
            moves: self.dedup.moves(),
        });
        let patch = diff(if is_snapshot { &Value::Nil } else { &self.checkpoint }, &checkpoint);
        self.record(Entry::Checkpoint(Checkpoint { patch, hash: checkpoint.hash(), snapshot }));
        self.snapshot_bytes = if is_snapshot { self.journal.end() - offset } else { self.snapshot_bytes };
        self.checkpoint = checkpoint;
        self.checkpoint_tick = self.tick();
        let checked = self.check_mode.as_mut().map_or(Ok(()), |it| it.handle_checkpoint(&mut self.game));
        self.handle_check(checked);
        Ok(())
    }

    fn record(&mut self, entry: Entry) {
        self.record_inputs();
        self.append(self.tick(), entry);
        self.awaited_end = self.journal.end();
    }

    fn record_inputs(&mut self) {
        if let Some((tick, changes)) = self.inputs.take_record(&self.game) {
            self.append(tick, Entry::Inputs(changes));
        }
    }

    fn append(&mut self, tick: u64, entry: Entry) {
        let checked = self.check_mode.as_mut().map_or(Ok(()), |it| it.handle_record(tick, &entry));
        self.handle_check(checked);
        self.journal.append(tick, entry);
    }

    fn handle_check(&mut self, checked: Result<(), Refusal>) {
        if let Err(fault) = checked {
            self.faults.push_back(fault);
            self.check_mode = None;
        }
    }
}
