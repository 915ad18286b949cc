//! A WebRTC connection with one data channel, which neither orders nor repeats its packets.

use deltaplan_protocol::v1::AddonDescription;
use serde_json::json;

use crate::bridge::{Handle, Kind, Operation, text};
use crate::sdp;

pub enum ChannelEvent {
    Described(AddonDescription),
    Opened { is_turn: bool },
    Packet(Vec<u8>),
    Failed(String),
}

/// Who is at the other end. Each place is a URL's host, and a port.
pub enum Peer {
    /// An ICE lite server at one of these places. It is shown no candidate.
    Server(Vec<(String, u16)>),
    Game(Vec<IceServer>),
}

pub struct IceServer {
    pub place: (String, u16),
    /// A TURN server's user name and password. `None` is a STUN server.
    pub login: Option<(String, String)>,
}

/// Dropping it closes it.
pub struct Channel {
    handle: Handle,
    peer: Peer,
}

impl Channel {
    /// Without an `offer` this end makes one. The error says what is wrong with the offer.
    pub fn open(
        peer: Peer,
        offer: Option<&AddonDescription>,
        listener: impl Fn(ChannelEvent) + 'static,
    ) -> Result<Self, String> {
        let offer = offer.map(|offer| sdp::write(offer, sdp::Role::Offer)).transpose()?;
        let (servers, last_type) = match &peer {
            Peer::Server(_) => (&[][..], None),
            Peer::Game(servers) if servers.iter().any(|it| it.login.is_some()) => (&**servers, Some("relay")),
            Peer::Game(servers) => (&**servers, Some("srflx")),
        };
        let servers = servers.iter().map(|IceServer { place: (host, port), login }| match login {
            Some((name, password)) => {
                json!({"urls": format!("turn:{host}:{port}?transport=udp"), "username": name, "credential": password})
            }
            None => json!({"urls": format!("stun:{host}:{port}")}),
        });
        let settings = json!({"iceServers": Vec::from_iter(servers), "offer": offer, "lastType": last_type});
        let handle = Handle::new(move |kind, number, data| {
            listener(match kind {
                Kind::Text => ChannelEvent::Described(sdp::read(&text(&data), last_type.is_some())),
                Kind::Opened => ChannelEvent::Opened { is_turn: number != 0 },
                Kind::Binary => ChannelEvent::Packet(data),
                _ => ChannelEvent::Failed(text(&data)),
            })
        });
        handle.call(Operation::OpenChannel, 0, settings.to_string().as_bytes());
        Ok(Self { handle, peer })
    }

    /// The error says what is wrong with the answer.
    pub fn answer(&self, answer: &AddonDescription) -> Result<(), String> {
        let role = match &self.peer {
            Peer::Server(places) => sdp::Role::ServerAnswer(places),
            Peer::Game(_) => sdp::Role::Answer,
        };
        self.handle.call(Operation::Answer, 0, sdp::write(answer, role)?.as_bytes());
        Ok(())
    }

    /// A packet that can't be sent now is dropped.
    pub fn send(&self, packet: &[u8]) {
        self.handle.call(Operation::SendPacket, 0, packet);
    }
}
