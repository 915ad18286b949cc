//! Finds an export template for the web.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::from_source;
use super::threads::Threads;
use crate::{engine, godot, target_dir};

/// A debug template with extension support for the running Godot: the official one if it is installed, else one
/// that is built once from Debian's source packages and kept in `target/web/templates`.
pub fn template(threads: Threads) -> Result<PathBuf> {
    let version = engine::version_of(godot()?)?;
    let release = release_of(&version);
    let name = match threads {
        Threads::Off => "web_dlink_nothreads_debug.zip",
        Threads::On => "web_dlink_debug.zip",
    };
    let cache = target_dir().join("web/templates");
    let mut known =
        official_folders()?.into_iter().chain([cache.clone()]).map(|it| it.join(release).join(name));
    if let Some(found) = known.find(|file| file.is_file()) {
        return Ok(found);
    }

    let (cached, folder) = (cache.join(release).join(name), target_dir().join("web/template"));
    fs::create_dir_all(cache.join(release))?;
    fs::create_dir_all(&folder)?;
    eprintln!("No {name} is installed for Godot {release}: building one in {}", folder.display());
    // Several processes may get here at once.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    if !cached.is_file() {
        let built = from_source::build(&folder, release, threads).with_context(|| {
            format!(
                "the export templates of Godot {release} are needed. Install them in the editor, under \
                 Editor > Manage Export Templates. Building {name} from source has failed"
            )
        })?;
        // The cache never holds half a file.
        let draft = cached.with_extension("draft");
        fs::copy(built, &draft)?;
        fs::rename(draft, &cached)?;
    }
    Ok(cached)
}

/// The numbers and the status, by which Godot names the folder of its templates.
fn release_of(version: &str) -> &str {
    let status = version.find(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(0);
    version[status..].find('.').map_or(version, |length| &version[..status + length])
}

/// Where the editor installs templates: beside itself if it is self-contained, else among the user's data.
fn official_folders() -> Result<Vec<PathBuf>> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |path| env::home_dir().map(|home| home.join(path));
    let data = match env::consts::OS {
        "windows" => variable("APPDATA").map(|data| data.join("Godot")),
        "macos" => in_home("Library/Application Support/Godot"),
        _ => {
            variable("XDG_DATA_HOME").map(|data| data.join("godot")).or_else(|| in_home(".local/share/godot"))
        }
    };
    let folders = [godot()?.with_file_name("editor_data")].into_iter().chain(data);
    Ok(folders.map(|folder| folder.join("export_templates")).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_release_is_named_as_the_folder_of_its_templates() {
        for (version, release) in [
            ("4.6.3.stable.debian4.6.3+ds-2", "4.6.3.stable"),
            ("4.7.stable.official.5b4e0cb0f", "4.7.stable"),
            ("4.8.beta2", "4.8.beta2"),
        ] {
            assert_eq!(super::release_of(version), release);
        }
    }
}
