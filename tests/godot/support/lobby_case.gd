extends "res://support/match_case.gd"
## The base of the cases that use NetLobby as a player would, on the autoloads.

const Scene = preload("res://addons/deltaplan_net/net_lobby.tscn")
const MEMORY = "user://deltaplan_net/lobby.cfg"
const LAN = "127.255.255.255"

var lobby
## Its signals so far.
var trace = []


func _ready():
	NetZone.leave_zone()
	NetZone.remember_seat = false
	NetZone.host_migration = true
	NetZone.broadcast_address = LAN
	DirAccess.remove_absolute(MEMORY)
	TranslationServer.set_locale("en")
	get_window().size = Vector2i(1152, 648)


func show_lobby(settings = {}):
	lobby = Scene.instantiate()
	for key in settings:
		lobby.set(key, settings[key])
	lobby.started.connect(trace.append.bind("started"))
	lobby.stopped.connect(trace.append.bind("stopped"))
	adopt(lobby)
	await frames(4)


func frames(count):
	for _frame in count:
		await get_tree().process_frame


func control(control_name):
	return lobby.find_child(control_name, true, false)


func shown():
	return lobby.find_children("", "Control", true, false).filter(
		func(it): return it.is_visible_in_tree() and (it is Button or it is Label or it is LineEdit)
	)


func with_text(text):
	return shown().filter(func(it): return text in it.text)


func see(text):
	if not await wait_until(func(): return with_text(text), text):
		print("shown: ", shown().map(func(it): return it.text))


## A finger's tap, after scrolling to the button.
func tap(text):
	var is_it = func(it): return it is Button and it.text.begins_with(text)
	if not await wait_until(func(): return shown().any(is_it), text):
		return
	var button = shown().filter(is_it)[-1]
	await frames(3)
	var scroll = lobby.find_children("", "ScrollContainer", true, false)[0]
	if scroll.is_ancestor_of(button):
		scroll.ensure_control_visible(button)
	await frames(2)
	var touch = InputEventScreenTouch.new()
	var middle = button.get_global_transform() * (button.size / 2)
	touch.position = get_window().get_final_transform() * middle
	await strike(touch)


func key(code):
	var event = InputEventKey.new()
	event.keycode = code
	event.unicode = code if code < 128 else 0
	await strike(event)


func pad(button):
	var event = InputEventJoypadButton.new()
	event.button_index = button
	await strike(event)


func strike(event):
	for is_pressed in [true, false]:
		event = event.duplicate()
		event.pressed = is_pressed
		Input.parse_input_event(event)
		await frames(2)


func focused():
	return get_viewport().gui_get_focus_owner()


func join(address, code):
	control("Server").text = address
	control("Code").text = code
	await tap("Войти" if TranslationServer.get_locale() == "ru" else "Join")


func friend(address, friends_name = "Bob"):
	var pilot = new_pilot()
	pilot.zone.join(NetZone.code, friends_name, address)
	await wait_until(func(): return pilot.zone.in_zone, "the friend")
	return pilot
