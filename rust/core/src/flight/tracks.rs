//! Every pilot and bot that is shown, and what the game has been told of them.

use super::track::Track;
use crate::view::MAX_BOTS;

/// Silence after which a live pilot is lost.
const LOST_AFTER_S: f64 = 5.0;

#[derive(Clone, Debug, PartialEq)]
pub enum PilotEvent {
    Appeared {
        id: String,
        is_bot: bool,
    },
    /// The phase or the looks have changed, or the pilot is away or back.
    Changed(String),
    Lost(String),
}

/// Every track, in order of appearance. All times are on the receiver's zone clock.
///
/// A game sees a pilot from [`PilotEvent::Appeared`] to [`PilotEvent::Lost`], whatever the network
/// has done since. Events are found by comparing, so a blocked game queues none.
#[derive(Default)]
pub struct Tracks(Vec<Track>);

impl Tracks {
    /// The pilots that the game has been told of. The list changes only with a [`PilotEvent`].
    pub fn shown(&self) -> &[Track] {
        &self.0[..self.0.iter().rposition(|track| track.reported.is_some()).map_or(0, |last| last + 1)]
    }

    pub fn get(&self, id: &str) -> Option<&Track> {
        self.shown().iter().find(|track| track.id == id)
    }

    /// The track to feed, made if need be. `None` if the id is taken or there are too many bots.
    pub(super) fn entry(&mut self, id: &str, is_bot: bool, name: &str) -> Option<&mut Track> {
        let index = match self.0.iter().position(|track| !track.is_gone && track.id == id) {
            Some(index) => index,
            None if id.is_empty() || (is_bot && self.bots().count() >= MAX_BOTS) => return None,
            None => {
                self.0.push(Track::new(id, is_bot, name));
                self.0.len() - 1
            }
        };
        Some(&mut self.0[index]).filter(|track| track.is_bot == is_bot)
    }

    pub(super) fn find(&mut self, id: &str, is_bot: bool) -> Option<&mut Track> {
        self.0.iter_mut().find(|track| !track.is_gone && track.id == id && track.is_bot == is_bot)
    }

    pub(super) fn bots(&self) -> impl Iterator<Item = &Track> {
        self.0.iter().filter(|track| track.is_bot && !track.is_gone)
    }

    /// The silent bots beyond the zone's number: another leader flies the same bots under other ids.
    pub(super) fn surplus_bots(&self, time: f64, bots_count: usize) -> Vec<String> {
        let surplus = if bots_count == 0 { 0 } else { self.bots().count().saturating_sub(bots_count) };
        let silent =
            self.bots().filter(|bot| bot.delay(time).is_some() && time - bot.heard_at > LOST_AFTER_S);
        silent.take(surplus).map(|bot| bot.id.clone()).collect()
    }

    pub(super) fn remove(&mut self, is_gone: impl Fn(&Track) -> bool) {
        self.0.iter_mut().for_each(|track| track.is_gone |= is_gone(track));
        self.0.retain(|track| !track.is_gone || track.reported.is_some());
    }

    pub(super) fn remove_silent(&mut self, time: f64) {
        self.remove(|track| !track.is_bot && !track.is_away && time - track.heard_at > LOST_AFTER_S);
    }

    pub(super) fn set_away(&mut self, time: f64, id: &str, is_away: bool) {
        for track in self.0.iter_mut().filter(|track| track.id == id) {
            (track.is_away, track.heard_at, track.revision) = (is_away, time, track.revision.wrapping_add(1));
        }
    }

    /// The silence until now was the network's, and counts against no pilot.
    pub(super) fn forgive_silence(&mut self, time: f64) {
        self.0.iter_mut().for_each(|track| track.heard_at = time);
    }

    pub(super) fn shift(&mut self, seconds: f64) {
        self.0.iter_mut().for_each(|track| track.shift(seconds));
    }

    /// The longest delay of any remote pilot.
    pub(crate) fn delay(&self, time: f64) -> f64 {
        self.0.iter().filter_map(|track| track.delay(time)).fold(0.0, f64::max)
    }

    pub(super) fn poll_events(&mut self, time: f64) -> Vec<PilotEvent> {
        let gone = self.0.extract_if(.., |track| track.is_gone);
        let mut events: Vec<PilotEvent> = gone.map(|track| PilotEvent::Lost(track.id)).collect();
        events.extend(self.0.iter_mut().filter_map(|track| {
            let current = (track.phase(time), track.revision);
            match track.reported.replace(current) {
                None => Some(PilotEvent::Appeared { id: track.id.clone(), is_bot: track.is_bot }),
                Some(known) => (known != current).then(|| PilotEvent::Changed(track.id.clone())),
            }
        }));
        events
    }
}
