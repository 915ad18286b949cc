//! Holds all that players were told against what a server's routes give.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use deltaplan_testkit::scratch;
use serde::Deserialize;
use serde_json::Value;

use super::site::{Site, has_secret};
use super::table::Table;
use crate::harness::{Stage, TIMEOUT};

/// What a replay comes to in another Godot process.
#[derive(Deserialize)]
pub struct Replayed {
    pub hash: String,
    tags: Vec<String>,
}

/// Every match has exactly one result, which both players were told once. Its replay has that hash and every saved
/// command, each once. The standings are the sum of the results. Gives those in the feed's order.
pub fn audit(stage: &Stage, site: &Site, tables: &[Table]) -> Result<Vec<Value>> {
    let results = feed(site)?;
    let memories: BTreeMap<_, _> = tables.iter().flat_map(|table| &table.memories).collect();
    let mut ids: Vec<_> = results.iter().filter_map(|result| result["match_id"].as_str()).collect();
    ids.sort();
    ensure!(
        ids.iter().eq(memories.keys()),
        "the feed has {ids:?}, and the players know of {:?}",
        memories.keys()
    );
    let replays = replay_all(stage, site, &ids)?;
    for result in &results {
        let id = result["match_id"].as_str().unwrap_or_default().to_owned();
        let (memory, Replayed { hash, tags }) = (memories[&id], &replays[&id]);
        let told = result["result"]["hash"].as_str().unwrap_or_default();
        assert_eq!(site.json(&format!("/v1/matches/{id}"))?, *result);
        assert_eq!(memory.hashes, [told; 2], "{result}");
        ensure!(
            told == hash || result["result"]["outcome"] == "aborted",
            "the replay has the hash {hash}: {result}"
        );
        let count = |tag| tags.iter().filter(|other| *other == tag).count();
        ensure!(
            memory.saved.iter().chain(tags).all(|tag| count(tag) == 1),
            "{id} has {tags:?}, and {memory:?}"
        );
    }
    check_standings(site, &results).map(|()| results)
}

pub fn replay_all(stage: &Stage, site: &Site, ids: &[&str]) -> Result<BTreeMap<String, Replayed>> {
    let folder = scratch()?;
    for id in ids {
        let (status, replay) = site.get(&format!("/v1/matches/{id}/replay"))?;
        ensure!(status == 200 && !has_secret(&replay), "the replay of {id}: {status}");
        fs::write(folder.path().join(id), replay)?;
    }
    let mut checker =
        stage.role("worker.check").args([format!("folder={}", folder.path().display())]).start()?;
    let replays = serde_json::from_str(&checker.wait_for("replays:", 5 * TIMEOUT)?)?;
    checker.finish(TIMEOUT).map(|_| replays)
}

/// In small pages, to try the cursor.
pub fn feed(site: &Site) -> Result<Vec<Value>> {
    let (mut results, mut cursor) = (Vec::new(), Value::from(0));
    loop {
        let mut page = site.json(&format!("/v1/results?after={cursor}&limit=3"))?;
        if page["cursor"] == cursor {
            return Ok(results);
        }
        cursor = page["cursor"].take();
        results.extend(serde_json::from_value::<Vec<Value>>(page["results"].take())?);
    }
}

fn check_standings(site: &Site, results: &[Value]) -> Result<()> {
    let mut boards = BTreeMap::<_, BTreeMap<_, (i64, i64)>>::new();
    for result in results.iter().filter(|result| result["is_ranked"] == true) {
        for player in result["players"].as_array().into_iter().flatten() {
            let board = boards.entry(result["version"].as_str().unwrap_or_default()).or_default();
            let (played, wins) = board.entry(player["player_id"].to_string()).or_default();
            *played += 1;
            *wins += i64::from(player["place"] == 1);
        }
    }
    for (version, expected) in boards {
        let board = site.json(&format!("/v1/leaderboard?rules=vault&version={version}&team_size=2"))?;
        let row =
            |it: &Value| Some((it["player_id"].to_string(), (it["played"].as_i64()?, it["wins"].as_i64()?)));
        assert_eq!(
            BTreeMap::from_iter(board["standings"].as_array().into_iter().flatten().filter_map(row)),
            expected
        );
    }
    Ok(())
}
