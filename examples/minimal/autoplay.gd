extends Node
## Plays the example through its own controls, as `host` or `guest`, on loopback alone. A second
## argument is a relay's address.

const Chat := preload("res://chat.gd")
const Game := preload("res://main.gd")
const PATIENCE_S := 40.0
## Not the default, so that a real zone on this machine's LAN is never joined.
const LAN_PORT := 18081
const WATCHED_DISTANCE := 100.0

var _arguments := OS.get_cmdline_user_args() + PackedStringArray([""])

@onready var game: Game = $Main
@onready var chat: Chat = $Main/Chat


func _enter_tree() -> void:
	NetZone.bind_address = "127.0.0.1"
	NetZone.broadcast_address = "127.0.0.1"
	NetZone.lan_port = LAN_PORT
	LanDiscovery.port = LAN_PORT


func _ready() -> void:
	get_tree().create_timer(PATIENCE_S).timeout.connect(_fail.bind("timed out"))
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: _fail(text))
	(_control("Server") as LineEdit).text = _arguments[1]
	(_control("Name") as LineEdit).text = "Ann" if _arguments[0] == "host" else "Bob"
	await call("_" + _arguments[0])
	await _press("Play")
	await _until(func() -> bool: return game.lobby.is_playing)
	Input.action_press("ui_right")
	await _watch_the_other_player()
	chat.text_submitted.emit("I see you")
	await _until(func() -> bool: return chat.history.get_parsed_text().count("I see you") == 2)
	await _press("Corner")
	await _press("Leave")
	await _until(func() -> bool: return not NetZone.in_zone)
	print("left the zone")
	get_tree().quit()


func _host() -> void:
	await _press("Host")
	await NetZone.zone_entered
	if _arguments[1]:
		(_control("Public") as Button).button_pressed = true
	print("created zone %s" % NetZone.code)


func _guest() -> void:
	var zones := _control("Zones")
	while zones.get_child_count() == 0:
		if _arguments[1]:
			await _press("ListPublic")
		await get_tree().create_timer(0.3).timeout
	var first: Button = zones.get_child(0)
	print('discovered "%s"' % first.text)
	first.pressed.emit()


func _watch_the_other_player() -> void:
	await _until(func() -> bool: return not game.others.is_empty())
	var id: String = game.others.keys()[0]
	var other := game.others[id]
	await get_tree().process_frame
	var start := other.position
	await _until(func() -> bool: return other.position.distance_to(start) > WATCHED_DISTANCE)
	print("saw %s move from %.1v to %.1v" % [NetPilots.sample(id).name, start, other.position])


func _control(control_name: String) -> Control:
	return game.lobby.find_child(control_name, true, false)


func _press(button_name: String) -> void:
	var button: Button = _control(button_name)
	await _until(button.is_visible_in_tree)
	button.pressed.emit()


func _until(holds: Callable) -> void:
	while not holds.call():
		await get_tree().process_frame


func _fail(reason: String) -> void:
	push_error(reason)
	get_tree().quit(1)
