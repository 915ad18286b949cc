extends Node
## Plays the example through its own buttons, on loopback alone: `host`, `guest CODE`, `offline` or
## `computer`.
## A person takes the first free cell, so of two the first wins with the cells 2, 4 and 6.

const Board := preload("res://board.gd")
const Menu := preload("res://menu.gd")
## Not the default, so that a real zone on this machine's LAN is never joined.
const LAN_PORT := 18081

@onready var menu: Menu = $Main/Menu
@onready var board: Board = $Main/Board


func _ready() -> void:
	NetZone.bind_address = "127.0.0.1"
	NetZone.broadcast_address = "127.0.0.1"
	NetZone.lan_port = LAN_PORT
	NetZone.zone_entered.connect(func(code: String) -> void: print("code: ", code))
	var arguments := OS.get_cmdline_user_args()
	menu.player_name.text = arguments[0].capitalize()
	menu.code.text = arguments[-1]
	if arguments[0] == "computer":
		NetMatch.add_rules(preload("res://more_rules.gd"))
		NetMatch.computer_count = 1
		var found := NetMatch.find_fault("tictactoe", 2)
		assert(found.ok, found.text)
	var button: Button = menu.get_node(
		{"host": "Create", "guest": "Join"}.get(arguments[0], "Offline")
	)
	button.pressed.emit()
	for game: int in 2:
		await _play()
		var check := NetMatch.check_replay((await NetMatch.get_replay()).replay)
		print("game %d: %s, with the hash %s" % [game, board.status.text, check.hash])
		# The other player may still be fetching the replay, which the next lobby would end.
		await get_tree().create_timer(1.0).timeout
		if game == 0:
			board.again.pressed.emit()
	get_tree().quit()


func _play() -> void:
	while NetMatch.phase != "running":
		await NetMatch.phase_changed
	print("first: ", NetMatch.players[NetMatch.view.turn].name)
	while NetMatch.result.is_empty():
		var view := NetMatch.view
		if (board.is_offline and NetMatch.computer_count == 0) or view.turn == NetMatch.slot:
			board.cells[view.board.find(-1)].pressed.emit()
		while NetMatch.view == view and NetMatch.result.is_empty():
			await get_tree().process_frame
