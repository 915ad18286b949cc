//! What a client gives out: events and figures for the game, and commands for the driver.

use std::net::{IpAddr, SocketAddr};

use deltaplan_link::path::Figures;
use deltaplan_link::roster::{ZoneChange, ZoneView};
use deltaplan_protocol::v1::{AddonChannel, AddonPublicZone, Probe};
use deltaplan_protocol::{Encoding, Envelope, Text};
use url::Url;

use crate::client::notice::Notice;
use crate::link::LinkId;
use crate::stored::StoredZone;

/// A path check ends before TCP would repeat its first packet, so one that passes has lost nothing.
pub const PATH_CHECK_TIMEOUT_S: f64 = 0.9;

/// What a game hears, in order. It may read them long after they happened.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A later attempt has begun.
    Dialing,
    /// The connection is open, and `hello` is out.
    Greeting,
    Connected {
        link: LinkId,
        /// What the game's messages on this link are to be encoded in.
        encoding: Encoding,
        reconnect: bool,
        id: String,
        server_version: String,
    },
    /// Another of the servers behind the address has taken the connection over, and the game is still online.
    Moved {
        link: LinkId,
        encoding: Encoding,
        id: String,
    },
    Disconnected {
        will_reconnect: bool,
    },
    Reconnecting {
        attempt: u32,
    },
    /// The client has given up. `Disconnected` follows.
    Failed {
        code: &'static str,
        text: String,
    },
    /// The server sent an error, whose code has lost its prefix here. Its `Message` follows.
    Refused {
        code: String,
        text: String,
    },
    /// New estimates, just before the `Message` of the pong that gave them.
    Timing {
        round_trip_s: f64,
        server_offset_s: Option<f64>,
    },
    Message(Box<Envelope>),
    /// The server sent something that can't be read. It comes once for each connection.
    Unreadable(String),
    Zone(ZoneChange, Box<ZoneView>),
    Notice(Notice),
    /// A restarted game has its old seat, and this id replaces the one of `Connected`.
    Reseated(String),
    /// The answer to `Client::list_zones`.
    ZoneList(Vec<AddonPublicZone>),
    /// An answer to `Client::call`.
    Reply(Vec<u8>),
}

/// Figures for a debugger.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    pub round_trip_s: Option<f64>,
    pub jitter_s: f64,
    /// What the zone's clock has yet to slew.
    pub clock_error_s: f64,
    /// The longest of any pilot.
    pub interpolation_delay_s: f64,
    /// `None` unless online.
    pub encoding: Option<Encoding>,
    /// The server is reached by the UDP lane.
    pub is_udp: bool,
    /// The share of that lane's recent packets that were lost.
    pub loss: f64,
    /// The pilots who are reached by a direct path.
    pub direct_paths: usize,
    pub traffic: Traffic,
    /// Events that wait for the game.
    pub backlog: usize,
}

/// How this game's traffic reaches another pilot.
#[derive(Clone, Debug, PartialEq)]
pub struct PilotPath {
    pub id: String,
    pub way: Way,
    /// `None` while they aren't known.
    pub figures: Option<Figures>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Relay,
    Direct,
    /// A direct path that passes the operator's TURN server.
    Turn,
}

/// Totals over all of a client's links.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// States that were superseded before the game or the socket took them, or that the simulator lost.
    pub dropped_states: u64,
    /// States that the server has thinned out for this client's link.
    pub thinned_in: u64,
    /// This client's own states that it has thinned out. They count as dropped too.
    pub thinned_out: u64,
}

/// What the driver must do.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Open a WebSocket. Give up as soon as `Client::is_closing` says so.
    Dial { link: LinkId, url: Url },
    /// Send `text` on a WebSocket of its own, and report the answer to `Client::handle_answer`.
    Probe { url: Url, text: Text },
    /// Open a TCP connection and close it again. Call `Client::handle_check_passed` if it opens within
    /// [`PATH_CHECK_TIMEOUT_S`].
    CheckPath { number: u64, address: SocketAddr },
    /// Start a relay that stands by, and report it to `Client::handle_own_server`.
    StandBy,
    /// Stop this game's relay.
    StandDown,
    /// Call `Relay::set_probe_answer` on this game's relay.
    SetProbeAnswer(Probe),
    /// Call `Relay::set_own_places` on this game's relay.
    SetOwnPlaces(Vec<String>),
    /// Call `Relay::handle_rival` on this game's relay.
    Rival { probe: Probe, from: Option<IpAddr> },
    /// Call `Relay::take_over` on this game's relay.
    TakeOver(Box<StoredZone>),
    /// Call `Relay::handle_last_message` on this game's relay.
    LastMessage { stream_secret: String, message: Box<AddonChannel> },
}
