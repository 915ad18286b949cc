//! `cargo xtask e2e`: the example games, played by separate processes on a slow link.

mod gems;
mod rig;
mod sky;

use std::time::Duration;

use anyhow::{Result, ensure};
use deltaplan_testkit as testkit;

use crate::build;
use crate::demo::Example;

const NEEDS: &str = "the end-to-end run needs Linux user namespaces and iproute2";

#[derive(clap::Args)]
pub struct Options {
    /// Play only this game
    example: Option<Example>,
    /// How long to fly Sky. Without it the flight ends once every step has been flown, in about 2 minutes
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    minutes: u32,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(testkit::namespaces_available(), NEEDS);
    build::everything()?;
    play(options)
}

/// The shortest run, for `cargo xtask test`, which has built everything.
pub fn short_run() -> Result<()> {
    if testkit::namespaces_available() {
        play(&Options { example: None, minutes: 0 })
    } else {
        testkit::skip(NEEDS)
    }
}

fn play(options: &Options) -> Result<()> {
    if options.example != Some(Example::Gems) {
        sky::fly(Duration::from_mins(options.minutes.into()))?;
    }
    if options.example != Some(Example::Sky) {
        gems::play_all()?;
    }
    Ok(())
}
