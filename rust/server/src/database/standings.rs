//! The wins and best scores of ranked matches, for each version of the rules.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::Result;
use super::pool::Pool;
use super::statement::{Condition, Statement};

/// It follows a [`Condition`]'s parameters, as [`Board::bind`] gives them.
const IS_ON_BOARD: &str = "rules = $5 AND version = $6 AND mode = $7 AND team_size = $8 AND season = $9";

#[derive(Default, Deserialize, Serialize)]
pub struct Board {
    pub rules: String,
    pub version: String,
    pub mode: String,
    pub team_size: i64,
    pub season: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Wins,
    Score,
}

#[derive(Serialize)]
pub struct Standing {
    /// Equals share one.
    rank: i64,
    player_id: String,
    name: String,
    played: i64,
    wins: i64,
    best_score: f64,
}

impl Board {
    /// What names it in a placing.
    pub(super) fn to_text(&self) -> String {
        json!([self.rules, self.version, self.mode, self.team_size, self.season]).to_string()
    }

    fn bind(&self, statement: Statement) -> Statement {
        let Self { rules, version, mode, team_size, season } = self;
        statement.bind(&**rules).bind(&**version).bind(&**mode).bind(*team_size).bind(&**season)
    }
}

pub(super) fn add(
    condition: &Condition,
    board: &Board,
    [player_id, name]: [&str; 2],
    score: f64,
    has_won: bool,
) -> Statement {
    let sql = format!(
        "INSERT INTO standings (rules, version, mode, team_size, season, player_id, name, played, wins, best_score)
         SELECT $5, $6, $7, $8, $9, $10, $11, 1, $12, $13 WHERE {}
         ON CONFLICT (rules, version, mode, team_size, season, player_id) DO UPDATE
         SET name = $11, played = standings.played + 1, wins = standings.wins + $12,
             best_score = CASE WHEN $13 > standings.best_score THEN $13 ELSE standings.best_score END",
        condition.sql
    );
    // PostgreSQL's text can't hold a NUL, and a pilot's name can.
    let row = board.bind(condition.statement(sql)).bind(player_id).bind(name.replace('\0', "\u{fffd}"));
    row.bind(i64::from(has_won)).bind(score)
}

/// Takes one match out of a player's row. Its placing must no longer name the board.
pub(super) fn take_back(condition: &Condition, board: &Board, player_id: &str, wins: i64) -> [Statement; 2] {
    let is_own = format!("{IS_ON_BOARD} AND player_id = $10 AND {}", condition.sql);
    let best = "SELECT MAX(score) FROM deltaplan_placings WHERE player_id = $10 AND board = $11";
    [
        format!("UPDATE standings SET played = played - 1, wins = wins + $12, best_score = COALESCE(({best}), 0) WHERE {is_own}"),
        format!("DELETE FROM standings WHERE {is_own} AND played <= 0"),
    ]
    .map(|sql| board.bind(condition.statement(sql)).bind(player_id).bind(board.to_text()).bind(wins))
}

/// An index gives the rows in their order, so a page costs as much as the rows up to its end.
pub async fn page(
    pool: &Pool,
    board: &Board,
    order: Order,
    offset: i64,
    limit: i64,
) -> Result<Vec<Standing>> {
    let (columns, is_better) = match order {
        Order::Wins => ("wins DESC, best_score DESC", "(wins, best_score) > ($10, $11)"),
        Order::Score => ("best_score DESC", "best_score > $11"),
    };
    let statement = |sql| board.bind(Condition::always().statement(sql));
    let sql = format!(
        "SELECT s.player_id, COALESCE(n.name, s.name), played, wins, best_score
         FROM (SELECT * FROM standings WHERE {IS_ON_BOARD} ORDER BY {columns}, played, player_id LIMIT $10 OFFSET $11) s
         LEFT JOIN deltaplan_names n ON n.player_id = s.player_id ORDER BY {columns}, played, s.player_id"
    );
    let mut standings = Vec::<Standing>::new();
    for (mut row, mut rank) in
        pool.read(statement(sql).bind(limit).bind(offset)).await?.into_iter().zip(offset + 1..)
    {
        let (wins, best_score) = (row.take(3)?, row.take(4)?);
        match standings.last() {
            Some(last)
                if last.best_score == best_score && (last.wins == wins || matches!(order, Order::Score)) =>
            {
                rank = last.rank
            }
            None if offset > 0 => {
                let better =
                    statement(format!("SELECT COUNT(*) FROM standings WHERE {IS_ON_BOARD} AND {is_better}"));
                rank = 1 + pool.read(better.bind(wins).bind(best_score)).await?[0].take::<i64>(0)?;
            }
            _ => {}
        }
        standings.push(Standing {
            rank,
            player_id: row.take(0)?,
            name: row.take(1)?,
            played: row.take(2)?,
            wins,
            best_score,
        });
    }
    Ok(standings)
}
