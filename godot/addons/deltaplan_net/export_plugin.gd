@tool
extends EditorExportPlugin
## Exports the game's own contract, and warns of what the platform would lack.

@warning_ignore_start("inferred_declaration", "shadowed_global_identifier")

const Fallbacks := preload("fallbacks.gd")
const LibraryFile := preload("library_file.gd")
const WebPreset := preload("web_preset.gd")

const LOCAL_NETWORK_KEY := "NSLocalNetworkUsageDescription"
const CONTRACT_SETTING := "deltaplan_net/contract"
## Godot runs export plugins by name, and this one must come before its own "GDExtension".
const TITLE := "Deltaplan Net"

var _omits_extension := false


func _get_name() -> String:
	return TITLE


## Godot asks this only before it shows the warnings beside a preset's settings.
func _supports_platform(platform: EditorExportPlatform) -> bool:
	return platform.get_os_name() == "Web"


func _get_export_option_warning(_platform: EditorExportPlatform, option: String) -> String:
	var fault := WebPreset.new(_folder(), get_option).fault_of(option)
	return "%s: %s" % [TITLE, fault] if fault else ""


func _export_begin(features: PackedStringArray, is_debug: bool, path: String, _flags: int) -> void:
	_export_contract()
	if "web" not in features or _fits_the_web(is_debug, path):
		_check_library(features)
	if "macos" in features:
		_check_plist()


## Godot would fail the export over a library that the extension names and the addon lacks.
func _export_file(path: String, _type: String, _features: PackedStringArray) -> void:
	if _omits_extension and path == _folder().path_join(LibraryFile.EXTENSION_FILE):
		skip()


## A .proto is no resource, so Godot would leave it out.
func _export_contract() -> void:
	var path: String = ProjectSettings.get_setting(CONTRACT_SETTING, "")
	if path.is_empty():
		return
	if FileAccess.file_exists(path):
		add_file(path, FileAccess.get_file_as_bytes(path), false)
	else:
		_warn("The setting %s names %s, which does not exist." % [CONTRACT_SETTING, path])


## A page hangs on a library that it can't load. Without one the game starts, and can say why.
func _fits_the_web(is_debug: bool, path: String) -> bool:
	var preset := WebPreset.new(_folder(), get_option)
	for risk in preset.risks():
		_warn(risk)
	if preset.advice():
		_inform(preset.advice())
	var obstacles := preset.obstacles(is_debug, path)
	if obstacles.is_empty():
		return true
	_omits_extension = true
	var causes := " ".join(obstacles)
	add_file(_folder().path_join(LibraryFile.CAUSE_FILE), causes.to_utf8_buffer(), false)
	if Fallbacks.find(_warn).is_empty():
		_warn("The game will have no networking. " + causes)
	else:
		_inform("The game will run its fallback scripts. " + causes)
	return false


func _check_library(features: PackedStringArray) -> void:
	var has_tag := func(tag: String) -> bool: return tag in features
	var library := LibraryFile.path_for(_folder(), has_tag)
	var is_there := not library.is_empty() and LibraryFile.exists(library)
	var has_fallback := not Fallbacks.find(_warn).is_empty()
	_omits_extension = has_fallback and not is_there
	var lack := "No library for this %s export" % get_export_platform().get_os_name()
	if _omits_extension:
		_inform("%s: the game will run its fallback scripts." % lack)
	elif library.is_empty():
		_warn("%s: the addon does not support it. The game will have no networking." % lack)
	elif not is_there:
		_warn("%s: %s is missing. Install a build of the addon that has it." % [lack, library])


## macOS asks the player before a game may use the local network, and shows this text as the reason.
func _check_plist() -> void:
	var plist: String = get_option("application/additional_plist_content")
	if LOCAL_NETWORK_KEY not in plist:
		var entry := "<key>%s</key><string>To find friends nearby.</string>" % LOCAL_NETWORK_KEY
		_warn("LAN play needs this in the preset's Additional Plist Content: " + entry)


func _warn(text: String) -> void:
	get_export_platform().add_message(EditorExportPlatform.EXPORT_MESSAGE_WARNING, TITLE, text)


func _inform(text: String) -> void:
	get_export_platform().add_message(EditorExportPlatform.EXPORT_MESSAGE_INFO, TITLE, text)


func _folder() -> String:
	var script: Script = get_script()
	return script.resource_path.get_base_dir()
