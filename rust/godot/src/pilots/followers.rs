//! Nodes that move with a pilot, with no script and no Dictionary in between.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use deltaplan_core::flight::Tracks;
use deltaplan_protocol::Pose;
use godot::classes::node::PhysicsInterpolationMode;
use godot::prelude::*;

use super::values::transform_of;

/// A scale that reads back within this share of itself is taken to be unchanged. Otherwise its rounding
/// errors would add up.
const SCALE_TOLERANCE: f32 = 1e-5;
/// A body that is found this many metres from where it was put, in this many frames, is moved by physics.
const DISPLACED: (f32, u32) = (0.001, 10);

pub struct Follower {
    pilot_id: String,
    node_id: InstanceId,
    /// Shared, because cloning a `Gd` asks the engine about it.
    node: RefCell<Gd<Node3D>>,
    /// The node's global scale, as last read. A mirrored axis is negative.
    scale: Cell<Vector3>,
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
        let scale = Cell::new(node.get_scale());
        let watch = Cell::new(node.is_class("PhysicsBody3D").then(BodyWatch::default));
        self.all.retain(|other| other.node_id.lookup_validity() && other.node_id != node_id);
        self.all.push(Rc::new(Follower {
            pilot_id,
            node_id,
            node: RefCell::new(node),
            scale,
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
        let Some(mut node) = self.node.try_borrow_mut().ok().filter(|_| self.node_id.lookup_validity())
        else {
            return;
        };
        // Outside the tree the global transform can't be read, and writing it sets the local one.
        let found = if node.is_inside_tree() { node.get_global_transform() } else { node.get_transform() };
        let transform = transform_of(pose, self.scale_in(found.basis));
        if let Some(watch) = self.watch.get() {
            self.watch.set(watch.check(&node, found.origin, transform.origin));
        }
        node.set_global_transform(transform);
    }

    /// Gives the node its physics interpolation back.
    pub fn release(&self) {
        if let Ok(mut node) = Gd::<Node3D>::try_from_instance_id(self.node_id) {
            node.set_physics_interpolation_mode(self.interpolation);
        }
    }

    fn scale_in(&self, basis: Basis) -> Vector3 {
        let known = self.scale.get();
        let [x, y, z] = basis.rows.map(|row| row * row);
        let (squares, known_squares) = (x + y + z, known * known);
        let excess = (squares - known_squares).abs() - known_squares * (2.0 * SCALE_TOLERANCE);
        if excess.x.max(excess.y).max(excess.z) <= 0.0
            && known.x * known.y * known.z * basis.determinant() >= 0.0
        {
            return known;
        }
        // A basis doesn't say which axis is mirrored, and the node's own scale does.
        let signs = Gd::<Node3D>::from_instance_id(self.node_id).get_scale().to_array().map(f32::signum);
        let lengths = squares.to_array().map(f32::sqrt);
        let mut scale = Vector3::from_array(lengths) * Vector3::from_array(signs);
        if scale.x * scale.y * scale.z * basis.determinant() < 0.0 {
            scale.x = -scale.x;
        }
        self.scale.set(scale);
        scale
    }
}

impl BodyWatch {
    /// `None` once it has warned.
    fn check(self, body: &Gd<Node3D>, found_at: Vector3, put_at: Vector3) -> Option<Self> {
        let is_displaced = self.put_at.is_some_and(|last| last.distance_to(found_at) > DISPLACED.0);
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
