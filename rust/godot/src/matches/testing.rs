//! What helps the author of rules: playing a list of steps, searching for one that shows a fault, and playing a replay again.

use deltaplan_link::Refusal;
use deltaplan_matches::value::Value;
use deltaplan_matches::{
    FoundFault, Library, Lineup, ReplayError, Seed, Simulation, Step, presence_name, verify_replay,
};
use deltaplan_protocol::matches::{Notice, Presence};
use godot::prelude::*;

use super::values::{answer_of, options_of, variant_in};
use crate::convert::{exact_text, string_of, text, tree_of, variant_of_tree};
use crate::outcome;

/// The rules and the players that a script has asked for.
pub struct Request {
    pub library: Library,
    pub rules_name: GString,
    pub slots: i64,
    pub computers: u32,
    pub options: Variant,
}

impl Request {
    fn with_lineup<T>(&self, play: impl FnOnce(Lineup) -> Result<T, Refusal>) -> Result<T, Refusal> {
        let (book, options) = (self.library.find(&string_of(&self.rules_name))?, &options_of(&self.options)?);
        play(Lineup { book, options, slots: self.slots.max(0) as usize, computers: self.computers })
    }
}

pub fn simulate(request: &Request, steps: &Variant, seed: i64) -> VarDictionary {
    let run = request.with_lineup(|lineup| {
        let steps = steps_of(steps).map_err(|cause| Refusal::new(Refusal::BAD_VALUE, cause))?;
        Simulation::run(lineup, Seed::from_number(seed), steps)
    });
    let run = run.unwrap_or_else(|refusal| Simulation { faults: vec![refusal], ..Simulation::default() });
    let notice = |(Notice { name, data }, slots): &(Notice, Option<Vec<i64>>)| {
        let list =
            |slots: &Vec<i64>| slots.iter().map(ToGodot::to_variant).collect::<VarArray>().to_variant();
        let slots = slots.as_ref().map(list).unwrap_or_default();
        vdict! { "name" => &exact_text(name), "data" => &variant_in(data), "slots" => &slots }.to_variant()
    };
    let mut report =
        run.faults.first().map_or_else(outcome::success, |first| outcome::failure(first.code, &first.text));
    report.set(
        "answers",
        &run.answers.iter().map(|answer| answer_of(answer).to_variant()).collect::<VarArray>(),
    );
    report.set("notices", &run.notices.iter().map(notice).collect::<VarArray>());
    report.set("tick", run.tick as i64);
    report.set("state", &dictionary_of(&run.state));
    report.set("views", &run.views.iter().map(dictionary_of).collect::<VarArray>());
    report.set("result", &dictionary_of(&run.result.unwrap_or_default()));
    report.set("replay", &PackedByteArray::from(run.replay));
    report
}

pub fn find_fault(request: &Request, step_count: i64, seed: i64) -> VarDictionary {
    let search =
        request.with_lineup(|it| deltaplan_matches::find_fault(it, seed, step_count.max(0) as usize));
    let found = search.unwrap_or_else(|fault| Some(FoundFault { fault, seed, steps: Vec::new() }));
    let mut report =
        found.as_ref().map_or_else(outcome::success, |it| outcome::failure(it.fault.code, &it.fault.text));
    report.set("seed", found.as_ref().map_or(seed, |found| found.seed));
    report.set("steps", &variant_of_tree(&Value::array(found.iter().flat_map(|it| &it.steps).map(value_of))));
    report
}

pub fn check_replay(library: &Library, file: &[u8]) -> VarDictionary {
    let checked = verify_replay(library, file);
    let (mut report, tick, path) = match &checked {
        Ok(verified) => (outcome::success(), verified.tick, ""),
        Err(error @ ReplayError::Differs(found)) => {
            (outcome::failure(error.code(), &error.to_string()), found.tick, &*found.path)
        }
        Err(error) => (outcome::failure(error.code(), &error.to_string()), 0, ""),
    };
    report.set("tick", tick as i64);
    report.set("path", &text(path));
    let verified = checked.unwrap_or_default();
    report.set("hash", &text(&verified.hash));
    report.set("state", &dictionary_of(&verified.state));
    report.set("result", &dictionary_of(&verified.result));
    report
}

fn dictionary_of(value: &Value) -> Variant {
    if *value == Value::Nil { VarDictionary::new().to_variant() } else { variant_of_tree(value) }
}

fn steps_of(steps: &Variant) -> Result<Vec<Step>, String> {
    let steps = tree_of(steps, "steps")?;
    let forms = r#"a number of ticks, [slot, command, args], {"slot": slot, "presence": presence} or {"slot": slot, "input": input}"#;
    let step = |(index, step)| step_of(step).ok_or_else(|| format!("steps[{index}] must be {forms}"));
    steps.as_array().ok_or("the steps must be an Array")?.iter().enumerate().map(step).collect()
}

fn step_of(step: &Value) -> Option<Step> {
    let slot_of = |slot: &Value| usize::try_from(slot.as_whole()?).ok();
    let command = |slot, name: &Value, arguments| {
        Some(Step::Command { slot: slot_of(slot)?, name: name.as_text()?.to_owned(), arguments })
    };
    match (step.as_whole(), step.as_array()) {
        (Some(ticks), _) => u64::try_from(ticks).ok().map(Step::Ticks),
        (_, Some([slot, name])) => command(slot, name, Value::array([])),
        (_, Some([slot, name, arguments])) => {
            command(slot, name, arguments.as_array().map(|_| arguments.clone())?)
        }
        _ if let Some(value) = step.get("input") => {
            Some(Step::Input { slot: slot_of(step.get("slot")?)?, value: value.clone() })
        }
        _ => {
            let name = step.get("presence")?.as_text()?;
            if name == "joined" {
                return Some(Step::Join { slot: slot_of(step.get("slot")?)? });
            }
            let name = if name == "back" { "present" } else { name };
            let mut presences = (0..).map_while(|number| Presence::try_from(number).ok());
            let presence = presences.find(|presence| presence_name(*presence) == name)?;
            Some(Step::Presence { slot: slot_of(step.get("slot")?)?, presence })
        }
    }
}

/// The step as a script writes it.
fn value_of(step: &Step) -> Value {
    let number = |slot: &usize| Value::Int(*slot as i64);
    match step {
        Step::Ticks(count) => Value::Int(*count as i64),
        Step::Command { slot, name, arguments } => {
            Value::array([number(slot), Value::text(name), arguments.clone()])
        }
        Step::Input { slot, value } => Value::dictionary([("slot", number(slot)), ("input", value.clone())]),
        Step::Join { slot } => {
            Value::dictionary([("slot", number(slot)), ("presence", Value::text("joined"))])
        }
        Step::Presence { slot, presence } => {
            Value::dictionary([("slot", number(slot)), ("presence", Value::text(presence_name(*presence)))])
        }
    }
}
