extends VBoxContainer
## Shows the match, and turns a click into a command.

const MARKS := {-1: "", 0: "X", 1: "O"}

var cells: Array[Button] = []

@onready var status: Label = $Status
@onready var lobby: NetLobby = $NetLobby


func _ready() -> void:
	NetMatch.add_rules(preload("res://rules.gd"))
	for cell: int in 9:
		cells.append(Button.new())
		cells[cell].custom_minimum_size = Vector2(80, 80)
		cells[cell].pressed.connect(_mark.bind(cell))
		$Grid.add_child(cells[cell])
	lobby.entry_extras.pressed.connect(NetMatch.play_offline.bind("tictactoe"))
	NetMatch.view_changed.connect(_redraw)
	NetMatch.finished.connect(_show_result)


func _mark(cell: int) -> void:
	if not NetZone.in_zone and NetMatch.computer_count == 0:
		NetMatch.slot = NetMatch.view.turn
	var answer: Dictionary = await NetMatch.command("mark", [cell])
	if not answer.accepted:
		status.text = answer.reason.capitalize()


func _redraw() -> void:
	for cell: int in 9:
		cells[cell].text = MARKS[NetMatch.view.board[cell]]
	var turn: int = NetMatch.view.turn
	if NetMatch.result.is_empty():
		status.text = "%s (%s) to move" % [NetMatch.players[turn].name, MARKS[turn]]


func _show_result(result: Dictionary) -> void:
	var places: Array = result.places
	var has_winner := places.count(1) == 1
	status.text = "%s wins" % NetMatch.players[places.find(1)].name if has_winner else "Nobody wins"
	create_tween().tween_callback(_offer_another).set_delay(2.0)


func _offer_another() -> void:
	lobby.is_open = not NetMatch.result.is_empty()
