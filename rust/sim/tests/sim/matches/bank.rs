//! Rules for tests: a shared purse, a board, a secret for each slot, and a log of every tag that was accepted.

use std::rc::Rc;

use deltaplan_matches::value::Value;
use deltaplan_matches::{Effect, Info, Moment, Parameter, Return, Rulebook, Rules, Seed, Setup, Signature};
use deltaplan_protocol::matches::Seat;
use deltaplan_protocol::value::Kind;

/// Each method with the number of its parameters, which are ints.
const METHODS: [(&str, usize); 15] = [
    ("_setup", 0),
    ("_tick", 0),
    ("_view", 1),
    ("_spectator_view", 0),
    ("_presence", 0),
    ("do_buy", 2),
    ("do_claim", 2),
    ("do_tag", 2),
    ("do_pad", 2),
    ("do_crash", 1),
    ("do_lend", 2),
    ("do_cheer", 2),
    ("do_end", 1),
    ("do_excuse", 2),
    ("repay", 1),
];

pub fn ints(numbers: impl IntoIterator<Item = i64>) -> Value {
    Value::array(numbers.into_iter().map(Value::Int))
}

pub fn list(holder: &Value, key: &str) -> Vec<i64> {
    holder.get(key).and_then(Value::as_array).unwrap_or_default().iter().filter_map(Value::as_int).collect()
}

pub fn int(holder: &Value, key: &str) -> i64 {
    holder.get(key).and_then(Value::as_int).unwrap_or_default()
}

/// `info` adds to `_info()`. Rules with another `purse` claim to be the same, and aren't.
pub fn bank(info: &[(&str, i64)], purse: i64) -> Rulebook {
    padded_bank(info, purse, 0)
}

/// Its state begins with this many numbers of 10 bytes each.
pub fn padded_bank(info: &[(&str, i64)], purse: i64, numbers: i64) -> Rulebook {
    bank_with(info.iter().map(|(key, number)| (*key, Value::Int(*number))).collect(), purse, numbers)
}

pub fn bank_with(info: Vec<(&str, Value)>, purse: i64, numbers: i64) -> Rulebook {
    bank_without("", info, purse, numbers)
}

/// The rules lack that method.
pub fn bank_without(method: &str, info: Vec<(&str, Value)>, purse: i64, numbers: i64) -> Rulebook {
    let parameter = || Parameter { name: "number".to_owned(), kind: Kind::Int, shape: None };
    let signature = |count| Signature { parameters: vec![parameter(); count], ..Signature::default() };
    let methods = METHODS.into_iter().filter(|(name, _)| *name != method);
    let methods = methods.map(|(name, count)| (name.to_owned(), signature(count)));
    let info = Value::dictionary(info.into_iter().chain([("name", Value::text("bank"))]));
    let make = move |setup: &Setup| {
        let seed = setup.seed.expect("nothing is predicted");
        let padding = (0..numbers).map(|index| (1 << 60) + index).collect();
        Box::new(Bank { seed, slots: 0, state: State { purse, padding, ..State::default() } }) as _
    };
    Rulebook { info: Rc::new(Info::new(&info, methods.collect()).unwrap()), make: Rc::new(make) }
}

#[derive(Clone, Default)]
struct State {
    purse: i64,
    /// It changes in every tick.
    wind: i64,
    cells: Vec<i64>,
    secrets: Vec<i64>,
    tags: Vec<i64>,
    padding: Vec<i64>,
    /// Such as `1 away, `.
    presences: String,
}

impl State {
    fn to_value(&self) -> Value {
        Value::dictionary([
            ("purse", Value::Int(self.purse)),
            ("wind", Value::Int(self.wind)),
            ("cells", ints(self.cells.clone())),
            ("secrets", ints(self.secrets.clone())),
            ("tags", ints(self.tags.clone())),
            ("padding", ints(self.padding.clone())),
            ("presences", Value::text(&self.presences)),
        ])
    }
}

struct Bank {
    seed: Seed,
    slots: usize,
    state: State,
}

impl Rules for Bank {
    fn call(&mut self, &Moment { tick, .. }: &Moment, method: &str, arguments: &[Value]) -> Return {
        let number = |index: usize| arguments[index].as_int().unwrap();
        let roll = |key: i64| self.seed.roll(&ints([key]), 1 << 62) as i64;
        let (state, mut done) =
            (&mut self.state, Return { verdict: Some(Ok(Value::Nil)), ..Return::default() });
        match method {
            "_setup" => {
                state.cells = vec![-1; 9];
                state.secrets = (0..self.slots as i64).map(|slot| roll(-1 - slot)).collect();
            }
            "_tick" => state.wind = (state.wind + (roll(tick as i64) % 1000).max(1)) % 1000,
            "_presence" => state.presences += &format!("{} {}, ", number(0), arguments[1].as_text().unwrap()),
            // It spends before it looks, so only the layer keeps a rejection from costing anything.
            "do_buy" => {
                state.purse = state.purse.saturating_sub(number(1));
                done.verdict = Some(if state.purse < 0 {
                    Err("NO_MONEY".to_owned())
                } else {
                    Ok(Value::Int(state.purse))
                });
            }
            "do_claim" => match state.cells.get_mut(number(1) as usize).filter(|cell| **cell < 0) {
                Some(cell) => *cell = number(0),
                None => done.verdict = Some(Err("TAKEN".to_owned())),
            },
            "do_tag" => state.tags.push(number(1)),
            "do_pad" => {
                state.padding = (0..number(1).min(20_000)).map(|index| roll(index + tick as i64)).collect()
            }
            "do_crash" => {
                state.purse = 0;
                done.fault = Some("bank.gd:7: no such key".to_owned());
            }
            "do_lend" => {
                let (method, arguments) = ("repay".to_owned(), ints([5]));
                done.effects.push(Effect::After { ticks: number(1), method, arguments });
            }
            "repay" => state.purse = state.purse.saturating_add(number(0)),
            "do_cheer" => {
                let (name, data) = ("cheer".to_owned(), Value::Int(number(0)));
                done.effects.push(Effect::Notify { name, data, slots: Some(vec![number(1)]) });
            }
            "do_end" => {
                let places = ints((0..self.slots as i64).map(|slot| if slot == number(0) { 1 } else { 2 }));
                done.effects.push(Effect::Finish(Ok(Value::dictionary([("places", places)]))));
            }
            "do_excuse" => {
                done.effects.push(Effect::Finish(Ok(Value::dictionary([("excused", ints([number(1)]))]))))
            }
            _ => done.verdict = None,
        }
        done
    }

    fn ask(&mut self, _: &Moment, method: &str, _: &[Value]) -> Result<Value, String> {
        Err(format!("there is no {method}"))
    }

    fn state(&mut self) -> Result<Value, String> {
        Ok(self.state.to_value())
    }

    fn set_state(&mut self, state: &Value) {
        let [cells, secrets, tags, padding] =
            ["cells", "secrets", "tags", "padding"].map(|key| list(state, key));
        let presences = state.get("presences").and_then(Value::as_text).unwrap_or_default().to_owned();
        self.state = State {
            purse: int(state, "purse"),
            wind: int(state, "wind") % 1000,
            cells,
            secrets,
            tags,
            padding,
            presences,
        };
    }

    fn set_players(&mut self, players: &[Seat]) {
        self.slots = players.len();
    }

    fn view(&mut self, _: &Moment, slot: Option<i64>) -> Result<Value, String> {
        let secrets =
            slot.and_then(|slot| self.state.secrets.get(slot as usize)).copied().into_iter().collect();
        Ok(State { secrets, ..self.state.clone() }.to_value())
    }
}
