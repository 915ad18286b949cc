//! Godot processes and web exports in a tab, which fail on a script error, a panic or a leak.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use derive_more::{Deref, DerefMut};
use serde_json::json;
use tempfile::TempDir;

use crate::browser::Tab;
use crate::wine::{self, Wine};
use crate::{Host, Process, command_on, godot, log, scratch};

/// How to start one Godot process.
#[derive(Default)]
#[must_use]
pub struct Launch<'a> {
    project: PathBuf,
    label: String,
    host: Option<&'a Host>,
    wine: Option<&'a Wine>,
    page: Option<(Tab, String)>,
    engine_args: Vec<OsString>,
    user_args: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    is_windowed: bool,
    echo: bool,
}

impl<'a> Launch<'a> {
    pub(crate) fn new(project: &Path, label: &str) -> Self {
        Self { project: project.to_owned(), label: label.to_owned(), ..Self::default() }
    }

    /// Runs it in a network namespace.
    pub fn on(mut self, host: impl Into<Option<&'a Host>>) -> Self {
        self.host = host.into();
        self
    }

    /// Runs it in the Windows Godot, on the machine that has Wine.
    pub fn under(mut self, wine: Option<&'a Wine>) -> Self {
        self.wine = wine;
        self
    }

    /// Runs the web export at `url` in that tab, in place of the project. It has no variables and no files.
    pub fn in_tab(mut self, tab: Tab, url: &str) -> Self {
        self.page = Some((tab, url.to_owned()));
        self
    }

    /// Arguments for Godot itself, such as a scene's path.
    pub fn engine_args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.engine_args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Arguments for `OS.get_cmdline_user_args()`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.user_args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn windowed(mut self) -> Self {
        self.is_windowed = true;
        self
    }

    /// Prints the game's output as it comes.
    pub fn echo(mut self) -> Self {
        self.echo = true;
        self
    }

    pub fn start(mut self) -> Result<Game> {
        match self.page.take() {
            Some((tab, url)) => self.open(tab, &url),
            None => self.spawn(),
        }
    }

    fn open(self, tab: Tab, url: &str) -> Result<Game> {
        let args = [self.engine_args, vec!["--".into()], self.user_args].concat();
        let args: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
        tab.prepare(&format!("({})({})", include_str!("page.js"), json!(args)))?;
        let process = Process::printing(&self.label, tab.log());
        tab.go_to(url)?;
        let mut game = Game { process, home: scratch()?, orders: 0, tab: Some(tab), _host: None };
        game.wait_for_engine().map(|()| game)
    }

    fn spawn(self) -> Result<Game> {
        let home = scratch()?;
        let mut command = match self.wine {
            Some(wine) => wine.command(),
            None => command_on(self.host, godot()?),
        };
        for name in ["XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "APPDATA", "DELTAPLAN_CUES"] {
            command.env(name, home.path());
        }
        command.envs(self.wine.map(|_| ("DELTAPLAN_CUES", wine::path(home.path()))));
        command.env("GODOT_SILENCE_ROOT_WARNING", "1").envs(self.variables);
        command.args((!self.is_windowed).then_some("--headless")).arg("--no-header");
        command.arg("--path").arg(self.project).args(self.engine_args).arg("--").args(self.user_args);
        Ok(Game {
            process: Process::start(&self.label, command, self.echo)?,
            home,
            orders: 0,
            tab: None,
            _host: self.host.cloned(),
        })
    }
}

/// A running Godot, with XDG folders of its own.
///
/// Its log must hold no script error, panic, leak or `ERROR:` line. A script that provokes an error
/// prints `expect error: TEXT` first; an error or warning that holds TEXT must then follow.
#[derive(Deref, DerefMut)]
pub struct Game {
    #[deref]
    #[deref_mut]
    process: Process,
    home: TempDir,
    orders: u32,
    tab: Option<Tab>,
    /// Keeps the game's network in place.
    _host: Option<Host>,
}

impl Game {
    /// The game's XDG folder.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn tab(&self) -> Result<&Tab> {
        self.tab.as_ref().context("the game runs in no tab")
    }

    /// Reloads its page. The log goes on, and the orders begin again.
    pub fn reload(&mut self) -> Result<()> {
        self.tab()?.evaluate("hasStarted = false")?;
        self.tab()?.reload()?;
        self.orders = 0;
        self.wait_for_engine()
    }

    fn wait_for_engine(&mut self) -> Result<()> {
        let started = self.tab()?.wait_until("window.hasStarted");
        started.map_err(|error| self.failure(&format!("does not start: {error:#}")))
    }

    /// Ends the process without warning, or closes the tab.
    pub fn kill(&mut self) -> Result<()> {
        self.tab = None;
        self.process.kill()
    }

    /// Tells the game something: the file `$DELTAPLAN_CUES/name` appears, whole, with `text` in it. In a page it is
    /// `cues[name]`.
    pub fn cue(&self, name: &str, text: &str) -> Result<()> {
        if let Some(tab) = &self.tab {
            return tab.evaluate(&format!("cues[{}] = {}", json!(name), json!(text))).map(drop);
        }
        let draft = self.home().join("cue.draft");
        fs::write(&draft, text)?;
        Ok(fs::rename(draft, self.home().join(name))?)
    }

    /// A cue for a script that takes any number of them in turn. They are named from `1` on.
    pub fn order(&mut self, text: &str) -> Result<()> {
        self.orders += 1;
        self.cue(&self.orders.to_string(), text)
    }

    /// Fails if the log so far shows a fault.
    pub fn check_log(&mut self) -> Result<()> {
        let faults = log::faults(self.lines());
        let first = &faults[..faults.len().min(10)];
        self.check(faults.is_empty(), &format!("logged {} faults:\n{}", faults.len(), first.join("\n")))
    }

    /// Waits for the game to exit with code 0 and a clean log, and returns the log.
    pub fn finish(&mut self, timeout: Duration) -> Result<Vec<String>> {
        let status = self.wait(timeout)?;
        self.check_log()?;
        self.check(status.success(), &format!("failed ({status})"))?;
        Ok(self.lines().to_vec())
    }
}
