//! Nodes that move with a pilot, with no script and no Dictionary in between.

use std::cell::RefCell;
use std::rc::Rc;

use deltaplan_core::flight::Tracks;
use deltaplan_protocol::Pose;
use godot::prelude::*;

use super::values::vector_of;

pub struct Follower {
    pilot_id: String,
    node_id: InstanceId,
    /// Shared, because cloning a `Gd` asks the engine about it.
    node: RefCell<Gd<Node3D>>,
    /// As it was when the node began to follow. Reading it back each frame would cost more than the move.
    scale: Vector3,
}

/// An entry lasts as long as its node, so a pilot who comes back is followed again.
#[derive(Default)]
pub struct Followers {
    all: Vec<Rc<Follower>>,
    /// Those whose pilot is shown, each with the index of the track. `None` after any change.
    bound: Option<Vec<(Rc<Follower>, usize)>>,
}

impl Followers {
    /// A node follows one pilot, and a pilot may have many nodes.
    pub fn add(&mut self, pilot_id: String, node: Gd<Node3D>) {
        let (node_id, scale) = (node.instance_id(), node.get_scale());
        self.all.retain(|other| other.node_id.lookup_validity() && other.node_id != node_id);
        self.all.push(Rc::new(Follower { pilot_id, node_id, node: RefCell::new(node), scale }));
        self.rebind();
    }

    pub fn remove(&mut self, pilot_id: &str) {
        self.all.retain(|follower| follower.pilot_id != pilot_id);
        self.rebind();
    }

    /// Call when a pilot has appeared or been lost.
    pub fn rebind(&mut self) {
        self.bound = None;
    }

    /// Where each node belongs at this zone time. They are moved afterwards, since that may run scripts.
    pub fn poses(&mut self, tracks: &Tracks, time: f64) -> Vec<(Rc<Follower>, Pose)> {
        let tracks = tracks.shown();
        let bind = |follower: &Rc<Follower>| {
            Some((follower.clone(), tracks.iter().position(|track| track.id == follower.pilot_id)?))
        };
        let bound = self.bound.get_or_insert_with(|| self.all.iter().filter_map(bind).collect());
        let mut poses = Vec::with_capacity(bound.len());
        for (follower, index) in bound {
            poses.extend(tracks.get(*index).map(|track| (follower.clone(), track.sample(time).pose)));
        }
        poses
    }
}

impl Follower {
    pub fn move_to(&self, pose: Pose) {
        let axes = glam::Mat3::from_quat(pose.rot) * glam::Mat3::from_diagonal(self.scale.to_array().into());
        let basis = Basis::from_cols(vector_of(axes.x_axis), vector_of(axes.y_axis), vector_of(axes.z_axis));
        if self.node_id.lookup_validity() {
            // Outside the tree this sets the local transform.
            self.node.borrow_mut().set_global_transform(Transform3D::new(basis, vector_of(pose.pos)));
        }
    }
}
