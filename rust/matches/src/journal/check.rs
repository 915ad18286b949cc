//! Plays a journal again, from a fresh instance at each checkpoint, and compares each hash in it.

use deltaplan_protocol::matches::record::Entry;
use deltaplan_protocol::matches::{Phase, Start};

use crate::journal::position::Position;
use crate::rules::game::{Game, SPECTATORS};
use crate::rules::input::Change;
use crate::rules::{Rulebook, Seed, dictionary_in};
use crate::value::{Value, apply, decode, first_difference};

/// Where playing again gives something else than the journal says.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("tick {tick} differs{}: {detail}", if path.is_empty() { String::new() } else { format!(" at {path}") })]
pub struct Difference {
    /// The first tick with a hash that differs.
    pub tick: u64,
    /// Such as `state["board"][4]`. It is empty if the states are equal again at the next checkpoint.
    pub path: String,
    pub detail: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Finding {
    /// No authority would have written this record.
    #[error("{0}")]
    Damage(&'static str),
    #[error(transparent)]
    Difference(#[from] Difference),
}

/// Runs the game up to `tick` and applies the entry. Returns false if a command gives another answer or hash.
pub(crate) fn redo(game: &mut Game, tick: u64, entry: &Entry) -> Result<bool, &'static str> {
    if tick < game.tick() || tick > game.info().last_tick() {
        return Err("a tick is out of order");
    }
    while game.tick() < tick && game.outcome().is_none() {
        game.step();
    }
    let slot_of = |slot: u32| {
        Some(slot as usize).filter(|slot| *slot < game.players().len()).ok_or("a slot is unknown")
    };
    let is_same = match entry {
        Entry::Move(made) if made.answer.as_ref().is_some_and(|answer| answer.reason.is_empty()) => {
            let (slot, arguments) =
                (slot_of(made.slot)?, decode(&made.arguments).or(Err("arguments are unreadable"))?);
            let data = made.answer.as_ref().and_then(|answer| decode(&answer.data).ok());
            game.outcome().is_none()
                && game.command(slot, &made.name, &arguments).is_ok_and(|again| Some(again) == data)
                && game.checkpoint().is_ok_and(|checkpoint| checkpoint.hash() == made.hash)
        }
        Entry::Reseating(change) => game.reseat(change).map(|()| true)?,
        Entry::Inputs(changes) => {
            let changes = Change::decode(tick + 1, changes, &game.inputs().schema);
            game.schedule(changes.ok_or("inputs are unreadable")?);
            true
        }
        Entry::Start(_) => return Err("the match starts twice"),
        _ => true,
    };
    // The authority has dealt with these when they first happened.
    while game.poll_output().is_some() {}
    Ok(is_same)
}

pub(crate) struct Checker {
    book: Rulebook,
    seed: Seed,
    start: Start,
    game: Game,
    checkpoint: Value,
    /// The tick and name of a command whose hash differed. The next checkpoint tells where.
    suspect: Option<(u64, String)>,
}

impl Checker {
    pub fn new(book: &Rulebook, seed: Seed, start: Start) -> Self {
        let mut game = Game::new(book, seed, &start);
        game.set_up();
        Self { book: book.clone(), seed, start, game, checkpoint: Value::Nil, suspect: None }
    }

    /// For a journal that begins with this snapshot.
    pub fn at(book: &Rulebook, position: Position) -> Result<Self, &'static str> {
        let (game, Position { seed, start, checkpoint, .. }) = (position.game(book)?, position);
        Ok(Self { book: book.clone(), seed, start, game, checkpoint, suspect: None })
    }

    /// The current state and timers. A match that its server ended has no final checkpoint, so the stored one is used
    /// only if the state can't be read.
    pub fn checkpoint(&mut self) -> Value {
        self.game.checkpoint().unwrap_or_else(|_| self.checkpoint.clone())
    }

    /// Takes each record after the first.
    pub fn handle_record(&mut self, tick: u64, entry: &Entry) -> Result<(), Finding> {
        let is_same = redo(&mut self.game, tick, entry).map_err(Finding::Damage)?;
        match entry {
            Entry::Move(made) if !is_same => _ = self.suspect.get_or_insert((tick, made.name.clone())),
            Entry::Checkpoint(stored) => {
                let unpacked =
                    apply(&self.checkpoint, &stored.patch).ok().filter(|it| it.hash() == stored.hash);
                self.checkpoint = unpacked.ok_or(Finding::Damage("a checkpoint doesn't match its hash"))?;
                let again = self.game.checkpoint().unwrap_or_default();
                self.compare(tick, "", &self.checkpoint, &again)?;
                if self.game.outcome().is_none() {
                    self.start.players = self.game.players().to_vec();
                    self.game = Game::new(&self.book, self.seed, &self.start);
                    self.game.restore(tick, &self.checkpoint).map_err(Finding::Damage)?;
                }
            }
            Entry::Ending(ending) => {
                let result = dictionary_in(&ending.result);
                let again = match self.game.outcome() {
                    _ if ending.phase() == Phase::Aborted => result.clone(),
                    Some(outcome) => dictionary_in(
                        &outcome.ending(Vec::new(), &[], tick, Some(self.checkpoint.hash())).result,
                    ),
                    None => Value::Nil,
                };
                self.compare(tick, "result", &result, &again)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A new game that is where the last checkpoint was taken.
    pub fn game_at_checkpoint(&self, tick: u64) -> Option<Game> {
        let mut game = Game::new(&self.book, self.seed, &self.start);
        game.restore(tick, &self.checkpoint).ok().map(|()| game)
    }

    /// A journal doesn't say what was rejected, so only a match that is being played can check that.
    pub fn handle_rejection(
        &mut self,
        tick: u64,
        slot: usize,
        name: &str,
        arguments: &Value,
        reason: &str,
    ) -> Result<(), Finding> {
        let again = self
            .game
            .command(slot, name, arguments)
            .map_or_else(|rejection| rejection.reason, |_| "no reason".to_owned());
        let detail =
            format!("the command {name:?} was rejected with {reason}, and playing again gives {again}");
        if again == reason { Ok(()) } else { Err(Difference { tick, path: String::new(), detail }.into()) }
    }

    /// Compares the views, which a journal lacks too. Call it after a checkpoint, with the game that is being played.
    pub fn compare_views(&mut self, game: &mut Game) -> Result<(), Finding> {
        if !game.has_own_views() {
            return Ok(());
        }
        for slot in SPECTATORS..game.players().len() as i64 {
            let [shown, again] = [&mut *game, &mut self.game].map(|game| game.view(slot).unwrap_or_default());
            let call =
                if slot == SPECTATORS { "_spectator_view()".to_owned() } else { format!("_view({slot})") };
            self.compare(game.tick(), &call, &shown, &again)?;
        }
        let before = self.checkpoint.get("state").unwrap_or(&Value::Nil);
        first_difference(before, &game.state().unwrap_or_default()).map_or(Ok(()), |(path, _)| {
            let detail = "_view has changed the state".to_owned();
            Err(Difference { tick: game.tick(), path: format!("state{path}"), detail }.into())
        })
    }

    fn compare(&self, tick: u64, root: &str, stored: &Value, again: &Value) -> Result<(), Finding> {
        let found = first_difference(stored, again).map(|(path, [stored, again])| {
            // A checkpoint's own keys are shown as names: `["state"]` is `state`.
            let path =
                if root.is_empty() { path.replacen("[\"", "", 1).replacen("\"]", "", 1) } else { path };
            (format!("{root}{path}"), format!("the match had {stored}, and playing again gives {again}"))
        });
        let difference = match (found, &self.suspect) {
            (None, None) => return Ok(()),
            (Some((path, detail)), None) => Difference { tick, path, detail },
            (found, Some((tick, command))) => {
                let (path, detail) =
                    found.unwrap_or((String::new(), "its answer or its hash is another".to_owned()));
                Difference { tick: *tick, path, detail: format!("after the command {command:?}, {detail}") }
            }
        };
        Err(Finding::Difference(difference))
    }
}
