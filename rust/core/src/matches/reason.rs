//! The layer's own reasons for rejecting a command, refusing a call or ending a match. Rules add theirs.

pub struct Reason;

impl Reason {
    pub const AUTHORITY_LOST: &str = "AUTHORITY_LOST";
    pub const BAD_ARGUMENTS: &str = "BAD_ARGUMENTS";
    pub const BAD_RULES: &str = "BAD_RULES";
    pub const BAD_STATE: &str = "BAD_STATE";
    pub const CANCELLED: &str = "CANCELLED";
    pub const IN_ZONE: &str = "IN_ZONE";
    pub const JOURNAL_FULL: &str = "JOURNAL_FULL";
    pub const MATCH_RUNNING: &str = "MATCH_RUNNING";
    pub const NOT_A_PLAYER: &str = "NOT_A_PLAYER";
    pub const NOT_DETERMINISTIC: &str = "NOT_DETERMINISTIC";
    pub const NOT_RUNNING: &str = "NOT_RUNNING";
    pub const NO_ANSWER: &str = "NO_ANSWER";
    pub const NO_REPLAY: &str = "NO_REPLAY";
    pub const NO_WORKER: &str = "NO_WORKER";
    pub const RULES_MISMATCH: &str = "RULES_MISMATCH";
    pub const SCRIPT_ERROR: &str = "SCRIPT_ERROR";
    pub const STALE_REVISION: &str = "STALE_REVISION";
    pub const UNKNOWN_COMMAND: &str = "UNKNOWN_COMMAND";
    pub const UNKNOWN_RULES: &str = "UNKNOWN_RULES";
}
