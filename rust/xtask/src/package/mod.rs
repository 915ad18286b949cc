//! `cargo xtask package`

pub mod archive;
mod inspect;
mod notices;
pub mod platform;
pub mod web;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use deltaplan_testkit::root;
use sha2::{Digest, Sha256};

use archive::Addon;
use platform::{Platform, Toolchain, VERSION};

#[derive(clap::Args)]
pub struct Options {
    /// Build just these, and fail if one can't be built [default: all that this machine can build]
    platforms: Vec<Platform>,
    /// Also pack the libraries of an addon zip that another machine built
    #[arg(long, value_name = "ZIP")]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    toolchain: Toolchain,
}

pub fn dist() -> PathBuf {
    root().join("dist")
}

pub fn zip_name() -> String {
    format!("deltaplan_net-{VERSION}.zip")
}

pub fn run(options: &Options) -> Result<()> {
    let addon = Addon::without_libraries()?;
    for zip in &options.merge {
        addon.merge(zip)?;
    }
    let (platforms, left_out) = choose(options, &addon)?;
    ensure!(
        left_out.len() < Platform::value_variants().len(),
        "this machine can build no platform:\n{}",
        left_out.join("\n")
    );

    let mut servers = Vec::new();
    for platform in platforms {
        println!("Building for {platform}");
        servers.extend(options.toolchain.build(platform, &addon.bin())?);
    }
    fs::write(addon.path().join("THIRD_PARTY_NOTICES.md"), notices::for_addon()?)?;

    // An earlier run's files would pass for part of this release.
    let dist = dist();
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    fs::create_dir(&dist)?;
    addon.write_zip(&dist.join(zip_name()))?;
    for server in &servers {
        fs::copy(server, dist.join(server.file_name().unwrap_or_default()))?;
    }
    if !servers.is_empty() {
        fs::write(dist.join("deltaplan-server-notices.md"), notices::for_server()?)?;
    }
    write_checksums(&dist)?;

    println!("\nIn the zip:");
    print_sizes(&addon.bin())?;
    println!("In dist/:");
    print_sizes(&dist)?;
    left_out.iter().for_each(|reason| println!("Left out {reason}"));
    Ok(())
}

/// The platforms to build, and for each one that the zip will lack, why.
fn choose(options: &Options, addon: &Addon) -> Result<(Vec<Platform>, Vec<String>)> {
    let (mut platforms, mut left_out) = (Vec::new(), Vec::new());
    for &platform in Platform::value_variants() {
        let is_named = options.platforms.contains(&platform);
        if !is_named && platform.libraries().iter().all(|library| addon.bin().join(library).exists()) {
            continue;
        }
        match options.toolchain.lacks(platform) {
            Some(need) if is_named => bail!("cannot build for {platform}: it needs {need}"),
            Some(need) => left_out.push(format!("{platform}: it needs {need}")),
            None if is_named || options.platforms.is_empty() => platforms.push(platform),
            None => left_out.push(format!("{platform}: it was not asked for")),
        }
    }
    Ok((platforms, left_out))
}

/// In the format that `sha256sum --check` reads.
fn write_checksums(folder: &Path) -> Result<()> {
    let mut sums = String::new();
    for name in archive::files_in(folder)? {
        sums += &format!("{}  {name}\n", hex::encode(Sha256::digest(fs::read(folder.join(&name))?)));
    }
    Ok(fs::write(folder.join("SHA256SUMS"), sums)?)
}

fn print_sizes(folder: &Path) -> Result<()> {
    for name in archive::files_in(folder)? {
        println!("{:7.2} MB  {name}", folder.join(&name).metadata()?.len() as f64 / 1e6);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use deltaplan_testkit::{addon, scratch};

    use super::*;

    #[test]
    fn checksums_are_written_as_sha256sum_writes_them() -> Result<()> {
        let folder = scratch()?;
        fs::write(folder.path().join("file"), "abc")?;
        write_checksums(folder.path())?;
        assert_eq!(
            fs::read_to_string(folder.path().join("SHA256SUMS"))?,
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  file\n"
        );
        Ok(())
    }

    #[test]
    fn the_plugin_has_the_version_of_the_workspace() -> Result<()> {
        let plugin = fs::read_to_string(addon::source().join("plugin.cfg"))?;
        assert!(plugin.contains(&format!("version=\"{VERSION}\"")), "plugin.cfg must say {VERSION}");
        Ok(())
    }

    #[test]
    fn godot_looks_for_each_library_where_it_is_packed() -> Result<()> {
        let extension = fs::read_to_string(addon::source().join("deltaplan_net.gdextension"))?;
        for library in Platform::value_variants().iter().flat_map(|platform| platform.libraries()) {
            assert!(extension.contains(&format!("= \"bin/{library}\"")), "{library}");
        }
        Ok(())
    }

    /// Projects refer to scripts by UID. Without these files, an update of the addon could change them.
    #[test]
    fn every_script_ships_with_its_uid() -> Result<()> {
        let files = archive::files_in(&addon::source())?;
        for script in files.iter().filter(|name| name.ends_with(".gd") || name.ends_with(".gdextension")) {
            assert!(
                files.contains(&format!("{script}.uid")),
                "commit the .uid that Godot makes for {script}"
            );
        }
        Ok(())
    }
}
