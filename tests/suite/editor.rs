//! The addon in Godot's editor.

use std::time::Duration;

use anyhow::Result;
use deltaplan_testkit::{Project, addon, isolated, scratch};

const EDITOR_TIMEOUT: Duration = Duration::from_secs(400);
const WEB_PRESET: &str = r#"[preset.0]
name="Web"
platform="Web"
runnable=false
export_filter="all_resources"
include_filter=""
exclude_filter=""
[preset.0.options]
"#;

/// Makes a plugin of one of the project's scripts.
fn add_inspection(project: &Project, script: &str) -> Result<()> {
    let about = "name=\"Inspection\"\ndescription=\"\"\nauthor=\"\"\nversion=\"\"";
    project.write("addons/inspection/plugin.cfg", format!("[plugin]\n{about}\nscript=\"../../{script}\"\n"))
}

fn enable(project: &Project, plugins: &[&str]) -> Result<()> {
    let files: Vec<_> = plugins.iter().map(|name| format!("\"res://addons/{name}/plugin.cfg\"")).collect();
    let settings = std::fs::read_to_string(project.path().join("project.godot"))?;
    let list = files.join(", ");
    project
        .write("project.godot", format!("{settings}\n[editor_plugins]\nenabled=PackedStringArray({list})\n"))
}

#[test]
fn the_plugin_manages_autoloads_and_every_member_has_help() -> Result<()> {
    isolated(|| {
        let project = Project::copy_of("tests/editor")?;
        // Godot adds an extension's help only to a help cache that an earlier run has left.
        let cache = scratch()?;
        let launch = |label| project.launch(label).env("XDG_CACHE_HOME", cache.path());
        launch("the import").engine_args(["--import"]).start()?.finish(EDITOR_TIMEOUT)?;
        add_inspection(&project, "inspection.gd")?;
        enable(&project, &["inspection"])?;
        let mut editor = launch("the editor").engine_args(["--editor"]).start()?;
        editor.wait_for("checked the editor", EDITOR_TIMEOUT)?;
        editor.finish(EDITOR_TIMEOUT).map(drop)
    })
}

#[test]
fn each_wrong_setting_for_the_web_is_named_in_the_dialog_and_in_the_export() -> Result<()> {
    isolated(|| {
        let project = Project::copy_of("tests/editor")?;
        add_inspection(&project, "web_presets.gd")?;
        enable(&project, &["deltaplan_net", "inspection"])?;
        let mut editor = project.launch("the editor").engine_args(["--editor"]).start()?;
        editor.wait_for("checked the presets", EDITOR_TIMEOUT)?;
        editor.finish(EDITOR_TIMEOUT).map(drop)
    })
}

#[test]
fn a_web_export_that_cannot_load_the_library_tells_its_player_why() -> Result<()> {
    isolated(|| {
        let (project, exported) = (Project::copy_of("tests/editor")?, scratch()?);
        enable(&project, &["deltaplan_net"])?;
        project.write(&format!("{}/bin/web/deltaplan_net.wasm", addon::FOLDER), "")?;
        for (name, has_extensions, cause) in
            [("index", false, "Extensions Support is off"), ("deltaplan_net", true, "With this Export Path")]
        {
            let pack = exported.path().join(name).with_extension("pck");
            project.write(
                "export_presets.cfg",
                format!("{WEB_PRESET}variant/extensions_support={has_extensions}"),
            )?;
            let export =
                project.launch("the export").engine_args(["--export-pack", "Web"]).engine_args([&pack]);
            export.start()?.finish(EDITOR_TIMEOUT)?;

            let empty = Project::at(exported.path().to_owned());
            let game = empty.launch("the game").engine_args(["--main-pack"]).engine_args([&pack]);
            let mut game = game.engine_args(["--script", "res://diagnosis.gd"]).start()?;
            let text = game.wait_for("diagnosis:", EDITOR_TIMEOUT)?;
            assert!(text.contains(&format!("Its author must export it again: {cause}")), "{text}");
        }
        Ok(())
    })
}
