//! What an operator is shown of a dispatcher. Its JSON is what the server's route gives.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::output::WorkerId;

#[derive(Serialize)]
pub struct Overview {
    pub matches: Vec<MatchRow>,
    pub queues: Vec<QueueRow>,
    pub workers: Vec<WorkerRow>,
    pub database: StorageRow,
}

#[derive(Serialize)]
pub struct MatchRow {
    /// Empty in a lobby.
    pub match_id: String,
    /// Null once its zone has closed.
    pub code: Option<String>,
    pub rules: String,
    pub version: String,
    /// `lobby`, `running`, or `waiting` for a worker.
    pub state: &'static str,
    pub is_rated: bool,
    pub worker: Option<WorkerId>,
    pub tick: u64,
    pub idle_s: f64,
    pub memory_bytes: u64,
    pub players: Vec<PlayerRow>,
}

#[derive(Serialize)]
pub struct PlayerRow {
    pub player_id: String,
    pub name: String,
    pub presence: &'static str,
}

#[derive(Serialize)]
pub struct QueueRow {
    pub rules: String,
    pub version: String,
    pub mode: String,
    pub is_rated: bool,
    pub players: usize,
    pub longest_wait_s: f64,
}

#[derive(Serialize)]
pub struct WorkerRow {
    pub id: WorkerId,
    pub matches: usize,
    pub capacity: u32,
    /// Null unless it is overloaded.
    pub limit: Option<u32>,
    pub is_draining: bool,
    /// The version of each, by name.
    pub rules: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct StorageRow {
    pub is_down: bool,
    pub lag_s: f64,
    pub set_aside_jobs: usize,
}
