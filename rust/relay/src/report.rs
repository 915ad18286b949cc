//! What a relay tells its owner: events, counters and a view of its zones.

use std::collections::BTreeMap;
use std::net::IpAddr;

use deltaplan_link::Time;
use deltaplan_link::backlog::Entry;
use deltaplan_link::player::Call;
use deltaplan_link::roster::MatchNews;
use deltaplan_protocol::v1::{AddonLink, Peer, Probe};
use deltaplan_protocol::{Class, Encoded};

use super::directory::Question;
use super::origin::ConnId;

/// Upper bounds of [`Stats::delay_buckets`], in seconds.
pub const DELAY_BOUNDS_S: [f64; 10] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.5, 2.5];

/// A pilot has got their seat back, has asked for one that is gone, or hasn't come before their seat ended.
pub const RECONNECT_OUTCOMES: [&str; 3] = ["resumed", "refused", "expired"];

#[derive(Clone, Debug, PartialEq)]
pub enum RelayEvent {
    ZoneOpened {
        code: String,
    },
    ZoneClosed {
        code: String,
    },
    /// Something happened to a pilot in a zone.
    Seat {
        code: String,
        peer: Peer,
        change: SeatChange,
        address: Option<IpAddr>,
    },
    /// A request or a connection was turned down. `reason` is one of a fixed set of labels.
    Refused {
        reason: &'static str,
        text: String,
        address: Option<IpAddr>,
    },
    /// The relay has stopped for good after a fault of its own. What it has stored before is still sound.
    Failed {
        cause: String,
    },
    /// `Relay::stored` would now give something else.
    StoredChanged,
    /// Another game has asked about a zone that this relay hosts or stands by for, and has proved that it holds the
    /// key in `probe.proof`.
    Probed {
        probe: Box<Probe>,
        /// `None` on a plug-in transport.
        from: Option<IpAddr>,
    },
    /// Only from a relay that has workers.
    Match {
        code: String,
        news: MatchNews,
    },
    /// The same. Answer with `Relay::reply`. There is no call once a caller's connection has ended.
    Call {
        connection: ConnId,
        call: Option<Box<Call>>,
    },
    /// Only from a relay that is shared. Answer with `Relay::handle_finding`.
    Question {
        connection: ConnId,
        question: Question,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SeatChange {
    Joined,
    Left,
    Away,
    Returned,
}

/// Totals since the relay started.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// Each state counts, here and in `frames_out`, even if it shares a frame.
    pub frames_in: u64,
    pub bytes_in: u64,
    pub frames_out: u64,
    pub bytes_out: u64,
    /// States that a slow reader never got.
    pub dropped_states: u64,
    /// Those of them that were thinned out for a peer that sends receipts.
    pub thinned_states: u64,
    /// By [`RelayEvent::Refused`]'s reason.
    pub refusals: BTreeMap<&'static str, u64>,
    /// By outcome, each of which is one of [`RECONNECT_OUTCOMES`].
    pub reconnects: BTreeMap<&'static str, u64>,
    /// Pilot states by the time from their arrival to their socket, not cumulative. The last
    /// bucket is past every bound.
    pub delay_buckets: [u64; DELAY_BOUNDS_S.len() + 1],
    pub delay_sum_s: f64,
}

impl Stats {
    pub(super) fn count_sent(&mut self, now: Time, entry: &Entry<Encoded>) {
        self.frames_out += 1;
        if let Class::State { .. } = entry.class {
            let delay = now - entry.queued_at;
            self.delay_buckets[DELAY_BOUNDS_S.partition_point(|bound| *bound < delay)] += 1;
            self.delay_sum_s += delay;
        }
    }
}

/// What a relay holds right now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub connections: usize,
    /// Those of them that have agreed on binary frames.
    pub binary_connections: usize,
    /// Those of them whose link has proved too thin for all states.
    pub thin_connections: usize,
    pub zones: usize,
    pub pilots: usize,
}

/// How one pilot is connected.
#[derive(Clone, Debug, PartialEq)]
pub struct PilotLink {
    pub link: AddonLink,
    /// The other pilots who get this one's states on a direct path.
    pub direct_paths: usize,
}

/// Times are Unix seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct ZoneInfo {
    pub code: String,
    pub game_version: String,
    pub created_at: f64,
    pub leader_id: String,
    /// The name of the pilot who hosts, or else of the leader.
    pub host_name: String,
    pub members: Vec<MemberInfo>,
    pub is_invited_only: bool,
    pub needs_password: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MemberInfo {
    pub peer: Peer,
    pub joined_at: f64,
    pub away: bool,
    /// Set if the pilot has logged in.
    pub player_id: Option<String>,
}
