//! What games ask outside a zone. Searches go to the dispatcher, and queries to the database.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use deltaplan_dispatch::{CallerId, Ladder, storage_down, value_of};
use deltaplan_link::Refusal;
use deltaplan_link::player::Call;
use deltaplan_matches::Reason;
use deltaplan_matches::packet::VERSION;
use deltaplan_protocol::matches::{self as wire, HistoryQuery, LadderQuery, Reply, Verdict, call, reply};
use deltaplan_transport::server::Hub;
use prost::Message;
use serde_json::{Value, json};

use super::service::Service;
use crate::database::{placings, ratings};

const MAX_ROWS: u32 = 100;
/// In JSON, which spells it as Base64, a page of this many bytes still fits one message.
const MAX_PAGE_BYTES: usize = 48_000;

pub struct Calls {
    service: Arc<Service>,
    /// The callers whose query is under way. Each has one at a time.
    querying: Mutex<HashSet<CallerId>>,
}

impl Calls {
    pub fn new(service: Arc<Service>) -> Arc<Self> {
        Arc::new(Self { service, querying: Mutex::default() })
    }

    /// There is no call once the caller has hung up.
    pub fn handle(self: &Arc<Self>, hub: &Arc<Hub>, caller: CallerId, call: Option<Box<Call>>) {
        let Some(call) = call else {
            return self.service.with(|dispatcher, _| dispatcher.handle_hang_up(caller));
        };
        match wire::Call::decode(&call.data[..]) {
            Ok(wire::Call { version: VERSION, body: Some(call::Body::Search(search)) }) => {
                self.service.with(|dispatcher, now| dispatcher.handle_search(now, caller, &call, search))
            }
            Ok(wire::Call { version: VERSION, body: Some(query) }) => {
                if self.querying().insert(caller) {
                    let (this, hub) = (self.clone(), hub.clone());
                    tokio::spawn(async move {
                        let page = this.query(&call, query).await;
                        this.querying().remove(&caller);
                        answer(&hub, caller, page);
                    });
                }
            }
            _ => {
                let text = concat!(
                    "the server has deltaplan_net ",
                    env!("CARGO_PKG_VERSION"),
                    ", and this game has another release"
                );
                answer(hub, caller, Err(Refusal::new(Reason::VERSION_MISMATCH, text)));
            }
        }
    }

    async fn query(&self, call: &Call, query: call::Body) -> Result<Vec<u8>, Refusal> {
        let (reader, player) = (self.service.readers.at(call.address), call.player.clone());
        let (page, rows) = match query {
            call::Body::Ladder(LadderQuery { rules, ladder, mode, offset, limit }) => {
                if [&rules, &ladder, &mode].iter().any(|text| text.contains('\0')) {
                    return Err(Refusal::new(Refusal::BAD_VALUE, "a name holds a NUL"));
                }
                // A ladder is public, so a game that is no player here still gets it.
                let player_id = player
                    .map(|player| player.id)
                    .or_else(|it| (it.code == Reason::NO_PLAYER).then(String::new).ok_or(it))?;
                let (ladder, limit) = (
                    Ladder { rules, ladder, mode, season: self.service.season.clone() },
                    checked_limit(limit)?,
                );
                let read = async move |pool: Arc<_>| {
                    Ok(json!(ratings::page(&pool, ladder, &player_id, offset.into(), limit).await?))
                };
                (self.service.read(reader, read).await, "standings")
            }
            call::Body::History(HistoryQuery { before, limit }) => {
                let (player_id, limit, before) =
                    (player?.id, checked_limit(limit)?, if before > 0 { before } else { i64::MAX });
                let read =
                    async move |pool: Arc<_>| placings::history(&pool, &player_id, before, limit).await;
                (self.service.read(reader, read).await, "results")
            }
            call::Body::Search(_) => unreachable!("a search is no query"),
        };
        Ok(encode(page.map_err(|_| storage_down())?, rows))
    }

    fn querying(&self) -> MutexGuard<'_, HashSet<CallerId>> {
        self.querying.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn answer(hub: &Hub, caller: CallerId, page: Result<Vec<u8>, Refusal>) {
    let refusal = |Refusal { code, text }| reply::Body::Refusal(Verdict { reason: code.to_owned(), text });
    let data = Reply { body: Some(page.map_or_else(refusal, reply::Body::Page)) }.encode_to_vec();
    hub.tell(|relay, now| relay.reply(now, caller, data));
}

fn checked_limit(limit: u32) -> Result<i64, Refusal> {
    let error = || Refusal::new(Refusal::BAD_VALUE, format!("the limit must be from 1 to {MAX_ROWS}"));
    (1..=MAX_ROWS).contains(&limit).then_some(limit.into()).ok_or_else(error)
}

/// A page that is too large loses the last of its `rows`.
fn encode(mut page: Value, rows: &str) -> Vec<u8> {
    let mut excess = value_of(&page).size().saturating_sub(MAX_PAGE_BYTES);
    while excess > 0
        && let Some(row) = page[rows].as_array_mut().and_then(Vec::pop)
    {
        excess = excess.saturating_sub(value_of(&row).size());
    }
    value_of(&page).to_bytes()
}
