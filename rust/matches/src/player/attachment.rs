//! One attachment of a player to an authority. A packet without its nonce is for an earlier attachment, or comes from a
//! stale authority.

use deltaplan_link::Time;
use deltaplan_protocol::matches::Readiness;
use deltaplan_protocol::matches::packet::Body;

use crate::player::view_reader::ViewReader;

const HELLO_INTERVAL_S: f64 = 1.0;
const READINESS_INTERVAL_S: f64 = 0.25;

#[derive(Default)]
pub(crate) struct Attachment {
    pub nonce: u32,
    pub hello_at: Option<Time>,
    /// A beacon has come that doesn't list the nonce.
    pub is_prompted: bool,
    is_listed: bool,
    /// Whether a status has arrived.
    pub is_welcomed: bool,
    /// The last poll's round, and the last that has been answered.
    pub round: u32,
    receipt: u32,
    pub views: ViewReader,
    readiness: Readiness,
    readiness_at: Option<Time>,
}

impl Attachment {
    pub fn new(nonce: u32) -> Self {
        Self { nonce, ..Self::default() }
    }

    /// Whether the authority has known this nonce.
    pub fn has_attached(&self) -> bool {
        self.is_listed || self.is_welcomed
    }

    pub fn handle_beacon(&mut self, is_listed: bool) {
        self.is_listed = is_listed;
        self.is_prompted = !is_listed;
    }

    /// The server has answered in place of a worker.
    pub fn handle_vacancy(&mut self) {
        self.is_prompted = !self.is_welcomed;
    }

    /// A leader who has just been restarted sends no beacon, so a game that `knows_match` speaks unasked.
    pub fn poll_hello(&mut self, now: Time, knows_match: bool) -> bool {
        let is_wanted = !self.is_welcomed && (self.is_prompted || (knows_match && !self.is_listed));
        let is_due = is_wanted && self.hello_at.is_none_or(|at| now >= at + HELLO_INTERVAL_S);
        if is_due {
            self.hello_at = Some(now);
            self.is_prompted = false;
        }
        is_due
    }

    /// The next receipt for a poll or for views, or a change of readiness, that the authority has yet to get.
    pub fn poll_update(&mut self, now: Time, readiness: Readiness, is_paced: bool) -> Option<Body> {
        let may_tell_readiness =
            !is_paced || self.readiness_at.is_none_or(|at| now >= at + READINESS_INTERVAL_S);
        if self.receipt < self.round {
            self.receipt = self.round;
            Some(Body::Receipt(self.round))
        } else if self.is_welcomed
            && let Some(count) = self.views.poll_receipt()
        {
            Some(Body::ViewsRead(count))
        } else if self.is_welcomed && readiness != self.readiness && may_tell_readiness {
            self.readiness_at = (readiness
                != Readiness { is_loaded: readiness.is_loaded, ..self.readiness.clone() })
            .then_some(now);
            self.readiness = readiness.clone();
            Some(Body::Readiness(readiness))
        } else {
            None
        }
    }
}
