//! The layer's own reasons for rejecting a command, refusing a call or ending a match. Rules add theirs.

use deltaplan_link::Refusal;

pub struct Reason;

impl Reason {
    pub const AUTHORITY_LOST: &str = "AUTHORITY_LOST";
    pub const BANNED: &str = "BANNED";
    pub const BAD_ARGUMENTS: &str = "BAD_ARGUMENTS";
    pub const BAD_RESULT: &str = "BAD_RESULT";
    pub const BAD_RULES: &str = "BAD_RULES";
    pub const BAD_STATE: &str = "BAD_STATE";
    pub const CANCELLED: &str = "CANCELLED";
    pub const CONNECT_FAILED: &str = "CONNECT_FAILED";
    pub const CUT_OFF: &str = "CUT_OFF";
    pub const ENDED_BY_OPERATOR: &str = "ENDED_BY_OPERATOR";
    pub const IN_ZONE: &str = "IN_ZONE";
    pub const JOURNAL_FULL: &str = "JOURNAL_FULL";
    pub const LOBBY_EXPIRED: &str = "LOBBY_EXPIRED";
    pub const MATCH_RUNNING: &str = Refusal::MATCH_RUNNING;
    pub const NOT_A_PLAYER: &str = "NOT_A_PLAYER";
    pub const NOT_DETERMINISTIC: &str = "NOT_DETERMINISTIC";
    pub const NOT_RUNNING: &str = "NOT_RUNNING";
    pub const NO_ANSWER: &str = "NO_ANSWER";
    pub const NO_OPPONENT: &str = "NO_OPPONENT";
    pub const NO_PLAYER: &str = Refusal::NO_PLAYER;
    pub const NO_REPLAY: &str = "NO_REPLAY";
    pub const NO_SHOW: &str = "NO_SHOW";
    pub const NO_WORKER: &str = "NO_WORKER";
    pub const RULES_CRASHED: &str = "RULES_CRASHED";
    pub const RULES_MISMATCH: &str = "RULES_MISMATCH";
    pub const SCRIPT_ERROR: &str = "SCRIPT_ERROR";
    pub const STALE_REVISION: &str = "STALE_REVISION";
    pub const STORAGE_DOWN: &str = "STORAGE_DOWN";
    pub const TICKET_EXPIRED: &str = Refusal::TICKET_EXPIRED;
    pub const TICKET_FOREIGN: &str = "TICKET_FOREIGN";
    pub const TICKET_FORGED: &str = "TICKET_FORGED";
    pub const TICKET_IN_USE: &str = "TICKET_IN_USE";
    pub const TICKET_MALFORMED: &str = "TICKET_MALFORMED";
    pub const TICKET_REUSED: &str = "TICKET_REUSED";
    pub const UNKNOWN_COMMAND: &str = "UNKNOWN_COMMAND";
    pub const UNKNOWN_MODE: &str = "UNKNOWN_MODE";
    pub const UNKNOWN_RULES: &str = "UNKNOWN_RULES";
    pub const VERSION_MISMATCH: &str = "VERSION_MISMATCH";

    /// The code for a server's refusal. A code that only a newer server knows becomes `UNSUPPORTED`.
    pub fn of_server(reason: &str) -> &'static str {
        let known = [
            Self::BANNED,
            Self::CANCELLED,
            Self::MATCH_RUNNING,
            Self::NO_PLAYER,
            Self::UNKNOWN_MODE,
            Refusal::LIMIT_REACHED,
            Self::NOT_RUNNING,
            Self::NO_WORKER,
            Self::STORAGE_DOWN,
            Self::TICKET_EXPIRED,
            Self::TICKET_FOREIGN,
            Self::TICKET_FORGED,
            Self::TICKET_IN_USE,
            Self::TICKET_MALFORMED,
            Self::TICKET_REUSED,
            Refusal::BAD_VALUE,
            Refusal::NOT_LEADER,
            Refusal::TOO_FAST,
        ];
        known.into_iter().find(|code| *code == reason).unwrap_or(Refusal::UNSUPPORTED)
    }
}
