extends "res://support/match_case.gd"
## The base of the cases that play the game through its screens.

const LAN = "127.255.255.255"
const CELLS = [
	Vector2i(17, 17), Vector2i(19, 17), Vector2i(17, 19), Vector2i(19, 19), Vector2i(2, 2)
]
## Never write it anew: it stands for the replays that players have kept under this version.
const STORED_REPLAY = "res://tests/version-1.replay"

var game


func _ready():
	Engine.max_fps = 30
	get_window().size = Vector2i(1280, 720)
	NetZone.leave_zone()
	NetZone.broadcast_address = LAN
	# These are the settings of format 1.
	var settings = '[file]\nformat=1\n[player]\nname="Ann"\nserver=""\n'
	FileAccess.open(Settings.PATH, FileAccess.WRITE).store_string(settings)


func _start():
	game = adopt(load("res://main.tscn").instantiate())
	await _see("Create a game")


func _one(type):
	return game.find_children("*", type, true, false)[0]


func _board():
	return _one("PlayField")


## An offline match in which Player 2 has a Ruby, and Player 1 could merge theirs with it.
func _play_with_two_rubies():
	var script = GDScript.new()
	script.source_code = preload("table.gd").RIGGED % "CoopRules"
	script.reload()
	NetMatch.add_rules(script)
	NetMatch.play_offline(CoopRules.NAME, {}, 2)
	await wait_until(func(): return NetMatch.phase == "running", "the start")
	var ruby = {"kind": "Ruby", "grade": 0}
	for slot in [1, 0]:
		NetMatch.slot = slot
		await NetMatch.command("rig", [["seats", slot, "hand"], [ruby]])
		await NetMatch.command("place", [CELLS[-slot]])
		if slot == 1:
			await NetMatch.command("keep", [CELLS[-slot]])


func _seat():
	return NetMatch.view.seats[NetMatch.slot]


func _build():
	for number in CELLS.size():
		await _click_cell(CELLS[number])
		await _click_cell(CELLS[number])
		await wait_until(func(): return _seat().five.size() > number, "the gem")
	await _choose_gem(0)
	await _press("Keep ")
	await wait_until(func(): return _seat().is_resolved, "the tower")


func _choose_gem(number):
	await _key(KEY_1 + number)


func _shown(type, text):
	var fits = func(control): return control.is_visible_in_tree() and text in control.text
	return game.find_children("*", type, true, false).filter(fits)


func _see(text):
	await wait_until(func(): return _shown("Label", text) or _shown("Button", text), text)


func _frames(count):
	for _frame in count:
		await get_tree().process_frame


## Clicks the topmost button that has this text, once it has lain still for a frame.
func _press(text):
	var last = [Rect2()]
	var is_still = func():
		var buttons = _shown("Button", text)
		var before = last[0]
		last[0] = buttons[-1].get_global_rect() if buttons and not buttons[-1].disabled else Rect2()
		return last[0].has_area() and last[0] == before
	await get_tree().process_frame
	if await wait_until(is_still, "the button " + text):
		await _press_control(_shown("Button", text)[-1])


func _press_control(control):
	await _click(control.get_global_rect().get_center())


func _click_cell(cell):
	await _click(_board().global_position + _board().point_of(cell))


func _click(point):
	var motion = InputEventMouseMotion.new()
	motion.position = point
	get_viewport().push_input(motion, true)
	var event = InputEventMouseButton.new()
	event.button_index = MOUSE_BUTTON_LEFT
	event.position = point
	await _tap(event)


func _key(key):
	var event = InputEventKey.new()
	event.keycode = key
	await _tap(event)


func _tap(event):
	for is_pressed in [true, false]:
		event.pressed = is_pressed
		get_viewport().push_input(event.duplicate(), true)
	await _frames(2)
