extends SceneTree
## Plays `ranked.tscn` of examples/tictactoe through its own controls. The arguments are a name and
## a code, which is empty for whoever creates the zone. The ticket comes as a cue.


func _initialize():
	var scene = load("res://ranked.tscn").instantiate()
	root.add_child(scene)
	await process_frame
	var menu = scene.get_node("Menu")
	var match_node = root.get_node("NetMatch")
	var arguments = OS.get_cmdline_user_args()
	menu.player_name.text = arguments[0]
	menu.code.text = arguments[1] if arguments.size() > 1 else ""
	menu.get_node("Join" if menu.code.text else "Create").pressed.emit()
	print("code: ", await root.get_node("NetZone").zone_entered)
	var cue = OS.get_environment("DELTAPLAN_CUES").path_join("ticket")
	while not (FileAccess.file_exists(cue) and menu.ticket.visible):
		await process_frame
	menu.ticket.text_submitted.emit(FileAccess.get_file_as_string(cue))
	while match_node.result.is_empty():
		if match_node.phase == "running" and match_node.view.turn == match_node.slot:
			menu.board.cells[match_node.view.board.find(-1)].pressed.emit()
		await create_timer(0.1).timeout
	print("notice: ", menu.notice.text.replace("\n", " "))
	quit()
