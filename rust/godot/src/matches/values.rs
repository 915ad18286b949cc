//! The match layer's arguments and results, as scripts write and read them.

use deltaplan_link::Refusal;
use deltaplan_matches::presence_name;
use deltaplan_matches::value::{Value, decode};
use deltaplan_protocol::matches::{Answer, Phase, Seat};
use godot::prelude::*;

use crate::convert::{exact_text, text, tree_of, type_name, variant_of_tree};
use crate::outcome;

pub fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Unspecified => "none",
        Phase::Lobby => "lobby",
        Phase::Loading => "loading",
        Phase::Running => "running",
        Phase::Recovering => "recovering",
        Phase::Finished => "finished",
        Phase::Aborted => "aborted",
    }
}

/// It is read-only.
pub fn players_of(seats: &[Seat]) -> Array<VarDictionary> {
    players_in_format(seats, u32::MAX)
}

/// Rules may have copied a player into their state, so in an older journal they get the keys that they got then.
pub fn players_in_format(seats: &[Seat], format: u32) -> Array<VarDictionary> {
    let describe = |seat: &Seat| {
        let mut player = vdict! {
            "id" => &text(&seat.id),
            "name" => &text(&seat.name),
            "presence" => presence_name(seat.presence()),
            "is_ready" => seat.is_ready,
            "player_id" => &text(&seat.player_id),
        };
        if format >= 3 {
            player.set("is_computer", seat.is_computer);
            player.set("choice", &exact_text(&seat.choice));
            player.set("last_slot", seat.last_slot.map_or(-1, i64::from));
        }
        player.into_read_only()
    };
    seats.iter().map(describe).collect::<Array<_>>().into_read_only()
}

pub fn answer_of(answer: &Answer) -> VarDictionary {
    vdict! {
        "id" => answer.id as i64,
        "accepted" => answer.reason.is_empty(),
        "reason" => &exact_text(&answer.reason),
        "text" => &text(&answer.text),
        "data" => &variant_in(&answer.data),
        "tick" => answer.tick as i64,
        "revision" => answer.revision as i64,
    }
}

/// The answer to a command that no authority has seen.
pub fn refused(Refusal { code, text }: Refusal) -> Answer {
    Answer { reason: code.to_owned(), text, ..Answer::default() }
}

pub fn variant_in(bytes: &[u8]) -> Variant {
    variant_of_tree(&decode(bytes).unwrap_or_default())
}

/// Null is an empty Dictionary.
pub fn options_of(options: &Variant) -> Result<Value, Refusal> {
    match options.get_type() {
        VariantType::NIL => Ok(Value::dictionary([])),
        VariantType::DICTIONARY => tree_of(options, "options"),
        _ => Err(format!("the options must be a Dictionary, not {}", type_name(options))),
    }
    .map_err(|cause| Refusal::new(Refusal::BAD_VALUE, cause))
}

/// Null is an empty Array.
pub fn arguments_of(arguments: &Variant) -> Result<Value, String> {
    match arguments.get_type() {
        VariantType::NIL => Ok(Value::array([])),
        VariantType::ARRAY => tree_of(arguments, "args"),
        _ => Err(format!("the arguments must be an Array, not {}", type_name(arguments))),
    }
}

/// What `get_replay` gives.
pub fn replay_result(file: Result<Vec<u8>, Refusal>) -> Variant {
    let mut result =
        file.as_ref().map_or_else(|it| outcome::failure(it.code, &it.text), |_| outcome::success());
    result.set("replay", &PackedByteArray::from(file.unwrap_or_default()));
    result.to_variant()
}
