//! Rules for tests of input: each slot runs along a line, and jumps.

use std::collections::BTreeMap;
use std::rc::Rc;

use deltaplan_matches::value::Value;
use deltaplan_matches::{Effect, Info, Moment, Parameter, Return, Rulebook, Rules, Seed, Setup, Signature};
use deltaplan_protocol::matches::Seat;
use deltaplan_protocol::value::Kind;

use super::bank::{int, ints, list};

const METHODS: [(&str, usize); 9] = [
    ("_setup", 0),
    ("_tick", 0),
    ("_predict", 1),
    ("_presence", 0),
    ("_computer_move", 0),
    ("_can_join", 0),
    ("do_push", 3),
    ("do_leap", 2),
    ("do_end", 1),
];
pub const REWIND_TICKS: f64 = 12.0;

/// `aim` does nothing, like a pointer that only moves.
pub fn input(speed: f64, jump: bool, aim: i64) -> Value {
    Value::dictionary([("speed", Value::Float(speed)), ("jump", Value::Bool(jump)), ("aim", Value::Int(aim))])
}

pub fn floats(holder: &Value, key: &str) -> Vec<f64> {
    holder
        .get(key)
        .and_then(Value::as_array)
        .unwrap_or_default()
        .iter()
        .filter_map(Value::as_number)
        .collect()
}

/// `info` adds to `_info()`. Their name is that of the table's usual rules.
pub fn runners(info: &[(&str, i64)]) -> Rulebook {
    let parameter = || Parameter { name: "number".to_owned(), kind: Kind::Int, shape: None };
    let signature = |count| Signature { parameters: vec![parameter(); count], ..Signature::default() };
    let methods = BTreeMap::from(METHODS.map(|(name, count)| (name.to_owned(), signature(count))));
    let usual = [
        ("name", Value::text("bank")),
        ("input", input(0.0, false, 0)),
        ("rewind_s", Value::Float(REWIND_TICKS / 30.0)),
        ("choices", Value::array(["red", "blue"].map(Value::text))),
    ];
    let info = Value::dictionary(info.iter().map(|(key, number)| (*key, Value::Int(*number))).chain(usual));
    let make = |setup: &Setup| {
        let round = int(&setup.last_result, "round") + 1;
        Box::new(Runners { seed: setup.seed, round, ..Runners::default() }) as _
    };
    Rulebook { info: Rc::new(Info::new(&info, methods).unwrap()), make: Rc::new(make) }
}

#[derive(Default)]
struct Runners {
    seed: Option<Seed>,
    slots: usize,
    round: i64,
    tick: i64,
    luck: i64,
    places: Vec<f64>,
    /// By slot: for how many ticks it has held `jump`, and the tick that it saw in the last of them.
    jumps: Vec<i64>,
    seen: Vec<f64>,
}

impl Runners {
    fn resize(&mut self) {
        self.places.resize(self.slots, 0.0);
        self.jumps.resize(self.slots, 0);
        self.seen.resize(self.slots, 0.0);
    }

    fn run(&mut self, moment: &Moment, slot: usize) {
        let input = &moment.inputs().as_array().unwrap()[slot];
        // A damaged replay may have any state and any input.
        self.resize();
        self.places[slot] += input.get("speed").and_then(Value::as_number).unwrap_or(0.0).clamp(-1.0, 1.0);
        if input.get("jump") == Some(&Value::Bool(true)) {
            self.jumps[slot] += 1;
            if let Some(past) = moment.rewind(slot) {
                let [from, to] = [past.from, past.to].map(|state| int(state, "tick") as f64);
                self.seen[slot] = from + (to - from) * past.weight;
            }
        }
    }
}

impl Rules for Runners {
    fn call(&mut self, moment: &Moment, method: &str, arguments: &[Value]) -> Return {
        let number = |index: usize| arguments[index].as_int().unwrap();
        let mut done = Return { verdict: Some(Ok(Value::Nil)), ..Return::default() };
        match method {
            "_setup" | "_presence" => self.resize(),
            "_tick" => {
                (0..self.slots).for_each(|slot| self.run(moment, slot));
                self.tick = moment.tick as i64;
                self.luck = self.seed.unwrap().random(moment.draws.unwrap(), 100) as i64;
                done.draws = 1;
            }
            "_predict" => self.run(moment, number(0) as usize),
            "do_push" => match self.places.get_mut(number(1) as usize) {
                Some(place) => *place += number(2) as f64,
                None => done.verdict = Some(Err("NOBODY".to_owned())),
            },
            // The authority alone knows that it is too far.
            "do_leap" if number(1) > 100 && self.seed.is_some() => {
                done.verdict = Some(Err("TOO_FAR".to_owned()))
            }
            "do_leap" => self.jumps[number(0) as usize] += number(1).clamp(0, 1000),
            _ => {
                done.effects.push(Effect::Finish(Ok(Value::dictionary([("round", Value::Int(self.round))]))))
            }
        }
        done
    }

    fn ask(&mut self, _: &Moment, method: &str, _: &[Value]) -> Result<Value, String> {
        Ok(if method == "_can_join" { Value::Bool(true) } else { input(-1.0, false, 0) })
    }

    fn state(&mut self) -> Result<Value, String> {
        let floats = |numbers: &[f64]| Value::array(numbers.iter().copied().map(Value::Float));
        Ok(Value::dictionary([
            ("tick", Value::Int(self.tick)),
            ("luck", Value::Int(self.luck)),
            ("places", floats(&self.places)),
            ("jumps", ints(self.jumps.clone())),
            ("seen", floats(&self.seen)),
        ]))
    }

    fn set_state(&mut self, state: &Value) {
        [self.tick, self.luck] = ["tick", "luck"].map(|key| int(state, key));
        [self.places, self.seen] = ["places", "seen"].map(|key| floats(state, key));
        self.jumps = list(state, "jumps");
    }

    fn set_players(&mut self, players: &[Seat]) {
        self.slots = players.len();
    }

    fn view(&mut self, _: &Moment, _: Option<i64>) -> Result<Value, String> {
        Err("all see the state".to_owned())
    }
}
