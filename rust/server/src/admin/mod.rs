//! The operator's page and its routes. The page holds no data, and each route needs the admin secret.

use std::sync::Arc;

use deltaplan_link::check_name;
use deltaplan_transport::server::routes::{Caller, Reply, Response, page, text_page};
use hyper::body::Incoming;
use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, StatusCode};
use serde::Deserialize;
use serde_json::json;
use tracing::info;

use crate::database::sanctions::{self, BAN, END, Entry};
use crate::database::{self, placings, results, unix_ms};
use crate::matches::Service;
use crate::options::seconds;
use crate::query::{Failure, bad_query, database_away, json_page, match_id, parse, refusal};

const FILES: [(&str, &str, &str); 3] = [
    ("/admin", "text/html; charset=utf-8", include_str!("page.html")),
    ("/admin/page.css", "text/css; charset=utf-8", include_str!("page.css")),
    ("/admin/page.js", "text/javascript; charset=utf-8", include_str!("page.js")),
];
/// Whatever a player's name holds, the page runs its own script alone, and no other page can frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'";
const LATEST_RESULTS: i64 = 30;
/// The whole refusal must fit the reason of a kick.
const MAX_REASON_LEN: usize = 150;
/// The last moment that a JavaScript date can hold.
const FOREVER_MS: i64 = 8_640_000_000_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BanQuery {
    player_id: String,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    duration: String,
}

pub struct AdminRoutes {
    pub has_secret: bool,
    pub service: Option<Arc<Service>>,
}

impl AdminRoutes {
    pub fn respond(&self, request: &Request<Incoming>, caller: Caller) -> Option<Reply> {
        let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
        let (file, route) =
            (FILES.iter().find(|file| file.0 == path.trim_end_matches('/')), path.strip_prefix("/v1/admin/"));
        let fail = |status, text: &str| Err((status, text.to_owned()));
        let reply = match (file, route) {
            (None, None) => return None,
            _ if !self.has_secret => fail(
                StatusCode::NOT_FOUND,
                "this server has no admin secret, and so no page for its operator",
            ),
            (Some(&(_, content_type, text)), _) => {
                Ok(reply(async move { Ok(page(StatusCode::OK, content_type, text)) }))
            }
            _ if !caller.is_admin => {
                fail(StatusCode::UNAUTHORIZED, "wrong-secret: this path needs the server's admin secret")
            }
            (_, Some("overview")) => Ok(reply(overview(self.service.clone()))),
            _ if request.method() != Method::POST => {
                fail(StatusCode::METHOD_NOT_ALLOWED, "this path takes only POST")
            }
            (_, Some(route)) => match self.service.clone() {
                Some(service) => act(service, route, query),
                None => fail(
                    StatusCode::NOT_FOUND,
                    "this server has no worker secret, and so no players and no matches",
                ),
            },
        };
        Some(reply.unwrap_or_else(refusal))
    }
}

fn reply(response: impl Future<Output = database::Result<Response>> + Send + 'static) -> Reply {
    Reply::Page(Box::pin(async move {
        let mut response = response.await.unwrap_or_else(|_| database_away());
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ];
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }))
}

/// What the database would give is null while it doesn't answer, because the operator needs the rest most then.
async fn overview(service: Option<Arc<Service>>) -> database::Result<Response> {
    let Some(service) = service else { return Ok(json_page("{}".to_owned())) };
    let mut overview = json!(service.look(|dispatcher, now| dispatcher.overview(now)));
    overview["servers"] =
        json!(service.cluster.as_ref().map(|cluster| cluster.servers()).unwrap_or_default());
    let read = service.database.run(async |pool| {
        let ban = |it: Entry| json!({"player_id": it.subject, "reason": it.reason, "ends_at": (it.ends_at < FOREVER_MS).then_some(it.ends_at)});
        let bans = Vec::from_iter(sanctions::bans(&pool, unix_ms()).await?.into_iter().map(ban));
        Ok((placings::latest(&pool, LATEST_RESULTS).await?, bans))
    });
    let (results, bans) =
        if overview["database"]["is_down"] == true { None } else { read.await.ok() }.unzip();
    (overview["results"], overview["bans"]) = (json!(results), json!(bans));
    Ok(json_page(overview.to_string()))
}

fn act(service: Arc<Service>, route: &str, query: &str) -> Result<Reply, Failure> {
    match route.split('/').collect::<Vec<_>>()[..] {
        ["ban"] => Ok(reply(add_sanction(service, ban_in(query, false)?))),
        ["unban"] => Ok(reply(add_sanction(service, ban_in(query, true)?))),
        ["matches", id, "end"] => Ok(reply(end(service, match_id(id)?))),
        ["matches", id, "void"] => Ok(reply(void(service, match_id(id)?))),
        _ => Err((StatusCode::NOT_FOUND, "not found".to_owned())),
    }
}

fn ban_in(query: &str, is_lifted: bool) -> Result<Entry, Failure> {
    let BanQuery { player_id, reason, duration } = parse(query)?;
    let (subject, reason) = (player_id.trim().to_owned(), reason.trim().to_owned());
    check_name("player_id", &subject).map_err(bad_query)?;
    if reason.chars().count() > MAX_REASON_LEN {
        return Err(bad_query(format!("reason may have {MAX_REASON_LEN} characters")));
    }
    let ends_at = match duration.trim() {
        _ if is_lifted => 0,
        "" => FOREVER_MS,
        typed => {
            let duration = seconds(typed).map_err(|cause| bad_query(format!("duration: {cause}")))?;
            unix_ms() + duration.as_millis().min(FOREVER_MS as u128) as i64
        }
    };
    Ok(Entry { kind: BAN.to_owned(), subject, reason, ends_at })
}

async fn add_sanction(service: Arc<Service>, entry: Entry) -> database::Result<Response> {
    let (kind, subject, is_lifted) = (entry.kind.clone(), entry.subject.clone(), entry.ends_at == 0);
    service.database.read(async |pool| sanctions::add(&pool, entry).await).await?;
    info!(kind, subject, is_lifted, "the operator has given an order");
    service.sanctioned.notify_one();
    Ok(text_page(StatusCode::NO_CONTENT, ""))
}

async fn end(service: Arc<Service>, match_id: String) -> database::Result<Response> {
    let is_here = service
        .look(|dispatcher, now| dispatcher.overview(now))
        .matches
        .iter()
        .any(|it| it.match_id == match_id);
    let id = match_id.clone();
    if service.database.read(async move |pool| results::find(&pool, &id).await).await?.is_some() {
        Ok(text_page(StatusCode::CONFLICT, "the match has ended already: its result can be voided"))
    } else if is_here || service.cluster.is_some() {
        add_sanction(
            service,
            Entry { kind: END.to_owned(), subject: match_id, reason: String::new(), ends_at: FOREVER_MS },
        )
        .await
    } else {
        Ok(text_page(StatusCode::NOT_FOUND, "no match with this id is running"))
    }
}

async fn void(service: Arc<Service>, match_id: String) -> database::Result<Response> {
    let id = match_id.clone();
    if !service.database.read(async move |pool| placings::void(&pool, &id).await).await? {
        return Ok(text_page(StatusCode::NOT_FOUND, "no match with this id has ended"));
    }
    info!(match_id, "the operator has voided a result");
    Ok(text_page(StatusCode::NO_CONTENT, ""))
}
