//! One connection's handshake and timers.

use std::net::SocketAddr;

use deltaplan_link::time::{OVERSLEPT_S, Time, earliest};
use deltaplan_protocol::{Feature, Features};

use crate::link::{EMBEDDED_SERVER, LinkId};

/// The stall that Deltaplan's own scripts ride out on their relay. A server that closes a zone with its last
/// connection gets this much silence.
pub(super) const LONGEST_STALL_S: f64 = 30.0;
/// Silence that ends a connection to a server whose zones wait for us.
const SILENCE_S: f64 = 6.0;
/// The limit is shorter if the server keeps our seat, because a needless reconnect then costs little.
const RESUMABLE_SILENCE_S: f64 = 4.0;
/// After this much silence we send a WebSocket ping, and repeat it at this interval while the silence lasts.
const KEEPALIVE_S: f64 = 2.0;
/// Pings are this far apart at the start of a clock sync, so that the estimate settles fast.
const QUICK_PING_INTERVAL_S: f64 = 0.125;
const QUICK_PING_PERIOD_S: f64 = 10.0;
/// Later pings only have to follow the drift between the clocks.
const SYNC_PING_INTERVAL_S: f64 = 1.0;

/// What the session needs of a connection. It outlasts any one of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    /// When the session began to need an exact server time.
    pub clock_sync_since: Option<Time>,
    pub is_resumable: bool,
}

/// The timer that has run out.
pub(super) enum Timeout {
    Welcome,
    Silence,
    Ping,
    Keepalive,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Handshake {
    #[default]
    Dialing,
    Greeting {
        offered: Features,
    },
    Welcomed {
        is_embedded: bool,
        lingers: bool,
    },
}

#[derive(Default)]
pub(super) struct Connection {
    pub link: LinkId,
    /// The link is an open WebSocket, and no plug-in transport.
    is_socket: bool,
    /// The server's end of that, if the driver knows it.
    peer: Option<SocketAddr>,
    handshake: Handshake,
    has_been_unreadable: bool,
    welcome_deadline: Time,
    heard_at: Time,
    keepalive_at: Time,
    pinged_at: Time,
}

impl Connection {
    pub fn new(now: Time, link: LinkId, timeout_s: f64) -> Self {
        let welcome_deadline = now + timeout_s;
        Self { link, welcome_deadline, heard_at: now, keepalive_at: now, pinged_at: now, ..Self::default() }
    }

    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer
    }

    pub fn heard_at(&self) -> Time {
        self.heard_at
    }

    pub fn is_open(&self) -> bool {
        self.handshake != Handshake::Dialing
    }

    pub fn is_online(&self) -> bool {
        matches!(self.handshake, Handshake::Welcomed { .. })
    }

    pub fn is_to_embedded_server(&self) -> bool {
        matches!(self.handshake, Handshake::Welcomed { is_embedded: true, .. })
    }

    pub fn handle_open(&mut self, is_socket: bool, peer: Option<SocketAddr>, offered: Features) {
        (self.is_socket, self.peer) = (is_socket, peer);
        self.handshake = Handshake::Greeting { offered };
    }

    /// Returns those of the server's features that we have offered.
    pub fn handle_welcome(&mut self, server_version: &str, features: Features) -> Features {
        let (is_embedded, lingers) = (server_version == EMBEDDED_SERVER, features.has(Feature::Streams));
        let welcomed = Handshake::Welcomed { is_embedded, lingers };
        match std::mem::replace(&mut self.handshake, welcomed) {
            Handshake::Greeting { offered } => features.and(offered),
            _ => Features::default(),
        }
    }

    pub fn handle_alive(&mut self, now: Time) {
        self.heard_at = now;
    }

    /// Returns whether this is the first unreadable frame.
    pub fn handle_unreadable(&mut self) -> bool {
        !std::mem::replace(&mut self.has_been_unreadable, true)
    }

    pub fn handle_ping_sent(&mut self, now: Time) {
        self.pinged_at = now;
    }

    pub fn next_deadline(&self, needs: Needs, ping_interval_s: f64) -> Option<Time> {
        if !self.is_online() {
            return Some(self.welcome_deadline);
        }
        let keepalive = self.is_socket.then(|| self.heard_at.max(self.keepalive_at) + KEEPALIVE_S);
        earliest([Some(self.ping_deadline(needs, ping_interval_s)), self.silence_deadline(needs), keepalive])
    }

    pub fn poll_timeout(&mut self, now: Time, needs: Needs, ping_interval_s: f64) -> Option<Timeout> {
        let deadline = self.next_deadline(needs, ping_interval_s).filter(|deadline| *deadline <= now)?;
        // A server on this machine has slept as long as we have, so its silence means nothing.
        if now - deadline > OVERSLEPT_S && self.peer.is_some_and(|peer| peer.ip().is_loopback()) {
            self.heard_at = now;
        }
        Some(if !self.is_online() {
            Timeout::Welcome
        } else if self.silence_deadline(needs).is_some_and(|deadline| deadline <= now) {
            Timeout::Silence
        } else if self.ping_deadline(needs, ping_interval_s) <= now {
            Timeout::Ping
        } else {
            self.keepalive_at = now;
            Timeout::Keepalive
        })
    }

    /// When the server was last heard, if it has been silent for too long.
    pub fn silent_since(&self, now: Time, needs: Needs) -> Option<Time> {
        self.silence_deadline(needs)
            .filter(|deadline| self.is_online() && *deadline <= now)
            .map(|_| self.heard_at)
    }

    fn ping_deadline(&self, needs: Needs, ping_interval_s: f64) -> Time {
        let sync_interval_s = match needs.clock_sync_since {
            Some(since) if self.pinged_at < since + QUICK_PING_PERIOD_S => QUICK_PING_INTERVAL_S,
            Some(_) => SYNC_PING_INTERVAL_S,
            None => f64::INFINITY,
        };
        self.pinged_at + ping_interval_s.min(sync_interval_s)
    }

    /// A plug-in transport is polled only between frames, so its silence means nothing.
    fn silence_deadline(&self, needs: Needs) -> Option<Time> {
        let silence_s = match self.handshake {
            _ if needs.is_resumable => RESUMABLE_SILENCE_S,
            Handshake::Welcomed { lingers: true, .. } => SILENCE_S,
            _ => LONGEST_STALL_S,
        };
        self.is_socket.then_some(self.heard_at + silence_s)
    }
}
