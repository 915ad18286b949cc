extends Node
## The autoload NetLibrary, which keeps a game playable when the addon's library can't be loaded.
##
## It then tells the player once, and puts stand-ins in place of the native classes. Scripts that
## use them still compile, and every attempt to connect or host fails with an ordinary error. It
## must come before any autoload that uses the addon.

const LibraryFile := preload("library_file.gd")
const StandIn := preload("stand_ins/stand_in.gd")
const _CLASSES: Dictionary[String, String] = {
	"NetClientNode": "net_client_node.gd",
	"LocalServer": "local_server.gd",
	"LanDiscoveryNode": "lan_discovery_node.gd",
	"NetZoneNode": "net_zone_node.gd",
	"NetPilotsNode": "net_pilots_node.gd",
	"NetMatchNode": "net_match_node.gd",
	"NetReplay": "net_replay.gd",
}

## Why there is no multiplayer, with the file and the cure. Empty if the library is loaded.
var problem: String = ""
## Whether a dialog shows [member problem]. To show it yourself, clear this as your game starts.
var show_alert: bool = true

## Godot reads a pack's files on demand, and this one's file ends with the object.
var _pack: FileAccess


func _init() -> void:
	var script: Script = get_script()
	var folder := script.resource_path.get_base_dir()
	problem = LibraryFile.diagnose(folder)
	if problem.is_empty():
		return
	push_error(problem)
	StandIn.problem = problem
	_declare_stand_ins(folder.path_join("stand_ins"))
	_alert.call_deferred()


## Only a pack can add global classes to a running game: Godot reads their list anew after each.
func _declare_stand_ins(folder: String) -> void:
	var classes := ProjectSettings.get_global_class_list().duplicate()
	for native_class: String in _CLASSES:
		var entry := {"class": native_class, "path": folder.path_join(_CLASSES[native_class])}
		var base := "RefCounted" if native_class == "NetReplay" else "Node"
		entry.merge({"base": base, "language": "GDScript", "icon": ""})
		classes.append(entry.merged({"is_abstract": false, "is_tool": false}))
	var list := ConfigFile.new()
	list.set_value("", "list", classes)
	var list_file := _temporary_file("cfg")
	_pack = _temporary_file("pck")
	if list_file == null or _pack == null:
		return
	list.save(list_file.get_path())

	var setting := "application/config/use_hidden_project_data_directory"
	var data_folder := "res://.godot" if ProjectSettings.get_setting(setting) else "res://godot"
	var packer := PCKPacker.new()
	packer.pck_start(_pack.get_path())
	packer.add_file(data_folder.path_join("global_script_class_cache.cfg"), list_file.get_path())
	packer.flush()
	ProjectSettings.load_resource_pack(_pack.get_path())


func _temporary_file(extension: String) -> FileAccess:
	var file := FileAccess.create_temp(FileAccess.WRITE_READ, "deltaplan_net", extension)
	if file:
		# Windows lets nobody else write to an open file.
		file.close()
	return file


func _alert() -> void:
	if show_alert and DisplayServer.get_name() != "headless":
		OS.alert(problem, ProjectSettings.get_setting("application/config/name"))
