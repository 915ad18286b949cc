extends Node
## The autoload NetLibrary, which keeps a game playable when the addon's library can't be loaded.
##
## The scripts that the settings under [code]deltaplan_net/fallback[/code] name then take the place
## of the addon's nodes. The other native classes get stand-ins: scripts that use them still
## compile, and every attempt to connect or host fails with an ordinary error. Without a fallback
## the player is told once. It must come before any autoload that uses the addon.

@warning_ignore_start("inferred_declaration", "shadowed_global_identifier")

const Fallbacks := preload("fallbacks.gd")
const LibraryFile := preload("library_file.gd")
const Overlay := preload("overlay.gd")
const StandIn := preload("stand_ins/stand_in.gd")
const _CLASSES: Dictionary[String, String] = {
	"NetClientNode": "net_client_node.gd",
	"LocalServer": "local_server.gd",
	"LanDiscoveryNode": "lan_discovery_node.gd",
	"NetZoneNode": "net_zone_node.gd",
	"NetPilotsNode": "net_pilots_node.gd",
	"NetMatchNode": "net_match_node.gd",
	"NetReplay": "net_replay.gd",
	"NetPeerExtension": "net_peer_extension.gd",
}
## Any other class extends Node.
const _BASES: Dictionary[String, String] = {
	"NetReplay": "RefCounted", "NetPeerExtension": "MultiplayerPeerExtension"
}

## Why there is no multiplayer, with the file and the cure. Empty if the library or a fallback runs.
var problem: String = ""
## Whether the game's own scripts run in place of the library.
var uses_fallback: bool = false
## Whether a dialog shows [member problem]. To show it yourself, clear this as your game starts.
var show_alert: bool = true
## Whether this game can run a server. In a browser it can't, and creates its zones on a relay.
var can_host: bool = _has_feature("host")
## Whether this game can announce and find zones on the LAN. In a browser it can't.
var can_use_lan: bool = _has_feature("lan")

# As a type, the name would mean a game's own global class, if it had one.
var _overlay := Overlay.new()


func _init() -> void:
	var script: Script = get_script()
	var folder := script.resource_path.get_base_dir()
	var cause := LibraryFile.diagnose(folder)
	if cause.is_empty():
		_stand_in_for_matches(folder)
		return
	StandIn.problem = "Multiplayer is unavailable. " + cause
	var fallbacks := Fallbacks.find(func(fault: String) -> void: push_error(fault))
	_declare_classes(folder, fallbacks)
	_replace_scripts(folder, fallbacks)
	if _mount() and not fallbacks.is_empty():
		uses_fallback = true
		can_host = not OS.has_feature("web")
		can_use_lan = can_host
		print("The game's fallback scripts run in place of Deltaplan Net's library. ", cause)
		return
	problem = StandIn.problem
	push_error(problem)
	_alert.call_deferred()


## A library may be built without matches. The rest of it works, so the player is told nothing.
func _stand_in_for_matches(folder: String) -> void:
	if not ClassDB.class_exists("NetMatchNode"):
		StandIn.problem = 'the addon\'s library was built without the feature "matches"'
		_declare_classes(folder, {})
		@warning_ignore("return_value_discarded")
		_mount()


func _has_feature(feature: String) -> bool:
	if not ClassDB.class_exists("NetClientNode"):
		return false
	return ClassDB.class_call_static("NetClientNode", "_has_feature", feature)


func _mount() -> bool:
	if _overlay.mount():
		return true
	push_error("NetLibrary cannot write its resource pack to %s." % OS.get_temp_dir())
	return false


func _declare_classes(folder: String, fallbacks: Dictionary[String, String]) -> void:
	for native_class: String in _CLASSES:
		if ClassDB.class_exists(native_class):
			continue
		var file := _CLASSES[native_class]
		var stand_in := folder.path_join("stand_ins").path_join(file)
		var path: String = fallbacks.get(file.get_basename().trim_suffix("_node"), stand_in)
		var base: String = _BASES.get(native_class, "Node")
		_overlay.declare_class(native_class, base, path)


## The addon's script and the game's adapter on top of it declare members that a fallback has too,
## so neither could extend it.
func _replace_scripts(folder: String, fallbacks: Dictionary[String, String]) -> void:
	for key: String in fallbacks:
		var fallback: String = fallbacks[key]
		var autoload := Fallbacks.path_in("autoload/" + Fallbacks.NODES[key])
		for path: String in [folder.path_join(key + ".gd"), autoload]:
			if path != fallback and path.ends_with(".gd") and ResourceLoader.exists(path):
				_overlay.replace_script(path, fallback)


func _alert() -> void:
	if show_alert and DisplayServer.get_name() != "headless":
		OS.alert(problem, str(ProjectSettings.get_setting("application/config/name")))
