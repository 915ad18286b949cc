//! A checked message as a Dictionary with every field present.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use deltaplan_protocol::{Contract, Field, Kind, MessageDef, Object, Shape};
use godot::prelude::*;
use godot::sys::{GodotFfi, interface_fn};
use serde_json::Value;

use super::text;

/// A contract, and its keys as Godot strings, which are too costly to make for each message.
pub struct Dictionaries {
    pub contract: Arc<Contract>,
    /// The index of `PilotState`.
    pub pilot_state: usize,
    /// By message and field.
    keys: Vec<Vec<Variant>>,
    /// By enum and value, as they are met.
    enum_names: RefCell<BTreeMap<(usize, usize), Variant>>,
    empty_text: Variant,
}

/// The messages that enclose the one being built.
struct Enclosing<'a> {
    message: usize,
    outer: Option<&'a Enclosing<'a>>,
}

impl Dictionaries {
    pub fn new(contract: Arc<Contract>) -> Self {
        let keys_of =
            |message: &MessageDef| message.fields.iter().map(|field| field.json_name.to_variant()).collect();
        let keys = contract.messages().iter().map(keys_of).collect();
        let pilot_state = contract.message_index("PilotState").expect("net.proto has a PilotState");
        Self { contract, pilot_state, keys, enum_names: RefCell::default(), empty_text: "".to_variant() }
    }

    /// The index of one of `net.proto`'s messages.
    pub fn index_of(&self, name: &str) -> usize {
        self.contract.message_index(name).expect("net.proto has that message")
    }

    pub fn keyed_fields(&self, message: usize) -> impl Iterator<Item = (&Field, &Variant)> {
        self.contract.message(message).fields.iter().zip(&self.keys[message])
    }

    /// `body` as the message with this index.
    pub fn whole(&self, message: usize, body: &Object) -> VarDictionary {
        self.message(&Enclosing { message, outer: None }, body)
    }

    /// The same with only the keys that `body` has.
    pub fn partial(&self, message: usize, body: &Object) -> VarDictionary {
        let (place, mut dictionary) = (Enclosing { message, outer: None }, VarDictionary::new());
        for (key, value) in body {
            let field = self.contract.message(message).field(key);
            dictionary.set(
                &text(key),
                &field.map_or_else(|| plain(value), |field| self.field(&place, field, Some(value))),
            );
        }
        dictionary
    }

    fn message(&self, place: &Enclosing, body: &Object) -> VarDictionary {
        let (message, mut dictionary) = (self.contract.message(place.message), VarDictionary::new());
        let mut known = 0;
        for (field, key) in self.keyed_fields(place.message) {
            let value = body.get(&field.json_name);
            known += usize::from(value.is_some());
            if !field.internal {
                insert_new(&mut dictionary, key, self.field(place, field, value));
            }
        }
        if known < body.len() {
            for (key, value) in body.iter().filter(|(key, _)| message.field(key).is_none()) {
                dictionary.set(&text(key), &plain(value));
            }
        }
        dictionary
    }

    fn field(&self, place: &Enclosing, field: &Field, value: Option<&Value>) -> Variant {
        let single = |value: Option<&Value>| self.single(place, field.kind, value);
        match (field.shape, field.kind, value) {
            (Shape::List, ..) => {
                let items = value.and_then(Value::as_array).into_iter().flatten();
                items.map(|item| single(Some(item))).collect::<VarArray>().to_variant()
            }
            (Shape::Map(key_kind), ..) => {
                let mut map = VarDictionary::new();
                for (key, item) in value.and_then(Value::as_object).into_iter().flatten() {
                    let key =
                        if key_kind == Kind::Bool { (key == "true").into() } else { key.as_str().into() };
                    map.set(&self.single(place, key_kind, Some(&key)), &single(Some(item)));
                }
                map.to_variant()
            }
            (_, _, None) if field.oneof.is_none() && field.default.is_some() => {
                single(field.default.as_ref())
            }
            (Shape::Optional, Kind::Float | Kind::Double, None) => f64::NAN.to_variant(),
            (Shape::Optional, Kind::Message(_), None) => Variant::nil(),
            // With defaults, a script couldn't tell which member of a oneof is set, or send the message on.
            (_, _, None) if field.oneof.is_some() => Variant::nil(),
            _ => single(value),
        }
    }

    fn single(&self, place: &Enclosing, kind: Kind, value: Option<&Value>) -> Variant {
        let string = || value.and_then(Value::as_str);
        match kind {
            Kind::Bool => value.and_then(Value::as_bool).unwrap_or_default().to_variant(),
            Kind::Float | Kind::Double => value.and_then(Value::as_f64).unwrap_or_default().to_variant(),
            Kind::Int32 | Kind::Uint32 | Kind::Int64 | Kind::Uint64 => {
                // The wire spells the largest as strings. An int holds the bits of any.
                let large = || string()?.parse::<i128>().ok().map(|number| number as i64);
                value.and_then(Value::as_i64).or_else(large).unwrap_or_default().to_variant()
            }
            Kind::Text | Kind::Bytes => {
                string().map_or_else(|| self.empty_text.clone(), |string| text(string).to_variant())
            }
            Kind::Enum(index) => {
                let known = self.contract.enum_def(index);
                let name =
                    string().filter(|name| known.number_of(name).is_some()).unwrap_or(known.default_name());
                let place =
                    (index, known.values.iter().position(|(other, _)| other == name).unwrap_or_default());
                self.enum_names.borrow_mut().entry(place).or_insert_with(|| name.to_variant()).clone()
            }
            Kind::Json => value.map(plain).unwrap_or_default(),
            Kind::Message(message) => {
                let inner = Enclosing { message, outer: Some(place) };
                let mut enclosing = std::iter::successors(Some(place), |place| place.outer);
                match value.and_then(Value::as_object) {
                    Some(body) => self.message(&inner, body).to_variant(),
                    // A message that holds itself has no finite default.
                    None if enclosing.any(|outer| outer.message == message) => Variant::nil(),
                    None => self.message(&inner, &Object::new()).to_variant(),
                }
            }
        }
    }
}

/// `Dictionary::set` makes eight calls into the engine, which were a third of a message's cost.
fn insert_new(dictionary: &mut VarDictionary, key: &Variant, value: Variant) {
    // SAFETY: the engine returns the key's slot, a valid `Variant` that nothing else refers to. It is
    // new and so null, which needs no destructor.
    unsafe {
        let slot = interface_fn!(dictionary_operator_index)(dictionary.sys_mut(), key.sys().cast());
        slot.cast::<Variant>().write(value);
    }
}

fn plain(value: &Value) -> Variant {
    match value {
        Value::Null => Variant::nil(),
        Value::Bool(flag) => flag.to_variant(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.to_variant(),
            None => number.as_f64().unwrap_or_default().to_variant(),
        },
        Value::String(string) => text(string).to_variant(),
        Value::Array(items) => items.iter().map(plain).collect::<VarArray>().to_variant(),
        Value::Object(object) => {
            let mut dictionary = VarDictionary::new();
            object.iter().for_each(|(key, value)| dictionary.set(&text(key), &plain(value)));
            dictionary.to_variant()
        }
    }
}
