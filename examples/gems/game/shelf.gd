class_name Shelf
extends RefCounted
## The replays of this player's last matches. A file is named by when its match ended, and its mode.

const FOLDER := "user://replays"
const MAX_REPLAYS := 20


## The newest first.
static func titles() -> Array[String]:
	var found: Array[String] = []
	if DirAccess.dir_exists_absolute(FOLDER):
		for file in DirAccess.get_files_at(FOLDER):
			if file.get_extension() == "replay":
				found.push_front(file.get_basename())
	return found


static func add(replay: PackedByteArray, description: String) -> void:
	var title := "%s %s" % [Time.get_datetime_string_from_system(false, true), description]
	DirAccess.make_dir_recursive_absolute(FOLDER)
	var file := FileAccess.open(_path(title.replace(":", ".")), FileAccess.WRITE)
	if file == null or not file.store_buffer(replay):
		push_warning("Could not save the replay in %s" % FOLDER)
		return
	file.close()
	for old: String in titles().slice(MAX_REPLAYS):
		DirAccess.remove_absolute(_path(old))


static func read(title: String) -> PackedByteArray:
	return FileAccess.get_file_as_bytes(_path(title))


static func _path(title: String) -> String:
	return FOLDER.path_join(title + ".replay")
