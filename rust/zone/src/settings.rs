//! What a game sets about its zone.

use glam::Vec3;
use smart_default::SmartDefault;

use crate::access::Password;
use crate::address::PlugInAddress;

/// Only pilots within `radius` metres of `position` queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaunchPoint {
    pub position: Vec3,
    pub radius: f32,
}

#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct ZoneSettings {
    /// Seconds for which the seat is kept without a connection. Default 90, at most 600.
    #[default(90.0)]
    pub resume_grace_s: f64,
    /// Whether this game takes over when the host is lost. Default true. It costs a listening port.
    #[default(true)]
    pub host_migration: bool,
    /// Whether a zone that this game creates can be joined only by its code. Default true.
    #[default(true)]
    pub needs_code: bool,
    /// Whether a zone that this game creates can be joined only by an invitation. Default false.
    pub invited_only: bool,
    /// That of a zone that this game creates, or joins by its code. Default none.
    pub password: Option<Password>,
    /// Whether the leader keeps the queue by the rules. Default true.
    #[default(true)]
    pub auto_queue: bool,
    /// Whether a queue that the game keeps still follows who joins, leaves and is away. Default false.
    pub queue_follows_roster: bool,
    /// Default none: whoever stands or walks anywhere queues.
    pub launch_point: Option<LaunchPoint>,
    /// How other games reach this one over a plug-in transport. Default none.
    pub transport_address: Option<PlugInAddress>,
    /// Set while this game plays through Godot's multiplayer: the seconds of silence after which it counts as gone.
    pub play_timeout_s: Option<f64>,
}
