//! Debian's packages, fetched with an apt state of its own: the system stays untouched.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::stdout_of;

/// The first Debian suite that has Godot 4.4 or newer.
pub const GODOT_SUITE: &str = "forky";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub fn is_debian() -> bool {
    Path::new("/etc/debian_version").exists()
}

pub struct Apt {
    state: PathBuf,
}

impl Apt {
    /// Reads the lists of `suites` into the folder `state`. `kind` is `deb` or `deb-src`.
    pub fn update(state: &Path, kind: &str, suites: &[&str]) -> Result<Self> {
        let (apt, mirror) = (Self { state: state.to_owned() }, mirror()?);
        fs::create_dir_all(apt.archives().join("partial"))?;
        fs::create_dir_all(state.join("lists/partial"))?;
        fs::write(state.join("status"), "")?;
        let sources =
            suites.iter().map(|suite| format!("{kind} [signed-by={KEYRING}] {mirror} {suite} main\n"));
        fs::write(state.join("sources.list"), sources.collect::<String>())?;
        stdout_of(apt.command().arg("update")).map(|_| apt)
    }

    /// The archives of `packages` and of all that they depend on.
    pub fn download(&self, packages: &[&str]) -> Result<Vec<PathBuf>> {
        stdout_of(
            self.command().args(["install", "--download-only", "--no-install-recommends"]).args(packages),
        )?;
        let mut files =
            fs::read_dir(self.archives())?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "deb"));
        Ok(files)
    }

    /// Unpacks a source package, with Debian's patches applied, and returns its folder.
    pub fn source(&self, package: &str, suite: &str) -> Result<PathBuf> {
        let folder = self.state.join("sources").join(package);
        fs::create_dir_all(&folder)?;
        stdout_of(self.command().arg("source").arg(format!("{package}/{suite}")).current_dir(&folder))?;
        let unpacked = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).find(|path| path.is_dir());
        unpacked.with_context(|| format!("apt has not unpacked {package}"))
    }

    fn archives(&self) -> PathBuf {
        self.state.join("cache/archives")
    }

    fn command(&self) -> Command {
        let mut command = Command::new("apt-get");
        for (option, name) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::State::Lists", "lists"),
            ("Dir::State::status", "status"),
            ("Dir::Cache", "cache"),
        ] {
            command.arg("-o").arg(format!("{option}={}", self.state.join(name).display()));
        }
        // A snapshot mirror's index has expired; its signature is still checked.
        for option in
            ["Dir::Etc::SourceParts=/dev/null", "Debug::NoLocking=1", "Acquire::Check-Valid-Until=false"]
        {
            command.args(["-o", option]);
        }
        command.arg("-qq");
        command
    }
}

/// The machine's own Debian mirror, read from its sources so that no package lists are needed.
fn mirror() -> Result<String> {
    let mut command = Command::new("apt-get");
    command.args(["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]);
    let sources = stdout_of(command.arg("Component: main"))?;
    let os_release = fs::read_to_string("/etc/os-release")?;
    let codename = os_release.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    let is_main_suite =
        |suite: &str| Some(suite) == codename || ["stable", "testing", "unstable"].contains(&suite);
    let mirrors = sources.lines().filter_map(|line| line.split_once(' '));
    let (_, uri) = mirrors
        .filter(|(suite, _)| is_main_suite(suite))
        .min_by_key(|(_, uri)| !uri.trim_end_matches('/').ends_with("/debian"))
        .context("apt's sources name no Debian mirror")?;
    Ok(uri.to_owned())
}
