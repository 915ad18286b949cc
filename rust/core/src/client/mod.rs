//! One game's side: its connection, the zone that it is in, and the pilots there.

mod flying;
mod inbox;
mod links;
mod membership;
mod migration;
mod recovery;
mod request;
mod server_clock;
mod session;
mod simulator;
mod timekeeping;

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use deltaplan_protocol::v1::Probe;
use deltaplan_protocol::{Contract, Frame, Text};
use rand::SeedableRng;
use rand::rngs::StdRng;
use url::Url;

pub use links::{Ending, LinkId};
pub use membership::Wish;
pub(crate) use server_clock::ServerClock;
pub use session::{Identity, Settings};
pub use simulator::LinkQuality;

use crate::pilots::{Sender, Tracks};
use crate::relay::StoredZone;
use crate::zone::{ZoneChange, ZoneClock, ZoneSettings, ZoneView};
use crate::{Time, earliest};
use inbox::Inbox;
use links::Links;
use membership::Zone;
use request::Request;
use session::Session;
use simulator::Simulator;

/// What a game hears, in order. It may read them long after they happened.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A later attempt has begun.
    Dialing,
    /// The connection is open, and `hello` is out.
    Greeting,
    Connected {
        link: LinkId,
        reconnect: bool,
        id: String,
        server_version: String,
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
    Message(Frame),
    /// The server sent something that can't be read. It comes once for each connection.
    Unreadable(String),
    Zone(ZoneChange, Box<ZoneView>),
}

/// What the driver must do.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Open a WebSocket. Give up as soon as [`Client::is_closing`] says so.
    Dial { link: LinkId, url: Url },
    /// Send `text` on a WebSocket of its own, and report the answer to [`Client::handle_answer`].
    Probe { url: Url, text: Text },
    /// Start a relay that stands by, and report it to [`Client::handle_own_server`].
    StandBy,
    /// Stop this game's relay.
    StandDown,
    /// For `Relay::set_standing` on this game's relay.
    Standing(Probe),
    /// For `Relay::handle_rival` on it.
    Rival { probe: Probe, from: IpAddr },
    /// For `Relay::take_over` on it.
    TakeOver(Box<StoredZone>),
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
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// States that were superseded before the game or the socket took them, or that the simulator lost.
    pub dropped_states: u64,
    /// Events that wait for the game.
    pub backlog: usize,
}

/// The client's state machine.
///
/// After any input, drain [`poll_command`](Self::poll_command) and [`poll_ready`](Self::poll_ready),
/// and look at [`next_deadline`](Self::next_deadline) again. For each link call
/// [`handle_open`](Self::handle_open), `handle_*` for what arrives, and last
/// [`handle_closed`](Self::handle_closed). The game calls [`poll_event`](Self::poll_event) when it
/// has time; nothing else waits for it.
pub struct Client {
    contract: Arc<Contract>,
    settings: Settings,
    zone_settings: ZoneSettings,
    rng: StdRng,
    links: Links,
    /// `None` while idle.
    session: Option<Session>,
    server_clock: ServerClock,
    simulator: Simulator,
    /// Where this game's own relay listens, while it hosts or stands by.
    own_server: Option<SocketAddr>,
    /// That relay was started for a takeover, and ends with the zone.
    stands_by: bool,
    wish: Option<Wish>,
    request: Request,
    zone: Option<Zone>,
    zone_clock: ZoneClock,
    tracks: Tracks,
    sender: Sender,
    inbox: Inbox,
    commands: VecDeque<Command>,
    stats: Stats,
}

impl Client {
    pub fn new(contract: Arc<Contract>, seed: [u8; 32]) -> Self {
        Self {
            contract,
            settings: Settings::default(),
            zone_settings: ZoneSettings::default(),
            rng: StdRng::from_seed(seed),
            links: Links::default(),
            session: None,
            server_clock: ServerClock::default(),
            simulator: Simulator::default(),
            own_server: None,
            stands_by: false,
            wish: None,
            request: Request::default(),
            zone: None,
            zone_clock: ZoneClock::new(0.0),
            tracks: Tracks::default(),
            sender: Sender::default(),
            inbox: Inbox::default(),
            commands: VecDeque::new(),
            stats: Stats::default(),
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.release_simulated(now, now);
        self.tend_session(now);
        self.tend_recovery(now);
        self.tend_lead(now);
        self.send_states(now);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest([
            self.simulator.next_deadline(),
            self.session_deadline(),
            self.recovery_deadline(),
            self.lead_deadline(),
            self.states_deadline(),
        ])
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// Whether the game reads `Event::Message`. If not, [`catch_up`](Self::catch_up) drops the states of its zone.
    pub fn set_has_listener(&mut self, has_listener: bool) {
        self.inbox.has_listener = has_listener;
    }

    /// Drops what a game that was blocked no longer needs, and counts what is left to read.
    pub fn catch_up(&mut self, now: Time) -> usize {
        self.inbox.catch_up(now);
        self.stats.dropped_states += self.inbox.take_dropped_states();
        self.inbox.len()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.inbox.pop(&self.contract)
    }

    pub fn stats(&self, now: Time) -> Stats {
        Stats {
            round_trip_s: self.server_clock.round_trip_s,
            jitter_s: self.server_clock.jitter_s,
            clock_error_s: self.zone_clock.error(now),
            interpolation_delay_s: self.tracks.delay(self.zone_clock.time(now)),
            backlog: self.inbox.len(),
            ..self.stats
        }
    }

    fn emit(&mut self, now: Time, event: Event) {
        self.inbox.push_event(now, event);
        self.settle_inbox(now);
    }

    fn emit_message(&mut self, now: Time, frame: Frame, text: Text) {
        let is_tracked = self.zone.is_some() && frame.kind == "pilotState";
        self.inbox.push_message(now, frame, text, is_tracked);
        self.settle_inbox(now);
    }

    fn settle_inbox(&mut self, now: Time) {
        self.stats.dropped_states += self.inbox.take_dropped_states();
        if self.inbox.take_has_folded() {
            self.report_zone(now, ZoneChange::State);
        }
    }
}
