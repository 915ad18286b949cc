//! Finds emscripten.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

pub const EMSCRIPTEN_ADVICE: &str = "emscripten: install emsdk 4.0.20 (https://emscripten.org), \
    then put `emcc` on PATH or set EMSDK to its folder";

/// A PATH that has `emcc`: this process's own, or else that with the one of `$EMSDK` added.
pub fn emscripten_path() -> Option<OsString> {
    let has_emcc = |folder: &PathBuf| folder.join(if cfg!(windows) { "emcc.bat" } else { "emcc" }).is_file();
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    if !folders.iter().any(has_emcc) {
        folders
            .push(Some(PathBuf::from(env::var_os("EMSDK")?).join("upstream/emscripten")).filter(has_emcc)?);
    }
    env::join_paths(folders).ok()
}
