//! Results: how they are written and read.

use std::time::{Duration, UNIX_EPOCH};

use deltaplan_dispatch::MatchRecord;
use serde::Serialize;
use serde_json::value::RawValue;

use super::error::{Error, Kind, Result};
use super::pool::Pool;
use super::ratings::{self, Change};
use super::statement::{Condition, Row, Statement, Value};
use super::{journals, placings, standings};

/// The database adds the cursor.
#[derive(Serialize)]
struct Document<'a> {
    ended_at: String,
    season: &'a str,
    #[serde(flatten)]
    record: &'a MatchRecord,
}

pub struct Ended {
    pub key: i64,
    /// The result as JSON.
    pub document: String,
    /// It is 0 once the journal has been deleted.
    pub journal_bytes: u64,
}

#[derive(Serialize)]
pub struct Page {
    cursor: i64,
    results: Vec<Box<RawValue>>,
}

/// The statements that follow a journal's last write. They do nothing unless `condition` holds, and nothing twice. Its
/// `values` are the match's key and two more.
pub(super) fn add(
    now: i64,
    season: &str,
    record: &MatchRecord,
    condition: &str,
    values: [i64; 3],
) -> Vec<Statement> {
    let sql =
        format!("{condition} AND NOT EXISTS (SELECT 1 FROM results WHERE match_key = $1 OR match_id = $4)");
    let [key, second, third] = values.map(Value::Int);
    let is_new = Condition { sql, values: [key, second, third, record.match_id.as_str().into()] };
    let ended_at =
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(now as u64)).to_string();
    let text = serde_json::to_string(&Document { ended_at, season, record }).expect("its keys are strings");
    let document = placings::Document::parse(&text).expect("it has just been written");

    // A position is at least the time. A count would fall back with a restored backup, behind the backend's cursor.
    let sql =
        "UPDATE feed SET last_position = CASE WHEN last_position < $5 THEN $5 ELSE last_position + 1 END";
    let mut statements = vec![is_new.statement(format!("{sql} WHERE {}", is_new.sql)).bind(now)];
    let changes = Vec::from_iter(record.players.iter().filter_map(|player| player.skill_change));
    statements.extend(placings::add(&is_new, "(SELECT last_position FROM feed)", &document, &changes));
    for (slot, player) in document.players.iter().enumerate().filter(|_| record.is_ranked) {
        let has_won = document.has_won(player);
        statements.push(standings::add(
            &is_new,
            &document.board,
            [&player.player_id, &player.name],
            player.score.unwrap_or_default(),
            has_won,
        ));
        if let Some((ladder, skill)) = record.ladder.as_ref().zip(changes.get(slot)) {
            let change = Change { skill: *skill, played: 1, wins: has_won.into() };
            statements.extend(ratings::change(&is_new, ladder, &player.player_id, change));
        }
    }
    let sql = format!(
        r#"INSERT INTO results (position, match_id, match_key, document)
           SELECT last_position, $4, $1, '{{"cursor":' || last_position || ',' || $5 FROM feed WHERE {}"#,
        is_new.sql
    );
    statements.push(is_new.statement(sql).bind(&text[1..]));
    statements
}

pub async fn find(pool: &Pool, match_id: &str) -> Result<Option<Ended>> {
    let sql = "SELECT r.match_key, document, COALESCE(length, 0)
               FROM results r LEFT JOIN matches m ON m.match_key = r.match_key WHERE match_id = $1";
    let ended = |mut row: Row| {
        Ok(Ended { key: row.take(0)?, document: row.take(1)?, journal_bytes: row.take::<i64>(2)? as u64 })
    };
    pool.read(Statement::new(sql).bind(match_id)).await?.pop().map(ended).transpose()
}

/// It is empty past the journal's end, and once that has been deleted.
pub async fn piece(pool: &Pool, key: i64, offset: u64, limit: usize) -> Result<Vec<u8>> {
    journals::piece(pool.read(journals::select_piece(key, offset, limit)).await?)
}

/// The next results. `None` if the cursor is ahead of both the feed and the time `now`, so that a result could yet
/// appear behind it.
pub async fn feed(pool: &Pool, now: i64, after: i64, limit: i64) -> Result<Option<Page>> {
    let sql = "SELECT position, document FROM results WHERE position > $1 ORDER BY position LIMIT $2";
    let mut page = Page { cursor: after, results: Vec::new() };
    for mut row in pool.read(Statement::new(sql).bind(after).bind(limit)).await? {
        page.cursor = row.take(0)?;
        page.results
            .push(RawValue::from_string(row.take(1)?).map_err(|cause| Error::new(Kind::Refused, cause))?);
    }
    let reached = Statement::new("SELECT 1 FROM feed WHERE last_position >= $1").bind(after);
    Ok((after < now || !pool.read(reached).await?.is_empty()).then_some(page))
}
