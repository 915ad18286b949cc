//! One run of a server as far as the database goes, and jobs to give it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use deltaplan_dispatch::{Job, MatchRecord, Outcome, Placing, Ticket};
use deltaplan_testkit::postgres::{self, Postgres};
use deltaplan_testkit::{isolated, scratch, skip};
use serde_json::{Value, json};

use crate::database::jobs::Planner;
use crate::database::results;
use crate::database::standings::{self, Board, Order};
use crate::database::statement::{Access, Statement};
use crate::database::writer::Writer;
use crate::database::{Location, Pool};

pub const MINUTE_MS: i64 = 60_000;
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Server {
    pub writer: Writer,
    pub pool: Pool,
    pub now: i64,
}

impl Server {
    pub fn new(location: &str, id: i64) -> Result<Self> {
        let location = Location::parse(location)?;
        let writer = Writer::new(location.clone(), Planner { id, season: "1".to_owned() });
        Ok(Self { writer, pool: Pool::new(location), now: MINUTE_MS })
    }

    pub async fn commit(&mut self, jobs: impl IntoIterator<Item = Job>) -> Result<Vec<Outcome>> {
        let jobs = Vec::from_iter(jobs.into_iter().map(Arc::new));
        tokio::time::timeout(TIMEOUT, self.writer.commit(|| self.now, &jobs))
            .await
            .context("it never commits")
    }

    /// Gives each outcome in a word or two.
    pub async fn run(&mut self, jobs: impl IntoIterator<Item = Job>) -> Result<String> {
        let describe = |outcome| match outcome {
            Outcome::Claimed { epoch, offset: 0, journal, .. } => format!("epoch {epoch} {journal:?}"),
            Outcome::Claimed { epoch, offset, journal, .. } => {
                format!("epoch {epoch} from {offset} {journal:?}")
            }
            Outcome::Piece { data, .. } => format!("{data:?}"),
            Outcome::Found { matches, player_ids } => {
                format!("{:?} {player_ids:?}", Vec::from_iter(matches.iter().map(|it| it.key)))
            }
            other => format!("{other:?}"),
        };
        Ok(Vec::from_iter(self.commit(jobs).await?.into_iter().map(describe)).join(", "))
    }

    pub async fn execute(&self, sql: &'static str) -> Result<()> {
        Ok(self.pool.run(Access::Migrate, Statement::new(sql)).await.map(drop)?)
    }

    /// The cursors of the results that follow `after`.
    pub async fn feed(&self, after: i64) -> Result<Option<Value>> {
        let cursors = |page| {
            json!(page)["results"].as_array().into_iter().flatten().map(|it| it["cursor"].clone()).collect()
        };
        Ok(results::feed(&self.pool, self.now, after, 9).await?.map(cursors))
    }

    pub async fn standings(&self, order: Order) -> Result<Value> {
        let [rules, version, mode, season] = ["nim", "1", "", "1"].map(str::to_owned);
        let board = Board { rules, version, mode, team_size: 2, season };
        let rows = json!(standings::page(&self.pool, &board, order, 0, 9).await?);
        let row =
            |it: &Value| json!(["rank", "player_id", "played", "wins", "best_score"].map(|key| &it[key]));
        Ok(rows.as_array().into_iter().flatten().map(row).collect())
    }
}

pub fn block_on(test: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(test)
}

pub fn on_postgres(test: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    if !Postgres::is_installed() {
        return skip(postgres::MISSING);
    }
    isolated(|| {
        let folder = scratch()?;
        let _postgres = Postgres::create(None, folder.path())?;
        block_on(test())
    })
}

pub fn open(key: i64) -> Job {
    Job::Open { key, zone: format!("zone {key}"), status: Box::default() }
}

pub fn claim(key: i64) -> Job {
    Job::Claim { key, strikes: 0 }
}

/// Each player has an id, a place and a score. With none, it isn't the last write.
pub fn write(key: i64, epoch: u32, offset: u8, players: &[(&str, i64, f64)]) -> Job {
    let placing = |&(id, place, score): &(&str, i64, f64)| {
        let (player_id, name) = (id.to_owned(), "'; --\0".to_owned());
        let (place, score, (rating, rating_change, skill_change)) =
            (Some(place), Some(score), Default::default());
        Placing { player_id, name, presence: "present", place, score, rating, rating_change, skill_change }
    };
    let [match_id, rules, version, mode] = [&key.to_string(), "nim", "1", ""].map(str::to_owned);
    let result = json!({"places": Vec::from_iter(players.iter().map(|it| it.1))});
    let (options, players) = (Value::Null, Vec::from_iter(players.iter().map(placing)));
    let record = MatchRecord {
        match_id,
        rules,
        version,
        mode,
        team_size: 2,
        is_ranked: true,
        unranked_reason: "",
        ladder: None,
        players,
        options,
        result,
    };
    let result = Some(Box::new(record)).filter(|record| !record.players.is_empty());
    Job::Write { key, epoch, offset: offset.into(), records: vec![offset], snapshot_at: 0, result }
}

pub fn redeem(id: &str, zone: &str, pilot_id: &str) -> Job {
    let ticket = Ticket { id: id.to_owned(), player_id: "ann".to_owned(), code: String::new() };
    Job::Redeem { zone: zone.to_owned(), pilot_id: pilot_id.to_owned(), ticket }
}

pub fn append(key: i64, offset: u64, records: Vec<u8>, snapshot_at: u64) -> Job {
    Job::Write { key, epoch: 1, offset, records, snapshot_at, result: None }
}
