//! Nodes that move with a pilot, with no script and no Dictionary in between.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use deltaplan_core::flight::Tracks;
use deltaplan_protocol::Pose;
use godot::classes::node::PhysicsInterpolationMode;
use godot::prelude::*;

use super::values::vector_of;
use crate::engine;

/// A body that is found this many metres from where it was put, in this many frames, is moved by physics.
const DISPLACED: (f32, u32) = (0.001, 10);

pub struct Follower {
    pilot_id: String,
    node_id: InstanceId,
    /// Shared, because cloning a `Gd` asks the engine about it.
    node: RefCell<Gd<Node3D>>,
    /// What the node had before it began to follow.
    interpolation: PhysicsInterpolationMode,
    /// For a physics body, until it has been warned of.
    watch: Cell<Option<BodyWatch>>,
}

#[derive(Clone, Copy, Default)]
struct BodyWatch {
    put_at: Option<Vector3>,
    displacements: u32,
}

/// An entry lasts as long as its node, so a pilot who comes back is followed again.
#[derive(Default)]
pub struct Followers {
    all: Vec<Rc<Follower>>,
    /// Those whose pilot is shown, each with the index of the track.
    bound: Vec<(Rc<Follower>, usize)>,
    /// The tracks' layout for which that holds. `None` after a change here.
    layout: Option<u32>,
}

impl Followers {
    /// A node follows one pilot, and a pilot may have many nodes.
    pub fn add(&mut self, pilot_id: String, node: Gd<Node3D>) {
        let node_id = node.instance_id();
        let earlier = self.all.iter().find(|other| other.node_id == node_id).map(|other| other.interpolation);
        let interpolation = earlier.unwrap_or_else(|| node.get_physics_interpolation_mode());
        let watch = Cell::new(node.is_class("PhysicsBody3D").then(BodyWatch::default));
        self.all.retain(|other| other.node_id.lookup_validity() && other.node_id != node_id);
        self.all.push(Rc::new(Follower {
            pilot_id,
            node_id,
            node: RefCell::new(node),
            interpolation,
            watch,
        }));
        self.rebind();
    }

    /// Returns those to [`release`](Follower::release).
    pub fn remove(&mut self, pilot_id: &str) -> Vec<Rc<Follower>> {
        self.rebind();
        self.all.extract_if(.., |follower| follower.pilot_id == pilot_id).collect()
    }

    /// Call it when the tracks are another client's.
    pub fn rebind(&mut self) {
        self.layout = None;
    }

    /// Where each node belongs at this zone time. They are moved afterwards, since that may run scripts.
    pub fn poses(&mut self, tracks: &Tracks, time: f64) -> Vec<(Rc<Follower>, Pose)> {
        let bind = |follower: &Rc<Follower>| Some((follower.clone(), tracks.index_of(&follower.pilot_id)?));
        if self.layout.replace(tracks.layout()) != Some(tracks.layout()) {
            self.bound = self.all.iter().filter_map(bind).collect();
        }
        self.bound
            .iter()
            .map(|(follower, index)| (follower.clone(), tracks.at(*index).sample(time).pose))
            .collect()
    }
}

impl Follower {
    pub fn move_to(&self, pose: Pose) {
        // The node may be in the middle of a move, whose notification has led here.
        let Some(mut node) = self.node.try_borrow_mut().ok().filter(|_| engine::exists(self.node_id)) else {
            return;
        };
        let pos = vector_of(pose.pos);
        if let Some(watch) = self.watch.get().filter(|_| node.is_inside_tree()) {
            self.watch.set(watch.check(&node, pos));
        }
        // This is the one call that sets a global position and rotation, and keeps the node's own scale. The
        // target is as far off as the origin is, or rounding would turn the node.
        let target = pose.pos + pose.rot * glam::Vec3::NEG_Z * (1.0 + pose.pos.abs().max_element());
        node.look_at_from_position_ex(pos, vector_of(target)).up(vector_of(pose.rot * glam::Vec3::Y)).done();
    }

    /// Gives the node its physics interpolation back.
    pub fn release(&self) {
        if let Ok(mut node) = Gd::<Node3D>::try_from_instance_id(self.node_id) {
            node.set_physics_interpolation_mode(self.interpolation);
        }
    }
}

impl BodyWatch {
    /// `None` once it has warned.
    fn check(self, body: &Gd<Node3D>, put_at: Vector3) -> Option<Self> {
        let is_displaced =
            self.put_at.is_some_and(|last| last.distance_to(body.get_global_position()) > DISPLACED.0);
        let displacements = self.displacements + u32::from(is_displaced);
        let is_loose =
            self.put_at.is_none() && body.is_class("RigidBody3D") && !body.get("freeze").booleanize();
        if !is_loose && displacements < DISPLACED.1 {
            return Some(Self { put_at: Some(put_at), displacements });
        }
        godot_warn!(
            "NetPilots.follow: physics also moves the {} \"{}\", so it will jitter. Freeze a RigidBody3D, switch \
             sync_to_physics off, don't call move_and_slide, or let a plain Node3D follow.",
            body.get_class(),
            body.get_name()
        );
        None
    }
}
