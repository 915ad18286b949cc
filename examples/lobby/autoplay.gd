extends Node
## Plays the example through its own controls, on loopback alone: `-- ROLE [ADDRESS] [CODE]`. The
## roles are `host`, `guest`, and `pest`, whom the host kicks.

const Flight := preload("res://flight.gd")
const Lobby := preload("res://lobby.gd")
const Menu := preload("res://menu.gd")
const PATIENCE_S := 50.0


func _ready() -> void:
	NetZone.bind_address = "127.0.0.1"
	NetZone.broadcast_address = "127.0.0.1"
	get_tree().create_timer(PATIENCE_S).timeout.connect(_time_out)
	# This node outlives the scenes that it plays.
	get_tree().current_scene = null
	get_tree().change_scene_to_file.call_deferred("res://menu.tscn")
	var arguments := OS.get_cmdline_user_args() + PackedStringArray(["", ""])
	var menu: Menu = await _scene("Menu")
	menu.pilot_name.text = arguments[0].capitalize()
	menu.address.text = arguments[1]
	menu.code.text = arguments[2]
	await call("_play_" + arguments[0], menu)
	print("done")
	get_tree().quit()


func _play_host(menu: Menu) -> void:
	_press(menu, "Create")
	var lobby: Lobby = await _scene("Lobby")
	lobby.public_box.button_pressed = true
	lobby.ready_box.button_pressed = true
	# The server has the setting by the time that it lists the zone.
	while not (await NetZone.list_zones(NetClient.address)).zones:
		pass
	print("code: ", NetZone.code)
	await _read("Pest: boo")
	lobby.roster.item_activated.emit(1)
	await _read("Guest: hello")
	await _until(func() -> bool: return not lobby.start_button.disabled)
	lobby.start_button.pressed.emit()
	await _watch_the_other_wing()
	await _read("Guest: I see you")
	Chat.line.text_submitted.emit("bye")


func _play_pest(menu: Menu) -> void:
	_press(menu, "Join")
	await _scene("Lobby")
	Chat.line.text_submitted.emit("boo")
	await _read("The leader has sent you away.")
	await _scene("Menu")


func _play_guest(menu: Menu) -> void:
	_press(menu, "Join" if menu.code.text else "Join any public zone")
	var lobby: Lobby = await _scene("Lobby")
	print("roster: ", lobby.roster.get_item_text(0))
	Chat.line.text_submitted.emit("hello")
	lobby.ready_box.button_pressed = true
	await _watch_the_other_wing()
	# The scene is loaded anew, long after the host's wing has appeared.
	get_tree().reload_current_scene()
	await _watch_the_other_wing()
	Chat.line.text_submitted.emit("I see you")
	await _read("Host: bye")


func _watch_the_other_wing() -> void:
	var flight: Flight = await _scene("Flight")
	await _until(func() -> bool: return not flight.wings.is_empty())
	await get_tree().create_timer(0.2).timeout
	var wing: Label3D = flight.wings.values()[0]
	var start := wing.position
	await _until(func() -> bool: return wing.position.distance_to(start) > 3.0)
	print("saw %s fly" % wing.text)


func _press(menu: Menu, text: String) -> void:
	for button: Button in menu.find_children("", "Button", false, false):
		if button.text == text:
			button.pressed.emit()


func _scene(scene_name: String) -> Node:
	var tree := get_tree()
	await _until(
		func() -> bool: return tree.current_scene and tree.current_scene.name == scene_name
	)
	return tree.current_scene


func _read(text: String) -> void:
	await _until(func() -> bool: return text in Chat.history.get_parsed_text())


func _until(holds: Callable) -> void:
	while not holds.call():
		await get_tree().process_frame


func _time_out() -> void:
	push_error("timed out, with the chat at: " + Chat.history.get_parsed_text())
	get_tree().quit(1)
