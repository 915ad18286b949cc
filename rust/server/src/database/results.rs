//! Results and standings: how they are written, read and cleared away.

use std::time::{Duration, UNIX_EPOCH};

use deltaplan_core::matches::dispatch::MatchRecord;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Result, query, query_as, query_scalar};

/// A used ticket is remembered for this long. That is past its expiry, and tells a restarted server whose seat is whose.
const TICKET_MEMORY_MS: i64 = 7 * 24 * 3600 * 1000;

#[derive(Serialize)]
struct Document<'a> {
    cursor: i64,
    ended_at: String,
    season: &'a str,
    #[serde(flatten)]
    record: &'a MatchRecord,
}

#[derive(Serialize)]
pub struct Board {
    pub rules: String,
    pub version: String,
    pub mode: String,
    pub team_size: i64,
    pub season: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Wins,
    Score,
}

#[derive(Serialize)]
pub struct Standing {
    /// Equals share one.
    rank: i64,
    player_id: String,
    name: String,
    played: i64,
    wins: i64,
    best_score: f64,
}

/// Call it in the transaction that writes the journal's last record.
pub(super) async fn add(
    db: &mut AnyConnection,
    now: i64,
    key: i64,
    season: &str,
    record: &MatchRecord,
) -> Result<()> {
    let sql = "UPDATE feed SET last_position = last_position + 1 RETURNING last_position";
    let cursor: i64 = query_scalar(sql).fetch_one(&mut *db).await?;
    let ended_at =
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(now as u64)).to_string();
    let document =
        serde_json::to_string(&Document { cursor, ended_at, season, record }).expect("its keys are strings");
    let sql = "INSERT INTO results (position, match_id, match_key, document) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    let insertion = query(sql).bind(cursor).bind(&record.match_id).bind(key).bind(document);
    let is_new = insertion.execute(&mut *db).await?.rows_affected() == 1;
    for player in record.players.iter().filter(|_| is_new && record.is_ranked) {
        let sql = "INSERT INTO standings (rules, version, mode, team_size, season, player_id, name, played, wins, best_score)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, 1, $8, $9)
                   ON CONFLICT (rules, version, mode, team_size, season, player_id) DO UPDATE
                   SET name = $7, played = standings.played + 1, wins = standings.wins + $8,
                       best_score = CASE WHEN $9 > standings.best_score THEN $9 ELSE standings.best_score END";
        let board = query(sql)
            .bind(&record.rules)
            .bind(&record.version)
            .bind(&record.mode)
            .bind(record.team_size)
            .bind(season);
        // PostgreSQL's text can't hold a NUL, and a pilot's name can.
        let row = board.bind(&player.player_id).bind(player.name.replace('\0', "\u{fffd}"));
        row.bind(i64::from(record.has_won(player)))
            .bind(player.score.unwrap_or_default())
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}

/// It is empty if there is none.
pub async fn journal(db: &mut AnyConnection, key: i64) -> Result<Vec<u8>> {
    let sql = "SELECT records FROM journals WHERE match_key = $1 ORDER BY start";
    Ok(query_scalar::<_, Vec<u8>>(sql).bind(key).fetch_all(db).await?.concat())
}

/// The match's key, and its result as JSON.
pub async fn find(db: &mut AnyConnection, match_id: &str) -> Result<Option<(i64, String)>> {
    query_as("SELECT match_key, document FROM results WHERE match_id = $1")
        .bind(match_id)
        .fetch_optional(db)
        .await
}

/// The next results as JSON, each with its cursor.
pub async fn feed(db: &mut AnyConnection, after: i64, limit: i64) -> Result<Vec<(i64, String)>> {
    let sql = "SELECT position, document FROM results WHERE position > $1 ORDER BY position LIMIT $2";
    query_as(sql).bind(after).bind(limit).fetch_all(db).await
}

pub async fn standings(
    db: &mut AnyConnection,
    board: &Board,
    order: Order,
    offset: i64,
    limit: i64,
) -> Result<Vec<Standing>> {
    let sql = "SELECT RANK() OVER (ORDER BY wins * $6 DESC, best_score DESC) AS place, player_id, name, played, wins, best_score
               FROM standings WHERE rules = $1 AND version = $2 AND mode = $3 AND team_size = $4 AND season = $5
               ORDER BY place, played, player_id LIMIT $7 OFFSET $8";
    let rows = query_as(sql)
        .bind(&board.rules)
        .bind(&board.version)
        .bind(&board.mode)
        .bind(board.team_size)
        .bind(&board.season);
    let rows =
        rows.bind(i64::from(matches!(order, Order::Wins))).bind(limit).bind(offset).fetch_all(db).await?;
    let standing = |(rank, player_id, name, played, wins, best_score)| Standing {
        rank,
        player_id,
        name,
        played,
        wins,
        best_score,
    };
    Ok(rows.into_iter().map(standing).collect())
}

/// Deletes old journals and tickets, a few in each transaction so that no write waits for long. Results stay.
pub(super) async fn purge(db: &mut AnyConnection, now: i64, kept_ms: i64) -> Result<()> {
    let journals = "DELETE FROM matches WHERE match_key IN
                        (SELECT match_key FROM matches WHERE ended_at > 0 AND ended_at < $1 LIMIT 1)";
    let tickets = "DELETE FROM tickets WHERE id IN (SELECT id FROM tickets WHERE used_at < $1 LIMIT 500)";
    for (sql, before) in [(journals, now.saturating_sub(kept_ms)), (tickets, now - TICKET_MEMORY_MS)] {
        while query(sql).bind(before).execute(&mut *db).await?.rows_affected() > 0 {
            // SQLite's other writer only polls for the lock, and would never find it free.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
    Ok(())
}
