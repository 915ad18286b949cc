//! Turns predicted ticks into frames. Each float or vector that a prediction moves glides from tick to tick, and a
//! correction of it fades in.

use deltaplan_link::Time;
use deltaplan_protocol::value::Kind;

use crate::value::{Value, at, changed_paths, replaced};

/// In this time a correction shrinks to about a third.
const CORRECTION_S: f64 = 0.06;
/// A correction of more than this many of the value's largest steps is a jump that the rules have made.
const MAX_CORRECTION_STEPS: f64 = 16.0;
/// A value that is within this share of a step has arrived.
const ARRIVED_STEPS: f64 = 1e-3;
/// Further values move in whole ticks.
const MAX_TRACKS: usize = 64;

type Point = [f64; 3];

struct Track {
    path: Vec<Value>,
    /// Where it would be drawn if it had never been corrected, and how far from that it is drawn.
    position: Point,
    offset: Point,
    /// The furthest that it has moved in one tick.
    step: f64,
}

#[derive(Default)]
pub(super) struct Smoothing {
    tracks: Vec<Track>,
    shown_at: Option<Time>,
}

impl Smoothing {
    /// The prediction has gone from one state to the other in that many ticks.
    pub fn watch(&mut self, before: &Value, after: &Value, ticks: u64) {
        changed_paths(before, after, &mut Vec::new(), &mut |path| {
            let Some((from, to)) = point_at(before, path).zip(point_at(after, path)) else { return };
            let (step, has_room) =
                (length(difference(to, from)) / ticks as f64, self.tracks.len() < MAX_TRACKS);
            match self.tracks.iter_mut().find(|track| track.path == path) {
                Some(track) => track.step = track.step.max(step),
                None if has_room => {
                    self.tracks.push(Track { path: path.to_vec(), position: from, offset: [0.0; 3], step })
                }
                None => {}
            }
        });
    }

    /// One tick's state has turned out to be `new`.
    pub fn correct(&mut self, old: &Value, new: &Value) {
        for track in &mut self.tracks {
            let Some((old, new)) = point_at(old, &track.path).zip(point_at(new, &track.path)) else {
                continue;
            };
            track.position = difference(track.position, difference(old, new));
            track.offset = difference(track.offset, difference(new, old));
        }
    }

    /// Each value heads for its place in `target`, where it would arrive in `remaining_s`. So a new input changes its
    /// speed in this very frame, and never its position.
    pub fn show(&mut self, now: Time, remaining_s: f64, target: Value) -> Value {
        let passed_s = now - self.shown_at.replace(now).unwrap_or(now);
        let share = if remaining_s > 0.0 { passed_s / (passed_s + remaining_s) } else { 1.0 };
        let (fading, mut shown) = ((-passed_s / CORRECTION_S).exp(), target.clone());
        self.tracks.retain_mut(|Track { path, position, offset, step }| {
            let Some((part, goal)) = at(&target, path).and_then(|it| Some((it, point_of(it)?))) else {
                return false;
            };
            *position = std::array::from_fn(|axis| position[axis] + (goal[axis] - position[axis]) * share);
            *offset = offset.map(|number| number * fading);
            let drawn = std::array::from_fn(|axis| position[axis] + offset[axis]);
            let distance = length(difference(drawn, goal));
            if distance > MAX_CORRECTION_STEPS * *step {
                (*position, *offset) = (goal, [0.0; 3]);
            } else if distance > ARRIVED_STEPS * *step {
                shown = replaced(&shown, path, value_like(part, drawn)).expect("the path has been found");
            }
            true
        });
        shown
    }
}

fn point_at(value: &Value, path: &[Value]) -> Option<Point> {
    point_of(at(value, path)?)
}

fn point_of(value: &Value) -> Option<Point> {
    let point = match value {
        Value::Float(number) => [*number, 0.0, 0.0],
        Value::Numbers(Kind::Vector2 | Kind::Vector3, bytes) => std::array::from_fn(|axis| {
            bytes.as_chunks().0.get(axis).map_or(0.0, |it| f32::from_le_bytes(*it).into())
        }),
        _ => return None,
    };
    length(point).is_finite().then_some(point)
}

fn value_like(model: &Value, point: Point) -> Value {
    let Value::Numbers(kind, bytes) = model else { return Value::Float(point[0]) };
    let numbers = point.into_iter().flat_map(|number| (number as f32).to_le_bytes());
    Value::Numbers(*kind, Vec::from_iter(numbers.take(bytes.len())).into())
}

fn difference(one: Point, other: Point) -> Point {
    std::array::from_fn(|axis| one[axis] - other[axis])
}

fn length(point: Point) -> f64 {
    point.iter().map(|number| number * number).sum::<f64>().sqrt()
}
