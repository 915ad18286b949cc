class_name SurvivorRules
extends GemsRules
## Last Survivor: a board each, with the same gems and waves. The option `casual` lifts the time
## limit on building, until somebody is ready. The others are `difficulty` and `ranked`.

const NAME := "gems_survivor"
## The mode that a server pairs strangers for.
const DUEL := "duel"
const BUILD_TICKS := 60 * TICK_RATE
## At this limit, as after the last wave, those who are left share the first place. The layer's own
## comes a little later, because it would give that place to the fallen too.
const LIMIT_S := 6 * 3600
const ALIVE := -1


func _info() -> Dictionary:
	var info := {"name": NAME, "min_players": 2, "time_limit_s": LIMIT_S + 60}
	info.modes = {DUEL: {"teams": 2, "options": {"ranked": true}}}
	return super().merged(info)


func _setup() -> void:
	_begin(players.size(), 0)
	for seat: Dictionary in state.seats:
		seat.merge({"fell_at": ALIVE, "fell_in_round": 0, "has_deserted": false})


func _tick() -> void:
	super()
	if tick >= LIMIT_S * TICK_RATE:
		_end()


## All draw the same gems, so whatever a rival builds would give away one's own next. Until the wave
## their board shows as it was when the round began.
func _view(slot: int) -> Dictionary:
	var view := super(slot)
	view.erase("facades")
	if state.stage != "build":
		return view
	view.boards = view.boards.duplicate()
	for rival in players.size():
		if rival != slot:
			view.seats[rival].five = {}
			view.boards[rival] = state.facades[rival].merged(
				{"lives": state.boards[rival].lives}, true
			)
	return view


## Whoever leaves gives up. For one who times out, the fixed rule builds until they are back.
func _presence(slot: int, event: String) -> void:
	var seat: Dictionary = state.seats[slot]
	if event == "away" or seat.fell_at != ALIVE:
		return
	seat.is_gone = event != "back"
	seat.has_deserted = seat.has_deserted or seat.is_gone
	if event == "left":
		do_surrender(slot)
	elif seat.is_gone and state.stage == "build":
		_resolve_automatically(slot)
		_readiness_changed()


static func is_casual_in(given: Dictionary) -> bool:
	return is_same(given.get("casual"), true)


static func leaderboard_in(given: Dictionary) -> String:
	var mode := "casual" if is_casual_in(given) else "timed"
	return Difficulty.leaderboard(mode, Difficulty.level_in(given))


func do_surrender(slot: int) -> Dictionary:
	if state.seats[slot].fell_at != ALIVE:
		return reject("OUT")
	_board_of(slot).lives = 0
	_judge()
	_readiness_changed()
	return accept()


func _ranks_pauses() -> bool:
	return is_casual_in(options)


func _begin_round() -> void:
	super()
	if not is_casual_in(options):
		state.deadline = _now() + BUILD_TICKS
	_readiness_changed()


func _deal() -> void:
	state.facades = state.boards.duplicate(true)
	super()


func _begin_wave() -> void:
	super()
	state.facades = []


func _readiness_changed() -> void:
	if state.stage == "build" and _are_all_ready():
		_begin_wave()
	elif state.stage == "build" and is_casual_in(options):
		state.deadline = _review_patience()


func _judge() -> void:
	for slot in players.size():
		if _board_of(slot).lives == 0 and state.seats[slot].fell_at == ALIVE:
			_eliminate(slot)
	var is_wave_over: bool = state.stage == "wave" and _is_wave_over()
	if _living_slots().size() <= 1 or (is_wave_over and state.round == Waves.LAST):
		_end()
	elif is_wave_over:
		_end_wave()


func _eliminate(slot: int) -> void:
	var seat: Dictionary = state.seats[slot]
	for cell: Vector2i in seat.five:
		Board.petrify(_board_of(slot), cell)
	_board_of(slot).enemies.clear()
	seat.merge({"fell_at": tick, "fell_in_round": state.round, "hand": [], "five": {}}, true)
	notify("fell", {"slot": slot})


func _end() -> void:
	var ends: Array[int] = []
	var result := {"places": [], "scores": [], "excused": []}
	for seat: Dictionary in state.seats:
		ends.append(tick + 1 if seat.fell_at == ALIVE else seat.fell_at)
		result.scores.append(state.round if seat.fell_at == ALIVE else seat.fell_in_round)
	for slot in players.size():
		result.places.append(
			1 + ends.filter(func(end: int) -> bool: return end > ends[slot]).size()
		)
		if not state.seats[slot].has_deserted:
			result.excused.append(slot)
	result.outcome = "draw" if result.places.count(1) > 1 else "victory"
	result.mode = leaderboard_in(_known_options())
	_finish(result)
