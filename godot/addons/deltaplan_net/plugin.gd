@tool
extends EditorPlugin
## Adds the addon's autoloads and its project settings.

@warning_ignore_start(
	"inferred_declaration",
	"return_value_discarded",
	"shadowed_global_identifier",
	"unsafe_call_argument"
)

const Fallbacks := preload("fallbacks.gd")
const LibraryFile := preload("library_file.gd")

const CONTRACT_SETTING := "deltaplan_net/contract"
const PAGE_SETTING := "deltaplan_net/web_page"
const RULES_SETTING := "deltaplan_net/rules"
## In loading order: NetZone uses NetClient, and the last two use NetZone.
const AUTOLOADS: Dictionary[String, String] = {
	"NetLibrary": "net_library.gd",
	"NetClient": "net_client.gd",
	"LanDiscovery": "lan_discovery.gd",
	"NetZone": "net_zone.gd",
	"NetPilots": "net_pilots.gd",
	"NetMatch": "net_match.gd",
}

var _exporter: EditorExportPlugin = preload("export_plugin.gd").new()


func _enter_tree() -> void:
	add_export_plugin(_exporter)
	var problem := LibraryFile.diagnose(_folder())
	if problem:
		push_error("Multiplayer is unavailable. " + problem)
	_declare(CONTRACT_SETTING, "", PROPERTY_HINT_FILE, "*.proto")
	_declare(PAGE_SETTING, "", PROPERTY_HINT_PLACEHOLDER_TEXT, "https://game.example/")
	var scripts := "%d/%d:*.gd" % [TYPE_STRING, PROPERTY_HINT_FILE]
	_declare(RULES_SETTING, PackedStringArray(), PROPERTY_HINT_TYPE_STRING, scripts)
	for key: String in Fallbacks.NODES:
		_declare(Fallbacks.SETTING_PREFIX + key, "", PROPERTY_HINT_FILE, "*.gd")


func _exit_tree() -> void:
	remove_export_plugin(_exporter)


func _enable_plugin() -> void:
	for autoload: String in AUTOLOADS:
		if not ProjectSettings.has_setting("autoload/" + autoload):
			add_autoload_singleton(autoload, _script_of(autoload))
	_load_first("autoload/NetLibrary")


func _disable_plugin() -> void:
	for autoload: String in AUTOLOADS:
		if Fallbacks.path_in("autoload/" + autoload) == _script_of(autoload):
			remove_autoload_singleton(autoload)


func _declare(setting: String, default: Variant, hint: PropertyHint, hint_string: String) -> void:
	if not ProjectSettings.has_setting(setting):
		ProjectSettings.set_setting(setting, default)
	ProjectSettings.set_initial_value(setting, default)
	ProjectSettings.set_as_basic(setting, true)
	ProjectSettings.add_property_info(
		{"name": setting, "type": typeof(default), "hint": hint, "hint_string": hint_string}
	)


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
