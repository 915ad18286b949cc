@tool
extends Node
## Runs inside the editor: enables the plugin as a developer would, and closes the editor on a cue.


func _ready():
	if "develop" not in OS.get_cmdline_user_args():
		return
	# An exported game has no EditorInterface, and would not compile a script that names it.
	var editor = Engine.get_singleton("EditorInterface")
	await get_tree().process_frame
	while editor.get_resource_filesystem().is_scanning():
		await get_tree().process_frame
	await get_tree().create_timer(1.0).timeout
	if not editor.is_plugin_enabled("deltaplan_net"):
		editor.set_plugin_enabled("deltaplan_net", true)
		ProjectSettings.save()
	await get_tree().create_timer(2.0).timeout
	print("the editor is open")
	while not FileAccess.file_exists(OS.get_environment("DELTAPLAN_CUES").path_join("close")):
		await get_tree().process_frame
	get_tree().root.propagate_notification(NOTIFICATION_WM_CLOSE_REQUEST)
