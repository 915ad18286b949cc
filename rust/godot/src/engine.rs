//! What the nodes need from the engine.

use std::net::IpAddr;
use std::sync::Arc;

use deltaplan_protocol::Contract;
use deltaplan_zone::{address, user_input};
use godot::classes::node::ProcessMode;
use godot::classes::{Engine, FileAccess, GDScript, Time};
use godot::prelude::*;

use crate::convert::string_of;
use crate::driver::clock;
use crate::ticker::Ticker;

const CONTRACT_SETTING: &str = "deltaplan_net/contract";
const PAGE_SETTING: &str = "deltaplan_net/web_page";

/// Process priorities. What arrives is handled before a game's own nodes run, pilots and matches after their zone.
pub const CLIENT_PRIORITY: i32 = -1002;
pub const ZONE_PRIORITY: i32 = -1001;
pub const PILOTS_PRIORITY: i32 = -1000;
pub const MATCH_PRIORITY: i32 = -1000;
/// A server reports a zone in the same frame in which its creator hears of it, so it runs last.
pub const SERVER_PRIORITY: i32 = 1000;

/// Makes a new node work while the tree is paused, and starts our clock where the engine's stands.
pub fn prepare<T: Inherits<Node>>(base: &Base<Node>, priority: i32, tick: fn(Gd<T>)) -> Ticker {
    clock::start_at(ticks_s());
    // The editor reads default values from a real node, but edits a placeholder that never runs this code. If the two
    // differed, every scene would save the placeholder's values over ours.
    if !Engine::singleton().is_editor_hint() {
        let mut node = base.to_init_gd();
        node.set_process_mode(ProcessMode::ALWAYS);
        // The `_process` of a script that extends the node runs as early or as late as the node's own work.
        node.set_process_priority(priority);
    }
    Ticker::new(base, priority, tick)
}

pub fn ticks_s() -> f64 {
    Time::singleton().get_ticks_usec() as f64 / 1e6
}

/// Our clock minus the engine's, which on Linux and macOS stands still while the machine sleeps.
pub fn clock_lead_s() -> f64 {
    clock::now() - ticks_s()
}

/// A singleton whose class gdext's small build leaves out.
pub fn singleton(name: &str) -> Gd<Object> {
    Engine::singleton().get_singleton(name).expect("the engine has its singletons")
}

/// An empty String if the project lacks it.
pub fn setting_value(name: &str) -> Variant {
    singleton("ProjectSettings").call("get_setting", &[name.to_variant(), "".to_variant()])
}

fn setting(name: &str) -> String {
    string_of(&setting_value(name).stringify())
}

pub fn web_page() -> String {
    setting(PAGE_SETTING)
}

pub fn game_version() -> String {
    setting("application/config/version")
}

pub fn read_file(path: &str) -> Result<Vec<u8>, String> {
    let file = FileAccess::open(path, godot::classes::file_access::ModeFlags::READ);
    let cause = || godot::global::error_string(FileAccess::get_open_error().ord().into()).to_lower();
    let mut file = file.ok_or_else(|| format!("it can't be opened: {}", cause()))?;
    let length = file.get_length();
    Ok(file.get_buffer(length as i64).to_vec())
}

/// The built-in contract with the game's additions, or without them if they have a fault.
pub fn contract() -> Arc<Contract> {
    let (built_in, path) = (Contract::built_in(), setting(CONTRACT_SETTING));
    let path = path.trim();
    if path.is_empty() {
        return built_in.clone();
    }
    let extended =
        read_file(path).and_then(|file| built_in.extended(&file).map_err(|error| error.to_string()));
    extended.map(Arc::new).unwrap_or_else(|cause| {
        godot_error!("{CONTRACT_SETTING}: {path}: {cause}. The built-in contract stays in use.");
        built_in.clone()
    })
}

/// The autoload with this name, if it is a `T`. It is found from outside the tree too.
pub fn autoload<T: GodotClass + Inherits<Node>>(name: &str) -> Option<Gd<T>> {
    tree()?.get_root()?.try_get_node_as(name)
}

pub fn tree() -> Option<Gd<SceneTree>> {
    Engine::singleton().get_main_loop()?.try_cast().ok()
}

/// A script of the library's own, for a class that gdext's small build can't extend.
pub fn compile(source: &str) -> Gd<GDScript> {
    let mut script = GDScript::new_gd();
    script.set_source_code(source);
    script.reload();
    script
}

pub fn parse_port(port: i64) -> Result<u16, String> {
    u16::try_from(port).map_err(|_| format!("{port} is not a port"))
}

pub fn parse_ip(typed: &GString) -> Result<IpAddr, String> {
    let typed = string_of(typed);
    let ip = address::parse_ip(user_input::trim(&typed).trim_matches(['[', ']']));
    ip.ok_or_else(|| format!("\"{}\" is not an IP address", address::redact(&typed)))
}

/// An address to listen on. `None` stands for `*`, which is all of them.
pub fn parse_bind(typed: &GString) -> Result<Option<IpAddr>, String> {
    if matches!(user_input::trim(&string_of(typed)), "*" | "") { Ok(None) } else { parse_ip(typed).map(Some) }
}

/// Reports a script's mistake, and gives the value that `method` returns for one.
pub fn or_report<T: Default>(method: &str, outcome: Result<T, impl std::fmt::Display>) -> T {
    outcome.unwrap_or_else(|error| {
        godot_error!("{method}: {error}");
        T::default()
    })
}

/// The node, unless it has been freed. Even cloning a freed one panics.
pub fn alive<T: GodotClass>(node: &Option<Gd<T>>) -> Option<Gd<T>> {
    node.as_ref().filter(|node| node.is_instance_valid()).cloned()
}
