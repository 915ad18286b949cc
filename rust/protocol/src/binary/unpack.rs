//! From an `AddonStates` to the states in it.

use std::vec::IntoIter;

use serde_json::Value;

use super::layout::{BOT_PREFIX, COARSE, CONTROL_MODE_KEY, FINE, MAX_STATES, PILOT_REL_KEY, flag};
use crate::contract::{Contract, canonicalize_field};
use crate::error::{FieldError, FrameError};
use crate::json;
use crate::message::{Decoded, Envelope, Message};
use crate::state::{Floats, PilotState, StateField};
use crate::v1::{AddonStates, PilotPhase};

/// Fails as a whole only if the lists are out of step. A state that this reader's contract refuses, as another game's
/// might not, costs no other pilot theirs.
pub(super) fn states(contract: &Contract, lists: AddonStates) -> Result<Decoded, FrameError> {
    let AddonStates { integers, doubles, texts } = lists;
    // A state with a pose takes at least 12 integers.
    let mut states = Vec::with_capacity((integers.len() / 12).min(MAX_STATES));
    let (integers, doubles, texts) = (integers.into_iter(), doubles.into_iter(), texts.into_iter());
    let mut unpacker = Unpacker { contract, integers, doubles, texts };
    while let Some(flags) = unpacker.integers.next() {
        if states.len() == MAX_STATES {
            return Err(malformed(format!("holds more than {MAX_STATES} states")));
        } else if flags & !flag::ALL != 0 {
            return Err(malformed(format!("has the unknown flags {}", flags & !flag::ALL)));
        }
        states.push(unpacker.state(flags)?);
    }
    if unpacker.doubles.len() + unpacker.texts.len() > 0 {
        return Err(malformed("has values that belong to no state"));
    }
    Ok(states)
}

fn malformed(problem: impl Into<String>) -> FrameError {
    FieldError::new(problem).inside("addonStates").into()
}

fn cut_short() -> FrameError {
    malformed("ends in the middle of a state")
}

fn in_state(error: FieldError, key: &str) -> FrameError {
    error.inside(key).inside(Message::PILOT_STATE).into()
}

struct Unpacker<'a> {
    contract: &'a Contract,
    integers: IntoIter<u64>,
    doubles: IntoIter<f64>,
    texts: IntoIter<String>,
}

impl Unpacker<'_> {
    fn state(&mut self, flags: u64) -> Result<Result<Envelope, FrameError>, FrameError> {
        let has = |flag: u64| flags & flag != 0;
        let is_bot = has(flag::BOT);
        let from_id = self.id("", has(flag::SENDER_NUMBER), has(flag::SENDER_TEXT))?;
        let pilot_id =
            self.id(if is_bot { BOT_PREFIX } else { "" }, has(flag::ID_NUMBER), has(flag::ID_TEXT))?;
        let t = self.real(FINE, StateField::T.key())?;
        let pos = self.floats(!has(flag::NO_POS), COARSE, StateField::Pos.key())?;
        let rot = self.floats(!has(flag::NO_ROT), FINE, StateField::Rot.key())?;
        let vel = self.floats(!has(flag::NO_VEL), COARSE, StateField::Vel.key())?;
        let phase = has(flag::PHASE).then(|| self.integer()).transpose()?;
        let looks = if has(flag::NAME_AND_WING) { Some((self.text()?, self.text()?)) } else { None };
        let colors = self.floats(has(flag::COLORS), FINE, StateField::Colors.key())?;
        let control_mode = has(flag::CONTROL_MODE).then(|| self.integer()).transpose()?;
        let pilot_rel = self.floats::<3>(has(flag::PILOT_REL), FINE, PILOT_REL_KEY)?;
        let rest = has(flag::JSON).then(|| self.text()).transpose()?;

        let assemble = || {
            let rest = rest.map(|text| json::state(self.contract, &text)).transpose()?.unwrap_or_default();
            let (name, wing) = looks.unwrap_or((rest.name, rest.wing));
            let (pos, rot, vel, colors) =
                (pos.or(rest.pos), rot.or(rest.rot), vel.or(rest.vel), colors.or(rest.colors));
            let mut state = PilotState { pilot_id, is_bot, name, t, pos, rot, vel, wing, colors, ..rest };
            if let Some(phase) = phase {
                self.set_phase(&mut state, phase)?;
            }
            if let Some(mode) = control_mode {
                self.set_extra(&mut state, CONTROL_MODE_KEY, mode.into())?;
            }
            if let Some(Floats { values: [x, y, z], .. }) = pilot_rel {
                self.set_extra(&mut state, PILOT_REL_KEY, serde_json::json!({"x": x, "y": y, "z": z}))?;
            }
            Ok(Envelope { from_id, ..state.into() })
        };
        Ok(assemble())
    }

    fn integer(&mut self) -> Result<u64, FrameError> {
        self.integers.next().ok_or_else(cut_short)
    }

    fn text(&mut self) -> Result<String, FrameError> {
        self.texts.next().ok_or_else(cut_short)
    }

    fn id(&mut self, prefix: &str, is_number: bool, is_text: bool) -> Result<String, FrameError> {
        match (is_number, is_text) {
            (true, true) => Err(malformed("gives an id twice")),
            (true, false) => Ok([prefix, itoa::Buffer::new().format(self.integer()?)].concat()),
            (false, true) => self.text(),
            (false, false) => Ok(String::new()),
        }
    }

    fn real(&mut self, steps_per_unit: f64, key: &str) -> Result<f64, FrameError> {
        if let Some(zigzag) = self.integer()?.checked_sub(1) {
            return Ok(((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)) as f64 / steps_per_unit);
        }
        // JSON leaves -0 out, so that it reads as 0. Adding 0 does the same.
        let value = self.doubles.next().ok_or_else(cut_short)? + 0.0;
        let fits = if key == StateField::T.key() { value.is_finite() } else { (value as f32).is_finite() };
        if fits { Ok(value) } else { Err(in_state(FieldError::new("must be a finite number"), key)) }
    }

    fn floats<const N: usize>(
        &mut self,
        is_present: bool,
        steps_per_unit: f64,
        key: &str,
    ) -> Result<Option<Floats<N>>, FrameError> {
        if !is_present {
            return Ok(None);
        }
        let mut values = [0.0; N];
        for value in &mut values {
            *value = self.real(steps_per_unit, key)?;
        }
        Ok(Some(values.into()))
    }

    fn set_phase(&self, state: &mut PilotState, number: u64) -> Result<(), FrameError> {
        let key = StateField::Phase.key();
        state.extra.remove(key);
        match i32::try_from(number).ok().filter(|number| PilotPhase::try_from(*number).is_ok()) {
            Some(known) => state.phase = known,
            None => state.set_phase(self.contract, &self.canonical(key, number.into())?.unwrap_or_default()),
        }
        Ok(())
    }

    fn set_extra(&self, state: &mut PilotState, key: &str, value: Value) -> Result<(), FrameError> {
        match self.canonical(key, value)? {
            Some(value) => state.extra.insert(key.to_owned(), (&value).into()),
            None => state.extra.remove(key),
        };
        Ok(())
    }

    /// The value of a state's field as JSON spells it. `None` for a default, which JSON leaves out.
    fn canonical(&self, key: &str, mut value: Value) -> Result<Option<Value>, FrameError> {
        let state = self.contract.message(self.contract.index_of("PilotState"));
        let field = state.field(key).expect("net.proto has that field");
        let is_kept =
            canonicalize_field(self.contract, field, &mut value, 1).map_err(|error| in_state(error, key))?;
        Ok(is_kept.then_some(value))
    }
}
