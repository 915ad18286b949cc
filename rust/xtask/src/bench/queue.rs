//! `cargo xtask bench queue`: a rush on the queue, what waiting and playing cost, the pages of a large ladder, and ratings.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::postgres::Postgres;
use deltaplan_testkit::{self as testkit, Game, Host, Process, Project, scratch};
use tempfile::TempDir;

use super::measure::{TIMEOUT, begin_table, build_library, cpu_seconds, median, megabytes, verdict};
use super::servers;
use crate::site::MatchServer;

const DATABASES: [&str; 2] = ["SQLite", "PostgreSQL"];
const RUSH: u32 = 1000;
const WAITING: u32 = 2000;
const PLAYING: u32 = 400;
const WAIT: Duration = Duration::from_secs(10);
const LADDER: u32 = 1_000_000;
const WORKER: &str = "extends Node\nfunc _ready():\n\tNetMatch.add_rules(preload(\"res://duel.gd\"))\n";

pub fn run() -> Result<()> {
    build_library()?;
    servers::build()?;
    let project = Project::copy_of("tests/godot")?;
    project.write("duel.gd", include_str!("duel.gd"))?;
    project.write("worker.gd", WORKER)?;
    project.import()?;

    println!("\nNew guests search for a rated duel at once. Then all matches end at once\n");
    begin_table(
        "Database | Players | All matched | All playing | All results saved | Server's CPU for a match",
    );
    let mut slowest_s = 0.0;
    for (database, players) in DATABASES.into_iter().flat_map(|it| [(it, 2), (it, RUSH)]) {
        slowest_s = rush(&project, database, players)?.max(slowest_s);
    }
    verdict("All matched", &format!("{slowest_s:.1} s"), "5 s", slowest_s < 5.0);
    wait(&project).and(play(&project))?;

    println!("\nA page of 20 among {LADDER} players, in ms: the median of 21 requests\n");
    begin_table(
        "Database | Top | Middle | Amid 100,000 equals | Top and own rank | Top of /v1/leaderboard | Own rank by SQL's RANK()",
    );
    let slowest_ms =
        DATABASES.into_iter().map(pages).collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max);
    verdict("The slowest page", &format!("{slowest_ms:.1} ms"), "20 ms", slowest_ms < 20.0);

    println!("\nSpearman's correlation of true skill with the rating, and in brackets with the wins\n");
    begin_table("Matches for each player | 5 | 10 | 30 | 100");
    testkit::run(&mut Command::new(servers::built("examples/ratings")))
}

struct Rig {
    server: MatchServer,
    postgres: Option<Postgres>,
    host: Host,
    folder: TempDir,
}

impl Rig {
    fn start(database: &str) -> Result<Self> {
        let (host, folder) = (Host::alone()?, scratch()?);
        let postgres =
            (database == "PostgreSQL").then(|| Postgres::create(Some(&host), folder.path())).transpose()?;
        let location =
            postgres.as_ref().map_or_else(|| Self::file(&folder).display().to_string(), |_| Postgres::url());
        let server = servers::start_for_matches(&host, folder.path(), Some(location))?;
        Ok(Self { server, postgres, host, folder })
    }

    fn file(folder: &TempDir) -> PathBuf {
        folder.path().join("matches.sqlite")
    }

    fn start_worker(&mut self, project: &Project, capacity: u32) -> Result<Game> {
        let launch = project.launch("the worker").on(&self.host).engine_args(["res://worker.tscn"]);
        self.server.start_worker(launch.args([format!("--worker-capacity={capacity}")]))
    }

    fn start_search(&self, players: u32, seconds: u64) -> Result<Process> {
        let size = format!("--pilots=2 --zones={} --duration={seconds}", players / 2);
        servers::start_players(&self.host, &format!("--match=duel --queue= --command=win {size}"))
    }

    fn execute(&self, sql: &str) -> Result<()> {
        let mut client = match self.postgres {
            Some(_) => self.host.command(Postgres::client("psql")?.get_program()),
            None => Command::new("sqlite3"),
        };
        match self.postgres {
            Some(_) => client.args(["-XAtq", &Postgres::url(), "--command", sql]),
            None => client.args(["-cmd", ".timeout 10000"]).arg(Self::file(&self.folder)).arg(sql),
        };
        testkit::stdout_of(&mut client).map(drop)
    }

    fn page_ms(&self, route: &str) -> Result<f64> {
        let mut curl = self.host.command("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*", "--write-out", "\n%{time_total}\n"]);
        let output = testkit::stdout_of(curl.args(vec![format!("http://127.0.0.1:8080/v1/{route}"); 21]))?;
        ensure!(output.matches("\"rank\"").count() >= 21 * 20, "{route} gives no full page");
        Ok(median(output.lines().filter_map(|line| line.parse::<f64>().ok())) * 1e3)
    }
}

/// Gives the time until the last player is matched.
fn rush(project: &Project, database: &str, players: u32) -> Result<f64> {
    let mut rig = Rig::start(database)?;
    let mut worker = rig.start_worker(project, 1000)?;
    let before_s = cpu_seconds(rig.server.process.id())?;
    let report = servers::report_of(&mut rig.start_search(players, 60)?)?;
    ensure!(
        ["matched", "started", "results"].iter().all(|key| report[key] == players),
        "some were left out: {report}"
    );
    let [matched_s, started_s, results_s] =
        ["matched_s", "started_s", "results_s"].map(|key| report[key].as_f64().unwrap_or(f64::NAN));
    let each_ms = (cpu_seconds(rig.server.process.id())? - before_s) * 2e3 / f64::from(players);
    println!(
        "| {database} | {players} | {matched_s:.2} s | {started_s:.2} s | {results_s:.2} s | {each_ms:.1} ms |"
    );
    worker.check_log().map(|()| matched_s)
}

/// The worker has room for one match, so the rest wait.
fn wait(project: &Project) -> Result<()> {
    let mut rig = Rig::start("SQLite")?;
    let (_worker, before_kib) = (rig.start_worker(project, 1)?, rig.server.process.resident_kib()?);
    let mut search = rig.start_search(WAITING, 3 * WAIT.as_secs())?;
    search.wait_for("Searching", TIMEOUT)?;
    std::thread::sleep(WAIT);
    let before_s = cpu_seconds(rig.server.process.id())?;
    std::thread::sleep(WAIT);
    let share = (cpu_seconds(rig.server.process.id())? - before_s) / WAIT.as_secs_f64();
    let memory_mb = megabytes(rig.server.process.resident_kib()? - before_kib);
    println!("{WAITING} players who wait take {:.1}% of a core and {memory_mb:.0} MB", share * 100.0);
    Ok(())
}

fn play(project: &Project) -> Result<()> {
    let mut rig = Rig::start("PostgreSQL")?;
    let _worker = rig.start_worker(project, 1000)?;
    let size = format!("--pilots=2 --zones={} --duration={}", PLAYING / 2, 2 * WAIT.as_secs());
    let mut players = servers::start_players(&rig.host, &format!("--match=duel --command=move {size}"))?;
    players.wait_for("Playing", TIMEOUT)?;
    let ids = [vec![rig.server.process.id()], rig.postgres.as_ref().context("it has one")?.process_ids()?];
    let read = || ids.each_ref().map(|ids| ids.iter().filter_map(|id| cpu_seconds(*id).ok()).sum::<f64>());
    let before = read();
    std::thread::sleep(WAIT);
    let [server, database] = [0, 1].map(|index| (read()[index] - before[index]) / WAIT.as_secs_f64() * 100.0);
    ensure!(servers::report_of(&mut players)?["lost"] == 0, "commands were lost");
    println!(
        "{PLAYING} players who each send a command a second take {server:.1}% of a core in the server, and {database:.1}% in PostgreSQL"
    );
    Ok(())
}

/// Gives the time of the slowest page.
fn pages(database: &str) -> Result<f64> {
    let rig = Rig::start(database)?;
    // A sum of three remainders is shaped like a bell, as ratings are. The last tenth are equal, as newcomers are.
    rig.execute(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {LADDER})
         INSERT INTO deltaplan_ratings SELECT 'duel', '', '', '1', 'player' || n, 1500, 50,
             CASE WHEN n % 10 = 0 THEN 0 ELSE n * 7919 % 701 + n * 104729 % 709 + n * 1299709 % 719 END, 100, n % 100 FROM numbers;
         INSERT INTO deltaplan_rating_counts SELECT 'duel', '', '', '1', rating, COUNT(*) FROM deltaplan_ratings GROUP BY rating;
         INSERT INTO deltaplan_names SELECT player_id, player_id, player_id, 1 FROM deltaplan_ratings;
         INSERT INTO standings SELECT 'duel', '1', '', 2, '1', player_id, player_id, played, wins, rating FROM deltaplan_ratings"
    ))?;
    // PostgreSQL does this by itself within a minute.
    rig.execute(if rig.postgres.is_some() { "VACUUM ANALYZE" } else { "SELECT 1" })?;
    let ladder = |rest: String| format!("ladder?rules=duel&limit=20&{rest}");
    let routes = [0, LADDER / 2, LADDER - LADDER / 20].map(|offset| ladder(format!("offset={offset}")));
    let others = [
        ladder("player_id=player777777".to_owned()),
        "leaderboard?rules=duel&version=1&team_size=2&limit=20".to_owned(),
    ];
    let times = routes.iter().chain(&others).map(|route| rig.page_ms(route)).collect::<Result<Vec<_>>>()?;
    let start = Instant::now();
    rig.execute(
        "SELECT place FROM (SELECT player_id, RANK() OVER (ORDER BY rating DESC) AS place FROM deltaplan_ratings) ranked
         WHERE player_id = 'player777777'",
    )?;
    let cells = Vec::from_iter(times.iter().map(|ms| format!("{ms:.1}"))).join(" | ");
    println!("| {database} | {cells} | {:.0} |", start.elapsed().as_secs_f64() * 1e3);
    times.into_iter().reduce(f64::max).context("there is no page")
}
