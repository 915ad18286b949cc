extends "res://rules.gd"


func _setup() -> void:
	super()
	for slot: int in 2:
		var last_slot: int = players[slot].last_slot
		if last_slot >= 0 and last_result.places[last_slot] == 2:
			state.turn = slot


func _computer_move(slot: int, view: Dictionary) -> Variant:
	if not players[slot].is_computer or view.turn != slot:
		return null
	var free := range(9).filter(func(cell: int) -> bool: return view.board[cell] == -1)
	return ["mark", [random_pick(free)]]


func _check_invariants() -> String:
	var lead: int = state.board.count(0) - state.board.count(1)
	return "somebody has moved twice" if absi(lead) > 1 else ""
