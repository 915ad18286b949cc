extends SceneTree
## Compiles the scripts named on the command line. Unlike `--check-only`, this knows the autoloads.


func _initialize() -> void:
	for path: String in OS.get_cmdline_user_args():
		load(ProjectSettings.localize_path(path))
	quit()
