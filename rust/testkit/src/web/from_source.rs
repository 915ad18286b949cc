//! Builds a web template from Debian's source packages, for a machine that can't get the official ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::emscripten::{EMSCRIPTEN_ADVICE, emscripten_path};
use super::threads::Threads;
use crate::apt::{self, Apt, GODOT_SUITE};
use crate::{copy_tree, is_installed, run};

/// Its FreeType and libpng have the lists of files that Godot's build scripts expect.
const OLDER_SUITE: &str = "bookworm";

/// Debian takes these out of Godot's tree. Each row has a package, its suite, a folder of `thirdparty`, and the
/// package's folder that goes there.
const LIBRARIES: [(&str, &str, &str, &str); 6] = [
    ("zlib", GODOT_SUITE, "zlib", ""),
    ("libzstd", GODOT_SUITE, "zstd", "lib"),
    ("mbedtls", GODOT_SUITE, "mbedtls", ""),
    ("brotli", GODOT_SUITE, "brotli", "c"),
    ("freetype", OLDER_SUITE, "freetype", ""),
    ("libpng1.6", OLDER_SUITE, "libpng", ""),
];
/// The hashes and ciphers of Godot's core. TLS is the browser's job.
const MBEDTLS_PARTS: &str = "AES_C CIPHER_MODE_CBC CIPHER_MODE_CFB BASE64_C CTR_DRBG_C ENTROPY_C MD_C MD5_C \
    SHA1_C SHA256_C NO_PLATFORM_ENTROPY NO_DEFAULT_ENTROPY_SOURCES";
const OPTIONS: &str = "platform=web target=template_debug dlink_enabled=yes scu_build=yes warnings=no \
    builtin_certs=no disable_xr=yes disable_navigation_2d=yes disable_navigation_3d=yes \
    modules_enabled_by_default=no";
/// What the examples and the tests use.
const MODULES: &str = "gdscript multiplayer websocket freetype text_server_fb svg noise";

/// Builds it under `folder`, and returns its zip. A build that was interrupted goes on where it stopped.
pub fn build(folder: &Path, release: &str, threads: Threads) -> Result<PathBuf> {
    let path = emscripten_path().with_context(|| format!("it needs {EMSCRIPTEN_ADVICE}"))?;
    let tree = folder.join("godot");
    if !tree.exists() {
        unpack(folder, &tree)?;
    }
    let source = release_in(&fs::read_to_string(tree.join("version.py"))?);
    ensure!(source == release, "{} holds the source of Godot {source}", tree.display());

    // Benchmarks run without threads, so only that template is worth the optimiser's time.
    let (options, suffix) = match threads {
        Threads::Off => (["threads=no", "optimize=debug"], ".nothreads"),
        Threads::On => (["threads=yes", "optimize=none"], ""),
    };
    let mut scons = Command::new(scons(folder)?);
    scons.arg(format!("--jobs={}", std::thread::available_parallelism()?));
    scons.args(OPTIONS.split(' ')).args(options);
    scons.args(MODULES.split(' ').map(|name| format!("module_{name}_enabled=yes")));
    run(scons.current_dir(&tree).env("PATH", path))?;
    Ok(tree.join(format!("bin/godot.web.template_debug.wasm32{suffix}.dlink.zip")))
}

/// `tree` appears only when it is whole.
fn unpack(folder: &Path, tree: &Path) -> Result<()> {
    ensure!(apt::is_debian(), "it needs Debian");
    ensure!(is_installed("dpkg-source"), "it needs Debian's package dpkg-dev");
    let downloads = tempfile::tempdir_in(folder)?;
    let apt = Apt::update(downloads.path(), "deb-src", &[GODOT_SUITE, OLDER_SUITE])?;
    let godot = apt.source("godot", GODOT_SUITE)?;
    let third_party = godot.join("thirdparty");
    for (package, suite, name, part) in LIBRARIES {
        copy_tree(&apt.source(package, suite)?.join(part), &third_party.join(name), &[".pc", "debian"])?;
    }
    fs::copy(
        third_party.join("libpng/scripts/pnglibconf.h.prebuilt"),
        third_party.join("libpng/pnglibconf.h"),
    )?;
    let parts: String = MBEDTLS_PARTS.split(' ').map(|part| format!("#define MBEDTLS_{part}\n")).collect();
    fs::create_dir_all(third_party.join("certs"))?;
    for (file, content) in [
        ("certs/ca-bundle.crt", ""),
        ("mbedtls/include/godot_core_mbedtls_config.h", &parts),
        ("mbedtls/library/godot_core_mbedtls_platform.c", "#include \"platform_util.c\"\n"),
    ] {
        fs::write(third_party.join(file), content)?;
    }
    Ok(fs::rename(godot, tree)?)
}

/// Spells what a `version.py` says as Godot does, which leaves out a patch number of 0.
fn release_in(version_py: &str) -> String {
    let value = |name: &str| {
        let value = version_py.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "));
        value.map(|value| value.trim_matches('"'))
    };
    let parts =
        [value("major"), value("minor"), value("patch").filter(|patch| *patch != "0"), value("status")];
    parts.into_iter().flatten().collect::<Vec<_>>().join(".")
}

fn scons(folder: &Path) -> Result<PathBuf> {
    if is_installed("scons") {
        return Ok("scons".into());
    }
    let venv = folder.join("venv");
    if !venv.join("bin/scons").exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv))
            .context("it needs scons or python3-venv")?;
        run(Command::new(venv.join("bin/pip")).args(["install", "--quiet", "scons"]))?;
    }
    Ok(venv.join("bin/scons"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_names_its_release_as_godot_does() {
        let version_py = |patch| format!("major = 4\nminor = 6\npatch = {patch}\nstatus = \"stable\"\n");
        assert_eq!(release_in(&version_py(3)), "4.6.3.stable");
        assert_eq!(release_in(&version_py(0)), "4.6.stable");
    }
}
