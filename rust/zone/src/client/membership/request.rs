//! Asking for a zone, and telling the answer from the answers to anything else.
//!
//! A server with [`Feature::RequestIds`] repeats the request's id in its answer. An older server
//! doesn't, but it answers in order. So if something may have been sent before the request, a marker
//! ping goes out just ahead of it, and the answer is the first after that pong.

use deltaplan_protocol::v1::{AddonEntry, CreateZone, JoinZone, Ping, Pong};
use deltaplan_protocol::{Envelope, Feature, Features, Message, RawJson};

use crate::invitation::Invitation;

/// Markers count down from here, far from any clock's time. Old servers' rounding leaves them whole.
const FIRST_MARKER: f64 = -1e6;

/// The zone that a game wants to be in.
#[derive(Clone, Debug, PartialEq)]
pub enum ZoneRequest {
    /// A new zone with these parameters.
    Create(RawJson),
    /// The zone with this code. An empty one means the server's only zone, if that needs no code.
    Join(String),
    /// The zone of this invitation.
    Accept(Invitation),
}

impl ZoneRequest {
    /// `None` for a new zone.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Create(_) => None,
            Self::Join(code) => Some(code),
            Self::Accept(invitation) => Some(invitation.code()),
        }
    }

    pub fn invitation(&self) -> Option<&Invitation> {
        if let Self::Accept(invitation) = self { Some(invitation) } else { None }
    }

    pub fn envelope(self, request_id: u32, addon_entry: Option<AddonEntry>) -> Envelope {
        let envelope = match self {
            Self::Create(parameters) => Envelope::with_parameters(
                Message::CreateZone(CreateZone { zone: None, addon_entry }),
                parameters,
            ),
            Self::Join(code) => Message::JoinZone(JoinZone { code, addon_entry }).into(),
            Self::Accept(it) => {
                Message::JoinZone(JoinZone { code: it.code().to_owned(), addon_entry }).into()
            }
        };
        Envelope { request_id, ..envelope }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Awaited {
    #[default]
    Nothing,
    Marker,
    NextAnswer,
    AnswerWithId(u32),
}

/// The request that is under way on the current link.
#[derive(Default)]
pub(super) struct PendingRequest {
    awaited: Awaited,
    last_id: u32,
    markers: u32,
}

impl PendingRequest {
    /// Returns what to send. `may_be_preceded` says that answers to earlier messages may be on their way.
    pub fn begin(&mut self, request: Envelope, server: Features, may_be_preceded: bool) -> Vec<Envelope> {
        if server.has(Feature::RequestIds) {
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            self.awaited = Awaited::AnswerWithId(self.last_id);
            vec![Envelope { request_id: self.last_id, ..request }]
        } else if may_be_preceded {
            self.awaited = Awaited::Marker;
            self.markers = self.markers.wrapping_add(1);
            vec![Message::Ping(Ping { client_time: self.last_marker() }).into(), request]
        } else {
            self.await_next_answer();
            vec![request]
        }
    }

    /// For a link that has carried nothing else that could be answered.
    pub fn await_next_answer(&mut self) {
        self.awaited = Awaited::NextAnswer;
    }

    /// Returns whether a request was under way.
    pub fn cancel(&mut self) -> bool {
        std::mem::take(&mut self.awaited) != Awaited::Nothing
    }

    /// Returns whether the pong is a marker, which means nothing to anyone else.
    pub fn handle_pong(&mut self, pong: &Pong) -> bool {
        if pong.client_time == self.last_marker() && self.awaited == Awaited::Marker {
            self.await_next_answer();
        }
        (self.last_marker()..FIRST_MARKER).contains(&pong.client_time)
    }

    /// Whether a `zoneJoined` or an `error` with this id is the answer, which ends the request.
    pub fn take_answer(&mut self, request_id: u32) -> bool {
        [Awaited::NextAnswer, Awaited::AnswerWithId(request_id)].contains(&self.awaited) && self.cancel()
    }

    fn last_marker(&self) -> f64 {
        FIRST_MARKER - f64::from(self.markers)
    }
}
