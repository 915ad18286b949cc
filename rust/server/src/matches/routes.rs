//! The workers' way in, and the routes for results and ladders.

use std::sync::Arc;

use deltaplan_dispatch::Ladder;
use deltaplan_protocol::{MAX_WORKER_MESSAGE_BYTES, WORKER_PATH};
use deltaplan_transport::server::routes::{Caller, Reply, Response, shows_secret, text_page};
use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::readers::Reader;
use super::service::Service;
use super::{replay, worker_link};
use crate::database::standings::{self, Board, Order};
use crate::database::{self, Pool, placings, ratings, results};
use crate::numbers::Whole;
use crate::query::{Failure, checked_limit, database_away, json_page, match_id, parse, refusal};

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LadderQuery {
    rules: String,
    #[serde(default)]
    ladder: String,
    #[serde(default)]
    mode: String,
    season: Option<String>,
    #[serde(default)]
    player_id: String,
    #[serde(default)]
    offset: Whole<u32>,
    limit: Option<Whole<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HistoryQuery {
    player_id: String,
    before: Option<Whole<i64>>,
    limit: Option<Whole<u32>>,
}

pub struct MatchRoutes {
    pub service: Arc<Service>,
}

impl MatchRoutes {
    pub fn respond(&self, request: &Request<Incoming>, caller: Caller) -> Option<Reply> {
        let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
        let reader = || self.service.readers.at(caller.counted_as);
        let check_backend = || if caller.is_admin { Ok(()) } else { self.check_secret(request) };
        let reply = match path {
            _ if !Self::is_public(path) && ![WORKER_PATH, "/v1/results", "/v1/history"].contains(&path) => {
                return None;
            }
            // A browser asks this first if a page sets a header of its own.
            _ if Self::is_public(path) && request.method() == Method::OPTIONS => {
                Ok(Reply::Page(Box::pin(async { text_page(StatusCode::NO_CONTENT, "") })))
            }
            _ if request.method() != Method::GET => {
                Err((StatusCode::METHOD_NOT_ALLOWED, "this path takes only GET".to_owned()))
            }
            WORKER_PATH => self.check_secret(request).map(|()| self.admit_worker(caller)),
            "/v1/results" => check_backend().and_then(|()| self.feed(reader(), query)),
            "/v1/history" => check_backend().and_then(|()| self.history(reader(), query)),
            "/v1/leaderboard" => self.leaderboard(reader(), query),
            "/v1/ladder" => self.ladder(reader(), query),
            _ => self.ended_match(reader(), path.strip_prefix("/v1/matches/")?),
        };
        Some(reply.unwrap_or_else(refusal))
    }

    pub fn is_public(path: &str) -> bool {
        path == "/v1/leaderboard" || path == "/v1/ladder" || path.starts_with("/v1/matches/")
    }

    pub fn metrics(&self) -> String {
        self.service.metrics()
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
                json!(standings::page(&pool, &board, order, offset.0.into(), limit).await?);
            Ok(json_page(document.to_string()))
        }))
    }

    fn ladder(&self, reader: Reader, query: &str) -> Result<Reply, Failure> {
        let LadderQuery { rules, ladder, mode, season, player_id, offset, limit } = parse(query)?;
        let ladder =
            Ladder { rules, ladder, mode, season: season.unwrap_or_else(|| self.service.season.clone()) };
        let limit = checked_limit(limit)?;
        Ok(self.read(reader, async move |pool| {
            Ok(json_page(
                json!(ratings::page(&pool, ladder, &player_id, offset.0.into(), limit).await?).to_string(),
            ))
        }))
    }

    fn history(&self, reader: Reader, query: &str) -> Result<Reply, Failure> {
        let HistoryQuery { player_id, before, limit } = parse(query)?;
        let (before, limit) = (before.map_or(i64::MAX, |before| before.0), checked_limit(limit)?);
        Ok(self.read(reader, async move |pool| {
            Ok(json_page(placings::history(&pool, &player_id, before, limit).await?.to_string()))
        }))
    }

    /// A match has a result only once it has ended, so neither route can show what is still hidden.
    fn ended_match(&self, reader: Reader, path: &str) -> Result<Reply, Failure> {
        let (id, wants_replay) = path.strip_suffix("/replay").map_or((path, false), |id| (id, true));
        let (id, service, same_reader) = (match_id(id)?, self.service.clone(), reader.clone());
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
        Reply::Page(Box::pin(
            async move { service.read(reader, query).await.unwrap_or_else(|_| database_away()) },
        ))
    }
}
