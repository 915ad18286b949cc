//! `cargo xtask demo`

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::web::{self, Isolation, Threads};
use deltaplan_testkit::{
    self as testkit, Host, Process, Project, copy_tree, namespaces_available, scratch, target_dir,
};

use crate::package::platform::Toolchain;
use crate::site::Site;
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
    /// For gems and arena: export it for a browser, serve it beside a relay, and print the link
    #[arg(long, conflicts_with = "headless")]
    web: bool,
    #[command(flatten)]
    toolchain: Toolchain,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(
        !(options.worker || options.web) || options.example != Example::Sky,
        "--worker and --web are for gems and arena"
    );
    let is_headless = options.headless || !(options.web || has_display());
    ensure!(
        !is_headless || options.example != Example::Arena,
        "Arena needs a screen: `cargo xtask bench arena` plays it without one"
    );
    if options.web {
        build::for_web(&options.toolchain, &[Threads::Off])?;
    }
    build::library(false)?;
    if options.worker || options.web {
        testkit::run(cargo().args(["build", "--package", "deltaplan-server"]))?;
    }
    match options.example {
        example if options.web => serve(example, options.worker),
        example if !is_headless => open_windows(example, options.worker),
        Example::Sky => autoplay_flight(),
        _ => autoplay_gems(options.worker),
    }
}

fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

fn open_windows(example: Example, with_worker: bool) -> Result<()> {
    let project = Project::in_place(example.folder())?;
    project.import()?;
    // Names, replays and the leaderboard are kept from one demo to the next.
    let kept = target_dir().join("demo");
    fs::create_dir_all(&kept)?;
    let mut site = with_worker.then(|| Site::start(None, LOOPBACK, &kept)).transpose()?;
    let _worker = site.as_mut().map(|site| site.start_worker(&project)).transpose()?;
    let way_in = if with_worker || example == Example::Arena { "by its code" } else { "from the list" };
    println!("Create a game in one window, then join it {way_in} in the other.");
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

fn serve(example: Example, with_worker: bool) -> Result<()> {
    // A template may take long to build, and nothing should listen meanwhile.
    web::template(Threads::Off)?;
    let project = Project::in_place(example.folder())?;
    project.import()?;
    let kept = target_dir().join("demo");
    fs::create_dir_all(&kept)?;
    let mut site = with_worker.then(|| Site::start(None, LOOPBACK, &kept)).transpose()?;
    let _worker = site.as_mut().map(|site| site.start_worker(&project)).transpose()?;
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
    println!(
        "{example:?} is at {link}\nCreate a game there, then join it in another window. Ctrl+C ends it."
    );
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

fn autoplay_gems(with_worker: bool) -> Result<()> {
    let (project, machine, folder) = (Project::copy_of("examples/gems")?, own_machine()?, scratch()?);
    project.import()?;
    let mut site = with_worker.then(|| Site::start(machine.as_ref(), LOOPBACK, folder.path())).transpose()?;
    let _worker = site.as_mut().map(|site| site.start_worker(&project)).transpose()?;
    let play = |name: &str, code: &str| {
        let launch = project.launch(name).on(machine.as_ref()).echo().engine_args(["res://autoplay.tscn"]);
        let launch = launch.args(site.iter().flat_map(Site::game_arguments));
        launch.args([format!("--name={name}"), format!("--join={code}")]).start()
    };
    let mut ann = play("Ann", "")?;
    let mut bob = play("Bob", &ann.wait_for("code:", AUTOPLAY_TIMEOUT)?)?;
    let result = ann.wait_for("result:", AUTOPLAY_TIMEOUT)?;
    ensure!(result == bob.wait_for("result:", AUTOPLAY_TIMEOUT)?, "the two got different results");
    for mut game in [ann, bob] {
        let hash = game.wait_for("replayed:", AUTOPLAY_TIMEOUT)?;
        ensure!(result.contains(&hash), "the replay does not lead to the result: {hash}");
        game.finish(AUTOPLAY_TIMEOUT)?;
    }
    println!("Two bots played co-op to one result, and its replay gave the same hash.");
    Ok(())
}
