//! Poses in a 2D game. They travel as any other, in the plane of x and y.

use std::f32::consts::{PI, TAU};

use deltaplan_protocol::Pose;
use godot::classes::CanvasItem;
use godot::prelude::*;

use super::values;

/// Smoothing is tuned to metres: it takes a jump of 10 for a teleport, and positions travel in hundredths. At this scale
/// those are 250 pixels, and a quarter of one.
const PIXELS_PER_UNIT: f32 = 25.0;

pub fn pose_of(node: &Gd<Node2D>, velocity: Vector2) -> Result<Pose, String> {
    let in_space = |pixels: Vector2| Vector3::new(pixels.x, pixels.y, 0.0) / PIXELS_PER_UNIT;
    let (sin, cos) = ((parents_angle(node) + node.get_rotation()) / 2.0).sin_cos();
    values::pose_of(
        in_space(node.get_global_position()),
        Quaternion::new(0.0, 0.0, sin, cos),
        in_space(velocity),
    )
}

pub fn place(node: &mut Gd<Node2D>, pose: Pose) {
    let angle = 2.0 * pose.rot.z.atan2(pose.rot.w) - parents_angle(node);
    let position = Vector2::new(pose.pos.x, pose.pos.y) * PIXELS_PER_UNIT;
    // That call may run a script that frees the node.
    node.set_rotation((angle + PI).rem_euclid(TAU) - PI);
    if node.is_instance_valid() {
        node.set_global_position(position);
    }
}

/// The node's own `global_rotation` would take a flip by its scale for half a turn.
fn parents_angle(node: &Gd<Node2D>) -> f32 {
    let parent = node.get_parent().filter(|_| !node.is_set_as_top_level());
    parent
        .and_then(|it| it.try_cast::<CanvasItem>().ok())
        .map_or(0.0, |it| it.get_global_transform().rotation())
}
