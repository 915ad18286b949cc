extends NetMatchRules
## Rules that cost next to nothing, and that the first slot wins by asking.


func _info() -> Dictionary:
	return {"name": "duel", "min_players": 2}


func do_win(slot: int) -> Dictionary:
	if slot == 0:
		finish({"places": [1, 2]})
	return accept()


func do_move(_slot: int) -> Dictionary:
	state.moves = state.get("moves", 0) + 1
	return accept()
