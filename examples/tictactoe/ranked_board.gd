extends "res://board.gd"
## The same board, whose matches run on a server's worker and count for its leaderboard.


func _open_lobby() -> void:
	var is_over := NetMatch.phase in ["none", "finished", "aborted"]
	if is_over and NetZone.is_leader() and not again.visible:
		NetMatch.open("tictactoe", {}, true, true)
