//! Who is in a zone and who leads it, as every layer sees that.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use deltaplan_protocol::v1::Peer;
use deltaplan_protocol::{Object, PilotState, cut};

/// Bots in one zone. The game flies up to 20.
pub const MAX_BOTS: usize = 32;
/// Code points that are kept of a bot's id, a name in a state, and a wing.
pub const MAX_ID_LEN: usize = 64;

/// Whose state this is: a bot's, or else its sender's.
pub fn pilot_id<'a>(state: &'a PilotState, sender_id: &'a str) -> &'a str {
    state.bot_id().map_or(sender_id, |id| cut(id, MAX_ID_LEN))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub peer: Peer,
    /// The pilot is disconnected or hidden, so nothing waits for them.
    pub away: bool,
    /// The pilot has no connection, and their seat is kept.
    pub is_disconnected: bool,
    /// The pilot's game doesn't run, as in a browser's hidden tab.
    pub is_hidden: bool,
}

impl Member {
    pub fn new(peer: Peer, is_disconnected: bool, is_hidden: bool) -> Self {
        Self { peer, away: is_disconnected || is_hidden, is_disconnected, is_hidden }
    }

    pub fn present(peer: Peer) -> Self {
        Self::new(peer, false, false)
    }
}

/// All that a game reads about its zone. The default is "in no zone".
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ZoneView {
    pub code: String,
    /// The creator's `Zone` message.
    pub parameters: Arc<Object>,
    pub my_id: String,
    /// By join order, this pilot included.
    pub members: Vec<Member>,
    pub leader_id: String,
    pub queue: Vec<String>,
    pub has_clock: bool,
    pub is_reconnecting: bool,
    /// This game is hidden, or the server has yet to confirm its return. So the view may be long out of date by the time
    /// that it is read. This pilot's own entry among the members doesn't show it.
    pub is_hidden: bool,
    pub is_hosting: bool,
    /// This game hosts, has lost touch with every other pilot, and looks for them.
    pub is_isolated: bool,
    /// The server can run matches on workers.
    pub has_workers: bool,
    /// The server runs in a game, so a split network can make two copies of the zone.
    pub is_player_hosted: bool,
    /// The pilot whose game that is, if it is known.
    pub host_id: String,
    /// The last pilots who are known to be in no other copy: they have said that they leave, or their game has ended as the host, while
    /// this game was in touch with them.
    pub departed_ids: Vec<String>,
    pub access: ZoneAccess,
}

/// How others get into a zone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ZoneAccess {
    /// The text that this game can pass on.
    pub invitation: String,
    pub is_invited_only: bool,
    pub needs_password: bool,
}

impl ZoneView {
    pub fn is_inside(&self) -> bool {
        !self.code.is_empty()
    }

    pub fn is_leader(&self) -> bool {
        self.is_inside() && self.leader_id == self.my_id
    }

    pub fn member(&self, id: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.peer.id == id)
    }

    pub fn is_away(&self, id: &str) -> bool {
        self.member(id).is_some_and(|member| member.away)
    }
}

/// What has just changed in a [`ZoneView`].
#[derive(Clone, Debug, PartialEq)]
pub enum ZoneChange {
    Entered,
    /// Also comes when there was no zone to leave.
    Left,
    /// In place of `Left`: the zone can't be entered, or is lost.
    Failed {
        code: String,
        text: String,
    },
    PeerJoined(String),
    PeerLeft(String),
    PeerAway(String),
    PeerReturned(String),
    /// A pilot who stays away has become hidden, visible, connected or disconnected.
    Absence,
    Leader,
    /// The queue or `has_clock` has changed.
    State,
    /// `is_reconnecting` has changed, and with it perhaps `my_id`.
    Connection,
    /// `is_hidden` has changed.
    Visibility,
    /// The zone has moved to this pilot's game.
    Host(String),
    /// `is_isolated` has changed.
    Isolation,
    /// The invitation has changed.
    Invitation,
}

/// What whoever runs a zone's matches must know of it.
#[derive(Clone, Debug, PartialEq)]
pub enum MatchNews {
    /// The zone has opened, or is back from an earlier run.
    Opened {
        key: String,
        is_restored: bool,
    },
    Members {
        members: Vec<Member>,
        /// By pilot: the players who have logged in.
        player_ids: BTreeMap<String, String>,
        /// What the per-address limits count the zone under, unless it is exempt.
        address: Option<IpAddr>,
    },
    /// A pilot has sent this message to the server.
    Message {
        from_id: String,
        is_leader: bool,
        data: Vec<u8>,
    },
    Closed,
}
