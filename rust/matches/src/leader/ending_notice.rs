//! Which beacons tell hidden pilots how a match has ended. Beacons wait for them at the server, so they learn it even if
//! the leader is gone when they return.

use deltaplan_link::Time;
use deltaplan_protocol::matches::Ending;

/// One beacon isn't enough, because the next may replace it before it has left, and a pilot may be hiding just now.
const DURATION_S: f64 = 2.0;

#[derive(Default)]
pub(crate) struct EndingNotice {
    match_id: Vec<u8>,
    until: Time,
}

impl EndingNotice {
    /// Takes the zone's last ending, and returns whether it is a new one.
    pub fn review(&mut self, now: Time, ending: &Ending) -> bool {
        let is_new = ending.match_id != self.match_id;
        if is_new {
            *self = Self { match_id: ending.match_id.clone(), until: now + DURATION_S };
        }
        is_new
    }

    pub fn is_current(&self, now: Time) -> bool {
        now < self.until
    }
}
