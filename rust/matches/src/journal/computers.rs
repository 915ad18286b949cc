//! Asks the rules for the moves of computer players, and of players who aren't there.

use std::collections::BTreeMap;

use deltaplan_protocol::matches::{Seat, Start};

use crate::rules::game::{Game, check_command};
use crate::rules::input::Fields;
use crate::rules::seats::is_at_play;
use crate::rules::{Moment, Rulebook, Rules, Seed, Setup};
use crate::value::Value;

const METHOD: &str = "_computer_move";
const INTERVAL_S: f64 = 0.1;

pub(super) enum ComputerMove {
    Input(Fields),
    Command(String, Value),
}

/// Each slot has an instance of the rules to itself, with no state and another seed. So it knows only its views.
#[derive(Default)]
pub(super) struct Computers {
    /// By slot: the instance, and the players that it was last told of.
    instances: BTreeMap<usize, (Box<dyn Rules>, Vec<Seat>)>,
}

impl Computers {
    pub fn are_playing(game: &Game) -> bool {
        !game.players().iter().all(is_at_play) && game.info().has(METHOD)
    }

    /// The slots take turns, which spreads their cost over the ticks.
    pub fn is_due(game: &Game, slot: usize) -> bool {
        !is_at_play(&game.players()[slot])
            && game.info().has(METHOD)
            && (game.tick() + slot as u64).is_multiple_of(game.info().ticks_in(INTERVAL_S))
    }

    /// `None` if the slot makes no move, and after a fault.
    pub fn next_move(
        &mut self,
        book: &Rulebook,
        seed: Seed,
        start: &Start,
        game: &mut Game,
        slot: usize,
    ) -> Option<ComputerMove> {
        let view = game.view(slot as i64)?;
        let new = || ((book.make)(&Setup::new(Some(seed.for_computer(slot)), start)), Vec::new());
        let (rules, players) = self.instances.entry(slot).or_insert_with(new);
        if players != game.players() {
            *players = game.players().to_vec();
            rules.set_players(players);
        }
        let moment = Moment { tick: game.tick(), draws: Some(game.tick() << 32), ..Moment::default() };
        let returned = rules.ask(&moment, METHOD, &[Value::Int(slot as i64), view]);
        returned.and_then(|it| move_of(game, slot, &it)).map_err(|fault| game.report(METHOD, &fault)).ok()?
    }
}

fn move_of(game: &Game, slot: usize, returned: &Value) -> Result<Option<ComputerMove>, String> {
    let (name, arguments) = match returned.as_array() {
        _ if *returned == Value::Nil => return Ok(None),
        None => return game.inputs().schema.fields_of(returned).map(|it| Some(ComputerMove::Input(it))),
        Some([Value::Text(_, name)]) => (name, Value::array([])),
        Some([Value::Text(_, name), arguments]) => (name, arguments.clone()),
        Some(_) => return Err("it must return null, an input, or a command as [name, args]".to_owned()),
    };
    check_command(game.info(), slot, name, &arguments).map_err(|rejection| rejection.text)?;
    Ok(Some(ComputerMove::Command(name.to_string(), arguments)))
}
