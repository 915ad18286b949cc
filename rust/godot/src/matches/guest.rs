//! The secret by which this device is one guest from day to day.

use godot::classes::FileAccess;
use godot::classes::file_access::{ModeFlags, UnixPermissionFlags};
use godot::global::Error;
use godot::prelude::*;
use serde_json::{Value, json};

use crate::driver::random_seed;
use crate::engine;

const FOLDER: &str = "user://deltaplan_net";
const FILE: &str = "user://deltaplan_net/guest.json";
const FORMAT: u64 = 1;

/// The first call makes it. A file that can't be read is left alone, because a new secret would be a new player.
pub fn seed() -> Result<[u8; 32], String> {
    if !FileAccess::file_exists(FILE) {
        save(random_seed()).ok_or_else(|| format!("{FILE} can't be written"))?;
    }
    let bytes = engine::read_file(FILE).map_err(|cause| format!("{FILE}: {cause}"))?;
    let record: Value =
        serde_json::from_str(&deltaplan_protocol::text_file::decode(&bytes)).unwrap_or_default();
    if record["format"].as_u64() > Some(FORMAT) {
        return Err(format!("{FILE} is from a later version of the addon"));
    }
    let seed = record["seed"].as_str().and_then(|text| hex::decode(text).ok()?.try_into().ok());
    seed.ok_or_else(|| format!("{FILE} is damaged: delete it to begin as a new player"))
}

/// The engine writes it, because in a browser only that reaches the lasting storage.
fn save(seed: [u8; 32]) -> Option<()> {
    let folders = |method: &str, paths: &[&str]| {
        let arguments =
            ["DirAccess", method].into_iter().chain(paths.iter().copied()).map(|it| it.to_variant());
        engine::singleton("ClassDB").call("class_call_static", &Vec::from_iter(arguments)).try_to().ok()
            == Some(Error::OK)
    };
    folders("make_dir_recursive_absolute", &[FOLDER]);
    let draft = format!("{FILE}.tmp");
    let mut file = FileAccess::open(&draft, ModeFlags::WRITE)?;
    FileAccess::set_unix_permissions(
        &draft,
        UnixPermissionFlags::READ_OWNER | UnixPermissionFlags::WRITE_OWNER,
    );
    file.store_string(&json!({"format": FORMAT, "seed": hex::encode(seed)}).to_string());
    file.flush();
    let is_whole = file.get_length() > 0 && file.get_error() == Error::OK;
    file.close();
    (is_whole && folders("rename_absolute", &[&draft, FILE])).then_some(())
}
