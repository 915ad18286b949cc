//! The tables. Each migration is one format version, runs unchanged on SQLite and PostgreSQL, and is never edited.

use std::time::Duration;

use super::backfill::backfill;
use super::connection::{Connection, FULL_TIMEOUT};
use super::error::{Error, Kind, Result};
use super::statement::{Access, Statement};

const MIGRATION_TIMEOUT: Duration = Duration::from_secs(60);
/// Format 1 is noted in a table that the game's backend may use too, for migrations of its own.
const FORMAT_1_NOTE: &str = "FROM _sqlx_migrations WHERE version = 1 AND description = 'format 1'";
/// Each table that the server writes to, with one of its columns.
const TABLES: [(&str, &str); 14] = [
    ("matches", "epoch"),
    ("journals", "start"),
    ("results", "position"),
    ("feed", "last_position"),
    ("standings", "wins"),
    ("tickets", "used_at"),
    ("deltaplan_players", "last_key"),
    ("deltaplan_names", "name"),
    ("deltaplan_ratings", "rating"),
    ("deltaplan_rating_counts", "players"),
    ("deltaplan_placings", "score"),
    ("deltaplan_sanctions", "position"),
    ("deltaplan_servers", "seen_at"),
    ("deltaplan_zones", "server"),
];

/// Times are Unix milliseconds. A semicolon ends a statement, so no comment may hold one.
const MIGRATIONS: [&str; 3] = [
    "
CREATE TABLE matches (
    match_key BIGINT PRIMARY KEY,
    -- Empty once the zone has gone on to another match.
    zone TEXT NOT NULL,
    -- The run of a server that may lease it out. Only a write in this epoch is taken.
    server BIGINT NOT NULL,
    epoch BIGINT NOT NULL,
    strikes BIGINT NOT NULL,
    -- A Status of match.proto: what the lobby was opened with.
    status BYTEA NOT NULL,
    -- The bytes in its journal.
    length BIGINT NOT NULL,
    touched_at BIGINT NOT NULL,
    -- 0 until it has a result.
    ended_at BIGINT NOT NULL
);
CREATE INDEX matches_by_zone ON matches (zone);
CREATE INDEX matches_by_end ON matches (ended_at);

CREATE TABLE journals (
    match_key BIGINT NOT NULL REFERENCES matches ON DELETE CASCADE,
    start BIGINT NOT NULL,
    records BYTEA NOT NULL,
    PRIMARY KEY (match_key, start)
);

CREATE TABLE results (
    position BIGINT PRIMARY KEY,
    match_id TEXT NOT NULL UNIQUE,
    match_key BIGINT NOT NULL UNIQUE,
    document TEXT NOT NULL
);

-- Its one row is locked from a result's insertion until the commit, so positions appear in order.
CREATE TABLE feed (last_position BIGINT NOT NULL);
INSERT INTO feed VALUES (0);

CREATE TABLE standings (
    rules TEXT NOT NULL,
    version TEXT NOT NULL,
    mode TEXT NOT NULL,
    team_size BIGINT NOT NULL,
    season TEXT NOT NULL,
    player_id TEXT NOT NULL,
    name TEXT NOT NULL,
    played BIGINT NOT NULL,
    wins BIGINT NOT NULL,
    best_score DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (rules, version, mode, team_size, season, player_id)
);

CREATE TABLE tickets (
    -- The SHA-256 of its id.
    id TEXT PRIMARY KEY,
    zone TEXT NOT NULL,
    pilot_id TEXT NOT NULL,
    player_id TEXT NOT NULL,
    used_at BIGINT NOT NULL
);
CREATE INDEX tickets_by_zone ON tickets (zone);
CREATE INDEX tickets_by_use ON tickets (used_at);
",
    "
-- Where the journal's latest self-contained record begins.
ALTER TABLE matches ADD COLUMN snapshot_at BIGINT NOT NULL DEFAULT 0;

-- Each migration from this one on adds its number, so that two servers can't both run it.
CREATE TABLE deltaplan_formats (format BIGINT PRIMARY KEY);
INSERT INTO deltaplan_formats VALUES (2);
",
    "
-- The new tables have a prefix, because the game's backend may have its own players in this database.
INSERT INTO deltaplan_formats VALUES (3);
ALTER TABLE results ADD COLUMN is_void BIGINT NOT NULL DEFAULT 0;
ALTER TABLE feed ADD COLUMN last_sanction BIGINT NOT NULL DEFAULT 0;
-- The results between these two positions have no placings yet.
ALTER TABLE feed ADD COLUMN backfilled BIGINT NOT NULL DEFAULT 0;
ALTER TABLE feed ADD COLUMN backfill_until BIGINT NOT NULL DEFAULT 0;
UPDATE feed SET backfill_until = last_position;
CREATE INDEX deltaplan_standings_by_wins
    ON standings (rules, version, mode, team_size, season, wins DESC, best_score DESC, played, player_id);
CREATE INDEX deltaplan_standings_by_score
    ON standings (rules, version, mode, team_size, season, best_score DESC, played, player_id);

-- Whoever a queue has put into a match.
CREATE TABLE deltaplan_players (
    player_id TEXT PRIMARY KEY,
    -- Their last rated match. They get no other until it has ended or is deleted.
    rated_key BIGINT NOT NULL DEFAULT 0,
    -- Their last match of either kind, when it was made, and how long they had waited. That is -1 if they didn't come.
    last_key BIGINT NOT NULL DEFAULT 0,
    reserved_at BIGINT NOT NULL DEFAULT 0,
    waited_ms BIGINT NOT NULL DEFAULT 0,
    no_shows BIGINT NOT NULL DEFAULT 0,
    penalty_until BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE deltaplan_names (
    -- Names that look alike have one key.
    name_key TEXT PRIMARY KEY,
    player_id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    -- 1 from a search, which a name of 0 from a result doesn't replace.
    source BIGINT NOT NULL
);

CREATE TABLE deltaplan_ratings (
    rules TEXT NOT NULL,
    ladder TEXT NOT NULL,
    mode TEXT NOT NULL,
    season TEXT NOT NULL,
    player_id TEXT NOT NULL,
    mean DOUBLE PRECISION NOT NULL,
    deviation DOUBLE PRECISION NOT NULL,
    rating BIGINT NOT NULL,
    played BIGINT NOT NULL,
    wins BIGINT NOT NULL,
    PRIMARY KEY (rules, ladder, mode, season, player_id)
);
CREATE INDEX deltaplan_ratings_by_rank ON deltaplan_ratings (rules, ladder, mode, season, rating DESC, player_id);

-- How many players have each rating. A rank is a sum over these few rows, however many players there are.
CREATE TABLE deltaplan_rating_counts (
    rules TEXT NOT NULL,
    ladder TEXT NOT NULL,
    mode TEXT NOT NULL,
    season TEXT NOT NULL,
    rating BIGINT NOT NULL,
    players BIGINT NOT NULL,
    PRIMARY KEY (rules, ladder, mode, season, rating)
);

-- Each known player's part in each result: their history, and what voiding the result takes back.
CREATE TABLE deltaplan_placings (
    player_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    -- The standings that it counts for as a JSON list, or empty.
    board TEXT NOT NULL,
    has_won BIGINT NOT NULL,
    score DOUBLE PRECISION NOT NULL,
    mean_change DOUBLE PRECISION NOT NULL,
    deviation_change DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (player_id, position)
);

CREATE TABLE deltaplan_sanctions (
    -- Either 'ban' with a player's id, or 'end' with a match's.
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    position BIGINT NOT NULL UNIQUE,
    reason TEXT NOT NULL,
    ends_at BIGINT NOT NULL,
    PRIMARY KEY (kind, subject)
);

-- The runs of servers that act as one. A server with no row is lost. Times here and in the zones are the database's.
CREATE TABLE deltaplan_servers (
    id BIGINT PRIMARY KEY,
    address TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    -- A Site, and as JSON the rest of what it tells the others.
    site BYTEA NOT NULL,
    report TEXT NOT NULL
);

CREATE TABLE deltaplan_zones (
    code BIGINT PRIMARY KEY,
    server BIGINT NOT NULL,
    -- As in matches.zone, and a zone of the state file's format 2. Both are empty while nobody could come back to it.
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    claimed_at BIGINT NOT NULL,
    -- Since when its server is known to be lost, or 0.
    lost_at BIGINT NOT NULL
);
CREATE INDEX deltaplan_zones_by_name ON deltaplan_zones (name);
CREATE INDEX deltaplan_zones_by_server ON deltaplan_zones (server);
",
];

/// Brings the tables up to date, and makes sure that they can be written.
pub async fn prepare(db: &mut Connection) -> Result<()> {
    let format = format_of(db).await?;
    let Some(migrations) = MIGRATIONS.get(format..) else {
        return Err(Error::new(
            Kind::Unusable,
            format!("it has format {format}, which needs a newer server"),
        ));
    };
    if !migrations.is_empty() {
        let statements =
            migrations.iter().flat_map(|sql| sql.trim().split_terminator(';')).map(Statement::new);
        let note = (format == 1).then(|| Statement::new(format!("DELETE {FORMAT_1_NOTE}")));
        let migrated = db.run(Access::Migrate, statements.chain(note).collect(), MIGRATION_TIMEOUT).await;
        // Another server may have been quicker.
        if let Err(error) = migrated
            && (error.culprit().is_none() || format_of(db).await? != MIGRATIONS.len())
        {
            return Err(error);
        }
    }
    let trials = TABLES.iter().flat_map(|(table, column)| {
        [
            format!("INSERT INTO {table} SELECT * FROM {table} WHERE 1 = 0"),
            format!("UPDATE {table} SET {column} = {column} WHERE 1 = 0"),
            format!("DELETE FROM {table} WHERE 1 = 0"),
        ]
    });
    match db.run(Access::Write, trials.map(Statement::new).collect(), FULL_TIMEOUT).await {
        // That lock stops only the jobs that need the table.
        Err(error) if error.kind == Kind::Locked && error.culprit().is_some() => Ok(()),
        Err(error) => Err(error),
        Ok(_) => backfill(db).await,
    }
}

/// It is 0 for an empty database.
async fn format_of(db: &mut Connection) -> Result<usize> {
    if db.has_table("deltaplan_formats").await? {
        let mut rows = db.read(Statement::new("SELECT MAX(format) FROM deltaplan_formats")).await?;
        Ok(rows[0].take::<i64>(0)? as usize)
    } else if db.has_table("_sqlx_migrations").await? {
        Ok(db.read(Statement::new(format!("SELECT 1 {FORMAT_1_NOTE}"))).await?.len())
    } else {
        Ok(0)
    }
}
