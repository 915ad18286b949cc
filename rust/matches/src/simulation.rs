//! Plays a list of steps at once, with no network and no clock, for the tests of a game's rules.

use deltaplan_link::Refusal;
use deltaplan_protocol::matches::{Answer, Command, Notice, Presence, Seat, Start};

use crate::authority::joining::offers;
use crate::authority::lobby::{check_options, local_seat, local_seats};
use crate::journal::journaled_game::JournaledGame;
use crate::journal::replay::replay_of;
use crate::reason::Reason;
use crate::rules::game::{Output, SPECTATORS};
use crate::rules::seats::is_at_play;
use crate::rules::{Outcome, Rulebook, Seed, dictionary_in};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Command {
        slot: usize,
        name: String,
        arguments: Value,
    },
    Input {
        slot: usize,
        value: Value,
    },
    Presence {
        slot: usize,
        presence: Presence,
    },
    /// A latecomer takes that slot, if the rules allow it.
    Join {
        slot: usize,
    },
    Ticks(u64),
}

/// Who plays a simulation, and with what.
#[derive(Clone, Copy)]
pub struct Lineup<'a> {
    pub book: &'a Rulebook,
    pub options: &'a Value,
    pub slots: usize,
    /// How many of the last slots are computer players'.
    pub computers: u32,
}

/// How the steps went.
#[derive(Default)]
pub struct Simulation {
    /// One for each command.
    pub answers: Vec<Answer>,
    /// Each notice with the slots that get it, or `None` for everyone.
    pub notices: Vec<(Notice, Option<Vec<i64>>)>,
    pub faults: Vec<Refusal>,
    pub tick: u64,
    pub state: Value,
    /// One view for each slot, followed by the spectators' view.
    pub views: Vec<Value>,
    /// `None` if the match hasn't ended.
    pub result: Option<Value>,
    /// A match that hasn't ended is aborted, so that it has a replay.
    pub replay: Vec<u8>,
}

impl Simulation {
    /// Plays the steps in check mode.
    pub fn run(lineup: Lineup, seed: Seed, steps: Vec<Step>) -> Result<Self, Refusal> {
        let mut simulator = Simulator::new(lineup, seed)?;
        for (index, step) in steps.iter().enumerate() {
            let bad_step = |what| Refusal::new(Refusal::BAD_VALUE, format!("steps[{index}] is {what}"));
            simulator.play(step).map_err(bad_step)?;
        }
        Ok(simulator.finish())
    }
}

/// A simulation that is under way.
pub(crate) struct Simulator {
    pub game: JournaledGame,
    pub so_far: Simulation,
}

impl Simulator {
    pub fn new(Lineup { book, options, slots, computers }: Lineup, seed: Seed) -> Result<Self, Refusal> {
        let (options, players) = (check_options(options)?, local_seats(&book.info, slots, computers)?);
        let game = JournaledGame::start(book, seed, Start { options, players, ..Start::default() }, true);
        let mut simulator = Self { game, so_far: Simulation::default() };
        simulator.take_outputs();
        Ok(simulator)
    }

    /// The error says what is wrong with the step, which then changes nothing.
    pub fn play(&mut self, step: &Step) -> Result<(), String> {
        let game = &mut self.game;
        let (sequence, slots) = (self.so_far.answers.len() as u64 + 1, game.players().len());
        match *step {
            Step::Command { slot, .. } | Step::Input { slot, .. } | Step::Presence { slot, .. }
                if slot >= slots =>
            {
                return Err(format!("for slot {slot}, and there are {slots} slots"));
            }
            Step::Command { slot, .. } | Step::Input { slot, .. } if !is_at_play(&game.players()[slot]) => {
                let what = if matches!(step, Step::Input { .. }) { "an input" } else { "a command" };
                return Err(format!("{what} of slot {slot}, whose player isn't there"));
            }
            Step::Command { slot, ref name, ref arguments } => {
                let (name, arguments) = (name.clone(), arguments.to_bytes());
                let command = Command { id: sequence, sequence, name, arguments, ..Command::default() };
                self.so_far.answers.push(game.command(slot, command, None));
            }
            Step::Input { slot, ref value } => {
                let fields =
                    game.info().input.fields_of(value).map_err(|cause| format!("a bad input: {cause}"))?;
                game.set_input(slot, Some(fields));
            }
            Step::Presence { slot, presence } => {
                game.reseat(slot, Seat { presence: presence.into(), ..game.players()[slot].clone() })
            }
            Step::Join { slot } if !offers(game.players(), game.info()).contains(&slot) => {
                return Err(format!("a latecomer for slot {slot}, which isn't free"));
            }
            Step::Join { slot } if game.can_join(slot) => game.join(slot, local_seat(slot + 1)),
            Step::Join { .. } => {}
            Step::Ticks(count) => {
                let end = game.tick().saturating_add(count);
                while game.tick() < end && game.ending().is_none() {
                    game.step();
                }
            }
        }
        self.take_outputs();
        Ok(())
    }

    pub fn finish(mut self) -> Simulation {
        let game = &mut self.game;
        let (state, result) = (game.state(), game.ending().map(|ending| dictionary_in(&ending.result)));
        let slots = (0..game.players().len() as i64).chain([SPECTATORS]);
        let views = slots.map(|slot| game.view(slot).unwrap_or_default()).collect();
        game.end(&Outcome::aborted(Reason::CANCELLED));
        let (tick, state, replay) = (game.tick(), state.unwrap_or_default(), replay_of(game.journal.bytes()));
        self.take_outputs();
        Simulation { tick, state, views, result, replay, ..self.so_far }
    }

    fn take_outputs(&mut self) {
        while let Some(output) = self.game.poll_output() {
            match output {
                Output::Notice(notice, slots) => self.so_far.notices.push((notice, slots)),
                Output::Fault(fault) => self.so_far.faults.push(fault),
            }
        }
    }
}
