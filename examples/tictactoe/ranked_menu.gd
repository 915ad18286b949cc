extends VBoxContainer
## Gets two players into a zone on a server that has workers. A real game would fetch each ticket
## from its own backend; here the player pastes one.

const Board := preload("res://board.gd")

@onready var server: LineEdit = $Server
@onready var player_name: LineEdit = $PlayerName
@onready var code: LineEdit = $Code
@onready var ticket: LineEdit = $Ticket
@onready var notice: Label = $Notice
@onready var board: Board = $"../Board"


func _ready() -> void:
	NetMatch.add_rules(preload("res://rules.gd"))
	if NetMatch.is_worker:
		return
	$Create.pressed.connect(func() -> void: NetZone.create({}, player_name.text, server.text))
	$Join.pressed.connect(func() -> void: NetZone.join(code.text, player_name.text, server.text))
	ticket.text_submitted.connect(NetMatch.set_ticket)
	NetZone.zone_entered.connect(board.play.unbind(1))
	NetZone.zone_error.connect(_show_error)
	NetMatch.match_error.connect(_show_error)
	NetMatch.phase_changed.connect(_refresh.unbind(1))
	NetMatch.players_changed.connect(_refresh)
	NetMatch.storage_changed.connect(_refresh.unbind(1))


func _refresh() -> void:
	var is_me := func(player: Dictionary) -> bool: return player.id == NetZone.my_id
	var mine := NetMatch.players.filter(is_me)
	ticket.visible = NetMatch.needs_ticket and mine.is_empty()
	notice.text = "Zone " + NetZone.code if NetZone.in_zone else ""
	if NetMatch.phase == "lobby":
		board.status.text = "%d of 2 players have shown a ticket" % NetMatch.players.size()
	if mine:
		notice.text += "\nYou play as " + mine[0].player_id
	if NetMatch.is_storage_down:
		notice.text += "\nThe server can't save just now. The result will wait for it."
	elif NetMatch.is_on_worker and NetMatch.phase == "finished":
		notice.text += "\nSaved as " + NetMatch.match_id


func _show_error(_code: String, text: String) -> void:
	_refresh()
	notice.text += "\n" + text
	# A lobby that could not be opened may be asked for again.
	board.again.visible = NetZone.in_zone and NetMatch.phase in ["none", "finished", "aborted"]
