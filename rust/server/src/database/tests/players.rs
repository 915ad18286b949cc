//! Names, reservations, ratings and voided results, on both kinds of database.

use anyhow::{Result, bail};
use deltaplan_dispatch::rating::Skill;
use deltaplan_dispatch::{Enrollment, Job, Ladder, Outcome};
use deltaplan_protocol::matches::{Reservation, Status};
use deltaplan_testkit::postgres::Postgres;
use deltaplan_testkit::scratch;
use serde_json::{Value, json};

use super::server::{MINUTE_MS, Server, append, block_on, claim, on_postgres, write};
use crate::database::standings::Order;
use crate::database::{placings, ratings};

fn ladder() -> Ladder {
    let [rules, ladder, mode, season] = ["nim", "", "", "1"].map(str::to_owned);
    Ladder { rules, ladder, mode, season }
}

fn reserve(key: i64, is_rated: bool, player_ids: &[&str]) -> Job {
    let reservation = Some(Reservation { is_rated, code: key.to_string(), ..Reservation::default() });
    let waits_s = player_ids.iter().map(|id| (id.to_string(), 7.0)).collect();
    Job::Reserve {
        key,
        zone: format!("zone {key}"),
        status: Box::new(Status { reservation, ..Status::default() }),
        waits_s,
    }
}

fn adopt(key: i64) -> Job {
    Job::Adopt { zone: format!("zone {key}") }
}

/// The result of a rated duel that moves `change` from the loser to the winner.
fn rated(key: i64, [winner, loser]: [&str; 2], change: i64) -> Job {
    let mut job = write(key, 2, 0, &[(winner, 1, change as f64), (loser, 2, 0.0)]);
    if let Job::Write { result: Some(record), .. } = &mut job {
        record.ladder = Some(ladder());
        for (placing, rating) in record.players.iter_mut().zip([change, -change]) {
            placing.rating_change = Some(rating);
            placing.skill_change = Some(Skill { mean: rating as f64, deviation: -1.0, rating });
        }
    }
    job
}

impl Server {
    async fn enroll(&mut self, player_id: &str, name: &str) -> Result<Enrollment> {
        let (player_id, name) = (player_id.to_owned(), name.to_owned());
        match self
            .commit([Job::Enroll { serial: 1, player_id, name, ladder: ladder(), is_rated: true }])
            .await?
            .pop()
        {
            Some(Outcome::Enrolled(enrollment)) => Ok(*enrollment),
            other => bail!("{other:?}"),
        }
    }

    async fn play(&mut self, key: i64, players: [&str; 2], change: i64) -> Result<()> {
        let jobs = [
            reserve(key, true, &players),
            adopt(key),
            claim(key),
            rated(key, players, change),
            rated(key, players, change),
        ];
        assert_eq!(self.run(jobs).await?, format!("Done, [{key}] [], epoch 2 [], Done, Done"));
        Ok(())
    }

    /// The number of players, the page, and the own row.
    async fn ladder(&self, own: &str, offset: i64, limit: i64) -> Result<Value> {
        let page = json!(ratings::page(&self.pool, ladder(), own, offset, limit).await?);
        let row = |it: &Value| json!(["rank", "player_id", "rating", "played", "wins"].map(|key| &it[key]));
        let rows = Value::from_iter(page["standings"].as_array().into_iter().flatten().map(row));
        Ok(json!([page["player_count"], rows, page["own"]["rank"]]))
    }
}

async fn nobody_gets_a_name_that_looks_like_anothers(one: &mut Server) -> Result<()> {
    assert_eq!(one.enroll("ann", " Alice ").await?.name, "Alice");
    let posing = one.enroll("eve", "AIice").await?.name;
    assert_eq!(posing.split_once('#').map(|(name, tag)| (name, tag.len())), Some(("AIice", 4)));
    assert_ne!(one.enroll("ivy", &posing).await?.name, posing);
    assert_eq!(
        [one.enroll("ann", "Alice").await?.name, one.enroll("eve", "AIice").await?.name],
        ["Alice", &posing]
    );
    assert_eq!(one.enroll("guest-1", "alice").await?.name.split('#').count(), 2);
    assert_eq!([one.enroll("guest-1", "Zoe").await?.name, one.enroll("zoe", "Zoe").await?.name], ["Zoe"; 2]);
    assert_eq!(one.enroll("bob", "'; --\0").await?.name, "'; --");
    Ok(())
}

async fn a_player_is_bound_to_one_rated_match_on_any_server(
    one: &mut Server,
    two: &mut Server,
) -> Result<()> {
    let (first, second) = tokio::try_join!(
        one.run([reserve(1, true, &["ann", "bob"])]),
        two.run([reserve(2, true, &["cid", "ann"])])
    )?;
    assert!(matches!((&*first, &*second), ("Done", "Refused") | ("Refused", "Done")), "{first}, {second}");
    let key = if first == "Done" { 1 } else { 2 };
    assert_eq!(two.enroll("ann", "Alice").await?.bound_to.map(|it| it.1), Some(format!("zone {key}")));
    assert_eq!(one.run([reserve(3, false, &["ann"])]).await?, "Done");

    // A lobby that its server has lost binds nobody, and can never start.
    one.now += MINUTE_MS;
    assert_eq!(
        one.run([reserve(4, true, &["ann", "dee"]), reserve(4, true, &["ann", "dee"]), claim(key)]).await?,
        "Done, Done, Missing"
    );
    one.run([adopt(4), claim(4)]).await?;
    let mut begin = append(4, 0, vec![0], 0);
    if let Job::Write { epoch, .. } = &mut begin {
        *epoch = 2;
    }
    one.run([begin]).await?;
    one.now += MINUTE_MS;
    assert_eq!(one.run([reserve(5, true, &["dee", "eve"])]).await?, "Refused");
    assert_eq!(one.enroll("dee", "Dee").await?.waited_s, 0.0);
    Ok(())
}

async fn any_lobby_binds_its_players_and_one_that_nobody_visits_goes(one: &mut Server) -> Result<()> {
    one.run([reserve(8, false, &["hal"])]).await?;
    assert!(one.enroll("hal", "Hal").await?.bound_to.is_some());
    one.now += 2 * MINUTE_MS;
    assert_eq!(one.enroll("hal", "Hal").await?.bound_to, None);
    assert_eq!(one.run([Job::Sweep { known: [4].into() }, adopt(8)]).await?, "[] [], [] []");
    Ok(())
}

async fn a_no_show_waits_longer_each_time_and_the_other_keeps_their_place(one: &mut Server) -> Result<()> {
    for (key, penalty_s) in [(6, 10.0), (7, 40.0)] {
        let penalize = || Job::Penalize { key, player_ids: vec!["fay".to_owned()] };
        one.run([reserve(key, true, &["fay", "gus"]), adopt(key)]).await?;
        one.now += 10_000;
        one.run([penalize(), penalize(), Job::Release { key }]).await?;
        let [fay, gus] = [one.enroll("fay", "Fay").await?, one.enroll("gus", "Gus").await?];
        assert_eq!([fay.waited_s, fay.penalty_s, gus.waited_s, gus.penalty_s], [0.0, penalty_s, 17.0, 0.0]);
        assert_eq!(gus.bound_to, None);
    }
    Ok(())
}

async fn a_result_changes_ratings_once_and_voiding_takes_it_back_once(one: &mut Server) -> Result<()> {
    one.play(11, ["p", "q"], 30).await?;
    one.play(12, ["r", "s"], 30).await?;
    let (ladder, standings) = (one.ladder("s", 0, 9).await?, one.standings(Order::Score).await?);
    assert_eq!(
        ladder,
        json!([4, [[1, "p", 1030, 1, 1], [1, "r", 1030, 1, 1], [3, "q", 970, 1, 0], [3, "s", 970, 1, 0]], 3])
    );
    assert_eq!(
        one.ladder("nobody", 1, 2).await?,
        json!([4, [[1, "r", 1030, 1, 1], [3, "q", 970, 1, 0]], null])
    );
    assert_eq!(one.ladder("p", 4, 2).await?, json!([4, [], 1]));

    for (offset, limit) in (0..6).flat_map(|offset| (1..5).map(move |limit| (offset, limit))) {
        let part =
            Value::from_iter(ladder[1].as_array().into_iter().flatten().skip(offset).take(limit).cloned());
        assert_eq!(one.ladder("s", offset as i64, limit as i64).await?[1], part, "{offset}, {limit}");
    }

    one.play(13, ["q", "t"], 100).await?;
    assert_eq!(one.ladder("t", 0, 1).await?, json!([5, [[1, "q", 1070, 2, 1]], 5]));
    assert_eq!(one.enroll("q", "Q").await?.skill, Skill { mean: 1570.0, deviation: 248.0, rating: 1070 });
    for _ in 0..2 {
        assert!(placings::void(&one.pool, "13").await?);
        assert_eq!(
            (one.ladder("s", 0, 9).await?, one.standings(Order::Score).await?),
            (ladder.clone(), standings.clone())
        );
    }
    assert!(!placings::void(&one.pool, "99").await?);

    let history = placings::history(&one.pool, "q", i64::MAX, 9).await?;
    let row = |it: &Value| json!(["match_id", "place", "rating_change", "is_void"].map(|key| &it[key]));
    let rows = Value::from_iter(history["results"].as_array().into_iter().flatten().map(row));
    assert_eq!(rows, json!([["13", 1, 100, true], ["11", 2, -30, false]]));
    let before = history["results"][0]["cursor"].as_i64().unwrap_or_default();
    assert_eq!(placings::history(&one.pool, "q", before, 9).await?["results"][0]["match_id"], "11");
    Ok(())
}

async fn ratings_that_cannot_be_written_take_their_result_with_them(one: &mut Server) -> Result<()> {
    one.execute("ALTER TABLE deltaplan_rating_counts RENAME TO away").await?;
    let jobs = [reserve(14, true, &["u", "v"]), adopt(14), claim(14), rated(14, ["u", "v"], 5)];
    assert!(one.run(jobs).await?.ends_with("Failed"));
    assert_eq!(placings::history(&one.pool, "u", i64::MAX, 9).await?["results"], json!([]));
    assert_eq!(one.enroll("u", "U").await?.skill, Skill::NEWCOMER);
    Ok(())
}

/// Each step goes on from the one before.
async fn keeps_players(location: &str) -> Result<()> {
    let (one, two) = (&mut Server::new(location, 1)?, &mut Server::new(location, 2)?);
    nobody_gets_a_name_that_looks_like_anothers(one).await?;
    a_player_is_bound_to_one_rated_match_on_any_server(one, two).await?;
    any_lobby_binds_its_players_and_one_that_nobody_visits_goes(one).await?;
    a_no_show_waits_longer_each_time_and_the_other_keeps_their_place(one).await?;
    a_result_changes_ratings_once_and_voiding_takes_it_back_once(one).await?;
    ratings_that_cannot_be_written_take_their_result_with_them(one).await
}

#[test]
fn sqlite_keeps_players() -> Result<()> {
    let folder = scratch()?;
    block_on(keeps_players(&folder.path().join("matches.db").display().to_string()))
}

#[test]
fn postgres_keeps_players() -> Result<()> {
    on_postgres(async || keeps_players(&Postgres::url()).await)
}
