//! The workers' way in, and the routes for results.

use std::sync::Arc;

use deltaplan_protocol::{MAX_WORKER_MESSAGE_BYTES, WORKER_PATH};
use deltaplan_transport::server::routes::{Caller, Reply, Response, Routes, page, shows_secret, text_page};
use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::readers::{Reader, Readers};
use super::service::Service;
use super::{replay, worker_link};
use crate::database::results::{self, Board, Order};
use crate::database::{self, Pool};
use crate::numbers::Whole;

/// The rows of one page.
const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

/// The status and the text.
type Failure = (StatusCode, String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FeedQuery {
    #[serde(default)]
    after: Whole<i64>,
    limit: Option<Whole<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BoardQuery {
    rules: String,
    version: String,
    #[serde(default)]
    mode: String,
    team_size: Whole<i64>,
    season: Option<String>,
    #[serde(default)]
    order: Order,
    #[serde(default)]
    offset: Whole<u32>,
    limit: Option<Whole<u32>>,
}

pub struct MatchRoutes {
    service: Arc<Service>,
    readers: Readers,
}

impl Routes for MatchRoutes {
    fn respond(&self, request: &Request<Incoming>, caller: Caller) -> Option<Reply> {
        let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
        let reader = || self.readers.at(caller.counted_as);
        let reply = match (path, path.strip_prefix("/v1/matches/")) {
            // A browser asks this first if a page sets a header of its own.
            _ if self.is_public(path) && request.method() == Method::OPTIONS => {
                Ok(Reply::Page(Box::pin(async { text_page(StatusCode::NO_CONTENT, "") })))
            }
            (WORKER_PATH | "/v1/results" | "/v1/leaderboard", _) | (_, Some(_))
                if request.method() != Method::GET =>
            {
                Err((StatusCode::METHOD_NOT_ALLOWED, "this path takes only GET".to_owned()))
            }
            (WORKER_PATH, _) => self.check_secret(request).map(|()| self.admit_worker(caller)),
            ("/v1/results", _) if caller.is_admin => self.feed(reader(), query),
            ("/v1/results", _) => self.check_secret(request).and_then(|()| self.feed(reader(), query)),
            ("/v1/leaderboard", _) => self.leaderboard(reader(), query),
            (_, Some(rest)) => self.ended_match(reader(), rest),
            _ => return None,
        };
        Some(reply.unwrap_or_else(|(status, text)| {
            let reason = if status == StatusCode::UNAUTHORIZED { "wrong-secret" } else { "bad-http" };
            Reply::Refusal { status, reason, text }
        }))
    }

    fn is_public(&self, path: &str) -> bool {
        path == "/v1/leaderboard" || path.starts_with("/v1/matches/")
    }

    fn metrics(&self) -> String {
        self.service.metrics()
    }
}

impl MatchRoutes {
    pub fn new(service: Arc<Service>) -> Self {
        Self { service, readers: Readers::default() }
    }

    fn check_secret(&self, request: &Request<Incoming>) -> Result<(), Failure> {
        if shows_secret(request, &self.service.worker_secret) {
            return Ok(());
        }
        Err((StatusCode::UNAUTHORIZED, "wrong-secret: this path needs the server's worker secret".to_owned()))
    }

    fn admit_worker(&self, caller: Caller) -> Reply {
        let service = self.service.clone();
        Reply::Socket(
            MAX_WORKER_MESSAGE_BYTES,
            Box::new(move |socket| Box::pin(worker_link::serve(service, socket, caller.address))),
        )
    }

    fn feed(&self, reader: Reader, query: &str) -> Result<Reply, Failure> {
        let FeedQuery { after: Whole(after), limit } = parse(query)?;
        let limit = checked_limit(limit)?;
        Ok(self.read(reader, async move |pool| {
            Ok(match results::feed(&pool, database::unix_ms(), after, limit).await? {
                Some(page) => json_page(serde_json::to_string(&page).expect("its keys are strings")),
                None => text_page(
                    StatusCode::CONFLICT,
                    "this database has never given that cursor, and results could appear behind it: begin again with no `after`",
                ),
            })
        }))
    }

    fn leaderboard(&self, reader: Reader, query: &str) -> Result<Reply, Failure> {
        let BoardQuery { rules, version, mode, team_size: Whole(team_size), season, order, offset, limit } =
            parse(query)?;
        let season = season.unwrap_or_else(|| self.service.season.clone());
        let board = Board { rules, version, mode, team_size, season };
        let limit = checked_limit(limit)?;
        Ok(self.read(reader, async move |pool| {
            let mut document = json!(board);
            document["standings"] =
                json!(results::standings(&pool, &board, order, offset.0.into(), limit).await?);
            Ok(json_page(document.to_string()))
        }))
    }

    /// A match has a result only once it has ended, so neither route can show what is still hidden.
    fn ended_match(&self, reader: Reader, path: &str) -> Result<Reply, Failure> {
        let (id, wants_replay) = path.strip_suffix("/replay").map_or((path, false), |id| (id, true));
        let (id, service, same_reader) = (id.to_lowercase(), self.service.clone(), reader.clone());
        if id.len() != 32 || hex::decode(&id).is_err() {
            return Err((StatusCode::NOT_FOUND, "a match's id is 32 hex digits".to_owned()));
        }
        Ok(self.read(reader, async move |pool| match results::find(&pool, &id).await? {
            None => Ok(text_page(StatusCode::NOT_FOUND, "no match with this id has ended")),
            Some(ended) if !wants_replay => Ok(json_page(ended.document)),
            Some(ended) if ended.journal_bytes > 0 => Ok(replay::page(service, same_reader, ended)),
            Some(_) => Ok(text_page(StatusCode::GONE, "the match's journal is no longer kept")),
        }))
    }

    fn read<F: Future<Output = database::Result<Response>> + Send + 'static>(
        &self,
        reader: Reader,
        query: impl FnOnce(Arc<Pool>) -> F + Send + 'static,
    ) -> Reply {
        let service = self.service.clone();
        Reply::Page(Box::pin(async move {
            let text = "the database doesn't answer: try again later";
            service
                .read(reader, query)
                .await
                .unwrap_or_else(|_| text_page(StatusCode::SERVICE_UNAVAILABLE, text))
        }))
    }
}

fn parse<T: DeserializeOwned>(query: &str) -> Result<T, Failure> {
    if query.contains("%00") {
        return Err(bad_query("it holds a NUL"));
    }
    let pairs = url::form_urlencoded::parse(query.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(bad_query)
}

fn bad_query(cause: impl std::fmt::Display) -> Failure {
    (StatusCode::BAD_REQUEST, format!("bad query: {cause}"))
}

fn checked_limit(limit: Option<Whole<u32>>) -> Result<i64, Failure> {
    match limit.map_or(DEFAULT_LIMIT, |limit| limit.0) {
        limit @ 1..=MAX_LIMIT => Ok(limit.into()),
        _ => Err(bad_query(format!("limit must be from 1 to {MAX_LIMIT}"))),
    }
}

fn json_page(document: String) -> Response {
    page(StatusCode::OK, "application/json", document)
}
