//! Four games play each mode of Gems through a leader and through a worker, which is killed during a wave.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{Game, Host, Project, scratch};
use serde::Deserialize;
use serde_json::Value;

use super::rig::{DELAY, JITTER, side_by_side, slow_hosts};
use crate::site::{Site, fetch};

const TIMEOUT: Duration = Duration::from_secs(240);
const NAMES: [&str; 4] = ["Anna", "Boris", "Vera", "Gleb"];
/// Of one player, in KB/s.
const BUDGET_DOWN: f64 = 50.0;
const BUDGET_UP: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Authority {
    /// The leader's game, which is the zone's server too.
    Host,
    /// The leader's game, in a zone on `deltaplan-server`.
    Leader,
    Worker,
}

/// A game's busiest five seconds while it was a player and not the authority, in KB/s.
#[derive(Deserialize)]
struct Traffic {
    down: f64,
    up: f64,
}

pub fn play_all() -> Result<()> {
    let project = Project::example_with_tests("gems")?;
    println!("Playing Gems with {DELAY:?} ± {JITTER:?} each way");
    for (mode, among_friends) in [("coop", Authority::Host), ("survivor", Authority::Leader)] {
        side_by_side([among_friends, Authority::Worker], |authority| {
            play(&project, mode, authority).with_context(|| format!("{mode} through the {authority:?}"))
        })?;
    }
    Ok(())
}

fn play(project: &Project, mode: &str, authority: Authority) -> Result<()> {
    let folder = scratch()?;
    let [(site_host, site_jack), players @ ..] = slow_hosts::<5>()?;
    let mut site = Site::start(Some(&site_host), &site_jack.address, folder.path())?;
    let mut workers = Vec::new();
    let arguments = match authority {
        Authority::Host => Vec::new(),
        Authority::Leader => vec![format!("--server={}", site.server.address)],
        Authority::Worker => {
            workers.push(site.start_worker(project)?);
            site.game_arguments()
        }
    };
    // A game that is started again finds its seat in the same folder.
    let start = |slot: usize, code: &str| {
        let launch =
            project.launch(NAMES[slot]).on(&players[slot].0).engine_args(["res://tests/player.tscn"]);
        let own = [format!("--name={}", NAMES[slot]), format!("--join={code}"), format!("--mode={mode}")];
        let launch = launch.env("XDG_DATA_HOME", folder.path().join(NAMES[slot]));
        launch.args(&arguments).args(own).args(["--players=4", "--network=lan"]).start()
    };

    let mut games = vec![start(0, "")?];
    let code = games[0].wait_for("code:", TIMEOUT)?;
    for slot in 1..NAMES.len() {
        games.push(start(slot, &code)?);
    }
    games[0].wait_for("epoch 1", TIMEOUT)?;
    if authority == Authority::Worker {
        // The spare comes only now, so that it is known which of the two has the match.
        workers.push(site.start_worker(project)?);
    }
    games.iter_mut().try_for_each(|game| game.wait_for("wave 1:", TIMEOUT).map(drop))?;
    let mut victim = if authority == Authority::Worker { workers.remove(0) } else { games.remove(0) };
    victim.kill().and(victim.check_log())?;
    let killed = Instant::now();
    for game in &mut games {
        let moment = game.wait_for("epoch 2", TIMEOUT)?;
        ensure!(moment == "begins in round 1, stage wave", game.failure("did not go on within the wave"));
    }
    let recovery = killed.elapsed();
    if authority != Authority::Worker {
        games.push(start(0, &code)?);
    }

    let (result, Traffic { down, up }) = judge(&mut games)?;
    if let Some(worker) = workers.first_mut() {
        worker.check_log()?;
        check_record(&site_host, &site, &result, &mut games)?;
    }
    println!(
        "{mode} through the {authority:?}: went on {recovery:.1?} after the kill; {} with the hash {}; a player's busiest 5 s took {down:.1} KB/s down and {up:.1} up",
        result["outcome"], result["hash"]
    );
    ensure!(
        down <= BUDGET_DOWN && up <= BUDGET_UP,
        "a player is over {BUDGET_DOWN} KB/s down or {BUDGET_UP} up"
    );
    Ok(())
}

/// Every game has got the same result once, and has played the journal again to its hash. Gives the worst traffic.
fn judge(games: &mut [Game]) -> Result<(Value, Traffic)> {
    let (mut results, mut worst) = (Vec::new(), Traffic { down: 0.0, up: 0.0 });
    for game in games.iter_mut() {
        game.finish(TIMEOUT)?;
        let result: Value = only_line(game, "result: ")?.parse()?;
        ensure!(result["outcome"] == "victory", game.failure("saw no victory"));
        let replayed = only_line(game, "replayed: ")?;
        game.check(result["hash"] == replayed, "got another hash from the journal")?;
        let Traffic { down, up } = serde_json::from_str(&only_line(game, "traffic: ")?)?;
        worst = Traffic { down: worst.down.max(down), up: worst.up.max(up) };
        results.push(result);
    }
    ensure!(results.iter().all(|result| *result == results[0]), "the results differ: {results:?}");
    ensure!(worst.down > 0.0, "no traffic was measured");
    Ok((results.remove(0), worst))
}

/// The database has that result and no other, it is ranked, and each game has found all four on the leaderboard.
fn check_record(host: &Host, site: &Site, result: &Value, games: &mut [Game]) -> Result<()> {
    let feed: Value = fetch(host, &site.server.address, "/v1/results")?.parse()?;
    let records = feed["results"].as_array().map_or(&[][..], Vec::as_slice);
    let is_sound = matches!(records, [record] if record["result"] == *result && record["is_ranked"] == true);
    ensure!(is_sound, "the players got {result}, and the database has {feed}");
    for game in games {
        let rows = game.lines_after("leaderboard: ").len();
        ensure!(rows == NAMES.len(), game.failure("lacks players on its leaderboard"));
    }
    Ok(())
}

fn only_line(game: &mut Game, prefix: &str) -> Result<String> {
    let mut found = game.lines_after(prefix);
    game.check(found.len() == 1, &format!("did not print {prefix:?} exactly once"))?;
    Ok(found.remove(0))
}
