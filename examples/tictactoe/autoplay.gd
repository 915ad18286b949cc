extends Node
## Plays the example through its own buttons, on loopback alone: `host`, `guest CODE`, `offline` or
## `computer`.
## A person takes the first free cell, so of two the first wins with the cells 2, 4 and 6.

const Board := preload("res://board.gd")
## Not the default, so that a real zone on this machine's LAN is never joined.
const LAN_PORT := 18081

@onready var board: Board = $Main


func _ready() -> void:
	NetZone.bind_address = "127.0.0.1"
	NetZone.broadcast_address = "127.0.0.1"
	NetZone.lan_port = LAN_PORT
	NetZone.zone_entered.connect(func(code: String) -> void: print("code: ", code))
	var arguments := OS.get_cmdline_user_args()
	(_control("Name") as LineEdit).text = arguments[0].capitalize()
	(_control("Code") as LineEdit).text = arguments[-1]
	if arguments[0] == "computer":
		NetMatch.add_rules(preload("res://more_rules.gd"))
		NetMatch.computer_count = 1
		var found := NetMatch.find_fault("tictactoe", 2)
		assert(found.ok, found.text)
	var way_in: String = {"host": "Host", "guest": "Join"}.get(arguments[0], "Offline")
	await _press(way_in)
	for game: int in 2:
		if way_in != "Offline":
			await _press("Play")
		await _play()
		var check := NetMatch.check_replay((await NetMatch.get_replay()).replay)
		print("game %d: %s, with the hash %s" % [game, board.status.text, check.hash])
		# The other player may still be fetching the replay, which the next lobby would end.
		await get_tree().create_timer(1.0).timeout
		if game == 0:
			await _press("Corner")
		if game == 0 and way_in == "Offline":
			await _press("Leave")
			await _press("Offline")
	get_tree().quit()


func _control(control_name: String) -> Control:
	return board.lobby.find_child(control_name, true, false)


## The corner's button is gone if the lobby is open already.
func _press(button_name: String) -> void:
	var button: Button = _control(button_name)
	while not button.is_visible_in_tree() and button_name != "Corner":
		await get_tree().process_frame
	button.pressed.emit()


func _play() -> void:
	while NetMatch.phase != "running":
		await NetMatch.phase_changed
	print("first: ", NetMatch.players[NetMatch.view.turn].name)
	while NetMatch.result.is_empty():
		var view := NetMatch.view
		if (not NetZone.in_zone and NetMatch.computer_count == 0) or view.turn == NetMatch.slot:
			board.cells[view.board.find(-1)].pressed.emit()
		while NetMatch.view == view and NetMatch.result.is_empty():
			await get_tree().process_frame
