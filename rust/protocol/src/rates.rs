//! Every rate at which a game, an authority or a relay sends or accepts traffic.

use crate::v1::Welcome;

const KIB: f64 = 1024.0;

/// The size and the refill of a token bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub per_s: f64,
    pub burst: f64,
}

/// What a relay accepts on one connection. It names both numbers in its `welcome`. Streams may use whatever the rest
/// leaves, because the relay slows them down by acknowledging later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConnectionRates {
    pub bytes_per_s: f64,
    pub messages_per_s: f64,
}

/// A relay's defaults, which its operator can change. A leader with 20 bots sends 45 KB in 210 messages.
pub const RELAY: ConnectionRates = ConnectionRates { bytes_per_s: 512.0 * KIB, messages_per_s: 1000.0 };
/// What a game's own server accepts from its own machine and network. It is about what gigabit Ethernet carries.
pub const LAN: ConnectionRates = ConnectionRates { bytes_per_s: 128.0 * KIB * KIB, messages_per_s: 50_000.0 };

/// The weight of events and properties that a game may always send. On a LAN it may send more while everyone keeps up.
pub const EVENTS: Rate = Rate { per_s: 128.0 * KIB, burst: 256.0 * KIB };
/// Joins and lists of zones on one connection.
pub const JOINS: Rate = Rate { per_s: 5.0, burst: 200.0 };
/// How often a hidden pilot counts as present again. Each time costs everyone two snapshots, and an authority a whole view.
pub const RETURNS: Rate = Rate { per_s: 0.5, burst: 10.0 };
/// Signals for UDP paths on one connection. The burst opens a path to everyone in a full zone.
pub const SIGNALS: Rate = Rate { per_s: 4.0, burst: 100.0 };
/// Offers of a UDP lane on one connection. Each costs the server a DTLS handshake.
pub const LANE_OFFERS: Rate = Rate { per_s: 0.2, burst: 4.0 };
/// Direct paths that a game begins with one other pilot.
pub const PATH_OFFERS: Rate = Rate { per_s: 0.2, burst: 6.0 };

/// The weight of commands that a player sends. The burst is also the most that is under way at once.
pub const COMMANDS_SENT: Rate = Rate { per_s: 2600.0, burst: 16_000.0 };
/// The weight that an authority admits from one player. An honest player keeps below it, even when a stalled link
/// delivers everything at once.
pub const COMMANDS_ADMITTED: Rate = Rate { per_s: 6000.0, burst: 64_000.0 };
/// The weight that a server passes on from one player to a worker.
pub const COMMANDS_FORWARDED: Rate = Rate { per_s: 16_000.0, burst: 256_000.0 };
/// The packets of input that an authority reads from one player, who sends one for each tick at most.
pub const INPUTS_ADMITTED: Rate = Rate { per_s: 130.0, burst: 130.0 };
/// The differences between views that an authority sends to one player. Past it, views are merged.
pub const VIEW_PATCHES: Rate = Rate { per_s: 45_000.0, burst: 64_000.0 };
/// All of a match's packets to one player. The burst lets the largest first view go at once.
pub const MATCH_PACKETS: Rate = Rate { per_s: 45_000.0, burst: 1100.0 * KIB };
/// The bytes a second at which a backup fetches the beginning of a journal, so that views and saves hardly wait.
pub const BACKFILL_PER_S: f64 = 16_000.0;

// A command must meet the strictest limit first, because only the player and the authority can say why it was refused.
const _: () =
    assert!(COMMANDS_SENT.is_below(COMMANDS_ADMITTED) && COMMANDS_ADMITTED.is_below(COMMANDS_FORWARDED));
// Events and datagrams at their full rates must leave a quarter of a connection to the rest.
const _: () = assert!(EVENTS.per_s + RELAY.datagrams().per_s <= RELAY.bytes_per_s * 0.75);

impl Rate {
    const fn is_below(self, other: Self) -> bool {
        self.per_s < other.per_s && self.burst < other.burst
    }
}

impl ConnectionRates {
    /// The weight of datagrams. Nothing slows them down on their way, so their sender keeps to this.
    pub const fn datagrams(self) -> Rate {
        Rate { per_s: self.bytes_per_s * 3.0 / 8.0, burst: self.bytes_per_s * 3.0 / 32.0 }
    }

    /// The bytes that are read from a UDP path, headers and repeats included. Further packets are dropped.
    pub const fn packets(self) -> Rate {
        Rate { per_s: self.bytes_per_s * 2.0, burst: self.bytes_per_s * 2.0 }
    }

    /// The messages of a layer that sends in every frame, however fast its game runs.
    pub const fn frame_messages(self) -> Rate {
        Rate { per_s: self.messages_per_s / 2.0, burst: self.messages_per_s / 20.0 }
    }
}

impl From<&Welcome> for ConnectionRates {
    fn from(welcome: &Welcome) -> Self {
        Self {
            bytes_per_s: welcome.addon_bytes_per_s.into(),
            messages_per_s: welcome.addon_messages_per_s.into(),
        }
    }
}

impl Default for ConnectionRates {
    fn default() -> Self {
        RELAY
    }
}
