@tool
extends EditorPlugin
## Adds the addon's autoloads and its project setting.

const LibraryFile := preload("library_file.gd")

const CONTRACT_SETTING := "deltaplan_net/contract"
## In loading order: NetZone uses NetClient, and NetPilots uses NetZone.
const AUTOLOADS: Dictionary[String, String] = {
	"NetLibrary": "net_library.gd",
	"NetClient": "net_client.gd",
	"LanDiscovery": "lan_discovery.gd",
	"NetZone": "net_zone.gd",
	"NetPilots": "net_pilots.gd",
}

var _exporter: EditorExportPlugin = preload("export_plugin.gd").new()


func _enter_tree() -> void:
	add_export_plugin(_exporter)
	var problem := LibraryFile.diagnose(_folder())
	if problem:
		push_error(problem)
	if not ProjectSettings.has_setting(CONTRACT_SETTING):
		ProjectSettings.set_setting(CONTRACT_SETTING, "")
	ProjectSettings.set_initial_value(CONTRACT_SETTING, "")
	ProjectSettings.set_as_basic(CONTRACT_SETTING, true)
	(
		ProjectSettings
		. add_property_info(
			{
				"name": CONTRACT_SETTING,
				"type": TYPE_STRING,
				"hint": PROPERTY_HINT_FILE,
				"hint_string": "*.proto",
			}
		)
	)


func _exit_tree() -> void:
	remove_export_plugin(_exporter)


func _enable_plugin() -> void:
	for autoload: String in AUTOLOADS:
		if not ProjectSettings.has_setting("autoload/" + autoload):
			add_autoload_singleton(autoload, _script_of(autoload))
	_load_first("autoload/NetLibrary")


func _disable_plugin() -> void:
	for autoload: String in AUTOLOADS:
		if _registered_path(autoload) == _script_of(autoload):
			remove_autoload_singleton(autoload)


## The game's own autoloads may use the classes that NetLibrary declares.
func _load_first(setting: String) -> void:
	var names := ProjectSettings.get_property_list().map(
		func(property: Dictionary) -> String: return property.name
	)
	var autoloads := names.filter(
		func(other: String) -> bool: return other.begins_with("autoload/")
	)
	var orders := autoloads.map(ProjectSettings.get_order)
	orders.sort()
	autoloads.erase(setting)
	autoloads.push_front(setting)
	for index: int in autoloads.size():
		ProjectSettings.set_order(autoloads[index], orders[index])
	ProjectSettings.save()


func _folder() -> String:
	var script: Script = get_script()
	return script.resource_path.get_base_dir()


func _script_of(autoload: String) -> String:
	return _folder().path_join(AUTOLOADS[autoload])


## The setting holds a path or a UID, after a star if the autoload is a global name.
func _registered_path(autoload: String) -> String:
	var value: String = ProjectSettings.get_setting("autoload/" + autoload, "")
	var path := value.trim_prefix("*")
	var uid := ResourceUID.text_to_id(path)
	return ResourceUID.get_id_path(uid) if ResourceUID.has_id(uid) else path
