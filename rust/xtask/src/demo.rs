//! `cargo xtask demo`

use std::time::Duration;

use anyhow::Result;
use deltaplan_testkit::{Host, Project, namespaces_available, target_dir};

use crate::build;

const WINDOWED_EXAMPLE: &str = "examples/sky";
const SELF_PLAYING_EXAMPLE: &str = "examples/minimal";
const AUTOPLAY_PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_PLAY: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(clap::Args)]
pub struct Options {
    /// Open no windows: the games play by themselves, on loopback alone (the default with no display)
    #[arg(long)]
    headless: bool,
}

pub fn run(options: &Options) -> Result<()> {
    build::library(false)?;
    if options.headless || !has_display() { autoplay() } else { open_windows() }
}

fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

fn open_windows() -> Result<()> {
    let project = Project::in_place(WINDOWED_EXAMPLE)?;
    project.import()?;
    println!("Create a zone in one window, then join it from the list in the other.");
    let open = |label, position| {
        // Each window keeps a pilot's name of its own from one demo to the next.
        let home = target_dir().join("demo").join(label);
        let launch = project.launch(label).windowed().echo().env("XDG_DATA_HOME", home);
        launch.engine_args(["--resolution", "928x522", "--position", position]).start()
    };
    for mut game in [open("first", "20,120")?, open("second", "970,120")?] {
        game.wait(LONGEST_PLAY)?;
    }
    Ok(())
}

fn autoplay() -> Result<()> {
    let project = Project::copy_of(SELF_PLAYING_EXAMPLE)?;
    // The autoplay keeps to loopback anyway; a namespace also keeps it clear of other games on this machine.
    let machine = namespaces_available().then(Host::alone).transpose()?;
    let play = |role| {
        project
            .launch(role)
            .on(machine.as_ref())
            .echo()
            .engine_args(["res://autoplay.tscn"])
            .args([role])
            .start()
    };
    let mut host = play("host")?;
    host.wait_for("created zone", AUTOPLAY_PATIENCE)?;
    play("guest")?.finish(AUTOPLAY_PATIENCE)?;
    host.finish(AUTOPLAY_PATIENCE)?;
    println!("Two games created, found and joined a zone, and saw each other move.");
    Ok(())
}
