//! A result as the database keeps it, and whether it counts for the standings.

use deltaplan_link::check_name;
use deltaplan_matches::presence_name;
use deltaplan_matches::rules::dictionary_in;
use deltaplan_matches::value::Value;
use deltaplan_protocol::matches::{Phase, Presence, Status};
use deltaplan_protocol::value::Kind;
use serde::Serialize;
use serde_json::Value as Json;

use crate::summary::Summary;

/// Its JSON is what the server's routes give.
#[derive(Clone, Debug, Serialize)]
pub struct MatchRecord {
    pub match_id: String,
    pub rules: String,
    pub version: String,
    pub mode: String,
    pub team_size: i64,
    pub is_ranked: bool,
    /// Empty if it is ranked.
    pub unranked_reason: &'static str,
    /// By slot.
    pub players: Vec<Placing>,
    pub options: Json,
    /// What the players' `finished` gives.
    pub result: Json,
}

#[derive(Clone, Debug, Serialize)]
pub struct Placing {
    pub player_id: String,
    pub name: String,
    pub presence: &'static str,
    /// An aborted match has no places and no scores. Whoever quit a ranked match is placed after all who stayed.
    pub place: Option<i64>,
    pub score: Option<f64>,
}

impl MatchRecord {
    /// `None` unless the match has ended.
    pub(crate) fn new(status: &Status, summary: &Summary) -> Option<Self> {
        let ending = summary.ending.as_ref()?;
        let (result, options) = (dictionary_in(&ending.result), dictionary_in(&status.options));
        let mode = result.get("mode").or(options.get("mode")).map_or(Some(String::new()), mode_of);
        let team_size = result.get("team_size").map_or(Some(summary.players.len() as i64), Value::as_whole);
        let unranked_reason = match () {
            () if ending.phase() != Phase::Finished => "aborted",
            () if !status.needs_ticket => "no_tickets",
            () if summary.players.iter().any(|seat| seat.is_computer) => "computers",
            () if result.get("is_ranked") == Some(&Value::Bool(false)) => "rules",
            () if mode.is_none() => "bad_mode",
            () if team_size < Some(1) => "bad_team_size",
            () => "",
        };
        let list = |key| result.get(key).and_then(Value::as_array).unwrap_or_default();
        let has_quit = |slot: usize| {
            let is_gone = matches!(summary.players[slot].presence(), Presence::Left | Presence::TimedOut);
            let is_excused = list("excused").iter().any(|it| it.as_whole() == Some(slot as i64));
            unranked_reason.is_empty() && is_gone && !is_excused
        };
        let (slots, place_of) = (0..summary.players.len(), |slot: usize| list("places").get(slot)?.as_int());
        let last_place_of_rest = slots.filter(|slot| !has_quit(*slot)).filter_map(place_of).max();
        let players = summary.players.iter().enumerate().map(|(slot, seat)| {
            let best = if has_quit(slot) { last_place_of_rest.unwrap_or(1).saturating_add(1) } else { 1 };
            let place = place_of(slot).map(|place| place.max(best));
            Placing {
                player_id: seat.player_id.clone(),
                name: seat.name.clone(),
                presence: presence_name(seat.presence()),
                place,
                score: list("scores").get(slot).and_then(Value::as_number),
            }
        });
        Some(Self {
            match_id: hex::encode(&summary.match_id),
            rules: status.rules.clone(),
            version: status.rules_version.clone(),
            mode: mode.unwrap_or_default(),
            team_size: team_size.unwrap_or_default(),
            is_ranked: unranked_reason.is_empty(),
            unranked_reason,
            players: players.collect(),
            options: json_of(&options, false),
            result: json_of(&result, false),
        })
    }

    /// A win is a first place that the rules haven't given to everyone. So an ally who quits makes nobody a winner.
    pub fn has_won(&self, player: &Placing) -> bool {
        let is_shared =
            self.result["places"].as_array().is_some_and(|places| places.iter().all(|place| place == 1));
        player.place == Some(1) && !is_shared && self.players.iter().any(|other| other.place > Some(1))
    }
}

/// A mode may be an int, because that is what a script's enum gives.
fn mode_of(value: &Value) -> Option<String> {
    let text = value.as_text().map(str::to_owned).or(value.as_whole().map(|number| number.to_string()))?;
    (text.is_empty() || check_name("a mode", &text).is_ok()).then_some(text)
}

/// A vector or a packed array becomes a flat list of numbers, and a key that is no String becomes its own JSON.
///
/// JSON inside a key is escaped, which doubles its backslashes. So that this doesn't repeat at each level, a Dictionary
/// `in_key` that has containers as its keys becomes a list of pairs.
fn json_of(value: &Value, in_key: bool) -> Json {
    fn list<const SIZE: usize, T: Into<Json>>(bytes: &[u8], read: fn([u8; SIZE]) -> T) -> Json {
        bytes.as_chunks().0.iter().map(|number| read(*number)).collect()
    }
    use Kind::*;
    match value {
        Value::Nil => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Text(_, text) => text.as_str().into(),
        Value::Numbers(PackedByteArray, bytes) => list(bytes, u8::from_le_bytes),
        Value::Numbers(Vector2i | Vector3i | Vector4i | Rect2i | PackedInt32Array, bytes) => {
            list(bytes, i32::from_le_bytes)
        }
        Value::Numbers(PackedInt64Array, bytes) => list(bytes, i64::from_le_bytes),
        Value::Numbers(PackedFloat64Array, bytes) => list(bytes, f64::from_le_bytes),
        Value::Numbers(_, bytes) => list(bytes, f32::from_le_bytes),
        Value::Container(_) if in_key && value.entries().any(|(key, _)| key.as_container().is_some()) => {
            value.entries().map(|(key, value)| Json::from([key, value].map(|it| json_of(it, true)))).collect()
        }
        Value::Container(_) if value.is_dictionary() => {
            let name =
                |key: &Value| key.as_text().map_or_else(|| json_of(key, true).to_string(), str::to_owned);
            Json::Object(value.entries().map(|(key, value)| (name(key), json_of(value, in_key))).collect())
        }
        Value::Container(list) => list.items().iter().map(|item| json_of(item, in_key)).collect(),
    }
}
