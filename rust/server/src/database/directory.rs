//! The servers of a cluster, and which has each zone. It is for PostgreSQL alone, whose clock all of them go by.

use std::collections::BTreeMap;

use deltaplan_dispatch::zone_name;
use deltaplan_relay::StoredZone;

use super::error::Result;
use super::pool::Pool;
use super::statement::{Access, Row, SKIP_LOCKED, Statement, Value};

const NOW: &str = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";
/// A server that hasn't reported for this long is lost.
pub const LOST_AFTER_MS: i64 = 5000;
/// No seat is kept for longer than this.
const ZONE_KEPT_MS: i64 = 11 * 60 * 1000;
/// A zone that was given to a server, and that nobody has asked for in this time, is of no more use.
const UNVISITED_MS: i64 = 60_000;
const HAS_NO_SERVER: &str = "NOT EXISTS (SELECT 1 FROM deltaplan_servers WHERE id = deltaplan_zones.server)";

/// One server's turn to report.
pub struct Heartbeat {
    pub id: i64,
    pub address: String,
    pub site: Vec<u8>,
    pub report: String,
    /// An earlier run at this address is over, because this one has its port.
    pub is_first: bool,
    /// The database has worked for so long that any other server which is alive has reported too.
    pub is_steady: bool,
    pub forgets_lost_zones: bool,
    /// The codes of the zones that have closed there.
    pub closed: Vec<u32>,
}

pub struct ServerRow {
    pub id: i64,
    pub address: String,
    pub silent_ms: i64,
    pub site: Vec<u8>,
    pub report: String,
}

pub struct Roll {
    /// The one that has started first comes first.
    pub servers: Vec<ServerRow>,
    /// The codes of the reporting server's zones, each with whether it has been that server's for long.
    pub own_codes: BTreeMap<u32, bool>,
    /// How many codes are in use, by their number of digits.
    pub code_counts: BTreeMap<u32, usize>,
}

pub enum Sought {
    Code(u32),
    Key(String),
}

pub struct ZoneRow {
    pub code: u32,
    pub server: i64,
    /// Empty if the zone is another server's, or nobody could come back to it.
    pub state: String,
    /// Otherwise it has ended with its server.
    pub is_alive: bool,
}

pub async fn beat(pool: &Pool, beat: Heartbeat) -> Result<Roll> {
    let report = format!(
        "INSERT INTO deltaplan_servers (id, address, started_at, seen_at, site, report) VALUES ($1, $2, {NOW}, {NOW}, $3, $4)
         ON CONFLICT (id) DO UPDATE SET seen_at = {NOW}, site = $3, report = $4"
    );
    let forget = |condition: String| {
        format!(
            "DELETE FROM deltaplan_servers WHERE id IN (SELECT id FROM deltaplan_servers WHERE id <> $1 AND {condition} {SKIP_LOCKED})"
        )
    };
    let some_zones = |condition: String| {
        format!("code IN (SELECT code FROM deltaplan_zones WHERE {condition} {SKIP_LOCKED})")
    };
    let mut writes = Vec::new();
    writes.extend(beat.is_first.then(|| forget("address = $2".to_owned())));
    writes.extend(beat.is_steady.then(|| forget(format!("seen_at < {NOW} - {LOST_AFTER_MS}"))));
    if !beat.closed.is_empty() {
        let codes = Vec::from_iter(beat.closed.iter().map(u32::to_string)).join(", ");
        writes.push(format!("DELETE FROM deltaplan_zones WHERE server = $1 AND code IN ({codes})"));
    }
    if beat.forgets_lost_zones {
        let is_expired = format!("lost_at BETWEEN 1 AND {NOW} - {ZONE_KEPT_MS} AND {HAS_NO_SERVER}");
        writes.extend([
            format!(
                "UPDATE deltaplan_zones SET lost_at = {NOW} WHERE {}",
                some_zones(format!("lost_at = 0 AND {HAS_NO_SERVER}"))
            ),
            "UPDATE deltaplan_zones SET lost_at = 0 WHERE server = $1 AND lost_at > 0".to_owned(),
            format!("DELETE FROM deltaplan_zones WHERE {}", some_zones(is_expired)),
        ]);
    }
    let reads = [
        format!(
            "SELECT id, address, {NOW} - seen_at, site, report FROM deltaplan_servers ORDER BY started_at, id"
        ),
        format!("SELECT code, {NOW} - claimed_at FROM deltaplan_zones WHERE server = $1"),
        "SELECT length(CAST(code AS TEXT)), COUNT(*) FROM deltaplan_zones GROUP BY 1".to_owned(),
    ];
    let own = |sql| Statement::new(sql).bind(beat.id).bind(beat.address.as_str());
    let statements = [own(report).bind(beat.site).bind(beat.report)]
        .into_iter()
        .chain(writes.into_iter().chain(reads).map(own));
    let mut answers = pool.run_all(Access::Write, statements.collect()).await?;
    let [servers, own_codes, counts] =
        answers.split_off(answers.len() - 3).try_into().expect("they are three");
    let server = |mut row: Row| {
        Ok(ServerRow {
            id: row.take(0)?,
            address: row.take(1)?,
            silent_ms: row.take(2)?,
            site: row.take(3)?,
            report: row.take(4)?,
        })
    };
    let own_code = |mut row: Row| Ok((row.take::<i64>(0)? as u32, row.take::<i64>(1)? > UNVISITED_MS));
    let count = |mut row: Row| Ok((row.take::<i64>(0)? as u32, row.take::<i64>(1)? as usize));
    Ok(Roll {
        servers: servers.into_iter().map(server).collect::<Result<_>>()?,
        own_codes: own_codes.into_iter().map(own_code).collect::<Result<_>>()?,
        code_counts: counts.into_iter().map(count).collect::<Result<_>>()?,
    })
}

/// The server's zones are free for the others at once.
pub async fn leave(pool: &Pool, id: i64) -> Result<()> {
    pool.run(Access::Write, Statement::new("DELETE FROM deltaplan_servers WHERE id = $1").bind(id))
        .await
        .map(drop)
}

/// Gives that server the first of the codes that is free, with the zone if there is one already. `None` if it gets none.
pub async fn claim(
    pool: &Pool,
    server: i64,
    codes: &[u32],
    zone: Option<&StoredZone>,
) -> Result<Option<u32>> {
    let sql = format!(
        "INSERT INTO deltaplan_zones (code, server, name, state, claimed_at, lost_at)
         SELECT wanted, $1, $2, $3, {NOW}, 0 FROM unnest(CAST(ARRAY[{}] AS BIGINT[])) AS wanted
         WHERE NOT EXISTS (SELECT 1 FROM deltaplan_zones WHERE code = wanted) LIMIT 1 ON CONFLICT DO NOTHING RETURNING code",
        Vec::from_iter(codes.iter().map(u32::to_string)).join(", ")
    );
    let (name, state) = zone.map(encode).unwrap_or_default();
    let mut rows = pool.run(Access::Write, Statement::new(sql).bind(server).bind(name).bind(state)).await?;
    rows.pop().map(|mut row| Ok(row.take::<i64>(0)? as u32)).transpose()
}

/// Finds a zone, and makes it that server's if its own is lost. Its match then begins a new epoch in the same
/// transaction, so that a server which was only frozen can write no more of it.
pub async fn find(pool: &Pool, server: i64, sought: Sought) -> Result<Option<ZoneRow>> {
    let (is_sought, value) = match sought {
        Sought::Code(code) => ("code = $2", i64::from(code).into()),
        Sought::Key(key) => ("name = $2", Value::Text(zone_name(&key))),
    };
    let adopt = format!(
        "WITH adopted AS (
             UPDATE deltaplan_zones SET server = $1, claimed_at = {NOW}, lost_at = 0
             WHERE {is_sought} AND state <> '' AND {HAS_NO_SERVER} AND EXISTS (SELECT 1 FROM deltaplan_servers WHERE id = $1)
             RETURNING name
         )
         UPDATE matches SET server = 0, epoch = epoch + 1 WHERE zone IN (SELECT name FROM adopted)"
    );
    let select = format!(
        "SELECT code, server, CASE WHEN server = $1 THEN state ELSE '' END, CASE WHEN state = '' AND {HAS_NO_SERVER} THEN 0 ELSE 1 END
         FROM deltaplan_zones WHERE {is_sought}"
    );
    let statements = [adopt, select].map(|sql| Statement::new(sql).bind(server).bind(value.clone()));
    let zone = |mut row: Row| {
        let code = row.take::<i64>(0)? as u32;
        Ok(ZoneRow { code, server: row.take(1)?, state: row.take(2)?, is_alive: row.take::<i64>(3)? == 1 })
    };
    pool.run_all(Access::Write, statements.into()).await?[1].pop().map(zone).transpose()
}

/// Each has a code, and what [`encode`] gives or else two empty texts. A zone that another server has taken isn't written.
pub async fn save(pool: &Pool, server: i64, zones: Vec<(u32, (String, String))>) -> Result<()> {
    let write = |(code, (name, state)): (u32, (String, String))| {
        let sql = "UPDATE deltaplan_zones SET name = $3, state = $4 WHERE code = $1 AND server = $2";
        Statement::new(sql).bind(i64::from(code)).bind(server).bind(name).bind(state)
    };
    pool.run_all(Access::Write, zones.into_iter().map(write).collect()).await.map(drop)
}

/// A zone's name and state.
pub fn encode(zone: &StoredZone) -> (String, String) {
    (zone_name(&zone.snapshot.zone_key), serde_json::to_string(zone).expect("its keys are strings"))
}
