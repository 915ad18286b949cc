//! The programs that the commands run.

use std::process::Command;

/// `program`, to be run in the checkout's top folder.
pub fn tool(program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(deltaplan_testkit::root());
    // `cargo run` describes xtask's own package in these. Build scripts that watch them (ring's does)
    // would run again whenever cargo is called by hand and by xtask in turn.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    command
}

pub fn cargo() -> Command {
    tool("cargo")
}
