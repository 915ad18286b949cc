//! The file in which zones and seats outlive the process.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use deltaplan_relay::Stored;
use serde::{Deserialize, Serialize};
use tracing::error;

use crate::saver::Store;

/// Rises when an older server would misread the file. New keys alone don't raise it.
/// Format 2 has longer codes, kicks in another key, and who may enter. Each format reads as the newest does.
const FORMAT: u64 = 2;

#[derive(Serialize)]
struct Contents<'a> {
    format: u64,
    #[serde(flatten)]
    state: &'a Stored,
}

/// Read apart from the state, because serde holds all that it flattens in memory as a tree.
#[derive(Deserialize)]
struct Header {
    format: u64,
}

/// Holds the file's lock for as long as it lives.
pub struct StateFile {
    path: PathBuf,
    _lock: File,
}

impl StateFile {
    pub fn open(path: &Path) -> Result<Self> {
        // Replacing a link would leave its target behind, and dodge the target's lock.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        ensure!(!path.exists() || path.is_file(), "the state file {} is not a regular file", path.display());
        // The state file itself is replaced at each save, so a lock on it wouldn't last.
        let lock_path = path.with_added_extension("lock");
        let lock = private().create(true).open(&lock_path);
        let lock = lock.with_context(|| format!("cannot open {}", lock_path.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!("another server uses the state file {}", path.display()),
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", lock_path.display()),
        }
    }

    /// Gives the file's state to `restore`. A file that is of no use is set aside.
    pub fn load(&self, restore: impl FnOnce(Stored) -> Result<(), String>) -> Result<()> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            read => read.with_context(|| format!("cannot read the state file {}", self.path.display()))?,
        };
        let header = serde_json::from_slice(&bytes);
        if let Ok(Header { format }) = header
            && !(1..=FORMAT).contains(&format)
        {
            let verdict = if format > FORMAT { "newer" } else { "damaged" };
            return self
                .set_aside(verdict, &format!("it has format {format}, and this server reads {FORMAT}"));
        }
        let parsed = header.and_then(|_| serde_json::from_slice(&bytes)).map_err(|error| error.to_string());
        parsed.and_then(restore).or_else(|cause| self.set_aside("damaged", &cause))
    }

    fn set_aside(&self, verdict: &str, cause: &str) -> Result<()> {
        let mut names = (1..).map(|number| self.path.with_added_extension(format!("{verdict}-{number}")));
        let aside = names.find(|name| !name.exists()).expect("the numbers don't end");
        fs::rename(&self.path, &aside)
            .with_context(|| format!("cannot set the {verdict} state file aside as {}", aside.display()))?;
        error!(cause, moved_to = ?aside, "the state file is {verdict}: starting with no zones");
        Ok(())
    }
}

impl Store for StateFile {
    /// A crash at any point leaves the old file or the new one, whole.
    fn save(&mut self, state: Stored) -> Result<()> {
        let draft = self.path.with_added_extension("tmp");
        let replace = || -> io::Result<()> {
            let _ = fs::remove_file(&draft);
            let mut file = BufWriter::new(private().create_new(true).open(&draft)?);
            serde_json::to_writer(&mut file, &Contents { format: FORMAT, state: &state })?;
            file.into_inner()?.sync_all()?;
            fs::rename(&draft, &self.path)
        };
        replace().with_context(|| format!("cannot write the state file {}", self.path.display()))
    }
}

/// The zones' codes and secrets let people in, so only the server's user may read them.
fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}
