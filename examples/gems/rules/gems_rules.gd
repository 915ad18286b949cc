class_name GemsRules
extends NetMatchRules
## What both modes share: rounds of building and waves, and the commands for building.
##
## The state has `boards`, and `seats` by slot. A seat's `hand` holds the gems that it has yet to
## place, and its `five` those on the board, by cell. A costly command carries the price that its
## sender saw, so that nobody pays more because an ally was quicker. Deadlines and waves go by
## `_now`, which stands still in a pause.

const VERSION := "3"
## Their replays still play. They had no difficulty, tally, pause or starting stones.
const OLD_VERSIONS: Array[String] = ["1", "2"]
const TICK_RATE := 30
const GEMS_A_ROUND := 5
const AWAY_S := 90
const PHRASES: Array[String] = ["Hello!", "Well played!", "Wait for me", "Help!", "Yes", "No"]
## A player may send three markers, messages or requests at once, and then one a second.
const CHATTER_BURST := 3
const NO_DEADLINE := -1
## How long a player who is ready waits for the others, where building has no limit of its own.
const PATIENCE_TICKS := 5 * 60 * TICK_RATE
const RESPITE_TICKS := 30

var _air_route := Maze.straight_route()


func _info() -> Dictionary:
	var info := {"version": VERSION, "max_players": 4, "tick_rate": TICK_RATE}
	info.replay_versions = OLD_VERSIONS
	return info.merged({"away_timeout_s": AWAY_S, "ready_timeout_s": 120})


func _tick() -> void:
	if "pause" in state and _step_pause():
		return
	var now := _now()
	if state.stage == "wave":
		var tally: Array = state.get("tally", [])
		for board: Dictionary in _living_boards():
			var route: PackedInt32Array = _air_route if state.wave.flies else board.route
			Combat.new(board, state.wave, now, tally).step(now - state.wave_began - 1, route)
		_judge()
	elif state.stage == "build" and state.deadline != NO_DEADLINE and now >= state.deadline:
		_begin_wave()


func _view(slot: int) -> Dictionary:
	var view := state.merged({"tick": _now()})
	# It changes with every shot, and what a rival spends would hint at their gems.
	view.erase("tally")
	view.seats = []
	for other: int in state.seats.size():
		var seat: Dictionary = state.seats[other].duplicate()
		seat.unplaced = seat.hand.size()
		if other == slot and seat.hand:
			seat.next = seat.hand[0]
		seat.erase("hand")
		view.seats.append(seat)
	return view


## No slot is -1, so spectators see what a player sees of the others.
func _spectator_view() -> Dictionary:
	return _view(-1)


## The lobby and the queue set the option `ranked` for a match that counts for a leaderboard.
static func is_ranked_in(given: Dictionary) -> bool:
	return is_same(given.get("ranked"), true)


## Puts the next gem of the hand on the board.
func do_place(slot: int, cell: Vector2i) -> Dictionary:
	var refusal := _why_not_building(slot)
	if refusal or state.seats[slot].hand.is_empty():
		return reject(refusal if refusal else "NO_GEMS_LEFT")
	refusal = _place(slot, cell)
	if state.seats[slot].erase("is_idle"):
		_readiness_changed()
	return reject(refusal) if refusal else accept()


## Makes a tower of one of the five. `parts` are more of them, or towers, to merge or craft with.
func do_keep(slot: int, cell: Vector2i, parts: Array[Vector2i] = [], price: int = 0) -> Dictionary:
	var refusal := _why_not_keeping(slot, cell, parts)
	if refusal:
		return reject(refusal)
	var made := Catalog.combine(_gems_at(slot, [cell] + parts))
	refusal = _pay(slot, made.price, price) if made else "NO_MATCH"
	if refusal:
		return reject(refusal)
	_keep(slot, cell, parts, false)
	return accept()


func do_remove(slot: int, cell: Vector2i, price: int) -> Dictionary:
	var refusal := _lift_stone(slot, cell, Board.removal_price(_board_of(slot)), price)
	return reject(refusal) if refusal else accept()


func do_move(slot: int, from: Vector2i, to: Vector2i, price: int) -> Dictionary:
	var board := _board_of(slot)
	var refusal := (
		"TAKEN" if from == to else _lift_stone(slot, from, Board.move_price(board), price)
	)
	if not refusal:
		refusal = Board.fill(board, to, Maze.Cell.STONE)
	return reject(refusal) if refusal else accept()


## Makes a tower stronger. It uses nothing up, so an ally's may be polished too.
func do_polish(slot: int, cell: Vector2i, price: int) -> Dictionary:
	var tower: Dictionary = _board_of(slot).towers.get(cell, {})
	var refusal := _why_not_building(slot) if tower else "NO_TOWER"
	if not refusal and tower.polish == Catalog.MAX_POLISH:
		refusal = "FULLY_POLISHED"
	if not refusal:
		refusal = _pay(slot, Catalog.polish_price(tower), price)
	if refusal:
		return reject(refusal)
	tower.polish += 1
	return accept()


func do_ready(slot: int, on: bool) -> Dictionary:
	var refusal := _why_not_building(slot)
	if refusal or not state.seats[slot].is_resolved:
		return reject(refusal if refusal else "NOT_RESOLVED")
	state.seats[slot].is_ready = on
	_readiness_changed()
	return accept()


func do_say(slot: int, phrase: int) -> Dictionary:
	if phrase < 0 or phrase >= PHRASES.size():
		return reject("BAD_PHRASE")
	if not _may_chatter(slot):
		return reject("TOO_CHATTY")
	notify("said", {"slot": slot, "phrase": phrase})
	return accept()


## True asks for a pause or agrees to one. False refuses, or ends it.
func do_pause(slot: int, wants: bool) -> Dictionary:
	if _is_old() or (is_ranked_in(options) and not _ranks_pauses()):
		return reject("NOT_CASUAL")
	if _board_of(slot).lives == 0:
		return reject("OUT")
	var refusal := Pause.support(state, slot, tick) if wants else Pause.oppose(state)
	if refusal:
		return reject(refusal)
	if not wants:
		notify("resumed" if Pause.is_on(state) else "declined", {"slot": slot})
	return accept()


## What `Difficulty.scaling` gives for this match.
func _scaling() -> Dictionary:
	return Difficulty.scaling(Difficulty.level_in(_known_options()))


## The most that the player may spend now.
func _allowance(slot: int) -> int:
	return _board_of(slot).gold


## Whether the match's leaderboard is one for casual play, on which a pause does no harm.
func _ranks_pauses() -> bool:
	return false


## The key of a slot's draws, besides the round and the gem's number.
func _deck_of(_slot: int) -> int:
	return 0


func _may_use(_slot: int, _tower: Dictionary) -> bool:
	return true


## Somebody has become ready or unready, or no longer counts.
func _readiness_changed() -> void:
	pass


## Runs after each tick of a wave.
func _judge() -> void:
	pass


## Builds the state. Slots take the boards in turn, so with one board all share it.
func _begin(boards: int, stones: int) -> void:
	state = {"round": 0, "health_factor": _scaling().factor, "boards": [], "seats": []}
	for _board in boards:
		state.boards.append(Board.create())
		Board.lay_stones(state.boards[-1], stones)
	if not _is_old():
		state.tally = Tally.create(players.size())
	for slot in players.size():
		var seat := {"board": slot % boards, "hand": [], "five": {}, "is_gone": false}
		seat.merge({"is_resolved": false, "is_ready": false, "is_automatic": false})
		state.seats.append(seat.merged({"chatter": 0}))
	_begin_round()


func _begin_round() -> void:
	state.round += 1
	state.merge({"stage": "build", "deadline": NO_DEADLINE, "wave_began": 0}, true)
	var pick := roll(["wave", state.round], Waves.DRAWN.size())
	state.wave = Waves.make_scaled(state.round, pick, _scaling())
	for board: Dictionary in state.boards:
		board.merge({"stone_works": 0, "spawned": 0}, true)
	_deal()


func _deal() -> void:
	for slot in _living_slots():
		var seat: Dictionary = state.seats[slot]
		seat.merge({"is_resolved": false, "is_ready": false, "is_automatic": false}, true)
		for number in GEMS_A_ROUND:
			var key := [state.round, _deck_of(slot), number]
			var kind := Catalog.DRAWN[roll(["kind"] + key, Catalog.DRAWN.size())]
			var grade := Catalog.grade_for(state.round, roll(["grade"] + key, 100))
			seat.hand.append({"kind": kind, "grade": grade})
		if seat.is_gone:
			_resolve_automatically(slot)


## Nobody waits again for one who has let the others' patience run out, until they place a gem.
func _begin_wave() -> void:
	var is_overdue: bool = _now() >= state.get("patience_ends", INF)
	state.erase("patience_ends")
	for slot in _living_slots():
		if is_overdue and not state.seats[slot].is_ready:
			state.seats[slot].is_idle = true
		_resolve_automatically(slot)
	state.merge({"stage": "wave", "deadline": NO_DEADLINE, "wave_began": _now()}, true)


## A short pause lets the players, who draw a little in the past, see the last enemy fall.
func _end_wave() -> void:
	state.stage = "respite"
	after(RESPITE_TICKS, _begin_round)
	_report()
	checkpoint()


func _report() -> void:
	if "tally" in state:
		state.report = Tally.report(state.tally, state.get("report", {}), state.round)


## A leader could leave `ranked` out of a ranked match's options, so a pause itself unranks it.
func _finish(result: Dictionary) -> void:
	_report()
	if "paused_ticks" in state and not _ranks_pauses():
		result.is_ranked = false
	finish(result)


## Those who are away have no vote, so the others can pause for them. A pause ends by itself when
## all who could end it are gone.
func _step_pause() -> bool:
	var is_gone := func(slot: int) -> bool: return state.seats[slot].is_gone
	var is_here := func(slot: int) -> bool: return players[slot].presence == "present"
	var voters: Array[int] = []
	voters.assign(_living_slots().filter(is_here))
	if Pause.is_on(state) and _living_slots().all(is_gone):
		Pause.oppose(state)
	return Pause.step(state, voters)


## The fixed rule: what is left goes to spare cells, and the first gem of the best grade is kept.
func _resolve_automatically(slot: int) -> void:
	var seat: Dictionary = state.seats[slot]
	seat.is_ready = true
	if seat.is_resolved:
		return
	for _gem: int in seat.hand.size():
		_place(slot, Board.spare_cell(_board_of(slot)))
	var best: Vector2i = seat.five.keys()[0]
	for cell: Vector2i in seat.five:
		if seat.five[cell].grade > seat.five[best].grade:
			best = cell
	_keep(slot, best, [], true)


func _place(slot: int, cell: Vector2i) -> String:
	var seat: Dictionary = state.seats[slot]
	seat.five[cell] = seat.hand.pop_front()
	return Board.fill(_board_of(slot), cell, Maze.Cell.GEM)


func _keep(slot: int, cell: Vector2i, parts: Array[Vector2i], is_automatic: bool) -> void:
	var seat: Dictionary = state.seats[slot]
	var board := _board_of(slot)
	var gems := _gems_at(slot, [cell] + parts)
	var made := Catalog.combine(gems)
	var tower := {"kind": made.kind, "grade": made.grade, "polish": 0, "maker": slot, "owner": slot}
	tower.merge({"round": state.round, "is_automatic": is_automatic, "parts": []})
	for gem: Dictionary in gems:
		tower.parts.append({"kind": gem.kind, "grade": gem.grade, "maker": gem.get("maker", slot)})
		tower.polish = maxi(tower.polish, gem.get("polish", 0))
	for other: Vector2i in seat.five.keys() + parts:
		if other != cell:
			Board.petrify(board, other)
	board.towers[cell] = tower.merged({"ready_at": 0, "hits": []})
	seat.merge({"five": {}, "is_resolved": true, "is_automatic": is_automatic}, true)


func _why_not_building(slot: int) -> String:
	if _board_of(slot).lives == 0:
		return "OUT"
	if Pause.is_on(state):
		return "PAUSED"
	return "" if state.stage == "build" else "NOT_BUILDING"


func _why_not_keeping(slot: int, cell: Vector2i, parts: Array[Vector2i]) -> String:
	var seat: Dictionary = state.seats[slot]
	var towers: Dictionary = _board_of(slot).towers
	if _why_not_building(slot):
		return _why_not_building(slot)
	if seat.hand:
		return "GEMS_LEFT"
	for part: Vector2i in [cell] + parts:
		if part not in seat.five and (part == cell or part not in towers):
			return "NOT_YOUR_GEM"
		if part in towers and not _may_use(slot, towers[part]):
			return "NOT_YOUR_TOWER"
		if ([cell] + parts).count(part) > 1:
			return "NO_MATCH"
	return ""


func _gems_at(slot: int, cells: Array) -> Array:
	var gems: Dictionary = state.seats[slot].five.merged(_board_of(slot).towers)
	return cells.map(func(cell: Vector2i) -> Dictionary: return gems[cell])


func _lift_stone(slot: int, cell: Vector2i, price: int, shown_price: int) -> String:
	var board := _board_of(slot)
	var refusal := _why_not_building(slot)
	if not refusal:
		refusal = _pay(slot, price, shown_price) if Board.has_stone(board, cell) else "NO_STONE"
	if not refusal:
		board.stone_works += 1
		Board.clear(board, cell)
	return refusal


func _pay(slot: int, price: int, shown_price: int) -> String:
	if price != shown_price:
		return "PRICE_CHANGED"
	if price > _board_of(slot).gold:
		return "NO_GOLD"
	if price > _allowance(slot):
		return "OVER_SHARE"
	_board_of(slot).gold -= price
	if "tally" in state:
		state.tally[slot].spent += price
	return ""


## `chatter` is the tick by which the seat's past words are paid off.
func _may_chatter(slot: int) -> bool:
	var seat: Dictionary = state.seats[slot]
	seat.chatter = maxi(seat.chatter, tick) + TICK_RATE
	return seat.chatter <= tick + CHATTER_BURST * TICK_RATE


func _now() -> int:
	return tick - state.get("paused_ticks", 0)


func _is_old() -> bool:
	return match_version() in OLD_VERSIONS


## An old match's options may hold keys that meant nothing then.
func _known_options() -> Dictionary:
	if not _is_old():
		return options
	var waves: Variant = options.get("waves")
	var known := {"casual": options.get("casual")}
	return known.merged({"waves": mini(waves, Waves.LAST_CALM)} if waves is int else {})


func _board_of(slot: int) -> Dictionary:
	return state.boards[state.seats[slot].board]


func _living_boards() -> Array:
	return state.boards.filter(func(board: Dictionary) -> bool: return board.lives > 0)


func _living_slots() -> Array[int]:
	var slots: Array[int] = []
	for slot: int in state.seats.size():
		if _board_of(slot).lives > 0:
			slots.append(slot)
	return slots


func _are_all_ready() -> bool:
	var is_ready := func(slot: int) -> bool: return state.seats[slot].is_ready
	var is_idle := func(slot: int) -> bool: return "is_idle" in state.seats[slot]
	var is_done := func(slot: int) -> bool: return is_ready.call(slot) or is_idle.call(slot)
	return _living_slots().all(is_done) and _living_slots().any(is_ready)


## The tick at which those who are ready have waited long enough. Its count begins with the first of
## them, and nobody else can set it back. In version 1 they waited without end.
func _review_patience() -> int:
	var waits := func(slot: int) -> bool:
		return state.seats[slot].is_ready and not state.seats[slot].is_gone
	if match_version() == "1" or not _living_slots().any(waits):
		state.erase("patience_ends")
		return NO_DEADLINE
	return state.get_or_add("patience_ends", _now() + PATIENCE_TICKS)


func _is_wave_over() -> bool:
	return _living_boards().all(Combat.is_over.bind(state.wave))
