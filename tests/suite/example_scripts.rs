//! The case files in `tests/EXAMPLE`, each of which runs inside a copy of `examples/EXAMPLE`. `build.rs` finds them.

use std::process::Command;

use anyhow::Result;
use deltaplan_testkit::{Game, Process, Project, copy_tree, godot, isolated, root};

use crate::harness::{CASE_FILE_TIMEOUT, TIMEOUT, program};

const SECRET: (&str, &str) = ("DELTAPLAN_WORKER_SECRET", "the secret of the workers");

/// A server that allows guests, with the example as its worker.
fn start_site(project: &Project, address: &str) -> Result<(Process, Game)> {
    let mut serve = Command::new(program("deltaplan-server"));
    serve.envs([SECRET]).args(["--allow-guests", "--addr", address]).current_dir(project.path());
    let mut server = Process::serve(serve)?;
    let worker = project
        .launch("a worker")
        .env(SECRET.0, SECRET.1)
        .args([format!("--match-worker={address}")])
        .start()?;
    server.wait_for("worker takes matches", TIMEOUT).map(|_| (server, worker))
}

fn run_cases(example: &str, file: &str, options: &[&str]) -> Result<()> {
    isolated(|| {
        let project = Project::copy_of(format!("examples/{example}"))?;
        let unneeded = ["project.godot", ".godot", "addons", "cases", "roles"];
        copy_tree(&root().join("tests/godot"), project.path(), &unneeded)?;
        copy_tree(&root().join("tests").join(example), &project.path().join("tests"), &[])?;
        project.import()?;
        let address = options.iter().find_map(|option| option.strip_prefix("site="));
        let _site = address.map(|address| start_site(&project, address)).transpose()?;
        let launch = project.launch(file).engine_args(["res://runner.tscn"]);
        let launch = launch.args([format!("tests/{file}.gd"), format!("godot={}", godot()?.display())]);
        launch.args(options).start()?.finish(2 * CASE_FILE_TIMEOUT).map(drop)
    })
}

macro_rules! case_file {
    ($example:ident, $file:ident, $options:expr) => {
        #[test]
        fn $file() -> anyhow::Result<()> {
            super::run_cases(stringify!($example), stringify!($file), &$options)
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/example_scripts.rs"));
