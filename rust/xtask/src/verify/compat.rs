//! Released builds against today's. The scenarios are in `tests/compat`.

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{godot, namespaces_available, run};

use crate::build;
use crate::releases::{built, commit_of, recorded};
use crate::tools::cargo;

/// With no `releases`, it checks all that are recorded.
pub fn check(releases: &[String]) -> Result<()> {
    ensure!(namespaces_available(), "this check needs Linux with user namespaces");
    let recorded = recorded()?;
    let releases = if releases.is_empty() { &recorded } else { releases };
    let commits = releases.iter().map(|release| commit_of(release)).collect::<Result<Vec<_>>>()?;
    build::everything()?;
    for (release, commit) in releases.iter().zip(commits) {
        let checkout =
            built(&commit, false).with_context(|| format!("cannot build the release {release}"))?;
        let mut tests = cargo();
        tests.arg("test").args(build::EVERYTHING).args(["--test", "compat", "--", "--test-threads", "4"]);
        run(tests.env("GODOT", godot()?).env("DELTAPLAN_RELEASE", checkout))?;
        println!("The release {release} and this checkout work together");
    }
    Ok(())
}
