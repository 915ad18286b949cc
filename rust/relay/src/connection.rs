//! One of a relay's connections: its timers, and its two ways out.

use std::net::SocketAddr;

use deltaplan_link::lane::Lane;
use deltaplan_link::outbox::Outbox;
use deltaplan_link::path::PathCommand;
use deltaplan_link::{Bucket, Time, Transmit};
use deltaplan_protocol::Features;
use deltaplan_protocol::fragment::Reassembly;
use deltaplan_protocol::v1::AddonLink;
use deltaplan_zone::play;
use smart_default::SmartDefault;

use super::limits::Limits;
use super::origin::{ConnId, Origin};
use super::report::Stats;
use super::schedule::{Schedule, Turn};

/// Silence that ends a connection whose seat is kept. It is short because little is lost, and
/// because others must hear "away" before their 5 s without states would drop the wing.
pub(super) const KEPT_SEAT_SILENCE_S: f64 = 4.0;
/// Silence that ends the connection of a client that answers from its own thread.
const KEEPALIVE_SILENCE_S: f64 = 7.0;
/// Such a client pings every 2 s when it hears nothing, so a longer pause in its traffic was a stall of the link.
const STALL_S: f64 = 4.5;
/// A connection that ends this soon after a stall was given up during it.
const AFTER_STALL_S: f64 = 1.0;
/// Silence that ends an old client's connection. It answers only between frames.
const PATIENT_SILENCE_S: f64 = 120.0;
/// Well below the 60 s after which proxies close an idle connection.
const MAX_PING_INTERVAL_S: f64 = 15.0;

/// How soon a peer is expected to show signs of life.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Responsiveness {
    #[default]
    BeforeHello,
    BetweenFrames,
    Keepalive,
    KeptSeat,
}

/// When each connection's WebSocket is due, and when its lane is.
#[derive(Default)]
pub(super) struct Schedules {
    pub sockets: Schedule,
    pub lanes: Schedule,
}

#[derive(SmartDefault)]
pub(super) struct Connection {
    #[default(Origin::PlugIn)]
    pub origin: Origin,
    /// Our end of a socket.
    pub local_address: Option<SocketAddr>,
    pub responsiveness: Responsiveness,
    pub opened_at: Time,
    pub heard_at: Time,
    /// When a frame last ended a stall.
    #[default(f64::NEG_INFINITY)]
    pub stalled_until: Time,
    pub pinged_at: Time,
    pub outbox: Outbox,
    pub features: Features,
    pub turn: Turn,
    pub lane: Lane,
    pub lane_turn: Turn,
    /// That of the client's last offer of a lane.
    pub attempt: u32,
    pub offers: Bucket,
    pub packets: Bucket,
    pub fragments: Reassembly,
    pub messages: Bucket,
    pub bytes: Bucket,
}

impl Connection {
    /// The deadlines for `hello`, for any sign of life, and for our next ping.
    pub fn deadlines(&self, limits: &Limits) -> [Option<Time>; 3] {
        if self.origin.ip().is_none() || self.outbox.is_closing() {
            return [None; 3];
        }
        let silence_s = match self.responsiveness {
            Responsiveness::KeptSeat => KEPT_SEAT_SILENCE_S,
            Responsiveness::Keepalive => KEEPALIVE_SILENCE_S,
            Responsiveness::BeforeHello | Responsiveness::BetweenFrames => PATIENT_SILENCE_S,
        };
        [
            (self.responsiveness == Responsiveness::BeforeHello)
                .then_some(self.opened_at + limits.hello_timeout_s),
            Some(self.heard_at + silence_s),
            Some(self.heard_at.max(self.pinged_at) + MAX_PING_INTERVAL_S.min(silence_s / 2.0)),
        ]
    }

    /// A longer pause in the peer's traffic is a stall of its link.
    pub fn stall_s(&self) -> f64 {
        if self.responsiveness == Responsiveness::KeptSeat { play::STALL_S } else { STALL_S }
    }

    /// Call it after anything that may have changed the outbox.
    pub fn plan(&mut self, now: Time, id: ConnId, schedules: &mut Schedules, stats: &mut Stats) {
        self.count_dropped_states(stats);
        schedules.sockets.plan(now, id, &mut self.turn, self.lane.socket_due_at(now, &self.outbox));
        schedules.lanes.plan(now, id, &mut self.lane_turn, self.lane.path_due_at(now, &self.outbox));
    }

    pub fn poll(
        &mut self,
        now: Time,
        id: ConnId,
        writes: &mut Schedules,
        stats: &mut Stats,
    ) -> Option<Transmit> {
        let transmit = self.lane.poll_socket(now, &mut self.outbox, |entry| stats.count_sent(now, entry));
        match &transmit {
            Some(Transmit::Frame(frame)) => stats.bytes_out += frame.size() as u64,
            Some(_) => {}
            None => self.plan(now, id, writes, stats),
        }
        transmit
    }

    pub fn poll_path(&mut self, now: Time, stats: &mut Stats) -> Option<PathCommand> {
        let command = self.lane.poll_path(now, &mut self.outbox, |entry| stats.count_sent(now, entry));
        if let Some(PathCommand::Send { packet, .. }) = &command {
            stats.bytes_out += packet.len() as u64;
        }
        command
    }

    pub fn describe(&self, pilot_id: &str) -> AddonLink {
        let lane = self.lane.figures();
        let round_trip_s = lane.map(|lane| lane.round_trip_s).or(self.outbox.round_trip_s());
        AddonLink {
            id: pilot_id.to_owned(),
            is_udp: lane.is_some(),
            round_trip_us: round_trip_s.map_or(0, |seconds| ((seconds * 1e6) as u32).max(1)),
            loss_ppm: lane.map_or(0, |lane| (lane.loss * 1e6) as u32),
        }
    }

    /// Whether a connection that ends now was lost to a stall of its link. A client that has given up on a stalled
    /// link answers our late frames with a reset, which looks like the end of its game.
    pub fn has_stalled(&self, now: Time) -> bool {
        matches!(self.responsiveness, Responsiveness::Keepalive | Responsiveness::KeptSeat)
            && (now - self.heard_at > self.stall_s() || now - self.stalled_until < AFTER_STALL_S)
    }

    pub fn count_dropped_states(&mut self, stats: &mut Stats) {
        let dropped = self.outbox.take_dropped_states();
        stats.dropped_states += dropped;
        stats.thinned_states += if dropped > 0 && self.outbox.uses_receipts() { dropped } else { 0 };
    }
}
