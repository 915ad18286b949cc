extends VBoxContainer
## Shows the match, and turns a click into a command.

const MARKS := {-1: "", 0: "X", 1: "O"}

var cells: Array[Button] = []
var is_offline := false

@onready var status: Label = $Status
@onready var again: Button = $Again


func _ready() -> void:
	for cell: int in 9:
		cells.append(Button.new())
		cells[cell].custom_minimum_size = Vector2(80, 80)
		cells[cell].pressed.connect(_mark.bind(cell))
		$Grid.add_child(cells[cell])
	again.pressed.connect(play)
	NetZone.leader_changed.connect(_open_lobby.unbind(2))
	NetMatch.view_changed.connect(_redraw)
	NetMatch.phase_changed.connect(_redraw.unbind(1))
	NetMatch.finished.connect(_show_result)
	_redraw()


func play() -> void:
	is_offline = not NetZone.in_zone
	if is_offline:
		NetMatch.play_offline("tictactoe")
		return
	again.hide()
	status.text = "Waiting for two players"
	NetMatch.set_ready(true)
	_open_lobby()


func _open_lobby() -> void:
	var is_over := NetMatch.phase in ["none", "finished", "aborted"]
	if is_over and NetZone.is_leader() and not again.visible:
		NetMatch.open("tictactoe")


func _mark(cell: int) -> void:
	if is_offline and NetMatch.computer_count == 0:
		NetMatch.slot = NetMatch.view.turn
	var answer: Dictionary = await NetMatch.command("mark", [cell])
	if not answer.accepted:
		status.text = answer.reason.capitalize()


func _redraw() -> void:
	var board: Array = NetMatch.view.get("board", [])
	for cell: int in 9:
		cells[cell].text = MARKS[board[cell]] if board else ""
		cells[cell].disabled = NetMatch.phase != "running" or NetMatch.slot < 0
	match NetMatch.phase:
		"running":
			var turn: int = NetMatch.view.turn
			status.text = "%s (%s) to move" % [NetMatch.players[turn].name, MARKS[turn]]
			again.hide()
		"recovering":
			status.text = "Reconnecting"
		"none":
			status.text = ""


func _show_result(result: Dictionary) -> void:
	var places: Array = result.places
	var has_winner := places.count(1) == 1
	status.text = "%s wins" % NetMatch.players[places.find(1)].name if has_winner else "Nobody wins"
	again.show()
