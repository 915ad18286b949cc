//! What the SQL promises, on both kinds of database and through a pooler.

use anyhow::{Context, Result};
use deltaplan_dispatch::{Job, MAX_PIECE_BYTES, Outcome};
use deltaplan_testkit::postgres::{Pooler, Postgres};
use deltaplan_testkit::{scratch, skip};
use serde_json::json;

use super::server::{MINUTE_MS, Server, append, block_on, claim, on_postgres, open, redeem, write};
use crate::database::purge::purge;
use crate::database::results;
use crate::database::standings::Order;

fn read(key: i64, offset: u64) -> Job {
    Job::Read { key, offset }
}

async fn only_the_current_epoch_writes_and_a_repeat_changes_nothing(
    one: &mut Server,
    two: &mut Server,
) -> Result<()> {
    assert_eq!(
        one.run([open(1), open(1), claim(1), write(1, 1, 0, &[]), write(1, 1, 0, &[])]).await?,
        "Done, Done, epoch 1 [], Done, Done"
    );
    assert_eq!(
        one.run([claim(1), write(1, 1, 1, &[]), write(1, 2, 5, &[]), claim(9)]).await?,
        "epoch 2 [0], Refused, Refused, Missing"
    );
    assert_eq!(two.run([claim(1), Job::Adopt { zone: "zone 1".to_owned() }]).await?, "Refused, [1] []");
    assert_eq!(
        one.run([write(1, 2, 1, &[]), claim(1), Job::Release { key: 1 }]).await?,
        "Refused, Refused, Done"
    );
    let end = || write(1, 4, 1, &[("ann", 1, -3.0), ("bob", 2, 7.5)]);
    assert_eq!(
        two.run([claim(1), end(), end(), write(1, 4, 2, &[])]).await?,
        "epoch 4 [0], Done, Done, Refused"
    );
    assert_eq!(one.standings(Order::Wins).await?, json!([[1, "ann", 1, 1, -3.0], [2, "bob", 1, 0, 7.5]]));
    Ok(())
}

async fn a_refused_result_fails_whole_and_alone(one: &mut Server) -> Result<()> {
    let draw = || write(2, 1, 0, &[("ann", 1, 7.5), ("cid", 1, 0.0)]);
    one.execute("ALTER TABLE standings RENAME TO away").await?;
    assert_eq!(one.run([open(2), claim(2), draw(), read(2, 0)]).await?, "Done, epoch 1 [], Failed, []");
    one.execute("ALTER TABLE away RENAME TO standings").await?;
    assert!(results::find(&one.pool, "2").await?.is_none());
    assert_eq!(one.run([draw()]).await?, "Done");
    assert_eq!(
        one.standings(Order::Score).await?,
        json!([[1, "bob", 1, 0, 7.5], [1, "ann", 2, 1, 7.5], [3, "cid", 1, 0, 0.0]])
    );
    assert_eq!(one.feed(0).await?, Some(json!([MINUTE_MS, MINUTE_MS + 1])));
    Ok(())
}

async fn a_ticket_serves_one_seat_on_any_server(one: &mut Server, two: &mut Server) -> Result<()> {
    assert_eq!(
        one.run([redeem("a", "x", "1"), redeem("a", "x", "1"), redeem("a", "x", "2")]).await?,
        "Done, Done, Refused"
    );
    assert_eq!(
        two.run([redeem("a", "y", "1"), Job::Adopt { zone: "x".to_owned() }]).await?,
        r#"Refused, [] [("1", "ann")]"#
    );
    Ok(())
}

async fn only_an_untouched_match_is_swept_and_only_an_old_journal_purged(
    one: &mut Server,
    two: &mut Server,
) -> Result<()> {
    let sweep = |known: &[i64]| Job::Sweep { known: known.iter().copied().collect() };
    one.run([open(3), claim(3), write(3, 1, 0, &[]), open(4), Job::Release { key: 4 }]).await?;
    one.now += 5 * MINUTE_MS;
    two.now += 15 * MINUTE_MS;
    one.run([Job::Touch]).await?;
    assert_eq!(two.run([sweep(&[])]).await?, "[] []");
    two.now += 2 * MINUTE_MS;
    // The first sweep's commit goes unheard, so the same job comes again.
    assert_eq!(two.run([sweep(&[])]).await?, "[3] []");
    assert_eq!(two.run([Job::Touch, sweep(&[]), sweep(&[3])]).await?, "Done, [3] [], [] []");

    for (kept_minutes, journals) in [(18, "[0, 1], [0]"), (16, "Missing, [0]")] {
        purge(&two.pool, two.now, kept_minutes * MINUTE_MS).await?;
        assert_eq!(two.run([read(1, 0), read(3, 0)]).await?, journals);
    }
    let ended = results::find(&two.pool, "1").await?.context("its result stays")?;
    assert_eq!(ended.journal_bytes, 0);
    Ok(())
}

async fn a_claim_reads_from_the_last_snapshot_and_a_read_from_anywhere(one: &mut Server) -> Result<()> {
    let writes = [append(5, 0, vec![0, 1, 2], 0), append(5, 3, vec![3, 4, 5], 4), append(5, 6, vec![6], 4)];
    one.run([open(5), claim(5)].into_iter().chain(writes)).await?;
    assert_eq!(
        one.run([claim(5), read(5, 2), read(5, 6), read(5, 7), read(5, u64::MAX), read(99, 0)]).await?,
        "epoch 2 from 4 [4, 5, 6], [2, 3, 4, 5, 6], [6], [], [], Missing"
    );

    let journal = Vec::from_iter((0..5 * MAX_PIECE_BYTES).map(|index| (index % 251) as u8));
    let (first, rest) = journal.split_at(MAX_PIECE_BYTES + 9);
    let mut end = write(6, 1, 0, &[("dee", 1, 0.0)]);
    if let Job::Write { offset, records, .. } = &mut end {
        *offset = first.len() as u64;
        *records = rest.to_vec();
    }
    one.run([open(6), claim(6), append(6, 0, first.to_vec(), 0), end]).await?;
    for start in [0, 10, first.len(), journal.len() - 3] {
        let expected = &journal[start..journal.len().min(start + MAX_PIECE_BYTES)];
        let outcomes = one.commit([read(6, start as u64)]).await?;
        assert!(matches!(&outcomes[0], Outcome::Piece { data, .. } if data == expected), "{start}");
    }
    let ended = results::find(&one.pool, "6").await?.context("it has ended")?;
    assert_eq!(ended.journal_bytes, journal.len() as u64);
    Ok(())
}

async fn a_result_after_a_restore_lies_ahead_of_every_cursor(one: &mut Server) -> Result<()> {
    let end = |key| [open(key), claim(key), write(key, 1, 0, &[("eve", 1, 0.0)])];
    one.now = 100 * MINUTE_MS;
    one.run([7, 8].into_iter().flat_map(end)).await?;
    let cursor = one.now + 1;
    assert_eq!(one.feed(one.now - 1).await?, Some(json!([one.now, cursor])));
    assert_eq!([one.feed(cursor).await?, one.feed(cursor + 1).await?], [Some(json!([])), None]);
    // This is what the backup has.
    one.execute("DELETE FROM results WHERE match_key > 6").await?;
    one.execute("UPDATE feed SET last_position = (SELECT MAX(position) FROM results)").await?;
    one.now += 1000;
    one.run(end(9)).await?;
    assert_eq!(one.feed(cursor).await?, Some(json!([one.now])));
    Ok(())
}

/// Each step goes on from the one before.
async fn keeps_its_promises(location: &str) -> Result<()> {
    let (one, two) = (&mut Server::new(location, 1)?, &mut Server::new(location, 2)?);
    // Both make the tables at once.
    assert_eq!(
        tokio::try_join!(one.run([Job::Touch]), two.run([Job::Touch]))?,
        ("Done".into(), "Done".into())
    );
    only_the_current_epoch_writes_and_a_repeat_changes_nothing(one, two).await?;
    a_refused_result_fails_whole_and_alone(one).await?;
    a_ticket_serves_one_seat_on_any_server(one, two).await?;
    only_an_untouched_match_is_swept_and_only_an_old_journal_purged(one, two).await?;
    a_claim_reads_from_the_last_snapshot_and_a_read_from_anywhere(one).await?;
    a_result_after_a_restore_lies_ahead_of_every_cursor(one).await
}

#[test]
fn the_sql_keeps_its_promises_on_sqlite() -> Result<()> {
    let folder = scratch()?;
    block_on(keeps_its_promises(&folder.path().join("50% é #1.db").display().to_string()))
}

#[test]
fn the_sql_keeps_its_promises_on_postgres() -> Result<()> {
    on_postgres(async || keeps_its_promises(&Postgres::url()).await)
}

#[test]
fn the_sql_keeps_its_promises_through_pgbouncer_in_either_mode() -> Result<()> {
    if !Pooler::is_installed() {
        return skip(Pooler::MISSING);
    }
    on_postgres(async || {
        for mode in ["session", "transaction"] {
            let folder = scratch()?;
            let _pooler = Pooler::start(folder.path(), mode)?;
            keeps_its_promises(&Pooler::url()).await.context(mode)?;
            Postgres::execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")?;
        }
        Ok(())
    })
}
