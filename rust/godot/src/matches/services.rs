//! What a script of rules asks for in the middle of a call: random numbers, its timers and the past.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use deltaplan_matches::value::Value;
use deltaplan_matches::{Info, Moment, Seed};
use godot::prelude::*;

use super::effects::effects_in;
use super::watch::Watch;
use crate::convert::{Mirror, as_string, tree_of};

pub struct Services {
    info: Rc<Info>,
    seed: Seed,
    /// The seed is then made up, so that a loop of draws ends, and what the rules make of them is dropped.
    is_predicting: bool,
    /// The instance's own list.
    effects: VarArray,
    moment: RefCell<Moment>,
    draws: Cell<u64>,
    /// The two states that were looked up last. The next two mostly share their parts.
    past: RefCell<[Mirror; 2]>,
}

impl Services {
    pub fn new(info: Rc<Info>, seed: Option<Seed>, effects: VarArray) -> Rc<Self> {
        let (moment, draws, past) = Default::default();
        let (is_predicting, seed) = (seed.is_none(), seed.unwrap_or(Seed::from_number(0)));
        Rc::new(Self { info, seed, is_predicting, effects, moment, draws, past })
    }

    /// `net_match_rules.gd` calls it with the name of its own method and two typed arguments.
    pub fn callable(self: &Rc<Self>) -> Callable {
        // A script may keep the Callable until the engine is gone, when no Array of its own can be freed any more.
        let services = Rc::downgrade(self);
        Callable::from_fn("services", move |arguments| {
            let [name, first, second] = arguments else { return Variant::nil() };
            let name = as_string(name).unwrap_or_default();
            let services =
                services.upgrade().ok_or_else(|| "these rules have outlived their match".to_owned());
            let answer = services.and_then(|services| match &*name {
                "random_int" => services.random_int(first.to(), second.to()).map(|it| it.to_variant()),
                "roll" => services.roll(first, second.to()).map(|it| it.to_variant()),
                "ticks_left" => services.ticks_left(first, second).map(|it| it.to_variant()),
                _ => services.rewind(first.to()),
            });
            answer.unwrap_or_else(|cause| {
                godot_error!("{name}(): {cause}");
                Watch::report(format!("{name}(): {cause}"));
                0.to_variant()
            })
        })
    }

    pub fn begin_call(&self, moment: &Moment) {
        self.moment.replace(moment.clone());
        self.draws.set(0);
    }

    /// How many random numbers the call has drawn.
    pub fn draws(&self) -> u64 {
        self.draws.get()
    }

    fn random_int(&self, from: i64, to: i64) -> Result<i64, String> {
        let first = self.moment.borrow().draws;
        let first =
            first.ok_or("only a call that may change the state can draw: keep the number in the state")?;
        let sides = to.abs_diff(from).checked_add(1).filter(|_| from <= to);
        let sides = sides.ok_or_else(|| format!("there is nothing to draw from {from} to {to}"))?;
        let index = first + self.draws.replace(self.draws() + 1);
        Ok(from.wrapping_add_unsigned(self.seed.random(index, sides)))
    }

    fn roll(&self, key: &Variant, sides: i64) -> Result<i64, String> {
        let sides = u64::try_from(sides).ok().filter(|sides| *sides > 0).ok_or("n must be 1 or more")?;
        // Whether the key's Array is typed must not change the roll.
        let key = Value::array(tree_of(key, "key")?.as_array().unwrap_or_default().to_vec());
        self.draws.set(self.draws() + u64::from(self.is_predicting));
        Ok(self.seed.roll(&key, sides) as i64)
    }

    fn ticks_left(&self, method: &Variant, arguments: &Variant) -> Result<i64, String> {
        let (method, arguments) = (as_string(method).unwrap_or_default(), tree_of(arguments, "args")?);
        let ticks =
            self.moment.borrow().ticks_left(&self.info, &effects_in(&self.effects)?, &method, &arguments)?;
        Ok(ticks.map_or(-1, |ticks| ticks as i64))
    }

    /// Null stands for the state as it is.
    fn rewind(&self, slot: i64) -> Result<Variant, String> {
        let (moment, [from, to]) = (self.moment.borrow(), &mut *self.past.borrow_mut());
        if self.info.rewind_s == 0.0 {
            return Err("the rules' _info() needs a \"rewind_s\"".to_owned());
        }
        let Some(past) = moment.rewind(slot as usize) else { return Ok(Variant::nil()) };
        from.update(past.from);
        to.update(past.to);
        Ok(vdict! { "from" => from.variant(), "to" => to.variant(), "weight" => past.weight }.to_variant())
    }
}
