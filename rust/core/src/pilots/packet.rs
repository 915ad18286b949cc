//! `pilotState` bodies, to and from the values that they carry.

use deltaplan_protocol::v1::PilotPhase;
use deltaplan_protocol::{Contract, Frame, Object, cut};
use glam::{Quat, Vec3};
use serde_json::Value;

use super::MAX_ID_LEN;

/// Metres from the origin past which a position is clamped, so that no sum overflows.
const MAX_DISTANCE: f32 = 1e7;
/// The same for a velocity, in metres per second.
const MAX_SPEED: f32 = 1e5;
/// The keys that the addon fills. Every other key of a state is an extra.
pub const OWN_KEYS: [&str; 10] =
    ["pilotId", "isBot", "name", "t", "pos", "rot", "vel", "phase", "wing", "colors"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    pub pos: Vec3,
    pub rot: Quat,
    pub vel: Vec3,
}

impl Pose {
    /// Makes any finite numbers safe to compute with.
    pub fn tamed(self) -> Self {
        Self {
            pos: self.pos.clamp(Vec3::splat(-MAX_DISTANCE), Vec3::splat(MAX_DISTANCE)),
            rot: glam::Vec4::from(self.rot).try_normalize().map_or(Quat::IDENTITY, Quat::from_vec4),
            vel: self.vel.clamp(Vec3::splat(-MAX_SPEED), Vec3::splat(MAX_SPEED)),
        }
    }

    pub(super) fn write(&self, body: &mut Object) {
        body.insert("pos".to_owned(), axes(&self.pos.to_array(), 100.0));
        body.insert("rot".to_owned(), axes(&self.rot.to_array(), 1000.0));
        body.insert("vel".to_owned(), axes(&self.vel.to_array(), 100.0));
    }
}

/// What only full packets carry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Looks {
    pub name: String,
    pub wing: String,
    /// A `WingColors` message, or `None` for the stock sail.
    pub colors: Option<Object>,
}

/// A `pilotState` that has been checked against the contract.
pub(crate) struct Packet<'a> {
    /// The sender's id, or the bot's.
    pub id: &'a str,
    pub is_bot: bool,
    pub t: f64,
    pub pose: Pose,
    /// A `PilotPhase`, perhaps one that only the game's contract has. 0 means unchanged.
    pub phase: i32,
    frame: &'a Frame,
}

impl<'a> Packet<'a> {
    pub fn read(frame: &'a Frame, sender: &'a str, contract: &Contract) -> Self {
        let is_bot = frame.is_bot_state();
        let read_axes = |key: &str| {
            let axis = |name| frame.body.get(key)?.get(name)?.as_f64();
            AXES.map(|name| axis(name).unwrap_or_default() as f32)
        };
        let pose = Pose {
            pos: Vec3::from_slice(&read_axes("pos")),
            rot: Quat::from_array(read_axes("rot")),
            vel: Vec3::from_slice(&read_axes("vel")),
        };
        let phase = frame.body.get("phase").and_then(Value::as_str);
        Self {
            id: if is_bot { cut(frame.str("pilotId"), MAX_ID_LEN) } else { sender },
            is_bot,
            t: frame.body.get("t").and_then(Value::as_f64).unwrap_or_default(),
            pose: pose.tamed(),
            phase: phase
                .and_then(|name| contract.enum_named("PilotPhase").number_of(name))
                .unwrap_or_default(),
            frame,
        }
    }

    /// `None` unless the packet is full.
    pub fn looks(&self) -> Option<Looks> {
        let text = |key| cut(self.frame.str(key), MAX_ID_LEN).to_owned();
        let colors = || self.frame.body.get("colors").and_then(Value::as_object).cloned();
        let is_full = self.frame.body.contains_key("wing");
        is_full.then(|| Looks { name: text("name"), wing: text("wing"), colors: colors() })
    }

    pub fn extras(&self) -> impl Iterator<Item = (String, Value)> {
        let extras = self.frame.body.iter().filter(|(key, _)| !OWN_KEYS.contains(&key.as_str()));
        extras.map(|(key, value)| (key.clone(), value.clone()))
    }
}

/// A phase that the addon doesn't know counts as some way of being under way.
pub(crate) fn queue_phase(phase: i32) -> Option<PilotPhase> {
    (phase != 0).then(|| PilotPhase::try_from(phase).unwrap_or(PilotPhase::Fly))
}

const AXES: [&str; 4] = ["x", "y", "z", "w"];

fn axes(values: &[f32], steps_per_unit: f64) -> Value {
    let entry = |(name, value): (&str, &f32)| (name.to_owned(), rounded((*value).into(), steps_per_unit));
    AXES.into_iter().zip(values).map(entry).collect::<Object>().into()
}

pub(crate) fn rounded(value: f64, steps_per_unit: f64) -> Value {
    ((value * steps_per_unit).round() / steps_per_unit).into()
}
