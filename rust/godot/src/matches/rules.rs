//! An instance of a `NetMatchRules` script, as the core's `Rules`.

use std::rc::Rc;

use deltaplan_matches::value::Value;
use deltaplan_matches::{Effect, Info, Moment, Return, Rules, Setup};
use deltaplan_protocol::matches::Seat;
use godot::classes::Script;
use godot::prelude::*;

use super::display::untyped;
use super::effects::effects_in;
use super::services::Services;
use super::values::players_in_format;
use super::watch::Watch;
use crate::convert::{Mirror, TreeReader, as_string, overwrite, tree_of, type_name, variant_of_tree};

/// What a new instance takes over from the one that it replaces.
const MEMBERS: [&str; 11] = [
    "state",
    "tick",
    "tick_rate",
    "options",
    "players",
    "inputs",
    "last_result",
    "is_predicting",
    "_net_version",
    "_net_services",
    "_net_effects",
];

/// Making a StringName costs as much as a short call, and a prediction makes several calls in each frame.
struct Names {
    state: StringName,
    tick: StringName,
    inputs: StringName,
    /// The method that was called last.
    method: (String, StringName),
}

impl Names {
    fn new() -> Self {
        Self {
            state: "state".into(),
            tick: "tick".into(),
            inputs: "inputs".into(),
            method: Default::default(),
        }
    }

    fn method(&mut self, name: &str) -> &StringName {
        if self.method.0 != name {
            self.method = (name.to_owned(), name.into());
        }
        &self.method.1
    }
}

pub struct ScriptRules {
    script: Gd<Script>,
    instance: Gd<Object>,
    /// The instance's own list, to which `after`, `notify` and the like add.
    effects: VarArray,
    services: Rc<Services>,
    tick: u64,
    inputs: Mirror,
    /// With the state that the script was last known to have.
    state: (TreeReader, Value),
    /// This instance predicts, and hasn't run since its state was read. It gets a new one in most frames.
    can_overwrite_state: bool,
    is_predicting: bool,
    format: u32,
    names: Names,
    /// Slots mostly see the same things, so one reader serves them all.
    views: TreeReader,
    watch: Rc<Watch>,
}

impl ScriptRules {
    /// The script must be known to make instances.
    pub fn new(script: &Gd<Script>, info: &Rc<Info>, setup: &Setup, watch: Rc<Watch>) -> Self {
        let mut instance = script.clone().call("new", &[]).to::<Gd<Object>>();
        let effects: VarArray = instance.get("_net_effects").to();
        let services = Services::new(info.clone(), setup.seed, effects.clone());
        instance.set("_net_services", &services.callable().to_variant());
        instance.set("options", &Mirror::read_only(&setup.options));
        instance.set("last_result", &Mirror::read_only(&untyped(&setup.last_result)));
        instance.set("tick_rate", &info.tick_rate.to_variant());
        instance.set("is_predicting", &setup.seed.is_none().to_variant());
        instance.set("_net_version", &setup.version.to_variant());
        Self {
            script: script.clone(),
            instance,
            effects,
            services,
            tick: 0,
            inputs: Mirror::default(),
            state: (TreeReader::for_states(), Value::Nil),
            can_overwrite_state: false,
            is_predicting: setup.seed.is_none(),
            format: setup.format,
            names: Names::new(),
            views: TreeReader::for_views(),
            watch,
        }
    }

    /// If the call causes several errors, this gives the first.
    fn run(&mut self, moment: &Moment, method: &str, arguments: &[Value]) -> Result<Variant, String> {
        if std::mem::replace(&mut self.tick, moment.tick) != moment.tick {
            self.instance.set(&self.names.tick, &(moment.tick as i64).to_variant());
        }
        if self.inputs.update(moment.inputs()) {
            self.instance.set(&self.names.inputs, self.inputs.variant());
        }
        self.services.begin_call(moment);
        self.can_overwrite_state = false;
        let arguments = &Vec::from_iter(arguments.iter().map(variant_of_tree));
        let (returned, fault) =
            self.watch.run(|| self.instance.try_call(self.names.method(method), arguments));
        if returned.as_ref().is_ok_and(is_coroutine) {
            self.replace_instance(moment, method != "_restored");
            return Err("rules can't await: use after() for what happens later".to_owned());
        }
        fault.map_or_else(|| returned.map_err(|error| error.to_string()), Err)
    }

    /// A coroutine would go on later, and change the state outside any call. It ends with its instance.
    fn replace_instance(&mut self, moment: &Moment, rebuilds_caches: bool) {
        let mut instance = self.script.call("new", &[]).to::<Gd<Object>>();
        for member in MEMBERS {
            instance.set(member, &self.instance.get(member));
        }
        self.instance = instance;
        if rebuilds_caches {
            _ = self.run(moment, "_restored", &[]);
        }
    }

    fn take_effects(&mut self) -> Result<Vec<Effect>, String> {
        if self.effects.is_empty() {
            return Ok(Vec::new());
        }
        let effects = effects_in(&self.effects);
        self.effects.clear();
        effects
    }
}

impl Rules for ScriptRules {
    fn call(&mut self, moment: &Moment, method: &str, arguments: &[Value]) -> Return {
        let (returned, draws) = (self.run(moment, method, arguments), self.services.draws());
        let (verdict, effects) = (returned.and_then(|returned| verdict_of(&returned)), self.take_effects());
        let fault = verdict.as_ref().err().or(effects.as_ref().err()).cloned();
        Return { verdict: verdict.unwrap_or_default(), effects: effects.unwrap_or_default(), fault, draws }
    }

    fn ask(&mut self, moment: &Moment, method: &str, arguments: &[Value]) -> Result<Value, String> {
        let returned = self.run(moment, method, arguments);
        self.effects.clear();
        tree_of(&returned?, "what it returns")
    }

    fn state(&mut self) -> Result<Value, String> {
        let (reader, last) = &mut self.state;
        *last = reader.read(&self.instance.get(&self.names.state), "state")?;
        self.can_overwrite_state = self.is_predicting;
        Ok(last.clone())
    }

    fn set_state(&mut self, state: &Value) {
        let (mut variant, last) = (self.instance.get(&self.names.state), &mut self.state.1);
        overwrite(&mut variant, if self.can_overwrite_state { last } else { &Value::Nil }, state);
        self.instance.set(&self.names.state, &variant);
        *last = state.clone();
    }

    fn set_players(&mut self, players: &[Seat]) {
        self.instance.set("players", &players_in_format(players, self.format).to_variant());
    }

    fn view(&mut self, moment: &Moment, slot: Option<i64>) -> Result<Value, String> {
        let view = match slot {
            Some(slot) => self.run(moment, "_view", &[Value::Int(slot)]),
            None => self.run(moment, "_spectator_view", &[]),
        };
        self.effects.clear();
        let view = view?;
        if view.get_type() != VariantType::DICTIONARY {
            return Err(format!("it must return a Dictionary, not {}", type_name(&view)));
        }
        self.views.read(&view, "view")
    }
}

fn is_coroutine(returned: &Variant) -> bool {
    returned.get_type() == VariantType::OBJECT
        && returned.try_to::<Gd<Object>>().is_ok_and(|object| object.get_class() == "GDScriptFunctionState")
}

fn verdict_of(returned: &Variant) -> Result<Option<Result<Value, String>>, String> {
    if returned.get_type() != VariantType::DICTIONARY {
        return Ok(None);
    }
    let field = |key: &str| returned.to::<AnyDictionary>().get(&key.to_variant()).unwrap_or_default();
    Ok(match field("accepted").try_to() {
        Ok(true) => Some(Ok(tree_of(&field("data"), "accept(): data")?)),
        Ok(false) => as_string(&field("reason")).map(Err),
        Err(_) => None,
    })
}
