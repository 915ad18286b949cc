//! Why a call is turned down.

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// What a script acts on, such as `TOO_FAST`.
    pub code: &'static str,
    pub text: String,
}

impl Refusal {
    pub const BAD_VALUE: &str = "BAD_VALUE";
    pub const LIMIT_REACHED: &str = "LIMIT_REACHED";
    pub const MATCH_RUNNING: &str = "MATCH_RUNNING";
    pub const NOT_IN_ZONE: &str = "NOT_IN_ZONE";
    pub const NOT_LEADER: &str = "NOT_LEADER";
    pub const NO_PLAYER: &str = "NO_PLAYER";
    pub const TICKET_EXPIRED: &str = "TICKET_EXPIRED";
    pub const TOO_FAST: &str = "TOO_FAST";
    pub const UNKNOWN_PILOT: &str = "UNKNOWN_PILOT";
    pub const UNSUPPORTED: &str = "UNSUPPORTED_REQUEST";

    pub fn new(code: &'static str, text: impl ToString) -> Self {
        Self { code, text: text.to_string() }
    }

    pub fn not_in_zone() -> Self {
        Self::new(Self::NOT_IN_ZONE, "this game is in no zone")
    }

    pub fn not_leader() -> Self {
        Self::new(Self::NOT_LEADER, "only the zone's leader may do this")
    }

    pub fn unknown_pilot(id: &str) -> Self {
        Self::new(Self::UNKNOWN_PILOT, format!("no pilot in the zone has the id {id:?}"))
    }

    pub fn unsupported() -> Self {
        Self::new(Self::UNSUPPORTED, "the server is too old for events, properties and lobby control")
    }
}
