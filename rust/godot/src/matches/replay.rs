//! `NetReplay`: a replay file that a game shows.

use deltaplan_matches::{Library, Playback, ReplayError};
use godot::prelude::*;

use super::display::{dictionary_in, untyped};
use super::history::History;
use super::values::players_of;
use crate::convert::{Mirror, text};
use crate::instances;

/// A whole number of ticks, written as seconds, may come back slightly larger.
const ROUNDING_TICKS: f64 = 1e-6;

/// A match that has ended, for watching. `NetMatch.open_replay` makes it.
///
/// It has no clock: add to `time` in each frame to play it, and set `time` to jump. The members that it shares with
/// `NetMatch` mean the same, so one screen can show both.
#[derive(GodotClass)]
#[class(base=RefCounted, no_init)]
pub struct NetReplay {
    /// Whether the file can be shown. If not, it has no players and an empty view.
    #[var(no_set)]
    ok: bool,
    /// Empty, or `BAD_REPLAY`, `NEWER_REPLAY`, `UNKNOWN_RULES` or `RULES_MISMATCH`.
    #[var(no_set)]
    error: GString,
    /// The cause of `error`.
    #[var(no_set)]
    text: GString,
    /// The name of the match's rules.
    #[var(no_set)]
    rules_name: GString,
    /// What the match was opened with. It is read-only.
    #[var(no_set)]
    options: VarDictionary,
    /// How the match has ended. It is read-only.
    #[var(no_set)]
    result: VarDictionary,
    /// The match's length in seconds.
    #[var(no_set)]
    duration: f64,
    /// The match time that is shown, in seconds. It is kept between 0 and `duration`.
    #[var(set)]
    time: f64,
    /// Whose view is shown. It begins as -1, the spectators'.
    #[var(set)]
    slot: i64,
    /// The players by slot, with their `presence` at `time`.
    #[var(get, no_set)]
    players: PhantomVar<Array<VarDictionary>>,
    /// What `slot` saw at `time`. It is read-only.
    #[var(get, no_set)]
    view: PhantomVar<VarDictionary>,

    playback: Option<Playback>,
    /// The tick that `mirror` shows.
    shown: Option<u64>,
    mirror: Mirror,
    history: History,
}

#[godot_api]
impl NetReplay {
    /// The two views around `time`, for drawing smoothly: a Dictionary of `from`, `to` and a `weight` from 0 to 1.
    #[func]
    fn sample(&self) -> VarDictionary {
        self.history.sample(self.time, 0.0)
    }

    #[func]
    fn set_time(&mut self, time: f64) {
        if !time.is_nan() {
            self.time = time.clamp(0.0, self.duration);
            self.show();
        }
    }

    #[func]
    fn set_slot(&mut self, slot: i64) {
        let slots = self.playback.as_ref().map_or(0, |playback| playback.players().len() as i64);
        if !(-1..slots).contains(&slot) {
            godot_error!("NetReplay.slot: {slot} is neither -1 nor one of the {slots} slots");
        } else if slot != self.slot {
            self.slot = slot;
            self.shown = None;
            self.history.clear();
            self.show();
        }
    }

    #[func]
    fn get_players(&self) -> Array<VarDictionary> {
        players_of(self.playback.as_ref().map_or(&[], Playback::players))
    }

    #[func]
    fn get_view(&self) -> VarDictionary {
        dictionary_in(self.mirror.variant())
    }
}

impl NetReplay {
    pub fn open(library: &Library, file: &[u8]) -> Gd<Self> {
        let opened = Playback::open(library, file);
        let (playback, error) = (opened.as_ref().ok(), opened.as_ref().err());
        let dictionary =
            |value: Option<_>| dictionary_in(&Mirror::read_only(&untyped(&value.unwrap_or_default())));
        let mut replay = Self {
            ok: error.is_none(),
            error: error.map_or("", ReplayError::code).into(),
            text: text(&error.map(ReplayError::to_string).unwrap_or_default()),
            rules_name: text(playback.map_or("", |it| &it.info().name)),
            options: dictionary(playback.map(Playback::options)),
            result: dictionary(playback.map(|it| it.result().clone())),
            duration: playback.map_or(0.0, |it| it.last_tick() as f64 / f64::from(it.info().tick_rate)),
            time: 0.0,
            slot: -1,
            players: PhantomVar::default(),
            view: PhantomVar::default(),
            playback: opened.ok(),
            shown: None,
            mirror: Mirror::default(),
            history: History::default(),
        };
        replay.show();
        let replay = Gd::from_object(replay);
        let id = replay.instance_id();
        instances::track_ref_counted(id, move || Self::release(Gd::from_instance_id(id)));
        replay
    }

    /// The game is quitting. The rules are dropped outside the borrow, because that may run their script.
    fn release(mut this: Gd<Self>) {
        let mut replay = this.bind_mut();
        let playback = replay.playback.take();
        replay.options = VarDictionary::new();
        replay.result = VarDictionary::new();
        replay.mirror = Mirror::default();
        replay.history.clear();
        drop(replay);
        drop(playback);
    }

    /// Shows the first tick that isn't before `time`, so that `sample` has a view on either side.
    fn show(&mut self) {
        let Some(playback) = &mut self.playback else { return };
        let rate = f64::from(playback.info().tick_rate);
        let tick = (self.time * rate - ROUNDING_TICKS).ceil() as u64;
        if self.shown.replace(tick) != Some(tick) {
            playback.seek(tick);
            if let Some(view) = playback.view(self.slot) {
                self.mirror.update(&untyped(&view));
            }
            self.history.add(tick as f64 / rate, dictionary_in(self.mirror.variant()));
        }
    }
}
