@tool
extends EditorExportPlugin
## Exports the game's own contract, and warns when the platform has no library.

const CONTRACT_SETTING := "deltaplan_net/contract"
const TITLE := "Deltaplan Net"


func _get_name() -> String:
	return TITLE


func _export_begin(
	features: PackedStringArray, _is_debug: bool, _path: String, _flags: int
) -> void:
	_export_contract()
	_check_library(features)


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
	var library := _library_for(features)
	var lack := "No library for this %s export" % get_export_platform().get_os_name()
	if library.is_empty():
		_warn("%s: the addon does not support it. The game will have no networking." % lack)
	elif not FileAccess.file_exists(library) and not DirAccess.dir_exists_absolute(library):
		_warn("%s: %s is missing. Install a build of the addon that has it." % [lack, library])


## The path that the .gdextension gives for an export with these feature tags, or "".
func _library_for(features: PackedStringArray) -> String:
	var script: Script = get_script()
	var folder := script.resource_path.get_base_dir()
	var extension := ConfigFile.new()
	extension.load(folder.path_join("deltaplan_net.gdextension"))
	for tags: String in extension.get_section_keys("libraries"):
		if Array(tags.split(".")).all(func(tag: String) -> bool: return tag in features):
			var path: String = extension.get_value("libraries", tags)
			return folder.path_join(path)
	return ""


func _warn(text: String) -> void:
	get_export_platform().add_message(EditorExportPlatform.EXPORT_MESSAGE_WARNING, TITLE, text)
