//! Why a relay turns a message down.

use deltaplan_protocol::v1::{self, ErrorCode};
use deltaplan_protocol::{Envelope, Message, cut};
use deltaplan_zone::channel::MAX_REASON_LEN;

use super::limits::{Limit, Limits};

pub(super) struct Refusal {
    pub code: ErrorCode,
    /// The label in logs and metrics.
    pub reason: &'static str,
    pub text: String,
}

impl Refusal {
    pub fn new(code: ErrorCode, text: impl ToString) -> Self {
        let reason = match code {
            ErrorCode::ZoneNotFound => "zone-not-found",
            ErrorCode::VersionMismatch => "version-mismatch",
            ErrorCode::ZoneFull => "zone-full",
            ErrorCode::ZoneLocked => "zone-locked",
            ErrorCode::Kicked => "kicked",
            ErrorCode::NotInvited => "not-invited",
            ErrorCode::PasswordNeeded => "password-needed",
            ErrorCode::WrongPassword => "wrong-password",
            ErrorCode::ServerDraining => "draining",
            ErrorCode::UnsupportedRequest => "unsupported-request",
            _ => "bad-message",
        };
        Self { code, reason, text: text.to_string() }
    }

    pub fn bad_message(text: impl ToString) -> Self {
        Self::new(ErrorCode::BadMessage, text)
    }

    /// The text is the leader's reason, if there is one.
    pub fn kicked(reason: &str) -> Self {
        let text = if reason.is_empty() { "the zone's leader has sent this pilot away" } else { reason };
        Self::new(ErrorCode::Kicked, cut(text, MAX_REASON_LEN))
    }

    pub fn limit(limits: &Limits, limit: Limit) -> Self {
        Self { code: ErrorCode::LimitReached, reason: limit.name(), text: limits.explain(limit) }
    }

    /// The `error` that answers the request with this id.
    pub fn into_envelope(self, request_id: u32) -> Envelope {
        Envelope {
            request_id,
            ..Message::Error(v1::Error { code: self.code.into(), text: self.text }).into()
        }
    }
}
