@tool
extends Node
## Runs inside the editor: enables the plugin as a developer would, and closes the editor on a cue.
## It polls, because the editor reloads scripts when it finds the extension, which cancels an await.

const SETTLING_S = 2.0

var quiet_s = 0.0
var is_open = false


func _process(delta):
	if "develop" not in OS.get_cmdline_user_args():
		return
	# An exported game has no EditorInterface, and would not compile a script that names it.
	var editor = Engine.get_singleton("EditorInterface")
	quiet_s = 0.0 if editor.get_resource_filesystem().is_scanning() else quiet_s + minf(delta, 0.1)
	if quiet_s < SETTLING_S:
		return
	quiet_s = 0.0
	if not editor.is_plugin_enabled("deltaplan_net"):
		editor.set_plugin_enabled("deltaplan_net", true)
		ProjectSettings.save()
	elif not is_open:
		is_open = true
		print("the editor is open")
	elif FileAccess.file_exists(OS.get_environment("DELTAPLAN_CUES").path_join("close")):
		get_tree().quit()
