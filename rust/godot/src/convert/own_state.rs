//! A state's text straight from its Dictionary, with no JSON tree in between. A game sends states
//! all the time. Whatever is unusual or wrong is left to [`message_of`](super::message_of).

use deltaplan_core::backlog::Class;
use deltaplan_protocol::{Field, Kind, Shape, Text, deeper};
use godot::prelude::*;
use serde_json::Value;

use super::Dictionaries;
use super::from_variant::{AXES, field_of, single};

/// `None` unless `data` is a valid `pilotState` of known keys, spelled as on the wire.
pub fn own_state(dictionaries: &Dictionaries, data: &Variant) -> Option<(Text, Class)> {
    let mut writer = Writer {
        dictionaries,
        json: Vec::with_capacity(256),
        is_bot: false,
        is_full: false,
        id: Value::Null,
    };
    writer.json.extend_from_slice(br#"{"pilotState":"#);
    writer.message(dictionaries.pilot_state, data, 1)?;
    writer.json.push(b'}');
    let bot = writer.is_bot.then(|| writer.id.as_str().unwrap_or_default());
    Some((Text::within_limit(writer.json).ok()?, Class::state("", bot, writer.is_full)))
}

struct Writer<'a> {
    dictionaries: &'a Dictionaries,
    json: Vec<u8>,
    is_bot: bool,
    is_full: bool,
    id: Value,
}

impl Writer<'_> {
    fn message(&mut self, message: usize, data: &Variant, depth: usize) -> Option<()> {
        self.json.push(b'{');
        match data.get_type() {
            VariantType::DICTIONARY => self.entries(message, &data.try_to().ok()?, depth)?,
            VariantType::VECTOR3 => self.axes(message, &data.to::<Vector3>().to_array(), depth)?,
            VariantType::QUATERNION => {
                let Quaternion { x, y, z, w } = data.to();
                self.axes(message, &[x, y, z, w], depth)?
            }
            _ => return None,
        }
        self.json.pop_if(|last| *last == b',');
        self.json.push(b'}');
        // Dictionaries that hold each other many times over would take for ever to write.
        (self.json.len() <= deltaplan_protocol::MAX_SEND_BYTES).then_some(())
    }

    /// Asking for the contract's keys is far cheaper than reading the Dictionary's.
    fn entries(&mut self, message: usize, data: &VarDictionary, depth: usize) -> Option<()> {
        let (contract, mut unread) = (&self.dictionaries.contract, data.len());
        let definition = contract.message(message);
        definition.check_presence(|field| !data.get_or_nil(field.json_name.as_str()).is_nil()).ok()?;
        let mut fields = self.dictionaries.keyed_fields(message);
        while unread > 0 {
            let Some((field, key)) = fields.next() else {
                return (data.values_array().count(&Variant::nil()) == unread).then_some(());
            };
            let value = data.get_or_nil(key);
            if value.is_nil() {
                continue;
            }
            unread -= 1;
            if let (Kind::Message(inner), Shape::Single | Shape::Optional) = (field.kind, field.shape) {
                self.key(field);
                self.message(inner, &value, deeper(depth).ok()?)?;
                self.json.push(b',');
            } else {
                self.field(field, field_of(contract, field, &value, depth).ok()?, depth)?;
            }
        }
        Some(())
    }

    fn axes(&mut self, message: usize, values: &[f32], depth: usize) -> Option<()> {
        let message = self.dictionaries.contract.message(message);
        message.check_presence(|field| AXES[..values.len()].contains(&field.json_name.as_str())).ok()?;
        let mut axes = AXES.into_iter().zip(values);
        axes.try_for_each(|(name, value)| self.field(message.field(name)?, single(*value).ok()?, depth))
    }

    fn field(&mut self, field: &Field, mut value: Value, depth: usize) -> Option<()> {
        if !self.dictionaries.contract.canonicalize_field(field, &mut value, depth).ok()? {
            return Some(());
        }
        self.key(field);
        serde_json::to_writer(&mut self.json, &value).ok()?;
        self.json.push(b',');
        match (depth, field.json_name.as_str()) {
            (1, "pilotId") => self.id = value,
            (1, "isBot") => self.is_bot = true,
            (1, "wing") => self.is_full = true,
            _ => {}
        }
        Some(())
    }

    fn key(&mut self, field: &Field) {
        serde_json::to_writer(&mut self.json, &field.json_name).expect("a Vec takes any text");
        self.json.push(b':');
    }
}
