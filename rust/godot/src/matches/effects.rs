//! Reads the effects that a script of rules has asked for.

use deltaplan_matches::Effect;
use deltaplan_matches::value::Value;
use godot::prelude::*;

use crate::convert::{as_string, tree_of};

pub fn effects_in(list: &VarArray) -> Result<Vec<Effect>, String> {
    list.iter_shared().map(|effect| effect_of(&effect.to())).collect()
}

/// `net_match_rules.gd` has made it, with typed parameters.
fn effect_of(effect: &VarArray) -> Result<Effect, String> {
    let name = |index| as_string(&effect.at(index)).unwrap_or_default();
    Ok(match &*name(0) {
        "after" => Effect::After {
            ticks: effect.at(3).to(),
            method: name(1),
            arguments: tree_of(&effect.at(2), "after(): args")?,
        },
        "cancel" => {
            Effect::Cancel { method: name(1), arguments: tree_of(&effect.at(2), "cancel_timer(): args")? }
        }
        "notify" => {
            let slots = if effect.at(4).to() { None } else { Some(slots_in(&effect.at(3))?) };
            Effect::Notify { name: name(1), data: tree_of(&effect.at(2), "notify(): data")?, slots }
        }
        "finish" => Effect::Finish(tree_of(&effect.at(1), "result")),
        _ => Effect::Checkpoint,
    })
}

fn slots_in(list: &Variant) -> Result<Vec<i64>, String> {
    let list = tree_of(list, "notify(): slots")?;
    let slots = list.as_array().and_then(|slots| slots.iter().map(Value::as_whole).collect());
    slots.ok_or_else(|| "notify(): the slots must be ints".to_owned())
}
