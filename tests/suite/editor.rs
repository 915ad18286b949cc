//! The addon in Godot's editor.

use std::time::Duration;

use anyhow::Result;
use deltaplan_testkit::{Project, isolated};

const EDITOR_PATIENCE: Duration = Duration::from_secs(400);

#[test]
fn the_plugin_manages_autoloads_and_every_member_has_help() -> Result<()> {
    isolated(|| {
        let project = Project::copy_of("tests/editor")?;
        let mut editor = project.launch("the editor").engine_args(["--editor"]).start()?;
        editor.wait_for("checked the editor", EDITOR_PATIENCE)?;
        editor.finish(EDITOR_PATIENCE).map(drop)
    })
}
