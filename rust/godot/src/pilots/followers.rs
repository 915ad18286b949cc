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
    /// What the node had before it began to follow.
    interpolation: PhysicsInterpolationMode,
    /// For a physics body.
    watch: Option<Rc<Cell<Option<BodyWatch>>>>,
}

/// A follower whose pilot is shown.
struct Mover {
    node_id: InstanceId,
    node: Gd<Node3D>,
    track: usize,
    pose: Pose,
    /// It is `None` inside once the body has been warned of.
    watch: Option<Rc<Cell<Option<BodyWatch>>>>,
}

/// All of them in one allocation, because a frame finds the caches cold. They are moved outside the node's borrow,
/// since that may run scripts.
#[derive(Clone, Default)]
pub struct Movers(Rc<RefCell<Vec<Mover>>>);

#[derive(Clone, Copy, Default)]
struct BodyWatch {
    put_at: Option<Vector3>,
    displacements: u32,
}

/// An entry lasts as long as its node, so a pilot who comes back is followed again.
#[derive(Default)]
pub struct Followers {
    all: Vec<Follower>,
    movers: Movers,
    /// The tracks' layout for which that holds. `None` after a change here.
    layout: Option<u32>,
}

impl Followers {
    /// A node follows one pilot, and a pilot may have many nodes.
    pub fn add(&mut self, pilot_id: String, node: Gd<Node3D>) {
        let node_id = node.instance_id();
        let earlier = self.all.iter().find(|other| other.node_id == node_id).map(|other| other.interpolation);
        let interpolation = earlier.unwrap_or_else(|| node.get_physics_interpolation_mode());
        let watch = node.is_class("PhysicsBody3D").then(|| Rc::new(Cell::new(Some(BodyWatch::default()))));
        self.all.retain(|other| other.node_id.lookup_validity() && other.node_id != node_id);
        self.all.push(Follower { pilot_id, node_id, interpolation, watch });
        self.rebind();
    }

    /// Returns those to [`release`](Follower::release).
    pub fn remove(&mut self, pilot_id: &str) -> Vec<Follower> {
        self.rebind();
        self.all.extract_if(.., |follower| follower.pilot_id == pilot_id).collect()
    }

    /// Call it when the tracks are another client's.
    pub fn rebind(&mut self) {
        self.layout = None;
    }

    /// Works out where each node belongs at this zone time.
    pub fn aim(&mut self, tracks: &Tracks, time: f64) -> Movers {
        // A move's notification may have led here, and then those movers are in use.
        let is_busy = self.movers.0.try_borrow_mut().is_err();
        if self.layout.replace(tracks.layout()) != Some(tracks.layout()) || is_busy {
            let movers = self.all.iter().filter_map(|follower| follower.mover(tracks)).collect();
            self.movers = Movers(Rc::new(RefCell::new(movers)));
        }
        for mover in self.movers.0.borrow_mut().iter_mut() {
            mover.pose = tracks.at(mover.track).sample(time).pose;
        }
        self.movers.clone()
    }
}

impl Movers {
    pub fn apply(self) {
        self.0.borrow_mut().iter_mut().filter(|mover| engine::exists(mover.node_id)).for_each(Mover::apply);
    }
}

impl Mover {
    fn apply(&mut self) {
        let (pose, pos) = (self.pose, vector_of(self.pose.pos));
        if let Some(watch) = self.watch.as_ref().filter(|it| it.get().is_some() && self.node.is_inside_tree())
        {
            watch.set(watch.get().and_then(|watch| watch.check(&self.node, pos)));
        }
        // This is the one call that sets a global position and rotation, and keeps the node's own scale. The
        // target is as far off as the origin is, or rounding would turn the node.
        let target = pose.pos + pose.rot * glam::Vec3::NEG_Z * (1.0 + pose.pos.abs().max_element());
        self.node
            .look_at_from_position_ex(pos, vector_of(target))
            .up(vector_of(pose.rot * glam::Vec3::Y))
            .done();
    }
}

impl Follower {
    fn mover(&self, tracks: &Tracks) -> Option<Mover> {
        let (node_id, track) = (self.node_id, tracks.index_of(&self.pilot_id)?);
        let node = Gd::try_from_instance_id(node_id).ok()?;
        Some(Mover { node_id, node, track, pose: Pose::default(), watch: self.watch.clone() })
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
