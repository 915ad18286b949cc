//! Nodes that move with a pilot, with no script and no Dictionary in between.

use std::collections::HashMap;

use deltaplan_core::pilots::{Pose, Tracks};
use godot::prelude::*;

use super::values::vector_of;

#[derive(Clone)]
pub struct Follower {
    node: Gd<Node3D>,
    /// As it was when the node began to follow. Reading it back each frame would cost more than the move.
    scale: Vector3,
}

/// By pilot id. An entry lasts as long as its node, so a pilot who comes back is followed again.
#[derive(Default)]
pub struct Followers(HashMap<String, Vec<Follower>>);

impl Followers {
    /// A node follows one pilot, and a pilot may have many nodes.
    pub fn add(&mut self, id: String, node: Gd<Node3D>) {
        self.0.retain(|_, followers| {
            followers.retain(|other| other.node.is_instance_valid() && other.node != node);
            !followers.is_empty()
        });
        self.0.entry(id).or_default().push(Follower { scale: node.get_scale(), node });
    }

    pub fn remove(&mut self, id: &str) {
        self.0.remove(id);
    }

    /// Where each node belongs at this zone time. They are moved afterwards, since that may run scripts.
    pub fn poses(&self, tracks: &Tracks, time: f64) -> Vec<(Follower, Pose)> {
        let mut poses = Vec::with_capacity(self.0.len());
        for (track, followers) in tracks.iter().filter_map(|track| Some((track, self.0.get(&track.id)?))) {
            let pose = track.sample(time).pose;
            let alive = followers.iter().filter(|follower| follower.node.is_instance_valid());
            poses.extend(alive.map(|follower| (follower.clone(), pose)));
        }
        poses
    }
}

impl Follower {
    pub fn move_to(mut self, pose: Pose) {
        if !self.node.is_instance_valid() {
            return;
        }
        let axes = glam::Mat3::from_quat(pose.rot) * glam::Mat3::from_diagonal(self.scale.to_array().into());
        let basis = Basis::from_cols(vector_of(axes.x_axis), vector_of(axes.y_axis), vector_of(axes.z_axis));
        let transform = Transform3D::new(basis, vector_of(pose.pos));
        if self.node.is_inside_tree() {
            self.node.set_global_transform(transform);
        } else {
            self.node.set_transform(transform);
        }
    }
}
