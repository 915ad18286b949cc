//! The ways to play some rules through a server's queue.

use deltaplan_link::check_name;
use deltaplan_protocol::matches::Mode;
use deltaplan_protocol::value::Kind;

use crate::value::{Shape, Value};

pub const MAX_MODES: usize = 16;
/// The options of every mode travel in each worker's offer.
const MAX_OPTIONS_BYTES: usize = 1024;
const KEYS: [&str; 4] = ["teams", "team_size", "options", "computers_after_s"];

/// What the rules say elsewhere, and their modes must agree with.
pub(super) struct Bounds {
    pub min_players: usize,
    pub max_players: usize,
    pub has_computers: bool,
}

/// `given` is the key `modes` of `_info()`. Without it there is one mode with no name, for as few opponents as may play.
pub(super) fn modes_in(given: Option<&Value>, base: &Mode, bounds: &Bounds) -> Result<Vec<Mode>, String> {
    let Some(given) = given else { return Ok(vec![mode_of("", &Value::dictionary([]), base, bounds)?]) };
    if !given.is_dictionary() || given.entries().count() > MAX_MODES {
        return Err(format!("it must be a Dictionary of up to {MAX_MODES} modes by their names"));
    }
    let read = |(name, mode): (&Value, &Value)| {
        let name = name.as_text().ok_or_else(|| format!("a mode's name must be a String, not {name}"))?;
        check_name("a mode's name", name)?;
        mode_of(name, mode, base, bounds).map_err(|cause| format!("{name:?}: {cause}"))
    };
    given.entries().map(read).collect()
}

fn mode_of(name: &str, mode: &Value, base: &Mode, bounds: &Bounds) -> Result<Mode, String> {
    let &Bounds { min_players, max_players, has_computers } = bounds;
    let is_known = |key: &Value| key.as_text().is_some_and(|key| KEYS.contains(&key));
    if !mode.is_dictionary() || !mode.entries().all(|(key, _)| is_known(key)) {
        return Err(format!("it must be a Dictionary with any of the keys {}", KEYS.join(", ")));
    }
    let count = |key: &str, default: usize| match mode.get(key).map(Value::as_whole) {
        None => Ok(default),
        Some(Some(count @ 1..=16)) => Ok(count as usize),
        Some(_) => Err(format!("{key:?} must be a whole number from 1 to 16")),
    };
    let team_size = count("team_size", 1)?;
    let teams = count("teams", min_players.div_ceil(team_size).max(2).min(max_players / team_size).max(1))?;
    if !(min_players..=max_players).contains(&(teams * team_size)) {
        let slots = teams * team_size;
        return Err(format!(
            "it has {slots} slots, and the rules are for {min_players} to {max_players} players"
        ));
    }
    let computers_after_s = match mode.get("computers_after_s").map(Value::as_number) {
        None => None,
        Some(_) if !has_computers => return Err("\"computers_after_s\" needs a _computer_move".to_owned()),
        Some(Some(seconds @ 0.0..=600.0)) => Some(seconds),
        Some(_) => return Err("\"computers_after_s\" must be a number from 0 to 600".to_owned()),
    };
    let options = options_of(name, team_size, mode.get("options").unwrap_or(&Value::dictionary([])))?;
    let (name, teams, team_size) = (name.to_owned(), teams as u32, team_size as u32);
    Ok(Mode { name, teams, team_size, options, computers_after_s, ..base.clone() })
}

/// Adds the mode's name and the size of its teams, unless the rules have their own use for those keys.
fn options_of(name: &str, team_size: usize, given: &Value) -> Result<Vec<u8>, String> {
    if !given.is_dictionary() {
        return Err("\"options\" must be a Dictionary".to_owned());
    }
    let added = [("mode", Value::text(name)), ("team_size", Value::Int(team_size as i64))];
    let added = added.into_iter().filter(|(key, _)| given.get(key).is_none());
    let own = given.entries().flat_map(|(key, value)| [key.clone(), value.clone()]);
    let items = own.chain(added.flat_map(|(key, value)| [Value::text(key), value]));
    let options = Value::container(Shape::Dictionary(Kind::Nil, Kind::Nil), items.collect());
    options.check_size("\"options\"", MAX_OPTIONS_BYTES).map(|()| options.to_bytes())
}
