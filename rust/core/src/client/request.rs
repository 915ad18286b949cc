//! Telling the answer to a request for a zone from the answers to anything else.
//!
//! An `error` names no request, but every server answers in order. So when something may have been
//! sent before the request, a ping goes out just ahead of it, and the answer is the first after that pong.

use deltaplan_protocol::v1::{Ping, Pong};

use crate::Time;

/// Markers count down from here, far from any clock's time. Old servers' rounding leaves them whole.
const FIRST_MARKER: f64 = -1e6;
/// Old servers round the times that they echo.
const ROUNDING_S: f64 = 0.002;

#[derive(Clone, Copy, Default, PartialEq)]
enum Awaited {
    #[default]
    Nothing,
    Marker {
        sent_at: Time,
    },
    Answer,
}

/// The request that is under way on the current link.
#[derive(Default)]
pub(super) struct Request {
    awaited: Awaited,
    markers: u32,
}

impl Request {
    /// The next answer is ours, since the link has carried nothing else.
    pub fn begin(&mut self) {
        self.awaited = Awaited::Answer;
    }

    /// Returns the ping to send ahead of the request.
    pub fn begin_behind_marker(&mut self, now: Time) -> Ping {
        (self.awaited, self.markers) = (Awaited::Marker { sent_at: now }, self.markers.wrapping_add(1));
        Ping { client_time: self.last_marker() }
    }

    /// Returns whether a request was under way.
    pub fn cancel(&mut self) -> bool {
        std::mem::take(&mut self.awaited) != Awaited::Nothing
    }

    /// Returns whether the pong is a marker, which means nothing to anyone else.
    pub fn handle_pong(&mut self, pong: &Pong) -> bool {
        if pong.client_time == self.last_marker() && matches!(self.awaited, Awaited::Marker { .. }) {
            self.awaited = Awaited::Answer;
        }
        (self.last_marker()..FIRST_MARKER).contains(&pong.client_time)
    }

    /// Whether the pong answers a later ping than the marker. Version 0.1.0 drops a slow reader's older pongs.
    pub fn has_lost_marker(&self, pong: &Pong) -> bool {
        matches!(self.awaited, Awaited::Marker { sent_at } if pong.client_time > sent_at + ROUNDING_S)
    }

    /// Whether a `zoneJoined` or an `error` that has just come is the answer.
    pub fn take_answer(&mut self) -> bool {
        self.awaited == Awaited::Answer && self.cancel()
    }

    fn last_marker(&self) -> f64 {
        FIRST_MARKER - f64::from(self.markers)
    }
}
