//! Child processes whose output is collected while they run.

use std::io::{BufRead, BufReader, PipeReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

/// How many of a process's last lines an error shows.
const TAIL_LINES: usize = 120;
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Runs a command to its end on this terminal, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "`{}` failed: {status}", command_line(command));
    Ok(())
}

pub fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

/// The program and its arguments. Changes to the environment are left out, because they would bury the rest.
pub fn command_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// Runs a command to its end and returns what it printed, or an error with its complaints.
pub fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{command:?} failed: {stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(stdout)
}

/// A running child, with stdout and stderr merged in order. Dropping it kills the child.
pub struct Process {
    label: String,
    /// A program in a browser's tab has only its output.
    child: Option<Child>,
    incoming: Receiver<String>,
    lines: Vec<String>,
    /// Where the next `wait_for` starts to look.
    cursor: usize,
}

impl Process {
    pub fn spawn(label: &str, command: Command) -> Result<Self> {
        Self::start(label, command, false)
    }

    /// Starts `deltaplan-server`, and waits until it listens.
    pub fn serve(command: Command) -> Result<Self> {
        Self::spawn_until("the server", command, "listening").map(|(server, _)| server)
    }

    /// Starts it and [waits for](Self::wait_for) the line by which it says that it is ready.
    pub fn spawn_until(label: &str, command: Command, text: &str) -> Result<(Self, String)> {
        let mut process = Self::spawn(label, command)?;
        process.wait_for(text, START_TIMEOUT).map(|rest| (process, rest))
    }

    /// With `echo`, each line is also printed as it comes, after the label.
    pub fn start(label: &str, mut command: Command, echo: bool) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let incoming = read_lines(reader, echo.then(|| label.to_owned()));
        Ok(Self { label: label.to_owned(), child: Some(child), incoming, lines: Vec::new(), cursor: 0 })
    }

    /// A program that is no child of ours. It has ended once its lines do.
    pub(crate) fn printing(label: &str, incoming: Receiver<String>) -> Self {
        Self { label: label.to_owned(), child: None, incoming, lines: Vec::new(), cursor: 0 }
    }

    pub fn id(&self) -> u32 {
        self.child.as_ref().expect("a game in a browser has no process of its own").id()
    }

    /// Everything printed so far.
    pub fn lines(&mut self) -> &[String] {
        self.lines.extend(self.incoming.try_iter());
        &self.lines
    }

    /// The rest of every line so far that starts with `prefix`.
    pub fn lines_after(&mut self, prefix: &str) -> Vec<String> {
        self.lines().iter().filter_map(|line| line.strip_prefix(prefix)).map(str::to_owned).collect()
    }

    /// Whether a line so far holds one of `texts`.
    pub fn has_printed(&mut self, texts: &[&str]) -> bool {
        self.lines().iter().any(|line| texts.iter().any(|text| line.contains(text)))
    }

    /// Waits for a line that holds `text`, after the line last waited for, and returns what follows
    /// `text` on it, trimmed.
    pub fn wait_for(&mut self, text: &str, timeout: Duration) -> Result<String> {
        let deadline = Instant::now() + timeout;
        loop {
            while let Some(line) = self.lines.get(self.cursor) {
                self.cursor += 1;
                if let Some((_, rest)) = line.split_once(text) {
                    return Ok(rest.trim().to_owned());
                }
            }
            self.read_line(deadline).map_err(|error| match error {
                RecvTimeoutError::Timeout => {
                    self.failure(&format!("did not print {text:?} within {timeout:?}"))
                }
                RecvTimeoutError::Disconnected => self.failure(&format!("ended without printing {text:?}")),
            })?;
        }
    }

    /// Waits for the process to end by itself.
    pub fn wait(&mut self, timeout: Duration) -> Result<ExitStatus> {
        let deadline = Instant::now() + timeout;
        loop {
            match self.read_line(deadline) {
                Ok(()) if Instant::now() <= deadline => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Ok(self.child.as_mut().map(Child::wait).transpose()?.unwrap_or_default());
                }
                _ => return Err(self.failure(&format!("did not end within {timeout:?}"))),
            }
        }
    }

    /// Ends the process without warning, as a crash would.
    pub fn kill(&mut self) -> Result<()> {
        if let Some(child) = &mut self.child {
            child.kill()?;
            child.wait()?;
        }
        Ok(())
    }

    /// Sends a Unix signal by name, such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) -> Result<()> {
        run(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.id())))
    }

    /// The process's resident memory in KiB (Linux).
    pub fn resident_kib(&self) -> Result<u64> {
        self.status_kib("VmRSS:")
    }

    /// The same without mapped files, whose pages the kernel drops whenever it likes.
    pub fn anonymous_kib(&self) -> Result<u64> {
        self.status_kib("RssAnon:")
    }

    fn status_kib(&self, name: &str) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let field =
            status.lines().find_map(|line| line.strip_prefix(name)).context("the process has ended")?;
        Ok(field.trim_end_matches("kB").trim().parse()?)
    }

    /// Fails with the process's output unless `holds`.
    pub fn check(&mut self, holds: bool, complaint: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.failure(complaint)) }
    }

    /// An error that names the process and shows the end of its output.
    pub fn failure(&mut self, what: &str) -> anyhow::Error {
        let lines = self.lines();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        anyhow!("{} {what}\n--- its output ---\n{tail}", self.label)
    }

    fn read_line(&mut self, deadline: Instant) -> Result<(), RecvTimeoutError> {
        self.lines.push(self.incoming.recv_timeout(deadline.saturating_duration_since(Instant::now()))?);
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

fn read_lines(reader: PipeReader, echo_as: Option<String>) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for bytes in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
            if let Some(label) = &echo_as {
                println!("{label}: {line}");
            }
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    receiver
}
