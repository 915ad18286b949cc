//! What all routes share: their queries, their failures and their JSON.

use deltaplan_transport::server::routes::{Reply, Response, page, text_page};
use hyper::StatusCode;
use serde::de::DeserializeOwned;

use crate::numbers::Whole;

/// The rows of one page.
const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

/// The status and the text.
pub type Failure = (StatusCode, String);

pub fn parse<T: DeserializeOwned>(query: &str) -> Result<T, Failure> {
    if query.contains("%00") {
        return Err(bad_query("it holds a NUL"));
    }
    let pairs = url::form_urlencoded::parse(query.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(bad_query)
}

pub fn bad_query(cause: impl std::fmt::Display) -> Failure {
    (StatusCode::BAD_REQUEST, format!("bad query: {cause}"))
}

pub fn checked_limit(limit: Option<Whole<u32>>) -> Result<i64, Failure> {
    match limit.map_or(DEFAULT_LIMIT, |limit| limit.0) {
        limit @ 1..=MAX_LIMIT => Ok(limit.into()),
        _ => Err(bad_query(format!("limit must be from 1 to {MAX_LIMIT}"))),
    }
}

pub fn json_page(document: String) -> Response {
    page(StatusCode::OK, "application/json", document)
}

/// A match's id in its one spelling.
pub fn match_id(typed: &str) -> Result<String, Failure> {
    let is_sound = typed.len() == 32 && hex::decode(typed).is_ok();
    is_sound
        .then(|| typed.to_lowercase())
        .ok_or((StatusCode::NOT_FOUND, "a match's id is 32 hex digits".to_owned()))
}

pub fn refusal((status, text): Failure) -> Reply {
    let reason = if status == StatusCode::UNAUTHORIZED { "wrong-secret" } else { "bad-http" };
    Reply::Refusal { status, reason, text }
}

pub fn database_away() -> Response {
    text_page(StatusCode::SERVICE_UNAVAILABLE, "the database doesn't answer: try again later")
}
