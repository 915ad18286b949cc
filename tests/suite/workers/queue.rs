//! The queue of one server, with real games and on each kind of database.

use std::time::Duration;

use anyhow::Result;
use deltaplan_matches::value::Value;

use super::crowd::Crowd;
use super::site::{Site, TICKET_KEY};
use super::storage::Kind;
use super::with_storage;

fn games_search_play_and_read_their_ratings(kind: Kind) -> Result<()> {
    with_storage(kind, |stage, storage| {
        let mut site = Site::new(stage, 8080, storage.location())?;
        site.flags.push("--allow-guests");
        site.start_server().and(site.start_worker(&[])).and(site.wait_for_worker())?;
        let options = [&format!("address={}", site.address), &format!("key={TICKET_KEY}")];
        stage
            .run_cases("queue", &options.map(String::as_str))
            .inspect_err(|_| eprintln!("{}", site.logs()))?;
        assert!(site.metric("queue_wait_seconds_count")? >= 2.0);
        site.kill_worker(0).and(site.end_server("TERM"))
    })
}

fn a_restart_costs_no_search_and_no_match(kind: Kind) -> Result<()> {
    with_storage(kind, |stage, storage| {
        let mut site = Site::with_workers(stage, 8080, storage.location(), 1)?;
        let mut crowd = Crowd::new(&site, &site.address, &["Ann", "Bob", "Cat"])?;
        crowd.play("a saved match", |crowd| {
            crowd.rivals.iter().filter(|it| it.is_running()).count() == 2
                && site.metric("save_seconds_count").is_ok_and(|count| count > 0.0)
        })?;
        assert_eq!(site.metric("queued_players")?, 1.0);
        crowd.play_for(Duration::from_secs(2))?;
        site.end_server("KILL").and(site.start_server())?;
        crowd.finish()?;
        crowd.rivals.iter_mut().find(|it| it.is_idle()).expect("a match has ended").search();
        crowd.play("the second match", |crowd| {
            crowd.rivals.iter().filter(|it| it.is_running()).count() == 2
        })?;
        crowd.finish()?;
        assert_eq!(crowd.audit(&site)?.len(), 2);
        assert!(crowd.rivals.iter().all(|it| it.failures.is_empty() && !it.codes.is_empty()));
        assert_eq!(site.metric("reconnects_total{outcome=\"resumed\"}")?, 2.0);
        site.kill_worker(0).and(site.end_server("TERM"))
    })
}

#[test]
fn games_search_play_and_read_their_ratings_on_sqlite() -> Result<()> {
    games_search_play_and_read_their_ratings(Kind::Sqlite)
}

#[test]
fn games_search_play_and_read_their_ratings_on_postgres() -> Result<()> {
    games_search_play_and_read_their_ratings(Kind::Postgres)
}

#[test]
fn a_restart_costs_no_search_and_no_match_on_sqlite() -> Result<()> {
    a_restart_costs_no_search_and_no_match(Kind::Sqlite)
}

#[test]
fn a_restart_costs_no_search_and_no_match_on_postgres() -> Result<()> {
    a_restart_costs_no_search_and_no_match(Kind::Postgres)
}

#[test]
fn an_overloaded_worker_takes_no_more_matches_until_it_has_recovered() -> Result<()> {
    with_storage(Kind::Sqlite, |stage, storage| {
        let mut site = Site::with_workers(stage, 8080, storage.location(), 1)?;
        let mut crowd = Crowd::new(&site, &site.address, &["Ann", "Bob", "Cat", "Dan"])?;
        crowd.wait_for_matches()?;
        for rival in &mut crowd.rivals {
            assert!(rival.game.with(|it, now| it.command(now, "slow_down", &Value::array([]), None)).is_ok());
        }
        crowd.play("the overload", |_| site.metric("overloaded_workers").is_ok_and(|count| count == 1.0))?;
        crowd.add(&site, &site.address, "Eve").and(crowd.add(&site, &site.address, "Fay"))?;
        crowd.play("a long wait", |_| {
            site.metric("longest_queue_wait_seconds").is_ok_and(|seconds| seconds > 2.0)
        })?;
        assert_eq!([site.metric("queued_players")?, site.metric("matches{state=\"running\"}")?], [2.0; 2]);
        assert!(site.metric("largest_match_memory_bytes")? > 0.0);
        crowd.ends_matches = true;
        crowd.play("the third match", |crowd| crowd.rivals.iter().all(|it| !it.codes.is_empty()))?;
        crowd.play("the recovery", |_| site.metric("overloaded_workers").is_ok_and(|count| count == 0.0))?;
        site.kill_worker(0).and(site.end_server("TERM"))
    })
}
