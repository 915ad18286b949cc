//! `cargo xtask bench arena`: eight games play Arena through its own keys and screen, on a long and lossy link.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use deltaplan_testkit::lossy_lan::{Conditions, Jack, LossyLan};
use deltaplan_testkit::{Game, Host, Launch, Project, scratch};
use serde::Deserialize;

use super::internet::USUAL_SECONDS;
use super::measure::{self, TIMEOUT, median, verdict};
use super::servers::{self, built};
use crate::site::MatchServer;

const PLAYERS: usize = 8;
/// Between a player and the authority. The loss is on each leg, of which the way to a leader has two.
const ROUND_TRIP: Duration = Duration::from_millis(120);
const LOSS: f64 = 0.02;
const PLAY: Duration = Duration::from_secs(90);
/// For the lanes to open and the estimates to settle.
const WARM_UP: Duration = Duration::from_secs(6);

/// The tick, the shooter and the target.
type Hit = [u64; 3];

/// What `tests/arena/screen.gd` has measured in one game.
#[derive(Deserialize)]
struct Report {
    slot: usize,
    pressed_at: Vec<f64>,
    frames_to_move: Vec<f64>,
    /// By the rival's slot.
    seen_moving_at: HashMap<usize, Vec<f64>>,
    steady_frames: f64,
    corrected_frames: f64,
    rival_frames: f64,
    rival_stalls: f64,
    shots: f64,
    shown_hits: Vec<Hit>,
    /// The addon's microseconds in each frame, and those of the rules among them.
    frames: Vec<[f64; 2]>,
}

struct Player {
    game: Game,
    jack: Arc<Jack>,
}

pub fn run(seconds: u32) -> Result<()> {
    measure::build_library()?;
    servers::build()?;
    let project = Project::example_with_tests("arena")?;
    ["leader", "worker"].into_iter().try_for_each(|it| play(&project, it, PLAY * seconds / USUAL_SECONDS))
}

fn play(project: &Project, authority: &str, length: Duration) -> Result<()> {
    let legs = if authority == "leader" { 2 } else { 1 };
    let lan = LossyLan::new(0, Conditions { loss: LOSS, ..Conditions::clean(ROUND_TRIP / legs) })?;
    let ((site, site_jack), folder) = (lan.add_host()?, scratch()?);
    let mut serve = site.command(built("deltaplan-server"));
    serve.arg(format!("--addr={}:8080", site_jack.address));
    let mut server = MatchServer::start(serve, folder.path())?;
    let mut worker = (authority == "worker")
        .then(|| server.start_worker(launch(project, "the worker", &site)))
        .transpose()?;

    let (mut players, mut zone) = (Vec::new(), authority.to_owned());
    for index in 0..PLAYERS {
        let (host, jack) = lan.add_host()?;
        let mut game = launch(project, "a player", &host)
            .args([&site_jack.address, &zone, &PLAYERS.to_string()])
            .start()?;
        zone = if index == 0 { game.wait_for("code:", TIMEOUT)? } else { zone };
        players.push(Player { game, jack });
    }
    players.iter_mut().try_for_each(|it| it.game.wait_for("playing in epoch 1:", TIMEOUT).map(drop))?;
    let _spare = worker
        .as_ref()
        .map(|_| server.start_worker(launch(project, "the spare worker", &site)))
        .transpose()?;
    let mut doomed = worker.take().unwrap_or_else(|| players.remove(0).game);
    sleep(WARM_UP);

    println!(
        "\nArena for {PLAYERS} on a {authority}, for {length:?}: {ROUND_TRIP:?} away, with {}% loss on each leg\n",
        LOSS * 100.0
    );
    let reports = measure_play(&mut players, length)?;
    sleep(WARM_UP / 2);
    let killed_at = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
    doomed.kill()?;
    measure_takeover(&mut players, killed_at)?;
    check_replay(&mut players, &reports)
}

fn launch<'a>(project: &'a Project, name: &str, host: &'a Host) -> Launch<'a> {
    project.launch(name).on(host).engine_args(["res://tests/player.tscn"])
}

fn measure_play(players: &mut [Player], length: Duration) -> Result<Vec<Report>> {
    let bytes = |players: &[Player]| Vec::from_iter(players.iter().map(|it| it.jack.ip_bytes()));
    players.iter_mut().try_for_each(|it| it.game.order("begin"))?;
    let (began, before) = (Instant::now(), bytes(players));
    sleep(length);
    let (seconds, after) = (began.elapsed().as_secs_f64(), bytes(players));
    players.iter_mut().try_for_each(|it| it.game.order("report"))?;
    let report = |it: &mut Player| Ok(serde_json::from_str(&it.game.wait_for("report:", TIMEOUT)?)?);
    let reports = players.iter_mut().map(report).collect::<Result<Vec<Report>>>()?;

    print_screens(&reports);
    for (side, what, target) in [(0, "down", 15.0), (1, "up", 4.0)] {
        let rates = before
            .iter()
            .zip(&after)
            .map(|(before, after)| (after[side] - before[side]) as f64 / seconds / 1000.0);
        let most = rates.clone().fold(0.0, f64::max);
        let result = format!("{:.1} KB/s at the median, and {most:.1} at most", median(rates));
        verdict(
            &format!("A player's traffic {what}, from the IP header on"),
            &result,
            &format!("{target} KB/s"),
            most <= target,
        );
    }
    let frames = Vec::from_iter(reports.iter().flat_map(|report| &report.frames));
    let [all, rules] =
        [0, 1].map(|part| frames.iter().map(|frame| frame[part]).sum::<f64>() / frames.len() as f64);
    let result = format!("{all:.0} µs, of which {rules:.0} µs are the rules' steps");
    verdict("A guest's frame", &result, "those steps and 300 µs", all <= rules + 300.0);
    Ok(reports)
}

fn print_screens(reports: &[Report]) {
    let sum = |figure: fn(&Report) -> f64| reports.iter().map(figure).sum::<f64>();
    let frames = || reports.iter().flat_map(|report| report.frames_to_move.iter().copied());
    let (longest, presses) = (frames().fold(0.0, f64::max), frames().count());
    let at_once = frames().filter(|frames| *frames == 0.0).count();
    let result =
        format!("{at_once} of {presses} presses in their own frame, and the latest after {longest} more");
    verdict("Own key to own screen", &result, "the next frame", longest <= 1.0);

    let share = 100.0 * sum(|it| it.corrected_frames) / sum(|it| it.steady_frames);
    verdict("Frames with a visible correction", &format!("{share:.2}%"), "under 1%", share < 1.0);

    let mut delays = Vec::new();
    for (player, rival) in reports.iter().flat_map(|player| reports.iter().map(move |rival| (player, rival)))
    {
        for seen_at in rival.seen_moving_at.get(&player.slot).into_iter().flatten() {
            delays
                .extend(player.pressed_at.iter().rfind(|at| *at < seen_at).map(|at| 1000.0 * (seen_at - at)));
        }
    }
    delays.sort_by(f64::total_cmp);
    let [typical, slow] = [2, 20].map(|ratio| delays[delays.len() - 1 - delays.len() / ratio]);
    let result = format!("{typical:.0} ms at the median, and {slow:.0} ms at the 95th percentile");
    verdict("Own key to a rival's screen", &result, "under 220 ms", typical < 220.0);
    println!(
        "Frames in which a moving rival stalled: {:.2}%",
        100.0 * sum(|it| it.rival_stalls) / sum(|it| it.rival_frames)
    );
}

fn measure_takeover(players: &mut [Player], killed_at: f64) -> Result<()> {
    let mut seconds = 0.0;
    for Player { game, .. } in players.iter_mut() {
        seconds =
            f64::max(seconds, game.wait_for("playing in epoch 2:", TIMEOUT)?.parse::<f64>()? - killed_at);
    }
    verdict(
        "From the authority's kill -9 until all play on",
        &format!("{seconds:.2} s"),
        "2 s",
        seconds <= 2.0,
    );
    sleep(WARM_UP / 2);
    Ok(())
}

/// The hits that count are those in the replay.
fn check_replay(players: &mut [Player], reports: &[Report]) -> Result<()> {
    players[0].game.order("end")?;
    let hits: HashSet<Hit> = serde_json::from_str(&players[0].game.wait_for("hits:", TIMEOUT)?)?;
    let shown = || reports.iter().flat_map(|report| &report.shown_hits);
    let share = 100.0 * shown().filter(|hit| hits.contains(*hit)).count() as f64 / shown().count() as f64;
    let shots: f64 = reports.iter().map(|report| report.shots).sum();
    let result = format!("{share:.1}% of {} hits in {shots} shots", shown().count());
    verdict("Hits on the shooter's screen that count", &result, "95%", share >= 95.0);
    let checks =
        players.iter_mut().map(|it| it.game.wait_for("replayed:", TIMEOUT)).collect::<Result<Vec<_>>>()?;
    let words: Vec<_> = checks[0].split(' ').collect();
    let [hash, replayed, bytes_per_s] = *words.first_chunk().context("the check is cut short")?;
    let is_same = hash == replayed && checks.iter().all(|check| *check == checks[0]);
    verdict("The replay's hash", &format!("{replayed}, in {bytes_per_s} bytes a second"), hash, is_same);
    players.iter_mut().try_for_each(|it| it.game.check_log())
}
