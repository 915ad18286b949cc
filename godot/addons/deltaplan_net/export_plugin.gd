@tool
extends EditorExportPlugin
## Exports the game's own contract, and warns of what the platform would lack.

const LibraryFile := preload("library_file.gd")

const LOCAL_NETWORK_KEY := "NSLocalNetworkUsageDescription"
const CONTRACT_SETTING := "deltaplan_net/contract"
const TITLE := "Deltaplan Net"


func _get_name() -> String:
	return TITLE


func _export_begin(
	features: PackedStringArray, _is_debug: bool, _path: String, _flags: int
) -> void:
	_export_contract()
	_check_library(features)
	if "macos" in features:
		_check_plist()


## A .proto is no resource, so Godot would leave it out.
func _export_contract() -> void:
	var path: String = ProjectSettings.get_setting(CONTRACT_SETTING, "")
	if path.is_empty():
		return
	if FileAccess.file_exists(path):
		add_file(path, FileAccess.get_file_as_bytes(path), false)
	else:
		_warn("The setting %s names %s, which does not exist." % [CONTRACT_SETTING, path])


func _check_library(features: PackedStringArray) -> void:
	var script: Script = get_script()
	var has_tag := func(tag: String) -> bool: return tag in features
	var library := LibraryFile.path_for(script.resource_path.get_base_dir(), has_tag)
	var lack := "No library for this %s export" % get_export_platform().get_os_name()
	if library.is_empty():
		_warn("%s: the addon does not support it. The game will have no networking." % lack)
	elif not FileAccess.file_exists(library) and not DirAccess.dir_exists_absolute(library):
		_warn("%s: %s is missing. Install a build of the addon that has it." % [lack, library])


## macOS asks the player before a game may use the local network, and shows this text as the reason.
func _check_plist() -> void:
	var plist: String = get_option("application/additional_plist_content")
	if LOCAL_NETWORK_KEY not in plist:
		var entry := "<key>%s</key><string>To find friends nearby.</string>" % LOCAL_NETWORK_KEY
		_warn("LAN play needs this in the preset's Additional Plist Content: " + entry)


func _warn(text: String) -> void:
	get_export_platform().add_message(EditorExportPlatform.EXPORT_MESSAGE_WARNING, TITLE, text)
