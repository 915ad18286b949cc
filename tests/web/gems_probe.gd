extends "res://tests/checks.gd"
## An autoload beside Gems as it ships. The argument `--probe=METHOD` says what it does.


func _ready():
	Engine.max_fps = 10
	await get_tree().process_frame
	if Launch.value("probe"):
		await call(Launch.value("probe"))
		get_tree().quit(1 if failed else 0)


## The cue `replay` has one in hexadecimal.
func check():
	var checked = NetMatch.check_replay((await wait_for_cue("replay")).hex_decode())
	expect(checked.ok, checked.text)
	print("hash: ", checked.hash)


## Its orders come as the cues 1, 2, 3 and so on.
func obey():
	print("ready")
	var number = 1
	while true:
		match JSON.parse_string(await wait_for_cue(str(number))):
			["report"]:
				print("report: ", JSON.stringify(_report()))
			["create"]:
				get_tree().current_scene.screen.create()
			["ready"]:
				NetMatch.set_ready(true)
			_:
				return
		number += 1


func _report():
	var buttons = {}
	for button in get_tree().root.find_children("*", "Button", true, false):
		if button.is_visible_in_tree() and not button.disabled:
			buttons[button.text] = _on_screen(button, button.size / 2)
	var labels = get_tree().root.find_children("*", "Label", true, false)
	var boards = get_tree().root.find_children("*", "BoardView", true, false)
	var seats = NetMatch.view.get("seats", [])
	return {
		"link": NetZone.invitation_link,
		"phase": NetMatch.phase,
		"players": NetMatch.players.size(),
		"buttons": buttons,
		"labels": labels.map(func(label): return label.text),
		"cell": _on_screen(boards[0], boards[0].point_of(Vector2i(17, 17))) if boards else null,
		"gems": seats.reduce(func(sum, seat): return sum + seat.five.size(), 0),
	}


func _on_screen(item, point):
	var place = (
		get_viewport().get_final_transform() * item.get_global_transform_with_canvas() * point
	)
	return [place.x, place.y]
