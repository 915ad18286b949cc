//! What a state machine and its driver say to each other about a path. The driver has ICE, DTLS and the socket, so a
//! browser's own WebRTC or a simulated network can stand in.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use deltaplan_protocol::v1::{AddonDescription, AddonTurn};

/// With the headers of IPv6, TURN, DTLS and SCTP, a packet stays within the 1280 bytes that every link carries.
pub const MAX_PACKET_BYTES: usize = 1120;

/// In a [`Remote`], it stands for the host in the server's URL. A browser looks that name up itself, and doesn't tell the result.
pub const NAMED_HOST: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);

/// Names a path of one client or one relay. It is never used twice.
pub type PathId = u64;

/// Who is at the other end of a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Remote {
    /// The server, at one of these addresses. This end offers, and gathers and shows no candidate.
    Server(Vec<SocketAddr>),
    /// A relay's client. This end answers as ICE lite, and shows no candidate.
    Client,
    /// Another game. Candidates are gathered from this machine's interfaces and from these servers.
    Peer { stun: Vec<SocketAddr>, turn: Option<AddonTurn> },
}

/// What the driver must do, in order. A command for a path that has closed is ignored.
#[derive(Clone, Debug, PartialEq)]
pub enum PathCommand {
    /// Begin a path, and report this end in [`PathEvent::Described`]. That is the answer to `offer`, or else an offer.
    /// The end that offers controls ICE, and is the DTLS client.
    Open { path: PathId, remote: Remote, offer: Option<AddonDescription> },
    /// This end's offer has been answered.
    Answer { path: PathId, answer: AddonDescription },
    /// Send at most [`MAX_PACKET_BYTES`] now, or drop them.
    Send { path: PathId, packet: Vec<u8> },
    /// Forget the path. No event follows. The machine closes each path that is too slow to open or has gone silent.
    Close { path: PathId },
}

/// What the driver reports of a path.
#[derive(Clone, Debug, PartialEq)]
pub enum PathEvent {
    /// It comes once, with every candidate.
    Described(AddonDescription),
    /// The other end has proved its address and its certificate.
    Opened { is_turn: bool },
    /// It may be lost or late, but it comes once and only from the other end.
    Packet(Vec<u8>),
    /// The path has failed, for this reason in English.
    Closed(String),
}
