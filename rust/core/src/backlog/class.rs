//! What makes each message obsolete.

use std::hash::{DefaultHasher, Hash, Hasher};

use deltaplan_protocol::{Frame, Msg};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// Nothing does.
    Control,
    /// A newer message of the same stream does.
    Latest { stream: u64 },
    /// A newer `zoneState` with the same fields does.
    ZoneState { fields: u64 },
    /// A second of newer states does, except that each pilot's last full packet stays.
    State { pilot: u64, full: bool },
    /// Only in a full queue: the step that undoes it does, and then both go.
    Roster { pilot: u64, step: Step },
    /// Only in a full queue: a newer message of the same stream does.
    Notice { stream: u64 },
}

/// What a pilot's seat has done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Joined,
    Left,
    Away,
    Returned,
}

impl Class {
    pub fn of(frame: &Frame) -> Self {
        match frame.kind.as_str() {
            "pilotState" => {
                let bot = frame.is_bot_state().then(|| frame.str("pilotId"));
                Self::state(&frame.from_id, bot, frame.body.contains_key("wing"))
            }
            "zoneState" => {
                // These two are absent only when they are 0 or empty, so every state has them.
                let fields = frame.body.iter().filter(|(key, _)| !matches!(key.as_str(), "clock" | "queue"));
                Self::ZoneState { fields: hash_keys(fields.collect()) }
            }
            "zoneSnapshot" => Self::latest(&frame.kind),
            "pong" | "peerJoined" | "peerLeft" | "leaderChanged" => {
                frame.msg().map_or(Self::Control, |msg| Self::of_msg(&msg))
            }
            _ => Self::Control,
        }
    }

    /// The same for a message with no field of the game's.
    pub fn of_msg(msg: &Msg) -> Self {
        let roster = |id: &str, step| Self::Roster { pilot: pilot_key(id, None), step };
        match msg {
            // A negative time marks a place in the stream, and its sender waits for this very pong.
            Msg::Ping(ping) if ping.client_time >= 0.0 => Self::latest("ping"),
            Msg::Pong(pong) if pong.client_time >= 0.0 => Self::latest("pong"),
            Msg::ZoneState(_) => Self::latest("zoneState"),
            Msg::PeerJoined(joined) => roster(joined.peer.as_ref().map_or("", |peer| &peer.id), Step::Joined),
            Msg::PeerLeft(left) => roster(&left.id, Step::Left),
            Msg::LeaderChanged(_) => Self::notice("leaderChanged"),
            _ => Self::Control,
        }
    }

    pub fn state(from_id: &str, bot: Option<&str>, full: bool) -> Self {
        Self::State { pilot: pilot_key(from_id, bot), full }
    }

    pub fn latest(stream: &str) -> Self {
        Self::Latest { stream: hash(stream) }
    }

    pub fn notice(stream: &str) -> Self {
        Self::Notice { stream: hash(stream) }
    }

    /// A change of a zone's view. It pairs only with its like, never with the message that caused it.
    pub fn roster_change(id: &str, step: Step) -> Self {
        Self::Roster { pilot: hash(id), step }
    }
}

fn pilot_key(from_id: &str, bot: Option<&str>) -> u64 {
    hash((from_id, bot))
}

/// Covers the keys of nested objects too.
fn hash_keys(fields: Vec<(&String, &Value)>) -> u64 {
    let inner = |value: &Value| value.as_object().map(|object| hash_keys(object.iter().collect()));
    hash(fields.into_iter().map(|(key, value)| (key, inner(value))).collect::<Vec<_>>())
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
