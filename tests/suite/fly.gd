extends SceneTree
## Holds a key in the game of `docs/action.md` until its ship has moved.


func _initialize():
	await process_frame
	var node = root.get_node("NetMatch")
	var ships = load("res://ships.gd").new()
	root.add_child(ships)
	node.add_rules(load("res://rules.gd"))
	node.play_offline("ships", {}, 2)
	Input.action_press("ui_right")
	while ships.places.is_empty() or ships.places[0].x < 100:
		await process_frame
	quit(0 if ships.places[1] == Vector2.ZERO and node.find_fault("ships", 2, 300).ok else 1)
