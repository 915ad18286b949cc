extends LineEdit
## A real game would fetch each ticket from its own backend. Here the player pastes one.


func _ready() -> void:
	text_submitted.connect(NetMatch.set_ticket)
	NetMatch.players_changed.connect(_refresh)
	NetMatch.storage_changed.connect(_refresh.unbind(1))


func _refresh() -> void:
	var is_me := func(player: Dictionary) -> bool: return player.id == NetZone.my_id
	var mine := NetMatch.players.filter(is_me)
	editable = mine.is_empty()
	if NetMatch.is_storage_down:
		text = "The server can't save just now"
	else:
		text = "You play as " + mine[0].player_id if mine else ""
