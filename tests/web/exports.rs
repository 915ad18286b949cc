//! The exports that the site serves. Each is made once in a run, when a test first needs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use deltaplan_testkit::web::{self, Threads};
use deltaplan_testkit::{Project, addon, copy_tree, target_dir};

/// Names an addon's `bin/` whose web libraries are exported, in place of the checkout's.
const LIBRARIES_VARIABLE: &str = "DELTAPLAN_WEB_LIBRARIES";
const PRESET_WITH_REPLAYS: &str = r#"[preset.0]
name="Web"
platform="Web"
runnable=false
export_filter="all_resources"
include_filter="*.replay"
exclude_filter=""
"#;

#[derive(Clone, Copy, Debug)]
pub enum Export {
    /// Of `tests/godot`.
    Tests,
    TestsWithThreads,
    Gems,
}

impl Export {
    /// Its folder's name in [`folder`].
    pub fn made(self) -> Result<String> {
        static MADE: [OnceLock<Result<(), String>>; 3] = [const { OnceLock::new() }; 3];
        let name = format!("{self:?}").to_lowercase();
        let make = || self.make(&folder().join(&name)).map_err(|error| format!("{error:#}"));
        MADE[self as usize].get_or_init(make).clone().map(|()| name).map_err(|error| anyhow!(error))
    }

    fn make(self, destination: &Path) -> Result<()> {
        let threads = if matches!(self, Self::TestsWithThreads) { Threads::On } else { Threads::Off };
        let project = if matches!(self, Self::Gems) {
            gems()?
        } else {
            let project = Project::copy_of("tests/godot")?;
            project.write("export_presets.cfg", PRESET_WITH_REPLAYS).map(|()| project)?
        };
        if let Some(libraries) = std::env::var_os(LIBRARIES_VARIABLE) {
            let library = fs::read(Path::new(&libraries).join(threads.library()))?;
            project.write(&format!("{}/bin/{}", addon::FOLDER, threads.library()), library)?;
        }
        let export = web::export(&project, threads, &[])?;
        if destination.exists() {
            fs::remove_dir_all(destination)?;
        }
        copy_tree(export.path(), destination, &[])
    }
}

/// It outlasts the run, so that a failed page can be looked into.
pub fn folder() -> PathBuf {
    target_dir().join("tmp/web-exports")
}

/// The example as it is, with `gems_probe.gd` as one more autoload.
pub fn gems() -> Result<Project> {
    let project = Project::copy_of("examples/gems")?;
    project.write("tests/checks.gd", include_str!("../godot/support/checks.gd"))?;
    project.write("tests/probe.gd", include_str!("gems_probe.gd"))?;
    let settings = fs::read_to_string(project.path().join("project.godot"))?;
    project.write("project.godot", settings + "\n[autoload]\nProbe=\"*res://tests/probe.gd\"\n")?;
    Ok(project)
}
