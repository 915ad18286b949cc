extends SceneTree
## Plays `ranked.tscn` of examples/tictactoe through its own controls. The arguments are a name and
## a code, which is empty for whoever creates the zone. The ticket comes as a cue.


func _initialize():
	var scene = load("res://ranked.tscn").instantiate()
	root.add_child(scene)
	await process_frame
	var control = func(control_name): return scene.lobby.find_child(control_name, true, false)
	var match_node = root.get_node("NetMatch")
	var arguments = OS.get_cmdline_user_args()
	control.call("Name").text = arguments[0]
	control.call("Code").text = arguments[1] if arguments.size() > 1 else ""
	control.call("Join" if control.call("Code").text else "Host").pressed.emit()
	print("code: ", await root.get_node("NetZone").zone_entered)
	var cue = OS.get_environment("DELTAPLAN_CUES").path_join("ticket")
	while not (FileAccess.file_exists(cue) and match_node.phase == "lobby"):
		await process_frame
	control.call("Ticket").text_submitted.emit(FileAccess.get_file_as_string(cue))
	while control.call("Ticket").editable:
		await process_frame
	control.call("Play").pressed.emit()
	while match_node.result.is_empty():
		if match_node.phase == "running" and match_node.view.turn == match_node.slot:
			scene.cells[match_node.view.board.find(-1)].pressed.emit()
		await create_timer(0.1).timeout
	print("notice: %s in %s" % [control.call("Ticket").text, match_node.match_id])
	quit()
