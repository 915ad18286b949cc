//! Reads what a script of rules says about itself: its `_info()` and its methods' signatures.

use std::collections::BTreeMap;
use std::rc::Rc;

use deltaplan_link::Refusal;
use deltaplan_matches::value::Shape;
use deltaplan_matches::{Info, Parameter, Reason, Rulebook, Signature};
use deltaplan_protocol::value::Kind;
use godot::classes::{ClassDb, Script};
use godot::prelude::*;
use godot::register::info::MethodFlags;

use super::rules::ScriptRules;
use super::watch::Watch;
use crate::convert::{string_of, tree_of};
use crate::engine;

const BASE_CLASS: &str = "NetMatchRules";
/// What the layer may call of the base class itself. Its other hooks do nothing.
const INHERITED: [&str; 3] = ["_presence", "finish", "notify"];

pub fn rulebook_of(script: Option<Gd<Script>>) -> Result<Rulebook, Refusal> {
    let script = script.ok_or_else(|| Refusal::new(Reason::BAD_RULES, "the script is null"))?;
    let watch = Watch::shared();
    let info = info_of(&script, &watch)
        .map_err(|cause| Refusal::new(Reason::BAD_RULES, format!("{}: {cause}", script.get_path())))?;
    let info = Rc::new(info);
    let shared_info = info.clone();
    let make = move |setup: &_| Box::new(ScriptRules::new(&script, &shared_info, setup, watch.clone())) as _;
    Ok(Rulebook { info, make: Rc::new(make) })
}

fn info_of(script: &Gd<Script>, watch: &Watch) -> Result<Info, String> {
    let mut ancestors = std::iter::successors(script.get_base_script(), |script| script.get_base_script());
    let base =
        ancestors.find(|base| base.get_global_name() == BASE_CLASS).filter(|_| script.can_instantiate());
    let base = base.ok_or_else(|| format!("the script must compile, and extend {BASE_CLASS}"))?;
    let (info, fault) = watch.run(|| {
        let rules = script.clone().try_call("new", &[]).ok()?;
        rules.try_to::<Gd<Object>>().ok()?.try_call("_info", &[]).ok()
    });
    fault.map_or(Ok(()), Err)?;
    let info = tree_of(&info.ok_or("its _init() must take no arguments")?, "_info()")?;
    Info::new(&info, methods_of(script, &base)?).map_err(|cause| format!("_info(): {cause}"))
}

fn methods_of(script: &Gd<Script>, base: &Gd<Script>) -> Result<BTreeMap<String, Signature>, String> {
    // The list has a script's own methods first, and then those of each ancestor.
    let list = |script: &Gd<Script>| script.clone().call("get_script_method_list", &[]).to::<AnyArray>();
    let all = list(script);
    let (own_count, mut methods) = (all.len() - list(base).len(), BTreeMap::new());
    for (index, method) in all.iter_shared().map(|method| method.to::<VarDictionary>()).enumerate() {
        let name = string_of(&method.at("name").stringify());
        if methods.contains_key(&name) || (index >= own_count && !INHERITED.contains(&&*name)) {
            continue;
        }
        let is_command = name.starts_with("do_");
        let takes_slot = |it: &Signature| {
            it.parameters.first().is_some_and(|slot| matches!(slot.kind, Kind::Int | Kind::Nil))
        };
        match signature_of(&method) {
            Ok(signature) if is_command && !takes_slot(&signature) => {
                return Err(format!("{name}: a command's first parameter must be the slot, an int"));
            }
            Ok(signature) => _ = methods.insert(name, signature),
            Err(parameter) if is_command => {
                return Err(format!("{name}: {parameter} has a type that can't be sent"));
            }
            Err(_) => {}
        }
    }
    Ok(methods)
}

/// The error is the name of a parameter that no stored value fits.
fn signature_of(method: &VarDictionary) -> Result<Signature, String> {
    let parameter = |argument: Variant| {
        let argument = argument.to::<VarDictionary>();
        let [name, hint] = ["name", "hint_string"].map(|key| string_of(&argument.at(key).stringify()));
        let kind = Kind::from_number(argument.at("type").to()).ok_or(&name)?;
        let shape = match (kind, hint.split_once(';')) {
            (Kind::Array, _) if !hint.is_empty() => Some(Shape::Array(kind_named(&hint).ok_or(&name)?)),
            (Kind::Dictionary, Some((key, value))) => {
                Some(Shape::Dictionary(kind_named(key).ok_or(&name)?, kind_named(value).ok_or(&name)?))
            }
            _ => None,
        };
        Ok(Parameter { name, kind, shape })
    };
    let parameters =
        method.at("args").to::<AnyArray>().iter_shared().map(parameter).collect::<Result<_, String>>()?;
    let has_rest = method.at("flags").to::<MethodFlags>().is_set(MethodFlags::VARARG);
    Ok(Signature { parameters, optional: method.at("default_args").to::<AnyArray>().len(), has_rest })
}

fn kind_named(name: &str) -> Option<Kind> {
    let mut kinds = (0..=Kind::PackedVector4Array as u8).filter_map(Kind::from_number);
    match kinds.find(|kind| godot::global::type_string(*kind as i64) == name) {
        None if name == "Variant" => Some(Kind::Nil),
        // What is neither a type of the engine's nor a class is an enum.
        None => (!["RID", "Callable", "Signal"].contains(&name) && !is_class(name)).then_some(Kind::Int),
        kind => kind,
    }
}

fn is_class(name: &str) -> bool {
    let scripts = engine::singleton("ProjectSettings").call("get_global_class_list", &[]).to::<AnyArray>();
    ClassDb::singleton().class_exists(name)
        || scripts.iter_shared().any(|script| script.to::<VarDictionary>().at("class").stringify() == name)
}
