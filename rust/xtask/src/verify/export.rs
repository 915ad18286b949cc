//! A game developer's way from the zip to two exported games, in a project outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{Host, Network, Process, Project, addon, copy_tree, godot, root, run};

use crate::package::archive::{files_in, unzip};

const TIMEOUT: Duration = Duration::from_secs(240);
const PLAY_TIMEOUT: Duration = Duration::from_secs(60);
/// The editor's own language server and debug adapter.
const EDITOR_PORTS: [&str; 2] = ["127.0.0.1:6005", "127.0.0.1:6006"];
const NO_TEMPLATE: &str = "it needs Godot's Linux release template: set GODOT_TEMPLATE to that file";

pub fn check(zip: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let template = template(folder.path())?.context(NO_TEMPLATE)?;
    let project = set_up("tests/export", folder.path().join("Моя игра"), zip, &template)?;

    let host = Host::alone()?;
    for label in ["the first editor", "the reloaded editor"] {
        edit(&project, &host, label)?;
    }
    let game = folder.path().join("exported/game.x86_64");
    fs::create_dir(folder.path().join("exported"))?;
    export_release(&project, &host, &game)?;

    replays_agree(&project, &game, &host, &folder.path().join("match.replay"))?;
    warns_of_what_is_missing(&project, &host, &folder.path().join("lacking.pck"))?;
    fs::remove_dir_all(project.path())?;
    play(&game)?;
    play_without_library(&game, &host)?;
    export_with_fallback(zip, &template, folder.path(), &host)?;
    println!("Two games exported from {} played together", zip.display());
    Ok(())
}

/// Opens the editor with the plugin enabled, and closes it.
fn edit(project: &Project, host: &Host, label: &str) -> Result<()> {
    let mut editor = project.launch(label).on(host).engine_args(["--editor"]).args(["develop"]).start()?;
    editor.wait_for("the editor is open", TIMEOUT)?;
    for socket in host.shell("ss --no-header --all --numeric --tcp --udp")?.lines() {
        ensure!(EDITOR_PORTS.iter().any(|port| socket.contains(port)), "{label} has a socket: {socket}");
    }
    editor.cue("close", "")?;
    editor.finish(TIMEOUT).map(drop)
}

/// Returns what the editor printed.
fn export(project: &Project, host: &Host, how: [&str; 2], to: &Path) -> Result<String> {
    let mut editor = project.launch("the export").on(host).engine_args(how).engine_args([to]).start()?;
    editor.wait(TIMEOUT)?;
    editor.check(to.exists(), &format!("did not write {}", to.display()))?;
    Ok(editor.lines().join("\n"))
}

fn export_release(project: &Project, host: &Host, game: &Path) -> Result<()> {
    let log = export(project, host, ["--export-release", "Linux"], game)?;
    ensure!(!log.contains("WARNING") && !log.contains("ERROR"), "the export complained:\n{log}");
    Ok(())
}

/// Starts an exported game. It keeps its files in `home`, and finds its cues there.
fn start(game: &Path, host: &Host, home: &Path, arguments: &[&str]) -> Result<Process> {
    let mut command = host.command(game);
    command.args(["--headless", "--"]).args(arguments).env("GODOT_SILENCE_ROOT_WARNING", "1");
    command.env("XDG_DATA_HOME", home).env("DELTAPLAN_CUES", home);
    Process::spawn(&format!("the exported game of {}", arguments[0]), command)
}

/// The editor's build and the release template each play one match, and check the other's replay of it.
fn replays_agree(project: &Project, game: &Path, host: &Host, replay: &Path) -> Result<()> {
    let in_editor = || project.launch("the debug game").on(host).args(["Ann"]).args([replay]).start();
    let hash = in_editor()?.wait_for("played:", PLAY_TIMEOUT)?;
    let mut release = start(game, host, &replay.with_extension("home"), &["Ann", &replay.to_string_lossy()])?;
    let mut hashes = vec![release.wait_for("checked:", PLAY_TIMEOUT)?];
    release.wait_for("answers: ,,BAD_ARGUMENTS", PLAY_TIMEOUT)?;
    hashes.push(release.wait_for("played:", PLAY_TIMEOUT)?);
    hashes.push(in_editor()?.wait_for("checked:", PLAY_TIMEOUT)?);
    ensure!(hash.len() == 16 && hashes.iter().all(|other| *other == hash), "{hash} became {hashes:?}");
    Ok(())
}

/// Exports packs, which need no template.
fn warns_of_what_is_missing(project: &Project, host: &Host, pack: &Path) -> Result<()> {
    let warns = |preset, warnings: &[&str]| {
        let log = export(project, host, ["--export-pack", preset], pack)?;
        for warning in warnings {
            ensure!(log.contains(warning), "the {preset} export did not say {warning:?}:\n{log}");
        }
        Ok(())
    };
    warns("Web", &["The game will have no networking. Extensions Support is off"])?;
    warns("macOS", &["<key>NSLocalNetworkUsageDescription</key>"])?;

    let windows = project.path().join(addon::FOLDER).join("bin/windows-x86_64");
    if windows.exists() {
        fs::remove_dir_all(windows)?;
    }
    fs::remove_file(project.path().join("game.proto"))?;
    warns(
        "Windows",
        &["windows-x86_64/deltaplan_net.dll is missing", "names res://game.proto, which does not exist"],
    )
}

fn play(game: &Path) -> Result<()> {
    let [(ann, _), (bob, _)] = Network::new()?.lan()?;
    let home = tempfile::tempdir()?;
    let mut games = [start(game, &ann, home.path(), &["Ann"])?, start(game, &bob, home.path(), &["Bob"])?];
    for game in &mut games {
        game.wait_for("is a release export: true", PLAY_TIMEOUT)?;
        game.wait_for("entered zone", PLAY_TIMEOUT)?;
    }
    for (game, sight) in
        games.iter_mut().zip(["sees Bob at 200 m with flaps 0", "sees Ann at 100 m with flaps 0"])
    {
        game.wait_for(sight, PLAY_TIMEOUT)?;
    }
    fs::write(home.path().join("close"), "")?;
    for game in &mut games {
        let status = game.wait(TIMEOUT)?;
        let is_clean = status.success() && !game.has_printed(&["ERROR", "WARNING"]);
        game.check(is_clean, &format!("did not end cleanly ({status})"))?;
    }
    Ok(())
}

/// As after an antivirus has taken the library away.
fn play_without_library(game: &Path, host: &Host) -> Result<()> {
    let (library, home) = (game.with_file_name(addon::library_name()), tempfile::tempdir()?);
    fs::remove_file(&library)?;
    let mut game = start(game, host, home.path(), &["Ann"])?;
    game.wait_for(&format!("\"{}\" is missing", library.display()), PLAY_TIMEOUT)?;
    game.wait_for("plays alone: true", PLAY_TIMEOUT)?;
    let is_clean = game.wait(TIMEOUT)?.success() && !game.has_printed(&["SCRIPT ERROR"]);
    game.check(is_clean, "did not end cleanly")
}

/// For a platform whose library the zip lacks.
fn export_with_fallback(zip: &Path, template: &Path, folder: &Path, host: &Host) -> Result<()> {
    let project = set_up("examples/fallback", folder.join("fallback"), zip, template)?;
    let extension = format!("{}/deltaplan_net.gdextension", addon::FOLDER);
    project.write(".godot/extension_list.cfg", format!("res://{extension}\n"))?;
    // The editor keeps its library, and the export is told of one that is missing.
    let libraries = fs::read_to_string(project.path().join(&extension))?
        .replace("linux.single.x86_64", "linux.template.x86_64 = \"bin/none.so\"\nlinux.editor.x86_64");
    project.write(&extension, libraries)?;
    let game = folder.join("exported/fallback.x86_64");
    export_release(&project, host, &game)?;
    fs::remove_dir_all(project.path())?;

    let home = folder.join("home");
    let mut games = [start(&game, host, &home, &["host"])?, start(&game, host, &home, &["guest"])?];
    for (game, sight) in games.iter_mut().zip(["sees Bob", "sees Ann"]) {
        game.wait_for("runs on its own scripts", PLAY_TIMEOUT)?;
        game.wait_for(sight, PLAY_TIMEOUT)?;
        ensure!(!game.has_printed(&["SCRIPT ERROR"]), game.failure("logged a script error"));
    }
    Ok(())
}

/// Copies the project `original` to `folder`, with the addon from `zip` and with presets that use `template`.
fn set_up(original: &str, folder: PathBuf, zip: &Path, template: &Path) -> Result<Project> {
    copy_tree(&root().join(original), &folder, &[".godot", "addons"])?;
    unzip(zip, &folder)?;
    let presets = fs::read_to_string(root().join("tests/export/export_presets.cfg"))?;
    fs::write(folder.join("export_presets.cfg"), presets.replace("$TEMPLATE", &template.to_string_lossy()))?;
    Ok(Project::at(folder))
}

/// `$GODOT_TEMPLATE`, or the template that was unpacked with Debian's Godot, made to run from there.
fn template(scratch: &Path) -> Result<Option<PathBuf>> {
    if let Some(chosen) = std::env::var_os("GODOT_TEMPLATE") {
        return Ok(Some(std::path::absolute(chosen)?));
    }
    let unpacked = godot()?.with_file_name("root/usr");
    let (original, copy) = (unpacked.join("bin/godot-template-release"), scratch.join("template"));
    if !original.exists() {
        return Ok(None);
    }
    let libraries = unpacked.join("lib/x86_64-linux-gnu");
    let mut patchelf = Command::new("patchelf");
    patchelf.arg("--set-interpreter").arg(libraries.join("ld-linux-x86-64.so.2"));
    patchelf.args(["--force-rpath", "--set-rpath", &format!("{0}:{0}/pulseaudio", libraries.display())]);
    run(patchelf.arg("--output").arg(&copy).arg(original))?;
    // libpulse would look for these at a fixed path of the system, unless they are loaded already.
    for library in files_in(&libraries.join("pulseaudio"))? {
        run(Command::new("patchelf").arg("--add-needed").arg(library).arg(&copy))?;
    }
    Ok(Some(copy))
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use deltaplan_testkit::{is_installed, namespaces_available, scratch, skip};

    use super::*;
    use crate::package::archive::Addon;

    #[test]
    fn two_games_exported_from_a_zip_play_together() -> Result<()> {
        let folder = scratch()?;
        if !namespaces_available() || !is_installed("patchelf") {
            return skip("it needs Linux user namespaces, iproute2 and patchelf");
        }
        if template(folder.path())?.is_none() {
            return skip(NO_TEMPLATE);
        }
        let (zip, packed) = (folder.path().join("addon.zip"), Addon::without_libraries()?);
        copy_tree(&addon::source().join("bin"), &packed.bin(), &[])?;
        packed.write_zip(&zip)?;
        check(&zip)
    }
}
