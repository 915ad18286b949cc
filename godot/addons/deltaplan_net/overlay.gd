extends RefCounted
## Declares global classes and replaces scripts in a running game, which only a resource pack can.
## Godot reads a pack's files on demand, so this object must last as long as the game.

@warning_ignore_start("inferred_declaration", "return_value_discarded")

var _classes: Array[Dictionary] = []
## The text of each file, by its path.
var _files: Dictionary[String, String] = {}
## The file is deleted with this object.
var _pack: FileAccess


func declare_class(global_name: String, base: String, path: String) -> void:
	var entry := {"class": global_name, "path": path, "base": base, "language": "GDScript"}
	_classes.append(entry.merged({"icon": "", "is_abstract": false, "is_tool": false}))


## Whoever loads [param path] from now on gets a script that only extends [param replacement].
func replace_script(path: String, replacement: String) -> void:
	_files[path] = 'extends "%s"\n' % replacement.c_escape()
	# An export has a remap to the compiled script, which must lead to this one instead.
	_files[path + ".remap"] = _config("remap", "path", path)


func mount() -> bool:
	var setting := "application/config/use_hidden_project_data_directory"
	var data_folder := "res://.godot" if ProjectSettings.get_setting(setting) else "res://godot"
	# Godot reads this list anew after each pack.
	var classes := ProjectSettings.get_global_class_list() + _classes
	_files[data_folder.path_join("global_script_class_cache.cfg")] = _config("", "list", classes)
	_pack = _temporary_file("pck", "")
	var packer := PCKPacker.new()
	if _pack == null or packer.pck_start(_pack.get_path()) != OK:
		return false
	# The packer may read them as late as in `flush`.
	var sources: Array[FileAccess] = []
	for path: String in _files:
		sources.append(_temporary_file("txt", _files[path]))
		if sources[-1] == null or packer.add_file(path, sources[-1].get_path()) != OK:
			return false
	return packer.flush() == OK and ProjectSettings.load_resource_pack(_pack.get_path())


func _config(section: String, key: String, value: Variant) -> String:
	var config := ConfigFile.new()
	config.set_value(section, key, value)
	return config.encode_to_text()


func _temporary_file(extension: String, text: String) -> FileAccess:
	var file := FileAccess.create_temp(FileAccess.WRITE_READ, "deltaplan_net", extension)
	if file:
		file.store_string(text)
		# Windows lets nobody else write to an open file.
		file.close()
	return file
