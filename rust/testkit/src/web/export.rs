//! Exports a project for the web.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::template::template;
use super::threads::Threads;
use crate::{Host, Project, addon, namespaces_available, scratch, target_dir};

const TIMEOUT: Duration = Duration::from_secs(600);
const PRESETS: &str = "export_presets.cfg";
const SETTINGS: &str = "project.godot";
/// A template that is built here has no physics, and Godot would warn of that in the console.
const NO_PHYSICS: &str = "\n[physics]\n2d/physics_engine=\"Dummy\"\n3d/physics_engine=\"Dummy\"\n";
const PAGE: &str = "index.html";
const NEW_PRESET: &str = r#"name="Web"
platform="Web"
runnable=false
export_filter="all_resources"
include_filter=""
exclude_filter=""
"#;

/// Exports `project` with its preset "Web", or with a plain one, into a scratch folder whose page is `index.html`.
/// `args` become the game's user arguments. Any error or warning of the export fails it.
///
/// A project whose addon has no web library gets the checkout's.
pub fn export(project: &Project, threads: Threads, args: &[&str]) -> Result<TempDir> {
    let (folder, complaints) = export_with(project, threads, args, "")?;
    ensure!(complaints.is_empty(), "the web export has complained:\n{}", complaints.join("\n"));
    Ok(folder)
}

/// The same with more `options` for the preset, in lines such as `progressive_web_app/enabled=true`. It returns
/// the warnings and errors, and fails only if there is no page.
pub fn export_with(
    project: &Project,
    threads: Threads,
    args: &[&str],
    options: &str,
) -> Result<(TempDir, Vec<String>)> {
    add_library(project, threads)?;
    let template = template(threads)?;
    let options = format!(
        "custom_template/debug={}\nvariant/extensions_support=true\nvariant/thread_support={}\n{options}",
        json!(template),
        threads == Threads::On
    );
    let (folder, file) = (scratch()?, project.path().join(PRESETS));
    let original = fs::read_to_string(&file).ok();
    fs::write(&file, with_options(original.as_deref().unwrap_or_default(), &options))?;
    let settings = fs::read_to_string(project.path().join(SETTINGS))?;
    if template.starts_with(target_dir()) {
        project.write(SETTINGS, format!("{settings}{NO_PHYSICS}"))?;
    }
    let complaints = run_editor(project, &folder.path().join(PAGE));
    project.write(SETTINGS, settings)?;
    original.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text))?;
    let complaints = complaints?;
    set_arguments(&folder.path().join(PAGE), args)?;
    Ok((folder, complaints))
}

fn add_library(project: &Project, threads: Threads) -> Result<()> {
    let [built, copy] = [addon::source(), project.path().join(addon::FOLDER)]
        .map(|it| it.join("bin").join(threads.library()));
    if !copy.exists() {
        ensure!(built.is_file(), "{} is missing: run `cargo xtask build --web`", built.display());
        fs::create_dir_all(copy.with_file_name(""))?;
        fs::copy(built, copy)?;
    }
    Ok(())
}

/// Godot lets a section come again, and takes the last value of each key.
fn with_options(presets: &str, options: &str) -> String {
    let (mut sections, mut web) = (Vec::new(), None);
    for line in presets.lines().map(str::trim) {
        if line.starts_with("[preset.") && !line.ends_with(".options]") {
            sections.push(line.trim_matches(['[', ']']));
        } else if line == r#"name="Web""# {
            web = sections.last().copied();
        }
    }
    match web {
        Some(section) => format!("{presets}\n[{section}.options]\n{options}\n"),
        None => {
            format!("{presets}\n[preset.{0}]\n{NEW_PRESET}[preset.{0}.options]\n{options}\n", sections.len())
        }
    }
}

fn run_editor(project: &Project, page: &Path) -> Result<Vec<String>> {
    // The editor listens on fixed ports, which another editor may have.
    let machine = namespaces_available().then(Host::alone).transpose()?;
    let launch = project.launch("the web export").on(machine.as_ref());
    let mut editor = launch.engine_args(["--export-debug", "Web"]).engine_args([page]).start()?;
    let status = editor.wait(TIMEOUT)?;
    editor.check(status.success() && page.exists(), &format!("failed ({status})"))?;
    let is_complaint = |line: &&String| line.contains("ERROR:") || line.contains("WARNING:");
    Ok(editor.lines().iter().filter(is_complaint).cloned().collect())
}

/// A page has the engine's arguments in its configuration.
fn set_arguments(page: &Path, args: &[&str]) -> Result<()> {
    if args.is_empty() {
        return Ok(());
    }
    let html = fs::read_to_string(page)?;
    let (before, after) = html.split_once(r#""args":[]"#).context("the page has no place for arguments")?;
    // A `</script>` in an argument would end the page's script.
    let list = Value::from([&["--"], args].concat()).to_string().replace('<', r"\u003c");
    Ok(fs::write(page, format!(r#"{before}"args":{list}{after}"#))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_go_to_the_preset_for_the_web_or_to_a_new_one() {
        let linux = "[preset.0]\nname=\"Linux\"\n[preset.0.options]\n";
        let both =
            format!("{linux}[preset.1]\nname=\"Web\"\n[preset.1.options]\n[preset.2]\nname=\"macOS\"\n");
        assert_eq!(with_options(&both, "a=1"), format!("{both}\n[preset.1.options]\na=1\n"));
        assert!(
            with_options(linux, "a=1")
                .ends_with(&format!("[preset.1]\n{NEW_PRESET}[preset.1.options]\na=1\n"))
        );
    }
}
