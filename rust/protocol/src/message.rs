//! The one type of every message, and the rules that follow from a message alone.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::class::{Class, Step, hash};
use crate::contract::Contract;
use crate::error::FrameError;
use crate::raw::{Extra, Object, RawJson, object_of};
use crate::state::PilotState;
use crate::v1::{self, envelope::Msg};

/// The key of a zone's parameters in `createZone` and `zoneJoined`.
pub(crate) const PARAMETERS: &str = "zone";

/// What one frame holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    /// Empty unless the message was relayed.
    pub from_id: String,
    /// Names a request, or the request that this answers. 0 means none.
    pub request_id: u32,
    pub message: Message,
    /// The fields that `message` doesn't hold exactly: the game's own, a zone's parameters, and any field
    /// with something of the game's inside. These are sent in place of the typed ones. A [`PilotState`]
    /// keeps its own.
    pub extra: Extra,
}

/// Each message of a frame, or why it can't be read. Only a binary frame of states has more than one. A frame has none
/// if it is empty, or holds a message newer than the contract.
pub type Decoded = Vec<Result<Envelope, FrameError>>;

macro_rules! messages {
    ($($kind:literal => $name:ident,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Message {
            $($name(v1::$name),)*
            PilotState(PilotState),
            /// A type that only the game's contract has. All of its fields are in [`Envelope::extra`].
            Custom { kind: String },
        }

        impl Message {
            /// The type as the wire spells it, such as `pilotState`.
            pub fn kind(&self) -> &str {
                match self {
                    $(Self::$name(_) => $kind,)*
                    Self::PilotState(_) => Self::PILOT_STATE,
                    Self::Custom { kind } => kind,
                }
            }

            /// Reads any message but a pilot's state from its canonical body.
            pub(crate) fn from_fields(kind: &str, body: &Object) -> serde_json::Result<Self> {
                match kind {
                    $($kind => v1::$name::deserialize(body).map(Self::$name),)*
                    _ => Ok(Self::Custom { kind: kind.to_owned() }),
                }
            }

            /// `None` for the two kinds of message that have no generated type.
            pub(crate) fn to_generated(&self) -> Option<Msg> {
                match self {
                    $(Self::$name(fields) => Some(Msg::$name(fields.clone())),)*
                    Self::PilotState(_) | Self::Custom { .. } => None,
                }
            }

            /// The type of a generated message, and its fields as proto3 JSON spells them.
            pub(crate) fn describe(generated: &Msg) -> (&'static str, serde_json::Result<Value>) {
                match generated {
                    $(Msg::$name(fields) => ($kind, serde_json::to_value(fields)),)*
                    Msg::PilotState(fields) => (Self::PILOT_STATE, serde_json::to_value(fields)),
                    Msg::AddonStates(fields) => ("addonStates", serde_json::to_value(fields)),
                }
            }

            /// Writes the fields of a generated type. The other two kinds of message have none.
            pub(crate) fn write_fields<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$name(fields) => fields.serialize(writer),)*
                    Self::PilotState(_) | Self::Custom { .. } => writer.serialize_map(None)?.end(),
                }
            }
        }
    };
}

messages! {
    "hello" => Hello,
    "createZone" => CreateZone,
    "joinZone" => JoinZone,
    "leaveZone" => LeaveZone,
    "ping" => Ping,
    "welcome" => Welcome,
    "zoneCreated" => ZoneCreated,
    "zoneJoined" => ZoneJoined,
    "peerJoined" => PeerJoined,
    "peerLeft" => PeerLeft,
    "leaderChanged" => LeaderChanged,
    "error" => Error,
    "pong" => Pong,
    "zoneState" => ZoneState,
    "keepSeat" => KeepSeat,
    "addonPlay" => AddonPlay,
    "addonVisibility" => AddonVisibility,
    "addonReach" => AddonReach,
    "zoneSnapshot" => ZoneSnapshot,
    "probe" => Probe,
    "addonReceipt" => AddonReceipt,
    "addonFragment" => AddonFragment,
    "addonChannel" => AddonChannel,
    "addonListZones" => AddonListZones,
    "addonZoneList" => AddonZoneList,
    "addonDatagram" => AddonDatagram,
    "addonSignal" => AddonSignal,
    "addonSequence" => AddonSequence,
    "addonRoutes" => AddonRoutes,
    "addonLinks" => AddonLinks,
    "addonInvitation" => AddonInvitation,
    "addonPasswordSalt" => AddonPasswordSalt,
    "addonLogin" => AddonLogin,
    "addonCall" => AddonCall,
    "addonRedirect" => AddonRedirect,
}

impl Message {
    pub const PILOT_STATE: &str = "pilotState";

    /// Only a zone's leader may send its clock and queue, or a bot's state.
    pub fn may_come_from(&self, sender_id: &str, leader_id: &str) -> bool {
        let is_leader_only = match self {
            Self::PilotState(state) => state.is_bot,
            other => matches!(other, Self::ZoneState(_)),
        };
        !is_leader_only || sender_id == leader_id
    }

    pub(crate) fn to_fields(&self) -> Object {
        match self.write_fields(serde_json::value::Serializer) {
            Ok(Value::Object(fields)) => fields,
            _ => unreachable!("a generated type serialises as an object"),
        }
    }
}

impl Envelope {
    /// A `createZone` or `zoneJoined` with the zone's parameters.
    pub fn with_parameters(message: Message, parameters: RawJson) -> Self {
        Self { extra: Extra::from([(PARAMETERS.to_owned(), parameters)]), ..message.into() }
    }

    /// The zone's parameters in a `createZone` or `zoneJoined`.
    pub fn parameters(&self) -> RawJson {
        self.extra.get(PARAMETERS).cloned().unwrap_or_else(|| RawJson::from(&Object::new()))
    }

    /// All fields of any message but a pilot's state, for building a Dictionary.
    pub fn fields(&self) -> Object {
        let mut fields = self.message.to_fields();
        fields.append(&mut object_of(&self.extra));
        fields
    }

    /// The name of an `error`'s code, which may be one that only the game's contract has.
    pub fn error_name<'a>(&self, contract: &'a Contract) -> &'a str {
        let codes = contract.enum_named("ErrorCode");
        let number = match (self.extra.get("code"), &self.message) {
            (Some(code), _) => code.parse().as_str().and_then(|name| codes.number_of(name)),
            (None, Message::Error(error)) => Some(error.code),
            _ => None,
        };
        number.and_then(|number| codes.name_of(number)).unwrap_or(codes.default_name())
    }

    /// Whether this is a `zoneState` that holds only the game's own fields, and so says nothing of clock and queue.
    pub fn is_bare_zone_state(&self) -> bool {
        !self.extra.is_empty()
            && matches!(&self.message, Message::ZoneState(state) if *state == v1::ZoneState::default())
    }

    pub fn class(&self) -> Class {
        let pilot = |id: &str, bot_id: Option<&str>| hash((id, bot_id));
        match &self.message {
            Message::PilotState(state) => Class::State {
                pilot: pilot(&self.from_id, state.bot_id()),
                full: state.is_full(),
                is_bot: state.is_bot,
            },
            // `clock` and `queue` are absent only when they are 0 or empty, so they count as always there.
            Message::ZoneState(state) => {
                let keys: Vec<_> = self.extra.iter().map(|(key, value)| (key, value.keys())).collect();
                let fields = hash((state.clock_server_time.is_some(), state.bot_list.is_some(), keys));
                Class::ZoneState { fields }
            }
            // A negative time marks a place in the stream, and its sender waits for that very pong.
            Message::Pong(pong) if pong.client_time >= 0.0 => Class::latest("pong"),
            Message::ZoneSnapshot(_) => Class::latest("zoneSnapshot"),
            Message::AddonLinks(_) => Class::latest("addonLinks"),
            Message::AddonSignal(signal) => {
                Class::Latest { stream: hash((&signal.peer_id, signal.description.is_some(), "addonSignal")) }
            }
            Message::AddonInvitation(it) if !it.is_introduction => Class::latest("addonInvitation"),
            Message::PeerJoined(joined) => {
                let id = joined.peer.as_ref().map_or("", |peer| &peer.id);
                Class::Roster { pilot: pilot(id, None), step: Step::Joined }
            }
            Message::PeerLeft(left) => Class::Roster { pilot: pilot(&left.id, None), step: Step::Left },
            Message::LeaderChanged(_) => Class::notice("leaderChanged"),
            Message::AddonChannel(_) => Class::Reliable,
            Message::AddonDatagram(datagram) => Class::datagram(&self.from_id, datagram),
            _ => Class::Control,
        }
    }
}

impl From<Message> for Envelope {
    fn from(message: Message) -> Self {
        Self { from_id: String::new(), request_id: 0, message, extra: Extra::new() }
    }
}

impl From<PilotState> for Envelope {
    fn from(state: PilotState) -> Self {
        Message::PilotState(state).into()
    }
}
