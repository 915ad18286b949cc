//! One pilot or bot as it is shown.

use deltaplan_protocol::{Floats, Object, PilotState, Pose, StateField, cut};
use glam::{Quat, Vec3};

use super::path::{Mode, Path};
use super::timing::Timing;
use crate::view::MAX_ID_LEN;

/// A small correction fades at about this many metres a second, which the eye doesn't catch.
const FADE_SPEED: f32 = 1.2;
/// The least and the most time in which a correction falls to a third.
const FADE_TIMES_S: (f32, f32) = (0.2, 0.5);
/// A correction below this many metres, and half radians, is dropped.
const UNSEEN: f32 = 1e-4;
/// A correction beyond this many metres and two seconds of flight would be a sweep, so it snaps.
const MAX_CORRECTION_M: f32 = 100.0;
/// Extras and colours are read only from states up to this size, and only this many keys are kept.
const MAX_EXTRA_STATE_BYTES: usize = 4096;
const MAX_EXTRA_KEYS: usize = 64;

/// What only full states carry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Looks {
    pub name: String,
    pub wing: String,
    /// `None` for the stock sail.
    pub colors: Option<Floats<3>>,
}

/// A pilot at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub pose: Pose,
    /// A `PilotPhase`.
    pub phase: i32,
    /// The zone time that the pose shows.
    pub t: f64,
    pub mode: Mode,
}

/// The difference between the pose that was shown and the one that a new state gives for that moment.
/// It is added and fades away, so that the wing doesn't jump.
#[derive(Clone, Copy)]
struct Correction {
    pos: Vec3,
    rot: Quat,
    since: f64,
}

/// All times are on the receiver's zone clock.
#[derive(Default)]
pub struct Track {
    pub id: String,
    pub is_bot: bool,
    pub is_away: bool,
    pub looks: Looks,
    /// The game's own keys of the last states. They are parsed, because a script may sample them in every frame.
    pub extra: Object,
    pub(super) heard_at: f64,
    /// Rises when `looks` or `is_away` changes.
    pub(super) revision: u32,
    /// The phase and revision that the game knows of. `None` before it knows the pilot.
    pub(super) reported: Option<(i32, u32)>,
    /// Kept only until the game has been told.
    pub(super) is_gone: bool,
    /// Who sends the states. `None` for a bot that this game flies.
    source: Option<String>,
    path: Path,
    timing: Timing,
    correction: Option<Correction>,
}

impl Track {
    pub(super) fn new(id: &str, is_bot: bool, name: &str) -> Self {
        let looks = Looks { name: name.to_owned(), ..Looks::default() };
        Self { id: id.to_owned(), is_bot, looks, ..Self::default() }
    }

    pub fn sample(&self, time: f64) -> Sample {
        if self.source.is_none()
            && let Some(own) = self.path.newest()
        {
            return Sample { pose: own.pose, phase: own.phase, t: own.t, mode: Mode::Interp };
        }
        let t = time - self.timing.delay(time);
        let (mut pose, phase, mode) = self.path.at(t).unwrap_or((Pose::default(), 0, Mode::Hold));
        let Some(Correction { pos, rot, since }) = self.correction else {
            return Sample { pose, phase, t, mode };
        };
        let fade_time = (pos.length() / FADE_SPEED).clamp(FADE_TIMES_S.0, FADE_TIMES_S.1);
        let share = (((since - time) as f32).min(0.0) / fade_time).exp();
        pose.pos += pos * share;
        pose.rot = (Quat::IDENTITY.slerp(rot, share) * pose.rot).normalize();
        Sample { pose, phase, t, mode }
    }

    /// The same as in [`sample`](Self::sample), without the cost of a pose.
    pub(super) fn phase(&self, time: f64) -> i32 {
        self.path.phase_at(time - self.delay(time).unwrap_or_default())
    }

    /// `None` for a bot that this game flies.
    pub(super) fn delay(&self, time: f64) -> Option<f64> {
        self.source.is_some().then(|| self.timing.delay(time))
    }

    pub(super) fn handle_state(&mut self, time: f64, state: &PilotState, sender: &str) {
        let (pose, newest) = (state.pose(), self.path.newest().copied());
        let shown = newest.map(|_| self.sample(time));
        let phase = if state.phase == 0 { newest.map_or(0, |key| key.phase) } else { state.phase };
        let is_handover = self.source.as_deref() != Some(sender);
        if is_handover {
            (self.source, self.timing) = (Some(sender.to_owned()), Timing::default());
            self.path.clear();
        }
        let t = self.timing.place(time, state.t);
        let shown_t = time - self.timing.delay(time);
        if is_handover && shown.is_some() && shown_t < t {
            // Two leaders' paths don't join, so the new one's is drawn back to the moment on screen.
            let pos = pose.pos - pose.vel * (t - shown_t) as f32;
            self.path.push(shown_t, Pose { pos, ..pose }, phase);
        }
        let is_cut = self.path.push(t, pose, phase);
        if let Some(shown) = shown {
            self.correct(time, shown.pose, is_cut && t <= shown_t);
        }
        self.heard_at = time;
        self.read_details(state);
    }

    /// Takes a state that has no pose. The wing flies on as it did.
    pub(super) fn handle_details(&mut self, time: f64, state: &PilotState) {
        if let Some(newest) = self.path.newest().copied().filter(|_| state.phase != 0) {
            self.path.push(newest.t, newest.pose, state.phase);
        }
        self.heard_at = time;
        self.read_details(state);
    }

    fn correct(&mut self, time: f64, shown: Pose, has_teleported: bool) {
        let Some((now, ..)) = self.path.at(time - self.timing.delay(time)) else { return };
        let (pos, rot) = (shown.pos - now.pos, (shown.rot * now.rot.inverse()).normalize());
        let snaps = has_teleported || pos.length() > MAX_CORRECTION_M + 2.0 * now.vel.length();
        let is_visible = pos.length() > UNSEEN || rot.xyz().length() > UNSEEN;
        self.correction = (is_visible && !snaps).then_some(Correction { pos, rot, since: time });
    }

    fn read_details(&mut self, state: &PilotState) {
        let is_small = state.weight() <= MAX_EXTRA_STATE_BYTES;
        if state.is_full() {
            let name = if state.name.is_empty() {
                self.looks.name.clone()
            } else {
                cut(&state.name, MAX_ID_LEN).to_owned()
            };
            let colors = if is_small { state.colors.clone() } else { self.looks.colors.clone() };
            self.set_looks(&name, cut(&state.wing, MAX_ID_LEN), &colors);
            self.extra.clear();
        }
        for (key, value) in state.extra.iter().filter(|(key, _)| is_small && !StateField::is_key(key)) {
            if self.extra.len() < MAX_EXTRA_KEYS || self.extra.contains_key(key) {
                self.extra.insert(key.clone(), value.parse());
            }
        }
    }

    /// This game flies the bot, so it is shown as it is.
    pub(super) fn set_own(&mut self, time: f64, state: &PilotState) {
        (self.source, self.heard_at) = (None, time);
        self.path.clear();
        self.path.push(time, state.pose(), state.phase);
        self.set_looks(&state.name, &state.wing, &state.colors);
    }

    fn set_looks(&mut self, name: &str, wing: &str, colors: &Option<Floats<3>>) {
        if self.looks.name != name || self.looks.wing != wing || self.looks.colors != *colors {
            self.looks = Looks { name: name.to_owned(), wing: wing.to_owned(), colors: colors.clone() };
            self.revision = self.revision.wrapping_add(1);
        }
    }

    /// The receiver's clock has jumped.
    pub(super) fn shift(&mut self, seconds: f64) {
        self.path.shift(seconds);
        self.heard_at += seconds;
        self.correction.iter_mut().for_each(|correction| correction.since += seconds);
        self.timing = Timing::default();
    }
}
