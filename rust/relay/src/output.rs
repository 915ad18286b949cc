//! What the lobby and its zones ask of the relay's connections.

use deltaplan_link::Time;
use deltaplan_protocol::v1::{AddonRedirect, AddonSignal, Peer};
use deltaplan_protocol::{Envelope, Features, Message, Payload, close};

use super::connection::Responsiveness;
use super::directory::Question;
use super::origin::ConnId;
use super::refusal::Refusal;
use super::report::{RelayEvent, SeatChange};

pub(super) enum Output {
    Send {
        to: Vec<ConnId>,
        payload: Box<Payload>,
    },
    /// What is sent to the connection from now on may use these features.
    Agree(ConnId, Features),
    /// The client has offered a UDP lane.
    OpenLane(ConnId, Box<AddonSignal>),
    Refuse {
        id: ConnId,
        request_id: u32,
        refusal: Refusal,
    },
    /// Close the connection with this code.
    Close(ConnId, u16),
    SetResponsiveness(ConnId, Responsiveness),
    /// A timer of a seat, a zone or a join runs out at this moment.
    WakeAt(Time),
    Event(RelayEvent),
    /// This message waits for the owner's answer, and so do the connection's later ones.
    Ask(ConnId, Question, Box<Envelope>),
    /// Count a reconnect with this outcome.
    Reconnect(&'static str),
    /// The same as `RelayEvent::Seat`, whose address only the connection knows.
    Seat {
        code: String,
        peer: Peer,
        change: SeatChange,
        connection: Option<ConnId>,
    },
}

impl Output {
    /// Sends the connection on to another server. `code` is that of a join which the client wouldn't repeat by itself.
    pub fn redirect(id: ConnId, server: &str, code: &str) -> [Self; 2] {
        let redirect = AddonRedirect { server: server.to_owned(), code: code.to_owned() };
        [Self::send([id], Message::AddonRedirect(redirect)), Self::Close(id, close::NORMAL)]
    }

    /// For a message of the relay's own, which is small by construction.
    pub fn send(to: impl IntoIterator<Item = ConnId>, envelope: impl Into<Envelope>) -> Self {
        Self::Send { to: to.into_iter().collect(), payload: Box::new(Payload::from(envelope.into())) }
    }
}
