//! What rules say about themselves.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use deltaplan_link::check_name;
use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::matches::Mode;

use crate::rules::input::InputSchema;
use crate::rules::modes::{Bounds, modes_in};
use crate::rules::signature::Signature;
use crate::value::Value;

pub const MIN_TIMEOUT_S: f64 = 100.0;
/// The rate of views for rules that take input and choose none, unless they tick less often.
const USUAL_VIEW_RATE: f64 = 30.0;
/// With the headers and the commands, a player then stays within what a server passes on to a worker.
const MAX_INPUT_BYTES_PER_S: f64 = 6000.0;
const MAX_CHOICES: usize = 64;
const KEYS: [&str; 16] = [
    "name",
    "version",
    "replay_versions",
    "min_players",
    "max_players",
    "choices",
    "modes",
    "ladder",
    "tick_rate",
    "input",
    "view_rate",
    "rewind_s",
    "ready_timeout_s",
    "loading_timeout_s",
    "away_timeout_s",
    "time_limit_s",
];

#[derive(Clone, Debug)]
pub struct Info {
    pub name: String,
    pub version: String,
    /// Older versions whose replays these rules still play as they were.
    pub replay_versions: Vec<String>,
    pub min_players: usize,
    pub max_players: usize,
    /// What a player may choose in the lobby.
    pub choices: Vec<String>,
    /// What a player may queue for.
    pub modes: Vec<Mode>,
    /// The ratings of one ladder outlast any version. It is empty by default.
    pub ladder: String,
    pub tick_rate: u32,
    pub(crate) input: Rc<InputSchema>,
    /// Set if the match is played in real time: views then follow the ticks, and travel as datagrams.
    pub view_rate: Option<u32>,
    /// How far back the rules can look.
    pub rewind_s: f64,
    /// How long a lobby in which enough players are ready waits for the rest.
    pub ready_timeout_s: f64,
    pub loading_timeout_s: f64,
    /// How long a player may be away before timing out, and all players before the match is abandoned.
    pub away_timeout_s: f64,
    pub time_limit_s: f64,
    /// Every method that the layer may call. A hook that the rules leave out isn't called at all.
    pub methods: BTreeMap<String, Signature>,
}

impl Info {
    /// `info` is what `_info()` returns.
    pub fn new(info: &Value, methods: BTreeMap<String, Signature>) -> Result<Self, String> {
        if let Some((key, _)) =
            info.entries().find(|(key, _)| !key.as_text().is_some_and(|key| KEYS.contains(&key)))
        {
            return Err(format!("the key {key} is unknown; the keys are {}", KEYS.join(", ")));
        }
        let name = |key: &str, given: Option<&Value>, default: &str| {
            let text = match given {
                Some(Value::Text(_, text)) => text.to_string(),
                Some(number @ (Value::Int(_) | Value::Float(_))) => number.to_string(),
                Some(other) => return Err(format!("{key:?} must be a String, not {other}")),
                None => default.to_owned(),
            };
            check_name(&format!("{key:?}"), &text).map(|()| text)
        };
        let text = |key: &str, default: &str| name(key, info.get(key), default);
        let names = |key: &str| {
            let list = info.get(key).map_or(Some(&[][..]), Value::as_array);
            let list = list.ok_or_else(|| format!("{key:?} must be an Array"))?;
            list.iter().map(|it| name(key, Some(it), "")).collect::<Result<Vec<_>, _>>()
        };
        let number = |key: &str, default: f64, range: RangeInclusive<f64>| {
            let Some(value) = info.get(key) else { return Ok(default) };
            let is_seconds = key.ends_with("_s");
            let number =
                value.as_number().filter(|it| range.contains(it) && (is_seconds || it.fract() == 0.0));
            let what = if is_seconds { "a number" } else { "a whole number" };
            number.ok_or_else(|| {
                format!("{key:?} must be {what} from {} to {}, not {value}", range.start(), range.end())
            })
        };
        let min_players = number("min_players", 1.0, 1.0..=MAX_MEMBERS as f64)?;
        let tick_rate = number("tick_rate", 30.0, 1.0..=120.0)?;
        let view_rate = number("view_rate", USUAL_VIEW_RATE.min(tick_rate), 1.0..=tick_rate)?;
        let is_real_time = ["input", "view_rate", "rewind_s"].iter().any(|key| info.get(key).is_some());
        let input = InputSchema::new(info.get("input").unwrap_or(&Value::Nil));
        let input =
            input.and_then(|input| match (input.size(), (MAX_INPUT_BYTES_PER_S / tick_rate) as usize) {
                (size, most) if size > most => {
                    Err(format!("at this tick rate it may take {most} bytes, not {size}"))
                }
                _ => Ok(input),
            });
        let choices = names("choices")?;
        if choices.len() > MAX_CHOICES {
            return Err(format!("there may be {MAX_CHOICES} \"choices\""));
        }
        let (name, version) = (text("name", "")?, text("version", "1")?);
        let ladder = info.get("ladder").map(|_| text("ladder", "")).transpose()?.unwrap_or_default();
        let max_players =
            number("max_players", MAX_MEMBERS as f64, min_players..=MAX_MEMBERS as f64)? as usize;
        let (min_players, has_computers) = (min_players as usize, methods.contains_key("_computer_move"));
        let base = Mode {
            rules: name.clone(),
            rules_version: version.clone(),
            ladder: ladder.clone(),
            ..Mode::default()
        };
        let modes = modes_in(info.get("modes"), &base, &Bounds { min_players, max_players, has_computers });
        Ok(Self {
            name,
            version,
            modes: modes.map_err(|cause| format!("\"modes\": {cause}"))?,
            ladder,
            replay_versions: names("replay_versions")?,
            min_players,
            max_players,
            choices,
            tick_rate: tick_rate as u32,
            input: Rc::new(input.map_err(|cause| format!("\"input\": {cause}"))?),
            view_rate: is_real_time.then_some(view_rate as u32),
            rewind_s: number("rewind_s", 0.0, 0.0..=1.0)?,
            ready_timeout_s: number("ready_timeout_s", 60.0, 0.0..=3600.0)?,
            loading_timeout_s: number("loading_timeout_s", 30.0, 0.0..=600.0)?,
            away_timeout_s: number("away_timeout_s", 90.0, 1.0..=600.0)?,
            time_limit_s: number("time_limit_s", 4.0 * 3600.0, 1.0..=24.0 * 3600.0)?,
            methods,
        })
    }

    /// The longest time between two views of a match in real time. They are sent only with a tick.
    pub fn view_interval_s(&self) -> Option<f64> {
        self.view_rate.map(|rate| self.seconds_of(self.tick_rate.div_ceil(rate).into()))
    }

    /// What a player has asked for if the rules offer it, and otherwise nothing.
    pub(crate) fn choice(&self, asked: &str) -> String {
        self.choices.iter().find(|own| *own == asked).cloned().unwrap_or_default()
    }

    /// Whether views go out at a rate, and not with each change.
    pub(crate) fn is_real_time(&self) -> bool {
        self.view_rate.is_some()
    }

    pub(crate) fn has(&self, method: &str) -> bool {
        self.methods.contains_key(method)
    }

    /// How long a match waits for its journal or for a quorum. It outlasts the time for which a player may be away.
    pub(crate) fn timeout_s(&self) -> f64 {
        MIN_TIMEOUT_S.max(self.away_timeout_s + 10.0)
    }

    /// The tick at which the time limit ends the match.
    pub(crate) fn last_tick(&self) -> u64 {
        self.ticks_in(self.time_limit_s)
    }

    pub(crate) fn seconds_of(&self, tick: u64) -> f64 {
        tick as f64 / f64::from(self.tick_rate)
    }

    pub(crate) fn ticks_in(&self, seconds: f64) -> u64 {
        (seconds * f64::from(self.tick_rate)).ceil() as u64
    }
}
