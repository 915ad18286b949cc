class_name Settings
extends RefCounted
## What the game remembers between runs. The player may have edited it, so a value may be anything.

const PATH := "user://settings.cfg"
const FORMAT := 1


static func read(section: String, key: String) -> Variant:
	return _load().get_value(section, key, "")


static func write(section: String, values: Dictionary) -> void:
	var file := _load()
	file.set_value("file", "format", FORMAT)
	for key: String in values:
		file.set_value(section, key, values[key])
	file.save(PATH)


static func _load() -> ConfigFile:
	var file := ConfigFile.new()
	file.load(PATH)
	return file
