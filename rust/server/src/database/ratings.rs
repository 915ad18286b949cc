//! Ladders: how ratings are changed and read.

use deltaplan_dispatch::Ladder;
use deltaplan_dispatch::rating::Skill;
use serde::Serialize;

use super::error::Result;
use super::pool::Pool;
use super::statement::{Access, Condition, Row, Statement};

/// It follows a [`Condition`]'s parameters, as [`bind`] gives them.
const IS_ON_LADDER: &str = "rules = $5 AND ladder = $6 AND mode = $7 AND season = $8";

#[derive(Serialize)]
pub struct Standing {
    /// Equals share one.
    rank: i64,
    player_id: String,
    name: String,
    rating: i64,
    played: i64,
    wins: i64,
}

#[derive(Serialize)]
pub struct Page {
    #[serde(flatten)]
    ladder: Ladder,
    /// All who are on the ladder.
    player_count: i64,
    standings: Vec<Standing>,
    /// That of the player who was asked about, unless they aren't on the ladder.
    own: Option<Standing>,
}

/// What one result adds to a player's row, or takes from it.
pub(super) struct Change {
    pub skill: Skill,
    pub played: i64,
    pub wins: i64,
}

fn bind(statement: Statement, ladder: &Ladder, player_id: &str) -> Statement {
    let Ladder { rules, ladder, mode, season } = ladder.clone();
    statement.bind(rules).bind(ladder).bind(mode).bind(season).bind(player_id)
}

/// The feed's row must be locked, because that keeps the counts right.
pub(super) fn change(
    condition: &Condition,
    ladder: &Ladder,
    player_id: &str,
    change: Change,
) -> Vec<Statement> {
    let (Change { skill, played, wins }, holds) = (change, &condition.sql);
    let own_row = format!("deltaplan_ratings WHERE {IS_ON_LADDER} AND player_id = $9 AND {holds}");
    let uncount = format!(
        "UPDATE deltaplan_rating_counts SET players = players - 1 WHERE {IS_ON_LADDER} AND rating = (SELECT rating FROM {own_row})"
    );
    let write = format!(
        "INSERT INTO deltaplan_ratings AS own (rules, ladder, mode, season, player_id, mean, deviation, rating, played, wins)
         SELECT $5, $6, $7, $8, $9, $15, $16, $17, $13, $14 WHERE {holds}
         ON CONFLICT (rules, ladder, mode, season, player_id) DO UPDATE
         SET mean = own.mean + $10, deviation = own.deviation + $11, rating = own.rating + $12,
             played = own.played + $13, wins = own.wins + $14"
    );
    let remove = (played < 0).then(|| format!("DELETE FROM {own_row} AND played <= 0"));
    let count = format!(
        "INSERT INTO deltaplan_rating_counts AS own (rules, ladder, mode, season, rating, players)
         SELECT $5, $6, $7, $8, rating, 1 FROM {own_row}
         ON CONFLICT (rules, ladder, mode, season, rating) DO UPDATE SET players = own.players + 1"
    );
    let with_skill = |statement: Statement, skill: Skill| {
        statement.bind(skill.mean).bind(skill.deviation).bind(skill.rating)
    };
    let statement = |sql| {
        let changed =
            with_skill(bind(condition.statement(sql), ladder, player_id), skill).bind(played).bind(wins);
        with_skill(changed, Skill::NEWCOMER.plus(skill))
    };
    [uncount, write].into_iter().chain(remove).chain([count]).map(statement).collect()
}

/// Selects a player's row for [`skill_in`].
pub(super) fn select_skill(ladder: &Ladder, player_id: &str) -> Statement {
    let sql = format!(
        "SELECT mean, deviation, rating FROM deltaplan_ratings WHERE {IS_ON_LADDER} AND player_id = $9"
    );
    bind(Condition::always().statement(sql), ladder, player_id)
}

pub(super) fn skill_in(row: Option<Row>) -> Result<Skill> {
    let Some(mut row) = row else { return Ok(Skill::NEWCOMER) };
    Ok(Skill { mean: row.take(0)?, deviation: row.take(1)?, rating: row.take(2)? })
}

/// The counts say at which rating the page begins, so it costs no more at the ladder's end than at its top.
pub async fn page(pool: &Pool, ladder: Ladder, player_id: &str, offset: i64, limit: i64) -> Result<Page> {
    let statement = |sql: String| bind(Condition::always().statement(sql), &ladder, player_id);
    let counts = format!(
        "SELECT rating, players FROM deltaplan_rating_counts WHERE {IS_ON_LADDER} AND players > 0 ORDER BY rating DESC"
    );
    // Each rating, with the number of players above it.
    let (mut steps, mut player_count) = (Vec::<(i64, i64)>::new(), 0);
    for mut row in pool.read(statement(counts)).await? {
        steps.push((row.take(0)?, player_count));
        player_count += row.take::<i64>(1)?;
    }
    let end = player_count.min(offset + limit);
    let seek = |index: usize| steps.get(index).copied();
    let step_at = |position: i64| steps.partition_point(|(_, above)| *above <= position).saturating_sub(1);
    let (top, above) = seek(step_at(offset)).unwrap_or_default();
    let bottom = seek(step_at(end - 1)).unwrap_or_default().0;
    let below = seek(step_at(end - 1) + 1).map_or(player_count, |(_, above)| above) - end;
    // Equals are passed over one by one, and so from their nearer end.
    let (range, rating, skipped) = if offset - above <= below {
        ("rating <= $10 ORDER BY rating DESC, player_id", top, offset - above)
    } else {
        ("rating >= $10 ORDER BY rating, player_id DESC", bottom, below)
    };
    let select = |rest: &str| {
        statement(format!(
            "SELECT r.player_id, COALESCE(n.name, r.player_id), rating, played, wins
             FROM (SELECT player_id AS id FROM deltaplan_ratings WHERE {IS_ON_LADDER} AND {rest}) page
             JOIN deltaplan_ratings r ON {IS_ON_LADDER} AND r.player_id = page.id
             LEFT JOIN deltaplan_names n ON n.player_id = r.player_id ORDER BY rating DESC, r.player_id"
        ))
    };
    let rows = select(&format!("{range} LIMIT $11 OFFSET $12"))
        .bind(rating)
        .bind((end - offset).max(0))
        .bind(skipped);
    let mut answers = pool.run_all(Access::Read, vec![rows, select("player_id = $9")]).await?;
    let standing = |mut row: Row| {
        let rating = row.take(2)?;
        let above = steps
            .get(steps.partition_point(|(other, _)| *other > rating))
            .map_or(player_count, |(_, above)| *above);
        Ok(Standing {
            rank: above + 1,
            player_id: row.take(0)?,
            name: row.take(1)?,
            rating,
            played: row.take(3)?,
            wins: row.take(4)?,
        })
    };
    let own = answers[1].pop().map(standing).transpose()?;
    let standings = answers.remove(0).into_iter().map(standing).collect::<Result<_>>()?;
    Ok(Page { ladder, player_count, standings, own })
}
