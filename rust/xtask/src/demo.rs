//! `cargo xtask demo`

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::web::{self, Isolation, Threads};
use deltaplan_testkit::{
    self as testkit, Game, Host, Process, Project, copy_tree, namespaces_available, scratch, target_dir,
};

use crate::package::platform::Toolchain;
use crate::site::{ADMIN_SECRET, Site};
use crate::tools::cargo;
use crate::{build, file_server};

const AUTOPLAY_TIMEOUT: Duration = Duration::from_secs(240);
const LONGEST_PLAY: Duration = Duration::from_secs(7 * 24 * 3600);
const LOOPBACK: &str = "127.0.0.1";
/// A browser keeps a game's files by the page's port, so the demo tries the same one each time.
const PAGE_PORT: u16 = 8061;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Example {
    /// Hang gliding, with a race
    Sky,
    /// A maze-building tower defence
    Gems,
    /// A top-down shooter
    Arena,
}

impl Example {
    fn folder(self) -> String {
        format!("examples/{self:?}").to_lowercase()
    }
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(default_value = "sky")]
    example: Example,
    /// Open no windows: the games play by themselves, on loopback alone (the default with no display)
    #[arg(long)]
    headless: bool,
    /// For gems and arena: add a server on SQLite and a worker, on which Gems is ranked
    #[arg(long)]
    worker: bool,
    /// For gems: the same with a queue, ratings and the operator's page
    #[arg(long, conflicts_with = "web")]
    ranked: bool,
    /// For gems and arena: export it for a browser, serve it beside a relay, and print the link
    #[arg(long, conflicts_with = "headless")]
    web: bool,
    #[command(flatten)]
    toolchain: Toolchain,
}

impl Options {
    /// Starts the server and the worker, if they are asked for.
    fn site(
        &self,
        host: Option<&Host>,
        project: &Project,
        folder: &Path,
    ) -> Result<(Option<Site>, Option<Game>)> {
        let mut site = match self {
            Self { ranked: true, .. } => Site::with_queue(host, LOOPBACK, folder)?,
            Self { worker: true, .. } => Site::start(host, LOOPBACK, folder)?,
            _ => return Ok((None, None)),
        };
        let worker = site.start_worker(project)?;
        if self.ranked && host.is_none() {
            println!(
                "The operator's page is at http://{}/admin, and its secret is: {ADMIN_SECRET}",
                site.server.address
            );
        }
        Ok((Some(site), Some(worker)))
    }

    fn advice(&self) -> &'static str {
        match self {
            Self { ranked: true, .. } => "Press Ranked, and then Find an opponent, in two windows.",
            Self { worker: false, web: false, example: Example::Sky | Example::Gems, .. } => {
                "Create a game in one window, then join it from the list in the other."
            }
            _ => "Create a game in one window, then join it by its code in the other.",
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(
        !(options.worker || options.web) || options.example != Example::Sky,
        "--worker and --web are for gems and arena"
    );
    ensure!(!options.ranked || options.example == Example::Gems, "--ranked is for gems");
    let is_headless = options.headless || !(options.web || has_display());
    ensure!(
        !is_headless || options.example != Example::Arena,
        "Arena needs a screen: `cargo xtask bench arena` plays it without one"
    );
    if options.web {
        build::for_web(&options.toolchain, &[Threads::Off])?;
    }
    build::library(false)?;
    if options.worker || options.ranked || options.web {
        testkit::run(cargo().args(["build", "--package", "deltaplan-server"]))?;
    }
    match options.example {
        _ if options.web => serve(options),
        _ if !is_headless => open_windows(options),
        Example::Sky => autoplay_flight(),
        _ => autoplay_gems(options),
    }
}

fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

fn open_windows(options: &Options) -> Result<()> {
    let example = options.example;
    let project = Project::in_place(example.folder())?;
    project.import()?;
    // Names, replays and the leaderboard are kept from one demo to the next.
    let kept = target_dir().join("demo");
    fs::create_dir_all(&kept)?;
    let (site, _worker) = options.site(None, &project, &kept)?;
    println!("{}", options.advice());
    let open = |name: &str, position| {
        let mut launch = project.launch(name).windowed().echo().env("XDG_DATA_HOME", kept.join(name));
        if example != Example::Sky {
            // The last demo's server is gone, so an empty address overrides the remembered one.
            let server = site.as_ref().map_or_else(|| vec!["--server=".to_owned()], Site::game_arguments);
            launch = launch.args(server).args([format!("--name={name}")]);
        }
        launch.engine_args(["--resolution", "928x522", "--position", position]).start()
    };
    for mut game in [open("Ann", "20,120")?, open("Bob", "970,120")?] {
        game.wait(LONGEST_PLAY)?;
    }
    Ok(())
}

fn serve(options: &Options) -> Result<()> {
    let example = options.example;
    // A template may take long to build, and nothing should listen meanwhile.
    web::template(Threads::Off)?;
    let project = Project::in_place(example.folder())?;
    project.import()?;
    let kept = target_dir().join("demo");
    fs::create_dir_all(&kept)?;
    let (site, _worker) = options.site(None, &project, &kept)?;
    let (_relay, arguments) = match &site {
        Some(site) => (None, site.game_arguments()),
        None => start_relay().map(|(relay, address)| (Some(relay), vec![format!("--server={address}")]))?,
    };

    // Ctrl+C would leave a scratch folder behind.
    let (folder, arguments) = (kept.join("web"), Vec::from_iter(arguments.iter().map(String::as_str)));
    // An export changes its project's settings for a while, so it gets a copy.
    copy_tree(
        web::export(&Project::copy_of(example.folder())?, Threads::Off, &arguments)?.path(),
        &folder,
        &[],
    )?;
    let listen = |port| file_server::start(None, &format!("{LOOPBACK}:{port}"), &folder, Isolation::On);
    let (mut files, link) = listen(PAGE_PORT).or_else(|_| listen(0))?;
    println!("{example:?} is at {link}\n{} Ctrl+C ends it.", options.advice());
    files.wait(LONGEST_PLAY).map(drop)
}

/// Returns it with its address.
fn start_relay() -> Result<(Process, String)> {
    let mut command = Command::new(target_dir().join("debug/deltaplan-server"));
    command.arg(format!("--addr={LOOPBACK}:0"));
    let (relay, listening) = Process::spawn_until("the relay", command, "listening")?;
    Ok((relay, listening.split_once("addr=").context("the relay names no address")?.1.to_owned()))
}

/// An autoplay keeps to loopback anyway. A namespace also keeps it clear of other games on this machine.
fn own_machine() -> Result<Option<Host>> {
    namespaces_available().then(Host::alone).transpose()
}

fn autoplay_flight() -> Result<()> {
    let (project, machine) = (Project::copy_of("examples/minimal")?, own_machine()?);
    let play = |role| {
        let launch = project.launch(role).on(machine.as_ref()).echo();
        launch.engine_args(["res://autoplay.tscn"]).args([role]).start()
    };
    let mut host = play("host")?;
    host.wait_for("created zone", AUTOPLAY_TIMEOUT)?;
    play("guest")?.finish(AUTOPLAY_TIMEOUT)?;
    host.finish(AUTOPLAY_TIMEOUT)?;
    println!("Two games created, found and joined a zone, and saw each other move.");
    Ok(())
}

fn autoplay_gems(options: &Options) -> Result<()> {
    let (project, machine, folder) = (Project::copy_of("examples/gems")?, own_machine()?, scratch()?);
    project.import()?;
    let (site, _worker) = options.site(machine.as_ref(), &project, folder.path())?;
    let play = |name: &str, code: &str| {
        let launch = project.launch(name).on(machine.as_ref()).echo().engine_args(["res://autoplay.tscn"]);
        let launch = launch
            .args(site.iter().flat_map(Site::game_arguments))
            .env("XDG_DATA_HOME", folder.path().join(name));
        let launch = launch.args(["--mode=ranked", "--waves=1"].into_iter().filter(|_| options.ranked));
        launch.args([format!("--name={name}"), format!("--join={code}")]).start()
    };
    let mut ann = play("Ann", "")?;
    let code = if options.ranked { String::new() } else { ann.wait_for("code:", AUTOPLAY_TIMEOUT)? };
    let mut bob = play("Bob", &code)?;
    let result = ann.wait_for("result:", AUTOPLAY_TIMEOUT)?;
    ensure!(result == bob.wait_for("result:", AUTOPLAY_TIMEOUT)?, "the two got different results");
    if options.ranked {
        let ratings =
            [ann.wait_for("rating:", AUTOPLAY_TIMEOUT)?, bob.wait_for("rating:", AUTOPLAY_TIMEOUT)?];
        let has = |sign| ratings.iter().any(|rating| rating.contains(sign));
        ensure!(has("(+") && has("(-"), "one rating should have risen and one fallen: {ratings:?}");
    }
    for mut game in [ann, bob] {
        let hash = game.wait_for("replayed:", AUTOPLAY_TIMEOUT)?;
        ensure!(result.contains(&hash), "the replay does not lead to the result: {hash}");
        game.finish(AUTOPLAY_TIMEOUT)?;
    }
    let what = if options.ranked {
        "found each other, and played a duel to new ratings"
    } else {
        "played co-op to one result"
    };
    println!("Two bots {what}. Its replay gave the same hash.");
    Ok(())
}
