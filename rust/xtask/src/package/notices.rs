//! Third-party notices, gathered from the crates that are compiled in.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use deltaplan_testkit::stdout_of;
use deltaplan_testkit::web::Threads;
use serde_json::Value;

use super::archive::files_in;
use super::platform::{LINUX, MACOS, WINDOWS};
use super::web;
use crate::tools::cmd;

const RUNTIMES: &str = "\
The binaries also hold Rust's standard library (MIT OR Apache-2.0, <https://github.com/rust-lang/rust>). Those
for Windows hold parts of the MinGW-w64 runtime (<https://www.mingw-w64.org>) and of libgcc (GPL-3.0 with the GCC
Runtime Library Exception). Those for the web hold parts of Emscripten (MIT, <https://emscripten.org>).";

pub fn for_addon() -> Result<String> {
    let preface = format!(
        "The libraries in `bin/` hold the Rust crates below, unchanged. Ship this file with your game.\n\n\
         The source of the crates under the Mozilla Public License 2.0 (<https://mozilla.org/MPL/2.0/>) is at the\n\
         address in their row. That licence covers those crates' files alone, not your game.\n\n{RUNTIMES}"
    );
    let mut linked = tree(&["--package", "deltaplan-godot"], &[LINUX, WINDOWS, MACOS[0], MACOS[1]])?;
    for threads in Threads::BOTH {
        linked.extend(tree(&web::selection(threads), &[web::TARGET])?);
    }
    notices(&linked, &preface)
}

pub fn for_server() -> Result<String> {
    let preface = format!(
        "`deltaplan-server` holds the Rust crates below, unchanged.\n\n{RUNTIMES}\n\n\
         The Linux server is linked statically with the GNU C Library (LGPL-2.1-or-later,\n\
         <https://www.gnu.org/software/libc/>). To link it with another copy, build it from its source."
    );
    notices(&tree(&["--package", "deltaplan-server"], &[LINUX, WINDOWS])?, &preface)
}

fn notices(linked: &BTreeSet<String>, preface: &str) -> Result<String> {
    let mut page = format!("# Third-party notices\n\n{preface}\n\n");
    page += "| Crate | Licence | Authors | Source |\n|---|---|---|---|\n";
    let mut users_of_text: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, details) in describe(linked)? {
        let text = |key: &str| details[key].as_str().with_context(|| format!("{name} states no {key}"));
        let authors = details["authors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let authors: Vec<_> = authors.filter_map(|author| author.split(" <").next()).collect();
        let (licence, source) = (text("license")?, text("repository")?);
        writeln!(page, "| {name} | {licence} | {} | <{source}> |", authors.join(", "))?;

        let folder = Path::new(text("manifest_path")?).with_file_name("");
        for file in files_in(&folder)?.into_iter().filter(|file| is_licence(file)) {
            let licence = String::from_utf8_lossy(&fs::read(folder.join(file))?).replace('\r', "");
            let licence = licence.trim_start_matches('\n').trim_end().to_owned();
            users_of_text.entry(licence).or_default().insert(name.clone());
        }
    }
    let mut sections: Vec<_> = users_of_text.into_iter().map(|(text, users)| (users, text)).collect();
    sections.sort();
    for (users, text) in sections {
        write!(page, "\n## {}\n\n````text\n{text}\n````\n", Vec::from_iter(users).join(", "))?;
    }
    Ok(page)
}

/// The name and version of each crate that cargo's arguments in `selection` link on one of `targets`.
fn tree(selection: &[&str], targets: &[&str]) -> Result<BTreeSet<String>> {
    let mut tree = cmd!("cargo tree --locked --edges=normal,no-proc-macro --prefix=none {selection...}");
    let tree = stdout_of(tree.args(targets.iter().map(|target| format!("--target={target}"))))?;
    Ok(tree.lines().map(|line| line.trim_end_matches(" (*)").to_owned()).collect())
}

/// Cargo's description of each foreign crate among them.
fn describe(linked: &BTreeSet<String>) -> Result<BTreeMap<String, Value>> {
    let metadata = stdout_of(&mut cmd!("cargo metadata --locked --format-version=1"))?;
    let packages: Vec<Value> = serde_json::from_value(metadata.parse::<Value>()?["packages"].take())?;
    let name_of =
        |details: &Value| Some(format!("{} v{}", details["name"].as_str()?, details["version"].as_str()?));
    // The tree names our own crates with their folder, so they find no match.
    let named = packages.into_iter().filter_map(|details| Some((name_of(&details)?, details)));
    Ok(named.filter(|(name, _)| linked.contains(name.as_str())).collect())
}

fn is_licence(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_uppercase();
    ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|start| name.starts_with(start))
        && !name.ends_with(".RS")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_notices_name_what_is_linked_on_any_platform_and_nothing_else() -> anyhow::Result<()> {
        let notices = super::for_addon()?;
        let row = |name: &str| notices.lines().find(|line| line.starts_with(&format!("| {name} v")));
        assert!(row("godot-core").is_some_and(|row| row.contains("MPL-2.0") && row.contains("<https://")));
        for name in ["tungstenite", "ring", "schannel", "security-framework"] {
            assert!(row(name).is_some(), "{name} is missing");
        }
        for name in [
            "deltaplan-zone",
            "clap",
            "proptest",
            "prost-build",
            "tokio-postgres",
            "libsqlite3-sys",
            "jsonwebtoken",
        ] {
            assert_eq!(row(name), None);
        }
        assert!(notices.contains("Permission is hereby granted") && notices.contains("Brian Smith"));
        Ok(())
    }
}
