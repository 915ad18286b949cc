//! All that a ranked match needs on one machine: a server on SQLite, a ticket server and workers.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use deltaplan_testkit::{self as testkit, Game, Host, Launch, Process, Project, command_on};

const TIMEOUT: Duration = Duration::from_secs(120);
/// A site listens only on loopback or in a test network, so these guard nothing.
pub const ADMIN_SECRET: &str = "the admin secret of a trial";
const SECRETS: [(&str, &str); 2] = [
    ("DELTAPLAN_WORKER_SECRET", "the worker secret of a trial"),
    ("DELTAPLAN_TICKET_KEY", "the key for the tickets of a trial"),
];

/// A `deltaplan-server` that takes workers.
pub struct MatchServer {
    pub process: Process,
    /// With its port.
    pub address: String,
}

impl MatchServer {
    /// The server keeps its state file in `folder`, and its database too unless `command` names one.
    pub fn start(mut command: Command, folder: &Path) -> Result<Self> {
        command.envs([SECRETS[0]]).arg("--state-file").arg(folder.join("state.json"));
        let (process, listening) = Process::spawn_until("the server", command, "listening")?;
        let address = listening.split_once("addr=").context("the server names no address")?.1.to_owned();
        Ok(Self { process, address })
    }

    /// Returns once the server has taken the worker.
    pub fn start_worker(&mut self, launch: Launch) -> Result<Game> {
        let launch = launch.env(SECRETS[0].0, SECRETS[0].1);
        let worker = launch.args([format!("--match-worker={}", self.address)]).start()?;
        self.process.wait_for("worker takes matches", TIMEOUT).map(|_| worker)
    }
}

pub struct Site {
    pub server: MatchServer,
    ticket_url: String,
    host: Option<Host>,
    _ticket_server: Process,
}

impl Site {
    pub fn start(host: Option<&Host>, ip: &str, folder: &Path) -> Result<Self> {
        Self::start_with(host, ip, folder, |_| {})
    }

    /// It also allows guests, and has a page for its operator.
    pub fn with_queue(host: Option<&Host>, ip: &str, folder: &Path) -> Result<Self> {
        Self::start_with(host, ip, folder, |serve| {
            // The two games of a trial meet again and again.
            serve.args(["--allow-guests", "--max-meetings=1000"]).env("DELTAPLAN_ADMIN_SECRET", ADMIN_SECRET);
        })
    }

    fn start_with(
        host: Option<&Host>,
        ip: &str,
        folder: &Path,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        let program = testkit::target_dir().join("debug/deltaplan-server");
        let mut serve = command_on(host, &program);
        serve.envs(SECRETS).arg(format!("--addr={ip}:0"));
        adjust(&mut serve);
        let server = MatchServer::start(serve, folder)?;

        let mut sign = command_on(host, std::env::current_exe()?);
        sign.envs(SECRETS).args(["ticket-server", ip]).arg(program);
        let (_ticket_server, ticket_url) = Process::spawn_until("the ticket server", sign, "tickets at")?;
        Ok(Self { ticket_url, host: host.cloned(), server, _ticket_server })
    }

    pub fn start_worker(&mut self, project: &Project) -> Result<Game> {
        self.server.start_worker(project.launch("a worker").on(self.host.as_ref()))
    }

    /// What Gems and Arena need to play here.
    pub fn game_arguments(&self) -> Vec<String> {
        vec![
            format!("--server={}", self.server.address),
            format!("--tickets={}", self.ticket_url),
            "--on-worker".to_owned(),
        ]
    }
}

/// The body of a server's page, as the machine `host` gets it. The request has the worker secret, which the feed needs.
pub fn fetch(host: &Host, address: &str, path: &str) -> Result<String> {
    let request = format!("GET {path} HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n", SECRETS[0].1);
    let script = r#"exec 3<>"/dev/tcp/${0/://}"; printf %s "$1" >&3; cat <&3"#;
    let response = testkit::stdout_of(host.command("bash").args(["-c", script, address, &request]))?;
    Ok(response.split_once("\r\n\r\n").context("it is no response")?.1.to_owned())
}
