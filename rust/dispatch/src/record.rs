//! A result as the database keeps it, and whether it counts for the standings.

use deltaplan_link::check_name;
use deltaplan_link::player::is_guest;
use deltaplan_matches::presence_name;
use deltaplan_matches::rules::dictionary_in;
use deltaplan_matches::value::Value;
use deltaplan_protocol::matches::{Phase, Presence, Reservation, Status};
use serde::Serialize;
use serde_json::Value as Json;

use crate::json::json_of;
use crate::rating::{Contestant, Ladder, Skill, rate};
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
    /// The ladder whose ratings it changes, if any.
    pub ladder: Option<Ladder>,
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
    /// In a rated match: the rating afterwards, and the difference.
    pub rating: Option<i64>,
    pub rating_change: Option<i64>,
    #[serde(skip)]
    pub skill_change: Option<Skill>,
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
            () if status.reservation.as_ref().is_some_and(|it| !it.is_rated) => "unrated",
            // One person could be all of them, and has chosen the opponent.
            () if status.reservation.is_none()
                && summary.players.iter().any(|seat| is_guest(&seat.player_id)) =>
            {
                "guests"
            }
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
                rating: None,
                rating_change: None,
                skill_change: None,
            }
        });
        let mut players = Vec::from_iter(players);
        let rated = status
            .reservation
            .as_ref()
            .filter(|it| unranked_reason.is_empty() && it.seats.len() == players.len());
        rated.into_iter().for_each(|reservation| add_ratings(&mut players, reservation, has_quit));
        let ladder = rated.cloned().map(|Reservation { ladder, mode, season, .. }| Ladder {
            rules: status.rules.clone(),
            ladder,
            mode,
            season,
        });
        Some(Self {
            match_id: hex::encode(&summary.match_id),
            rules: status.rules.clone(),
            version: status.rules_version.clone(),
            mode: mode.unwrap_or_default(),
            team_size: team_size.unwrap_or_default(),
            is_ranked: unranked_reason.is_empty(),
            unranked_reason,
            ladder,
            players,
            options: json_of(&options, false),
            result: json_of(&result, false),
        })
    }
}

/// A player is in one rated match at a time, so what the reservation knows of their skill still holds.
fn add_ratings(players: &mut [Placing], reservation: &Reservation, has_quit: impl Fn(usize) -> bool) {
    let contestants =
        Vec::from_iter(reservation.seats.iter().zip(&*players).enumerate().map(|(slot, (seat, player))| {
            let skill = Skill { mean: seat.mean, deviation: seat.deviation, rating: seat.rating };
            Contestant { skill, place: player.place.unwrap_or(1), has_quit: has_quit(slot) }
        }));
    let changes = rate(&contestants, reservation.team_size as usize);
    for ((player, before), change) in players.iter_mut().zip(&contestants).zip(changes) {
        player.rating = Some(before.skill.rating + change.rating);
        (player.rating_change, player.skill_change) = (Some(change.rating), Some(change));
    }
}

/// A mode may be an int, because that is what a script's enum gives.
fn mode_of(value: &Value) -> Option<String> {
    let text = value.as_text().map(str::to_owned).or(value.as_whole().map(|number| number.to_string()))?;
    (text.is_empty() || check_name("a mode", &text).is_ok()).then_some(text)
}
