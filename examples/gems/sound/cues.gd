class_name Cues
extends RefCounted
## Says which of the `Tunes` belong to what has happened in a match.


## For the step from one view to the next, as heard at the board of that index.
static func between(before: Dictionary, after: Dictionary, index: int) -> Array[String]:
	var titles: Array[String] = []
	var was: Dictionary = before.boards[index]
	var board: Dictionary = after.boards[index]
	if after.stage == "wave" and before.stage != "wave":
		titles.append("wave")
	if board.lives < was.lives:
		titles.append("leak")
	if board.gold > was.gold:
		titles.append("kill")
	if "pause" in after and "pause" not in before:
		titles.append("notice")
	for slot: int in after.seats.size():
		var seat: Dictionary = after.seats[slot]
		if seat.board == index and seat.is_resolved and not before.seats[slot].is_resolved:
			titles.append("keep")
		elif seat.board == index and seat.five.size() > before.seats[slot].five.size():
			titles.append("place")
	return titles


## A spectator, whose slot is -1, hears the winner's tune.
static func of_result(result: Dictionary, slot: int) -> String:
	if result.places.is_empty():
		return "notice"
	var has_lost: bool = result.outcome == "defeat" or (slot >= 0 and result.places[slot] > 1)
	return "defeat" if has_lost else "victory"
