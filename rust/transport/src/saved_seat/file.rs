//! A seat in a file.
//!
//! A game locks its file for as long as it has the seat, and the system frees the lock when the game dies. So a
//! file that can be locked belongs to no running game.

use std::cmp::Reverse;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use deltaplan_zone::client::{SavedSecret, SavedSeed};

use super::record::Record;
use crate::random_seed;

/// Only crashes leave files behind. Past this many, the oldest that no game holds are deleted.
const MAX_FILES: usize = 32;

/// Dropping it frees the lock and keeps the file.
pub struct SavedSeat {
    path: PathBuf,
    code: String,
    secret: SavedSecret,
    lock: File,
}

impl SavedSeat {
    pub fn save(folder: &Path, code: &str, name: &str, seed: SavedSeed) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        for old in newest_first(folder).into_iter().skip(MAX_FILES - 1) {
            if let Some(unused) = Self::take(old, String::new(), SavedSecret::Seed(SavedSeed::default())) {
                unused.discard();
            }
        }
        let number = u64::from_le_bytes(*random_seed().first_chunk().expect("a seed has 32 bytes"));
        let path = folder.join(format!("{number:016x}.json"));
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut lock = options.write(true).create_new(true).open(&path)?;
        lock.try_lock()?;
        lock.write_all(&serde_json::to_vec(&Record::new(code, name, seed.clone()))?)?;
        Ok(Self { path, code: code.into(), secret: SavedSecret::Seed(seed), lock })
    }

    /// The newest seat under this code and name that no running game holds. An empty code matches any
    /// whose secret is worthless to another server.
    pub fn find(folder: &Path, code: &str, name: &str) -> Option<Self> {
        newest_first(folder).into_iter().find_map(|path| {
            let saved: Record = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            let secret = saved.secret_for(code).filter(|_| saved.name == name)?;
            Self::take(path, saved.code, secret)
        })
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    /// A file is found only under its own name.
    pub fn other_name(&self) -> Option<&str> {
        None
    }

    pub fn secret(&self) -> &SavedSecret {
        &self.secret
    }

    /// The seat has ended. A file that can't be deleted holds a secret that no server takes.
    pub fn discard(self) {
        let _ = fs::remove_file(self.path);
        drop(self.lock);
    }

    fn take(path: PathBuf, code: String, secret: SavedSecret) -> Option<Self> {
        let lock = OpenOptions::new().write(true).open(&path).ok()?;
        // Its game may have deleted the file and let go of it since we opened it.
        (lock.try_lock().is_ok() && path.exists()).then_some(Self { path, code, secret, lock })
    }
}

fn newest_first(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    files.sort_by_cached_key(|path| Reverse(fs::metadata(path).and_then(|it| it.modified()).ok()));
    files
}
