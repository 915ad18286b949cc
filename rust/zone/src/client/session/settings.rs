//! What a game chooses about its connection.

use deltaplan_protocol::{NAME_MAX_LEN, cut};
use smart_default::SmartDefault;

/// The bounds of every time in [`Settings`].
const SETTING_RANGE_S: (f64, f64) = (0.01, 86_400.0);
const MAX_RETRIES: usize = 1000;

#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct Settings {
    /// Seconds between pings. Default 2. In a zone, the clock needs them more often.
    #[default(2.0)]
    pub ping_interval_s: f64,
    /// The wait before each further attempt. Default 1, 2 and 4 seconds.
    #[default(vec![1.0, 2.0, 4.0])]
    pub reconnect_delays_s: Vec<f64>,
    /// Seconds for one attempt, from the name lookup to `welcome`. Default 15.
    #[default(15.0)]
    pub connect_timeout_s: f64,
    /// Seconds after which a first connection starts no further attempt. Default 30.
    #[default(30.0)]
    pub first_connect_budget_s: f64,
    /// The weight of a new round trip in the smoothed one, from 0 to 1. Default 0.3.
    #[default(0.3)]
    pub smoothing: f64,
    /// Whether new connections keep to JSON, which can be read in a capture and takes five times the bytes.
    /// Default false.
    pub prefer_json: bool,
    /// Whether traffic may take UDP. Default true.
    #[default(true)]
    pub use_udp: bool,
    /// Whether this game agrees to direct paths, which show its addresses to pilots who agree too. Default false.
    pub direct_paths: bool,
}

impl Settings {
    /// The nearest settings that make sense.
    pub(super) fn clamped(&self) -> Self {
        let seconds = |value: f64| value.max(SETTING_RANGE_S.0).min(SETTING_RANGE_S.1);
        let delays = self.reconnect_delays_s.iter().take(MAX_RETRIES);
        Self {
            ping_interval_s: seconds(self.ping_interval_s),
            reconnect_delays_s: delays.map(|delay| seconds(*delay)).collect(),
            connect_timeout_s: seconds(self.connect_timeout_s),
            first_connect_budget_s: seconds(self.first_connect_budget_s),
            smoothing: if self.smoothing.is_nan() { 1.0 } else { self.smoothing.clamp(0.0, 1.0) },
            ..*self
        }
    }
}

/// What `hello` says.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub name: String,
    pub game_version: String,
}

impl Identity {
    pub fn new(typed_name: &str, game_version: &str) -> Self {
        Self { name: cut(typed_name.trim(), NAME_MAX_LEN).to_owned(), game_version: game_version.to_owned() }
    }
}
