extends NetMatchRules

const LINES := [
	[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]
]


func _info() -> Dictionary:
	return {"name": "tictactoe", "version": "1", "min_players": 2, "max_players": 2}


func _setup() -> void:
	state = {"board": [-1, -1, -1, -1, -1, -1, -1, -1, -1], "turn": random_int(0, 1)}


func do_mark(slot: int, cell: int) -> Dictionary:
	if slot != state.turn:
		return reject("NOT_YOUR_TURN")
	if cell < 0 or cell > 8 or state.board[cell] != -1:
		return reject("NOT_FREE")
	state.board[cell] = slot
	state.turn = 1 - slot
	for line: Array in LINES:
		if line.all(func(at: int) -> bool: return state.board[at] == slot):
			finish({"places": [1 + slot, 2 - slot]})
	if -1 not in state.board:
		finish({"places": [1, 1]})
	return accept()
