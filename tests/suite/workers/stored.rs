//! Databases that earlier servers have written. Each sample has a ranked match that has ended and one that runs, with
//! the state file of its zone and what the routes said then.

use std::fs;

use anyhow::{Result, ensure};
use deltaplan_testkit::root;
use serde_json::{Value, json};

use super::audit::replay_all;
use super::site::{ADMIN_SECRET, Site};
use super::storage::Kind;
use super::table::play;
use super::with_storage;

/// The game's backend keeps its own migrations in the table that format 1 has shared with it.
const OTHER_MIGRATION: &str =
    "INSERT INTO _sqlx_migrations SELECT 20240101, 'users', installed_on, success, checksum, 1
                               FROM _sqlx_migrations";

/// A sample before format 3 has the first two.
const ROUTES: [&str; 3] =
    ["/v1/results", "/v1/leaderboard?rules=vault&version=1&team_size=2", "/v1/ladder?rules=vault&mode=duel"];

/// Older formats have no histories, so the migration must make them.
fn check_history_and_void(site: &Site, result: &Value) -> Result<()> {
    let (id, player) = (&result["match_id"], &result["players"][0]);
    let history =
        site.json(&format!("/v1/history?player_id={}", player["player_id"].as_str().unwrap_or_default()))?;
    assert_eq!([&history["results"][0]["match_id"], &history["results"][0]["place"]], [id, &player["place"]]);
    let void = format!("/v1/admin/matches/{}/void", id.as_str().unwrap_or_default());
    assert_eq!(site.request("POST", &void, ADMIN_SECRET)?.0, 204);
    assert_eq!(
        [site.json(ROUTES[1])?["standings"].take(), site.json(ROUTES[2])?["standings"].take()],
        [json!([]), json!([])]
    );
    Ok(())
}

fn opens_whole(kind: Kind, name: &str, format: u32) -> Result<()> {
    let sample = |file: &str| root().join(format!("tests/suite/workers/format-{format}/{file}"));
    with_storage(kind, |stage, storage| {
        match kind {
            Kind::Sqlite => drop(fs::copy(sample("sqlite.db"), storage.file())?),
            Kind::Postgres => storage.execute(&fs::read_to_string(sample("postgres.sql"))?)?,
        }
        if format == 1 {
            storage.execute(OTHER_MIGRATION)?;
        }
        let mut site = Site::new(stage, 8080, storage.location())?;
        fs::copy(sample(&format!("{name}-state.json")), site.state_file())?;
        site.has_operator = true;
        site.start_server().and(site.start_worker(&[]))?;
        let recorded: Value = serde_json::from_slice(&fs::read(sample(&format!("{name}-routes.json")))?)?;
        for (path, page) in ROUTES.iter().zip(recorded.as_array().into_iter().flatten()) {
            assert_eq!(site.json(path)?, *page, "{path}");
        }
        let result = &recorded[0]["results"][0];
        let id = result["match_id"].as_str().unwrap_or_default();
        assert_eq!(replay_all(stage, &site, &[id])?[id].hash, result["result"]["hash"]);
        play(&mut [], "the other match to go on", |_| {
            site.metric("save_seconds_count").is_ok_and(|count| count > 0.0)
        })?;
        ensure!(site.metric("matches{state=\"running\"}")? == 1.0);
        check_history_and_void(&site, result)?;

        site.end_server("TERM")?;
        ensure!(format > 1 || storage.execute(OTHER_MIGRATION).is_err(), "the backend's migration is gone");
        storage.execute("INSERT INTO deltaplan_formats VALUES (99)")?;
        let refusal = site.start_server().expect_err("it can't know that format").to_string();
        ensure!(refusal.contains("it has format 99, which needs a newer server"), "{refusal}");
        Ok(())
    })
}

#[test]
fn an_sqlite_file_of_format_1_opens_whole() -> Result<()> {
    opens_whole(Kind::Sqlite, "sqlite", 1)
}

#[test]
fn a_postgres_database_of_format_1_opens_whole() -> Result<()> {
    opens_whole(Kind::Postgres, "postgres", 1)
}

#[test]
fn an_sqlite_file_of_format_2_opens_whole() -> Result<()> {
    opens_whole(Kind::Sqlite, "sqlite", 2)
}

#[test]
fn a_postgres_database_of_format_2_opens_whole() -> Result<()> {
    opens_whole(Kind::Postgres, "postgres", 2)
}

#[test]
fn an_sqlite_file_of_format_3_opens_whole() -> Result<()> {
    opens_whole(Kind::Sqlite, "sqlite", 3)
}

#[test]
fn a_postgres_database_of_format_3_opens_whole() -> Result<()> {
    opens_whole(Kind::Postgres, "postgres", 3)
}
