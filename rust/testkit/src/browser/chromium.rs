//! Chromium's process, and the two pipes that carry the DevTools protocol.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Host, command_on, scratch};

/// Names Chromium's or Chrome's executable, if none of the usual ones is on PATH.
pub const VARIABLE: &str = "CHROMIUM";
pub const MISSING: &str = "it needs Chromium: install it, or set CHROMIUM to its executable";

const NAMES: [&str; 3] = ["chromium", "google-chrome", "chromium-browser"];
/// A page that is compiling the engine answers nothing meanwhile.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
/// Chromium takes the protocol on the descriptors 3 and 4.
const REDIRECT: &str = r#"exec "$@" 3<&0 4>&1 </dev/null >"$HOME/log" 2>&1"#;
const FLAGS: [&str; 12] = [
    "--headless",
    "--remote-debugging-pipe",
    // A test's namespaces make it root, and it has no sandbox for root.
    "--no-sandbox",
    "--no-first-run",
    "--no-startup-window",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--mute-audio",
    // In a namespace it could lower a page's process priority, but never raise it again. Timers are still throttled.
    "--disable-renderer-backgrounding",
    // WebGL without a graphics card.
    "--enable-unsafe-swiftshader",
    // A hidden tab's timers slow to one a minute after 10 s, and not only after five minutes.
    "--enable-features=IntensiveWakeUpThrottling:grace_period_seconds/10",
];

/// It is given each event's method and parameters.
type Listener = Box<dyn FnMut(&str, &Value) + Send>;

#[derive(Default)]
struct Routes {
    last_call: u64,
    answers: HashMap<u64, Sender<Value>>,
    /// By session.
    listeners: HashMap<String, Listener>,
}

pub struct Chromium {
    child: Child,
    commands: Mutex<ChildStdin>,
    routes: Arc<Mutex<Routes>>,
    home: TempDir,
    _host: Option<Host>,
}

pub fn is_installed() -> bool {
    program().is_some()
}

fn program() -> Option<OsString> {
    let runs = |name: &OsString| Command::new(name).arg("--version").output().is_ok();
    std::env::var_os(VARIABLE).or_else(|| NAMES.into_iter().map(OsString::from).find(runs))
}

impl Chromium {
    pub fn start(host: Option<&Host>, flags: &[String]) -> Result<Self> {
        let home = scratch()?;
        let mut command = command_on(host, "sh");
        command.args(["-c", REDIRECT, "sh"]).arg(program().context(MISSING)?).args(FLAGS).args(flags);
        command.arg(format!("--user-data-dir={}", home.path().join("profile").display()));
        for name in ["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"] {
            command.env(name, home.path());
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (commands, messages) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let routes = Arc::<Mutex<Routes>>::default();
        thread::spawn({
            let routes = routes.clone();
            move || deliver(messages, &routes)
        });
        Ok(Self { child, commands: commands.into(), routes, home, _host: host.cloned() })
    }

    /// Calls a method of the browser, or of the page that has this session, and returns its result.
    pub fn call(&self, session: Option<&str>, method: &str, parameters: Value) -> Result<Value> {
        let answer = self.send(session, method, parameters).and_then(|it| Ok(it.recv_timeout(CALL_TIMEOUT)?));
        let Ok(mut answer) = answer else {
            let log = fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
            bail!("Chromium doesn't answer {method}\n--- its output ---\n{log}");
        };
        ensure!(answer["error"].is_null(), "Chromium refuses {method}: {}", answer["error"]);
        Ok(answer["result"].take())
    }

    /// The listener replaces the session's last one. It runs on the pipe's thread, so it must not call.
    pub fn listen(&self, session: &str, listener: impl FnMut(&str, &Value) + Send + 'static) {
        lock(&self.routes).listeners.insert(session.to_owned(), Box::new(listener));
    }

    fn send(&self, session: Option<&str>, method: &str, parameters: Value) -> Result<mpsc::Receiver<Value>> {
        let (sender, answer) = mpsc::channel();
        let mut routes = lock(&self.routes);
        routes.last_call += 1;
        let id = routes.last_call;
        routes.answers.insert(id, sender);
        drop(routes);
        let mut message = json!({"id": id, "method": method, "params": parameters});
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        lock(&self.commands).write_all(format!("{message}\0").as_bytes())?;
        Ok(answer)
    }
}

impl Drop for Chromium {
    /// If it were killed at once, its other processes would still write to the folder that is being removed.
    fn drop(&mut self) {
        let _ = self.send(None, "Browser.close", json!({}));
        let deadline = Instant::now() + EXIT_TIMEOUT;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(20));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics")
}

/// Runs until Chromium ends, and then fails each call that still waits.
fn deliver(messages: ChildStdout, routes: &Mutex<Routes>) {
    for bytes in BufReader::new(messages).split(0).map_while(Result::ok) {
        let Ok(message) = serde_json::from_slice::<Value>(&bytes) else { continue };
        let mut routes = lock(routes);
        if let Some(caller) = message["id"].as_u64().and_then(|id| routes.answers.remove(&id)) {
            let _ = caller.send(message);
        } else if let (Some(session), Some(method)) =
            (message["sessionId"].as_str(), message["method"].as_str())
            && let Some(listener) = routes.listeners.get_mut(session)
        {
            listener(method, &message["params"]);
        }
    }
    *lock(routes) = Routes::default();
}
