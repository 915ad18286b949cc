//! Nodes that move with a pilot, with no script and no Dictionary in between.

use std::cell::RefCell;
use std::rc::Rc;

use deltaplan_protocol::Pose;
use deltaplan_zone::client::poses::Tracks;
use godot::classes::node::PhysicsInterpolationMode;
use godot::prelude::*;

use super::flat;
use super::placement::{self, BodyWatch};
use crate::ffi;

/// Seconds between checks of the nodes' parents. Checking in every frame would at least double the engine calls.
const PARENT_CHECK_S: f64 = 1.0;

pub struct Follower {
    pilot_id: String,
    node_id: InstanceId,
    /// These two are what the node had when it began to follow.
    interpolation: PhysicsInterpolationMode,
    scale_signs: Vector3,
    /// For a physics body.
    watch: Option<Rc<BodyWatch>>,
}

/// A follower whose pilot is shown.
struct Mover {
    node_id: InstanceId,
    node: Target,
    track: usize,
    pose: Pose,
    is_distorted: bool,
    scale_signs: Vector3,
    watch: Option<Rc<BodyWatch>>,
}

enum Target {
    Flat(Gd<Node2D>),
    Spatial(Gd<Node3D>),
}

/// They share one allocation, because the processor's caches are cold in each frame. Moving a node may run scripts, so
/// that happens outside the borrow of the pilots node.
#[derive(Clone, Default)]
pub struct Movers(Rc<RefCell<Vec<Mover>>>);

/// An entry lasts as long as its node, so a pilot who comes back is followed again.
#[derive(Default)]
pub struct Followers {
    all: Vec<Follower>,
    movers: Movers,
    /// The layout of the tracks that `movers` was built for. `None` after the followers have changed.
    layout: Option<u32>,
    parents_checked_at: f64,
}

impl Drop for Followers {
    fn drop(&mut self) {
        // Deferred, because no script may run while their owner is being freed.
        for follower in &self.all {
            if let Some(mut node) = follower.node() {
                node.set_deferred("physics_interpolation_mode", &follower.interpolation.to_variant());
            }
        }
    }
}

impl Followers {
    /// A node follows one pilot, and a pilot may have many nodes.
    pub fn add(&mut self, pilot_id: String, node: &Gd<Node>) {
        let node_id = node.instance_id();
        let scale = || node.clone().try_cast::<Node3D>().map_or(Vector3::ONE, |node| node.get_scale());
        let earlier = self.all.extract_if(.., |other| other.node_id == node_id).next();
        let follower = earlier.unwrap_or_else(|| Follower {
            pilot_id: String::new(),
            node_id,
            interpolation: node.get_physics_interpolation_mode(),
            scale_signs: Vector3::from_array(scale().to_array().map(f32::signum)),
            watch: node.is_class("PhysicsBody3D").then(Rc::default),
        });
        self.all.retain(|other| ffi::exists(other.node_id));
        self.all.push(Follower { pilot_id, ..follower });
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
        let is_stale = self.layout.replace(tracks.layout()) != Some(tracks.layout());
        if is_stale {
            let movers = self.all.iter().filter_map(|follower| follower.mover(tracks)).collect();
            self.movers = Movers(Rc::new(RefCell::new(movers)));
        }
        let checks_parents = is_stale || (time - self.parents_checked_at).abs() > PARENT_CHECK_S;
        self.parents_checked_at = if checks_parents { time } else { self.parents_checked_at };
        for mover in self.movers.0.borrow_mut().iter_mut() {
            mover.pose = tracks.at(mover.track).sample(time).pose;
            if checks_parents
                && ffi::exists(mover.node_id)
                && let Target::Spatial(node) = &mover.node
            {
                mover.is_distorted = placement::has_distorting_parent(node);
            }
        }
        self.movers.clone()
    }
}

impl Movers {
    pub fn apply(self) {
        self.0.borrow_mut().iter_mut().filter(|mover| ffi::exists(mover.node_id)).for_each(Mover::apply);
    }
}

impl Mover {
    fn apply(&mut self) {
        let node = match &mut self.node {
            Target::Flat(node) => return flat::place(node, self.pose),
            Target::Spatial(node) => node,
        };
        if let Some(watch) = &self.watch {
            watch.before_move(node);
        }
        if self.is_distorted {
            placement::place_under_distortion(node, self.pose, self.scale_signs);
        } else {
            placement::place(node, self.pose);
        }
        if let Some(watch) = self.watch.as_ref().filter(|_| ffi::exists(self.node_id)) {
            watch.after_move(node);
        }
    }
}

impl Follower {
    /// Gives the node its physics interpolation back.
    pub fn release(&self) {
        let Some(mut node) = self.node() else { return };
        node.set_physics_interpolation_mode(self.interpolation);
    }

    fn node(&self) -> Option<Gd<Node>> {
        Gd::try_from_instance_id(self.node_id).ok()
    }

    fn mover(&self, tracks: &Tracks) -> Option<Mover> {
        let (track, node_id, scale_signs) =
            (tracks.index_of(&self.pilot_id)?, self.node_id, self.scale_signs);
        let flat = self.node()?.try_cast().map(Target::Flat);
        let node = flat.or_else(|node| node.try_cast().map(Target::Spatial)).ok()?;
        let (pose, watch) = (Pose::default(), self.watch.clone());
        Some(Mover { node_id, node, track, pose, is_distorted: false, scale_signs, watch })
    }
}
