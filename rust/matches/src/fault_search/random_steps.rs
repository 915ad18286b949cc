//! Makes up steps from the rules' signatures. Many numbers are small or come from the state, so that commands are
//! accepted and a match gets somewhere. The others are what a cheat would try.

use deltaplan_protocol::matches::Presence;
use deltaplan_protocol::value::{Kind, Layout};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use crate::authority::joining::offers;
use crate::journal::journaled_game::JournaledGame;
use crate::rules::seats::is_at_play;
use crate::rules::{Info, Signature, is_finite};
use crate::simulation::Step;
use crate::value::{Shape, Value};

const INTS: [i64; 10] = [0, -1, -2, 255, 1000, -1000, i32::MAX as i64, i32::MIN as i64, i64::MAX, i64::MIN];
/// Each is finite also in a vector, whose numbers have 32 bits.
const FLOATS: [f64; 9] = [0.0, -0.0, -1.0, 1e-30, 1e6, -1e6, 3e38, -3e38, 0.5];
const TEXTS: [&str; 5] = ["", " ", "0", "%s\n\"", "Я😀"];
const ANY_KIND: [Kind; 8] = [
    Kind::Nil,
    Kind::Bool,
    Kind::Int,
    Kind::Float,
    Kind::String,
    Kind::Vector2,
    Kind::Array,
    Kind::Dictionary,
];
/// Containers are nested this deep at most, and the state is searched for a value this often.
const MAX_DEPTH: usize = 2;
const TRIES_IN_STATE: usize = 8;

pub(super) struct RandomSteps {
    rng: StdRng,
    state: Value,
}

impl RandomSteps {
    pub fn new(seed: i64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed as u64), state: Value::Nil }
    }

    pub fn next(&mut self, game: &mut JournaledGame) -> Step {
        self.state = game.state().unwrap_or_default();
        let (info, slot) = (game.info(), self.rng.random_range(0..game.players().len()));
        let commands = info.methods.iter().filter_map(|(name, it)| Some((name.strip_prefix("do_")?, it)));
        let (command, seat) = (commands.choose(&mut self.rng), &game.players()[slot]);
        let presence = |presence| Step::Presence { slot, presence };
        match self.rng.random_range(0..1000) {
            0..10 if is_at_play(seat) => presence(Presence::Away),
            10..12 if is_at_play(seat) => presence(Presence::Left),
            0..20 if seat.presence() == Presence::Away => presence(Presence::TimedOut),
            20..200 if seat.presence() == Presence::Away => presence(Presence::Unspecified),
            210..230
                if info.has("_can_join")
                    && let Some(&slot) = offers(game.players(), info).choose(&mut self.rng) =>
            {
                Step::Join { slot }
            }
            200..210 => Step::Ticks(info.ticks_in(self.rng.random_range(1.0..5.0))),
            400..
                if is_at_play(seat) && !info.input.is_empty() && (command.is_none() || self.rng.random()) =>
            {
                Step::Input { slot, value: self.input(info) }
            }
            400.. if let Some((name, signature)) = command.filter(|_| is_at_play(seat)) => {
                Step::Command { slot, name: name.to_owned(), arguments: self.arguments(signature) }
            }
            _ => Step::Ticks(self.rng.random_range(1..=4)),
        }
    }

    fn input(&mut self, info: &Info) -> Value {
        let resting = info.input.resting();
        info.input.value_of(&Vec::from_iter(resting.iter().map(|field| self.value(field.kind(), None, 0))))
    }

    fn arguments(&mut self, signature: &Signature) -> Value {
        let parameters = signature.parameters.get(1..).unwrap_or_default();
        let count = parameters.len().saturating_sub(self.rng.random_range(0..=signature.optional));
        let rest =
            if signature.has_rest && count == parameters.len() { self.rng.random_range(0..3) } else { 0 };
        let types =
            parameters[..count].iter().map(|it| (it.kind, it.shape)).chain(vec![(Kind::Nil, None); rest]);
        Value::array(Vec::from_iter(types.map(|(kind, shape)| self.value(kind, shape, 0))))
    }

    fn value(&mut self, kind: Kind, shape: Option<Shape>, depth: usize) -> Value {
        let kind =
            if kind == Kind::Nil { *ANY_KIND.choose(&mut self.rng).expect("there are kinds") } else { kind };
        if shape.is_none() && self.rng.random_ratio(1, 3) {
            let mut found = (0..TRIES_IN_STATE).filter_map(|_| self.part_of_state(kind));
            if let Some(part) = found.find(is_finite) {
                return part;
            }
        }
        let count = if depth < MAX_DEPTH { self.rng.random_range(0..4) } else { 0 };
        match (kind, kind.layout()) {
            (Kind::Nil, _) => Value::Nil,
            (Kind::Bool, _) => Value::Bool(self.rng.random()),
            (Kind::Int, _) => Value::Int(self.int()),
            (Kind::Float, _) if self.rng.random_ratio(1, 20) => Value::Float(f64::MAX.copysign(self.float())),
            (Kind::Float, _) => Value::Float(self.float()),
            (Kind::NodePath, _) => Value::Text(kind, "a/b".into()),
            (_, Layout::Text) if self.rng.random_ratio(1, 10) => Value::text(&"x".repeat(1000)),
            (_, Layout::Text) => Value::text(TEXTS.choose(&mut self.rng).expect("there are texts")),
            (_, Layout::Fixed(bytes)) => self.numbers(kind, bytes),
            (_, Layout::Packed(bytes)) => self.numbers(kind, count * bytes),
            (Kind::Dictionary, _) => {
                self.container(shape.unwrap_or(Shape::Dictionary(Kind::Nil, Kind::Nil)), count, depth)
            }
            (Kind::Array, _) => self.container(shape.unwrap_or(Shape::Array(Kind::Nil)), count, depth),
            _ => self.container(Shape::Strings, count, depth),
        }
    }

    fn container(&mut self, shape: Shape, count: usize, depth: usize) -> Value {
        let mut entries: Vec<Vec<Value>> = Vec::new();
        for _ in 0..count {
            let entry = Vec::from_iter(
                (0..shape.stride()).map(|side| self.value(shape.kind_at(side), None, depth + 1)),
            );
            if shape.stride() == 1 || entries.iter().all(|other| other[0] != entry[0]) {
                entries.push(entry);
            }
        }
        Value::container(shape, entries.concat())
    }

    /// Walks down from the top until it meets a key or a value of that kind.
    fn part_of_state(&mut self, kind: Kind) -> Option<Value> {
        let mut part = &self.state;
        loop {
            part = part.as_container()?.items().choose(&mut self.rng)?;
            if part.fits(kind) {
                return Some(part.clone());
            }
        }
    }

    fn numbers(&mut self, kind: Kind, size: usize) -> Value {
        use Kind::*;
        let (mut bytes, is_zero) = (Vec::new(), self.rng.random_ratio(1, 8));
        while bytes.len() < size {
            match kind {
                PackedInt64Array => bytes.extend(self.int().to_le_bytes()),
                PackedFloat64Array => bytes.extend(self.float().to_le_bytes()),
                PackedByteArray => bytes.push(self.int() as u8),
                _ if is_zero => bytes.extend([0; 4]),
                Vector2i | Vector3i | Vector4i | Rect2i | PackedInt32Array => {
                    bytes.extend((self.int() as i32).to_le_bytes())
                }
                _ => bytes.extend((self.float() as f32).to_le_bytes()),
            }
        }
        Value::Numbers(kind, bytes.into())
    }

    fn int(&mut self) -> i64 {
        match self.rng.random_range(0..10) {
            0..2 => *INTS.choose(&mut self.rng).expect("there are ints"),
            2..5 => self.rng.random_range(0..4),
            5..9 => self.rng.random_range(0..10),
            _ => self.rng.random_range(0..64),
        }
    }

    fn float(&mut self) -> f64 {
        match self.rng.random_range(0..4) {
            0 => *FLOATS.choose(&mut self.rng).expect("there are floats"),
            1 => self.rng.random_range(-1000.0..1000.0),
            _ => self.rng.random_range(-1.0..1.0),
        }
    }
}
