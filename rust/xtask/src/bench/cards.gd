extends NetMatchRules
## A card game with hidden hands and a timer for each move. Either player may move at any time, so
## that a load test needn't know whose turn it is.

const HAND := 7
const MOVE_TICKS := 30 * 30

## What the calls of all instances have taken.
static var spent_us := 0


func _info() -> Dictionary:
	return {"name": "cards", "min_players": 2, "max_players": 2}


func _setup() -> void:
	state = {"hands": [[], []], "table": [], "scores": [0, 0], "moves": 0}
	for hand: Array in state.hands:
		for _card in HAND:
			hand.append(_draw())


func _view(slot: int) -> Dictionary:
	var began := Time.get_ticks_usec()
	var view := {"hand": state.hands[slot], "table": state.table, "scores": state.scores}
	view.rival_cards = state.hands[1 - slot].size()
	spent_us += Time.get_ticks_usec() - began
	return view


func do_play(slot: int) -> Dictionary:
	var began := Time.get_ticks_usec()
	var card: Dictionary = state.hands[slot].pop_front()
	state.moves += 1
	state.scores[slot] += card.rank
	state.table = state.table.slice(-9) + [card]
	state.hands[slot].append(_draw())
	cancel_timer(_time_out)
	after(MOVE_TICKS, _time_out, [1 - slot])
	spent_us += Time.get_ticks_usec() - began
	return accept()


func _time_out(slot: int) -> void:
	state.scores[slot] -= 1


func _draw() -> Dictionary:
	var card := roll([state.moves, state.hands[0].size(), state.hands[1].size()], 52)
	return {"suit": card % 4, "rank": card >> 2}
