//! Each player's part in each result. These rows are the players' histories, and let a result be taken back.

use deltaplan_dispatch::Ladder;
use deltaplan_dispatch::rating::Skill;
use deltaplan_protocol::cut;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, Kind, Result};
use super::names::{self, Source};
use super::pool::Pool;
use super::ratings::{self, Change};
use super::standings::{self, Board};
use super::statement::{Access, Condition, Row, Statement};

/// What is read of a result's document, in any format.
#[derive(Deserialize)]
pub(super) struct Document {
    #[serde(skip)]
    pub board: Board,
    pub is_ranked: bool,
    pub ladder: Option<Ladder>,
    pub players: Vec<Player>,
    result: Places,
}

#[derive(Deserialize)]
struct Places {
    places: Vec<i64>,
}

#[derive(Deserialize)]
pub(super) struct Player {
    pub player_id: String,
    pub name: String,
    place: Option<i64>,
    pub score: Option<f64>,
    rating_change: Option<i64>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let parse = || Ok(Self { board: serde_json::from_str(text)?, ..serde_json::from_str(text)? });
        parse().map_err(|cause: serde_json::Error| Error::new(Kind::Refused, cause))
    }

    /// A win is a first place that the rules haven't given to everyone. So an ally who quits makes nobody a winner.
    pub fn has_won(&self, player: &Player) -> bool {
        let is_shared = self.result.places.iter().all(|place| *place == 1);
        player.place == Some(1) && !is_shared && self.players.iter().any(|other| other.place > Some(1))
    }

    fn board_text(&self) -> String {
        if self.is_ranked { self.board.to_text() } else { String::new() }
    }
}

/// The rows for the result at `position`, which is SQL. `changes` are by slot, and empty unless it is rated.
pub(super) fn add(
    condition: &Condition,
    position: &str,
    document: &Document,
    changes: &[Skill],
) -> Vec<Statement> {
    let mut statements = Vec::new();
    for (slot, player) in
        document.players.iter().enumerate().filter(|(_, player)| !player.player_id.is_empty())
    {
        let sql = format!(
            "INSERT INTO deltaplan_placings (player_id, position, board, has_won, score, mean_change, deviation_change)
             SELECT $5, {position}, $6, $7, $8, $9, $10 WHERE {} ON CONFLICT DO NOTHING",
            condition.sql
        );
        let (mean, deviation) =
            changes.get(slot).map_or((0.0, 0.0), |change| (change.mean, change.deviation));
        let row = condition.statement(sql).bind(player.player_id.as_str()).bind(document.board_text());
        statements.push(
            row.bind(i64::from(document.has_won(player)))
                .bind(player.score.unwrap_or_default())
                .bind(mean)
                .bind(deviation),
        );
        if document.is_ranked {
            statements.extend(names::claim(&player.player_id, &player.name, Source::Result));
        }
    }
    statements
}

/// Takes a result out of the standings and the ratings. Returns false if there is none with that id.
pub async fn void(pool: &Pool, match_id: &str) -> Result<bool> {
    let result = Statement::new("SELECT position, document FROM results WHERE match_id = $1").bind(match_id);
    let Some(mut row) = pool.read(result).await?.pop() else { return Ok(false) };
    let (position, document) = (row.take::<i64>(0)?, Document::parse(&row.take::<String>(1)?)?);
    let mut condition = Condition {
        sql: "EXISTS (SELECT 1 FROM results WHERE position = $1 AND is_void = 0)".to_owned(),
        ..Condition::always()
    };
    condition.values[0] = position.into();
    let mut statements = vec![Statement::new("UPDATE feed SET last_position = last_position")];
    for player in document.players.iter().filter(|_| document.is_ranked) {
        let own = |sql: &'static str| Statement::new(sql).bind(player.player_id.as_str()).bind(position);
        let placing = own(
            "SELECT has_won, mean_change, deviation_change FROM deltaplan_placings WHERE player_id = $1 AND position = $2",
        );
        let Some(mut placing) = pool.read(placing).await?.pop() else { continue };
        let (wins, mean, deviation) =
            (-placing.take::<i64>(0)?, -placing.take::<f64>(1)?, -placing.take::<f64>(2)?);
        statements
            .push(own("UPDATE deltaplan_placings SET board = '' WHERE player_id = $1 AND position = $2"));
        statements.extend(standings::take_back(&condition, &document.board, &player.player_id, wins));
        if let Some((ladder, rating)) = document.ladder.as_ref().zip(player.rating_change) {
            let change = Change { skill: Skill { mean, deviation, rating: -rating }, played: -1, wins };
            statements.extend(ratings::change(&condition, ladder, &player.player_id, change));
        }
    }
    let mark = r#"UPDATE results SET is_void = 1, document = '{"is_void":true,' || substr(document, 2) WHERE position = $1 AND is_void = 0"#;
    statements.push(Statement::new(mark).bind(position));
    pool.run_all(Access::Write, statements).await.map(|_| true)
}

/// A player's results with cursors below `before`, the newest first.
pub async fn history(pool: &Pool, player_id: &str, before: i64, limit: i64) -> Result<Value> {
    let sql = "SELECT document FROM deltaplan_placings p JOIN results r ON r.position = p.position
               WHERE player_id = $1 AND p.position < $2 ORDER BY p.position DESC LIMIT $3";
    let rows = pool.read(Statement::new(sql).bind(player_id).bind(before).bind(limit)).await?;
    let results = rows.into_iter().map(|row| Ok(summarize(&document_in(row)?, player_id)));
    Ok(json!({"player_id": player_id, "results": results.collect::<Result<Value>>()?}))
}

/// The last results of all, the newest first.
pub async fn latest(pool: &Pool, limit: i64) -> Result<Vec<Value>> {
    let rows = pool
        .read(Statement::new("SELECT document FROM results ORDER BY position DESC LIMIT $1").bind(limit))
        .await?;
    rows.into_iter().map(document_in).collect()
}

fn document_in(mut row: Row) -> Result<Value> {
    serde_json::from_str(&row.take::<String>(0)?).map_err(|cause| Error::new(Kind::Refused, cause))
}

fn summarize(document: &Value, player_id: &str) -> Value {
    let pick =
        |from: &Value, keys: &[&str]| Value::from_iter(keys.iter().map(|key| (*key, from[key].clone())));
    let players = document["players"].as_array().map_or(&[][..], Vec::as_slice);
    let own = players.iter().find(|player| player["player_id"] == player_id).unwrap_or(&Value::Null);
    let mut summary = pick(own, &["place", "score", "rating", "rating_change"]);
    ["match_id", "cursor", "ended_at", "rules", "mode"]
        .iter()
        .for_each(|key| summary[key] = document[key].clone());
    summary["outcome"] = cut(document["result"]["outcome"].as_str().unwrap_or_default(), 64).into();
    summary["is_void"] = (document["is_void"] == true).into();
    summary["players"] = players.iter().map(|player| pick(player, &["player_id", "name", "place"])).collect();
    summary
}
