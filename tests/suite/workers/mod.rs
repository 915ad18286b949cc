//! Matches on real workers, with a real server and a real database of each kind.

mod audit;
mod cluster;
mod crowd;
mod faults;
mod operations;
mod operator;
mod queue;
mod site;
mod storage;
mod stored;
mod table;

use anyhow::{Result, ensure};
use deltaplan_testkit::postgres::{self, Postgres};
use deltaplan_testkit::{isolated, skip};

use crate::harness::Stage;
use audit::audit;
use site::Site;
use storage::{Kind, Storage};
use table::{Table, finish};

/// A server with one worker, and a table that is about to open its first match.
struct Scene<'a> {
    stage: &'a Stage,
    tables: Vec<Table>,
    site: Site<'a>,
    storage: Storage,
    /// Otherwise every match must be ranked.
    may_abort: bool,
}

fn with_storage(kind: Kind, test: impl FnOnce(&Stage, Storage) -> Result<()>) -> Result<()> {
    if kind == Kind::Postgres && !Postgres::is_installed() {
        return skip(postgres::MISSING);
    }
    isolated(|| test(&Stage::new()?, Storage::new(kind)?))
}

fn on(kind: Kind, scenario: fn(&mut Scene) -> Result<()>) -> Result<()> {
    with_storage(kind, |stage, storage| {
        let site = Site::with_workers(stage, 8080, storage.location(), 1)?;
        let tables = vec![Table::gather(&site, "1", ["ann", "bob"])?];
        let mut scene = Scene { stage, tables, site, storage, may_abort: false };
        let played = scenario(&mut scene).and_then(|()| finish(&mut scene.tables));
        let results = played.and_then(|()| audit(stage, &scene.site, &scene.tables));
        let results = results.inspect_err(|_| eprintln!("{}", scene.site.logs()))?;
        let unranked: Vec<_> = results.iter().filter(|result| result["is_ranked"] != true).collect();
        ensure!(
            unranked.iter().all(|it| scene.may_abort && it["result"]["reason"] == "RULES_CRASHED"),
            "{unranked:#?}"
        );
        let saved: usize = scene.tables.iter().map(|table| table.saved).sum();
        println!("{} results, {} of them aborted, and {saved} saved commands", results.len(), unranked.len());
        scene.site.end_server("TERM")
    })
}

macro_rules! on_both_databases {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[test]
            fn on_sqlite() -> anyhow::Result<()> {
                super::on(super::Kind::Sqlite, super::faults::$scenario)
            }

            #[test]
            fn on_postgres() -> anyhow::Result<()> {
                super::on(super::Kind::Postgres, super::faults::$scenario)
            }
        }
    )*};
}

on_both_databases!(
    kills_in_mid_play,
    kills_around_the_finish,
    kills_at_random_moments,
    a_frozen_worker_that_wakes,
    a_stopped_database,
    a_full_disk,
    two_servers,
);

#[test]
fn rules_that_hang_or_crash_abort_their_match_alone() -> Result<()> {
    on(Kind::Sqlite, operations::rules_that_hang_or_crash)
}

#[test]
fn catching_up_with_slow_rules_is_not_taken_for_a_hang() -> Result<()> {
    on(Kind::Sqlite, operations::slow_rules)
}

#[test]
fn a_database_that_holds_options_with_dictionaries_as_keys_starts_and_takes_their_result() -> Result<()> {
    on(Kind::Sqlite, operations::nested_options)
}

#[test]
fn a_new_version_starts_beside_a_draining_worker() -> Result<()> {
    on(Kind::Sqlite, operations::an_upgrade)
}
