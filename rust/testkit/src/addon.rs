//! Where the addon and its library lie.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{copy_tree, root};

/// The addon's folder inside a Godot project.
pub const FOLDER: &str = "addons/deltaplan_net";

/// Names a library, such as a release build, for tests to load instead of the one in `bin/`.
pub const LIBRARY_VARIABLE: &str = "DELTAPLAN_NET_LIBRARY";

/// Each with its file and its base.
const GLOBAL_CLASSES: [(&str, &str, &str); 5] = [
    ("NetInterpolator", "net_interpolator.gd", "Node"),
    ("NetLobby", "net_lobby.gd", "CanvasLayer"),
    ("NetMatchRules", "net_match_rules.gd", "RefCounted"),
    ("NetMultiplayerPeer", "net_multiplayer_peer.gd", "NetPeerExtension"),
    ("NetSpawner", "net_spawner.gd", "MultiplayerSpawner"),
];

/// The addon's folder in the checkout.
pub fn source() -> PathBuf {
    source_in(root())
}

/// The same in any checkout, such as a release's.
pub fn source_in(checkout: &Path) -> PathBuf {
    checkout.join("godot").join(FOLDER)
}

/// The library's file name on this platform.
pub fn library_name() -> String {
    format!("{DLL_PREFIX}deltaplan_net{DLL_SUFFIX}")
}

/// Puts `library` where the `.gdextension` of the addon at `addon` looks for it on this platform.
pub fn install_library(library: &Path, addon: &Path) -> Result<PathBuf> {
    let installed = library_in(addon);
    fs::create_dir_all(installed.parent().expect("the library lies in bin/"))?;
    // Writing over a loaded library would crash the game that has it mapped.
    if installed.exists() {
        fs::remove_file(&installed)?;
    }
    fs::hard_link(library, &installed)
        .or_else(|_| fs::copy(library, &installed).map(drop))
        .with_context(|| format!("cannot copy {} to {}", library.display(), installed.display()))?;
    Ok(installed)
}

/// Copies the addon into a Godot project, replacing an earlier copy.
pub fn install(project: &Path) -> Result<()> {
    let library =
        std::env::var_os(LIBRARY_VARIABLE).map_or_else(|| library_in(&source()), |path| root().join(path));
    ensure!(library.is_file(), "{} is missing: run `cargo xtask build`", library.display());
    install_from(&source(), &library, project)
}

/// The same for the addon at `source`, with this library.
pub(crate) fn install_from(source: &Path, library: &Path, project: &Path) -> Result<()> {
    let copy = project.join(FOLDER);
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    copy_tree(source, &copy, &["bin"])?;
    install_library(library, &copy)?;

    // A game loads only the listed extensions, and a first import without the list aborts.
    fs::create_dir_all(project.join(".godot"))?;
    fs::write(
        project.join(".godot/extension_list.cfg"),
        format!("res://{FOLDER}/deltaplan_net.gdextension\n"),
    )?;
    // The editor would list the addon's global classes, and most test projects are never imported.
    let classes = project.join(".godot/global_script_class_cache.cfg");
    let entries =
        GLOBAL_CLASSES.iter().filter(|(_, file, _)| copy.join(file).exists()).map(|(class, file, base)| {
            let rest = r#""language": &"GDScript", "icon": "", "is_abstract": false, "is_tool": false"#;
            format!(r#"{{"class": &"{class}", "path": "res://{FOLDER}/{file}", "base": &"{base}", {rest}}}"#)
        });
    if !classes.exists() {
        fs::write(classes, format!("list=[{}]\n", entries.collect::<Vec<_>>().join(", ")))?;
    }
    Ok(())
}

/// Where the library for this platform lies in the addon at `addon`.
pub fn library_in(addon: &Path) -> PathBuf {
    let platform = match (OS, ARCH) {
        ("macos", _) => return addon.join("bin/macos/libdeltaplan_net.framework/libdeltaplan_net"),
        (os, "aarch64") => format!("{os}-arm64"),
        (os, arch) => format!("{os}-{arch}"),
    };
    addon.join("bin").join(platform).join(library_name())
}
