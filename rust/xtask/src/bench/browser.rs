//! `cargo xtask bench browser`: a web export in Chromium, beside a GDScript client on `WebSocketPeer` in that export.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use deltaplan_testkit::browser::{self, Browser};
use deltaplan_testkit::lossy_lan::{Conditions, LossyLan};
use deltaplan_testkit::web::{self, Isolation, Threads};
use deltaplan_testkit::{Game, Host, Network, Process, Project};
use tempfile::TempDir;

use super::internet::{LOSSY_LINKS, Lossy, Samples, USUAL_SECONDS};
use super::measure::{self, Scene, TIMEOUT, begin_table, compare, median, parse_figures, verdict};
use super::servers::{self, built};
use crate::package::platform::Toolchain;
use crate::{build, file_server};

const BASELINE: &str = "the GDScript client";
const ROUNDS: u32 = 5;
/// For the browser to optimise the hot code, and for estimates of the round trip to settle.
const WARM_UP: Duration = Duration::from_secs(8);
const ROUND: Duration = Duration::from_secs(10);
const FRAMES_PER_S: f64 = 60.0;
/// States a second: as many as NetPilots sends, and an unreliable call in each frame.
const RATES: [&str; 2] = ["10", "60"];

struct Export {
    project: Project,
    folder: TempDir,
}

/// A browser, with the export served on its own machine: a page needs HTTPS or loopback.
struct Visitor {
    browser: Browser,
    url: String,
    _files: Process,
}

pub fn run(toolchain: &Toolchain, seconds: u32) -> Result<()> {
    ensure!(browser::is_installed(), "cannot run the web export: {}", browser::MISSING);
    servers::build()?;
    let desktop = Scene::build("main")?;
    if !measure::is_debug() {
        build::for_web(toolchain, &[Threads::Off])?;
    }
    let export = Export::make()?;
    frame_cost(&export, &desktop, (ROUNDS * seconds).div_ceil(USUAL_SECONDS))?;
    gaps(&export, Duration::from_secs(seconds.into()))
}

impl Export {
    fn make() -> Result<Self> {
        let project = Project::copy_of("tests/bench/godot")?;
        let settings = fs::read_to_string(project.path().join("project.godot"))?;
        project.write("project.godot", settings.replace("main.tscn", "browser.tscn"))?;
        println!("\nThe web template is {}", web::template(Threads::Off)?.display());
        Ok(Self { folder: web::export(&project, Threads::Off, &[])?, project })
    }

    fn visitor(&self, host: &Host, gateway: &str) -> Result<Visitor> {
        // A browser's WebRTC uses only the interface of the default route.
        host.ip(&format!("route add default via {gateway}"))?;
        let (files, url) = file_server::start(Some(host), "127.0.0.1:0", self.folder.path(), Isolation::Off)?;
        Ok(Visitor { browser: Browser::start(host, &[])?, url, _files: files })
    }

    /// In a new tab. Nothing is drawn, because drawing in software would bury the rest.
    fn start(&self, visitor: &Visitor, arguments: &[&str]) -> Result<Game> {
        let launch = self.project.launch(arguments[0]).args(arguments);
        let launch = launch.engine_args(["--disable-render-loop", "--audio-driver", "Dummy"]);
        let mut game = launch.in_tab(visitor.browser.tab()?, &visitor.url).start()?;
        game.wait_for("settled", 2 * TIMEOUT).map(|_| game)
    }
}

fn frame_cost(export: &Export, desktop: &Scene, rounds: u32) -> Result<()> {
    const CLIENTS: [&str; 4] = ["none", "lane", "websocket", "script"];
    let [(site, cable), (home, _)] = Network::new()?.lan()?;
    let mut crowd = desktop.launch(&["crowd", "usual"]).on(&site).start()?;
    let (code, visitor) = (crowd.wait_for("zone:", TIMEOUT)?, export.visitor(&home, &cable.address)?);
    let address = format!("{}:8080", cable.address);
    let round = || -> Result<Vec<_>> {
        CLIENTS
            .iter()
            .map(|client| thread_use(export.start(&visitor, &["view", client, &address, &code])?))
            .collect()
    };
    let rounds = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;

    println!("\nA page's main thread with 15 pilots and 20 bots, the median of {} rounds\n", rounds.len());
    begin_table(
        "Client | Frames a second | Share of a core | µs for each frame at 60 fps, beyond an idle page",
    );
    let [_, lane, websocket, script] = std::array::from_fn(|client| {
        let [share, rate] = [0, 1].map(|figure| median(rounds.iter().map(|round| round[client][figure])));
        let cost = median(rounds.iter().map(|round| round[client][0] - round[0][0])) * 1e6 / FRAMES_PER_S;
        println!("| {} | {rate:.0} | {:.1}% | {cost:.0} |", CLIENTS[client], share * 100.0);
        cost
    });
    println!();
    compare("A frame in a browser", [lane, script], "µs", BASELINE, 1.0);
    compare("The same without the lane", [websocket, script], "µs", BASELINE, 1.0);
    Ok(())
}

/// The share of a core that the page's main thread takes, with every callback and timer, and its frames a second.
fn thread_use(mut game: Game) -> Result<[f64; 2]> {
    sleep(WARM_UP);
    game.order("begin")?;
    let before = game.tab()?.main_thread_time()?;
    sleep(ROUND);
    let used = game.tab()?.main_thread_time()? - before;
    game.order("end")?;
    let [seconds, frames] = parse_figures(&game.wait_for("figures:", TIMEOUT)?)?;
    game.finish(TIMEOUT)?;
    Ok([used.as_secs_f64() / seconds, frames / seconds])
}

/// Each page has both ends of each way, so a state leaves a browser, crosses two legs and comes to a browser. A tail
/// needs minutes of samples, so all links play at the same time.
fn gaps(export: &Export, length: Duration) -> Result<()> {
    let links = LOSSY_LINKS;
    let start = |link: &Lossy| {
        let round_trip = Duration::from_millis(link.round_trip_ms) / 2;
        let leg = Conditions { loss: f64::from(link.percent) / 100.0, ..Conditions::clean(round_trip) };
        let [(site, jack), (home, _)] = LossyLan::new(0, leg)?.add_hosts()?;
        let relay = Process::serve(site.command(built("deltaplan-server")))?;
        let visitor = export.visitor(&home, &jack.address)?;
        let game = export.start(&visitor, &["gaps", &format!("{}:8080", jack.address), &RATES.join(",")])?;
        Ok((game, (visitor, relay, site)))
    };
    let (mut games, _machines): (Vec<_>, Vec<_>) = links.iter().map(start).collect::<Result<_>>()?;
    sleep(WARM_UP);
    games.iter_mut().try_for_each(|game| game.order("begin"))?;
    sleep(length);
    games.iter_mut().try_for_each(|game| game.order("end"))?;
    let read = |game: &mut Game| {
        let report = serde_json::from_str(&game.wait_for("report:", TIMEOUT)?)?;
        game.check_log().map(|()| Samples::new(vec![report]))
    };
    print_gaps(&links, &games.iter_mut().map(read).collect::<Result<Vec<_>>>()?, length);
    Ok(())
}

fn print_gaps(links: &[Lossy], results: &[Samples], length: Duration) {
    println!(
        "\n{length:?} from a browser through the relay to a browser. Figures are typical and p99, in ms\n"
    );
    begin_table(
        "Round trip, loss on each leg | States a second | Way | A frame | Gap between states | Their age | On its path",
    );
    let rows =
        || links.iter().zip(results).flat_map(|(link, samples)| RATES.map(|rate| (link, samples, rate)));
    for (link, samples, rate) in rows() {
        for way in ["lane", "script"] {
            let of = |kind| samples.of(&format!("{way}-{rate}"), kind);
            let times =
                ["frame", "gap", "age"].map(of).map(|it| format!("{:.0}, {:.0}", it.typical(), it.p99()));
            println!(
                "| {link} | {rate} | {way} | {} | {:.0}% |",
                times.join(" | "),
                of("on_path").mean() * 100.0
            );
        }
    }
    println!();
    for (link, samples, rate) in rows() {
        let [ours, theirs] = ["lane", "script"].map(|way| samples.of(&format!("{way}-{rate}"), "gap"));
        let (ratio, error) = (ours.p99() / theirs.p99(), ours.error_of_ratio(&theirs));
        let result = format!(
            "{:.0} ms against {:.0} ms for {BASELINE}, {ratio:.2}× ± {error:.2}",
            ours.p99(),
            theirs.p99()
        );
        verdict(&format!("{link}, {rate} a second: the p99 gap"), &result, "under 1×", ratio < 1.0);
    }
}
