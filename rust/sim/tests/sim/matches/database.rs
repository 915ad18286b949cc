//! A model of the server's database. The real SQL is tested in `rust/server` and `tests/suite/workers`.

use std::collections::BTreeMap;

use deltaplan_dispatch::rating::Skill;
use deltaplan_dispatch::{Enrollment, Job, MAX_PIECE_BYTES, MatchRecord, Outcome, StoredMatch, Summary};
use deltaplan_protocol::matches::Status;

#[derive(Default)]
pub struct Row {
    zone: String,
    pub server: u64,
    pub epoch: u32,
    strikes: u32,
    status: Status,
    pub journal: Vec<u8>,
    snapshot_at: u64,
    is_ended: bool,
    /// No server has touched it for long enough.
    pub is_lost: bool,
}

impl Row {
    fn tail(&self) -> &[u8] {
        &self.journal[self.snapshot_at as usize..]
    }

    fn read(&self, key: i64) -> StoredMatch {
        StoredMatch {
            key,
            status: self.status.clone(),
            strikes: self.strikes,
            summary: Summary::of(self.snapshot_at, self.tail()),
        }
    }
}

#[derive(Default)]
pub struct Database {
    /// Picks the jobs that it turns down.
    pub refuses: Option<fn(&Job) -> bool>,
    pub matches: BTreeMap<i64, Row>,
    pub results: Vec<MatchRecord>,
    /// The ticket's id, the zone, the pilot and the player.
    tickets: Vec<[String; 4]>,
    pub players: BTreeMap<String, PlayerRow>,
}

pub struct PlayerRow {
    pub skill: Skill,
    rated_key: i64,
    /// Their last match from a queue, and when they began to wait for it.
    place: Option<(i64, f64)>,
    penalty_until: Option<f64>,
}

impl Default for PlayerRow {
    fn default() -> Self {
        Self { skill: Skill::NEWCOMER, rated_key: 0, place: None, penalty_until: None }
    }
}

impl Database {
    pub fn run(&mut self, now: f64, server: u64, job: &Job) -> Outcome {
        let verdict = |is_done| if is_done { Outcome::Done } else { Outcome::Refused };
        match job {
            _ if self.refuses.is_some_and(|refuses| refuses(job)) => Outcome::Failed,
            Job::Open { key, zone, status } => {
                let row = Row { zone: zone.clone(), server, status: (**status).clone(), ..Row::default() };
                self.matches.entry(*key).or_insert(row);
                Outcome::Done
            }
            Job::Release { key } => {
                self.matches
                    .retain(|other, row| other != key || row.server != server || !row.journal.is_empty());
                self.matches
                    .get_mut(key)
                    .filter(|row| row.is_ended)
                    .into_iter()
                    .for_each(|row| row.zone.clear());
                Outcome::Done
            }
            Job::Claim { key, strikes } => match self.matches.get_mut(key) {
                Some(row) if row.server == server || row.is_ended => {
                    (row.epoch, row.strikes) = (row.epoch + 1, *strikes);
                    let (offset, journal) = (row.snapshot_at, row.tail().to_vec());
                    let summary = Box::new(Summary::of(offset, &journal));
                    Outcome::Claimed { epoch: row.epoch, offset, journal, summary }
                }
                Some(_) => Outcome::Refused,
                None => Outcome::Missing,
            },
            &Job::Read { key, offset } => self.matches.get(&key).map_or(Outcome::Missing, |row| {
                let data = row.journal.iter().skip(offset as usize).take(MAX_PIECE_BYTES).copied().collect();
                Outcome::Piece { offset, data }
            }),
            Job::Write { key, epoch, offset, records, snapshot_at, result } => {
                let Some(row) = self.matches.get_mut(key).filter(|row| row.epoch == *epoch) else {
                    return Outcome::Refused;
                };
                if row.journal.len() as u64 == *offset && !row.is_ended {
                    row.journal.extend(records);
                    (row.snapshot_at, row.is_ended) = (*snapshot_at, result.is_some());
                    self.results.extend(result.as_deref().cloned());
                    for placing in result.iter().flat_map(|result| &result.players) {
                        if let Some((player, change)) =
                            self.players.get_mut(&placing.player_id).zip(placing.skill_change)
                        {
                            player.skill = player.skill.plus(change);
                        }
                    }
                }
                verdict(row.journal.len() == *offset as usize + records.len())
            }
            Job::Redeem { zone, pilot_id, ticket } => {
                let used = [&ticket.id, zone, pilot_id, &ticket.player_id].map(String::clone);
                let is_free = self.tickets.iter().all(|other| other[0] != used[0] || *other == used);
                self.tickets.extend(is_free.then_some(used));
                verdict(is_free)
            }
            Job::Adopt { zone } => {
                let used = self.tickets.iter().filter(|used| used[1] == *zone);
                let player_ids = used.map(|used| (used[2].clone(), used[3].clone())).collect();
                Outcome::Found { matches: self.take(server, |row| row.zone == *zone), player_ids }
            }
            Job::Enroll { player_id, name, is_rated, .. } => {
                let lobby = self
                    .players
                    .get(player_id)
                    .and_then(|player| self.matches.get(&player.place?.0))
                    .filter(|row| row.journal.is_empty());
                let bound_to = self
                    .rated_match(player_id)
                    .filter(|_| *is_rated)
                    .or(lobby)
                    .map(|row| (row.status.clone(), row.zone.clone()));
                let has_played = self
                    .results
                    .iter()
                    .flat_map(|result| &result.players)
                    .any(|it| it.player_id == *player_id);
                let player = self.players.entry(player_id.clone()).or_default();
                let place = player
                    .place
                    .filter(|(key, _)| self.matches.get(key).is_none_or(|row| row.journal.is_empty()));
                Outcome::Enrolled(Box::new(Enrollment {
                    name: name.clone(),
                    skill: player.skill,
                    waited_s: place.map_or(0.0, |(_, since)| now - since),
                    penalty_s: player.penalty_until.map_or(0.0, |until| (until - now).max(0.0)),
                    has_played,
                    bound_to,
                }))
            }
            Job::Reserve { key, zone, status, waits_s } => {
                let is_rated = status.reservation.as_ref().unwrap().is_rated;
                if !is_rated || waits_s.iter().all(|(player_id, _)| self.rated_match(player_id).is_none()) {
                    self.matches.entry(*key).or_insert(Row {
                        zone: zone.clone(),
                        status: (**status).clone(),
                        ..Row::default()
                    });
                    for (player_id, wait_s) in waits_s {
                        let player = self.players.get_mut(player_id).unwrap();
                        player.place = Some((*key, now - wait_s));
                        player.rated_key = if is_rated { *key } else { player.rated_key };
                    }
                }
                verdict(self.matches.contains_key(key))
            }
            Job::Penalize { player_ids, .. } => {
                for player_id in player_ids {
                    let player = self.players.get_mut(player_id).unwrap();
                    (player.place, player.penalty_until) = (None, Some(now + 10.0));
                }
                Outcome::Done
            }
            Job::Touch => Outcome::Done,
            Job::Sweep { known } => {
                self.take(server, |row| row.is_lost && !row.is_ended);
                let own = self.matches.iter().filter(|(_, row)| row.server == server && !row.is_ended);
                let matches =
                    own.filter(|(key, _)| !known.contains(key)).map(|(key, row)| row.read(*key)).collect();
                Outcome::Found { matches, player_ids: Vec::new() }
            }
        }
    }

    fn rated_match(&self, player_id: &str) -> Option<&Row> {
        self.matches.get(&self.players.get(player_id)?.rated_key).filter(|row| !row.is_ended)
    }

    fn take(&mut self, server: u64, is_wanted: impl Fn(&Row) -> bool) -> Vec<StoredMatch> {
        let take = |(key, row): (&i64, &mut Row)| {
            (row.server, row.epoch, row.is_lost) = (server, row.epoch + 1, false);
            row.read(*key)
        };
        self.matches.iter_mut().filter(|(_, row)| is_wanted(row)).map(take).collect()
    }
}
