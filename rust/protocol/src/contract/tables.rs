//! The contract's messages and enums as tables that code can walk.

use serde_json::Value;

/// Every message that is known: the built-in ones, plus what a game's own file adds.
#[derive(Clone, Debug, PartialEq)]
pub struct Contract {
    pub(super) messages: Vec<MessageDef>,
    pub(super) enums: Vec<EnumDef>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MessageDef {
    /// Without the package, such as `Zone` or `Zone.Inner`.
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// As the `.proto` spells it.
    pub name: String,
    /// As the wire spells it.
    pub json_name: String,
    pub number: i32,
    pub kind: Kind,
    pub shape: Shape,
    /// The `oneof` that the field belongs to.
    pub oneof: Option<String>,
    /// What a proto2 field reads as when it is absent, in canonical spelling.
    pub default: Option<Value>,
    /// A proto2 field that must be present.
    pub is_required: bool,
    /// The addon's own, which a game never sees.
    pub internal: bool,
}

/// The type of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Int32,
    Uint32,
    Int64,
    Uint64,
    Float,
    Double,
    Text,
    Bytes,
    /// An index for [`Contract::enum_def`].
    Enum(usize),
    /// An index for [`Contract::message`].
    Message(usize),
    /// One of Google's well-known types, which travels as plain JSON.
    Json,
}

/// How many values a field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// One, and absent means the default.
    Single,
    /// One or none.
    Optional,
    List,
    /// With the kind of its keys.
    Map(Kind),
}

#[derive(Clone, Debug, PartialEq)]
pub struct EnumDef {
    pub name: String,
    pub values: Vec<(String, i32)>,
}

impl Contract {
    pub fn messages(&self) -> &[MessageDef] {
        &self.messages
    }

    pub fn message(&self, index: usize) -> &MessageDef {
        &self.messages[index]
    }

    pub fn enum_def(&self, index: usize) -> &EnumDef {
        &self.enums[index]
    }

    /// One of `net.proto`'s enums, with any values that the game has added.
    pub fn enum_named(&self, name: &str) -> &EnumDef {
        self.enums.iter().find(|known| known.name == name).expect("net.proto has that enum")
    }

    /// The index of a message by its name in the `.proto`.
    pub fn message_index(&self, name: &str) -> Option<usize> {
        self.messages.iter().position(|message| message.name == name)
    }

    /// The index of one of `net.proto`'s messages.
    pub fn index_of(&self, name: &str) -> usize {
        self.message_index(name).expect("net.proto has that message")
    }

    /// The `Envelope` field for a message type in either spelling, and the index of its body.
    pub fn variant(&self, kind: &str) -> Option<(&Field, usize)> {
        let field = self.envelope().field(kind)?;
        match (field.kind, field.shape) {
            (Kind::Message(index), Shape::Single | Shape::Optional) => Some((field, index)),
            _ => None,
        }
    }

    /// Whether scripts may send and hear messages of this type.
    pub fn is_public(&self, kind: &str) -> bool {
        self.variant(kind).is_some_and(|(variant, _)| !variant.internal)
    }

    pub fn envelope(&self) -> &MessageDef {
        &self.messages[self.index_of("Envelope")]
    }
}

impl MessageDef {
    /// The field with this key, in either spelling.
    pub fn field(&self, key: &str) -> Option<&Field> {
        self.position(key).map(|index| &self.fields[index])
    }

    /// The index in `fields` of the field with this key, in either spelling.
    pub fn position(&self, key: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.json_name == key || field.name == key)
    }
}

impl EnumDef {
    pub fn name_of(&self, number: i32) -> Option<&str> {
        self.values.iter().find(|(_, value)| *value == number).map(|(name, _)| name.as_str())
    }

    pub fn number_of(&self, name: &str) -> Option<i32> {
        self.values.iter().find(|(known, _)| known == name).map(|(_, number)| *number)
    }

    /// The name of value 0, which also stands for any unknown value.
    pub fn default_name(&self) -> &str {
        self.name_of(0).unwrap_or_default()
    }
}
