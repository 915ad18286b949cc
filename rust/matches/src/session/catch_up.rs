//! What a game that has been hidden learns from the beacons that have waited for it.
//!
//! Their sender may be hidden or gone by now, and this game the leader. Without them it would go on from an outdated copy.

use deltaplan_link::Time;
use deltaplan_link::roster::ZoneView;
use deltaplan_protocol::matches::{Beacon, Ending};

use crate::failover::replica::Replica;
use crate::player::Player;
use crate::rules::Seed;

/// After a lost connection, what has waited at the server comes later than the roster. It is taken to be read once no
/// beacon has come for this long.
const QUIET_S: f64 = 1.0;
const LONGEST_S: f64 = 10.0;

#[derive(Default)]
pub(crate) struct CatchUp {
    /// After a return: until when beacons are read, and the latest that this may become.
    reading: Option<(Time, Time)>,
    /// Since then, the leader has shown that it runs the match.
    has_authority: bool,
    /// The end of this game's match, and who has announced it.
    ending: Option<(Ending, String)>,
}

impl CatchUp {
    pub fn handle_return(&mut self, now: Time) {
        self.reading = Some((now + QUIET_S, now + LONGEST_S));
        self.has_authority = false;
    }

    pub fn is_reading(&self, now: Time) -> bool {
        self.reading.is_some_and(|(until, _)| now < until)
    }

    /// Whether this game must neither take the match over nor offer its copy for that yet.
    pub fn may_be_outdated(&self, now: Time, player: &Player) -> bool {
        self.is_reading(now) && !self.has_authority && player.is_in_match()
    }

    /// The sender needn't lead, or even be in the zone, so only what the match's seed proves is believed.
    pub fn handle_beacon(
        &mut self,
        now: Time,
        (from_id, is_leader): (&str, bool),
        beacon: Beacon,
        player: &mut Player,
        replica: &mut Replica,
    ) {
        let Some(match_id) = player.last_status().filter(|_| !player.is_welcomed()).map(|it| it.match_id)
        else {
            return;
        };
        if is_leader {
            // A leader that is still taking over lists nobody.
            self.has_authority |= !beacon.nonces.is_empty();
        } else {
            self.reading = self.reading.map(|(_, latest)| (latest.min(now + QUIET_S), latest));
        }
        let seed = replica.copy_of(&match_id).map(|copy| copy.seed);
        if let Some(saved) = beacon.saved.filter(|it| seed.is_some_and(|seed| seed.has_sealed(it))) {
            player.handle_missed_save(saved);
            replica.confirm(saved);
        }
        let is_proved =
            |it: &Ending| it.match_id == match_id && Seed::of_match(&match_id, &it.seed).is_some();
        if let Some(ending) = beacon.ending.filter(is_proved) {
            self.ending = Some((ending, from_id.to_owned()));
        }
    }

    /// Gives the end unless its authority is there, which also has the last view.
    pub fn poll_ending(&mut self, zone: &ZoneView, player: &Player) -> Option<Ending> {
        self.ending.take_if(|_| player.is_welcomed());
        let is_gone = |id: &String| !zone.is_reconnecting && (zone.leader_id != *id || zone.is_away(id));
        self.ending.take_if(|(_, id)| is_gone(id)).map(|(ending, _)| ending)
    }
}
