//! The operator's bans and ended matches. Each has a position, from which every server reads on.

use serde::Serialize;

use super::error::Result;
use super::pool::Pool;
use super::statement::{Access, Row, Statement};

pub const BAN: &str = "ban";
pub const END: &str = "end";
pub const PAGE_SIZE: usize = 1000;

#[derive(Serialize)]
pub struct Entry {
    #[serde(skip)]
    pub kind: String,
    /// A player's id, or a match's.
    pub subject: String,
    pub reason: String,
    /// In Unix milliseconds.
    pub ends_at: i64,
}

/// It replaces any earlier one of that kind and subject.
pub async fn add(pool: &Pool, entry: Entry) -> Result<()> {
    let sql = "INSERT INTO deltaplan_sanctions (kind, subject, position, reason, ends_at)
               SELECT $1, $2, last_sanction, $3, $4 FROM feed WHERE 1 = 1
               ON CONFLICT (kind, subject) DO UPDATE SET position = excluded.position, reason = $3, ends_at = $4";
    let write =
        Statement::new(sql).bind(entry.kind).bind(entry.subject).bind(entry.reason).bind(entry.ends_at);
    let count = Statement::new("UPDATE feed SET last_sanction = last_sanction + 1");
    pool.run_all(Access::Write, vec![count, write]).await.map(drop)
}

/// The next page, and the position of its last entry.
pub async fn after(pool: &Pool, mut position: i64) -> Result<(Vec<Entry>, i64)> {
    let mut rows = pool.read(select("position > $1 ORDER BY position").bind(position)).await?;
    if let Some(last) = rows.last_mut() {
        position = last.take(4)?;
    }
    Ok((rows.into_iter().map(entry_in).collect::<Result<_>>()?, position))
}

/// The newest of the bans that are in force.
pub async fn bans(pool: &Pool, now: i64) -> Result<Vec<Entry>> {
    let rows =
        pool.read(select("kind = $1 AND ends_at > $2 ORDER BY position DESC").bind(BAN).bind(now)).await?;
    rows.into_iter().map(entry_in).collect()
}

fn select(rest: &str) -> Statement {
    Statement::new(format!(
        "SELECT kind, subject, reason, ends_at, position FROM deltaplan_sanctions WHERE {rest} LIMIT {PAGE_SIZE}"
    ))
}

fn entry_in(mut row: Row) -> Result<Entry> {
    Ok(Entry { kind: row.take(0)?, subject: row.take(1)?, reason: row.take(2)?, ends_at: row.take(3)? })
}
