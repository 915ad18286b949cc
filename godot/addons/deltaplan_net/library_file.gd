@tool
extends RefCounted
## Which library a platform needs, and why this Godot hasn't loaded its own.

@warning_ignore_start("inferred_declaration")

const EXTENSION_FILE := "deltaplan_net.gdextension"
## An export that had to leave the library out says why in this file.
const CAUSE_FILE := "no_library.txt"


## The path that the .gdextension gives for a platform, or "". [param has_tag] tests a feature tag.
static func path_for(folder: String, has_tag: Callable) -> String:
	var extension := ConfigFile.new()
	if extension.load(folder.path_join(EXTENSION_FILE)) != OK:
		return ""
	for tags: String in extension.get_section_keys("libraries"):
		if Array(tags.split(".")).all(has_tag):
			var path: String = extension.get_value("libraries", tags)
			return folder.path_join(path)
	return ""


## On macOS the library is a folder.
static func exists(library: String) -> bool:
	return FileAccess.file_exists(library) or DirAccess.dir_exists_absolute(library)


## The cause and the cure in words for a player, or "" if the library is loaded.
static func diagnose(folder: String) -> String:
	if ClassDB.class_exists("NetClientNode"):
		return ""
	return _explain(folder, path_for(folder, OS.has_feature))


static func _explain(folder: String, library: String) -> String:
	if not FileAccess.file_exists(folder.path_join(EXTENSION_FILE)):
		return "This build of the game has no networking library." + _cause_from_export(folder)
	if library.is_empty():
		var platform := "%s on %s" % [OS.get_name(), Engine.get_architecture_name()]
		if OS.has_feature("double"):
			platform = "a double-precision Godot"
		var lack := "%s names no library for %s. Use a standard build for Windows, macOS or Linux."
		return lack % [folder.path_join(EXTENSION_FILE), platform]
	# A page has no files to look for. It starts only after it has fetched those that it names.
	if OS.has_feature("web"):
		var remedy := "Reload the page. If that doesn't help, the game must be exported again."
		return 'The file "%s" could not be loaded. %s' % [library.get_file(), remedy]
	var file := _on_disk(library)
	if not exists(file):
		var cure := "If an antivirus has removed it, restore it there. Otherwise install it again."
		return 'The file "%s" is missing. %s' % [file, cure]
	return 'The file "%s" could not be loaded. %s' % [file, _cure(file)]


static func _cause_from_export(folder: String) -> String:
	var file := folder.path_join(CAUSE_FILE)
	if not FileAccess.file_exists(file):
		return ""
	return " Its author must export it again: " + FileAccess.get_file_as_string(file)


static func _cure(file: String) -> String:
	if OS.has_feature("macos"):
		return 'If it was downloaded, run in Terminal: xattr -dr com.apple.quarantine "%s"' % file
	if OS.has_feature("windows"):
		return "Allow it in your antivirus, or install it again."
	return "Install it again. It needs glibc 2.31 or newer."


## An export has the library beside its executable, or on macOS among the app's frameworks.
static func _on_disk(library: String) -> String:
	if OS.has_feature("editor") or FileAccess.file_exists(library):
		return ProjectSettings.globalize_path(library)
	var folder := OS.get_executable_path().get_base_dir()
	if OS.has_feature("macos"):
		folder = folder.get_base_dir().path_join("Frameworks")
	return folder.path_join(library.get_file())
