//! The dispatcher's jobs in SQL. A whole batch is sent at once, so each statement checks its own conditions.

use std::collections::BTreeSet;

use deltaplan_dispatch::{Job, MAX_PIECE_BYTES, MatchRecord, Outcome, Ticket};
use prost::Message;
use sha2::{Digest, Sha256};

use super::error::Result;
use super::journals::{self, Tail};
use super::plan::Plan;
use super::statement::{Row, Rows, SKIP_LOCKED, Statement};
use super::{reservations, results};

/// A match that no server has touched for this long has lost its zone: no seat is kept for over 10 minutes.
const LOST_AFTER_MS: i64 = 11 * 60 * 1000;
/// The matches that one sweep takes.
const SWEEP_SIZE: usize = 16;

/// One run of a server, as the database knows it.
pub struct Planner {
    pub id: i64,
    pub season: String,
}

impl Planner {
    /// `now` is in Unix milliseconds.
    pub fn plan(&self, now: i64, job: &Job) -> Plan {
        match *job {
            Job::Open { key, ref zone, ref status } => {
                let sql = "INSERT INTO matches (match_key, zone, server, epoch, strikes, status, length, touched_at, ended_at)
                           VALUES ($1, $2, $3, 0, 0, $4, 0, $5, 0) ON CONFLICT DO NOTHING";
                let row = Statement::new(sql).bind(key).bind(zone.as_str()).bind(self.id);
                Plan::done([row.bind(status.encode_to_vec()).bind(now)])
            }
            Job::Release { key } => Plan::done(
                [
                    "DELETE FROM matches WHERE match_key = $1 AND server = $2 AND length = 0",
                    "UPDATE matches SET zone = '' WHERE match_key = $1 AND ended_at > 0",
                ]
                .map(|sql| Statement::new(sql).bind(key).bind(self.id)),
            ),
            Job::Claim { key, strikes } => self.claim(key, strikes),
            Job::Write { key, epoch, offset, ref records, snapshot_at, ref result } => {
                self.write(now, (key, epoch), (offset, records), snapshot_at, result.as_deref())
            }
            Job::Read { key, offset } => Plan::new(
                [exists(key), journals::select_piece(key, offset, MAX_PIECE_BYTES)],
                move |[found, rows]| {
                    let data = journals::piece(rows)?;
                    Ok(if found.is_empty() { Outcome::Missing } else { Outcome::Piece { offset, data } })
                },
            ),
            Job::Redeem { ref zone, ref pilot_id, ref ticket } => redeem(now, zone, pilot_id, ticket),
            Job::Adopt { ref zone } => self.adopt(now, zone),
            Job::Enroll { ref player_id, ref name, ref ladder, is_rated, .. } => {
                reservations::enroll(now, player_id, name, ladder, is_rated)
            }
            Job::Reserve { key, ref zone, ref status, ref waits_s } => {
                reservations::reserve(now, key, zone, status, waits_s)
            }
            Job::Penalize { key, ref player_ids } => reservations::penalize(now, key, player_ids),
            Job::Touch => {
                let sql = format!(
                    "UPDATE matches SET touched_at = $1 WHERE match_key IN
                         (SELECT match_key FROM matches WHERE ended_at = 0 AND server = $2 {SKIP_LOCKED})"
                );
                Plan::done([Statement::new(sql).bind(now).bind(self.id)])
            }
            Job::Sweep { ref known } => self.sweep(now, known),
        }
    }

    fn write(
        &self,
        now: i64,
        (key, epoch): (i64, u32),
        (offset, records): (u64, &[u8]),
        snapshot_at: u64,
        result: Option<&MatchRecord>,
    ) -> Plan {
        let (start, end) = (offset as i64, offset as i64 + records.len() as i64);
        let statement = |sql: String| Statement::new(sql).bind(key).bind(i64::from(epoch)).bind(end);
        // This is the check of the lease. It locks the row, so no claim can come between it and the commit. A repeat
        // passes it too, and changes nothing.
        let fence = "UPDATE matches SET length = $3, snapshot_at = $5, ended_at = CASE ended_at WHEN 0 THEN $6 ELSE ended_at END
                     WHERE match_key = $1 AND epoch = $2 AND (length = $4 AND ended_at = 0 OR length = $3) RETURNING 1";
        let fence = statement(fence.to_owned()).bind(start).bind(snapshot_at as i64);
        let mut plan = Plan::verdict(fence.bind(result.map_or(0, |_| now)));
        let has_passed = "EXISTS (SELECT 1 FROM matches WHERE match_key = $1 AND epoch = $2 AND length = $3)";
        let append = format!(
            "INSERT INTO journals (match_key, start, records) SELECT $1, $4, $5
             WHERE {has_passed} AND NOT EXISTS (SELECT 1 FROM journals WHERE match_key = $1 AND start >= $4)"
        );
        plan.statements.push(statement(append).bind(start).bind(records.to_vec()));
        if let Some(record) = result {
            plan.statements.extend(results::add(
                now,
                &self.season,
                record,
                has_passed,
                [key, epoch.into(), end],
            ));
        }
        plan
    }

    /// Nothing is written to a match that has ended, so any server may lease that out.
    fn claim(&self, key: i64, strikes: u32) -> Plan {
        let condition = "match_key = $1 AND (server = $2 OR ended_at > 0)";
        let sql =
            format!("UPDATE matches SET epoch = epoch + 1, strikes = $3 WHERE {condition} RETURNING epoch");
        let claim = Statement::new(sql).bind(key).bind(self.id).bind(i64::from(strikes));
        let tail = journals::select_tails(condition).bind(key).bind(self.id);
        Plan::new([claim, tail, exists(key)], |[mut claimed, tail, found]| {
            let Some((mut row, Tail { stored, offset, journal })) =
                claimed.pop().zip(journals::tails(tail)?.pop())
            else {
                return Ok(if found.is_empty() { Outcome::Missing } else { Outcome::Refused });
            };
            let (epoch, summary) = (row.take::<i64>(0)? as u32, Box::new(stored.summary));
            Ok(Outcome::Claimed { epoch, offset, journal, summary })
        })
    }

    fn adopt(&self, now: i64, zone: &str) -> Plan {
        let statements = [
            Statement::new(
                "UPDATE matches SET server = $2, touched_at = $3, epoch = epoch + 1 WHERE zone = $1",
            ),
            journals::select_tails("zone = $1"),
            Statement::new("SELECT pilot_id, player_id FROM tickets WHERE zone = $1 ORDER BY used_at"),
        ];
        Plan::new(statements.map(|it| it.bind(zone).bind(self.id).bind(now)), |[_, tails, tickets]| {
            found(tails, tickets)
        })
    }

    fn sweep(&self, now: i64, known: &BTreeSet<i64>) -> Plan {
        let take = format!(
            "UPDATE matches SET server = $1, touched_at = $2, epoch = epoch + 1 WHERE match_key IN
                 (SELECT match_key FROM matches WHERE ended_at = 0 AND touched_at < $3 LIMIT {SWEEP_SIZE} {SKIP_LOCKED})"
        );
        let take = Statement::new(take).bind(self.id).bind(now).bind(now - LOST_AFTER_MS);
        let is_unknown = match Vec::from_iter(known.iter().map(i64::to_string)).join(", ") {
            keys if keys.is_empty() => keys,
            keys => format!("AND match_key NOT IN ({keys})"),
        };
        let tails =
            journals::select_tails(&format!("ended_at = 0 AND server = $1 {is_unknown} LIMIT {SWEEP_SIZE}"));
        Plan::new([reservations::forget_unvisited(now), take, tails.bind(self.id)], |[.., tails]| {
            found(tails, Rows::new())
        })
    }
}

fn exists(key: i64) -> Statement {
    Statement::new("SELECT 1 FROM matches WHERE match_key = $1").bind(key)
}

fn redeem(now: i64, zone: &str, pilot_id: &str, ticket: &Ticket) -> Plan {
    let sql = "INSERT INTO tickets (id, zone, pilot_id, player_id, used_at) VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (id) DO UPDATE SET used_at = $5
               WHERE tickets.zone = $2 AND tickets.pilot_id = $3 AND tickets.player_id = $4 RETURNING 1";
    let row = Statement::new(sql).bind(hex::encode(Sha256::digest(&ticket.id))).bind(zone).bind(pilot_id);
    Plan::verdict(row.bind(ticket.player_id.as_str()).bind(now))
}

fn found(tails: Rows, tickets: Rows) -> Result<Outcome> {
    let matches = journals::tails(tails)?.into_iter().map(|tail| tail.stored).collect();
    let player_ids = tickets.into_iter().map(|mut row: Row| Ok((row.take(0)?, row.take(1)?)));
    Ok(Outcome::Found { matches, player_ids: player_ids.collect::<Result<_>>()? })
}
