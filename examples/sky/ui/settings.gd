class_name Settings
extends RefCounted
## What the game remembers between runs.

const PATH := "user://settings.cfg"
const KEYS: Array[String] = ["pilot_name", "address", "bots", "language", "is_muted"]

var pilot_name := ""
var address := ""
var bots := 4
var language := OS.get_locale_language()
var is_muted := false


func _init() -> void:
	var file := ConfigFile.new()
	if file.load(PATH) == OK:
		for key in KEYS:
			set(key, file.get_value("player", key, get(key)))
	bots = clampi(bots, 0, Bots.NAMES.size())


func save() -> void:
	var file := ConfigFile.new()
	for key in KEYS:
		file.set_value("player", key, get(key))
	var error := file.save(PATH)
	if error != OK:
		push_warning("Could not save %s: %s" % [PATH, error_string(error)])
