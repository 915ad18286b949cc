//! Brings the operator's bans and ended matches from the database to the dispatcher, whichever server has taken them.

use std::sync::Arc;
use std::time::Duration;

use deltaplan_dispatch::Sanction;
use deltaplan_link::Time;
use tokio::time::timeout;

use super::service::Service;
use crate::database::sanctions::{self, BAN, Entry, PAGE_SIZE};
use crate::database::unix_ms;

const INTERVAL: Duration = Duration::from_millis(500);

pub async fn follow(service: Arc<Service>) {
    let mut position = 0;
    loop {
        let page = service.database.run(async move |pool| sanctions::after(&pool, position).await).await;
        let entries;
        (entries, position) = page.unwrap_or((Vec::new(), position));
        let has_more = entries.len() == PAGE_SIZE;
        if !entries.is_empty() {
            service.with(|dispatcher, now| {
                dispatcher
                    .handle_sanctions(now, entries.into_iter().map(|entry| sanction_of(now, entry)).collect())
            });
        }
        if !has_more {
            _ = timeout(INTERVAL, service.sanctioned.notified()).await;
        }
    }
}

fn sanction_of(now: Time, Entry { kind, subject, reason, ends_at }: Entry) -> Sanction {
    if kind == BAN {
        Sanction::Ban {
            player_id: subject,
            reason,
            until: now + ends_at.saturating_sub(unix_ms()) as f64 / 1000.0,
        }
    } else {
        Sanction::End { match_id: hex::decode(subject).unwrap_or_default() }
    }
}
