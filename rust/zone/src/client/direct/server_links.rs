//! How each pilot is connected to the server. The server is asked only while somebody wants to know.

use deltaplan_link::Time;
use deltaplan_link::path::Figures;
use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::v1::{AddonLink, AddonLinks};

const INTERVAL_S: f64 = 2.0;
/// The questions go on for this long after the figures were last wanted.
const INTEREST_S: f64 = 5.0;

#[derive(Default)]
pub(super) struct ServerLinks {
    links: Vec<AddonLink>,
    /// `None` while nobody wants the figures.
    wanted_until: Option<Time>,
    asked_at: Option<Time>,
}

impl ServerLinks {
    pub fn want(&mut self, now: Time) {
        self.wanted_until = Some(now + INTEREST_S);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.wanted_until.map(|_| self.asked_at.map_or(f64::MIN, |at| at + INTERVAL_S))
    }

    /// Returns whether to ask now.
    pub fn poll_question(&mut self, now: Time) -> bool {
        self.wanted_until.take_if(|until| *until < now);
        let is_due = self.next_deadline().is_some_and(|at| at <= now);
        if is_due {
            self.asked_at = Some(now);
        }
        is_due
    }

    pub fn handle_answer(&mut self, answer: AddonLinks) {
        self.links = answer.links;
        self.links.truncate(MAX_MEMBERS);
    }

    /// Of the way through the server between two pilots.
    pub fn between(&self, one_id: &str, other_id: &str) -> Option<Figures> {
        let link = |id| self.links.iter().find(|link| link.id == id);
        let both = [link(one_id)?, link(other_id)?];
        let round_trip_s = both.iter().map(|link| f64::from(link.round_trip_us) / 1e6).sum();
        let arriving: f64 = both.iter().map(|link| (1.0 - f64::from(link.loss_ppm) / 1e6).max(0.0)).product();
        Some(Figures { round_trip_s, loss: 1.0 - arriving })
    }
}
