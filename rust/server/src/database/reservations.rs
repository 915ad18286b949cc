//! A queue's jobs in SQL: who a player is, and which match they are bound to.

use deltaplan_dispatch::{Enrollment, Ladder, Outcome};
use deltaplan_protocol::matches::Status;
use prost::Message;

use super::names::{self, Source};
use super::plan::Plan;
use super::ratings;
use super::statement::{SKIP_LOCKED, Statement};

/// A lobby that no server has touched for this long has lost its server, or never had one. It binds nobody.
const LOBBY_MS: i64 = 30_000;
/// For this long after their match was made, a player whose match hasn't started keeps their place.
const PLACE_MS: i64 = 60_000;
/// The n-th no-show in a row costs n² times this, up to the second. They count anew after an hour with none.
const PENALTY_MS: i64 = 10_000;
const MAX_PENALTY_MS: i64 = 600_000;
const FORGIVEN_MS: i64 = 3_600_000;

pub fn enroll(now: i64, player_id: &str, name: &str, ladder: &Ladder, is_rated: bool) -> Plan {
    let own = |sql: String| Statement::new(sql).bind(player_id).bind(now);
    let [release_name, claim_name] = names::claim(player_id, name, Source::Search);
    let place = format!(
        "SELECT CASE WHEN waited_ms >= 0 AND reserved_at > $2 - {PLACE_MS}
                         AND NOT EXISTS (SELECT 1 FROM matches WHERE match_key = last_key AND length > 0)
                     THEN waited_ms + $2 - reserved_at ELSE 0 END,
                penalty_until - $2
         FROM deltaplan_players WHERE player_id = $1"
    );
    let bound = format!(
        "SELECT status, zone FROM deltaplan_players JOIN matches ON match_key IN (rated_key, last_key)
         WHERE player_id = $1 AND ended_at = 0 AND (length = 0 AND touched_at >= $2 - {LOBBY_MS} OR length > 0 AND match_key = rated_key AND $3 = 1)
         ORDER BY length DESC LIMIT 1"
    );
    let (name, skill) = (names::select(player_id, name), ratings::select_skill(ladder, player_id));
    let statements =
        [release_name, claim_name, name, skill, own(place), own(bound).bind(i64::from(is_rated))];
    Plan::new(statements, move |[_, _, mut name, mut skill, mut place, mut bound]| {
        let (waited_ms, penalty_ms) = match place.pop() {
            Some(mut row) => (row.take::<i64>(0)?, row.take::<i64>(1)?),
            None => (0, 0),
        };
        let bound_to = match bound.pop() {
            Some(mut row) => Status::decode(&row.take::<Vec<u8>>(0)?[..]).ok().zip(Some(row.take(1)?)),
            None => None,
        };
        Ok(Outcome::Enrolled(Box::new(Enrollment {
            name: name[0].take(0)?,
            skill: ratings::skill_in(skill.pop())?,
            waited_s: waited_ms.max(0) as f64 / 1000.0,
            penalty_s: penalty_ms.max(0) as f64 / 1000.0,
            has_played: name[0].take::<i64>(1)? == 1,
            bound_to,
        })))
    })
}

/// The match belongs to no server until one adopts its zone.
pub fn reserve(now: i64, key: i64, zone: &str, status: &Status, waits_s: &[(String, f64)]) -> Plan {
    let is_rated = i64::from(status.reservation.as_ref().is_some_and(|it| it.is_rated));
    let mut waits_s = waits_s.to_vec();
    // Rows that are always locked in one order cause no deadlock.
    waits_s.sort_by(|one, other| one.0.cmp(&other.0));
    let ids = Vec::from_iter((6..).take(waits_s.len()).map(|number| format!("${number}")));
    let statement = |sql: String| {
        let head =
            Statement::new(sql).bind(key).bind(now).bind(is_rated).bind(zone).bind(status.encode_to_vec());
        waits_s.iter().fold(head, |statement, (player_id, _)| statement.bind(player_id.as_str()))
    };
    // The later statements begin only once these rows are locked, and so see any match that another server has just made.
    let lock = format!(
        "INSERT INTO deltaplan_players (player_id) VALUES ({}) ON CONFLICT (player_id) DO UPDATE SET last_key = deltaplan_players.last_key",
        ids.join("), (")
    );
    let is_bound = format!(
        "$3 = 1 AND ended_at = 0 AND match_key <> $1 AND match_key IN (SELECT rated_key FROM deltaplan_players WHERE player_id IN ({}))",
        ids.join(", ")
    );
    // Without its row, such a lobby can never start.
    let expire =
        format!("DELETE FROM matches WHERE {is_bound} AND length = 0 AND touched_at < $2 - {LOBBY_MS}");
    let insert = format!(
        "INSERT INTO matches (match_key, zone, server, epoch, strikes, status, length, touched_at, ended_at)
         SELECT $1, $4, 0, 0, 0, $5, 0, $2, 0 WHERE NOT EXISTS (SELECT 1 FROM matches WHERE {is_bound}) ON CONFLICT DO NOTHING"
    );
    let exists = "SELECT 1 FROM matches WHERE match_key = $1";
    let mut plan = Plan::new([lock, expire, insert, exists.to_owned()].map(statement), |[.., found]| {
        Ok(if found.is_empty() { Outcome::Refused } else { Outcome::Done })
    });
    for (player_id, wait_s) in &waits_s {
        let sql = format!(
            "UPDATE deltaplan_players
             SET rated_key = CASE WHEN $3 = 1 THEN $1 ELSE rated_key END, last_key = $1, reserved_at = $2, waited_ms = $5
             WHERE player_id = $4 AND EXISTS ({exists})"
        );
        let row = Statement::new(sql).bind(key).bind(now).bind(is_rated).bind(player_id.as_str());
        plan.statements.push(row.bind((wait_s * 1000.0) as i64));
    }
    plan
}

/// Deletes the lobbies that no player has come to, and that therefore no server has adopted.
pub fn forget_unvisited(now: i64) -> Statement {
    let sql = format!(
        "DELETE FROM matches WHERE match_key IN
             (SELECT match_key FROM matches WHERE ended_at = 0 AND server = 0 AND epoch = 0 AND touched_at < $1 - {PLACE_MS} {SKIP_LOCKED})"
    );
    Statement::new(sql).bind(now)
}

pub fn penalize(now: i64, key: i64, player_ids: &[String]) -> Plan {
    let count = format!("(CASE WHEN penalty_until > $2 - {FORGIVEN_MS} THEN no_shows + 1 ELSE 1 END)");
    let penalty = format!("{count} * {count} * {PENALTY_MS}");
    let sql = format!(
        "UPDATE deltaplan_players SET waited_ms = -1, no_shows = {count},
             penalty_until = $2 + CASE WHEN {penalty} < {MAX_PENALTY_MS} THEN {penalty} ELSE {MAX_PENALTY_MS} END
         WHERE player_id = $3 AND last_key = $1 AND waited_ms >= 0"
    );
    let mut plan = Plan::done([]);
    plan.statements.extend(
        player_ids.iter().map(|id| Statement::new(sql.clone()).bind(key).bind(now).bind(id.as_str())),
    );
    plan
}
